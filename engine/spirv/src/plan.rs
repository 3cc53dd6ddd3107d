//! All that the back ends know of a dispatch before they run it.

use rustc_hash::FxHashMap;
use trace_format::{Dispatch, Location, Maps, MemoryId, SiteId, Table};

use crate::{Constants, EntryPoint, Flow, Id, Layouts, Module, PointerPath, SpirvError};

/// A module with its maps and probe sites. It is a pure function of the dispatch.
#[derive(Clone, Debug)]
pub struct Plan {
    pub module: Module,
    pub constants: Constants,
    pub layouts: Layouts,
    pub entry: EntryPoint,
    pub maps: Maps,
    /// How to record each site.
    pub probes: Table<SiteId, Probe>,
    pub(crate) flows: FxHashMap<Id, Flow>,
    pub(crate) memories: FxHashMap<Id, MemoryId>,
    pub(crate) locations: Vec<Option<Location>>,
    pub(crate) sites_at: FxHashMap<usize, Vec<SiteId>>,
}

/// What a back end does to record a site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub when: When,
    /// One for each of the site's fields.
    pub sources: Vec<Source>,
}

/// On which side of its instruction a site lies. `After` a label means behind the block's phis and
/// variables, and `Before` a terminator means before its merge instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

/// Where the value of a field comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Value(Id),
    Constant(u32),
    /// What a pointer to a thread's own variable points to.
    Contents(Id),
    /// Flattened scalars from the root of this pointer's [`PointerPath`].
    ScalarOffset(Id),
    /// The memory of the site's access. An access has a pointer as its first operand, or an image
    /// and a coordinate as its first two.
    Memory,
    /// The access's index into a descriptor array.
    Element,
    /// The access's bytes from the start of its memory.
    ByteOffset,
    /// This texel as its buffer holds it: the format's channels, in the format's scalar.
    Texel(Id),
    /// What the site's atomic left in memory.
    Stored,
}

impl Plan {
    pub fn new(dispatch: &Dispatch) -> Result<Self, SpirvError> {
        let module = Module::parse(&dispatch.module)?;
        let constants = Constants::new(&module, &dispatch.specialization);
        let layouts = Layouts::new(&module, &constants)?;
        let entry = EntryPoint::find(&module, &dispatch.entry)?;
        let built = crate::maps::build(dispatch, &module, &constants, layouts, &entry)?;
        let mut sites_at = FxHashMap::<usize, Vec<SiteId>>::default();
        for (id, site) in built.maps.sites.iter() {
            sites_at.entry(site.instruction as usize).or_default().push(id);
        }
        let crate::maps::Built { maps, layouts, probes, flows, memories, locations } = built;
        Ok(Self {
            module,
            constants,
            layouts,
            entry,
            maps,
            probes,
            flows,
            memories,
            locations,
            sites_at,
        })
    }

    /// The control flow of a function that the entry point can reach.
    pub fn flow(&self, function: Id) -> Option<&Flow> {
        self.flows.get(&function)
    }

    /// The memory that a variable of the module stands for.
    pub fn memory(&self, variable: Id) -> Option<MemoryId> {
        self.memories.get(&variable).copied()
    }

    /// The line of the instruction at `position`.
    pub fn location(&self, position: usize) -> Option<Location> {
        self.locations.get(position).copied().flatten()
    }

    /// The sites on one side of the instruction at `position`, in order.
    pub fn sites_at(&self, position: usize, when: When) -> impl Iterator<Item = SiteId> {
        let sites = self.sites_at.get(&position).into_iter().flatten().copied();
        sites.filter(move |&site| self.probes[site].when == when)
    }

    pub fn path(&self, pointer: Id) -> Option<PointerPath> {
        PointerPath::new(&self.module, &self.constants, &self.layouts, pointer)
    }
}

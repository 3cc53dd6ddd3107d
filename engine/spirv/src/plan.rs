//! All that the back ends know of a dispatch before they run it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::Op;
use trace_format::{Dispatch, Location, Maps, MemoryId, SiteId, Table};

use crate::{
    Constants, EntryPoint, Flow, Id, Layouts, Module, PointerPath, Ports, Sink, SpirvError,
};

/// A module with its maps and probe sites. It is a pure function of the dispatch.
#[derive(Clone, Debug)]
pub struct Plan {
    pub module: Module,
    pub constants: Constants,
    pub layouts: Layouts,
    pub entry: EntryPoint,
    pub ports: Ports,
    /// Where the results of a vertex or a fragment shader go.
    pub sinks: Vec<Sink>,
    pub maps: Maps,
    /// How to record each site.
    pub probes: Table<SiteId, Probe>,
    pub(crate) flows: FxHashMap<Id, Flow>,
    pub(crate) memories: FxHashMap<Id, MemoryId>,
    pub(crate) locations: Vec<Option<Location>>,
    /// The sites in the order of their instructions, and for each instruction how many come before its own.
    sites: Vec<SiteId>,
    site_starts: Vec<u32>,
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
    /// An integer times a constant, in 32 bits.
    Scaled(Id, u32),
    /// What a pointer to a thread's own variable points to; for an element of a cooperative matrix,
    /// the whole matrix.
    Contents(Id),
    /// Flattened scalars from the root of this pointer's [`PointerPath`].
    ScalarOffset(Id),
    /// The memory of the site's access. An access has a pointer as its first operand, or an image
    /// and a coordinate as its first two.
    Memory,
    /// The access's index into a descriptor array.
    Element,
    /// The memory whose binding holds the sampler of the access's sampled image.
    Sampler,
    /// That sampler's index into a descriptor array.
    SamplerElement,
    /// The access's bytes from the start of its memory.
    ByteOffset,
    /// This texel as its buffer holds it: the format's channels, in the format's scalar.
    Texel(Id),
    /// What the site's atomic left in memory.
    Stored,
    /// The X and Y of the lane's pixel.
    Pixel,
    /// What is stored to the sink at this position.
    Sunk(usize),
}

impl Plan {
    pub fn new(dispatch: &Dispatch) -> Result<Self, SpirvError> {
        let module = Module::parse(&dispatch.module)?;
        let constants = Constants::new(&module, &dispatch.specialization);
        let layouts = Layouts::new(&module, &constants)?;
        let entry = EntryPoint::of_stage(&module, &dispatch.entry, dispatch.stage())?;
        let ports = Ports::new(&module, &constants, &layouts, &entry)?;
        let built = crate::maps::build(dispatch, &module, &constants, layouts, &entry, &ports)?;
        let mut sites: Vec<_> = built.maps.sites.iter().map(|(id, _)| id).collect();
        sites.sort_by_key(|&id| built.maps.sites[id].instruction);
        let mut site_starts = Vec::with_capacity(module.instructions().len() + 1);
        for (before, &id) in (0..).zip(&sites) {
            site_starts.resize(built.maps.sites[id].instruction as usize + 1, before);
        }
        site_starts.push(sites.len() as u32);
        let crate::maps::Built { maps, layouts, probes, flows, memories, locations, sinks } = built;
        Ok(Self {
            module,
            constants,
            layouts,
            entry,
            ports,
            sinks,
            maps,
            probes,
            flows,
            memories,
            locations,
            sites,
            site_starts,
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

    /// The memories that the functions of the entry point name, which Vulkan calls statically used.
    pub fn used_memories(&self) -> BTreeSet<MemoryId> {
        let blocks = self.flows.values().flat_map(|flow| &flow.blocks);
        let code = blocks.flat_map(|block| &self.module.instructions()[block.range.clone()]);
        let pointers = code.flat_map(|inst| match inst.op {
            Op::FunctionCall | Op::CopyMemory | Op::Select | Op::Phi => inst.words_from(0),
            _ => &inst.operands[..inst.operands.len().min(1)],
        });
        pointers.filter_map(|&word| self.memory(Id(word))).collect()
    }

    /// The memory that device addresses reach, if the module goes through any.
    pub fn addressed(&self) -> Option<MemoryId> {
        let mut all = self.maps.memories.iter().rev();
        all.find(|(_, memory)| memory.space == trace_format::Space::Addressed).map(|(id, _)| id)
    }

    /// The sink that a site stores to, if it is such a site.
    pub fn sink_of(&self, site: SiteId) -> Option<Sink> {
        self.probes[site].sources.iter().find_map(|source| match source {
            Source::Sunk(index) => Some(self.sinks[*index]),
            _ => None,
        })
    }

    /// The line of the instruction at `position`.
    #[inline]
    pub fn location(&self, position: usize) -> Option<Location> {
        self.locations.get(position).copied().flatten()
    }

    /// The sites on one side of the instruction at `position`, in order.
    #[inline]
    pub fn sites_at(&self, position: usize, when: When) -> impl Iterator<Item = SiteId> {
        let ends = self.site_starts.get(position..position + 2).unwrap_or(&[0; 2]);
        let sites = self.sites[ends[0] as usize..ends[1] as usize].iter().copied();
        sites.filter(move |&site| self.probes[site].when == when)
    }

    pub fn path(&self, pointer: Id) -> Option<PointerPath> {
        PointerPath::new(&self.module, &self.constants, &self.layouts, pointer)
    }
}

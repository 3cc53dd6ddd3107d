//! The terms of the Vulkan memory model: what a barrier or a fence covers, and how far it reaches.

use spirv::MemorySemantics;

/// A storage class, as memory semantics tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Shared,
    Buffer,
    /// Texel buffers too.
    Image,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Shared, Self::Buffer, Self::Image];
}

/// The threads that an operation reaches, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Thread,
    Wave,
    Workgroup,
    /// All the threads of the dispatch.
    Device,
}

impl Scope {
    /// One that is not known counts as the widest, so that it gives no false finding.
    pub fn of(word: Option<u32>) -> Self {
        match word.and_then(spirv::Scope::from_u32) {
            Some(spirv::Scope::Invocation) => Self::Thread,
            Some(spirv::Scope::Subgroup) => Self::Wave,
            Some(spirv::Scope::Workgroup) => Self::Workgroup,
            _ => Self::Device,
        }
    }
}

/// What a fence, a barrier or an atomic orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Semantics {
    /// By [`Class`].
    pub classes: [bool; 3],
    pub scope: Scope,
    pub acquires: bool,
    pub releases: bool,
}

impl Semantics {
    /// What follows a barrier that was missed, so that one bug is not reported twice.
    pub const WHOLE_WORKGROUP: Self =
        Self { classes: [true; 3], scope: Scope::Workgroup, acquires: true, releases: true };

    pub fn new(scope: Scope, bits: MemorySemantics) -> Self {
        use MemorySemantics as Bits;
        // naga's barrier of a wave names only this class, and means all.
        let all = if scope == Scope::Wave { Bits::SUBGROUP_MEMORY } else { Bits::empty() };
        let classes = [Bits::WORKGROUP_MEMORY, Bits::UNIFORM_MEMORY, Bits::IMAGE_MEMORY];
        let classes = classes.map(|class| bits.intersects(class | all));
        let both = Bits::ACQUIRE_RELEASE | Bits::SEQUENTIALLY_CONSISTENT;
        let has = |own| classes.contains(&true) && bits.intersects(both | own);
        Self { classes, scope, acquires: has(Bits::ACQUIRE), releases: has(Bits::RELEASE) }
    }

    pub fn covers(self, class: Class) -> bool {
        self.classes[class as usize]
    }

    /// Whether a workgroup barrier with these semantics orders all accesses to a class by itself.
    pub fn orders_workgroup(self, class: Class) -> bool {
        self.covers(class) && self.acquires && self.releases && self.scope >= Scope::Workgroup
    }
}

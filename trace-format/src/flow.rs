//! The data flow between sites: which scalars of which earlier events a site's value is made of.
//!
//! It is a graph over the module's values. A reader walks it backwards for one lane, and looks up
//! in that lane's events what the graph leaves open: which write was the latest, and which way a
//! branch went.

use crate::{FunctionId, LocalId, NodeId, SiteId, Table};

/// The nodes that sites refer to, and the locals that those read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFlow {
    /// The values. They may form cycles, through [`NodeKind::Merge`].
    pub nodes: Table<NodeId, Node>,
    /// Each thread's own storage, the compiler's temporaries included.
    pub locals: Table<LocalId, Local>,
}

/// A value of the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The number of its flattened scalars.
    pub scalars: u32,
    /// How they are made.
    pub kind: NodeKind,
}

/// The kinds of [`Node`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// The trace does not say.
    Unknown,
    /// From constants and built-in values alone.
    Constant,
    /// What the lane's latest event at this site gave.
    Event(SiteId),
    /// This argument of the lane's latest call of the function.
    Argument(FunctionId, u32),
    /// A part of a local, as it was just after the latest of these passages, or else when its
    /// function began.
    Read {
        /// The local.
        local: LocalId,
        /// Where the part begins.
        offset: Offset,
        /// The ways to the read.
        after: Vec<Passage>,
        /// What the offset is computed from.
        indices: Option<NodeId>,
    },
    /// The value of the way that the lane took last.
    Merge(Vec<Way>),
    /// The first value where the condition holds, else the second.
    Choice(Option<Detail>, NodeId, NodeId),
    /// A part of a value.
    Part(NodeId, Offset),
    /// The first value, with the second in place of a part of it.
    Insert(NodeId, NodeId, Offset),
    /// These values, one after the other.
    Sequence(Vec<NodeId>),
    /// Each scalar from the same one of each operand, of which a single scalar serves for all.
    Each(Vec<NodeId>),
    /// Each scalar from all the scalars of all operands.
    All(Vec<NodeId>),
    /// Each scalar from those that are listed for it.
    Listed(Vec<Vec<(NodeId, u32)>>),
}

/// A number of flattened scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    /// The module fixes it.
    Fixed(u32),
    /// The lane computed it.
    Recorded(Detail),
    /// The lane computed it, and no event holds it.
    Unknown,
}

/// A field of the lane's latest event at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detail {
    /// The site.
    pub site: SiteId,
    /// The field's position among those of the site.
    pub field: u32,
}

/// An event by which a lane is known to have gone one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    /// Its site.
    pub site: SiteId,
    /// For a branch or a switch, values of its condition.
    pub values: Vec<u64>,
    /// Whether the condition has one of `values`, or none of them.
    pub among: bool,
}

/// One of the values that meet in a [`NodeKind::Merge`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Way {
    /// The last events before it is taken; none if it is taken as its function begins.
    pub after: Vec<Passage>,
    /// The value.
    pub value: NodeId,
}

/// A variable of the module that each thread has a copy of, or a parameter that points into one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// The function on each call of which it starts anew; none for a static variable.
    pub function: Option<FunctionId>,
    /// What it holds before it is written.
    pub start: Start,
}

/// What a [`Local`] holds before it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// Nothing. This is its name, which is empty for a temporary.
    Unwritten(String),
    /// This value.
    Value(NodeId),
}

/// How a site writes its value to a local.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalWrite {
    /// The local.
    pub local: LocalId,
    /// Where the value goes.
    pub offset: Offset,
    /// The number of scalars that it writes.
    pub scalars: u32,
    /// For a temporary, the sites of the same block that show this write to the user, each with
    /// the first scalar that it shows, rising.
    pub shown_by: Vec<(SiteId, u32)>,
}

//! Sites: the places in the code that record events. Both back ends record the same ones.

use serde::{Deserialize, Serialize};

use crate::{ConstructId, FunctionId, Location, ScopeId, SiteId, TypeId, VariableId};

/// A place in the code that records an event each time a wave passes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// What happens there.
    pub kind: SiteKind,
    /// Its line; none in a function without lines.
    pub location: Option<Location>,
    /// The innermost scope.
    pub scope: ScopeId,
    /// The innermost construct around it. A branch and its join lie outside their own selection;
    /// an `Iteration` lies inside its loop.
    pub construct: Option<ConstructId>,
    /// The position of its instruction among all those of the module, from 0.
    pub instruction: u32,
    /// What its events hold, in this order.
    pub fields: Vec<Field>,
    /// Where its value comes from: what is written, stored, returned or tested, or the operand of
    /// a wave op.
    pub feeds: Vec<Feed>,
    /// Where its address comes from, or the selector of a wave op.
    pub index_feeds: Vec<Feed>,
}

/// The kinds of [`Site`], each with the roles of its fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteKind {
    /// A line is about to run.
    Statement,
    /// A variable, or a part of it, was written: `Offset`, `Value`.
    Write(VariableId),
    /// One of several ways to give a compiler's temporary its value was taken. It is never shown,
    /// and lets `origin` follow the way that ran.
    Temporary,
    /// A two-way branch: `Value` is the condition.
    Branch {
        /// The selection that it opens, or the loop whose condition it is.
        construct: Option<ConstructId>,
        /// For a loop's condition, the value with which a lane leaves.
        leaves_loop_on: Option<bool>,
    },
    /// A `switch`: `Value` is the selector.
    Switch {
        /// The construct that it opens.
        construct: Option<ConstructId>,
        /// The bits of each case's value, with the first line of that case.
        cases: Vec<(u64, Option<Location>)>,
    },
    /// A loop begins a turn.
    Iteration(ConstructId),
    /// A `break` leaves this loop or switch.
    Break(ConstructId),
    /// A `continue` ends this turn of the loop.
    Continue(ConstructId),
    /// The lanes of a construct have reached its end.
    Join(ConstructId),
    /// A function is about to be called. Every event up to the matching `Returned` is inside it.
    Call {
        /// The function.
        callee: FunctionId,
        /// Where each argument comes from.
        arguments: Vec<Vec<Feed>>,
    },
    /// Some lanes leave the function, or end if it is the entry point: `Value`, unless it is void.
    Return,
    /// All the lanes of a call are back in the caller.
    Returned(FunctionId),
    /// Shared memory was read: `Memory`, `Element`, `Offset`, `Value`.
    Load,
    /// Shared memory was written: `Memory`, `Element`, `Offset`, `Value`.
    Store,
    /// An atomic operation, by name: `Memory`, `Element`, `Offset`, `Value` (its operand, if it
    /// has one), `Result` (the old contents, unless it is a plain store), `Stored` (the new ones).
    Atomic(String),
    /// A wave op ran: `Value` and `Selector` where it has them, then `Result`.
    WaveOp {
        /// What it does.
        op: WaveOp,
        /// What the source's language calls it.
        name: String,
    },
    /// The lanes arrived at a barrier.
    Barrier(Barrier),
    /// A `printf` ran, with this format: one `Value` for each argument.
    Print(String),
}

/// The kinds of barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barrier {
    /// Waits for the whole workgroup.
    Workgroup,
    /// Waits for the wave.
    Wave,
    /// Orders the thread's own accesses, and waits for nobody.
    Memory,
}

/// One value that an event holds for each lane: a column for each flattened scalar of the type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// What it means.
    pub role: Role,
    /// Its type. For a memory access, the layout is that of the memory.
    pub ty: TypeId,
}

/// What a [`Field`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The number of a [`crate::MemoryId`].
    Memory,
    /// The index into a descriptor array, else 0.
    Element,
    /// Bytes from the start of a memory, or flattened scalars from the start of a variable.
    /// [`OUT_OF_BOUNDS`] or more when an index was past its array.
    Offset,
    /// The value that goes in.
    Value,
    /// A wave op's second operand: a lane, a distance, a bit's index or a partition mask.
    Selector,
    /// The value that comes out.
    Result,
    /// What an atomic operation left in memory.
    Stored,
}

/// The lowest `Offset` that stands for an index past its array.
pub const OUT_OF_BOUNDS: u32 = 1 << 31;

/// One input of a site, to be looked up for one lane, backwards from the event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Feed {
    /// The lane's latest event at any of these sites.
    Latest(Vec<SiteId>),
    /// The lane's latest write to the variable.
    Variable(VariableId),
    /// This argument of the call that the event is inside.
    Argument(u32),
}

/// What a wave op does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaveOp {
    /// True in the lowest active lane.
    Elect,
    /// Whether the value is true in every active lane.
    All,
    /// Whether the value is true in any active lane.
    Any,
    /// Whether every active lane has the same value.
    AllEqual,
    /// The mask of the active lanes whose value is true.
    Ballot,
    /// The lane's own bit of a mask.
    InverseBallot,
    /// The bit of a mask that the selector names.
    BallotBitExtract,
    /// The number of bits in a mask: all, or those up to the lane's own.
    BallotBitCount(Span),
    /// The lowest bit of a mask.
    BallotFindLsb,
    /// The highest bit of a mask.
    BallotFindMsb,
    /// The value of the lane that the selector names, which must be the same in all lanes.
    Broadcast,
    /// The value of the lowest active lane.
    BroadcastFirst,
    /// The value of the lane that the selector names.
    Shuffle,
    /// The value of lane `own ^ selector`.
    ShuffleXor,
    /// The value of lane `own - selector`.
    ShuffleUp,
    /// The value of lane `own + selector`.
    ShuffleDown,
    /// The value of lane `own + selector`, wrapped within a cluster of this size, or the wave.
    Rotate(Option<u32>),
    /// The value of the lane of the own quad that the selector names.
    QuadBroadcast,
    /// The value of lane `own ^ n`: 1 across X, 2 across Y, 3 across the diagonal.
    QuadSwap(u8),
    /// Whether the value is true in every active lane of the quad.
    QuadAll,
    /// Whether the value is true in any active lane of the quad.
    QuadAny,
    /// The mask of the active lanes with the same value.
    Match,
    /// A reduction or a scan.
    Combine(Operator, Span, Among),
}

/// Which of the lanes count towards a lane's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Span {
    /// All of them.
    Reduce,
    /// Those below it, and itself.
    Inclusive,
    /// Those below it.
    Exclusive,
}

/// The lanes that a reduction or scan runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Among {
    /// The active lanes of the wave.
    Wave,
    /// The active lanes of each aligned cluster of this size.
    Cluster(u32),
    /// The active lanes in the mask that is the lane's selector.
    Partition,
}

/// How a reduction or scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    /// The sum.
    Add,
    /// The product.
    Mul,
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// Bitwise or logical and.
    And,
    /// Bitwise or logical or.
    Or,
    /// Bitwise or logical exclusive or.
    Xor,
}

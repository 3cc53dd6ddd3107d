//! Sites: the places in the code that record events. Both back ends record the same ones.

use crate::{ConstructId, FunctionId, LocalWrite, Location, NodeId, ScopeId, TypeId, VariableId};

/// A place in the code that records an event each time a wave passes it.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// What is written, stored, returned or tested, or the operand of a wave op.
    pub value: Option<NodeId>,
    /// What its address is computed from, or the selector of a wave op.
    pub index: Option<NodeId>,
    /// Where its value goes, if that is a local.
    pub writes: Option<LocalWrite>,
}

/// The kinds of [`Site`], each with the roles of its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A kind of a later release.
    Unknown,
    /// A line is about to run.
    Statement,
    /// A variable, or a part of it, was written: `Offset`, `Value`.
    Write(VariableId),
    /// A compiler's temporary was written. It is never shown, and lets `origin` follow the value.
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
    /// A loop begins an iteration.
    Iteration(ConstructId),
    /// A `break` leaves this loop or switch.
    Break(ConstructId),
    /// A `continue` ends this iteration of the loop.
    Continue(ConstructId),
    /// The lanes of a construct have reached its end.
    Join(ConstructId),
    /// A function is about to be called. Every event up to the matching `Returned` is inside it.
    Call {
        /// The function.
        callee: FunctionId,
        /// Each argument, or what it points to.
        arguments: Vec<Option<NodeId>>,
    },
    /// Some lanes leave the function, or end if it is the entry point: `Value`, unless it is void.
    Return,
    /// All the lanes of a call are back in the caller.
    Returned(FunctionId),
    /// Shared memory was read: `Memory`, `Element`, `Offset`, `Value`.
    Load,
    /// Shared memory was written: `Memory`, `Element`, `Offset`, `Value`.
    Store,
    /// An atomic operation: `Memory`, `Element`, `Offset`, `Value` (its operand, if it
    /// has one), `Result` (the old contents, unless it is a plain store), `Stored` (the new ones).
    /// On an image, `Coordinate` and `Sample` stand in place of `Offset`.
    Atomic(crate::AtomicKind),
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
    /// An op on cooperative matrices ran: `Result`.
    Matrix(crate::MatrixOp),
    /// The clock was read: `Result`.
    Clock,
    /// Some lanes of a fragment shader drop their pixel, and end.
    Terminate,
    /// Some lanes of a fragment shader drop their pixel, and go on as helpers.
    Demote,
    /// An image was accessed: `Memory` and `Element`; `Sampler` and `SamplerElement` if it has one;
    /// `Coordinate` and the other operands, all as the shader gives them; then `Value` for a write,
    /// or else `Result`. The result of a sparse access starts with its residency code.
    Image(ImageOp),
}

/// What an access does with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageOp {
    /// An operation of a later release.
    Unknown,
    /// Reads or fetches one texel.
    Read,
    /// Writes one texel.
    Write,
    /// Filters texels. With no `Level` and no gradients, the coordinates of the lane's quad give them.
    Sample {
        /// Whether the coordinate ends in a divisor.
        projective: bool,
    },
    /// Gives one channel of each of the four texels that a linear filter would read.
    Gather {
        /// From 0 for red to 3 for alpha.
        channel: u8,
    },
}

/// The kinds of barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// Waits for the whole workgroup.
    Workgroup,
    /// Waits for the wave.
    Wave,
    /// Orders the thread's own accesses, and waits for nobody.
    Memory,
}

/// One value that an event holds for each lane: a column for each flattened scalar of the type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// What it means.
    pub role: Role,
    /// Its type. For a memory access, the layout is that of the memory.
    pub ty: TypeId,
}

/// What a [`Field`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The number of a [`crate::MemoryId`].
    Memory,
    /// The index into a descriptor array, else 0.
    Element,
    /// Bytes from the start of a memory, or flattened scalars from the start of a variable.
    /// [`OUT_OF_BOUNDS`] or more when an index was past its array.
    Offset,
    /// The bytes from one row of a cooperative matrix in memory to the next.
    RowStride,
    /// The same for one that lies column by column.
    ColumnStride,
    /// The value that goes in.
    Value,
    /// A wave op's second operand: a lane, a distance, a bit's index or a partition mask. In a write
    /// of a cooperative matrix: which of its own elements each lane replaced.
    Selector,
    /// The value that comes out.
    Result,
    /// What an atomic operation left in memory.
    Stored,
    /// The number of the [`crate::MemoryId`] whose binding holds the sampler.
    Sampler,
    /// The index into an array of samplers, else 0.
    SamplerElement,
    /// A place in an image, with its layer last.
    Coordinate,
    /// A mip, or a level of detail.
    Level,
    /// What is added to the level of detail.
    Bias,
    /// The lowest level of detail.
    MinLevel,
    /// How the coordinate changes along x.
    GradientX,
    /// How the coordinate changes along y.
    GradientY,
    /// Whole texels that are added to the coordinate. A gather may have four such offsets.
    TexelOffset,
    /// What each texel is compared with.
    Reference,
    /// A sample of a multisampled image.
    Sample,
    /// An offset or a condition that only the data flow refers to. These fields come last.
    Detail,
}

/// The lowest `Offset` that stands for an index past its array.
pub const OUT_OF_BOUNDS: u32 = 1 << 31;

/// What a wave op does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveOp {
    /// An op of a later release.
    Unknown,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// All of them.
    Reduce,
    /// Those below it, and itself.
    Inclusive,
    /// Those below it.
    Exclusive,
}

/// The lanes that a reduction or scan runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among {
    /// The active lanes of the wave.
    Wave,
    /// The active lanes of each aligned cluster of this size.
    Cluster(u32),
    /// The active lanes in the mask that is the lane's selector.
    Partition,
}

/// How a reduction or scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

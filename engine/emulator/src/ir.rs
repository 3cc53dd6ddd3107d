//! The register program that a module is lowered to.
//!
//! Calls are inlined, and every value is 32 bits a lane: a wider one is two values, a narrower one is
//! zero-extended, a truth value is 0 or 1. Blocks stand in the order in which they run, so lanes
//! rejoin by always running the lowest block that any of them waits at.
//!
//! Beside a value stands its *shadow*: 0 where the value is defined, else the id of its
//! [`crate::sources::Origin`]. Shadows are ordinary values, which mostly fold to the constant 0.

use std::ops::Range;

use smallvec::SmallVec;
use trace_format::{Location, MemoryId, Scalar, SiteId, Span};

use crate::alu::Alu;
use crate::sources::AccessId;

/// A value; after allocation, the register that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(pub u32);

impl Val {
    pub const ZERO: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type Vals = SmallVec<[Val; 4]>;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    Constant(u32),
    Input(Input),
    /// An instruction or a move.
    Computed,
    /// The same, but 0 as long as the workgroup has met no undefined value.
    Shadow,
}

/// What a thread knows of its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Group(usize),
    Local(usize),
    LocalIndex,
    Lane,
    Wave,
    /// One word of the mask of the lanes below the own.
    LanesBelow(u32),
    /// One word of the mask of the own lane.
    OwnLane(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub values: Vec<Def>,
    pub blocks: Vec<Block>,
    /// The rows of all variables that are indexed at run time. Each is a register of its own.
    pub rows: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    /// Those of the exit, in its order.
    pub edges: Vec<Edge>,
    /// The number of sites in it, which is what the step limit counts.
    pub steps: u32,
    /// If it is a loop's header, how likely each turn waits for another wave.
    pub polling: u32,
    /// If it is a loop's header, the line of the loop.
    pub loop_location: Option<Location>,
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    /// The threads end.
    #[default]
    End,
    Jump,
    /// The first edge where the value is not 0, else the second.
    Branch(Val),
    /// Waits for the workgroup, then takes its edge.
    Barrier {
        covers_buffers: bool,
        location: Option<Location>,
    },
    /// The run cannot go on.
    Trap {
        reason: String,
        location: Option<Location>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Edge {
    pub target: usize,
    /// They happen all at once, for the lanes that take the edge.
    pub moves: Vec<Move>,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Val,
    pub from: Val,
    /// Whether `to` outlives a loop, so that lanes parked at any block may hold a value in it.
    pub escapes: bool,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub args: Vals,
    pub results: Vals,
}

/// A function of up to three 64-bit operands, for what is too rare to have a vector form.
pub type WideFn = fn(u64, u64, u64) -> u64;

/// The kinds of instruction, each with its arguments and its results.
#[derive(Clone, Debug)]
pub enum Kind {
    Alu(Alu),
    /// `outer(inner(a, b), c)`.
    Pair {
        outer: Alu,
        inner: Alu,
    },
    /// Three low and high halves; a low and a high half.
    Wide(WideFn),
    /// None; the shadow of what was never written.
    Unwritten,
    /// Descriptor, offset; value, shadow.
    Load(Access),
    /// Descriptor, offset, value, shadow; none.
    Store(Access),
    /// Descriptor, offset, the operand's halves and shadow, the comparator's halves; the old halves,
    /// the new halves, the old shadow, the new shadow.
    Atomic(Access, AtomicOp),
    /// Descriptor; the bytes of its buffer.
    Size(MemoryId),
    /// Index; value, shadow.
    RowLoad(Rows),
    /// Index, value, shadow; none.
    RowStore(Rows),
    /// Makes a variable unwritten.
    RowReset(Rows),
    /// The last argument is a tag: only lanes with one tag see each other.
    Wave(WaveKind),
    Check(Check, Option<Location>),
    Fence(Fence),
    /// For each column its halves and its shadow; none.
    Probe(SiteId),
    /// As `Probe`, for the scalars of the arguments.
    Print(Box<PrintCall>),
}

/// One scalar, or half of one, in memory that threads share.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub memory: MemoryId,
    /// Bytes to add to the offset.
    pub displacement: u32,
    pub bytes: u32,
    pub id: AccessId,
    /// The shadow of a value that was never written.
    pub unwritten: u32,
    /// The shadow of a read that is out of bounds; 0 where that is a finding at once.
    pub outside: u32,
    /// Whether it is known never to race.
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    Exchange,
    CompareExchange,
    Combine(Combiner),
}

/// An operator with the type that it works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combiner {
    pub operator: trace_format::Operator,
    pub scalar: Scalar,
}

/// A variable that is indexed at run time: a row for each scalar, and one for each shadow.
#[derive(Clone, Debug)]
pub struct Rows {
    pub values: u32,
    pub shadows: u32,
    pub len: u32,
    /// Scalars to add to the index.
    pub displacement: u32,
    /// As in [`Access`].
    pub outside: u32,
    pub name: std::sync::Arc<str>,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug)]
pub enum WaveKind {
    /// Value; this word of the mask of the lanes where it is not 0.
    Ballot(u32),
    /// Value; this word of the mask of the lanes with the same.
    Match(u32),
    /// Value; that of the lowest lane.
    First,
    /// Value, shadow, source lane; value, shadow. The field is the shadow of a bad read.
    Shuffle(u32),
    /// Halves; halves. The field is the size of a cluster.
    Combine(Combiner, Span, u32),
    /// Halves, four mask words; halves.
    Partitioned(Combiner, Span),
    /// None; whether the whole wave is here.
    Whole,
}

#[derive(Clone, Debug)]
pub enum Check {
    /// A shadow that must be 0.
    Use(Use),
    /// A value that must be the same in each cluster of this size, then the tag.
    Uniform { cluster: u32, what: String },
    /// Four mask words, then the tag.
    Partition,
    /// A cluster size that is not allowed.
    ClusterSize(u32),
}

/// The ways to use a value that an undefined one must not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Store(MemoryId),
    Branch,
    Address,
}

#[derive(Clone, Copy, Debug)]
pub struct Fence {
    pub covers_buffers: bool,
    /// Whether it also waits for the wave.
    pub joins_wave: bool,
}

#[derive(Clone, Debug)]
pub struct PrintCall {
    pub format: String,
    pub arguments: Vec<PrintArgument>,
    pub location: Option<Location>,
}

#[derive(Clone, Debug)]
pub enum PrintArgument {
    Text(String),
    /// A scalar, or a vector of this many.
    Numbers(Scalar, usize),
}

impl Graph {
    pub fn add_value(&mut self, def: Def) -> Val {
        self.values.push(def);
        Val(self.values.len() as u32 - 1)
    }

    pub fn is_shadow(&self, val: Val) -> bool {
        self.values[val.index()] == Def::Shadow
    }

    /// Whether an instruction does nothing while all shadows are 0.
    pub fn only_tracks(&self, inst: &Inst) -> bool {
        match inst.kind {
            Kind::Alu(_) | Kind::Wave(_) => self.is_shadow(inst.results[0]),
            Kind::Check(Check::Use(_), _) => true,
            _ => false,
        }
    }

    /// The blocks of each loop, from its header to its last branch back, outer loops first.
    pub fn loops(&self) -> Vec<Range<usize>> {
        let mut loops: Vec<Range<usize>> = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            let back = block.edges.iter().filter(|edge| edge.target <= index);
            loops.extend(back.map(|edge| edge.target..index + 1));
        }
        loops.sort_by_key(|blocks| (blocks.start, std::cmp::Reverse(blocks.end)));
        loops.dedup_by_key(|blocks| blocks.start);
        loops
    }
}

impl Block {
    /// Every value that the block reads.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Val> {
        let condition =
            if let Exit::Branch(condition) = &mut self.exit { Some(condition) } else { None };
        let moves = self.edges.iter_mut().flat_map(|edge| &mut edge.moves);
        let args = self.insts.iter_mut().flat_map(|inst| &mut inst.args);
        args.chain(condition).chain(moves.map(|step| &mut step.from))
    }
}

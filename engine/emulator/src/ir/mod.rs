//! The register program that a module is lowered to.
//!
//! Calls are inlined, and every value is 32 bits a lane: a wider one is two values, a narrower one is
//! zero-extended, a truth value is 0 or 1. Blocks stand in the order in which they run, so lanes
//! rejoin by always running the lowest block that any of them waits at.
//!
//! Beside a value stands its *shadow*: 0 where the value is defined, else the id of its
//! [`crate::sources::Origin`]. Shadows are ordinary values, which mostly fold to the constant 0.

mod inst;
mod operands;
mod print;
mod verify;

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::Location;

use crate::memory_model::Semantics;
use crate::sources::PathId;
pub use inst::*;

/// A value; after allocation, the register that holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(pub u32);

impl Val {
    pub const ZERO: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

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
    /// The number of workgroups along an axis.
    Groups(usize),
    Local(usize),
    LocalIndex,
    Lane,
    Wave,
    /// The place of the workgroup in its [bundle](crate::bundle), times this. It is below 2^30.
    Member(u32),
    /// One word of the mask of the lanes below the own.
    LanesBelow(u32),
    /// One word of the mask of the own lane.
    OwnLane(u32),
    /// What a draw gives it anew for each batch.
    Fed(Feed),
}

/// What a vertex or a pixel is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// A scalar of an input port, and whether that is undefined.
    Value {
        port: u16,
        scalar: u16,
    },
    Unset {
        port: u16,
        scalar: u16,
    },
    /// The place of a vertex among all those of the draw.
    Ordinal,
    Vertex,
    Instance,
    BaseVertex,
    BaseInstance,
    /// X or Y, as a whole number.
    Pixel(u8),
    Depth,
    InverseW,
    /// Whether the lane starts as a helper.
    Helper,
    Front,
    Primitive,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub values: Vec<Def>,
    pub blocks: Vec<Block>,
    /// The rows of all variables that are indexed at run time. Each is a register of its own.
    pub rows: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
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
    /// If it ends in a branch of the source, the line of that.
    pub branch_location: Option<Location>,
    /// The calls that its loop and its barrier are in.
    pub loop_path: PathId,
    pub barrier_path: PathId,
    /// The lines of its statements.
    pub lines: Vec<Location>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// The threads end.
    #[default]
    End,
    Jump,
    /// The first edge where the value is not 0, else the second.
    Branch(Val),
    /// Waits for the workgroup, then takes its edge.
    Barrier {
        semantics: Semantics,
        location: Option<Location>,
    },
    /// The run cannot go on.
    Trap {
        reason: String,
        location: Option<Location>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edge {
    pub target: usize,
    /// They happen all at once, for the lanes that take the edge.
    pub moves: Vec<Move>,
    /// The lines of the blocks that it leads past.
    pub lines: Vec<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub to: Val,
    pub from: Val,
    /// Whether `to` outlives a loop, so that lanes parked at any block may hold a value in it.
    pub escapes: bool,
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
        match inst {
            Inst::Compute(Compute { result, .. })
            | Inst::Across(Across { result, .. })
            | Inst::Combine(Combine { result: [result, _], .. }) => self.is_shadow(*result),
            Inst::MultiplyAdd(MultiplyAdd { result, .. })
            | Inst::Rearrange(Rearrange { result, .. }) => {
                result.iter().all(|&val| self.is_shadow(val))
            }
            Inst::Pack(_) | Inst::Unpack(_) | Inst::Used(_) | Inst::TexelValue(_) => true,
            _ => false,
        }
    }

    /// For each value that edges give, what they give it.
    pub fn move_inputs(&self) -> FxHashMap<Val, Vec<Val>> {
        let mut inputs = FxHashMap::<Val, Vec<Val>>::default();
        for step in self.blocks.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.moves) {
            inputs.entry(step.to).or_default().push(step.from);
        }
        inputs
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
    pub fn uses(&self) -> impl Iterator<Item = Val> {
        let condition =
            if let Exit::Branch(condition) = self.exit { Some(condition) } else { None };
        let moves = self.edges.iter().flat_map(|edge| &edge.moves);
        self.insts.iter().flat_map(Inst::args).chain(condition).chain(moves.map(|step| step.from))
    }

    /// The same, to replace them.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Val> {
        let condition =
            if let Exit::Branch(condition) = &mut self.exit { Some(condition) } else { None };
        let moves = self.edges.iter_mut().flat_map(|edge| &mut edge.moves);
        let args = self.insts.iter_mut().flat_map(Inst::args_mut);
        args.chain(condition).chain(moves.map(|step| &mut step.from))
    }
}

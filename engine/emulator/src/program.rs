//! A program that is ready to run: the graph, with registers for values and kernels for operations.

use std::ops::Range;
use std::sync::Mutex;

use trace_format::{Location, MemoryId};

use crate::ir::{Def, Exit, Inst, Val};
use crate::lanes::{AluStep, Native};
use crate::sources::PathId;

#[derive(Debug, Default)]
pub struct Program {
    pub blocks: Vec<RunBlock>,
    /// What the first registers hold. The rows follow them.
    pub fixed: Vec<Def>,
    /// The registers of shadows, which are the last.
    pub shadows: Range<u32>,
    /// What runs at the entry, and then after each edge.
    pub stretches: Vec<Stretch>,
    /// The lines that those name, in their order.
    pub lines: Vec<Location>,
    /// Its loads, stores and atomics. One stands for all that differ only in their registers and offsets,
    /// and comes with whether a thread may pass more than one of those, or pass it again.
    pub accesses: Vec<(Inst, bool)>,
    pub runs: Vec<Run>,
    /// The machine code of its runs that no machine is using: for single workgroups, and for bundles.
    pub natives: [Mutex<Vec<Native>>; 2],
    /// Whether it prints, reads the clock or asks if the workgroup is whole, which no bundle can.
    pub is_solitary: bool,
}

/// Steps that machine code can compute in one go.
#[derive(Debug, Default)]
pub struct Run {
    pub len: usize,
    /// Whether it is for a workgroup that tracks undefined values. If not, it leaves out the steps that do.
    pub tracks: bool,
    /// The registers that it reads, in their order and without constants.
    pub inputs: Vec<Val>,
    pub outputs: Vec<Output>,
    /// The memories that it loads from, each with the register of its descriptor's index.
    pub sources: Vec<(MemoryId, Val)>,
    /// Which of its steps are loads, and which are left for afterwards.
    pub loads: Vec<usize>,
    pub deferred: Vec<usize>,
}

/// A result of the step `at` of a run. No other value has its register during the run.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub at: usize,
    pub register: Val,
    /// False for one that is only the offset of a load.
    pub is_used: bool,
}

/// The code from an edge to the end of its target.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    /// Places in [`Program::lines`].
    pub lines: Vec<u32>,
    /// Whether it prints, or changes a buffer or an image.
    pub writes: bool,
}

#[derive(Debug)]
pub struct RunBlock {
    pub steps: Vec<Step>,
    /// How many steps at its start only track undefined values.
    pub skip: u32,
    pub exit: Exit,
    pub edges: Vec<RunEdge>,
    pub sites: u32,
    /// For a loop's header: how likely each turn waits for another wave.
    pub polling: u32,
    /// For a loop's header: the block behind the loop's last.
    pub loop_end: usize,
    pub loop_location: Option<Location>,
    pub branch_location: Option<Location>,
    pub loop_path: PathId,
    pub barrier_path: PathId,
}

#[derive(Debug)]
pub struct Step {
    pub action: Action,
    /// How many of the next steps only track undefined values.
    pub skip: u32,
    /// The run that begins here: while no undefined value is tracked, and while one is.
    pub runs: [Option<u32>; 2],
}

#[derive(Debug)]
pub enum Action {
    Alu(AluStep),
    Other(Box<Inst>, PathId),
}

#[derive(Debug)]
pub struct RunEdge {
    pub target: usize,
    /// Its place in [`Program::stretches`].
    pub stretch: usize,
    pub moves: Vec<RunMove>,
    /// The moves from here on are those of shadows.
    pub shadows_from: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct RunMove {
    pub to: Val,
    pub from: Val,
    /// See [`crate::ir::Move`].
    pub escapes: bool,
    /// Whether the two may trade their contents, where no other lane needs `to`.
    pub swaps: bool,
}

impl Step {
    pub fn new(action: Action) -> Self {
        Self { action, skip: 0, runs: [None; 2] }
    }

    /// None for plain arithmetic.
    pub fn instruction(&self) -> Option<&Inst> {
        if let Action::Other(inst, _) = &self.action { Some(inst) } else { None }
    }
}

impl Run {
    /// Its steps with their positions, among those from its first on.
    pub fn members<'a>(&self, steps: &'a [Step]) -> impl Iterator<Item = (usize, &'a Step)> {
        let next =
            |&at: &usize| Some(at + 1 + if self.tracks { 0 } else { steps[at].skip as usize });
        let all = std::iter::successors(Some(0), move |at| next(at).filter(|&at| at < self.len));
        all.map(|at| (at, &steps[at]))
    }

    /// The position of a source.
    pub fn source(&self, memory: MemoryId, element: Val) -> usize {
        self.sources.iter().position(|&it| it == (memory, element)).expect("the run has it")
    }
}

impl RunBlock {
    /// Those other than plain arithmetic.
    pub fn instructions(&self) -> impl Iterator<Item = &Inst> {
        self.steps.iter().filter_map(Step::instruction)
    }
}

impl Program {
    /// The size of a register file with this many slots.
    pub fn register_bytes(&self, slots: usize) -> u64 {
        u64::from(self.shadows.end) * slots as u64 * 4
    }

    /// Every instruction other than plain arithmetic.
    pub fn instructions(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(RunBlock::instructions)
    }

    /// One of each kind of its loads, stores and atomics.
    pub fn distinct_accesses(&self) -> impl Iterator<Item = &Inst> {
        self.accesses.iter().map(|(inst, _)| inst)
    }

    /// The register of a row.
    pub fn row(&self, row: u32) -> Val {
        Val(self.fixed.len() as u32 + row)
    }
}

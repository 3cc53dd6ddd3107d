//! A program that is ready to run: the graph, with registers for values and kernels for operations.

use std::ops::Range;

use trace_format::Location;

use crate::ir::{Def, Exit, Inst, Val};
use crate::lanes::AluStep;

#[derive(Debug, Default)]
pub struct Program {
    pub blocks: Vec<RunBlock>,
    /// What the first registers hold. The rows follow them.
    pub fixed: Vec<Def>,
    /// The registers of shadows, which are the last.
    pub shadows: Range<u32>,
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
}

#[derive(Debug)]
pub struct Step {
    pub action: Action,
    /// How many of the next steps only track undefined values.
    pub skip: u32,
}

#[derive(Debug)]
pub enum Action {
    Alu(AluStep),
    Other(Box<Inst>),
}

#[derive(Debug)]
pub struct RunEdge {
    pub target: usize,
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

impl Program {
    /// The size of a register file with this many slots.
    pub fn register_bytes(&self, slots: usize) -> u64 {
        u64::from(self.shadows.end) * crate::lanes::Registers::room(slots) as u64 * 4
    }

    /// Every instruction other than plain arithmetic.
    pub fn instructions(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.steps).filter_map(|step| match &step.action {
            Action::Alu(_) => None,
            Action::Other(inst) => Some(&**inst),
        })
    }

    /// The register of a row.
    pub fn row(&self, row: u32) -> Val {
        Val(self.fixed.len() as u32 + row)
    }
}

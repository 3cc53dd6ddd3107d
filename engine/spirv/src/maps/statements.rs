//! Where a line begins to run.
//!
//! A line begins at its first instruction that does something the user wrote, unless every path
//! there is still on that line. Compilers give lines to their own bookkeeping too, often wrong ones.

use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};
use trace_format::Location;

use super::constructs::Shape;
use super::debug_info::{self, DebugInst};
use super::places::Crossing;
use super::{Body, Builder};
use crate::Instruction;

/// The line that is running where paths meet.
#[derive(Clone, Copy, PartialEq)]
enum Running {
    Unreached,
    Line(Location),
    Differs,
}

impl Running {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, known) | (known, Self::Unreached) => known,
            _ if self == other => self,
            _ => Self::Differs,
        }
    }
}

impl Builder<'_> {
    /// The positions of the instructions that begin a line.
    pub(super) fn statements(&self, body: Body<'_>, shape: &Shape) -> FxHashSet<usize> {
        let blocks = &body.flow.blocks;
        let start = match self.names_are_unique() {
            true => self.arguments_end(body),
            false => self.prologue_end(body),
        };
        let marks = (0..blocks.len()).map(|block| self.marks(body, block, shape, start));
        let marks: Vec<_> = marks.collect();
        // A loop that is all on one line would otherwise have no stop in it.
        let restarts = |block: usize| {
            let inside = blocks[block].merge.filter(|_| blocks[block].is_loop());
            block == 0
                || inside.is_some_and(|merge| {
                    let mut lines = marks[block..merge].iter().flatten().map(|&(_, line)| line);
                    lines.next().is_none_or(|first| lines.all(|line| line == first))
                })
        };
        let start = |block| if restarts(block) { Running::Differs } else { Running::Unreached };
        let mut entries: Vec<Running> = (0..blocks.len()).map(start).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in blocks.iter().enumerate() {
                let exit = marks[index].last().map_or(entries[index], |&(_, at)| Running::Line(at));
                for &next in &block.successors {
                    let met = entries[next].meet(exit);
                    changed |= std::mem::replace(&mut entries[next], met) != met;
                }
            }
        }
        let mut statements = FxHashSet::default();
        for (mut running, marks) in entries.into_iter().zip(marks) {
            for (position, line) in marks {
                let resumes = self.places[position].crossing == Some(Crossing::Leave);
                if std::mem::replace(&mut running, Running::Line(line)) != running && !resumes {
                    statements.insert(position);
                }
            }
        }
        statements
    }

    /// Whether an instruction does something that the user wrote.
    pub(super) fn is_substantial(&self, inst: &Instruction) -> bool {
        let visible = |pointer| {
            self.module.is_shared(pointer)
                || self.variables.contains_key(&self.module.pointer_root(pointer))
        };
        match inst.op {
            Op::Label
            | Op::Variable
            | Op::Phi
            | Op::Undef
            | Op::SelectionMerge
            | Op::LoopMerge
            | Op::Branch
            | Op::Unreachable
            | Op::AccessChain
            | Op::CompositeExtract
            | Op::CopyObject => false,
            Op::Switch => inst.operands.len() > 2,
            Op::Load => self.module.is_shared(inst.id(0)),
            Op::Store => visible(inst.id(0)),
            _ => !self.module.is_debug(inst),
        }
    }

    /// The instructions of a block, from position `start`, that put a wave on their line.
    fn marks(
        &self,
        body: Body<'_>,
        block: usize,
        shape: &Shape,
        start: usize,
    ) -> Vec<(usize, Location)> {
        let last = body.flow.blocks[block].range.end - 1;
        let counts = |&(position, inst): &(usize, &Instruction)| {
            let value = DebugInst::new(self.module, inst).and_then(|d| d.is(debug_info::VALUE));
            position >= start
                && (self.is_substantial(inst)
                    || self.places[position].crossing.is_some()
                    || (inst.op != Op::Variable && self.variables.contains_key(&inst.result))
                    || value.is_some_and(|value| self.described_write(position, value).is_some())
                    || (position == last && shape.jumps[block].is_some()))
        };
        let marks = self.block(body, block).filter(counts);
        marks.filter_map(|(at, _)| Some((at, self.places[at].location?))).collect()
    }

    /// The position behind the stores that give the arguments of a WGSL function their names.
    fn arguments_end(&self, body: Body<'_>) -> usize {
        let (module, mut named) = (self.module, FxHashSet::default());
        let is_argument = |id| match module.position(id).map(|at| &module.instructions()[at]) {
            Some(inst) if inst.op == Op::Load => {
                module.storage_of(inst.id(0)) == Some(StorageClass::Input)
            }
            inst => inst.is_some_and(|inst| inst.op == Op::FunctionParameter),
        };
        let stores = body.function.range.clone().filter(|&position| {
            let inst = &module.instructions()[position];
            inst.op == Op::Store && is_argument(inst.id(1)) && named.insert(inst.id(1))
        });
        stores.last().map_or(0, |position| position + 1)
    }

    /// The position behind the stores that give a function its parameters and statics.
    fn prologue_end(&self, body: Body<'_>) -> usize {
        let declared = self.maps.functions[body.id].location;
        let places = &self.places[body.function.range.clone()];
        let described = self.debug_instructions(body).next().is_some();
        let one_line = places.iter().all(|place| place.location == declared);
        let header = self.block(body, 0).take_while(|&(position, inst)| {
            self.places[position].location == declared
                && !(one_line && inst.op != Op::Store && self.is_substantial(inst))
        });
        let stores = header.filter(|(_, inst)| described && inst.op == Op::Store);
        stores.last().map_or(0, |(position, _)| position + 1)
    }
}

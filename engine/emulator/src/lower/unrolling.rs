//! Loops whose turns are all known are lowered turn by turn. Their counters fold away, and the local
//! arrays that those index become plain values.
//!
//! Each loop is simply tried. One that fails is taken back, noted and lowered as a loop. Where its first
//! test shows how many turns it will take, it may fail early. The choice must not depend on checks or
//! probes, since waves take their turns by the loops that are left.

use rustc_hash::FxHashSet;
use spirv::Op;
use wavedbg_spirv::{Id, Instruction};

use super::Lowering;
use super::builder::Checkpoint;
use super::control::Frame;
use super::value::Value;

const MAX_TURNS: usize = 128;
/// The most instructions of a loop with all its turns: of any, and of one that indexes a local array.
const MAX_WORK: usize = 400;
const MAX_WORK_FOR_ARRAYS: usize = 2500;
/// The most instructions of a program, past which no loop is unrolled.
const MAX_TOTAL_WORK: usize = 50_000;
/// The most turns of all loops together, which bounds the work even if all of it folds.
const MAX_TOTAL_TURNS: usize = 20_000;

/// Which loops stay loops, by the positions of their headers in the module.
#[derive(Clone, Default)]
pub enum Rolled {
    #[default]
    All,
    /// These, and those that turn out not to be worth unrolling.
    SoFar(FxHashSet<usize>),
    /// These, and no others for their size.
    Only(FxHashSet<usize>),
}

/// What has been lowered so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub turns: usize,
    /// Atomics and reads that may poll them.
    pub polls: usize,
    /// Indices into local arrays that are no constants of the module.
    pub local_indices: usize,
}

/// A loop that is being unrolled.
pub struct Unrolling {
    pub header: usize,
    pub merge: usize,
    /// Whether an edge leads out of it.
    pub is_left: bool,
    turns: usize,
    /// How many turns it seems to take in all; 0 where that does not show.
    foreseen: usize,
    /// The builder's work when the present turn began.
    turn_start: usize,
    /// How things stood before it.
    checkpoint: Checkpoint,
    state: Vec<Value>,
    tally: Tally,
    unpacked_stores: usize,
}

impl Rolled {
    pub fn settled(self) -> Self {
        if let Self::SoFar(known) = self { Self::Only(known) } else { self }
    }
}

impl<'a> Lowering<'a> {
    /// False if the loop stays one.
    pub(super) fn begin_unrolling(
        &mut self,
        frame: &mut Frame<'a>,
        header: usize,
        merge: usize,
    ) -> bool {
        let (Rolled::SoFar(known) | Rolled::Only(known)) = &*self.rolled else { return false };
        let blocks = &frame.flow.blocks;
        let is_reached = |block: usize| blocks[block].dominator.is_some();
        let is_worth_trying = header < merge
            && !known.contains(&blocks[header].range.start)
            && blocks[header].continue_target.is_some_and(is_reached)
            && frame.arrivals[header..merge].iter().all(Vec::is_empty);
        self.tally.turns += usize::from(is_worth_trying);
        frame.unrollings.extend(is_worth_trying.then(|| {
            let (checkpoint, state, tally) = (self.b.checkpoint(), self.state.clone(), self.tally);
            let (is_left, turns, foreseen, unpacked_stores) =
                (false, 0, 0, self.unpacked_stores.len());
            Unrolling {
                header,
                merge,
                is_left,
                turns,
                foreseen,
                turn_start: self.b.work,
                checkpoint,
                state,
                tally,
                unpacked_stores,
            }
        }));
        is_worth_trying
    }

    /// The block to lower after this one: the next, or the header of a loop that is being unrolled.
    pub(super) fn next_block(&mut self, frame: &mut Frame<'a>, index: usize) -> usize {
        if let Some(at) = frame.unrollings.iter().position(|it| self.is_hopeless(it)) {
            let outermost = frame.unrollings.drain(at..).next().expect("it was just found");
            return self.take_back(frame, outermost);
        }
        while let Some(mut it) = frame.unrollings.pop_if(|it| it.is_left || it.merge <= index + 1) {
            let header = it.header;
            if self.is_too_large() || frame.arrivals[header..it.merge].iter().all(Vec::is_empty) {
                continue;
            }
            (it.turns, self.tally.turns) = (it.turns + 1, self.tally.turns + 1);
            // Lanes that leave while others stay would need the values of their own last turn.
            if !it.is_left && self.is_worth_another_turn(&it) {
                frame.unrollings.push(Unrolling { turn_start: self.b.work, ..it });
                return header;
            }
            return self.take_back(frame, it);
        }
        index + 1
    }

    /// Looks at a branch that goes to the block `otherwise` unless a condition holds. It may be the first
    /// test of a loop that counts up.
    pub(super) fn foresee_turns(&mut self, frame: &mut Frame<'a>, condition: Id, otherwise: usize) {
        let (blocks, module) = (&frame.flow.blocks, self.module);
        let Some(it) = frame.unrollings.last_mut().filter(|it| it.turns + it.foreseen == 0) else {
            return;
        };
        let leaves = otherwise == it.merge || blocks[otherwise].successors == [it.merge];
        let compares = |test: &&Instruction| matches!(test.op, Op::ULessThan | Op::SLessThan);
        let Some(test) = module.def(condition).filter(compares).filter(|_| leaves) else { return };
        let variable = |id| module.def(id).filter(|it| it.op == Op::Load).map_or(id, |it| it.id(0));
        let code = blocks[it.header..it.merge].iter().map(|block| block.range.clone());
        let mut sums = code.flat_map(|range| &module.instructions()[range]);
        let sum =
            sums.rfind(|sum| sum.op == Op::IAdd && variable(sum.id(0)) == variable(test.id(0)));
        let mut known = |id| self.cell(id).ok().and_then(|cell| self.b.known(cell.low));
        if let Some([Some(start), Some(end), Some(step @ 1..)]) =
            sum.map(|sum| [test.id(0), test.id(1), sum.id(1)].map(&mut known))
        {
            it.foreseen = (end.wrapping_sub(start) as i32).max(0) as usize / step as usize;
        }
    }

    /// Later turns take less than the first, since they find some of its values.
    fn is_hopeless(&self, unrolling: &Unrolling) -> bool {
        let work = (self.b.work - unrolling.checkpoint.work).saturating_mul(unrolling.foreseen);
        let most = 3 * MAX_WORK_FOR_ARRAYS * (unrolling.turns + 1);
        matches!(self.rolled, Rolled::SoFar(_))
            && !self.is_too_large()
            && (work > most || unrolling.foreseen > MAX_TURNS)
    }

    fn is_worth_another_turn(&self, unrolling: &Unrolling) -> bool {
        let (before, now) = (unrolling.tally, self.tally);
        let Unrolling { turns, foreseen, turn_start, .. } = *unrolling;
        let left = if turns > 1 { foreseen.saturating_sub(turns) } else { 0 };
        let work =
            self.b.work - unrolling.checkpoint.work + left.saturating_mul(self.b.work - turn_start);
        let pays = match now.local_indices > before.local_indices {
            true => work <= MAX_WORK_FOR_ARRAYS,
            false => work <= MAX_WORK && self.b.current() == unrolling.checkpoint.block,
        };
        let is_small = pays && self.b.work <= MAX_TOTAL_WORK && now.turns <= MAX_TOTAL_TURNS;
        (is_small || matches!(self.rolled, Rolled::Only(_)))
            && now.polls == before.polls
            && turns <= MAX_TURNS
    }

    /// Undoes all since the loop began, and leads to its header again, which it returns.
    fn take_back(&mut self, frame: &mut Frame<'a>, unrolling: Unrolling) -> usize {
        let Unrolling { header, merge, checkpoint, state, tally, unpacked_stores, .. } = unrolling;
        self.unpacked_stores.truncate(unpacked_stores);
        if let Rolled::SoFar(known) | Rolled::Only(known) = self.rolled {
            known.insert(frame.flow.blocks[header].range.start);
        }
        frame.forget(header..merge, checkpoint.block);
        self.b.roll_back(checkpoint);
        (self.state, self.tally) = (state, Tally { turns: self.tally.turns, ..tally });
        let arrival = self.jump(Vec::new());
        frame.arrivals[header].push(arrival);
        header
    }
}

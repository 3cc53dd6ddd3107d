//! Runs the blocks of one context, splitting and joining its lanes.

use trace_format::Ending;

use super::{Context, Machine, Stop};
use crate::checks::Observer;
use crate::ir::{Exit, Val};
use crate::lanes::Isa;
use crate::mask::Mask;
use crate::memory_model::Semantics;
use crate::program::{Action, RunEdge, Step};

/// How much a context's loops may poll memory before other waves get a turn.
pub const POLLS_A_TURN: u32 = 2048;

/// Why a context stopped running.
pub enum Pause {
    Finished,
    /// At a barrier that not the whole workgroup has reached.
    Barrier,
    /// In a loop that may be waiting for another wave.
    Polling,
}

impl Machine<'_> {
    pub(super) fn run(&mut self, context: &mut Context) -> Result<Pause, Stop> {
        self.job.isa.run(
            #[inline(always)]
            |isa| self.run_blocks(isa, context),
        )
    }

    #[inline(always)]
    fn run_blocks(&mut self, isa: Isa, context: &mut Context) -> Result<Pause, Stop> {
        let program = self.scene.program;
        loop {
            let from = context.block;
            let block = &program.blocks[from];
            if self.steps.add(block.sites) {
                self.poll()?;
                self.steps.credit(&mut self.scene, context)?;
            }
            if from >= self.free_from {
                self.leave_turnstile();
            }
            let mut steps = &block.steps[if self.tracking { 0 } else { block.skip as usize }..];
            while let Some(step) = steps.first() {
                let run = step.runs[usize::from(self.tracking)];
                let done = match run.and_then(|run| self.call(context, run as usize, steps)) {
                    Some(done) => done,
                    None => {
                        self.interpret(context, step);
                        1
                    }
                };
                let skip = if self.tracking { 0 } else { steps[done - 1].skip as usize };
                steps = &steps[done + skip..];
            }
            let edge = match &block.exit {
                Exit::End if context.resume() => continue,
                Exit::End => return Ok(Pause::Finished),
                Exit::Jump => &block.edges[0],
                Exit::Branch(condition) => {
                    self.checks.branch(&mut self.scene, context, *condition);
                    branch(isa, context, *condition, &block.edges, self.tracking, &mut self.taken)
                }
                Exit::Barrier { semantics, .. } if self.are_whole_workgroups(&context.mask) => {
                    self.pass_barrier(&context.mask, *semantics);
                    &block.edges[0]
                }
                Exit::Barrier { .. } => return Ok(Pause::Barrier),
                Exit::Trap { reason, location } => {
                    return Err(Stop::Ended(Ending::Unsupported {
                        reason: reason.clone(),
                        location: *location,
                    }));
                }
            };
            self.taken[edge.stretch] = true;
            context.take(isa, edge, self.tracking);
            if context.block <= from {
                let header = &program.blocks[context.block];
                self.steps.turned(context.block..header.loop_end);
                context.polled += header.polling;
                if context.polled >= POLLS_A_TURN {
                    context.polled = 0;
                    return Ok(Pause::Polling);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn interpret(&mut self, context: &mut Context, step: &Step) {
        match &step.action {
            Action::Alu(alu) => alu.run(&mut context.registers, context.mask.occupied()),
            Action::Other(inst, path) => {
                self.scene.path = *path;
                self.execute(context, inst);
            }
        }
    }

    #[inline(always)]
    fn are_whole_workgroups(&self, threads: &Mask) -> bool {
        let (job, members) = (self.job, |threads: &Mask| threads.members(self.job.stride));
        *threads == job.everyone
            || job.is_bundled() && members(threads) & members(&job.everyone.split(threads)[1]) == 0
    }

    pub(super) fn pass_barrier(&mut self, threads: &Mask, semantics: Semantics) {
        self.memory.settle();
        self.checks.barrier(&mut self.scene, threads, semantics);
        self.experiment.iter_mut().for_each(|experiment| experiment.barrier());
    }
}

/// Parks the lanes that go to the later block, and returns the edge of the others.
#[inline(always)]
fn branch<'e>(
    isa: Isa,
    context: &mut Context,
    condition: Val,
    edges: &'e [RunEdge],
    tracking: bool,
    taken: &mut [bool],
) -> &'e RunEdge {
    let condition = context.registers.view(condition);
    let Some(conditions) = condition.varying() else {
        return &edges[usize::from(condition.at(0) == 0)];
    };
    // At a tie the first edge counts as the lower, as it does for the allocator.
    let (sooner, later, flip) = match edges[0].target <= edges[1].target {
        true => (&edges[0], &edges[1], u16::MAX),
        false => (&edges[1], &edges[0], 0),
    };
    let mut leaving = Mask::EMPTY;
    context.mask.move_to(
        &mut leaving,
        conditions.as_chunks().0,
        #[inline(always)]
        |chunk| isa.nonzero(chunk) ^ flip,
    );
    if leaving.is_empty() {
        return sooner;
    } else if context.mask.is_empty() {
        context.mask.merge(&leaving);
        return later;
    }
    taken[later.stretch] = true;
    context.park(isa, later, &leaving, tracking);
    sooner
}

//! Runs the blocks of one context, splitting and joining its lanes.

use trace_format::Ending;

use super::{Context, Machine, Stop};
use crate::ir::{Exit, Val};
use crate::lanes::Isa;
use crate::mask::Mask;
use crate::program::{Action, RunEdge};

/// How much a context's loops may poll memory before other waves get a turn.
const POLLS_A_TURN: u32 = 2048;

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
        let program = self.program;
        loop {
            let from = context.block;
            let block = &program.blocks[from];
            if self.steps.add(block.sites) {
                self.check_steps(context)?;
            }
            let chunks = context.mask.occupied();
            let mut steps = &block.steps[if self.tracking { 0 } else { block.skip as usize }..];
            while let [step, rest @ ..] = steps {
                match &step.action {
                    Action::Alu(alu) => alu.run(&mut context.registers, chunks),
                    Action::Other(inst) => self.execute(context, inst)?,
                }
                steps = rest;
                if step.skip != 0 && !self.tracking {
                    steps = &rest[step.skip as usize..];
                }
            }
            let edge = match &block.exit {
                Exit::End if context.resume() => continue,
                Exit::End => return Ok(Pause::Finished),
                Exit::Jump => &block.edges[0],
                Exit::Branch(condition) => {
                    branch(isa, context, *condition, &block.edges, self.tracking)
                }
                Exit::Barrier { covers_buffers, .. } if context.mask == self.job.everyone => {
                    self.pass_barrier(*covers_buffers);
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

    pub(super) fn pass_barrier(&mut self, covers_buffers: bool) {
        self.memory.settle();
        if let Some(races) = &mut self.races {
            races.order.barrier(covers_buffers);
        }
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
) -> &'e RunEdge {
    let condition = context.registers.view(condition);
    if let Some(value) = condition.uniform() {
        return &edges[usize::from(value == 0)];
    }
    // At a tie the first edge counts as the lower, as it does for the allocator.
    let (sooner, later, flip) = match edges[0].target <= edges[1].target {
        true => (&edges[0], &edges[1], u16::MAX),
        false => (&edges[1], &edges[0], 0),
    };
    let mut leaving = Mask::EMPTY;
    let mut staying = 0;
    for (chunk, bits) in context.mask.chunks() {
        let leaves = isa.nonzero(condition.chunk(chunk)) ^ flip;
        leaving.add(chunk, bits & leaves);
        staying |= bits & !leaves;
    }
    if leaving.is_empty() || staying == 0 {
        return if staying == 0 { later } else { sooner };
    }
    context.park(isa, later, &leaving, tracking);
    context.mask.remove(&leaving);
    sooner
}

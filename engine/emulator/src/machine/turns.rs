//! Lets the waves of a workgroup take turns.
//!
//! They run as one context for as long as they can. Waves get a context of their own only when
//! others wait for them, at a barrier or in a loop that polls memory, and a barrier merges them again.

use std::collections::VecDeque;

use trace_format::{Ending, Order};

use super::flow::{POLLS_A_TURN, Pause};
use super::{Context, Machine, Stop};
use crate::checks::{Need, Observer};
use crate::ir::Exit;
use crate::job::{Job, MAX_REGISTER_BYTES};
use crate::mask::Mask;
use crate::memory_model::Semantics;

impl Machine<'_> {
    pub(super) fn take_turns(&mut self) -> Result<(), Stop> {
        let (job, present) = (self.job, self.scene.present);
        let mut ready = VecDeque::new();
        let mut waiting = Vec::new();
        let mut starts = match job.options.schedule.order {
            Order::Rising => vec![present],
            Order::Falling => {
                let wave = |(start, _)| present.split(&Mask::of(start..start + job.wave_size))[0];
                present.waves(job.wave_size).map(wave).collect()
            }
        };
        loop {
            // A wave gets its registers only when it starts, and so often those of a finished one.
            while let Some(mut context) = match starts.pop() {
                Some(threads) => Some(self.start(threads)?),
                None => ready.pop_front(),
            } {
                match self.run(&mut context)? {
                    Pause::Finished => self.spare.push(context),
                    Pause::Polling if job.is_bundled() && !has_idle_waves(job, &context) => {
                        // Alone, a member might pause at any later turn.
                        context.polled = if job.stride > job.wave_size { POLLS_A_TURN } else { 0 };
                        ready.push_back(context);
                    }
                    _ if job.is_bundled() => return Err(Stop::Needs(Need::NoBundles)),
                    Pause::Barrier => {
                        ready.extend(self.split_off_idle_waves(&mut context)?);
                        waiting.push(context);
                    }
                    Pause::Polling => {
                        if let Some(experiment) = &mut self.experiment {
                            experiment.polling(&self.scene, &context, ready.len() + 1)?;
                        }
                        ready.extend(self.split_off_idle_waves(&mut context)?);
                        ready.push_back(context);
                    }
                }
            }
            if waiting.is_empty() {
                return Ok(());
            }
            ready.extend(self.release(std::mem::take(&mut waiting))?);
        }
    }

    fn start(&mut self, threads: Mask) -> Result<Context, Stop> {
        if self.spare.is_empty() {
            self.context_bytes += self.scene.program.register_bytes(self.job.slots);
        }
        if self.context_bytes > MAX_REGISTER_BYTES {
            let limit = MAX_REGISTER_BYTES >> 20;
            let reason =
                format!("the waves that take turns need more than {limit} MiB for their variables");
            return Err(Stop::Ended(Ending::Unsupported { reason, location: None }));
        }
        let mut context =
            self.spare.pop().unwrap_or_else(|| Context::new(self.job, self.scene.program));
        context.start(&self.members, self.job.stride, threads);
        self.feed(&mut context);
        Ok(context)
    }

    /// A context for the waves that have lanes parked, but none running.
    fn split_off_idle_waves(&mut self, context: &mut Context) -> Result<Option<Context>, Stop> {
        if context.parked.is_empty() {
            return Ok(None);
        }
        let busy = context.mask.whole_waves(self.job.wave_size);
        let mut idle = Vec::new();
        context.parked.retain_mut(|(block, lanes)| {
            let [own, others] = lanes.split(&busy);
            idle.extend((!others.is_empty()).then_some((*block, others)));
            *lanes = own;
            !own.is_empty()
        });
        if idle.is_empty() {
            return Ok(None);
        }
        // From now on, where one context is says nothing of the others.
        self.free_from = usize::MAX;
        let mut other = self.start(Mask::EMPTY)?;
        other.parked = idle;
        other.resume();
        let (lanes, from) = (other.alive(), self.scene.program.row(0));
        other.registers.adopt(self.job.isa, &context.registers, from, &lanes, false);
        Ok(Some(other))
    }

    /// No wave can run, so those at barriers go on, whether or not all have met at one.
    fn release(&mut self, mut waiting: Vec<Context>) -> Result<Vec<Context>, Stop> {
        let job = self.job;
        waiting.sort_by_key(|context| context.mask.slots().next());
        let mut here = Mask::EMPTY;
        for context in waiting.iter().filter(|context| context.block == waiting[0].block) {
            here.merge(&context.mask);
        }
        let met = here == job.everyone;
        if !met {
            self.checks.missed_barrier(&mut self.scene, &waiting, &here);
            self.poll()?;
        }
        let blocks = &self.scene.program.blocks;
        let semantics = match blocks[waiting[0].block].exit {
            Exit::Barrier { semantics, .. } if met => semantics,
            _ => Semantics::WHOLE_WORKGROUP,
        };
        self.pass_barrier(&job.everyone, semantics);
        match job.options.schedule.order {
            Order::Rising if met => {
                for other in waiting.split_off(1) {
                    waiting[0].registers.adopt(
                        job.isa,
                        &other.registers,
                        self.scene.program.row(0),
                        &other.mask,
                        true,
                    );
                    self.spare.push(other);
                }
                waiting[0].mask = job.everyone;
            }
            Order::Rising => {}
            Order::Falling => waiting.reverse(),
        }
        for context in &mut waiting {
            let edge = &blocks[context.block].edges[0];
            self.taken[edge.stretch] = true;
            context.take(job.isa, edge, self.tracking);
        }
        Ok(waiting)
    }
}

/// Whether a member of a bundle runs, while all the lanes of one of its waves are parked.
fn has_idle_waves(job: &Job<'_>, context: &Context) -> bool {
    let running = context.mask.members(job.stride);
    let mut waves = context.parked.iter().flat_map(|(_, lanes)| lanes.waves(job.wave_size));
    waves.any(|(start, _)| {
        running >> (start / job.stride) & 1 != 0
            && context.mask.wave(start, job.wave_size).is_empty()
    })
}

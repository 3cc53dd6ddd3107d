//! `divergent-barrier`: some of a workgroup's threads miss a barrier, or meet at different ones.

use trace_format::{Code, Location};

use super::findings::Description;
use crate::ir::Exit;
use crate::machine::{Context, Machine};
use crate::mask::Mask;

impl Machine<'_> {
    /// Whether all threads have met at one barrier, now that these contexts wait and no other runs.
    pub fn check_barrier(&mut self, waiting: &[Context]) -> bool {
        let (job, block) = (self.job, waiting[0].block);
        let (mut here, mut alive) = (Mask::EMPTY, Mask::EMPTY);
        for context in waiting {
            alive.merge(&context.alive());
            if context.block == block {
                here.merge(&context.mask);
            }
        }
        if here == job.everyone || !job.options.checks {
            return here == job.everyone;
        }
        let location = self.barrier_location(block);
        let other = waiting.iter().find(|context| context.block != block);
        let key = (Code::DivergentBarrier, [location, None]);
        let is_new = !self.findings.has(key);
        self.found(key, &here, |machine, _| {
            let missing = job.everyone.split(&here)[1];
            let example = missing.slots().next().map_or(0, |slot| job.threads[slot]);
            let fate = match other {
                Some(_) => "others wait at a different one",
                None if alive == here => "the others have returned",
                None => "the others took another path",
            };
            let (count, all) = (here.count(), job.threads.len());
            let message = format!("{count} of {all} threads reach this barrier, and {fate}; thread {example} is the first that is missing");
            let label = || "other threads wait here".to_owned();
            let related = other.map(|other| (machine.barrier_location(other.block), label()));
            Description { message, location, related }
        });
        if is_new {
            self.findings.point_at_last_event();
        }
        false
    }

    fn barrier_location(&self, block: usize) -> Option<Location> {
        if let Exit::Barrier { location, .. } = self.program.blocks[block].exit {
            location
        } else {
            None
        }
    }
}

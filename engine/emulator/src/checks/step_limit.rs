//! `step-limit`: a wave takes more steps than it may.
//!
//! Counting for every wave at every block would cost more than the block does. So steps are summed,
//! and now and then credited to the waves that are running, a small part of the limit at a time.
//! The limit ends a run, with the checks on or off, so the machine calls it directly.

use std::ops::Range;

use trace_format::Ending;
use wavedbg_findings::{HELPER_LOOP, STEP_LIMIT};

use super::findings::Description;
use super::observer::{Need, Scene};
use crate::job::Job;
use crate::machine::{Context, Stop};
use crate::mask::Mask;

/// A member that waits for another one would never end, so a bundle gives up at any limit.
const MAX_BUNDLE_STEPS: u64 = 1 << 22;

pub struct StepCounter {
    uncredited: u64,
    /// How many steps are credited at a time. It also bounds the wait for Ctrl-C.
    quantum: u64,
    waves: Vec<u64>,
    /// Whether a wave is past half of the limit.
    late: bool,
    /// The outermost loop that has begun a turn since then. A loop that is stuck begins none.
    suspect: Range<usize>,
}

impl StepCounter {
    pub fn new(job: &Job<'_>) -> Self {
        let waves = vec![0; job.slots / job.wave_size];
        Self {
            uncredited: 0,
            quantum: (job.step_limit / 256).clamp(1, 1024),
            waves,
            late: false,
            suspect: 0..0,
        }
    }

    pub fn begin_group(&mut self) {
        self.waves.fill(0);
        (self.uncredited, self.late, self.suspect) = (0, false, 0..0);
    }

    /// True if it is time to credit them.
    #[inline(always)]
    pub fn add(&mut self, steps: u32) -> bool {
        let due = self.uncredited >= self.quantum;
        self.uncredited += u64::from(steps);
        due
    }

    /// Those of the wave that has taken the most.
    pub fn taken(&self) -> u64 {
        self.uncredited + self.waves.iter().max().unwrap_or(&0)
    }

    /// Makes the next block the time to credit the steps.
    pub fn hasten(&mut self) {
        self.uncredited = self.uncredited.max(self.quantum);
    }

    /// Notes that the loop with these blocks begins another turn.
    #[inline(always)]
    pub fn turned(&mut self, blocks: Range<usize>) {
        if !self.suspect.contains(&blocks.start) {
            self.suspect = blocks;
        }
    }

    /// Credits the steps so far to the waves that are running, and stops one that is past the limit.
    #[cold]
    pub fn credit(&mut self, scene: &mut Scene<'_>, context: &Context) -> Result<(), Stop> {
        let (size, limit) = (scene.job.wave_size, scene.job.step_limit);
        // The block that is about to run is not among the steps taken.
        let ahead = u64::from(scene.program.blocks[context.block].sites);
        let taken = std::mem::replace(&mut self.uncredited, ahead) - ahead;
        if scene.job.is_bundled() {
            // No wave takes more steps than its whole bundle.
            self.waves[0] += taken;
            return if self.waves[0] > MAX_BUNDLE_STEPS.min(limit / 2) {
                Err(Stop::Needs(Need::NoBundles))
            } else {
                Ok(())
            };
        }
        let mut over = Mask::EMPTY;
        for (start, lanes) in context.mask.waves(size) {
            let steps = &mut self.waves[start / size];
            *steps += taken;
            if *steps > limit {
                lanes.lanes().for_each(|lane| over.insert(start + lane.index()));
            } else if *steps > limit / 2 && !std::mem::replace(&mut self.late, true) {
                self.suspect = 0..0;
            }
        }
        if over.is_empty() {
            return Ok(());
        }
        let blocks = &scene.program.blocks;
        let innermost =
            (0..=context.block).rfind(|&header| blocks[header].loop_end > context.block);
        let header = Some(&self.suspect)
            .filter(|blocks| blocks.contains(&context.block))
            .map(|blocks| blocks.start);
        let header = header.or(innermost).map(|header| &blocks[header]);
        let location = header.and_then(|header| header.loop_location);
        scene.path = header.map(|header| header.loop_path).unwrap_or_default();
        let are_helpers = innermost.is_some() && over.split(&scene.helpers)[1].is_empty();
        let code = if are_helpers { HELPER_LOOP } else { STEP_LIMIT };
        let (job, group) = (scene.job, scene.group);
        scene.found((code, [location, None]), &over, |slot| {
            let (_, wave) = job.place(group, slot / size);
            let lanes = over.wave(slot / size * size, size).describe();
            let lanes = if are_helpers { format!("only helpers ({lanes})") } else { lanes };
            let place = if innermost.is_some() { "still in this loop" } else { "still running" };
            let message =
                format!("wave {wave} passed the limit of {limit} steps, with {lanes} {place}");
            Description { message, location, related: Vec::new() }
        });
        Err(Stop::Ended(Ending::StepLimit))
    }
}

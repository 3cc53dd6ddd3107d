//! `step-limit`: a wave takes more steps than it may.
//!
//! Counting for every wave at every block would cost more than the block does. So steps are summed,
//! and now and then credited to the waves that are running, a small part of the limit at a time.

use std::ops::Range;

use trace_format::{Code, Ending};

use super::findings::Description;
use crate::job::Job;
use crate::machine::{Context, Machine, Stop};
use crate::mask::Mask;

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

    /// Notes that the loop with these blocks begins another turn.
    #[inline(always)]
    pub fn turned(&mut self, blocks: Range<usize>) {
        if !self.suspect.contains(&blocks.start) {
            self.suspect = blocks;
        }
    }
}

impl Machine<'_> {
    #[cold]
    pub fn check_steps(&mut self, context: &Context) -> Result<(), Stop> {
        self.poll()?;
        let (size, limit) = (self.job.wave_size, self.job.step_limit);
        let counter = &mut self.steps;
        // The block that is about to run is not among the steps taken.
        let ahead = u64::from(self.program.blocks[context.block].sites);
        let taken = std::mem::replace(&mut counter.uncredited, ahead) - ahead;
        let mut over = Mask::EMPTY;
        for (start, lanes) in context.mask.waves(size) {
            let steps = &mut counter.waves[start / size];
            *steps += taken;
            if *steps > limit {
                lanes.lanes().for_each(|lane| over.insert(start + lane.index()));
            } else if *steps > limit / 2 && !std::mem::replace(&mut counter.late, true) {
                counter.suspect = 0..0;
            }
        }
        if over.is_empty() {
            return Ok(());
        }
        let blocks = &self.program.blocks;
        let innermost =
            (0..=context.block).rfind(|&header| blocks[header].loop_end > context.block);
        let header = Some(&counter.suspect)
            .filter(|blocks| blocks.contains(&context.block))
            .map(|blocks| blocks.start);
        let location = header.or(innermost).and_then(|header| blocks[header].loop_location);
        self.found((Code::StepLimit, [location, None]), &over, |_, slot| {
            let (wave, lanes) = (slot / size, over.wave(slot / size * size, size).describe());
            let place = if innermost.is_some() { "still in this loop" } else { "still running" };
            let message =
                format!("wave {wave} passed the limit of {limit} steps, with {lanes} {place}");
            Description { message, location, related: None }
        });
        Err(Stop::Ended(Ending::StepLimit))
    }
}

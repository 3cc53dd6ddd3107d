//! What one CPU thread runs workgroups with: a machine for single ones, and perhaps one for bundles.

use std::ops::Range;

use crate::bundle::Bundles;
use crate::checks::Needs;
use crate::machine::{Machine, Stop};

pub struct Worker<'a, 'job> {
    pub machine: Machine<'a>,
    bundles: Option<&'a Bundles<'job>>,
    /// The machine for bundles, once a workgroup has shown that they pay.
    pub bundler: Option<Machine<'a>>,
}

impl<'a, 'job> Worker<'a, 'job> {
    pub fn new(machine: Machine<'a>, bundles: Option<&'a Bundles<'job>>) -> Self {
        Self { machine, bundles, bundler: None }
    }

    /// The most workgroups that it runs at once.
    pub fn width(&self) -> u64 {
        self.bundles.map_or(1, |bundles| bundles.members as u64)
    }

    /// Runs the first of these turns, and perhaps more, and takes them out.
    pub fn run_some(
        &mut self,
        turns: &mut Range<u64>,
        index: impl Fn(u64) -> u64,
    ) -> Result<(), Stop> {
        // A bundle gives up on a new finding, and most are made by each workgroup or only by the last.
        let last = self.machine.scene.job.group_count - 1;
        let (start, end) = (turns.start, turns.end.min(turns.start + self.width()).min(last));
        // The shadows of the buffers are one machine's own.
        let may = end > start + 1 && !self.machine.has_undefined_outputs();
        let Some(bundler) = self.bundler.as_mut().filter(|_| may) else {
            turns.start += 1;
            return self.run_alone(start, index(start));
        };
        turns.start = end;
        std::mem::swap(&mut bundler.scene.findings, &mut self.machine.scene.findings);
        let ended = bundler.run_bundle(start..end);
        std::mem::swap(&mut bundler.scene.findings, &mut self.machine.scene.findings);
        ended
    }

    fn run_alone(&mut self, turn: u64, index: u64) -> Result<(), Stop> {
        let machine = &mut self.machine;
        machine.run_group(turn, index)?;
        if self.bundler.is_none()
            && let Some(job) = self.bundles.and_then(|bundles| bundles.job(machine.steps.taken()))
        {
            let (shared, needs) = (machine.scene.shared, Needs::new(job, 1));
            self.bundler = Some(Machine::new(job, shared, &needs, machine.number));
        }
        Ok(())
    }
}

//! What one CPU thread runs workgroups with: a machine for single ones, and perhaps one for bundles.

use std::ops::Range;

use crate::bundle::Bundles;
use crate::checks::Needs;
use crate::job::Job;
use crate::machine::{Machine, Stop};

pub struct Worker<'a, 'job> {
    pub machine: Machine<'a>,
    bundles: Option<&'a Bundles<'job>>,
    /// The machine for bundles, once a workgroup has shown that they pay.
    pub bundler: Option<Machine<'a>>,
    /// The turns that it has taken.
    done: u64,
}

impl<'a, 'job> Worker<'a, 'job> {
    pub fn new(machine: Machine<'a>, bundles: Option<&'a Bundles<'job>>) -> Self {
        Self { machine, bundles, bundler: None, done: 0 }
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
        if self.done == 0 {
            self.begin_bundling(Bundles::known_job);
        }
        let start = turns.start;
        let end = turns.end.min(start + self.width()).min(self.bundles.map_or(0, Bundles::end));
        // The shadows of the buffers are one machine's own.
        let may = end > start + 1 && !self.machine.has_undefined_outputs();
        turns.start = if may && self.bundler.is_some() { end } else { start + 1 };
        self.done += turns.start - start;
        let outlook = self.outlook();
        let Some(bundler) = self.bundler.as_mut().filter(|_| may) else {
            return self.run_alone(start, index(start));
        };
        bundler.outlook = outlook;
        std::mem::swap(&mut bundler.scene.findings, &mut self.machine.scene.findings);
        let ended = bundler.run_bundle(start..end);
        std::mem::swap(&mut bundler.scene.findings, &mut self.machine.scene.findings);
        ended
    }

    fn run_alone(&mut self, turn: u64, index: u64) -> Result<(), Stop> {
        // Beside bundles, few workgroups run alone.
        self.machine.outlook =
            if self.bundles.is_some() { self.dispatches() } else { self.outlook() };
        self.machine.run_group(turn, index)?;
        if self.bundler.is_none() && self.bundles.is_some() {
            let steps = self.machine.steps.taken();
            self.machine.scene.job.programs.experience.note_steps(steps);
            self.begin_bundling(|bundles| bundles.job(steps));
        }
        Ok(())
    }

    fn begin_bundling(&mut self, job: impl FnOnce(&'a Bundles<'job>) -> Option<&'a Job<'job>>) {
        let (shared, number) = (self.machine.scene.shared, self.machine.number);
        let machine = |job| Machine::new(job, shared, &Needs::new(job, 1), number);
        self.bundler = self.bundles.and_then(job).map(machine);
    }

    /// See [`Machine::outlook`].
    fn outlook(&self) -> u64 {
        let scene = &self.machine.scene;
        let share = scene.job.group_count.div_ceil(scene.shared.bytes.len() as u64);
        (share * self.dispatches() / self.done).max(1)
    }

    fn dispatches(&self) -> u64 {
        self.machine.scene.job.programs.experience.dispatches()
    }
}

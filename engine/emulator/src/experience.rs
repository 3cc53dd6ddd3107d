//! What earlier dispatches of a program suggest about the next one. It changes how fast that runs, and
//! never its result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// An application that dispatches a shader twice mostly does so many times.
const REPEATS: u64 = 16;

#[derive(Debug, Default)]
pub struct Experience {
    has_run: AtomicBool,
    /// The steps of the last workgroup that ran alone.
    steps: AtomicU64,
    /// Whether the last dispatch ended at its first attempt, and without a finding.
    was_calm: AtomicBool,
}

impl Experience {
    /// How many dispatches to expect, with the present one.
    pub fn dispatches(&self) -> u64 {
        if self.has_run.load(Relaxed) { REPEATS } else { 1 }
    }

    /// The steps to expect of a workgroup, if nothing is expected to be found in it.
    pub fn calm_steps(&self) -> Option<u64> {
        self.was_calm.load(Relaxed).then(|| self.steps.load(Relaxed))
    }

    pub fn note_steps(&self, steps: u64) {
        self.steps.store(steps, Relaxed);
    }

    pub fn note_dispatch(&self, was_calm: bool) {
        self.has_run.store(true, Relaxed);
        self.was_calm.store(was_calm, Relaxed);
    }
}

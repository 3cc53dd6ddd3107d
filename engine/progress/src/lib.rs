//! The link between a running job and whoever waits for it.
//!
//! This crate is internal to wavedbg, and its API may change in any release.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// How far a run has come, and whether it should stop. Any thread may use it.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// One that is cancelled as soon as `flag` is set, which a signal handler can do.
    pub fn cancelled_by(flag: Arc<AtomicBool>) -> Self {
        Self { cancelled: flag, ..Self::default() }
    }

    /// One for a part of the work, which counts by itself and is cancelled with this one.
    pub fn part(&self) -> Self {
        Self::cancelled_by(self.cancelled.clone())
    }

    /// Begins a run of `total` workgroups.
    pub fn start(&self, total: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    /// Counts finished workgroups.
    pub fn advance(&self, groups: u64) {
        self.done.fetch_add(groups, Ordering::Relaxed);
    }

    /// The workgroups that are finished, and their total.
    pub fn position(&self) -> (u64, u64) {
        (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }

    /// Asks the run to stop soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether the run was asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

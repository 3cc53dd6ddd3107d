//! Runs a dispatch on the CPU, a workgroup a step, and looks for wave bugs on the way.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It reads no file and no
//! clock: the same dispatch and options give the same result, whatever the number of CPU threads.

use trace_format::{BufferId, Dispatch, Execution, Progress, RunOptions, Writer};
use wavedbg_spirv::Plan;

/// What steers a run without changing its result.
#[derive(Clone, Copy, Debug)]
pub struct Control<'a> {
    /// The most CPU threads to use.
    pub threads: usize,
    /// Counts workgroups, and may cancel the run, which then ends as `Interrupted`.
    pub progress: &'a Progress,
    /// A byte of a buffer whose last store is wanted in [`Outcome::writer`].
    pub watch: Option<(BufferId, u32)>,
}

/// The result of a run.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub execution: Execution,
    /// The last store to the watched byte.
    pub writer: Option<Writer>,
    /// Whether the shader has atomics whose order could show in its outputs.
    pub atomic_order_matters: bool,
}

/// Why a dispatch cannot start. What goes wrong later is an `Ending` or a finding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmulatorError {
    #[error("{0}")]
    Refused(String),
}

/// Runs the dispatch that `plan` was made from.
pub fn run(
    _dispatch: &Dispatch,
    _plan: &Plan,
    _options: &RunOptions,
    _control: Control<'_>,
) -> Result<Outcome, EmulatorError> {
    Err(EmulatorError::Refused("the emulator has no instructions yet".to_owned()))
}

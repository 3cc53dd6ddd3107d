//! Runs a dispatch on the CPU, a workgroup a step, and looks for wave bugs on the way.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It reads no file,
//! and a clock only to pace its threads: the same dispatch and options give the same result, whatever the number of CPU threads,
//! unless workgroups race while the checks are off.

mod alu;
mod attempts;
mod bundle;
mod checks;
mod combine;
mod copies;
mod draw;
mod experience;
mod fill;
mod ir;
mod job;
mod lanes;
mod layout;
mod lower;
mod machine;
mod mask;
mod memory_model;
mod passes;
mod prepared;
mod printf;
mod prints;
mod program;
mod reached;
mod recorded_prints;
mod robustness;
mod sharing;
mod sources;
#[cfg(test)]
mod tests;
mod threads;
mod worker;

use trace_format::{BufferId, Dispatch, Execution, RunOptions, Writer};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;

pub use draw::first_tile;
pub use fill::fills;
pub use prepared::{Prepared, ProgramKey, are_one_program};
pub use reached::Reached;
pub use recorded_prints::recorded_prints;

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
    /// How many lines of `printf` came after those that the execution holds.
    pub dropped_prints: u64,
    /// The last store to the watched byte.
    pub writer: Option<Writer>,
    /// Whether the shader has atomics whose order could show in its outputs.
    pub atomic_order_matters: bool,
    /// None on a device.
    pub reached: Option<Reached>,
}

/// Why a dispatch cannot start. What goes wrong later is an `Ending` or a finding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmulatorError {
    #[error("the shader is too large: with its calls inlined it has over {limit} instructions")]
    TooLarge { limit: usize },
    #[error("{what} of one workgroup would take {bytes} bytes, and the limit is {limit}")]
    TooMuchMemory { what: &'static str, bytes: u64, limit: u64 },
    #[error(
        "the buffers need {} MiB, which is more memory than the system grants; dispatch fewer workgroups, or give smaller buffers",
        bytes.div_ceil(1 << 20)
    )]
    OutOfMemory { bytes: u64 },
    #[error("a wave has 4, 8, 16, 32, 64 or 128 lanes, not {0}")]
    WaveSize(u32),
    #[error("the contents of buffer `{0}` were dropped when the trace was saved")]
    InputDropped(String),
    #[error("buffer `{0}` is larger than 2 GiB")]
    BufferSize(String),
    #[error("a dispatch has at most 2^32 workgroups, and this one has {0:?}")]
    GroupCount([u32; 3]),
    #[error("a resource has a format of a later release; install a newer wavedbg")]
    UnknownFormat,
    #[error("the prepared program was made for another shader, or for other options")]
    OtherProgram,
    #[error("cannot draw: {0}")]
    Draw(String),
    #[error(transparent)]
    Module(#[from] wavedbg_spirv::SpirvError),
}

/// Runs the dispatch that `plan` was made from, once. [`Prepared`] runs it many times.
pub fn run(
    dispatch: &Dispatch,
    plan: &Plan,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Outcome, EmulatorError> {
    let key = ProgramKey::new(dispatch, options);
    prepared::Programs::new(dispatch, &key, plan, lanes::Isa::best())?
        .run(dispatch, plan, options, control)
}

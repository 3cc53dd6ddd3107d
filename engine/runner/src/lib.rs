//! Whole jobs, as data in and data out: from a file to a trace, or from many files to verdicts.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It prints nothing.

mod allow;
mod backend;
mod blame;
mod builds;
mod host;
mod run;
mod sweep;
mod testing;

use std::path::PathBuf;
use std::sync::Arc;

use trace_format::RunOptions;
use wavedbg_frontend::{Builds, FrontendError, Options};
use wavedbg_vulkan::{DeviceError, Gpu};

pub use allow::Allow;
pub use backend::{Executed, execute};
pub use blame::{Blame, Store};
pub use host::Rerun;
pub use run::{Report, Timing, run};
pub use sweep::{Run, Sighting, SizeRuns, Spot, Sweep, list_sizes, sweep};
pub use testing::{TestResult, TestStatus, find_tests, run_tests};

/// A thread with room for a job. naga recurses once for each level of a WGSL expression.
pub fn job_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(16 << 20)
}

/// What to run, and how.
#[derive(Clone, Debug)]
pub struct Request {
    pub path: PathBuf,
    /// How it is compiled, and its inputs.
    pub options: Options,
    pub builds: Builds,
    /// The size that the user asked for.
    pub wave_size: Option<u32>,
    /// Its wave size is the one to take if neither the user nor the file asks for one.
    pub run: RunOptions,
    /// The findings that are silenced.
    pub allow: Vec<Allow>,
    /// Whether to find who stored the first wrong value, which takes a second run.
    pub blames: bool,
    /// The most CPU threads.
    pub threads: usize,
    /// Where it runs, if not in the emulator.
    pub device: Option<Arc<Gpu>>,
}

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Frontend(#[from] FrontendError),
    #[error(transparent)]
    Module(#[from] wavedbg_spirv::SpirvError),
    #[error(transparent)]
    Emulator(#[from] wavedbg_emulator::EmulatorError),
    #[error(
        "{0}\nthe emulator needs no device, and has every wave op and size: use --backend emulator"
    )]
    Device(DeviceError),
    #[error("with {wave_size} lanes: {error}")]
    AtSize { wave_size: u32, error: Box<FrontendError> },
    #[error("workgroup {group:?} cannot be recorded, since the dispatch has {groups:?} workgroups")]
    NoSuchGroup { group: [u32; 3], groups: [u32; 3] },
}

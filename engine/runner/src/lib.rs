//! Whole jobs, as data in and data out: from a file to a trace, or from many files to verdicts.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It prints nothing.

mod allow;
mod backend;
mod blame;
mod builds;
mod causes;
mod coverage;
mod extract;
mod host;
mod limits;
mod prepare;
mod report;
mod request;
mod review;
mod run;
mod shelf;
mod stored;
mod sweep;
mod testing;
mod traces;
mod verdict;

use std::path::PathBuf;

use trace_format::Group;
use wavedbg_frontend::FrontendError;
use wavedbg_vulkan::DeviceError;

pub use allow::Allow;
pub use backend::{Backend, Executed, execute};
pub use blame::{Blame, Store};
pub use causes::{Occurrence, causes};
pub use coverage::Coverage;
pub use extract::{Extracted, extract};
pub use host::Rerun;
pub use limits::Limits;
pub use report::{Ran, Report, Timing};
pub use request::{
    KeepSettings, Request, Settings, ShaderSettings, cores, default_device_settings,
    schedule_words, wave_size,
};
pub use review::{Recurring, Review, Reviewed, review};
pub use run::run;
pub use stored::{Agreement, Stored};
pub use sweep::{Run, Sighting, SizeRuns, Spot, Sweep, list_sizes, sweep};
pub use testing::{TestResult, TestStatus, Tests, find_tests};
pub use traces::Traces;

/// A thread with room for a job. naga recurses once for each level of a WGSL expression.
pub fn job_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(16 << 20)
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
    #[error(transparent)]
    Trace(#[from] trace_format::TraceError),
    #[error(transparent)]
    Write(#[from] wavedbg_files::WriteError),
    #[error(
        "{0}\nthe emulator needs no device, and has every wave op and size: use --backend emulator"
    )]
    Device(DeviceError),
    #[error("with {wave_size} lanes: {error}")]
    AtSize { wave_size: u32, error: Box<Self> },
    #[error("{}: {}{error}", job.display(), dispatch.map(|it| format!("dispatch {it}: ")).unwrap_or_default())]
    InJob { job: PathBuf, dispatch: Option<usize>, error: Box<Self> },
    #[error("there is no dispatch {number}; the job has {count}, which count from 0")]
    NoSuchDispatch { number: u32, count: usize },
    #[error("cannot keep the job's trace in {}: {cause}; TMPDIR names another folder", folder.display())]
    Temporary { folder: PathBuf, cause: std::io::Error },
    #[error("workgroup {group:?} cannot be recorded, since the dispatch has {groups:?} workgroups")]
    NoSuchGroup { group: Group, groups: [u32; 3] },
}

impl RunError {
    /// The file and the line that it is about.
    pub fn place(&self) -> Option<(PathBuf, u32)> {
        match self {
            Self::Frontend(error) => error.place(),
            Self::InJob { error, .. } | Self::AtSize { error, .. } => error.place(),
            _ => None,
        }
    }

    /// Whether the file is sound, and only beyond what can run here, so that a test is skipped.
    fn is_out_of_scope(&self) -> bool {
        match self {
            Self::Frontend(error) => error.is_out_of_scope(),
            Self::InJob { error, .. } => error.is_out_of_scope(),
            _ => false,
        }
    }
}

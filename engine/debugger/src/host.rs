//! What the debugger needs from the layers above it, which can run a dispatch again and write files.

use std::path::Path;
use std::sync::Arc;

use trace_format::{BufferId, Entry, Execution, Group, Trace, Writer};
use wavedbg_progress::Progress;

use crate::Error;

/// Does what a trace alone cannot. By default it can do nothing.
pub trait Host: Send + Sync {
    /// Runs the trace's dispatch again, and records this workgroup.
    fn record(&self, _: &Trace, _group: Group, _: &Progress) -> Result<Execution, HostError> {
        Err(HostError::CannotRun)
    }

    /// Runs a captured dispatch in the emulator, with the checks, and records this workgroup.
    fn emulate(&self, _: &Trace, _group: Group, _: &Progress) -> Result<Trace, HostError> {
        Err(HostError::CannotRun)
    }

    /// Runs the dispatch again, to find the last store to a byte of a buffer.
    fn last_writer(
        &self,
        _: &Trace,
        _byte: (BufferId, u32),
        _: &Progress,
    ) -> Result<Option<Writer>, HostError> {
        Err(HostError::CannotRun)
    }

    /// Each instruction of the trace's module.
    fn disassemble(&self, _: &Trace) -> Result<Vec<CodeLine>, HostError> {
        Err(HostError::CannotRun)
    }

    /// Writes the dispatches to a file that opens at the one numbered `opening`, and returns its size
    /// in bytes. If one of them is an error, no file is replaced.
    fn save(
        &self,
        _: &mut dyn Iterator<Item = Result<Entry, Error>>,
        _opening: u32,
        _: &Path,
    ) -> Result<u64, Error> {
        Err(HostError::CannotWrite.into())
    }
}

/// A host that can do nothing.
pub struct NoHost;

impl Host for NoHost {}

/// One instruction of a module.
#[derive(Clone, Debug)]
pub struct CodeLine {
    pub text: String,
    pub kind: CodeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    /// It describes the source, and says nothing about what runs.
    DebugInformation,
    WaveOp,
    Other,
}

const ADVICE: &str = "record it from the source, with --record X,Y,Z";

/// Why a host could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HostError {
    #[error("this session cannot run or disassemble the shader")]
    CannotRun,
    #[error("this session cannot write files")]
    CannotWrite,
    #[error("this trace is from {device}, and the emulator never adds to a device's; {ADVICE}")]
    FromDevice { device: String },
    #[error("the input {buffer} was dropped from this trace; {ADVICE}")]
    InputDropped { buffer: String },
    #[error("the run was interrupted, so a second one cannot be checked against it; {ADVICE}")]
    Interrupted,
    #[error(
        "this release of wavedbg reads the module differently from the one that wrote the trace; {ADVICE}"
    )]
    OtherEvents,
    #[error("a second run gives other outputs than the trace holds; {ADVICE}")]
    OtherOutputs,
    #[error("the run stops before it begins")]
    NeverBegins,
    /// The error of a layer that the debugger does not know.
    #[error("{0}")]
    Failed(Arc<dyn std::error::Error + Send + Sync>),
}

impl HostError {
    pub fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed(Arc::new(error))
    }
}

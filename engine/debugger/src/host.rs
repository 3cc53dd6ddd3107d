//! What the debugger needs from the layers above it, which can run a dispatch again.

use trace_format::{BufferId, Execution, Progress, Trace, Writer};

/// Does what a trace alone cannot. An error is a sentence that says why not.
pub trait Host: Send + Sync {
    /// Runs the trace's dispatch again, and records this workgroup.
    fn record(
        &self,
        trace: &Trace,
        group: [u32; 3],
        progress: &Progress,
    ) -> Result<Execution, String>;

    /// Runs the dispatch again, to find the last store to a byte of a buffer.
    fn last_writer(
        &self,
        trace: &Trace,
        byte: (BufferId, u32),
        progress: &Progress,
    ) -> Result<Option<Writer>, String>;

    /// A line for each instruction of the trace's module.
    fn disassemble(&self, trace: &Trace) -> Result<Vec<String>, String>;
}

/// A host that can do nothing.
pub struct NoHost;

const REFUSAL: &str = "this session cannot run or disassemble the shader";

impl Host for NoHost {
    fn record(&self, _: &Trace, _: [u32; 3], _: &Progress) -> Result<Execution, String> {
        Err(REFUSAL.to_owned())
    }

    fn last_writer(
        &self,
        _: &Trace,
        _: (BufferId, u32),
        _: &Progress,
    ) -> Result<Option<Writer>, String> {
        Err(REFUSAL.to_owned())
    }

    fn disassemble(&self, _: &Trace) -> Result<Vec<String>, String> {
        Err(REFUSAL.to_owned())
    }
}

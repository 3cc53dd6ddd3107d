//! The dispatches that a debugging session can move between.

use std::sync::Arc;

use trace_format::{Annotations, Summary, Trace, TraceError, TraceFile};
use wavedbg_debugger::TraceSource;

/// One trace, or a file of many, with the dispatch to open at. It is cheap to clone.
#[derive(Clone)]
pub struct Traces {
    file: Option<Arc<TraceFile>>,
    number: u32,
    trace: Arc<Trace>,
}

impl Traces {
    /// A single dispatch, which has the number 0.
    pub fn one(trace: Trace) -> Self {
        Self { file: None, number: 0, trace: Arc::new(trace) }
    }

    /// The dispatches of a file. Only the one to open at is read now.
    pub fn of(file: TraceFile, dispatch: u32) -> Result<Self, TraceError> {
        let trace = Arc::new(wavedbg_spirv::upgraded(file.trace(dispatch)?));
        Ok(Self { file: Some(Arc::new(file)), number: dispatch, trace })
    }

    /// The dispatch to open at.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }
}

impl TraceSource for Traces {
    fn summaries(&self) -> Vec<Option<Summary>> {
        match &self.file {
            Some(file) => file.dispatches().to_vec(),
            None => self.trace.summaries(),
        }
    }

    fn opening(&self) -> (u32, Trace) {
        (self.number, Trace::clone(&self.trace))
    }

    fn annotations(&self, number: u32) -> Result<Annotations, TraceError> {
        match &self.file {
            Some(file) => file.annotations(number),
            None => self.trace.annotations(number),
        }
    }

    fn read(&self, number: u32) -> Result<Trace, TraceError> {
        match &self.file {
            Some(file) => file.trace(number).map(wavedbg_spirv::upgraded),
            None => self.trace.read(number),
        }
    }
}

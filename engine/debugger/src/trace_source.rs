//! Where a session's dispatches come from.

use trace_format::{Annotations, Summary, Trace, TraceError};

/// The dispatches of one program, in the order in which they ran. Each is read when it is needed.
pub trait TraceSource: Send + Sync {
    /// Each dispatch in brief; none where that is lost. There is at least one.
    fn summaries(&self) -> Vec<Option<Summary>>;

    /// The dispatch to open at, with its number.
    fn opening(&self) -> (u32, Trace);

    fn read(&self, number: u32) -> Result<Trace, TraceError>;

    /// What a user added to a dispatch. A file can tell without reading the rest of it.
    fn annotations(&self, number: u32) -> Result<Annotations, TraceError> {
        self.read(number).map(|trace| trace.annotations)
    }
}

impl TraceSource for Trace {
    fn summaries(&self) -> Vec<Option<Summary>> {
        vec![Some(self.summary())]
    }

    fn opening(&self) -> (u32, Trace) {
        (0, self.clone())
    }

    fn read(&self, number: u32) -> Result<Trace, TraceError> {
        if number == 0 {
            Ok(self.clone())
        } else {
            Err(TraceError::NoDispatch { number, count: 1 })
        }
    }
}

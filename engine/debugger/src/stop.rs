//! What a move gives back: why the cursor stopped. Where it is, [`crate::Debugger::here`] says.

use trace_format::{Lane, LaneMask, Place};

use crate::{Direction, Error, Motion, Row};

/// The end of a move.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    /// None where the move simply arrived.
    pub reason: Option<StopReason>,
    /// Whether it went into another dispatch.
    pub changed_dispatch: bool,
    /// The dispatches that it passed and that may meet a breakpoint, but whose steps cannot be had.
    pub unsearched: Vec<u32>,
}

#[derive(Clone, Debug)]
pub enum StopReason {
    /// With the lanes that meet its condition, if it has one.
    Breakpoint {
        number: u32,
        lanes: Option<LaneMask>,
    },
    /// The condition of a breakpoint has no value here.
    Untestable {
        number: u32,
        error: Error,
    },
    /// The value changed in `lanes`, of which `lane` is now selected.
    Watchpoint {
        number: u32,
        lanes: LaneMask,
        lane: Lane,
        old: Option<Vec<Row>>,
        new: Vec<Row>,
    },
    /// The wave has no further event of the kind that was sought, so the cursor stayed.
    NoSuchEvent(Motion, Direction),
    WaveStart,
    /// With another wave that meets a breakpoint, if this one never does.
    WaveEnd {
        end: WaveEnd,
        breakpoint_in: Option<u32>,
    },
    /// A wave was chosen.
    Wave,
    /// A dispatch was chosen. It has no step to show if the error is given.
    Dispatch(Option<Error>),
    /// At the finding with this index in the dispatch's list, or as near to it as is recorded.
    Finding {
        index: usize,
        is_past_cut: bool,
    },
    NoFurtherFinding,
    /// At the access that races with this one.
    OtherAccess {
        against: Place,
    },
}

/// Why a wave has no more steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaveEnd {
    Finished,
    /// The wave ran on, but the recording had no room.
    Cut,
    /// The whole run ended, as [`trace_format::Ending`] says.
    RunStopped,
}

impl From<StopReason> for Stop {
    fn from(reason: StopReason) -> Self {
        Self { reason: Some(reason), ..Self::default() }
    }
}

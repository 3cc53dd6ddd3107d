//! A trace: one run of one dispatch, with all that is needed to step through it anywhere.

use std::ops::Range;
use std::sync::Arc;

use crate::{
    BufferId, Dispatch, Finding, Group, Lane, LaneMask, Location, Maps, Provenance, RunOptions,
    Table, WaveLog,
};

/// One run of one dispatch.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// What ran.
    pub dispatch: Dispatch,
    /// How it ran.
    pub options: RunOptions,
    /// What the ids in the events stand for.
    pub maps: Maps,
    /// What happened.
    pub execution: Execution,
    /// How the outputs compare with the expectations.
    pub judgement: Judgement,
    /// What the user should know about the run, such as which inputs got a default.
    pub notices: Vec<String>,
    /// What a user added.
    pub annotations: Annotations,
    /// What it lost since the run; the default for a new trace.
    pub provenance: Provenance,
}

/// What a back end reports of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Execution {
    /// Where it ran.
    pub backend: Backend,
    /// How it ended.
    pub ending: Ending,
    /// For each buffer that is writable, its contents at the end.
    pub outputs: Table<BufferId, Option<Output>>,
    /// The bugs that were seen, in the order of their first workgroup.
    pub findings: Vec<Finding>,
    /// The lines that `printf` wrote, by workgroup.
    pub prints: Vec<Print>,
    /// The recorded workgroups, in the order of their index.
    pub groups: Vec<GroupLog>,
}

/// Where a dispatch ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    /// In wavedbg's emulator.
    Emulator,
    /// On a device. The order between its waves is not known.
    Vulkan {
        /// The device's name.
        device: String,
        /// The driver's name and version.
        driver: String,
    },
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every thread ran to its end.
    Finished,
    /// A wave passed the step limit, or a device its time limit.
    StepLimit,
    /// The user stopped it.
    Interrupted,
    /// A wave reached an instruction that the emulator lacks, or one that is invalid.
    Unsupported {
        /// A sentence that names the instruction.
        reason: String,
        /// Its line.
        location: Option<Location>,
    },
}

impl Ending {
    /// `finished`, `step-limit`, `interrupted` or `unsupported`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::StepLimit => "step-limit",
            Self::Interrupted => "interrupted",
            Self::Unsupported { .. } => "unsupported",
        }
    }
}

/// A buffer after the run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// All its bytes. None when they were dropped from a saved trace.
    pub contents: Option<Arc<Vec<u8>>>,
    /// The ranges of bytes that hold undefined values, sorted and apart.
    pub undefined: Vec<Range<u32>>,
}

impl Output {
    /// Whether any of these bytes is undefined.
    pub fn is_undefined(&self, bytes: Range<u32>) -> bool {
        crate::memory::overlaps(&self.undefined, bytes)
    }
}

/// What one thread's `printf` wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Print {
    /// The workgroup.
    pub group: Group,
    /// The wave.
    pub wave: u32,
    /// The lane.
    pub lane: Lane,
    /// The line of the call.
    pub location: Option<Location>,
    /// The formatted text.
    pub text: String,
}

/// The events of one workgroup.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupLog {
    /// The workgroup.
    pub group: Group,
    /// Its waves, in the order of their index.
    pub waves: Vec<Wave>,
    /// Whether the recording ran out of room, so that later events are missing.
    pub cut: bool,
}

/// One wave of a recorded workgroup.
#[derive(Clone, Debug, PartialEq)]
pub struct Wave {
    /// For each lane, its thread's index in the workgroup; none where the wave is not full.
    pub threads: Vec<Option<u32>>,
    /// Its events.
    pub log: WaveLog,
    /// The lanes that start as helpers.
    pub helpers: LaneMask,
}

impl Wave {
    /// The lanes that have a thread.
    pub fn present(&self) -> LaneMask {
        let lanes = self.threads.iter().enumerate().filter(|(_, thread)| thread.is_some());
        lanes.map(|(lane, _)| Lane(lane as u8)).collect()
    }
}

/// The last store to one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    /// The workgroup.
    pub group: Group,
    /// The thread's index in its workgroup.
    pub thread: u32,
    /// The line of the store.
    pub location: Option<Location>,
}

/// How the outputs compare with the expectations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    /// The result.
    pub verdict: Verdict,
    /// A sentence for each expectation that failed.
    pub failures: Vec<String>,
    /// What buffers should hold, as far as the expectations say.
    pub expected: Vec<Expected>,
}

/// Whether the expectations hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// There are none.
    #[default]
    None,
    /// All hold.
    Pass,
    /// At least one does not.
    Fail,
}

impl Verdict {
    /// `none`, `pass` or `fail`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Pass => "pass",
            Self::Fail => "fail",
        }
    }
}

/// What one buffer should hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expected {
    /// The buffer.
    pub buffer: BufferId,
    /// Its first bytes; empty if the expectation is a pattern of text, or if they were dropped.
    pub contents: Arc<Vec<u8>>,
    /// The offsets of the scalars that were judged wrong, rising.
    pub wrong: Vec<u32>,
}

/// What a user added to a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// Remarks, each pinned to a step.
    pub notes: Vec<(Place, String)>,
    /// Breakpoints, watchpoints and displays, as the debugger commands that set them.
    pub breakpoints: Vec<String>,
    /// Where the debugger opens.
    pub place: Option<Place>,
}

/// One lane at one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The workgroup.
    pub group: Group,
    /// The wave.
    pub wave: u32,
    /// The wave's step, from 0.
    pub step: u32,
    /// The selected lane.
    pub lane: Lane,
}

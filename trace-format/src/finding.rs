//! Findings: the bugs that a run saw in the user's shader.

use serde::{Deserialize, Serialize};

use crate::{LaneMask, Location};

/// One bug, at one place in the code, however often it happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The kind of bug.
    pub code: Code,
    /// What happened, the first time.
    pub message: String,
    /// The line to look at.
    pub location: Option<Location>,
    /// Other lines that take part.
    pub related: Vec<Related>,
    /// The workgroup where it first happened.
    pub group: [u32; 3],
    /// The wave.
    pub wave: u32,
    /// The lanes.
    pub lanes: LaneMask,
    /// The wave's step, if that workgroup was recorded.
    pub step: Option<u32>,
    /// The wave size of the run that found it.
    pub wave_size: u32,
    /// How often it happened, counting each thread.
    pub count: u64,
}

/// A second line that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    /// The line.
    pub location: Location,
    /// What it does.
    pub label: String,
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Code {
    /// An undefined value from a wave op is used.
    InactiveLaneRead,
    /// A value that was never written is used.
    UninitializedRead,
    /// Two threads touch one address, one writes, and nothing orders them.
    DataRace,
    /// Some of a workgroup's threads miss a barrier.
    DivergentBarrier,
    /// An index is past its buffer or array.
    OutOfBounds,
    /// The masks of a partitioned op do not form a partition.
    InvalidPartition,
    /// An operand that must be the same in all lanes is not, or a cluster size is bad.
    NonUniformOperand,
    /// Buffer accesses are ordered only by a barrier that covers groupshared memory.
    NarrowBarrier,
    /// A wave passed the step limit.
    StepLimit,
    /// The outputs change with debug information.
    DebugBuildDiffers,
    /// The outputs change with the wave size.
    WaveSizeDependent,
    /// The outputs change under another legal way to split and join.
    ReconvergenceDependent,
}

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The shader is wrong on some device.
    Error,
    /// The shader may be right, but something about it will surprise.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl Code {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::InactiveLaneRead,
        Self::UninitializedRead,
        Self::DataRace,
        Self::DivergentBarrier,
        Self::OutOfBounds,
        Self::InvalidPartition,
        Self::NonUniformOperand,
        Self::NarrowBarrier,
        Self::StepLimit,
        Self::DebugBuildDiffers,
        Self::WaveSizeDependent,
        Self::ReconvergenceDependent,
    ];

    /// The name in reports and in `--allow`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InactiveLaneRead => "inactive-lane-read",
            Self::UninitializedRead => "uninitialized-read",
            Self::DataRace => "data-race",
            Self::DivergentBarrier => "divergent-barrier",
            Self::OutOfBounds => "out-of-bounds",
            Self::InvalidPartition => "invalid-partition",
            Self::NonUniformOperand => "non-uniform-operand",
            Self::NarrowBarrier => "narrow-barrier",
            Self::StepLimit => "step-limit",
            Self::DebugBuildDiffers => "debug-build-differs",
            Self::WaveSizeDependent => "wave-size-dependent",
            Self::ReconvergenceDependent => "reconvergence-dependent",
        }
    }

    /// How serious it is.
    pub fn severity(self) -> Severity {
        match self {
            Self::NarrowBarrier => Severity::Note,
            Self::DebugBuildDiffers => Severity::Warning,
            Self::InactiveLaneRead
            | Self::UninitializedRead
            | Self::DataRace
            | Self::DivergentBarrier
            | Self::OutOfBounds
            | Self::InvalidPartition
            | Self::NonUniformOperand
            | Self::StepLimit
            | Self::WaveSizeDependent
            | Self::ReconvergenceDependent => Severity::Error,
        }
    }

    /// What to do about it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::InactiveLaneRead => {
                "run the wave op where the lane that it reads is active, or drop the value with a select"
            }
            Self::UninitializedRead => {
                "write it in every thread, and on every path, before it is read"
            }
            Self::DataRace => {
                "put a barrier with a group sync between the two, use an atomic, or let one thread write"
            }
            Self::DivergentBarrier => {
                "let every thread reach the barrier, and guard the work instead"
            }
            Self::OutOfBounds => "guard the index, or make the array or buffer larger",
            Self::InvalidPartition => {
                "give each lane a mask that holds itself and that its members share, as WaveMatch does"
            }
            Self::NonUniformOperand => {
                "a lane that varies needs a shuffle, a buffer that varies NonUniformResourceIndex or nonuniformEXT, and a cluster a power of two up to the wave size"
            }
            Self::NarrowBarrier => {
                "use a barrier that covers buffers: AllMemoryBarrierWithGroupSync, or memoryBarrierBuffer before barrier"
            }
            Self::StepLimit => {
                "check the loop's exit, since a lane cannot wait for its own wave; or raise --max-steps"
            }
            Self::DebugBuildDiffers => {
                "the plain build is shown; --build debug steps the other one"
            }
            Self::WaveSizeDependent => {
                "ask for the lane count instead of assuming it, or require one wave size"
            }
            Self::ReconvergenceDependent => {
                "move the op to where the whole wave is together; outside a switch, maximal reconvergence mends it too"
            }
        }
    }
}

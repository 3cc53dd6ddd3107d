//! What a back end runs: a module, its resources, a number of workgroups, and the options.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{BufferId, FileId, Scalar, Table};

/// The largest buffer, in bytes.
pub const MAX_BUFFER_BYTES: u64 = 1 << 31;
/// The most threads in one workgroup.
pub const MAX_GROUP_THREADS: u32 = 1024;

/// One compute dispatch, complete enough to run on any machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    /// The SPIR-V words.
    pub module: Arc<Vec<u32>>,
    /// The entry point's name in the module.
    pub entry: String,
    /// The language that the module was compiled from.
    pub language: Language,
    /// The source files, the user's main file first, under the names that the module gives them.
    pub sources: Table<FileId, SourceFile>,
    /// The number of workgroups along each axis.
    pub groups: [u32; 3],
    /// The allocations.
    pub buffers: Table<BufferId, Buffer>,
    /// Where the shader finds them.
    pub bindings: Vec<Binding>,
    /// The bytes of the push constants; what is missing reads as zero.
    pub push_constants: Vec<u8>,
    /// Specialization constants, as pairs of id and bits.
    pub specialization: Vec<(u32, u64)>,
}

impl Dispatch {
    /// The buffers at a binding: one, or one for each element of a descriptor array.
    pub fn bound(&self, set: u32, binding: u32) -> &[BufferId] {
        let found = self.bindings.iter().find(|slot| (slot.set, slot.binding) == (set, binding));
        found.map_or(&[], |slot| &slot.buffers)
    }
}

/// A shading language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    /// Slang.
    Slang,
    /// HLSL.
    Hlsl,
    /// GLSL.
    Glsl,
    /// WGSL.
    Wgsl,
    /// A module that arrived already compiled.
    #[default]
    SpirV,
}

/// A source file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// A name to show, relative to the main file's folder. It is never opened.
    pub name: String,
    /// The whole text, with `\n` line ends; empty when it is not known.
    pub text: String,
}

/// An allocation and its contents before the dispatch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    /// The name that reports use.
    pub name: String,
    /// Its size in bytes, at most [`MAX_BUFFER_BYTES`].
    pub size: u64,
    /// Its first bytes; the rest are zero. None when they were dropped from a saved trace.
    pub contents: Option<Arc<Vec<u8>>>,
    /// Whether the shader may write it.
    pub writable: bool,
    /// The format, if it is a texel buffer.
    pub texel: Option<Texel>,
}

/// The format of a texel buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Texel {
    /// The type of one channel in memory.
    pub scalar: Scalar,
    /// One to four.
    pub channels: u8,
}

/// A descriptor binding. Every variable of the module at this binding is a view of its buffers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// One buffer, or the elements of a descriptor array.
    pub buffers: Vec<BufferId>,
}

/// The choices that, with a [`Dispatch`], fix a run's results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunOptions {
    /// One of [`crate::WAVE_SIZES`].
    pub wave_size: u32,
    /// Which of the legal ways to split, join and take turns is used.
    pub schedule: Schedule,
    /// Whether the emulator looks for wave bugs.
    pub checks: bool,
    /// The most steps of one wave; none for the default, which depends on the workgroup's size.
    pub max_steps: Option<u64>,
    /// Which workgroups are recorded.
    pub record: Record,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            wave_size: 32,
            schedule: Schedule::default(),
            checks: true,
            max_steps: None,
            record: Record::Groups(vec![[0; 3]]),
        }
    }
}

/// Which workgroups are recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    /// These, which may be none.
    Groups(Vec<[u32; 3]>),
    /// Every workgroup.
    All,
}

impl Record {
    /// Whether the workgroup is among them.
    pub fn includes(&self, group: [u32; 3]) -> bool {
        match self {
            Self::Groups(groups) => groups.contains(&group),
            Self::All => true,
        }
    }
}

/// One of the legal ways to run a shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// How a `switch` groups its lanes.
    pub switch: SwitchGrouping,
    /// Where lanes rejoin.
    pub rejoin: Rejoin,
    /// Who goes first.
    pub order: Order,
}

/// How a `switch` groups its lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SwitchGrouping {
    /// Lanes with one target stay together, and those that fall through join the next case.
    #[default]
    ByTarget,
    /// Each value of the selector runs apart.
    ByValue,
}

/// Where lanes rejoin. A module that declares maximal reconvergence always gets it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejoin {
    /// At every merge block and continue target, and after every call.
    #[default]
    Maximal,
    /// Only where the whole wave was together before the split.
    WholeWaveOnly,
    /// As `Maximal`, but code that ends in `break` or `return` runs once, behind its loop.
    ExitsBehindLoop,
}

/// Who goes first, where only atomics or a race could tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Workgroups and lanes in rising order, and the waves of a workgroup in step.
    #[default]
    Rising,
    /// Lanes and waves in falling order, each wave alone up to its next barrier. Workgroups fall
    /// too, unless one may wait for another.
    Falling,
}

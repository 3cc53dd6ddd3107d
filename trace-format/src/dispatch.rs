//! What a back end runs: a module, its resources, a number of workgroups, and the options.

use std::sync::Arc;

use crate::{Binding, Buffer, BufferId, Capture, Draw, FileId, Group, Table};

/// The largest buffer, in bytes.
pub const MAX_BUFFER_BYTES: u64 = 1 << 31;
/// The most threads in one workgroup.
pub const MAX_GROUP_THREADS: u32 = 1024;

/// One compute dispatch or one draw, complete enough to run on any machine.
#[derive(Clone, Debug, Default, PartialEq)]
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
    /// The allocations that the host made.
    pub buffers: Table<BufferId, Buffer>,
    /// The views through which the shader reaches them.
    pub bindings: Vec<Binding>,
    /// The bytes of the push constants; what is missing reads as zero.
    pub push_constants: Vec<u8>,
    /// Specialization constants, as pairs of id and bits.
    pub specialization: Vec<(u32, u64)>,
    /// None unless it comes from a running program.
    pub capture: Option<Capture>,
    /// None for a compute shader.
    pub draw: Option<Draw>,
}

impl Dispatch {
    /// The program that made the module, by the number in its header that Khronos gave that program.
    pub fn compiler(&self) -> &'static str {
        // naga writes its number where the version belongs.
        match self.module.get(2).map(|&word| if word == 28 { word } else { word >> 16 }) {
            Some(7) => "spirv-as",
            Some(8) => "glslang",
            Some(13) => "shaderc",
            Some(14) => "dxc",
            Some(17) => "spirv-link",
            Some(23) => "tint",
            Some(27) => "rust-gpu",
            Some(28) => "naga",
            Some(40) => "slangc",
            Some(43) => "llvm",
            _ => "an unknown compiler",
        }
    }
}

/// A shading language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// A name to show, relative to the main file's folder. It is never opened.
    pub name: String,
    /// The whole text, with `\n` line ends; empty when it is not known.
    pub text: String,
}

/// The choices that, with a [`Dispatch`], fix a run's results.
#[derive(Clone, Debug, PartialEq, Eq)]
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
            record: Record::Groups(vec![Group::FIRST]),
        }
    }
}

/// Which workgroups are recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// These, which may be none.
    Groups(Vec<Group>),
    /// Every workgroup.
    All,
}

impl Record {
    /// Whether the workgroup is among them.
    pub fn includes(&self, group: Group) -> bool {
        match self {
            Self::Groups(groups) => groups.contains(&group),
            Self::All => true,
        }
    }
}

/// One of the legal ways to run a shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// How a `switch` groups its lanes.
    pub switch: SwitchGrouping,
    /// Where lanes rejoin.
    pub rejoin: Rejoin,
    /// Who goes first.
    pub order: Order,
    /// Which threads share a wave.
    pub fill: Fill,
    /// What the helper lanes of a fragment shader do in wave ops.
    pub helpers: Helpers,
}

/// What helper lanes do in wave ops other than quad ops. With maximal reconvergence they take part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Helpers {
    /// They count as any other active lane.
    #[default]
    TakePart,
    /// They add nothing to a result, and get that of the other lanes.
    LeftOut,
}

/// How the threads of a workgroup fill its waves. A module that rules a way out gets `InOrder`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fill {
    /// By their index, so that only the last wave may have empty lanes.
    #[default]
    InOrder,
    /// Each wave takes a rectangle of a workgroup that has several rows.
    Tiles,
    /// By their index, but into the lower half of each wave.
    HalfEmpty,
    /// In a draw, the quads of several triangles share a wave.
    Mixed,
    /// In a draw, a triangle that is clipped falls into pieces, each with its own quads and helpers.
    Split,
}

/// How a `switch` groups its lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SwitchGrouping {
    /// Lanes with one target stay together, and those that fall through join the next case.
    #[default]
    ByTarget,
    /// Each value of the selector runs apart.
    ByValue,
}

/// Where lanes rejoin. A module that declares maximal reconvergence always gets it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rejoin {
    /// At every merge block and continue target, and after every call.
    #[default]
    Maximal,
    /// Only where the whole wave was together before the split.
    WholeWaveOnly,
    /// As `Maximal`, but code that ends in `break` or `return` runs once, behind its loop.
    ExitsBehindLoop,
    /// Only where the whole workgroup was together before the split.
    WholeWorkgroupOnly,
}

/// Who goes first, where only atomics or a race could tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Workgroups and lanes in rising order, and the waves of a workgroup in step.
    #[default]
    Rising,
    /// Lanes and waves in falling order, each wave alone up to its next barrier. Workgroups fall
    /// too, unless one may wait for another.
    Falling,
}

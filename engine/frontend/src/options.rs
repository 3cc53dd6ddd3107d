//! What a user may say about a shader, beside the file itself.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use trace_format::{Language, ShaderStage};

use crate::{DrawOptions, Tolerance};

/// How to read and compile a shader.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The kind of file, where its ending does not tell.
    pub format: Option<Format>,
    pub entry: Option<String>,
    /// The stage, where neither the file nor a draw's options tell.
    pub stage: Option<ShaderStage>,
    pub draw: DrawOptions,
    /// `NAME` or `NAME=VALUE`, where `$wave` stands for the wave size.
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    /// Passed to the compiler as they are.
    pub flags: Vec<String>,
    /// The name of a compiler, or the path of one.
    pub compiler: Option<PathBuf>,
    pub pipeline: Option<PathBuf>,
    /// Never install a compiler.
    pub offline: bool,
    /// Is told when something slow begins, such as installing a compiler.
    pub announce: Option<fn(&str)>,
}

impl Options {
    /// Whether one file gives the same shader under both.
    pub fn compile_alike(&self, other: &Self) -> bool {
        let key = |it: &Self| format!("{:?}", Self { announce: None, ..it.clone() });
        key(self) == key(other)
    }
}

/// What a dispatch is given, and what is wanted of it. `$wave` in a value stands for the wave size.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub groups: Option<[u32; 3]>,
    /// Buffers and images.
    pub buffers: Vec<Assignment>,
    pub samplers: Vec<Assignment>,
    pub uniforms: Vec<Assignment>,
    /// In a job, names in the shader with the job's buffers that they stand for.
    pub binds: Vec<Assignment>,
    pub expectations: Vec<Assignment>,
    /// The error that `expectations` allow in a float.
    pub tolerance: Tolerance,
    /// Buffers whose final values are wanted, each with a file.
    pub saves: Vec<Assignment>,
}

impl Given {
    pub(crate) fn at_size(&self, wave_size: u32) -> Self {
        let all = |given: &[Assignment]| given.iter().map(|it| it.at_size(wave_size)).collect();
        Self {
            buffers: all(&self.buffers),
            uniforms: all(&self.uniforms),
            expectations: all(&self.expectations),
            ..self.clone()
        }
    }
}

/// `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    pub value: String,
    /// Whether the value is the `SPEC` of an image.
    pub is_image: bool,
}

impl Assignment {
    /// What it fills.
    pub(crate) fn noun(&self) -> &'static str {
        if self.is_image { "image" } else { "buffer" }
    }

    pub(crate) fn at_size(&self, wave_size: u32) -> Self {
        Self { value: with_wave_size(&self.value, wave_size), ..self.clone() }
    }
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(Self { name: name.trim().to_owned(), value: value.to_owned(), is_image: false })
    }
}

/// The kinds of file that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Source in one language, or a compiled module.
    Shader(Language),
    /// A file of the LLVM offload suite's kind: a shader and a pipeline, in sections.
    Sections,
    /// An AmberScript, which is a whole job.
    Amber,
}

impl Format {
    /// The kind of file that a path's ending stands for.
    pub fn of(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok()
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "slang" => Self::Shader(Language::Slang),
            "hlsl" | "compute" => Self::Shader(Language::Hlsl),
            "glsl" | "comp" | "vert" | "frag" => Self::Shader(Language::Glsl),
            "wgsl" => Self::Shader(Language::Wgsl),
            "spv" | "spirv" => Self::Shader(Language::SpirV),
            "test" | "yaml" => Self::Sections,
            "amber" => Self::Amber,
            _ => return Err("the languages are slang, hlsl, glsl, wgsl, spv, test and amber"),
        })
    }
}

/// The text with the wave size in place of each `$wave`.
pub(crate) fn with_wave_size(text: &str, wave_size: u32) -> String {
    text.replace("$wave", &wave_size.to_string())
}

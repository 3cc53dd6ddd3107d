//! What a user may say about a shader, beside the file itself.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use trace_format::Language;

use crate::text::{MAX_SOURCE_BYTES, read_text};

/// How to compile a shader, and what to give it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The kind of file, where its ending does not tell.
    pub format: Option<Format>,
    pub entry: Option<String>,
    /// `NAME` or `NAME=VALUE`, where `$wave` stands for the wave size.
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    /// Passed to the compiler as they are.
    pub flags: Vec<String>,
    /// The name of a compiler, or the path of one.
    pub compiler: Option<PathBuf>,
    pub groups: Option<[u32; 3]>,
    pub buffers: Vec<Assignment>,
    pub uniforms: Vec<Assignment>,
    pub expectations: Vec<Assignment>,
    /// The relative error that `expectations` allow in a float.
    pub tolerance: Option<f64>,
    /// Buffers whose final bytes are wanted, each with a file.
    pub saves: Vec<Assignment>,
    pub pipeline: Option<PathBuf>,
    /// Never install a compiler.
    pub offline: bool,
    /// Is told when something slow begins, such as installing a compiler.
    pub announce: Option<fn(&str)>,
}

/// `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(Self { name: name.trim().to_owned(), value: value.to_owned() })
    }
}

/// The kinds of file that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Source in one language, or a compiled module.
    Shader(Language),
    /// A file of the LLVM offload suite's kind: a shader and a pipeline, in sections.
    Sections,
}

impl Format {
    /// The kind of file that a path's ending stands for.
    pub fn of(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok()
    }

    /// Whether a folder's tests include this file. YAML is one only if it has RUN lines.
    pub fn is_test_candidate(path: &Path) -> bool {
        match path.extension().is_some_and(|ending| ending == "yaml") {
            true => read_text(path, MAX_SOURCE_BYTES).is_ok_and(|text| text.contains("RUN:")),
            false => Self::of(path).is_some(),
        }
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "slang" => Self::Shader(Language::Slang),
            "hlsl" | "compute" => Self::Shader(Language::Hlsl),
            "glsl" | "comp" => Self::Shader(Language::Glsl),
            "wgsl" => Self::Shader(Language::Wgsl),
            "spv" | "spirv" => Self::Shader(Language::SpirV),
            "test" | "yaml" => Self::Sections,
            _ => return Err("the languages are slang, hlsl, glsl, wgsl, spv and test"),
        })
    }
}

/// The text with the wave size in place of each `$wave`.
pub(crate) fn with_wave_size(text: &str, wave_size: u32) -> String {
    text.replace("$wave", &wave_size.to_string())
}

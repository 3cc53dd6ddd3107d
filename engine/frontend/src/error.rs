//! Why a file cannot become a dispatch.

use std::io;
use std::path::{Path, PathBuf};

use wavedbg_spirv::SpirvError;

use crate::scan::pattern;

pub type Result<T> = std::result::Result<T, FrontendError>;

/// Why a file cannot become a dispatch.
#[derive(Debug, thiserror::Error)]
pub enum FrontendError {
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "cannot tell the language of {} from its ending; name it with --lang", .0.display()
    )]
    UnknownFormat(PathBuf),
    #[error("{tool} was not found: {advice}")]
    NoCompiler { tool: &'static str, advice: String },
    #[error("{tool} could not compile {file}\n{messages}")]
    Compile { tool: &'static str, file: String, messages: String },
    #[error("{tool} {how} on {file}; that is a fault of the compiler, not of the shader{messages}")]
    CompilerFault { tool: &'static str, file: String, how: String, messages: String },
    #[error("interrupted while {tool} was compiling")]
    Interrupted { tool: &'static str },
    #[error(
        "{place}: slangc would not give dxc's results for {what}\nthis shader needs dxc: {advice}"
    )]
    NeedsDxc { place: String, what: String, advice: String },
    #[error("{file} has no {stage} entry point named `{name}`{}", choices(known))]
    UnknownEntry { file: String, stage: &'static str, name: String, known: Vec<String> },
    #[error("{file} has several entry points; choose one with --entry: {}", known.join(", "))]
    SeveralEntries { file: String, known: Vec<String> },
    #[error("the shader has no {kind} named `{name}`{}", choices(known))]
    UnknownName { kind: &'static str, name: String, known: Vec<String> },
    /// An option, a directive or a pipeline that is wrong, or does not fit the shader.
    #[error("{place}: {problem}")]
    Input { place: String, problem: String },
    /// A valid file that needs something that wavedbg lacks.
    #[error("{place}: {what} are not supported")]
    Unsupported { place: String, what: String },
    #[error("the shader requires a wave size of {allowed}, not {asked}")]
    WaveSize { asked: u32, allowed: String },
    #[error(transparent)]
    Module(#[from] SpirvError),
}

impl FrontendError {
    pub fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }

    pub fn input(place: impl ToString, problem: impl ToString) -> Self {
        Self::Input { place: place.to_string(), problem: problem.to_string() }
    }

    pub fn unsupported(place: impl ToString, what: impl ToString) -> Self {
        Self::Unsupported { place: place.to_string(), what: what.to_string() }
    }

    /// The file and the line of the first complaint about a shader's text.
    pub fn place(&self) -> Option<(PathBuf, u32)> {
        let found = match self {
            Self::Input { place, .. }
            | Self::NeedsDxc { place, .. }
            | Self::Unsupported { place, .. } => pattern!(r"^(.+):([0-9]+)$").captures(place),
            // As slangc and naga, glslang, dxc, and older releases of slangc write it.
            Self::Compile { messages, .. } => [
                pattern!(r"(?m)^error.*\n *--> (.+?):([0-9]+):[0-9]+"),
                pattern!(r"(?m)^ERROR: (.+?):([0-9]+):"),
                pattern!(r"(?m)^(.+?):([0-9]+):[0-9]+: (?:fatal )?error"),
                pattern!(r"(?m)^(.+?)\(([0-9]+)\): (?:fatal )?error"),
            ]
            .into_iter()
            .find_map(|form| form.captures(messages)),
            _ => None,
        }?;
        Some((PathBuf::from(&found[1]), found[2].parse().ok()?))
    }

    /// Whether the file is sound, and only beyond what can run here, so that a test is skipped.
    pub fn is_out_of_scope(&self) -> bool {
        matches!(
            self,
            Self::Unsupported { .. }
                | Self::WaveSize { .. }
                | Self::Module(SpirvError::Unsupported(_))
        )
    }
}

fn choices(known: &[String]) -> String {
    match known {
        [] => String::new(),
        _ => format!("; it has {}", known.join(", ")),
    }
}

//! Finding the compilers: by an option or a variable, on `PATH`, in the Vulkan SDK, in our cache.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use trace_format::Language;

use super::{Unit, install};
use crate::Options;
use crate::error::{FrontendError, Result};

/// A compiler that runs as a program of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Slangc,
    Dxc,
    Glslang,
    /// The assembler of SPIRV-Tools, which only a test with SPIR-V assembly needs.
    SpirvAs,
}

impl Tool {
    pub const ALL: [Self; 3] = [Self::Slangc, Self::Dxc, Self::Glslang];

    pub fn name(self) -> &'static str {
        self.programs()[0]
    }

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Slangc => &["slangc"],
            Self::Dxc => &["dxc"],
            Self::Glslang => &["glslang", "glslangValidator"],
            Self::SpirvAs => &["spirv-as"],
        }
    }

    /// The environment variable that gives its path.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Slangc => "WAVEDBG_SLANGC",
            Self::Dxc => "WAVEDBG_DXC",
            Self::Glslang => "WAVEDBG_GLSLANG",
            Self::SpirvAs => "WAVEDBG_SPIRV_AS",
        }
    }

    /// How to get it.
    pub fn advice(self) -> String {
        let how = match self {
            Self::Slangc => "run `wavedbg doctor --install`, or install Slang or the Vulkan SDK",
            Self::Dxc => "install DirectXShaderCompiler or the Vulkan SDK",
            Self::Glslang => "install glslang (glslang-tools on Debian) or the Vulkan SDK",
            Self::SpirvAs => "install SPIRV-Tools or the Vulkan SDK",
        };
        format!("{how}; it is looked for in {}, PATH and $VULKAN_SDK/bin", self.variable())
    }

    /// Where it is installed. A variable that names no program is an error, not a miss.
    pub fn find(self) -> Result<Option<PathBuf>> {
        if let Some(given) = env::var_os(self.variable()).filter(|given| !given.is_empty()) {
            return self.at(Path::new(&given), self.variable()).map(Some);
        }
        let sdk = env::var_os("VULKAN_SDK").map(|sdk| Path::new(&sdk).join("bin"));
        let on_path = self.programs().iter().map(PathBuf::from);
        let in_sdk = sdk.iter().flat_map(|sdk| self.programs().iter().map(|name| sdk.join(name)));
        let ours = (self == Self::Slangc).then(install::installed_slangc);
        let mut places = on_path.chain(in_sdk).chain(ours);
        Ok(places.find_map(|place| std::path::absolute(which::which(place).ok()?).ok()))
    }

    fn at(self, path: &Path, named_by: &str) -> Result<PathBuf> {
        let found = which::which(path).ok().and_then(|path| std::path::absolute(path).ok());
        found.ok_or_else(|| FrontendError::NoCompiler {
            tool: self.name(),
            advice: format!("{named_by} names {}, which is no program", path.display()),
        })
    }

    /// The first line that the program at `path` prints of its version.
    pub fn version(self, path: &Path) -> Option<String> {
        let flag = if self == Self::Slangc { "-version" } else { "--version" };
        let output = Command::new(path).arg(flag).output().ok()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let line = text.lines().next().filter(|_| output.status.success())?;
        Some(line.trim().trim_start_matches("Glslang Version: ").to_owned())
    }
}

/// An installed compiler.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub tool: Tool,
    pub path: PathBuf,
}

impl Compiler {
    /// The compiler that the options name, or else the usual one for the language.
    pub fn choose(language: Language, options: &Options) -> Result<Self> {
        let usual = if language == Language::Glsl { Tool::Glslang } else { Tool::Slangc };
        let Some(given) = &options.compiler else {
            let dxc = if language == Language::Hlsl { Tool::Dxc.find()? } else { None };
            return match dxc {
                Some(path) => Ok(Self { tool: Tool::Dxc, path }),
                None => Self::require(usual, options),
            };
        };
        let file_name = given.file_name().unwrap_or_default().to_string_lossy();
        let tool = Tool::ALL.into_iter().find(|tool| file_name.contains(tool.name()));
        let tool = tool.unwrap_or(usual);
        if tool != usual && tool != Tool::Slangc && (tool, language) != (Tool::Dxc, Language::Hlsl)
        {
            let problem = format!("{} does not compile this file's language", tool.name());
            return Err(FrontendError::input("--compiler", problem));
        }
        match given == Path::new(tool.name()) {
            true => Self::require(tool, options),
            false => Ok(Self { tool, path: tool.at(given, "--compiler")? }),
        }
    }

    /// slangc, whatever the language: the one that the options name, if they name one.
    pub fn slangc(options: &Options) -> Result<Self> {
        Self::choose(Language::Slang, options)
    }

    /// The tool, installed first if it is slangc and that is allowed.
    pub(super) fn require(tool: Tool, options: &Options) -> Result<Self> {
        let path = match tool.find()? {
            Some(path) => path,
            None if tool == Tool::Slangc && !options.offline => {
                install::install_slangc(options.announce)?
            }
            None => {
                return Err(FrontendError::NoCompiler { tool: tool.name(), advice: tool.advice() });
            }
        };
        Ok(Self { tool, path })
    }

    /// Whether it is slangc, and is to give HLSL the results of dxc.
    pub(super) fn stands_in_for_dxc(&self, unit: &Unit) -> bool {
        (self.tool, unit.language) == (Tool::Slangc, Language::Hlsl)
    }

    /// Changes when the program is replaced. Asking for its version would take too long.
    pub(super) fn identity(&self) -> String {
        let facts = std::fs::metadata(&self.path).ok();
        let stamp = facts.map(|facts| (facts.len(), facts.modified().ok()));
        format!("{:?} {stamp:?}", self.path.canonicalize().ok())
    }
}

//! Source text to SPIR-V, by the real compilers, through a cache.

mod cache;
mod dxc;
mod glslang;
mod hlsl;
mod install;
mod process;
mod slangc;
mod stage;
mod tools;
mod wgsl;
mod wgsl_names;

use std::path::{Path, PathBuf};

use trace_format::{Language, SourceFile};
use wavedbg_spirv::Module;

pub use cache::cache_folder;
pub use hlsl::slangc_warnings;
pub use install::{PINNED_SLANGC, install_slangc};
pub use slangc::print_with_slangc;
pub use tools::{Compiler, Tool};
pub use wgsl::compile_wgsl;

use self::cache::Product;
use self::stage::{Stage, relative_name};
use crate::error::{FrontendError, Result};
use crate::text::{MAX_SOURCE_BYTES, read_text};

/// What is compiled.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The user's file, as they named it.
    pub shown: String,
    /// That file, as an absolute path.
    pub path: PathBuf,
    /// Its whole text.
    pub text: String,
    /// If it has sections, each under its name and padded to its lines; the shader is the first.
    pub sections: Vec<SourceFile>,
    pub language: Language,
    /// None lets the compiler find it.
    pub entry: Option<String>,
    pub defines: Vec<String>,
    /// Absolute paths.
    pub include_folders: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Unit {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The text of the shader itself.
    pub fn code(&self) -> &str {
        self.sections.first().map_or(&self.text, |section| &section.text)
    }

    /// The main file, as a dispatch holds it.
    pub fn main_source(&self) -> SourceFile {
        SourceFile { name: relative_name(&self.path, self.folder()), text: self.text.clone() }
    }

    /// The real file behind a path that a compiler saw.
    fn real_path(&self, seen: &str, stage_root: &str) -> PathBuf {
        let path =
            stage::normalize(&self.folder().join(seen.strip_prefix(stage_root).unwrap_or(seen)));
        let is_section = |section: &SourceFile| self.folder().join(&section.name) == path;
        if self.sections.iter().any(is_section) { self.path.clone() } else { path }
    }

    /// A compiler's messages, naming the user's own files.
    fn messages(&self, messages: &str, stage_root: &str) -> String {
        let mut messages = messages.trim().replace(stage_root, "");
        for section in &self.sections {
            let staged = self.folder().join(&section.name);
            messages = messages.replace(&*staged.to_string_lossy(), &self.shown);
        }
        messages.replace(&*self.path.to_string_lossy(), &self.shown)
    }
}

/// Whether a build has debug information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Plain,
    Debug,
}

/// A module that is free of this machine's paths, and what it was made from.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub module: Module,
    /// The main file first.
    pub sources: Vec<SourceFile>,
    /// Where they are.
    pub paths: Vec<PathBuf>,
    /// slangc's description of the parameters, as JSON.
    pub reflection: String,
}

/// Compiles, or takes the result from the cache.
pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor) -> Result<Compiled> {
    let product = cache::remember(unit, compiler, &format!("{flavor:?}"), || {
        let stage = Stage::new()?;
        let product = match compiler.tool {
            Tool::Slangc => slangc::compile(unit, compiler, flavor, &stage),
            Tool::Dxc => dxc::compile(unit, compiler, flavor, &stage),
            Tool::Glslang => glslang::compile(unit, compiler, flavor, &stage),
        }?;
        match product.succeeded {
            true => Ok(product),
            false => Err(FrontendError::Compile {
                tool: compiler.tool.name(),
                file: unit.shown.clone(),
                messages: unit.messages(&product.messages, &product.stage_root),
            }),
        }
    })?;
    let module =
        Module::from_bytes(&product.output).map_err(|error| FrontendError::CompilerFault {
            tool: compiler.tool.name(),
            file: unit.shown.clone(),
            how: "wrote no valid module".to_owned(),
            messages: format!("\n{error}"),
        })?;
    gather(unit, &module, product)
}

/// Scrubs the module, and reads the text of each file that went into it.
fn gather(unit: &Unit, module: &Module, product: Product) -> Result<Compiled> {
    let name_of = |path: &Path| relative_name(path, unit.folder());
    let (module, embedded) =
        wavedbg_spirv::scrub(module, |seen| name_of(&unit.real_path(seen, &product.stage_root)))?;
    let mut sources = vec![unit.main_source()];
    let mut paths = vec![unit.path.clone()];
    for path in product.inputs {
        let precompiled = path.extension().is_some_and(|ending| ending == "slang-module");
        if !paths.contains(&path) && !precompiled {
            let text = read_text(&path, MAX_SOURCE_BYTES)?;
            sources.push(SourceFile { name: name_of(&path), text });
            paths.push(path);
        }
    }
    for source in embedded {
        if sources.iter().all(|known| known.name != source.name) {
            sources.push(source);
        }
    }
    Ok(Compiled { module, sources, paths, reflection: product.reflection })
}

/// Takes a module that arrived already compiled. No file that it names is opened.
pub fn adopt(module: &Module, path: &Path) -> Result<Compiled> {
    let mut folder = None;
    let (module, sources) = wavedbg_spirv::scrub(module, |seen| {
        let seen = PathBuf::from(seen.replace('\\', "/"));
        let folder = folder.get_or_insert_with(|| seen.parent().unwrap_or(&seen).to_owned());
        relative_name(&seen, folder)
    })?;
    Ok(Compiled { module, sources, paths: vec![path.to_owned()], reflection: String::new() })
}

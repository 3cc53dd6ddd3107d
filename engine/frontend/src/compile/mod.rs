//! Source text to SPIR-V, by the real compilers, through a cache.

mod cache;
mod dxc;
mod facts;
mod glslang;
mod hlsl;
mod install;
mod process;
mod slangc;
mod stage;
mod tools;
mod wgsl;

use std::path::{Path, PathBuf};

use trace_format::{Language, ShaderStage, SourceFile};
use wavedbg_spirv::{Module, PatchError};

pub use cache::cache_folder;
pub use facts::{evaluate, texel_channels, with_registers_apart};
pub use install::{PINNED_SLANGC, install_slangc};
pub use slangc::print_with_slangc;
pub use tools::{Compiler, Tool};
pub use wgsl::compile_wgsl;

use self::cache::{Product, Purpose};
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
    /// None while nothing has told; a compiler that must know takes it for a compute shader.
    pub stage: Option<ShaderStage>,
    pub defines: Vec<String>,
    /// Absolute paths.
    pub include_folders: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// Slang or HLSL as its compiler reads it: without comments, macros, includes or dead branches.
    pub preprocessed: String,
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
        // A compiler under Wine puts a drive before the path.
        let own = seen.split_once(stage_root).map_or(seen, |(_, rest)| rest);
        let path = stage::normalize(&self.folder().join(own));
        let is_section = |section: &SourceFile| self.folder().join(&section.name) == path;
        if self.sections.iter().any(is_section) { self.path.clone() } else { path }
    }

    /// The name in a dispatch of a path that a compiler saw.
    fn name_of(&self, seen: &str, stage_root: &str) -> String {
        match seen.ends_with(hlsl::PRELUDE_NAME) {
            true => hlsl::PRELUDE_NAME.to_owned(),
            false => relative_name(&self.real_path(seen, stage_root), self.folder()),
        }
    }

    /// A file of the dispatch and a line, as an error names them.
    pub fn place(&self, place: Option<(String, u32)>) -> String {
        match place {
            Some((file, line)) if file == self.main_source().name => {
                format!("{}:{line}", self.shown)
            }
            Some((file, line)) => format!("{file}:{line}"),
            None => self.shown.clone(),
        }
    }

    fn needs_dxc(&self, place: Option<(String, u32)>, what: String) -> FrontendError {
        FrontendError::NeedsDxc { place: self.place(place), what, advice: Tool::Dxc.advice() }
    }

    /// The product, unless the compiler rejected the unit.
    fn accepted(&self, compiler: &Compiler, product: Product) -> Result<Product> {
        if product.succeeded {
            return Ok(product);
        }
        // Among dozens of slangc's warnings, its errors would be hard to find.
        let warning = crate::scan::pattern!(r"(?m)^warning\[E[0-9]+\]:.*\n(?:[ 0-9-].*\n?)*");
        let messages = errors_first(&warning.replace_all(&product.messages, ""));
        let mut messages = self.messages(&messages, &product.stage_root);
        if compiler.stands_in_for_dxc(self) {
            let advice = Tool::Dxc.advice();
            messages += &format!("\ndxc accepts HLSL that slangc does not. To use dxc, {advice}");
        }
        Err(FrontendError::Compile {
            tool: compiler.tool.name(),
            file: self.shown.clone(),
            messages,
        })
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
    let parse = |product: &Product| {
        Module::from_bytes(&product.output).map_err(|error| FrontendError::CompilerFault {
            tool: compiler.tool.name(),
            file: unit.shown.clone(),
            how: "wrote no valid module".to_owned(),
            messages: format!("\n{error}"),
        })
    };
    let product = cache::remember(unit, compiler, Purpose::Build(flavor), || {
        let stage = Stage::new()?;
        let product = match compiler.tool {
            Tool::Slangc => slangc::compile(unit, compiler, flavor, &stage),
            Tool::Dxc => dxc::compile(unit, compiler, flavor, &stage),
            Tool::Glslang => glslang::compile(unit, compiler, flavor, &stage),
            Tool::SpirvAs => unreachable!("no language is given to the assembler"),
        }?;
        let product = unit.accepted(compiler, product)?;
        parse(&product).map(|_| product)
    })?;
    let mut compiled = gather(unit, &parse(&product)?, product)?;
    if let Some(flat) = wavedbg_spirv::with_flat_descriptor_arrays(&compiled.module)? {
        compiled.module = flat;
    }
    if compiler.stands_in_for_dxc(unit) {
        compiled.module = match hlsl::mend(unit, &compiled.module, &compiled.reflection) {
            Ok(module) => module,
            Err(PatchError::Module(error)) => return Err(error.into()),
            Err(PatchError::Differs { what, place }) => {
                // Only the debug build knows the line.
                let located =
                    (flavor == Flavor::Plain).then(|| compile(unit, compiler, Flavor::Debug));
                return Err(match located {
                    Some(Err(error @ FrontendError::NeedsDxc { .. })) => error,
                    _ => unit.needs_dxc(place, what),
                });
            }
        };
    }
    Ok(compiled)
}

/// The module of a unit whose shader is SPIR-V assembly. `version` is one of spirv-as's environments.
pub fn assemble(unit: &Unit, version: &str) -> Result<Module> {
    let (compiler, stage) =
        (Compiler::require(Tool::SpirvAs, &crate::Options::default())?, Stage::new()?);
    let (mirror, mut arguments) =
        (stage.mirror(unit, str::to_owned)?, process::Arguments::default());
    arguments.add(["--target-env", version]).each("-o", [stage.scratch(process::OUTPUT)]);
    let product = arguments.add([&mirror.main]).run(unit, &compiler, &stage)?;
    Ok(Module::from_bytes(&unit.accepted(&compiler, product)?.output)?)
}

/// Scrubs the module, and reads the text of each file that went into it.
fn gather(unit: &Unit, module: &Module, product: Product) -> Result<Compiled> {
    let name_of = |path: &Path| relative_name(path, unit.folder());
    let (module, embedded) =
        wavedbg_spirv::scrub(module, |seen| unit.name_of(seen, &product.stage_root))?;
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
        if source.name != hlsl::PRELUDE_NAME
            && sources.iter().all(|known| known.name != source.name)
        {
            sources.push(source);
        }
    }
    Ok(Compiled { module, sources, paths, reflection: product.reflection })
}

/// Takes a module that arrived already compiled. No file that it names is opened.
pub fn adopt(module: &Module, path: &Path) -> Result<Compiled> {
    let (module, sources) = without_paths(module)?;
    Ok(Compiled { module, sources, paths: vec![path.to_owned()], reflection: String::new() })
}

/// A module and the files that it embeds, with names that count from the folder of the first.
pub fn without_paths(module: &Module) -> Result<(Module, Vec<trace_format::SourceFile>)> {
    let mut folder = None;
    Ok(wavedbg_spirv::scrub(module, |seen| {
        let seen = PathBuf::from(seen.replace('\\', "/"));
        let folder = folder.get_or_insert_with(|| seen.parent().unwrap_or(&seen).to_owned());
        relative_name(&seen, folder)
    })?)
}

/// The messages of glslang or dxc, with each warning and the lines that belong to it moved to the end.
fn errors_first(messages: &str) -> String {
    let start = crate::scan::pattern!(
        r"^(?:(WARNING)|ERROR): |^(?:.*: )??(?:(warning)|(?:fatal )?error)(?:\[.*\])?: "
    );
    let (mut parts, mut is_warning) = ([String::new(), String::new()], false);
    for line in messages.lines() {
        if let Some(found) = start.captures(line) {
            is_warning = found.get(1).or(found.get(2)).is_some();
        }
        parts[usize::from(is_warning)].extend([line, "\n"]);
    }
    parts.concat()
}

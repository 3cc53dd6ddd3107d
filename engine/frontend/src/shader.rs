//! A user's file, read once, with what its own directives say about running it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use trace_format::{Language, ShaderStage};
use wavedbg_spirv::Module;

use crate::compile::Unit;
use crate::error::{FrontendError, Result};
use crate::inputs::Inputs;
use crate::judge::Expectations;
use crate::options::with_wave_size;
use crate::program::Program;
use crate::text::{MAX_SOURCE_BYTES, read_bytes, read_text};
use crate::{DrawOptions, Format, Options, entries, scan};

/// A file as it was read.
#[derive(Clone, Debug)]
pub struct Source {
    pub options: Options,
    pub format: Format,
    pub unit: Unit,
    /// The vertex shader of its draw, unless that is the built-in one.
    pub vertex: Option<Box<Self>>,
    /// The module, if the file is one.
    pub(crate) binary: Option<Module>,
    /// The dispatch that gives it its inputs, if one does.
    pub(crate) stored: Option<std::sync::Arc<trace_format::Trace>>,
}

/// What a file says about running it.
pub struct Directives {
    /// The language of the source, which its unit may give to another language's compiler.
    pub language: Language,
    /// The entry point, if none is named and the source has this name.
    pub usual_entry: Option<&'static str>,
    /// The only wave size that it allows.
    pub wave_size: Option<u32>,
    pub groups: Option<[u32; 3]>,
    pub specialization: Vec<(u32, u64)>,
    /// Whether it places its buffers by Vulkan's bindings, and not by HLSL's registers.
    pub gives_bindings: bool,
    pub inputs: Box<dyn OwnInputs>,
}

impl Directives {
    /// Those of a file that asks for nothing.
    pub fn of_language(language: Language) -> Self {
        Self {
            language,
            usual_entry: None,
            wave_size: None,
            groups: None,
            specialization: Vec::new(),
            gives_bindings: false,
            inputs: Box::new(()),
        }
    }
}

impl OwnInputs for () {
    fn apply(
        &self,
        _: &Unit,
        _: &str,
        _: &mut Inputs<'_>,
        _: &mut Vec<PathBuf>,
    ) -> Result<Expectations> {
        Ok(Vec::new())
    }
}

/// The inputs and expectations that a file carries.
pub trait OwnInputs {
    /// `reflection` is slangc's. Further files that are read are added to `paths`.
    fn apply(
        &self,
        unit: &Unit,
        reflection: &str,
        inputs: &mut Inputs<'_>,
        paths: &mut Vec<PathBuf>,
    ) -> Result<Expectations>;
}

/// A file that is ready to become a dispatch at any wave size. It keeps what it has compiled.
pub struct Shader {
    pub(crate) source: Source,
    pub(crate) directives: Directives,
    pub(crate) vertex: Option<Box<Self>>,
    units: RefCell<Vec<Rc<Unit>>>,
    pub(crate) programs: RefCell<Vec<Rc<Program>>>,
}

impl Source {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        absolute(path)?;
        let format = options.format.or(Format::of(path));
        let format =
            format.ok_or_else(|| match path.extension().and_then(|ending| ending.to_str()) {
                Some("geom" | "tesc" | "tese" | "mesh" | "task" | "rgen") => {
                    FrontendError::unsupported(path.display(), entries::OTHER_STAGES)
                }
                _ => FrontendError::UnknownFormat(path.to_owned()),
            })?;
        let (text, binary) = match format {
            Format::Shader(Language::SpirV) => {
                let module = Module::from_bytes(&read_bytes(path, MAX_SOURCE_BYTES)?);
                (
                    String::new(),
                    Some(module.map_err(|error| FrontendError::input(path.display(), error))?),
                )
            }
            Format::Shader(_) | Format::Sections | Format::Amber => {
                (read_text(path, MAX_SOURCE_BYTES)?, None)
            }
        };
        let mut source = Self::new(path, options, format, text, binary)?;
        let DrawOptions { vertex, vertex_entry, .. } = &options.draw;
        if vertex.is_some() || vertex_entry.is_some() {
            let file = vertex.as_deref().unwrap_or(path);
            let is_alike = Format::of(file).is_none_or(|own| own == format);
            let options = Options {
                format: Some(format).filter(|_| is_alike),
                entry: vertex_entry.clone(),
                stage: Some(ShaderStage::Vertex),
                draw: DrawOptions::default(),
                compiler: options.compiler.clone().filter(|_| is_alike),
                flags: if is_alike { options.flags.clone() } else { Vec::new() },
                ..options.clone()
            };
            source.vertex = Some(Box::new(Self::read(file, &options)?));
        }
        Ok(source)
    }

    /// The same file for one stage, with this section as its shader.
    pub fn section(
        &self,
        stage: ShaderStage,
        language: Language,
        section: trace_format::SourceFile,
    ) -> Self {
        let mut own = Self { vertex: None, ..self.clone() };
        own.unit.sections.retain(|other| other.name != section.name);
        own.unit.sections.insert(0, section);
        (own.unit.stage, own.unit.language) = (Some(stage), language);
        own
    }

    /// Takes its shader for SPIR-V assembly, and assembles that for a version such as `spv1.3`.
    pub fn assemble(&mut self, version: &str) -> Result<()> {
        self.binary = Some(crate::compile::assemble(&self.unit, version)?);
        Ok(())
    }

    pub(crate) fn new(
        path: &Path,
        options: &Options,
        format: Format,
        text: String,
        binary: Option<Module>,
    ) -> Result<Self> {
        let unit = Unit {
            shown: path.display().to_string(),
            path: if binary.is_some() { path.to_owned() } else { absolute(path)? },
            sections: Vec::new(),
            language: if let Format::Shader(language) = format { language } else { Language::Hlsl },
            entry: options.entry.clone(),
            stage: options.stage.or(match path.extension().and_then(|ending| ending.to_str()) {
                Some("vert") => Some(ShaderStage::Vertex),
                Some("comp") => Some(ShaderStage::Compute),
                Some("frag") => Some(ShaderStage::Fragment),
                _ => options.draw.is_given().then_some(ShaderStage::Fragment),
            }),
            defines: options.defines.clone(),
            include_folders: options
                .include_folders
                .iter()
                .map(|folder| absolute(folder))
                .collect::<Result<Vec<PathBuf>>>()?,
            flags: options.flags.clone(),
            text,
            preprocessed: String::new(),
        };
        Ok(Self { options: options.clone(), format, unit, vertex: None, binary, stored: None })
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).map_err(FrontendError::file("read", path))
}

impl Shader {
    pub fn new(mut source: Source, directives: Directives) -> Self {
        let vertex = source.vertex.take().map(|source| {
            let directives = Directives::of_language(source.unit.language);
            Box::new(Self::new(*source, directives))
        });
        Self { source, directives, vertex, units: RefCell::default(), programs: RefCell::default() }
    }

    /// The unit with `$wave` replaced, its text preprocessed, and its entry point chosen.
    pub(crate) fn unit_at(&self, wave_size: u32) -> Result<Rc<Unit>> {
        let defines = self.source.unit.defines.iter();
        let defines: Vec<_> = defines.map(|define| with_wave_size(define, wave_size)).collect();
        let mut units = self.units.borrow_mut();
        if let Some(known) = units.iter().find(|unit| unit.defines == defines) {
            return Ok(known.clone());
        }
        let mut unit = Unit { defines, ..self.source.unit.clone() };
        if matches!(unit.language, Language::Slang | Language::Hlsl) {
            unit.preprocess(&self.source.options)?;
            let is_there = |name: &&str| scan::words(&unit.preprocessed).any(|word| word == *name);
            let usual = self.directives.usual_entry.filter(is_there).map(str::to_owned);
            unit.entry = unit.entry.take().or(usual);
            entries::settle(&mut unit)?;
        }
        let unit = Rc::new(unit);
        units.push(unit.clone());
        Ok(unit)
    }
}

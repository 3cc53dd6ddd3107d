//! A user's file, read once, with what its own directives say about running it.

use std::path::{Path, PathBuf};

use spirv::ExecutionMode;
use trace_format::Language;
use wavedbg_spirv::{EntryPoint, Module};

use crate::compile::{Compiler, Tool, Unit};
use crate::error::{FrontendError, Result};
use crate::filecheck::Checks;
use crate::offload::{Conditions, Pipeline, Script};
use crate::scan::{self, WaveSizes};
use crate::slang_test::{ComputeTest, Directive, TestInputs, Wanted, run_simple};
use crate::text::{MAX_SOURCE_BYTES, read_bytes, read_text};
use crate::{Format, Options, SimpleOutcome};

const OTHER_STAGES: &str = "graphics and ray tracing stages";

/// A file that is ready to become a [`crate::Job`] at any wave size.
#[derive(Debug)]
pub struct Shader {
    pub(crate) options: Options,
    format: Format,
    /// The file and the user's options, with nothing yet from its directives.
    unit: Unit,
    /// The module, if the file is one.
    pub(crate) binary: Option<Module>,
    directives: Vec<Directive>,
}

/// What a file says of itself as a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    MustPass,
    /// It is run, and a failure is excused, for this reason.
    MayFail(String),
    /// It is not run, for this reason.
    Skipped(String),
    /// It expects nothing of a run, in these words.
    NothingToRun(String),
}

/// All that the file and its pipeline ask for.
pub(crate) struct Recipe {
    pub unit: Unit,
    /// The language of the source, which `unit` may give to another language's compiler.
    pub language: Language,
    pub pipeline: Option<Pipeline>,
    /// Those on the pipeline's buffers, for each prefix.
    pub checks: Vec<Checks>,
    pub compute: Option<ComputeTest>,
    pub test_inputs: TestInputs,
}

impl Shader {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let absolute = |path: &Path| path.canonicalize().map_err(FrontendError::file("read", path));
        let real = absolute(path)?;
        let format = options.format.or(Format::of(path));
        let format =
            format.ok_or_else(|| match path.extension().and_then(|ending| ending.to_str()) {
                Some("vert" | "frag" | "geom" | "tesc" | "tese" | "mesh" | "task" | "rgen") => {
                    FrontendError::unsupported(path.display(), OTHER_STAGES)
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
            Format::Shader(_) | Format::Sections => (read_text(path, MAX_SOURCE_BYTES)?, None),
        };
        let unit = Unit {
            shown: path.display().to_string(),
            path: real,
            sections: Vec::new(),
            language: if let Format::Shader(language) = format { language } else { Language::Hlsl },
            entry: options.entry.clone(),
            defines: options.defines.clone(),
            include_folders: options
                .include_folders
                .iter()
                .map(|folder| absolute(folder))
                .collect::<Result<Vec<PathBuf>>>()?,
            flags: options.flags.clone(),
            text,
        };
        let is_for_slangc =
            matches!(format, Format::Shader(Language::Slang | Language::Hlsl | Language::Glsl));
        let directives = if is_for_slangc { Directive::all(&unit.text) } else { Vec::new() };
        Ok(Self { options: options.clone(), format, unit, binary, directives })
    }

    fn required_sizes(&self) -> WaveSizes {
        let text = &self.unit.text;
        if let Some(size) = Conditions(text).wave_size().filter(|_| self.format == Format::Sections)
        {
            return WaveSizes::only(size);
        }
        let required = |module: &Module| {
            let is_chosen = |entry: &EntryPoint| {
                entry.is_compute()
                    && self.unit.entry.as_ref().is_none_or(|name| *name == entry.name)
            };
            let entry = EntryPoint::all(module).into_iter().find(is_chosen)?;
            entry.mode(module, ExecutionMode::SubgroupSize)?.first().copied()
        };
        if let Some(size) = self.binary.as_ref().and_then(required) {
            return WaveSizes::only(size);
        }
        let declared = || {
            let code = scan::without_comments(text.contains("WaveSize").then_some(text)?);
            let entries = scan::entries(&code);
            let name = self.recipe().ok()?.unit.entry;
            let chosen =
                entries.iter().find(|entry| name.as_ref().is_none_or(|name| name == entry.name));
            chosen?.wave_sizes(&code, &self.unit.defines)
        };
        declared().unwrap_or_else(WaveSizes::any)
    }

    /// The wave sizes that the file allows, rising.
    pub fn wave_sizes(&self) -> Vec<u32> {
        self.required_sizes().allowed
    }

    /// The size that was `asked` for if the file allows it; else its own, or the nearest to `usual`.
    pub fn wave_size(&self, asked: Option<u32>, usual: u32) -> Result<u32> {
        let WaveSizes { allowed, preferred } = self.required_sizes();
        match asked {
            Some(asked) if allowed.contains(&asked) => Ok(asked),
            Some(asked) => {
                let allowed: Vec<String> = allowed.iter().map(u32::to_string).collect();
                Err(FrontendError::WaveSize { asked, allowed: allowed.join(" or ") })
            }
            None => {
                let nearest = allowed
                    .into_iter()
                    .min_by_key(|size| size.abs_diff(preferred.unwrap_or(usual)));
                Ok(nearest.unwrap_or(usual))
            }
        }
    }

    /// Whether a test should run the file, and whether it must pass.
    pub fn standing(&self) -> Result<Standing> {
        let mut standing = Standing::MustPass;
        if self.format == Format::Sections {
            let text = &self.unit.text;
            let with_dxc = text.contains("DXC")
                && Compiler::choose(Language::Hlsl, &self.options)?.tool == Tool::Dxc;
            standing = Conditions(text).standing(with_dxc);
            if let Standing::Skipped(_) = standing {
                return Ok(standing);
            }
        }
        let nothing =
            |why: &str| Ok(Standing::NothingToRun(format!("it has nothing to check: {why}")));
        let given = !self.options.expectations.is_empty();
        let is_test =
            self.format == Format::Sections || ComputeTest::choose(&self.directives).is_some();
        if !is_test && !given && self.options.pipeline.is_none() {
            return match self.directives.iter().find(|directive| directive.enabled) {
                Some(other) if other.command == "SIMPLE" => {
                    nothing("SIMPLE is run only with filecheck=")
                }
                Some(other) => Ok(Standing::NothingToRun(format!(
                    "{} directives are not supported",
                    other.command
                ))),
                None if self.directives.is_empty() => {
                    nothing("no test directive, --expect or --pipeline")
                }
                None => nothing("its directives are disabled"),
            };
        }
        let recipe = self.recipe()?;
        let wanted = self.wanted(&recipe)?;
        let by_pipeline = recipe.pipeline.as_ref().is_some_and(Pipeline::has_results)
            || !recipe.checks.is_empty();
        match recipe.compute {
            _ if given || by_pipeline => Ok(standing),
            None => nothing("no Results in a pipeline"),
            Some(_) if wanted.is_none() => {
                nothing("no filecheck-buffer option and no .expected.txt file with values")
            }
            Some(test) if test.directive.enabled => Ok(standing),
            Some(_) => Ok(Standing::MayFail("its directive is disabled".to_owned())),
        }
    }

    /// Runs the file's `SIMPLE` directives, which check the compiler's text output.
    pub fn simple_checks(&self) -> Result<Vec<SimpleOutcome>> {
        run_simple(&self.directives, &self.unit, &self.options)
    }

    pub(crate) fn wanted(&self, recipe: &Recipe) -> Result<Option<Wanted>> {
        let Unit { path, text, shown, .. } = &self.unit;
        recipe.compute.as_ref().map_or(Ok(None), |test| Wanted::of(test, path, text, shown))
    }

    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let mut unit = self.unit.clone();
        let (text, file) = (&self.unit.text, &self.unit.shown);
        let (mut pipeline, mut checks, mut test_inputs) = (None, Vec::new(), TestInputs::default());
        if self.format == Format::Sections {
            let script = Script::parse(text, file)?;
            pipeline = script.pipeline.map(|yaml| Pipeline::parse(&yaml, file)).transpose()?;
            checks = script
                .check_prefixes
                .iter()
                .map(|prefix| Checks::parse(text, prefix, file))
                .collect::<Result<_>>()?;
            unit.flags.splice(..0, script.flags);
            unit.entry = unit.entry.or(script.entry);
            (unit.sections, unit.language) = (script.sections, script.language);
        }
        if let Some(path) = &self.options.pipeline {
            pipeline = Some(Pipeline::parse(
                &read_text(path, MAX_SOURCE_BYTES)?,
                &path.display().to_string(),
            )?);
        }
        unit.entry = unit.entry.or_else(|| pipeline.as_ref()?.entry());
        let language = unit.language;
        let compute = ComputeTest::choose(&self.directives)
            .map(|line| ComputeTest::parse(line, file))
            .transpose()?;
        if compute.is_some() || (language == Language::Slang && unit.sections.is_empty()) {
            test_inputs = TestInputs::parse(text, file)?;
            unit.flags.splice(..0, test_inputs.flags.clone());
        }
        if let Some(test) = &compute {
            unit.language = Language::Slang;
            unit.flags.splice(..0, test.flags.clone());
            if unit.entry.is_none() && text.contains("computeMain") {
                unit.entry = Some("computeMain".to_owned());
            }
        }
        if matches!(unit.language, Language::Slang | Language::Hlsl) && unit.entry.is_none() {
            unit.entry = marked_entry(&unit)?;
        }
        Ok(Recipe { unit, language, pipeline, checks, compute, test_inputs })
    }
}

/// The compute entry points that the attributes of Slang or HLSL mark, and those of all stages.
pub(crate) fn marked_entries(unit: &Unit) -> (Vec<String>, usize) {
    let code = scan::without_comments(unit.code());
    let entries = scan::entries(&code);
    let compute = entries.iter().filter(|entry| entry.stage == "compute");
    (compute.map(|entry| entry.name.to_owned()).collect(), entries.len())
}

/// Where the attributes are out of sight, in a macro or another file, a usual name or none.
fn marked_entry(unit: &Unit) -> Result<Option<String>> {
    match marked_entries(unit) {
        (_, 0) => {
            let code = scan::without_comments(unit.code());
            Ok(scan::words(&code)
                .find(|word| ["main", "computeMain"].contains(word))
                .map(str::to_owned))
        }
        (known, all) => choose_entry(&unit.shown, None, known, all).map(Some),
    }
}

/// The entry point that was asked for, or the only one. `known` are the compute ones among `all`.
pub(crate) fn choose_entry(
    file: &str,
    asked: Option<&str>,
    mut known: Vec<String>,
    all: usize,
) -> Result<String> {
    let file = file.to_owned();
    match (asked, known.len()) {
        (Some(name), _) if known.iter().any(|known| known == name) => Ok(name.to_owned()),
        (_, 0) if all > 0 => Err(FrontendError::unsupported(file, OTHER_STAGES)),
        (Some(name), _) => Err(FrontendError::UnknownEntry { file, name: name.to_owned(), known }),
        (None, 0) => Err(FrontendError::input(file, "it has no compute entry point")),
        (None, 1) => Ok(known.remove(0)),
        (None, _) => Err(FrontendError::SeveralEntries { file, known }),
    }
}

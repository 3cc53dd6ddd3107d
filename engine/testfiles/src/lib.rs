//! Files that carry their own inputs and expectations: Slang's tests, those of the LLVM offload
//! suite, and AmberScripts. Any other shader is such a file with no directives.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs no shader.

mod amber;
mod filecheck;
mod offload;
mod recipe;
mod slang_test;

use std::path::Path;

use trace_format::Language;
use wavedbg_frontend::text::{MAX_SOURCE_BYTES, read_text};
use wavedbg_frontend::{Compiler, Format, Options, Result, Shader, Source, Tool};

pub use amber::AmberScript;
use offload::{Conditions, Pipeline};
use recipe::Recipe;
use slang_test::{ComputeTest, Directive, run_simple};
pub use slang_test::{SimpleOutcome, has_side_effects};

/// A user's file, read once.
#[derive(Debug)]
pub struct TestFile {
    source: Source,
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

/// Whether a folder's tests include this file. YAML is one only if it has RUN lines.
pub fn is_test_candidate(path: &Path) -> bool {
    match path.extension().is_some_and(|ending| ending == "yaml") {
        true => read_text(path, MAX_SOURCE_BYTES).is_ok_and(|text| text.contains("RUN:")),
        false => Format::of(path).is_some(),
    }
}

impl TestFile {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let source = Source::read(path, options)?;
        if source.format == Format::Amber {
            let problem = "an AmberScript is a whole job, and so cannot be a shader of another";
            return Err(wavedbg_frontend::FrontendError::input(path.display(), problem));
        }
        let is_for_slangc = matches!(
            source.format,
            Format::Shader(Language::Slang | Language::Hlsl | Language::Glsl)
        );
        let directives = if is_for_slangc { Directive::all(&source.unit.text) } else { Vec::new() };
        Ok(Self { source, directives })
    }

    /// The shader, with what the directives and the pipeline say about running it.
    pub fn shader(&self) -> Result<Shader> {
        let mut source = self.source.clone();
        let directives = Recipe::read(&mut source, &self.directives)?.into_directives()?;
        Ok(Shader::new(source, directives))
    }

    /// Whether a test should run the file, and whether it must pass. `is_judged` tells whether the
    /// user expects something of it too.
    pub fn standing(&self, is_judged: bool) -> Result<Standing> {
        let Source { format, unit, options, .. } = &self.source;
        let mut standing = Standing::MustPass;
        if *format == Format::Sections {
            let with_dxc = unit.text.contains("DXC")
                && Compiler::choose(Language::Hlsl, options)?.tool == Tool::Dxc;
            standing = Conditions(&unit.text).standing(with_dxc);
            if let Standing::Skipped(_) = standing {
                return Ok(standing);
            }
        }
        let nothing =
            |why: &str| Ok(Standing::NothingToRun(format!("it has nothing to check: {why}")));
        let is_test =
            *format == Format::Sections || ComputeTest::choose(&self.directives).is_some();
        if !is_test && !is_judged && options.pipeline.is_none() {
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
        let recipe = Recipe::read(&mut self.source.clone(), &self.directives)?;
        let wanted = recipe.wanted(unit)?;
        let by_pipeline = recipe.pipeline.as_ref().is_some_and(Pipeline::has_results)
            || !recipe.checks.is_empty();
        match recipe.compute {
            _ if is_judged || by_pipeline => Ok(standing),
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
        run_simple(&self.directives, &self.source.unit, &self.source.options)
    }
}

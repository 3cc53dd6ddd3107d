//! All that a file's directives and its pipeline ask for, whichever format they have.

use std::path::PathBuf;
use std::sync::Arc;

use trace_format::{Language, ShaderStage};
use wavedbg_frontend::inputs::Inputs;
use wavedbg_frontend::judge::Expectations;
use wavedbg_frontend::text::{MAX_SOURCE_BYTES, read_text};
use wavedbg_frontend::{Directives, Format, OwnInputs, Result, Source, Unit};

use crate::filecheck::Checks;
use crate::offload::{Conditions, Pipeline, Script};
use crate::slang_test::{ComputeTest, Directive, Listing, TestInputs, Wanted, bind_inputs};

pub struct Recipe {
    /// The language of the source, which its unit may give to another language's compiler.
    language: Language,
    wave_size: Option<u32>,
    pub pipeline: Option<Pipeline>,
    /// Those on the pipeline's buffers, for each prefix.
    pub checks: Arc<[Checks]>,
    pub compute: Option<ComputeTest>,
    test_inputs: TestInputs,
}

impl Recipe {
    /// Also gives the source's unit the sections, the flags and the entry point that are asked for.
    pub fn read(source: &mut Source, directives: &[Directive]) -> Result<Self> {
        let (bare, mut vertex) = (source.clone(), None);
        let unit = &mut source.unit;
        let (text, file) = (&unit.text, &unit.shown);
        let (mut pipeline, mut checks, mut wave_size) = (None, Arc::default(), None);
        if source.format == Format::Sections {
            let script = Script::parse(text, file)?;
            pipeline = script.pipeline.map(|yaml| Pipeline::parse(&yaml, file)).transpose()?;
            let prefixes = script.check_prefixes.iter();
            checks =
                prefixes.map(|prefix| Checks::parse(text, prefix, file)).collect::<Result<_>>()?;
            wave_size = Conditions(text).wave_size();
            if let Some(own) = script.vertex {
                let mut whole = bare;
                whole.unit.sections.clone_from(&script.sections);
                let shader =
                    vertex.insert(whole.section(ShaderStage::Vertex, script.language, own.section));
                shader.unit.flags.splice(..0, own.flags);
                shader.unit.entry = own.entry.or_else(|| pipeline.as_ref()?.entry(true));
                unit.stage = Some(ShaderStage::Fragment);
            }
            unit.flags.splice(..0, script.flags);
            unit.entry = unit.entry.take().or(script.entry);
            (unit.sections, unit.language) = (script.sections, script.language);
        }
        if let Some(path) = &source.options.pipeline {
            let yaml = read_text(path, MAX_SOURCE_BYTES)?;
            pipeline = Some(Pipeline::parse(&yaml, &path.display().to_string())?);
        }
        unit.entry = unit.entry.take().or_else(|| pipeline.as_ref()?.entry(false));
        let language = unit.language;
        let compute = ComputeTest::choose(directives)
            .map(|line| ComputeTest::parse(line, file))
            .transpose()?;
        let mut test_inputs = TestInputs::default();
        if compute.is_some() || (language == Language::Slang && unit.sections.is_empty()) {
            test_inputs = TestInputs::parse(text, file)?;
            unit.flags.splice(..0, test_inputs.flags.clone());
        }
        if let Some(test) = &compute {
            unit.language = Language::Slang;
            unit.flags.splice(..0, test.flags.clone());
        }
        if let Some(pipeline) = &pipeline {
            source.options.draw = pipeline.draw(&source.options.draw)?;
        }
        source.vertex = source.vertex.take().or(vertex.map(Box::new));
        Ok(Self { language, wave_size, pipeline, checks, compute, test_inputs })
    }

    pub fn wanted(&self, unit: &Unit) -> Result<Option<Wanted>> {
        let Unit { path, text, shown, .. } = unit;
        self.compute.as_ref().map_or(Ok(None), |test| Wanted::of(test, path, text, shown))
    }

    pub fn into_directives(self) -> Result<Directives> {
        let pipeline = self.pipeline.as_ref();
        Ok(Directives {
            language: self.language,
            usual_entry: self.compute.is_some().then_some("computeMain"),
            wave_size: self.wave_size,
            groups: pipeline.and_then(Pipeline::groups).or_else(|| self.compute.as_ref()?.groups),
            specialization: pipeline.map_or(Ok(Vec::new()), Pipeline::specialization)?,
            gives_bindings: pipeline.is_some_and(Pipeline::gives_bindings),
            inputs: Box::new(self),
        })
    }
}

impl OwnInputs for Recipe {
    fn apply(
        &self,
        unit: &Unit,
        reflection: &str,
        inputs: &mut Inputs<'_>,
        paths: &mut Vec<PathBuf>,
    ) -> Result<Expectations> {
        let mut expectations = Expectations::new();
        let mut buffers = bind_inputs(&self.test_inputs.entries, reflection, inputs)?;
        if let Some(pipeline) = &self.pipeline {
            expectations = pipeline.apply(inputs, self.checks.clone())?;
        }
        if expectations.is_empty()
            && let (Some(test), Some(wanted)) = (&self.compute, self.wanted(unit)?)
        {
            for (_, scalar) in &mut buffers {
                *scalar = scalar.filter(|_| test.typed_output);
            }
            expectations.push(Box::new(Listing { buffers, wanted }));
            paths.extend(Wanted::file(test, &unit.path));
        }
        Ok(expectations)
    }
}

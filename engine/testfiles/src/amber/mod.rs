//! AmberScript, the format of Khronos's own tests: shaders, buffers, pipelines, and commands that run
//! and judge them. Each `RUN` is one dispatch of a job.

mod buffers;
mod expect;
mod pipeline;
mod script;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{Language, ShaderStage, SourceFile, TexelFormat};
use wavedbg_frontend::inputs::{Allocation, Block, Inputs};
use wavedbg_frontend::judge::Expectations;
use wavedbg_frontend::{
    Directives, FrontendError, Options, OwnInputs, Result, Shader, Source, Unit,
};

use pipeline::{Attached, Usage};
use script::{Declared, Run};

/// A script, read once.
#[derive(Debug)]
pub struct AmberScript {
    source: Source,
    declared: Arc<Declared>,
    runs: Vec<Arc<Run>>,
}

impl AmberScript {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let source = Source::read(path, options)?;
        let (declared, runs) = script::read(&source.unit.text, &source.unit.shown)?;
        Ok(Self {
            source,
            declared: Arc::new(declared),
            runs: runs.into_iter().map(Arc::new).collect(),
        })
    }

    /// There is at least one.
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub fn has_expectations(&self) -> bool {
        self.runs.iter().any(|run| !run.expectations.is_empty())
    }

    /// Which of the script's buffers has this name in a run, and whether the run starts with contents
    /// that the script gives it.
    pub fn link(&self, run: usize, name: &str) -> Option<(usize, bool)> {
        let mut own = self.runs[run].buffers.iter();
        let (&index, held) = own.find(|(index, _)| self.declared.buffers[**index].name == name)?;
        Some((index, held.is_some()))
    }

    /// The shader of a run, with its inputs and what is expected after it.
    pub fn shader(&self, run: usize) -> Result<Shader> {
        let (run, file) = (&self.runs[run], &self.source.unit.shown);
        let pipeline = &run.pipeline;
        let of = |stage| {
            let attached = pipeline.shaders.iter().find(|it| it.stage == stage);
            attached.map_or(Ok(None), |attached| self.source_of(attached))
        };
        let stage = if pipeline.is_graphics { ShaderStage::Fragment } else { ShaderStage::Compute };
        let mut source = of(stage)?
            .ok_or_else(|| FrontendError::input(file, "only a vertex shader can be PASSTHROUGH"))?;
        if pipeline.is_graphics {
            source.vertex = of(ShaderStage::Vertex)?.map(Box::new);
            source.options.draw = pipeline.draw.clone();
        }
        let specialization: Vec<_> =
            pipeline.shaders.iter().flat_map(|it| it.specialization.clone()).collect();
        if specialization.iter().any(|a| specialization.iter().any(|b| a.0 == b.0 && a.1 != b.1)) {
            return Err(FrontendError::unsupported(
                file,
                "constants with another value in each stage",
            ));
        }
        let directives = Directives {
            wave_size: pipeline.wave_size,
            groups: run.groups,
            specialization,
            gives_bindings: true,
            inputs: Box::new(Binder { declared: self.declared.clone(), run: run.clone() }),
            ..Directives::of_language(source.unit.language)
        };
        Ok(Shader::new(source, directives))
    }

    /// None for the built-in vertex shader.
    fn source_of(&self, attached: &Attached) -> Result<Option<Source>> {
        let shader = &self.declared.shaders[attached.shader];
        let Some(language) = shader.language else { return Ok(None) };
        let ending = if language == Language::Hlsl { "hlsl" } else { "glsl" };
        let section = SourceFile {
            name: format!("shader-{}.{ending}", attached.shader),
            text: shader.text.clone(),
        };
        let mut source = self.source.section(attached.stage, language, section);
        source.unit.entry = Some(attached.entry.clone());
        let version = shader.version;
        match language {
            Language::SpirV => source.assemble(&format!("spv1.{version}"))?,
            Language::Glsl => {
                let vulkan = [0, 1, 1, 1, 2, 2, 3][version as usize];
                for environment in [format!("vulkan1.{vulkan}"), format!("spirv1.{version}")] {
                    source.unit.flags.extend(["--target-env".to_owned(), environment]);
                }
            }
            _ => {}
        }
        Ok(Some(source))
    }
}

/// Gives one run its buffers.
struct Binder {
    declared: Arc<Declared>,
    run: Arc<Run>,
}

impl OwnInputs for Binder {
    fn apply(
        &self,
        unit: &Unit,
        _: &str,
        inputs: &mut Inputs<'_>,
        _: &mut Vec<PathBuf>,
    ) -> Result<Expectations> {
        let (buffers, pipeline) = (&self.declared.buffers, &self.run.pipeline);
        let mut ids = BTreeMap::new();
        for (&index, held) in &self.run.buffers {
            let (buffer, contents) =
                (&buffers[index], held.as_deref().cloned().unwrap_or_default());
            let made =
                Allocation::new(buffer.name.clone(), buffer.size, contents, buffer.element.view());
            ids.insert(index, inputs.allocate(made)?);
        }
        // A target or an attribute that the shaders lack takes no part in the draw.
        let interface = inputs.interface;
        let is_taken = |slot: (u32, u32)| {
            !trace_format::is_draw_set(slot.0) || interface.main_variable(slot).is_some()
        };
        for binding in pipeline.bindings.iter().filter(|binding| is_taken(binding.slot)) {
            for (element, index) in binding.buffers.iter().enumerate() {
                let (buffer, made) = (&buffers[*index], &mut inputs.allocations[ids[index]]);
                let lacks = |what| {
                    FrontendError::input(&unit.shown, format!("`{}` has no {what}", buffer.name))
                };
                match (binding.usage, buffer.element.format) {
                    (Usage::Bytes, _) => {
                        made.view_is_chosen = trace_format::is_draw_set(binding.slot.0)
                    }
                    (Usage::Image, _) => {
                        made.image = Some(buffer.image().ok_or_else(|| lacks("size as an image"))?)
                    }
                    (Usage::Texels, None) => return Err(lacks("format of texels")),
                    (Usage::Texels, Some(format)) => {
                        let is_plain = interface
                            .main_variable(binding.slot)
                            .is_none_or(|it| !it.view.is_image());
                        match TexelFormat::plain(format).filter(|_| is_plain) {
                            None => made.hold_texels(format),
                            texel => made.texel = texel,
                        }
                    }
                }
                inputs.bind(binding.slot, element, ids[index])?;
            }
        }
        for (slot, samplers) in &pipeline.samplers {
            let mut all = samplers.iter().enumerate();
            all.try_for_each(|(element, sampler)| inputs.bind_sampler(*slot, element, *sampler))?;
        }
        if let Some(index) = pipeline.push_constants {
            inputs.write(Block::Push, 0, &buffers[index].contents)?;
        }
        let bound = |expect: &expect::Expect| {
            let mut expect = expect.clone();
            expect
                .operands()
                .filter(|it| it.held.is_none())
                .for_each(|it| it.id = ids.get(&it.index).copied());
            Box::new(expect) as _
        };
        Ok(self.run.expectations.iter().map(bound).collect())
    }
}

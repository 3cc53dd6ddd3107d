//! Reads a script into its runs, each with the buffers as it finds them and what is expected after it.

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_format::{
    Attribute, DEPTH_SLOT, INDEX_SLOT, Language, Sampler, ShaderStage, TexelFormat, Topology,
};
use wavedbg_frontend::text::{excerpt, suggestion};
use wavedbg_frontend::{Result, Target};

use super::buffers::{self, Buffer, Element, MAX_BYTES};
use super::expect::Expect;
use super::pipeline::Pipeline;
use super::words::Words;

/// The most runs and expectations of a script, with its repeats.
const MAX_COMMANDS: usize = 10_000;

#[derive(Debug)]
pub struct Shader {
    pub name: String,
    /// None for a module of several stages.
    pub stage: Option<ShaderStage>,
    /// `SpirV` stands for its assembly. None for the vertex shader that only passes a position on.
    pub language: Option<Language>,
    /// The minor version of SPIR-V.
    pub version: u32,
    /// Padded with blank lines to its place in the file.
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Declared {
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Buffer>,
    samplers: Vec<(String, Sampler)>,
    pipelines: Vec<(String, Pipeline)>,
}

/// What a buffer holds at some point: these first bytes, or none for what a run has left in it.
pub type Held = Option<Arc<Vec<u8>>>;

#[derive(Clone, Debug)]
pub struct Run {
    /// With the state of its draw.
    pub pipeline: Pipeline,
    pub groups: Option<[u32; 3]>,
    /// Each buffer that it binds, or that an expectation needs from an earlier run.
    pub buffers: BTreeMap<usize, Held>,
    pub expectations: Vec<Expect>,
}

#[derive(Clone)]
enum Command {
    Run(Box<Run>),
    /// Each buffer with the bytes of one texel.
    Clear(Vec<(usize, Vec<u8>)>),
    Expect(Expect),
}

fn position<'a>(
    words: &mut Words<'_>,
    noun: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<usize> {
    let (name, names) = (words.word()?, names.map(String::as_str).collect::<Vec<_>>());
    names.iter().rposition(|known| *known == name).ok_or_else(|| {
        words.wrong(format!("there is no {noun} `{}`{}", excerpt(name), suggestion(name, &names)))
    })
}

pub fn stage(words: &mut Words<'_>) -> Result<Option<ShaderStage>> {
    match words.word()? {
        "compute" => Ok(Some(ShaderStage::Compute)),
        "vertex" => Ok(Some(ShaderStage::Vertex)),
        "fragment" => Ok(Some(ShaderStage::Fragment)),
        "multi" => Ok(None),
        other => Err(words.unsupported(format!("{} shaders", excerpt(other)))),
    }
}

impl Declared {
    pub fn shader(&self, words: &mut Words<'_>) -> Result<usize> {
        position(words, "shader", self.shaders.iter().map(|it| &it.name))
    }

    pub fn buffer(&self, words: &mut Words<'_>) -> Result<usize> {
        position(words, "buffer", self.buffers.iter().map(|it| &it.name))
    }

    pub fn sampler(&self, words: &mut Words<'_>) -> Result<Sampler> {
        Ok(self.samplers[position(words, "sampler", self.samplers.iter().map(|it| &it.0))?].1)
    }

    fn pipeline(&mut self, words: &mut Words<'_>) -> Result<&mut Pipeline> {
        let at = position(words, "pipeline", self.pipelines.iter().map(|it| &it.0))?;
        Ok(&mut self.pipelines[at].1)
    }

    fn room(&self) -> u64 {
        MAX_BYTES.saturating_sub(self.buffers.iter().map(|buffer| buffer.size).sum())
    }

    fn add_shader(&mut self, words: &mut Words<'_>) -> Result<()> {
        let (stage, name) = (stage(words)?, words.word()?.to_owned());
        let language = match words.word()? {
            "PASSTHROUGH" => None,
            "GLSL" => Some(Language::Glsl),
            "HLSL" => Some(Language::Hlsl),
            "SPIRV-ASM" => Some(Language::SpirV),
            other => return Err(words.unsupported(format!("shaders in {}", excerpt(other)))),
        };
        let versions = [
            ("spv1.0", 0),
            ("spv1.1", 1),
            ("spv1.2", 2),
            ("spv1.3", 3),
            ("spv1.4", 4),
            ("spv1.5", 5),
            ("spv1.6", 6),
            ("vulkan1.0", 0),
            ("vulkan1.1", 3),
            ("vulkan1.1spv1.4", 4),
            ("vulkan1.2", 5),
            ("vulkan1.3", 6),
        ];
        let version = if words.has("TARGET_ENV") { words.choice(&versions)? } else { 0 };
        if words.peek().is_some() {
            return Err(words.unsupported("shaders in other files"));
        }
        let mut text = if language.is_some() { words.text()? } else { String::new() };
        // The text keeps its lines of the script, but GLSL ES allows none before its version.
        let is_es = |line: &&str| {
            line.trim_start().starts_with("#version") && line.trim_end().ends_with(" es")
        };
        if let Some(version) = text.lines().find(is_es) {
            text = format!("{version}{}", text.replacen(version, "", 1));
        }
        self.shaders.push(Shader { name, stage, language, version, text });
        Ok(())
    }

    /// Reads the commands up to the end of the script, or of a `REPEAT`.
    fn commands(&mut self, words: &mut Words<'_>, is_inner: bool) -> Result<Vec<Command>> {
        let mut all = Vec::new();
        while let Some(word) = if is_inner { words.inner_command()? } else { words.command()? } {
            match word {
                "SHADER" => self.add_shader(words)?,
                "BUFFER" | "IMAGE" => {
                    let buffer = Buffer::read(words, self.room())?;
                    if self.buffers.iter().any(|known| known.name == buffer.name) {
                        return Err(words.wrong(format!("two buffers are named `{}`", buffer.name)));
                    }
                    self.buffers.push(buffer);
                }
                "SAMPLER" => {
                    self.samplers.push((words.word()?.to_owned(), buffers::sampler(words)?))
                }
                "PIPELINE" | "DERIVE_PIPELINE" => {
                    let (name, start) = match (word, words.word()?) {
                        ("DERIVE_PIPELINE", name) => {
                            (name, words.need("FROM").and_then(|()| self.pipeline(words))?.clone())
                        }
                        (_, kind @ ("compute" | "graphics")) => {
                            (words.word()?, Pipeline::new(kind == "graphics"))
                        }
                        (_, other) => {
                            return Err(words.unsupported(format!("{} pipelines", excerpt(other))));
                        }
                    };
                    let pipeline = start.read(words, self)?;
                    self.pipelines.push((name.to_owned(), pipeline));
                }
                "CLEAR_COLOR" => {
                    let color = &mut self.pipeline(words)?.clear_color;
                    color
                        .iter_mut()
                        .try_for_each(|it| words.number().map(|code: f32| *it = code / 255.0))?;
                }
                "CLEAR_DEPTH" => {
                    let pipeline = self.pipeline(words)?;
                    pipeline.clear_depth = words.number()?;
                }
                "CLEAR" => all.push(self.clear(words)?),
                "RUN" => all.push(Command::Run(Box::new(self.run(words)?))),
                "EXPECT" => all.push(Command::Expect(Expect::read(words, self)?)),
                "REPEAT" if !is_inner => {
                    let (count, inner) = (words.number()?, self.commands(words, true)?);
                    let repeated =
                        std::iter::repeat_n(&inner, usize::min(count, MAX_COMMANDS + 1)).flatten();
                    all.extend(repeated.take(MAX_COMMANDS + 1).cloned());
                }
                "DEVICE_EXTENSION" if words.has("VK_EXT_depth_range_unrestricted") => {
                    return Err(words.unsupported("depths outside 0 to 1"));
                }
                // The emulator has every feature, and a device is asked for what the modules need.
                "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION"
                | "INSTANCE_EXTENSION" | "SET" | "CLEAR_STENCIL" => words.skip_line(),
                "COPY" | "STRUCT" | "VIRTUAL_FILE" | "ACCELERATION_STRUCTURE" | "DEBUG" => {
                    return Err(words.unsupported(format!("{word} commands")));
                }
                _ => return Err(words.unknown(word)),
            }
            if all.len() > MAX_COMMANDS || self.room() == 0 {
                return Err(words.wrong(format!(
                    "a script has at most {MAX_COMMANDS} commands, and 1 GiB of buffers"
                )));
            }
        }
        Ok(all)
    }

    fn clear(&mut self, words: &mut Words<'_>) -> Result<Command> {
        let pipeline = self.pipeline(words)?.clone();
        let texel = |binding: &super::pipeline::Binding| {
            let buffer = *binding.buffers.first()?;
            let layout = self.buffers[buffer].element.format?.layout()?;
            let value = if binding.slot == DEPTH_SLOT {
                [pipeline.clear_depth; 4]
            } else {
                pipeline.clear_color
            };
            let mut bytes = vec![0; layout.bytes as usize];
            wavedbg_texels::write_texel(layout, value.map(|it| it.to_bits().into()), &mut bytes);
            Some((buffer, bytes))
        };
        Ok(Command::Clear(pipeline.targets().filter_map(texel).collect()))
    }

    fn run(&mut self, words: &mut Words<'_>) -> Result<Run> {
        words.has("TIMED_EXECUTION");
        let mut pipeline = self.pipeline(words)?.clone();
        let stages: &[ShaderStage] = if pipeline.is_graphics {
            &[ShaderStage::Vertex, ShaderStage::Fragment]
        } else {
            &[ShaderStage::Compute]
        };
        if let Some(stage) =
            stages.iter().find(|&&stage| pipeline.shaders.iter().all(|it| it.stage != stage))
        {
            return Err(words.unsupported(format!("pipelines without a {} shader", stage.name())));
        }
        let groups = match pipeline.is_graphics {
            true => self.draw(words, &mut pipeline).map(|()| None)?,
            false => Some([words.number()?, words.number()?, words.number()?]),
        };
        let bound =
            pipeline.bindings.iter().flat_map(|it| &it.buffers).map(|&buffer| (buffer, None));
        Ok(Run { buffers: bound.collect(), pipeline, groups, expectations: Vec::new() })
    }

    fn draw(&mut self, words: &mut Words<'_>, pipeline: &mut Pipeline) -> Result<()> {
        let has_depth = pipeline.bindings.iter().any(|it| it.slot == DEPTH_SLOT);
        pipeline.draw.depth = (pipeline.tests_depth && has_depth)
            .then(|| pipeline.compare.unwrap_or(trace_format::Compare::Always));
        pipeline.draw.target = Some(Target { size: pipeline.size, format: None });
        match words.word()? {
            "DRAW_RECT" => self.rectangle(words, pipeline)?,
            "DRAW_ARRAY" => {
                words.need("AS")?;
                let draw = &mut pipeline.draw;
                draw.topology = Some(match words.word()? {
                    "TRIANGLE_LIST" => Topology::List,
                    "TRIANGLE_STRIP" => Topology::Strip,
                    "TRIANGLE_FAN" => Topology::Fan,
                    other => return Err(words.unsupported(format!("draws as {}", excerpt(other)))),
                });
                while let Some(word) = words.next() {
                    match word {
                        "INDEXED" => draw.indexed = true,
                        "START_IDX" => draw.first_vertex = Some(words.number()?),
                        "COUNT" => draw.vertex_count = Some(words.number()?),
                        "START_INSTANCE" => draw.first_instance = Some(words.number()?),
                        "INSTANCE_COUNT" => draw.instances = Some(words.number()?),
                        _ => return Err(words.unknown(word)),
                    }
                }
                // Amber adds that number to each index.
                if draw.indexed && draw.first_vertex.is_some_and(|first| first > 0) {
                    return Err(words.unsupported("indexed draws with a START_IDX"));
                }
            }
            other => return Err(words.unsupported(format!("{} commands", excerpt(other)))),
        }
        let (indexed, tests) = (pipeline.draw.indexed, pipeline.draw.depth.is_some());
        pipeline
            .bindings
            .retain(|it| (it.slot != INDEX_SLOT || indexed) && (it.slot != DEPTH_SLOT || tests));
        Ok(())
    }

    /// A rectangle in pixels becomes a strip of four positions at location 0.
    fn rectangle(&mut self, words: &mut Words<'_>, pipeline: &mut Pipeline) -> Result<()> {
        let given: [f32; 4] =
            [words.number_of("POS")?, words.number()?, words.number_of("SIZE")?, words.number()?];
        let [x, y, width, height] =
            [0, 1, 2, 3].map(|at| given[at] / pipeline.size[at % 2] as f32 * 2.0);
        let (x, y) = (x - 1.0, y - 1.0);
        let corners = [x, y + height, x, y, x + width, y + height, x + width, y];
        let format =
            TexelFormat::from_vulkan_name("R32G32_SFLOAT").expect("Vulkan has this format");
        self.buffers.push(Buffer {
            name: format!("the rectangle of line {}", words.line),
            element: Element::of_format(format).expect("it is not compressed"),
            contents: Arc::new(corners.iter().flat_map(|it| it.to_le_bytes()).collect()),
            size: 32,
            shape: None,
            mips: 1,
        });
        let attribute =
            Attribute { location: 0, format, offset: 0, stride: 8, per_instance: false };
        pipeline.set_attribute(self.buffers.len() - 1, attribute);
        (pipeline.draw.topology, pipeline.draw.vertex_count) = (Some(Topology::Strip), Some(4));
        Ok(())
    }
}

/// An expectation belongs to the last run before it, or else to the first.
pub fn read(text: &str, file: &str) -> Result<(Declared, Vec<Run>)> {
    let (mut words, mut declared) = (Words::new(text, file), Declared::default());
    if !text.trim_start().starts_with("#!amber") {
        return Err(wavedbg_frontend::FrontendError::unsupported(
            file,
            "scripts that do not begin with #!amber",
        ));
    }
    let commands = declared.commands(&mut words, false)?;
    let mut held: Vec<Held> = declared.buffers.iter().map(|it| Some(it.contents.clone())).collect();
    let (mut runs, mut early) = (Vec::<Run>::new(), Vec::new());
    let mut cleared = BTreeMap::new();
    for command in commands {
        match command {
            Command::Clear(texels) => {
                for (buffer, texel) in texels {
                    let count = declared.buffers[buffer].size as usize / texel.len();
                    let bytes = cleared
                        .entry((buffer, texel))
                        .or_insert_with_key(|(_, it)| Arc::new(it.repeat(count)));
                    held[buffer] = Some(bytes.clone());
                }
            }
            Command::Run(mut run) => {
                run.buffers.iter_mut().for_each(|(&buffer, own)| *own = held[buffer].take());
                run.expectations = std::mem::take(&mut early);
                runs.push(*run);
            }
            Command::Expect(mut expect) => {
                expect.operands().for_each(|operand| operand.held = held[operand.index].clone());
                let Some(run) = runs.last_mut() else {
                    early.push(expect);
                    continue;
                };
                for operand in expect.operands().filter(|operand| operand.held.is_none()) {
                    run.buffers.entry(operand.index).or_default();
                }
                run.expectations.push(expect);
            }
        }
    }
    if runs.is_empty() {
        return Err(wavedbg_frontend::FrontendError::unsupported(file, "scripts without a RUN"));
    }
    Ok((declared, runs))
}

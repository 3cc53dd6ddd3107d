//! A script's pipelines: their shaders, what is bound to them, and the state of their draws.

use trace_format::{
    ATTRIBUTE_SET, Attribute, Blend, BlendEquation, BlendFactor, BlendOp, Compare, DEPTH_SLOT,
    INDEX_SLOT, ImageKind, OUTPUT_SET, Sampler, ShaderStage,
};
use wavedbg_frontend::inputs::Slot;
use wavedbg_frontend::{DrawOptions, Result};

use super::buffers::{COMPARES, Element, SWITCH};
use super::script::{Declared, stage};
use super::words::Words;

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub is_graphics: bool,
    pub shaders: Vec<Attached>,
    pub bindings: Vec<Binding>,
    pub samplers: Vec<(Slot, Vec<Sampler>)>,
    pub push_constants: Option<usize>,
    pub size: [u32; 2],
    pub draw: DrawOptions,
    /// The depth test, whether or not an image is there for it.
    pub tests_depth: bool,
    pub compare: Option<Compare>,
    pub clear_color: [f32; 4],
    pub clear_depth: f32,
    pub wave_size: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Attached {
    /// Its position among the script's shaders.
    pub shader: usize,
    pub stage: ShaderStage,
    pub entry: String,
    pub specialization: Vec<(u32, u64)>,
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub slot: Slot,
    /// Positions among the script's buffers, one for each descriptor.
    pub buffers: Vec<usize>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Bytes,
    Texels,
    Image,
}

impl Pipeline {
    pub fn new(is_graphics: bool) -> Self {
        let draw =
            DrawOptions { keeps_depth: true, is_y_up: Some(false), ..DrawOptions::default() };
        Self { is_graphics, size: [250; 2], draw, clear_depth: 1.0, ..Self::default() }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(|it| it.slot.0 == OUTPUT_SET || it.slot == DEPTH_SLOT)
    }

    /// The commands of its block.
    pub fn read(mut self, words: &mut Words<'_>, declared: &mut Declared) -> Result<Self> {
        while let Some(word) = words.inner_command()? {
            match word {
                "ATTACH" => self.attach(words, declared)?,
                "BIND" => self.read_binding(words, declared)?,
                "VERTEX_DATA" => self.vertex_data(words, declared)?,
                "INDEX_DATA" => {
                    let buffer = declared.buffer(words)?;
                    if declared.buffers[buffer].element.scalar.bits() != 32 {
                        return Err(words.unsupported("indices of other than 32 bits"));
                    }
                    self.bind(INDEX_SLOT, vec![buffer], Usage::Bytes);
                }
                "FRAMEBUFFER_SIZE" => self.size = [words.number()?, words.number()?],
                "VIEWPORT" => {
                    let mut all = [
                        words.number()?,
                        words.number()?,
                        words.number_of("SIZE")?,
                        words.number()?,
                        0.0,
                        1.0,
                    ];
                    while words.peek().is_some() {
                        let at = words.choice(&[("MIN_DEPTH", 4), ("MAX_DEPTH", 5)])?;
                        all[at] = words.number()?;
                    }
                    self.draw.viewport = Some(all);
                }
                "DEPTH" => self.read_depth(words)?,
                "BLEND" => self.draw.blend = Some(blend(words)?),
                "SUBGROUP" => self.subgroup(words)?,
                "POLYGON_MODE" if words.has("fill") => {}
                "POLYGON_MODE" => return Err(words.unsupported("polygons that are not filled")),
                "STENCIL" => return Err(words.unsupported("stencil tests")),
                "PATCH_CONTROL_POINTS" => return Err(words.unsupported("patches")),
                "SHADER_OPTIMIZATION" => drop(words.list()?),
                "COMPILE_OPTIONS" | "SET" | "SHADER_GROUP" | "SHADER_BINDING_TABLE" | "FLAGS" => {
                    return Err(words.unsupported(format!("{word} commands")));
                }
                _ => return Err(words.unknown(word)),
            }
        }
        let [width, height] = self.size;
        for &buffer in self.targets().flat_map(|it| &it.buffers) {
            if declared.buffers[buffer].shape.is_none() {
                declared.buffers[buffer].take_shape(ImageKind::D2, [width, height, 1], words)?;
            }
        }
        let shapes = self
            .targets()
            .flat_map(|it| &it.buffers)
            .filter_map(|&it| declared.buffers[it].image());
        self.size = shapes
            .fold(self.size, |size, image| [0, 1].map(|axis| size[axis].min(image.size[axis])));
        Ok(self)
    }

    fn attach(&mut self, words: &mut Words<'_>, declared: &Declared) -> Result<()> {
        let shader = declared.shader(words)?;
        let (mut own, mut entry, mut specialization) =
            (declared.shaders[shader].stage, "main", Vec::new());
        while let Some(word) = words.next() {
            match word {
                "TYPE" => own = stage(words)?,
                "ENTRY_POINT" => entry = words.word()?,
                "SPECIALIZE" => {
                    let id = words.number()?;
                    words.need("AS")?;
                    let (element, value) = (Element::read(words)?, words.word()?);
                    specialization.push((id, element.bits(value, words)?));
                }
                _ => return Err(words.unknown(word)),
            }
        }
        let stage = own.ok_or_else(|| words.wrong("a shader of several stages needs a TYPE"))?;
        self.shaders.retain(|known| known.stage != stage);
        self.shaders.push(Attached { shader, stage, entry: entry.to_owned(), specialization });
        Ok(())
    }

    pub fn bind(&mut self, slot: Slot, buffers: Vec<usize>, usage: Usage) {
        self.bindings.retain(|known| known.slot != slot);
        self.bindings.push(Binding { slot, buffers, usage });
    }

    fn read_binding(&mut self, words: &mut Words<'_>, declared: &Declared) -> Result<()> {
        let slot = |words: &mut Words<'_>| match (
            words.number_of("DESCRIPTOR_SET")?,
            words.number_of("BINDING")?,
        ) {
            (set, _) if trace_format::is_draw_set(set) => Err(words.wrong("there is no such set")),
            slot => Ok(slot),
        };
        let (mut buffers, mut samplers) = (Vec::new(), Vec::new());
        let kinds = [
            ("BUFFER", true),
            ("BUFFER_ARRAY", true),
            ("SAMPLER", false),
            ("SAMPLER_ARRAY", false),
        ];
        if !words.choice(&kinds)? {
            while words.peek() != Some("DESCRIPTOR_SET") {
                samplers.push(declared.sampler(words)?);
            }
            self.samplers.push((slot(words)?, samplers));
            return Ok(());
        }
        while !words.has("AS") {
            buffers.push(declared.buffer(words)?);
        }
        let (slot, usage) = match words.word()? {
            "color" => ((OUTPUT_SET, words.number_of("LOCATION")?), Usage::Image),
            "depth_stencil" => (DEPTH_SLOT, Usage::Image),
            "push_constant" => {
                self.push_constants = buffers.pop();
                return Ok(());
            }
            "resolve" => return Err(words.unsupported("images with several samples")),
            "uniform" | "storage" | "uniform_dynamic" | "storage_dynamic" => {
                (slot(words)?, Usage::Bytes)
            }
            "uniform_texel_buffer" | "storage_texel_buffer" => (slot(words)?, Usage::Texels),
            "storage_image" | "sampled_image" => (slot(words)?, Usage::Image),
            "combined_image_sampler" => {
                words.need("SAMPLER")?;
                let (sampler, slot) = (declared.sampler(words)?, slot(words)?);
                self.samplers.push((slot, vec![sampler; buffers.len()]));
                (slot, Usage::Image)
            }
            word => return Err(words.unknown(word)),
        };
        while let Some(word) = words.next() {
            match word {
                "BASE_MIP_LEVEL" | "OFFSET" | "DESCRIPTOR_OFFSET" if words.has("0") => {}
                "0" => {}
                _ => return Err(words.unsupported("bindings of a part of a buffer or an image")),
            }
        }
        self.bind(slot, buffers, usage);
        Ok(())
    }

    fn vertex_data(&mut self, words: &mut Words<'_>, declared: &Declared) -> Result<()> {
        let (buffer, location) = (declared.buffer(words)?, words.number_of("LOCATION")?);
        let element = &declared.buffers[buffer].element;
        let (mut format, mut offset, mut stride, mut per_instance) =
            (element.format, 0, element.stride as u32, false);
        while let Some(word) = words.next() {
            match word {
                "RATE" => per_instance = words.choice(&[("vertex", false), ("instance", true)])?,
                "FORMAT" => format = Element::read(words)?.format,
                "OFFSET" => offset = words.number()?,
                "STRIDE" => stride = words.number()?,
                _ => return Err(words.unknown(word)),
            }
        }
        let format = format.ok_or_else(|| words.wrong("vertices need a format of texels"))?;
        self.set_attribute(buffer, Attribute { location, format, offset, stride, per_instance });
        Ok(())
    }

    pub fn set_attribute(&mut self, buffer: usize, attribute: Attribute) {
        self.draw.attributes.retain(|known| known.location != attribute.location);
        self.draw.attributes.push(attribute);
        self.bind((ATTRIBUTE_SET, attribute.location), vec![buffer], Usage::Bytes);
    }

    fn read_depth(&mut self, words: &mut Words<'_>) -> Result<()> {
        while let Some(word) = words.inner_command()? {
            match word {
                "TEST" => self.tests_depth = words.choice(SWITCH)?,
                "WRITE" => self.draw.keeps_depth = !words.choice(SWITCH)?,
                "COMPARE_OP" => self.compare = Some(words.choice(COMPARES)?),
                "CLAMP" if words.choice(SWITCH)? => return Err(words.unsupported("depth clamps")),
                "CLAMP" => {}
                // A script gives bounds, but has no word that turns them on.
                "BOUNDS" => words.skip_line(),
                "BIAS" => {
                    while let Some(word) = words.next() {
                        if word.parse::<f32>().is_ok_and(|number| number != 0.0) {
                            return Err(words.unsupported("depth biases"));
                        }
                    }
                }
                _ => return Err(words.unknown(word)),
            }
        }
        Ok(())
    }

    /// The emulator's waves are full, and of one size, unless the user asks for other ones.
    fn subgroup(&mut self, words: &mut Words<'_>) -> Result<()> {
        words.word()?;
        while let Some(word) = words.inner_command()? {
            match word {
                "FULLY_POPULATED" | "VARYING_SIZE" => drop(words.choice(SWITCH)?),
                "REQUIRED_SIZE" if words.has("MIN") || words.has("MAX") => {}
                "REQUIRED_SIZE" => self.wave_size = Some(words.number()?),
                _ => return Err(words.unknown(word)),
            }
        }
        Ok(())
    }
}

fn blend(words: &mut Words<'_>) -> Result<Blend> {
    use BlendFactor::*;
    let factors = [
        ("zero", Zero),
        ("one", One),
        ("src_color", SourceColor),
        ("one_minus_src_color", OneMinusSourceColor),
        ("dst_color", TargetColor),
        ("one_minus_dst_color", OneMinusTargetColor),
        ("src_alpha", SourceAlpha),
        ("one_minus_src_alpha", OneMinusSourceAlpha),
        ("dst_alpha", TargetAlpha),
        ("one_minus_dst_alpha", OneMinusTargetAlpha),
    ];
    let ops = [
        ("add", BlendOp::Add),
        ("subtract", BlendOp::Subtract),
        ("reverse_subtract", BlendOp::ReverseSubtract),
        ("min", BlendOp::Min),
        ("max", BlendOp::Max),
    ];
    let [mut color, mut alpha] = [BlendEquation { source: One, target: Zero, op: BlendOp::Add }; 2];
    while let Some(word) = words.inner_command()? {
        let own = if word.contains("ALPHA") { &mut alpha } else { &mut color };
        match word {
            "SRC_COLOR_FACTOR" | "SRC_ALPHA_FACTOR" => own.source = words.choice(&factors)?,
            "DST_COLOR_FACTOR" | "DST_ALPHA_FACTOR" => own.target = words.choice(&factors)?,
            "COLOR_OP" | "ALPHA_OP" => own.op = words.choice(&ops)?,
            _ => return Err(words.unknown(word)),
        }
    }
    Ok(Blend { color, alpha })
}

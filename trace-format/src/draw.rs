//! A draw: what a dispatch has beside its module when that is a vertex or a fragment shader.
//!
//! The vertices, the indices and the targets are views of buffers like any others, at descriptor
//! sets that no shader can have. A [`Group`] of a fragment shader is one *tile* of the target, and
//! the index of a thread names its pixel in the tile and its triangle.

use std::sync::Arc;

use crate::{
    Compare, Dispatch, FloatBits, Format, Group, ImageKind, ImageOp, ImageView, Language, SiteKind,
    SourceFile, TexelFormat,
};

/// The pixels along each side of a tile.
pub const TILE: u32 = 16;
/// The vertices of a group of a vertex shader.
pub const GROUP_VERTICES: u32 = 256;
/// The most vertices of a draw, over all its instances.
pub const MAX_VERTICES: u64 = (1 << 24) - 1;
/// The most pixels along each side of a draw.
pub const MAX_TARGET_SIDE: u32 = 16_384;

/// The set of a stage's outputs. A binding is the location of a target, or the position of one of the
/// outputs of a vertex shader that runs alone.
pub const OUTPUT_SET: u32 = u32::MAX;
/// The set of the vertex buffers. A binding is the location of an attribute.
pub const ATTRIBUTE_SET: u32 = u32::MAX - 1;
/// The set and the binding of the depth image.
pub const DEPTH_SLOT: (u32, u32) = (u32::MAX - 2, 0);
/// The set and the binding of the indices, which have 32 bits each.
pub const INDEX_SLOT: (u32, u32) = (u32::MAX - 2, 1);

/// Whether a set is one of a draw's own, and no descriptor set.
pub fn is_draw_set(set: u32) -> bool {
    set >= DEPTH_SLOT.0
}

/// What a shader is run for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ShaderStage {
    /// Workgroups.
    #[default]
    Compute,
    /// The vertices of a draw.
    Vertex,
    /// The pixels of a draw.
    Fragment,
}

impl ShaderStage {
    /// What it calls a [`Group`]: `workgroup` or `tile`.
    pub fn group_noun(self) -> &'static str {
        if self == Self::Fragment { "tile" } else { "workgroup" }
    }

    /// `compute`, `vertex` or `fragment`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Vertex => "vertex",
            Self::Fragment => "fragment",
        }
    }
}

/// The state of a draw.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    /// The stage before the dispatch's fragment shader. None if the dispatch's own module is a vertex
    /// shader, which then runs alone.
    pub vertex: Option<VertexShader>,
    /// How the vertex buffers are read.
    pub attributes: Vec<Attribute>,
    /// The first vertex, or the position of the first index.
    pub first_vertex: u32,
    /// The vertices of each instance.
    pub vertex_count: u32,
    /// The index of the first instance.
    pub first_instance: u32,
    /// How often the vertices are drawn.
    pub instance_count: u32,
    /// How the vertices form triangles.
    pub topology: Topology,
    /// The width and the height of the area that is drawn. No target is smaller.
    pub size: [u32; 2],
    /// Its x, y, width, height, and lowest and highest depth, as Vulkan has them.
    pub viewport: [FloatBits; 6],
    /// Whether triangles that face the front, and those that face the back, are dropped.
    pub culls: [bool; 2],
    /// Whether a triangle faces the front when its vertices run clockwise on the target.
    pub front_is_clockwise: bool,
    /// None if the draw has no depth image.
    pub depth: Option<DepthTest>,
    /// For every target of floats. None replaces what is there.
    pub blend: Option<Blend>,
}

impl Default for Draw {
    fn default() -> Self {
        Self {
            vertex: None,
            attributes: Vec::new(),
            first_vertex: 0,
            vertex_count: 3,
            first_instance: 0,
            instance_count: 1,
            topology: Topology::List,
            size: [TILE; 2],
            viewport: [0.0, 0.0, TILE as f32, TILE as f32, 0.0, 1.0].map(FloatBits::new),
            culls: [false; 2],
            front_is_clockwise: false,
            depth: None,
            blend: None,
        }
    }
}

/// The vertex shader of a draw. Its fields mean what those of a [`Dispatch`] do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VertexShader {
    /// The SPIR-V words.
    pub module: Arc<Vec<u32>>,
    /// The entry point's name.
    pub entry: String,
    /// The language that it was compiled from.
    pub language: Language,
    /// Its source files.
    pub sources: Vec<SourceFile>,
    /// Its specialization constants.
    pub specialization: Vec<(u32, u64)>,
}

/// How one input of the vertex shader lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// The input's location.
    pub location: u32,
    /// The format of one value.
    pub format: TexelFormat,
    /// The bytes of the view before the first value.
    pub offset: u32,
    /// The bytes from one value to the next.
    pub stride: u32,
    /// Whether each instance has a value, and not each vertex.
    pub per_instance: bool,
}

/// How vertices form triangles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Topology {
    /// Each three make one.
    #[default]
    List,
    /// Each makes one with the two before it.
    Strip,
    /// Each makes one with the one before it and the first.
    Fan,
}

/// The depth test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthTest {
    /// When a pixel's depth, on the left, passes against the image's.
    pub compare: Compare,
    /// Whether a depth that passes is stored.
    pub writes: bool,
}

/// How a shader's output joins what the target holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blend {
    /// For red, green and blue.
    pub color: BlendEquation,
    /// For alpha.
    pub alpha: BlendEquation,
}

/// `op(source × output, target × what is there)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlendEquation {
    /// The factor of the shader's output.
    pub source: BlendFactor,
    /// The factor of what the target holds.
    pub target: BlendFactor,
    /// How the two products join.
    pub op: BlendOp,
}

/// The factors of a blend, in Vulkan's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BlendFactor {
    Zero,
    One,
    SourceColor,
    OneMinusSourceColor,
    TargetColor,
    OneMinusTargetColor,
    SourceAlpha,
    OneMinusSourceAlpha,
    TargetAlpha,
    OneMinusTargetAlpha,
}

/// The operations of a blend, in Vulkan's order. `Min` and `Max` take no factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BlendOp {
    Add,
    Subtract,
    ReverseSubtract,
    Min,
    Max,
}

/// One run of a fragment shader: a pixel of a triangle. It prints as `pixel 3,4`, and from the second
/// triangle on as `pixel 3,4 of triangle 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// From the left.
    pub x: u32,
    /// From the top.
    pub y: u32,
    /// The triangle, counted from 0 through all instances.
    pub triangle: u32,
}

impl Fragment {
    /// That of a thread of a tile.
    pub fn of(tile: Group, thread: u32) -> Self {
        let [x, y, triangle] = tile.thread(thread, [TILE, TILE, 1]);
        Self { x, y, triangle }
    }

    /// Its tile.
    pub fn tile(self) -> Group {
        Group::Workgroup([self.x / TILE, self.y / TILE, 0])
    }

    /// The index of its thread in that tile.
    pub fn thread(self) -> u32 {
        (self.triangle.wrapping_mul(TILE) + self.y % TILE).wrapping_mul(TILE) + self.x % TILE
    }
}

impl std::fmt::Display for Fragment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "pixel {},{}", self.x, self.y)?;
        if self.triangle > 0 { write!(f, " of triangle {}", self.triangle) } else { Ok(()) }
    }
}

impl SiteKind {
    /// Whether helpers pass it without effect, and so are not in its mask.
    pub fn leaves_helpers_out(&self) -> bool {
        matches!(self, Self::Store | Self::Atomic(_) | Self::Print(_) | Self::Image(ImageOp::Write))
    }
}

impl Draw {
    /// Its last stage.
    pub fn stage(&self) -> ShaderStage {
        if self.vertex.is_some() { ShaderStage::Fragment } else { ShaderStage::Vertex }
    }

    /// `2 triangles on 16x16 pixels`, or `3 vertices`.
    pub fn outline(&self) -> String {
        let (count, nouns) = match self.vertex {
            Some(_) => (self.triangle_count(), ["triangle", "triangles"]),
            None => (self.vertex_count, ["vertex", "vertices"]),
        };
        let count = u64::from(count) * u64::from(self.instance_count);
        let area =
            self.vertex.as_ref().map(|_| format!(" on {}x{} pixels", self.size[0], self.size[1]));
        format!("{count} {}{}", nouns[usize::from(count != 1)], area.unwrap_or_default())
    }

    /// The triangles of each instance.
    pub fn triangle_count(&self) -> u32 {
        match self.topology {
            Topology::List => self.vertex_count / 3,
            Topology::Strip | Topology::Fan => self.vertex_count.saturating_sub(2),
        }
    }

    /// The vertices of a triangle, counted within its instance. The first gives the flat inputs.
    pub fn corners(&self, triangle: u32) -> [u32; 3] {
        match self.topology {
            Topology::List => [0, 1, 2].map(|corner| 3 * triangle + corner),
            Topology::Strip => [0, 1 + triangle % 2, 2 - triangle % 2].map(|it| triangle + it),
            Topology::Fan => [triangle + 1, triangle + 2, 0],
        }
    }

    /// The groups along each axis: tiles, or else runs of vertices, and instances along Z.
    pub fn groups(&self) -> [u32; 3] {
        match self.vertex {
            Some(_) => [self.size[0].div_ceil(TILE), self.size[1].div_ceil(TILE), 1],
            None => [self.vertex_count.div_ceil(GROUP_VERTICES), 1, self.instance_count],
        }
    }
}

impl Dispatch {
    /// The stage of its own module.
    pub fn stage(&self) -> ShaderStage {
        self.draw.as_ref().map(Draw::stage).unwrap_or_default()
    }

    /// Its vertex shader as a dispatch that runs alone, with the same resources and no outputs.
    pub fn vertex_stage(&self) -> Option<Self> {
        let mut alone = self.clone();
        let draw = alone.draw.as_mut()?;
        let VertexShader { module, entry, language, sources, specialization } =
            draw.vertex.take()?;
        let (groups, sources) = (draw.groups(), sources.into_iter().collect());
        alone.bindings.retain(|slot| slot.set != OUTPUT_SET);
        Some(Self { module, entry, language, sources, specialization, groups, ..alone })
    }

    /// The image at a set and binding of a draw, such as a target.
    pub fn attachment(&self, (set, binding): (u32, u32)) -> Option<ImageView> {
        self.views(set, binding).next()?.format.image()
    }

    /// The bytes of the view at a set and binding before the run, without the zeros at their end,
    /// and the length of the view.
    pub fn bytes_at(&self, (set, binding): (u32, u32)) -> Option<(&[u8], u32)> {
        let slot = self.bindings.iter().find(|it| (it.set, it.binding) == (set, binding))?;
        let (view, buffer) = (self.views(set, binding).next()?, slot.views.first()?.buffer);
        let all = self.buffers[buffer].contents.as_deref().map_or(&[][..], Vec::as_slice);
        let range = view.bytes();
        let own = all.get(range.start as usize..all.len().min(range.end as usize));
        Some((own.unwrap_or_default(), view.len))
    }

    /// What gives the index of each vertex of an instance.
    pub fn vertex_indices(&self) -> impl Fn(u32) -> u32 {
        let first = self.draw.as_ref().map_or(0, |draw| draw.first_vertex);
        let indices = self.bytes_at(INDEX_SLOT);
        move |vertex| {
            let at = first.wrapping_add(vertex);
            let Some((bytes, _)) = indices else { return at };
            let mut own = bytes.iter().copied().skip(at as usize * 4);
            u32::from_le_bytes([(); 4].map(|()| own.next().unwrap_or(0)))
        }
    }

    /// Says why its draw cannot run on any back end, if it has such a draw.
    pub fn check_draw(&self) -> Result<(), String> {
        let Some(draw) = &self.draw else { return Ok(()) };
        if u64::from(draw.vertex_count) * u64::from(draw.instance_count) > MAX_VERTICES {
            return Err(format!("a draw has at most {MAX_VERTICES} vertices in all its instances"));
        } else if draw.size.iter().any(|side| !(1..=MAX_TARGET_SIDE).contains(side)) {
            return Err(format!("a target has 1 to {MAX_TARGET_SIDE} pixels a side"));
        } else if self.groups != draw.groups() {
            return Err("the groups of the dispatch are not those of its draw".to_owned());
        }
        let [x, y, width, height, near, far] = draw.viewport.map(FloatBits::get);
        let is_near = |it: f32| it.abs() < 2.0 * MAX_TARGET_SIDE as f32;
        if !([x, y, x + width, y + height].into_iter().all(is_near)
            && (width > 0.0 && height != 0.0)
            && [near, far].iter().all(|depth| (0.0..=1.0).contains(depth)))
        {
            return Err("a viewport has a positive width and a height, lies within 32767 pixels of the corner, and has depths from 0 to 1".to_owned());
        }
        self.check_vertices(draw).and_then(|()| self.check_targets(draw))
    }

    fn name_at(&self, slot: (u32, u32)) -> &str {
        let own = self.bindings.iter().find(|it| (it.set, it.binding) == slot);
        let buffer = own.and_then(|it| self.buffers.get(it.views.first()?.buffer));
        buffer.map_or("", |buffer| &buffer.name)
    }

    fn check_vertices(&self, draw: &Draw) -> Result<(), String> {
        let end = u64::from(draw.first_vertex) + u64::from(draw.vertex_count);
        if let Some((_, len)) = self.bytes_at(INDEX_SLOT).filter(|it| u64::from(it.1 / 4) < end) {
            let name = self.name_at(INDEX_SLOT);
            return Err(format!("the draw needs {end} indices, but `{name}` holds {}", len / 4));
        }
        let vertex = (0..draw.vertex_count).map(self.vertex_indices()).max();
        let instance = draw.instance_count.checked_sub(1);
        let instance = instance.map(|last| last.saturating_add(draw.first_instance));
        for attribute in &draw.attributes {
            let slot = (ATTRIBUTE_SET, attribute.location);
            let layout = attribute.format.layout().filter(|it| it.compression.is_none());
            let (Some(layout), Some((_, len))) = (layout, self.bytes_at(slot)) else {
                return Err(format!("attribute {} has no buffer, or no format", slot.1));
            };
            let (noun, last) =
                if attribute.per_instance { ("instance", instance) } else { ("vertex", vertex) };
            let end = |last: u32| {
                u64::from(attribute.offset)
                    + u64::from(last) * u64::from(attribute.stride)
                    + u64::from(layout.bytes)
            };
            if let Some(last) = last.filter(|&last| end(last) > u64::from(len)) {
                let name = self.name_at(slot);
                return Err(format!(
                    "the draw reads {noun} {last}, which is past the end of `{name}`"
                ));
            }
        }
        Ok(())
    }

    fn check_targets(&self, draw: &Draw) -> Result<(), String> {
        if draw.vertex.is_none() {
            return Ok(());
        } else if draw.depth.is_some() && self.attachment(DEPTH_SLOT).is_none() {
            return Err("the draw has a depth test, but no depth image".to_owned());
        }
        let is_target = |slot: &&crate::Binding| {
            slot.set == OUTPUT_SET || (slot.set, slot.binding) == DEPTH_SLOT
        };
        for slot in self.bindings.iter().filter(is_target) {
            let place = (slot.set, slot.binding);
            let name = self.name_at(place);
            let (Some(view), [own]) = (self.attachment(place), &slot.views[..]) else {
                return Err(format!("`{name}` is a target, and so must be one image"));
            };
            let layout = view.image.format.layout().filter(|it| it.compression.is_none());
            let [width, height, _] = view.mip_size(0);
            let meets = |other: &crate::BufferView| match other.format {
                _ if other.buffer != own.buffer => false,
                Format::Image(other) => {
                    (other.first_mip..other.first_mip + other.mips).contains(&view.first_mip)
                        && (other.first_layer..other.first_layer + other.layers)
                            .contains(&view.first_layer)
                }
                _ => true,
            };
            let uses = self.bindings.iter().flat_map(|it| &it.views).filter(|it| meets(it));
            let problem = match layout {
                _ if view.image.samples > 1 => {
                    "has several samples, and multisampling is not supported".to_owned()
                }
                _ if view.kind != ImageKind::D2 => "must be a 2-D image".to_owned(),
                None => "has a format that cannot be drawn to".to_owned(),
                Some(layout) if layout.depth != (place == DEPTH_SLOT) => match layout.depth {
                    true => "has a format of depths, and so cannot take a colour".to_owned(),
                    false => "must have a format of depths, such as d32f".to_owned(),
                },
                _ if width < draw.size[0] || height < draw.size[1] => format!(
                    "has {width}x{height} pixels, but the draw has {}x{}",
                    draw.size[0], draw.size[1]
                ),
                _ if uses.count() > 1 => "is bound in another place too".to_owned(),
                _ => continue,
            };
            return Err(format!("the target `{name}` {problem}"));
        }
        Ok(())
    }
}

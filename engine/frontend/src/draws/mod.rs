//! Draws. The targets, the attributes, the indices and the depth image join the variables of the
//! shaders, so that every option and every job fills, binds, saves and judges them by name.

mod options;
mod variables;

use std::sync::Arc;

use trace_format::{
    ATTRIBUTE_SET, Attribute, Compare, DEPTH_SLOT, DepthTest, Draw, FloatBits, Format, INDEX_SLOT,
    Image, ImageKind, Language, OUTPUT_SET, Scalar, ShaderStage, TILE, Texel, TexelFormat,
    VertexShader,
};
use wavedbg_spirv::{Passed, Port, Ports, passthrough};

pub use options::{DrawOptions, Target};
pub(crate) use variables::add_variables;

use crate::error::{FrontendError, Result};
use crate::inputs::{Allocation, Inputs};
use crate::text::suggestion;
use crate::{Task, View};

/// The stages of a compiled draw.
#[derive(Clone, Debug)]
pub(crate) struct Stages {
    pub stage: ShaderStage,
    pub options: DrawOptions,
    /// Those of the dispatch's own module.
    pub ports: Ports,
    /// The user's vertex shader, with its ports.
    pub vertex: Option<(VertexShader, Ports)>,
    pub is_y_up: bool,
}

/// A vertex buffer that the shaders can take.
pub(crate) struct Slot {
    pub location: u32,
    pub name: String,
    pub texel: Texel,
    /// Whether the vertex shader has it as an input whether or not anything fills it.
    pub is_needed: bool,
    pub is_used: bool,
}

impl Stages {
    pub fn new(
        stage: ShaderStage,
        language: Language,
        options: &DrawOptions,
        ports: Ports,
        vertex: Option<(VertexShader, Ports)>,
    ) -> Self {
        let language = vertex.as_ref().map_or(language, |(shader, _)| shader.language);
        let is_y_up =
            options.is_y_up.unwrap_or(matches!(language, Language::Hlsl | Language::Wgsl));
        Self { stage, options: options.clone(), ports, vertex, is_y_up }
    }

    /// By their locations. The built-in vertex shader takes a position, and then any of the fragment shader's inputs.
    pub fn slots(&self) -> Vec<Slot> {
        let slot = |port: &Port, location, is_needed| Slot {
            location,
            name: port.name.clone(),
            texel: Texel { scalar: port.wide_scalar(), channels: port.count as u8 },
            is_needed,
            is_used: port.is_used,
        };
        let own = match (&self.vertex, self.stage) {
            (Some((_, ports)), _) => ports,
            (None, ShaderStage::Vertex) => &self.ports,
            (None, _) => {
                let (name, texel) =
                    ("position".to_owned(), Texel { scalar: Scalar::Float(32), channels: 4 });
                let position = Slot { location: 0, name, texel, is_needed: true, is_used: true };
                let passed = self.passed().map(|(location, port)| slot(port, location, false));
                return [position].into_iter().chain(passed).collect();
            }
        };
        let located = own.inputs.iter().filter_map(|port| Some(slot(port, port.location()?, true)));
        let mut slots: Vec<_> = located.collect();
        slots.sort_by_key(|slot| slot.location);
        slots
    }

    /// The fragment shader's inputs, each with the location at which the built-in shader takes it.
    fn passed(&self) -> impl Iterator<Item = (u32, &Port)> {
        (1..).zip(self.ports.inputs.iter().filter(|port| port.location().is_some()))
    }

    /// The threads along each axis, for the resources that nothing gives a size.
    pub fn threads(&self) -> [u64; 3] {
        let DrawOptions { target, vertex_count, instances, .. } = self.options;
        let [x, y] = match self.stage {
            ShaderStage::Vertex => [vertex_count.unwrap_or(3), instances.unwrap_or(1)],
            _ => target.map_or([TILE; 2], |target| target.size),
        };
        [x.into(), y.into(), 1]
    }

    /// Gives each target that has no image yet a cleared one.
    pub fn clear_targets(&self, inputs: &mut Inputs<'_>) -> Result<()> {
        let (interface, [width, height, _]) = (inputs.interface, self.threads());
        for variable in
            interface.buffers().filter(|it| it.slot.0 == OUTPUT_SET || it.slot == DEPTH_SLOT)
        {
            if inputs.at(variable.slot, 0).is_some() {
                continue;
            }
            let name = variable.name().to_owned();
            let Some(wanted) = variable.view.wanted else {
                let size = inputs.default_size(variable);
                let buffer = inputs.allocate(Allocation::new(
                    name,
                    size,
                    Vec::new(),
                    variable.view.clone(),
                ))?;
                inputs.bind(variable.slot, 0, buffer)?;
                continue;
            };
            let asked = self.options.target.and_then(|it| it.format).filter(|_| !wanted.ty.depth);
            let wrong = |problem| FrontendError::input(format!("the target `{name}`"), problem);
            asked.map_or(Ok(()), |format| wanted.check(format)).map_err(wrong)?;
            let size = [width as u32, height as u32, 1];
            let image = Image::new(asked.unwrap_or(wanted.format()), ImageKind::D2, size);
            image.check().map_err(wrong)?;
            let is_reversed =
                matches!(self.options.depth, Some(Compare::Greater | Compare::GreaterOrEqual));
            let far = if wanted.ty.depth && !is_reversed { width * height } else { 0 };
            let contents = 1f32.to_le_bytes().repeat(far as usize);
            let buffer = inputs.allocate(Allocation::of_image(name, image, contents))?;
            inputs.bind(variable.slot, 0, buffer)?;
        }
        Ok(())
    }

    /// Fills the attributes that nothing has, and gives the draw all but its counts and its area.
    pub fn draw(&self, inputs: &mut Inputs<'_>) -> Result<Draw> {
        let (options, slots) = (&self.options, self.slots());
        if let Some(stored) = &options.stored {
            return Ok(Draw::clone(stored));
        }
        let is_bound =
            |inputs: &Inputs<'_>, location| inputs.at((ATTRIBUTE_SET, location), 0).is_some();
        let has_vertices =
            options.indexed || slots.iter().any(|it| it.is_needed && is_bound(inputs, it.location));
        let mut per_instance = Vec::new();
        for name in &options.per_instance {
            let all = || inputs.interface.buffers().filter(|it| it.slot.0 == ATTRIBUTE_SET);
            let found = all().find(|variable| variable.names.contains(name)).ok_or_else(|| {
                let advice = suggestion(name, &all().map(|it| it.name()).collect::<Vec<_>>());
                FrontendError::input(
                    format!("--per-instance {name}"),
                    format!("there is no such attribute{advice}"),
                )
            });
            per_instance.push(found?.slot.1);
        }
        let (mut attributes, mut unfilled) = (Vec::new(), Vec::new());
        for (index, slot) in slots.iter().enumerate() {
            let (location, format) = (slot.location, TexelFormat::of_plain(slot.texel));
            let format =
                format.ok_or_else(|| FrontendError::input(&slot.name, "it has no format"))?;
            let (stride, per_instance) =
                (4 * u32::from(slot.texel.channels), per_instance.contains(&location));
            let mut attribute = Attribute { location, format, offset: 0, stride, per_instance };
            if is_bound(inputs, location) {
                attribute = *options
                    .attributes
                    .iter()
                    .find(|it| it.location == location)
                    .unwrap_or(&attribute);
            } else if slot.is_needed {
                let spans = !has_vertices && slot.texel.scalar.is_float() && !per_instance;
                let contents = if spans { self.spanning(slot, index == 0) } else { Vec::new() };
                let view = View::packed(slot.texel.scalar, slot.texel.channels.into());
                let buffer = inputs.allocate(Allocation::new(
                    slot.name.clone(),
                    3 * u64::from(stride),
                    contents,
                    view,
                ))?;
                inputs.bind((ATTRIBUTE_SET, location), 0, buffer)?;
                attribute.stride *= u32::from(spans);
                let is_own = self.vertex.is_some() || self.stage == ShaderStage::Vertex;
                unfilled.extend((slot.is_used && is_own).then(|| format!("`{}`", slot.name)));
            } else {
                let mut all = inputs.interface.buffers();
                let variable = all.find(|it| it.slot == (ATTRIBUTE_SET, location) && slot.is_used);
                unfilled.extend(variable.map(|it| format!("`{}`", it.name())));
                continue;
            }
            attributes.push(attribute);
        }
        if !unfilled.is_empty() {
            let is_zero =
                has_vertices && (self.vertex.is_some() || self.stage == ShaderStage::Vertex);
            let (what, options) = if is_zero {
                ("all vertices have zeros there", "--buffer")
            } else {
                (
                    "floats there span the target, and integers are zero",
                    "--buffer, --vertex and --vertex-entry",
                )
            };
            inputs
                .notices
                .push(format!("nothing fills {}, so {what}; see {options}", unfilled.join(", ")));
        }
        Ok(Draw {
            vertex: self.vertex_shader(&attributes)?,
            attributes,
            first_vertex: options.first_vertex.unwrap_or(0),
            first_instance: options.first_instance.unwrap_or(0),
            instance_count: options.instances.unwrap_or(1),
            topology: options.topology.unwrap_or_default(),
            culls: options.culls.unwrap_or_default(),
            front_is_clockwise: options.front_is_clockwise.unwrap_or(false),
            depth: options.depth.map(|compare| DepthTest { compare, writes: !options.keeps_depth }),
            blend: options.blend,
            ..Draw::default()
        })
    }

    /// The three vertices of a triangle that covers the target and faces the front: its positions,
    /// or else the places on the target.
    fn spanning(&self, slot: &Slot, is_position: bool) -> Vec<u8> {
        let down = if self.is_y_up { -1.0 } else { 1.0 };
        let vertices = [[0f32, 0.0], [0.0, 2.0], [2.0, 0.0]].map(|[u, v]| match is_position {
            true => [2.0 * u - 1.0, (2.0 * v - 1.0) * down, 0.0, 1.0],
            false => [u, v, 0.0, 1.0],
        });
        let floats = vertices.iter().flat_map(|all| all.iter().take(slot.texel.channels.into()));
        floats.flat_map(|float| float.to_le_bytes()).collect()
    }

    fn vertex_shader(&self, attributes: &[Attribute]) -> Result<Option<VertexShader>> {
        if self.vertex.is_some() || self.stage == ShaderStage::Vertex {
            return Ok(self.vertex.as_ref().map(|(shader, _)| shader.clone()));
        }
        let passed = |(location, port)| Passed {
            port,
            attribute: attributes.iter().any(|it| it.location == location).then_some(location),
        };
        let module = passthrough(&self.passed().map(passed).collect::<Vec<_>>(), self.is_y_up)?;
        let (module, entry) = (Arc::new(module.to_words()), "main".to_owned());
        Ok(Some(VertexShader { module, entry, ..VertexShader::default() }))
    }
}

impl Task {
    /// Gives a draw its counts and its area, once its buffers have their sizes.
    pub(crate) fn settle_draw(&mut self) -> Result<()> {
        let (Some(stages), Some(mut draw)) = (self.stages.take(), self.dispatch.draw.clone())
        else {
            return Ok(());
        };
        let (options, wrong) =
            (&stages.options, |problem| FrontendError::input("it cannot be drawn", problem));
        if options.stored.is_none() {
            draw.vertex_count = match options.vertex_count {
                Some(count) => count,
                None => self.vertices_held(&draw).map_err(wrong)?,
            };
            draw.size =
                options.target.map_or_else(|| self.area().map_err(wrong), |it| Ok(it.size))?;
            let [width, height] = draw.size.map(|side| side as f32);
            let whole = match stages.is_y_up {
                true => [0.0, height, width, -height, 0.0, 1.0],
                false => [0.0, 0.0, width, height, 0.0, 1.0],
            };
            draw.viewport = options.viewport.unwrap_or(whole).map(FloatBits::new);
        }
        let count = u64::from(draw.vertex_count) * u64::from(draw.instance_count);
        let outputs = self.dispatch.bindings.iter().filter(|slot| slot.set == OUTPUT_SET);
        for view in outputs.flat_map(|slot| &slot.views).filter(|view| view.format == Format::Bytes)
        {
            let (buffer, size) =
                (&mut self.dispatch.buffers[view.buffer], self.views[view.buffer].size(count));
            let is_bare = self.expectations.is_empty()
                && buffer.contents.as_ref().is_some_and(|it| it.is_empty());
            buffer.size = if is_bare { size } else { size.max(buffer.size) };
        }
        (self.dispatch.groups, self.dispatch.draw) = (draw.groups(), Some(draw));
        self.dispatch.check_draw().map_err(wrong)
    }

    /// As many as there are indices, or else values of each attribute.
    fn vertices_held(&self, draw: &Draw) -> std::result::Result<u32, String> {
        let len = |slot| self.dispatch.bytes_at(slot).map(|(_, len)| len);
        let held = |it: &Attribute| {
            let (room, own) = (len((ATTRIBUTE_SET, it.location))?, it.format.layout()?.bytes);
            Some(
                room.checked_sub(it.offset.saturating_add(own))
                    .map_or(0, |rest| rest / it.stride + 1),
            )
        };
        let varying = draw.attributes.iter().filter(|it| it.stride > 0 && !it.per_instance);
        let counts: Vec<u32> = varying.filter_map(held).collect();
        let count = match (len(INDEX_SLOT), counts.iter().min(), counts.iter().max()) {
            (Some(bytes), ..) => bytes / 4,
            (None, Some(least), Some(most)) if least != most => {
                return Err(format!(
                    "its attributes hold from {least} to {most} vertices; give each the same number, or choose one with --vertex-count"
                ));
            }
            (None, count, _) => count.copied().unwrap_or(3),
        };
        Ok(count.saturating_sub(draw.first_vertex))
    }

    /// The size that all the targets have.
    fn area(&self) -> std::result::Result<[u32; 2], String> {
        let slots = self.dispatch.bindings.iter().map(|slot| (slot.set, slot.binding));
        let targets = slots.filter(|slot| slot.0 == OUTPUT_SET || *slot == DEPTH_SLOT);
        let sizes =
            targets.filter_map(|slot| self.dispatch.attachment(slot)).map(|it| it.mip_size(0));
        let mut sizes = sizes.map(|[width, height, _]| [width, height]);
        let first = sizes.next().unwrap_or([TILE; 2]);
        match sizes.find(|size| *size != first) {
            Some([width, height]) => Err(format!(
                "its targets have {}x{} and {width}x{height} pixels; give the size of all with --target",
                first[0], first[1]
            )),
            None => Ok(first),
        }
    }
}

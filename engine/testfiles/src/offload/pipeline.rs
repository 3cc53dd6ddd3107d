//! A pipeline file as inputs and expectations.

use std::sync::Arc;

use trace_format::{
    ATTRIBUTE_SET, BufferId, ImageKind, MAX_BUFFER_BYTES, OUTPUT_SET, Scalar, Texel,
};
use wavedbg_frontend::judge::{Comparison, Expectations, Impossible, Rule};
use wavedbg_frontend::{DrawOptions, FrontendError, Result};
use wavedbg_frontend::{View, numbers};

use super::dump::{Dump, Entry};
use super::images;
use super::rules::{Bound, FloatRule};
use super::schema::{self, DenormMode, Document, RuleName, StageName};
use crate::filecheck::Checks;
use wavedbg_frontend::inputs::{
    Allocation, Block, Class, Inputs, MAX_DESCRIPTORS, Slot, Variable, check_memory, too_large,
};

#[derive(Debug)]
pub struct Pipeline {
    document: Document,
    /// Names it in errors.
    file: String,
}

impl Pipeline {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let document =
            Document::parse(text).map_err(|problem| FrontendError::input(file, problem))?;
        let pipeline = Self { document, file: file.to_owned() };
        match pipeline.foreign_feature() {
            Some(what) => Err(FrontendError::unsupported(file, what)),
            None => Ok(pipeline),
        }
    }

    fn foreign_feature(&self) -> Option<&'static str> {
        let stages = &self.document.shaders;
        let Document {
            bindings,
            ray_tracing_pipeline_config,
            hit_groups,
            shader_binding_table,
            ..
        } = &self.document;
        let is_other = |shader: &schema::Stage| {
            !matches!(
                shader.stage,
                None | Some(StageName::Compute | StageName::Vertex | StageName::Pixel)
            )
        };
        if stages.iter().any(is_other)
            || ray_tracing_pipeline_config.or(*hit_groups).or(*shader_binding_table).is_some()
        {
            return Some("stages other than compute, vertex and pixel");
        } else if stages.len() > 1 + usize::from(bindings.is_some()) {
            return Some("pipelines of several shaders and no Bindings");
        } else if bindings.as_ref().is_some_and(|it| {
            it.patch_control_points.is_some()
                || it.topology.as_ref().is_some_and(|it| it != "TriangleList")
        }) {
            return Some("topologies other than TriangleList");
        }
        let of_resource = |resource: &schema::Resource| match &*resource.kind {
            "AccelerationStructure" => Some("ray tracing queries"),
            _ => resource.tiles_mapped.map(|_| "sparse resources"),
        };
        let root_signature = self.document.runtime_settings.map(|_| "DirectX root signatures");
        self.resources()
            .find_map(|(_, resource)| of_resource(resource))
            .or(root_signature)
            .or(self.document.acceleration_structures.map(|_| "ray tracing queries"))
    }

    fn resources(&self) -> impl Iterator<Item = (u32, &schema::Resource)> {
        let sets = (0..).zip(&self.document.descriptor_sets);
        sets.flat_map(|(index, set)| set.resources.iter().map(move |resource| (index, resource)))
    }

    fn wrong(&self, problem: impl ToString) -> FrontendError {
        FrontendError::input(&self.file, problem)
    }

    /// That of the vertex shader, or else of the other one.
    pub fn entry(&self, is_vertex: bool) -> Option<String> {
        let mut all = self.document.shaders.iter();
        all.find(|it| (it.stage == Some(StageName::Vertex)) == is_vertex)?.entry.clone()
    }

    /// The options of its draw, under those that the user has `given`.
    pub fn draw(&self, given: &DrawOptions) -> Result<DrawOptions> {
        let Some(bindings) = &self.document.bindings else { return Ok(given.clone()) };
        super::draws::options(&self.document, bindings, given)
            .map_err(|problem| self.wrong(problem))
    }

    fn bind_draw(&self, inputs: &mut Inputs<'_>, entries: &mut [Entry]) -> Result<()> {
        let Some(bindings) = &self.document.bindings else { return Ok(()) };
        if let Some(name) = &bindings.vertex_buffer {
            let entry = &mut entries[self.position(entries, name)?];
            for slot in (0..bindings.vertex_attributes.len() as u32).map(|at| (ATTRIBUTE_SET, at)) {
                if inputs.interface.main_variable(slot).is_some() {
                    bind_entry(inputs, entry, slot, 0)?;
                }
            }
        }
        if inputs.interface.main_variable((OUTPUT_SET, 0)).is_some() {
            let entry = &mut entries[self.position(entries, &bindings.render_target)?];
            bind_entry(inputs, entry, (OUTPUT_SET, 0), 0)?;
            self.make_images(inputs, entry)?;
        }
        Ok(())
    }

    pub fn groups(&self) -> Option<[u32; 3]> {
        let older = || self.document.shaders.first()?.dispatch_size;
        self.document.dispatch_parameters.dispatch_group_count.or_else(older)
    }

    /// Whether it names Vulkan bindings, which are then taken as they are.
    pub fn gives_bindings(&self) -> bool {
        self.resources().any(|(_, resource)| resource.vulkan_binding.is_some())
    }

    pub fn has_results(&self) -> bool {
        !self.document.results.is_empty()
    }

    pub fn specialization(&self) -> Result<Vec<(u32, u64)>> {
        let mut values = Vec::new();
        for constant in
            self.document.shaders.iter().flat_map(|shader| &shader.specialization_constants)
        {
            if values.iter().any(|(id, _)| *id == constant.id) {
                return Err(self.wrong(format!("ConstantID {} is given twice", constant.id)));
            }
            let bits =
                constant.r#type.parse(&constant.value).map_err(|problem| self.wrong(problem))?;
            values.push((constant.id, bits));
        }
        Ok(values)
    }

    /// Binds the buffers, and gives the results, and the `checks` on its dump, as expectations.
    pub fn apply(&self, inputs: &mut Inputs<'_>, checks: Arc<[Checks]>) -> Result<Expectations> {
        let mut entries = Vec::new();
        for buffer in &self.document.buffers {
            let (scalar, channels) = (buffer.format.scalar(), buffer.channels.unwrap_or(1));
            if !(1..=4).contains(&channels) {
                return Err(self.wrong(format!("`{}` must have 1 to 4 Channels", buffer.name)));
            }
            if entries.iter().any(|entry: &Entry| entry.name == buffer.name) {
                return Err(self.wrong(format!("two Buffers have the Name `{}`", buffer.name)));
            }
            entries.push(Entry {
                name: buffer.name.clone(),
                format: buffer.format,
                texel: Texel { scalar, channels },
                stride: buffer.stride.unwrap_or(0),
                shape: buffer.output_props,
                initial: self.contents(buffer)?,
                buffers: Vec::new(),
                counters: Vec::new(),
            });
        }
        for (set, resource) in self.resources() {
            if matches!(&*resource.kind, "Sampler" | "SampledTexture2D") {
                let found = self.document.samplers.iter().find(|it| it.name == resource.name);
                let missing = || self.wrong(format!("`{}` is none of its Samplers", resource.name));
                let sampler = images::sampler(found.ok_or_else(missing)?);
                let class =
                    if resource.kind == "Sampler" { Class::Sampler } else { Class::ReadOnly };
                let slot = self.slot(inputs, set, resource, class)?;
                let textures =
                    entries.iter().find(|it| class != Class::Sampler && it.name == resource.name);
                for element in 0..textures.map_or(1, |entry| entry.initial.len()) {
                    inputs.bind_sampler(
                        slot,
                        resource.heap_index.unwrap_or(0).saturating_add(element),
                        sampler,
                    )?;
                }
                if class == Class::Sampler {
                    continue;
                }
            }
            let index = self.position(&entries, &resource.name)?;
            self.bind(inputs, &mut entries[index], set, resource)?;
        }
        self.bind_draw(inputs, &mut entries)?;
        if self.document.descriptor_sets.is_empty() && self.document.bindings.is_none() {
            for entry in &mut entries {
                if let Some(variable) = inputs.interface.named(&entry.name) {
                    bind_entry(inputs, entry, variable.slot, 0)?;
                    if variable.kind.image().is_some_and(|ty| ty.kind != ImageKind::Buffer) {
                        self.make_images(inputs, entry)?;
                    }
                }
            }
        }
        for value in self.document.push_constants.iter().flat_map(|block| &block.values) {
            let bytes =
                value.format.bytes_of(&value.data).map_err(|problem| self.wrong(problem))?;
            inputs.write(Block::Push, value.offset, &bytes)?;
        }
        let mut expectations = Vec::new();
        for check in &self.document.results {
            self.expect(inputs, &mut entries, check, &mut expectations)?;
        }
        if !checks.is_empty() {
            expectations.push(Box::new(Dump { entries, checks }));
        }
        Ok(expectations)
    }

    fn position(&self, entries: &[Entry], name: &str) -> Result<usize> {
        entries.iter().position(|entry| entry.name == name).ok_or_else(|| {
            let known: Vec<&str> = entries.iter().map(|entry| &*entry.name).collect();
            self.wrong(format!("`{name}` is none of its Buffers: {}", known.join(", ")))
        })
    }

    /// The bytes of each buffer of an array.
    fn contents(&self, buffer: &schema::Buffer) -> Result<Vec<Vec<u8>>> {
        let wrong = |problem: String| self.wrong(format!("`{}`: {problem}", buffer.name));
        let (format, count) = (buffer.format, buffer.array_size.unwrap_or(1));
        let rows = match (&buffer.data, &buffer.rows, buffer.fill_size) {
            (_, _, None) if buffer.fill_value.is_some() => {
                return Err(wrong("its FillValue needs a FillSize".to_owned()));
            }
            (Some(data), None, None) => vec![format.bytes_of(data).map_err(wrong)?],
            (None, Some(rows), None) => {
                rows.iter().map(|row| format.bytes_of(row).map_err(wrong)).collect::<Result<_>>()?
            }
            (None, None, Some(size)) => {
                if count > MAX_DESCRIPTORS || size.saturating_mul(count as u64) > MAX_BUFFER_BYTES {
                    return Err(too_large(&buffer.name));
                }
                // The pipeline keeps the bytes, and the dispatch or an expectation gets a copy.
                check_memory(&buffer.name, 2 * size * count as u64)?;
                let mut value = Vec::new();
                let bits =
                    format.parse(buffer.fill_value.as_deref().unwrap_or("0")).map_err(wrong)?;
                numbers::push(&mut value, bits, format.scalar());
                let mut row = value.repeat((size as usize).div_ceil(value.len()));
                row.truncate(size as usize);
                vec![row; count]
            }
            _ => return Err(wrong("it needs either Data or FillSize".to_owned())),
        };
        if rows.len() != count {
            return Err(wrong(format!(
                "its ArraySize is {count}, but its Data is for {}",
                rows.len()
            )));
        }
        Ok(rows)
    }

    fn slot(
        &self,
        inputs: &Inputs<'_>,
        set: u32,
        resource: &schema::Resource,
        class: Class,
    ) -> Result<Slot> {
        let (interface, name) = (inputs.interface, &resource.name);
        let is_image = resource.kind.contains("Texture");
        let mut variables = interface.descriptors();
        let (found, lacking) =
            match (&resource.vulkan_binding, &resource.direct_x_binding, resource.heap_index) {
                (.., Some(_)) => {
                    let mut heaps = variables
                        .filter(|it| it.name().contains("_heap") || it.name().contains("Heap"));
                    let fits = |it: &&Variable| {
                        it.class() == class && it.kind.image().is_some() == is_image
                    };
                    (
                        heaps.find(fits),
                        "a HeapIndex, but the shader takes no such resource from a heap",
                    )
                }
                (Some(vulkan), ..) => return Ok((set, vulkan.binding)),
                (None, Some(direct_x), _) => {
                    return Ok(interface
                        .slot_of((direct_x.space.unwrap_or(set), direct_x.register), class));
                }
                (None, None, _) => {
                    (variables.find(|it| it.names.contains(name)), "no VulkanBinding")
                }
            };
        Ok(found.ok_or_else(|| self.wrong(format!("`{name}` has {lacking}")))?.slot)
    }

    fn make_images(&self, inputs: &mut Inputs<'_>, entry: &Entry) -> Result<()> {
        let image = images::image(entry)
            .map_err(|problem| self.wrong(format!("`{}`: {problem}", entry.name)))?;
        entry.buffers.iter().for_each(|&buffer| inputs.allocations[buffer].image = Some(image));
        Ok(())
    }

    fn bind(
        &self,
        inputs: &mut Inputs<'_>,
        entry: &mut Entry,
        set: u32,
        resource: &schema::Resource,
    ) -> Result<()> {
        let kind = resource.kind.trim_start_matches("RW");
        let class = match kind {
            "ConstantBuffer" => Class::Constant,
            "SampledTexture2D" => Class::ReadOnly,
            "Buffer" | "StructuredBuffer" | "ByteAddressBuffer" | "Texture2D"
                if kind == resource.kind =>
            {
                Class::ReadOnly
            }
            "Buffer" | "StructuredBuffer" | "ByteAddressBuffer" | "Texture2D" => Class::Writable,
            _ => {
                return Err(self
                    .wrong(format!("`{}` has the unknown Kind `{}`", entry.name, resource.kind)));
            }
        };
        let (interface, slot) = (inputs.interface, self.slot(inputs, set, resource, class)?);
        bind_entry(inputs, entry, slot, resource.heap_index.unwrap_or(0))?;
        if kind.contains("Texture") {
            self.make_images(inputs, entry)?;
        }
        for &buffer in &entry.buffers {
            let allocation = &mut inputs.allocations[buffer];
            allocation.writable |= class == Class::Writable;
            allocation.texel = (kind == "Buffer").then_some(entry.texel);
            allocation.view_is_chosen = matches!(kind, "Buffer" | "ByteAddressBuffer");
        }
        let counter = resource.vulkan_binding.as_ref().and_then(|vulkan| vulkan.counter_binding);
        for element in (0..entry.buffers.len()).filter(|_| resource.has_counter) {
            let view = View::packed(Scalar::Uint(32), 1);
            let zero = Allocation::new(format!("{}.counter", entry.name), 4, Vec::new(), view);
            let buffer = inputs.allocate(Allocation { writable: true, ..zero })?;
            entry.counters.push(buffer);
            // slangc chooses the counter's binding itself, and names it after its buffer.
            let own = interface
                .main_variable(slot)
                .and_then(|main| interface.named(&format!("{}.counter", main.name())));
            if let Some(slot) =
                own.map(|variable| variable.slot).or(counter.map(|binding| (set, binding)))
            {
                inputs.bind(slot, element, buffer)?;
            }
        }
        Ok(())
    }

    fn expect(
        &self,
        inputs: &mut Inputs<'_>,
        entries: &mut [Entry],
        check: &schema::Check,
        expectations: &mut Expectations,
    ) -> Result<()> {
        let mut pair =
            [self.position(entries, &check.actual)?, self.position(entries, &check.expected)?];
        // Some files name the two the wrong way round, which every rule tolerates.
        if entries[pair[0]].buffers.is_empty() && !entries[pair[1]].buffers.is_empty() {
            pair.reverse();
        }
        allocate_entry(inputs, &mut entries[pair[0]])?;
        let [actual, expected] = pair.map(|index| &entries[index]);
        let scalar = actual.format.scalar();
        let may_flush = check.denorm_mode.is_none_or(|mode| mode == DenormMode::Any);
        let float_rule = |bound| Rule::Other(Arc::new(FloatRule { bound, may_flush }));
        let rule = match (check.rule, check.epsilon, check.ulps) {
            (RuleName::Exact, ..) => Rule::Exact,
            _ if !matches!(scalar, Scalar::Float(_)) || actual.format != expected.format => {
                return Err(self.wrong(format!(
                    "the rule for `{}` needs one float Format on both sides",
                    actual.name
                )));
            }
            (RuleName::Epsilon, Some(epsilon), _) => float_rule(Bound::Epsilon(epsilon)),
            (RuleName::Ulp, _, Some(ulps)) => float_rule(Bound::Ulps {
                ulps,
                zero_tolerance: check.zero_tolerance.unwrap_or(0.0),
            }),
            _ => {
                return Err(
                    self.wrong(format!("the rule for `{}` lacks its Epsilon or ULPT", actual.name))
                );
            }
        };
        let sizes = |entry: &Entry| entry.initial.iter().map(Vec::len).collect::<Vec<_>>();
        if sizes(actual) != sizes(expected) {
            let (a, b) = (sizes(actual), sizes(expected));
            let why = format!("{} has {a:?} bytes, but {} has {b:?}", actual.name, expected.name);
            expectations.push(Box::new(Impossible(why)));
        } else if expected.buffers.iter().any(|&buffer| inputs.allocations[buffer].writable) {
            return Err(FrontendError::unsupported(&self.file, "results that compare two outputs"));
        } else {
            expectations.extend(actual.buffers.iter().zip(&expected.initial).map(
                |(&buffer, bytes)| {
                    let whole = bytes.len() % scalar.bytes() as usize == 0;
                    let view = View::packed(if whole { scalar } else { Scalar::Uint(8) }, 1);
                    Box::new(Comparison {
                        buffer,
                        expected: Arc::new(bytes.clone()),
                        view,
                        rule: rule.clone(),
                    }) as _
                },
            ));
        }
        Ok(())
    }
}

fn allocate_entry(inputs: &mut Inputs<'_>, entry: &mut Entry) -> Result<Vec<BufferId>> {
    for (index, bytes) in entry.initial.iter().enumerate().skip(entry.buffers.len()) {
        let name = if entry.initial.len() == 1 {
            entry.name.clone()
        } else {
            format!("{}[{index}]", entry.name)
        };
        let view = View::packed(entry.texel.scalar, entry.texel.channels.into());
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        entry.buffers.push(inputs.allocate(Allocation::new(
            name,
            bytes.len() as u64,
            bytes[..used].to_vec(),
            view,
        ))?);
    }
    Ok(entry.buffers.clone())
}

fn bind_entry(inputs: &mut Inputs<'_>, entry: &mut Entry, slot: Slot, first: usize) -> Result<()> {
    let buffers = allocate_entry(inputs, entry)?;
    buffers
        .into_iter()
        .enumerate()
        .try_for_each(|(element, buffer)| inputs.bind(slot, first.saturating_add(element), buffer))
}

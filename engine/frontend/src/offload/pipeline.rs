//! A pipeline file as inputs and expectations.

use std::sync::Arc;

use trace_format::{BufferId, MAX_BUFFER_BYTES, Scalar, Texel};

use super::dump::{Dump, Entry};
use super::rules::{Bound, FloatRule};
use super::schema::{self, Document, RuleName};
use crate::error::{FrontendError, Result};
use crate::filecheck::Checks;
use crate::inputs::{Allocation, Block, Class, Inputs, MAX_DESCRIPTORS, Slot, too_large};
use crate::judge::{Comparison, Expectation, Rule};
use crate::{View, numbers};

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
        if stages.len() > 1
            || stages
                .iter()
                .any(|shader| shader.stage.as_deref().is_some_and(|stage| stage != "Compute"))
        {
            return Some("graphics and ray tracing stages");
        }
        let of_resource = |resource: &schema::Resource| match &*resource.kind {
            kind if kind.contains("Texture") => Some("images"),
            kind if kind.contains("Sampler") => Some("samplers"),
            "AccelerationStructure" => Some("ray tracing queries"),
            _ => resource.tiles_mapped.map(|_| "sparse buffers"),
        };
        let root_signature = self.document.runtime_settings.map(|_| "DirectX root signatures");
        self.resources().find_map(|(_, resource)| of_resource(resource)).or(root_signature)
    }

    fn resources(&self) -> impl Iterator<Item = (u32, &schema::Resource)> {
        let sets = (0..).zip(&self.document.descriptor_sets);
        sets.flat_map(|(index, set)| set.resources.iter().map(move |resource| (index, resource)))
    }

    fn wrong(&self, problem: impl ToString) -> FrontendError {
        FrontendError::input(&self.file, problem)
    }

    pub fn entry(&self) -> Option<String> {
        self.document.shaders.first()?.entry.clone()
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
    pub fn apply(&self, inputs: &mut Inputs<'_>, checks: Vec<Checks>) -> Result<Vec<Expectation>> {
        let mut entries = Vec::new();
        for buffer in &self.document.buffers {
            let (scalar, channels) = (buffer.format.scalar(), buffer.channels.unwrap_or(1));
            if !(1..=4).contains(&channels) {
                return Err(self.wrong(format!("`{}` must have 1 to 4 Channels", buffer.name)));
            }
            entries.push(Entry {
                name: buffer.name.clone(),
                format: buffer.format,
                texel: Texel { scalar, channels },
                stride: buffer.stride.unwrap_or(0),
                initial: self.contents(buffer)?,
                buffers: Vec::new(),
                counters: Vec::new(),
            });
        }
        for (set, resource) in self.resources() {
            let index = self.position(&entries, &resource.name)?;
            self.bind(inputs, &mut entries[index], set, resource)?;
        }
        if self.document.descriptor_sets.is_empty() {
            for entry in &mut entries {
                if let Some(variable) = inputs.interface.named(&entry.name) {
                    bind_entry(inputs, entry, variable.slot)?;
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
            expectations.push(Expectation::Dump(Dump { entries, checks }));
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
            (Some(data), None, None) => vec![format.bytes_of(data).map_err(wrong)?],
            (None, Some(rows), None) => {
                rows.iter().map(|row| format.bytes_of(row).map_err(wrong)).collect::<Result<_>>()?
            }
            (None, None, Some(size)) => {
                if count > MAX_DESCRIPTORS || size.saturating_mul(count as u64) > MAX_BUFFER_BYTES {
                    return Err(too_large(&buffer.name));
                }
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
            "Buffer" | "StructuredBuffer" | "ByteAddressBuffer" if kind == resource.kind => {
                Class::ReadOnly
            }
            "Buffer" | "StructuredBuffer" | "ByteAddressBuffer" => Class::Writable,
            _ => {
                return Err(self
                    .wrong(format!("`{}` has the unknown Kind `{}`", entry.name, resource.kind)));
            }
        };
        let interface = inputs.interface;
        let slot = match (&resource.vulkan_binding, &resource.direct_x_binding) {
            (Some(vulkan), _) => (set, vulkan.binding),
            (None, Some(direct_x)) => {
                interface.slot_of((direct_x.space.unwrap_or(set), direct_x.register), class)
            }
            (None, None) => {
                let variable = interface.named(&entry.name);
                variable
                    .ok_or_else(|| self.wrong(format!("`{}` has no VulkanBinding", entry.name)))?
                    .slot
            }
        };
        bind_entry(inputs, entry, slot)?;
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
        expectations: &mut Vec<Expectation>,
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
        let may_flush = check.denorm_mode.as_deref().is_none_or(|mode| mode == "Any");
        let float_rule = |bound| Rule::Offload(FloatRule { bound, may_flush });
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
            expectations.push(Expectation::Impossible(why));
        } else if expected.buffers.iter().any(|&buffer| inputs.allocations[buffer].writable) {
            return Err(FrontendError::unsupported(&self.file, "results that compare two outputs"));
        } else {
            expectations.extend(actual.buffers.iter().zip(&expected.initial).map(
                |(&buffer, bytes)| {
                    let whole = bytes.len() % scalar.bytes() as usize == 0;
                    let view = View::packed(if whole { scalar } else { Scalar::Uint(8) }, 1);
                    Expectation::Buffer(Comparison {
                        buffer,
                        expected: Arc::new(bytes.clone()),
                        view,
                        rule,
                    })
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

fn bind_entry(inputs: &mut Inputs<'_>, entry: &mut Entry, slot: Slot) -> Result<()> {
    let buffers = allocate_entry(inputs, entry)?;
    buffers
        .into_iter()
        .enumerate()
        .try_for_each(|(element, buffer)| inputs.bind(slot, element, buffer))
}

//! Puts a dispatch into Vulkan's terms, and holds it to the device's limits.

use ash::vk::{DescriptorType, Format};
use spirv::Op;
use trace_format::{AllocationId, Dispatch, ImageKind, MemoryTable, Scalar, Texel, TexelFormat};
use wavedbg_spirv::{Descriptors, Plan, Resource, ResourceKind, SpecConstant};

use crate::images::Images;
use crate::needs::Needs;
use crate::protocol::{Descriptor, Job, View};
use crate::{DeviceError, DeviceInfo};

/// The most elements of a descriptor array.
const MAX_DESCRIPTORS: u32 = 1 << 16;

const KINDS: [DescriptorType; 4] = [
    DescriptorType::STORAGE_BUFFER,
    DescriptorType::UNIFORM_BUFFER,
    DescriptorType::STORAGE_TEXEL_BUFFER,
    DescriptorType::UNIFORM_TEXEL_BUFFER,
];

const SAMPLING: [DescriptorType; 3] = [
    DescriptorType::SAMPLER,
    DescriptorType::SAMPLED_IMAGE,
    DescriptorType::COMBINED_IMAGE_SAMPLER,
];

pub struct Translation<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub memory: &'a MemoryTable,
    pub device: &'a DeviceInfo,
}

impl Translation<'_> {
    pub fn job(
        &self,
        wave_size: u32,
        mut needs: Needs<'_>,
        log_binding: Option<u32>,
        vertex: Option<&Translation<'_>>,
    ) -> Result<Job, DeviceError> {
        let Self { dispatch, plan, device, .. } = *self;
        if vertex.is_none() {
            self.check_workgroups(wave_size)?;
        }
        let mut images = Images { translation: self, needs: &mut needs, all: Vec::new() };
        let (mut descriptors, mut push_constants) = (Vec::new(), Vec::new());
        for stage in [self].into_iter().chain(vertex) {
            let resources = Resource::all(&stage.plan.module, &stage.plan.constants);
            stage.add_descriptors(&resources, &mut images, &mut descriptors)?;
            push_constants =
                std::cmp::max_by_key(push_constants, stage.push_constants(&resources)?, Vec::len);
        }
        let draw = dispatch.draw.as_ref().zip(vertex);
        let draw = draw.map(|(draw, vertex)| self.draw(draw, vertex, &mut images)).transpose()?;
        let images = images.all;
        self.check_descriptors(&descriptors, log_binding.is_some())?;
        let buffers = dispatch.buffers.values().iter().map(|buffer| (buffer.size, buffer.writable));
        Ok(Job {
            device: device.number,
            full_waves: draw.is_none()
                && (device.varies_waves || plan.module.matrix_types().next().is_some())
                && device.has("compute_full_subgroups")
                && plan.maps.group_size[0].is_multiple_of(wave_size),
            features: needs.features.into_iter().collect(),
            extensions: needs.extensions.into_iter().collect(),
            // One more for each kind of descriptor stands in for the buffers that an array lacks.
            buffers: buffers.chain(KINDS.map(|_| (0, false))).collect(),
            images,
            descriptors,
            log_binding,
            push_constants,
            specialization: self.specialization(),
            addressed: Vec::new(),
            entry: dispatch.entry.clone(),
            wave_size: (device.varies_waves && draw.is_none()).then_some(wave_size),
            draw,
        })
    }

    pub fn specialization(&self) -> Vec<(u32, Vec<u8>)> {
        let constants = SpecConstant::all(&self.plan.module);
        let given = self.dispatch.specialization.iter().filter_map(|&(id, bits)| {
            let scalar = constants.iter().find(|constant| constant.id == id)?.scalar;
            Some((id, bits.to_le_bytes()[..scalar.bytes() as usize].to_vec()))
        });
        given.collect()
    }

    /// `name` is that of the limit in the specification.
    pub fn within(
        &self,
        what: &str,
        needed: u64,
        name: &str,
        limit: impl Into<u64>,
    ) -> Result<(), DeviceError> {
        match limit.into() {
            limit if needed <= limit => Ok(()),
            limit => Err(self.device.lacks(format!("room for {needed} {what}: {name} is {limit}"))),
        }
    }

    fn check_workgroups(&self, wave_size: u32) -> Result<(), DeviceError> {
        let (limits, maps) = (self.device.limits, &self.plan.maps);
        for (axis, letter) in ["X", "Y", "Z"].into_iter().enumerate() {
            let (groups, size) = (self.dispatch.groups[axis], maps.group_size[axis]);
            self.within(
                &format!("workgroups along {letter}"),
                groups.into(),
                "maxComputeWorkGroupCount",
                limits.groups[axis],
            )?;
            self.within(
                &format!("threads along {letter}"),
                size.into(),
                "maxComputeWorkGroupSize",
                limits.group_size[axis],
            )?;
        }
        self.within(
            "threads in a workgroup",
            maps.group_threads().into(),
            "maxComputeWorkGroupInvocations",
            limits.group_threads,
        )?;
        if self.device.varies_waves {
            let waves = maps.group_threads().div_ceil(wave_size);
            self.within(
                "waves in a workgroup",
                waves.into(),
                "maxComputeWorkgroupSubgroups",
                limits.waves,
            )?;
        }
        self.within(
            "bytes of groupshared memory",
            self.shared_bytes(),
            "maxComputeSharedMemorySize",
            limits.shared_bytes,
        )
    }

    /// Of the allocations, as far as the variables that the entry point's code mentions reach.
    fn shared_bytes(&self) -> u64 {
        let (plan, module) = (self.plan, &self.plan.module);
        let reached = module.functions().iter().filter(|each| plan.flow(each.id).is_some());
        let code = reached.flat_map(|function| &module.instructions()[function.range.clone()]);
        let code = code.filter(|inst| !module.is_debug(inst));
        let mentioned: std::collections::HashSet<_> =
            code.flat_map(|inst| module.id_operands(inst)).collect();
        let mut reached = std::collections::BTreeMap::<AllocationId, u64>::new();
        let memories = mentioned.into_iter().filter_map(|id| plan.memory(id));
        for view in memories.filter_map(|memory| self.memory.views(memory).first()) {
            if let AllocationId::Shared(_) = view.allocation {
                let bytes = reached.entry(view.allocation).or_default();
                *bytes = u64::from(view.bytes().end).max(*bytes);
            }
        }
        reached.into_values().sum()
    }

    fn push_constants(&self, resources: &[Resource]) -> Result<Vec<u8>, DeviceError> {
        let blocks = resources.iter().filter(|each| each.kind == ResourceKind::Push && each.used);
        let sizes = blocks.map(|block| self.plan.maps.types.size(self.plan.layouts.of(block.ty)));
        let size = sizes.max().unwrap_or(0);
        self.within(
            "bytes of push constants",
            size,
            "maxPushConstantsSize",
            self.device.limits.push_bytes,
        )?;
        let mut bytes = self.dispatch.push_constants.clone();
        bytes.resize(size.next_multiple_of(4) as usize, 0);
        Ok(bytes)
    }

    fn add_descriptors(
        &self,
        resources: &[Resource],
        images: &mut Images,
        descriptors: &mut Vec<Descriptor>,
    ) -> Result<(), DeviceError> {
        for resource in resources.iter().filter(|each| each.used && each.kind != ResourceKind::Push)
        {
            let new = self.descriptor(resource, images)?;
            match descriptors.iter_mut().find(|known| (known.set, known.binding) == resource.slot) {
                None => descriptors.push(new),
                // A shader may take the image and the sampler of one descriptor through two variables.
                Some(known)
                    if known.kind != new.kind
                        && known.count() == new.count()
                        && [&*known, &new]
                            .iter()
                            .all(|it| SAMPLING.contains(&DescriptorType::from_raw(it.kind))) =>
                {
                    known.kind = DescriptorType::COMBINED_IMAGE_SAMPLER.as_raw();
                    known.images.extend(new.images.into_iter().skip(known.images.len()));
                    known.samplers.extend(new.samplers.into_iter().skip(known.samplers.len()));
                }
                Some(known) if known.kind != new.kind => {
                    return Err(DeviceError::Unsuitable(format!(
                        "binding {}.{} is used as two kinds of resource",
                        new.set, new.binding
                    )));
                }
                Some(known) if known.count() < new.count() => *known = new,
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn descriptor(
        &self,
        resource: &Resource,
        images: &mut Images,
    ) -> Result<Descriptor, DeviceError> {
        let ((set, binding), buffers) = (resource.slot, &self.dispatch.buffers);
        let bound: Vec<_> = self.dispatch.views(set, binding).collect();
        let count = match resource.descriptors {
            Descriptors::One => 1,
            Descriptors::Array(len) => len,
            Descriptors::Unbounded => {
                bound.len().max(self.dispatch.samplers(set, binding).len()).max(1) as u32
            }
        };
        self.within("buffers in one array", count.into(), "the limit", MAX_DESCRIPTORS)?;
        let is_storage = self.plan.module.def(resource.ty).is_some_and(|image| image.word(5) == 2);
        let texels = if is_storage {
            DescriptorType::STORAGE_TEXEL_BUFFER
        } else {
            DescriptorType::UNIFORM_TEXEL_BUFFER
        };
        let kind = match resource.kind {
            ResourceKind::Image(image) if image.kind == ImageKind::Buffer => texels,
            ResourceKind::Image(_) | ResourceKind::Sampler | ResourceKind::Combined(_) => {
                return images.descriptor(resource, count as usize);
            }
            ResourceKind::Storage => DescriptorType::STORAGE_BUFFER,
            ResourceKind::Uniform | ResourceKind::Push => DescriptorType::UNIFORM_BUFFER,
            ResourceKind::Texel(_) => texels,
        };
        let stand_in = buffers.len() + KINDS.iter().position(|&it| it == kind).unwrap_or(0);
        let view = |element: u32| match bound.get(element as usize) {
            Some(&view) if view.len > 0 || self.memory.allocation(view.allocation).size == 0 => {
                self.view(resource, self.memory.index(view.allocation), Some(view))
            }
            _ => self.view(resource, stand_in, None),
        };
        let views = (0..count).map(view).collect::<Result<_, _>>()?;
        Ok(Descriptor { set, binding, kind: kind.as_raw(), views, ..Descriptor::default() })
    }

    /// Vulkan has no empty view, so that of an empty buffer holds one byte or one texel.
    fn view(
        &self,
        resource: &Resource,
        index: usize,
        view: Option<trace_format::View>,
    ) -> Result<View, DeviceError> {
        let limits = self.device.limits;
        let (offset, size) = view.map_or((0, 0), |view| (view.offset.into(), view.len.into()));
        let name = self.dispatch.buffers.values().get(index).map_or("", |buffer| &buffer.name);
        if view.is_some_and(|view| view.format == trace_format::Format::Unknown) {
            let why = format!("`{name}` has a format of a later release of wavedbg");
            return Err(DeviceError::Unsuitable(why));
        }
        let (limit, alignment) = match resource.kind {
            ResourceKind::Storage => ("minStorageBufferOffsetAlignment", limits.storage_alignment),
            ResourceKind::Texel(_)
            | ResourceKind::Image(_)
            | ResourceKind::Sampler
            | ResourceKind::Combined(_) => {
                ("minTexelBufferOffsetAlignment", limits.texel_alignment)
            }
            ResourceKind::Uniform | ResourceKind::Push => {
                ("minUniformBufferOffsetAlignment", limits.uniform_alignment)
            }
        };
        if !u64::is_multiple_of(offset, alignment) {
            let what = format!("views from byte {offset} of `{name}`: {limit} is {alignment}");
            return Err(self.device.lacks(what));
        }
        let (bytes, format) = match resource.kind {
            ResourceKind::Storage => {
                self.within(
                    &format!("bytes in buffer `{name}`"),
                    size,
                    "maxStorageBufferRange",
                    limits.storage_bytes,
                )?;
                (size.max(1), None)
            }
            ResourceKind::Uniform | ResourceKind::Push => {
                // The bytes past the end of the block are out of the shader's reach, and may go.
                let module = &self.plan.module;
                let last = module.def(resource.ty).and_then(|block| block.ids_from(0).last());
                let reached = match last.map(|member| module.op_of(member)) {
                    Some(Op::TypeRuntimeArray) => size,
                    _ => self.plan.maps.types.size(self.plan.layouts.of(resource.ty)),
                };
                let what = format!("bytes in uniform buffer `{name}`");
                self.within(&what, reached, "maxUniformBufferRange", limits.uniform_bytes)?;
                // A device may check uniform accesses sixteen bytes at a time.
                (u64::max(size, 1).next_multiple_of(16).min(limits.uniform_bytes.into()), None)
            }
            ResourceKind::Texel(_)
            | ResourceKind::Image(_)
            | ResourceKind::Sampler
            | ResourceKind::Combined(_) => {
                let (format, texel_bytes) = texel_format(resource.kind, view).ok_or_else(|| {
                    DeviceError::Unsuitable(format!(
                        "Vulkan has no format for the texels of `{name}`"
                    ))
                })?;
                self.within(
                    &format!("texels in `{name}`"),
                    size / texel_bytes,
                    "maxTexelBufferElements",
                    limits.texels,
                )?;
                ((size / texel_bytes).max(1) * texel_bytes, Some(format.as_raw()))
            }
        };
        Ok(View { buffer: index, offset, bytes, format })
    }

    fn check_descriptors(&self, all: &[Descriptor], has_log: bool) -> Result<(), DeviceError> {
        let limits = self.device.limits;
        let count = |kind: DescriptorType| -> u64 {
            let of_kind = all.iter().filter(|each| each.kind == kind.as_raw());
            of_kind.map(|each| each.count() as u64).sum()
        };
        let sets = all.iter().map(|each| u64::from(each.set) + 1).max().unwrap_or(1);
        let storage = count(DescriptorType::STORAGE_BUFFER) + u64::from(has_log);
        self.within("descriptor sets", sets, "maxBoundDescriptorSets", limits.sets)?;
        self.within(
            "storage buffers",
            storage,
            "maxPerStageDescriptorStorageBuffers",
            limits.storage_buffers,
        )?;
        self.within(
            "uniform buffers",
            count(DescriptorType::UNIFORM_BUFFER),
            "maxPerStageDescriptorUniformBuffers",
            limits.uniform_buffers,
        )?;
        let combined = count(DescriptorType::COMBINED_IMAGE_SAMPLER);
        let samplers = count(DescriptorType::SAMPLER) + combined;
        self.within("samplers", samplers, "maxPerStageDescriptorSamplers", limits.samplers)?;
        let sampled = count(DescriptorType::UNIFORM_TEXEL_BUFFER)
            + count(DescriptorType::SAMPLED_IMAGE)
            + combined;
        let name = "maxPerStageDescriptorSampledImages";
        self.within("read-only images and texel buffers", sampled, name, limits.sampled_images)?;
        let storage =
            count(DescriptorType::STORAGE_TEXEL_BUFFER) + count(DescriptorType::STORAGE_IMAGE);
        let name = "maxPerStageDescriptorStorageImages";
        self.within("writable images and texel buffers", storage, name, limits.storage_images)
    }
}

/// The format of a texel buffer, and the bytes of a texel.
fn texel_format(kind: ResourceKind, view: Option<trace_format::View>) -> Option<(Format, u64)> {
    let format = match (view.map(|view| view.format), kind) {
        (Some(trace_format::Format::Image(view)), _) => view.image.format,
        (held, ResourceKind::Texel(seen)) => {
            plain_format(held.and_then(trace_format::Format::texel).unwrap_or(seen), seen.scalar)?
        }
        _ => kind.image()?.format?,
    };
    Some((Format::from_raw(format.0 as i32), format.layout()?.bytes.into()))
}

/// The format for texels that a shader sees as `seen`. One of the same width is read bit for bit.
fn plain_format(texel: Texel, seen: Scalar) -> Option<TexelFormat> {
    let scalar = if texel.scalar.bits() == seen.bits() { seen } else { texel.scalar };
    let scalar = if scalar == Scalar::Bool { Scalar::Uint(32) } else { scalar };
    TexelFormat::of_plain(Texel { scalar, ..texel })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texels_get_the_formats_of_the_specification() {
        let (uint, float) = (Scalar::Uint(32), Scalar::Float(32));
        let of = |scalar, channels, seen| {
            Format::from_raw(plain_format(Texel { scalar, channels }, seen).unwrap().0 as i32)
        };
        assert_eq!(of(Scalar::Uint(8), 4, uint), Format::R8G8B8A8_UINT);
        assert_eq!(of(Scalar::Int(8), 2, uint), Format::R8G8_SINT);
        assert_eq!(of(Scalar::Float(16), 4, float), Format::R16G16B16A16_SFLOAT);
        assert_eq!(of(float, 3, float), Format::R32G32B32_SFLOAT);
        assert_eq!(of(Scalar::Int(32), 4, uint), Format::R32G32B32A32_UINT);
        assert_eq!(of(Scalar::Int(64), 1, Scalar::Int(64)), Format::R64_SINT);
    }
}

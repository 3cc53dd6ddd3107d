//! Puts a dispatch into Vulkan's terms, and holds it to the device's limits.

use ash::vk::{DescriptorType, Format};
use spirv::{Decoration, Op};
use trace_format::{Buffer, Dispatch, Scalar, Space, Texel};
use wavedbg_spirv::{Descriptors, Plan, Resource, ResourceKind, SpecConstant};

use crate::needs::Needs;
use crate::protocol::{Descriptor, Job, View};
use crate::{DeviceError, DeviceInfo};

/// The most elements of a descriptor array.
const MAX_DESCRIPTORS: u32 = 1 << 16;

pub struct Translation<'a> {
    pub dispatch: &'a Dispatch,
    pub plan: &'a Plan,
    pub device: &'a DeviceInfo,
}

impl Translation<'_> {
    pub fn job(
        &self,
        wave_size: u32,
        needs: Needs<'_>,
        log_binding: Option<u32>,
    ) -> Result<Job, DeviceError> {
        let Self { dispatch, plan, device } = *self;
        self.check_workgroups(wave_size)?;
        let resources = Resource::all(&plan.module, &plan.constants);
        let descriptors = self.descriptors(&resources)?;
        self.check_descriptors(&descriptors, log_binding.is_some())?;
        let buffers = dispatch.buffers.values().iter().map(|buffer| (buffer.size, buffer.writable));
        let constants = SpecConstant::all(&plan.module);
        let specialization = dispatch.specialization.iter().filter_map(|&(id, bits)| {
            let scalar = constants.iter().find(|constant| constant.id == id)?.scalar;
            Some((id, bits.to_le_bytes()[..scalar.bytes() as usize].to_vec()))
        });
        Ok(Job {
            device: device.number,
            full_waves: device.varies_waves
                && device.has("compute_full_subgroups")
                && plan.maps.group_size[0].is_multiple_of(wave_size),
            features: needs.features.into_iter().collect(),
            extensions: needs.extensions.into_iter().collect(),
            // One more stands in for the buffers that a descriptor array lacks.
            buffers: buffers.chain([(0, false)]).collect(),
            descriptors,
            log_binding,
            push_constants: self.push_constants(&resources)?,
            specialization: specialization.collect(),
            entry: dispatch.entry.clone(),
            wave_size: device.varies_waves.then_some(wave_size),
        })
    }

    fn within(&self, what: &str, needed: u64, limit: impl Into<u64>) -> Result<(), DeviceError> {
        match limit.into() {
            limit if needed <= limit => Ok(()),
            limit => {
                Err(self.device.lacks(format!("room for {needed} {what}: its limit is {limit}")))
            }
        }
    }

    fn check_workgroups(&self, wave_size: u32) -> Result<(), DeviceError> {
        let (limits, maps) = (self.device.limits, &self.plan.maps);
        for (axis, letter) in ["X", "Y", "Z"].into_iter().enumerate() {
            let (groups, size) = (self.dispatch.groups[axis], maps.group_size[axis]);
            self.within(&format!("workgroups along {letter}"), groups.into(), limits.groups[axis])?;
            self.within(&format!("threads along {letter}"), size.into(), limits.group_size[axis])?;
        }
        self.within("threads in a workgroup", maps.group_threads().into(), limits.group_threads)?;
        if self.device.varies_waves {
            let waves = maps.group_threads().div_ceil(wave_size);
            self.within("waves in a workgroup", waves.into(), limits.waves)?;
        }
        self.within("bytes of groupshared memory", self.shared_bytes(), limits.shared_bytes)
    }

    /// Of the variables that the entry point's code mentions. Those with a layout share their bytes.
    fn shared_bytes(&self) -> u64 {
        let (plan, module) = (self.plan, &self.plan.module);
        let reached = module.functions().iter().filter(|each| plan.flow(each.id).is_some());
        let code = reached.flat_map(|function| &module.instructions()[function.range.clone()]);
        let code = code.filter(|inst| !module.is_debug(inst));
        let mentioned: std::collections::HashSet<_> =
            code.flat_map(|inst| module.id_operands(inst)).collect();
        let (mut apart, mut overlaid) = (0u64, 0);
        for inst in module.globals().iter().filter(|inst| inst.op == Op::Variable) {
            let memory = plan.memory(inst.result).map(|id| &plan.maps.memories[id]);
            let memory = memory.filter(|memory| memory.space == Space::Shared);
            let Some(memory) = memory.filter(|_| mentioned.contains(&inst.result)) else {
                continue;
            };
            let size = plan.maps.types.size(memory.ty);
            match module
                .pointee(inst.ty)
                .and_then(|(_, ty)| module.decoration(ty, Decoration::Block))
            {
                Some(_) => overlaid = size.max(overlaid),
                None => apart = apart.saturating_add(size),
            }
        }
        apart.saturating_add(overlaid)
    }

    fn push_constants(&self, resources: &[Resource]) -> Result<Vec<u8>, DeviceError> {
        let blocks = resources.iter().filter(|each| each.kind == ResourceKind::Push && each.used);
        let sizes = blocks.map(|block| self.plan.maps.types.size(self.plan.layouts.of(block.ty)));
        let size = sizes.max().unwrap_or(0);
        self.within("bytes of push constants", size, self.device.limits.push_bytes)?;
        let mut bytes = self.dispatch.push_constants.clone();
        bytes.resize(size.next_multiple_of(4) as usize, 0);
        Ok(bytes)
    }

    fn descriptors(&self, resources: &[Resource]) -> Result<Vec<Descriptor>, DeviceError> {
        let mut descriptors = Vec::<Descriptor>::new();
        for resource in resources.iter().filter(|each| each.used && each.kind != ResourceKind::Push)
        {
            let new = self.descriptor(resource)?;
            match descriptors.iter_mut().find(|known| (known.set, known.binding) == resource.slot) {
                None => descriptors.push(new),
                Some(known) if known.kind != new.kind => {
                    return Err(DeviceError::Unsuitable(format!(
                        "binding {}.{} is used as two kinds of buffer",
                        new.set, new.binding
                    )));
                }
                Some(known) if known.views.len() < new.views.len() => *known = new,
                Some(_) => {}
            }
        }
        Ok(descriptors)
    }

    fn descriptor(&self, resource: &Resource) -> Result<Descriptor, DeviceError> {
        let ((set, binding), buffers) = (resource.slot, &self.dispatch.buffers);
        let bound = self.dispatch.bound(set, binding);
        let count = match resource.descriptors {
            Descriptors::One => 1,
            Descriptors::Array(len) => len,
            Descriptors::Unbounded => bound.len().max(1) as u32,
        };
        self.within("buffers in one array", count.into(), MAX_DESCRIPTORS)?;
        let is_storage = self.plan.module.def(resource.ty).is_some_and(|image| image.word(5) == 2);
        let kind = match resource.kind {
            ResourceKind::Storage => DescriptorType::STORAGE_BUFFER,
            ResourceKind::Uniform | ResourceKind::Push => DescriptorType::UNIFORM_BUFFER,
            ResourceKind::Texel(_) if is_storage => DescriptorType::STORAGE_TEXEL_BUFFER,
            ResourceKind::Texel(_) => DescriptorType::UNIFORM_TEXEL_BUFFER,
        };
        let view = |element: u32| {
            let id = bound.get(element as usize).copied();
            let index = id.map_or(buffers.len(), |id| id.0 as usize);
            self.view(resource.kind, index, id.and_then(|id| buffers.get(id)))
        };
        let views = (0..count).map(view).collect::<Result<_, _>>()?;
        Ok(Descriptor { set, binding, kind: kind.as_raw(), views })
    }

    /// Vulkan has no empty view, so that of an empty buffer holds one byte or one texel.
    fn view(
        &self,
        kind: ResourceKind,
        index: usize,
        buffer: Option<&Buffer>,
    ) -> Result<View, DeviceError> {
        let (limits, size) = (self.device.limits, buffer.map_or(0, |buffer| buffer.size));
        let name = buffer.map_or("", |buffer| &buffer.name);
        let (bytes, format) = match kind {
            ResourceKind::Storage => {
                self.within(&format!("bytes in buffer `{name}`"), size, limits.storage_bytes)?;
                (size.max(1), None)
            }
            // A device may check uniform accesses sixteen bytes at a time.
            ResourceKind::Uniform | ResourceKind::Push => {
                (size.max(1).next_multiple_of(16).min(limits.uniform_bytes.into()), None)
            }
            ResourceKind::Texel(suggested) => {
                let texel = buffer.and_then(|buffer| buffer.texel).unwrap_or(suggested);
                let texel_bytes = u64::from(texel.scalar.bytes()) * u64::from(texel.channels);
                let format = format(texel, suggested.scalar).ok_or_else(|| {
                    DeviceError::Unsuitable(format!(
                        "Vulkan has no format for the texels of `{name}`"
                    ))
                })?;
                self.within(&format!("texels in `{name}`"), size / texel_bytes, limits.texels)?;
                ((size / texel_bytes).max(1) * texel_bytes, Some(format.as_raw()))
            }
        };
        Ok(View { buffer: index, bytes, format })
    }

    fn check_descriptors(&self, all: &[Descriptor], has_log: bool) -> Result<(), DeviceError> {
        let limits = self.device.limits;
        let count = |kind: DescriptorType| -> u64 {
            let of_kind = all.iter().filter(|each| each.kind == kind.as_raw());
            of_kind.map(|each| each.views.len() as u64).sum()
        };
        let sets = all.iter().map(|each| u64::from(each.set) + 1).max().unwrap_or(1);
        let storage = count(DescriptorType::STORAGE_BUFFER) + u64::from(has_log);
        self.within("descriptor sets", sets, limits.sets)?;
        self.within("storage buffers", storage, limits.storage_buffers)?;
        self.within(
            "uniform buffers",
            count(DescriptorType::UNIFORM_BUFFER),
            limits.uniform_buffers,
        )
    }
}

/// The format for texels that a shader sees as `seen`. One of the same width is read bit for bit.
fn format(texel: Texel, seen: Scalar) -> Option<Format> {
    let scalar = match (texel.scalar, seen) {
        (held, seen) if held.bits() == seen.bits() => seen,
        (held, _) => held,
    };
    let (first, step) = match scalar {
        Scalar::Uint(8) => (Format::R8_UINT, 7),
        Scalar::Int(8) => (Format::R8_SINT, 7),
        Scalar::Uint(16) => (Format::R16_UINT, 7),
        Scalar::Int(16) => (Format::R16_SINT, 7),
        Scalar::Float(16) => (Format::R16_SFLOAT, 7),
        Scalar::Uint(32) | Scalar::Bool => (Format::R32_UINT, 3),
        Scalar::Int(32) => (Format::R32_SINT, 3),
        Scalar::Float(32) => (Format::R32_SFLOAT, 3),
        Scalar::Uint(_) => (Format::R64_UINT, 3),
        Scalar::Int(_) => (Format::R64_SINT, 3),
        Scalar::Float(_) => (Format::R64_SFLOAT, 3),
    };
    // The formats of one scalar are evenly spaced, but for BGR, which comes before RGBA of 8 bits.
    let position = match (texel.channels, scalar.bits()) {
        (4, 8) => 4,
        (channels @ 1..=4, _) => i32::from(channels) - 1,
        _ => return None,
    };
    Some(Format::from_raw(first.as_raw() + position * step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texels_get_the_formats_of_the_specification() {
        let (uint, float) = (Scalar::Uint(32), Scalar::Float(32));
        let of = |scalar, channels, seen| format(Texel { scalar, channels }, seen).unwrap();
        assert_eq!(of(Scalar::Uint(8), 4, uint), Format::R8G8B8A8_UINT);
        assert_eq!(of(Scalar::Int(8), 2, uint), Format::R8G8_SINT);
        assert_eq!(of(Scalar::Float(16), 4, float), Format::R16G16B16A16_SFLOAT);
        assert_eq!(of(float, 3, float), Format::R32G32B32_SFLOAT);
        assert_eq!(of(Scalar::Int(32), 4, uint), Format::R32G32B32A32_UINT);
        assert_eq!(of(Scalar::Int(64), 1, Scalar::Int(64)), Format::R64_SINT);
    }
}

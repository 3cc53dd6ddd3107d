//! The descriptor sets through which a shader finds its buffers, images and samplers.

use ash::vk::{self, DescriptorType};

use super::Done;
use super::device::Device;
use super::images::{self, Image};
use super::memory::Buffer;
use crate::protocol::{Descriptor, Failure, Job, View};

pub struct Descriptors {
    pub stages: vk::ShaderStageFlags,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSet>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    pool: vk::DescriptorPool,
    texel_views: Vec<vk::BufferView>,
    image_views: Vec<vk::ImageView>,
    samplers: Vec<vk::Sampler>,
}

impl Descriptors {
    /// With everything bound but the log buffer.
    pub fn new(device: &Device, job: &Job, buffers: &[Buffer], images: &[Image]) -> Done<Self> {
        let count = job.descriptors.iter().map(|each| each.set as usize + 1).max().unwrap_or(1);
        let mut bindings = vec![Vec::new(); count];
        let mut sizes = Vec::new();
        let stages = match job.draw {
            Some(_) => vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::FRAGMENT,
            None => vk::ShaderStageFlags::COMPUTE,
        };
        let own = job.descriptors.iter().map(|each| {
            (each.set, each.binding, DescriptorType::from_raw(each.kind), each.count() as u32)
        });
        let log = job.log_binding.map(|binding| (0, binding, DescriptorType::STORAGE_BUFFER, 1));
        for (set, binding, kind, count) in own.chain(log) {
            let entry =
                vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stages);
            bindings[set as usize].push(entry.descriptor_type(kind).descriptor_count(count));
            sizes.push(vk::DescriptorPoolSize { ty: kind, descriptor_count: count });
        }
        let size = job.push_constants.len() as u32;
        let push = [vk::PushConstantRange { stage_flags: stages, offset: 0, size }];
        let push = if size == 0 { &[][..] } else { &push };
        let api = &device.api;
        // SAFETY: every struct outlives its call, and the job is within the device's limits.
        let mut descriptors = unsafe {
            let create = |bindings: &Vec<_>| {
                let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
                api.create_descriptor_set_layout(&info, None)
            };
            let set_layouts = bindings.iter().map(create).collect::<Result<Vec<_>, _>>()?;
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
            let layout = api.create_pipeline_layout(&info.push_constant_ranges(push), None)?;
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(count as u32);
            let pool = api.create_descriptor_pool(&info.pool_sizes(&sizes), None)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
            let sets = api.allocate_descriptor_sets(&info.set_layouts(&set_layouts))?;
            let (texel_views, image_views, samplers) = Default::default();
            Self { stages, layout, sets, set_layouts, pool, texel_views, image_views, samplers }
        };
        for descriptor in &job.descriptors {
            match descriptor.views.is_empty() {
                true => descriptors.bind_images(device, descriptor, images)?,
                false => descriptors.bind(device, descriptor, buffers)?,
            }
        }
        Ok(descriptors)
    }

    pub fn bind(&mut self, device: &Device, descriptor: &Descriptor, buffers: &[Buffer]) -> Done {
        let kind = DescriptorType::from_raw(descriptor.kind);
        for (element, &View { buffer, offset, bytes, format }) in (0..).zip(&descriptor.views) {
            let buffer = buffers[buffer].handle;
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.sets[descriptor.set as usize])
                .dst_binding(descriptor.binding)
                .dst_array_element(element)
                .descriptor_type(kind);
            let range = [vk::DescriptorBufferInfo { buffer, offset, range: bytes }];
            let write = match format.map(vk::Format::from_raw) {
                Some(format) => {
                    self.texel_views.push(texel_view(device, kind, range[0], format)?);
                    write.texel_buffer_view(&self.texel_views[self.texel_views.len() - 1..])
                }
                None => write.buffer_info(&range),
            };
            // SAFETY: the queue is idle, and the layout has this element, of this kind.
            unsafe { device.api.update_descriptor_sets(&[write], &[]) };
        }
        Ok(())
    }

    fn bind_images(&mut self, device: &Device, descriptor: &Descriptor, all: &[Image]) -> Done {
        let mut infos = vec![vk::DescriptorImageInfo::default(); descriptor.count()];
        for (info, view) in infos.iter_mut().zip(&descriptor.images) {
            (info.image_view, info.image_layout) =
                (all[view.image].view(device, view)?, vk::ImageLayout::GENERAL);
            self.image_views.push(info.image_view);
        }
        for (info, state) in infos.iter_mut().zip(&descriptor.samplers) {
            info.sampler = images::sampler(device, state)?;
            self.samplers.push(info.sampler);
        }
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.sets[descriptor.set as usize])
            .dst_binding(descriptor.binding)
            .descriptor_type(DescriptorType::from_raw(descriptor.kind))
            .image_info(&infos);
        // SAFETY: the queue is idle, and the layout has these elements, of this kind.
        unsafe { device.api.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    pub fn destroy(self, device: &Device) {
        let api = &device.api;
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe {
            api.destroy_descriptor_pool(self.pool, None);
            api.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|&each| api.destroy_descriptor_set_layout(each, None));
            self.texel_views.iter().for_each(|&each| api.destroy_buffer_view(each, None));
            self.image_views.iter().for_each(|&each| api.destroy_image_view(each, None));
            self.samplers.iter().for_each(|&each| api.destroy_sampler(each, None));
        }
    }
}

fn texel_view(
    device: &Device,
    kind: DescriptorType,
    vk::DescriptorBufferInfo { buffer, offset, range }: vk::DescriptorBufferInfo,
    format: vk::Format,
) -> Done<vk::BufferView> {
    let (needed, usage) = match kind {
        DescriptorType::STORAGE_TEXEL_BUFFER => {
            (vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER, "writable")
        }
        _ => (vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER, "read-only"),
    };
    // SAFETY: the physical device is one of this instance.
    let offered =
        unsafe { device.instance.get_physical_device_format_properties(device.physical, format) };
    if !offered.buffer_features.contains(needed) {
        return Err(Failure::Lacks(format!("{usage} texel buffers of format {format:?}")));
    }
    let info = vk::BufferViewCreateInfo::default()
        .buffer(buffer)
        .format(format)
        .offset(offset)
        .range(range);
    // SAFETY: the range is whole texels within the buffer, of a format that the device has.
    Ok(unsafe { device.api.create_buffer_view(&info, None) }?)
}

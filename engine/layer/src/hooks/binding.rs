//! Descriptor sets, pushed descriptors and push constants.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, PipelineBindPoint as Point, ShaderStageFlags as Stage};

use super::{Allocator, items, watchers};
use crate::descriptors::{Set, SetLayout};
use crate::objects::Objects;

watchers! {
    fn create_set_layout(device: vk::Device, info: *const vk::DescriptorSetLayoutCreateInfo, allocator: Allocator, made: *mut vk::DescriptorSetLayout) -> vk::Result =>
        After |objects| objects.set_layouts.insert(*made, Arc::new(SetLayout::new(&*info, |binding| binding_offset(device, *made, binding))));
    fn destroy_set_layout(device: vk::Device, layout: vk::DescriptorSetLayout, allocator: Allocator) =>
        Before |objects| objects.set_layouts.remove(&layout);
    fn create_layout(device: vk::Device, info: *const vk::PipelineLayoutCreateInfo, allocator: Allocator, made: *mut vk::PipelineLayout) -> vk::Result =>
        After |objects| objects.pipeline_layouts.insert(*made, objects.layouts(items((*info).p_set_layouts, (*info).set_layout_count)));
    fn destroy_layout(device: vk::Device, layout: vk::PipelineLayout, allocator: Allocator) =>
        Before |objects| objects.pipeline_layouts.remove(&layout);
    fn create_template(device: vk::Device, info: *const vk::DescriptorUpdateTemplateCreateInfo, allocator: Allocator, made: *mut vk::DescriptorUpdateTemplate) -> vk::Result =>
        After |objects| {
            let entries = items((*info).p_descriptor_update_entries, (*info).descriptor_update_entry_count);
            objects.templates.insert(*made, (entries.to_vec(), (*info).pipeline_bind_point))
        };
    fn allocate_sets(device: vk::Device, info: *const vk::DescriptorSetAllocateInfo, made: *mut vk::DescriptorSet) -> vk::Result =>
        After |objects| objects.add_sets(&*info, items(made, (*info).descriptor_set_count));
    fn free_sets(device: vk::Device, pool: vk::DescriptorPool, count: u32, sets: *const vk::DescriptorSet) -> vk::Result =>
        Before |objects| items(sets, count).iter().for_each(|set| {
            objects.sets.remove(set);
            objects.pools.entry(pool).or_default().remove(set);
        });
    fn reset_sets(device: vk::Device, pool: vk::DescriptorPool, flags: vk::DescriptorPoolResetFlags) -> vk::Result =>
        Before |objects| objects.remove_sets(pool);
    fn destroy_sets(device: vk::Device, pool: vk::DescriptorPool, allocator: Allocator) =>
        Before |objects| objects.remove_sets(pool);
    fn update_sets(device: vk::Device, write_count: u32, writes: *const vk::WriteDescriptorSet, copy_count: u32, copies: *const vk::CopyDescriptorSet) =>
        After |objects| objects.update(items(writes, write_count), items(copies, copy_count));
    fn update_by_template(device: vk::Device, set: vk::DescriptorSet, template: vk::DescriptorUpdateTemplate, data: *const c_void) =>
        After |objects| objects.templates.get(&template).zip(objects.sets.get_mut(&set)).map(|((entries, _), set)| {
            entries.iter().for_each(|entry| set.write_entry(entry, data.cast()))
        });
    fn bind_sets(commands: vk::CommandBuffer, point: Point, layout: vk::PipelineLayout, first: u32, count: u32, sets: *const vk::DescriptorSet, offset_count: u32, offsets: *const u32) =>
        After |objects| (point == Point::COMPUTE).then(|| objects.bind_sets(commands, first, items(sets, count), items(offsets, offset_count)));
    fn bind_sets_2(commands: vk::CommandBuffer, info: *const vk::BindDescriptorSetsInfoKHR) =>
        After |objects| info.as_ref().filter(|it| it.stage_flags.contains(Stage::COMPUTE)).map(|it| {
            let offsets = items(it.p_dynamic_offsets, it.dynamic_offset_count);
            objects.bind_sets(commands, it.first_set, items(it.p_descriptor_sets, it.descriptor_set_count), offsets)
        });
    fn get_descriptor(device: vk::Device, info: *const vk::DescriptorGetInfoEXT, size: usize, made: *mut c_void) =>
        After |objects| objects.add_descriptor(&*info, items(made.cast::<u8>(), size as u32));
    fn bind_buffers(commands: vk::CommandBuffer, count: u32, infos: *const vk::DescriptorBufferBindingInfoEXT) =>
        After |objects| objects.commands.get_mut(&commands).map(|own| own.bound.buffers = items(infos, count).iter().map(|it| it.address).collect());
    fn bind_offsets(commands: vk::CommandBuffer, point: Point, layout: vk::PipelineLayout, first: u32, count: u32, indices: *const u32, offsets: *const u64) =>
        After |objects| (point == Point::COMPUTE).then(|| objects.bind_offsets(commands, layout, first, items(indices, count), items(offsets, count)));
    fn bind_offsets_2(commands: vk::CommandBuffer, info: *const vk::SetDescriptorBufferOffsetsInfoEXT) =>
        After |objects| info.as_ref().filter(|it| it.stage_flags.contains(Stage::COMPUTE)).map(|it| {
            objects.bind_offsets(commands, it.layout, it.first_set, items(it.p_buffer_indices, it.set_count), items(it.p_offsets, it.set_count))
        });
    fn bind_samplers(commands: vk::CommandBuffer, point: Point, layout: vk::PipelineLayout, set: u32) =>
        After |objects| (point == Point::COMPUTE).then(|| objects.push_samplers(commands, layout, set));
    fn bind_samplers_2(commands: vk::CommandBuffer, info: *const vk::BindDescriptorBufferEmbeddedSamplersInfoEXT) =>
        After |objects| info.as_ref().filter(|it| it.stage_flags.contains(Stage::COMPUTE)).map(|it| objects.push_samplers(commands, it.layout, it.set));
    fn push_set(commands: vk::CommandBuffer, point: Point, layout: vk::PipelineLayout, set: u32, count: u32, writes: *const vk::WriteDescriptorSet) =>
        After |objects| (point == Point::COMPUTE).then(|| push(objects.pushed(commands, layout, set), items(writes, count)));
    fn push_set_2(commands: vk::CommandBuffer, info: *const vk::PushDescriptorSetInfoKHR) =>
        After |objects| info.as_ref().filter(|it| it.stage_flags.contains(Stage::COMPUTE)).map(|it| {
            push(objects.pushed(commands, it.layout, it.set), items(it.p_descriptor_writes, it.descriptor_write_count))
        });
    fn push_by_template(commands: vk::CommandBuffer, template: vk::DescriptorUpdateTemplate, layout: vk::PipelineLayout, set: u32, data: *const c_void) =>
        After |objects| objects.push_entries(commands, template, (layout, set), data);
    fn push_by_template_2(commands: vk::CommandBuffer, info: *const vk::PushDescriptorSetWithTemplateInfoKHR) =>
        After |objects| objects.push_entries(commands, (*info).descriptor_update_template, ((*info).layout, (*info).set), (*info).p_data);
    fn push_constants(commands: vk::CommandBuffer, layout: vk::PipelineLayout, stages: Stage, offset: u32, size: u32, values: *const c_void) =>
        After |objects| objects.push_bytes(commands, stages, offset, items(values.cast(), size));
    fn push_constants_2(commands: vk::CommandBuffer, info: *const vk::PushConstantsInfoKHR) =>
        After |objects| objects.push_bytes(commands, (*info).stage_flags, (*info).offset, items((*info).p_values.cast(), (*info).size));
}

unsafe fn binding_offset(device: vk::Device, layout: vk::DescriptorSetLayout, binding: u32) -> u64 {
    let (own, mut offset) = (crate::device::Device::of(device), 0);
    if let Some(function) =
        (own.get_function)(device, c"vkGetDescriptorSetLayoutBindingOffsetEXT".as_ptr())
    {
        let function = std::mem::transmute::<
            unsafe extern "system" fn(),
            vk::PFN_vkGetDescriptorSetLayoutBindingOffsetEXT,
        >(function);
        function(device, layout, binding, &mut offset);
    }
    offset
}

unsafe fn push(set: Option<&mut Set>, writes: &[vk::WriteDescriptorSet]) {
    if let Some(set) = set {
        writes.iter().for_each(|write| set.write(write));
    }
}

impl Objects {
    fn layouts(&self, handles: &[vk::DescriptorSetLayout]) -> Vec<Arc<SetLayout>> {
        handles
            .iter()
            .map(|handle| self.set_layouts.get(handle).cloned().unwrap_or_default())
            .collect()
    }

    unsafe fn add_sets(
        &mut self,
        info: &vk::DescriptorSetAllocateInfo,
        made: &[vk::DescriptorSet],
    ) {
        let layouts = self.layouts(items(info.p_set_layouts, info.descriptor_set_count));
        self.sets.extend(made.iter().copied().zip(layouts.into_iter().map(Set::new)));
        self.pools.entry(info.descriptor_pool).or_default().extend(made);
    }

    fn remove_sets(&mut self, pool: vk::DescriptorPool) {
        for set in self.pools.remove(&pool).into_iter().flatten() {
            self.sets.remove(&set);
        }
    }

    unsafe fn update(
        &mut self,
        writes: &[vk::WriteDescriptorSet],
        copies: &[vk::CopyDescriptorSet],
    ) {
        for write in writes {
            push(self.sets.get_mut(&write.dst_set), std::slice::from_ref(write));
        }
        for copy in copies {
            self.copy_descriptors(copy);
        }
    }

    unsafe fn push_entries(
        &mut self,
        commands: vk::CommandBuffer,
        template: vk::DescriptorUpdateTemplate,
        (layout, number): (vk::PipelineLayout, u32),
        data: *const c_void,
    ) -> Option<()> {
        let (entries, _) =
            self.templates.get(&template).filter(|(_, point)| *point == Point::COMPUTE)?.clone();
        let set = self.pushed(commands, layout, number)?;
        entries.iter().for_each(|entry| set.write_entry(entry, data.cast()));
        Some(())
    }

    fn push_bytes(
        &mut self,
        commands: vk::CommandBuffer,
        stages: Stage,
        offset: u32,
        bytes: &[u8],
    ) -> Option<()> {
        let own = &mut self
            .commands
            .get_mut(&commands)
            .filter(|_| stages.contains(Stage::COMPUTE))?
            .push_constants;
        let range = offset as usize..offset as usize + bytes.len();
        own.resize(own.len().max(range.end), 0);
        own[range].copy_from_slice(bytes);
        Some(())
    }
}

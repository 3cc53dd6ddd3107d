//! Buffers, images and samplers. Each buffer and image is made so that it can be copied from.

use std::ffi::c_void;

use ash::vk::{self, Handle};

use super::{Allocator, find, items, text, watchers};
use crate::descriptor_buffers::Mapping;
use crate::device::Device;
use crate::messages::{Sampler, Shape};
use crate::objects::{Buffer, BufferView, Image, ImageView, Objects, key_of};

pub unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: Allocator) {
    if let Some(device) = (!handle.is_null()).then(|| Device::close(handle)).flatten() {
        (device.next.destroy_device)(handle, allocator);
    }
}

/// Gives `call` the buffer's description with the usage for copying, and whether it could be added.
unsafe fn copyable_buffer<T>(
    device: &Device,
    given: &vk::BufferCreateInfo,
    call: impl FnOnce(&vk::BufferCreateInfo, bool) -> T,
) -> T {
    let (mut info, wanted) = (*given, vk::BufferUsageFlags2KHR::TRANSFER_SRC);
    if !device.is_capturing()
        || info
            .flags
            .intersects(vk::BufferCreateFlags::SPARSE_RESIDENCY | vk::BufferCreateFlags::PROTECTED)
    {
        return call(given, false);
    }
    let Some(usage) = find::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next) else {
        return call(&info.usage(info.usage | vk::BufferUsageFlags::TRANSFER_SRC), true);
    };
    // Only the first struct of a chain can be replaced without writing to the program's memory.
    let (own, is_first) =
        (usage.usage(usage.usage | wanted), std::ptr::eq(usage, info.p_next.cast()));
    if is_first {
        info.p_next = (&raw const own).cast();
    }
    call(&info, is_first || usage.usage.contains(wanted))
}

unsafe fn copyable_image<'a>(
    device: &Device,
    info: &vk::ImageCreateInfo<'a>,
) -> vk::ImageCreateInfo<'a> {
    use vk::ImageUsageFlags as Usage;
    let offered =
        device.instance.api.get_physical_device_format_properties(device.physical, info.format);
    let features = match info.tiling {
        vk::ImageTiling::OPTIMAL => offered.optimal_tiling_features,
        vk::ImageTiling::LINEAR => offered.linear_tiling_features,
        _ => vk::FormatFeatureFlags::empty(),
    };
    let is_reached = info.usage.intersects(Usage::SAMPLED | Usage::STORAGE);
    let adds = device.is_capturing()
        && is_reached
        && features.contains(vk::FormatFeatureFlags::TRANSFER_SRC);
    if adds { info.usage(info.usage | Usage::TRANSFER_SRC) } else { *info }
}

pub unsafe extern "system" fn create_buffer(
    handle: vk::Device,
    info: *const vk::BufferCreateInfo,
    allocator: Allocator,
    made: *mut vk::Buffer,
) -> vk::Result {
    let device = Device::of(handle);
    copyable_buffer(&device, &*info, |info, can_be_copied| {
        let result = (device.next.create_buffer)(handle, info, allocator, made);
        if result == vk::Result::SUCCESS {
            device.observe(|objects| {
                objects.buffers.insert(
                    *made,
                    Buffer { size: info.size, can_be_copied, address: None, memory: None },
                )
            });
        }
        result
    })
}

pub unsafe extern "system" fn buffer_requirements(
    handle: vk::Device,
    asked: *const vk::DeviceBufferMemoryRequirements,
    needs: *mut vk::MemoryRequirements2,
) {
    let device = Device::of(handle);
    copyable_buffer(&device, &*(*asked).p_create_info, |info, _| {
        (device.next.buffer_requirements)(handle, &(*asked).create_info(info), needs);
    });
}

pub unsafe extern "system" fn buffer_address(
    handle: vk::Device,
    info: *const vk::BufferDeviceAddressInfo,
) -> u64 {
    let device = Device::of(handle);
    let address = (device.next.buffer_address)(handle, info);
    device.observe(|objects| {
        objects.buffers.get_mut(&(*info).buffer).map(|buffer| buffer.address = Some(address))
    });
    address
}

pub unsafe extern "system" fn create_image(
    handle: vk::Device,
    info: *const vk::ImageCreateInfo,
    allocator: Allocator,
    made: *mut vk::Image,
) -> vk::Result {
    let device = Device::of(handle);
    let info = copyable_image(&device, &*info);
    let result = (device.next.create_image)(handle, &info, allocator, made);
    if result == vk::Result::SUCCESS {
        let (size, axes) = (
            [info.extent.width, info.extent.height, info.extent.depth],
            info.image_type.as_raw() as u32 + 1,
        );
        let shape = Shape { axes, size, mips: info.mip_levels, layers: info.array_layers };
        let can_be_copied = info.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC)
            && info.samples == vk::SampleCountFlags::TYPE_1
            && !info.flags.intersects(
                vk::ImageCreateFlags::SPARSE_RESIDENCY | vk::ImageCreateFlags::PROTECTED,
            );
        device.observe(|objects| {
            objects.images.insert(*made, Image { shape, format: info.format, can_be_copied })
        });
    }
    result
}

pub unsafe extern "system" fn image_requirements(
    handle: vk::Device,
    asked: *const vk::DeviceImageMemoryRequirements,
    needs: *mut vk::MemoryRequirements2,
) {
    let device = Device::of(handle);
    let info = copyable_image(&device, &*(*asked).p_create_info);
    (device.next.image_requirements)(handle, &(*asked).create_info(&info), needs);
}

watchers! {
    fn destroy_buffer(device: vk::Device, buffer: vk::Buffer, allocator: Allocator) =>
        Before |objects| (objects.buffers.remove(&buffer), objects.names.remove(&key_of(buffer)));
    fn bind_memory(device: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result =>
        After |objects| objects.buffers.get_mut(&buffer).map(|own| own.memory = Some((memory, offset)));
    fn bind_memory_2(device: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> vk::Result =>
        After |objects| items(infos, count).iter().for_each(|it| {
            _ = objects.buffers.get_mut(&it.buffer).map(|own| own.memory = Some((it.memory, it.memory_offset)));
        });
    fn map(device: vk::Device, memory: vk::DeviceMemory, offset: u64, len: u64, flags: vk::MemoryMapFlags, made: *mut *mut c_void) -> vk::Result =>
        After |objects| objects.mappings.insert(memory, Mapping { address: *made as usize, offset, len });
    fn map_2(device: vk::Device, info: *const vk::MemoryMapInfoKHR, made: *mut *mut c_void) -> vk::Result =>
        After |objects| objects.mappings.insert((*info).memory, Mapping { address: *made as usize, offset: (*info).offset, len: (*info).size });
    fn unmap(device: vk::Device, memory: vk::DeviceMemory) => Before |objects| objects.mappings.remove(&memory);
    fn unmap_2(device: vk::Device, info: *const vk::MemoryUnmapInfoKHR) -> vk::Result => Before |objects| objects.mappings.remove(&(*info).memory);
    fn free_memory(device: vk::Device, memory: vk::DeviceMemory, allocator: Allocator) => Before |objects| objects.mappings.remove(&memory);
    fn destroy_image(device: vk::Device, image: vk::Image, allocator: Allocator) =>
        Before |objects| (objects.images.remove(&image), objects.names.remove(&key_of(image)));
    fn create_buffer_view(device: vk::Device, info: *const vk::BufferViewCreateInfo, allocator: Allocator, made: *mut vk::BufferView) -> vk::Result =>
        After |objects| objects.buffer_views.insert(*made, buffer_view(&*info));
    fn destroy_buffer_view(device: vk::Device, view: vk::BufferView, allocator: Allocator) =>
        Before |objects| objects.buffer_views.remove(&view);
    fn create_image_view(device: vk::Device, info: *const vk::ImageViewCreateInfo, allocator: Allocator, made: *mut vk::ImageView) -> vk::Result =>
        After |objects| objects.image_views.insert(*made, image_view(objects, &*info));
    fn destroy_image_view(device: vk::Device, view: vk::ImageView, allocator: Allocator) =>
        Before |objects| objects.image_views.remove(&view);
    fn create_sampler(device: vk::Device, info: *const vk::SamplerCreateInfo, allocator: Allocator, made: *mut vk::Sampler) -> vk::Result =>
        After |objects| objects.samplers.insert(*made, sampler(&*info));
    fn destroy_sampler(device: vk::Device, sampler: vk::Sampler, allocator: Allocator) =>
        Before |objects| objects.samplers.remove(&sampler);
    fn set_name(device: vk::Device, info: *const vk::DebugUtilsObjectNameInfoEXT) -> vk::Result =>
        After |objects| objects.names.insert(((*info).object_type.as_raw(), (*info).object_handle), text((*info).p_object_name));
}

fn buffer_view(
    &vk::BufferViewCreateInfo { buffer, offset, range, format, .. }: &vk::BufferViewCreateInfo,
) -> BufferView {
    BufferView { range: vk::DescriptorBufferInfo { buffer, offset, range }, format }
}

fn image_view(objects: &Objects, info: &vk::ImageViewCreateInfo) -> ImageView {
    let mut range = info.subresource_range;
    if let Some(Image { shape, .. }) = objects.images.get(&info.image) {
        range.level_count = range.level_count.min(shape.mips.saturating_sub(range.base_mip_level));
        range.layer_count =
            range.layer_count.min(shape.layers.saturating_sub(range.base_array_layer));
    }
    ImageView {
        image: info.image,
        kind: info.view_type,
        format: info.format,
        components: info.components,
        range,
    }
}

unsafe fn sampler(info: &vk::SamplerCreateInfo) -> Sampler {
    Sampler {
        filters: [info.mag_filter.as_raw(), info.min_filter.as_raw(), info.mipmap_mode.as_raw()],
        address: [info.address_mode_u, info.address_mode_v, info.address_mode_w]
            .map(vk::SamplerAddressMode::as_raw),
        levels: [info.mip_lod_bias, info.min_lod, info.max_lod],
        anisotropy: (info.anisotropy_enable != 0).then_some(info.max_anisotropy),
        compare: (info.compare_enable != 0).then_some(info.compare_op.as_raw()),
        border: info.border_color.as_raw(),
        custom_border: find::<vk::SamplerCustomBorderColorCreateInfoEXT>(info.p_next)
            .map(|it| it.custom_border_color.uint32),
        reduction: find::<vk::SamplerReductionModeCreateInfo>(info.p_next)
            .map_or(0, |it| it.reduction_mode.as_raw()),
        unnormalized: info.unnormalized_coordinates != 0,
        seamless_cube: !info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT),
    }
}

//! Images, their views and samplers. An image is always in the general layout.

use ash::vk::{self, ImageLayout, ImageUsageFlags as Usage};

use super::Done;
use super::device::Device;
use super::memory::{Buffer, allocate};
use crate::protocol::{self, Failure};

const TARGET: Usage =
    Usage::from_raw(Usage::COLOR_ATTACHMENT.as_raw() | Usage::DEPTH_STENCIL_ATTACHMENT.as_raw());

pub struct Image {
    handle: vk::Image,
    memory: vk::DeviceMemory,
    facts: protocol::Image,
}

impl Image {
    pub fn new(device: &Device, facts: &protocol::Image) -> Done<Self> {
        let [width, height, depth] = facts.mips[0].1;
        let info = vk::ImageCreateInfo::default()
            .flags(vk::ImageCreateFlags::from_raw(facts.flags))
            .image_type(vk::ImageType::from_raw(facts.axes as i32 - 1))
            .format(vk::Format::from_raw(facts.format))
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(facts.mips.len() as u32)
            .array_layers(facts.layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::from_raw(facts.usage) | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = info;
        let what = match usage {
            _ if usage.intersects(TARGET) => "target",
            _ if usage.contains(Usage::STORAGE) => "storage",
            _ => "sampled",
        };
        let what = format!("{}-D {what} images of format {format:?}", facts.axes);
        // SAFETY: the physical device is one of this instance.
        let offered = unsafe {
            device.instance.get_physical_device_image_format_properties(
                device.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        let most = offered.map_err(|_| Failure::Lacks(what.clone()))?;
        let vk::Extent3D { width: x, height: y, depth: z } = most.max_extent;
        if width > x
            || height > y
            || depth > z
            || info.mip_levels > most.max_mip_levels
            || facts.layers > most.max_array_layers
        {
            let (mips, layers) = (most.max_mip_levels, most.max_array_layers);
            return Err(Failure::Lacks(format!(
                "{what} of more than {x}x{y}x{z} texels, {mips} mips or {layers} layers"
            )));
        }
        // SAFETY: the device has such images, and the memory is of the size and a type that this one asks for.
        let image = unsafe {
            let handle = device.api.create_image(&info, None)?;
            let needs = device.api.get_image_memory_requirements(handle);
            let memory = allocate(
                device,
                needs,
                &[vk::MemoryPropertyFlags::DEVICE_LOCAL],
                Default::default(),
            )?;
            device.api.bind_image_memory(handle, memory, 0)?;
            Self { handle, memory, facts: facts.clone() }
        };
        let barrier = vk::ImageMemoryBarrier::default()
            .image(image.handle)
            .new_layout(ImageLayout::GENERAL)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .subresource_range(image.range([0, info.mip_levels], [0, facts.layers]));
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the image has no layout yet, and the range is all of it.
        device.submit(|commands| unsafe {
            device.api.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &[],
                &[],
                &[barrier],
            );
        })?;
        Ok(image)
    }

    /// Each range is a first number and a count.
    fn range(&self, mips: [u32; 2], layers: [u32; 2]) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: vk::ImageAspectFlags::from_raw(self.facts.aspect),
            base_mip_level: mips[0],
            level_count: mips[1],
            base_array_layer: layers[0],
            layer_count: layers[1],
        }
    }

    /// Each mip's bytes in the buffer, and its copy from the start of a buffer of its own. Vulkan asks
    /// for an alignment that tightly packed mips need not have.
    fn copies(&self) -> impl Iterator<Item = (vk::BufferCopy, vk::BufferImageCopy)> {
        (0..).zip(&self.facts.mips).map(|(mip_level, (bytes, [width, height, depth]))| {
            let aspect_mask = vk::ImageAspectFlags::from_raw(self.facts.aspect);
            let layers = vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level,
                base_array_layer: 0,
                layer_count: self.facts.layers,
            };
            let extent = vk::Extent3D { width: *width, height: *height, depth: *depth };
            let bytes =
                vk::BufferCopy::default().src_offset(bytes.start).size(bytes.end - bytes.start);
            (bytes, vk::BufferImageCopy::default().image_subresource(layers).image_extent(extent))
        })
    }

    /// Takes its texels from its buffer.
    pub fn fill(&self, device: &Device, buffers: &[Buffer]) -> Done {
        let (api, source) = (&device.api, buffers[self.facts.buffer].handle);
        for (bytes, texels) in self.copies() {
            let stage = Buffer::new(device, bytes.size, [], Default::default())?;
            // SAFETY: the mip lies within both buffers, and the image is in this layout.
            unsafe {
                device.submit(|commands| {
                    api.cmd_copy_buffer(commands, source, stage.handle, &[bytes])
                })?;
                device.submit(|commands| {
                    api.cmd_copy_buffer_to_image(
                        commands,
                        stage.handle,
                        self.handle,
                        ImageLayout::GENERAL,
                        &[texels],
                    )
                })?;
            }
            stage.destroy(device);
        }
        Ok(())
    }

    /// Gives its texels back to its buffer, if a shader may have stored to it.
    pub fn drain(&self, device: &Device, buffers: &[Buffer]) -> Done {
        let (api, target) = (&device.api, buffers[self.facts.buffer].handle);
        let is_written = Usage::from_raw(self.facts.usage).intersects(Usage::STORAGE | TARGET);
        for (bytes, texels) in self.copies().filter(|_| is_written) {
            let (stage, back) = (
                Buffer::new(device, bytes.size, [], Default::default())?,
                bytes.dst_offset(bytes.src_offset).src_offset(0),
            );
            // SAFETY: the mip lies within both buffers, and the image is in this layout.
            unsafe {
                device.submit(|commands| {
                    api.cmd_copy_image_to_buffer(
                        commands,
                        self.handle,
                        ImageLayout::GENERAL,
                        stage.handle,
                        &[texels],
                    )
                })?;
                device.submit(|commands| {
                    api.cmd_copy_buffer(commands, stage.handle, target, &[back])
                })?;
            }
            stage.destroy(device);
        }
        Ok(())
    }

    pub fn view(&self, device: &Device, view: &protocol::ImageView) -> Done<vk::ImageView> {
        let (format, needed) =
            (vk::Format::from_raw(view.format), vk::FormatFeatureFlags::from_raw(view.needed));
        // SAFETY: the physical device is one of this instance.
        let offered = unsafe {
            device.instance.get_physical_device_format_properties(device.physical, format)
        };
        if !offered.optimal_tiling_features.contains(needed) {
            return Err(Failure::Lacks(format!("{needed:?} for format {format:?}")));
        }
        let [r, g, b, a] = view.swizzle.map(vk::ComponentSwizzle::from_raw);
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(Usage::from_raw(view.usage));
        let info = vk::ImageViewCreateInfo::default()
            .image(self.handle)
            .view_type(vk::ImageViewType::from_raw(view.kind))
            .format(format)
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(self.range(view.mips, view.layers))
            .push_next(&mut usage);
        // SAFETY: the view was checked against its image, which was made with the flags that it needs.
        Ok(unsafe { device.api.create_image_view(&info, None) }?)
    }

    pub fn destroy(self, device: &Device) {
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe {
            device.api.destroy_image(self.handle, None);
            device.api.free_memory(self.memory, None);
        }
    }
}

pub fn sampler(device: &Device, state: &protocol::Sampler) -> Done<vk::Sampler> {
    let [magnify, minify, mip] = state.linear.map(i32::from);
    let [u, v, w] = state.address.map(vk::SamplerAddressMode::from_raw);
    let [bias, lowest, highest] = state.levels;
    let mut info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::from_raw(magnify))
        .min_filter(vk::Filter::from_raw(minify))
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(mip))
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .mip_lod_bias(bias)
        .min_lod(lowest)
        .max_lod(highest)
        .anisotropy_enable(state.anisotropy.is_some())
        .max_anisotropy(state.anisotropy.unwrap_or(1.0))
        .compare_enable(state.compare.is_some())
        .compare_op(vk::CompareOp::from_raw(state.compare.unwrap_or(0)))
        .border_color(vk::BorderColor::from_raw(state.border))
        .unnormalized_coordinates(state.unnormalized);
    if !state.seamless_cube {
        info.flags = vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT;
    }
    let mut border = state.custom_border.map(|uint32| {
        vk::SamplerCustomBorderColorCreateInfoEXT::default()
            .custom_border_color(vk::ClearColorValue { uint32 })
    });
    let mut reduction = state.reduction.map(|mode| {
        vk::SamplerReductionModeCreateInfo::default()
            .reduction_mode(vk::SamplerReductionMode::from_raw(mode))
    });
    info = border.iter_mut().fold(info, |info, next| info.push_next(next));
    info = reduction.iter_mut().fold(info, |info, next| info.push_next(next));
    // SAFETY: every struct outlives the call, and the features that the state needs are on.
    Ok(unsafe { device.api.create_sampler(&info, None) }?)
}

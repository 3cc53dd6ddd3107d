//! The render pass of a draw, its pipeline, and its commands.

use ash::vk::{self, BufferUsageFlags as Usage, ImageLayout};

use super::Done;
use super::device::Device;
use super::images::Image;
use super::memory::Buffer;
use crate::protocol::{Draw, Failure, Target};

pub struct Pass {
    handle: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    views: Vec<vk::ImageView>,
}

/// What a draw does with a buffer.
pub fn usage(draw: &Draw, buffer: usize) -> Usage {
    let vertices = draw.attributes.iter().map(|it| (it.view, Usage::VERTEX_BUFFER));
    let all = vertices.chain(draw.indices.map(|view| (view, Usage::INDEX_BUFFER)));
    all.filter(|(view, _)| view.buffer == buffer).fold(Usage::empty(), |all, (_, own)| all | own)
}

fn area(draw: &Draw) -> vk::Rect2D {
    vk::Extent2D { width: draw.size[0], height: draw.size[1] }.into()
}

impl Pass {
    pub fn new(device: &Device, draw: &Draw, images: &[Image]) -> Done<Self> {
        let (mut views, mut attachments) = (Vec::new(), Vec::new());
        let mut attach = |view: Option<&crate::protocol::ImageView>| -> Done<_> {
            let attachment = view.map_or(vk::ATTACHMENT_UNUSED, |_| views.len() as u32);
            if let Some(view) = view {
                views.push(images[view.image].view(device, view)?);
                // By default an attachment is loaded and stored.
                let own = vk::AttachmentDescription::default()
                    .format(vk::Format::from_raw(view.format))
                    .samples(vk::SampleCountFlags::TYPE_1);
                attachments.push(
                    own.initial_layout(ImageLayout::GENERAL).final_layout(ImageLayout::GENERAL),
                );
            }
            Ok(vk::AttachmentReference { attachment, layout: ImageLayout::GENERAL })
        };
        let colors = draw.targets.iter().map(|target| attach(target.as_ref().map(|it| &it.view)));
        let colors = colors.collect::<Done<Vec<_>>>()?;
        let depth = attach(draw.depth.as_ref().map(|(view, ..)| view))?;
        let subpass = vk::SubpassDescription::default().color_attachments(&colors);
        let subpasses = [subpass.depth_stencil_attachment(&depth)];
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        let [width, height] = draw.size;
        let frame =
            vk::FramebufferCreateInfo::default().attachments(&views).width(width).height(height);
        // SAFETY: every struct outlives its call, and each view has one mip, no smaller than the draw.
        unsafe {
            let handle = device.api.create_render_pass(&info, None)?;
            let framebuffer =
                device.api.create_framebuffer(&frame.layers(1).render_pass(handle), None)?;
            Ok(Self { handle, framebuffer, views })
        }
    }

    pub fn pipeline(
        &self,
        device: &Device,
        draw: &Draw,
        layout: vk::PipelineLayout,
        [vertex, fragment]: [vk::PipelineShaderStageCreateInfo<'_>; 2],
    ) -> Done<vk::Pipeline> {
        let (mut bindings, mut attributes) = (Vec::new(), Vec::new());
        for (binding, own) in (0..).zip(&draw.attributes) {
            let format = vk::Format::from_raw(own.view.format.unwrap_or_default());
            // SAFETY: the physical device is one of this instance.
            let offered = unsafe {
                device.instance.get_physical_device_format_properties(device.physical, format)
            };
            if !offered.buffer_features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER) {
                return Err(Failure::Lacks(format!("attributes of format {format:?}")));
            }
            let input_rate = vk::VertexInputRate::from_raw(own.per_instance.into());
            bindings.push(vk::VertexInputBindingDescription {
                binding,
                stride: own.stride,
                input_rate,
            });
            attributes.push(vk::VertexInputAttributeDescription {
                location: own.location,
                binding,
                format,
                offset: 0,
            });
        }
        let stages = [
            vertex.stage(vk::ShaderStageFlags::VERTEX),
            fragment.stage(vk::ShaderStageFlags::FRAGMENT),
        ];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(draw.topology));
        let [x, y, width, height, min_depth, max_depth] = draw.viewport;
        let (viewports, scissors) =
            ([vk::Viewport { x, y, width, height, min_depth, max_depth }], [area(draw)]);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default()
            .cull_mode(vk::CullModeFlags::from_raw(draw.cull))
            .front_face(vk::FrontFace::from_raw(draw.front))
            .line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let mut depth = vk::PipelineDepthStencilStateCreateInfo::default();
        if let Some((_, compare, writes)) = draw.depth {
            depth = depth.depth_test_enable(true).depth_write_enable(writes);
            depth.depth_compare_op = vk::CompareOp::from_raw(compare);
        }
        let blends: Vec<_> =
            draw.targets.iter().map(|it| it.as_ref().map(blend).unwrap_or_default()).collect();
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let infos = [vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(layout)
            .render_pass(self.handle)];
        // SAFETY: every struct outlives the call, and the draw is within the device's limits.
        let made = unsafe {
            device.api.create_graphics_pipelines(vk::PipelineCache::null(), &infos, None)
        };
        Ok(made.map_err(|(_, result)| result)?[0])
    }

    /// # Safety
    /// The commands are being recorded, and have a pipeline of this pass and its descriptors bound.
    pub unsafe fn record(
        &self,
        device: &Device,
        commands: vk::CommandBuffer,
        draw: &Draw,
        buffers: &[Buffer],
        is_empty: bool,
    ) {
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.handle)
            .framebuffer(self.framebuffer);
        let (api, [first, count], [first_instance, instances]) =
            (&device.api, draw.vertices, draw.instances);
        let count = if is_empty { 0 } else { count };
        // SAFETY: the draw was checked to read only what its buffers hold.
        unsafe {
            api.cmd_begin_render_pass(
                commands,
                &begin.render_area(area(draw)),
                vk::SubpassContents::INLINE,
            );
            for (binding, view) in (0..).zip(draw.attributes.iter().map(|it| it.view)) {
                api.cmd_bind_vertex_buffers(
                    commands,
                    binding,
                    &[buffers[view.buffer].handle],
                    &[view.offset],
                );
            }
            match draw.indices {
                Some(view) => {
                    let buffer = buffers[view.buffer].handle;
                    api.cmd_bind_index_buffer(commands, buffer, view.offset, vk::IndexType::UINT32);
                    api.cmd_draw_indexed(commands, count, instances, first, 0, first_instance);
                }
                None => api.cmd_draw(commands, count, instances, first, first_instance),
            }
            api.cmd_end_render_pass(commands);
        }
    }

    pub fn destroy(self, device: &Device) {
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe {
            device.api.destroy_framebuffer(self.framebuffer, None);
            device.api.destroy_render_pass(self.handle, None);
            self.views.iter().for_each(|&view| device.api.destroy_image_view(view, None));
        }
    }
}

fn blend(target: &Target) -> vk::PipelineColorBlendAttachmentState {
    let [color, alpha] = target.blend.unwrap_or_default();
    vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::from_raw(target.channels))
        .blend_enable(target.blend.is_some())
        .src_color_blend_factor(vk::BlendFactor::from_raw(color[0]))
        .dst_color_blend_factor(vk::BlendFactor::from_raw(color[1]))
        .color_blend_op(vk::BlendOp::from_raw(color[2]))
        .src_alpha_blend_factor(vk::BlendFactor::from_raw(alpha[0]))
        .dst_alpha_blend_factor(vk::BlendFactor::from_raw(alpha[1]))
        .alpha_blend_op(vk::BlendOp::from_raw(alpha[2]))
}

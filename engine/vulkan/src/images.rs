//! Puts images and samplers into Vulkan's terms. An image's buffer is where its texels come from
//! before a dispatch, and where they go after it.

use ash::vk::{self, DescriptorType, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use trace_format::{
    AddressMode, AllocationId, Border, Compare, Filter, ImageKind, ImageView, Numeric, Reduction,
    Sampler, Swizzle, TexelLayout, View,
};
use wavedbg_spirv::Resource;

use crate::DeviceError;
use crate::job::Translation;
use crate::needs::Needs;
use crate::protocol::{self, Descriptor};

/// The images of a job, as its descriptors are made.
pub struct Images<'t, 'n, 'd> {
    pub translation: &'t Translation<'t>,
    pub needs: &'n mut Needs<'d>,
    pub all: Vec<protocol::Image>,
}

fn unsuitable(name: &str, why: &str) -> DeviceError {
    DeviceError::Unsuitable(format!("`{name}` {why}"))
}

impl Images<'_, '_, '_> {
    /// The descriptor of `count` images, samplers or both.
    pub fn descriptor(
        &mut self,
        resource: &Resource,
        count: usize,
    ) -> Result<Descriptor, DeviceError> {
        let (dispatch, (set, binding)) = (self.translation.dispatch, resource.slot);
        let kind = match (resource.kind.image(), resource.kind.has_sampler()) {
            (None, _) => DescriptorType::SAMPLER,
            (Some(_), true) => DescriptorType::COMBINED_IMAGE_SAMPLER,
            (Some(image), false) if image.storage => DescriptorType::STORAGE_IMAGE,
            (Some(_), false) => DescriptorType::SAMPLED_IMAGE,
        };
        let mut descriptor =
            Descriptor { set, binding, kind: kind.as_raw(), ..Descriptor::default() };
        let (mut views, samplers) = (dispatch.views(set, binding), dispatch.samplers(set, binding));
        for element in 0..count {
            let missing =
                || unsuitable(&resource.name, "has a descriptor with nothing bound to it");
            let mut layout = None;
            if let Some(ty) = resource.kind.image() {
                let view = views.next().ok_or_else(missing)?;
                let usage = match ty.storage {
                    true => (Usage::STORAGE, Can::STORAGE_IMAGE),
                    false => (Usage::SAMPLED, Can::SAMPLED_IMAGE),
                };
                descriptor.images.push(self.view(
                    &resource.name,
                    (ty.kind, ty.multisampled),
                    usage,
                    view,
                )?);
                layout = view.image().and_then(|view| view.image.format.layout());
            }
            if resource.kind.has_sampler() {
                let sampler = samplers.get(element).ok_or_else(missing)?;
                let sampler = self.sampler(&resource.name, *sampler, layout)?;
                if let Some(view) = descriptor.images.last_mut() {
                    view.needed |= filtering(&sampler).as_raw();
                }
                descriptor.samplers.push(sampler);
            }
        }
        Ok(descriptor)
    }

    /// `wanted` is the kind that its user declares, and whether that has several samples.
    pub fn view(
        &mut self,
        name: &str,
        wanted: (ImageKind, bool),
        (usage, needed): (Usage, Can),
        bytes: View,
    ) -> Result<protocol::ImageView, DeviceError> {
        let view = bytes
            .image()
            .ok_or_else(|| unsuitable(name, "is an image, and a buffer is bound to it"))?;
        let ImageView { image, kind, first_mip, mips, first_layer, layers, swizzle } = view;
        let layout = image
            .format
            .layout()
            .ok_or_else(|| unsuitable(name, "has a format of a later release of wavedbg"))?;
        if image.samples > 1 {
            return Err(unsuitable(
                name,
                "is multisampled, and Vulkan can fill such an image only with a draw",
            ));
        } else if wanted != (kind, false) || u64::from(bytes.len) < image.bytes() {
            return Err(unsuitable(
                name,
                &format!("is a {}, and what is bound to it does not fit", wanted.0.name()),
            ));
        }
        self.require_format(vk::Format::from_raw(image.format.0 as i32), layout)?;
        if kind == ImageKind::CubeArray {
            self.needs.require("image_cube_array")?;
        }
        let index = self.image(name, view, bytes, layout)?;
        let own = &mut self.all[index];
        own.usage |= usage.as_raw();
        if own.format != image.format.0 as i32 {
            own.flags |= (vk::ImageCreateFlags::MUTABLE_FORMAT
                | vk::ImageCreateFlags::EXTENDED_USAGE)
                .as_raw();
        }
        if kind.is_cube() {
            own.flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE.as_raw();
        }
        Ok(protocol::ImageView {
            image: index,
            kind: view_type(kind).as_raw(),
            format: image.format.0 as i32,
            usage: usage.as_raw(),
            needed: needed.as_raw(),
            swizzle: match swizzle == Swizzle::IDENTITY {
                true => [vk::ComponentSwizzle::IDENTITY.as_raw(); 4],
                false => swizzle.map(|channel| component(channel).as_raw()),
            },
            mips: [first_mip, mips],
            layers: [first_layer, layers],
        })
    }

    /// The position of the image that begins at these bytes, which is added if it is new.
    fn image(
        &mut self,
        name: &str,
        view: ImageView,
        bytes: View,
        layout: &TexelLayout,
    ) -> Result<usize, DeviceError> {
        let (image, buffer) = (view.image, self.translation.memory.index(bytes.allocation));
        let offset = |mip| u64::from(bytes.offset) + image.mip_offset(mip);
        let new = protocol::Image {
            buffer,
            mips: (0..image.mips)
                .map(|mip| (offset(mip)..offset(mip + 1), image.mip_size(mip)))
                .collect(),
            layers: image.layers,
            axes: image.kind.axes(),
            format: image.format.0 as i32,
            aspect: aspect(vk::Format::from_raw(image.format.0 as i32), layout).as_raw(),
            usage: 0,
            flags: 0,
        };
        let span = |it: &protocol::Image| it.mips[0].0.start..it.mips[it.mips.len() - 1].0.end;
        let overlaps = |old: &protocol::Image| {
            old.buffer == buffer
                && span(old).start < span(&new).end
                && span(&new).start < span(old).end
        };
        let is_same = |old: &protocol::Image| {
            (&old.mips, old.layers, old.axes, old.aspect)
                == (&new.mips, new.layers, new.axes, new.aspect)
        };
        // On a device an image has memory of its own, so nothing else would see its stores.
        let as_buffer =
            self.translation.dispatch.bindings.iter().flat_map(|slot| &slot.views).any(|other| {
                AllocationId::Buffer(other.buffer) == bytes.allocation
                    && other.format.image().is_none_or(|it| it.kind == ImageKind::Buffer)
            });
        let is_shared = as_buffer || self.all.iter().any(|old| overlaps(old) && !is_same(old));
        if is_shared && self.translation.memory.allocation(bytes.allocation).writable {
            return Err(unsuitable(
                name,
                "shares writable bytes with a buffer, or with an image of another shape",
            ));
        }
        Ok(self.all.iter().position(|old| old.buffer == buffer && is_same(old)).unwrap_or_else(
            || {
                self.all.push(new);
                self.all.len() - 1
            },
        ))
    }

    fn require_format(
        &mut self,
        format: vk::Format,
        layout: &TexelLayout,
    ) -> Result<(), DeviceError> {
        match format {
            _ if layout.compression.is_some() => self.needs.require("texture_compression_bc"),
            vk::Format::A4R4G4B4_UNORM_PACK16 => self.needs.require("format_a4r4g4b4"),
            vk::Format::A4B4G4R4_UNORM_PACK16 => self.needs.require("format_a4b4g4r4"),
            vk::Format::A1B5G5R5_UNORM_PACK16_KHR | vk::Format::A8_UNORM_KHR => {
                self.needs.require("maintenance5")
            }
            vk::Format::R10X6G10X6B10X6A10X6_UNORM_4PACK16 => {
                self.needs.require("format_rgba10x6_without_y_cb_cr_sampler")
            }
            _ => Ok(()),
        }
    }

    /// `layout` is that of the image in the same descriptor, if there is one.
    fn sampler(
        &mut self,
        name: &str,
        sampler: Sampler,
        layout: Option<&TexelLayout>,
    ) -> Result<protocol::Sampler, DeviceError> {
        let filters = [sampler.magnify, sampler.minify, sampler.mip];
        if filters.contains(&Filter::Unknown) {
            return Err(unsuitable(name, "has a filter of a later release of wavedbg"));
        }
        // Integers cannot be filtered, and a border must have the type of the image.
        let is_integer =
            layout.is_some_and(|it| matches!(it.numeric, Numeric::Uint | Numeric::Sint));
        let mut linear = filters.map(|filter| filter == Filter::Linear && !is_integer);
        let mut levels = [sampler.lod_bias, sampler.min_lod, sampler.max_lod].map(|it| it.get());
        if sampler.unnormalized {
            let is_clamp = |mode: &AddressMode| {
                matches!(mode, AddressMode::ClampToEdge | AddressMode::ClampToBorder)
            };
            if !sampler.address[..2].iter().all(is_clamp) || sampler.compare.is_some() {
                return Err(unsuitable(
                    name,
                    "counts texels, and Vulkan then allows only clamping and no comparison",
                ));
            }
            (linear, levels) = ([linear[0], linear[0], false], [0.0; 3]);
        }
        let limits = self.translation.device.limits;
        if levels[0].abs() > f32::from_bits(limits.lod_bias) {
            return Err(self.translation.device.lacks(format!(
                "a bias of {} for `{name}`: maxSamplerLodBias is {}",
                levels[0],
                f32::from_bits(limits.lod_bias)
            )));
        }
        let uses_border = sampler.address.contains(&AddressMode::ClampToBorder);
        let border = if uses_border { sampler.border } else { Border::TransparentBlack };
        let features = [
            (
                sampler.address.contains(&AddressMode::MirrorClampToEdge),
                "sampler_mirror_clamp_to_edge",
            ),
            (sampler.max_anisotropy.is_some(), "sampler_anisotropy"),
            (sampler.reduction != Reduction::Average, "sampler_filter_minmax"),
            (!sampler.seamless_cube, "non_seamless_cube_map"),
            (matches!(border, Border::Custom(_)), "custom_border_colors"),
            (matches!(border, Border::Custom(_)), "custom_border_color_without_format"),
        ];
        features
            .iter()
            .filter(|(is_needed, _)| *is_needed)
            .try_for_each(|(_, feature)| self.needs.require(feature))?;
        let (float_border, custom_border) = match border {
            Border::TransparentBlack => (vk::BorderColor::FLOAT_TRANSPARENT_BLACK, None),
            Border::OpaqueBlack => (vk::BorderColor::FLOAT_OPAQUE_BLACK, None),
            Border::OpaqueWhite => (vk::BorderColor::FLOAT_OPAQUE_WHITE, None),
            Border::Custom(bits) => (vk::BorderColor::FLOAT_CUSTOM_EXT, Some(bits)),
        };
        Ok(protocol::Sampler {
            linear,
            address: sampler.address.map(|mode| address_mode(mode).as_raw()),
            levels,
            anisotropy: sampler
                .max_anisotropy
                .map(|most| most.get().clamp(1.0, f32::from_bits(limits.anisotropy).max(1.0))),
            compare: sampler.compare.map(|compare| compare_op(compare).as_raw()),
            // Each border of integers has the number after its twin of floats.
            border: float_border.as_raw()
                + i32::from(is_integer || (layout.is_none() && self.samples_only_integers())),
            custom_border,
            reduction: match sampler.reduction {
                Reduction::Average => None,
                Reduction::Min => Some(vk::SamplerReductionMode::MIN.as_raw()),
                Reduction::Max => Some(vk::SamplerReductionMode::MAX.as_raw()),
            },
            unnormalized: sampler.unnormalized,
            seamless_cube: sampler.seamless_cube,
        })
    }

    /// Whether every image that a sampler of its own could meet holds integers.
    fn samples_only_integers(&self) -> bool {
        let plan = self.translation.plan;
        let all = Resource::all(&plan.module, &plan.constants);
        let images = all
            .iter()
            .filter(|it| it.used && !it.kind.has_sampler())
            .filter_map(|it| it.kind.image());
        let mut sampled = images.filter(|image| !image.storage && image.kind != ImageKind::Buffer);
        sampled.all(|image| !matches!(image.scalar, trace_format::Scalar::Float(_)))
    }
}

/// What a format must offer to be sampled in this way.
fn filtering(sampler: &protocol::Sampler) -> Can {
    match sampler.reduction {
        _ if !sampler.linear.contains(&true) || sampler.compare.is_some() => Can::empty(),
        None => Can::SAMPLED_IMAGE_FILTER_LINEAR,
        Some(_) => Can::SAMPLED_IMAGE_FILTER_MINMAX,
    }
}

fn aspect(format: vk::Format, layout: &TexelLayout) -> vk::ImageAspectFlags {
    match format {
        _ if layout.depth => vk::ImageAspectFlags::DEPTH,
        vk::Format::S8_UINT => vk::ImageAspectFlags::STENCIL,
        _ => vk::ImageAspectFlags::COLOR,
    }
}

fn view_type(kind: ImageKind) -> vk::ImageViewType {
    match kind {
        ImageKind::Buffer | ImageKind::D1 => vk::ImageViewType::TYPE_1D,
        ImageKind::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
        ImageKind::D2 => vk::ImageViewType::TYPE_2D,
        ImageKind::D2Array => vk::ImageViewType::TYPE_2D_ARRAY,
        ImageKind::D3 => vk::ImageViewType::TYPE_3D,
        ImageKind::Cube => vk::ImageViewType::CUBE,
        ImageKind::CubeArray => vk::ImageViewType::CUBE_ARRAY,
    }
}

fn component(swizzle: Swizzle) -> vk::ComponentSwizzle {
    match swizzle {
        Swizzle::Red => vk::ComponentSwizzle::R,
        Swizzle::Green => vk::ComponentSwizzle::G,
        Swizzle::Blue => vk::ComponentSwizzle::B,
        Swizzle::Alpha => vk::ComponentSwizzle::A,
        Swizzle::Zero => vk::ComponentSwizzle::ZERO,
        Swizzle::One => vk::ComponentSwizzle::ONE,
    }
}

fn address_mode(mode: AddressMode) -> vk::SamplerAddressMode {
    match mode {
        AddressMode::Repeat => vk::SamplerAddressMode::REPEAT,
        AddressMode::MirroredRepeat => vk::SamplerAddressMode::MIRRORED_REPEAT,
        AddressMode::ClampToEdge => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        AddressMode::ClampToBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
        AddressMode::MirrorClampToEdge => vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE,
    }
}

pub fn compare_op(compare: Compare) -> vk::CompareOp {
    match compare {
        Compare::Never => vk::CompareOp::NEVER,
        Compare::Less => vk::CompareOp::LESS,
        Compare::Equal => vk::CompareOp::EQUAL,
        Compare::LessOrEqual => vk::CompareOp::LESS_OR_EQUAL,
        Compare::Greater => vk::CompareOp::GREATER,
        Compare::NotEqual => vk::CompareOp::NOT_EQUAL,
        Compare::GreaterOrEqual => vk::CompareOp::GREATER_OR_EQUAL,
        Compare::Always => vk::CompareOp::ALWAYS,
    }
}

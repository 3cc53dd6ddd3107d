//! Which bytes and texels a dispatch can reach. Descriptors that overlap share one region.

use std::collections::BTreeMap;
use std::ops::Range;

use ash::vk::{self, Format, Handle, ImageAspectFlags as Aspect};

use crate::descriptors::Slot;
use crate::messages::{self, Data, Descriptor, Needs, Region, Shape, Terms, View};
use crate::objects::{Image, ImageView, Objects};

/// The largest region that a trace can hold.
const MAX_BYTES: u64 = 1 << 31;

/// Where the bytes of a region are.
pub enum Origin {
    Buffer {
        buffer: vk::Buffer,
        bytes: Range<u64>,
    },
    Image {
        /// With the aspects that change their layout together.
        image: (vk::Image, Aspect),
        layout: vk::ImageLayout,
        range: vk::ImageSubresourceRange,
        /// The size and the bytes of each.
        mips: Vec<([u32; 3], u64)>,
    },
    Inline(Vec<u8>),
}

impl Origin {
    pub fn lengths(&self) -> Vec<u64> {
        match self {
            Self::Buffer { bytes, .. } => vec![bytes.end - bytes.start],
            Self::Image { mips, .. } => mips.iter().map(|(_, bytes)| *bytes).collect(),
            Self::Inline(bytes) => vec![bytes.len() as u64],
        }
    }
}

pub struct Plan<'a> {
    objects: &'a Objects,
    terms: &'a Terms,
    pub data: Data,
    /// One for each region.
    pub origins: Vec<Origin>,
}

impl<'a> Plan<'a> {
    pub fn new(
        objects: &'a Objects,
        terms: &'a Terms,
        needs: &Needs,
        slots: &[([u32; 3], Slot)],
    ) -> Result<Self, String> {
        let mut plan = Self { objects, terms, data: Data::default(), origins: Vec::new() };
        plan.add_buffers(needs, slots)?;
        // A view that lies within a larger one finds the region of that.
        let mut slots: Vec<_> = slots.iter().collect();
        slots.sort_by_key(|(_, slot)| {
            let view = objects.image_views.get(&slot.image);
            view.map(|view| {
                std::cmp::Reverse(
                    u64::from(view.range.level_count) * u64::from(view.range.layer_count),
                )
            })
        });
        for &([set, binding, element], ref slot) in slots {
            let view = match (plan.bytes(slot), objects.image_views.get(&slot.image)) {
                (Some(bytes), _) => plan.buffer_view(bytes),
                (None, Some(view)) => Some(plan.image_view(view, slot.layout)?),
                (None, None) if slot.inline.is_empty() => None,
                (None, None) => {
                    let region =
                        plan.add(Origin::Inline(slot.inline.clone()), Region::default())?;
                    Some(View { region, bytes: (0, slot.inline.len() as u64), ..View::default() })
                }
            };
            if let Some(view) = &view {
                let writes = needs
                    .bindings
                    .iter()
                    .any(|it| (it.set, it.binding) == (set, binding) && it.writable);
                plan.data.regions[view.region as usize].writable |= writes;
            }
            let sampler = objects.samplers.get(&slot.sampler).cloned();
            plan.data.descriptors.push(Descriptor { set, binding, element, view, sampler });
        }
        Ok(plan)
    }

    fn add(&mut self, origin: Origin, region: Region) -> Result<u32, String> {
        let len = origin.lengths().iter().sum();
        if len > MAX_BYTES {
            return Err(format!(
                "it reaches {len} bytes of one buffer or image, and a trace holds at most 2 GiB of each"
            ));
        }
        let place = match &origin {
            Origin::Buffer { buffer, bytes } => (buffer.as_raw(), bytes.start),
            Origin::Image { image: (image, _), range, .. } => {
                let parts =
                    [range.aspect_mask.as_raw(), range.base_mip_level, range.base_array_layer];
                (image.as_raw(), parts.into_iter().fold(0, |all, part| all << 20 | u64::from(part)))
            }
            Origin::Inline(_) => (0, 0),
        };
        self.data.regions.push(Region { len, place, ..region });
        self.origins.push(origin);
        Ok(self.origins.len() as u32 - 1)
    }

    /// None unless a descriptor holds some bytes of a buffer that still exists.
    fn bytes(&self, slot: &Slot) -> Option<(vk::Buffer, Range<u64>, Format)> {
        let own = vk::DescriptorBufferInfo {
            buffer: slot.buffer,
            offset: slot.offset,
            range: slot.range,
        };
        let (info, format) = self
            .objects
            .buffer_views
            .get(&slot.texels)
            .map_or((own, slot.format), |it| (it.range, it.format));
        let end = info
            .offset
            .saturating_add(info.range)
            .min(self.objects.buffers.get(&info.buffer)?.size);
        (info.offset < end).then_some((info.buffer, info.offset..end, format))
    }

    fn add_buffers(&mut self, needs: &Needs, slots: &[([u32; 3], Slot)]) -> Result<(), String> {
        let (objects, mut all) = (self.objects, BTreeMap::<u64, Vec<Range<u64>>>::new());
        let bound = slots
            .iter()
            .filter_map(|(_, slot)| self.bytes(slot))
            .map(|(buffer, bytes, _)| (buffer, bytes));
        // A pointer may lead into any buffer that has an address.
        let addressed = objects
            .buffers
            .iter()
            .filter(|(_, it)| needs.writes_addresses.is_some() && it.address.is_some());
        for (buffer, bytes) in bound.chain(addressed.map(|(handle, it)| (*handle, 0..it.size))) {
            all.entry(buffer.as_raw()).or_default().push(bytes);
        }
        for (handle, mut ranges) in all {
            let (buffer, own) =
                (vk::Buffer::from_raw(handle), &objects.buffers[&vk::Buffer::from_raw(handle)]);
            if !own.can_be_copied {
                return Err("one of its buffers is sparse, or cannot be copied".to_owned());
            }
            ranges.sort_by_key(|range| range.start);
            ranges.dedup_by(|next, kept| {
                next.start < kept.end && {
                    kept.end = kept.end.max(next.end);
                    true
                }
            });
            let address = own.address.filter(|_| needs.writes_addresses.is_some());
            for bytes in ranges {
                let writable = address.is_some() && needs.writes_addresses == Some(true);
                let region =
                    Region { name: objects.name(buffer), address, writable, ..Region::default() };
                self.add(Origin::Buffer { buffer, bytes }, region)?;
            }
        }
        Ok(())
    }

    fn buffer_view(&self, (wanted, own, format): (vk::Buffer, Range<u64>, Format)) -> Option<View> {
        (0..).zip(&self.origins).find_map(|(region, origin)| match origin {
            Origin::Buffer { buffer, bytes } if *buffer == wanted && bytes.contains(&own.start) => {
                Some(View {
                    region,
                    bytes: (own.start - bytes.start, own.end - own.start),
                    format: format.as_raw(),
                    image: None,
                })
            }
            _ => None,
        })
    }

    fn image_view(&mut self, view: &ImageView, layout: vk::ImageLayout) -> Result<View, String> {
        let image = self.objects.images.get(&view.image).filter(|image| image.can_be_copied);
        let image = image.ok_or(
            "one of its images is multisampled, sparse or of a swapchain, and cannot be copied",
        )?;
        if (image.shape.axes == 3) != (view.kind == vk::ImageViewType::TYPE_3D) {
            return Err("it sees slices of a 3-D image as a 2-D image".to_owned());
        }
        let (range, format) = (view.range, of_aspect(view.format, view.range.aspect_mask));
        let spans = |it: &vk::ImageSubresourceRange| {
            [
                it.base_mip_level..it.base_mip_level + it.level_count,
                it.base_array_layer..it.base_array_layer + it.layer_count,
            ]
        };
        let mut found = None;
        for (region, origin) in (0..).zip(&self.origins) {
            let Origin::Image { image: (handle, _), range: other, .. } = origin else { continue };
            let pairs = || spans(other).into_iter().zip(spans(&range));
            if (*handle, other.aspect_mask) != (view.image, range.aspect_mask)
                || pairs().any(|(a, b)| a.end <= b.start || b.end <= a.start)
            {
                continue;
            } else if pairs()
                .any(|(outer, inner)| inner.start < outer.start || outer.end < inner.end)
            {
                return Err("two of its views of one image overlap in part".to_owned());
            }
            found = Some((region, *other));
        }
        let (region, whole) = match found {
            Some(found) => found,
            None => (self.add_image(image, view, format, layout)?, range),
        };
        let vk::ComponentMapping { r, g, b, a } = view.components;
        let image = messages::ImageView {
            kind: view.kind.as_raw(),
            mips: (range.base_mip_level - whole.base_mip_level, range.level_count),
            layers: (range.base_array_layer - whole.base_array_layer, range.layer_count),
            swizzle: [r, g, b, a].map(vk::ComponentSwizzle::as_raw),
        };
        Ok(View { region, bytes: (0, 0), format: format.as_raw(), image: Some(image) })
    }

    fn add_image(
        &mut self,
        image: &Image,
        view: &ImageView,
        format: Format,
        layout: vk::ImageLayout,
    ) -> Result<u32, String> {
        let block = |format: Format| {
            self.terms
                .formats
                .iter()
                .find(|(own, _)| *own == format.as_raw())
                .map(|(_, block)| *block)
        };
        let (bytes, side) = block(format).ok_or_else(|| {
            format!("one of its images has VkFormat {}, which wavedbg lacks", format.as_raw())
        })?;
        let (range, is_colour) = (view.range, view.range.aspect_mask == Aspect::COLOR);
        if is_colour && block(image.format) != Some((bytes, side)) {
            return Err("it sees the blocks of a compressed image as texels".to_owned());
        }
        let shifts = if range.aspect_mask.intersects(Aspect::PLANE_1 | Aspect::PLANE_2) {
            subsampling(image.format)
        } else {
            [0; 3]
        };
        let mip = |mip: u32| {
            let size = [0, 1, 2].map(|axis| (image.shape.size[axis] >> shifts[axis] >> mip).max(1));
            let counts =
                [size[0].div_ceil(side), size[1].div_ceil(side), size[2], range.layer_count, bytes];
            (size, counts.into_iter().map(u64::from).product())
        };
        let mips: Vec<_> =
            (range.base_mip_level..).take(range.level_count as usize).map(mip).collect();
        let shape = Shape {
            size: mips[0].0,
            mips: range.level_count,
            layers: range.layer_count,
            ..image.shape
        };
        let together = match image.format {
            Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
                Aspect::DEPTH | Aspect::STENCIL
            }
            _ if range.aspect_mask.intersects(Aspect::DEPTH | Aspect::STENCIL) => range.aspect_mask,
            _ => Aspect::COLOR,
        };
        let region =
            Region { name: self.objects.name(view.image), shape: Some(shape), ..Region::default() };
        self.add(Origin::Image { image: (view.image, together), layout, range, mips }, region)
    }
}

/// The format in which one aspect is copied.
fn of_aspect(format: Format, aspect: Aspect) -> Format {
    match format {
        _ if aspect == Aspect::STENCIL => Format::S8_UINT,
        Format::D16_UNORM_S8_UINT => Format::D16_UNORM,
        Format::D24_UNORM_S8_UINT => Format::X8_D24_UNORM_PACK32,
        Format::D32_SFLOAT_S8_UINT => Format::D32_SFLOAT,
        _ => format,
    }
}

/// How often the second and third plane are halved along each axis.
fn subsampling(format: Format) -> [u32; 3] {
    // Each depth of Y'CbCr has five formats with planes in a row: two of 4:2:0, two of 4:2:2, one of 4:4:4.
    let firsts = [
        Format::G8_B8_R8_3PLANE_420_UNORM,
        Format::G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16,
        Format::G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16,
        Format::G16_B16_R16_3PLANE_420_UNORM,
    ];
    let of = |first: Format| match format.as_raw() - first.as_raw() {
        0 | 1 => Some([1, 1, 0]),
        2 | 3 => Some([1, 0, 0]),
        _ => None,
    };
    firsts.into_iter().find_map(of).unwrap_or([0; 3])
}

//! What is copied before and after one dispatch, and the commands that do it.
//!
//! After each half the device writes a marker, which the layer can read without waiting for anything.

mod plan;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use ash::vk::{self, AccessFlags as Access, ImageLayout, PipelineStageFlags as Stages};

use crate::device::Device;
use crate::staging::{Arena, Piece};
pub use plan::{Origin, Plan};

/// How far the device has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    NotBegun,
    Begun,
    Ended,
}

pub struct Copies {
    marker: Piece,
    /// For an indirect dispatch, where its workgroups are, and their copy.
    arguments: Option<(vk::Buffer, u64, Piece)>,
    regions: Vec<Region>,
    is_spoilt: AtomicBool,
}

struct Region {
    origin: Origin,
    /// One piece, or one for each mip.
    before: Vec<Piece>,
    /// None unless it is writable.
    after: Option<Vec<Piece>>,
}

impl Copies {
    /// Each origin comes with whether it is writable.
    pub unsafe fn new(
        device: &Device,
        arena: &mut Arena,
        origins: Vec<(Origin, bool)>,
        arguments: Option<(vk::Buffer, u64)>,
    ) -> Result<Self, String> {
        let mut take = |len| arena.take(&device.allocator, len);
        let (marker, mut regions) = (take(4)?, Vec::new());
        for (origin, is_writable) in origins {
            let mut pieces =
                || origin.lengths().into_iter().map(&mut take).collect::<Result<Vec<_>, _>>();
            let (before, after) = (pieces()?, is_writable.then(pieces).transpose()?);
            if let Origin::Inline(bytes) = &origin {
                before[0].address().copy_from(bytes.as_ptr(), bytes.len());
            }
            regions.push(Region { origin, before, after });
        }
        let arguments = arguments
            .map(|(buffer, offset)| Ok::<_, String>((buffer, offset, take(12)?)))
            .transpose()?;
        Ok(Self { marker, arguments, regions, is_spoilt: AtomicBool::new(false) })
    }

    /// Records the copies that bring the device to a stage.
    pub unsafe fn record(&self, api: &ash::Device, commands: vk::CommandBuffer, stage: Stage) {
        let wait = |images: &[vk::ImageMemoryBarrier]| {
            let memory = vk::MemoryBarrier::default()
                .src_access_mask(Access::MEMORY_WRITE)
                .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
            let (all, flags) = (Stages::ALL_COMMANDS, vk::DependencyFlags::empty());
            api.cmd_pipeline_barrier(
                commands,
                all,
                all | Stages::HOST,
                flags,
                &[memory],
                &[],
                images,
            );
        };
        let copy = |buffer, src_offset, to: &Piece| {
            api.cmd_copy_buffer(
                commands,
                buffer,
                to.buffer(),
                &[vk::BufferCopy { src_offset, dst_offset: to.offset, size: to.len }],
            );
        };
        let regions = || {
            self.regions.iter().filter_map(|it| {
                Some((
                    &it.origin,
                    if stage == Stage::Begun { &it.before } else { it.after.as_ref()? },
                ))
            })
        };
        let transitions = |is_back| {
            regions().filter_map(|(origin, _)| transition(origin, is_back)).collect::<Vec<_>>()
        };
        wait(&transitions(false));
        for (origin, pieces) in regions() {
            match origin {
                Origin::Buffer { buffer, bytes } => copy(*buffer, bytes.start, &pieces[0]),
                Origin::Image { image, layout, range, mips } => {
                    for (mip_level, (piece, ([width, height, depth], _))) in
                        (range.base_mip_level..).zip(pieces.iter().zip(mips))
                    {
                        let vk::ImageSubresourceRange {
                            aspect_mask,
                            base_array_layer,
                            layer_count,
                            ..
                        } = *range;
                        let texels = vk::BufferImageCopy::default()
                            .buffer_offset(piece.offset)
                            .image_subresource(vk::ImageSubresourceLayers {
                                aspect_mask,
                                mip_level,
                                base_array_layer,
                                layer_count,
                            })
                            .image_extent(vk::Extent3D {
                                width: *width,
                                height: *height,
                                depth: *depth,
                            });
                        api.cmd_copy_image_to_buffer(
                            commands,
                            image.0,
                            for_copying(*layout),
                            piece.buffer(),
                            &[texels],
                        );
                    }
                }
                Origin::Inline(_) => {}
            }
        }
        if let Some((buffer, offset, piece)) =
            self.arguments.as_ref().filter(|_| stage == Stage::Begun)
        {
            copy(*buffer, *offset, piece);
        }
        wait(&transitions(true));
        api.cmd_fill_buffer(commands, self.marker.buffer(), self.marker.offset, 4, stage as u32);
        wait(&[]);
    }

    fn marker(&self) -> &AtomicU32 {
        // SAFETY: the piece is one aligned word, which stays mapped while `self` lives.
        unsafe { AtomicU32::from_ptr(self.marker.address().cast()) }
    }

    pub fn stage(&self) -> Stage {
        let all = [Stage::NotBegun, Stage::Begun, Stage::Ended];
        all.get(self.marker().load(Ordering::Acquire) as usize).copied().unwrap_or(Stage::NotBegun)
    }

    /// Makes it ready for its next run.
    pub fn rewind(&self) {
        self.marker().store(Stage::NotBegun as u32, Ordering::Release);
    }

    /// From now on nothing tells which run has written the copies.
    pub fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    pub fn is_spoilt(&self) -> bool {
        self.is_spoilt.load(Ordering::Relaxed)
    }

    /// Those of an indirect dispatch that has begun.
    pub fn groups(&self) -> Option<[u32; 3]> {
        // SAFETY: the piece is three aligned words.
        self.arguments
            .as_ref()
            .map(|(.., piece)| unsafe { piece.address().cast::<[u32; 3]>().read() })
    }

    /// The pieces of each region, once the dispatch has begun.
    pub fn inputs(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        self.regions.iter().map(|region| contents(&region.before))
    }

    /// Those of each writable region, once it has ended.
    pub fn outputs(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        self.regions.iter().filter_map(|region| region.after.as_deref().map(contents))
    }
}

fn contents(pieces: &[Piece]) -> Vec<&[u8]> {
    // SAFETY: the marker is written after the pieces, and they are not written again before a rewind.
    pieces.iter().map(|piece| unsafe { piece.bytes() }).collect()
}

fn for_copying(layout: ImageLayout) -> ImageLayout {
    if layout == ImageLayout::GENERAL { layout } else { ImageLayout::TRANSFER_SRC_OPTIMAL }
}

/// To the layout for copying, or back from it.
fn transition(origin: &Origin, is_back: bool) -> Option<vk::ImageMemoryBarrier<'static>> {
    let &Origin::Image { image: (image, aspect_mask), layout, range, .. } = origin else {
        return None;
    };
    let (old, new) =
        if is_back { (for_copying(layout), layout) } else { (layout, for_copying(layout)) };
    (old != new).then(|| {
        vk::ImageMemoryBarrier::default()
            .image(image)
            .old_layout(old)
            .new_layout(new)
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .subresource_range(vk::ImageSubresourceRange { aspect_mask, ..range })
    })
}

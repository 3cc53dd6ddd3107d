//! Memory that the device copies into and the layer reads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, MemoryPropertyFlags as Property};

/// Devices allow few allocations, so small copies share one of this size.
const CHUNK_BYTES: u64 = 4 << 20;
/// A copy from an image begins at a multiple of its texel's size, and every such size divides this.
const ALIGNMENT: u64 = 96;

pub struct Allocator {
    pub api: ash::Device,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// The bytes that may still be taken.
    left: AtomicU64,
}

struct Chunk {
    allocator: Arc<Allocator>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// Where it is mapped.
    address: usize,
    len: u64,
}

/// Some bytes of a chunk, which lives as long as any of its pieces.
pub struct Piece {
    chunk: Arc<Chunk>,
    pub offset: u64,
    pub len: u64,
}

/// The chunk that one command buffer is filling.
#[derive(Default)]
pub struct Arena(Option<(Arc<Chunk>, u64)>);

impl Allocator {
    pub fn new(api: ash::Device, memory: vk::PhysicalDeviceMemoryProperties, budget: u64) -> Self {
        Self { api, memory, left: AtomicU64::new(budget) }
    }

    unsafe fn chunk(self: &Arc<Self>, len: u64) -> Result<Chunk, String> {
        let taken = self
            .left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(len));
        taken.map_err(|_| "its data does not fit in what is left of --budget")?;
        let (allocator, buffer, memory) =
            (self.clone(), vk::Buffer::null(), vk::DeviceMemory::null());
        let (mut chunk, api) = (Chunk { allocator, buffer, memory, address: 0, len }, &self.api);
        let mut fill = || {
            let info =
                vk::BufferCreateInfo::default().size(len).usage(vk::BufferUsageFlags::TRANSFER_DST);
            chunk.buffer = api.create_buffer(&info, None).ok()?;
            let needs = api.get_buffer_memory_requirements(chunk.buffer);
            let visible = Property::HOST_VISIBLE | Property::HOST_COHERENT;
            let (kind, _) =
                [visible | Property::HOST_CACHED, visible].into_iter().find_map(|wanted| {
                    let mut kinds = (0..).zip(self.memory.memory_types_as_slice());
                    kinds.find(|(index, kind)| {
                        needs.memory_type_bits >> index & 1 == 1
                            && kind.property_flags.contains(wanted)
                    })
                })?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(kind);
            chunk.memory = api.allocate_memory(&info, None).ok()?;
            api.bind_buffer_memory(chunk.buffer, chunk.memory, 0).ok()?;
            chunk.address =
                api.map_memory(chunk.memory, 0, vk::WHOLE_SIZE, Default::default()).ok()? as usize;
            Some(())
        };
        fill().ok_or("the device has no memory for a copy of its data")?;
        Ok(chunk)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let Allocator { api, left, .. } = &*self.allocator;
        // SAFETY: no command buffer that may run has a piece of it, and the device is alive, since the
        // layer drops all chunks before the device is destroyed.
        unsafe {
            api.destroy_buffer(self.buffer, None);
            api.free_memory(self.memory, None);
        }
        left.fetch_add(self.len, Ordering::Relaxed);
    }
}

impl Arena {
    pub unsafe fn take(&mut self, allocator: &Arc<Allocator>, len: u64) -> Result<Piece, String> {
        if len > CHUNK_BYTES / 2 {
            return Ok(Piece { chunk: Arc::new(allocator.chunk(len)?), offset: 0, len });
        }
        let (chunk, offset) = match self.0.take().filter(|(chunk, used)| used + len <= chunk.len) {
            Some(current) => current,
            None => (Arc::new(allocator.chunk(CHUNK_BYTES)?), 0),
        };
        self.0 = Some((chunk.clone(), (offset + len).next_multiple_of(ALIGNMENT)));
        Ok(Piece { chunk, offset, len })
    }
}

impl Piece {
    pub fn buffer(&self) -> vk::Buffer {
        self.chunk.buffer
    }

    pub fn address(&self) -> *mut u8 {
        (self.chunk.address + self.offset as usize) as *mut u8
    }

    /// The device must have finished writing them.
    pub unsafe fn bytes(&self) -> &[u8] {
        std::slice::from_raw_parts(self.address(), self.len as usize)
    }
}

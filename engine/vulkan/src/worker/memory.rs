//! Buffers in device memory, and the host's window on them.

use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType, MemoryPropertyFlags as Property};

use super::Done;
use super::device::Device;
use crate::protocol::Failure;

/// The most bytes of one copy between the host and the device.
const WINDOW_BYTES: usize = 4 << 20;
/// A view may reach this far behind a buffer's last byte.
const SLACK: u64 = 32;

pub struct Buffer {
    pub handle: vk::Buffer,
    memory: vk::DeviceMemory,
    size: u64,
}

/// A buffer that the host can reach, through which all bytes go in and out.
pub struct Window {
    buffer: Buffer,
    bytes: *mut u8,
}

impl Buffer {
    /// In device memory, for one usage and these kinds of descriptor alone: the format of a texel view must
    /// support each usage of its buffer.
    pub fn new(
        device: &Device,
        size: u64,
        kinds: impl IntoIterator<Item = DescriptorType>,
        first: Usage,
    ) -> Done<Self> {
        let usage_of = |kind| match kind {
            DescriptorType::UNIFORM_BUFFER => Usage::UNIFORM_BUFFER,
            DescriptorType::UNIFORM_TEXEL_BUFFER => Usage::UNIFORM_TEXEL_BUFFER,
            DescriptorType::STORAGE_TEXEL_BUFFER => Usage::STORAGE_TEXEL_BUFFER,
            _ => Usage::STORAGE_BUFFER,
        };
        let usage = kinds.into_iter().fold(first, |usage, kind| usage | usage_of(kind));
        Self::allocate(device, size, usage, &[Property::DEVICE_LOCAL])
    }

    /// `choices` are the properties of its memory, the best first.
    fn allocate(device: &Device, size: u64, usage: Usage, choices: &[Property]) -> Done<Self> {
        let info = vk::BufferCreateInfo::default()
            .size(size.next_multiple_of(SLACK) + SLACK)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the size is not zero, and the memory is of the size and a type that the buffer asks for.
        unsafe {
            let handle = device.api.create_buffer(&info, None)?;
            let needs = device.api.get_buffer_memory_requirements(handle);
            let mut addressed = vk::MemoryAllocateFlagsInfo::default()
                .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let mut info = vk::MemoryAllocateInfo::default();
            if usage.contains(Usage::SHADER_DEVICE_ADDRESS) {
                info = info.push_next(&mut addressed);
            }
            let memory = allocate(device, needs, choices, info)?;
            device.api.bind_buffer_memory(handle, memory, 0)?;
            Ok(Self { handle, memory, size })
        }
    }

    /// Only for one that was made to have an address.
    pub fn address(&self, device: &Device) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.handle);
        // SAFETY: the device has Vulkan 1.2 and the feature, and the buffer has the usage.
        unsafe { device.api.get_buffer_device_address(&info) }
    }

    /// Sets its first bytes to zero, or all of them.
    pub fn clear(&self, device: &Device, bytes: Option<u64>) -> Done {
        let bytes = bytes.filter(|&bytes| bytes < self.size).map_or(vk::WHOLE_SIZE, |n| n & !3);
        // SAFETY: the range lies within the buffer, and is whole words.
        device.submit(|commands| unsafe {
            device.api.cmd_fill_buffer(commands, self.handle, 0, bytes, 0)
        })
    }

    pub fn destroy(self, device: &Device) {
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe {
            device.api.destroy_buffer(self.handle, None);
            device.api.free_memory(self.memory, None);
        }
    }
}

/// `choices` are the properties of the memory, the best first.
pub fn allocate(
    device: &Device,
    needs: vk::MemoryRequirements,
    choices: &[Property],
    info: vk::MemoryAllocateInfo<'_>,
) -> Done<vk::DeviceMemory> {
    // SAFETY: the physical device is one of this instance.
    let offered = unsafe { device.instance.get_physical_device_memory_properties(device.physical) };
    let kind = choices.iter().find_map(|&wanted| {
        (0..).zip(offered.memory_types_as_slice()).find(|(index, kind)| {
            needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(wanted)
        })
    });
    let (kind, _) = kind.ok_or(Failure::Other("it has no fit kind of memory".to_owned()))?;
    // SAFETY: the type is one of the device's, and `info` outlives the call.
    Ok(unsafe {
        device.api.allocate_memory(&info.allocation_size(needs.size).memory_type_index(kind), None)
    }?)
}

impl Window {
    pub fn new(device: &Device) -> Done<Self> {
        let visible = Property::HOST_VISIBLE | Property::HOST_COHERENT;
        let choices = [visible | Property::HOST_CACHED, visible];
        let buffer = Buffer::allocate(device, WINDOW_BYTES as u64, Usage::empty(), &choices)?;
        let flags = vk::MemoryMapFlags::empty();
        // SAFETY: the memory is visible to the host, and not mapped yet.
        let bytes = unsafe { device.api.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, flags) }?;
        Ok(Self { buffer, bytes: bytes.cast() })
    }

    /// Sets the first bytes of a buffer.
    pub fn write(&mut self, device: &Device, target: &Buffer, bytes: &[u8]) -> Done {
        let bytes = &bytes[..bytes.len().min(target.size as usize)];
        for (offset, part) in (0..).step_by(WINDOW_BYTES).zip(bytes.chunks(WINDOW_BYTES)) {
            self.contents()[..part.len()].copy_from_slice(part);
            let region = vk::BufferCopy::default().dst_offset(offset).size(part.len() as u64);
            copy(device, &self.buffer, target, region)?;
        }
        Ok(())
    }

    /// The first bytes of a buffer.
    pub fn read(&mut self, device: &Device, source: &Buffer, len: u64) -> Done<Vec<u8>> {
        let mut bytes = vec![0; len.min(source.size) as usize];
        for (offset, part) in (0..).step_by(WINDOW_BYTES).zip(bytes.chunks_mut(WINDOW_BYTES)) {
            let region = vk::BufferCopy::default().src_offset(offset).size(part.len() as u64);
            copy(device, source, &self.buffer, region)?;
            part.copy_from_slice(&self.contents()[..part.len()]);
        }
        Ok(bytes)
    }

    fn contents(&mut self) -> &mut [u8] {
        // SAFETY: this many bytes stay mapped while `self` lives, and the queue is idle.
        unsafe { std::slice::from_raw_parts_mut(self.bytes, WINDOW_BYTES) }
    }

    pub fn destroy(self, device: &Device) {
        self.buffer.destroy(device);
    }
}

fn copy(device: &Device, from: &Buffer, to: &Buffer, region: vk::BufferCopy) -> Done {
    // SAFETY: both callers keep the region within both buffers.
    device.submit(|commands| unsafe {
        device.api.cmd_copy_buffer(commands, from.handle, to.handle, &[region]);
    })
}

//! Descriptors that the program keeps in a buffer of its own (`VK_EXT_descriptor_buffer`).
//!
//! Their bytes mean something only to the driver, so each is looked up among those that the driver gave.

use std::collections::HashMap;

use ash::vk::{self, DescriptorType as Type};

use crate::descriptors::{SetLayout, Slot};
use crate::messages::Need;
use crate::objects::Objects;

/// What the driver has made, by type and by bytes.
#[derive(Default)]
pub struct Known(HashMap<Type, (usize, HashMap<Vec<u8>, Slot>)>);

/// A part of an allocation that the program can read and write.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub address: usize,
    pub offset: u64,
    pub len: u64,
}

impl Objects {
    pub unsafe fn add_descriptor(&mut self, info: &vk::DescriptorGetInfoEXT, bytes: &[u8]) {
        let (kind, data, mut slot) = (info.ty, info.data, Slot::default());
        match kind {
            Type::SAMPLER => slot.sampler = data.p_sampler.as_ref().copied().unwrap_or_default(),
            Type::COMBINED_IMAGE_SAMPLER | Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE => {
                let image = data.p_storage_image.as_ref().copied().unwrap_or_default();
                (slot.image, slot.layout) = (image.image_view, image.image_layout);
                if kind == Type::COMBINED_IMAGE_SAMPLER {
                    slot.sampler = image.sampler;
                }
            }
            Type::UNIFORM_BUFFER
            | Type::STORAGE_BUFFER
            | Type::UNIFORM_TEXEL_BUFFER
            | Type::STORAGE_TEXEL_BUFFER => {
                let given = data.p_storage_buffer.as_ref().copied().unwrap_or_default();
                (slot.buffer, slot.offset) =
                    self.buffer_at(given.address, given.range).unwrap_or_default();
                slot.range = given.range;
                if matches!(kind, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER) {
                    slot.format = given.format;
                }
            }
            _ => return,
        }
        let (size, all) = self.descriptors.0.entry(kind).or_default();
        *size = bytes.len();
        all.insert(bytes.to_vec(), slot);
    }

    /// The buffer that holds these bytes, and where in it they begin.
    fn buffer_at(&self, address: u64, len: u64) -> Option<(vk::Buffer, u64)> {
        let holding = self.buffers.iter().filter_map(|(handle, buffer)| {
            let offset = address.checked_sub(buffer.address?)?;
            (offset.checked_add(len)? <= buffer.size).then_some((*handle, offset))
        });
        holding.min()
    }

    /// The bytes at a device address, if the program has them mapped.
    fn mapped(&self, address: u64, len: usize) -> Option<&[u8]> {
        let (buffer, within) = self.buffer_at(address, len as u64)?;
        let (memory, start) = self.buffers[&buffer].memory?;
        let mapping = self.mappings.get(&memory)?;
        let at = (start + within)
            .checked_sub(mapping.offset)
            .filter(|at| at + len as u64 <= mapping.len)?;
        // SAFETY: a mapping is forgotten before it ends, under the lock that the caller holds.
        Some(unsafe {
            std::slice::from_raw_parts((mapping.address + at as usize) as *const u8, len)
        })
    }

    /// The elements of one binding of the set that begins at `address`.
    pub fn read_descriptors(
        &self,
        layout: &SetLayout,
        address: u64,
        need: &Need,
    ) -> Result<Vec<Slot>, String> {
        let unmapped = "its descriptor buffer is not mapped";
        let Some(binding) = layout.0.get(&need.binding) else { return Ok(Vec::new()) };
        let start = address + binding.offset;
        if binding.kind == Type::INLINE_UNIFORM_BLOCK {
            let inline = self.mapped(start, binding.count as usize).ok_or(unmapped)?.to_vec();
            return Ok(vec![Slot { inline, ..Slot::default() }]);
        }
        let unknown = "its descriptor buffer holds a descriptor that is mutable, or that the driver did not make in this run";
        let (size, known) = self.descriptors.0.get(&binding.kind).ok_or(unknown)?;
        let read = |element: u32| {
            let bytes =
                self.mapped(start + u64::from(element) * *size as u64, *size).ok_or(unmapped)?;
            let unwritten = || bytes.iter().all(|byte| *byte == 0).then(Slot::default);
            Ok(known.get(bytes).cloned().or_else(unwritten).ok_or(unknown)?)
        };
        (0..binding.count.min(need.count)).map(read).collect()
    }
}

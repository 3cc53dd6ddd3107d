//! Every way to write and to bind descriptors, reduced to one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type, Handle};

use crate::hooks::{find, items};
use crate::messages::Needs;
use crate::objects::Objects;

/// What one descriptor holds. A handle that it does not use is null.
#[derive(Clone, Default, PartialEq)]
pub struct Slot {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub range: u64,
    /// That of a texel buffer which has no view.
    pub format: vk::Format,
    pub texels: vk::BufferView,
    pub image: vk::ImageView,
    pub layout: vk::ImageLayout,
    pub sampler: vk::Sampler,
    /// The bytes of an inline uniform block.
    pub inline: Vec<u8>,
}

/// Descriptors, each by set, binding and element.
pub type Found = Vec<([u32; 3], Slot)>;

#[derive(Default)]
pub struct SetLayout(pub BTreeMap<u32, LayoutBinding>);

pub struct LayoutBinding {
    pub kind: Type,
    pub count: u32,
    pub samplers: Vec<vk::Sampler>,
    /// Where it begins, if its set lies in a descriptor buffer.
    pub offset: u64,
}

#[derive(Clone, Default)]
pub struct Set {
    layout: Arc<SetLayout>,
    /// By binding and element.
    slots: BTreeMap<(u32, u32), Slot>,
}

/// The sets of a command buffer, by number.
#[derive(Clone, Default)]
pub struct Bound {
    sets: BTreeMap<u32, Source>,
    /// The addresses of its descriptor buffers.
    pub buffers: Vec<u64>,
}

#[derive(Clone)]
enum Source {
    /// With its dynamic offsets.
    Set(vk::DescriptorSet, Vec<u32>),
    Pushed(Set),
    /// At this address in a descriptor buffer.
    Buffer(Arc<SetLayout>, u64),
}

impl SetLayout {
    pub unsafe fn new(
        info: &vk::DescriptorSetLayoutCreateInfo,
        offset_of: impl Fn(u32) -> u64,
    ) -> Self {
        use vk::DescriptorSetLayoutCreateFlags as Flags;
        let has_no_bytes = Flags::PUSH_DESCRIPTOR_KHR | Flags::EMBEDDED_IMMUTABLE_SAMPLERS_EXT;
        let is_in_buffer = info.flags.contains(Flags::DESCRIPTOR_BUFFER_EXT)
            && !info.flags.intersects(has_no_bytes);
        let binding = |given: &vk::DescriptorSetLayoutBinding| {
            let (kind, count) = (given.descriptor_type, given.descriptor_count);
            let has_samplers = matches!(kind, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER);
            let samplers = if has_samplers {
                items(given.p_immutable_samplers, count).to_vec()
            } else {
                Vec::new()
            };
            let offset = if is_in_buffer { offset_of(given.binding) } else { 0 };
            (given.binding, LayoutBinding { kind, count, samplers, offset })
        };
        Self(items(info.p_bindings, info.binding_count).iter().map(binding).collect())
    }

    /// The descriptors from one on. A write that passes the end of a binding goes on in the next.
    fn from(&self, binding: u32, element: u32) -> impl Iterator<Item = (u32, u32)> {
        let all = self
            .0
            .range(binding..)
            .flat_map(|(&number, it)| (0..it.count).map(move |at| (number, at)));
        all.skip(element as usize)
    }

    /// Those with a dynamic offset, in the order of these offsets.
    fn dynamic(&self) -> impl Iterator<Item = (u32, u32)> {
        let all = self.0.iter().filter(|(_, it)| {
            matches!(it.kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
        });
        all.flat_map(|(&number, it)| (0..it.count).map(move |at| (number, at)))
    }
}

impl Set {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        let mut slots = BTreeMap::new();
        for (&binding, own) in &layout.0 {
            let fixed = (0..).zip(&own.samplers);
            slots.extend(
                fixed.map(|(at, &sampler)| ((binding, at), Slot { sampler, ..Slot::default() })),
            );
        }
        Self { layout, slots }
    }

    pub unsafe fn write(&mut self, write: &vk::WriteDescriptorSet) {
        let (data, stride) = match write.descriptor_type {
            Type::INLINE_UNIFORM_BLOCK => {
                let block = find::<vk::WriteDescriptorSetInlineUniformBlock>(write.p_next);
                (block.map_or(std::ptr::null(), |block| block.p_data.cast()), 1)
            }
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>())
            }
            kind if is_buffer(kind) => {
                (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>())
            }
            _ => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
        };
        let &vk::WriteDescriptorSet {
            dst_binding,
            dst_array_element,
            descriptor_count,
            descriptor_type,
            ..
        } = write;
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding,
            dst_array_element,
            descriptor_count,
            descriptor_type,
            offset: 0,
            stride,
        };
        self.write_entry(&entry, data);
    }

    pub unsafe fn write_entry(
        &mut self,
        entry: &vk::DescriptorUpdateTemplateEntry,
        data: *const u8,
    ) {
        let (kind, data) = (entry.descriptor_type, data.wrapping_add(entry.offset));
        if kind == Type::INLINE_UNIFORM_BLOCK {
            return self.write_inline(
                entry.dst_binding,
                entry.dst_array_element,
                items(data, entry.descriptor_count),
            );
        }
        let places = self.layout.from(entry.dst_binding, entry.dst_array_element);
        for (index, place) in places.take(entry.descriptor_count as usize).enumerate() {
            let (item, mut slot) = (data.wrapping_add(index * entry.stride), Slot::default());
            let image = || item.cast::<vk::DescriptorImageInfo>().read_unaligned();
            let fixed = self.layout.0[&place.0].samplers.get(place.1 as usize).copied();
            match kind {
                Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                    slot.texels = item.cast::<vk::BufferView>().read_unaligned()
                }
                Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::COMBINED_IMAGE_SAMPLER => {
                    (slot.image, slot.layout) = (image().image_view, image().image_layout);
                }
                _ if is_buffer(kind) => {
                    let vk::DescriptorBufferInfo { buffer, offset, range } =
                        item.cast::<vk::DescriptorBufferInfo>().read_unaligned();
                    slot = Slot { buffer, offset, range, ..slot };
                }
                _ => {}
            }
            if let Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER = kind {
                slot.sampler = fixed.unwrap_or_else(|| image().sampler);
            }
            self.slots.insert(place, slot);
        }
    }

    fn write_inline(&mut self, binding: u32, start: u32, bytes: &[u8]) {
        let (own, start) =
            (&mut self.slots.entry((binding, 0)).or_default().inline, start as usize);
        own.resize(own.len().max(start + bytes.len()), 0);
        own[start..start + bytes.len()].copy_from_slice(bytes);
    }
}

fn is_buffer(kind: Type) -> bool {
    matches!(
        kind,
        Type::UNIFORM_BUFFER
            | Type::STORAGE_BUFFER
            | Type::UNIFORM_BUFFER_DYNAMIC
            | Type::STORAGE_BUFFER_DYNAMIC
    )
}

impl Objects {
    pub fn copy_descriptors(&mut self, copy: &vk::CopyDescriptorSet) -> Option<()> {
        let (from, count) = (self.sets.get(&copy.src_set)?, copy.descriptor_count as usize);
        if from.layout.0.get(&copy.src_binding)?.kind == Type::INLINE_UNIFORM_BLOCK {
            let all = from.slots.get(&(copy.src_binding, 0))?.inline.iter();
            let bytes: Vec<u8> =
                all.skip(copy.src_array_element as usize).take(count).copied().collect();
            self.sets.get_mut(&copy.dst_set)?.write_inline(
                copy.dst_binding,
                copy.dst_array_element,
                &bytes,
            );
            return Some(());
        }
        let places = from.layout.from(copy.src_binding, copy.src_array_element).take(count);
        let slots: Vec<_> =
            places.map(|place| from.slots.get(&place).cloned().unwrap_or_default()).collect();
        let to = self.sets.get_mut(&copy.dst_set)?;
        for (place, mut slot) in to.layout.from(copy.dst_binding, copy.dst_array_element).zip(slots)
        {
            slot.sampler = to.layout.0[&place.0]
                .samplers
                .get(place.1 as usize)
                .copied()
                .unwrap_or(slot.sampler);
            to.slots.insert(place, slot);
        }
        Some(())
    }

    pub fn bind_sets(
        &mut self,
        commands: vk::CommandBuffer,
        first: u32,
        sets: &[vk::DescriptorSet],
        mut offsets: &[u32],
    ) -> Option<()> {
        for (number, set) in (first..).zip(sets).filter(|(_, set)| !set.is_null()) {
            let own;
            (own, offsets) =
                offsets.split_at_checked(self.sets.get(set)?.layout.dynamic().count())?;
            self.commands
                .get_mut(&commands)?
                .bound
                .sets
                .insert(number, Source::Set(*set, own.to_vec()));
        }
        Some(())
    }

    /// Binds sets, each by the index of a descriptor buffer and an offset in that.
    pub fn bind_offsets(
        &mut self,
        commands: vk::CommandBuffer,
        layout: vk::PipelineLayout,
        first: u32,
        indices: &[u32],
        offsets: &[u64],
    ) -> Option<()> {
        let bound = &mut self.commands.get_mut(&commands)?.bound;
        for (number, (index, offset)) in (first..).zip(indices.iter().zip(offsets)) {
            let layout = self.pipeline_layouts.get(&layout)?.get(number as usize)?.clone();
            bound.sets.insert(
                number,
                Source::Buffer(layout, bound.buffers.get(*index as usize)? + offset),
            );
        }
        Some(())
    }

    /// Binds a set that has nothing but the samplers of its layout.
    pub fn push_samplers(
        &mut self,
        commands: vk::CommandBuffer,
        layout: vk::PipelineLayout,
        number: u32,
    ) -> Option<()> {
        self.commands.get_mut(&commands)?.bound.sets.remove(&number);
        self.pushed(commands, layout, number).map(drop)
    }

    /// The pushed descriptors of a set. Those of earlier pushes stay.
    pub fn pushed(
        &mut self,
        commands: vk::CommandBuffer,
        layout: vk::PipelineLayout,
        number: u32,
    ) -> Option<&mut Set> {
        let layout = self.pipeline_layouts.get(&layout)?.get(number as usize)?;
        let bound = &mut self.commands.get_mut(&commands)?.bound.sets;
        let mut set = Set::new(layout.clone());
        if let Some(Source::Pushed(mut old)) = bound.remove(&number) {
            set.slots.append(&mut old.slots);
        }
        match bound.entry(number).or_insert(Source::Pushed(set)) {
            Source::Pushed(set) => Some(set),
            Source::Set(..) | Source::Buffer(..) => None,
        }
    }
}

impl Bound {
    /// Each descriptor that a shader can reach, by set, binding and element.
    pub fn find(&self, objects: &Objects, needs: &Needs) -> Result<Found, String> {
        let mut found = Vec::new();
        for need in &needs.bindings {
            let (set, offsets) = match self.sets.get(&need.set) {
                Some(Source::Pushed(set)) => (set, &[][..]),
                Some(Source::Set(handle, offsets)) if objects.sets.contains_key(handle) => {
                    (&objects.sets[handle], &offsets[..])
                }
                Some(Source::Buffer(layout, address)) => {
                    let slots = (0..).zip(objects.read_descriptors(layout, *address, need)?);
                    found.extend(
                        slots.map(|(element, slot)| ([need.set, need.binding, element], slot)),
                    );
                    continue;
                }
                _ => {
                    return Err(format!(
                        "it has no set {} bound in a way that the layer knows",
                        need.set
                    ));
                }
            };
            for (&place, slot) in set.slots.range((need.binding, 0)..(need.binding, need.count)) {
                let dynamic = set.layout.dynamic().zip(offsets).find(|(own, _)| *own == place);
                let mut slot = slot.clone();
                // The whole size counts from the descriptor's own offset, before the dynamic one is added.
                if let Some(buffer) = objects.buffers.get(&slot.buffer) {
                    slot.range = slot.range.min(buffer.size.saturating_sub(slot.offset));
                }
                slot.offset += dynamic.map_or(0, |(_, &offset)| offset.into());
                found.push(([need.set, need.binding, place.1], slot));
            }
        }
        Ok(found)
    }
}

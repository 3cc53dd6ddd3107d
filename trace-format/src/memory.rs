//! The memory of a dispatch: *allocations*, which hold bytes, and *views*, through which a shader
//! reaches a part of one.
//!
//! Both back ends and the debugger take these from [`MemoryTable`] alone. An access is out of bounds
//! by its view, and two accesses meet by their allocation.

use std::ops::Range;
use std::sync::Arc;

use crate::{
    Addresses, BufferId, Dispatch, ImageView, Leaf, MAX_BUFFER_BYTES, Maps, MemoryId, Sampler,
    Scalar, Space, Table, TableId,
};

/// An allocation that the host made, and its contents before the dispatch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buffer {
    /// The name that reports use.
    pub name: String,
    /// Its size in bytes, at most [`MAX_BUFFER_BYTES`].
    pub size: u64,
    /// The device address of its first byte, if it has one.
    pub address: Option<u64>,
    /// Its first bytes; the rest are zero. None when they were dropped from a saved trace.
    pub contents: Option<Arc<Vec<u8>>>,
    /// Whether the shader may write it, through any view.
    pub writable: bool,
    /// The ranges of bytes that an earlier dispatch left undefined, sorted and apart.
    pub undefined: Vec<Range<u32>>,
    /// The earlier dispatch of the same file whose output these contents are, and its id there.
    pub written_by: Option<(u32, BufferId)>,
}

/// A descriptor binding. Every variable of the module at this binding has these views.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// One descriptor, or the elements of a descriptor array.
    pub views: Vec<BufferView>,
    /// The same for samplers. A combined image and sampler has both, and a sampler alone no views.
    pub samplers: Vec<Sampler>,
}

/// What one descriptor binds. Several may overlap in one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferView {
    /// The buffer.
    pub buffer: BufferId,
    /// The bytes of the buffer before the view.
    pub offset: u32,
    /// Its bytes; none for all that follow the offset.
    pub len: Option<u32>,
    /// How they are read.
    pub format: Format,
}

impl BufferView {
    /// All the bytes of a buffer, with no format.
    pub fn whole(buffer: BufferId) -> Self {
        Self { buffer, offset: 0, len: None, format: Format::Bytes }
    }
}

/// How the bytes of a view are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// In a way of a later release. No back end runs with it.
    Unknown,
    /// By the layout of the shader's variable.
    Bytes,
    /// As one row of texels whose channels are plain numbers.
    Texels(Texel),
    /// As an image, or as a texel buffer of any other format.
    Image(ImageView),
}

impl Format {
    /// The image, if it is one.
    pub fn image(self) -> Option<ImageView> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }

    /// The format of a texel, if it is a row of plain ones.
    pub fn texel(self) -> Option<Texel> {
        match self {
            Self::Texels(texel) => Some(texel),
            Self::Unknown | Self::Bytes | Self::Image(_) => None,
        }
    }
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texel {
    /// The type of one channel in memory.
    pub scalar: Scalar,
    /// One to four.
    pub channels: u8,
}

/// An allocation of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AllocationId {
    /// One of the host's.
    Buffer(BufferId),
    /// The push constants.
    Push,
    /// Groupshared memory, by the first variable in it. Each workgroup has its own.
    Shared(MemoryId),
}

/// Bytes that no other allocation has.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    /// Which one it is.
    pub id: AllocationId,
    /// Its size in bytes.
    pub size: u64,
    /// The device address of its first byte, if it has one.
    pub address: Option<u64>,
    /// Whether the shader may write it.
    pub writable: bool,
    /// What it holds before the first store.
    pub initial: Initial,
    /// The ranges of bytes that are undefined all the same, sorted and apart.
    pub undefined: Vec<Range<u32>>,
}

/// What an allocation holds before the first store.
#[derive(Clone, Debug, PartialEq)]
pub enum Initial {
    /// These bytes, and then zeros.
    Contents(Arc<Vec<u8>>),
    /// Zeros.
    Zeroed,
    /// Nothing that a shader may rely on.
    Unwritten,
    /// Bytes that were dropped from a saved trace.
    Dropped,
}

impl Allocation {
    /// Whether any of these bytes lies in [`Self::undefined`].
    pub fn is_undefined(&self, bytes: Range<u32>) -> bool {
        overlaps(&self.undefined, bytes)
    }
}

/// Whether any of the ranges, which are sorted and apart, holds one of these bytes.
pub fn overlaps(ranges: &[Range<u32>], bytes: Range<u32>) -> bool {
    let next = ranges.partition_point(|range| range.end <= bytes.start);
    ranges.get(next).is_some_and(|range| range.start < bytes.end)
}

/// The part of an allocation that a variable of the shader reaches. It lies within the allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The allocation.
    pub allocation: AllocationId,
    /// The bytes of the allocation before the view.
    pub offset: u32,
    /// Its bytes.
    pub len: u32,
    /// How they are read.
    pub format: Format,
}

impl View {
    /// The image, if it is one. A row of plain texels counts as one too.
    pub fn image(self) -> Option<ImageView> {
        let Format::Texels(texel) = self.format else { return self.format.image() };
        let format = crate::TexelFormat::of_plain(texel)?;
        let size = [self.len / format.layout()?.bytes, 1, 1];
        Some(ImageView::whole(crate::Image::new(format, crate::ImageKind::Buffer, size)))
    }

    /// Its bytes, as offsets in the allocation.
    pub fn bytes(self) -> Range<u32> {
        self.offset..self.offset + self.len
    }

    /// Whether a scalar, at its offset in the allocation, lies wholly within it.
    #[inline]
    pub fn holds(self, leaf: Leaf) -> bool {
        self.offset <= leaf.offset
            && leaf.offset.saturating_add(leaf.scalar.bytes()) <= self.bytes().end
    }
}

impl Dispatch {
    /// What is bound at a binding: one view, or one for each element of a descriptor array. A view
    /// is cut at the end of its buffer, and an array at the first buffer that does not exist.
    pub fn views(&self, set: u32, binding: u32) -> impl Iterator<Item = View> {
        let found = self.bindings.iter().find(|slot| (slot.set, slot.binding) == (set, binding));
        found.into_iter().flat_map(|slot| &slot.views).map_while(|view| {
            let size = self.buffers.get(view.buffer)?.size.min(MAX_BUFFER_BYTES) as u32;
            let offset = view.offset.min(size);
            let len = view.len.unwrap_or(size).min(size - offset);
            let allocation = AllocationId::Buffer(view.buffer);
            Some(View { allocation, offset, len, format: view.format })
        })
    }
}

/// All the allocations of a dispatch, and the views of each [`crate::Memory`].
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryTable {
    /// In the order of their ids.
    allocations: Vec<Allocation>,
    /// Each memory's entry in `views`. Those at one binding have the same.
    entries: Table<MemoryId, usize>,
    views: Vec<Vec<View>>,
    addresses: Arc<Addresses>,
}

impl MemoryTable {
    /// Joins what the host gives with what the module declares.
    pub fn new(dispatch: &Dispatch, maps: &Maps) -> Self {
        let buffers = dispatch.buffers.iter().map(|(id, buffer)| Allocation {
            id: AllocationId::Buffer(id),
            size: buffer.size,
            address: buffer.address,
            writable: buffer.writable,
            initial: buffer.contents.clone().map_or(Initial::Dropped, Initial::Contents),
            undefined: buffer.undefined.clone(),
        });
        let empty = |id, writable, initial| Allocation {
            id,
            size: 0,
            address: None,
            writable,
            initial,
            undefined: Vec::new(),
        };
        let pushed = Initial::Contents(Arc::new(dispatch.push_constants.clone()));
        let allocations = buffers.chain([empty(AllocationId::Push, false, pushed)]).collect();
        let (entries, views, addresses) = Default::default();
        let mut table = Self { allocations, entries, views, addresses };
        let addresses = Addresses::new(dispatch);
        let mut bindings = std::collections::BTreeMap::new();
        for (id, memory) in maps.memories.iter() {
            let (next, size) = (table.views.len(), maps.types.size(memory.ty));
            let views = match memory.space {
                Space::Unknown => Vec::new(),
                Space::Addressed => addresses.buffers().iter().map(|it| it.view()).collect(),
                Space::Buffer { set, binding, .. } => {
                    let entry = *bindings.entry((set, binding)).or_insert(next);
                    if entry != next {
                        table.entries.push(entry);
                        continue;
                    }
                    dispatch.views(set, binding).collect()
                }
                Space::Push => vec![table.cover(AllocationId::Push, size)],
                Space::Shared => {
                    let first = memory.aliases.map(AllocationId::Shared);
                    let own =
                        first.filter(|&first| table.find(first).is_ok()).unwrap_or_else(|| {
                            let own = AllocationId::Shared(id);
                            table.allocations.push(empty(own, true, Initial::Unwritten));
                            own
                        });
                    if memory.zeroed {
                        let index = table.index(own);
                        table.allocations[index].initial = Initial::Zeroed;
                    }
                    vec![table.cover(own, size)]
                }
            };
            table.entries.push(next);
            table.views.push(views);
        }
        table.addresses = Arc::new(table.typed(addresses, maps));
        table
    }

    /// The buffers that pointers can reach.
    pub fn addresses(&self) -> &Arc<Addresses> {
        &self.addresses
    }

    /// The buffers in the order of their ids, then the push constants, then groupshared memory.
    pub fn allocations(&self) -> &[Allocation] {
        &self.allocations
    }

    /// The position in [`Self::allocations`] of an allocation of this table.
    pub fn index(&self, id: AllocationId) -> usize {
        match id {
            AllocationId::Buffer(buffer) => buffer.index(),
            _ => self.find(id).expect("the allocation is one of this table"),
        }
    }

    /// An allocation of this table.
    pub fn allocation(&self, id: AllocationId) -> &Allocation {
        &self.allocations[self.index(id)]
    }

    /// The view of a memory, or one for each element of its descriptor array.
    pub fn views(&self, memory: MemoryId) -> &[View] {
        self.entries.get(memory).map_or(&[], |&entry| &self.views[entry])
    }

    /// The memories that reach a byte, each with its element and the byte's offset in that view.
    pub fn reaching(
        &self,
        allocation: AllocationId,
        byte: u32,
    ) -> impl Iterator<Item = (MemoryId, usize, u32)> {
        self.entries.iter().flat_map(move |(memory, &entry)| {
            let views = self.views[entry].iter().enumerate();
            views
                .filter(move |(_, view)| view.allocation == allocation)
                .filter(move |(_, view)| view.bytes().contains(&byte))
                .map(move |(element, view)| (memory, element, byte - view.offset))
        })
    }

    /// What the source calls the scalar that holds a byte, such as `particles[3].mass`, with the
    /// scalar's type and the offset of its first byte in the allocation.
    pub fn scalar_at(
        &self,
        maps: &Maps,
        allocation: AllocationId,
        byte: u32,
    ) -> Option<NamedScalar> {
        self.reaching(allocation, byte).find_map(|(id, element, within)| {
            let (name, ty) = self.named(maps, id, element);
            if let Some(image) = self.views(id)[element].format.image() {
                let (path, layout) = (image.path_at(within.into())?, image.image.format.layout()?);
                return Some(NamedScalar {
                    expression: name + &path,
                    scalar: layout.scalar(),
                    offset: byte,
                });
            }
            let (path, scalar) = maps.types.path_at(ty, within.into())?;
            let expression = format!("{name}{path}");
            Some(NamedScalar {
                expression: expression.trim_start_matches('.').to_owned(),
                scalar,
                offset: byte - within % scalar.bytes(),
            })
        })
    }

    fn find(&self, id: AllocationId) -> Result<usize, usize> {
        self.allocations.binary_search_by_key(&id, |allocation| allocation.id)
    }

    /// A view of the first bytes of an allocation, which grows to hold them.
    fn cover(&mut self, allocation: AllocationId, size: u64) -> View {
        let index = self.index(allocation);
        self.allocations[index].size = self.allocations[index].size.max(size);
        let len = size.min(MAX_BUFFER_BYTES) as u32;
        View { allocation, offset: 0, len, format: Format::Bytes }
    }
}

/// A scalar in an allocation, as the source names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedScalar {
    /// An expression for it.
    pub expression: String,
    /// Its type.
    pub scalar: Scalar,
    /// The offset of its first byte in the allocation.
    pub offset: u32,
}

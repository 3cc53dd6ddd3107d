//! Buffers and groupshared memory as of a step, and who wrote them.
//!
//! A trace holds the accesses of its recorded workgroups only, and a device's has no order between
//! waves. Where that leaves a byte in doubt it reads as not recorded, never as a guess.

use std::ops::Range;

use trace_format::{BufferId, Leaf, MemoryId, Order, Place, Scalar, Space, Type, TypeId};

use crate::access::Byte;
use crate::program::element_name;
use crate::{Cell, Recording, Step};

/// The bytes behind a memory. Several memories may be views of one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Buffer(BufferId),
    Shared(MemoryId),
    Push,
}

impl Storage {
    /// Its bit in [`crate::index::Extent::memories`]. Bits are shared, which costs a search only time.
    pub fn bit(self) -> u32 {
        match self {
            Self::Buffer(id) => 1 << (id.0 % 20),
            Self::Shared(id) => 1 << (20 + id.0 % 11),
            Self::Push => 1 << 31,
        }
    }
}

/// One byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) storage: Storage,
    pub(crate) offset: u32,
}

/// A named stretch of memory that can be listed scalar by scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryView {
    /// What the source calls it; a block without a name goes by its only member's, or its type's.
    pub name: String,
    /// What the names of its cells begin with.
    prefix: String,
    pub writable: bool,
    /// The number of scalars.
    pub len: u64,
    pub(crate) ty: TypeId,
    pub(crate) storage: Storage,
}

/// One scalar of a [`MemoryView`].
#[derive(Clone, Debug)]
pub struct MemoryCell {
    /// An expression for it.
    pub name: String,
    pub scalar: Scalar,
    pub now: Cell,
    /// The latest store up to the step.
    pub writer: Option<Place>,
    /// What the run left there, if it is a writable buffer.
    pub last: Option<Cell>,
    pub expected: Option<u64>,
    /// Whether an expectation failed on it.
    pub wrong: bool,
}

impl Recording {
    pub(crate) fn storage(&self, memory: MemoryId, element: u64) -> Option<Storage> {
        Some(match self.maps().memories.get(memory)?.space {
            Space::Buffer { set, binding, .. } => {
                Storage::Buffer(*self.trace.dispatch.bound(set, binding).get(element as usize)?)
            }
            Space::Push => Storage::Push,
            Space::Shared => Storage::Shared(memory),
        })
    }

    pub(crate) fn storage_size(&self, storage: Storage, ty: TypeId) -> u64 {
        match storage {
            Storage::Buffer(id) => self.trace.dispatch.buffers[id].size,
            Storage::Shared(_) | Storage::Push => self.maps().types.size(ty).min(1 << 31),
        }
    }

    /// The number of scalars of a type that has `room` bytes to fill.
    pub(crate) fn scalars_within(&self, ty: TypeId, room: u64) -> u64 {
        match &self.maps().types[ty] {
            Type::Sequence { element, len: None, stride, .. } => {
                (room / u64::from(*stride).max(1)).saturating_mul(self.program.scalars[*element])
            }
            Type::Struct { members, .. } => members.iter().fold(0, |sum, member| {
                let room = room.saturating_sub(member.offset.into());
                self.scalars_within(member.ty, room).saturating_add(sum)
            }),
            _ => self.program.scalars[ty],
        }
    }

    /// The path, type and offset of a flattened scalar, also inside an array without a length.
    pub(crate) fn memory_leaf(&self, mut ty: TypeId, mut index: u64) -> Option<(String, Leaf)> {
        let (mut path, mut offset) = (String::new(), 0u32);
        loop {
            match &self.maps().types[ty] {
                Type::Scalar(scalar) => return Some((path, Leaf { scalar: *scalar, offset })),
                Type::Sequence { shape, element, stride, .. } => {
                    let position = index.checked_div(self.program.scalars[*element])?;
                    path += &element_name(*shape, position);
                    offset =
                        offset.checked_add(u32::try_from(position).ok()?.checked_mul(*stride)?)?;
                    (ty, index) = (*element, index % self.program.scalars[*element]);
                }
                Type::Struct { members, .. } => {
                    let (mut member, rest) = members.split_first()?;
                    for next in rest {
                        let Some(left) = index.checked_sub(self.program.scalars[member.ty]) else {
                            break;
                        };
                        (member, index) = (next, left);
                    }
                    path += &format!(".{}", member.name);
                    (ty, offset) = (member.ty, offset.checked_add(member.offset)?);
                }
                Type::Opaque => return None,
            }
        }
    }

    /// Every memory: writable buffers first, then groupshared memory, then inputs.
    pub fn memory_views(&self) -> Vec<MemoryView> {
        let mut views = Vec::new();
        for (id, memory) in self.maps().memories.iter() {
            let arrayed = matches!(memory.space, Space::Buffer { arrayed: true, .. });
            for element in 0..if arrayed { 64 } else { 1 } {
                let Some(storage) = self.storage(id, element) else { break };
                let index = if arrayed { format!("[{element}]") } else { String::new() };
                let name = match &self.maps().types[memory.ty] {
                    Type::Struct { name, members } if memory.name.is_empty() => {
                        match &members[..] {
                            [only] => &only.name,
                            _ => name,
                        }
                    }
                    _ => &memory.name,
                };
                views.push(MemoryView {
                    name: format!("{name}{index}"),
                    prefix: format!("{}{index}", memory.name),
                    writable: match storage {
                        Storage::Buffer(id) => self.trace.dispatch.buffers[id].writable,
                        Storage::Shared(_) => true,
                        Storage::Push => false,
                    },
                    len: self.scalars_within(memory.ty, self.storage_size(storage, memory.ty)),
                    ty: memory.ty,
                    storage,
                });
            }
        }
        views.retain(|view| view.len > 0);
        views.sort_by_key(|view| (!view.writable, matches!(view.storage, Storage::Shared(_))));
        views
    }

    /// The positions of a view's scalars on which an expectation failed, rising.
    pub fn wrong_cells(&self, view: &MemoryView) -> Vec<u64> {
        let offset =
            |index| self.memory_leaf(view.ty, index).map_or(u32::MAX, |(_, leaf)| leaf.offset);
        let position = |wrong: &u32| {
            let (mut low, mut high) = (0, view.len - 1);
            while low < high {
                let middle = low + (high - low) / 2;
                (low, high) =
                    if offset(middle) < *wrong { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        self.expected(view.storage).map_or(Vec::new(), |e| e.wrong.iter().map(position).collect())
    }

    fn expected(&self, storage: Storage) -> Option<&trace_format::Expected> {
        self.trace.judgement.expected.iter().find(|each| Storage::Buffer(each.buffer) == storage)
    }

    /// Some scalars of a view, as of a step, or as the run left them.
    pub fn memory_cells(
        &self,
        at: Option<Step>,
        view: &MemoryView,
        range: Range<u64>,
    ) -> Vec<MemoryCell> {
        let leaves =
            (range.start..range.end.min(view.len)).map_while(|i| self.memory_leaf(view.ty, i));
        let (paths, leaves): (Vec<_>, Vec<_>) = leaves.unzip();
        let expected = self.expected(view.storage);
        let cell = |((path, leaf), (now, writer)): ((String, &Leaf), _)| MemoryCell {
            name: format!("{}{path}", view.prefix).trim_start_matches('.').to_owned(),
            scalar: leaf.scalar,
            now,
            writer,
            last: self.final_value(view.storage, *leaf),
            expected: expected.and_then(|e| leaf.scalar.read(&e.contents, leaf.offset as usize)),
            wrong: expected.is_some_and(|e| e.wrong.binary_search(&leaf.offset).is_ok()),
        };
        paths
            .into_iter()
            .zip(&leaves)
            .zip(self.read_memory(at, view.storage, &leaves))
            .map(cell)
            .collect()
    }

    pub(crate) fn final_value(&self, storage: Storage, leaf: Leaf) -> Option<Cell> {
        let Storage::Buffer(id) = storage else { return None };
        let output = self.trace.execution.outputs[id].as_ref()?;
        if output.is_undefined(leaf.offset..leaf.offset.saturating_add(leaf.scalar.bytes())) {
            return Some(Cell::Undefined);
        }
        leaf.scalar.read(output.contents.as_ref()?, leaf.offset as usize).map(Cell::Bits)
    }

    /// Scalars with their latest stores. At a wave's last step, and without a step, the whole run
    /// is over.
    pub(crate) fn read_memory(
        &self,
        at: Option<Step>,
        storage: Storage,
        leaves: &[Leaf],
    ) -> Vec<(Cell, Option<Place>)> {
        let extent = |leaf: &Leaf| leaf.offset..leaf.offset.saturating_add(leaf.scalar.bytes());
        let mut offsets: Vec<u32> = leaves.iter().flat_map(extent).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let mut bytes = vec![None; offsets.len()];
        if let Some(step) = at {
            step.search(&step.wave.accesses().stores, storage, &offsets, &mut bytes);
        }
        for (byte, offset) in bytes.iter_mut().zip(&offsets) {
            *byte = byte.or(self
                .initial_byte(at, storage, *offset)
                .map(|cell| Byte { cell, writer: None }));
        }
        if let Some(step) = at {
            step.search(&step.wave.accesses().loads, storage, &offsets, &mut bytes);
        }
        let is_over = at.is_none_or(|step| step.is_last() && !step.wave.group().cut);
        let scalar = |leaf: &Leaf| {
            let first = offsets.partition_point(|offset| *offset < leaf.offset);
            let own = &bytes[first..first + extent(leaf).len()];
            let cell = own.iter().rev().fold(Cell::Bits(0), |whole, byte| {
                match (whole, byte.map_or(Cell::NotRecorded, |byte| byte.cell)) {
                    (Cell::Bits(high), Cell::Bits(low)) => Cell::Bits(high << 8 | low),
                    (Cell::Bits(_), missing) | (missing, _) => missing,
                }
            });
            let last = self.final_value(storage, *leaf).filter(|_| is_over);
            (last.unwrap_or(cell), own.iter().find_map(|byte| byte.as_ref()?.writer))
        };
        leaves.iter().map(scalar).collect()
    }

    /// A byte that the workgroup has not written, unless another one may have.
    pub(crate) fn initial_byte(
        &self,
        at: Option<Step>,
        storage: Storage,
        offset: u32,
    ) -> Option<Cell> {
        let byte = |bytes: &[u8]| Cell::Bits(bytes.get(offset as usize).map_or(0, |b| (*b).into()));
        let dispatch = &self.trace.dispatch;
        let buffer = match storage {
            Storage::Shared(_) => {
                return at.filter(|s| !s.wave.group().cut).map(|_| Cell::Unwritten);
            }
            Storage::Push => return Some(byte(&dispatch.push_constants)),
            Storage::Buffer(id) => &dispatch.buffers[id],
        };
        let initial = byte(buffer.contents.as_ref()?);
        let in_order = !self.is_from_device() && self.trace.options.schedule.order == Order::Rising;
        let is_first = |step: Step| {
            dispatch.groups == [1; 3] || (in_order && step.wave.group().group == [0; 3])
        };
        let unchanged = || self.final_value(storage, Leaf { scalar: Scalar::Uint(8), offset });
        (!buffer.writable || at.is_some_and(is_first) || unchanged() == Some(initial))
            .then_some(initial)
    }
}

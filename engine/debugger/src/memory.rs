//! Buffers and groupshared memory as of a step, and who wrote them.
//!
//! A trace holds the accesses of its recorded workgroups only, and a device's has no order between
//! waves. Where that leaves a byte in doubt it reads as not recorded, never as a guess.

use std::ops::Range;

use trace_format::{
    AllocationId, Group, Initial, Lane, Leaf, MemoryId, Order, Place, Scalar, Space, Type, TypeId,
    View,
};

use crate::access::Byte;
use crate::images::Picture;
use crate::links::Spot;
use crate::program::element_name;
use crate::{Cell, Recording, Step};

/// The bit of an allocation in [`crate::index::Extent::memories`]. Bits are shared, which costs a
/// search only time.
pub fn bit(allocation: AllocationId) -> u32 {
    match allocation {
        AllocationId::Buffer(id) => 1 << (id.0 % 20),
        AllocationId::Shared(id) => 1 << (20 + id.0 % 11),
        AllocationId::Push => 1 << 31,
    }
}

/// One byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) allocation: AllocationId,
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
    pub(crate) view: View,
}

impl MemoryView {
    pub(crate) fn picture(&self) -> Option<Picture> {
        Picture::of(self.view)
    }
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
    pub(crate) fn view(&self, memory: MemoryId, element: u64) -> Option<View> {
        self.memory.views(memory).get(usize::try_from(element).ok()?).copied()
    }

    /// Whether it is groupshared memory that starts as zeros.
    pub(crate) fn is_zeroed(&self, allocation: AllocationId) -> bool {
        self.memory.allocation(allocation).initial == Initial::Zeroed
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
            for (element, &view) in self.memory.views(id).iter().enumerate() {
                let (prefix, ty) = self.memory.named(self.maps(), id, element);
                let own = match &self.maps().types[ty] {
                    Type::Struct { name, members } if memory.name.is_empty() => {
                        match &members[..] {
                            [only] => &only.name,
                            _ => name,
                        }
                    }
                    _ => "",
                };
                let name = format!("{own}{prefix}");
                if memory.space == Space::Addressed
                    && views.iter().any(|it: &MemoryView| it.name == name)
                {
                    continue;
                }
                views.push(MemoryView {
                    name,
                    prefix,
                    writable: self.memory.allocation(view.allocation).writable,
                    len: Picture::of(view)
                        .map_or_else(|| self.scalars_within(ty, view.len.into()), Picture::len),
                    ty,
                    view,
                });
            }
        }
        views.retain(|view| view.len > 0);
        views.sort_by_key(|view| {
            (!view.writable, matches!(view.view.allocation, AllocationId::Shared(_)))
        });
        views
    }

    /// The name of the buffer that a memory is a view of, which a job may have given it.
    pub fn buffer_name(&self, view: &MemoryView) -> Option<&str> {
        let AllocationId::Buffer(id) = view.view.allocation else { return None };
        Some(&self.trace.dispatch.buffers[id].name)
    }

    /// One scalar of a view, with an expression for it.
    pub(crate) fn spot_of(&self, view: &MemoryView, index: u64) -> Option<(String, Spot)> {
        if let Some(picture) = view.picture() {
            let (texel, channel) = picture.nth(index)?;
            return Some((
                view.prefix.clone() + &picture.path(texel, channel),
                picture.spot(texel, channel)?,
            ));
        }
        let (path, leaf) = self.memory_leaf(view.ty, index).filter(|_| index < view.len)?;
        let leaf = Leaf { offset: leaf.offset.checked_add(view.view.offset)?, ..leaf };
        let name = format!("{}{path}", view.prefix).trim_start_matches('.').to_owned();
        Some((name, Spot { allocation: view.view.allocation, leaf }))
    }

    /// How many scalars of a view were judged wrong.
    pub fn wrong_count(&self, view: &MemoryView) -> usize {
        let wrong = self.wrong(view.view).iter();
        match view.picture() {
            Some(picture) => wrong.filter(|&&byte| picture.index_at(byte).is_some()).count(),
            None => wrong.len(),
        }
    }

    /// The first scalar of a view that was judged wrong, from the one with index `from` on.
    pub fn next_wrong(&self, view: &MemoryView, from: u64) -> Option<u64> {
        if let Some(picture) = view.picture() {
            let (wrong, start) = (self.wrong(view.view), picture.offset(picture.nth(from)?.0)?);
            let rest = wrong[wrong.partition_point(|&byte| byte < start)..].iter();
            return rest
                .filter_map(|&byte| picture.index_at(byte))
                .filter(|&it| it >= from)
                .take(4)
                .min();
        }
        let offset =
            |index| self.placed_leaf(view, index).map_or(u32::MAX, |(_, leaf)| leaf.offset);
        let position = |wrong: &u32| {
            let (mut low, mut high) = (0, view.len.saturating_sub(1));
            while low < high {
                let middle = low + (high - low) / 2;
                (low, high) =
                    if offset(middle) < *wrong { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        let wrong = self.wrong(view.view);
        wrong.get(wrong.partition_point(|wrong| position(wrong) < from)).map(position)
    }

    /// The offsets of the wrong scalars that lie within a view.
    pub(crate) fn wrong(&self, view: View) -> &[u32] {
        let all = self.expected(view.allocation).map_or(&[][..], |expected| &expected.wrong);
        let before = |end: u32| all.partition_point(|&offset| offset < end);
        all.get(before(view.bytes().start)..before(view.bytes().end)).unwrap_or_default()
    }

    /// A scalar of a view, with its offset in the allocation.
    fn placed_leaf(&self, view: &MemoryView, index: u64) -> Option<(String, Leaf)> {
        let (path, leaf) = self.memory_leaf(view.ty, index)?;
        Some((path, Leaf { offset: leaf.offset.checked_add(view.view.offset)?, ..leaf }))
    }

    pub(crate) fn expected(&self, allocation: AllocationId) -> Option<&trace_format::Expected> {
        self.trace
            .judgement
            .expected
            .iter()
            .find(|each| AllocationId::Buffer(each.buffer) == allocation)
    }

    /// Some scalars of a view, as of a step, or as the run left them.
    pub fn memory_cells(
        &self,
        at: Option<Step>,
        view: &MemoryView,
        range: Range<u64>,
    ) -> Vec<MemoryCell> {
        if let Some(picture) = view.picture() {
            return self.texel_cells(at, (&view.prefix, picture), range);
        }
        let leaves =
            (range.start..range.end.min(view.len)).map_while(|i| self.placed_leaf(view, i));
        let leaves = leaves.filter(|(_, leaf)| view.view.holds(*leaf));
        let (paths, leaves): (Vec<_>, Vec<_>) = leaves.unzip();
        let expected = self.expected(view.view.allocation);
        let cell = |((path, leaf), (now, writer)): ((String, &Leaf), _)| MemoryCell {
            name: format!("{}{path}", view.prefix).trim_start_matches('.').to_owned(),
            scalar: leaf.scalar,
            now,
            writer,
            last: self.final_value(view.view.allocation, *leaf),
            expected: expected.and_then(|e| leaf.scalar.read(&e.contents, leaf.offset as usize)),
            wrong: expected.is_some_and(|e| e.wrong.binary_search(&leaf.offset).is_ok()),
        };
        paths
            .into_iter()
            .zip(&leaves)
            .zip(self.read_memory(at, view.view.allocation, &leaves))
            .map(cell)
            .collect()
    }

    pub(crate) fn final_value(&self, allocation: AllocationId, leaf: Leaf) -> Option<Cell> {
        let AllocationId::Buffer(id) = allocation else { return None };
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
        allocation: AllocationId,
        leaves: &[Leaf],
    ) -> Vec<(Cell, Option<Place>)> {
        let extent = |leaf: &Leaf| leaf.offset..leaf.offset.saturating_add(leaf.scalar.bytes());
        let mut offsets: Vec<u32> = leaves.iter().flat_map(extent).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let mut bytes = vec![None; offsets.len()];
        if let Some(step) = at {
            step.search(&step.wave.accesses().stores, allocation, &offsets, &mut bytes);
        }
        for (byte, offset) in bytes.iter_mut().zip(&offsets) {
            *byte = byte.or(self
                .initial_byte(at, allocation, *offset)
                .map(|cell| Byte { cell, writer: None }));
        }
        if let Some(step) = at {
            step.search(&step.wave.accesses().loads, allocation, &offsets, &mut bytes);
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
            let last = self.final_value(allocation, *leaf).filter(|_| is_over);
            (last.unwrap_or(cell), own.iter().find_map(|byte| byte.as_ref()?.writer))
        };
        leaves.iter().map(scalar).collect()
    }

    /// A byte that the workgroup has not written, unless another one may have.
    pub(crate) fn initial_byte(
        &self,
        at: Option<Step>,
        allocation: AllocationId,
        offset: u32,
    ) -> Option<Cell> {
        let (dispatch, own) = (&self.trace.dispatch, self.memory.allocation(allocation));
        let initial = match &own.initial {
            _ if own.is_undefined(offset..offset.saturating_add(1)) => Cell::Undefined,
            Initial::Contents(bytes) => {
                Cell::Bits(bytes.get(offset as usize).map_or(0, |b| (*b).into()))
            }
            Initial::Zeroed => Cell::Bits(0),
            Initial::Unwritten => Cell::Unwritten,
            Initial::Dropped => return None,
        };
        if let AllocationId::Shared(_) = allocation {
            return at.filter(|step| !step.wave.group().cut).map(|_| initial);
        }
        let in_order = !self.is_from_device() && self.trace.options.schedule.order == Order::Rising;
        let is_first = |step: Step| {
            dispatch.groups == [1; 3] || (in_order && step.wave.group().group == Group::FIRST)
        };
        let unchanged = || self.final_value(allocation, Leaf { scalar: Scalar::Uint(8), offset });
        (!own.writable || at.is_some_and(is_first) || unchanged() == Some(initial))
            .then_some(initial)
    }
}

impl Step<'_> {
    /// Whether a lane loads from a view here, or stores to it.
    pub fn accesses_view(self, lane: Lane, MemoryView { view, .. }: &MemoryView) -> bool {
        let is_inside =
            |at: Address| at.allocation == view.allocation && view.bytes().contains(&at.offset);
        self.address(lane).is_some_and(is_inside)
    }
}

//! Buffers and groupshared memory as of a step, and who wrote them.
//!
//! A trace holds the accesses of its recorded workgroups only, and a device's has no order between
//! waves. Where that leaves a byte in doubt it reads as not recorded, never as a guess.

use std::cell::Cell as Slot;
use std::ops::Range;

use trace_format::{
    BufferId, Lane, Leaf, MemoryId, OUT_OF_BOUNDS, Order, Place, Role, Scalar, SiteKind, Space,
    Type, TypeId,
};

use crate::event::column_cell;
use crate::index::Extent;
use crate::program::element_name;
use crate::{Cell, Recording, Step, WaveRef};

/// The bytes behind a memory. Several memories may be views of one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Buffer(BufferId),
    Shared(MemoryId),
    Push,
}

impl Storage {
    /// Its bit in [`Extent::memories`]. Bits are shared, which costs a search only time.
    fn bit(self) -> u32 {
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

/// A workgroup's accesses as (time, wave, step), in order.
pub struct Accesses {
    stores: Vec<(u32, u32, u32)>,
    loads: Vec<(u32, u32, u32)>,
}

impl Accesses {
    pub fn new(wave: WaveRef) -> Self {
        let (mut stores, mut loads) = (Vec::new(), Vec::new());
        for step in wave.siblings().flat_map(WaveRef::steps) {
            let list = match step.site().kind {
                SiteKind::Store | SiteKind::Atomic(_) if step.stored_role().is_some() => {
                    &mut stores
                }
                SiteKind::Load => &mut loads,
                _ => continue,
            };
            list.push((step.time(), step.wave.number, step.index as u32));
        }
        stores.sort();
        loads.sort();
        Self { stores, loads }
    }
}

/// One byte as of a step.
#[derive(Clone, Copy)]
struct Byte {
    cell: Cell,
    writer: Option<Place>,
}

/// A named stretch of memory that can be listed scalar by scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryView {
    pub name: String,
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
                views.push(MemoryView {
                    name: format!("{}{index}", memory.name),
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
            name: format!("{}{path}", view.name).trim_start_matches('.').to_owned(),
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

impl<'a> Step<'a> {
    /// The field that holds what the event leaves in memory.
    fn stored_role(self) -> Option<Role> {
        match self.site().kind {
            SiteKind::Store => Some(Role::Value),
            SiteKind::Atomic(_) => {
                self.field_columns(Role::Value).and(Some(Role::Stored)).or_else(|| {
                    (self.field(Role::Result) != self.field(Role::Stored)).then_some(Role::Stored)
                })
            }
            _ => None,
        }
    }

    /// For each active lane of an access, its memory and the address, unless that is out of bounds.
    pub(crate) fn addresses(self) -> Vec<(Lane, MemoryId, Option<Address>)> {
        let [memory, element, offset] =
            [Role::Memory, Role::Element, Role::Offset].map(|r| self.column(r));
        let (Some(memory), Some(offset)) = (memory, offset) else { return Vec::new() };
        let access = |lane: Lane| {
            let id = MemoryId(memory.bits[lane.index()] as u32);
            let element = element.as_ref().map_or(0, |column| column.bits[lane.index()]);
            let offset =
                u32::try_from(offset.bits[lane.index()]).ok().filter(|o| *o < OUT_OF_BOUNDS);
            let storage = self.wave.recording.storage(id, element);
            (lane, id, storage.zip(offset).map(|(storage, offset)| Address { storage, offset }))
        };
        self.mask().lanes().map(access).collect()
    }

    pub(crate) fn address(self, lane: Lane) -> Option<Address> {
        self.addresses().into_iter().find(|(own, ..)| *own == lane)?.2
    }

    /// The type of what an access moves.
    pub(crate) fn accessed_type(self) -> Option<TypeId> {
        self.site().fields.last().map(|field| field.ty)
    }

    pub(crate) fn access_name(self, lane: Lane) -> String {
        let maps = self.maps();
        let access = self.addresses().into_iter().find(|(own, ..)| *own == lane);
        let Some((memory, address)) =
            access.and_then(|(_, id, at)| Some((maps.memories.get(id)?, at)))
        else {
            return "memory".to_owned();
        };
        let mut name = memory.name.clone();
        if let (Space::Buffer { arrayed: true, .. }, Some(element)) =
            (memory.space, self.column(Role::Element))
        {
            name += &format!("[{}]", element.bits[lane.index()]);
        }
        let Some(address) = address else { return name + "[out of bounds]" };
        let path = maps.types.path_at(memory.ty, address.offset.into()).map(|(path, _)| path);
        let path = path.unwrap_or_else(|| format!(" at byte {}", address.offset));
        // The path leads to the first scalar, so a larger value's own part of it is cut off.
        let inner = self.accessed_type().and_then(|ty| maps.types.path_at(ty, 0));
        name += inner.and_then(|(inner, _)| path.strip_suffix(&inner)).unwrap_or(&path);
        name.trim_start_matches('.').to_owned()
    }

    /// Bounds on the bytes of an access, or on the scalars of a write to a variable.
    pub(crate) fn extent(self) -> Extent {
        let extents = &self.wave.index().extents;
        let slot =
            &extents.get_or_init(|| vec![Slot::new(None); self.wave.step_count()])[self.index];
        slot.get().unwrap_or_else(|| {
            let extent = self.measure().unwrap_or(Extent { start: 0, end: u32::MAX, memories: 0 });
            slot.set(Some(extent));
            extent
        })
    }

    fn measure(self) -> Option<Extent> {
        let (ty, offsets) = (self.accessed_type()?, self.column(Role::Offset)?);
        let (size, memories) = match self.site().kind {
            SiteKind::Write(_) => (self.program().scalars[ty], 0),
            _ => {
                let addresses = self.addresses().into_iter().filter_map(|(.., address)| address);
                (self.maps().types.size(ty), addresses.fold(0, |bits, at| bits | at.storage.bit()))
            }
        };
        let offsets = self.mask().lanes().map(|lane| offsets.bits[lane.index()]);
        let clamp = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
        let (start, end) = (offsets.clone().min()?, offsets.max()?.saturating_add(size));
        Some(Extent { start: clamp(start), end: clamp(end), memories })
    }

    /// Fills in the bytes that are still open from the latest of these accesses up to the step.
    fn search(
        self,
        list: &[(u32, u32, u32)],
        storage: Storage,
        offsets: &[u32],
        bytes: &mut [Option<Byte>],
    ) {
        let recording = self.wave.recording;
        let now = (self.time(), self.wave.number, self.index as u32);
        let (device, is_over) = (recording.is_from_device(), self.is_last());
        let count = match (is_over, device) {
            (true, _) => list.len(),
            (false, true) => list.partition_point(|access| access.0 <= now.0),
            (false, false) => list.partition_point(|access| *access <= now),
        };
        let mut open = bytes.iter().filter(|byte| byte.is_none()).count();
        for &(time, wave, step) in list[..count].iter().rev() {
            if open == 0 {
                return;
            }
            if wave == now.1 && step > now.2 {
                continue;
            }
            let access = self.wave.sibling(wave).at(step);
            let Extent { start, end, memories } = access.extent();
            if memories & storage.bit() == 0 {
                continue;
            }
            let touched =
                offsets.partition_point(|o| *o < start)..offsets.partition_point(|o| *o < end);
            if bytes[touched].iter().any(Option::is_none) {
                let unordered = !is_over && time == now.0 && wave != now.1;
                let atomic = matches!(access.site().kind, SiteKind::Atomic(_));
                access.each_byte(storage, |offset, mut byte| {
                    if let Ok(at) = offsets.binary_search(&offset)
                        && bytes[at].is_none()
                    {
                        if device && (unordered || atomic) {
                            byte.cell = Cell::NotRecorded;
                        }
                        bytes[at] = Some(byte);
                        open -= 1;
                    }
                });
            }
        }
    }

    /// The bytes that an access moves, those of the lane that went last first.
    fn each_byte(self, storage: Storage, mut visit: impl FnMut(u32, Byte)) {
        let stored = self.stored_role();
        let Some((ty, columns)) = self.field_columns(stored.unwrap_or(Role::Value)) else { return };
        let (leaves, columns) =
            (self.maps().types.leaves(ty), self.wave.log.some_columns(self.index, columns));
        let mut addresses = self.addresses();
        if self.wave.recording.trace.options.schedule.order == Order::Rising {
            addresses.reverse();
        }
        for (lane, _, address) in addresses {
            let Some(address) = address.filter(|address| address.storage == storage) else {
                continue;
            };
            let writer = stored.map(|_| self.place(lane));
            for (index, leaf) in leaves.iter().enumerate() {
                let whole = column_cell(columns.get(index), lane);
                for byte in 0..leaf.scalar.bytes() {
                    let cell =
                        whole.bits().map_or(whole, |bits| Cell::Bits(bits >> (8 * byte) & 0xff));
                    let offset = address.offset.saturating_add(leaf.offset).saturating_add(byte);
                    visit(offset, Byte { cell, writer });
                }
            }
        }
    }

    /// The workgroup's latest store to an address, up to and including this step.
    pub(crate) fn last_store(self, address: Address) -> Option<Place> {
        let mut byte = [None];
        self.search(&self.wave.accesses().stores, address.storage, &[address.offset], &mut byte);
        byte[0]?.writer
    }

    /// The workgroup's stores to an address that left `value` there, whenever they happened.
    pub(crate) fn stores_of(self, address: Address, value: Cell) -> Option<Place> {
        let stores =
            self.wave.accesses().stores.iter().rev().filter(|store| store.0 <= self.time());
        let stores = stores.map(|&(_, wave, step)| self.wave.sibling(wave).at(step));
        let mut near = stores.filter(|store| {
            let Extent { start, end, .. } = store.extent();
            let ahead = store.wave.number == self.wave.number && store.index > self.index;
            !ahead && (start..end).contains(&address.offset)
        });
        near.find_map(|store| {
            let stored = store.field(store.stored_role()?).into_iter().next()?;
            let mut lanes = store.addresses().into_iter();
            let (lane, ..) =
                lanes.find(|(lane, _, at)| *at == Some(address) && stored.cell(*lane) == value)?;
            Some(store.place(lane))
        })
    }
}

//! The loads, stores and atomics of a workgroup: where each one went, and which was the latest to
//! touch a byte. A search decodes only the events whose bounds cover what it still lacks.

use std::cell::Cell as Slot;

use trace_format::{
    Lane, MemoryId, OUT_OF_BOUNDS, Order, Place, Role, SiteId, SiteKind, Space, Table, TypeId,
};

use crate::event::column_cell;
use crate::index::{Extent, STRETCH};
use crate::memory::{Address, Storage};
use crate::{Cell, Step, WaveRef};

/// A workgroup's accesses as (time, wave, step), in order.
pub struct Accesses {
    pub stores: Vec<(u32, u32, u32)>,
    pub loads: Vec<(u32, u32, u32)>,
    /// The [`Storage::bit`] of what each site may touch, by which most of them need no decoding.
    reach: Table<SiteId, u32>,
}

impl Accesses {
    pub fn new(wave: WaveRef) -> Self {
        let (mut stores, mut loads) = (Vec::new(), Vec::new());
        let mut reach: Table<SiteId, u32> = wave.recording.maps().sites.iter().map(|_| 0).collect();
        for step in wave.siblings().flat_map(WaveRef::steps) {
            let list = match step.site().kind {
                SiteKind::Store | SiteKind::Atomic(_) if step.stored_role().is_some() => {
                    &mut stores
                }
                SiteKind::Load => &mut loads,
                _ => continue,
            };
            if reach[step.site_id()] == 0 {
                reach[step.site_id()] = step.fixed_storage().map_or(u32::MAX, Storage::bit);
            }
            list.push((step.time(), step.wave.number, step.index as u32));
        }
        stores.sort();
        loads.sort();
        Self { stores, loads, reach }
    }
}

/// One byte as of a step.
#[derive(Clone, Copy)]
pub struct Byte {
    pub cell: Cell,
    pub writer: Option<Place>,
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

    /// Where every access of its site goes, if that is always the same.
    fn fixed_storage(self) -> Option<Storage> {
        let (_, id, _) = *self.addresses().first()?;
        let is_fixed = self.program().has_one_caller[self.facts().function]
            && !matches!(self.maps().memories.get(id)?.space, Space::Buffer { arrayed: true, .. });
        self.wave.recording.storage(id, 0).filter(|_| is_fixed)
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
        let stretch = &self.wave.index().extents[self.index / STRETCH];
        let slots = stretch.get_or_init(|| vec![Slot::new(None); STRETCH]);
        let slot = &slots[self.index % STRETCH];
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
                let reach = self.wave.accesses().reach[self.site_id()];
                let bits = Some(reach).filter(|bits| bits.is_power_of_two()).unwrap_or_else(|| {
                    let addresses = self.addresses().into_iter().filter_map(|(.., at)| at);
                    addresses.fold(0, |bits, at| bits | at.storage.bit())
                });
                (self.maps().types.size(ty), bits)
            }
        };
        let offsets = self.mask().lanes().map(|lane| offsets.bits[lane.index()]);
        let clamp = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
        let (start, end) = (offsets.clone().min()?, offsets.max()?.saturating_add(size));
        Some(Extent { start: clamp(start), end: clamp(end), memories })
    }

    /// Fills in the bytes that are still open from the latest of these accesses up to the step.
    pub(crate) fn search(
        self,
        list: &[(u32, u32, u32)],
        storage: Storage,
        offsets: &[u32],
        bytes: &mut [Option<Byte>],
    ) {
        let (recording, reach) = (self.wave.recording, &self.wave.accesses().reach);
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
            if reach[access.site_id()] & storage.bit() == 0 {
                continue;
            }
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

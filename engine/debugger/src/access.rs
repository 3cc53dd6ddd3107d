//! The loads, stores and atomics of a workgroup: where each one went, and which was the latest to
//! touch a byte. A search decodes only the events whose bounds cover what it still lacks.

use std::cell::Cell as Slot;
use std::ops::Range;

use trace_format::{
    AllocationId, ImageOp, Lane, LaneMask, Leaf, MemoryId, OUT_OF_BOUNDS, Order, Place, Role,
    Scalar, Shape, SiteId, SiteKind, Space, Table, Type, TypeId, View,
};

use crate::event::column_cell;
use crate::index::{Extent, STRETCH};
use crate::links::Spot;
use crate::memory::{Address, bit};
use crate::{Cell, Recording, Step, WaveRef};

/// Those of four channels of 64 bits.
const MAX_TEXEL_BYTES: u32 = 32;

/// A workgroup's accesses as (time, wave, step), in order.
pub struct Accesses {
    pub stores: Vec<(u32, u32, u32)>,
    pub loads: Vec<(u32, u32, u32)>,
    /// For each site, the view that it always uses, by which most of them need no decoding.
    fixed: Table<SiteId, Option<View>>,
}

/// Where one lane's access goes.
#[derive(Clone, Copy)]
struct Target {
    lane: Lane,
    memory: MemoryId,
    element: usize,
    /// With the offset in it; none if an index is out of bounds.
    view: Option<(View, u32)>,
}

impl Target {
    /// One scalar of what is moved, unless it lies outside the view.
    fn spot(self, leaf: Leaf) -> Option<Spot> {
        let (view, offset) = self.view?;
        let leaf =
            Leaf { offset: view.offset.checked_add(offset)?.checked_add(leaf.offset)?, ..leaf };
        view.holds(leaf).then_some(Spot { allocation: view.allocation, leaf })
    }

    fn address(self) -> Option<Address> {
        self.spot(Leaf { scalar: Scalar::Uint(8), offset: 0 }).map(Spot::address)
    }
}

impl Accesses {
    pub fn new(wave: WaveRef) -> Self {
        let (mut stores, mut loads) = (Vec::new(), Vec::new());
        let mut fixed: Table<SiteId, _> =
            wave.recording.maps().sites.iter().map(|_| None).collect();
        for step in wave.siblings().flat_map(WaveRef::steps) {
            let list = match step.site().kind {
                _ if step.stored_role().is_some() => &mut stores,
                SiteKind::Load | SiteKind::Image(ImageOp::Read) => &mut loads,
                _ => continue,
            };
            fixed[step.site_id()].get_or_insert_with(|| step.fixed_view());
            list.push((step.time(), step.wave.number, step.index as u32));
        }
        stores.sort();
        loads.sort();
        Self { stores, loads, fixed: fixed.values().iter().map(|view| view.flatten()).collect() }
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
            SiteKind::Store | SiteKind::Image(ImageOp::Write) => Some(Role::Value),
            SiteKind::Atomic(_) => {
                self.field_columns(Role::Value).and(Some(Role::Stored)).or_else(|| {
                    (self.field(Role::Result) != self.field(Role::Stored)).then_some(Role::Stored)
                })
            }
            _ => None,
        }
    }

    /// None unless it touches memory.
    pub(crate) fn only_reads(self) -> Option<bool> {
        match self.site().kind {
            SiteKind::Load | SiteKind::Store | SiteKind::Atomic(_) | SiteKind::Image(_) => {
                Some(self.stored_role().is_none())
            }
            _ => None,
        }
    }

    /// For each active lane of an access.
    fn targets(self) -> Vec<Target> {
        if self.is_on_image() {
            let target = |it: crate::images::Access| {
                let view = it.picture.map(|picture| picture.bytes).zip(it.offset());
                Target { lane: it.lane, memory: it.memory, element: it.element, view }
            };
            return self.image_accesses(None).into_iter().map(target).collect();
        }
        let [memory, element, offset] =
            [Role::Memory, Role::Element, Role::Offset].map(|r| self.column(r));
        let (Some(memory), Some(offset)) = (memory, offset) else { return Vec::new() };
        let access = |lane: Lane| {
            let id = MemoryId(memory.bits[lane.index()] as u32);
            let element = element.as_ref().map_or(0, |column| column.bits[lane.index()]);
            let offset =
                u32::try_from(offset.bits[lane.index()]).ok().filter(|o| *o < OUT_OF_BOUNDS);
            let view = self.wave.recording.view(id, element).zip(offset);
            Target { lane, memory: id, element: element as usize, view }
        };
        self.mask().lanes().map(access).collect()
    }

    /// Where every access of its site goes, if that is always the same.
    fn fixed_view(self) -> Option<View> {
        let id = self.targets().first()?.memory;
        let is_fixed = self.program().has_one_caller[self.facts().function]
            && !matches!(
                self.maps().memories.get(id)?.space,
                Space::Buffer { arrayed: true, .. } | Space::Addressed
            );
        self.wave.recording.view(id, 0).filter(|_| is_fixed)
    }

    fn lane_target(self, lane: Lane) -> Option<Target> {
        self.targets().into_iter().find(|target| target.lane == lane)
    }

    /// The first byte of a lane's access, unless that is out of bounds.
    pub(crate) fn address(self, lane: Lane) -> Option<Address> {
        if let Some(access) = self.image_access(lane) {
            let view = access.picture?.bytes;
            return Some(Address {
                allocation: view.allocation,
                offset: view.offset + access.offset()?,
            });
        }
        self.lane_target(lane)?.address()
    }

    /// Where the scalars of an access lie, up to the first that is out of bounds; none if all are.
    pub(crate) fn spots(self, lane: Lane) -> Option<Vec<Spot>> {
        if self.is_on_image() {
            return self.image_access(lane)?.spots();
        }
        let (target, leaves) = (self.lane_target(lane)?, self.leaves(self.accessed_type()?));
        let spots: Vec<_> = leaves.into_iter().map_while(|leaf| target.spot(leaf)).collect();
        (!spots.is_empty()).then_some(spots)
    }

    /// The scalars that an access of this type moves, with their offsets from its start.
    fn leaves(self, ty: TypeId) -> Vec<Leaf> {
        self.matrix_leaves().unwrap_or_else(|| self.maps().types.leaves(ty))
    }

    /// The type of what an access moves.
    pub(crate) fn accessed_type(self) -> Option<TypeId> {
        self.site().fields.iter().rfind(|field| field.role != Role::Detail).map(|field| field.ty)
    }

    pub(crate) fn access_name(self, lane: Lane) -> String {
        if self.is_on_image() {
            return self.texel_name(lane);
        }
        let maps = self.maps();
        let target = self.lane_target(lane).filter(|own| maps.memories.get(own.memory).is_some());
        let Some(Target { memory, element, view, .. }) = target else { return "memory".to_owned() };
        let (mut name, ty) = self.wave.recording.memory.named(maps, memory, element);
        let Some((_, offset)) = view else { return name + "[out of bounds]" };
        let path = maps.types.path_at(ty, offset.into()).map(|(path, _)| path);
        let path = path.unwrap_or_else(|| format!(" at byte {offset}"));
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

    /// False if an access is known to leave these bytes alone.
    pub(crate) fn may_touch(self, allocation: AllocationId, bytes: &Range<u32>) -> bool {
        let fixed = self.wave.accesses().fixed[self.site_id()];
        fixed.is_none_or(|view| view.allocation == allocation) && {
            let Extent { start, end, memories } = self.extent();
            memories & bit(allocation) != 0 && start < bytes.end && bytes.start < end
        }
    }

    fn measure(self) -> Option<Extent> {
        if self.is_on_image() {
            let all: Vec<_> = self.targets().into_iter().filter_map(Target::address).collect();
            let (offsets, memories) =
                (all.iter().map(|at| at.offset), all.iter().map(|at| bit(at.allocation)));
            let end = offsets.clone().max()?.saturating_add(MAX_TEXEL_BYTES);
            return Some(Extent {
                start: offsets.min()?,
                end,
                memories: memories.fold(0, |a, b| a | b),
            });
        }
        let (ty, offsets) = (self.accessed_type()?, self.column(Role::Offset)?);
        let offsets = self.mask().lanes().map(|lane| offsets.bits[lane.index()]);
        let ends = self.matrix_leaves().into_iter().flatten().map(|it| u64::from(it.offset) + 8);
        let size = ends.max().unwrap_or_else(|| self.maps().types.size(ty));
        let (offsets, size, memories): (Vec<u64>, _, _) = match self.site().kind {
            SiteKind::Write(_) => (offsets.collect(), self.program().scalars[ty], 0),
            _ => match self.wave.accesses().fixed[self.site_id()] {
                Some(view) => {
                    let placed = offsets.map(|offset| offset.saturating_add(view.offset.into()));
                    (placed.collect(), size, bit(view.allocation))
                }
                None => {
                    let all: Vec<_> =
                        self.targets().into_iter().filter_map(Target::address).collect();
                    let bits = all.iter().fold(0, |bits, at| bits | bit(at.allocation));
                    (all.iter().map(|at| at.offset.into()).collect(), size, bits)
                }
            },
        };
        let clamp = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
        let (start, end) = (*offsets.iter().min()?, offsets.iter().max()?.saturating_add(size));
        Some(Extent { start: clamp(start), end: clamp(end), memories })
    }

    /// Fills in the bytes that are still open from the latest of these accesses up to the step.
    pub(crate) fn search(
        self,
        list: &[(u32, u32, u32)],
        allocation: AllocationId,
        offsets: &[u32],
        bytes: &mut [Option<Byte>],
    ) {
        let (recording, fixed) = (self.wave.recording, &self.wave.accesses().fixed);
        let now = (self.time(), self.wave.number, self.index as u32);
        let (device, is_over) = (recording.is_from_device(), self.is_last());
        let count = match (is_over, device) {
            (true, _) => list.len(),
            (false, true) => list.partition_point(|access| access.0 <= now.0),
            (false, false) => self.count_done(list, 0),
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
            if fixed[access.site_id()].is_some_and(|view| view.allocation != allocation) {
                continue;
            }
            let Extent { start, end, memories } = access.extent();
            if memories & bit(allocation) == 0 {
                continue;
            }
            let touched =
                offsets.partition_point(|o| *o < start)..offsets.partition_point(|o| *o < end);
            if bytes[touched].iter().any(Option::is_none) {
                let unordered = !is_over && time == now.0 && wave != now.1;
                let atomic = matches!(access.site().kind, SiteKind::Atomic(_));
                access.each_byte(allocation, |offset, mut byte| {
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
    fn each_byte(self, allocation: AllocationId, mut visit: impl FnMut(u32, Byte)) {
        let stored = self.stored_role();
        if self.is_on_image() {
            let (rows, mut accesses) =
                (self.field(stored.unwrap_or(Role::Result)), self.image_accesses(None));
            if self.wave.recording.trace.options.schedule.order == Order::Rising {
                accesses.reverse();
            }
            for access in accesses {
                let view =
                    access.picture.map(|it| it.bytes).filter(|it| it.allocation == allocation);
                let Some((view, offset)) = view.zip(access.offset()) else { continue };
                let writer = stored.map(|_| self.place(access.lane));
                for (at, cell) in
                    (view.offset + offset..).zip(access.bytes(&rows).unwrap_or_default())
                {
                    if writer.is_some() || cell != Cell::NotRecorded {
                        visit(at, Byte { cell, writer });
                    }
                }
            }
            return;
        }
        let Some((ty, columns)) = self.field_columns(stored.unwrap_or(Role::Value)) else { return };
        let (leaves, columns) = (self.leaves(ty), self.wave.log.some_columns(self.index, columns));
        let mut targets = self.targets();
        if self.matrix(Role::Value).is_some() {
            // Every lane tells of the same matrix.
            targets.truncate(1);
        }
        targets.retain(|target| target.view.is_some_and(|(view, _)| view.allocation == allocation));
        if self.wave.recording.trace.options.schedule.order == Order::Rising {
            targets.reverse();
        }
        for target @ Target { lane, .. } in targets {
            let writer = stored.map(|_| self.place(lane));
            for (index, leaf) in leaves.iter().enumerate() {
                let Some(spot) = target.spot(*leaf) else { continue };
                let whole = column_cell(columns.get(index), lane);
                for byte in 0..leaf.scalar.bytes() {
                    let cell =
                        whole.bits().map_or(whole, |bits| Cell::Bits(bits >> (8 * byte) & 0xff));
                    visit(spot.leaf.offset + byte, Byte { cell, writer });
                }
            }
        }
    }

    /// The words that a plain store leaves in an allocation, those of the lane that went last first. None,
    /// with some visited, unless it stores a scalar or a vector of defined words.
    pub(crate) fn each_word(
        self,
        allocation: AllocationId,
        mut visit: impl FnMut(u32, u32),
    ) -> Option<()> {
        let view = self.wave.accesses().fixed[self.site_id()];
        let view = view.filter(|_| self.site().kind == SiteKind::Store)?;
        let (ty, columns) =
            self.field_columns(Role::Value).filter(|_| view.allocation == allocation)?;
        let (types, at) = (&self.maps().types, self.field_columns(Role::Offset)?.1.start);
        let (element, stride) = match types[ty] {
            Type::Sequence { shape: Shape::Vector, element, stride, .. } => (element, stride),
            _ => (ty, 4),
        };
        let Type::Scalar(scalar) = types[element] else { return None };
        let ([mut offsets, mut values], order) =
            ([[0; 128]; 2], self.wave.recording.trace.options.schedule.order);
        let size =
            (columns.len() as u32).checked_mul(4).filter(|_| scalar.bytes() == 4 && stride == 4)?;
        for (distance, column) in (0..).step_by(4).zip(columns) {
            let wanted = &mut [(at, &mut offsets[..]), (column, &mut values[..])];
            self.wave.log.words(self.index, wanted).filter(|undefined| undefined.is_empty())?;
            let mut lanes = self.mask();
            while let Some(lane) = if order == Order::Rising { lanes.last() } else { lanes.first() }
            {
                lanes &= !LaneMask::single(lane);
                let own = offsets[lane.index()];
                let offset = view.offset.checked_add(own)?.checked_add(distance)?;
                // Where the vectors of two lanes overlap in part, the order of their scalars would matter.
                let is_apart = own < OUT_OF_BOUNDS && own.is_multiple_of(size);
                if !is_apart || !offset.is_multiple_of(4) || !view.holds(Leaf { scalar, offset }) {
                    return None;
                }
                visit(offset, values[lane.index()]);
            }
        }
        Some(())
    }

    /// How many of a list of accesses are done by this step. It is quick for a `guess` that is near.
    pub(crate) fn count_done(self, list: &[(u32, u32, u32)], guess: usize) -> usize {
        let now = (self.time(), self.wave.number, self.index as u32);
        let is_count = |count: usize| {
            count <= list.len()
                && (count == 0 || list[count - 1] <= now)
                && (count == list.len() || list[count] > now)
        };
        if is_count(guess) {
            return guess;
        }
        let near = [guess + 1, guess.saturating_sub(1)].into_iter().find(|&count| is_count(count));
        near.unwrap_or_else(|| list.partition_point(|access| *access <= now))
    }

    /// The workgroup's latest store to an address, up to and including this step.
    pub(crate) fn last_store(self, Address { allocation, offset }: Address) -> Option<Place> {
        self.last_stores(Spot { allocation, leaf: Leaf { scalar: Scalar::Uint(8), offset } })[0]
    }

    /// The workgroup's latest store to each byte of a scalar, up to and including this step.
    pub(crate) fn last_stores(self, Spot { allocation, leaf }: Spot) -> Vec<Option<Place>> {
        let offsets: Vec<u32> =
            (0..leaf.scalar.bytes()).map(|at| leaf.offset.saturating_add(at)).collect();
        let mut bytes = vec![None; offsets.len()];
        self.search(&self.wave.accesses().stores, allocation, &offsets, &mut bytes);
        let mut stores: Vec<_> = bytes.into_iter().map(|byte| byte?.writer).collect();
        stores.dedup();
        stores
    }

    /// The workgroup's latest store that left `value` in a scalar, and that may have happened by this step.
    pub(crate) fn store_of(self, spot: Spot, value: Cell, except: Option<Place>) -> Option<Place> {
        let stores =
            self.wave.accesses().stores.iter().rev().filter(|store| store.0 <= self.time());
        let stores = stores.map(|&(_, wave, step)| self.wave.sibling(wave).at(step));
        let mut near = stores.filter(|store| {
            let Extent { start, end, .. } = store.extent();
            let ahead = store.wave.number == self.wave.number && store.index > self.index;
            !ahead && (start..end).contains(&spot.leaf.offset)
        });
        near.find_map(|store| {
            let mut places = store.mask().lanes().map(|lane| store.place(lane));
            places.find(|place| {
                Some(*place) != except && store.stored(place.lane, spot) == Some(value)
            })
        })
    }

    /// At a wave's end: the workgroup's store that left `value` in a scalar, if one can have.
    pub(crate) fn final_store(self, spot: Spot, value: Cell) -> Option<Place> {
        let last = self
            .last_store(spot.address())
            .filter(|last| !self.wave.recording.contradicts(*last, spot, value));
        last.or_else(|| self.store_of(spot, value, None))
    }

    /// What a lane's store left in a scalar, if it wrote just that.
    pub(crate) fn stored(self, lane: Lane, spot: Spot) -> Option<Cell> {
        if self.is_on_image() {
            return self.image_access(lane)?.held(&self.field(self.stored_role()?), spot);
        }
        let is_same = |own: &Spot| {
            own.address() == spot.address() && own.leaf.scalar.bits() == spot.leaf.scalar.bits()
        };
        let at = self.field_columns(self.stored_role()?)?.1.start
            + self.spots(lane)?.iter().position(is_same)?;
        Some(column_cell(self.wave.log.some_columns(self.index, at..at + 1).first(), lane))
    }
}

impl Recording {
    /// Whether a store is known not to be the one that left this value in a scalar.
    pub(crate) fn contradicts(&self, store: Place, spot: Spot, value: Cell) -> bool {
        let stored = self.step(store).and_then(|step| step.stored(store.lane, spot));
        stored.and_then(Cell::bits).zip(value.bits()).is_some_and(|(stored, seen)| stored != seen)
    }
}

//! The memory table of a dispatch, with what the programs do to each allocation.

use std::ops::Range;

use trace_format::{AllocationId, Format, Initial, MemoryId, MemoryTable, Table};

use crate::EmulatorError;
use crate::ir::{Access, Address, Inst};
use crate::lanes::Registers;
use crate::prepared::Programs;

/// Devices have 32 to 228 KiB.
const MAX_SHARED_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Layout {
    pub table: MemoryTable,
    /// For each of the table's allocations.
    pub usage: Vec<Usage>,
    /// The table's views, for each descriptor of a memory.
    pub windows: Table<MemoryId, Vec<Window>>,
}

/// How an allocation is used.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub id: AllocationId,
    pub size: usize,
    /// Whether the program stores to it.
    pub written: bool,
    /// The base-2 logarithm of its *granule*: the most bytes, up to four, that no access, view or
    /// undefined range cuts. Each granule has a shadow.
    pub shift: u32,
    /// The same by the accesses and views that may race. Race records are kept for granules of this size.
    pub race_shift: u32,
}

impl Usage {
    /// As the race check sees it.
    pub fn for_races(self) -> Self {
        Self { shift: self.race_shift, ..self }
    }

    pub fn granules(self) -> usize {
        self.size.div_ceil(1 << self.shift)
    }

    pub fn is_buffer(self) -> bool {
        matches!(self.id, AllocationId::Buffer(_))
    }

    /// For groupshared memory, how far apart the copies of a bundle's members lie.
    pub fn pitch(self) -> Option<u32> {
        matches!(self.id, AllocationId::Shared(_)).then(|| self.size.next_multiple_of(8) as u32)
    }
}

/// A view, in the form that an access needs.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The index of its allocation.
    pub allocation: usize,
    pub start: u32,
    pub len: u32,
    /// Whether the program may store to any of its bytes, through whichever view.
    pub is_written: bool,
}

impl Window {
    /// The bytes of the allocation that are left of it after the first `displacement`.
    #[inline(always)]
    pub fn after(self, displacement: u32) -> Range<usize> {
        (self.start + displacement.min(self.len)) as usize..(self.start + self.len) as usize
    }
}

/// A byte of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub allocation: usize,
    pub offset: usize,
}

impl Layout {
    pub fn new(
        table: MemoryTable,
        memories: impl Iterator<Item = MemoryId>,
        programs: &Programs,
    ) -> Result<Self, EmulatorError> {
        let mut usage = Vec::new();
        let mut shared = 0u64;
        for allocation in table.allocations() {
            let (id, size) = (allocation.id, allocation.size as usize);
            let cuts = allocation.undefined.iter().flat_map(|range| [range.start, range.end]);
            let cuts = cuts.filter(|&cut| (cut as usize) < size);
            let shift = cuts.map(u32::trailing_zeros).fold(2, u32::min);
            usage.push(Usage { id, size, written: false, shift, race_shift: 2 });
            if !matches!(id, AllocationId::Buffer(_)) {
                shared = shared.saturating_add(allocation.size);
            }
        }
        if shared > MAX_SHARED_BYTES {
            let what = "the groupshared memory";
            return Err(EmulatorError::TooMuchMemory {
                what,
                bytes: shared,
                limit: MAX_SHARED_BYTES,
            });
        }
        let window = |view: &trace_format::View| match view.format {
            Format::Unknown => Err(EmulatorError::UnknownFormat),
            Format::Bytes | Format::Texels(_) | Format::Image(_) => {
                let allocation = table.index(view.allocation);
                Ok(Window { allocation, start: view.offset, len: view.len, is_written: false })
            }
        };
        let windows = memories.map(|memory| table.views(memory).iter().map(window).collect());
        let mut windows: Table<MemoryId, Vec<Window>> = windows.collect::<Result<_, _>>()?;
        let mut accesses: Table<MemoryId, (u32, bool)> =
            windows.iter().map(|_| (2, false)).collect();
        let all = [&programs.plain].into_iter().chain(&programs.recording);
        for inst in all.flat_map(|program| program.distinct_accesses()) {
            let Some((access, _)) = inst.access() else { continue };
            let (shift, written) = &mut accesses[access.memory];
            *shift = access.bytes.ilog2().min(*shift);
            *written |= !matches!(inst, Inst::Load(_));
        }
        // For each allocation, from the first byte that may be written to the last.
        let mut hulls = vec![(u32::MAX, 0); usage.len()];
        for (memory, &(shift, written)) in accesses.iter() {
            for window in &windows[memory] {
                let usage = &mut usage[window.allocation];
                usage.shift = usage.shift.min(shift).min(window.start.trailing_zeros());
                usage.written |= written;
                let (start, end) = &mut hulls[window.allocation];
                if written {
                    (*start, *end) =
                        (window.start.min(*start), (window.start + window.len).max(*end));
                }
            }
        }
        for (memory, &(shift, _)) in accesses.iter() {
            for window in &mut windows[memory] {
                let (start, end) = hulls[window.allocation];
                window.is_written = window.start < end && start < window.start + window.len;
                if window.is_written {
                    let own = &mut usage[window.allocation].race_shift;
                    *own = shift.min(window.start.trailing_zeros()).min(*own);
                }
            }
        }
        Ok(Self { table, usage, windows })
    }

    /// The groupshared memory of one workgroup.
    pub fn shared_bytes(&self) -> u64 {
        self.usage.iter().filter_map(|usage| usage.pitch()).map(u64::from).sum()
    }

    /// The same with groupshared memory for this many workgroups. Each view of it reaches to the end
    /// of the last one's.
    pub fn repeated(&self, members: usize) -> Self {
        let (mut all, more) =
            (self.clone(), |usage: Usage| usage.pitch().unwrap_or(0) * (members as u32 - 1));
        for window in all.windows.values_mut().iter_mut().flatten() {
            window.len += more(self.usage[window.allocation]);
        }
        all.usage.iter_mut().for_each(|usage| usage.size += more(*usage) as usize);
        all
    }

    /// The first bytes of an allocation before the run; the rest are zero.
    pub fn contents(&self, allocation: usize) -> &[u8] {
        match &self.table.allocations()[allocation].initial {
            Initial::Contents(bytes) => bytes,
            Initial::Zeroed | Initial::Unwritten | Initial::Dropped => &[],
        }
    }

    #[inline(always)]
    pub fn window(&self, memory: MemoryId, element: u32) -> Option<Window> {
        self.windows[memory].get(element as usize).copied()
    }

    /// The window of an access, if it is the same for all lanes.
    #[inline(always)]
    pub fn one_window(
        &self,
        registers: &Registers,
        access: &Access,
        address: Address,
    ) -> Option<Window> {
        self.window(access.memory, registers.uniform(address.element)?)
    }

    /// Where one lane's access begins; none unless all of it lies within its view.
    pub fn position(
        &self,
        registers: &Registers,
        access: &Access,
        address: Address,
        slot: usize,
    ) -> Option<Position> {
        let window = self.window(access.memory, registers.view(address.element).at(slot))?;
        let (room, offset) = (window.after(access.displacement), registers.view(address.offset));
        let offset = room.start + offset.at(slot) as usize;
        let is_inside = offset + access.bytes as usize <= room.end;
        is_inside.then_some(Position { allocation: window.allocation, offset })
    }
}

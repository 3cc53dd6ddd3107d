//! `data-race` and `narrow-barrier`: two threads touch one granule, one writes, and nothing orders them.
//!
//! Each granule keeps a record of its last write, and of reads and atomics by two threads. That is slow,
//! so a storage gets records only once a run has shown that it needs them.

use rustc_hash::FxHashMap;
use trace_format::Code;

use super::ordering::Ordering;
use super::overlaps::{ATOMIC, Overlaps, PAGE, READ, Touched, WRITTEN};
use super::screen::Screen;
use crate::job::Job;
use crate::lanes::{CHUNK, Isa, View};
use crate::layout::{Storage, StorageKind};
use crate::mask::{Mask, Ones};
use crate::sources::{AccessId, AccessKind, Sources};

/// How closely a storage is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scrutiny {
    /// Only by a [`Screen`].
    Screened,
    /// With records that end with their workgroup.
    Workgroup,
    /// With records for the whole dispatch.
    Dispatch,
}

/// One access: its time, its site and its thread's slot, from the top bits down. 0 is none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record(u64);

impl Record {
    const SLOT_BITS: u32 = 10;
    const TIME_SHIFT: u32 = Self::SLOT_BITS + u16::BITS;

    fn new(time: u64, site: AccessId) -> Self {
        Self(time << Self::TIME_SHIFT | u64::from(site.0) << Self::SLOT_BITS)
    }

    pub fn time(self) -> u64 {
        self.0 >> Self::TIME_SHIFT
    }

    pub fn site(self) -> AccessId {
        AccessId((self.0 >> Self::SLOT_BITS) as u16)
    }

    pub fn slot(self) -> usize {
        self.0 as usize % (1 << Self::SLOT_BITS)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Record,
    /// The last, and one by another thread.
    reads: [Record; 2],
    atomics: [Record; 2],
    /// What `write` stored.
    value: u32,
}

struct Page {
    cells: [Cell; PAGE],
    touched: Touched,
    /// Which page of its storage it is.
    number: usize,
}

/// The records of one storage.
struct Ledger {
    storage: Storage,
    /// Whether records outlive their workgroup.
    remembered: bool,
    /// For each page of the storage, one more than its index in `pages`; 0 if it has none.
    table: Vec<u32>,
    /// Those from `used` on are spare. Their old records do no harm: they are older than any barrier.
    pages: Vec<Page>,
    used: usize,
}

/// The lanes of one access whose earlier partners are at one site.
pub struct Conflict {
    pub code: Code,
    pub earlier: Record,
    pub offset: usize,
    pub threads: Mask,
}

/// One instruction's accesses to one storage.
#[derive(Clone, Copy)]
pub struct Accesses<'a> {
    pub site: AccessId,
    pub kind: AccessKind,
    pub threads: &'a Mask,
    pub offsets: View<'a>,
    pub displacement: usize,
    pub bytes: usize,
    pub values: View<'a>,
}

pub struct Races {
    pub order: Ordering,
    ledgers: Vec<Ledger>,
    /// For the storages that have no records.
    screens: Vec<Option<Screen>>,
    /// A storage that has turned out to need closer scrutiny.
    pub wanted: Option<(usize, Scrutiny)>,
    /// By storage and granule: the threads that stored the same value there, and since when.
    agreeing: FxHashMap<(usize, usize), (u64, Mask)>,
    pub conflicts: Vec<Conflict>,
}

/// The records that an access must be compared with.
#[derive(Clone, Copy)]
struct Horizon {
    /// From here on, no barrier lies between.
    recent: Record,
    /// Below here, they are another workgroup's.
    foreign: Record,
}

impl Horizon {
    #[inline(always)]
    fn includes(self, record: Record, slot: usize) -> bool {
        (record >= self.recent) & (record.slot() != slot) | self.is_foreign(record)
    }

    /// The two records to keep after one more access of their kind.
    #[inline(always)]
    fn with(self, [last, other]: [Record; 2], own: Record) -> [Record; 2] {
        let displaces = self.includes(last, own.slot()) & !self.is_foreign(other);
        [own, if displaces { last } else { other }]
    }

    #[inline(always)]
    fn is_foreign(self, record: Record) -> bool {
        record.0.wrapping_sub(1) < self.foreign.0.saturating_sub(1)
    }
}

impl Races {
    pub fn new(job: &Job<'_>, scrutiny: &[Scrutiny]) -> Self {
        let (mut ledgers, mut screens) = (Vec::new(), Vec::new());
        for (&storage, &scrutiny) in job.layout.storages.iter().zip(scrutiny) {
            let screened = scrutiny == Scrutiny::Screened;
            let table = vec![0; if screened { 0 } else { storage.granules().div_ceil(PAGE) }];
            let remembered = scrutiny == Scrutiny::Dispatch;
            ledgers.push(Ledger { storage, remembered, table, pages: Vec::new(), used: 0 });
            screens.push((screened && storage.written).then(|| Screen::new(storage)));
        }
        let remembers = scrutiny.contains(&Scrutiny::Dispatch);
        Self {
            order: Ordering::new(job.wave_size, job.slots / job.wave_size, remembers),
            ledgers,
            screens,
            wanted: None,
            agreeing: FxHashMap::default(),
            conflicts: Vec::new(),
        }
    }

    /// Drops the workgroup's records, and notes a buffer whose records should have been kept.
    #[inline(always)]
    pub fn end_group(&mut self, isa: Isa, overlaps: &Overlaps) {
        self.agreeing.clear();
        for (index, (ledger, screen)) in self.ledgers.iter_mut().zip(&mut self.screens).enumerate()
        {
            let mut hand_over = |page, touched| {
                if overlaps.add(index, page, touched) {
                    self.wanted = Some((index, Scrutiny::Dispatch));
                }
            };
            if let Some(screen) = screen {
                screen.end_group(isa, hand_over);
            } else if ledger.storage.kind == StorageKind::Buffer && !ledger.remembered {
                for page in &mut ledger.pages[..std::mem::take(&mut ledger.used)] {
                    ledger.table[page.number] = 0;
                    hand_over(page.number, std::mem::take(&mut page.touched));
                }
            }
        }
    }

    /// Records the accesses, and leaves what they race with in [`Self::conflicts`].
    #[inline(always)]
    pub fn access(&mut self, isa: Isa, sources: &Sources, storage: usize, accesses: Accesses<'_>) {
        let Ledger { storage: Storage { kind, shift, .. }, remembered, .. } = self.ledgers[storage];
        let order = &self.order;
        let [since, sure_since] = match kind {
            StorageKind::Buffer => [order.buffer_barrier, order.full_barrier],
            StorageKind::Shared { .. } | StorageKind::Push => [order.barrier; 2],
        };
        let foreign = if remembered { order.group_start } else { 0 };
        let [recent, foreign] = [since, foreign].map(|time| Record::new(time, AccessId(0)));
        let kind = match accesses.kind {
            AccessKind::Write => WRITTEN,
            AccessKind::AtomicWrite => ATOMIC,
            AccessKind::Read | AccessKind::Poll | AccessKind::AtomicRead => READ,
        };
        for piece in 0..(accesses.bytes >> shift).max(1) {
            let piece =
                Accesses { displacement: accesses.displacement + (piece << shift), ..accesses };
            if let Some(screen) = &mut self.screens[storage] {
                if screen.access(isa, piece, kind, sure_since) {
                    self.wanted = Some((storage, Scrutiny::Workgroup));
                }
            } else {
                self.each_lane(sources, storage, piece, kind, Horizon { recent, foreign });
            }
        }
    }

    fn each_lane(
        &mut self,
        sources: &Sources,
        storage: usize,
        accesses: Accesses<'_>,
        kind: usize,
        horizon: Horizon,
    ) {
        let stamp = Record::new(self.order.now, accesses.site);
        let Storage { size, shift, .. } = self.ledgers[storage].storage;
        for (chunk, bits) in accesses.threads.chunks() {
            let (offsets, values) = (accesses.offsets.chunk(chunk), accesses.values.chunk(chunk));
            for at in Ones(bits.into()) {
                let (slot, offset) =
                    (chunk * CHUNK + at, offsets[at % CHUNK] as usize + accesses.displacement);
                if offset >= size {
                    continue;
                }
                let granule = offset >> shift;
                let page = self.ledgers[storage].page(granule / PAGE);
                page.touched[kind] |= 1 << (granule % PAGE);
                let cell = &mut page.cells[granule % PAGE];
                let (before, own) = (*cell, Record(stamp.0 | slot as u64));
                let meets = |records: [Record; 2]| {
                    horizon.includes(records[0], slot) | horizon.includes(records[1], slot)
                };
                let suspect = horizon.includes(before.write, slot)
                    | (kind != READ && meets(before.reads))
                    | (kind != ATOMIC && meets(before.atomics));
                match kind {
                    READ => cell.reads = horizon.with(before.reads, own),
                    ATOMIC => cell.atomics = horizon.with(before.atomics, own),
                    _ => (cell.write, cell.value) = (own, values[at % CHUNK]),
                }
                if suspect {
                    self.examine(
                        sources,
                        (storage, offset),
                        before,
                        own,
                        values[at % CHUNK],
                        horizon,
                    );
                }
            }
        }
    }

    #[inline(never)]
    fn examine(
        &mut self,
        sources: &Sources,
        place: (usize, usize),
        cell: Cell,
        own: Record,
        value: u32,
        horizon: Horizon,
    ) {
        use AccessKind::{AtomicRead, AtomicWrite, Poll, Read, Write};
        let kind = |record: Record| sources.access(record.site()).kind;
        let mut partners =
            [cell.atomics[0], cell.atomics[1], cell.write, cell.reads[0], cell.reads[1]];
        match (kind(own), kind(cell.write)) {
            (Write, Write) if value == cell.value && horizon.includes(cell.write, own.slot()) => {
                return self.agree(place, cell.write, own);
            }
            (Write | AtomicWrite, _) => {}
            (Read | Poll | AtomicRead, _) => {
                // A thread that stored the value that all stored may read it back.
                let agreed =
                    self.agreeing.get(&place).filter(|(since, _)| *since >= self.order.barrier);
                if agreed.is_some_and(|(_, threads)| threads.contains(own.slot())) {
                    return;
                }
                partners[3..].fill(Record::default());
            }
        }
        for earlier in partners.into_iter().filter(|&earlier| horizon.includes(earlier, own.slot()))
        {
            let code = match (kind(earlier), kind(own)) {
                (AtomicWrite, Poll) => return self.order.polled(own.slot()),
                (AtomicWrite | AtomicRead | Poll, AtomicWrite) | (AtomicWrite, AtomicRead) => {
                    continue;
                }
                _ if self.order.orders(earlier.time(), earlier.slot(), own.slot()) => continue,
                _ if (self.order.group_start..self.order.barrier).contains(&earlier.time()) => {
                    Code::NarrowBarrier
                }
                _ => Code::DataRace,
            };
            let same = |conflict: &&mut Conflict| {
                (conflict.code, conflict.earlier.site()) == (code, earlier.site())
            };
            match self.conflicts.iter_mut().find(same) {
                Some(conflict) => conflict.threads.insert(own.slot()),
                None => self.conflicts.push(Conflict {
                    code,
                    earlier,
                    offset: place.1,
                    threads: Mask::of([own.slot()]),
                }),
            }
        }
    }

    /// Two threads that store the same value do not race.
    fn agree(&mut self, place: (usize, usize), earlier: Record, own: Record) {
        let barrier = self.order.barrier;
        let (since, threads) = self.agreeing.entry(place).or_insert((barrier, Mask::EMPTY));
        if std::mem::replace(since, barrier) != barrier {
            *threads = Mask::EMPTY;
        }
        threads.insert(own.slot());
        if earlier.time() >= self.order.group_start {
            threads.insert(earlier.slot());
        }
    }
}

impl Ledger {
    #[inline(always)]
    fn page(&mut self, number: usize) -> &mut Page {
        if self.table[number] == 0 {
            self.open(number);
        }
        &mut self.pages[self.table[number] as usize - 1]
    }

    #[inline(never)]
    fn open(&mut self, number: usize) {
        if self.used == self.pages.len() {
            self.pages.push(Page { cells: [Cell::default(); PAGE], touched: [0; 3], number });
        }
        self.pages[self.used].number = number;
        self.used += 1;
        self.table[number] = self.used as u32;
    }
}

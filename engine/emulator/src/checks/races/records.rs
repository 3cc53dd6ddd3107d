//! The second stage of the race check, which judges each access.
//!
//! Each granule keeps a record of its last write, and of reads and atomics by two threads. That is slow,
//! so an allocation gets records only once a run has shown that it needs them.

use rustc_hash::FxHashMap;
use trace_format::Group;

use super::ordering::{Ordering, Relation};
use super::overlaps::{ATOMIC, Overlaps, PAGE, READ, Touched, WRITTEN};
use super::screen::Screen;
use crate::fill::is_glsl;
use crate::ir::{Exit, Inst};
use crate::job::Job;
use crate::lanes::{CHUNK, Isa, View};
use crate::layout::Usage;
use crate::mask::{Mask, Ones};
use crate::memory_model::{Class, Scope, Semantics};
use crate::sources::{AccessId, AccessKind, AccessSite, Sources};

/// How closely an allocation is watched.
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

    /// Its slot and its time.
    pub fn moment(self) -> (usize, u64) {
        (self.slot(), self.time())
    }

    pub fn slot(self) -> usize {
        self.0 as usize % (1 << Self::SLOT_BITS)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Record,
    /// The last, and one by another thread. That may also be another thread's store of the same `value`.
    reads: [Record; 2],
    atomics: [Record; 2],
    /// What `write` stored.
    value: u32,
    /// The last store of another value, which a reader may still see unless it is ordered.
    replaced: Record,
}

struct Page {
    cells: [Cell; PAGE],
    touched: Touched,
    /// Which page of its allocation it is.
    number: usize,
}

/// The records of one allocation.
struct Ledger {
    usage: Usage,
    /// Whether records outlive their workgroup.
    remembered: bool,
    /// The classes of its accesses.
    classes: [bool; 3],
    /// Whether it matters that data passes through it, even where a barrier orders that.
    may_be_stale: bool,
    /// For each page of the allocation, one more than its index in `pages`; 0 if it has none.
    table: Vec<u32>,
    /// Those from `used` on are spare. Their old records do no harm: they are older than any barrier.
    pages: Vec<Page>,
    used: usize,
}

/// What is wrong between two accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Race,
    /// Both are atomics, and one has too narrow a scope.
    NarrowAtomic,
    /// See [`Relation::Loose`].
    Loose,
    NotCoherent,
}

/// One lane's access, and an earlier one that it does not go with.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub fault: Fault,
    pub distance: Scope,
    pub earlier: Record,
    pub offset: usize,
    pub slot: usize,
}

/// One instruction's accesses to one allocation.
#[derive(Clone, Copy)]
pub struct Accesses<'a> {
    pub site: AccessId,
    pub threads: &'a Mask,
    pub offsets: View<'a>,
    /// The byte of the allocation that the offsets count from, and the end of their view.
    pub start: usize,
    pub end: usize,
    pub bytes: usize,
    pub values: View<'a>,
    /// Whether it is a plain store, of those values.
    pub is_store: bool,
}

pub struct Records {
    pub order: Ordering,
    ledgers: Vec<Ledger>,
    /// For the allocations that have no records.
    screens: Vec<Option<Screen>>,
    /// By allocation and granule: the threads that stored the same value there, and since when.
    agreeing: FxHashMap<(usize, usize), (u64, Mask)>,
    pub conflicts: Vec<Conflict>,
    wave_size: usize,
    /// The scope that holds all the threads of the dispatch.
    widest: Scope,
}

/// The records that an access must be compared with.
#[derive(Clone, Copy)]
struct Horizon {
    /// From here on, no barrier lies between.
    recent: Record,
    /// Below here, they are another workgroup's.
    foreign: Record,
    wave_size: usize,
}

impl Horizon {
    #[inline(always)]
    fn includes(self, record: Record, slot: usize) -> bool {
        (record >= self.recent) & (record.slot() != slot) | self.is_foreign(record)
    }

    /// The two records to keep after one more access of their kind: that one, and the one from
    /// farthest away, which is the least likely to be ordered.
    #[inline(always)]
    fn with(self, [last, other]: [Record; 2], own: Record) -> [Record; 2] {
        let distance = |record: Record| {
            let is_apart = record.slot() ^ own.slot() >= self.wave_size;
            let within = u8::from(self.includes(record, own.slot())) << u8::from(is_apart);
            if self.is_foreign(record) { 3 } else { within }
        };
        [own, if distance(last) >= distance(other) { last } else { other }]
    }

    #[inline(always)]
    fn is_foreign(self, record: Record) -> bool {
        record.0.wrapping_sub(1) < self.foreign.0.saturating_sub(1)
    }
}

impl Records {
    pub fn new(job: &Job<'_>, scrutiny: &[Scrutiny]) -> Self {
        let mut sites: Vec<Vec<AccessSite>> = vec![Vec::new(); scrutiny.len()];
        for (access, _) in job.plain.distinct_accesses().filter_map(Inst::access) {
            let site = AccessSite {
                location: None,
                path: Default::default(),
                ..job.sources.access(access.id)
            };
            for window in &job.layout.windows[access.memory] {
                let own = &mut sites[window.allocation];
                own.extend((!own.contains(&site)).then_some(site));
            }
        }
        // HLSL and WGSL promise that a barrier makes a workgroup's writes visible to it.
        let has_barrier =
            job.plain.blocks.iter().any(|block| matches!(block.exit, Exit::Barrier { .. }));
        let needs_coherence = has_barrier && is_glsl(job.dispatch);
        let (mut ledgers, mut screens, mut watched) = (Vec::new(), Vec::new(), [Scope::Thread; 3]);
        for ((&usage, &scrutiny), sites) in job.layout.usage.iter().zip(scrutiny).zip(sites) {
            let (usage, screened) = (usage.for_races(), scrutiny == Scrutiny::Screened);
            let table = vec![0; if screened { 0 } else { usage.granules().div_ceil(PAGE) }];
            let remembered = scrutiny == Scrutiny::Dispatch;
            let classes = Class::ALL.map(|class| sites.iter().any(|site| site.class == class));
            let may_be_stale = needs_coherence
                && usage.is_buffer()
                && sites.iter().any(|site| site.kind != AccessKind::Write)
                && sites.iter().any(|site| site.coherence < Scope::Workgroup);
            for (scope, _) in watched.iter_mut().zip(classes).filter(|&(_, has)| has && !screened) {
                *scope = if remembered { Scope::Device } else { Scope::Workgroup.max(*scope) };
            }
            let pages = Vec::new();
            ledgers.push(Ledger {
                usage,
                remembered,
                classes,
                may_be_stale,
                table,
                pages,
                used: 0,
            });
            screens.push((screened && usage.written).then(|| Screen::new(usage, job)));
        }
        Self {
            order: Ordering::new(job, watched),
            ledgers,
            screens,
            agreeing: FxHashMap::default(),
            conflicts: Vec::new(),
            wave_size: job.wave_size,
            widest: if job.group_count > 1 { Scope::Device } else { Scope::Workgroup },
        }
    }

    pub fn begin_group(&mut self, job: &Job<'_>, group: Group) {
        self.order.begin_group(group);
        self.screens.iter_mut().flatten().for_each(|screen| screen.next_phase(job, &job.everyone));
    }

    /// The threads are whole workgroups.
    pub fn barrier(&mut self, job: &Job<'_>, threads: &Mask, semantics: Semantics) {
        let orders = self.order.barrier(threads, &job.everyone, semantics);
        for (ledger, screen) in self.ledgers.iter().zip(&mut self.screens) {
            // No barrier orders the members of a bundle, which meet in buffers.
            let stays = ledger.may_be_stale || (job.is_bundled() && ledger.usage.is_buffer());
            if let Some(screen) = screen
                && !stays
                && ledger.classes.iter().zip(orders).all(|(has, orders)| orders || !has)
            {
                screen.next_phase(job, threads);
            }
        }
    }

    /// Drops the workgroup's records, and returns a buffer whose records should have been kept.
    #[inline(always)]
    pub fn end_group(&mut self, isa: Isa, overlaps: &Overlaps) -> Option<usize> {
        let mut contested = None;
        self.agreeing.clear();
        for (index, (ledger, screen)) in self.ledgers.iter_mut().zip(&mut self.screens).enumerate()
        {
            let mut hand_over = |page, touched| {
                if overlaps.add(index, page, touched) {
                    contested = Some(index);
                }
            };
            if let Some(screen) = screen {
                screen.end_group(isa, hand_over);
            } else if ledger.usage.is_buffer() && !ledger.remembered {
                for page in &mut ledger.pages[..std::mem::take(&mut ledger.used)] {
                    ledger.table[page.number] = 0;
                    hand_over(page.number, std::mem::take(&mut page.touched));
                }
            }
        }
        contested
    }

    /// Records the accesses, and leaves what they race with in [`Self::conflicts`]. True if they may
    /// race, and their allocation has no records to judge that.
    #[inline(always)]
    pub fn access(
        &mut self,
        isa: Isa,
        sources: &Sources,
        allocation: usize,
        accesses: Accesses<'_>,
    ) -> bool {
        let site = sources.access(accesses.site);
        let (shift, mut is_suspect) = (self.ledgers[allocation].usage.shift, false);
        self.order.is_open[site.class as usize] = true;
        let sharers = if site.class == Class::Shared { Scope::Workgroup } else { self.widest };
        let kind = match site.kind {
            AccessKind::AtomicWrite if site.coherence >= sharers => ATOMIC,
            AccessKind::Write | AccessKind::AtomicWrite => WRITTEN,
            AccessKind::Read | AccessKind::Poll | AccessKind::AtomicRead => READ,
        };
        for piece in 0..(accesses.bytes >> shift).max(1) {
            let piece = Accesses { start: accesses.start + (piece << shift), ..accesses };
            if let Some(screen) = &mut self.screens[allocation] {
                is_suspect |= screen.access(isa, piece, kind);
            } else {
                self.each_lane(
                    sources,
                    allocation,
                    piece,
                    kind,
                    self.horizon(allocation, site.class),
                );
            }
        }
        is_suspect
    }

    fn horizon(&self, allocation: usize, class: Class) -> Horizon {
        let (Ledger { remembered, classes, may_be_stale, .. }, order) =
            (&self.ledgers[allocation], &self.order);
        let since = match classes {
            _ if *may_be_stale => order.group_start,
            [_, true, true] => {
                order.floors[Class::Buffer as usize].min(order.floors[Class::Image as usize])
            }
            _ => order.floors[class as usize],
        };
        let foreign = if *remembered { order.group_start } else { 0 };
        let [recent, foreign] = [since, foreign].map(|time| Record::new(time, AccessId(0)));
        Horizon { recent, foreign, wave_size: self.wave_size }
    }

    #[inline(never)]
    fn each_lane(
        &mut self,
        sources: &Sources,
        allocation: usize,
        accesses: Accesses<'_>,
        kind: usize,
        horizon: Horizon,
    ) {
        let stamp = Record::new(self.order.now, accesses.site);
        let shift = self.ledgers[allocation].usage.shift;
        for (chunk, bits) in accesses.threads.chunks() {
            let (offsets, values) = (accesses.offsets.chunk(chunk), accesses.values.chunk(chunk));
            for at in Ones(bits.into()) {
                let (slot, offset) =
                    (chunk * CHUNK + at, offsets[at % CHUNK] as usize + accesses.start);
                if offset >= accesses.end {
                    continue;
                }
                let granule = offset >> shift;
                let page = self.ledgers[allocation].page(granule / PAGE);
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
                    // What came before this write is judged against it, and needs no record after it.
                    _ if accesses.is_store => {
                        let value = values[at % CHUNK];
                        let replaced =
                            if before.value == value { before.replaced } else { before.write };
                        *cell = Cell { write: own, value, replaced, ..Cell::default() }
                    }
                    _ => cell.write = own,
                }
                if suspect {
                    self.examine(
                        sources,
                        (allocation, offset),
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
        let (site, slot) = (sources.access(own.site()), own.slot());
        let is_store = |record: &Record| sources.access(record.site()).kind == AccessKind::Write;
        let mut partners =
            [cell.atomics[0], cell.atomics[1], cell.write, cell.reads[0], cell.reads[1]];
        if !site.kind.writes() {
            // A thread that stored the value that all stored may read it back.
            let agreed =
                self.agreeing.get(&place).filter(|(since, _)| *since >= self.order.barrier);
            if agreed.is_some_and(|(_, threads)| threads.contains(slot)) {
                return;
            }
            partners[3..].fill(Record::default());
        } else if (site.kind, value) == (AccessKind::Write, cell.value) && is_store(&cell.write) {
            let mut rival = Some(cell.write).filter(|&write| horizon.includes(write, slot));
            if let Some(rival) = rival {
                let mut relation = || self.order.relation(site.class, cell.replaced.moment(), slot);
                if !horizon.includes(cell.replaced, slot) || relation() != Relation::Unordered {
                    self.agree(place, rival, own);
                }
                partners[2..].fill(Record::default());
            }
            for kept in
                partners[3..].iter_mut().filter(|it| horizon.includes(**it, slot) && is_store(it))
            {
                rival = Some(std::mem::take(kept));
            }
            // This thread may go on to store another value.
            let ledger = &mut self.ledgers[place.0];
            let granule = place.1 >> ledger.usage.shift;
            ledger.page(granule / PAGE).cells[granule % PAGE].reads[1] = rival.unwrap_or_default();
        }
        // The atomics at one address have one order. The workgroup that comes last may reset a counter.
        let last = cell.atomics[0];
        if horizon.is_foreign(cell.atomics[1])
            && last.time() >= self.order.group_start
            && self.order.relation(site.class, last.moment(), slot) != Relation::Unordered
        {
            partners[1] = Record::default();
        }
        let may_be_stale = self.ledgers[place.0].may_be_stale;
        for earlier in partners.into_iter().filter(|&earlier| horizon.includes(earlier, slot)) {
            let (first, distance) =
                (sources.access(earlier.site()), self.order.distance(earlier.moment(), slot));
            let is_atomic =
                |site: AccessSite| !matches!(site.kind, AccessKind::Read | AccessKind::Write);
            let are_atomic = is_atomic(first) && is_atomic(site);
            let are_coherent = first.coherence.min(site.coherence) >= distance;
            if are_atomic && are_coherent {
                continue;
            }
            let is_stale = first.kind.writes() && !are_coherent && site.class != Class::Shared;
            let fault = match self.order.relation(first.class, earlier.moment(), slot) {
                Relation::Unordered if are_atomic => Fault::NarrowAtomic,
                Relation::Unordered => Fault::Race,
                _ if is_stale && distance == Scope::Device => Fault::NotCoherent,
                Relation::Loose => Fault::Loose,
                Relation::Ordered if is_stale && may_be_stale && site.kind != AccessKind::Write => {
                    Fault::NotCoherent
                }
                Relation::Ordered => continue,
            };
            self.conflicts.push(Conflict { fault, distance, earlier, offset: place.1, slot });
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

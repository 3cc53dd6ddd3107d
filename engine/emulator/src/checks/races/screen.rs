//! The quick first stage of the race check. It only notices that two threads have touched one granule
//! between two barriers in ways that could race. It never misses that; [`super::records`] judges it.

use std::hint::black_box;

use super::overlaps::{ATOMIC, PAGE, READ, Touched, WRITTEN};
use super::records::Accesses;
use crate::job::Job;
use crate::lanes::{Bytes, CHUNK, Chunk, Isa, by_lane, run_start};
use crate::layout::Usage;
use crate::mask::{Mask, Ones};

/// A granule's *mark* holds, from the lowest bit: the three kinds of access in its phase, whether
/// several threads made them, the kinds in the whole workgroup, the first thread's slot, the phase.
const KINDS: u32 = 7;
const SEVERAL: u32 = 1 << 3;
const EVER_SHIFT: usize = 4;
const EVER: u32 = 7 << EVER_SHIFT;
const SLOT_SHIFT: u32 = 7;
const PHASE_SHIFT: u32 = 17;

const NEXT_LANES: Chunk = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0];

type Mark = [u8; 4];

pub struct Screen {
    usage: Usage,
    /// For groupshared memory, one for each granule. For a buffer, a page for each in `opened`.
    marks: Vec<Mark>,
    /// For each page of a buffer, the end of its marks; 0 if it has none.
    table: Vec<u32>,
    opened: Vec<usize>,
    /// The number of the latest phase. None has 0.
    phase: u32,
    /// For each thread, its phase and its slot as a mark has them.
    owners: Vec<Chunk>,
    /// The bits of a slot that tell rivals apart. Without the checks, only the members of a bundle are rivals.
    rivalry: u32,
    /// Whether there was an access since all threads began a phase.
    is_used: bool,
}

/// The mark after one more access. `own` has its phase and slot.
#[inline(always)]
fn after(mark: u32, own: u32, kind: usize) -> u32 {
    let difference = mark ^ own;
    let again = if difference >> SLOT_SHIFT == 0 { mark } else { mark | SEVERAL };
    let base = if difference >> PHASE_SHIFT == 0 { again } else { own | mark & EVER };
    base | (1 | 1 << EVER_SHIFT) << kind
}

/// 1 if several threads did more than only read, or only use atomics.
#[inline(always)]
fn suspicion(mark: u32) -> u32 {
    const HARMLESS: u32 = 0xff | 1 << (SEVERAL | 1 << READ) | 1 << (SEVERAL | 1 << ATOMIC);
    !HARMLESS >> (mark & 0xf) & 1
}

impl Screen {
    pub fn new(usage: Usage, job: &Job<'_>) -> Self {
        let (granules, pages) = match usage.is_buffer() {
            true => (0, usage.granules().div_ceil(PAGE)),
            false => (usage.granules() + CHUNK, 0),
        };
        let (marks, table) = (vec![[0; 4]; granules], vec![0; pages]);
        let owners = vec![[0; CHUNK]; job.slots / CHUNK];
        let rivalry = if job.options.checks { u32::MAX } else { !(job.stride as u32 - 1) };
        Self { usage, marks, table, opened: Vec::new(), phase: 0, owners, rivalry, is_used: true }
    }

    /// Marks the granules at the offsets. True if they may race.
    #[inline(always)]
    pub fn access(&mut self, isa: Isa, accesses: Accesses<'_>, kind: usize) -> bool {
        self.is_used = true;
        let Some(room) = accesses.end.checked_sub(accesses.start) else { return false };
        let (skip, shift) = (accesses.start as u32, self.usage.shift);
        let mut is_suspect = false;
        for (chunk, bits) in accesses.threads.chunks() {
            let offsets = accesses.offsets.chunk(chunk);
            let bits = bits & isa.nonzero(&by_lane(|at| (offsets[at] < room as u32).into()));
            let granules = by_lane(|at| offsets[at].wrapping_add(skip) >> shift);
            let own = self.owners[chunk];
            is_suspect |= match self.mark(isa, &granules, bits, &own, kind) {
                Some(0) => false,
                Some(lanes) if accesses.is_store && self.rivalry == u32::MAX => {
                    !self.agree(&accesses, chunk, lanes)
                }
                _ => true,
            };
        }
        is_suspect
    }

    /// Whether these lanes of a store have met nothing but lower lanes of it that store the same value.
    /// That is no race. Their marks stay suspect, so any further access there in this phase is.
    #[inline(never)]
    fn agree(&mut self, accesses: &Accesses<'_>, chunk: usize, lanes: u16) -> bool {
        let Accesses { threads, offsets, values, start, .. } = *accesses;
        let (own_offsets, own_values) = (offsets.chunk(chunk), values.chunk(chunk));
        let mut all = true;
        for at in Ones(lanes.into()) {
            let (offset, value) = (own_offsets[at % CHUNK], own_values[at % CHUNK]);
            let place = self.place((start as u32 + offset) >> self.usage.shift);
            let mark = u32::from_le_bytes(self.marks[place]);
            let first = ((mark % (1 << PHASE_SHIFT)) >> SLOT_SHIFT) as usize;
            all &= (mark & KINDS == 1 << WRITTEN)
                & (first < chunk * CHUNK + at)
                & threads.contains(first)
                & (offsets.at(first) == offset)
                & (values.at(first) == value);
        }
        all
    }

    /// Hands over what the workgroup did to each page of a buffer, and forgets it.
    #[inline(always)]
    pub fn end_group(&mut self, isa: Isa, mut take: impl FnMut(usize, Touched)) {
        for (number, page) in self.opened.drain(..).zip(self.marks.as_chunks_mut::<PAGE>().0) {
            let mut touched = [0; 3];
            for (part, marks) in page.as_chunks::<CHUNK>().0.iter().enumerate() {
                for kind in [READ, WRITTEN, ATOMIC] {
                    let ever =
                        by_lane(|at| u32::from_le_bytes(marks[at]) & 1 << (EVER_SHIFT + kind));
                    touched[kind] |= u64::from(isa.nonzero(&ever)) << (part * CHUNK);
                }
            }
            (*page, self.table[number]) = ([[0; 4]; PAGE], 0);
            take(number, touched);
        }
    }

    /// All that these threads have done is ordered for them.
    #[inline(always)]
    pub fn next_phase(&mut self, job: &Job<'_>, threads: &Mask) {
        if self.is_used {
            job.isa.run(
                #[inline(always)]
                |isa| self.renumber(isa, threads, *threads == job.everyone),
            );
        }
    }

    #[inline(always)]
    fn renumber(&mut self, isa: Isa, threads: &Mask, are_all: bool) {
        if (self.phase + 1) >> (u32::BITS - PHASE_SHIFT) != 0 {
            // The others still need their marks.
            if !are_all {
                return;
            }
            self.phase = 0;
            for mark in &mut self.marks {
                *mark = (u32::from_le_bytes(*mark) & EVER).to_le_bytes();
            }
        }
        (self.phase, self.is_used) = (self.phase + 1, !are_all);
        for (chunk, owners) in self.owners.iter_mut().enumerate() {
            let own = by_lane(|at| {
                self.phase << PHASE_SHIFT
                    | ((chunk * CHUNK + at) as u32 & self.rivalry) << SLOT_SHIFT
            });
            *owners = if are_all { own } else { isa.blend(threads.chunk(chunk), &own, owners) };
        }
    }

    /// Returns the lanes that leave a suspect mark. None if there are too many marks to reach.
    #[inline(always)]
    fn mark(
        &mut self,
        isa: Isa,
        granules: &Chunk,
        bits: u16,
        own: &Chunk,
        kind: usize,
    ) -> Option<u16> {
        if bits == 0 {
            return Some(0);
        } else if let Some(first @ 0..) = run_start::<1>(isa, granules, bits)
            && (self.table.is_empty() || first as usize % PAGE <= PAGE - CHUNK)
        {
            let place = self.place(first as u32);
            let marks = self.marks[place..].first_chunk_mut::<CHUNK>()?;
            let old = by_lane(|at| u32::from_le_bytes(marks[at]));
            let new = by_lane(|at| after(old[at], own[at % CHUNK], kind));
            let kept = isa.blend(bits, &new, &old);
            marks.iter_mut().zip(kept).for_each(|(mark, bits)| *mark = bits.to_le_bytes());
            return Some(isa.nonzero(&by_lane(|at| suspicion(new[at]))) & bits);
        }
        // Lanes that read one granule leave its mark together.
        let (mut bits, mut suspect) = (bits, 0);
        while kind != WRITTEN && bits != 0 {
            let lane = bits.trailing_zeros() as usize % CHUNK;
            let alike = bits & !isa.nonzero(&by_lane(|at| granules[at] ^ granules[lane]));
            if alike.is_power_of_two() {
                break;
            }
            let place = self.place(granules[lane]);
            let are_rivals =
                own[lane] != own[(u16::BITS - 1 - alike.leading_zeros()) as usize % CHUNK];
            let several = if are_rivals { SEVERAL } else { 0 };
            let new = after(u32::from_le_bytes(self.marks[place]), own[lane], kind) | several;
            self.marks[place] = new.to_le_bytes();
            (bits, suspect) = (bits & !alike, suspect | (alike * suspicion(new) as u16));
        }
        if bits == 0 {
            return Some(suspect);
        }
        // Otherwise the compiler takes both vectors apart, and puts them together lane by lane.
        let (granules, own) = (*granules, *own);
        let others = isa.run(
            #[inline(always)]
            |isa| self.mark_apart(isa, black_box(&granules), bits, black_box(&own), kind),
        );
        Some(suspect | others?)
    }

    #[inline(always)]
    fn mark_apart(
        &mut self,
        isa: Isa,
        granules: &Chunk,
        mut bits: u16,
        own: &Chunk,
        kind: usize,
    ) -> Option<u16> {
        let next = isa.permute(granules, black_box(&NEXT_LANES));
        let rises = isa.nonzero(&by_lane(|at| (granules[at] < next[at]).into())) == u16::MAX >> 1;
        let is_paged = !self.table.is_empty();
        let pages = by_lane(|at| if is_paged { granules[at] / PAGE as u32 } else { 0 });
        let mut suspect = 0;
        if rises && pages[CHUNK - 1] - pages[0] < 3 {
            // No two lanes meet, so all those of a page can go at once.
            while bits != 0 {
                let lane = bits.trailing_zeros() as usize % CHUNK;
                let these = bits & !isa.nonzero(&by_lane(|at| pages[at] ^ pages[lane]));
                let moved = (self.place(granules[lane]) as u32).wrapping_sub(granules[lane]);
                let offsets = by_lane(|at| granules[at].wrapping_add(moved) << 2);
                let marks = Bytes::writable(self.marks.as_flattened_mut());
                let old = marks.gather_words(isa, &offsets, these)?;
                let new = by_lane(|at| after(old[at], own[at % CHUNK], kind));
                marks.scatter_words(isa, &offsets, these, &new);
                suspect |= isa.nonzero(&by_lane(|at| suspicion(new[at]))) & these;
                bits &= !these;
            }
        }
        for at in Ones(bits.into()) {
            let place = self.place(granules[at % CHUNK]);
            let mark = &mut self.marks[place];
            let new = after(u32::from_le_bytes(*mark), own[at % CHUNK], kind);
            *mark = new.to_le_bytes();
            suspect |= (suspicion(new) as u16) << at;
        }
        Some(suspect)
    }

    /// The index of a granule's mark.
    #[inline(always)]
    fn place(&mut self, granule: u32) -> usize {
        let (number, within) = (granule as usize / PAGE, granule as usize % PAGE);
        let Some(end) = self.table.get_mut(number) else { return granule as usize };
        if *end == 0 {
            self.opened.push(number);
            *end = (self.opened.len() * PAGE) as u32;
            if self.marks.len() < *end as usize {
                self.marks.resize(*end as usize, [0; 4]);
            }
        }
        *end as usize - PAGE + within
    }
}

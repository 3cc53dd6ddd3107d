//! One machine's allocations, with a shadow for each granule that may hold an undefined value.
//!
//! Groupshared memory is seldom written whole, and its shadows would double the cost of each access. So
//! it begins *marked*: each unwritten granule holds [`MARK`], and there are no shadows. Whatever would
//! load a mark, store one or store an undefined value first turns the marks into zeros and shadows.

use std::ops::Range;

use trace_format::{Allocation, Initial};

use crate::lanes::{Bytes, Holes, Isa, MARK, SharedBytes, View};
use crate::layout::{Layout, Usage};
use crate::mask::Mask;
use crate::sources::{INHERITED, UNWRITTEN};

/// The zeros after groupshared memory and after shadows, by which whole vectors can be loaded near the end.
const PADDING: usize = 512;

pub struct Memory<'a> {
    pub areas: Vec<Area<'a>>,
}

pub struct Area<'a> {
    allocation: &'a Allocation,
    pub usage: Usage,
    /// The bytes that all machines see, unless it is groupshared memory.
    common: Option<SharedBytes<'a>>,
    own: Vec<u8>,
    /// Four bytes for each granule; empty until an undefined value comes.
    shadows: Vec<u8>,
    /// False if all its shadows are known to be 0.
    pub tainted: bool,
    pub is_marked: bool,
    /// Whether a shadow was written since the last barrier.
    stirred: bool,
}

impl<'a> Memory<'a> {
    pub fn new(layout: &'a Layout, common: &[SharedBytes<'a>]) -> Self {
        let area = |(index, allocation): (usize, &'a Allocation)| {
            let (common, usage) = (common.get(index).copied(), layout.usage[index]);
            let own = vec![0; if common.is_some() { 0 } else { usage.size + PADDING }];
            let shadows = Vec::new();
            let mut area = Area {
                allocation,
                usage,
                common,
                own,
                shadows,
                tainted: false,
                is_marked: false,
                stirred: false,
            };
            allocation.undefined.iter().for_each(|range| area.inherit(range));
            area
        };
        Self { areas: layout.table.allocations().iter().enumerate().map(area).collect() }
    }

    pub fn begin_group(&mut self) {
        for area in self.areas.iter_mut().filter(|area| area.common.is_none()) {
            let initialized = area.allocation.initial == Initial::Zeroed;
            area.is_marked = !initialized && area.usage.shift > 0;
            if area.is_marked {
                area.own.as_chunks_mut().0[..area.usage.size.div_ceil(4)].fill(MARK.to_le_bytes());
                (area.tainted, area.stirred) = (false, false);
                continue;
            }
            area.own.fill(0);
            if !initialized || area.tainted {
                let shadow = if initialized { 0 } else { UNWRITTEN };
                area.shadows();
                area.shadows.as_chunks_mut().0[..area.usage.granules()].fill(shadow.to_le_bytes());
            }
            (area.tainted, area.stirred) = (!initialized, false);
        }
    }

    /// At a barrier: groupshared memory that is all defined by now needs its shadows read no more.
    pub fn settle(&mut self) {
        for area in self.areas.iter_mut().filter(|area| area.common.is_none()) {
            if std::mem::take(&mut area.stirred) {
                let any = |bytes: &[u8]| bytes.iter().fold(0, |any, byte| any | byte) != 0;
                area.tainted = area.shadows.rchunks(256).any(any);
            }
        }
    }

    pub fn has_undefined_outputs(&self) -> bool {
        self.areas.iter().any(|area| area.common.is_some() && area.usage.written && area.tainted)
    }

    pub fn undefined_ranges(&self) -> Vec<Vec<Range<u32>>> {
        let ranges = |area: &Area<'_>| {
            if !area.usage.written {
                return area.allocation.undefined.clone();
            }
            let mut ranges: Vec<Range<u32>> = Vec::new();
            let shadows = (0u32..).zip(area.shadows.as_chunks().0);
            for (granule, _) in
                shadows.filter(|&(_, &shadow)| u32::from_le_bytes(shadow) >= UNWRITTEN)
            {
                let Usage { shift, size, .. } = area.usage;
                let (start, end) = (granule << shift, ((granule + 1) << shift).min(size as u32));
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => ranges.push(start..end),
                }
            }
            ranges
        };
        self.areas.iter().map(ranges).collect()
    }
}

impl Area<'_> {
    #[inline(always)]
    pub fn readable(&self) -> Bytes<'_> {
        self.common.map_or(Bytes::read_only(&self.own), SharedBytes::bytes)
    }

    #[inline(always)]
    pub fn holes(&self) -> Holes<'_> {
        match (self.is_marked, self.tainted) {
            (true, _) => Holes::Marked(self.usage.shift),
            (false, true) => Holes::Shadowed(self.usage.shift, Bytes::read_only(&self.shadows)),
            (false, false) => Holes::None,
        }
    }

    /// What an unwritten scalar of this size holds while the area is marked, if it is one granule.
    #[inline(always)]
    pub fn mark(&self, bytes: usize) -> Option<u32> {
        (bytes == 1 << self.usage.shift).then(|| MARK >> (32 - 8 * bytes))
    }

    #[inline(always)]
    pub fn unmark(&mut self) {
        #[inline(never)]
        fn replace<const N: usize>(own: &mut [u8], shadows: &mut [u8], granules: usize) {
            let mark: [u8; N] = std::array::from_fn(|at| MARK.to_le_bytes()[at]);
            let own = &mut own.as_chunks_mut::<N>().0[..granules];
            for (bytes, shadow) in own.iter_mut().zip(shadows.as_chunks_mut().0) {
                *shadow = if *bytes == mark { UNWRITTEN } else { 0 }.to_le_bytes();
                *bytes = if *bytes == mark { [0; N] } else { *bytes };
            }
        }
        if std::mem::take(&mut self.is_marked) {
            self.taint();
            let replace = if self.usage.shift == 2 { replace::<4> } else { replace::<2> };
            replace(&mut self.own, &mut self.shadows, self.usage.granules());
        }
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Bytes<'_> {
        self.common.map_or(Bytes::writable(&mut self.own), SharedBytes::bytes)
    }

    /// The shadows, at the same offsets as the bytes if a granule has four.
    #[inline(always)]
    pub fn shadows(&mut self) -> Bytes<'_> {
        if self.shadows.is_empty() {
            self.shadows = vec![0; self.usage.granules() * 4 + PADDING];
        }
        Bytes::writable(&mut self.shadows)
    }

    /// Where the shadows of some bytes lie, and how far an offset is shifted left to reach its own.
    /// None unless a scalar of `bytes` has one shadow, whose offset fits in a word.
    #[inline(always)]
    pub fn shadow_room(&self, bytes: usize, room: &Range<usize>) -> Option<(u32, Range<usize>)> {
        let scale = 2u32.checked_sub(self.usage.shift)?;
        let is_whole = bytes << scale == 4 && room.start.is_multiple_of(bytes);
        (scale == 0 || (is_whole && room.end < 1 << 29))
            .then(|| (scale, room.start << scale..room.end << scale))
    }

    /// The shadows, to store some that may not be 0.
    #[inline(always)]
    pub fn taint(&mut self) -> Bytes<'_> {
        (self.tainted, self.stirred) = (true, true);
        self.shadows()
    }

    /// Whether each lane has a word at its offset in `room` that is known to be defined.
    #[inline(always)]
    pub fn has_defined_words(
        &mut self,
        isa: Isa,
        room: &Range<usize>,
        offsets: View<'_>,
        mask: &Mask,
    ) -> bool {
        self.unmark();
        let mut all = self.usage.shift == 2;
        let tainted = self.tainted;
        let words = if tainted { self.shadows() } else { self.bytes() }.part(room);
        for (chunk, bits) in mask.chunks() {
            all &= match tainted {
                true => (words.gather_words(isa, offsets.chunk(chunk), bits))
                    .is_some_and(|shadows| isa.nonzero(&shadows) & bits == 0),
                false => words.has_words(isa, offsets.chunk(chunk), bits),
            };
        }
        all
    }

    /// The bits and the shadow of a scalar that lies within the allocation.
    #[inline(always)]
    pub fn read(&mut self, offset: usize, bytes: usize) -> (u64, u32) {
        let mut bits = self.bytes().read(offset, bytes).unwrap_or(0);
        if self.is_marked && self.mark(bytes).is_none_or(|mark| bits == mark.into()) {
            self.unmark();
            bits = self.bytes().read(offset, bytes).unwrap_or(0);
        }
        if !self.tainted {
            return (bits, 0);
        }
        let (granules, shadows) = (self.granules(offset, bytes), self.shadows());
        (
            bits,
            granules.filter_map(|granule| shadows.read(granule * 4, 4)).max().unwrap_or(0) as u32,
        )
    }

    pub fn write(&mut self, offset: usize, bytes: usize, bits: u64, shadow: u32) {
        let is_mark = |mark| (bits as u32) << (32 - 8 * bytes) == mark << (32 - 8 * bytes);
        if self.is_marked && (shadow != 0 || self.mark(bytes).is_none_or(is_mark)) {
            self.unmark();
        }
        self.bytes().write(offset, bytes, bits);
        if self.tainted || shadow != 0 {
            self.shade(offset, bytes, shadow);
        }
    }

    /// Marks bytes that an earlier dispatch left undefined.
    fn inherit(&mut self, range: &Range<u32>) {
        let range = range.start as usize..self.usage.size.min(range.end as usize);
        if !range.is_empty() {
            self.shade(range.start, range.len(), INHERITED);
        }
    }

    fn shade(&mut self, offset: usize, bytes: usize, shadow: u32) {
        let (granules, shadows) = (self.granules(offset, bytes), self.taint());
        granules.for_each(|granule| shadows.write(granule * 4, 4, shadow.into()));
    }

    fn granules(&self, offset: usize, bytes: usize) -> Range<usize> {
        offset >> self.usage.shift..((offset + bytes - 1) >> self.usage.shift) + 1
    }
}

//! One machine's storages, with a shadow for each granule that may hold an undefined value.

use std::ops::Range;

use crate::lanes::{Bytes, Isa, View};
use crate::layout::{Layout, Storage, StorageKind};
use crate::mask::Mask;
use crate::sources::UNWRITTEN;

pub struct Memory<'a> {
    pub areas: Vec<Area<'a>>,
}

pub struct Area<'a> {
    pub storage: Storage,
    /// The bytes that all machines see, unless it is groupshared memory.
    common: Option<Bytes<'a>>,
    own: Vec<u8>,
    /// Four bytes for each granule; empty until an undefined value comes.
    shadows: Vec<u8>,
    /// False if all its shadows are known to be 0.
    pub tainted: bool,
    /// Whether a shadow was written since the last barrier.
    stirred: bool,
}

impl<'a> Memory<'a> {
    pub fn new(layout: &Layout, common: &[Bytes<'a>]) -> Self {
        let area = |(index, &storage): (usize, &Storage)| {
            let common = common.get(index).copied();
            let own = vec![0; if common.is_some() { 0 } else { storage.size }];
            Area { storage, common, own, shadows: Vec::new(), tainted: false, stirred: false }
        };
        Self { areas: layout.storages.iter().enumerate().map(area).collect() }
    }

    pub fn begin_group(&mut self) {
        for area in &mut self.areas {
            let StorageKind::Shared { initialized } = area.storage.kind else { continue };
            area.own.fill(0);
            if !initialized || area.tainted {
                let shadow = if initialized { 0 } else { UNWRITTEN };
                area.shadows();
                area.shadows.as_chunks_mut().0.fill(shadow.to_le_bytes());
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
        self.areas.iter().any(|area| area.common.is_some() && area.tainted)
    }

    pub fn undefined_ranges(&self) -> Vec<Vec<Range<u32>>> {
        let ranges = |area: &Area<'_>| {
            let mut ranges: Vec<Range<u32>> = Vec::new();
            let shadows = (0u32..).zip(area.shadows.as_chunks().0);
            for (granule, _) in
                shadows.filter(|&(_, &shadow)| u32::from_le_bytes(shadow) >= UNWRITTEN)
            {
                let (start, end) =
                    (granule << area.storage.shift, (granule + 1) << area.storage.shift);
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
    pub fn bytes(&mut self) -> Bytes<'_> {
        self.common.unwrap_or(Bytes::writable(&mut self.own))
    }

    /// The shadows, at the same offsets as the bytes if a granule has four.
    #[inline(always)]
    pub fn shadows(&mut self) -> Bytes<'_> {
        if self.shadows.is_empty() {
            self.shadows = vec![0; self.storage.granules() * 4];
        }
        Bytes::writable(&mut self.shadows)
    }

    /// The shadows, to store some that may not be 0.
    #[inline(always)]
    pub fn taint(&mut self) -> Bytes<'_> {
        (self.tainted, self.stirred) = (true, true);
        self.shadows()
    }

    /// Whether each lane has a word within the bounds, `skip` past its offset, that is known to be defined.
    #[inline(always)]
    pub fn has_defined_words(
        &mut self,
        isa: Isa,
        skip: usize,
        offsets: View<'_>,
        mask: &Mask,
    ) -> bool {
        let mut all = self.storage.shift == 2;
        let tainted = self.tainted;
        let words = if tainted { self.shadows() } else { self.bytes() }.skip(skip);
        for (chunk, bits) in mask.chunks() {
            all &= match tainted {
                true => (words.gather_words(isa, offsets.chunk(chunk), bits))
                    .is_some_and(|shadows| isa.nonzero(&shadows) & bits == 0),
                false => words.has_words(isa, offsets.chunk(chunk), bits),
            };
        }
        all
    }

    /// The bits and the shadow of a scalar; none if it is out of bounds.
    pub fn read(&mut self, offset: usize, bytes: usize) -> Option<(u64, u32)> {
        let bits = self.bytes().read(offset, bytes)?;
        if !self.tainted {
            return Some((bits, 0));
        }
        let (granules, shadows) = (self.granules(offset, bytes), self.shadows());
        Some((
            bits,
            granules.filter_map(|granule| shadows.read(granule * 4, 4)).max().unwrap_or(0) as u32,
        ))
    }

    /// False if it is out of bounds.
    pub fn write(&mut self, offset: usize, bytes: usize, bits: u64, shadow: u32) -> bool {
        if offset + bytes > self.storage.size {
            return false;
        }
        self.bytes().write(offset, bytes, bits);
        if self.tainted || shadow != 0 {
            let (granules, shadows) = (self.granules(offset, bytes), self.taint());
            granules.for_each(|granule| shadows.write(granule * 4, 4, shadow.into()));
        }
        true
    }

    fn granules(&self, offset: usize, bytes: usize) -> Range<usize> {
        offset >> self.storage.shift..((offset + bytes - 1) >> self.storage.shift) + 1
    }
}

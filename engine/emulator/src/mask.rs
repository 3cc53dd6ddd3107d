//! Sets of the lanes of a whole workgroup. Wave `w` has the *slots* from `w * wave_size` on.

use trace_format::{LaneMask, MAX_GROUP_THREADS};

use crate::lanes::CHUNK;

const MAX_CHUNKS: usize = MAX_GROUP_THREADS as usize / CHUNK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask {
    bits: [u16; MAX_CHUNKS],
    /// Which of them are not empty.
    occupied: u64,
}

impl Mask {
    pub const EMPTY: Self = Self { bits: [0; MAX_CHUNKS], occupied: 0 };

    pub fn of(slots: impl IntoIterator<Item = usize>) -> Self {
        let mut mask = Self::EMPTY;
        slots.into_iter().for_each(|slot| mask.insert(slot));
        mask
    }

    pub fn insert(&mut self, slot: usize) {
        self.add(slot / CHUNK, 1 << (slot % CHUNK));
    }

    #[inline(always)]
    pub fn add(&mut self, chunk: usize, bits: u16) {
        self.bits[chunk % MAX_CHUNKS] |= bits;
        self.occupied |= u64::from(bits != 0) << chunk;
    }

    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        self.bits.iter_mut().zip(&other.bits).for_each(|(own, other)| *own |= other);
        self.occupied |= other.occupied;
    }

    #[inline(always)]
    pub fn remove(&mut self, other: &Self) {
        for (chunk, bits) in other.chunks() {
            self.bits[chunk % MAX_CHUNKS] &= !bits;
            self.occupied &= !(u64::from(self.chunk(chunk) == 0) << chunk);
        }
    }

    /// The slots that are in `other` too, and those that are not.
    pub fn split(&self, other: &Self) -> [Self; 2] {
        let mut parts = [Self::EMPTY; 2];
        for (chunk, bits) in self.chunks() {
            parts[0].add(chunk, bits & other.bits[chunk]);
            parts[1].add(chunk, bits & !other.bits[chunk]);
        }
        parts
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    #[inline(always)]
    pub fn occupied(&self) -> u64 {
        self.occupied
    }

    #[inline(always)]
    pub fn chunk(&self, chunk: usize) -> u16 {
        self.bits[chunk % MAX_CHUNKS]
    }

    #[inline(always)]
    pub fn contains(&self, slot: usize) -> bool {
        self.chunk(slot / CHUNK) >> (slot % CHUNK) & 1 != 0
    }

    pub fn count(&self) -> u32 {
        self.chunks().map(|(_, bits)| bits.count_ones()).sum()
    }

    /// The chunks that are not empty.
    #[inline(always)]
    pub fn chunks(&self) -> impl DoubleEndedIterator<Item = (usize, u16)> {
        Ones(self.occupied).map(|chunk| (chunk, self.chunk(chunk)))
    }

    #[inline(always)]
    pub fn slots(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.chunks().flat_map(|(chunk, bits)| Ones(bits.into()).map(move |at| chunk * CHUNK + at))
    }

    /// The lanes of the wave that starts at this slot.
    #[inline(always)]
    pub fn wave(&self, start: usize, size: usize) -> LaneMask {
        let first = start / CHUNK;
        if size < CHUNK {
            return LaneMask((self.chunk(first) >> (start % CHUNK) & ((1 << size) - 1)).into());
        }
        let chunks = (first..first + size / CHUNK).rev();
        LaneMask(chunks.fold(0, |lanes, chunk| lanes << CHUNK | u128::from(self.chunk(chunk))))
    }

    /// The first slot and the lanes of each wave that has any.
    #[inline(always)]
    pub fn waves(&self, size: usize) -> impl Iterator<Item = (usize, LaneMask)> {
        let start = (self.occupied.trailing_zeros() as usize * CHUNK) & !(size - 1);
        let end = (u64::BITS - self.occupied.leading_zeros()) as usize * CHUNK;
        let all = (start..end).step_by(size).map(move |start| (start, self.wave(start, size)));
        all.filter(|(_, lanes)| !lanes.is_empty())
    }

    /// Every slot of the waves that have any.
    pub fn whole_waves(&self, size: usize) -> Self {
        Self::of(self.waves(size).flat_map(|(start, _)| start..start + size))
    }
}

/// The positions of the bits that are set.
#[derive(Clone, Copy)]
pub struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let at = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(at as usize)
    }
}

impl DoubleEndedIterator for Ones {
    #[inline(always)]
    fn next_back(&mut self) -> Option<usize> {
        let at = self.0.checked_ilog2()?;
        self.0 ^= 1 << at;
        Some(at as usize)
    }
}

//! Sets of the lanes of a whole workgroup. Wave `w` has the *slots* from `w * wave_size` on.

use trace_format::{LaneMask, MAX_GROUP_THREADS};

use crate::lanes::{CHUNK, Chunk};

const MAX_CHUNKS: usize = MAX_GROUP_THREADS as usize / CHUNK;

/// The chunks whose lanes share a word.
const WORD: usize = 64 / CHUNK;

/// Most work is on masks of one word. That is read and written by itself, since a CPU stalls when it
/// loads a vector of which it has just stored a part.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Mask {
    words: [u64; MAX_CHUNKS / WORD],
    /// Which chunks are not empty.
    occupied: u64,
}

impl PartialEq for Mask {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let same = |word: usize| self.words[word] == other.words[word];
        self.occupied == other.occupied && (0..self.used_words()).all(same)
    }
}

impl Mask {
    pub const EMPTY: Self = Self { words: [0; MAX_CHUNKS / WORD], occupied: 0 };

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
        self.words[chunk % MAX_CHUNKS / WORD] |= u64::from(bits) << (chunk % WORD * CHUNK);
        self.occupied |= u64::from(bits != 0) << chunk;
    }

    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        if other.used_words() <= 1 {
            self.words[0] |= other.words[0];
        } else {
            self.words.iter_mut().zip(&other.words).for_each(|(own, other)| *own |= other);
        }
        self.occupied |= other.occupied;
    }

    /// As an assignment.
    #[inline(always)]
    pub fn set(&mut self, other: &Self) {
        if (self.occupied | other.occupied) >> WORD == 0 {
            (self.words[0], self.occupied) = (other.words[0], other.occupied);
        } else {
            *self = *other;
        }
    }

    /// Moves lanes to an empty mask: those that `leaves` gives for their chunk of `values`.
    #[inline(always)]
    pub fn move_to(&mut self, other: &mut Self, values: &[Chunk], leaves: impl Fn(&Chunk) -> u16) {
        // The top bit of each chunk that is not empty, and a factor that puts those side by side.
        const REST: u64 = 0x7fff_7fff_7fff_7fff;
        let tops = |word: u64| (word | ((word & REST) + REST)) & !REST;
        let occupied = |word| (tops(word) >> 15).wrapping_mul(0x0001_0002_0004_0008) >> 48 & 15;
        let (words, mut all) = (self.used_words().min(self.words.len()), [0; 2]);
        for word in 0..words {
            // Looking at empty chunks costs less than a branch that the CPU cannot foresee.
            let (own, mut leaving) = (&values[word * WORD..], 0);
            if let Some(whole) = own.first_chunk::<WORD>() {
                for (at, chunk) in whole.iter().enumerate() {
                    leaving |= u64::from(leaves(chunk)) << (at * CHUNK);
                }
            } else {
                for (at, chunk) in own.iter().enumerate() {
                    leaving |= u64::from(leaves(chunk)) << (at * CHUNK);
                }
            }
            let (staying, leaving) = (self.words[word] & !leaving, self.words[word] & leaving);
            (self.words[word], other.words[word]) = (staying, leaving);
            all[0] |= occupied(staying) << (word * WORD);
            all[1] |= occupied(leaving) << (word * WORD);
        }
        [self.occupied, other.occupied] = all;
    }

    #[inline(always)]
    fn used_words(&self) -> usize {
        ((u64::BITS - self.occupied.leading_zeros()) as usize).div_ceil(WORD)
    }

    /// The slots that are in `other` too, and those that are not.
    pub fn split(&self, other: &Self) -> [Self; 2] {
        let mut parts = [Self::EMPTY; 2];
        for (chunk, bits) in self.chunks() {
            parts[0].add(chunk, bits & other.chunk(chunk));
            parts[1].add(chunk, bits & !other.chunk(chunk));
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

    /// On a little-endian CPU, the lanes of each chunk.
    #[inline(always)]
    pub fn bits(&self) -> *const u16 {
        self.words.as_ptr().cast()
    }

    #[inline(always)]
    pub fn chunk(&self, chunk: usize) -> u16 {
        (self.words[chunk % MAX_CHUNKS / WORD] >> (chunk % WORD * CHUNK)) as u16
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

    /// A bit for each `stride` slots that have any. That is a power of two, and there are at most 64.
    #[inline(always)]
    pub fn members(&self, stride: usize) -> u64 {
        let (shift, mut members) = (stride.trailing_zeros(), 0);
        for (chunk, bits) in self.chunks() {
            for start in (0..CHUNK).step_by(stride) {
                let has_any = u32::from(bits >> start) & !(u32::MAX << stride.min(CHUNK)) != 0;
                members |= u64::from(has_any) << ((chunk * CHUNK + start) >> shift);
            }
        }
        members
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

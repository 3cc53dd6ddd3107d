//! Memory that the workgroups on several CPU threads may read and write at once.
//!
//! Every access is checked against the bounds. Two threads touch the same bytes only if the shader
//! has a race between workgroups; the values are then unpredictable, as they are on a GPU, and they
//! decide no address of ours unchecked.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::marker::PhantomData;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

#[cfg(target_arch = "x86_64")]
use super::isa::Level;
use super::{CHUNK, Chunk, Isa, View, by_lane};
use crate::mask::{Mask, Ones};

#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a> {
    start: *mut u8,
    len: usize,
    /// `len`, or 0 if the bytes are read-only.
    writable: usize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: see the module's documentation.
unsafe impl Send for Bytes<'_> {}
// SAFETY: see the module's documentation.
unsafe impl Sync for Bytes<'_> {}

impl<'a> Bytes<'a> {
    pub fn read_only(bytes: &'a [u8]) -> Self {
        Self {
            start: bytes.as_ptr().cast_mut(),
            len: bytes.len(),
            writable: 0,
            borrow: PhantomData,
        }
    }

    pub fn writable(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            len: bytes.len(),
            writable: bytes.len(),
            borrow: PhantomData,
        }
    }

    /// A little-endian number of 1, 2, 4 or 8 bytes; none if it is out of bounds.
    #[inline(always)]
    pub fn read(self, offset: usize, bytes: usize) -> Option<u64> {
        let at = self.start.wrapping_add(offset);
        // SAFETY: the bytes are within the bounds, and each read is no longer than `bytes`.
        (bytes > 0 && offset.checked_add(bytes)? <= self.len).then(|| unsafe {
            match bytes {
                8.. => u64::from_le(at.cast::<u64>().read_unaligned()),
                4.. => u32::from_le(at.cast::<u32>().read_unaligned()).into(),
                2.. => u16::from_le(at.cast::<u16>().read_unaligned()).into(),
                _ => at.read().into(),
            }
        })
    }

    /// Does nothing if it is out of bounds.
    #[inline(always)]
    pub fn write(self, offset: usize, bytes: usize, bits: u64) {
        let at = self.start.wrapping_add(offset);
        if bytes > 0 && offset.checked_add(bytes).is_some_and(|end| end <= self.writable) {
            // SAFETY: the bytes are within the bounds and writable, and no write is longer than `bytes`.
            unsafe {
                match bytes {
                    8.. => at.cast::<u64>().write_unaligned(bits.to_le()),
                    4.. => at.cast::<u32>().write_unaligned((bits as u32).to_le()),
                    2.. => at.cast::<u16>().write_unaligned((bits as u16).to_le()),
                    _ => at.write(bits as u8),
                }
            }
        }
    }

    /// The bytes from `offset` on.
    #[inline(always)]
    pub fn skip(self, offset: usize) -> Self {
        let offset = offset.min(self.len);
        let (len, writable) = (self.len - offset, self.writable.saturating_sub(offset));
        Self { start: self.start.wrapping_add(offset), len, writable, borrow: PhantomData }
    }

    /// Loads `bytes` (1, 2 or 4) for each lane. False, with some lanes done, if one is out of bounds.
    #[inline(always)]
    pub fn gather(
        self,
        isa: Isa,
        bytes: usize,
        offsets: View<'_>,
        mask: &Mask,
        out: &mut [Chunk],
    ) -> bool {
        for (chunk, bits) in mask.chunks() {
            let offsets = offsets.chunk(chunk);
            if bytes == 4 {
                let Some(words) = self.gather_words(isa, offsets, bits) else { return false };
                out[chunk] = words;
                continue;
            }
            for at in Ones(bits.into()) {
                let Some(bits) = self.read(offsets[at % CHUNK] as usize, bytes) else {
                    return false;
                };
                out[chunk][at % CHUNK] = bits as u32;
            }
        }
        true
    }

    /// Stores `bytes` (1, 2 or 4) for each lane, the lowest first. False, with some lanes done, if
    /// one is out of bounds.
    #[inline(always)]
    pub fn scatter(
        self,
        isa: Isa,
        bytes: usize,
        offsets: View<'_>,
        mask: &Mask,
        values: View<'_>,
    ) -> bool {
        for (chunk, bits) in mask.chunks() {
            let (offsets, values) = (offsets.chunk(chunk), values.chunk(chunk));
            if bytes == 4 && self.scatter_words(isa, offsets, bits, values) {
                continue;
            } else if !fits(isa, offsets, bits, bytes, self.writable) {
                return false;
            }
            for at in Ones(bits.into()) {
                self.write(offsets[at % CHUNK] as usize, bytes, values[at % CHUNK].into());
            }
        }
        true
    }

    /// Whether each lane whose bit is set has a word within the bounds at its offset.
    #[inline(always)]
    pub fn has_words(self, isa: Isa, offsets: &Chunk, bits: u16) -> bool {
        fits(isa, offsets, bits, 4, self.len)
    }

    /// The word at the offset of each lane whose bit is set; none if one is out of bounds.
    #[inline(always)]
    pub fn gather_words(self, isa: Isa, offsets: &Chunk, bits: u16) -> Option<Chunk> {
        if bits == 0 || !self.has_words(isa, offsets, bits) {
            return None;
        }
        let first = offsets[bits.trailing_zeros() as usize % CHUNK];
        // SAFETY: the offsets of those lanes are within the bounds, and no others are read.
        unsafe {
            let word = |offset: u32| {
                u32::from_le(self.start.add(offset as usize).cast::<u32>().read_unaligned())
            };
            if isa.nonzero(&by_lane(|at| offsets[at] ^ first)) & bits == 0 {
                return Some([word(first); CHUNK]);
            }
            if bits == u16::MAX && is_run(isa, offsets, bits) {
                let run = self.start.add(first as usize).cast::<Chunk>().read_unaligned();
                return Some(by_lane(|at| u32::from_le(run[at])));
            }
            #[cfg(target_arch = "x86_64")]
            if isa.0 == Level::Avx512 {
                return Some(self.gather_avx512(offsets, bits, first));
            }
            let offsets = isa.blend(bits, offsets, &[first; CHUNK]);
            Some(by_lane(|at| word(offsets[at])))
        }
    }

    /// Words that lie close together are loaded as whole vectors and then picked, which is several
    /// times as fast as the gather instruction.
    ///
    /// # Safety
    /// The CPU has AVX-512, and each lane of `bits` has four bytes within the bounds at its offset.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn gather_avx512(self, offsets: &Chunk, bits: u16, first: u32) -> Chunk {
        const WINDOW: usize = 4 * size_of::<Chunk>();
        let base = (first as usize).min(self.len.saturating_sub(WINDOW));
        // SAFETY: the caller's promise; and the loads of the window are cut to the bounds.
        unsafe {
            let offsets = transmute::<Chunk, __m512i>(*offsets);
            let near = _mm512_sub_epi32(offsets, _mm512_set1_epi32(base as i32));
            if _mm512_mask_test_epi32_mask(bits, near, _mm512_set1_epi32(!(WINDOW as i32 - 4))) != 0
            {
                let zero = _mm512_setzero_si512();
                let words =
                    _mm512_mask_i32gather_epi32::<1>(zero, bits, offsets, self.start.cast());
                return transmute::<__m512i, Chunk>(words);
            }
            let there = _bzhi_u64(u64::MAX, (self.len.min(WINDOW) / 4) as u32);
            let (start, index) = (self.start.add(base).cast::<i32>(), _mm512_srli_epi32::<2>(near));
            let mut halves = [near; 2];
            for (half, at) in halves.iter_mut().zip([0, 2 * CHUNK]) {
                let low = _mm512_maskz_loadu_epi32((there >> at) as u16, start.wrapping_add(at));
                let at = at + CHUNK;
                let high = _mm512_maskz_loadu_epi32((there >> at) as u16, start.wrapping_add(at));
                *half = _mm512_permutex2var_epi32(low, index, high);
            }
            let upper = _mm512_test_epi32_mask(index, _mm512_set1_epi32(2 * CHUNK as i32));
            transmute::<__m512i, Chunk>(_mm512_mask_blend_epi32(upper, halves[0], halves[1]))
        }
    }

    /// Stores the word of each lane whose bit is set, the lowest first. False, with none done, if one
    /// is out of bounds.
    #[inline(always)]
    pub fn scatter_words(self, isa: Isa, offsets: &Chunk, bits: u16, values: &Chunk) -> bool {
        if !fits(isa, offsets, bits, 4, self.writable) {
            return false;
        }
        // SAFETY: the offsets of those lanes are within what is writable, and no others are written.
        unsafe {
            let word = |offset: u32| self.start.add(offset as usize).cast::<u32>();
            if bits == u16::MAX && is_run(isa, offsets, bits) {
                word(offsets[0]).cast::<Chunk>().write_unaligned(by_lane(|at| values[at].to_le()));
            } else if bits == u16::MAX {
                // Loading each number again is faster than taking it out of its vector.
                let (offsets, values) = std::hint::black_box((offsets, values));
                for at in 0..CHUNK {
                    word(offsets[at]).write_unaligned(values[at].to_le());
                }
            } else {
                #[cfg(target_arch = "x86_64")]
                if isa.0 == Level::Avx512 && bits.count_ones() > 2 {
                    let [offsets, values] =
                        transmute::<[Chunk; 2], [__m512i; 2]>([*offsets, *values]);
                    _mm512_mask_i32scatter_epi32::<1>(self.start.cast(), bits, offsets, values);
                    return true;
                }
                for at in Ones(bits.into()) {
                    word(offsets[at % CHUNK]).write_unaligned(values[at % CHUNK].to_le());
                }
            }
        }
        true
    }
}

/// Whether `bytes` at each lane's offset end within `len`, and start below 2^31, which the gather
/// instruction needs.
#[inline(always)]
fn fits(isa: Isa, offsets: &Chunk, bits: u16, bytes: usize, len: usize) -> bool {
    let end = (len + 1).saturating_sub(bytes).min(1 << 31) as u32;
    isa.nonzero(&by_lane(|at| (offsets[at] >= end).into())) & bits == 0
}

/// Whether the lanes have one word after the other, from lane 0's on.
#[inline(always)]
fn is_run(isa: Isa, offsets: &Chunk, bits: u16) -> bool {
    isa.nonzero(&by_lane(|at| offsets[at] ^ offsets[0].wrapping_add(4 * at as u32))) & bits == 0
}

/// Zeroed memory. A large block asks for huge pages, since first touching it would otherwise cost
/// more than most kernels do.
pub fn zeroed(len: usize) -> Vec<u8> {
    let bytes = vec![0; len];
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 1 << 16;
        let skip = bytes.as_ptr().addr().wrapping_neg() % PAGE;
        if len >= 2 << 20 {
            let start = bytes[skip..].as_ptr().cast_mut().cast();
            // SAFETY: the range lies within the allocation, and this advice changes no contents.
            unsafe { libc::madvise(start, (len - skip) / PAGE * PAGE, libc::MADV_HUGEPAGE) };
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_of_offsets_reads_and_writes_its_own_words() {
        let patterns = [0, 1, 2, 4, 5, 17, 4001].into_iter().flat_map(|stride| {
            [9u32, 64, 65, 300].into_iter().flat_map(move |len| {
                [0, 3, 60].map(|start| (len, by_lane(|at| (start + at as u32 * stride) % len * 4)))
            })
        });
        for (len, offsets) in patterns {
            for (isa, bits) in Isa::available()
                .into_iter()
                .flat_map(|isa| [0xffff, 0xf0f4, 0x100].map(|bits| (isa, bits)))
            {
                let mut memory: Vec<u8> = (0..len).flat_map(u32::to_le_bytes).collect();
                let mut expected = memory.clone();
                let bytes = Bytes::writable(&mut memory);
                let words = bytes.gather_words(isa, &offsets, bits).expect("they are inside");
                assert!(bytes.scatter_words(isa, &offsets, bits, &by_lane(|at| !(at as u32))));
                assert_eq!(
                    bytes.skip(len as usize * 4 - 3).gather_words(isa, &offsets, bits),
                    None
                );
                for at in Ones(bits.into()) {
                    assert_eq!(words[at], offsets[at] / 4);
                    expected[offsets[at] as usize..][..4]
                        .copy_from_slice(&(!(at as u32)).to_le_bytes());
                }
                assert_eq!(memory, expected);
            }
        }
    }
}

//! Loads and stores for many lanes at once, each checked against the bounds.
//!
//! [`Bytes`] stays on its CPU thread, and is sound. [`SharedBytes`] is the one place where wavedbg
//! knowingly leaves Rust's rules; its documentation says when and why.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::marker::PhantomData;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;
use std::ops::Range;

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
    /// Whether another CPU thread may write them.
    is_contended: bool,
    borrow: PhantomData<&'a [u8]>,
}

/// A buffer that the workgroups on several CPU threads read and write at once.
///
/// **This type is not sound.** If a shader races between workgroups, two CPU threads touch the same
/// bytes with plain loads and stores, which is undefined behaviour in Rust. Relaxed atomics do not
/// mend that: Rust has none for a vector or a gather, and those of different sizes, as a shader may
/// use on one word, must not race either.
///
/// The exception is kept this narrow:
/// - A shader without such a race causes none here. Its atomics, and the loads that may poll them,
///   hold a lock or wait for their turn.
/// - The bytes are reached only through raw pointers, and every bit pattern is a valid value.
/// - A loaded value is first written to the register file. Only from there can it become an offset,
///   which is then checked, so a value that was torn or loaded twice cannot pass a bounds check.
/// - With the checks on, a run that had such a race is thrown away and repeated on one thread.
///   `--threads 1` avoids the race altogether.
#[derive(Clone, Copy, Debug)]
pub struct SharedBytes<'a>(Bytes<'a>);

// SAFETY: only as far as the type's documentation says.
unsafe impl Send for SharedBytes<'_> {}
// SAFETY: only as far as the type's documentation says.
unsafe impl Sync for SharedBytes<'_> {}

impl<'a> SharedBytes<'a> {
    pub fn read_only(bytes: &'a [u8]) -> Self {
        Self(Bytes::read_only(bytes))
    }

    pub fn writable(bytes: &'a mut [u8]) -> Self {
        Self(Bytes { is_contended: true, ..Bytes::writable(bytes) })
    }

    #[inline(always)]
    pub fn bytes(self) -> Bytes<'a> {
        self.0
    }
}

impl<'a> Bytes<'a> {
    #[inline(always)]
    pub fn read_only(bytes: &'a [u8]) -> Self {
        let start = bytes.as_ptr().cast_mut();
        Self { start, len: bytes.len(), writable: 0, is_contended: false, borrow: PhantomData }
    }

    /// Where they begin, and how many they are.
    #[inline(always)]
    pub(super) fn raw(self) -> (*const u8, usize) {
        (self.start, self.len)
    }

    pub fn writable(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            len: bytes.len(),
            writable: bytes.len(),
            is_contended: false,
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

    /// Those of the bytes that lie in a range.
    #[inline(always)]
    pub fn part(self, range: &Range<usize>) -> Self {
        let end = range.end.min(self.len);
        let offset = range.start.min(end);
        let (len, writable) = (end - offset, self.writable.min(end).saturating_sub(offset));
        Self { start: self.start.wrapping_add(offset), len, writable, ..self }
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
            // A narrow scalar is the low end of the word at its offset. Another CPU thread may be
            // writing the rest of that word, unless these bytes are not shared.
            if !self.is_contended
                && let Some(words) = self.gather_words(isa, offsets, bits)
            {
                out[chunk] = by_lane(|at| words[at] & ((1 << (8 * bytes)) - 1));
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
            let is_done = match bytes {
                4 => self.scatter_scalars::<4>(isa, offsets, bits, values),
                2 => self.scatter_scalars::<2>(isa, offsets, bits, values),
                _ => self.scatter_scalars::<1>(isa, offsets, bits, values),
            };
            if !is_done {
                return false;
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
            if bits == u16::MAX && run_start::<4>(isa, offsets, bits).is_some() {
                let run = self.start.add(first as usize).cast::<Chunk>().read_unaligned();
                return Some(by_lane(|at| u32::from_le(run[at])));
            }
            #[cfg(target_arch = "x86_64")]
            if isa.0 == Level::Avx512
                && let Some(words) = self.pick_avx512(offsets, bits, first)
            {
                return Some(words);
            }
            let offsets = std::hint::black_box(isa.blend(bits, offsets, &[first; CHUNK]));
            Some(by_lane(|at| word(offsets[at])))
        }
    }

    /// Words that lie close together are loaded as whole vectors and then picked. None for others.
    ///
    /// # Safety
    /// The CPU has AVX-512, and each lane of `bits` has four bytes within the bounds at its offset.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn pick_avx512(self, offsets: &Chunk, bits: u16, first: u32) -> Option<Chunk> {
        const WINDOW: usize = 4 * size_of::<Chunk>();
        let base = (first as usize).min(self.len.saturating_sub(WINDOW));
        // SAFETY: the caller's promise; and the loads of the window are cut to the bounds.
        unsafe {
            let offsets = transmute::<Chunk, __m512i>(*offsets);
            let near = _mm512_sub_epi32(offsets, _mm512_set1_epi32(base as i32));
            if _mm512_mask_test_epi32_mask(bits, near, _mm512_set1_epi32(!(WINDOW as i32 - 4))) != 0
            {
                return None;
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
            Some(transmute::<__m512i, Chunk>(_mm512_mask_blend_epi32(upper, halves[0], halves[1])))
        }
    }

    /// Stores the word of each lane whose bit is set, the lowest first. False, with none done, if one
    /// is out of bounds.
    #[inline(always)]
    pub fn scatter_words(self, isa: Isa, offsets: &Chunk, bits: u16, values: &Chunk) -> bool {
        self.scatter_scalars::<4>(isa, offsets, bits, values)
    }

    /// The same for scalars of `N` bytes, which is at most four.
    #[inline(always)]
    fn scatter_scalars<const N: usize>(
        self,
        isa: Isa,
        offsets: &Chunk,
        bits: u16,
        values: &Chunk,
    ) -> bool {
        if !fits(isa, offsets, bits, N, self.writable) {
            return false;
        }
        let scalar = |value: u32| -> [u8; N] { std::array::from_fn(|at| value.to_le_bytes()[at]) };
        // SAFETY: the offsets of those lanes are within what is writable, and no others are written.
        unsafe {
            match run_start::<N>(isa, offsets, bits).map(|start| self.start.wrapping_offset(start))
            {
                #[cfg(target_arch = "x86_64")]
                Some(start) if isa.0 == Level::Avx512 => {
                    let values = transmute::<Chunk, __m512i>(*values);
                    match N {
                        4 => _mm512_mask_storeu_epi32(start.cast(), bits, values),
                        2 => _mm512_mask_cvtepi32_storeu_epi16(start.cast(), bits, values),
                        _ => _mm512_mask_cvtepi32_storeu_epi8(start.cast(), bits, values),
                    }
                }
                Some(start) if bits == u16::MAX => {
                    (0..CHUNK)
                        .for_each(|at| start.cast::<[u8; N]>().add(at).write(scalar(values[at])));
                }
                _ => {
                    // Loading each number again is faster than taking it out of its vector.
                    let (offsets, values) = std::hint::black_box((offsets, values));
                    let store = |at: usize| {
                        let to = self.start.add(offsets[at % CHUNK] as usize);
                        to.cast::<[u8; N]>().write(scalar(values[at % CHUNK]));
                    };
                    if bits == u16::MAX {
                        (0..CHUNK).for_each(store)
                    } else {
                        Ones(bits.into()).for_each(store)
                    }
                }
            }
        }
        true
    }
}

/// Whether `bytes` at each lane's offset end within `len`, and start below 2^31.
#[inline(always)]
fn fits(isa: Isa, offsets: &Chunk, bits: u16, bytes: usize, len: usize) -> bool {
    let end = (len + 1).saturating_sub(bytes).min(1 << 31) as u32;
    isa.nonzero(&by_lane(|at| (offsets[at] >= end).into())) & bits == 0
}

/// If the lanes whose bits are set have one scalar of `N` bytes after the other, the offset that lane 0
/// has or would have.
#[inline(always)]
pub fn run_start<const N: usize>(isa: Isa, offsets: &Chunk, bits: u16) -> Option<isize> {
    let lane = bits.trailing_zeros() as usize % CHUNK;
    let start = offsets[lane] as isize - (N * lane) as isize;
    let strays = by_lane(|at| offsets[at] ^ (start as u32).wrapping_add((N * at) as u32));
    (isa.nonzero(&strays) & bits == 0).then_some(start)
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
                    bytes
                        .part(&(len as usize * 4 - 3..usize::MAX))
                        .gather_words(isa, &offsets, bits),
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

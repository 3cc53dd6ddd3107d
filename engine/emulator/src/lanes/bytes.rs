//! Memory that the workgroups on several CPU threads may read and write at once.
//!
//! Every access is checked against the bounds. Two threads touch the same bytes only if the shader
//! has a race between workgroups; the values are then unpredictable, as they are on a GPU, and they
//! decide no address of ours unchecked.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::marker::PhantomData;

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

    pub fn size(self) -> usize {
        self.len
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
        let Some(last) = last_offset(self.len, bytes) else { return false };
        for (chunk, bits) in mask.chunks() {
            let offsets = offsets.chunk(chunk);
            if isa.nonzero(&by_lane(|at| (offsets[at] > last).into())) & bits != 0 {
                return false;
            }
            if bytes == 4 {
                // SAFETY: the offsets of the active lanes were just checked.
                out[chunk] = unsafe { self.gather_words(isa, offsets, bits) };
            } else {
                for at in Ones(bits.into()) {
                    out[chunk][at % CHUNK] =
                        self.read(offsets[at % CHUNK] as usize, bytes).unwrap_or(0) as u32;
                }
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
        let Some(last) = last_offset(self.writable, bytes) else { return false };
        for (chunk, bits) in mask.chunks() {
            let (offsets, values) = (offsets.chunk(chunk), values.chunk(chunk));
            if isa.nonzero(&by_lane(|at| (offsets[at] > last).into())) & bits != 0 {
                return false;
            }
            if bytes == 4 {
                // SAFETY: the offsets of the active lanes were just checked against what is writable.
                unsafe { self.scatter_words(isa, offsets, bits, values) };
            } else {
                for at in Ones(bits.into()) {
                    self.write(offsets[at % CHUNK] as usize, bytes, values[at % CHUNK].into());
                }
            }
        }
        true
    }

    /// # Safety
    /// `bits` is not 0, and each of its lanes has four bytes within the bounds at its offset.
    #[inline(always)]
    unsafe fn gather_words(self, isa: Isa, offsets: &Chunk, bits: u16) -> Chunk {
        let first = offsets[bits.trailing_zeros() as usize % CHUNK];
        // SAFETY: the caller's promise covers every address that is read.
        unsafe {
            let word = |offset: u32| {
                u32::from_le(self.start.add(offset as usize).cast::<u32>().read_unaligned())
            };
            if isa.nonzero(&by_lane(|at| offsets[at] ^ first)) & bits == 0 {
                return [word(first); CHUNK];
            }
            if bits == u16::MAX && is_run(isa, offsets, bits) {
                return by_lane(|at| word(first + 4 * at as u32));
            }
            #[cfg(target_arch = "x86_64")]
            if isa.0 == Level::Avx512 {
                let (base, offsets) =
                    (self.start.cast(), _mm512_loadu_si512(offsets.as_ptr().cast()));
                let words =
                    _mm512_mask_i32gather_epi32::<1>(_mm512_setzero_si512(), bits, offsets, base);
                return std::mem::transmute::<__m512i, Chunk>(words);
            }
            let offsets = isa.blend(bits, offsets, &[first; CHUNK]);
            by_lane(|at| word(offsets[at]))
        }
    }

    /// # Safety
    /// `bits` is not 0, and each of its lanes has four writable bytes at its offset.
    #[inline(always)]
    unsafe fn scatter_words(self, isa: Isa, offsets: &Chunk, bits: u16, values: &Chunk) {
        // SAFETY: the caller's promise covers every address that is written.
        unsafe {
            let word = |offset: u32| self.start.add(offset as usize).cast::<u32>();
            if bits != u16::MAX {
                for at in Ones(bits.into()) {
                    word(offsets[at % CHUNK]).write_unaligned(values[at % CHUNK].to_le());
                }
            } else if is_run(isa, offsets, bits) {
                word(offsets[0]).cast::<Chunk>().write_unaligned(by_lane(|at| values[at].to_le()));
            } else {
                for at in 0..CHUNK {
                    word(offsets[at]).write_unaligned(values[at].to_le());
                }
            }
        }
    }
}

/// The last offset at which `bytes` fit. It is below 2^31, which the gather instruction needs.
#[inline(always)]
fn last_offset(len: usize, bytes: usize) -> Option<u32> {
    Some(len.checked_sub(bytes)?.min(i32::MAX as usize) as u32)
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

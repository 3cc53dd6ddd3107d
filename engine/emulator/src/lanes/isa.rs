//! The CPU's vector instructions.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

use super::{CHUNK, Chunk, by_lane};

/// Proof that this CPU has a set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(super) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Compiles a function for each of the two levels above the portable one.
macro_rules! for_x86 {
    (fn $avx2:ident, $avx512:ident $rest:tt => $($item:tt)*) => {
        for_x86!(@one "avx2,fma,bmi1,bmi2,lzcnt,popcnt", $avx2 $rest $($item)*);
        for_x86!(@one "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt", $avx512 $rest $($item)*);
    };
    (@one $features:literal, $name:ident [$($generics:tt)*] $($item:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = $features)]
        fn $name<$($generics)*> $($item)*
    };
}
pub(super) use for_x86;

for_x86! {
    fn with_avx2, with_avx512 [T] => (work: impl FnOnce() -> T) -> T {
        work()
    }
}

/// Where other levels exist, this one would only swell its callers.
#[cfg_attr(target_arch = "x86_64", inline(never))]
fn with_portable<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl Isa {
    /// The fastest that this CPU has, unless `WAVEDBG_VECTORS` names a slower one that it has too.
    pub fn best() -> Self {
        let (all, named) =
            (Self::available(), std::env::var("WAVEDBG_VECTORS").unwrap_or_default());
        let is_named = |isa: &&Self| format!("{:?}", isa.0).eq_ignore_ascii_case(&named);
        *all.iter().find(is_named).or(all.last()).expect("every CPU has the portable level")
    }

    /// The width of its vectors, if machine code is made for it.
    pub fn vector_bits(self) -> Option<u32> {
        match self.0 {
            Level::Portable => None,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => Some(256),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => Some(512),
        }
    }

    /// All that this CPU has, the best last.
    pub fn available() -> Vec<Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, has_avx2() && has_avx512()),
        ];
        levels.into_iter().filter(|&(_, has)| has).map(|(level, _)| Self(level)).collect()
    }

    /// Runs a closure that is compiled for these instructions, if it is marked `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self.0 {
            Level::Portable => with_portable(
                #[inline(always)]
                || work(Self(Level::Portable)),
            ),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `self` proves that the CPU has the features.
            Level::Avx2 => unsafe {
                with_avx2(
                    #[inline(always)]
                    || work(Self(Level::Avx2)),
                )
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx512 => unsafe {
                with_avx512(
                    #[inline(always)]
                    || work(Self(Level::Avx512)),
                )
            },
        }
    }

    /// A bit for each lane that is not 0.
    #[inline(always)]
    pub fn nonzero(self, chunk: &Chunk) -> u16 {
        match self.0 {
            Level::Portable => {
                (0..CHUNK).fold(0, |bits, at| bits | u16::from(chunk[at] != 0) << at)
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the CPU has the features, and any bits make a vector.
            Level::Avx2 => unsafe {
                let [low, high] = transmute::<Chunk, [__m256i; 2]>(*chunk);
                let low = _mm256_castsi256_ps(_mm256_cmpeq_epi32(low, _mm256_setzero_si256()));
                let high = _mm256_castsi256_ps(_mm256_cmpeq_epi32(high, _mm256_setzero_si256()));
                !(_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx512 => unsafe {
                let vector = transmute::<Chunk, __m512i>(*chunk);
                _mm512_test_epi32_mask(vector, vector)
            },
        }
    }

    /// `set` in the lanes whose bit is set, else `clear`.
    #[inline(always)]
    pub fn blend(self, bits: u16, set: &Chunk, clear: &Chunk) -> Chunk {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512 {
            // SAFETY: the CPU has the features, and any bits make a vector or a chunk.
            return unsafe {
                let [set, clear] = transmute::<[Chunk; 2], [__m512i; 2]>([*set, *clear]);
                transmute::<__m512i, Chunk>(_mm512_mask_blend_epi32(bits, clear, set))
            };
        }
        by_lane(|at| {
            let chosen = u32::from(u32::from(bits) & 1 << at != 0).wrapping_neg();
            set[at] & chosen | clear[at] & !chosen
        })
    }

    /// For each lane, the lane of `chunk` that the low four bits of its index name.
    #[inline(always)]
    pub fn permute(self, chunk: &Chunk, indices: &Chunk) -> Chunk {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512 {
            // SAFETY: the CPU has the features, and any bits make a vector or a chunk.
            return unsafe {
                let [chunk, indices] = transmute::<[Chunk; 2], [__m512i; 2]>([*chunk, *indices]);
                transmute::<__m512i, Chunk>(_mm512_permutexvar_epi32(indices, chunk))
            };
        }
        by_lane(|at| chunk[indices[at] as usize % CHUNK])
    }
}

#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "x86_64")]
fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

//! Lanes in vectors: the register file, its kernels, and loads and stores for sixteen lanes at once.
//!
//! This is the emulator's one module with `unsafe`, which picks vector instructions at run time, makes
//! machine code, and lets CPU threads share buffers. Its interface is sound, except for [`SharedBytes`], and every path
//! gives the same bits.

#![allow(unsafe_code)]

mod bytes;
mod isa;
mod kernels;
mod native;
mod registers;

pub use bytes::{Bytes, SharedBytes, run_start, zeroed};
pub use isa::Isa;
pub use kernels::AluStep;
pub use native::{Called, Callee, Holes, MAX_SOURCES, Miss, Native, has_native_form};
pub use registers::{Registers, View};

/// The lanes that are computed together.
pub const CHUNK: usize = 16;

/// What unwritten groupshared memory holds until something looks at it. As a float and as two halves
/// it is a NaN that no arithmetic makes.
pub const MARK: u32 = 0x7fa5_7fa5;

pub type Chunk = [u32; CHUNK];

/// Computes each lane of a chunk, in a form that the compiler turns into vector instructions.
#[inline(always)]
pub fn by_lane(mut lane: impl FnMut(usize) -> u32) -> Chunk {
    let mut chunk = [0; CHUNK];
    for (at, out) in chunk.iter_mut().enumerate() {
        *out = lane(at);
    }
    chunk
}

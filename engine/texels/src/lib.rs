//! The formats of texels, and the formulas of the Vulkan specification's chapter "Image Operations".
//!
//! This crate is internal to wavedbg, and its API may change in any release. It reads no memory.
//! Each formula is written once over a [`Word`]: with [`Plain`] words it computes one lane's answer,
//! and with the emulator's words it becomes instructions for whole rows of lanes.

mod blocks;
mod codec;
mod cube;
mod images;
mod names;
mod numbers;
mod sampling;
mod word;

pub use codec::{Pieces, decode, encode, misfits};
pub use images::{Descriptors, Place};
pub use names::{COMPARISONS, format_name, parse_format, parse_sampler, sampler_words};
pub use numbers::{read_texel, step, write_texel};
pub use sampling::{Footprint, Operands, Tap};
pub use word::{
    Op, Plain, WideFn, Word, byte_fraction, fraction, from_centres, lerp, mix, mix_bytes, share,
    texel_index,
};

//! The compressed formats BC1 to BC7, whose blocks hold 4 by 4 texels.

use std::cell::Cell;

use trace_format::{Numeric, TexelFormat, TexelLayout};

use crate::word::{Arithmetic, Word};

/// A block with its scheme, and its texels.
type Decoded = ((u64, u64, u64), [u64; 16]);

thread_local! {
    /// Neighbouring lanes mostly read the same block.
    static LATEST: Cell<Option<Decoded>> = const { Cell::new(None) };
}

/// The texel with this index in a block, as two words of the plain format that comes with them.
pub fn texel<W: Word>(
    layout: &TexelLayout,
    words: &[W],
    index: W,
) -> (&'static TexelLayout, [W; 2]) {
    let (digit, zero) = (layout.compression.unwrap_or(0), index.constant(0));
    let is_signed = matches!(layout.numeric, Numeric::Snorm | Numeric::Sfloat);
    let scheme = index.constant(u32::from(digit) << 1 | u32::from(is_signed));
    let word = |at: usize| words.get(at).copied().unwrap_or(zero);
    let operands = [[word(0), word(1)], [word(2), word(3)], [index.and(15), scheme]];
    // R32G32_SFLOAT, R16G16B16A16_SFLOAT, R8G8B8A8_SRGB and R8G8B8A8_UNORM.
    let plain = TexelFormat(match (digit, layout.numeric) {
        (4 | 5, _) => 103,
        (6, _) => 97,
        (_, Numeric::Srgb) => 43,
        _ => 37,
    });
    (plain.layout().expect("these formats are known"), W::wide(pick, operands))
}

fn pick(low: u64, high: u64, index_and_scheme: u64) -> u64 {
    let key = (low, high, index_and_scheme >> 32);
    let known = LATEST.get().filter(|(latest, _)| *latest == key);
    let (_, texels) = known.unwrap_or_else(|| {
        let decoded = (key, decode(key));
        LATEST.set(Some(decoded));
        decoded
    });
    texels[index_and_scheme as usize % 16]
}

fn decode((low, high, scheme): (u64, u64, u64)) -> [u64; 16] {
    let block = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
    let (mut bytes, mut floats, mut halves) = ([0u8; 64], [0f32; 32], [0u16; 48]);
    let (digit, is_signed) = (scheme >> 1, scheme & 1 != 0);
    match digit {
        1 => bcdec_rs::bc1(&block, &mut bytes, 16),
        2 => bcdec_rs::bc2(&block, &mut bytes, 16),
        3 => bcdec_rs::bc3(&block, &mut bytes, 16),
        4 | 5 => bcdec_rs::bc5_float(&block, &mut floats, 8, is_signed),
        6 => bcdec_rs::bc6h_half(&block, &mut halves, 12, is_signed),
        _ => bcdec_rs::bc7(&block, &mut bytes, 16),
    }
    std::array::from_fn(|at| match digit {
        4 | 5 => {
            u64::from(floats[2 * at + 1].to_bits()) << 32 | u64::from(floats[2 * at].to_bits())
        }
        6 => halves[3 * at..][..3].iter().rev().fold(0, |all, &half| all << 16 | u64::from(half)),
        _ => u32::from_le_bytes(bytes.as_chunks().0[at]).into(),
    })
}

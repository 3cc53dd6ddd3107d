//! From the bits of a texel to the channels that a shader sees, and back.
//!
//! A channel is a low and a high word. The high one is zero unless the format has 64-bit channels.

use std::ops::Range;
use std::sync::LazyLock;

use trace_format::{BitField, Numeric, Scalar, TexelLayout};

use crate::blocks;
use crate::word::{Arithmetic, Word};

/// The linear value of each 8-bit sRGB value.
static FROM_SRGB: LazyLock<[u32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let value = code as f64 / 255.0;
        let linear =
            if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
        (linear as f32).to_bits()
    })
});

/// How a texel or a block is loaded and stored: as equal pieces of one, two or four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pieces {
    pub bytes: u32,
    pub count: usize,
}

impl Pieces {
    pub fn of(layout: &TexelLayout) -> Self {
        let bytes = 1 << layout.bytes.trailing_zeros().min(2);
        Self { bytes, count: (layout.bytes / bytes) as usize }
    }

    /// The pieces that a channel is made from.
    pub fn holding(layout: &TexelLayout, channel: usize) -> Range<usize> {
        let pieces = Self::of(layout);
        match layout.channels[channel] {
            None => 0..0,
            Some(_) if layout.compression.is_some() => 0..pieces.count,
            Some(field) => {
                let first = pieces.locate(field).0;
                first..first + field.bits.div_ceil(32) as usize
            }
        }
    }

    /// The piece that a field starts in, and its lowest bit there.
    pub(crate) fn locate(self, field: BitField) -> (usize, u32) {
        ((field.shift / (8 * self.bytes)) as usize, field.shift % (8 * self.bytes))
    }
}

/// The bits of 1 in the type of a format's channels.
pub fn one(layout: &TexelLayout) -> [u32; 2] {
    match layout.scalar() {
        Scalar::Float(64) => [0, (1f64.to_bits() >> 32) as u32],
        Scalar::Float(_) => [1f32.to_bits(), 0],
        _ => [1, 0],
    }
}

/// Red, green, blue and alpha. Those that the format lacks are 0, 0, 0 and 1. `index` picks the
/// texel of a compressed block.
pub fn decode<W: Word>(layout: &TexelLayout, words: &[W], index: W) -> [[W; 2]; 4] {
    let unpacked = layout.compression.map(|_| blocks::texel(layout, words, index));
    let (plain, words) = unpacked.as_ref().map_or((layout, words), |(plain, two)| (plain, two));
    let zero = index.constant(0);
    std::array::from_fn(|channel| match layout.channels[channel].and(plain.channels[channel]) {
        None if channel == 3 => one(layout).map(|bits| index.constant(bits)),
        None => [zero; 2],
        Some(field @ BitField { bits: 32.., .. }) => {
            let at = (field.shift / 32) as usize;
            [words[at], if field.bits == 64 { words[at + 1] } else { zero }]
        }
        Some(field) => [narrow_channel(plain, words, field, channel), zero],
    })
}

fn narrow_channel<W: Word>(
    layout: &TexelLayout,
    words: &[W],
    field: BitField,
    channel: usize,
) -> W {
    let ((at, shift), bits) = (Pieces::of(layout).locate(field), field.bits);
    let (word, most) = (words[at], (1u32 << bits) - 1);
    let unsigned = || word.shr(shift).and(most);
    let signed = || word.shl(32 - bits - shift).sar(32 - bits);
    match (layout.numeric, layout.exponent) {
        (Numeric::Srgb, _) if channel < 3 => unsigned().look_up(&*FROM_SRGB),
        (Numeric::Unorm | Numeric::Srgb, _) => word.fraction(shift, most, 1.0 / most as f32),
        (Numeric::Snorm, _) => signed().to_float().fdiv((most >> 1) as f32).fmax(-1.0),
        (Numeric::Uscaled, _) => unsigned().to_float(),
        (Numeric::Sscaled, _) => signed().to_float(),
        (Numeric::Uint, _) => unsigned(),
        (Numeric::Sint, _) => signed(),
        (Numeric::Ufloat, Some(exponent)) => {
            unsigned().to_float().fmul(power_of_two(word.shr(exponent.shift).sub(24)))
        }
        (Numeric::Ufloat, None) => unsigned().shl(15 - bits).widen_half(),
        (Numeric::Sfloat, _) => unsigned().widen_half(),
    }
}

fn power_of_two<W: Word>(exponent: W) -> W {
    exponent.add(127).shl(23)
}

/// The pieces of a texel with these channels, then zeros. Values that do not fit are clamped. The
/// format must not be compressed.
pub fn encode<W: Word>(layout: &TexelLayout, channels: [[W; 2]; 4]) -> [W; 8] {
    let (pieces, mut words) = (Pieces::of(layout), [channels[0][0].constant(0); 8]);
    if layout.exponent.is_some() {
        words[0] = with_shared_exponent([0, 1, 2].map(|channel| channels[channel][0]));
        return words;
    }
    for (channel, (field, [low, high])) in layout.channels.into_iter().zip(channels).enumerate() {
        let Some(field) = field else { continue };
        let (at, shift) = pieces.locate(field);
        match field.bits {
            64 => (words[at], words[at + 1]) = (low, high),
            32 => words[at] = low,
            bits => words[at] = words[at].or(narrow_field(layout, low, bits, channel).shl(shift)),
        }
    }
    words
}

fn narrow_field<W: Word>(layout: &TexelLayout, value: W, bits: u32, channel: usize) -> W {
    let most = (1u32 << bits) - 1;
    let (top, signed_top) = (most as f32, (most >> 1) as f32);
    let is_number = || value.feq(value);
    let unit = || value.fmax(0.0).fmin(1.0);
    let signed = |scaled: W| is_number().select(scaled.round().to_int().and(most), 0);
    match layout.numeric {
        Numeric::Srgb if channel < 3 => {
            let curve = unit().pow(1.0 / 2.4).fma(1.055, -0.055);
            let coded = unit().fle(0.003_130_8).select(unit().fmul(12.92), curve);
            coded.fmul(top).round().to_int()
        }
        Numeric::Unorm | Numeric::Srgb => unit().fmul(top).round().to_int(),
        Numeric::Snorm => signed(value.fmax(-1.0).fmin(1.0).fmul(signed_top)),
        Numeric::Uscaled => value.fmax(0.0).fmin(top).round().to_int(),
        Numeric::Sscaled => signed(value.fmax(-signed_top - 1.0).fmin(signed_top)),
        Numeric::Uint => value.umin(most),
        Numeric::Sint => value.smax(!(most >> 1)).smin(most >> 1).and(most),
        Numeric::Sfloat => value.to_half(),
        // These round toward zero, so only infinity gives infinity.
        Numeric::Ufloat => {
            let finite = value.fmax(0.0).fmin(65504.0).and(u32::MAX >> 1 & u32::MAX << (28 - bits));
            let half = value.feq(f32::INFINITY).select(0x7c00, finite.to_half());
            is_number().select(half, 0x7e00).shr(15 - bits)
        }
    }
}

/// By the section "RGB to Shared Exponent Conversion".
fn with_shared_exponent<W: Word>(rgb: [W; 3]) -> W {
    let [red, green, blue] = rgb.map(|value| value.fmax(0.0).fmin(65408.0));
    let largest = red.fmax(green).fmax(blue).and(u32::MAX >> 1);
    let mantissa = |value: W, exponent: W| {
        value.fma(power_of_two(exponent.constant(24).sub(exponent)), 0.5).floor().to_int()
    };
    let first = largest.shr(23).sub(111).smax(0);
    let exponent = first.add(mantissa(largest, first).equals(512));
    [blue, green, red].into_iter().fold(exponent, |all, it| all.shl(9).or(mantissa(it, exponent)))
}

/// Whether an integer channel is too large for the format, for which Vulkan defines no texel.
pub fn misfits<W: Word>(layout: &TexelLayout, channel: usize, value: W) -> W {
    let most = layout.channels[channel].and_then(|field| 1u32.checked_shl(field.bits));
    match (layout.numeric, most) {
        (Numeric::Uint, Some(count)) => value.constant(count - 1).below(value),
        (Numeric::Sint, Some(count)) => value.constant(count - 1).below(value.add(count / 2)),
        _ => value.constant(0),
    }
}

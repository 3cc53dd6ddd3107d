//! Texels in bytes, for code that works on one at a time.

use trace_format::{Numeric, Scalar, TexelLayout};

use crate::{Pieces, Plain, decode, encode};

/// The bits of red, green, blue and alpha, in the type [`TexelLayout::scalar`]. `bytes` start with
/// the texel or its block, and read as zero where they end. `at` are its x and y.
pub fn read_texel(layout: &TexelLayout, bytes: &[u8], at: [u32; 2]) -> [u64; 4] {
    let (pieces, mut words) = (Pieces::of(layout), [Plain(0); 8]);
    for (word, piece) in words[..pieces.count].iter_mut().zip(bytes.chunks(pieces.bytes as usize)) {
        word.0 = piece.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
    }
    let channels = decode(layout, &words[..pieces.count], Plain(at[1] % 4 * 4 + at[0] % 4));
    channels.map(|[low, high]| u64::from(high.0) << 32 | u64::from(low.0))
}

/// The reverse, for a format that is not compressed.
pub fn write_texel(layout: &TexelLayout, channels: [u64; 4], bytes: &mut [u8]) {
    let pieces = Pieces::of(layout);
    let words =
        encode(layout, channels.map(|bits| [Plain(bits as u32), Plain((bits >> 32) as u32)]));
    for (word, piece) in words[..pieces.count].iter().zip(bytes.chunks_mut(pieces.bytes as usize)) {
        piece.copy_from_slice(&word.0.to_le_bytes()[..piece.len()]);
    }
}

/// The distance from a channel's value to the next that the format holds. A device may round a
/// float to either neighbour. It is zero for integers, and for floats of 32 bits and more.
pub fn step(layout: &TexelLayout, channel: usize, value: f64) -> f64 {
    let (Some(field), Scalar::Float(32)) = (layout.channels[channel], layout.scalar()) else {
        return 0.0;
    };
    let bits = if layout.compression.is_some() { 8 } else { field.bits as i32 };
    let of_float =
        |mantissa: i32| value.abs().log2().floor().max(-14.0).exp2() / 2f64.powi(mantissa);
    let unit = 1.0 / (2f64.powi(bits) - 1.0);
    match layout.numeric {
        // The slope of the curve at that value.
        Numeric::Srgb if channel < 3 => {
            unit * (2.4 / 1.055 * value.max(0.0).powf(1.4 / 2.4)).max(1.0 / 12.92)
        }
        Numeric::Unorm | Numeric::Srgb => unit,
        Numeric::Snorm => 1.0 / (2f64.powi(bits - 1) - 1.0),
        Numeric::Uscaled | Numeric::Sscaled => 1.0,
        Numeric::Ufloat if layout.exponent.is_some() => of_float(8),
        Numeric::Ufloat => of_float(bits - 5),
        Numeric::Sfloat if bits < 32 => of_float(10),
        Numeric::Sfloat | Numeric::Uint | Numeric::Sint => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use trace_format::TexelFormat;

    use super::*;

    fn layout(name: &str) -> &'static TexelLayout {
        TexelFormat::from_vulkan_name(name).and_then(TexelFormat::layout).unwrap()
    }

    #[test]
    fn floats_are_stored_as_the_specification_says() {
        let cases: [(&str, [f32; 4], u32); 7] = [
            ("R8G8B8A8_UNORM", [0.2, -1.0, f32::NAN, 7.0], 0xff00_0033),
            ("R8G8B8A8_SNORM", [-1.0, 1.0, f32::NAN, -9.0], 0x8100_7f81),
            ("B8G8R8A8_SRGB", [0.5, 0.002, 1.0, 0.2], 0x33bc_07ff),
            ("A2B10G10R10_UNORM_PACK32", [1.0, 0.0, 1.0, 0.34], 0x7ff0_03ff),
            ("R16G16_SFLOAT", [1.0, -2.0, 0.0, 0.0], 0xc000_3c00),
            ("B10G11R11_UFLOAT_PACK32", [1.0, -3.0, 1e9, 0.0], 0x3df << 22 | 0x3c0),
            ("E5B9G9R9_UFLOAT_PACK32", [1.0, 0.5, 0.0, 0.0], 16 << 27 | 128 << 9 | 256),
        ];
        for (name, floats, expected) in cases {
            let mut bytes = [0; 4];
            write_texel(layout(name), floats.map(|it| it.to_bits().into()), &mut bytes);
            assert_eq!(u32::from_le_bytes(bytes), expected, "{name}");
        }
    }

    #[test]
    fn every_format_reads_back_what_it_held() {
        let plain = TexelFormat::all().filter_map(TexelFormat::layout);
        for layout in plain.filter(|layout| layout.compression.is_none()) {
            for seed in 0..64u8 {
                let bytes: [u8; 32] =
                    std::array::from_fn(|at| (seed ^ 0x5a).wrapping_mul(2 * at as u8 + 37) & 0xbb);
                let (texel, mut again) = (read_texel(layout, &bytes, [0; 2]), [0; 32]);
                write_texel(layout, texel, &mut again);
                let is_nan = |bits: &u64| layout.scalar().number(*bits).to_f64().is_nan();
                if !texel.iter().any(is_nan) {
                    assert_eq!(read_texel(layout, &again, [0; 2]), texel, "{}", layout.name);
                }
            }
        }
    }

    #[test]
    fn a_block_gives_its_two_colours_and_those_between() {
        // White and black, with the indices 0, 1, 2 and 3 in the first row.
        let block = [0xff, 0xff, 0, 0, 0b1110_0100, 0, 0, 0];
        let red =
            |x| f32::from_bits(read_texel(layout("BC1_RGB_UNORM_BLOCK"), &block, [x, 0])[0] as u32);
        assert_eq!([0, 1, 2, 3].map(red), [1.0, 0.0, 170.0 / 255.0, 85.0 / 255.0]);
    }
}

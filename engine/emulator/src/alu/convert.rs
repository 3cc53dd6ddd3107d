//! Conversions of floats, in straight-line code that the compiler turns into vector instructions.

use super::elementary::ROUNDER;

/// The difference between the exponent biases of floats and halves, in a float's exponent.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_HALF: f32 = 1.0 / (1 << 24) as f32;

/// Rounds toward zero, and saturates. NaN gives 0.
#[inline(always)]
pub fn to_integer(value: f32, least: f64, most: f64) -> u32 {
    let whole = f64::from(value.trunc()).clamp(least, most) + ROUNDER;
    if value.is_nan() { 0 } else { whole.to_bits() as u32 }
}

#[inline(always)]
pub fn half_to_float(half: u32) -> u32 {
    let size = half & 0x7fff;
    let small = (size as i32 as f32 * SMALLEST_HALF).to_bits();
    let quiet = if size > 0x7c00 { 1 << 22 } else { 0 };
    let large =
        if size < 0x7c00 { (size << 13) + REBIAS } else { size << 13 | 0x7f80_0000 | quiet };
    (half & 0x8000) << 16 | if size < 0x400 { small } else { large }
}

/// Rounds to the nearest half, and at a tie to the even one.
#[inline(always)]
pub fn float_to_half(float: u32) -> u32 {
    let size = float & 0x7fff_ffff;
    // The last bit of a float near 0.5 is worth the smallest half.
    let small = (f32::from_bits(size) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal =
        (size.wrapping_sub(REBIAS).wrapping_add(0xfff + (size >> 13 & 1)) >> 13).min(0x7c00);
    let large = if size > 0x7f80_0000 { 0x7e00 | size >> 13 & 0x3ff } else { normal };
    float >> 16 & 0x8000 | if size < REBIAS + (1 << 23) { small } else { large }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use crate::alu::Alu;

    #[test]
    fn conversions_agree_with_the_half_crate_and_with_rust() {
        let apply = |op: Alu, a| op.apply([a, 0, 0, 0]);
        for half in 0..=u16::MAX {
            let float = f16::from_bits(half).to_f32_const().to_bits();
            assert_eq!(apply(Alu::HalfToFloat, half.into()), float);
            let wide = u32::from(half) << 16;
            for bits in [float, float + 0xfff, float + 0x1000, float + 0x1001, wide, wide | 0xffff]
            {
                let value = f32::from_bits(bits);
                assert_eq!(
                    apply(Alu::FloatToHalf, bits),
                    f16::from_f32_const(value).to_bits().into()
                );
                assert_eq!(apply(Alu::FloatToInt, bits), value as i32 as u32);
                assert_eq!(apply(Alu::FloatToUint, bits), value as u32);
            }
        }
    }
}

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

/// The same bits in a half are 256 times as small.
#[inline(always)]
pub fn e4m3_to_float(bits: u32) -> u32 {
    let value = f32::from_bits(half_to_float((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256.0;
    if bits & 0x7f == 0x7f { 0x7fc0_0000 } else { value.to_bits() }
}

/// Rounds to the nearest bfloat16, and at a tie to the even one.
#[inline(always)]
pub fn float_to_bfloat(float: u32) -> u32 {
    let nearest = float.wrapping_add(0x7fff + (float >> 16 & 1)) >> 16;
    if float & 0x7fff_ffff > 0x7f80_0000 { 0x7fc0 } else { nearest }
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

/// The sum if a float holds it, and else that of its two neighbours whose last bit is set.
#[inline(always)]
pub fn odd_sum(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let second = sum - a;
    let error = (a - (sum - second)) + (b - second);
    let cut = sum.to_bits().wrapping_sub((error.to_bits() ^ sum.to_bits()) >> 31);
    if error.abs() > 0.0 { f32::from_bits(cut | 1) } else { sum }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use crate::alu::Alu;

    #[test]
    fn a_fused_product_of_halves_is_rounded_once() {
        let mut state = 1u64;
        for _ in 0..200_000 {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            // Few bits in the factors make ties likely.
            let halves = [state >> 48 & 0xffe1, state >> 32 & 0xffc0, state >> 16 & 0xffff];
            let [a, b, c] = halves.map(|bits| f16::from_bits(bits as u16));
            let odd = Alu::OddFma.apply([a, b, c, c].map(|half| half.to_f32_const().to_bits()));
            let exact = a.to_f64_const().mul_add(b.to_f64_const(), c.to_f64_const());
            let own = Alu::FloatToHalf.apply([odd, 0, 0, 0]);
            assert_eq!(u64::from(own), crate::combine::float_bits(16, exact), "{a} {b} {c}");
        }
    }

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

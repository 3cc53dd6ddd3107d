//! Elementary functions of floats, in straight-line code that the compiler turns into vector
//! instructions. They compute in doubles, so a result is the nearest float or, rarely, its neighbour.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

/// 1/π in pieces of 29 bits, so that each times a float is exact.
const TURNS: [f64; 7] = [
    0.318_309_884_518_384_93,
    1.665_405_736_928_082_8e-9,
    1.138_005_030_367_416_5e-18,
    6.171_781_631_153_255e-27,
    1.119_196_541_541_783_2e-35,
    1.310_201_589_014_419_6e-44,
    1.860_237_439_258_869_5e-53,
];

/// Adding this rounds a small double to a whole number, and leaves that in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// Floats have ended long before this power of two.
pub const EXP_LIMIT: f64 = 200.0;
pub const EXP_TERMS: [f64; 12] = taylor(0, 1);

#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let x = x.clamp(-EXP_LIMIT, EXP_LIMIT);
    let whole = x + ROUNDER;
    let rest = (x - (whole - ROUNDER)) * LN_2;
    let scale = f64::from_bits(whole.to_bits().wrapping_add(1023) << 52);
    polynomial(rest, EXP_TERMS) * scale
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    exp2(x * LOG2_E)
}

#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    // The logarithm of (1 + s) / (1 - s) is 2 (s + s³/3 + s⁵/5 + ...).
    let s = (near_one - 1.0) / (near_one + 1.0);
    let mut series = 0.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (s * s) + 2.0 * LOG2_E / odd;
    }
    let result = f64::from(exponent as i32) + s * series;
    let special = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let special = if x < 0.0 { f64::NAN } else { special };
    if (x > 0.0) & (x < f64::INFINITY) { result } else { special }
}

#[inline(always)]
pub fn log(x: f64) -> f64 {
    log2(x) * LN_2
}

/// GPUs compute it in this way too, so a negative base gives NaN.
#[inline(always)]
pub fn pow(base: f64, power: f64) -> f64 {
    let result = exp2(power * log2(base));
    if (power == 0.0) & (base >= 0.0) | (base == 1.0) { 1.0 } else { result }
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let grown = exp(2.0 * x);
    let result = (grown - 1.0) / (grown + 1.0);
    if x.abs() < 1e-5 { x } else { result }
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let result = sine(x, 0.0);
    if x == 0.0 { x } else { result }
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    sine(x, 0.5)
}

#[inline(always)]
pub fn inverse_sqrt(x: f32) -> f32 {
    let rough = 1.0 / x.sqrt();
    let y = f64::from(rough);
    let refined = (y * (1.5 - 0.5 * f64::from(x) * y * y)) as f32;
    if (x > 0.0) & (x < f32::INFINITY) { refined } else { rough }
}

/// The sine of `x + phase * π`, where `x` is a float.
#[inline(always)]
fn sine(x: f64, phase: f64) -> f64 {
    let mut turns = phase;
    for piece in TURNS {
        let product = x * piece;
        turns += product - 2.0 * (0.5 * product).round_ties_even();
    }
    let whole = turns + ROUNDER;
    let angle = (turns - (whole - ROUNDER)) * PI;
    let sine = angle * polynomial(-angle * angle, const { taylor::<9>(1, 2) });
    f64::from_bits(sine.to_bits() ^ whole.to_bits() << 63)
}

/// 1/first!, 1/(first + step)! and so on, where `first` is 0 or 1.
const fn taylor<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let (mut n, mut factorial) = (first + 1, 1.0);
    while (n - first) / step < N {
        factorial *= n as f64;
        if (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// The constant term comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, terms: [f64; N]) -> f64 {
    let mut sum = terms[N - 1];
    for at in (0..N - 1).rev() {
        sum = sum * x + terms[at];
    }
    sum
}

#[cfg(test)]
mod tests {
    use crate::alu::{Alu, rounded};

    /// Floats of every magnitude, many of an everyday size, and the special ones.
    fn floats() -> impl Iterator<Item = f32> + Clone {
        let all = (0..=u32::MAX).step_by(214_749).map(f32::from_bits);
        let everyday = (-4000..4000).map(|at| at as f32 / 32.0);
        all.chain(everyday).chain([-0.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 1e-45])
    }

    #[track_caller]
    fn check(op: Alu, a: f32, b: f32, exact: f64) {
        let (ours, nearest) = (op.apply([a.to_bits(), b.to_bits(), 0, 0]), exact as f32);
        let close = [exact * (1.0 - 1e-9), exact * (1.0 + 1e-9)].map(|end| rounded(end as f32));
        assert!(close.contains(&ours), "{op:?}({a:e}, {b:e}) is {nearest:e}, not {ours:#x}");
    }

    #[test]
    fn results_are_the_floats_nearest_to_libm() {
        for a in floats() {
            let x = f64::from(a);
            check(Alu::Exp2, a, 0.0, libm::exp2(x));
            check(Alu::Exp, a, 0.0, libm::exp(x));
            check(Alu::Log2, a, 0.0, libm::log2(x));
            check(Alu::Log, a, 0.0, libm::log(x));
            check(Alu::Sin, a, 0.0, libm::sin(x));
            check(Alu::Cos, a, 0.0, libm::cos(x));
            check(Alu::Tanh, a, 0.0, libm::tanh(x));
            check(Alu::InverseSqrt, a, 0.0, x.sqrt().recip());
            for b in [0.0, 2.0, -3.0, 0.4545, f32::INFINITY].into_iter().filter(|_| a >= 0.0) {
                check(Alu::Pow, a, b, libm::pow(x.abs(), b.into()));
            }
        }
    }
}

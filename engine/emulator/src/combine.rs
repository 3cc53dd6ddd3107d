//! The operators of reductions, scans and atomics, on the bits of any scalar.

use half::f16;
use trace_format::{Number, Operator, Scalar};

use crate::ir::Combiner;

impl Combiner {
    /// What an exclusive scan gives its first lane.
    pub fn identity(self) -> u64 {
        let ones = if self.scalar == Scalar::Bool { 1 } else { self.ones() };
        match (self.operator, self.scalar) {
            (Operator::Add | Operator::Or | Operator::Xor, _) => 0,
            (Operator::Mul, Scalar::Float(width)) => float_bits(width, 1.0),
            (Operator::Min, Scalar::Float(width)) => float_bits(width, f64::INFINITY),
            (Operator::Max, Scalar::Float(width)) => float_bits(width, f64::NEG_INFINITY),
            (Operator::Mul, _) => 1,
            (Operator::Min, Scalar::Int(_)) => ones >> 1,
            (Operator::Max, Scalar::Int(_)) => (ones >> 1) + 1,
            (Operator::Max, _) => 0,
            (Operator::Min | Operator::And, _) => ones,
        }
    }

    pub fn apply(self, a: u64, b: u64) -> u64 {
        self.flush(self.unflushed(self.flush(a), self.flush(b)))
    }

    fn flush(self, bits: u64) -> u64 {
        let Scalar::Float(width) = self.scalar else { return bits };
        let is_subnormal = bits & float_bits(width, f64::INFINITY) == 0;
        if self.flushes && is_subnormal { bits & 1 << (width - 1) } else { bits }
    }

    fn unflushed(self, a: u64, b: u64) -> u64 {
        let (x, y) = (self.scalar.number(a), self.scalar.number(b));
        let below = |x: Number, y: Number| match (x, y) {
            (Number::Int(x), Number::Int(y)) => x < y,
            (Number::Uint(x), Number::Uint(y)) => x < y,
            _ => x.to_f64() < y.to_f64(),
        };
        match (self.operator, self.scalar) {
            // A double has more than twice the digits of a float, so rounding twice is harmless.
            (Operator::Add, Scalar::Float(width)) => float_bits(width, x.to_f64() + y.to_f64()),
            (Operator::Mul, Scalar::Float(width)) => float_bits(width, x.to_f64() * y.to_f64()),
            (Operator::Add, _) => a.wrapping_add(b) & self.ones(),
            (Operator::Mul, _) => a.wrapping_mul(b) & self.ones(),
            (Operator::Min | Operator::Max, _) if x.to_f64().is_nan() => b,
            (Operator::Min, _) if below(y, x) => b,
            (Operator::Max, _) if below(x, y) => b,
            (Operator::Min | Operator::Max, _) => a,
            (Operator::And, _) => a & b,
            (Operator::Or, _) => a | b,
            (Operator::Xor, _) => a ^ b,
        }
    }

    /// Whether the result is the same in whatever order values are combined.
    pub fn is_exact(self) -> bool {
        !matches!(self.scalar, Scalar::Float(_))
    }

    fn ones(self) -> u64 {
        u64::MAX >> (64 - self.scalar.bits())
    }
}

/// The nearest float of this width. Every NaN becomes the same one.
pub fn float_bits(width: u8, value: f64) -> u64 {
    match (width, value.is_nan()) {
        (16, true) => 0x7e00,
        (16, false) => f16::from_f32_const(round_to_odd(value)).to_bits().into(),
        (32, true) => 0x7fc0_0000,
        (32, false) => (value as f32).to_bits().into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits(),
    }
}

/// A float that rounds to the same half as `value` does.
fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if f64::from(near) == value || near.is_infinite() {
        return near;
    }
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

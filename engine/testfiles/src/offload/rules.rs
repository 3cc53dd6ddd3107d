//! The suite's tolerances for floats that are neither equal nor NaN.

use trace_format::Scalar;
use wavedbg_frontend::judge::Closeness;

#[derive(Clone, Copy, Debug)]
pub struct FloatRule {
    pub(super) bound: Bound,
    /// Whether a zero may stand for an expected denormal of the same sign.
    pub(super) may_flush: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    Epsilon(f64),
    Ulps { ulps: u64, zero_tolerance: f64 },
}

impl Closeness for FloatRule {
    fn allows(&self, actual: u64, expected: u64, scalar: Scalar) -> bool {
        let (a, b) = (scalar.number(actual).to_f64(), scalar.number(expected).to_f64());
        let smallest_normal =
            if scalar.bits() == 64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let flushed =
            a == 0.0 && b.abs() < smallest_normal && a.is_sign_negative() == b.is_sign_negative();
        match self.bound {
            _ if self.may_flush && flushed => true,
            Bound::Epsilon(epsilon) if scalar.bits() == 64 => (a - b).abs() < epsilon,
            Bound::Epsilon(epsilon) => (a as f32 - b as f32).abs() < epsilon as f32,
            Bound::Ulps { zero_tolerance: zero, .. }
                if zero > 0.0 && a.abs().min(b.abs()) <= zero =>
            {
                (a - b).abs() <= zero
            }
            Bound::Ulps { ulps, .. } if scalar.bits() == 16 => {
                let ordered =
                    |bits: u64| if bits & 0x8000 == 0 { 0x8000 + bits } else { 0x10000 - bits };
                ordered(actual).abs_diff(ordered(expected)) <= ulps
            }
            Bound::Ulps { ulps, .. } => actual.abs_diff(expected) <= ulps,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tolerances_have_their_edges() {
        let ulps =
            |ulps| FloatRule { bound: Bound::Ulps { ulps, zero_tolerance: 0.0 }, may_flush: true };
        assert!(ulps(2).allows(0x3f80_0002, 0x3f80_0000, Scalar::Float(32)));
        assert!(!ulps(1).allows(0x3f80_0002, 0x3f80_0000, Scalar::Float(32)));
        assert!(ulps(2).allows(0x8001, 0x0001, Scalar::Float(16)));
        assert!(ulps(0).allows(0, 5, Scalar::Float(32)));
        let half_apart = FloatRule { bound: Bound::Epsilon(0.5), may_flush: false };
        assert!(!half_apart.allows(
            1.5f32.to_bits().into(),
            1f32.to_bits().into(),
            Scalar::Float(32)
        ));
    }
}

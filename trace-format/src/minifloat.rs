//! The small floats of machine learning: bfloat16, and the two 8-bit floats of the Open Compute Project.

/// A float that is none of IEEE's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Minifloat {
    /// The high half of a `float`.
    Bfloat16,
    /// Four bits of exponent and three of fraction. It has no infinity, and its largest value is 448.
    E4M3,
    /// Five bits of exponent and two of fraction: the high half of a `half`.
    E5M2,
}

impl Minifloat {
    /// The width in bits.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bfloat16 => 16,
            Self::E4M3 | Self::E5M2 => 8,
        }
    }

    /// The bits of its fraction.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Bfloat16 => 7,
            Self::E4M3 => 3,
            Self::E5M2 => 2,
        }
    }

    /// The name of the type in GLSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bfloat16 => "bfloat16_t",
            Self::E4M3 => "floate4m3_t",
            Self::E5M2 => "floate5m2_t",
        }
    }

    /// The bits of the largest finite value.
    pub const fn largest(self) -> u32 {
        match self {
            Self::Bfloat16 => 0x7f7f,
            Self::E4M3 => 0x7e,
            Self::E5M2 => 0x7b,
        }
    }

    const fn bias(self) -> i32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    /// The value of these bits, which a `float` holds exactly.
    pub fn decode(self, bits: u32) -> f32 {
        let (sign, fraction) = (1 << (self.bits() - 1), self.fraction_bits());
        let size = bits & (sign - 1);
        let value = if size <= self.largest() {
            let exponent = (size >> fraction).max(1);
            let units = size - ((exponent - 1) << fraction);
            let unit = power_of_two(exponent as i32 - self.bias() - fraction as i32);
            (f64::from(units) * unit) as f32
        } else if size == self.largest() + 1 && self != Self::E4M3 {
            f32::INFINITY
        } else {
            return f32::NAN;
        };
        if bits & sign == 0 { value } else { -value }
    }

    /// The bits of the nearest value, and at a tie of the even one. What is too large becomes an
    /// infinity, or NaN where there is none.
    pub fn encode(self, value: f64) -> u32 {
        let (sign, fraction) = (1 << (self.bits() - 1), self.fraction_bits());
        if value.is_nan() {
            return if self == Self::Bfloat16 { 0x7fc0 } else { 0x7f };
        }
        let size = value.abs().min(power_of_two(130));
        let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(1 - self.bias());
        let units = (size / power_of_two(exponent - fraction as i32)).round_ties_even() as u32;
        let bits = (((exponent + self.bias() - 1) as u32) << fraction) + units;
        bits.min(self.largest() + 1) | if value.is_sign_negative() { sign } else { 0 }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::Minifloat::{Bfloat16, E4M3, E5M2};

    #[test]
    fn each_agrees_with_the_type_that_it_is_the_high_half_of() {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        assert!((0..1 << 16).all(|bits| same(Bfloat16.decode(bits), f32::from_bits(bits << 16))));
        let half = |bits: u32| half::f16::from_bits((bits << 8) as u16).to_f32();
        assert!((0..1 << 8).all(|bits| same(E5M2.decode(bits), half(bits))));
        for value in (0..u32::MAX).step_by(0x4000).map(f32::from_bits).filter(|it| !it.is_nan()) {
            assert_eq!(Bfloat16.encode(value.into()), half::bf16::from_f32(value).to_bits().into());
        }
    }

    /// The values are those of table 2 in the OCP 8-bit Floating Point Specification.
    #[test]
    fn the_ends_of_the_8_bit_floats_are_those_of_their_specification() {
        let ends = [0x7e, 0x08, 0x07, 0x01].map(|bits| E4M3.decode(bits));
        assert_eq!(ends, [448.0, 1.0 / 64.0, 0.875 / 64.0, 1.0 / 512.0]);
        assert!(E4M3.decode(0x7f).is_nan() && E4M3.decode(0xff).is_nan());
        let rounded = [464.0, 464.1, -1.0625, 1.1875, f64::INFINITY].map(|it| E4M3.encode(it));
        assert_eq!(rounded, [0x7e, 0x7f, 0xb8, 0x3a, 0x7f]);
        assert_eq!([57344.0, 61439.0, 61440.0].map(|it| E5M2.encode(it)), [0x7b, 0x7b, 0x7c]);
        for kind in [E4M3, E5M2] {
            assert!((0..=kind.largest()).all(|bits| kind.encode(kind.decode(bits).into()) == bits));
        }
    }
}

//! The arithmetic that the formulas are written in.

use half::f16;

/// A function of three 64-bit operands.
pub type WideFn = fn(u64, u64, u64) -> u64;

/// Thirty-two bits of one lane, or of all lanes. A truth value is 0 or 1.
pub trait Word: Copy {
    /// A word of the same kind with these bits.
    fn constant(self, bits: u32) -> Self;
    /// Its bits, if they are known and the same in all lanes.
    fn known(self) -> Option<u32>;
    /// An operation with this word as its first operand.
    fn apply(self, op: Op, others: &[Self]) -> Self;
    /// The entry of a table at this index, or the last one.
    fn look_up(self, table: &[u32]) -> Self;
    /// Each operand and the result are a low and a high half.
    fn wide(function: WideFn, operands: [[Self; 2]; 3]) -> [Self; 2];
}

/// A word, or a constant that becomes one.
pub trait Operand<W> {
    fn beside(self, other: W) -> W;
}

impl<W: Word> Operand<W> for W {
    fn beside(self, _: W) -> W {
        self
    }
}

impl<W: Word> Operand<W> for u32 {
    fn beside(self, other: W) -> W {
        other.constant(self)
    }
}

impl<W: Word> Operand<W> for f32 {
    fn beside(self, other: W) -> W {
        other.constant(self.to_bits())
    }
}

/// The bits of one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plain(pub u32);

macro_rules! operations {
    ($($op:ident $method:ident($first:ident $(, $other:ident)*) => $body:expr,)*) => {
        /// An operation on words.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($op,)* }

        /// Each operation as a method.
        pub trait Arithmetic: Word {
            $(#[inline]
            fn $method(self $(, $other: impl Operand<Self>)*) -> Self {
                self.apply(Op::$op, &[$($other.beside(self)),*])
            })*
        }

        impl Op {
            #[inline]
            fn of(self, first: u32, others: &[Plain]) -> u32 {
                match (self, others) {
                    $((Self::$op, &[$(Plain($other)),*]) => {
                        let $first = first;
                        $body
                    })*
                    _ => unreachable!("each method gives its operation's operands"),
                }
            }
        }
    };
}

impl<W: Word> Arithmetic for W {}

operations! {
    Add add(a, b) => a.wrapping_add(b),
    Sub sub(a, b) => a.wrapping_sub(b),
    Mul mul(a, b) => a.wrapping_mul(b),
    SRem srem(a, b) => (a as i32).checked_rem(b as i32).unwrap_or(0) as u32,
    And and(a, b) => a & b,
    Or or(a, b) => a | b,
    Xor xor(a, b) => a ^ b,
    Shl shl(a, b) => a.wrapping_shl(b),
    Shr shr(a, b) => a.wrapping_shr(b),
    Sar sar(a, b) => (a as i32).wrapping_shr(b) as u32,
    UMin umin(a, b) => a.min(b),
    UMax umax(a, b) => a.max(b),
    SMin smin(a, b) => (a as i32).min(b as i32) as u32,
    SMax smax(a, b) => (a as i32).max(b as i32) as u32,
    Eq equals(a, b) => (a == b).into(),
    ULt below(a, b) => (a < b).into(),
    Select select(condition, a, b) => if condition != 0 { a } else { b },
    FAdd fadd(a, b) => (float(a) + float(b)).to_bits(),
    FSub fsub(a, b) => (float(a) - float(b)).to_bits(),
    FMul fmul(a, b) => (float(a) * float(b)).to_bits(),
    FDiv fdiv(a, b) => (float(a) / float(b)).to_bits(),
    Fma fma(a, b, c) => float(a).mul_add(float(b), float(c)).to_bits(),
    FMin fmin(a, b) => if float(b) < float(a) || float(a).is_nan() { b } else { a },
    FMax fmax(a, b) => if float(a) < float(b) || float(a).is_nan() { b } else { a },
    FEq feq(a, b) => (float(a) == float(b)).into(),
    FLt flt(a, b) => (float(a) < float(b)).into(),
    FLe fle(a, b) => (float(a) <= float(b)).into(),
    Floor floor(a) => float(a).floor().to_bits(),
    Ceil ceil(a) => float(a).ceil().to_bits(),
    RoundEven round(a) => float(a).round_ties_even().to_bits(),
    Log2 log2(a) => (f64::from(float(a)).log2() as f32).to_bits(),
    Pow pow(a, b) => (f64::from(float(a)).powf(float(b).into()) as f32).to_bits(),
    FloatToInt to_int(a) => float(a) as i32 as u32,
    IntToFloat to_float(a) => (a as i32 as f32).to_bits(),
    HalfToFloat widen_half(a) => f16::from_bits(a as u16).to_f32().to_bits(),
    FloatToHalf to_half(a) => f16::from_f32(float(a)).to_bits().into(),
    Fraction fraction(a, shift, most, inverse) => fraction(a, shift, most, inverse),
    Lerp lerp(a, b, share) => lerp(a, b, share),
    MixBytes mix_bytes(a, b, shift, share) => mix_bytes(a, b, shift, share),
    Mix mix(a, b, share) => mix(a, b, share),
    ByteFraction byte_fraction(code) => byte_fraction(code),
    FromCentres off_centres(at) => from_centres(at),
    Share share(at) => share(at),
    TexelIndex texel_index(at) => texel_index(at),
}

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// A field of up to 24 bits divided by `most`, which is its mask. The quotient is rounded correctly,
/// with no division: `inverse` is the float `1 / most`, and one step mends the product's error.
#[inline(always)]
pub fn fraction(word: u32, shift: u32, most: u32, inverse: u32) -> u32 {
    let field = (word.wrapping_shr(shift) & most) as i32 as f32;
    let near = field * float(inverse);
    near.mul_add(-(most as i32 as f32), field).mul_add(float(inverse), near).to_bits()
}

/// The float that lies a share of the way from `a` to `b`. A texel without weight does not count,
/// even if it is infinite, and equal texels give their own value exactly.
#[inline(always)]
pub fn lerp(a: u32, b: u32, share: u32) -> u32 {
    let mixed = float(share).mul_add(float(b), float(a) * (1.0 - float(share)));
    let mixed = if mixed.is_nan() { 0x7fc0_0000 } else { mixed.to_bits() };
    if (a == b) | (float(share) == 0.0) { a } else { mixed }
}

/// As [`lerp`], for floats and a share that are known to be finite.
#[inline(always)]
pub fn mix(a: u32, b: u32, share: u32) -> u32 {
    float(share).mul_add(float(b) - float(a), float(a)).to_bits()
}

/// The same for one byte of each of two words.
#[inline(always)]
pub fn mix_bytes(a: u32, b: u32, shift: u32, share: u32) -> u32 {
    let code = |word: u32| ((word.wrapping_shr(shift) & 255) as i32 as f32).to_bits();
    mix(code(a), code(b), share)
}

/// A float divided by 255, in the manner of [`fraction`].
#[inline(always)]
pub fn byte_fraction(code: u32) -> u32 {
    let near = float(code) * (1.0 / 255.0);
    near.mul_add(-255.0, float(code)).mul_add(1.0 / 255.0, near).to_bits()
}

/// A coordinate in texels, counted from the centre of the first. One that misses a centre by
/// rounding alone is moved there, so that it gives just that texel, as on every device.
#[inline(always)]
pub fn from_centres(at: u32) -> u32 {
    const ROUNDING: f32 = 1.0 / (1 << 22) as f32;
    let shifted = float(at) - 0.5;
    let nearest = shifted.round_ties_even();
    let is_centred = (shifted - nearest).abs() <= float(at).abs() * ROUNDING;
    (if is_centred { nearest } else { shifted }).to_bits()
}

/// The part of a coordinate after the point, which is zero if it is not finite.
#[inline(always)]
pub fn share(at: u32) -> u32 {
    let part = float(at) - float(at).floor();
    if part >= f32::MIN_POSITIVE { part.to_bits() } else { 0 }
}

/// The part before the point, held within 2^30 so that neighbours do not wrap. NaN gives zero.
#[inline(always)]
pub fn texel_index(at: u32) -> u32 {
    // Unlike `as`, these shifts compile to vector instructions.
    let whole = float(at).floor().to_bits();
    let (magnitude, sign) = (whole & !(1 << 31), (whole as i32 >> 31) as u32);
    let held = magnitude.min(((1 << 30) as f32).to_bits());
    let size = (held << 8 | 1 << 31) >> (158 - (held >> 23)).min(31);
    let is_zero = magnitude.wrapping_sub(1) >= f32::INFINITY.to_bits();
    (size ^ sign).wrapping_sub(sign) & u32::from(is_zero).wrapping_sub(1)
}

impl Word for Plain {
    #[inline]
    fn constant(self, bits: u32) -> Self {
        Self(bits)
    }

    #[inline]
    fn known(self) -> Option<u32> {
        Some(self.0)
    }

    #[inline]
    fn apply(self, op: Op, others: &[Self]) -> Self {
        Self(op.of(self.0, others))
    }

    #[inline]
    fn look_up(self, table: &[u32]) -> Self {
        Self(table.get(self.0 as usize).or(table.last()).copied().unwrap_or(0))
    }

    fn wide(function: WideFn, operands: [[Self; 2]; 3]) -> [Self; 2] {
        let [a, b, c] = operands.map(|[low, high]| u64::from(high.0) << 32 | u64::from(low.0));
        let bits = function(a, b, c);
        [Self(bits as u32), Self((bits >> 32) as u32)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_without_a_neighbour_is_its_own_fraction() {
        for code in 0..=255 {
            let own = byte_fraction(mix_bytes(code << 8, !0, 8, 0));
            assert_eq!(own, (code as f32 / 255.0).to_bits());
        }
    }

    #[test]
    fn an_index_is_the_floor_within_its_limits() {
        for at in [0.0, -0.0, 0.9, -0.1, -7.0, 8e6, -3e8, 4e9, f32::NEG_INFINITY, f32::NAN] {
            let wanted = (at.floor() as i32).clamp(-1 << 30, 1 << 30);
            assert_eq!(texel_index(at.to_bits()) as i32, wanted, "{at}");
        }
    }

    #[test]
    fn a_fraction_has_the_bits_of_a_division() {
        for bits in [1, 2, 4, 5, 6, 8, 10, 12, 16, 24] {
            let most = (1u32 << bits) - 1;
            for field in (0..=most).rev().step_by(1 + (most >> 16) as usize) {
                let own = fraction(field << 3, 3, most, (1.0 / most as f32).to_bits());
                assert_eq!(own, (field as f32 / most as f32).to_bits(), "{field} of {most}");
            }
        }
    }
}

//! The operations on 32 bits a lane. Each is written once, for constant folding and for the kernels.
//!
//! None panics or traps, since idle lanes hold leftovers. Every NaN that arithmetic makes is the same
//! one, so that the bits do not depend on the CPU's vector instructions.

mod convert;
pub mod elementary;
mod pairs;

use trace_format::OUT_OF_BOUNDS;

use crate::sources::UNWRITTEN;

/// An operation as a type, so that a kernel can be compiled for it.
pub trait Lanewise {
    const ARITY: usize;
    fn apply(args: [u32; 4]) -> u32;
}

/// Something that is done with the type of an operation.
pub trait Visitor {
    type Output;
    fn visit<Op: Lanewise>(self) -> Self::Output;
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),+) => $body:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Alu { $($(#[$doc])* $name,)* }

        impl Alu {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$name => types::$name::ARITY,)*
                }
            }

            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self {
                    $(Self::$name => visitor.visit::<types::$name>(),)*
                }
            }
        }

        mod types {
            $(pub struct $name;)*
        }

        $(impl Lanewise for types::$name {
            const ARITY: usize = [$(stringify!($arg)),+].len();

            #[inline(always)]
            fn apply([$($arg),+, ..]: [u32; 4]) -> u32 {
                $body
            }
        })*
    };
}

operations! {
    Add(a, b) => a.wrapping_add(b),
    Sub(a, b) => a.wrapping_sub(b),
    Mul(a, b) => a.wrapping_mul(b),
    MulHigh(a, b) => ((u64::from(a) * u64::from(b)) >> 32) as u32,
    SMulHigh(a, b) => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
    UDiv(a, b) => if b == 0 { u32::MAX } else { divide(a, b) },
    URem(a, b) => if b == 0 { u32::MAX } else { a.wrapping_sub(divide(a, b).wrapping_mul(b)) },
    SDiv(a, b) => if b == 0 { u32::MAX } else { signed_divide(a, b) },
    SRem(a, b) => if b == 0 { u32::MAX } else { a.wrapping_sub(signed_divide(a, b).wrapping_mul(b)) },
    And(a, b) => a & b,
    AndNot(a, b) => a & !b,
    Or(a, b) => a | b,
    Xor(a, b) => a ^ b,
    Shl(a, b) => a.wrapping_shl(b),
    Shr(a, b) => a.wrapping_shr(b),
    Sar(a, b) => (a as i32).wrapping_shr(b) as u32,
    RotateRight(a, b) => a.rotate_right(b),
    UMin(a, b) => a.min(b),
    UMax(a, b) => a.max(b),
    SMin(a, b) => (a as i32).min(b as i32) as u32,
    SMax(a, b) => (a as i32).max(b as i32) as u32,
    Eq(a, b) => (a == b).into(),
    Ne(a, b) => (a != b).into(),
    ULt(a, b) => (a < b).into(),
    ULe(a, b) => (a <= b).into(),
    SLt(a, b) => ((a as i32) < b as i32).into(),
    SLe(a, b) => (a as i32 <= b as i32).into(),
    UGt(a, b) => (a > b).into(),
    UGe(a, b) => (a >= b).into(),
    SGt(a, b) => (a as i32 > b as i32).into(),
    SGe(a, b) => (a as i32 >= b as i32).into(),
    CountOnes(a) => a.count_ones(),
    Reverse(a) => a.reverse_bits(),
    FindLsb(a) => if a == 0 { u32::MAX } else { a.trailing_zeros() },
    FindMsb(a) => 31u32.wrapping_sub(a.leading_zeros()),
    Select(condition, a, b) => if condition != 0 { a } else { b },
    /// A bad index gives an offset that stays out of bounds, and that [`bad_index`] reads.
    Index(offset, index, stride, len) => {
        let poison = past_length(index);
        let inside = offset.wrapping_add(index.wrapping_mul(stride)).min(POISON - 1);
        if offset >= OUT_OF_BOUNDS { offset } else if index < len { inside } else { poison }
    },

    /// A subnormal float becomes zero. Arithmetic does this to its result, but not to its operands.
    Flush(a) => flush(a),
    FAdd(a, b) => rounded(float(a) + float(b)),
    FSub(a, b) => rounded(float(a) - float(b)),
    FMul(a, b) => rounded(float(a) * float(b)),
    FDiv(a, b) => rounded(float(a) / float(b)),
    FRem(a, b) => rounded(float(a) % float(b)),
    Fma(a, b, c) => rounded(float(a).mul_add(float(b), float(c))),
    /// `a × b + c` for floats that hold halves. It is rounded to the odd neighbour, so that rounding it
    /// to a half gives what rounding once would.
    OddFma(a, b, c) => bits(convert::odd_sum(float(a) * float(b), float(c))),
    FMin(a, b) => if float(b) < float(a) || float(a).is_nan() { b } else { a },
    FMax(a, b) => if float(a) < float(b) || float(a).is_nan() { b } else { a },
    FEq(a, b) => (float(a) == float(b)).into(),
    FLt(a, b) => (float(a) < float(b)).into(),
    FLe(a, b) => (float(a) <= float(b)).into(),
    Floor(a) => bits(float(a).floor()),
    Ceil(a) => bits(float(a).ceil()),
    Trunc(a) => bits(float(a).trunc()),
    RoundEven(a) => bits(float(a).round_ties_even()),
    Sqrt(a) => bits(float(a).sqrt()),
    InverseSqrt(a) => bits(elementary::inverse_sqrt(float(a))),
    Exp(a) => rounded(elementary::exp(float(a).into()) as f32),
    Exp2(a) => rounded(elementary::exp2(float(a).into()) as f32),
    Log(a) => bits(elementary::log(float(a).into()) as f32),
    Log2(a) => bits(elementary::log2(float(a).into()) as f32),
    Pow(a, b) => rounded(elementary::pow(float(a).into(), float(b).into()) as f32),
    Sin(a) => rounded(elementary::sin(float(a).into()) as f32),
    Cos(a) => bits(elementary::cos(float(a).into()) as f32),
    Tanh(a) => rounded(elementary::tanh(float(a).into()) as f32),
    FloatToInt(a) => convert::to_integer(float(a), i32::MIN.into(), i32::MAX.into()),
    FloatToUint(a) => convert::to_integer(float(a), 0.0, u32::MAX.into()),
    IntToFloat(a) => (a as i32 as f32).to_bits(),
    UintToFloat(a) => (a as f32).to_bits(),
    HalfToFloat(a) => convert::half_to_float(a),
    FloatToHalf(a) => convert::float_to_half(a),
    FloatToBfloat(a) => convert::float_to_bfloat(a),
    E4M3ToFloat(a) => convert::e4m3_to_float(a),
    /// A normalized channel of a texel.
    Fraction(word, shift, most, inverse) => wavedbg_texels::fraction(word, shift, most, inverse),
    Lerp(a, b, share) => wavedbg_texels::lerp(a, b, share),
    /// The steps of a linear filter over channels of one byte.
    MixBytes(a, b, shift, share) => wavedbg_texels::mix_bytes(a, b, shift, share),
    Mix(a, b, share) => bits(float(wavedbg_texels::mix(a, b, share))),
    ByteFraction(code) => wavedbg_texels::byte_fraction(code),
    /// A coordinate in texels, as a linear filter takes it apart.
    FromCentres(at) => wavedbg_texels::from_centres(at),
    Share(at) => wavedbg_texels::share(at),
    TexelIndex(at) => wavedbg_texels::texel_index(at),

    /// Doubles come as their low and high halves, and each half of a result is computed apart.
    DAddLow(a, b, c, d) => double_bits(double(a, b) + double(c, d)) as u32,
    DAddHigh(a, b, c, d) => (double_bits(double(a, b) + double(c, d)) >> 32) as u32,
    DMulLow(a, b, c, d) => double_bits(double(a, b) * double(c, d)) as u32,
    DMulHigh(a, b, c, d) => (double_bits(double(a, b) * double(c, d)) >> 32) as u32,
    DEq(a, b, c, d) => (double(a, b) == double(c, d)).into(),
    DLt(a, b, c, d) => (double(a, b) < double(c, d)).into(),
    DLe(a, b, c, d) => (double(a, b) <= double(c, d)).into(),

    /// The shadow of a factor, unless the other factor is a defined zero.
    UnlessTimesZero(shadow, other, other_shadow) => if other | other_shadow == 0 { 0 } else { shadow },
    /// The undefined bits of one half of a scalar: `all`, unless some of either half are singled out.
    UndefinedBits(shadow, own, other, all) => {
        if shadow == 0 { 0 } else if own | other == 0 { all } else { own }
    },
    /// The undefined bits of `a & b`, from those of `a` and `b`.
    UndefinedAnd(open_a, a, open_b, b) => open_a & (open_b | b) | open_b & a,
    /// The undefined bits of `a | b`, from those of `a` and `b`.
    UndefinedOr(open_a, a, open_b, b) => open_a & (open_b | !b) | open_b & !a,
    /// The first read of an unwritten value becomes its origin.
    ReadAt(shadow, origin) => if shadow == UNWRITTEN { origin } else { shadow },
}

pub const POISON: u32 = 3 << 30;
pub const INDEX_BIAS: i32 = 1 << 29;

/// The offset that stays out of bounds, and that tells [`bad_index`] this index.
#[inline(always)]
pub fn past_length(index: u32) -> u32 {
    ((index as i32).clamp(-INDEX_BIAS, INDEX_BIAS - 1) + INDEX_BIAS) as u32 | POISON
}

/// The index that put an offset out of bounds, if it was past an array's declared length.
pub fn bad_index(offset: u32) -> Option<i32> {
    (offset >= POISON).then(|| (offset - POISON) as i32 - INDEX_BIAS)
}

impl Alu {
    pub fn apply(self, args: [u32; 4]) -> u32 {
        struct Apply([u32; 4]);
        impl Visitor for Apply {
            type Output = u32;
            fn visit<Op: Lanewise>(self) -> u32 {
                Op::apply(self.0)
            }
        }
        self.visit(Apply(args))
    }

    /// Whether its result is a float that is never subnormal, if its operands are not.
    pub fn keeps_flushed(self) -> bool {
        use Alu::*;
        matches!(self, Flush | FAdd | FSub | FMul | FDiv | FRem | Fma | FMin | FMax)
            || matches!(self, Floor | Ceil | Trunc | RoundEven | Sqrt | InverseSqrt)
            || matches!(self, Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tanh)
            || matches!(self, IntToFloat | UintToFloat | HalfToFloat)
    }

    /// The operation that gives the same result from swapped operands.
    pub fn mirror(self) -> Option<Self> {
        match self {
            Self::ULt => Some(Self::UGt),
            Self::ULe => Some(Self::UGe),
            Self::SLt => Some(Self::SGt),
            Self::SLe => Some(Self::SGe),
            _ => self.commutes().then_some(self),
        }
    }

    pub fn commutes(self) -> bool {
        matches!(
            self,
            Self::Add
                | Self::Mul
                | Self::And
                | Self::Or
                | Self::Xor
                | Self::Eq
                | Self::Ne
                | Self::UMax
                | Self::FAdd
                | Self::FMul
        )
    }
}

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
pub fn bits(value: f32) -> u32 {
    if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }
}

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

#[inline(always)]
pub fn rounded(value: f32) -> u32 {
    flush(bits(value))
}

#[inline(always)]
fn double(low: u32, high: u32) -> f64 {
    f64::from_bits(u64::from(high) << 32 | u64::from(low))
}

#[inline(always)]
fn double_bits(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() }
}

/// CPUs divide doubles by the vector, but not integers. The quotient is exact: it lies at least
/// 2^-32 of itself below the next integer.
#[inline(always)]
fn divide(a: u32, b: u32) -> u32 {
    const LOW_BITS_ARE_UNITS: f64 = (1u64 << 52) as f64;
    ((f64::from(a) / f64::from(b)).floor() + LOW_BITS_ARE_UNITS).to_bits() as u32
}

#[inline(always)]
fn signed_divide(a: u32, b: u32) -> u32 {
    let quotient = divide((a as i32).unsigned_abs(), (b as i32).unsigned_abs());
    if ((a ^ b) as i32) < 0 { quotient.wrapping_neg() } else { quotient }
}

//! The operations on 32 bits a lane. Each is written once, for constant folding and for the kernels.
//!
//! None panics or traps, since idle lanes hold leftovers. Every NaN that arithmetic makes is the same
//! one, so that the bits do not depend on the CPU's vector instructions.

use half::f16;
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

            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self {$(Self::$name => {
                    struct Op;
                    impl Lanewise for Op {
                        const ARITY: usize = [$(stringify!($arg)),+].len();
                        #[inline(always)]
                        fn apply([$($arg),+, ..]: [u32; 4]) -> u32 {
                            $body
                        }
                    }
                    visitor.visit::<Op>()
                })*}
            }
        }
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
    CountOnes(a) => a.count_ones(),
    Reverse(a) => a.reverse_bits(),
    FindLsb(a) => if a == 0 { u32::MAX } else { a.trailing_zeros() },
    FindMsb(a) => 31u32.wrapping_sub(a.leading_zeros()),
    Select(condition, a, b) => if condition != 0 { a } else { b },
    /// A bad index gives an offset that stays out of bounds, and that [`bad_index`] reads.
    Index(offset, index, stride, len) => {
        let poison = (((index as i32).clamp(-INDEX_BIAS, INDEX_BIAS - 1) + INDEX_BIAS) as u32) | POISON;
        let inside = offset.wrapping_add(index.wrapping_mul(stride)).min(POISON - 1);
        if offset >= OUT_OF_BOUNDS { offset } else if index < len { inside } else { poison }
    },

    FAdd(a, b) => bits(float(a) + float(b)),
    FSub(a, b) => bits(float(a) - float(b)),
    FMul(a, b) => bits(float(a) * float(b)),
    FDiv(a, b) => bits(float(a) / float(b)),
    FRem(a, b) => bits(float(a) % float(b)),
    Fma(a, b, c) => bits(float(a).mul_add(float(b), float(c))),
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
    FloatToInt(a) => float(a) as i32 as u32,
    FloatToUint(a) => float(a) as u32,
    IntToFloat(a) => (a as i32 as f32).to_bits(),
    UintToFloat(a) => (a as f32).to_bits(),
    HalfToFloat(a) => f16::from_bits(a as u16).to_f32_const().to_bits(),
    FloatToHalf(a) => f16::from_f32_const(float(a)).to_bits().into(),

    /// A shadow, unless the other operand is defined and decides the result alone.
    UnlessAbsorbed(shadow, other, other_shadow, absorbing) => {
        if other == absorbing && other_shadow == 0 { 0 } else { shadow }
    },
    /// The first read of an unwritten value becomes its origin.
    ReadAt(shadow, origin) => if shadow == UNWRITTEN { origin } else { shadow },
}

const POISON: u32 = 3 << 30;
const INDEX_BIAS: i32 = 1 << 29;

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

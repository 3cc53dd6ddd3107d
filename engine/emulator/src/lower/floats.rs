//! Floats of every width. What has no vector form is computed as a double, and rounded once.

use spirv::ExecutionMode;
use trace_format::Scalar;

use super::Lowering;
use super::value::{Bits, narrow};
use crate::alu::Alu;
use crate::combine::float_bits;
use crate::ir::{Val, WideFn};

macro_rules! functions {
    ($($name:ident($($arg:ident),+) $([$alu:ident])? => $body:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Float { $($name,)* }

        impl Float {
            /// The vector form for 32 bits, and the number of operands.
            fn shape(self) -> (Option<Alu>, usize) {
                match self {$(Self::$name => {
                    (None$(.or(Some(Alu::$alu)))?, [$(stringify!($arg)),+].len())
                })*}
            }

            fn by_lane<const WIDTH: u8>(self) -> WideFn {
                match self {$(Self::$name => |a, b, c| {
                    let [$($arg),+, ..] = [a, b, c].map(|bits| decode(WIDTH, bits));
                    float_bits(WIDTH, $body)
                },)*}
            }
        }
    };
}

functions! {
    Add(a, b) [FAdd] => a + b,
    Sub(a, b) [FSub] => a - b,
    Mul(a, b) [FMul] => a * b,
    Div(a, b) [FDiv] => a / b,
    Rem(a, b) [FRem] => a % b,
    Mod(a, b) => if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { a % b },
    Fma(a, b, c) [Fma] => if WIDTH == 32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) },
    Min(a, b) [FMin] => if b < a || a.is_nan() { b } else { a },
    Max(a, b) [FMax] => if a < b || a.is_nan() { b } else { a },
    Floor(a) [Floor] => a.floor(),
    Ceil(a) [Ceil] => a.ceil(),
    Trunc(a) [Trunc] => a.trunc(),
    RoundEven(a) [RoundEven] => a.round_ties_even(),
    Sqrt(a) [Sqrt] => a.sqrt(),
    InverseSqrt(a) [InverseSqrt] => a.sqrt().recip(),
    Sin(a) [Sin] => libm::sin(a),
    Cos(a) [Cos] => libm::cos(a),
    Tan(a) => libm::tan(a),
    Asin(a) => libm::asin(a),
    Acos(a) => libm::acos(a),
    Atan(a) => libm::atan(a),
    Sinh(a) => libm::sinh(a),
    Cosh(a) => libm::cosh(a),
    Tanh(a) [Tanh] => libm::tanh(a),
    Asinh(a) => libm::asinh(a),
    Acosh(a) => libm::acosh(a),
    Atanh(a) => libm::atanh(a),
    Atan2(y, x) => libm::atan2(y, x),
    // GPUs compute exp2(b * log2(a)), so a negative base gives NaN.
    Pow(a, b) [Pow] => if a < 0.0 { f64::NAN } else { libm::pow(a, b) },
    Exp(a) [Exp] => libm::exp(a),
    Log(a) [Log] => libm::log(a),
    Exp2(a) [Exp2] => libm::exp2(a),
    Log2(a) [Log2] => libm::log2(a),
    Significand(a) => libm::frexp(a).0,
    Fraction(a) => libm::modf(a).0,
    QuantizeToHalf(a) => match decode(16, float_bits(16, a)) {
        half if half.abs() < half::f16::MIN_POSITIVE.to_f64_const() => 0f64.copysign(a),
        half => half,
    },
}

pub fn decode(width: u8, bits: u64) -> f64 {
    Scalar::Float(width).number(bits).to_f64()
}

impl Lowering<'_> {
    /// Operands past those that the function has are ignored.
    pub(super) fn float(&mut self, function: Float, width: u32, operands: &[Bits]) -> Bits {
        let (vector_form, arity) = function.shape();
        let operands: Vec<Bits> = operands[..arity].iter().map(|&a| self.flush(width, a)).collect();
        // The vector forms flush a float that is subnormal.
        let vector_form = vector_form.filter(|_| width != 32 || self.flushes(width));
        let result = self.unflushed(function, vector_form, width, &operands);
        self.flush(width, result)
    }

    /// Unless the module says otherwise, floats are flushed and halves and doubles are not, as
    /// Direct3D requires and Vulkan allows.
    fn flushes(&self, width: u32) -> bool {
        self.must_flush(width)
            || (width == 32 && !self.float_modes.contains(&(ExecutionMode::DenormPreserve, width)))
    }

    /// Whether the module asks for flushing. A device may have one mode for all widths, so floats
    /// follow a declaration for another width unless they have their own.
    pub(super) fn must_flush(&self, width: u32) -> bool {
        let declares = |mode, width| self.float_modes.contains(&(mode, width));
        let follows = width == 32 && !declares(ExecutionMode::DenormPreserve, 32);
        declares(ExecutionMode::DenormFlushToZero, width)
            || (follows
                && [16, 64].iter().any(|&other| declares(ExecutionMode::DenormFlushToZero, other)))
    }

    /// For the operations that only move bits unless the module asks for more.
    pub(super) fn flush_if_declared(&mut self, width: u32, a: Bits) -> Bits {
        if self.must_flush(width) { self.flush(width, a) } else { a }
    }

    /// Converts a float to another width.
    pub(super) fn convert_float(&mut self, a: Bits, from: Scalar, to: Scalar) -> Bits {
        let a = self.flush_if_declared(from.bits(), a);
        let converted = self.convert(a, from, to);
        self.flush_if_declared(to.bits(), converted)
    }

    fn flush(&mut self, width: u32, a: Bits) -> Bits {
        if !self.flushes(width) {
            return a;
        } else if width == 32 {
            return narrow(self.b.alu(Alu::Flush, [a[0]]));
        }
        let (top, exponent, sign) =
            if width == 16 { (0, 0x7c00, 1 << 15) } else { (1, 0x7ff0_0000, 1 << 31) };
        let mut zero = [Val::ZERO; 2];
        zero[top] = self.b.with(Alu::And, a[top], sign);
        let is_normal = self.b.with(Alu::And, a[top], exponent);
        self.pick(is_normal, a, zero)
    }

    fn unflushed(
        &mut self,
        function: Float,
        vector_form: Option<Alu>,
        width: u32,
        operands: &[Bits],
    ) -> Bits {
        let by_lane = match (width, vector_form) {
            (64, Some(Alu::FSub)) => {
                let negated = self.negate_float(width, operands[1]);
                return self.float(Float::Add, width, &[operands[0], negated]);
            }
            (64, Some(op @ (Alu::FAdd | Alu::FMul))) => {
                let halves = match op {
                    Alu::FAdd => [Alu::DAddLow, Alu::DAddHigh],
                    _ => [Alu::DMulLow, Alu::DMulHigh],
                };
                let ([a, b], [c, d]) = (operands[0], operands[1]);
                return halves.map(|half| self.b.alu(half, [a, b, c, d]));
            }
            (64, _) => function.by_lane::<64>(),
            // A float has enough digits that all but the fused operation round right through it.
            (_, Some(op)) => {
                let op = if (width, op) == (16, Alu::Fma) { Alu::OddFma } else { op };
                let mut args = [Val::ZERO; 3];
                for (arg, operand) in args.iter_mut().zip(operands) {
                    *arg = self.widen(width, operand[0]);
                }
                let result = self.b.alu(op, args);
                return narrow(if width == 16 {
                    self.b.alu(Alu::FloatToHalf, [result])
                } else {
                    result
                });
            }
            (16, _) => function.by_lane::<16>(),
            _ => function.by_lane::<32>(),
        };
        let bits = self.b.wide(by_lane, operands);
        if width == 64 { bits } else { narrow(bits[0]) }
    }

    /// `test` is one of the three ordered comparisons of 32-bit floats.
    pub(super) fn compare(&mut self, test: Alu, width: u32, a: Bits, b: Bits) -> Val {
        let [a, b] = [a, b].map(|bits| self.flush(width, bits));
        if width < 64 {
            let args = [a[0], b[0]].map(|val| self.widen(width, val));
            return self.b.alu(test, args);
        }
        let test = match test {
            Alu::FEq => Alu::DEq,
            Alu::FLt => Alu::DLt,
            _ => Alu::DLe,
        };
        self.b.alu(test, [a[0], a[1], b[0], b[1]])
    }

    pub(super) fn float_constant(&mut self, width: u32, value: f64) -> Bits {
        self.constant_bits(float_bits(width as u8, value))
    }

    pub(super) fn negate_float(&mut self, width: u32, a: Bits) -> Bits {
        let sign = self.constant_bits(1 << (width - 1));
        [0, 1].map(|half| self.b.alu(Alu::Xor, [a[half], sign[half]]))
    }

    pub(super) fn float_abs(&mut self, width: u32, a: Bits) -> Bits {
        let rest = self.constant_bits((1 << (width - 1)) - 1);
        [0, 1].map(|half| self.b.alu(Alu::And, [a[half], rest[half]]))
    }

    pub(super) fn clamp_float(&mut self, width: u32, a: Bits, low: Bits, high: Bits) -> Bits {
        let raised = self.float(Float::Max, width, &[a, low]);
        self.float(Float::Min, width, &[raised, high])
    }

    /// A half or a float as a float.
    pub(super) fn widen(&mut self, width: u32, val: Val) -> Val {
        if width == 16 { self.b.alu(Alu::HalfToFloat, [val]) } else { val }
    }
}

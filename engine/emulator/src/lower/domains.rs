//! The operands for which SPIR-V, GLSL.std.450 or Vulkan's appendix on SPIR-V leave a result undefined.
//!
//! A case that the source's language defines is exempt, and gets the value that the language gives it.

use spirv::{GlslStd450Op as Glsl, Op};
use trace_format::{Language, Scalar};

use super::Lowering;
use super::floats::Float;
use super::integers::ones;
use super::value::{Bits, Cell};
use crate::alu::Alu;
use crate::ir::{Def, Undefine, Val};
use crate::sources::{Cause, Origin};

const ZERO: Bits = [Val::ZERO; 2];

/// Conditions, each with a clause that says what is wrong where it holds.
type Faults = Vec<(Val, &'static str)>;

impl Lowering<'_> {
    /// The same scalar, but undefined in the lanes where one of the conditions holds.
    pub(super) fn undefined_where(&mut self, mut cell: Cell, faults: &[(Val, &str)]) -> Cell {
        for &(condition, clause) in faults.iter().filter(|(condition, _)| *condition != Val::ZERO) {
            let (name, location) = (clause.to_owned(), self.location);
            let origin = self.sources.shadow(Origin { cause: Cause::Operands, name, location });
            let [shadow] =
                self.b.emit([Def::Shadow], |[shadow]| Undefine { origin, condition, shadow });
            cell = self.wholly_undefined(cell, shadow);
        }
        cell
    }

    /// WGSL and HLSL take the distance of a shift modulo the width.
    pub(super) fn wraps_shifts(&self) -> bool {
        matches!(self.target.key.language, Language::Wgsl | Language::Hlsl)
    }

    /// The faults of a core instruction. `second` is the type of its second operand.
    pub(super) fn core_faults(
        &mut self,
        op: Op,
        [from, second, to]: [Scalar; 3],
        [a, b, c, d]: [Bits; 4],
    ) -> Faults {
        let width = from.bits();
        match op {
            Op::FRem | Op::FMod => {
                vec![(self.compare(Alu::FEq, width, b, ZERO), "a remainder has the divisor zero")]
            }
            // WGSL gives every operation on integers, and every conversion, a result.
            _ if self.target.key.language == Language::Wgsl => Vec::new(),
            Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => {
                let mut faults = vec![(self.equal(b, ZERO), "an integer is divided by zero")];
                if op == Op::SDiv {
                    let [least, minus_one] =
                        [1 << (width - 1), ones(width)].map(|bits| self.constant_bits(bits));
                    let both = [self.equal(a, least), self.equal(b, minus_one)];
                    faults.push((self.b.alu(Alu::And, both), "the least integer is divided by -1"));
                } else if matches!(op, Op::SRem | Op::SMod) {
                    let signs = [a, b].map(|operand| self.order(Alu::SLt, width, operand, ZERO));
                    let clause = "a signed remainder has a negative operand";
                    faults.push((self.b.alu(Alu::Or, signs), clause));
                }
                faults
            }
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic
                if !self.wraps_shifts() =>
            {
                let most = self.constant_bits((width - 1).into());
                let clause = "a shift is not shorter than its operand's width";
                vec![(self.order(Alu::ULt, second.bits(), most, b), clause)]
            }
            Op::BitFieldSExtract | Op::BitFieldUExtract => self.field_faults(width, [b, c]),
            Op::BitFieldInsert => self.field_faults(width, [c, d]),
            Op::ConvertFToS | Op::ConvertFToU => {
                let digits = to.bits() as i32 - i32::from(op == Op::ConvertFToS);
                let end = 2f64.powi(digits);
                let start = if op == Op::ConvertFToS { -end } else { 0.0 };
                // Every bound is exact as a float, but not as a half.
                let wide = width.max(32);
                let a = self.convert(a, from, Scalar::Float(wide as u8));
                let whole = self.float(Float::Trunc, wide, &[a]);
                let [start, end] = [start, end].map(|bound| self.float_constant(wide, bound));
                let within = [
                    self.compare(Alu::FLe, wide, start, whole),
                    self.compare(Alu::FLt, wide, whole, end),
                ];
                let fits = self.b.alu(Alu::And, within);
                let clause = "a float is converted to an integer type that cannot hold it";
                vec![(self.b.with(Alu::Xor, fits, 1), clause)]
            }
            _ => Vec::new(),
        }
    }

    fn field_faults(&mut self, width: u32, offset_and_count: [Bits; 2]) -> Faults {
        let cut = offset_and_count.map(|[low, high]| {
            let (low, past) = (self.b.with(Alu::UMin, low, width + 1), self.b.constant(width + 1));
            self.b.alu(Alu::Select, [high, past, low])
        });
        let (end, width) = (self.b.alu(Alu::Add, cut), self.b.constant(width));
        vec![(self.b.alu(Alu::ULt, [width, end]), "a bit field reaches past its operand's width")]
    }

    /// The faults of an instruction of GLSL.std.450.
    pub(super) fn glsl_faults(&mut self, op: Glsl, ty: Scalar, [x, y, z, _]: [Bits; 4]) -> Faults {
        const REVERSED: &str = "a clamp's minimum is above its maximum";
        let (language, width) = (self.target.key.language, ty.bits());
        if !matches!(ty, Scalar::Float(_)) {
            return match op {
                _ if language == Language::Wgsl => Vec::new(),
                Glsl::UClamp => vec![(self.order(Alu::ULt, width, z, y), REVERSED)],
                Glsl::SClamp => vec![(self.order(Alu::SLt, width, z, y), REVERSED)],
                _ => Vec::new(),
            };
        }
        let one = self.float_constant(width, 1.0);
        let mut test = |test, a, b| self.compare(test, width, a, b);
        vec![match op {
            Glsl::FClamp | Glsl::NClamp => (test(Alu::FLt, z, y), REVERSED),
            Glsl::Pow => {
                let negative = (test(Alu::FLt, x, ZERO), "a power has a negative base");
                let both = [test(Alu::FEq, x, ZERO), test(Alu::FLe, y, ZERO)];
                let clause = "zero is raised to a power that is not positive";
                return vec![negative, (self.b.alu(Alu::And, both), clause)];
            }
            // HLSL gives the other functions IEEE's results, and `smoothstep` its formula.
            _ if language == Language::Hlsl => return Vec::new(),
            Glsl::SmoothStep if language == Language::Wgsl => {
                (test(Alu::FEq, y, x), "the edges of a smoothstep are equal")
            }
            Glsl::SmoothStep => (test(Alu::FLe, y, x), "the edges of a smoothstep do not rise"),
            Glsl::Sqrt => (test(Alu::FLt, x, ZERO), "a square root has a negative operand"),
            Glsl::InverseSqrt => (
                test(Alu::FLe, x, ZERO),
                "an inverse square root has an operand that is not positive",
            ),
            Glsl::Log | Glsl::Log2 => {
                (test(Alu::FLe, x, ZERO), "a logarithm has an operand that is not positive")
            }
            Glsl::Acosh => (test(Alu::FLt, x, one), "an acosh has an operand below 1"),
            Glsl::Atan2 => {
                let zeros = [x, y].map(|operand| test(Alu::FEq, operand, ZERO));
                (self.b.alu(Alu::And, zeros), "an arc tangent has two operands that are zero")
            }
            Glsl::Asin | Glsl::Acos => {
                let size = self.float_abs(width, x);
                let clause = "an arc sine or cosine has an operand outside -1 to 1";
                (self.compare(Alu::FLt, width, one, size), clause)
            }
            Glsl::Atanh => {
                let size = self.float_abs(width, x);
                let clause = "an atanh has an operand that is not between -1 and 1";
                (self.compare(Alu::FLe, width, one, size), clause)
            }
            _ => return Vec::new(),
        }]
    }
}

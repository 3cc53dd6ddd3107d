//! GLSL.std.450.

use spirv::{GlslStd450Op as Glsl, Op};
use trace_format::{Scalar, Type};
use wavedbg_spirv::{Id, Instruction};

use super::floats::Float;
use super::value::{Bits, Cell, Value, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::Val;

const ZERO: Bits = [Val::ZERO; 2];
const DOUBLE: Scalar = Scalar::Float(64);

impl Lowering<'_> {
    pub(super) fn glsl(&mut self, inst: &Instruction, op: Glsl) -> Lowered<Vec<Cell>> {
        if let Some(packed) = self.packing(op, inst.id(2)) {
            return packed;
        }
        let operands: Vec<Id> = inst.ids_from(2).collect();
        match op {
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                Err(Refusal::Lacking)
            }
            Glsl::Length
            | Glsl::Distance
            | Glsl::Normalize
            | Glsl::Cross
            | Glsl::FaceForward
            | Glsl::Reflect
            | Glsl::Refract
            | Glsl::Determinant
            | Glsl::MatrixInverse => self.geometry(inst, op),
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                self.split_float(inst, op)
            }
            Glsl::Ldexp => {
                let (ty, exponent) = (self.scalar_of(inst.id(2))?, self.scalar_of(inst.id(3))?);
                self.each(&operands, |this, [x, n, ..]| {
                    let x = this.convert_float(x, ty, DOUBLE);
                    let n = this.convert(n, Scalar::Int(exponent.bits() as u8), Scalar::Int(64));
                    let scaled = this.b.wide(
                        |x, n, _| {
                            libm::ldexp(f64::from_bits(x), (n as i64).clamp(-4096, 4096) as i32)
                                .to_bits()
                        },
                        &[x, n],
                    );
                    Ok(this.convert_float(scaled, DOUBLE, ty))
                })
            }
            _ => {
                let ty = self.scalar_of(inst.id(2))?;
                self.each_cell(&operands, |this, cells| this.glsl_scalar(op, ty, cells))
            }
        }
    }

    fn glsl_scalar(&mut self, op: Glsl, ty: Scalar, cells: [Cell; 4]) -> Lowered<Cell> {
        let args = cells.map(Cell::bits);
        let bits = match ty {
            Scalar::Float(width) => self.glsl_float(op, width.into(), args)?,
            _ => self.glsl_integer(op, ty.bits(), args)?,
        };
        let shadow = match (op, ty.bits()) {
            (Glsl::FindILsb, 32) => self.search_shadow(Alu::FindLsb, &cells[..1]),
            (Glsl::FindUMsb, 32) => self.search_shadow(Alu::FindMsb, &cells[..1]),
            _ => self.b.any_shadow(cells.map(|cell| cell.shadow)),
        };
        let faults = self.glsl_faults(op, ty, args);
        Ok(self.undefined_where(Cell::new(bits, shadow), &faults))
    }

    /// `modf` and `frexp`, whose second result goes through a pointer or into a struct.
    fn split_float(&mut self, inst: &Instruction, op: Glsl) -> Lowered<Vec<Cell>> {
        let ty = self.scalar_of(inst.id(2))?;
        let pointer =
            matches!(op, Glsl::Modf | Glsl::Frexp).then(|| self.pointer(inst.id(3))).transpose()?;
        let second_type = match (pointer, &self.plan.maps.types[self.plan.layouts.of(inst.ty)]) {
            (Some(pointer), _) => pointer.ty,
            (None, Type::Struct { members, .. }) => members.get(1).ok_or(MISMATCH)?.ty,
            _ => return Err(MISMATCH),
        };
        let second_type = self.scalar(second_type)?;
        let is_modf = matches!(op, Glsl::Modf | Glsl::ModfStruct);
        let function = if is_modf { Float::Fraction } else { Float::Significand };
        let mut first =
            self.each(&[inst.id(2)], |this, args| Ok(this.float(function, ty.bits(), &args)))?;
        let second = self.each(&[inst.id(2)], |this, args| {
            if is_modf {
                return Ok(this.float(Float::Trunc, ty.bits(), &args));
            }
            let x = this.convert(args[0], ty, DOUBLE);
            let exponent = this.b.wide(|x, _, _| libm::frexp(f64::from_bits(x)).1 as u64, &[x]);
            Ok(this.convert(narrow(exponent[0]), Scalar::Int(32), second_type))
        })?;
        match pointer {
            Some(pointer) => {
                let skips =
                    if self.module.is_shared(inst.id(3)) { self.is_helper() } else { Val::ZERO };
                let store =
                    |this: &mut Self| this.store(pointer, Value::data(second)).map(|()| Vec::new());
                self.unless(skips, Vec::new(), store)?;
            }
            None => first.extend(second),
        }
        Ok(first)
    }

    fn glsl_float(&mut self, op: Glsl, width: u32, args: [Bits; 4]) -> Lowered<Bits> {
        let [x, y, z, _] = args;
        let one = self.float_constant(width, 1.0);
        let (function, operands) = match op {
            Glsl::FAbs => {
                let x = self.flush_if_declared(width, x);
                return Ok(self.float_abs(width, x));
            }
            Glsl::FClamp | Glsl::NClamp => return Ok(self.clamp_float(width, x, y, z)),
            Glsl::FSign => {
                let minus_one = self.negate_float(width, one);
                let [above, below] =
                    [(ZERO, x), (x, ZERO)].map(|(a, b)| self.compare(Alu::FLt, width, a, b));
                let rest = self.pick(below, minus_one, ZERO);
                return Ok(self.pick(above, one, rest));
            }
            Glsl::Step => {
                let below = self.compare(Alu::FLt, width, y, x);
                return Ok(self.pick(below, ZERO, one));
            }
            Glsl::Fract => (Float::Sub, [x, self.float(Float::Floor, width, &[x])]),
            Glsl::Radians => (Float::Mul, [x, self.float_constant(width, 1f64.to_radians())]),
            Glsl::Degrees => (Float::Mul, [x, self.float_constant(width, 1f64.to_degrees())]),
            Glsl::FMix => {
                let rest = self.float(Float::Sub, width, &[one, z]);
                (Float::Add, [[x, rest], [y, z]].map(|pair| self.float(Float::Mul, width, &pair)))
            }
            Glsl::SmoothStep => {
                let spans = [z, y].map(|end| self.float(Float::Sub, width, &[end, x]));
                let ratio = self.float(Float::Div, width, &spans);
                let t = self.clamp_float(width, ratio, ZERO, one);
                let (three, twice) =
                    (self.float_constant(width, 3.0), self.float(Float::Add, width, &[t, t]));
                let square = self.float(Float::Mul, width, &[t, t]);
                (Float::Mul, [square, self.float(Float::Sub, width, &[three, twice])])
            }
            _ => return Ok(self.float(plain_function(op).ok_or(MISMATCH)?, width, &args)),
        };
        Ok(self.float(function, width, &operands))
    }

    fn glsl_integer(&mut self, op: Glsl, width: u32, [x, y, z, _]: [Bits; 4]) -> Lowered<Bits> {
        let (one, minus_one) =
            (self.constant_bits(1), self.constant_bits(u64::MAX >> (64 - width)));
        let mut clamp = |max, min, low, high| {
            let raised = self.extreme(max, width, x, low);
            self.extreme(min, width, raised, high)
        };
        Ok(match op {
            Glsl::UClamp => clamp(Alu::UMax, Alu::UMin, y, z),
            Glsl::SClamp => clamp(Alu::SMax, Alu::SMin, y, z),
            Glsl::SSign => clamp(Alu::SMax, Alu::SMin, minus_one, one),
            Glsl::UMin => self.extreme(Alu::UMin, width, x, y),
            Glsl::UMax => self.extreme(Alu::UMax, width, x, y),
            Glsl::SMin => self.extreme(Alu::SMin, width, x, y),
            Glsl::SMax => self.extreme(Alu::SMax, width, x, y),
            // slangc emits this for `mad` of integers, and drivers take it.
            Glsl::Fma => {
                let product = self.integer(Op::IMul, width, x, y)?;
                self.integer(Op::IAdd, width, product, z)?
            }
            Glsl::SAbs => {
                let negated = self.integer(Op::SNegate, width, x, ZERO)?;
                self.extreme(Alu::SMax, width, x, negated)
            }
            Glsl::FindILsb | Glsl::FindUMsb | Glsl::FindSMsb => {
                let flipped = self.integer(Op::Not, width, x, ZERO)?;
                let x = if op == Glsl::FindSMsb {
                    self.extreme(Alu::SMax, width, x, flipped)
                } else {
                    x
                };
                let words = if width == 64 { &x[..] } else { &x[..1] };
                let found = self.find_bit(
                    if op == Glsl::FindILsb { Alu::FindLsb } else { Alu::FindMsb },
                    words,
                );
                self.convert(narrow(found), Scalar::Int(32), Scalar::Int(width as u8))
            }
            _ => return Err(MISMATCH),
        })
    }

    /// The lowest or the highest bit that is set in some words, or -1.
    pub(super) fn find_bit(&mut self, find: Alu, words: &[Val]) -> Val {
        // -1 is the largest without a sign and the least with one.
        let better = if find == Alu::FindLsb { Alu::UMin } else { Alu::SMax };
        let mut best = None;
        for (start, &word) in
            (0..).step_by(32).zip(words).filter(|&(at, &word)| at == 0 || word != Val::ZERO)
        {
            let within = self.b.alu(find, [word]);
            let bit = self.b.with(Alu::Or, within, start);
            best = Some(best.map_or(bit, |best| self.b.alu(better, [best, bit])));
        }
        best.unwrap_or(Val::ZERO)
    }
}

fn plain_function(op: Glsl) -> Option<Float> {
    Some(match op {
        // Round may go either way at a half; GPUs go to the even side.
        Glsl::Round | Glsl::RoundEven => Float::RoundEven,
        Glsl::Trunc => Float::Trunc,
        Glsl::Floor => Float::Floor,
        Glsl::Ceil => Float::Ceil,
        Glsl::Sin => Float::Sin,
        Glsl::Cos => Float::Cos,
        Glsl::Tan => Float::Tan,
        Glsl::Asin => Float::Asin,
        Glsl::Acos => Float::Acos,
        Glsl::Atan => Float::Atan,
        Glsl::Sinh => Float::Sinh,
        Glsl::Cosh => Float::Cosh,
        Glsl::Tanh => Float::Tanh,
        Glsl::Asinh => Float::Asinh,
        Glsl::Acosh => Float::Acosh,
        Glsl::Atanh => Float::Atanh,
        Glsl::Atan2 => Float::Atan2,
        Glsl::Pow => Float::Pow,
        Glsl::Exp => Float::Exp,
        Glsl::Log => Float::Log,
        Glsl::Exp2 => Float::Exp2,
        Glsl::Log2 => Float::Log2,
        Glsl::Sqrt => Float::Sqrt,
        Glsl::InverseSqrt => Float::InverseSqrt,
        Glsl::FMin | Glsl::NMin => Float::Min,
        Glsl::FMax | Glsl::NMax => Float::Max,
        Glsl::Fma => Float::Fma,
        _ => return None,
    })
}

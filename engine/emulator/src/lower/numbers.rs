//! The instructions that watch for NaNs and infinities: a few screens in every checked program, and a
//! shadow for each operation in the program that follows them up.

use spirv::{GlslStd450Op as Glsl, Op};
use trace_format::Scalar;
use wavedbg_spirv::{ExtSet, Id, Instruction};

use super::value::{Cell, Value};
use super::{Followed, Lowering};
use crate::alu::Alu;
use crate::combine::float_bits;
use crate::ir::{Classified, Def, FloatFamily, FloatOperation, Magnitudes, Val};

const FLOAT: Scalar = Scalar::Float(32);
const HALF: Scalar = Scalar::Float(16);
/// The least float that rounds to infinity as a half.
const PAST_HALVES: f64 = 65_520.0;

/// Which operands a component of the result is made of.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Component,
    Thread,
    Wave,
}

/// From here on `tanh` overflows on some device: in `exp(2x)` for a float, and in `cosh(x)` for a half.
fn tanh_limit(scalar: Scalar) -> f64 {
    if scalar == HALF { 11.09 } else { 44.36 }
}

impl Lowering<'_> {
    /// Screens the operand through which a NaN or an infinity would get out, or become finite.
    pub(super) fn screen_numbers(&mut self, inst: &Instruction) {
        if !self.target.key.checks || self.target.follows.is_some() {
            return;
        }
        let glsl = self.glsl_op(inst);
        let operand = match (inst.op, glsl) {
            (Op::Store | Op::CooperativeMatrixStoreKHR, _) => {
                let is_local =
                    self.module.storage_of(inst.id(0)) == Some(spirv::StorageClass::Workgroup);
                if is_local || !self.module.is_shared(inst.id(0)) {
                    return;
                }
                1
            }
            (Op::Bitcast | Op::ConvertFToS | Op::ConvertFToU, _) => 0,
            (Op::FDiv, _) => 1,
            (Op::ImageWrite, _)
            | (
                _,
                Some(Glsl::InverseSqrt | Glsl::Tanh | Glsl::PackHalf2x16 | Glsl::UnpackDouble2x32),
            ) => 2,
            (
                Op::AtomicStore
                | Op::AtomicExchange
                | Op::AtomicFAddEXT
                | Op::AtomicFMinEXT
                | Op::AtomicFMaxEXT,
                _,
            ) => 3,
            _ => return,
        };
        let is_computed = self.ids.contains(inst.id(operand));
        let mut screens: Vec<Magnitudes> = Vec::new();
        for (cell, scalar) in self.floats(inst.id(operand)) {
            let limit = match glsl {
                Some(Glsl::Tanh) => tanh_limit(scalar),
                Some(Glsl::PackHalf2x16) => PAST_HALVES,
                _ => f64::INFINITY,
            };
            let (word, mask, limit) = self.magnitude(cell, scalar, limit);
            // A constant that is large is meant, unless an unrolled loop has computed it.
            let is_meant = |bits| bits & mask < limit || self.tally.turns == 0 || !is_computed;
            match screens.last_mut() {
                _ if self.b.known(word).is_some_and(is_meant) => {}
                Some(last) if (last.mask, last.limit) == (mask, limit) => last.values.push(word),
                _ => screens.push(Magnitudes { mask, limit, values: vec![word] }),
            }
        }
        screens.into_iter().for_each(|screen| self.check(screen));
    }

    /// The same value, with shadows that say where it left the finite numbers. None if it needs none.
    pub(super) fn follow_numbers(&mut self, inst: &Instruction, value: &Value) -> Option<Value> {
        let (Some(Followed::Numbers), Value::Data(results)) = (self.target.follows, value) else {
            return None;
        };
        let glsl = self.glsl_op(inst);
        let (name, family, reach) = operation(inst.op, glsl)?;
        let ids: Vec<Id> = match inst.op {
            Op::ExtInst => inst.ids_from(2).collect(),
            Op::CooperativeMatrixMulAddKHR => inst.ids_from(0).take(3).collect(),
            _ if reach == Reach::Wave => vec![inst.id(2)],
            _ => inst.ids_from(0).collect(),
        };
        let is_constant = |cells: std::rc::Rc<Vec<Cell>>, this: &Self| {
            cells.iter().all(|cell| this.b.known(cell.low).is_some())
        };
        if ids.iter().all(|&id| self.cells(id).is_ok_and(|cells| is_constant(cells, self))) {
            return None;
        }
        let operands: Vec<_> =
            ids.into_iter().map(|id| self.floats(id)).filter(|all| !all.is_empty()).collect();
        let scalar = self.scalar(self.plan.layouts.of(inst.ty)).ok()?;
        if operands.is_empty() && !scalar.is_float() {
            return None;
        }
        let mut common = Val::ZERO;
        if reach != Reach::Component {
            common = self.worst_class(&operands.concat());
        }
        if reach == Reach::Wave {
            common = self.wave_max(common);
        }
        let mut cells = Vec::new();
        for (at, &cell) in results.iter().enumerate() {
            let own = operands.iter().filter(|_| reach == Reach::Component);
            let own: Vec<_> = own.map(|all| all[at % all.len()]).collect();
            let before = if own.is_empty() { common } else { self.worst_class(&own) };
            let after = match glsl {
                Some(Glsl::Tanh) => {
                    self.reaches(own.first()?.0, scalar, tanh_limit(scalar), Alu::ULe)
                }
                Some(Glsl::PackHalf2x16) => {
                    let halves = self.regroup(&[cell], 32, 16).into_iter().map(|half| (half, HALF));
                    self.worst_class(&halves.collect::<Vec<_>>())
                }
                // The infinity that an exclusive minimum or maximum begins with is meant.
                _ if (family, reach) == (FloatFamily::Other, Reach::Wave) => {
                    let own = self.worst_class(&[(cell, scalar)]);
                    self.b.alu(Alu::UMin, [own, before])
                }
                _ if scalar.is_float() => self.worst_class(&[(cell, scalar)]),
                _ => Val::ZERO,
            };
            let shown = own.iter().filter(|_| own.iter().all(|(_, scalar)| scalar.bits() <= 32));
            let operands =
                shown.map(|&(cell, from)| self.convert(cell.bits(), from, FLOAT)[0]).collect();
            let scalar = if glsl == Some(Glsl::PackHalf2x16) { HALF } else { scalar };
            let operation = FloatOperation { name, family, scalar, location: self.location };
            let [shadow] = self.b.emit([Def::Shadow], |[result_shadow]| Classified {
                operation,
                classes: [before, after],
                operands,
                shadow: cell.shadow,
                result_shadow,
            });
            cells.push(Cell { shadow, ..cell });
        }
        Some(Value::data(cells))
    }

    fn glsl_op(&self, inst: &Instruction) -> Option<Glsl> {
        let (_, number) = self.module.extended(inst).filter(|(set, _)| *set == ExtSet::Glsl)?;
        Glsl::from_u32(number)
    }

    /// The scalars of a value that are floats.
    fn floats(&mut self, id: Id) -> Vec<(Cell, Scalar)> {
        let Ok(Value::Data(cells)) = self.value(id) else { return Vec::new() };
        let scalars =
            self.plan.maps.types.leaves(self.layout_of(id)).into_iter().map(|leaf| leaf.scalar);
        cells.iter().copied().zip(scalars).filter(|(_, scalar)| scalar.is_float()).collect()
    }

    /// The word with a float's exponent, the bits of it that are not the sign, and what those are at `limit`.
    fn magnitude(&mut self, cell: Cell, scalar: Scalar, limit: f64) -> (Val, u32, u32) {
        match scalar {
            HALF => (cell.low, 0x7fff, float_bits(16, limit) as u32),
            Scalar::Float(64) => (cell.high, u32::MAX >> 1, (limit.to_bits() >> 32) as u32),
            _ => (
                self.convert(cell.bits(), scalar, FLOAT)[0],
                u32::MAX >> 1,
                float_bits(32, limit) as u32,
            ),
        }
    }

    /// Whether `limit` stands in this order to the magnitude of a float.
    fn reaches(&mut self, cell: Cell, scalar: Scalar, limit: f64, order: Alu) -> Val {
        let (word, mask, limit) = self.magnitude(cell, scalar, limit);
        let (limit, size) = (self.b.constant(limit), self.b.with(Alu::And, word, mask));
        self.b.alu(order, [limit, size])
    }

    /// See [`Classified`].
    fn worst_class(&mut self, floats: &[(Cell, Scalar)]) -> Val {
        floats.iter().fold(Val::ZERO, |worst, &(cell, scalar)| {
            let tests =
                [Alu::ULe, Alu::ULt].map(|order| self.reaches(cell, scalar, f64::INFINITY, order));
            let class = self.b.alu(Alu::Add, tests);
            self.b.alu(Alu::UMax, [worst, class])
        })
    }
}

/// None for an instruction that can neither make a NaN or an infinity nor end one.
fn operation(op: Op, glsl: Option<Glsl>) -> Option<(&'static str, FloatFamily, Reach)> {
    use FloatFamily::{Arithmetic, Division, Other, Tanh};
    use Reach::{Component, Thread, Wave};
    let comparisons = Op::FOrdEqual as u32..=Op::FUnordGreaterThanEqual as u32;
    Some(match (op, glsl) {
        (Op::FAdd, _) => ("the sum", Arithmetic, Component),
        (Op::FSub, _) => ("the difference", Arithmetic, Component),
        (Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar, _) => {
            ("the product", Arithmetic, Component)
        }
        (Op::FmaKHR, _) | (_, Some(Glsl::Fma)) => ("the multiply-add", Arithmetic, Component),
        (Op::FConvert | Op::ConvertSToF | Op::ConvertUToF | Op::QuantizeToF16, _) => {
            ("the conversion", Arithmetic, Component)
        }
        (_, Some(Glsl::PackHalf2x16)) => ("a packed value", Arithmetic, Thread),
        (Op::Dot, _) => ("a dot product", Arithmetic, Thread),
        (
            Op::VectorTimesMatrix
            | Op::MatrixTimesVector
            | Op::MatrixTimesMatrix
            | Op::OuterProduct,
            _,
        ) => ("a matrix product", Arithmetic, Thread),
        (Op::CooperativeMatrixMulAddKHR, _) => ("a matrix product", Arithmetic, Wave),
        (Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul, _) => ("a wave op", Arithmetic, Wave),
        (Op::GroupNonUniformFMin | Op::GroupNonUniformFMax, _) => ("a wave op", Other, Wave),
        (Op::FDiv, _) => ("the quotient", Division, Component),
        (_, Some(Glsl::InverseSqrt)) => ("the inverse square root", Division, Component),
        (Op::FRem | Op::FMod, _) => ("the remainder", Other, Component),
        (Op::IsNan | Op::IsInf, _) => ("a test", Other, Component),
        _ if comparisons.contains(&(op as u32)) => ("a comparison", Other, Component),
        (_, Some(Glsl::Tanh)) => ("the tanh", Tanh, Component),
        (_, Some(Glsl::Length | Glsl::Distance)) => ("a length", Arithmetic, Thread),
        (_, Some(Glsl::Normalize)) => ("a normalized vector", Division, Thread),
        (
            _,
            Some(
                Glsl::Cross
                | Glsl::Determinant
                | Glsl::MatrixInverse
                | Glsl::Reflect
                | Glsl::Refract
                | Glsl::FaceForward,
            ),
        ) => ("a function of vectors", Arithmetic, Thread),
        (_, Some(Glsl::Exp | Glsl::Exp2)) => ("the exponential", Other, Component),
        (_, Some(Glsl::Log | Glsl::Log2)) => ("the logarithm", Other, Component),
        (_, Some(Glsl::Pow)) => ("the power", Other, Component),
        (_, Some(Glsl::Sqrt)) => ("the square root", Other, Component),
        // Their bits were a NaN or an infinity before.
        (_, Some(Glsl::UnpackHalf2x16 | Glsl::PackDouble2x32)) => return None,
        (
            _,
            Some(
                Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8 | Glsl::PackSnorm2x16 | Glsl::PackUnorm2x16,
            ),
        ) => ("a packed value", Other, Thread),
        (_, Some(_)) => ("a function", Other, Component),
        _ => return None,
    })
}

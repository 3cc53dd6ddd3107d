//! The values of a module's constants, after specialization.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, FPEncoding, Op};
use trace_format::{Minifloat, Scalar};

use crate::{Id, IdMap, Instruction, Module};

/// The scalar constants of a module, and the parts of its composite ones.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    bits: IdMap<u64>,
    parts: FxHashMap<Id, Vec<Id>>,
    /// The values of the composites, as far as they are known.
    composites: FxHashMap<Id, Constant>,
}

#[derive(Clone, Debug)]
enum Constant {
    Scalar(u64),
    Composite(Arc<Vec<Option<Constant>>>),
}

impl Constants {
    /// Evaluates what types and execution modes can depend on: literals, and integer and logical
    /// expressions of them, on scalars and vectors. `specialization` pairs a constant's `SpecId` with its bits.
    pub fn new(module: &Module, specialization: &[(u32, u64)]) -> Self {
        let mut constants = Self::default();
        for inst in module.globals() {
            let given = || {
                let id = module.decoration(inst.result, Decoration::SpecId)?;
                specialization.iter().find(|(given, _)| *given == id).map(|(_, bits)| *bits)
            };
            let literal = u64::from(inst.word(1)) << 32 | u64::from(inst.word(0));
            let bits = match inst.op {
                Op::Constant => Some(literal),
                Op::ConstantTrue => Some(1),
                Op::ConstantFalse | Op::ConstantNull => Some(0),
                Op::SpecConstant => given().or(Some(literal)),
                Op::SpecConstantTrue => Some(given().is_none_or(|bits| bits != 0).into()),
                Op::SpecConstantFalse => Some(given().is_some_and(|bits| bits != 0).into()),
                Op::SpecConstantOp => match constants.evaluate(module, inst) {
                    Some(Constant::Scalar(bits)) => Some(bits),
                    composite => {
                        constants.composites.extend(composite.map(|value| (inst.result, value)));
                        None
                    }
                },
                Op::ConstantComposite | Op::SpecConstantComposite => {
                    constants.parts.insert(inst.result, inst.ids_from(0).collect());
                    let parts = inst.ids_from(0).map(|id| constants.value(module, id)).collect();
                    constants.composites.insert(inst.result, Constant::Composite(Arc::new(parts)));
                    None
                }
                _ => None,
            };
            if let (Some(bits), Some(scalar)) = (bits, scalar_type(module, inst.ty)) {
                constants.bits.insert(inst.result, bits & u64::MAX >> (64 - scalar.bits()));
            }
        }
        constants
    }

    /// The bits of a scalar constant.
    pub fn bits(&self, id: Id) -> Option<u64> {
        self.bits.get(id).copied()
    }

    /// A scalar constant that fits 32 bits.
    pub fn word(&self, id: Id) -> Option<u32> {
        self.bits(id)?.try_into().ok()
    }

    /// The constituents of a composite constant.
    pub fn parts(&self, id: Id) -> Option<&[Id]> {
        self.parts.get(&id).map(Vec::as_slice)
    }

    fn value(&self, module: &Module, id: Id) -> Option<Constant> {
        let vector = module.def(module.type_of(id)).filter(|ty| ty.op == Op::TypeVector);
        if let (Op::ConstantNull, Some(vector)) = (module.op_of(id), vector) {
            let zeros = vec![Some(Constant::Scalar(0)); vector.word(1).min(4) as usize];
            return Some(Constant::Composite(Arc::new(zeros)));
        }
        self.bits(id).map(Constant::Scalar).or_else(|| self.composites.get(&id).cloned())
    }

    fn evaluate(&self, module: &Module, inst: &Instruction) -> Option<Constant> {
        let (op, operand) = (Op::from_u32(inst.word(0))?, |at| self.value(module, inst.id(at)));
        let composite = |parts| Some(Constant::Composite(Arc::new(parts)));
        match op {
            Op::CompositeExtract => {
                inst.words_from(2).iter().try_fold(operand(1)?, |whole, &at| whole.part(at))
            }
            Op::CompositeInsert => operand(2)?.with(inst.words_from(3), operand(1)),
            Op::VectorShuffle => {
                let first = module.def(module.type_of(inst.id(1)))?.word(1);
                let pick = |&at: &u32| match at.checked_sub(first) {
                    Some(at) => operand(2)?.part(at),
                    None => operand(1)?.part(at),
                };
                composite(inst.words_from(3).iter().map(pick).collect())
            }
            _ => {
                let scalar_of = |ty| {
                    scalar_type(module, ty).or_else(|| scalar_type(module, module.def(ty)?.id(0)))
                };
                let component = |index: u32| {
                    let scalar = |at: usize| {
                        let bits = match operand(at)? {
                            Constant::Scalar(bits) => bits,
                            vector => vector.part(index)?.bits()?,
                        };
                        Some((bits, scalar_of(module.type_of(inst.id(at)))?))
                    };
                    let spare = 64 - scalar_of(inst.ty)?.bits();
                    Some(Constant::Scalar(apply(op, scalar)? & u64::MAX >> spare))
                };
                match module.def(inst.ty).filter(|ty| ty.op == Op::TypeVector) {
                    Some(vector) => composite((0..vector.word(1).min(4)).map(component).collect()),
                    None => component(0),
                }
            }
        }
    }
}

impl Constant {
    fn bits(self) -> Option<u64> {
        if let Self::Scalar(bits) = self { Some(bits) } else { None }
    }

    fn part(&self, index: u32) -> Option<Self> {
        let Self::Composite(parts) = self else { return None };
        parts.get(index as usize)?.clone()
    }

    /// The same with the part that these indices lead to replaced.
    fn with(self, indices: &[u32], new: Option<Self>) -> Option<Self> {
        let Some((&index, rest)) = indices.split_first() else { return new };
        let Self::Composite(mut parts) = self else { return None };
        let part = Arc::make_mut(&mut parts).get_mut(index as usize)?;
        *part = if rest.is_empty() { new } else { part.take()?.with(rest, new) };
        Some(Self::Composite(parts))
    }
}

/// One component of an operation, whose operands count from 1. None where the result is undefined.
fn apply(op: Op, operand: impl Fn(usize) -> Option<(u64, Scalar)>) -> Option<u64> {
    let signed = |index| {
        let (bits, scalar) = operand(index)?;
        let spare = 64 - scalar.bits();
        Some((bits << spare) as i64 >> spare)
    };
    let (a, sa) = (operand(1)?.0, signed(1)?);
    match op {
        Op::UConvert | Op::Bitcast => return Some(a),
        Op::SConvert => return Some(sa as u64),
        Op::SNegate => return Some(a.wrapping_neg()),
        Op::Not => return Some(!a),
        Op::LogicalNot => return Some((a == 0).into()),
        Op::Select => return Some(operand(if a != 0 { 2 } else { 3 })?.0),
        _ => {}
    }
    let (b, sb) = (operand(2)?.0, signed(2)?);
    let distance =
        || u32::try_from(b).ok().filter(|&by| Some(by) < operand(1).map(|(_, ty)| ty.bits()));
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => sa.checked_div(sb)? as u64,
        Op::SRem => sa.checked_rem(sb)? as u64,
        Op::SMod => sa.checked_rem(sb)?.wrapping_add(sb).checked_rem(sb)? as u64,
        Op::ShiftLeftLogical => a.checked_shl(distance()?)?,
        Op::ShiftRightLogical => a.checked_shr(distance()?)?,
        Op::ShiftRightArithmetic => sa.checked_shr(distance()?)? as u64,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (sa < sb).into(),
        Op::SLessThanEqual => (sa <= sb).into(),
        Op::SGreaterThan => (sa > sb).into(),
        Op::SGreaterThanEqual => (sa >= sb).into(),
        _ => return None,
    })
}

/// The type `ty`, if it is a scalar of a width and an encoding that we know.
pub fn scalar_type(module: &Module, ty: Id) -> Option<Scalar> {
    let inst = module.def(ty)?;
    match (inst.op, inst.operands.as_slice()) {
        (Op::TypeBool, _) => Some(Scalar::Bool),
        (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), 0]) => Some(Scalar::Uint(bits as u8)),
        (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => Some(Scalar::Int(bits as u8)),
        (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => Some(Scalar::Float(bits as u8)),
        (Op::TypeFloat, &[bits, encoding]) => {
            let kind = match FPEncoding::from_u32(encoding)? {
                FPEncoding::BFloat16KHR => Minifloat::Bfloat16,
                FPEncoding::Float8E4M3EXT => Minifloat::E4M3,
                FPEncoding::Float8E5M2EXT => Minifloat::E5M2,
            };
            (kind.bits() == bits).then_some(Scalar::Minifloat(kind))
        }
        _ => None,
    }
}

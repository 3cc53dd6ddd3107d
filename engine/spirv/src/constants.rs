//! The values of a module's constants, after specialization.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};
use trace_format::Scalar;

use crate::{Id, Instruction, Module};

/// The scalar constants of a module, and the parts of its composite ones.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    bits: FxHashMap<Id, u64>,
    parts: FxHashMap<Id, Vec<Id>>,
}

impl Constants {
    /// Evaluates what types and execution modes can depend on: literals, and integer and logical
    /// expressions of them. `specialization` pairs a constant's `SpecId` with its bits.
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
                Op::SpecConstantOp => constants.evaluate(module, inst),
                Op::ConstantComposite | Op::SpecConstantComposite => {
                    constants.parts.insert(inst.result, inst.ids_from(0).collect());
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
        self.bits.get(&id).copied()
    }

    /// A scalar constant that fits 32 bits.
    pub fn word(&self, id: Id) -> Option<u32> {
        self.bits(id)?.try_into().ok()
    }

    /// The constituents of a composite constant.
    pub fn parts(&self, id: Id) -> Option<&[Id]> {
        self.parts.get(&id).map(Vec::as_slice)
    }

    fn evaluate(&self, module: &Module, inst: &Instruction) -> Option<u64> {
        let op = Op::from_u32(inst.word(0))?;
        if op == Op::CompositeExtract {
            let step = |id, &index| self.parts(id)?.get(index as usize).copied();
            return self.bits(inst.words_from(2).iter().try_fold(inst.id(1), step)?);
        }
        let signed = |index| {
            let spare = 64 - scalar_type(module, module.type_of(inst.id(index)))?.bits();
            Some((self.bits(inst.id(index))? << spare) as i64 >> spare)
        };
        let (a, sa) = (self.bits(inst.id(1))?, signed(1)?);
        match op {
            Op::UConvert | Op::Bitcast => return Some(a),
            Op::SConvert => return Some(sa as u64),
            Op::SNegate => return Some(a.wrapping_neg()),
            Op::Not => return Some(!a),
            Op::LogicalNot => return Some((a == 0).into()),
            Op::Select => return self.bits(inst.id(if a != 0 { 2 } else { 3 })),
            _ => {}
        }
        let (b, sb) = (self.bits(inst.id(2))?, signed(2)?);
        Some(match op {
            Op::IAdd => a.wrapping_add(b),
            Op::ISub => a.wrapping_sub(b),
            Op::IMul => a.wrapping_mul(b),
            Op::UDiv => a.checked_div(b)?,
            Op::UMod => a.checked_rem(b)?,
            Op::SDiv => sa.checked_div(sb)? as u64,
            Op::SRem => sa.checked_rem(sb)? as u64,
            Op::SMod => sa.checked_rem(sb)?.wrapping_add(sb).checked_rem(sb)? as u64,
            Op::ShiftLeftLogical => a.checked_shl(b as u32)?,
            Op::ShiftRightLogical => a.checked_shr(b as u32)?,
            Op::ShiftRightArithmetic => sa.checked_shr(b as u32)? as u64,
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
}

/// The type `ty`, if it is a scalar of a width and an encoding that we know.
pub fn scalar_type(module: &Module, ty: Id) -> Option<Scalar> {
    let inst = module.def(ty)?;
    match (inst.op, inst.operands.as_slice()) {
        (Op::TypeBool, _) => Some(Scalar::Bool),
        (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), 0]) => Some(Scalar::Uint(bits as u8)),
        (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => Some(Scalar::Int(bits as u8)),
        (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => Some(Scalar::Float(bits as u8)),
        _ => None,
    }
}

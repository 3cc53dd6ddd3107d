//! Atomic instructions, in one shape.

use spirv::Op;
use trace_format::AtomicKind;

use crate::{Id, Instruction};

/// An atomic instruction. Its pointer is operand 0, and its memory semantics operand 2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Atomic {
    pub kind: AtomicKind,
    pub value: Option<Id>,
    pub comparator: Option<Id>,
}

impl Atomic {
    /// None for any other instruction.
    pub fn decode(inst: &Instruction) -> Option<Self> {
        let kind = match inst.op {
            Op::AtomicLoad => AtomicKind::Load,
            Op::AtomicStore => AtomicKind::Store,
            Op::AtomicExchange => AtomicKind::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                AtomicKind::CompareExchange
            }
            Op::AtomicIIncrement => AtomicKind::Increment,
            Op::AtomicIDecrement => AtomicKind::Decrement,
            Op::AtomicIAdd | Op::AtomicFAddEXT => AtomicKind::Add,
            Op::AtomicISub => AtomicKind::Subtract,
            Op::AtomicSMin | Op::AtomicUMin | Op::AtomicFMinEXT => AtomicKind::Min,
            Op::AtomicSMax | Op::AtomicUMax | Op::AtomicFMaxEXT => AtomicKind::Max,
            Op::AtomicAnd => AtomicKind::And,
            Op::AtomicOr => AtomicKind::Or,
            Op::AtomicXor => AtomicKind::Xor,
            _ => return None,
        };
        let (value, comparator) = match inst.op {
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => (None, None),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (Some(inst.id(4)), Some(inst.id(5)))
            }
            _ => (Some(inst.id(3)), None),
        };
        Some(Self { kind, value, comparator })
    }
}

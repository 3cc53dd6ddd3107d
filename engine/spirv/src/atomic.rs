//! Atomic instructions, in one shape.

use spirv::Op;

use crate::{Id, Instruction};

/// An atomic instruction. Its pointer is operand 0, and its memory semantics operand 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    /// What the debugger calls it.
    pub name: &'static str,
    pub value: Option<Id>,
    pub comparator: Option<Id>,
}

impl Atomic {
    /// None for any other instruction.
    pub fn decode(inst: &Instruction) -> Option<Self> {
        let name = match inst.op {
            Op::AtomicLoad => "load",
            Op::AtomicStore => "store",
            Op::AtomicExchange => "exchange",
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => "compare-exchange",
            Op::AtomicIIncrement => "increment",
            Op::AtomicIDecrement => "decrement",
            Op::AtomicIAdd | Op::AtomicFAddEXT => "add",
            Op::AtomicISub => "subtract",
            Op::AtomicSMin | Op::AtomicUMin | Op::AtomicFMinEXT => "min",
            Op::AtomicSMax | Op::AtomicUMax | Op::AtomicFMaxEXT => "max",
            Op::AtomicAnd => "and",
            Op::AtomicOr => "or",
            Op::AtomicXor => "xor",
            _ => return None,
        };
        let (value, comparator) = match inst.op {
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => (None, None),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (Some(inst.id(4)), Some(inst.id(5)))
            }
            _ => (Some(inst.id(3)), None),
        };
        Some(Self { name, value, comparator })
    }
}

//! Which operands of an instruction are ids, as the grammar has it.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};
use rustc_hash::FxHashMap;
use spirv::{MemoryAccess, Op};

use crate::{Id, Instruction, Module, switch_cases};

static GRAMMAR: LazyLock<FxHashMap<u16, &[LogicalOperand]>> = LazyLock::new(|| {
    INSTRUCTION_TABLE.iter().map(|grammar| (grammar.opcode as u16, grammar.operands)).collect()
});

impl Module {
    /// The indices of the operands that are ids, for a type, a constant or an instruction of a
    /// function. An unknown instruction has none.
    pub(crate) fn id_positions(&self, inst: &Instruction) -> Vec<usize> {
        let len = inst.operands.len();
        match inst.op {
            Op::Switch => {
                let cases = switch_cases(self, inst).len();
                let words = len.saturating_sub(2) / cases.max(1);
                (0..len.min(2)).chain((1..=cases).map(|case| 1 + case * words)).collect()
            }
            Op::SpecConstantOp => positions(inst.word(0) as u16, inst, 1),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => (0..len).filter(|&at| at != 1).collect(),
            _ => positions(inst.opcode, inst, 0),
        }
    }

    /// The operands that are ids.
    pub fn id_operands(&self, inst: &Instruction) -> impl Iterator<Item = Id> {
        self.id_positions(inst).into_iter().map(|at| inst.id(at))
    }
}

fn positions(opcode: u16, inst: &Instruction, mut at: usize) -> Vec<usize> {
    let len = inst.operands.len();
    let mut ids = Vec::new();
    for operand in GRAMMAR.get(&opcode).copied().unwrap_or_default() {
        while at < len {
            let (literals, count) = match operand.kind {
                OperandKind::IdResultType | OperandKind::IdResult => break,
                OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => {
                    (0, 1)
                }
                OperandKind::PairIdRefIdRef => (0, 2),
                OperandKind::LiteralString => (inst.string(at).1 - at, 0),
                OperandKind::ImageOperands => (1, len - at - 1),
                OperandKind::MemoryAccess => {
                    let has = |flag: MemoryAccess| usize::from(inst.word(at) & flag.bits() != 0);
                    let scopes = has(MemoryAccess::MAKE_POINTER_AVAILABLE)
                        + has(MemoryAccess::MAKE_POINTER_VISIBLE);
                    (1 + has(MemoryAccess::ALIGNED), scopes)
                }
                _ => (1, 0),
            };
            ids.extend(at + literals..len.min(at + literals + count));
            at += literals + count;
            if operand.quantifier != OperandQuantifier::ZeroOrMore {
                break;
            }
        }
    }
    ids
}

//! The core instructions that work on each component alone, and what they do to shadows.

use spirv::Op;
use trace_format::Scalar;
use wavedbg_spirv::{Id, Instruction};

use super::floats::Float;
use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::Val;

impl Lowering<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let op = match inst.op {
            Op::ConvertUToPtr | Op::ConvertPtrToU => Op::UConvert,
            Op::PtrEqual => Op::IEqual,
            Op::PtrNotEqual => Op::INotEqual,
            op => op,
        };
        if let Op::All | Op::Any = op {
            let step = if op == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
            let cells = self.cells(inst.id(0))?;
            let (&first, rest) = cells.split_first().ok_or(MISMATCH)?;
            let all = rest.iter().try_fold(first, |all, &cell| self.absorbing(step, 32, all, cell));
            return Ok(vec![all?]);
        }
        let arity = arity(op).ok_or(Refusal::Lacking)?;
        let operands: Vec<Id> = (0..arity).map(|at| inst.id(at)).collect();
        let from = self.scalar_of(inst.id(0))?;
        let width = from.bits();
        match op {
            Op::LogicalAnd | Op::LogicalOr | Op::BitwiseAnd | Op::IMul => {
                let (a, b) = (self.cells(inst.id(0))?, self.cells(inst.id(1))?);
                a.iter().zip(b.iter()).map(|(&a, &b)| self.absorbing(op, width, a, b)).collect()
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let mut both = Vec::new();
                for member in 0..2 {
                    let part = |this: &mut Self, [a, b, ..]: [Bits; 4]| {
                        Ok(this.extended(op, width, a, b)?[member])
                    };
                    both.extend(self.each(&operands, part)?);
                }
                Ok(both)
            }
            _ => {
                let to = self.scalar(self.plan.layouts.of(inst.ty))?;
                if let Some(mode) = self.directed_rounding(inst, to) {
                    return self.each(&operands, |this, args| match (op, from) {
                        (Op::FConvert, Scalar::Float(_)) => Ok(this.round(args[0], from, to, mode)),
                        _ => Err(Refusal::rounding()),
                    });
                }
                self.each(&operands, |this, args| this.component(op, from, to, args))
            }
        }
    }

    /// Computes each component from those of the operands, of which a scalar serves for all. A
    /// result is undefined if any of its operands is.
    pub(super) fn each(
        &mut self,
        operands: &[Id],
        mut compute: impl FnMut(&mut Self, [Bits; 4]) -> Lowered<Bits>,
    ) -> Lowered<Vec<Cell>> {
        let operands = operands.iter().map(|&id| self.cells(id)).collect::<Lowered<Vec<_>>>()?;
        let count = operands.iter().map(|cells| cells.len()).max().unwrap_or(0);
        if operands.iter().any(|cells| cells.len() != count && cells.len() != 1) {
            return Err(MISMATCH);
        }
        let component = |at: usize| {
            let cells: [Cell; 4] = std::array::from_fn(|operand| {
                operands.get(operand).map_or(Cell::default(), |cells| cells[at % cells.len()])
            });
            let bits = compute(self, cells.map(Cell::bits))?;
            Ok(Cell::new(bits, self.b.any_shadow(cells.map(|cell| cell.shadow))))
        };
        (0..count).map(component).collect()
    }

    /// An operation with which shaders mask a value away: `x & 0`, `x * 0`, `x && false`, `x || true`.
    fn absorbing(&mut self, op: Op, width: u32, a: Cell, b: Cell) -> Lowered<Cell> {
        let bits = self.integer(op, width, a.bits(), b.bits())?;
        let absorbing = self.b.constant((op == Op::LogicalOr).into());
        let shadows = [(a, b), (b, a)].map(|(own, other)| {
            let any = self.b.alu(Alu::Or, other.bits());
            self.b.track(Alu::UnlessAbsorbed, [own.shadow, any, other.shadow, absorbing])
        });
        Ok(Cell::new(bits, self.b.any_shadow(shadows)))
    }

    fn component(&mut self, op: Op, from: Scalar, to: Scalar, args: [Bits; 4]) -> Lowered<Bits> {
        let [a, b, c, d] = args;
        let width = from.bits();
        let [signed, unsigned] = [Scalar::Int, Scalar::Uint].map(|kind| kind(width as u8));
        let [to_signed, to_unsigned] =
            [Scalar::Int, Scalar::Uint].map(|kind| kind(to.bits() as u8));
        let float = match op {
            Op::FAdd => Float::Add,
            Op::FSub => Float::Sub,
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => Float::Mul,
            Op::FDiv => Float::Div,
            Op::FRem => Float::Rem,
            Op::FMod => Float::Mod,
            Op::FmaKHR => Float::Fma,
            Op::QuantizeToF16 => Float::QuantizeToHalf,
            Op::FNegate => return Ok(self.negate_float(width, a)),
            Op::FConvert => return Ok(self.convert(a, from, to)),
            Op::ConvertFToU => return Ok(self.convert(a, from, to_unsigned)),
            Op::ConvertFToS => return Ok(self.convert(a, from, to_signed)),
            Op::ConvertSToF | Op::SConvert => return Ok(self.convert(a, signed, to)),
            Op::ConvertUToF | Op::UConvert => return Ok(self.convert(a, unsigned, to)),
            Op::BitFieldInsert => return self.insert_bits(width, a, b, c[0], d[0]),
            Op::BitFieldSExtract => return self.extract_bits(signed, a, b[0], c[0]),
            Op::BitFieldUExtract => return self.extract_bits(unsigned, a, b[0], c[0]),
            _ if matches!(from, Scalar::Float(_)) => {
                return self.test_floats(op, width, a, b).map(narrow);
            }
            _ => return self.integer(op, width, a, b),
        };
        Ok(self.float(float, width, &[a, b, c]))
    }

    fn test_floats(&mut self, op: Op, width: u32, a: Bits, b: Bits) -> Lowered<Val> {
        // Each unordered comparison is the opposite of an ordered one.
        let (opposite, test, a, b) = match op {
            Op::FOrdEqual => (false, Alu::FEq, a, b),
            Op::FUnordNotEqual => (true, Alu::FEq, a, b),
            Op::FOrdLessThan => (false, Alu::FLt, a, b),
            Op::FOrdGreaterThan => (false, Alu::FLt, b, a),
            Op::FOrdLessThanEqual => (false, Alu::FLe, a, b),
            Op::FOrdGreaterThanEqual => (false, Alu::FLe, b, a),
            Op::FUnordLessThan => (true, Alu::FLe, b, a),
            Op::FUnordGreaterThan => (true, Alu::FLe, a, b),
            Op::FUnordLessThanEqual => (true, Alu::FLt, b, a),
            Op::FUnordGreaterThanEqual => (true, Alu::FLt, a, b),
            Op::IsNan => (true, Alu::FEq, a, a),
            Op::IsInf => {
                let size = self.float_abs(width, a);
                (false, Alu::FEq, size, self.float_constant(width, f64::INFINITY))
            }
            Op::FOrdNotEqual | Op::FUnordEqual => {
                let sides = [(a, b), (b, a)].map(|(a, b)| self.compare(Alu::FLt, width, a, b));
                let differ = self.b.alu(Alu::Or, sides);
                return Ok(self.b.with(Alu::Xor, differ, (op == Op::FUnordEqual).into()));
            }
            _ => return Err(MISMATCH),
        };
        let holds = self.compare(test, width, a, b);
        Ok(self.b.with(Alu::Xor, holds, opposite.into()))
    }
}

/// The number of operands of each instruction that this file lowers.
fn arity(op: Op) -> Option<usize> {
    use Op::*;
    Some(match op {
        SNegate | FNegate | Not | LogicalNot | BitReverse | BitCount | IsNan | IsInf
        | QuantizeToF16 | ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert
        | SConvert | FConvert => 1,
        IAdd
        | ISub
        | IMul
        | UDiv
        | SDiv
        | UMod
        | SRem
        | SMod
        | IAddCarry
        | ISubBorrow
        | UMulExtended
        | SMulExtended
        | FAdd
        | FSub
        | FMul
        | FDiv
        | FRem
        | FMod
        | VectorTimesScalar
        | MatrixTimesScalar
        | ShiftLeftLogical
        | ShiftRightLogical
        | ShiftRightArithmetic
        | BitwiseAnd
        | BitwiseOr
        | BitwiseXor
        | LogicalAnd
        | LogicalOr
        | LogicalEqual
        | LogicalNotEqual
        | IEqual
        | INotEqual
        | ULessThan
        | ULessThanEqual
        | UGreaterThan
        | UGreaterThanEqual
        | SLessThan
        | SLessThanEqual
        | SGreaterThan
        | SGreaterThanEqual
        | FOrdEqual
        | FOrdNotEqual
        | FOrdLessThan
        | FOrdLessThanEqual
        | FOrdGreaterThan
        | FOrdGreaterThanEqual
        | FUnordEqual
        | FUnordNotEqual
        | FUnordLessThan
        | FUnordLessThanEqual
        | FUnordGreaterThan
        | FUnordGreaterThanEqual => 2,
        BitFieldSExtract | BitFieldUExtract | FmaKHR => 3,
        BitFieldInsert => 4,
        _ => return None,
    })
}

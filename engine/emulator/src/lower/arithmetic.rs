//! The core instructions that work on each component alone, and what they do to shadows.

use smallvec::SmallVec;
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
            Op::MatrixTimesScalar if !self.scalar_of(inst.id(0))?.is_float() => Op::IMul,
            op => op,
        };
        if let Op::All | Op::Any = op {
            let step = if op == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
            let cells = self.cells(inst.id(0))?;
            let (&first, rest) = cells.split_first().ok_or(MISMATCH)?;
            let all = rest.iter().try_fold(first, |all, &cell| {
                self.scalar_op(
                    step,
                    [Scalar::Bool; 3],
                    [all, cell, Cell::default(), Cell::default()],
                )
            });
            return Ok(vec![all?]);
        }
        let arity = arity(op).ok_or(Refusal::Lacking)?;
        let operands = &[0, 1, 2, 3].map(|at| inst.id(at))[..arity];
        let from = self.scalar_of(inst.id(0))?;
        let width = from.bits();
        match op {
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let mut both = Vec::new();
                for member in 0..2 {
                    let part = |this: &mut Self, [a, b, ..]: [Bits; 4]| {
                        Ok(this.extended(op, width, a, b)?[member])
                    };
                    both.extend(self.each(operands, part)?);
                }
                Ok(both)
            }
            _ => {
                let to = self.scalar(self.plan.layouts.of(inst.ty))?;
                if let (Scalar::Minifloat(to), true) = (to, self.module.saturates(inst)) {
                    return self
                        .each(operands, |this, args| Ok(this.saturated(op, args[0], from, to)));
                }
                if let Some(mode) = self.directed_rounding(inst, to) {
                    return self.each(operands, |this, args| match (op, from) {
                        (Op::FConvert, Scalar::Float(_)) => {
                            let operand = this.flush_if_declared(width, args[0]);
                            let rounded = this.round(operand, from, to, mode);
                            Ok(this.flush_if_declared(to.bits(), rounded))
                        }
                        _ => Err(Refusal::rounding()),
                    });
                }
                let second = operands.get(1).map_or(Ok(from), |&id| self.scalar_of(id))?;
                self.each_cell(operands, |this, cells| {
                    this.scalar_op(op, [from, second, to], cells)
                })
            }
        }
    }

    /// As [`Self::each_cell`], for a result that is undefined if any of its operands is.
    pub(super) fn each(
        &mut self,
        operands: &[Id],
        mut compute: impl FnMut(&mut Self, [Bits; 4]) -> Lowered<Bits>,
    ) -> Lowered<Vec<Cell>> {
        self.each_cell(operands, |this, cells| {
            let bits = compute(this, cells.map(Cell::bits))?;
            Ok(Cell::new(bits, this.b.any_shadow(cells.map(|cell| cell.shadow))))
        })
    }

    /// Computes each component from those of the operands, of which a scalar serves for all.
    pub(super) fn each_cell(
        &mut self,
        operands: &[Id],
        mut compute: impl FnMut(&mut Self, [Cell; 4]) -> Lowered<Cell>,
    ) -> Lowered<Vec<Cell>> {
        let (ids, mut operands) = (operands, SmallVec::<[_; 4]>::new());
        for &id in ids {
            operands.push(self.cells(id)?);
        }
        let count = operands.iter().map(|cells| cells.len()).max().unwrap_or(0);
        if operands.iter().any(|cells| cells.len() != count && cells.len() != 1) {
            return Err(MISMATCH);
        }
        let mut results = Vec::with_capacity(count);
        for at in 0..count {
            let mut cells = [Cell::default(); 4];
            for (cell, all) in cells.iter_mut().zip(&operands) {
                *cell = all[at.min(all.len() - 1)];
            }
            results.push(compute(self, cells)?);
        }
        Ok(results)
    }

    /// One component with its shadow. The types are those of the first two operands and the result.
    fn scalar_op(&mut self, op: Op, types: [Scalar; 3], cells: [Cell; 4]) -> Lowered<Cell> {
        let ([from, _, to], args) = (types, cells.map(Cell::bits));
        let bits = self.component(op, from, to, args)?;
        let mut cell = self.shadowed(op, (from, to), cells, bits)?;
        if from.bits() == 64 && to.bits() == 64 {
            cell.home = self.home_of_result(op, cells[0], cells[1]);
        }
        let faults = match from {
            Scalar::Minifloat(kind) => {
                let (args, float) =
                    (args.map(|bits| self.widen_minifloat(kind, bits)), Scalar::Float(32));
                self.core_faults(op, [float, float, to], args)
            }
            _ => self.core_faults(op, types, args),
        };
        Ok(self.undefined_where(cell, &faults))
    }

    pub(super) fn component(
        &mut self,
        op: Op,
        from: Scalar,
        to: Scalar,
        args: [Bits; 4],
    ) -> Lowered<Bits> {
        let [a, b, c, d] = args;
        match (op, from, to) {
            (_, Scalar::Minifloat(from), _) => return self.minifloat_op(op, from, to, args),
            (Op::FConvert, _, Scalar::Minifloat(_)) => return Ok(self.convert(a, from, to)),
            _ => {}
        }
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
            Op::FNegate => {
                let a = self.flush_if_declared(width, a);
                return Ok(self.negate_float(width, a));
            }
            Op::FConvert => return Ok(self.convert_float(a, from, to)),
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic
                if width < 32 && self.wraps_shifts() =>
            {
                let distance = self.b.with(Alu::And, b[0], width - 1);
                return self.integer(op, width, a, narrow(distance));
            }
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

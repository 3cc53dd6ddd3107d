//! bfloat16 and the 8-bit floats. Each is computed as a `float`, and rounded once.

use spirv::Op;
use trace_format::{Minifloat, Scalar};
use wavedbg_spirv::Instruction;

use super::floats::Float;
use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Val, WideFn};

const FLOAT: Scalar = Scalar::Float(32);

impl Lowering<'_> {
    pub(super) fn widen_minifloat(&mut self, kind: Minifloat, bits: Bits) -> Bits {
        narrow(match kind {
            Minifloat::Bfloat16 => self.b.with(Alu::Shl, bits[0], 16),
            Minifloat::E4M3 => self.b.alu(Alu::E4M3ToFloat, [bits[0]]),
            Minifloat::E5M2 => {
                let half = self.b.with(Alu::Shl, bits[0], 8);
                self.b.alu(Alu::HalfToFloat, [half])
            }
        })
    }

    pub(super) fn round_to_minifloat(&mut self, bits: Bits, from: Scalar, to: Minifloat) -> Bits {
        if (from, to) == (FLOAT, Minifloat::Bfloat16) {
            return narrow(self.b.alu(Alu::FloatToBfloat, [bits[0]]));
        }
        let function: WideFn = match to {
            Minifloat::Bfloat16 => |a, _, _| Minifloat::Bfloat16.encode(f64::from_bits(a)).into(),
            Minifloat::E4M3 => |a, _, _| Minifloat::E4M3.encode(f64::from_bits(a)).into(),
            Minifloat::E5M2 => |a, _, _| Minifloat::E5M2.encode(f64::from_bits(a)).into(),
        };
        let double = self.convert(bits, from, Scalar::Float(64));
        narrow(self.b.wide(function, &[double])[0])
    }

    /// A conversion that gives the largest value of `to` for all that is larger, but NaN for NaN.
    pub(super) fn saturated(&mut self, op: Op, bits: Bits, from: Scalar, to: Minifloat) -> Bits {
        let from = match op {
            Op::ConvertSToF => Scalar::Int(from.bits() as u8),
            Op::ConvertUToF => Scalar::Uint(from.bits() as u8),
            _ => from,
        };
        let double = self.convert(bits, from, Scalar::Float(64));
        let largest = f64::from(to.decode(to.largest()));
        let [low, high] = [-largest, largest].map(|end| self.float_constant(64, end));
        let (held, is_number) =
            (self.clamp_float(64, double, low, high), self.compare(Alu::FEq, 64, double, double));
        let kept = self.pick(is_number, held, double);
        self.round_to_minifloat(kept, Scalar::Float(64), to)
    }

    /// One component of an operation whose operands are minifloats.
    pub(super) fn minifloat_op(
        &mut self,
        op: Op,
        from: Minifloat,
        to: Scalar,
        args: [Bits; 4],
    ) -> Lowered<Bits> {
        if op == Op::FConvert {
            return Ok(self.convert(args[0], Scalar::Minifloat(from), to));
        }
        let args = args.map(|bits| self.widen_minifloat(from, bits));
        let Scalar::Minifloat(kind) = to else { return self.component(op, FLOAT, to, args) };
        let result = self.component(op, FLOAT, FLOAT, args)?;
        Ok(self.round_to_minifloat(result, FLOAT, kind))
    }

    pub(super) fn minifloat_dot(&mut self, inst: &Instruction, kind: Minifloat) -> Lowered<Cell> {
        let (left, right) = (self.cells(inst.id(0))?, self.cells(inst.id(1))?);
        if inst.op != Op::Dot || left.len() != right.len() {
            return Err(MISMATCH);
        }
        let (mut sum, mut shadow) = (narrow(Val::ZERO), Val::ZERO);
        for (a, b) in left.iter().zip(right.iter()) {
            let [x, y] = [a, b].map(|cell| self.widen_minifloat(kind, cell.bits()));
            sum = self.float(Float::Fma, 32, &[x, y, sum]);
            shadow = self.b.any_shadow([shadow, a.shadow, b.shadow]);
        }
        Ok(Cell::new(self.round_to_minifloat(sum, FLOAT, kind), shadow))
    }
}

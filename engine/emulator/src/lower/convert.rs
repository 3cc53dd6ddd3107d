//! Conversions between numbers, and bit casts.

use spirv::{Decoration, ExecutionMode, FPRoundingMode, Op};
use trace_format::Scalar;
use wavedbg_spirv::Instruction;

use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering};
use crate::alu::Alu;
use crate::combine::float_bits;
use crate::ir::{Val, WideFn};

impl Lowering<'_> {
    /// Floats round to nearest, and to an integer toward zero, saturating at 32 or 64 bits.
    pub(super) fn convert(&mut self, bits: Bits, from: Scalar, to: Scalar) -> Bits {
        use Scalar::{Bool, Float, Int, Uint};
        let function: WideFn = match (from, to) {
            _ if from == to => return bits,
            (Scalar::Address(_), _) => return self.convert(bits, Uint(64), to),
            (_, Scalar::Address(_)) => return self.convert(bits, from, Uint(64)),
            (Scalar::Minifloat(kind), _) => {
                let wider = self.widen_minifloat(kind, bits);
                return self.convert(wider, Float(32), to);
            }
            (_, Scalar::Minifloat(kind)) => return self.round_to_minifloat(bits, from, kind),
            (Float(16), _) => {
                let wider = self.b.alu(Alu::HalfToFloat, [bits[0]]);
                return self.convert(narrow(wider), Float(32), to);
            }
            (Float(32), Float(16)) => return narrow(self.b.alu(Alu::FloatToHalf, [bits[0]])),
            (Float(32), Int(..64) | Uint(..64) | Bool) => {
                let op = if let Int(_) = to { Alu::FloatToInt } else { Alu::FloatToUint };
                let whole = self.b.alu(op, [bits[0]]);
                return narrow(self.wrap(whole, to.bits()));
            }
            (Float(32), _) => {
                let double =
                    self.b.wide(|a, _, _| f64::from(f32::from_bits(a as u32)).to_bits(), &[bits]);
                return self.convert(double, Float(64), to);
            }
            (Float(_), Float(16)) => |a, _, _| float_bits(16, f64::from_bits(a)),
            (Float(_), Float(_)) => |a, _, _| float_bits(32, f64::from_bits(a)),
            (Float(_), Int(64)) => |a, _, _| f64::from_bits(a) as i64 as u64,
            (Float(_), Uint(64)) => |a, _, _| f64::from_bits(a) as u64,
            (Float(_), Int(_)) => |a, _, _| f64::from_bits(a) as i32 as u64,
            (Float(_), _) => |a, _, _| (f64::from_bits(a) as u32).into(),
            (Int(width @ (8 | 16)), _) => {
                let wider = self.sign_extend(bits[0], width.into());
                return self.convert(narrow(wider), Int(32), to);
            }
            (Int(32), Int(64) | Uint(64)) => return [bits[0], self.b.with(Alu::Sar, bits[0], 31)],
            (_, Int(64) | Uint(64)) => return bits,
            (_, Int(_) | Uint(_) | Bool) => return narrow(self.wrap(bits[0], to.bits())),
            // An integer that a float cannot hold exactly is too large for a half anyway.
            (_, Float(16)) => {
                let float = self.convert(bits, from, Float(32));
                return self.convert(float, Float(32), to);
            }
            (Int(32), Float(32)) => return narrow(self.b.alu(Alu::IntToFloat, [bits[0]])),
            (Uint(..64) | Bool, Float(32)) => {
                return narrow(self.b.alu(Alu::UintToFloat, [bits[0]]));
            }
            (Int(_), Float(32)) => |a, _, _| (a as i64 as f32).to_bits().into(),
            (_, Float(32)) => |a, _, _| (a as f32).to_bits().into(),
            (Int(32), Float(_)) => |a, _, _| f64::from(a as i32).to_bits(),
            (Int(_), Float(_)) => |a, _, _| (a as i64 as f64).to_bits(),
            (_, Float(_)) => |a, _, _| (a as f64).to_bits(),
        };
        let result = self.b.wide(function, &[bits]);
        if to.bits() == 64 { result } else { narrow(self.wrap(result[0], to.bits())) }
    }

    /// How a float result is rounded, unless that is to the nearest.
    pub(super) fn directed_rounding(
        &self,
        inst: &Instruction,
        to: Scalar,
    ) -> Option<FPRoundingMode> {
        let own = self.module.decoration(inst.result, Decoration::FPRoundingMode);
        let rounds = to.is_float() && inst.op != Op::FNegate;
        let declared = matches!(to, Scalar::Float(_))
            && self.float_modes.contains(&(ExecutionMode::RoundingModeRTZ, to.bits()));
        let mode =
            own.and_then(FPRoundingMode::from_u32).or(declared.then_some(FPRoundingMode::RTZ));
        mode.filter(|&mode| rounds && mode != FPRoundingMode::RTE)
    }

    /// Converts a float to another: the nearest, or its neighbour if that went the wrong way.
    pub(super) fn round(
        &mut self,
        bits: Bits,
        from: Scalar,
        to: Scalar,
        mode: FPRoundingMode,
    ) -> Bits {
        let near = self.convert(bits, from, to);
        if to.bits() >= from.bits() {
            return near;
        }
        let (width, back) = (from.bits(), self.convert(near, to, from));
        let [size, rounded] = [bits, back].map(|bits| self.float_abs(width, bits));
        let grew = self.compare(Alu::FLt, width, size, rounded);
        let shrank = self.compare(Alu::FLt, width, rounded, size);
        let negative = self.b.with(Alu::Shr, near[0], to.bits() - 1);
        let outward = match mode {
            FPRoundingMode::RTP => self.b.with(Alu::Xor, negative, 1),
            FPRoundingMode::RTN => negative,
            FPRoundingMode::RTZ | FPRoundingMode::RTE => Val::ZERO,
        };
        let steps =
            [self.b.alu(Alu::Add, [near[0], shrank]), self.b.alu(Alu::Sub, [near[0], grew])];
        narrow(self.b.alu(Alu::Select, [outward, steps[0], steps[1]]))
    }

    pub(super) fn bitcast(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let (cells, from) = (self.cells(inst.id(0))?, self.scalar_of(inst.id(0))?);
        let to = self.scalar(self.plan.layouts.of(inst.ty))?;
        Ok(self.regroup(&cells, from.bits(), to.bits()))
    }

    /// The same bits as scalars of another width, the lowest first.
    pub(super) fn regroup(&mut self, cells: &[Cell], from: u32, to: u32) -> Vec<Cell> {
        if from == to {
            return cells.to_vec();
        }
        let unit = from.min(to).min(32);
        let mut pieces = Vec::new();
        for cell in cells {
            let open = self.undefined_bits(*cell, from);
            for at in (0..from).step_by(unit as usize) {
                let [bits, open] = [cell.bits(), open].map(|whole| {
                    let shifted = self.b.with(Alu::Shr, whole[at as usize / 32], at % 32);
                    narrow(if from == unit { shifted } else { self.wrap(shifted, unit) })
                });
                pieces.push((self.partly_undefined(bits, open, cell.shadow), open[0]));
            }
        }
        let join = |pieces: &[(Cell, Val)]| {
            let mut wholes = [[Val::ZERO; 2]; 2];
            for (at, (piece, open)) in (0..to).step_by(unit as usize).zip(pieces) {
                for (whole, part) in wholes.iter_mut().zip([piece.low, *open]) {
                    let (half, placed) = (at as usize / 32, self.b.with(Alu::Shl, part, at % 32));
                    whole[half] = self.b.alu(Alu::Or, [whole[half], placed]);
                }
            }
            let shadow = self.b.any_shadow(pieces.iter().map(|(piece, _)| piece.shadow));
            Cell { partial: wholes[1], ..Cell::new(wholes[0], shadow) }
        };
        pieces.chunks((to / unit) as usize).map(join).collect()
    }
}

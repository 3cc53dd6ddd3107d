//! Integers of every width, from operations on 32 bits.

use spirv::Op;
use trace_format::Scalar;
use wavedbg_spirv::Instruction;

use super::value::{Bits, Cell, narrow};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Val, WideFn};

const ZERO: Bits = [Val::ZERO; 2];

impl Lowering<'_> {
    /// An operation on integers or truth values of `width` bits.
    pub(super) fn integer(&mut self, op: Op, width: u32, a: Bits, b: Bits) -> Lowered<Bits> {
        let mut by_halves = |alu, b: Bits| [0, 1].map(|half| self.b.alu(alu, [a[half], b[half]]));
        Ok(match op {
            Op::BitwiseAnd | Op::LogicalAnd => by_halves(Alu::And, b),
            Op::BitwiseOr | Op::LogicalOr => by_halves(Alu::Or, b),
            Op::BitwiseXor | Op::LogicalNotEqual => by_halves(Alu::Xor, b),
            Op::LogicalNot => narrow(self.b.with(Alu::Xor, a[0], 1)),
            Op::Not => {
                let ones = self.constant_bits(ones(width));
                self.integer(Op::BitwiseXor, width, a, ones)?
            }
            Op::SNegate => self.integer(Op::ISub, width, ZERO, a)?,
            Op::IEqual | Op::LogicalEqual => narrow(self.equal(a, b)),
            Op::INotEqual => {
                let differ = by_halves(Alu::Ne, b);
                narrow(self.b.alu(Alu::Or, differ))
            }
            Op::ULessThan => narrow(self.order(Alu::ULt, width, a, b)),
            Op::UGreaterThan => narrow(self.order(Alu::ULt, width, b, a)),
            Op::ULessThanEqual => narrow(self.order(Alu::ULe, width, a, b)),
            Op::UGreaterThanEqual => narrow(self.order(Alu::ULe, width, b, a)),
            Op::SLessThan => narrow(self.order(Alu::SLt, width, a, b)),
            Op::SGreaterThan => narrow(self.order(Alu::SLt, width, b, a)),
            Op::SLessThanEqual => narrow(self.order(Alu::SLe, width, a, b)),
            Op::SGreaterThanEqual => narrow(self.order(Alu::SLe, width, b, a)),
            Op::BitCount => {
                let counts = a.map(|half| self.b.alu(Alu::CountOnes, [half]));
                narrow(self.b.alu(Alu::Add, counts))
            }
            Op::SMod => {
                let rest = self.integer(Op::SRem, width, a, b)?;
                let signs = self.integer(Op::BitwiseXor, width, rest, b)?;
                let opposite = self.order(Alu::SLt, width, signs, ZERO);
                let some = self.integer(Op::INotEqual, width, rest, ZERO)?[0];
                let wraps = self.b.alu(Alu::And, [opposite, some]);
                let wrapped = self.integer(Op::IAdd, width, rest, b)?;
                self.pick(wraps, wrapped, rest)
            }
            _ if width == 64 => self.long(op, a, b)?,
            _ => narrow(self.short(op, width, a[0], b[0])?),
        })
    }

    fn short(&mut self, op: Op, width: u32, a: Val, b: Val) -> Lowered<Val> {
        let [sa, sb] = [a, b].map(|val| self.sign_extend(val, width));
        let full = match op {
            Op::IAdd => self.b.alu(Alu::Add, [a, b]),
            Op::ISub => self.b.alu(Alu::Sub, [a, b]),
            Op::IMul => self.b.alu(Alu::Mul, [a, b]),
            Op::UDiv => self.b.alu(Alu::UDiv, [a, b]),
            Op::UMod => self.b.alu(Alu::URem, [a, b]),
            Op::SDiv => self.b.alu(Alu::SDiv, [sa, sb]),
            Op::SRem => self.b.alu(Alu::SRem, [sa, sb]),
            Op::ShiftLeftLogical => self.b.alu(Alu::Shl, [a, b]),
            Op::ShiftRightLogical => self.b.alu(Alu::Shr, [a, b]),
            Op::ShiftRightArithmetic => self.b.alu(Alu::Sar, [sa, b]),
            Op::BitReverse => {
                let reversed = self.b.alu(Alu::Reverse, [a]);
                self.b.with(Alu::Shr, reversed, 32 - width)
            }
            _ => return Err(MISMATCH),
        };
        Ok(self.wrap(full, width))
    }

    fn long(&mut self, op: Op, a: Bits, b: Bits) -> Lowered<Bits> {
        let function: WideFn = match op {
            Op::IAdd | Op::ISub => {
                let alu = if op == Op::IAdd { Alu::Add } else { Alu::Sub };
                let [low, high] = [0, 1].map(|half| self.b.alu(alu, [a[half], b[half]]));
                let carry =
                    self.b.alu(Alu::ULt, if op == Op::IAdd { [low, a[0]] } else { [a[0], b[0]] });
                return Ok([low, self.b.alu(alu, [high, carry])]);
            }
            Op::IMul => {
                let cross = [0, 1].map(|half| self.b.alu(Alu::Mul, [a[half], b[1 - half]]));
                let high = [self.b.alu(Alu::Add, cross), self.b.alu(Alu::MulHigh, [a[0], b[0]])];
                return Ok([self.b.alu(Alu::Mul, [a[0], b[0]]), self.b.alu(Alu::Add, high)]);
            }
            Op::BitReverse => return Ok([1, 0].map(|half| self.b.alu(Alu::Reverse, [a[half]]))),
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                return Ok(self.long_shift(op, a, b[0]));
            }
            Op::UDiv => |a, b, _| a.checked_div(b).unwrap_or(u64::MAX),
            Op::UMod => |a, b, _| a.checked_rem(b).unwrap_or(u64::MAX),
            Op::SDiv => {
                |a, b, _| if b == 0 { u64::MAX } else { (a as i64).wrapping_div(b as i64) as u64 }
            }
            Op::SRem => {
                |a, b, _| if b == 0 { u64::MAX } else { (a as i64).wrapping_rem(b as i64) as u64 }
            }
            _ => return Err(MISMATCH),
        };
        Ok(self.b.wide(function, &[a, b]))
    }

    fn long_shift(&mut self, op: Op, [low, high]: Bits, by: Val) -> Bits {
        let left = op == Op::ShiftLeftLogical;
        // Bits move from the giver to the taker, and the 32-bit shifts take their distance mod 32.
        let (giver, taker, along, against) =
            if left { (low, high, Alu::Shl, Alu::Shr) } else { (high, low, Alu::Shr, Alu::Shl) };
        let is_signed = op == Op::ShiftRightArithmetic;
        let given = self.b.alu(if is_signed { Alu::Sar } else { along }, [giver, by]);
        let fill = if is_signed { self.b.with(Alu::Sar, giver, 31) } else { Val::ZERO };
        let once = self.b.with(against, giver, 1);
        let rest = self.b.with(Alu::Xor, by, 31);
        let parts = [self.b.alu(along, [taker, by]), self.b.alu(against, [once, rest])];
        let taken = self.b.alu(Alu::Or, parts);
        let far = self.b.with(Alu::And, by, 32);
        let [giver, taker] = self.pick(far, [fill, given], [given, taken]);
        if left { [giver, taker] } else { [taker, giver] }
    }

    pub(super) fn equal(&mut self, a: Bits, b: Bits) -> Val {
        let low = self.b.alu(Alu::Eq, [a[0], b[0]]);
        if a[1] == b[1] {
            return low;
        }
        let high = self.b.alu(Alu::Eq, [a[1], b[1]]);
        self.b.alu(Alu::And, [low, high])
    }

    /// `test` is one of the four orderings of 32-bit integers.
    pub(super) fn order(&mut self, test: Alu, width: u32, a: Bits, b: Bits) -> Val {
        let is_signed = matches!(test, Alu::SLt | Alu::SLe);
        if width < 64 {
            let args =
                [a[0], b[0]].map(|val| if is_signed { self.sign_extend(val, width) } else { val });
            return self.b.alu(test, args);
        }
        let low_test = if matches!(test, Alu::SLt | Alu::ULt) { Alu::ULt } else { Alu::ULe };
        let tie = self.b.alu(Alu::Eq, [a[1], b[1]]);
        let (low, high) = (self.b.alu(low_test, [a[0], b[0]]), self.b.alu(test, [a[1], b[1]]));
        self.b.alu(Alu::Select, [tie, low, high])
    }

    /// `which` is one of the four minima and maxima of 32-bit integers.
    pub(super) fn extreme(&mut self, which: Alu, width: u32, a: Bits, b: Bits) -> Bits {
        if width == 32 {
            return narrow(self.b.alu(which, [a[0], b[0]]));
        }
        let test = if matches!(which, Alu::SMin | Alu::SMax) { Alu::SLt } else { Alu::ULt };
        let below = self.order(test, width, a, b);
        if matches!(which, Alu::SMin | Alu::UMin) {
            self.pick(below, a, b)
        } else {
            self.pick(below, b, a)
        }
    }

    /// An integer of up to 32 bits as one of 32.
    pub(super) fn sign_extend(&mut self, val: Val, width: u32) -> Val {
        let top = self.b.with(Alu::Shl, val, 32 - width);
        self.b.with(Alu::Sar, top, 32 - width)
    }

    pub(super) fn wrap(&mut self, val: Val, width: u32) -> Val {
        self.b.with(Alu::And, val, ones(width) as u32)
    }

    /// The two members of an operation that also gives its carry or its high half.
    pub(super) fn extended(&mut self, op: Op, width: u32, a: Bits, b: Bits) -> Lowered<[Bits; 2]> {
        let is_signed = op == Op::SMulExtended;
        Ok(match op {
            Op::IAddCarry => {
                let sum = self.integer(Op::IAdd, width, a, b)?;
                [sum, narrow(self.order(Alu::ULt, width, sum, a))]
            }
            Op::ISubBorrow => {
                [self.integer(Op::ISub, width, a, b)?, narrow(self.order(Alu::ULt, width, a, b))]
            }
            _ => {
                let high = match (width, is_signed) {
                    (64, false) => {
                        self.b.wide(|a, b, _| ((a as u128 * b as u128) >> 64) as u64, &[a, b])
                    }
                    (64, true) => self.b.wide(
                        |a, b, _| ((a as i64 as i128 * b as i64 as i128) >> 64) as u64,
                        &[a, b],
                    ),
                    (32, false) => narrow(self.b.alu(Alu::MulHigh, [a[0], b[0]])),
                    (32, true) => narrow(self.b.alu(Alu::SMulHigh, [a[0], b[0]])),
                    _ => {
                        let args = [a[0], b[0]]
                            .map(|val| if is_signed { self.sign_extend(val, width) } else { val });
                        let product = self.b.alu(Alu::Mul, args);
                        let high = self.b.with(Alu::Shr, product, width);
                        narrow(self.wrap(high, width))
                    }
                };
                [self.integer(Op::IMul, width, a, b)?, high]
            }
        })
    }

    /// The lowest `count` bits.
    fn low_bits(&mut self, width: u32, count: Val) -> Lowered<Bits> {
        let all = self.constant_bits(ones(width));
        let above = self.integer(Op::ShiftLeftLogical, width, all, narrow(count))?;
        let some = self.integer(Op::Not, width, above, ZERO)?;
        let partial = self.b.with(Alu::ULt, count, width);
        Ok(self.pick(partial, some, all))
    }

    pub(super) fn extract_bits(
        &mut self,
        ty: Scalar,
        base: Bits,
        at: Val,
        count: Val,
    ) -> Lowered<Bits> {
        let width = ty.bits();
        let mask = self.low_bits(width, count)?;
        let shifted = self.integer(Op::ShiftRightLogical, width, base, narrow(at))?;
        let field = self.integer(Op::BitwiseAnd, width, shifted, mask)?;
        if let Scalar::Uint(_) = ty {
            return Ok(field);
        }
        let one = self.constant_bits(1);
        let below_sign = self.integer(Op::ShiftRightLogical, width, mask, one)?;
        let sign = self.integer(Op::BitwiseXor, width, mask, below_sign)?;
        let flipped = self.integer(Op::BitwiseXor, width, field, sign)?;
        self.integer(Op::ISub, width, flipped, sign)
    }

    pub(super) fn insert_bits(
        &mut self,
        width: u32,
        base: Bits,
        new: Bits,
        at: Val,
        count: Val,
    ) -> Lowered<Bits> {
        let mask = self.low_bits(width, count)?;
        let mask = self.integer(Op::ShiftLeftLogical, width, mask, narrow(at))?;
        let new = self.integer(Op::ShiftLeftLogical, width, new, narrow(at))?;
        let changes = self.integer(Op::BitwiseXor, width, base, new)?;
        let changes = self.integer(Op::BitwiseAnd, width, changes, mask)?;
        self.integer(Op::BitwiseXor, width, base, changes)
    }

    /// SPV_KHR_integer_dot_product. A scalar operand holds four packed bytes.
    pub(super) fn integer_dot(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let width = self.scalar(self.plan.layouts.of(inst.ty))?.bits();
        let signs = match inst.op {
            Op::UDot | Op::UDotAccSat => [false, false],
            Op::SDot | Op::SDotAccSat => [true, true],
            _ => [true, false],
        };
        let mut shadows = Vec::new();
        let mut vectors = Vec::new();
        for (id, is_signed) in inst.ids_from(0).zip(signs) {
            let (mut cells, mut from) = (self.cells(id)?.to_vec(), self.scalar_of(id)?.bits());
            if cells.len() == 1 {
                (cells, from) = (self.regroup(&cells, from, 8), 8);
            }
            let kind = if is_signed { Scalar::Int } else { Scalar::Uint };
            let widen =
                |cell: &Cell| self.convert(cell.bits(), kind(from as u8), kind(width as u8));
            vectors.push(cells.iter().map(widen).collect::<Vec<_>>());
            shadows.extend(cells.iter().map(|cell| cell.shadow));
        }
        let [left, right] = vectors.try_into().map_err(|_| MISMATCH)?;
        let mut sum = ZERO;
        for (a, b) in left.into_iter().zip(right) {
            let product = self.integer(Op::IMul, width, a, b)?;
            sum = self.integer(Op::IAdd, width, sum, product)?;
        }
        if matches!(inst.op, Op::UDotAccSat | Op::SDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.cell(inst.id(2))?;
            shadows.push(accumulator.shadow);
            sum = self.saturating_add(signs[0], width, sum, accumulator.bits())?;
        }
        Ok(Cell::new(sum, self.b.any_shadow(shadows)))
    }

    pub(super) fn saturating_add(
        &mut self,
        is_signed: bool,
        width: u32,
        a: Bits,
        b: Bits,
    ) -> Lowered<Bits> {
        let sum = self.integer(Op::IAdd, width, a, b)?;
        if !is_signed {
            let (wrapped, most) =
                (self.order(Alu::ULt, width, sum, a), self.constant_bits(ones(width)));
            return Ok(self.pick(wrapped, most, sum));
        }
        let (fell, negative) =
            (self.order(Alu::SLt, width, sum, a), self.order(Alu::SLt, width, b, ZERO));
        let wrapped = self.b.alu(Alu::Xor, [fell, negative]);
        let [most, least] = [0, 1].map(|step| self.constant_bits((ones(width) >> 1) + step));
        let limit = self.pick(negative, least, most);
        Ok(self.pick(wrapped, limit, sum))
    }
}

pub fn ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

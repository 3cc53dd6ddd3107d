//! The operations of [`Alu`] as micro-operations. Each gives the bits of its scalar form.

use trace_format::OUT_OF_BOUNDS;

use super::micro::{Micro, Micros, Relation, SIGN, Test, V};
use super::x86::*;
use crate::alu::{Alu, INDEX_BIAS, POISON};
use crate::sources::UNWRITTEN;

/// A value of the program, in the forms that its users want. A form that none wants is never computed.
#[derive(Clone, Copy)]
pub struct Forms {
    pub exact: V,
    /// The same, but a NaN may be another NaN.
    number: V,
    /// As `number`, but a zero may be the subnormal float that it was flushed from.
    unflushed: V,
    /// For a half, the float that it was rounded from, as `exact` and as `unflushed`.
    rounded_from: Option<[V; 2]>,
    /// It is `stem + plus`, by which loads find that they lie side by side.
    pub stem: V,
    pub plus: i32,
    /// It is 1 where this holds, else 0.
    test: Option<Test>,
}

/// The largest constant that is kept apart from a stem.
const MAX_PLUS: u32 = 1 << 28;

/// The ways of `ROUNDPS`, with the bit that keeps it from noting an inexact result.
const NEAREST: u8 = 8;
const DOWN: u8 = 9;
const UP: u8 = 10;
const TOWARD_ZERO: u8 = 11;

impl Forms {
    pub fn plain(exact: V) -> Self {
        let (rounded_from, test) = (None, None);
        Self { exact, number: exact, unflushed: exact, rounded_from, stem: exact, plus: 0, test }
    }
}

/// Whether an operation has a form here. The others are long, so that a call costs them little.
pub fn has_native_form(op: Alu) -> bool {
    use Alu::*;
    !matches!(op, SMulHigh | Reverse | FRem | FloatToBfloat | E4M3ToFloat)
        && !matches!(op, Log | Log2 | Pow | Sin | Cos | Tanh)
        && !matches!(op, DAddLow | DAddHigh | DMulLow | DMulHigh | DEq | DLt | DLe)
}

impl Micros {
    pub fn known(&mut self, bits: u32) -> Forms {
        let (exact, zero) = (self.constant(bits), self.constant(0));
        match (bits as i32).unsigned_abs() < MAX_PLUS {
            true => Forms { stem: zero, plus: bits as i32, ..Forms::plain(exact) },
            false => Forms::plain(exact),
        }
    }

    pub fn sum(&mut self, stem: V, plus: i32) -> Forms {
        let whole = Forms::plain(self.with(PADDD, stem, plus as u32));
        if plus.unsigned_abs() < MAX_PLUS { Forms { stem, plus, ..whole } } else { whole }
    }

    /// With `hopes`, sums and products take their operands unflushed. The CPU notes if one is subnormal.
    pub fn operation(&mut self, op: Alu, operands: [Forms; 4], hopes: bool) -> Forms {
        use Alu::*;
        if let [Some(a), Some(b), Some(c), Some(d)] = operands.map(|it| self.bits(it.exact)) {
            return self.known(op.apply([a, b, c, d]));
        }
        let [a, b, c, _] = operands;
        let [x, y, z, _] = operands.map(|it| if hopes { it.unflushed } else { it.number });
        let rounded = match (op, self.bits(b.exact)) {
            (Add, _) => {
                let stem = self.binary(PADDD, a.stem, b.stem);
                return self.sum(stem, a.plus + b.plus);
            }
            (Sub, _) => {
                let stem = self.binary(PSUBD, a.stem, b.stem);
                return self.sum(stem, a.plus - b.plus);
            }
            (Mul, Some(by)) => return self.scaled(a, by),
            (Shl, Some(by)) => return self.scaled(a, 1u32.wrapping_shl(by)),
            (Flush, _) => {
                let (exact, number) = (self.flush(a.exact), self.flush(a.number));
                return Forms { number, unflushed: a.unflushed, ..Forms::plain(exact) };
            }
            (FloatToHalf, _) => {
                let halves = self.halves_of(a.exact);
                let exact = self.unary(PMOVZXWD, halves);
                return Forms { rounded_from: Some([a.exact, a.unflushed]), ..Forms::plain(exact) };
            }
            (HalfToFloat, _) => return self.widened(a),
            (Select, _) => {
                let test = a.test.unwrap_or_else(|| self.is_zero(a.exact).negated());
                return Forms::plain(self.choose(test, b.exact, c.exact));
            }
            (Floor, _) => return self.rounding(a, DOWN),
            (Ceil, _) => return self.rounding(a, UP),
            (Trunc, _) => return self.rounding(a, TOWARD_ZERO),
            (RoundEven, _) => return self.rounding(a, NEAREST),
            (Sqrt, _) => {
                let root = self.unary(SQRTPS, a.number);
                return self.number(root, root);
            }
            (InverseSqrt, _) => {
                let inverse = self.inverse_root(a.number);
                return self.number(inverse, inverse);
            }
            (Exp, _) => self.power_of_two(a.number, std::f64::consts::LOG2_E),
            (Exp2, _) => self.power_of_two(a.number, 1.0),
            (OddFma, _) => {
                let odd = self.odd_fma([a.number, b.number, c.number]);
                return self.number(odd, odd);
            }
            (FAdd, _) => self.binary(ADDPS, x, y),
            (FSub, _) => self.binary(SUBPS, x, y),
            (FMul, _) => self.binary(MULPS, x, y),
            (Fma, _) => self.fma(x, y, z),
            (FDiv, _) => self.binary(DIVPS, a.number, b.number),
            _ => {
                let Some(test) = comparison(op, a, b) else {
                    return Forms::plain(self.on_bits(op, operands.map(|it| it.exact)));
                };
                let (one, zero) = (self.constant(1), self.constant(0));
                return Forms { test: Some(test), ..Forms::plain(self.choose(test, one, zero)) };
            }
        };
        let flushed = self.flush(rounded);
        self.number(flushed, rounded)
    }

    pub fn scaled(&mut self, a: Forms, by: u32) -> Forms {
        let stem = self.with(PMULLD, a.stem, by);
        self.sum(stem, a.plus.wrapping_mul(by as i32))
    }

    fn number(&mut self, number: V, unflushed: V) -> Forms {
        Forms { number, unflushed, ..Forms::plain(self.one_nan(number)) }
    }

    fn odd_fma(&mut self, [a, b, c]: [V; 3]) -> V {
        let (zero, one) = (self.constant(0), self.constant(1));
        if self.is_wide {
            return self.add(Micro::OddFma([a, b, c, one]));
        }
        let product = self.binary(MULPS, a, b);
        let sum = self.binary(ADDPS, product, c);
        let second = self.binary(SUBPS, sum, product);
        let first = self.binary(SUBPS, sum, second);
        let errors = [self.binary(SUBPS, product, first), self.binary(SUBPS, c, second)];
        let error = self.binary(ADDPS, errors[0], errors[1]);
        let (size, signs) = (self.with(PAND, error, !SIGN), self.binary(PXOR, error, sum));
        let overshot = self.shift(Shift::Right, signs, 31);
        let cut = self.binary(PSUBD, sum, overshot);
        let odd = self.binary(POR, cut, one);
        self.choose(Test::new(Relation::FloatBelow, zero, size), odd, sum)
    }

    /// `Index` for any operands.
    fn index(&mut self, [offset, index, stride, len]: [V; 4]) -> V {
        let raised = self.with(PMAXSD, index, -INDEX_BIAS as u32);
        let held = self.with(PMINSD, raised, INDEX_BIAS as u32 - 1);
        let poison = self.with(PADDD, held, POISON + INDEX_BIAS as u32);
        let distance = self.binary(PMULLD, index, stride);
        let sum = self.binary(PADDD, offset, distance);
        let (inside, limit) = (self.with(PMINUD, sum, POISON - 1), self.constant(OUT_OF_BOUNDS));
        let own = self.choose(Test::new(Relation::Below, index, len), inside, poison);
        match self.bits(offset) {
            Some(..OUT_OF_BOUNDS) => own,
            _ => self.choose(Test::new(Relation::Below, offset, limit), own, offset),
        }
    }

    fn round(&mut self, a: V, way: u8) -> V {
        self.add(Micro::Unary(ROUNDPS, a, Some(way)))
    }

    fn rounding(&mut self, a: Forms, way: u8) -> Forms {
        let whole = self.round(a.number, way);
        self.number(whole, whole)
    }

    /// The halves lie side by side in the lower half of the vector.
    fn halves_of(&mut self, floats: V) -> V {
        self.add(Micro::Unary(CVTPS2PH, floats, Some(0)))
    }

    fn widened(&mut self, half: Forms) -> Forms {
        if let Some(floats) = half.rounded_from {
            let [exact, number] = floats.map(|float| {
                let halves = self.halves_of(float);
                self.unary(CVTPH2PS, halves)
            });
            return Forms { number, unflushed: number, ..Forms::plain(exact) };
        }
        let halves = if self.is_wide {
            self.unary(PMOVDW, half.exact)
        } else {
            let low = self.with(PAND, half.exact, 0xffff);
            let packed = self.binary(PACKUSDW, low, low);
            self.add(Micro::Unary(PERMQ, packed, Some(0b1000)))
        };
        Forms::plain(self.unary(CVTPH2PS, halves))
    }

    fn on_bits(&mut self, op: Alu, [a, b, c, d]: [V; 4]) -> V {
        use Alu::*;
        let zero = self.constant(0);
        match op {
            Mul => self.binary(PMULLD, a, b),
            MulHigh => self.high_product(a, b),
            UDiv | URem | SDiv | SRem => self.division(op, a, b),
            And => self.binary(PAND, a, b),
            AndNot => self.binary(PANDN, b, a),
            Or => self.binary(POR, a, b),
            Xor => self.binary(PXOR, a, b),
            Shl => self.shifted(Shift::Left, a, b),
            Shr => self.shifted(Shift::Right, a, b),
            Sar => self.shifted(Shift::RightSigned, a, b),
            RotateRight => self.shifted(Shift::RotateRight, a, b),
            UMin => self.binary(PMINUD, a, b),
            UMax => self.binary(PMAXUD, a, b),
            SMin => self.binary(PMINSD, a, b),
            SMax => self.binary(PMAXSD, a, b),
            Index => self.index([a, b, c, d]),
            CountOnes => self.count_ones(a),
            FindLsb => {
                let less = self.with(PSUBD, a, 1);
                let below = self.binary(PANDN, a, less);
                let (count, is_zero) = (self.count_ones(below), self.is_zero(a));
                self.choose(is_zero, less, count)
            }
            FindMsb => {
                let filled = [1, 2, 4, 8, 16].into_iter().fold(a, |filled, by| {
                    let lower = self.shift(Shift::Right, filled, by);
                    self.binary(POR, filled, lower)
                });
                let count = self.count_ones(filled);
                self.with(PSUBD, count, 1)
            }
            FMin | FMax => {
                // Both instructions give their second operand unless the first wins.
                let winner = self.binary(if op == FMin { MINPS } else { MAXPS }, b, a);
                self.choose(Test::new(Relation::Unordered, a, a), b, winner)
            }
            FloatToInt => {
                let (whole, most) = (self.unary(CVTTPS2DQ, a), self.constant(i32::MAX as u32));
                let limit = self.float(SIGN as f32);
                let held = self.choose(Test::new(Relation::FloatAtMost, limit, a), most, whole);
                self.choose(Test::new(Relation::Unordered, a, a), zero, held)
            }
            FloatToUint => self.unsigned_of(a),
            IntToFloat => self.unary(CVTDQ2PS, a),
            UintToFloat if self.is_wide => self.unary(CVTUDQ2PS, a),
            UintToFloat => {
                let halves = [self.shift(Shift::Right, a, 16), self.with(PAND, a, 0xffff)];
                let [high, low] = halves.map(|half| self.unary(CVTDQ2PS, half));
                let unit = self.float(65536.0);
                self.fma(high, unit, low)
            }
            UnlessTimesZero | UndefinedBits | ReadAt if self.bits(a) == Some(0) => zero,
            UnlessTimesZero => {
                let either = self.binary(POR, b, c);
                let is_zero = self.is_zero(either);
                self.choose(is_zero, zero, a)
            }
            UndefinedBits => {
                let either = self.binary(POR, b, c);
                let (is_whole, is_defined) = (self.is_zero(either), self.is_zero(a));
                let bits = self.choose(is_whole, d, b);
                self.choose(is_defined, zero, bits)
            }
            UndefinedAnd | UndefinedOr => {
                let flip = if op == UndefinedOr { u32::MAX } else { 0 };
                let [b, d] = [b, d].map(|bits| self.with(PXOR, bits, flip));
                let passes = self.binary(POR, c, d);
                let (first, second) = (self.binary(PAND, a, passes), self.binary(PAND, c, b));
                self.binary(POR, first, second)
            }
            ReadAt => {
                let unwritten = self.constant(UNWRITTEN);
                self.choose(Test::new(Relation::Equal, a, unwritten), b, a)
            }
            _ => self.on_texels(op, [a, b, c, d]),
        }
    }

    /// The formulas of `wavedbg-texels`.
    fn on_texels(&mut self, op: Alu, [a, b, c, d]: [V; 4]) -> V {
        let zero = self.constant(0);
        match op {
            Alu::Fraction => {
                let (field, most) = (self.field(a, b, c), self.unary(CVTDQ2PS, c));
                self.fraction(field, most, d)
            }
            Alu::ByteFraction => {
                let (most, inverse) = (self.float(255.0), self.float(1.0 / 255.0));
                self.fraction(a, most, inverse)
            }
            Alu::Lerp => {
                let one = self.float(1.0);
                let rest = self.binary(SUBPS, one, c);
                let first = self.binary(MULPS, a, rest);
                let mixed = self.fma(c, b, first);
                let mixed = self.one_nan(mixed);
                let mixed = self.choose(Test::new(Relation::FloatEqual, c, zero), a, mixed);
                self.choose(Test::new(Relation::Equal, a, b), a, mixed)
            }
            Alu::MixBytes => {
                let byte = self.constant(255);
                let [a, b] = [a, b].map(|word| self.field(word, c, byte));
                self.mix(a, b, d)
            }
            Alu::Mix => {
                let mixed = self.mix(a, b, c);
                self.one_nan(mixed)
            }
            Alu::FromCentres => {
                let shifted = self.with(SUBPS, a, 0.5f32.to_bits());
                let nearest = self.round(shifted, NEAREST);
                let miss = self.binary(SUBPS, shifted, nearest);
                let [miss, size] = [miss, a].map(|float| self.with(PAND, float, !SIGN));
                let slack = self.with(MULPS, size, (1.0 / (1 << 22) as f32).to_bits());
                self.choose(Test::new(Relation::FloatAtMost, miss, slack), nearest, shifted)
            }
            Alu::Share => {
                let (whole, least) = (self.round(a, DOWN), self.float(f32::MIN_POSITIVE));
                let part = self.binary(SUBPS, a, whole);
                self.choose(Test::new(Relation::FloatAtMost, least, part), part, zero)
            }
            Alu::TexelIndex => {
                let (whole, limit) = (self.round(a, DOWN), (1 << 30) as f32);
                let raised = self.with(MAXPS, whole, (-limit).to_bits());
                let held = self.with(MINPS, raised, limit.to_bits());
                let index = self.unary(CVTTPS2DQ, held);
                self.choose(Test::new(Relation::Unordered, a, a), zero, index)
            }
            _ => unreachable!("no run holds {op:?}"),
        }
    }

    fn field(&mut self, word: V, shift: V, mask: V) -> V {
        let shifted = self.shifted(Shift::Right, word, shift);
        let bits = self.binary(PAND, shifted, mask);
        self.unary(CVTDQ2PS, bits)
    }

    fn fraction(&mut self, code: V, most: V, inverse: V) -> V {
        let (near, negated) = (self.binary(MULPS, code, inverse), self.with(PXOR, most, SIGN));
        let error = self.fma(near, negated, code);
        self.fma(error, inverse, near)
    }

    fn mix(&mut self, a: V, b: V, share: V) -> V {
        let distance = self.binary(SUBPS, b, a);
        self.fma(share, distance, a)
    }

    /// Only the low five bits of `by` count.
    fn shifted(&mut self, shift: Shift, a: V, by: V) -> V {
        if let Some(by) = self.bits(by) {
            return self.shift(shift, a, by % 32);
        }
        let low = self.with(PAND, by, 31);
        match shift {
            Shift::Left => self.binary(PSLLVD, a, low),
            Shift::Right => self.binary(PSRLVD, a, low),
            Shift::RightSigned => self.binary(PSRAVD, a, low),
            Shift::RotateRight => {
                let width = self.constant(32);
                let rest = self.binary(PSUBD, width, low);
                let (down, up) = (self.binary(PSRLVD, a, low), self.binary(PSLLVD, a, rest));
                self.binary(POR, down, up)
            }
        }
    }

    fn count_ones(&mut self, a: V) -> V {
        let widths = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)];
        let bytes = widths.into_iter().fold(a, |sums, (by, mask)| {
            let upper = self.shift(Shift::Right, sums, by);
            let [lower, upper] = [sums, upper].map(|part| self.with(PAND, part, mask));
            self.binary(PADDD, lower, upper)
        });
        let total = self.with(PMULLD, bytes, 0x0101_0101);
        self.shift(Shift::Right, total, 24)
    }

    fn unsigned_of(&mut self, a: V) -> V {
        let (half, whole) = (self.float(SIGN as f32), self.float(2.0 * SIGN as f32));
        // A NaN loses against the second operand.
        let size = self.with(MAXPS, a, 0);
        let rest = self.binary(SUBPS, size, half);
        let [small, rest] = [size, rest].map(|float| self.unary(CVTTPS2DQ, float));
        let (large, most) = (self.with(PXOR, rest, SIGN), self.constant(u32::MAX));
        let held = self.choose(Test::new(Relation::FloatAtMost, whole, size), most, large);
        self.choose(Test::new(Relation::FloatAtMost, half, size), held, small)
    }

    fn quad_shift(&mut self, shift: Shift, a: V) -> V {
        self.add(Micro::Shift(SHIFT_QUAD, shift, a, 32))
    }

    fn high_product(&mut self, a: V, b: V) -> V {
        let [odd_a, odd_b] = [a, b].map(|it| self.quad_shift(Shift::Right, it));
        let (even, odd) = (self.binary(PMULUDQ, a, b), self.binary(PMULUDQ, odd_a, odd_b));
        let upper = self.add(Micro::Constant(u64::MAX << 32));
        let (even, odd) = (self.quad_shift(Shift::Right, even), self.binary(PAND, odd, upper));
        self.binary(POR, even, odd)
    }

    fn division(&mut self, op: Alu, a: V, b: V) -> V {
        let mut result = if let Alu::UDiv | Alu::URem = op {
            self.quotient(a, b)
        } else {
            let divisor = self.bits(b).map(|bits| self.constant((bits as i32).unsigned_abs()));
            let divisor = divisor.unwrap_or_else(|| self.unary(PABSD, b));
            let (size, signs) = (self.unary(PABSD, a), self.binary(PXOR, a, b));
            let (size, sign) =
                (self.quotient(size, divisor), self.shift(Shift::RightSigned, signs, 31));
            let flipped = self.binary(PXOR, size, sign);
            self.binary(PSUBD, flipped, sign)
        };
        if let Alu::URem | Alu::SRem = op {
            let product = self.binary(PMULLD, result, b);
            result = self.binary(PSUBD, a, product);
        }
        if self.bits(b).is_some_and(|by| by != 0) {
            return result;
        }
        let (is_zero, all) = (self.is_zero(b), self.constant(u32::MAX));
        self.choose(is_zero, all, result)
    }

    /// Any bits where `b` is 0.
    fn quotient(&mut self, a: V, b: V) -> V {
        match self.bits(b) {
            Some(by) if by.is_power_of_two() => self.shift(Shift::Right, a, by.ilog2()),
            // Granlund and Montgomery, "Division by invariant integers using multiplication", figure 4.1.
            Some(by @ 1..) => {
                let (log, by) = (by.ilog2() + 1, u64::from(by));
                let factor = self.constant(((((1 << log) - by) << 32) / by + 1) as u32);
                let high = self.high_product(a, factor);
                let rest = self.binary(PSUBD, a, high);
                let half = self.shift(Shift::Right, rest, 1);
                let sum = self.binary(PADDD, high, half);
                self.shift(Shift::Right, sum, log - 1)
            }
            // As doubles, whose low bits are units once they are this large.
            _ => {
                let large = self.add(Micro::Constant(((1u64 << 52) as f64).to_bits()));
                let lower = self.add(Micro::Constant(u32::MAX.into()));
                let even = [a, b].map(|it| self.binary(PAND, it, lower));
                let odd = [a, b].map(|it| self.quad_shift(Shift::Right, it));
                let [even, odd] = [even, odd].map(|words| {
                    let [a, b] = words.map(|word| {
                        let raised = self.binary(POR, word, large);
                        self.binary(SUBPD, raised, large)
                    });
                    let exact = self.binary(DIVPD, a, b);
                    let whole = self.add(Micro::Unary(ROUNDPD, exact, Some(DOWN)));
                    self.binary(ADDPD, whole, large)
                });
                let (even, odd) =
                    (self.binary(PAND, even, lower), self.quad_shift(Shift::Left, odd));
                self.binary(POR, even, odd)
            }
        }
    }
}

fn comparison(op: Alu, a: Forms, b: Forms) -> Option<Test> {
    use Relation::{Below, Equal, FloatAtMost, FloatBelow, FloatEqual, SignedAbove};
    let (x, y) = (a.exact, b.exact);
    Some(match op {
        Alu::Eq => Test::new(Equal, x, y),
        Alu::Ne => Test::new(Equal, x, y).negated(),
        Alu::ULt => Test::new(Below, x, y),
        Alu::UGt => Test::new(Below, y, x),
        Alu::ULe => Test::new(Below, y, x).negated(),
        Alu::UGe => Test::new(Below, x, y).negated(),
        Alu::SGt => Test::new(SignedAbove, x, y),
        Alu::SLt => Test::new(SignedAbove, y, x),
        Alu::SLe => Test::new(SignedAbove, x, y).negated(),
        Alu::SGe => Test::new(SignedAbove, y, x).negated(),
        Alu::FEq => Test::new(FloatEqual, a.number, b.number),
        Alu::FLt => Test::new(FloatBelow, a.number, b.number),
        Alu::FLe => Test::new(FloatAtMost, a.number, b.number),
        _ => return None,
    })
}

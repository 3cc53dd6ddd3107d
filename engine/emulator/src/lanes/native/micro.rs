//! A run as *micro-operations*, each of which is one machine instruction or a fixed few. Every value
//! is a vector, and is computed once for the workgroup unless it *varies* by lane.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Outcome;
use super::x86::{self, Code, Shift};
use crate::ir::Val;

/// The result of the micro-operation with this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct V(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Micro {
    /// The same in each pair of lanes.
    Constant(u64),
    /// The word at this offset of the frame.
    Field(i32),
    Read {
        register: Val,
        varies: bool,
    },
    Write {
        register: Val,
        value: V,
    },
    Unary(Code, V, Option<u8>),
    Binary(Code, V, V, Option<u8>),
    Shift(Code, Shift, V, u8),
    /// `a × b + c`.
    Fma([V; 3]),
    /// A subnormal float becomes zero. The others are the constants of the exponent and the sign.
    Flush([V; 3]),
    /// With AVX-512: compares the first two, and takes the third where that holds, else the fourth.
    Choose(Code, Option<u8>, [V; 4]),
    /// With AVX2: the second where the first has all its bits, else the third.
    Blend([V; 3]),
    /// Gives the run up unless the first is below the second in every active lane.
    Require([V; 2], Outcome),
    /// With AVX-512: `a × b + c`, rounded to the neighbour that is odd. The last is the constant 1.
    OddFma([V; 4]),
    /// Finds the quickest way to load around these indices of words. It follows a `Require` of the bounds.
    Aim {
        source: usize,
        words: V,
        reach: V,
    },
    /// The word that lies `distance` minus `first` bytes after each of those.
    Fetch {
        aim: V,
        distance: i64,
        first: V,
    },
    /// As `Aim`, for an offset that does not vary.
    Point {
        source: usize,
        offset: V,
    },
    Peek {
        point: V,
        distance: i64,
        first: V,
        bytes: u32,
    },
}

impl Micro {
    /// The values that it needs as vectors.
    pub fn operands(&self) -> SmallVec<[V; 4]> {
        match *self {
            Self::Constant(_) | Self::Field(_) | Self::Read { .. } | Self::Peek { .. } => {
                smallvec![]
            }
            Self::Write { value: a, .. }
            | Self::Unary(_, a, _)
            | Self::Shift(_, _, a, _)
            | Self::Aim { words: a, .. }
            | Self::Fetch { aim: a, .. }
            | Self::Point { offset: a, .. } => smallvec![a],
            Self::Binary(_, a, b, _) | Self::Require([a, b], _) => smallvec![a, b],
            Self::Fma(all) | Self::Flush(all) | Self::Blend(all) => all[..].into(),
            Self::Choose(_, _, all) | Self::OddFma(all) => all.into(),
        }
    }
}

/// A comparison of two vectors.
#[derive(Clone, Copy)]
pub struct Test {
    relation: Relation,
    operands: [V; 2],
    is_negated: bool,
}

#[derive(Clone, Copy)]
pub enum Relation {
    Equal,
    SignedAbove,
    Below,
    FloatEqual,
    FloatBelow,
    FloatAtMost,
    Unordered,
}

impl Test {
    pub fn new(relation: Relation, a: V, b: V) -> Self {
        Self { relation, operands: [a, b], is_negated: false }
    }

    pub fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }
}

/// The micro-operations so far. Each is there once, and those that nothing needs cost nothing.
#[derive(Default)]
pub struct Micros {
    pub is_wide: bool,
    pub list: Vec<Micro>,
    pub varies: Vec<bool>,
    known: FxHashMap<Micro, V>,
    /// The constants whose bits are still to come.
    open: Vec<bool>,
}

pub const SIGN: u32 = 1 << 31;

impl Micros {
    /// For a run of so many steps.
    pub fn new(is_wide: bool, steps: usize) -> Self {
        let known = FxHashMap::with_capacity_and_hasher(4 * steps, Default::default());
        Self { is_wide, known, ..Self::default() }
    }

    pub fn add(&mut self, micro: Micro) -> V {
        let next = V(self.list.len() as u32);
        let value = *self.known.entry(micro).or_insert(next);
        if value == next {
            let varies = matches!(micro, Micro::Read { varies: true, .. })
                || micro.operands().iter().any(|&operand| self.varies(operand));
            self.push(micro, varies, false);
        }
        value
    }

    /// A constant that gets its bits from [`Self::settle`].
    pub fn open_constant(&mut self) -> V {
        self.push(Micro::Constant(0), false, true)
    }

    pub fn settle(&mut self, constant: V, bits: u32) {
        self.list[constant.0 as usize] = Micro::Constant(twice(bits));
        self.open[constant.0 as usize] = false;
    }

    pub fn varies(&self, value: V) -> bool {
        self.varies[value.0 as usize]
    }

    pub fn constant(&mut self, bits: u32) -> V {
        self.add(Micro::Constant(twice(bits)))
    }

    pub fn float(&mut self, number: f32) -> V {
        self.constant(number.to_bits())
    }

    pub fn bits(&self, value: V) -> Option<u32> {
        match self.list[value.0 as usize] {
            Micro::Constant(bits) if !self.open[value.0 as usize] && bits == twice(bits as u32) => {
                Some(bits as u32)
            }
            _ => None,
        }
    }

    /// Whether a value is known to be a multiple of four.
    pub fn is_aligned(&self, value: V, depth: u32) -> bool {
        let both = |a, b| [a, b].map(|it| depth > 0 && self.is_aligned(it, depth - 1));
        match self.list[value.0 as usize] {
            Micro::Shift(x86::SHIFT, Shift::Left, _, by) => by >= 2,
            Micro::Binary(x86::PMULLD, a, b, _) => both(a, b).contains(&true),
            Micro::Binary(x86::PADDD | x86::PSUBD, a, b, _) => both(a, b) == [true; 2],
            _ => self.bits(value).is_some_and(|bits| bits.is_multiple_of(4)),
        }
    }

    pub fn unary(&mut self, code: Code, a: V) -> V {
        self.add(Micro::Unary(code, a, None))
    }

    pub fn binary(&mut self, code: Code, a: V, b: V) -> V {
        use x86::{PADDD, PAND, PMAXUD, PMULLD, POR, PSUBD, PXOR};
        // Only the second operand may be in memory, where those stay that do not vary.
        let commutes = matches!(code, PADDD | PAND | POR | PXOR | PMULLD | PMAXUD);
        let rank = |value| (!self.varies(value), self.bits(value).is_some());
        let (a, b) = if commutes && rank(a) > rank(b) { (b, a) } else { (a, b) };
        match (code, self.bits(b)) {
            (PADDD | PSUBD | POR | PXOR | PMAXUD, Some(0)) | (PAND, Some(u32::MAX)) => a,
            (PMULLD | PAND, Some(0)) => b,
            (PMULLD | PAND, _) if self.bits(a) == Some(0) => a,
            (PMULLD, Some(by)) if by.is_power_of_two() => self.shift(Shift::Left, a, by.ilog2()),
            _ => self.add(Micro::Binary(code, a, b, None)),
        }
    }

    /// An operation whose second operand is a constant.
    pub fn with(&mut self, code: Code, a: V, bits: u32) -> V {
        let b = self.constant(bits);
        self.binary(code, a, b)
    }

    /// By fewer than 32 bits.
    pub fn shift(&mut self, shift: Shift, a: V, by: u32) -> V {
        if by == 0 || self.bits(a) == Some(0) {
            return a;
        } else if shift == Shift::RotateRight && !self.is_wide {
            let (low, high) =
                (self.shift(Shift::Right, a, by), self.shift(Shift::Left, a, 32 - by));
            return self.binary(x86::POR, low, high);
        }
        self.add(Micro::Shift(x86::SHIFT, shift, a, by as u8))
    }

    pub fn fma(&mut self, a: V, b: V, c: V) -> V {
        self.add(Micro::Fma([a, b, c]))
    }

    pub fn flush(&mut self, a: V) -> V {
        let (exponent, sign) = (self.constant(0x7f80_0000), self.constant(SIGN));
        self.add(Micro::Flush([a, exponent, sign]))
    }

    /// Every NaN becomes the one that arithmetic makes.
    pub fn one_nan(&mut self, a: V) -> V {
        let nan = self.constant(0x7fc0_0000);
        self.choose(Test::new(Relation::Unordered, a, a), nan, a)
    }

    pub fn is_zero(&mut self, a: V) -> Test {
        Test::new(Relation::Equal, a, self.constant(0))
    }

    pub fn choose(&mut self, test: Test, yes: V, no: V) -> V {
        let (yes, no) = if test.is_negated { (no, yes) } else { (yes, no) };
        let [mut a, mut b] = test.operands;
        let (code, predicate) = match test.relation {
            _ if yes == no => return yes,
            Relation::Equal => (x86::PCMPEQD, None),
            Relation::SignedAbove => (x86::PCMPGTD, None),
            Relation::Below if self.is_wide => (x86::PCMPUD, Some(1)),
            Relation::Below => {
                (a, b) = (self.with(x86::PXOR, b, SIGN), self.with(x86::PXOR, a, SIGN));
                (x86::PCMPGTD, None)
            }
            Relation::FloatEqual => (x86::CMPPS, Some(0)),
            Relation::FloatBelow => (x86::CMPPS, Some(1)),
            Relation::FloatAtMost => (x86::CMPPS, Some(2)),
            Relation::Unordered => (x86::CMPPS, Some(3)),
        };
        if self.is_wide {
            return self.add(Micro::Choose(code, predicate, [a, b, yes, no]));
        }
        let holds = self.add(Micro::Binary(code, a, b, predicate));
        match (self.bits(yes), self.bits(no)) {
            (_, Some(0)) => self.binary(x86::PAND, holds, yes),
            (Some(0), _) => self.binary(x86::PANDN, holds, no),
            _ => self.add(Micro::Blend([holds, yes, no])),
        }
    }

    /// For each micro-operation, whether the run needs it.
    pub fn needed(&self) -> Vec<bool> {
        let mut needed = vec![false; self.list.len()];
        for (index, micro) in self.list.iter().enumerate().rev() {
            needed[index] |= matches!(micro, Micro::Write { .. } | Micro::Require(..));
            if needed[index] {
                let point = if let Micro::Peek { point, .. } = micro { Some(*point) } else { None };
                micro
                    .operands()
                    .into_iter()
                    .chain(point)
                    .for_each(|it| needed[it.0 as usize] = true);
            }
        }
        needed
    }

    fn push(&mut self, micro: Micro, varies: bool, is_open: bool) -> V {
        self.list.push(micro);
        self.varies.push(varies);
        self.open.push(is_open);
        V(self.list.len() as u32 - 1)
    }
}

fn twice(bits: u32) -> u64 {
    u64::from(bits) << 32 | u64::from(bits)
}

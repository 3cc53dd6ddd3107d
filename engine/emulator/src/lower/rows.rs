//! Lets the formulas of `wavedbg-texels` run over values of the graph, so that they become instructions.

use std::cell::RefCell;

use wavedbg_texels::{Op, WideFn, Word};

use super::Lowering;
use super::builder::Builder;
use crate::alu::Alu;
use crate::ir::{Def, Lookup, Val};

/// A lowering that formulas share with the code that calls them.
type Shared<'s, 'l> = RefCell<&'s mut Lowering<'l>>;

/// Hides the lifetimes of a [`Shared`].
pub trait Building {
    fn build(&self, work: &mut dyn FnMut(&mut Builder));
}

impl Building for Shared<'_, '_> {
    fn build(&self, work: &mut dyn FnMut(&mut Builder)) {
        work(&mut self.borrow_mut().b);
    }
}

/// A value, with the graph that it is in.
#[derive(Clone, Copy)]
pub struct Row<'r>(pub &'r dyn Building, pub Val);

impl Row<'_> {
    fn build<T: Default>(self, mut work: impl FnMut(&mut Builder) -> T) -> T {
        let mut result = T::default();
        self.0.build(&mut |builder| result = work(builder));
        result
    }
}

macro_rules! same_names {
    ($op:expr, $($name:ident)*) => {
        match $op { $(Op::$name => Alu::$name,)* }
    };
}

impl Word for Row<'_> {
    fn constant(self, bits: u32) -> Self {
        Self(self.0, self.build(|b| b.constant(bits)))
    }

    fn known(self) -> Option<u32> {
        self.build(|b| b.known(self.1))
    }

    fn apply(self, op: Op, others: &[Self]) -> Self {
        let op = same_names!(op,
            Add Sub Mul SRem And Or Xor Shl Shr Sar UMin UMax SMin SMax Eq ULt Select FAdd FSub FMul
            FDiv Fma FMin FMax FEq FLt FLe Floor Ceil RoundEven Log2 Pow FloatToInt IntToFloat
            HalfToFloat FloatToHalf Fraction Lerp MixBytes Mix ByteFraction FromCentres Share
            TexelIndex
        );
        let val = self.build(|b| match *others {
            [] => b.alu(op, [self.1]),
            [second] => b.alu(op, [self.1, second.1]),
            [second, third] => b.alu(op, [self.1, second.1, third.1]),
            [second, third, fourth, ..] => b.alu(op, [self.1, second.1, third.1, fourth.1]),
        });
        Self(self.0, val)
    }

    fn look_up(self, table: &[u32]) -> Self {
        let val = self.build(|b| match b.known(self.1) {
            Some(index) => b.constant(table[(index as usize).min(table.len() - 1)]),
            None => {
                b.size += table.len() / 64;
                let (table, index) = (table.into(), self.1);
                b.emit([Def::Computed], |[result]| Lookup { table, index, result })[0]
            }
        });
        Self(self.0, val)
    }

    fn wide(function: WideFn, operands: [[Self; 2]; 3]) -> [Self; 2] {
        let (first, vals) = (operands[0][0], operands.map(|halves| halves.map(|half| half.1)));
        first.build(|b| b.wide(function, &vals)).map(|val| Self(first.0, val))
    }
}

//! The [elementary functions](crate::alu::elementary) that compute in doubles. They take the same steps as
//! their scalar forms, for each half of a vector.

use std::f64::consts::LN_2;

use super::micro::{Micro, Micros, Relation, Test, V};
use super::x86::*;
use crate::alu::elementary::{EXP_LIMIT, EXP_TERMS, ROUNDER};

impl Micros {
    /// Two to the power of `a × factor`, not yet flushed.
    pub fn power_of_two(&mut self, a: V, factor: f64) -> V {
        let results = self.doubles(a).map(|x| {
            let x = if factor == 1.0 { x } else { self.with_double(MULPD, x, factor) };
            // Both give their second operand if it is a NaN.
            let [least, most] = [-EXP_LIMIT, EXP_LIMIT].map(|limit| self.double(limit));
            let raised = self.binary(MAXPD, least, x);
            let x = self.binary(MINPD, most, raised);
            let whole = self.with_double(ADDPD, x, ROUNDER);
            let nearest = self.with_double(SUBPD, whole, ROUNDER);
            let fraction = self.binary(SUBPD, x, nearest);
            let rest = self.with_double(MULPD, fraction, LN_2);
            let exponent = self.with_double(PADDQ, whole, f64::from_bits(1023));
            let scale = self.add(Micro::Shift(SHIFT_QUAD, Shift::Left, exponent, 52));
            let series = self.polynomial(rest, &EXP_TERMS);
            self.binary(MULPD, series, scale)
        });
        self.floats(results)
    }

    pub fn inverse_root(&mut self, a: V) -> V {
        let [zero, one, infinity] = [0.0, 1.0, f32::INFINITY].map(|number| self.float(number));
        let root = self.unary(SQRTPS, a);
        let rough = self.binary(DIVPS, one, root);
        let (xs, ys) = (self.doubles(a), self.doubles(rough));
        let halves = [0, 1].map(|half| {
            let (start, y) = (self.with_double(MULPD, xs[half], 0.5), ys[half]);
            let product = [y, y].into_iter().fold(start, |all, y| self.binary(MULPD, all, y));
            let minuend = self.double(1.5);
            let factor = self.binary(SUBPD, minuend, product);
            self.binary(MULPD, y, factor)
        });
        let refined = self.floats(halves);
        let finite = self.choose(Test::new(Relation::FloatBelow, a, infinity), refined, rough);
        self.choose(Test::new(Relation::FloatBelow, zero, a), finite, rough)
    }

    fn polynomial(&mut self, x: V, terms: &[f64]) -> V {
        let (&last, rest) = terms.split_last().expect("it has terms");
        rest.iter().rev().fold(self.double(last), |sum, &term| {
            let product = self.binary(MULPD, x, sum);
            self.with_double(ADDPD, product, term)
        })
    }

    fn double(&mut self, number: f64) -> V {
        self.add(Micro::Constant(number.to_bits()))
    }

    fn with_double(&mut self, code: Code, a: V, number: f64) -> V {
        let b = self.double(number);
        self.binary(code, a, b)
    }

    /// The lower and the upper half of some floats.
    fn doubles(&mut self, floats: V) -> [V; 2] {
        let upper = self.halves([floats; 2], 1);
        [floats, upper].map(|half| self.unary(CVTPS2PD, half))
    }

    fn floats(&mut self, doubles: [V; 2]) -> V {
        let both = doubles.map(|half| self.unary(CVTPD2PS, half));
        self.halves(both, 0)
    }

    /// The lower half (0) or the upper one (1) of each of two vectors.
    fn halves(&mut self, [a, b]: [V; 2], half: usize) -> V {
        let (code, picks) = match self.is_wide {
            true => (SHUFFLE_128, [0b01_00_01_00, 0b11_10_11_10]),
            false => (PERMUTE_128, [0x20, 0x31]),
        };
        self.add(Micro::Binary(code, a, b, Some(picks[half])))
    }
}

//! What lets a search pass most steps of one wave without evaluating its expression. Each answer errs
//! only toward having it evaluated.

use std::collections::BTreeMap;

use trace_format::{LaneMask, Scalar, SiteId};

use super::Expression;
use super::sieve::Sieve;
use super::stillness::Stillness;
use crate::Step;

/// For one expression and one wave.
#[derive(Clone, Debug, Default)]
pub struct Shortcuts {
    sieves: BTreeMap<SiteId, Sieve>,
    stillness: Option<Stillness>,
    /// The lanes that the stillness is for.
    lanes: LaneMask,
    /// A value to compare with. While the stillness is coarse, the one that it stands for.
    scalar: Option<Scalar>,
    bits: Vec<u32>,
}

impl Shortcuts {
    /// Whether a condition may hold in one of these lanes, which are active.
    pub fn may_hold(&mut self, condition: &Expression, step: Step, lanes: LaneMask) -> bool {
        sieve(&mut self.sieves, condition, step).may_hold(step, lanes)
    }

    /// Whether these lanes surely have the same value as at the step before.
    pub fn is_unchanged(&mut self, expression: &Expression, step: Step, lanes: LaneMask) -> bool {
        let old =
            step.before().and_then(|it| sieve(&mut self.sieves, expression, it).value(it, lanes));
        let Some((scalar, bits)) = old else { return false };
        self.scalar = Some(scalar);
        bits.clone_into(&mut self.bits);
        self.is_as_kept(expression, step, lanes)
    }

    /// The same for a search that asks at every step.
    pub fn stays(&mut self, expression: &Expression, step: Step, lanes: LaneMask) -> bool {
        let are_same = std::mem::replace(&mut self.lanes, lanes) == lanes;
        if !self.stillness.as_ref().is_some_and(|known| are_same && known.reaches(step)) {
            self.stillness = Stillness::new(expression, step);
        }
        let Some(known) = &mut self.stillness else {
            return self.is_unchanged(expression, step, lanes);
        };
        if known.lasts(step) {
            return true;
        }
        let is_unchanged = match known.newer(step).filter(|_| known.is_coarse()) {
            Some(new) => self.is_as_kept(expression, new, lanes),
            None => self.is_unchanged(expression, step, lanes),
        };
        match &mut self.stillness {
            Some(known) if is_unchanged => known.pass(step),
            _ => self.stillness = None,
        }
        is_unchanged
    }

    fn is_as_kept(&mut self, expression: &Expression, step: Step, lanes: LaneMask) -> bool {
        sieve(&mut self.sieves, expression, step).value(step, lanes).is_some_and(
            |(scalar, bits)| {
                Some(scalar) == self.scalar
                    && lanes.lanes().all(|it| bits[it.index()] == self.bits[it.index()])
            },
        )
    }
}

fn sieve<'a>(
    all: &'a mut BTreeMap<SiteId, Sieve>,
    expression: &Expression,
    step: Step,
) -> &'a mut Sieve {
    all.entry(step.site_id()).or_insert_with(|| Sieve::new(expression, step))
}

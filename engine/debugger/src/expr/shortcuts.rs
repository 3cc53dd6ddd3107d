//! What lets a search pass most steps of one wave without evaluating its expression. Each answer errs
//! only toward having it evaluated.

use std::collections::BTreeMap;

use trace_format::{LaneMask, SiteId};

use super::Expression;
use super::sieve::Sieve;
use super::stillness::Stillness;
use crate::Step;

/// For one expression and one wave.
#[derive(Clone, Debug, Default)]
pub struct Shortcuts {
    sieves: BTreeMap<SiteId, Sieve>,
    stillness: Option<Stillness>,
    /// The lanes that those two last answered for.
    lanes: LaneMask,
    /// A value at the step before.
    earlier: Vec<u32>,
}

impl Shortcuts {
    /// Whether a condition may hold in one of these lanes, which are active.
    pub fn may_hold(&mut self, condition: &Expression, step: Step, lanes: LaneMask) -> bool {
        sieve(&mut self.sieves, condition, step).may_hold(step, lanes)
    }

    /// Whether these lanes surely have the same value as at the step before.
    pub fn is_unchanged(&mut self, expression: &Expression, step: Step, lanes: LaneMask) -> bool {
        let Self { sieves, earlier, .. } = self;
        let old = step.before().and_then(|it| sieve(sieves, expression, it).value(it, lanes));
        let Some((scalar, old)) = old else { return false };
        old.clone_into(earlier);
        sieve(sieves, expression, step).value(step, lanes).is_some_and(|(own, new)| {
            own == scalar && lanes.lanes().all(|lane| new[lane.index()] == earlier[lane.index()])
        })
    }

    /// The same for a search that asks at every step.
    pub fn stays(&mut self, expression: &Expression, step: Step, lanes: LaneMask) -> bool {
        let are_same = std::mem::replace(&mut self.lanes, lanes) == lanes;
        if !self.stillness.as_ref().is_some_and(|known| are_same && known.reaches(step)) {
            self.stillness = Stillness::new(expression, step);
        }
        if self.stillness.as_mut().is_some_and(|known| known.lasts(step)) {
            return true;
        }
        let is_unchanged = self.is_unchanged(expression, step, lanes);
        match &mut self.stillness {
            Some(known) if is_unchanged => known.pass(step),
            _ => self.stillness = None,
        }
        is_unchanged
    }
}

fn sieve<'a>(
    all: &'a mut BTreeMap<SiteId, Sieve>,
    expression: &Expression,
    step: Step,
) -> &'a mut Sieve {
    all.entry(step.site_id()).or_insert_with(|| Sieve::new(expression, step))
}

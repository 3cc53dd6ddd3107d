//! Compares two files of many dispatches pair by pair, up to the first pair that differs.

use trace_format::{Buffer, Dispatch};
use wavedbg_progress::Progress;

use super::{Class, Comparison};
use crate::{Debugger, Error, Recording};

/// The result of comparing the dispatches that two files both have.
#[derive(Default)]
pub struct FileComparison {
    /// The first dispatch with a difference that counts.
    pub parting: Option<u32>,
    /// How many dispatches each file has.
    pub counts: [usize; 2],
    /// The dispatches before that whose differences are all allowed, where only others count.
    pub(crate) allowed: Vec<u32>,
    /// Those whose inputs differ because of an allowed difference.
    pub(crate) unjudged: Vec<u32>,
    /// Those in which finding no difference proves nothing.
    pub(crate) incomplete: Vec<u32>,
    /// Those of which something could not be compared.
    pub(crate) partial: Vec<u32>,
    pub(crate) steps: usize,
    pub(crate) groups: usize,
}

impl FileComparison {
    /// With `forbidden_only`, a difference that the specification allows does not count.
    pub fn new(
        a: &Debugger,
        b: &Debugger,
        forbidden_only: bool,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let mut all = Self { counts: [a, b].map(|each| each.summaries().len()), ..Self::default() };
        for number in 0..all.counts[0].min(all.counts[1]) as u32 {
            if progress.is_cancelled() {
                return Err(Error::Cancelled);
            }
            match [a, b].map(|each| each.is_left_out(number)) {
                [true, true] => continue,
                [false, false] => {}
                _ => {
                    all.incomplete.push(number);
                    continue;
                }
            }
            a.visit(number, |a| b.visit(number, |b| all.add(a, b, forbidden_only)))??;
            if all.parting.is_some() {
                break;
            }
        }
        Ok(all)
    }

    /// Whether finding no difference proves nothing.
    pub fn is_incomplete(&self) -> bool {
        !self.incomplete.is_empty() || !self.unjudged.is_empty()
    }

    fn add(&mut self, a: &Recording, b: &Recording, forbidden_only: bool) {
        let (pair, number) = (Comparison::new(a, b), a.number);
        let blames_inputs = pair.differences.iter().any(|each| each.cause.class == Class::Inputs);
        if blames_inputs
            && !self.allowed.is_empty()
            && inherits_difference(&a.trace.dispatch, &b.trace.dispatch)
        {
            return self.unjudged.push(number);
        }
        let counted = if forbidden_only { pair.first_forbidden() } else { pair.first() };
        match (counted, pair.first()) {
            (Some(_), _) => self.parting = Some(number),
            (None, _) if pair.is_incomplete => self.incomplete.push(number),
            (None, Some(_)) => self.allowed.push(number),
            (None, None) => self.partial.extend((!pair.caveats.is_empty()).then_some(number)),
        }
        (self.steps, self.groups) = (self.steps + pair.steps, self.groups + pair.groups);
    }
}

/// Whether the inputs of two dispatches differ only in what earlier ones wrote.
fn inherits_difference(a: &Dispatch, b: &Dispatch) -> bool {
    let is_explained = |(a, b): (&Buffer, &Buffer)| {
        a.size == b.size && (a.contents == b.contents || a.written_by.and(b.written_by).is_some())
    };
    (a.groups, &a.push_constants, &a.specialization)
        == (b.groups, &b.push_constants, &b.specialization)
        && a.buffers.values().iter().zip(b.buffers.values()).all(is_explained)
}

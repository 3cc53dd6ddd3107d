//! Which findings most likely follow from another, so that a report can show each cause once.

use trace_format::{Finding, Severity};
use wavedbg_findings::{
    DATA_RACE, DIVERGENT_BARRIER, LAYOUT_DEPENDENT, OUT_OF_BOUNDS, STEP_LIMIT, UNDEFINED_INPUT,
    UNINITIALIZED_READ, WAVE_SIZE_DEPENDENT,
};

/// A finding, and the runs that have it.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence<'a> {
    pub finding: &'a Finding,
    /// The first dispatch.
    pub dispatch: usize,
    /// The wave sizes, unless that is all that were tried.
    pub only_with: Option<&'a [u32]>,
}

/// For each finding, the position of its cause, which has none itself. Those of one run are given in
/// the order in which they were found.
pub fn causes(all: &[Occurrence<'_>]) -> Vec<Option<usize>> {
    // A read that comes before the write which it races with is first seen as one of nothing.
    let is_early_read = |read: &Occurrence<'_>| {
        read.finding.code == UNINITIALIZED_READ
            && all.iter().any(|race| race.finding.code == DATA_RACE && has_subject_of(read, race))
    };
    let mut order: Vec<usize> = (0..all.len()).collect();
    order.sort_by_cached_key(|&index| is_early_read(&all[index]));
    let mut causes = vec![None; all.len()];
    for (rank, &index) in order.iter().enumerate() {
        let cause = order[..rank].iter().find(|&&earlier| follows(&all[index], &all[earlier]));
        causes[index] = cause.map(|&cause| causes[cause].unwrap_or(cause));
    }
    causes
}

fn has_subject_of(one: &Occurrence<'_>, other: &Occurrence<'_>) -> bool {
    one.dispatch == other.dispatch
        && one.finding.subject.is_some()
        && one.finding.subject == other.finding.subject
}

fn follows(effect: &Occurrence<'_>, cause: &Occurrence<'_>) -> bool {
    let is_within = match (effect.only_with, cause.only_with) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(own), Some(sizes)) => own.iter().all(|size| sizes.contains(size)),
    };
    let (own, first) = (effect.finding, cause.finding);
    if !is_within || cause.dispatch > effect.dispatch || first.severity > own.severity {
        return false;
    }
    let is_again = own.code == first.code && own.severity == first.severity;
    // One call does the same to several arrays.
    let is_in_one_call = cause.dispatch == effect.dispatch
        && (own.group, own.wave, own.lanes) == (first.group, first.wave, first.lanes)
        && own.stack.len() > 1
        && own.stack.get(1..) == first.stack.get(1..);
    if is_again && (has_subject_of(effect, cause) || is_in_one_call) {
        return true;
    } else if first.severity != Severity::Error {
        return false;
    } else if own.severity == Severity::Note {
        return cause.only_with == effect.only_with
            && cause.only_with.is_some()
            && cause.dispatch == effect.dispatch;
    }
    match (first.code, own.code) {
        (WAVE_SIZE_DEPENDENT, other) => other == LAYOUT_DEPENDENT,
        // Nothing else is wrong at the sizes that do not have the cause.
        _ if cause.only_with.is_some() => true,
        (_, UNDEFINED_INPUT) => cause.dispatch < effect.dispatch,
        (DIVERGENT_BARRIER, DATA_RACE | DIVERGENT_BARRIER | UNINITIALIZED_READ | STEP_LIMIT) => {
            cause.dispatch == effect.dispatch
        }
        (DATA_RACE | OUT_OF_BOUNDS, UNINITIALIZED_READ) => has_subject_of(effect, cause),
        _ => false,
    }
}

//! Experiments: further runs, on buffers of their own, that settle what the checks of a run could only
//! suspect. A run that gives no reason for one pays nothing.

mod carried;
mod harmless;
mod numbers;
mod waiting;

use trace_format::{Ending, Finding, MemoryId};

use super::Overlaps;
use super::observer::Scene;
use crate::copies::Copies;
use crate::ir::{Inst, TexelValue, Use, Used, Val};
use crate::job::Job;
use crate::machine::{Context, Machine, Stop};
pub use harmless::Contest;
pub use waiting::may_wait;

/// What the checks leave to the experiments.
#[derive(Default)]
pub struct Suspicions {
    pub races: harmless::Suspects,
    /// The turns of the workgroups in which a NaN or an infinity may matter.
    pub numbers: Vec<u64>,
}

pub enum Experiment<'a> {
    Harmless(harmless::Taint<'a>),
    Numbers(numbers::Births),
    Waiting(Box<waiting::Watch>),
}

/// Adds to the findings of a run, or changes them. With `falls` the last workgroup had the first turn.
pub fn follow_up(
    job: &Job<'_>,
    falls: bool,
    ending: &Ending,
    suspicions: &Suspicions,
    findings: &mut Vec<Finding>,
) {
    let index = |turn: u64| if falls { job.group_count - 1 - turn } else { turn };
    match ending {
        Ending::Finished => {
            harmless::judge(job, &index, &suspicions.races, findings);
            findings.extend(waiting::in_other_orders(job));
            findings.extend(numbers::trace(job, &index, &suspicions.numbers));
        }
        Ending::StepLimit => waiting::explain_step_limit(job, findings),
        Ending::Interrupted | Ending::Unsupported { .. } => {}
    }
}

/// Lets `steer` run workgroups under an experiment, from the buffers that the dispatch gives.
fn conduct<T>(
    job: &Job<'_>,
    experiment: Experiment<'_>,
    steer: impl FnOnce(Machine<'_>) -> T,
) -> T {
    let mut copies = Copies::new(job, Vec::new(), 1);
    let shared = copies.share(job, Overlaps::default());
    steer(Machine::for_experiment(job, &shared, experiment))
}

impl Experiment<'_> {
    pub fn begin_group(&mut self) {
        match self {
            Self::Harmless(taint) => taint.phase = 0,
            Self::Numbers(births) => births.begin_group(),
            Self::Waiting(_) => {}
        }
    }

    pub fn barrier(&mut self) {
        if let Self::Harmless(taint) = self {
            taint.phase += 1;
        }
    }

    /// Sees an instruction that has run. True if it has given a value a shadow.
    pub fn executed(&mut self, scene: &mut Scene<'_>, context: &mut Context, inst: &Inst) -> bool {
        match self {
            Self::Harmless(taint) => taint.executed(scene, context, inst),
            Self::Numbers(births) => births.executed(scene, context, inst),
            Self::Waiting(watch) => {
                watch.executed(scene, context, inst);
                false
            }
        }
    }

    /// One of the `contexts` that can run has polled memory for a while.
    pub fn polling(
        &mut self,
        scene: &Scene<'_>,
        context: &Context,
        contexts: usize,
    ) -> Result<(), Stop> {
        match self {
            Self::Waiting(watch) => watch.polling(scene, context, contexts),
            Self::Harmless(_) | Self::Numbers(_) => Ok(()),
        }
    }

    /// Whether the workgroup need not run to its end.
    pub fn is_over(&self) -> bool {
        match self {
            Self::Harmless(taint) => taint.is_settled(),
            Self::Numbers(births) => births.is_full(),
            Self::Waiting(watch) => watch.has_ticket,
        }
    }
}

/// The shadow of a value that an instruction uses, and the memory if it stores that value.
fn used_shadow(inst: &Inst) -> Option<(Val, Option<MemoryId>)> {
    match *inst {
        Inst::Used(Used { what: Use::Store(memory), shadow, .. })
        | Inst::TexelValue(TexelValue { memory, is_stored: true, shadow, .. }) => {
            Some((shadow, Some(memory)))
        }
        Inst::Used(Used { shadow, .. }) => Some((shadow, None)),
        _ => None,
    }
}

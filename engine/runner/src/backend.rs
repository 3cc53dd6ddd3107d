//! The one call into a back end.

use std::time::Instant;

use trace_format::{Dispatch, Maps, RunOptions};
use wavedbg_emulator::{Control, Outcome};
use wavedbg_spirv::Plan;

use crate::RunError;

/// One run of one build.
#[derive(Debug)]
pub struct Executed {
    pub maps: Maps,
    pub outcome: Outcome,
    /// From the module's words to the outputs.
    pub seconds: f64,
}

pub fn execute(
    dispatch: &Dispatch,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Executed, RunError> {
    let started = Instant::now();
    let plan = Plan::new(dispatch)?;
    let outcome = wavedbg_emulator::run(dispatch, &plan, options, control)?;
    Ok(Executed { maps: plan.maps, outcome, seconds: started.elapsed().as_secs_f64() })
}

/// The same run for its outputs alone: nothing is checked or recorded.
pub fn unobserved(options: &RunOptions) -> RunOptions {
    RunOptions {
        checks: false,
        record: trace_format::Record::Groups(Vec::new()),
        ..options.clone()
    }
}

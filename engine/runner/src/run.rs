//! One file, from its text to a trace.

use std::path::PathBuf;
use std::time::Instant;

use trace_format::{
    BufferId, Ending, Judgement, Progress, Record, RunOptions, Table, Trace, Verdict,
};
use wavedbg_emulator::Control;
use wavedbg_frontend::{Builds, Job, Shader, View};
use wavedbg_vulkan::DeviceTimes;

use crate::backend::unobserved;
use crate::blame::{Blame, blame};
use crate::builds::{Shown, run_builds};
use crate::{Allow, Request, RunError};

/// A run, with what its trace does not hold.
#[derive(Debug)]
pub struct Report {
    pub trace: Trace,
    pub timing: Timing,
    /// The scalars of each buffer.
    pub views: Table<BufferId, View>,
    /// Who stored the first wrong value, if an expectation failed.
    pub blame: Option<Blame>,
    /// The buffers that are to be written to files.
    pub saves: Vec<(BufferId, PathBuf)>,
    /// The files that went into the run.
    pub paths: Vec<PathBuf>,
    /// Whether the shader has atomics whose order could show in its outputs.
    pub(crate) atomic_order_matters: bool,
}

/// Wall-clock seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Compiling and filling the inputs.
    pub compile: f64,
    /// Running the build that the trace shows.
    pub execute: f64,
    /// Its dispatches alone, by a device's clock.
    pub device: DeviceTimes,
}

pub fn run(request: &Request, progress: &Progress) -> Result<Report, RunError> {
    let started = Instant::now();
    let shader = Shader::open(&request.path, &request.options)?;
    let options = request.run_options(&shader, progress)?;
    // With no check and no recording, nothing would use the debug build's lines.
    let is_idle = request.builds == Builds::Both && options == unobserved(&options);
    let job =
        shader.job(options.wave_size, if is_idle { Builds::Plain } else { request.builds })?;
    let compile = started.elapsed().as_secs_f64();
    let mut report = run_job(job, options, request, progress)?;
    report.timing.compile = compile;
    Ok(report)
}

/// Runs and judges a job that is compiled already.
pub(crate) fn run_job(
    mut job: Job,
    options: RunOptions,
    request: &Request,
    progress: &Progress,
) -> Result<Report, RunError> {
    let groups = job.dispatch.groups;
    if let Record::Groups(chosen) = &options.record
        && let Some(&group) =
            chosen.iter().find(|group| (0..3).any(|axis| group[axis] >= groups[axis]))
    {
        return Err(RunError::NoSuchGroup { group, groups });
    }
    let control = Control { threads: request.threads, progress, watch: None };
    let Shown { dispatch, executed, notice } =
        run_builds(request.device.as_deref(), &job, &options, control)?;
    let atomic_order_matters = executed.outcome.atomic_order_matters;
    let mut execution = executed.outcome.execution;
    Allow::filter(&request.allow, &executed.maps, &mut execution.findings);
    let judgement = match execution.ending {
        Ending::Finished => job.judge(&execution),
        _ if job.has_expectations() => Judgement {
            verdict: Verdict::Fail,
            failures: vec!["the run did not finish".to_owned()],
            expected: Vec::new(),
        },
        _ => Judgement::default(),
    };
    job.notices.extend(executed.notices.into_iter().chain(notice));
    let trace = Trace {
        dispatch,
        options,
        maps: executed.maps,
        execution,
        judgement,
        notices: job.notices,
        annotations: Default::default(),
        provenance: Default::default(),
    };
    // Who stored a value on a device is nothing that the emulator can tell.
    let blames = request.blames && request.device.is_none();
    let blame = if blames { blame(&trace, control)? } else { None };
    let timing = Timing { compile: 0.0, execute: executed.seconds, device: executed.device_times };
    let (views, saves, paths) = (job.views, job.saves, job.paths);
    Ok(Report { trace, timing, views, blame, saves, paths, atomic_order_matters })
}

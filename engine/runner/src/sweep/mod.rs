//! `check`: one shader at every wave size and under every legal schedule, with the runs compared.

mod compare;
mod dependence;

use std::sync::Arc;
use std::time::Instant;

use trace_format::{
    Code, ConstructKind, Ending, Finding, Maps, Order, Place, Progress, Record, Rejoin, RunOptions,
    Schedule, Severity, SiteKind, SwitchGrouping, Verdict, WAVE_SIZES,
};
use wavedbg_emulator::Control;
use wavedbg_frontend::Shader;

use crate::backend::execute;
use crate::run::run_job;
use crate::{Allow, Report, Request, RunError, Timing};
use compare::{Comparer, Outputs};

/// All the runs of one shader.
#[derive(Debug)]
pub struct Sweep {
    /// One for each wave size that was tried, rising.
    pub sizes: Vec<SizeRuns>,
    /// Which of them is nearest to the size that `run` would take.
    pub usual: usize,
    /// Each bug once, with the run that shows it best.
    pub findings: Vec<Sighting>,
    pub notices: Vec<String>,
    pub timing: Timing,
    /// Whether the user stopped it, so that runs or findings may be missing.
    pub interrupted: bool,
}

/// The runs at one wave size.
#[derive(Debug)]
pub struct SizeRuns {
    /// That of the schedule that was asked for.
    pub report: Report,
    /// The same run first, then one for each other schedule that could change something.
    pub runs: Vec<Run>,
}

/// One run of a sweep.
#[derive(Debug)]
pub struct Run {
    pub schedule: Schedule,
    pub ending: Ending,
    /// Runs that agree have the same number, counted from 0; none if it did not finish.
    pub class: Option<usize>,
    pub findings: Vec<Finding>,
    outputs: Outputs,
}

/// A finding, and how to see it again.
#[derive(Debug)]
pub struct Sighting {
    pub finding: Finding,
    /// The position in [`Sweep::sizes`] of the run that it speaks of.
    pub size: usize,
    pub schedule: Schedule,
    /// Every wave size that has it.
    pub wave_sizes: Vec<u32>,
    pub spot: Spot,
}

/// Where the debugger shows a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    /// At this one of the run's own findings, from 0.
    Finding(usize),
    Step(Place),
    Start,
}

impl SizeRuns {
    pub fn wave_size(&self) -> u32 {
        self.report.trace.options.wave_size
    }

    pub fn verdict(&self) -> Verdict {
        self.report.trace.judgement.verdict
    }
}

/// Runs the request at those of `wave_sizes` that the shader allows.
pub fn sweep(
    request: &Request,
    wave_sizes: &[u32],
    progress: &Progress,
) -> Result<Sweep, RunError> {
    let shader = Shader::open(&request.path, &request.options)?;
    let usual_size = shader.wave_size(None, request.run.wave_size)?;
    let (mut wanted, ruled_out): (Vec<u32>, Vec<u32>) = WAVE_SIZES
        .iter()
        .filter(|size| wave_sizes.contains(size))
        .partition(|size| shader.wave_sizes().contains(size));
    if wanted.is_empty() {
        wanted.push(shader.wave_size(ruled_out.first().copied(), usual_size)?);
    }
    wanted.sort_by_key(|&size| distance(size, usual_size));
    let control = Control { threads: request.threads, progress, watch: None };
    let (mut sizes, mut timing, mut past) = (Vec::new(), Timing::default(), Past::default());
    for &wave_size in &wanted {
        let started = Instant::now();
        let job =
            shader.job(wave_size, request.builds).map_err(|error| match sizes.is_empty() {
                true => RunError::from(error),
                false => RunError::AtSize { wave_size, error: Box::new(error) },
            })?;
        timing.compile += started.elapsed().as_secs_f64();
        let started = Instant::now();
        let record = Record::Groups(Vec::new());
        let options = RunOptions { wave_size, record, ..request.run.clone() };
        let report = run_job(job, options, request, progress)?;
        sizes.push(run_schedules(report, request, control, &mut past)?);
        timing.execute += started.elapsed().as_secs_f64();
        if progress.is_cancelled() || past.endless.contains(&request.run.schedule) {
            break;
        }
    }
    sizes.sort_by_key(SizeRuns::wave_size);
    let usual = nearest_first(&sizes, usual_size)[0];
    let mut notices = sizes[usual].report.trace.notices.clone();
    if !ruled_out.is_empty() {
        notices.push(format!("the shader rules out {} lanes", list_sizes(&ruled_out, "and")));
    }
    if !past.endless.is_empty() && wanted.len() > 1 {
        let text =
            "a run that passes the step limit is repeated at other sizes only with --max-steps";
        notices.push(text.to_owned());
    }
    let comparer = Comparer::new(&sizes, request.options.tolerance);
    notices.extend(comparer.notices(&sizes));
    comparer.classify(&mut sizes);
    let mut findings = own_findings(&sizes, usual);
    if !progress.is_cancelled() {
        for sighting in dependence::find(&sizes, usual, &comparer, control)? {
            let mut kept = vec![sighting.finding.clone()];
            Allow::filter(&request.allow, &sizes[sighting.size].report.trace.maps, &mut kept);
            findings.extend(kept.pop().map(|_| sighting));
        }
    }
    Ok(Sweep { sizes, usual, findings, notices, timing, interrupted: progress.is_cancelled() })
}

/// What the runs so far leave to the later ones.
#[derive(Default)]
struct Past {
    /// The distinct buffers, so that equal ones take memory only once.
    buffers: Vec<Arc<Vec<u8>>>,
    /// The schedules that passed the default step limit, which takes seconds each time.
    endless: Vec<Schedule>,
}

fn run_schedules(
    mut report: Report,
    request: &Request,
    control: Control<'_>,
    past: &mut Past,
) -> Result<SizeRuns, RunError> {
    let trace = &mut report.trace;
    let mut others = other_schedules(trace.options.schedule, &trace.maps);
    others.retain(|schedule| !past.endless.contains(schedule));
    let mut run = |schedule, execution: &mut trace_format::Execution| {
        let outputs = Outputs::share(execution, &mut past.buffers);
        let is_endless = execution.ending == Ending::StepLimit && request.run.max_steps.is_none();
        past.endless.extend(is_endless.then_some(schedule));
        let (ending, findings) = (execution.ending.clone(), execution.findings.clone());
        Run { schedule, ending, class: None, findings, outputs }
    };
    let own = trace.options.schedule;
    let mut runs = vec![run(own, &mut trace.execution)];
    let is_clean = !trace.execution.findings.iter().any(is_error);
    for schedule in others {
        if runs[0].ending != Ending::Finished || control.progress.is_cancelled() {
            break;
        }
        // Another order may uncover a bug. What another grouping uncovers shows in the outputs.
        let checks = trace.options.checks && is_clean && schedule.order != own.order;
        let options = RunOptions { schedule, checks, ..trace.options.clone() };
        let mut execution = execute(&trace.dispatch, &options, control)?.outcome.execution;
        Allow::filter(&request.allow, &trace.maps, &mut execution.findings);
        runs.push(run(schedule, &mut execution));
    }
    Ok(SizeRuns { report, runs })
}

fn is_error(finding: &Finding) -> bool {
    finding.code.severity() == Severity::Error
}

/// The schedules that differ from `own` in one choice which this shader leaves open.
fn other_schedules(own: Schedule, maps: &Maps) -> Vec<Schedule> {
    let has = |kind| maps.constructs.values().iter().any(|construct| construct.kind == kind);
    let is_op = |site: &trace_format::Site| matches!(site.kind, SiteKind::WaveOp { .. });
    let has_ops = maps.sites.values().iter().any(is_op);
    let mut all = Vec::new();
    if has_ops && has(ConstructKind::Switch) {
        let groupings = [SwitchGrouping::ByTarget, SwitchGrouping::ByValue];
        all.extend(groupings.map(|switch| Schedule { switch, ..own }));
    }
    if !maps.maximal_reconvergence {
        all.push(Schedule { rejoin: Rejoin::Maximal, ..own });
        all.extend(has_ops.then_some(Schedule { rejoin: Rejoin::WholeWaveOnly, ..own }));
        let behind = Schedule { rejoin: Rejoin::ExitsBehindLoop, ..own };
        all.extend(has(ConstructKind::Loop).then_some(behind));
    }
    all.extend([Order::Rising, Order::Falling].map(|order| Schedule { order, ..own }));
    all.retain(|schedule| *schedule != own);
    all
}

/// Sorts wave sizes from the nearest to `usual`; of two that are as near, the larger comes first.
fn distance(size: u32, usual: u32) -> (u32, bool) {
    (size.ilog2().abs_diff(usual.ilog2()), size < usual)
}

/// The positions of the sizes, from the nearest to `size`.
fn nearest_first(sizes: &[SizeRuns], size: u32) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&index| distance(sizes[index].wave_size(), size));
    order
}

/// What the checks of the single runs found, once for each set of lines.
fn own_findings(sizes: &[SizeRuns], usual: usize) -> Vec<Sighting> {
    let key = |finding: &Finding| {
        let related = finding.related.iter().map(|related| related.location);
        let mut lines: Vec<_> = finding.location.into_iter().chain(related).collect();
        // One bad read is one finding, wherever its value is used first.
        if let Code::InactiveLaneRead | Code::UninitializedRead = finding.code {
            lines.drain(..lines.len().saturating_sub(1));
        }
        lines.sort_unstable();
        (finding.code, lines)
    };
    let mut sightings: Vec<Sighting> = Vec::new();
    for size in nearest_first(sizes, sizes[usual].wave_size()) {
        let runs = &sizes[size].runs;
        let own = runs[0].schedule;
        for run in runs.iter().filter(|run| Schedule { order: own.order, ..run.schedule } == own) {
            for (index, finding) in run.findings.iter().enumerate() {
                match sightings.iter_mut().find(|known| key(&known.finding) == key(finding)) {
                    Some(known) => {
                        known.wave_sizes.push(finding.wave_size);
                        known.wave_sizes.sort_unstable();
                        known.wave_sizes.dedup();
                    }
                    None => sightings.push(Sighting {
                        finding: finding.clone(),
                        size,
                        schedule: run.schedule,
                        wave_sizes: vec![finding.wave_size],
                        spot: Spot::Finding(index),
                    }),
                }
            }
        }
    }
    sightings
}

/// `4, 8 and 16`, with `and` or `or` as the last word.
pub fn list_sizes(sizes: &[u32], last_word: &str) -> String {
    let words: Vec<String> = sizes.iter().map(u32::to_string).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {last_word} {last}", rest.join(", ")),
        _ => words.concat(),
    }
}

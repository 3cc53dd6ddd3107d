//! `check`: one job at every wave size and under every legal schedule, with the runs compared.

mod compare;
mod dependence;
mod parting;
mod sizes;

use std::collections::BTreeMap;
use std::time::Instant;

use trace_format::{
    ConstructKind, Dispatch, Ending, Fill, Finding, Helpers, Language, Order, Place, Rejoin,
    RunOptions, Schedule, Severity, ShaderStage, SiteKind, SwitchGrouping, Verdict, WAVE_SIZES,
};
use wavedbg_emulator::Control;
use wavedbg_findings::{
    DEVICE_LIMIT, FLOAT_OVERFLOW, INACTIVE_LANE_READ, NAN_PRODUCED, UNDEFINED_INPUT,
    UNINITIALIZED_READ,
};
use wavedbg_frontend::{Resources, Snapshot};
use wavedbg_progress::Progress;

use crate::backend::{Runner, repeating_threads, unobserved};
use crate::prepare::{Prepared, Shaders};
use crate::verdict::excuse_numbers;
use crate::{Allow, Coverage, Occurrence, Ran, Report, Request, RunError, Timing};
use compare::Comparer;
use sizes::Earlier;

/// All the runs of one job.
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
    /// That of all the runs together.
    pub coverage: Coverage,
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
    prepared: Prepared,
}

/// One run of a sweep.
#[derive(Debug)]
pub struct Run {
    pub schedule: Schedule,
    pub ending: Ending,
    /// Runs that agree have the same number, counted from 0; none if it did not finish.
    pub class: Option<usize>,
    /// Those of each dispatch that ran.
    pub findings: Vec<Vec<Finding>>,
    outputs: BTreeMap<usize, Snapshot>,
    coverage: Coverage,
}

/// A finding, and how to see it again.
#[derive(Debug)]
pub struct Sighting {
    pub finding: Finding,
    /// The position in [`Sweep::sizes`] of the run that it speaks of.
    pub size: usize,
    /// The first dispatch of that run that has it.
    pub dispatch: usize,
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

impl Sweep {
    pub fn occurrence<'a>(&self, seen: &'a Sighting) -> Occurrence<'a> {
        let only_with = (seen.wave_sizes.len() < self.sizes.len()).then_some(&seen.wave_sizes[..]);
        Occurrence { finding: &seen.finding, dispatch: seen.dispatch, only_with }
    }
}

impl SizeRuns {
    pub fn wave_size(&self) -> u32 {
        self.report.wave_size
    }

    pub fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    /// A dispatch with the build that the report shows.
    fn bind(&self, resources: &Resources, number: usize) -> Dispatch {
        Dispatch { module: self.report.dispatches[number].module.clone(), ..resources.bind(number) }
    }

    /// The options that repeat the outputs of a dispatch in one of the runs.
    fn options(&self, run: usize, number: usize) -> RunOptions {
        RunOptions {
            schedule: self.runs[run].schedule,
            ..unobserved(&self.prepared.options[number])
        }
    }
}

/// Runs the request at those of its wave sizes that its shaders allow.
pub fn sweep(request: &Request, progress: &Progress) -> Result<Sweep, RunError> {
    let request = &request.clone().unrecorded();
    let wave_sizes = match (&request.wave_size, request.wave_sizes.as_slice()) {
        (Some(size), []) => std::slice::from_ref(size),
        (None, []) => &WAVE_SIZES,
        (_, sizes) => sizes,
    };
    let (shaders, runner) = (Shaders::open(request)?, request.runner(progress));
    let (usual_size, _) = shaders.choose_sizes(request, None, RunOptions::default().wave_size)?;
    let allowed = shaders.wave_sizes(request)?;
    let (mut wanted, ruled_out): (Vec<u32>, Vec<u32>) = WAVE_SIZES
        .iter()
        .filter(|size| wave_sizes.contains(size))
        .partition(|size| allowed.contains(size));
    if wanted.is_empty() {
        wanted.push(shaders.choose_sizes(request, ruled_out.first().copied(), usual_size)?.0);
    }
    wanted.sort_by_key(|&size| distance(size, usual_size));
    let (mut jobs, mut timing, started) = (Vec::new(), Timing::default(), Instant::now());
    for &wave_size in &wanted {
        match shaders.prepare(request, Some(wave_size), progress) {
            Ok(prepared) => jobs.push(prepared),
            Err(error) if jobs.is_empty() => return Err(error),
            Err(error) => return Err(RunError::AtSize { wave_size, error: Box::new(error) }),
        }
    }
    timing.compile = started.elapsed().as_secs_f64();
    let (mut sizes, is_endless) = sizes::run_all(request, jobs, progress)?;
    timing.execute = started.elapsed().as_secs_f64() - timing.compile;
    let mut coverage = Coverage::default();
    sizes.iter().flat_map(|size| &size.runs).for_each(|run| coverage.merge(&run.coverage));
    sizes.sort_by_key(SizeRuns::wave_size);
    let usual = nearest_first(&sizes, usual_size)[0];
    let mut notices = sizes[usual].report.notices();
    if !ruled_out.is_empty() {
        notices.push(format!("the shader rules out {} lanes", list_sizes(&ruled_out, "and")));
    }
    if is_endless && wanted.len() > 1 {
        let text =
            "a run that passes the step limit is repeated at other sizes only with --max-steps";
        notices.push(text.to_owned());
    }
    let given = request.common.as_ref().unwrap_or(&request.passes[0].given);
    let comparer = Comparer::new(&sizes, given.tolerance);
    notices.extend(comparer.notices(&sizes));
    comparer.classify(&mut sizes);
    let mut findings = own_findings(&sizes, usual);
    if !progress.is_cancelled() {
        for sighting in dependence::find(&sizes, usual, &comparer, &runner)? {
            let mut kept = vec![sighting.finding.clone()];
            let ran = &sizes[sighting.size].report.dispatches[sighting.dispatch];
            Allow::filter(&request.passes[ran.number].allow, ran.maps(), &mut kept);
            findings.extend(kept.pop().map(|_| sighting));
        }
    }
    let interrupted = progress.is_cancelled();
    Ok(Sweep { sizes, usual, findings, notices, timing, coverage, interrupted })
}

impl SizeRuns {
    /// Adds the report's own run, and one for each other schedule.
    fn run_schedules(
        &mut self,
        request: &Request,
        runner: &Runner,
        earlier: &Earlier,
    ) -> Result<(), RunError> {
        earlier.share(&mut self.report.outputs);
        let (own, all) = (request.schedule, &self.report.dispatches);
        let findings: Vec<_> = all.iter().map(|ran| ran.findings.clone()).collect();
        let is_clean = !findings.iter().flatten().any(is_error);
        let (ending, outputs) = (self.report.last().ending.clone(), self.report.outputs.clone());
        let coverage = self.report.coverage.clone();
        let mut runs =
            vec![Run { schedule: own, ending, class: None, findings, outputs, coverage }];
        let tasks = &self.prepared.job.tasks;
        let others = |ran| other_schedules(own, ran, &tasks[ran.number].dispatch);
        for schedule in all.iter().flat_map(others) {
            if runs[0].ending != Ending::Finished || runner.control.progress.is_cancelled() {
                break;
            } else if !earlier.is_endless(schedule)
                && runs.iter().all(|run| run.schedule != schedule)
            {
                // Another order may uncover a bug. What another grouping uncovers shows in the outputs.
                let checks = is_clean && schedule.order != own.order;
                let mut run = self.run(request, runner, schedule, checks)?;
                earlier.share(&mut run.outputs);
                runs.push(run);
            }
        }
        self.runs = runs;
        Ok(())
    }

    fn run(
        &self,
        request: &Request,
        runner: &Runner,
        schedule: Schedule,
        checks: bool,
    ) -> Result<Run, RunError> {
        let mut resources = Resources::new(&self.prepared.job);
        let (mut findings, mut ending) = (Vec::new(), Ending::Finished);
        let mut coverage = Coverage::default();
        for ran in &self.report.dispatches {
            let dispatch = self.bind(&resources, ran.number);
            let options = RunOptions { schedule, checks, ..ran.options.clone() };
            let threads = repeating_threads(&ran.findings, runner.control.threads);
            let control =
                if checks { runner.control } else { Control { threads, ..runner.control } };
            let outcome = runner.execute_with(&dispatch, &options, control)?.outcome;
            outcome
                .reached
                .iter()
                .for_each(|reached| coverage.add(&ran.shader, ran.maps(), reached));
            let mut execution = outcome.execution;
            excuse_numbers(&ran.judgement, &mut execution.findings);
            // It would only repeat the finding of the dispatch that left the value undefined.
            execution.findings.retain(|finding| finding.code != UNDEFINED_INPUT);
            Allow::filter(&request.passes[ran.number].allow, ran.maps(), &mut execution.findings);
            resources.keep(ran.number, &dispatch, &mut execution);
            findings.push(execution.findings);
            ending = execution.ending;
            if ending != Ending::Finished {
                break;
            }
        }
        Ok(Run {
            schedule,
            ending,
            class: None,
            findings,
            outputs: resources.outputs().clone(),
            coverage,
        })
    }
}

fn is_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error
}

/// The schedules that differ from `own` in one choice which this shader leaves open.
fn other_schedules(own: Schedule, ran: &Ran, dispatch: &Dispatch) -> Vec<Schedule> {
    let (maps, wave_size) = (ran.maps(), ran.options.wave_size);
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
        let by_workgroup = Schedule { rejoin: Rejoin::WholeWorkgroupOnly, ..own };
        all.extend(
            (has_ops && maps.group_threads() > wave_size && dispatch.draw.is_none())
                .then_some(by_workgroup),
        );
        let behind = Schedule { rejoin: Rejoin::ExitsBehindLoop, ..own };
        all.extend(has(ConstructKind::Loop).then_some(behind));
    }
    all.extend([Order::Rising, Order::Falling].map(|order| Schedule { order, ..own }));
    // A program may ask for full waves when it makes its pipeline, which a compiled module does not show.
    let is_open = |fill: &Fill| match (fill, &dispatch.capture) {
        (Fill::InOrder | Fill::Mixed | Fill::Split, _) => true,
        (Fill::HalfEmpty, _) if dispatch.draw.is_some() => true,
        (Fill::Tiles, capture) => capture.as_ref().is_none_or(|it| !it.requires_wave_size),
        (Fill::HalfEmpty, capture) => capture.is_none() && dispatch.language == Language::Glsl,
    };
    let fills = wavedbg_emulator::fills(dispatch, &ran.plan, wave_size);
    all.extend(fills.into_iter().filter(is_open).map(|fill| Schedule { fill, ..own }));
    if has_ops && dispatch.stage() == ShaderStage::Fragment && !maps.maximal_reconvergence {
        // One triangle over the whole target has helpers only if it is split.
        let fill = if own.fill == Fill::InOrder { Fill::Split } else { own.fill };
        all.extend([
            Schedule { helpers: Helpers::TakePart, ..own },
            Schedule { helpers: Helpers::LeftOut, fill, ..own },
        ]);
    }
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
    let key = |size: usize, dispatch: usize, finding: &Finding| {
        let related = finding.related.iter().map(|related| related.location);
        let mut lines: Vec<_> = finding.location.into_iter().chain(related).collect();
        // One bad read is one finding, wherever its value is used first.
        if let INACTIVE_LANE_READ | UNDEFINED_INPUT | UNINITIALIZED_READ = finding.code {
            lines.drain(..lines.len().saturating_sub(1));
        } else if let NAN_PRODUCED | FLOAT_OVERFLOW = finding.code {
            lines.truncate(1);
        }
        lines.sort_unstable();
        // Two entry points of one file may number its includes differently.
        let ran = &sizes[size].report.dispatches[dispatch];
        let lines: Vec<_> =
            lines.iter().map(|at| (&ran.maps().files[at.file].name, at.line)).collect();
        // One line stands for all the limits that a dispatch passes.
        let limit =
            (finding.code == DEVICE_LIMIT).then(|| finding.message.replace(char::is_numeric, ""));
        (finding.code, finding.severity, &ran.shader, lines, limit)
    };
    let mut sightings: Vec<Sighting> = Vec::new();
    for size in nearest_first(sizes, sizes[usual].wave_size()) {
        let runs = &sizes[size].runs;
        let own = runs[0].schedule;
        for run in runs.iter().filter(|run| Schedule { order: own.order, ..run.schedule } == own) {
            let all = run.findings.iter().enumerate();
            for (dispatch, (index, finding)) in
                all.flat_map(|(at, own)| own.iter().enumerate().map(move |it| (at, it)))
            {
                let (own, wave_size) = (key(size, dispatch, finding), sizes[size].wave_size());
                match sightings.iter_mut().find(|it| key(it.size, it.dispatch, &it.finding) == own)
                {
                    Some(known) => {
                        known.wave_sizes.push(wave_size);
                        known.wave_sizes.sort_unstable();
                        known.wave_sizes.dedup();
                    }
                    None => sightings.push(Sighting {
                        finding: finding.clone(),
                        size,
                        dispatch,
                        schedule: run.schedule,
                        wave_sizes: vec![wave_size],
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

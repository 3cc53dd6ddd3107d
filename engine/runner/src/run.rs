//! A job, from its files to its traces: one dispatch after the other, each on what the last left.

use std::time::Instant;

use trace_format::{Ending, Judgement, Trace, Verdict};
use wavedbg_frontend::{Builds, Resources, Task};
use wavedbg_progress::Progress;

use crate::backend::{Runner, unobserved};
use crate::blame::blame;
use crate::builds::{Shown, run_builds};
use crate::prepare::{Prepared, Shaders};
use crate::report::{Keeper, Ran, Report, Timing};
use crate::verdict::{Judge, excuse_numbers};
use crate::{Allow, Coverage, Limits, Request, RunError, cores};

/// The most lines of `printf` that a report holds, over all its dispatches.
const MAX_PRINTS: usize = 1 << 20;

impl Request {
    pub(crate) fn runner<'a>(&'a self, progress: &'a Progress) -> Runner<'a> {
        let shelf = self.shelf.clone().unwrap_or_default();
        Runner::new(&*self.backend, shelf, self.threads.unwrap_or_else(cores), progress)
    }
}

pub fn run(request: &Request, progress: &Progress) -> Result<Report, RunError> {
    let started = Instant::now();
    let (shaders, runner) = (Shaders::open(request)?, request.runner(progress));
    let once = |request: &Request| {
        let prepared = shaders.prepare(request, request.wave_size, progress)?;
        let compile = started.elapsed().as_secs_f64();
        let mut report = run_job(&prepared, request, &runner)?;
        report.timing.compile = compile;
        Ok::<_, RunError>(report)
    };
    // With no check and no recording, nothing would use the debug build's lines.
    let is_idle = request.passes.iter().all(|pass| {
        let options = request.backend.settle(&pass.run, progress);
        pass.builds == Builds::Both && options.is_ok_and(|options| options == unobserved(&options))
    });
    if is_idle {
        let report = once(&request.clone().plain())?;
        // A finding may be allowed by its line, which only the debug build knows.
        if report.verdict != Verdict::Fail || !report.has_undefined_outputs() {
            return Ok(report);
        }
    }
    once(request)
}

impl Report {
    pub(crate) fn has_undefined_outputs(&self) -> bool {
        self.outputs.values().any(|snapshot| !snapshot.output.undefined.is_empty())
    }
}

/// Runs and judges a job that is compiled already. It stops at a dispatch that does not finish.
pub(crate) fn run_job(
    prepared: &Prepared,
    request: &Request,
    runner: &Runner,
) -> Result<Report, RunError> {
    let tasks = &prepared.job.tasks;
    let mut progression = Progression {
        prepared,
        request,
        runner,
        resources: Resources::new(&prepared.job),
        judge: Judge::new(runner, tasks.len() > 1),
        keeper: request.opening.map(|_| Keeper::new(tasks.len())).transpose()?,
        report: Report {
            is_job: request.is_job(),
            wave_size: prepared.wave_size,
            dispatches: Vec::new(),
            verdict: Verdict::None,
            outputs: Default::default(),
            saves: Vec::new(),
            paths: [request.paths(), prepared.job.paths.clone()].concat(),
            timing: Timing::default(),
            coverage: Coverage::default(),
            kept: None,
        },
        prints: 0,
    };
    for number in 0..tasks.len() {
        progression.run(number).map_err(request.in_dispatch(number))?;
        if progression.report.last().ending != Ending::Finished {
            break;
        }
    }
    let Progression { resources, keeper, mut report, .. } = progression;
    let has = |verdict| report.dispatches.iter().any(|ran| ran.judgement.verdict == verdict);
    report.verdict =
        [Verdict::Fail, Verdict::Pass].into_iter().find(|it| has(*it)).unwrap_or_default();
    report.outputs = resources.outputs().clone();
    let opening = request.opening.unwrap_or(0).min(report.last().number as u32);
    report.kept = keeper.map(|keeper| keeper.finish(opening)).transpose()?.flatten();
    Ok(report)
}

/// A job that is running.
struct Progression<'a> {
    prepared: &'a Prepared,
    request: &'a Request,
    runner: &'a Runner<'a>,
    resources: Resources<'a>,
    judge: Judge<'a>,
    keeper: Option<Keeper>,
    report: Report,
    /// The lines of `printf` in the report.
    prints: usize,
}

impl Progression<'_> {
    fn run(&mut self, number: usize) -> Result<(), RunError> {
        let (tasks, pass) = (&self.prepared.job.tasks, &self.request.passes[number]);
        let (task, bound) = (&tasks[number], self.resources.bind(number));
        let options = &self.runner.with_first_tile(&bound, &self.prepared.options[number]);
        let Shown { dispatch, mut executed, notice } =
            run_builds(self.runner, task, bound, options)?;
        self.judge.drop_inherited(&mut executed.outcome.execution.findings);
        let mut judgement = match executed.outcome.execution.ending {
            Ending::Finished => {
                self.judge.judge(task, (&dispatch, options), &executed, &pass.allow)?
            }
            _ if tasks[number..].iter().any(Task::has_expectations) => {
                let failures = vec!["the run did not finish".to_owned()];
                Judgement { verdict: Verdict::Fail, failures, expected: Vec::new() }
            }
            _ => Judgement::default(),
        };
        let (plan, mut execution) = (executed.plan, executed.outcome.execution);
        excuse_numbers(&judgement, &mut execution.findings);
        if options.checks {
            execution.findings.extend(Limits::findings(&dispatch, &plan, options.wave_size));
        }
        if let Some(reached) = &executed.outcome.reached {
            self.report.coverage.add(&pass.shader, &plan.maps, reached);
        }
        let mut kept = execution.findings.clone();
        Allow::filter(&pass.allow, &plan.maps, &mut kept);
        let stored = self.request.stored.as_ref();
        let agreement = stored.filter(|_| execution.ending == Ending::Finished).map(|stored| {
            stored.judge((&dispatch, options, &plan), &execution, &kept, &mut judgement)
        });
        execution.findings = kept;
        self.resources.keep(number, &dispatch, &mut execution);
        for save in &task.saves {
            let snapshot = self.resources.snapshot(number, &dispatch, &execution, save.buffer);
            self.report.saves.push((save.clone(), snapshot));
        }
        // The screen greets the user with the first notice, so what the trace lacks comes first.
        let is_cut = execution.groups.iter().any(|log| log.cut);
        let mut notices = [task.notices.clone(), executed.notices];
        notices.rotate_left(is_cut.into());
        let is_blank = dispatch.stage() == trace_format::ShaderStage::Fragment
            && options.record == trace_format::RunOptions::default().record
            && execution.ending == Ending::Finished
            && execution.groups.iter().all(|log| log.waves.is_empty());
        notices[1].extend(is_blank.then(|| {
            "the draw shades no pixel; see its vertices, --cull and --viewport".to_owned()
        }));
        let compared = agreement.clone().and_then(|agreement| match agreement {
            Ok(agreement) => {
                Some(agreement.difference?.1).filter(|it| !judgement.failures.contains(it))
            }
            Err(why) => Some(why),
        });
        let notices: Vec<String> =
            notices.into_iter().flatten().chain(notice).chain(compared).collect();
        let blames = self.request.blames
            && self.runner.backend.is_emulator()
            && self.report.first_failed().is_none();
        let prints = &execution.prints[..execution.prints.len().min(MAX_PRINTS - self.prints)];
        self.prints += prints.len();
        let dropped = (prints.len() < execution.prints.len())
            .then(|| format!("the report has no room for lines of printf past the first {MAX_PRINTS}; the trace has them"));
        self.report.dispatches.push(Ran {
            number,
            stored_number: stored.map(|stored| stored.number),
            agreement,
            shader: pass.shader.clone(),
            compiler: dispatch.compiler(),
            groups: dispatch.groups,
            draw: dispatch.draw.clone(),
            options: options.clone(),
            backend: execution.backend.clone(),
            ending: execution.ending.clone(),
            findings: execution.findings.clone(),
            prints: prints.to_vec(),
            blame: if blames {
                blame(self.runner, (&dispatch, options), &judgement)?
            } else {
                None
            },
            judgement: judgement.clone(),
            notices: notices.iter().cloned().chain(dropped).collect(),
            is_cut,
            module: dispatch.module.clone(),
            plan: plan.clone(),
            atomic_order_matters: executed.outcome.atomic_order_matters,
        });
        let (timing, times) = (&mut self.report.timing, executed.device_times);
        let sum =
            |all: Option<f64>, own: Option<f64>| own.map(|own| own + all.unwrap_or(0.0)).or(all);
        timing.execute += executed.seconds;
        timing.device.plain = sum(timing.device.plain, times.plain);
        timing.device.recording = sum(timing.device.recording, times.recording);
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        keeper.add(Trace {
            dispatch,
            options: options.clone(),
            maps: plan.maps.clone(),
            execution,
            judgement,
            notices,
            annotations: Default::default(),
            provenance: Default::default(),
        })
    }
}

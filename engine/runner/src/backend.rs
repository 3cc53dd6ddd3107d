//! The two back ends behind one trait, and the programs that are prepared for them.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use trace_format::{Dispatch, Execution, RunOptions, SiteKind};
use wavedbg_emulator::{Control, Outcome, ProgramKey, are_one_program};
use wavedbg_findings::{DATA_RACE, HARMLESS_RACE, NARROW_BARRIER, NOT_COHERENT};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;
use wavedbg_vulkan::{DeviceRun, DeviceTimes, Gpu};

use crate::RunError;
use crate::shelf::Shelf;

/// Something that runs dispatches.
pub trait Backend: Send + Sync {
    /// What becomes of the options that a user asks for.
    fn settle(&self, asked: &RunOptions, progress: &Progress) -> Result<RunOptions, RunError>;

    /// Gets ready to run the dispatch that `plan` was made from, and others of its [`ProgramKey`].
    fn prepare(
        &self,
        dispatch: &Dispatch,
        plan: Arc<Plan>,
        options: &RunOptions,
    ) -> Result<Arc<dyn Program>, RunError>;

    /// Whether it repeats a run bit for bit, checks it, and can tell who stored a value.
    fn is_emulator(&self) -> bool;
}

/// A shader that is ready to run on one back end.
pub trait Program: Send + Sync {
    fn execute(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Executed, RunError>;
}

/// One run of one build.
#[derive(Debug)]
pub struct Executed {
    pub plan: Arc<Plan>,
    pub outcome: Outcome,
    /// From the module's words, or from its prepared program, to the outputs.
    pub seconds: f64,
    pub device_times: DeviceTimes,
    /// What the user should know of the run, such as what it could not keep.
    pub notices: Vec<String>,
}

/// A back end with the programs that it has prepared, each of which runs any number of times.
pub struct Runner<'a> {
    pub backend: &'a dyn Backend,
    pub control: Control<'a>,
    shelf: Arc<Shelf>,
}

impl<'a> Runner<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        shelf: Arc<Shelf>,
        threads: usize,
        progress: &'a Progress,
    ) -> Self {
        Self { backend, control: Control { threads, progress, watch: None }, shelf }
    }

    pub fn execute(&self, dispatch: &Dispatch, options: &RunOptions) -> Result<Executed, RunError> {
        self.execute_with(dispatch, options, self.control)
    }

    pub fn execute_with(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Executed, RunError> {
        let started = Instant::now();
        let (program, _) =
            self.shelf.programs.get_or_make(ProgramKey::new(dispatch, options), || {
                let program = self.backend.prepare(dispatch, self.plan(dispatch)?, options)?;
                Ok::<_, RunError>((program, started.elapsed().as_secs_f64()))
            })?;
        let mut executed = program.execute(dispatch, options, control)?;
        let (kept, dropped) =
            (executed.outcome.execution.prints.len(), executed.outcome.dropped_prints);
        executed.notices.extend((dropped > 0).then(|| {
            format!("the first {kept} lines of printf are kept, and {dropped} more were dropped")
        }));
        Ok(Executed { seconds: started.elapsed().as_secs_f64(), ..executed })
    }

    /// Whether `other` is known to store the same bits as the dispatch that `ran`, of which it is another
    /// build. That is only asked where a run takes longer than lowering does.
    pub fn is_same_program(
        &self,
        (ran, executed): (&Dispatch, &Executed),
        other: &Dispatch,
        options: &RunOptions,
    ) -> bool {
        let keys = [ran, other].map(|dispatch| ProgramKey::new(dispatch, options));
        let preparing = self.shelf.programs.get(&keys[0]).map_or(0.0, |(_, seconds)| seconds);
        let compare = || {
            let plan = self.plan(other)?;
            Ok::<_, RunError>(are_one_program([(ran, &executed.plan), (other, &plan)], options))
        };
        self.backend.is_emulator()
            && executed.seconds > 1.5 * preparing
            && self.shelf.alike.get_or_make(keys, compare).unwrap_or(false)
    }

    /// The first group of a draw is the first tile in which it covers a pixel, as the emulator sees it.
    pub fn with_first_tile(&self, dispatch: &Dispatch, options: &RunOptions) -> RunOptions {
        let mut options = options.clone();
        if dispatch.stage() == trace_format::ShaderStage::Fragment
            && options.record == RunOptions::default().record
            && let Ok(Some(tile)) = wavedbg_emulator::first_tile(dispatch, &options, self.control)
        {
            options.record = trace_format::Record::Groups(vec![tile]);
        }
        options
    }

    fn plan(&self, dispatch: &Dispatch) -> Result<Arc<Plan>, RunError> {
        let key = ProgramKey::new(dispatch, &RunOptions::default());
        self.shelf.plans.get_or_make(key, || Ok(Arc::new(Plan::new(dispatch)?)))
    }
}

/// Runs a dispatch once, in the emulator.
pub fn execute(
    dispatch: &Dispatch,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Executed, RunError> {
    Runner::new(&Emulator::default(), Arc::default(), control.threads, control.progress)
        .execute_with(dispatch, options, control)
}

#[derive(Clone, Copy, Default)]
pub struct Emulator {
    /// How often to run each dispatch, if the best time without lowering is wanted.
    pub repeat: Option<NonZeroU32>,
}

impl Backend for Emulator {
    fn settle(&self, asked: &RunOptions, _: &Progress) -> Result<RunOptions, RunError> {
        Ok(asked.clone())
    }

    fn prepare(
        &self,
        dispatch: &Dispatch,
        plan: Arc<Plan>,
        options: &RunOptions,
    ) -> Result<Arc<dyn Program>, RunError> {
        Ok(Arc::new(Lowered(wavedbg_emulator::Prepared::new(dispatch, plan, options)?, *self)))
    }

    fn is_emulator(&self) -> bool {
        true
    }
}

struct Lowered(wavedbg_emulator::Prepared, Emulator);

impl Program for Lowered {
    fn execute(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Executed, RunError> {
        let (Self(prepared, Emulator { repeat }), mut best) = (self, f64::INFINITY);
        let mut once = || {
            let started = Instant::now();
            let outcome = prepared.run(dispatch, options, control);
            best = best.min(started.elapsed().as_secs_f64());
            outcome
        };
        let more =
            (1..repeat.map_or(1, NonZeroU32::get)).take_while(|_| !control.progress.is_cancelled());
        more.into_iter().try_for_each(|_| once().map(drop))?;
        let (plan, outcome) = (prepared.plan().clone(), once()?);
        let notices = cut_notice(&outcome.execution).into_iter().collect();
        let device_times = DeviceTimes { plain: repeat.map(|_| best), recording: None };
        Ok(Executed { plan, outcome, seconds: 0.0, device_times, notices })
    }
}

/// Says where the emulator's recording is cut, if it is.
fn cut_notice(execution: &Execution) -> Option<String> {
    let log = execution.groups.iter().find(|log| log.cut)?;
    let steps: usize =
        execution.groups.iter().flat_map(|log| &log.waves).map(|wave| wave.log.len()).sum();
    Some(format!(
        "the recording is cut in workgroup {}, after {steps} steps, so later steps are missing; the outputs and findings are whole",
        log.group
    ))
}

pub struct Device(pub Arc<Gpu>);

impl Backend for Device {
    /// A device has its own wave size and schedule, and checks nothing.
    fn settle(&self, asked: &RunOptions, progress: &Progress) -> Result<RunOptions, RunError> {
        let wave_size = self.0.device(progress).map_err(RunError::Device)?.wave_size;
        Ok(RunOptions {
            wave_size,
            checks: false,
            record: asked.record.clone(),
            ..Default::default()
        })
    }

    fn prepare(
        &self,
        _: &Dispatch,
        plan: Arc<Plan>,
        _: &RunOptions,
    ) -> Result<Arc<dyn Program>, RunError> {
        Ok(Arc::new(DeviceProgram { gpu: self.0.clone(), plan }))
    }

    fn is_emulator(&self) -> bool {
        false
    }
}

struct DeviceProgram {
    gpu: Arc<Gpu>,
    plan: Arc<Plan>,
}

impl Program for DeviceProgram {
    fn execute(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        control: Control<'_>,
    ) -> Result<Executed, RunError> {
        let plan = self.plan.clone();
        let DeviceRun { mut execution, mut notices, times } =
            self.gpu.run(dispatch, &plan, options, control.progress).map_err(RunError::Device)?;
        let mut dropped_prints = 0;
        if plan.maps.sites.values().iter().any(|site| matches!(site.kind, SiteKind::Print(_))) {
            (execution.prints, dropped_prints) =
                wavedbg_emulator::recorded_prints(&plan, &execution.groups);
            notices.push("on a device, printf shows only in the recorded workgroups".to_owned());
        }
        let atomic_order_matters = plan.maps.atomic_order_shows();
        let outcome = Outcome {
            execution,
            dropped_prints,
            writer: None,
            atomic_order_matters,
            reached: None,
        };
        Ok(Executed { plan, outcome, seconds: 0.0, device_times: times, notices })
    }
}

/// The same run for its outputs alone: nothing is checked or recorded.
pub fn unobserved(options: &RunOptions) -> RunOptions {
    RunOptions {
        checks: false,
        record: trace_format::Record::Groups(Vec::new()),
        ..options.clone()
    }
}

/// The CPU threads on which a run gives the same outputs again with its checks off. Only the checks
/// notice workgroups that race, and put them in order.
pub fn repeating_threads(findings: &[trace_format::Finding], most: usize) -> usize {
    let meet = [DATA_RACE, HARMLESS_RACE, NARROW_BARRIER, NOT_COHERENT];
    let races = findings.iter().any(|finding| meet.contains(&finding.code));
    if races { 1 } else { most }
}

//! The one call into a back end.

use std::time::Instant;

use trace_format::{Code, Dispatch, Execution, Maps, Progress, RunOptions, SiteKind};
use wavedbg_emulator::{Control, Outcome};
use wavedbg_frontend::Shader;
use wavedbg_spirv::Plan;
use wavedbg_vulkan::{DeviceRun, DeviceTimes, Gpu};

use crate::{Request, RunError};

/// One run of one build.
#[derive(Debug)]
pub struct Executed {
    pub maps: Maps,
    pub outcome: Outcome,
    /// From the module's words to the outputs.
    pub seconds: f64,
    pub device_times: DeviceTimes,
    /// What a device has to say of the run.
    pub notices: Vec<String>,
}

/// Runs a dispatch in the emulator.
pub fn execute(
    dispatch: &Dispatch,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Executed, RunError> {
    let started = Instant::now();
    let plan = Plan::new(dispatch)?;
    let outcome = wavedbg_emulator::run(dispatch, &plan, options, control)?;
    let (seconds, device_times) = (started.elapsed().as_secs_f64(), DeviceTimes::default());
    Ok(Executed { maps: plan.maps, outcome, seconds, device_times, notices: Vec::new() })
}

/// Runs a dispatch on the device, if there is one, and else in the emulator.
pub fn execute_on(
    device: Option<&Gpu>,
    dispatch: &Dispatch,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Executed, RunError> {
    let Some(device) = device else { return execute(dispatch, options, control) };
    let started = Instant::now();
    let plan = Plan::new(dispatch)?;
    let DeviceRun { mut execution, mut notices, times } =
        device.run(dispatch, &plan, options, control.progress).map_err(RunError::Device)?;
    if plan.maps.sites.values().iter().any(|site| matches!(site.kind, SiteKind::Print(_))) {
        execution.prints = wavedbg_emulator::recorded_prints(&plan, &execution.groups);
        notices.push("on a device, printf shows only in the recorded workgroups".to_owned());
    }
    let outcome =
        Outcome { execution, writer: None, atomic_order_matters: plan.maps.atomic_order_shows() };
    let seconds = started.elapsed().as_secs_f64();
    Ok(Executed { maps: plan.maps, outcome, seconds, device_times: times, notices })
}

impl Request {
    /// The options for a run of this shader. A device has its own wave size and schedule, and
    /// checks nothing.
    pub(crate) fn run_options(
        &self,
        shader: &Shader,
        progress: &Progress,
    ) -> Result<RunOptions, RunError> {
        let mut options = self.run.clone();
        if let Some(gpu) = &self.device {
            let wave_size = gpu.device(progress).map_err(RunError::Device)?.wave_size;
            options = RunOptions {
                wave_size,
                checks: false,
                record: options.record,
                ..Default::default()
            };
        }
        Ok(RunOptions {
            wave_size: shader.wave_size(self.wave_size, options.wave_size)?,
            ..options
        })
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
pub fn repeating_threads(execution: &Execution, most: usize) -> usize {
    let races = execution.findings.iter().any(|finding| finding.code == Code::DataRace);
    if races { 1 } else { most }
}

//! Debug information can change a program, so both builds run, and the plain one decides.

use std::sync::Arc;

use trace_format::{Backend, Code, Dispatch, Ending, Execution, Finding, LaneMask, RunOptions};
use wavedbg_debugger::is_close;
use wavedbg_emulator::Control;
use wavedbg_frontend::Job;
use wavedbg_spirv::{Module, borrow_lines};
use wavedbg_vulkan::{DeviceError, Gpu};

use crate::RunError;
use crate::backend::{Executed, execute_on, repeating_threads, unobserved};

/// The run that the user sees.
pub struct Shown {
    pub dispatch: Dispatch,
    pub executed: Executed,
    pub notice: Option<String>,
}

/// Runs the debug build, and shows it if the plain one gives the same outputs. If not, it shows the
/// plain build with the lines of the other.
pub fn run_builds(
    device: Option<&Gpu>,
    job: &Job,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Shown, RunError> {
    let show = |dispatch: &Dispatch, executed, notice: Option<&str>| {
        Ok(Shown { dispatch: dispatch.clone(), executed, notice: notice.map(str::to_owned) })
    };
    let Some(debug) = &job.debug else {
        return show(&job.dispatch, execute_on(device, &job.dispatch, options, control)?, None);
    };
    let instead = |why: &dyn std::fmt::Display| {
        let dispatch = with_lines(&job.dispatch, debug)?;
        let executed = execute_on(device, &dispatch, options, control)?;
        let notice = format!("the plain build is shown, since with the debug build {why}");
        show(&dispatch, executed, Some(&notice))
    };
    let stepped = match execute_on(device, debug, options, control) {
        Err(RunError::Device(crash @ DeviceError::Crashed { .. })) => return instead(&crash),
        Err(error @ (RunError::Module(_) | RunError::Emulator(_))) => return instead(&error),
        result => result?,
    };
    if let Ending::StepLimit | Ending::Interrupted = stepped.outcome.execution.ending {
        return show(debug, stepped, None);
    }
    let threads = repeating_threads(&stepped.outcome.execution, control.threads);
    let unchecked = Control { threads, ..control };
    let plain = execute_on(device, &job.dispatch, &unobserved(options), unchecked)?.outcome;
    let (with, without) = (&stepped.outcome.execution, &plain.execution);
    let difference = match (&with.ending, &without.ending) {
        (_, Ending::Interrupted) => {
            return show(
                debug,
                stepped,
                Some("the run was stopped before the plain build was compared"),
            );
        }
        (Ending::Finished, Ending::Finished) if plain.atomic_order_matters => {
            // Each build may reach its atomics in another order, so only the verdicts must agree.
            let verdicts_differ = job.judge(without).verdict != job.judge(with).verdict;
            verdicts_differ.then(|| first_difference(job, without, with)).flatten()
        }
        (Ending::Finished, Ending::Finished) => first_difference(job, without, with),
        (Ending::Finished, _) => Some("only the build with it runs to its end".to_owned()),
        (_, Ending::Finished) => Some("only the build without it runs to its end".to_owned()),
        _ => None,
    };
    let Some(difference) = difference else { return show(debug, stepped, None) };
    drop((stepped, plain));

    let dispatch = with_lines(&job.dispatch, debug)?;
    let mut executed = execute_on(device, &dispatch, options, control)?;
    let finding = Finding {
        code: Code::DebugBuildDiffers,
        message: match device {
            None => format!("debug information changes the result: {difference}"),
            Some(_) => format!(
                "debug information changes the result, unless it is undefined or racy: {difference}"
            ),
        },
        location: None,
        related: Vec::new(),
        group: [0; 3],
        wave: 0,
        lanes: LaneMask::EMPTY,
        step: None,
        wave_size: options.wave_size,
        count: 1,
    };
    executed.outcome.execution.findings.insert(0, finding);
    Ok(Shown { dispatch, executed, notice: None })
}

/// The plain build, with the lines of the debug build.
fn with_lines(plain: &Dispatch, debug: &Dispatch) -> Result<Dispatch, RunError> {
    let module = borrow_lines(&Module::parse(&plain.module)?, &Module::parse(&debug.module)?);
    Ok(Dispatch { module: Arc::new(module.to_words()), ..plain.clone() })
}

/// The first scalar that is defined in both builds, and differs. A driver may round the floats of
/// each build in its own way.
fn first_difference(job: &Job, plain: &Execution, debug: &Execution) -> Option<String> {
    let is_device = plain.backend != Backend::Emulator;
    plain.outputs.iter().find_map(|(id, output)| {
        let outputs = [output.as_ref()?, debug.outputs.get(id)?.as_ref()?];
        let (a, b) = (outputs[0].contents.as_ref()?, outputs[1].contents.as_ref()?);
        let view = &job.views[id];
        let mut scalars = (a != b).then(|| view.scalars(a.len() as u64))?;
        scalars.find_map(|(offset, scalar)| {
            let (a, b) = (scalar.read(a, offset)?, scalar.read(b, offset)?);
            let bytes = offset as u32..offset as u32 + scalar.bytes();
            let is_same = a == b || (is_device && is_close(scalar, [a, b], 1.0));
            (!is_same && !outputs.iter().any(|output| output.is_undefined(bytes.clone()))).then(
                || {
                    let (name, path) = (&job.dispatch.buffers[id].name, view.path_at(offset));
                    format!(
                        "{name}{path} is {} without it and {} with it",
                        scalar.number(a),
                        scalar.number(b)
                    )
                },
            )
        })
    })
}

//! Debug information can change a program, so both builds run unless they are one program, and the plain
//! one decides.

use std::sync::Arc;

use trace_format::{Backend, Dispatch, Ending, Execution, Finding, RunOptions};
use wavedbg_debugger::is_close;
use wavedbg_emulator::Control;
use wavedbg_findings::DEBUG_BUILD_DIFFERS;
use wavedbg_frontend::{Task, Undefined};
use wavedbg_spirv::{Module, borrow_lines};
use wavedbg_vulkan::DeviceError;

use crate::RunError;
use crate::backend::{Executed, Runner, repeating_threads, unobserved};

/// The run that the user sees.
pub struct Shown {
    pub dispatch: Dispatch,
    pub executed: Executed,
    pub notice: Option<String>,
}

/// Runs the debug build, and shows it if the plain one gives the same outputs. If not, it shows the
/// plain build with the lines of the other.
pub fn run_builds(
    runner: &Runner,
    task: &Task,
    plain: Dispatch,
    options: &RunOptions,
) -> Result<Shown, RunError> {
    let show = |dispatch: &Dispatch, executed, notice: Option<&str>| {
        Ok(Shown { dispatch: dispatch.clone(), executed, notice: notice.map(str::to_owned) })
    };
    let Some(module) = task.debug.clone() else {
        return show(&plain, runner.execute(&plain, options)?, None);
    };
    let (bound, debug) = (&plain, &Dispatch { module, ..plain.clone() });
    let instead = |why: &dyn std::fmt::Display| {
        let dispatch = with_lines(bound, debug)?;
        let executed = runner.execute(&dispatch, options)?;
        let notice = format!("the plain build is shown, since with the debug build {why}");
        show(&dispatch, executed, Some(&notice))
    };
    let stepped = match runner.execute(debug, options) {
        Err(RunError::Device(crash @ DeviceError::Crashed { .. })) => return instead(&crash),
        Err(error @ (RunError::Module(_) | RunError::Emulator(_))) => return instead(&error),
        result => result?,
    };
    if let Ending::StepLimit | Ending::Interrupted = stepped.outcome.execution.ending {
        return show(debug, stepped, None);
    }
    if runner.is_same_program((debug, &stepped), bound, options) {
        return show(debug, stepped, None);
    }
    let threads = repeating_threads(&stepped.outcome.execution.findings, runner.control.threads);
    let unchecked = Control { threads, ..runner.control };
    let plain = runner.execute_with(bound, &unobserved(options), unchecked)?.outcome;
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
            let verdict =
                |execution| task.judge(bound, execution, Undefined::Bits).map(|it| it.verdict);
            let verdicts_differ = verdict(without)? != verdict(with)?;
            verdicts_differ.then(|| first_difference(task, without, with)).flatten()
        }
        (Ending::Finished, Ending::Finished) => first_difference(task, without, with),
        (Ending::Finished, _) => Some("only the build with it runs to its end".to_owned()),
        (_, Ending::Finished) => Some("only the build without it runs to its end".to_owned()),
        _ => None,
    };
    let Some(difference) = difference else { return show(debug, stepped, None) };
    drop((stepped, plain));

    let dispatch = with_lines(bound, debug)?;
    let mut executed = runner.execute(&dispatch, options)?;
    let unless = if runner.backend.is_emulator() { "" } else { ", unless it is undefined or racy" };
    let message = format!("debug information changes the result{unless}: {difference}");
    let severity = wavedbg_findings::severity(DEBUG_BUILD_DIFFERS);
    let finding = Finding::new(DEBUG_BUILD_DIFFERS, severity, message, options.wave_size);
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
fn first_difference(task: &Task, plain: &Execution, debug: &Execution) -> Option<String> {
    let is_device = plain.backend != Backend::Emulator;
    plain.outputs.iter().find_map(|(id, output)| {
        let outputs = [output.as_ref()?, debug.outputs.get(id)?.as_ref()?];
        let (a, b) = (outputs[0].contents.as_ref()?, outputs[1].contents.as_ref()?);
        let view = &task.views[id];
        let mut pairs = (a != b).then(|| view.values(a).zip(view.values(b)))?;
        pairs.find_map(|(own, other)| {
            let (a, b, scalar, offset, bytes) =
                (own.bits, other.bits, own.scalar, own.offset as usize, &own.bytes);
            let is_same =
                a == b || (is_device && (is_close(scalar, [a, b], 1.0) || own.is_next_to(&other)));
            (!is_same && !outputs.iter().any(|output| output.is_undefined(bytes.clone()))).then(
                || {
                    let (name, path) = (&task.dispatch.buffers[id].name, view.path_at(offset));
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

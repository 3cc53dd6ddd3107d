//! What the debugger asks of the emulator: another workgroup, or the last store to an address.
//!
//! Both run the trace's own dispatch again, and believe the new run only if its outputs are the
//! same. Nothing outside the trace is read.

use trace_format::{
    Backend, BufferId, Ending, Execution, Progress, Record, RunOptions, Trace, Writer,
};
use wavedbg_debugger::Host;
use wavedbg_emulator::{Control, Outcome};

use crate::backend::{execute, repeating_threads, unobserved};

/// The debugger's way back into the emulator.
pub struct Rerun;

impl Host for Rerun {
    fn record(
        &self,
        trace: &Trace,
        group: [u32; 3],
        progress: &Progress,
    ) -> Result<Execution, String> {
        // The checks matter only for the steps of the findings in this workgroup.
        let checks = trace.options.checks
            && trace.execution.findings.iter().any(|finding| finding.group == group);
        let options =
            RunOptions { checks, record: Record::Groups(vec![group]), ..trace.options.clone() };
        Ok(run_again(trace, &options, None, progress)?.execution)
    }

    fn last_writer(
        &self,
        trace: &Trace,
        byte: (BufferId, u32),
        progress: &Progress,
    ) -> Result<Option<Writer>, String> {
        Ok(run_again(trace, &unobserved(&trace.options), Some(byte), progress)?.writer)
    }

    fn disassemble(&self, trace: &Trace) -> Result<Vec<String>, String> {
        let module = wavedbg_spirv::Module::parse(&trace.dispatch.module);
        module.map(|module| wavedbg_spirv::disassemble(&module)).map_err(|error| error.to_string())
    }
}

fn run_again(
    trace: &Trace,
    options: &RunOptions,
    watch: Option<(BufferId, u32)>,
    progress: &Progress,
) -> Result<Outcome, String> {
    const ADVICE: &str = "record it from the source, with --record X,Y,Z";
    if let Backend::Vulkan { device, .. } = &trace.execution.backend {
        return Err(format!(
            "this trace is from {device}, and the emulator never adds to a device's; {ADVICE}"
        ));
    }
    if let Some(buffer) =
        trace.dispatch.buffers.values().iter().find(|buffer| buffer.contents.is_none())
    {
        return Err(format!("the input {} was dropped from this trace; {ADVICE}", buffer.name));
    }
    if trace.execution.ending == Ending::Interrupted {
        return Err(format!(
            "the run was interrupted, so a second one cannot be checked against it; {ADVICE}"
        ));
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = repeating_threads(&trace.execution, cores);
    let again = execute(&trace.dispatch, options, Control { threads, progress, watch });
    let again = again.map_err(|error| error.to_string())?;
    if again.maps != trace.maps {
        return Err(format!(
            "this release of wavedbg reads the module differently from the one that wrote the trace; {ADVICE}"
        ));
    }
    if trace.execution.ending == Ending::Finished
        && again.outcome.execution.outputs_hash() != trace.outputs_hash()
    {
        return Err(format!("a second run gives other outputs than the trace holds; {ADVICE}"));
    }
    Ok(again.outcome)
}

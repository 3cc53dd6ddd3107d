//! What the debugger asks of the layers above it: another workgroup, the last store to an address,
//! or a file for its trace.
//!
//! The first two run the trace's own dispatch again, and believe the new run only if its outputs
//! are the same. They read nothing outside the trace.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{
    Backend, BufferId, Ending, Entry, Execution, Group, Record, RunOptions, Trace, TraceWriter,
    Writer,
};
use wavedbg_debugger::{CodeKind, CodeLine, Error, Host, HostError};
use wavedbg_emulator::{Control, Outcome};
use wavedbg_files::{Kind, Readers};
use wavedbg_progress::Progress;
use wavedbg_spirv::Module;

use crate::backend::{execute, repeating_threads, unobserved};
use crate::{Request, Settings, Stored};

/// The debugger's way back into the emulator.
pub struct Rerun;

impl Host for Rerun {
    fn record(
        &self,
        trace: &Trace,
        group: Group,
        progress: &Progress,
    ) -> Result<Execution, HostError> {
        // The checks matter only for the steps of the findings in this workgroup.
        let checks = trace.options.checks
            && trace.execution.findings.iter().any(|finding| finding.group == group);
        let options =
            RunOptions { checks, record: Record::Groups(vec![group]), ..trace.options.clone() };
        Ok(run_again(trace, &options, None, progress)?.execution)
    }

    fn emulate(
        &self,
        captured: &Trace,
        group: Group,
        progress: &Progress,
    ) -> Result<Trace, HostError> {
        let stored = Stored { number: 0, trace: Arc::new(captured.clone()) };
        let mut request = Request::of_stored(PathBuf::new(), &Settings::default(), stored);
        (request.passes[0].run.record, request.opening) = (Record::Groups(vec![group]), Some(0));
        let traces = crate::run(&request, progress).and_then(|mut report| report.take_traces());
        let mut trace = traces.map_err(HostError::failed)?.trace().clone();
        for (own, old) in
            trace.dispatch.buffers.values_mut().iter_mut().zip(captured.dispatch.buffers.values())
        {
            (own.written_by, own.contents) = (old.written_by, old.contents.clone());
        }
        Ok(Trace {
            annotations: captured.annotations.clone(),
            provenance: captured.provenance.clone(),
            ..trace
        })
    }

    fn last_writer(
        &self,
        trace: &Trace,
        byte: (BufferId, u32),
        progress: &Progress,
    ) -> Result<Option<Writer>, HostError> {
        Ok(run_again(trace, &unobserved(&trace.options), Some(byte), progress)?.writer)
    }

    fn disassemble(&self, trace: &Trace) -> Result<Vec<CodeLine>, HostError> {
        let module = Module::parse(&trace.dispatch.module).map_err(HostError::failed)?;
        let kinds = module.instructions().iter().map(|inst| match () {
            () if module.describes_source(inst) => CodeKind::DebugInformation,
            () if inst.is_subgroup_operation() => CodeKind::WaveOp,
            () => CodeKind::Other,
        });
        let lines = wavedbg_spirv::disassemble(&module).into_iter().zip(kinds);
        Ok(lines.map(|(text, kind)| CodeLine { text, kind }).collect())
    }

    fn save(
        &self,
        traces: &mut dyn Iterator<Item = Result<Entry, Error>>,
        opening: u32,
        path: &Path,
    ) -> Result<u64, Error> {
        let mut traces = traces.peekable();
        let readers = match traces.peek() {
            Some(Ok(Entry::Whole(trace))) if trace.dispatch.capture.is_none() => Readers::Usual,
            _ => Readers::Owner,
        };
        let written = wavedbg_files::write_with(path, Kind::Trace, readers, |file| {
            let mut writer = TraceWriter::new(BufWriter::new(file)).map_err(HostError::failed)?;
            // While one is still held, the next shares the buffers that both have, so these are read once.
            let mut _previous = None;
            for entry in traces {
                match entry? {
                    Entry::Whole(trace) => writer.add(_previous.insert(trace)),
                    Entry::Listed(summary) => writer.list(&summary),
                }
                .map_err(HostError::failed)?;
            }
            let (mut file, bytes) = writer.finish(opening).map_err(HostError::failed)?;
            file.flush().map_err(HostError::failed)?;
            Ok(bytes)
        });
        written.map_err(HostError::failed)?
    }
}

fn run_again(
    trace: &Trace,
    options: &RunOptions,
    watch: Option<(BufferId, u32)>,
    progress: &Progress,
) -> Result<Outcome, HostError> {
    if let Backend::Vulkan { device, .. } = &trace.execution.backend {
        return Err(HostError::FromDevice { device: device.clone() });
    }
    if let Some(buffer) =
        trace.dispatch.buffers.values().iter().find(|buffer| buffer.contents.is_none())
    {
        return Err(HostError::InputDropped { buffer: buffer.name.clone() });
    }
    if trace.execution.ending == Ending::Interrupted {
        return Err(HostError::Interrupted);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = repeating_threads(&trace.execution.findings, cores);
    let again = execute(&trace.dispatch, options, Control { threads, progress, watch });
    let again = again.map_err(HostError::failed)?;
    if !wavedbg_spirv::have_same_events(&trace.maps, &again.plan.maps) {
        return Err(HostError::OtherEvents);
    }
    if trace.execution.ending == Ending::Finished
        && again.outcome.execution.outputs_hash() != trace.outputs_hash()
    {
        return Err(HostError::OtherOutputs);
    }
    Ok(again.outcome)
}

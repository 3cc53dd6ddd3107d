//! A dispatch of a trace as something to run again, and whether the new run agrees with the stored one.

use std::path::Path;
use std::sync::Arc;

use trace_format::{
    Backend, Dispatch, Ending, Execution, Expected, Finding, Judgement, Output, RunOptions,
    Severity, Trace, TraceError, TraceFile, Verdict,
};
use wavedbg_debugger::{Comparison, Recording};
use wavedbg_spirv::Plan;

use crate::RunError;

/// One dispatch of a trace.
#[derive(Clone, Debug)]
pub struct Stored {
    pub number: u32,
    pub trace: Arc<Trace>,
}

/// How the outputs of a run compare with the stored ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agreement {
    /// Whether they are the same as far as they must be.
    pub holds: bool,
    /// The first difference that counts, or else the first of any kind: its class, and a sentence.
    pub difference: Option<(&'static str, String)>,
}

impl Stored {
    /// With no number, it is the dispatch at which the file opens.
    pub fn open(path: &Path, number: Option<u32>) -> Result<Self, RunError> {
        let read = || {
            let file = TraceFile::open(path)?;
            Self::of(&file, number.unwrap_or(file.opening()))
        };
        read().map_err(|error| match error {
            TraceError::Read { .. } => error.into(),
            _ => RunError::InJob {
                job: path.to_owned(),
                dispatch: None,
                error: Box::new(error.into()),
            },
        })
    }

    pub fn of(file: &TraceFile, number: u32) -> Result<Self, TraceError> {
        Ok(Self { number, trace: Arc::new(file.trace(number)?) })
    }

    /// Adds the stored outputs to the expectations of a run that finished. `kept` are those of its
    /// findings that are not allowed. An error says why the outputs cannot be compared.
    pub(crate) fn judge(
        &self,
        (dispatch, options, plan): (&Dispatch, &RunOptions, &Plan),
        execution: &Execution,
        kept: &[Finding],
        judgement: &mut Judgement,
    ) -> Result<Agreement, String> {
        let whose = self.whose();
        let outputs = self.outputs(dispatch, options, execution);
        let outputs = outputs.map_err(|why| {
            format!("the outputs are not compared with those of {whose}, since {why}")
        })?;
        let execution = Execution { groups: Vec::new(), prints: Vec::new(), ..execution.clone() };
        let (judged, notices, annotations, provenance) = Default::default();
        let (dispatch, options, maps) = (dispatch.clone(), options.clone(), plan.maps.clone());
        let ours = Trace {
            dispatch,
            options,
            maps,
            execution,
            judgement: judged,
            notices,
            annotations,
            provenance,
        };
        let mut theirs = ours.clone();
        theirs.execution.outputs = outputs.into_iter().collect();
        let [ours, theirs] = [ours, theirs].map(Recording::new);
        let comparison = Comparison::new(&ours, &theirs);
        let shown = comparison.first_forbidden().or(comparison.first());
        let difference = shown.map(|shown| (shown.class_name(), shown.against(&whose)));
        let holds = comparison.first_forbidden().is_none();

        let has_bug = !ours.trace().options.checks
            || kept.iter().any(|finding| finding.severity != Severity::Note);
        let failure = comparison
            .first_forbidden()
            .or(comparison.first_excused_by_finding().filter(|_| has_bug));
        judgement.failures.extend(failure.map(|failure| failure.against(&whose)));
        for (buffer, output) in theirs.trace().execution.outputs.iter() {
            let is_free = judgement.expected.iter().all(|expected| expected.buffer != buffer);
            let contents =
                output.as_ref().and_then(|output| output.contents.clone()).filter(|_| is_free);
            let wrong = comparison.wrong_outputs(buffer).to_vec();
            judgement.expected.extend(contents.map(|contents| Expected {
                buffer,
                contents,
                wrong,
            }));
        }
        judgement.verdict =
            if judgement.failures.is_empty() { Verdict::Pass } else { Verdict::Fail };
        Ok(Agreement { holds, difference })
    }

    fn whose(&self) -> String {
        match (&self.trace.dispatch.capture, &self.trace.execution.backend) {
            (_, Backend::Vulkan { .. }) | (Some(_), _) => "the device".to_owned(),
            (None, Backend::Emulator) => "the trace".to_owned(),
        }
    }

    /// What the stored run left in each buffer that the new one may write. An error is a clause.
    fn outputs(
        &self,
        dispatch: &Dispatch,
        options: &RunOptions,
        execution: &Execution,
    ) -> Result<Vec<Option<Output>>, String> {
        let (trace, old) = (&*self.trace, &self.trace.dispatch);
        let same_contents =
            |(a, b): (&trace_format::Buffer, &trace_format::Buffer)| a.contents == b.contents;
        let is_kept = |binding| dispatch.bindings.contains(binding);
        let has_same_inputs = (old.groups, &old.push_constants)
            == (dispatch.groups, &dispatch.push_constants)
            && old.specialization.iter().all(|constant| dispatch.specialization.contains(constant))
            && old.specialization.len() == dispatch.specialization.len()
            && old.bindings.iter().all(is_kept)
            && old.buffers.values().iter().zip(dispatch.buffers.values()).all(same_contents);
        let size = trace.options.wave_size;
        if trace.execution.ending != Ending::Finished {
            return Err("the dispatch never ended there".to_owned());
        } else if !has_same_inputs {
            return Err("the inputs were changed".to_owned());
        } else if options.wave_size != size {
            return Err(format!("a wave had {size} lanes there"));
        }
        // A captured dispatch that was run again keeps the device's outputs as what it expects.
        let is_run_again = old.capture.is_some() && !trace.is_as_captured();
        let of = |(id, own): (_, &Option<Output>)| {
            let Some(buffer) = old.buffers.get(id).filter(|_| own.is_some()) else {
                return Ok(own.clone());
            };
            let expected =
                trace.judgement.expected.iter().find(|it| it.buffer == id && is_run_again);
            let output = match (expected, &trace.execution.outputs[id]) {
                (Some(expected), _) => {
                    Output { contents: Some(expected.contents.clone()), undefined: Vec::new() }
                }
                (None, Some(_)) if is_run_again => {
                    return Err("the trace no longer has them".to_owned());
                }
                (None, Some(output)) => output.clone(),
                (None, None) => Output {
                    contents: buffer.contents.clone(),
                    undefined: buffer.undefined.clone(),
                },
            };
            let is_whole =
                output.contents.as_ref().is_some_and(|bytes| bytes.len() as u64 == buffer.size);
            is_whole
                .then_some(Some(output))
                .ok_or(format!("`{}` was dropped from the trace", buffer.name))
        };
        execution.outputs.iter().map(of).collect()
    }
}

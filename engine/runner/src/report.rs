//! What a run of a job leaves: the facts of each dispatch, the final buffers, and the traces.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{
    Backend, Ending, Finding, Judgement, Maps, Print, RunOptions, Trace, TraceError, TraceFile,
    TraceWriter, Verdict,
};
use wavedbg_files::{Kind, Readers, WriteError};
use wavedbg_frontend::{Save, Snapshot};
use wavedbg_spirv::Plan;
use wavedbg_vulkan::DeviceTimes;

use crate::{Agreement, Blame, Coverage, RunError, Traces};

/// A run of a job.
#[derive(Debug)]
pub struct Report {
    /// Whether the request came from a job file.
    pub is_job: bool,
    /// That of every dispatch which allows it.
    pub wave_size: u32,
    /// Those that ran. Only the last may be unfinished, and there is at least one.
    pub dispatches: Vec<Ran>,
    pub verdict: Verdict,
    /// The buffers that a dispatch may write, as the run left them, by their number in the job.
    pub outputs: BTreeMap<usize, Snapshot>,
    /// The buffers that are to be written to files.
    pub saves: Vec<(Save, Snapshot)>,
    /// The files that went into the run.
    pub paths: Vec<PathBuf>,
    pub timing: Timing,
    /// Empty on a device.
    pub coverage: Coverage,
    pub(crate) kept: Option<Kept>,
}

/// A dispatch that ran, without its buffers and its steps.
#[derive(Debug)]
pub struct Ran {
    /// Its position in the job.
    pub number: usize,
    /// Its number in the trace that gave its inputs, if one did.
    pub stored_number: Option<u32>,
    /// How its outputs compare with that trace's, or why they were not compared.
    pub agreement: Option<Result<Agreement, String>>,
    /// The path of the main source file.
    pub shader: PathBuf,
    pub compiler: &'static str,
    pub groups: [u32; 3],
    pub draw: Option<trace_format::Draw>,
    pub options: RunOptions,
    pub backend: Backend,
    pub ending: Ending,
    pub findings: Vec<Finding>,
    pub prints: Vec<Print>,
    pub judgement: Judgement,
    pub notices: Vec<String>,
    /// Whether its recording ran out of room.
    pub is_cut: bool,
    /// Who stored the first wrong value, if an expectation failed.
    pub blame: Option<Blame>,
    /// The build that is shown.
    pub(crate) module: Arc<Vec<u32>>,
    pub(crate) plan: Arc<Plan>,
    /// Whether the shader has atomics whose order could show in its outputs.
    pub(crate) atomic_order_matters: bool,
}

/// Wall-clock seconds, summed over the dispatches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Compiling and filling the inputs.
    pub compile: f64,
    /// Running the builds that the traces show.
    pub execute: f64,
    /// The dispatches alone, by a device's clock.
    pub device: DeviceTimes,
}

impl Ran {
    pub fn stage(&self) -> trace_format::ShaderStage {
        self.draw.as_ref().map(trace_format::Draw::stage).unwrap_or_default()
    }

    pub fn maps(&self) -> &Maps {
        &self.plan.maps
    }

    /// The number by which the user knows it.
    pub fn known_as(&self) -> usize {
        self.stored_number.map_or(self.number, |number| number as usize)
    }

    /// The entry point's name in the source.
    pub fn entry(&self) -> &str {
        self.maps().functions.values().first().map_or("", |function| &function.name)
    }
}

impl Report {
    /// The last dispatch that ran, whose ending is the job's.
    pub fn last(&self) -> &Ran {
        self.dispatches.last().expect("a job has a dispatch")
    }

    /// The start of a sentence about one dispatch, where there are several.
    pub fn place(&self, word: &str, number: usize) -> String {
        if self.dispatches.len() > 1 {
            format!("{word} dispatch {number}, ")
        } else {
            String::new()
        }
    }

    /// A sentence for each expectation of a dispatch that failed.
    pub fn failures_of<'r>(&'r self, ran: &'r Ran) -> impl Iterator<Item = String> + 'r {
        let is_last = ran.number == self.last().number;
        let place = if is_last { String::new() } else { self.place("after", ran.number) };
        ran.judgement.failures.iter().map(move |failure| format!("{place}{failure}"))
    }

    pub fn failures(&self) -> Vec<String> {
        self.dispatches.iter().flat_map(|ran| self.failures_of(ran)).collect()
    }

    /// The first dispatch after which an expectation failed.
    pub fn first_failed(&self) -> Option<&Ran> {
        self.dispatches.iter().find(|ran| ran.judgement.verdict == Verdict::Fail)
    }

    /// Each notice once, with the first dispatch that has it, unless all do.
    pub fn notices(&self) -> Vec<String> {
        let (mut counts, mut order) = (BTreeMap::<&str, usize>::new(), Vec::new());
        for (ran, notice) in
            self.dispatches.iter().flat_map(|ran| ran.notices.iter().map(move |it| (ran, it)))
        {
            let count = counts.entry(notice).or_default();
            order.extend((*count == 0).then_some((ran.number, notice)));
            *count += 1;
        }
        let sentence = |(number, notice): (usize, &String)| match counts[notice.as_str()] {
            all if all >= self.dispatches.len() => notice.clone(),
            1 => format!("in dispatch {number}, {notice}"),
            count => format!("in dispatch {number} and {} more, {notice}", count - 1),
        };
        order.into_iter().map(sentence).collect()
    }

    /// What an output should hold, as far as the expectations say.
    pub(crate) fn expected(&self, output: &Snapshot) -> Option<&Arc<Vec<u8>>> {
        let mut all = self.dispatches[output.dispatch].judgement.expected.iter();
        all.find(|expected| expected.buffer == output.buffer).map(|expected| &expected.contents)
    }

    /// The traces, for the debugger. The request must have asked for them.
    pub fn take_traces(&mut self) -> Result<Traces, RunError> {
        Ok(match self.kept.take().expect("the request asked for traces") {
            Kept::One(trace) => Traces::one(*trace),
            Kept::File(file) => {
                let file = TraceFile::new(file)?;
                let opening = file.opening();
                Traces::of(file, opening)?
            }
        })
    }

    /// Writes the traces to a file, and returns its size in bytes. The request must have asked for them.
    pub fn save_traces(&mut self, path: &Path) -> Result<u64, RunError> {
        let kept = self.kept.as_mut().expect("the request asked for traces");
        let is_captured = matches!(kept, Kept::One(trace) if trace.dispatch.capture.is_some());
        let readers = if is_captured { Readers::Owner } else { Readers::Usual };
        let write = |out: &mut File| match kept {
            Kept::One(trace) => {
                let mut writer = TraceWriter::new(BufWriter::new(out))?;
                writer.add(trace)?;
                Ok::<_, TraceError>(writer.finish(0)?.1)
            }
            Kept::File(file) => Ok(file.rewind().and_then(|()| io::copy(file, out))?),
        };
        wavedbg_files::write_with(path, Kind::Trace, readers, write)?.map_err(|error| match error {
            TraceError::Io(cause) => WriteError::System { path: path.to_owned(), cause }.into(),
            error => error.into(),
        })
    }
}

/// The traces of a run.
#[derive(Debug)]
pub(crate) enum Kept {
    One(Box<Trace>),
    /// A file without a name, which goes when it is closed.
    File(File),
}

/// Takes the traces of a run one by one. Those of a job go to a file, so that few are in memory.
pub(crate) enum Keeper {
    One(Option<Box<Trace>>),
    File(Box<TraceWriter<BufWriter<File>>>),
}

impl Keeper {
    pub fn new(dispatches: usize) -> Result<Self, RunError> {
        if dispatches == 1 {
            return Ok(Self::One(None));
        }
        let file = tempfile::tempfile().map_err(|cause| Self::failed(cause.into()))?;
        Ok(Self::File(Box::new(TraceWriter::new(BufWriter::new(file)).map_err(Self::failed)?)))
    }

    pub fn add(&mut self, trace: Trace) -> Result<(), RunError> {
        match self {
            Self::One(only) => *only = Some(Box::new(trace)),
            Self::File(writer) => writer.add(&trace).map_err(Self::failed)?,
        }
        Ok(())
    }

    pub fn finish(self, opening: u32) -> Result<Option<Kept>, RunError> {
        match self {
            Self::One(only) => Ok(only.map(Kept::One)),
            Self::File(writer) => {
                let (file, _) = writer.finish(opening).map_err(Self::failed)?;
                let file =
                    file.into_inner().map_err(|error| Self::failed(error.into_error().into()))?;
                Ok(Some(Kept::File(file)))
            }
        }
    }

    fn failed(error: TraceError) -> RunError {
        match error {
            TraceError::Io(cause) => RunError::Temporary { folder: std::env::temp_dir(), cause },
            error => error.into(),
        }
    }
}

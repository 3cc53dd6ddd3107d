//! An open file, from which one dispatch at a time is read, as far as it is whole.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::Path;

use super::blobs::BlobCache;
use super::chunk::{self, COST_OF_STRUCTURE, Container};
use super::records::{self, Closing, Results, Run};
use super::wire::Context;
use super::{FORMAT_VERSION, TraceError, steps, v1, validate};
use crate::{Annotations, Dispatch, Execution, GroupLog, Maps, Provenance, Summary, Trace};

/// The most bytes that are read from a pipe, which must all be kept in memory.
const MAX_PIPED_BYTES: u64 = 16 << 30;

/// A `.wavetrace` file. Opening it reads only the list of its dispatches.
pub struct TraceFile {
    container: Container,
    blobs: BlobCache,
    summaries: Vec<Option<Summary>>,
    opening: u32,
    /// What is wrong with the list.
    damage: Vec<String>,
}

impl TraceFile {
    /// Opens a file, which stays open until this is dropped.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let open = || {
            let mut file = File::open(path)?;
            if file.metadata()?.is_file() {
                return Self::new(file);
            }
            let mut bytes = Vec::new();
            (&mut file).take(chunk::FILE_HEADER as u64).read_to_end(&mut bytes)?;
            chunk::version(&bytes)?;
            file.take(MAX_PIPED_BYTES).read_to_end(&mut bytes)?;
            Self::new(Cursor::new(bytes))
        };
        open().map_err(|error| match error {
            TraceError::Io(cause) => TraceError::Read { path: path.to_owned(), cause },
            error => error,
        })
    }

    /// Opens the contents of a file.
    pub fn new(source: impl Read + Seek + Send + 'static) -> Result<Self, TraceError> {
        let (container, blobs) = (Container::new(Box::new(source))?, BlobCache::default());
        let mut context = Context { reader: container.reader(), blobs: &blobs, lost: 0 };
        let (summaries, opening) = if container.version == 1 {
            (vec![Some(v1::summary(container.reader())?)], 0)
        } else {
            let closing: Option<Closing> = context.record(records::FILE, 0)?;
            if closing.is_none() && context.reader.damage.is_empty() {
                context.reader.damage.push("its closing record is lost".to_owned());
            }
            // A file has a chunk for each of its dispatches, which bounds what it may claim.
            let most = container.keys(records::RUN).chain(container.keys(records::SUMMARY)).count();
            let listed = container.keys(records::SUMMARY).map(|key| key[0].saturating_add(1)).max();
            let count = closing.as_ref().map_or(listed.unwrap_or(0), |closing| closing.dispatches);
            let summaries =
                (0..count.min(most as u32)).map(|number| context.record(records::SUMMARY, number));
            let summaries: Vec<_> = summaries.collect::<Result<_, _>>()?;
            let opening = closing
                .map(|closing| closing.opening)
                .filter(|&at| (at as usize) < summaries.len());
            let opening = opening.or(held(&summaries).next()).unwrap_or(0);
            (summaries, opening)
        };
        if summaries.is_empty() {
            return Err(context.reader.missing("its first dispatch"));
        } else if summaries.contains(&None) {
            context.reader.damage.push("a part of its list of dispatches is lost".to_owned());
        }
        let damage = context.reader.damage;
        Ok(Self { container, blobs, summaries, opening, damage })
    }

    /// The version of the format that it was written in.
    pub fn version(&self) -> u32 {
        self.container.version
    }

    /// Each dispatch in brief, in the order in which they ran; none where that is lost. There is at least one.
    pub fn dispatches(&self) -> &[Option<Summary>] {
        &self.summaries
    }

    /// The numbers of the dispatches that it does more than list.
    pub fn held(&self) -> impl Iterator<Item = u32> {
        held(&self.summaries)
    }

    /// The dispatch at which it was saved.
    pub fn opening(&self) -> u32 {
        self.opening
    }

    /// A sentence for each fault of the file that shows without reading a dispatch.
    pub fn damage(&self) -> &[String] {
        &self.damage
    }

    /// What a user added to one dispatch, without reading the rest of it. What is lost is left out.
    pub fn annotations(&self, number: u32) -> Result<Annotations, TraceError> {
        if self.container.version == 1 {
            return Ok(self.trace(number)?.annotations);
        }
        let mut context = Context { reader: self.container.reader(), blobs: &self.blobs, lost: 0 };
        Ok(context.record(records::NOTES, number)?.unwrap_or_default())
    }

    /// Reads one dispatch. One that is damaged opens as far as it is whole, and
    /// [`Provenance::damage`] says what is missing.
    pub fn trace(&self, number: u32) -> Result<Trace, TraceError> {
        let Some(summary) = self.summaries.get(number as usize) else {
            return Err(TraceError::NoDispatch { number, count: self.summaries.len() });
        };
        if let Some(reason) = summary.as_ref().and_then(|summary| summary.left_out.clone()) {
            return Err(TraceError::NotCaptured { number, reason });
        }
        let mut reader = self.container.reader();
        reader.damage.clone_from(&self.damage);
        let mut trace = match self.container.version {
            1 => v1::read(reader)?,
            _ => read(Context { reader, blobs: &self.blobs, lost: 0 }, number)?,
        };
        trace.provenance.older_version = Some(self.version()).filter(|&it| it < FORMAT_VERSION);
        validate::validate(&trace)?;
        Ok(trace)
    }
}

fn held(summaries: &[Option<Summary>]) -> impl Iterator<Item = u32> {
    let is_held =
        |summary: &Option<Summary>| summary.as_ref().is_none_or(|it| it.left_out.is_none());
    (0..).zip(summaries).filter(move |(_, summary)| is_held(summary)).map(|(number, _)| number)
}

fn read(mut context: Context<'_>, number: u32) -> Result<Trace, TraceError> {
    let run: Option<Run> = context.record(records::RUN, number)?;
    let Run { dispatch, maps, options, backend, ending } =
        run.ok_or_else(|| context.reader.missing("its program"))?;
    let maps = context.program_blob(maps, COST_OF_STRUCTURE)?;
    let maps = context.decode(&maps)?;
    let outlines = context.record(records::GROUPS, number)?;
    let outlines = context.reader.or_lost(outlines, "the recorded events");
    let results = context.record(records::RESULTS, number)?;
    let results = context.reader.or_lost(results, "the buffers and findings");
    let annotations = context.record(records::NOTES, number)?;
    let annotations = context.reader.or_lost(annotations, "the notes");
    let groups = steps::read(&mut context.reader, outlines, records::wave_name(number))?;
    let parts = Parts { dispatch, maps, options, backend, ending, results, annotations, groups };
    Ok(parts.assemble(context.reader.damage, context.lost))
}

/// What the chunks of one dispatch hold.
pub struct Parts {
    pub dispatch: Dispatch,
    pub maps: Maps,
    pub options: crate::RunOptions,
    pub backend: crate::Backend,
    pub ending: crate::Ending,
    pub results: Results,
    pub annotations: Annotations,
    pub groups: Vec<GroupLog>,
}

impl Parts {
    /// `lost` is the number of buffers whose contents are lost.
    pub fn assemble(self, found: Vec<String>, lost: usize) -> Trace {
        let Self { dispatch, maps, options, backend, ending, results, annotations, groups } = self;
        let Results { mut outputs, outputs_hash, judgement, findings, prints, notices, mut damage } =
            results;
        if outputs.is_empty() {
            outputs = dispatch.buffers.iter().map(|_| None).collect();
        }
        damage.extend(found);
        damage
            .extend((lost > 0).then(|| format!("the contents of {lost} of its buffers are lost")));
        let complete = outputs.values().iter().flatten().all(|output| output.contents.is_some());
        Trace {
            dispatch,
            options,
            maps,
            execution: Execution { backend, ending, outputs, findings, prints, groups },
            judgement,
            notices,
            annotations,
            provenance: Provenance {
                damage,
                older_version: None,
                outputs_hash: outputs_hash.filter(|_| !complete),
            },
        }
    }
}

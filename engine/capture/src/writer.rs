//! Appends the dispatches to the file in the order of their numbers, each as soon as it can.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::mpsc::Receiver;

use trace_format::{BufferId, Summary, Trace, TraceError, TraceWriter};
use wavedbg_files::{Kind, WriteError};

const OVER_BUDGET: &str = "its data does not fit in what is left of --budget";

/// A connection, with a place in a buffer or image of its device.
type Place = (Option<u32>, (u64, u64));

/// A dispatch of which nothing more will come.
pub struct Finished {
    pub number: u32,
    pub summary: Summary,
    pub trace: Option<Trace>,
    /// Where the first buffers of the trace lie.
    pub places: Vec<Place>,
}

/// What the file holds.
#[derive(Debug, Default)]
pub struct Written {
    pub dispatches: u32,
    pub captured: u32,
    pub bytes: u64,
    /// Why chosen dispatches were not captured, each reason with their numbers.
    pub obstacles: BTreeMap<String, Vec<u32>>,
    /// The captured dispatches that began and never ended.
    pub unfinished: Vec<u32>,
    /// Why the file ends early.
    pub failure: Option<WriteError>,
}

struct Appender {
    file: TraceWriter<BufWriter<File>>,
    budget: u64,
    opening: Option<u32>,
    /// What the latest dispatches left in each place, while no dispatch between them is missing.
    outputs: HashMap<Place, (blake3::Hash, (u32, BufferId))>,
}

pub fn write(entries: Receiver<Finished>, path: &Path, budget: u64) -> Written {
    let mut written = Written::default();
    let system = |error| {
        let cause = match error {
            TraceError::Io(cause) => cause,
            other => std::io::Error::other(other),
        };
        WriteError::System { path: path.to_owned(), cause }
    };
    let mut entries = in_order(entries, budget).peekable();
    let mut write_all = || {
        if entries.peek().is_none() {
            return Ok(());
        }
        let file = BufWriter::new(wavedbg_files::begin_private(path, Kind::Trace)?);
        let file = TraceWriter::new(file).map_err(system)?;
        let mut appender = Appender { file, budget, opening: None, outputs: HashMap::new() };
        entries.try_for_each(|entry| appender.append(entry, &mut written)).map_err(system)?;
        written.bytes = appender.file.finish(appender.opening.unwrap_or(0)).map_err(system)?.1;
        Ok(())
    };
    let failure = write_all().err();
    Written { failure, ..written }
}

/// Those that wait for an earlier dispatch keep at most `budget` bytes in memory.
fn in_order(entries: Receiver<Finished>, budget: u64) -> impl Iterator<Item = Finished> {
    let size = |entry: &Finished| -> u64 {
        let buffers = entry.trace.iter().flat_map(|trace| trace.dispatch.buffers.values());
        buffers.map(|buffer| buffer.size).sum()
    };
    let (mut waiting, mut held, mut next) = (BTreeMap::new(), 0, 0);
    std::iter::from_fn(move || {
        while !waiting.contains_key(&next) {
            let mut entry = entries.recv().ok()?;
            if entry.number != next && held + size(&entry) > budget && entry.trace.take().is_some()
            {
                entry.summary.left_out = Some(OVER_BUDGET.to_owned());
            }
            held += size(&entry);
            waiting.insert(entry.number, entry);
        }
        let entry = waiting.remove(&next)?;
        (held, next) = (held - size(&entry), next + 1);
        Some(entry)
    })
}

impl Appender {
    fn append(&mut self, entry: Finished, written: &mut Written) -> Result<(), TraceError> {
        let Finished { number, mut summary, trace, places } = entry;
        if let Some(mut trace) = trace {
            self.link(number, &mut trace, &places);
            let whole = Summary { uses_waves: summary.uses_waves, ..trace.summary() };
            let added =
                self.file.has_room(&trace, self.budget).then(|| self.file.add_as(&trace, &whole));
            summary.left_out = match added {
                Some(Ok(())) => None,
                Some(Err(TraceError::Invalid(why) | TraceError::TooLarge(why))) => Some(why),
                Some(Err(error)) => return Err(error),
                None => Some(OVER_BUDGET.to_owned()),
            };
        }
        match &summary.left_out {
            None => {
                written.captured += 1;
                self.opening.get_or_insert(number);
                written.unfinished.extend((!summary.finished).then_some(number));
            }
            Some(reason) => {
                self.file.list(&summary)?;
                self.outputs.clear();
                if !reason.is_empty() {
                    written.obstacles.entry(reason.clone()).or_default().push(number);
                }
            }
        }
        written.dispatches += 1;
        Ok(())
    }

    /// Lets `origin` follow a value into the dispatch that left it in this very place.
    fn link(&mut self, number: u32, trace: &mut Trace, places: &[Place]) {
        let buffers = trace.dispatch.buffers.values_mut().iter_mut();
        for ((buffer, place), (id, output)) in
            buffers.zip(places).zip(trace.execution.outputs.iter())
        {
            if let Some(((hash, writer), input)) =
                self.outputs.get(place).zip(buffer.contents.as_ref())
            {
                buffer.written_by = (*hash == blake3::hash(input)).then_some(*writer);
            }
            if let Some(bytes) = output.as_ref().and_then(|output| output.contents.as_ref()) {
                self.outputs.insert(*place, (blake3::hash(bytes), (number, id)));
            }
        }
    }
}

//! Traces become chunks, the most needed first, so that a cut file loses the least.

use std::io::Write;
use std::sync::Arc;

use super::blobs::{BlobStore, Need};
use super::chunk::{COST_OF_STRUCTURE, Tag, Writer};
use super::records::{self, Closing, Results, Run};
use super::steps::{self, Outline};
use super::wire::{Wire, encode};
use super::{TraceError, validate};
use crate::{Summary, Trace};

/// Writes a file, one dispatch after the other. What was added opens even if the file is never
/// finished.
pub struct TraceWriter<W> {
    file: Writer<W>,
    blobs: BlobStore,
    dispatches: u32,
}

impl<W: Write> TraceWriter<W> {
    /// Begins a file.
    pub fn new(out: W) -> Result<Self, TraceError> {
        Ok(Self { file: Writer::new(out)?, blobs: BlobStore::default(), dispatches: 0 })
    }

    /// Appends a dispatch. One that would not open again is refused.
    pub fn add(&mut self, trace: &Trace) -> Result<(), TraceError> {
        self.add_as(trace, &trace.summary())
    }

    /// The same with a summary that knows more than the trace's maps tell.
    pub fn add_as(&mut self, trace: &Trace, summary: &Summary) -> Result<(), TraceError> {
        validate::validate(trace)?;
        let execution = &trace.execution;
        let maps = Arc::new(encode(&trace.maps, &mut self.blobs));
        // A reader decodes the maps, and copies the module and the two lists of sources.
        let sources = trace.dispatch.sources.values().iter().chain(trace.maps.files.values());
        let copies =
            sources.map(|file| file.text.len()).sum::<usize>() + 4 * trace.dispatch.module.len();
        self.file.cost += maps.len() as u64 * COST_OF_STRUCTURE + copies as u64;
        let run = Run {
            dispatch: trace.dispatch.clone(),
            maps: self.blobs.name(&maps, Need::Program),
            options: trace.options.clone(),
            backend: execution.backend.clone(),
            ending: execution.ending.clone(),
        };
        let results = Results {
            outputs: execution.outputs.clone(),
            outputs_hash: trace.provenance.outputs_hash,
            judgement: trace.judgement.clone(),
            findings: execution.findings.clone(),
            prints: execution.prints.clone(),
            notices: trace.notices.clone(),
            damage: trace.provenance.damage.clone(),
        };
        self.record(records::RUN, &run)?;
        self.blobs.flush(&mut self.file, Need::Program)?;
        self.record(records::SUMMARY, summary)?;
        self.record(
            records::GROUPS,
            &execution.groups.iter().map(Outline::of).collect::<Vec<_>>(),
        )?;
        self.record(records::RESULTS, &results)?;
        self.record(records::NOTES, &trace.annotations)?;
        steps::write(&mut self.file, &execution.groups, records::wave_name(self.dispatches))?;
        self.blobs.flush(&mut self.file, Need::Data)?;
        self.dispatches += 1;
        Ok(self.file.settle()?)
    }

    /// Appends a dispatch of which there is only a summary, with [`Summary::left_out`].
    pub fn list(&mut self, summary: &Summary) -> Result<(), TraceError> {
        self.record(records::SUMMARY, summary)?;
        self.dispatches += 1;
        Ok(self.file.settle()?)
    }

    /// Whether the file stays within `limit` bytes with the buffers of a trace, even if they do not
    /// compress. What it holds already costs nothing.
    pub fn has_room(&self, trace: &Trace, limit: u64) -> bool {
        let inputs = trace.dispatch.buffers.values().iter().map(|buffer| &buffer.contents);
        let outputs = trace.execution.outputs.values().iter().flatten().map(|it| &it.contents);
        let all: Vec<&[u8]> = inputs.chain(outputs).flatten().map(|bytes| &bytes[..]).collect();
        let fits = |bytes: usize| self.file.size() + bytes as u64 <= limit;
        fits(all.iter().map(|bytes| bytes.len()).sum()) || fits(self.blobs.new_bytes(&all))
    }

    /// Ends the file, which is to open at the dispatch `opening`. Returns it, with its size in bytes.
    pub fn finish(mut self, opening: u32) -> Result<(W, u64), TraceError> {
        let closing = Closing { dispatches: std::mem::take(&mut self.dispatches), opening };
        self.record(records::FILE, &closing)?;
        Ok(self.file.finish()?)
    }

    fn record(&mut self, tag: Tag, record: &impl Wire) -> Result<(), TraceError> {
        let bytes = encode(record, &mut self.blobs);
        self.file.add(tag, [self.dispatches, 0, 0], &bytes, COST_OF_STRUCTURE)
    }
}

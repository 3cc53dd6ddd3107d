//! What a trace needs in order to travel: a smaller size, and an account of what it lost.

use crate::{Trace, WaveLog};

/// What a trace lost on its way from the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// A sentence for each part of its file that was cut off or corrupt.
    pub damage: Vec<String>,
    /// The format version of its file, if that is not the newest.
    pub older_version: Option<u32>,
    /// The hash of the outputs, once the trace no longer holds them all.
    pub(crate) outputs_hash: Option<[u8; 32]>,
}

/// Which contents of a buffer are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    /// Those before the dispatch.
    Input,
    /// Those after it.
    Output,
    /// Those that it should leave.
    Expected,
}

impl Trace {
    /// The BLAKE3 hash of the outputs as the run left them, by which a second run can be told to be
    /// the same. It outlives [`Self::drop_buffers`].
    pub fn outputs_hash(&self) -> Option<[u8; 32]> {
        self.provenance.outputs_hash.or_else(|| self.execution.outputs_hash())
    }

    /// Drops the contents of buffers that hold more than `limit` bytes, and returns which, each
    /// with the name of its buffer.
    pub fn drop_buffers(&mut self, limit: usize) -> Vec<(Contents, String)> {
        let hash = self.outputs_hash();
        let mut dropped = Vec::new();
        let outputs = self.execution.outputs.values_mut();
        for (buffer, output) in self.dispatch.buffers.values_mut().iter_mut().zip(outputs) {
            if buffer.contents.take_if(|bytes| bytes.len() > limit).is_some() {
                dropped.push((Contents::Input, buffer.name.clone()));
            }
            let contents = output.as_mut().map(|output| &mut output.contents);
            if contents.and_then(|bytes| bytes.take_if(|bytes| bytes.len() > limit)).is_some() {
                dropped.push((Contents::Output, buffer.name.clone()));
                self.provenance.outputs_hash = hash;
            }
        }
        for expected in &mut self.judgement.expected {
            if expected.contents.len() > limit {
                expected.contents = Default::default();
                dropped.push((
                    Contents::Expected,
                    self.dispatch.buffers[expected.buffer].name.clone(),
                ));
            }
        }
        dropped
    }

    /// The number of recorded steps, in all waves.
    pub fn steps(&self) -> usize {
        let waves = self.execution.groups.iter().flat_map(|group| &group.waves);
        waves.map(|wave| &wave.log).map(WaveLog::len).sum()
    }
}

impl crate::Execution {
    /// The BLAKE3 hash of the outputs, unless some were dropped.
    pub fn outputs_hash(&self) -> Option<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        for output in self.outputs.values().iter().flatten() {
            let bytes = output.contents.as_ref()?;
            hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        }
        Some(hasher.finalize().into())
    }
}

//! What a job's buffers hold between two dispatches.

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_format::{Buffer, BufferId, Dispatch, Execution, Output};

use super::Job;
use crate::View;

/// The buffers of one run of a job.
#[derive(Clone)]
pub struct Resources<'j> {
    job: &'j Job,
    buffers: BTreeMap<usize, Buffer>,
    /// The latest contents of each that a dispatch may write.
    outputs: BTreeMap<usize, Snapshot>,
}

/// A buffer as a dispatch left it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub name: String,
    /// As that dispatch's shader sees it.
    pub view: View,
    /// It has all its bytes.
    pub output: Output,
    pub dispatch: usize,
    /// Its id in that dispatch.
    pub buffer: BufferId,
}

impl Snapshot {
    pub fn bytes(&self) -> &[u8] {
        self.output.contents.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl<'j> Resources<'j> {
    pub fn new(job: &'j Job) -> Self {
        Self { job, buffers: BTreeMap::new(), outputs: BTreeMap::new() }
    }

    /// The next dispatch, with what the earlier ones left.
    pub fn bind(&self, number: usize) -> Dispatch {
        let mut dispatch = self.job.tasks[number].dispatch.clone();
        for (id, link) in self.job.links[number].iter() {
            if let Some(link) = link.filter(|link| !link.is_filled) {
                let (left, buffer) = (&self.buffers[&link.resource], &mut dispatch.buffers[id]);
                (buffer.contents, buffer.written_by) = (left.contents.clone(), left.written_by);
                buffer.undefined.clone_from(&left.undefined);
            }
        }
        dispatch
    }

    /// Takes over what a run of that dispatch left. An output that equals its input shares its
    /// bytes from now on, so that they are held and hashed once.
    pub fn keep(&mut self, number: usize, dispatch: &Dispatch, execution: &mut Execution) {
        for (id, link) in self.job.links[number].iter() {
            let Some(link) = link else { continue };
            let mut buffer = dispatch.buffers[id].clone();
            if let Some(output) = &mut execution.outputs[id] {
                if output.contents == buffer.contents {
                    output.contents.clone_from(&buffer.contents);
                }
                (buffer.contents, buffer.undefined) =
                    (output.contents.clone(), output.undefined.clone());
                buffer.written_by = Some((number as u32, id));
                self.outputs.insert(link.resource, self.snapshot(number, dispatch, execution, id));
            } else if link.is_filled && self.outputs.contains_key(&link.resource) {
                self.outputs.insert(link.resource, self.snapshot(number, dispatch, execution, id));
            }
            self.buffers.insert(link.resource, buffer);
        }
    }

    /// Any buffer of a dispatch that has run.
    pub fn snapshot(
        &self,
        number: usize,
        dispatch: &Dispatch,
        execution: &Execution,
        id: BufferId,
    ) -> Snapshot {
        let buffer = &dispatch.buffers[id];
        let output = execution.outputs[id].clone().unwrap_or_else(|| {
            let mut bytes = buffer.contents.as_deref().cloned().unwrap_or_default();
            bytes.resize(buffer.size as usize, 0);
            Output { contents: Some(Arc::new(bytes)), undefined: buffer.undefined.clone() }
        });
        let view = self.job.tasks[number].views[id].clone();
        Snapshot { name: buffer.name.clone(), view, output, dispatch: number, buffer: id }
    }

    /// Each buffer that a dispatch so far may have written.
    pub fn outputs(&self) -> &BTreeMap<usize, Snapshot> {
        &self.outputs
    }

    /// Whether a dispatch of the same job at another wave size could run on this one's buffers.
    pub fn fits(&self, other: &Self, number: usize) -> bool {
        let [a, b] = [self, other].map(|it| &it.job.tasks[number].dispatch);
        let sizes = |dispatch: &Dispatch| -> Vec<u64> {
            dispatch.buffers.values().iter().map(|it| it.size).collect()
        };
        a.bindings == b.bindings && sizes(a) == sizes(b)
    }
}

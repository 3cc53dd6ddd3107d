//! Who stored the first wrong value, found by running again with a watch on its address.

use trace_format::{BufferId, Ending, Space, Trace};
use wavedbg_emulator::Control;

use crate::RunError;
use crate::backend::{execute, unobserved};

/// The first wrong value of a run, and its last store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blame {
    /// The value, as the debugger names it; none if no variable of the shader reaches it.
    pub expression: Option<String>,
    /// None if no thread stored to it.
    pub store: Option<Store>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub group: [u32; 3],
    /// The thread's position in the whole dispatch.
    pub thread: [u32; 3],
    /// The file's name and the line.
    pub place: Option<(String, u32)>,
}

pub fn blame(trace: &Trace, control: Control<'_>) -> Result<Option<Blame>, RunError> {
    let mut wrong = trace.judgement.expected.iter();
    let Some((buffer, offset)) =
        wrong.find_map(|expected| Some((expected.buffer, *expected.wrong.first()?)))
    else {
        return Ok(None);
    };
    let watching = Control { watch: Some((buffer, offset)), ..control };
    let outcome = execute(&trace.dispatch, &unobserved(&trace.options), watching)?.outcome;
    if outcome.execution.ending != Ending::Finished {
        return Ok(None);
    }
    let store = outcome.writer.map(|writer| {
        let ([x, y, z], index) = (trace.maps.group_size, writer.thread);
        let local = [index % x, index / x % y, index / (x * y)];
        let along = |axis: usize| {
            writer.group[axis].wrapping_mul([x, y, z][axis]).wrapping_add(local[axis])
        };
        let place = writer.location.map(|at| (trace.maps.files[at.file].name.clone(), at.line));
        Store { group: writer.group, thread: std::array::from_fn(along), place }
    });
    Ok(Some(Blame { expression: expression(trace, buffer, offset), store }))
}

fn expression(trace: &Trace, buffer: BufferId, offset: u32) -> Option<String> {
    trace.maps.memories.values().iter().find_map(|memory| {
        let Space::Buffer { set, binding, arrayed } = memory.space else { return None };
        let element =
            trace.dispatch.bound(set, binding).iter().position(|&bound| bound == buffer)?;
        let (path, _) = trace.maps.types.path_at(memory.ty, offset.into())?;
        let index = if arrayed { format!("[{element}]") } else { String::new() };
        Some(format!("{}{index}{path}", memory.name).trim_start_matches('.').to_owned())
    })
}

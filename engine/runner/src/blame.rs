//! Who stored the first wrong value, found by running again with a watch on its address.

use trace_format::{AllocationId, Dispatch, Ending, Group, Judgement, MemoryTable, RunOptions};
use wavedbg_emulator::Control;

use crate::RunError;
use crate::backend::{Runner, unobserved};

/// The first wrong value of a run, and its last store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blame {
    /// The value, as the debugger names it; none if no variable of the shader reaches it.
    pub expression: Option<String>,
    /// None if no thread stored to it.
    pub store: Option<Store>,
    /// Whether an earlier dispatch may have stored to it.
    pub is_carried: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub group: Group,
    /// The thread's position in the whole dispatch.
    pub thread: [u32; 3],
    /// The same, in a fragment shader.
    pub fragment: Option<trace_format::Fragment>,
    /// The file's name and the line.
    pub place: Option<(String, u32)>,
}

pub fn blame(
    runner: &Runner,
    (dispatch, options): (&Dispatch, &RunOptions),
    judgement: &Judgement,
) -> Result<Option<Blame>, RunError> {
    let mut wrong = judgement.expected.iter();
    let Some((buffer, offset)) =
        wrong.find_map(|expected| Some((expected.buffer, *expected.wrong.first()?)))
    else {
        return Ok(None);
    };
    let watching = Control { watch: Some((buffer, offset)), ..runner.control };
    let executed = runner.execute_with(dispatch, &unobserved(options), watching)?;
    let (maps, outcome) = (&executed.plan.maps, executed.outcome);
    if outcome.execution.ending != Ending::Finished {
        return Ok(None);
    }
    let store = outcome.writer.map(|writer| {
        let thread = writer.group.thread(writer.thread, maps.group_size);
        let place = writer.location.map(|at| (maps.files[at.file].name.clone(), at.line));
        let has_pixels = dispatch.stage() == trace_format::ShaderStage::Fragment;
        let fragment = has_pixels.then(|| trace_format::Fragment::of(writer.group, writer.thread));
        Store { group: writer.group, thread, fragment, place }
    });
    let is_carried = dispatch.buffers[buffer].written_by.is_some();
    let scalar =
        MemoryTable::new(dispatch, maps).scalar_at(maps, AllocationId::Buffer(buffer), offset);
    Ok(Some(Blame { expression: scalar.map(|scalar| scalar.expression), store, is_carried }))
}

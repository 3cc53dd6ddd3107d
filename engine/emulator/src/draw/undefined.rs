//! A triangle with an undefined index or position may cover any pixel.

use trace_format::{
    AllocationId, DEPTH_SLOT, Dispatch, Execution, Finding, INDEX_SLOT, OUTPUT_SET, RunOptions,
    overlaps,
};
use wavedbg_findings::{UNDEFINED_INPUT, severity};

/// The finding for the first index of a draw that an earlier dispatch left undefined.
pub fn index(dispatch: &Dispatch, options: &RunOptions) -> Option<Finding> {
    let (draw, view) =
        (dispatch.draw.as_ref()?, dispatch.views(INDEX_SLOT.0, INDEX_SLOT.1).next()?);
    let AllocationId::Buffer(id) = view.allocation else { return None };
    let buffer = Some(&dispatch.buffers[id]).filter(|it| !it.undefined.is_empty())?;
    let mut drawn = draw.first_vertex..draw.first_vertex + draw.vertex_count;
    let at = drawn
        .find(|at| overlaps(&buffer.undefined, view.offset + 4 * at..view.offset + 4 * at + 4))?;
    let message = format!(
        "an earlier dispatch left index {at} in `{}` undefined, and that value chooses a vertex",
        buffer.name
    );
    let finding =
        Finding::new(UNDEFINED_INPUT, severity(UNDEFINED_INPUT), message, options.wave_size);
    Some(Finding { subject: Some(buffer.name.clone()), ..finding })
}

/// Makes all of each target undefined, and of the depth image.
pub fn spoil_targets(dispatch: &Dispatch, execution: &mut Execution) {
    let slots = dispatch.bindings.iter().map(|slot| (slot.set, slot.binding));
    let targets = slots.filter(|&slot| slot.0 == OUTPUT_SET || slot == DEPTH_SLOT);
    for view in targets.flat_map(|(set, binding)| dispatch.views(set, binding)) {
        let AllocationId::Buffer(id) = view.allocation else { continue };
        let Some(output) = &mut execution.outputs[id] else { continue };
        let (mut all, ranges) = (view.bytes(), &mut output.undefined);
        let first = ranges.partition_point(|range| range.end < all.start);
        let end = ranges.partition_point(|range| range.start <= all.end);
        for range in ranges.drain(first..end) {
            all = range.start.min(all.start)..range.end.max(all.end);
        }
        ranges.insert(first, all);
    }
}

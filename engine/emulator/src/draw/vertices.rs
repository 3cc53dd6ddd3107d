//! The vertex stage of a draw, and the outputs that it leaves for the fragment stage.

use std::ops::Range;
use std::sync::Arc;

use spirv::BuiltIn;
use trace_format::{
    Binding, Buffer, BufferId, BufferView, Dispatch, Ending, Execution, Group, LaneMask, Location,
    MAX_BUFFER_BYTES, OUTPUT_SET, Output, Record, RunOptions, Schedule, TableId, overlaps,
};
use wavedbg_spirv::{Link, Plan, Port};

use crate::{Control, EmulatorError, Outcome};

/// The outputs of all vertices, one instance after the other.
#[derive(Default)]
pub struct Vertices {
    outputs: Vec<Values>,
}

/// One output of all vertices.
pub struct Values {
    port: Port,
    bytes: Arc<Vec<u8>>,
    undefined: Vec<Range<u32>>,
}

impl Values {
    pub fn count(&self) -> u32 {
        self.port.count
    }

    fn offset(&self, vertex: u32, scalar: u32) -> u32 {
        (vertex * self.port.count + scalar) * 4
    }

    #[inline]
    pub fn word(&self, vertex: u32, scalar: u32) -> u32 {
        let word = self.bytes.as_chunks().0.get(self.offset(vertex, scalar) as usize / 4);
        word.map_or(0, |&word| u32::from_le_bytes(word))
    }

    #[inline]
    pub fn float(&self, vertex: u32, scalar: u32) -> f32 {
        f32::from_bits(self.word(vertex, scalar))
    }

    pub fn is_undefined(&self, vertex: u32, scalar: u32) -> bool {
        let start = self.offset(vertex, scalar);
        overlaps(&self.undefined, start..start + 4)
    }
}

impl Vertices {
    pub fn built_in(&self, which: BuiltIn) -> Option<&Values> {
        self.outputs.iter().find(|it| it.port.link == Link::BuiltIn(which))
    }

    /// Whether it is undefined where a vertex lies, or whether it is clipped or culled.
    pub fn is_place_undefined(&self, vertex: u32) -> bool {
        let places = [BuiltIn::Position, BuiltIn::ClipDistance, BuiltIn::CullDistance];
        let mut outputs = places.into_iter().filter_map(|which| self.built_in(which));
        outputs.any(|it| {
            !it.undefined.is_empty() && (0..it.count()).any(|at| it.is_undefined(vertex, at))
        })
    }

    /// The output, and the scalar of it, that a scalar of a fragment shader's input comes from.
    pub fn source(&self, input: &Port, scalar: u32) -> Option<(&Values, u32)> {
        self.outputs.iter().find_map(|it| Some((it, it.port.scalar_for(input, scalar)?)))
    }
}

/// What the vertex stage gave.
pub struct Shaded {
    pub vertices: Vertices,
    /// Its run, in the terms of the whole draw.
    pub first: Outcome,
    /// The draw with the buffers as the stage left them, if it changed any.
    pub left: Option<Dispatch>,
}

/// `fragment` is the plan of the draw itself.
pub fn shade(
    dispatch: &Dispatch,
    fragment: &Plan,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Shaded, EmulatorError> {
    let mut alone = dispatch.vertex_stage().expect("the draw has a fragment stage");
    let plan = Plan::new(&alone)?;
    if plan.ports.output(BuiltIn::Position).is_none() {
        return Err(EmulatorError::Draw("the vertex shader gives no position".to_owned()));
    }
    let draw = alone.draw.as_ref().expect("it is a draw");
    let count = u64::from(draw.vertex_count) * u64::from(draw.instance_count);
    for (binding, port) in (0..).zip(&plan.ports.outputs) {
        let (name, size) = (port.name.clone(), count * u64::from(port.count) * 4);
        if size > MAX_BUFFER_BYTES {
            return Err(EmulatorError::BufferSize(name));
        }
        let contents = Some(Arc::default());
        let buffer = Buffer { name, size, contents, writable: true, ..Buffer::default() };
        let views = vec![BufferView::whole(alone.buffers.push(buffer))];
        alone.bindings.push(Binding { set: OUTPUT_SET, binding, views, samplers: Vec::new() });
    }
    let options = RunOptions {
        record: Record::Groups(Vec::new()),
        schedule: Schedule { fill: Default::default(), ..options.schedule },
        ..options.clone()
    };
    let mut first = crate::run(&alone, &plan, &options, control)?;
    let mut outputs = first.execution.outputs.values().to_vec();
    let own = outputs.split_off(dispatch.buffers.len()).into_iter().flatten();
    let values = |(port, Output { contents, undefined }): (&Port, Output)| Values {
        port: port.clone(),
        bytes: contents.unwrap_or_default(),
        undefined,
    };
    let vertices = Vertices { outputs: plan.ports.outputs.iter().zip(own).map(values).collect() };
    let mut left = None;
    for (index, output) in outputs.iter().enumerate() {
        let (id, Some(output)) = (BufferId::from_index(index), output) else { continue };
        let before = &dispatch.buffers[id];
        let given = before.contents.as_deref().map_or(&[][..], Vec::as_slice);
        let is_kept = output.contents.as_ref().is_none_or(|now| {
            now.strip_prefix(given).is_some_and(|rest| rest.iter().fold(0, |a, b| a | b) == 0)
        });
        if !is_kept || output.undefined != before.undefined {
            let buffer = &mut left.get_or_insert_with(|| dispatch.clone()).buffers[id];
            (buffer.contents, buffer.undefined) =
                (output.contents.clone(), output.undefined.clone());
        }
    }
    first.execution.outputs = outputs.into_iter().collect();
    first.reached = None;
    adopt(&mut first.execution, &plan, fragment);
    // Its thread is none of a tile.
    first.writer = None;
    Ok(Shaded { vertices, first, left })
}

/// Puts what the vertex stage reports into the files of the fragment stage. No wave of a tile has it.
fn adopt(execution: &mut Execution, vertex: &Plan, fragment: &Plan) {
    let moved = |at: Location| {
        let own = vertex.maps.files.get(at.file)?;
        let (file, _) = fragment.maps.files.iter().find(|(_, file)| *file == own)?;
        Some(Location { file, ..at })
    };
    for finding in &mut execution.findings {
        finding.message.insert_str(0, "in the vertex shader, ");
        finding.location = finding.location.and_then(moved);
        finding.related.retain_mut(|it| moved(it.location).map(|at| it.location = at).is_some());
        finding.stack.iter_mut().for_each(|it| it.location = it.location.and_then(moved));
        (finding.group, finding.wave, finding.lanes) = (Group::FIRST, 0, LaneMask::EMPTY);
        (finding.step, finding.other) = (None, None);
    }
    execution.prints.iter_mut().for_each(|print| print.location = print.location.and_then(moved));
    if let Ending::Unsupported { reason, location } = &mut execution.ending {
        reason.insert_str(0, "in the vertex shader, ");
        *location = location.and_then(moved);
    }
}

//! Draws: the vertex shader runs first, as a dispatch of its own, and the triangles that it places
//! become batches of quads for the fragment shader.
//!
//! A batch is to the machine what a workgroup is. Its [`Group`] is its tile, with the number of its
//! first wave in that tile as Z; [`Job::place`] gives what a trace calls it. Tiles share no pixel, so
//! they run in any order, and the batches of one tile run in the order of their triangles.

mod batches;
mod clip;
mod feed;
mod raster;
mod triangles;
mod undefined;
mod vertices;

use trace_format::{
    Dispatch, Draw, Ending, Fill, Fragment, Group, Record, RunOptions, ShaderStage,
};
use wavedbg_spirv::Plan;

pub use batches::Batch;
pub use feed::Feeder;
use triangles::Triangles;
use vertices::{Shaded, Vertices};

use crate::job::Job;
use crate::{Control, EmulatorError, Outcome};

/// All that the CPU threads of a draw share.
pub struct Drawing<'a> {
    dispatch: &'a Dispatch,
    draw: &'a Draw,
    plan: &'a Plan,
    fill: Fill,
    wave_size: usize,
    /// Both are empty where a vertex shader runs alone.
    vertices: Vertices,
    triangles: Triangles,
}

/// Runs the vertex stage, and hands the draw to `shade`, which runs the dispatch's own module.
pub fn run(
    job: Job<'_>,
    shade: impl FnOnce(&Job<'_>) -> Outcome,
) -> Result<Outcome, EmulatorError> {
    let Job { dispatch, plan, options, control, .. } = job;
    dispatch.check_draw().map_err(EmulatorError::Draw)?;
    if dispatch.stage() == ShaderStage::Vertex {
        let drawing = Drawing::new(dispatch, plan, options, Vertices::default())?;
        return Ok(shade(&Job { drawing: Some(&drawing), ..job }));
    }
    let Shaded { vertices, mut first, left } = vertices::shade(dispatch, plan, options, control)?;
    if first.execution.ending != Ending::Finished {
        return Ok(first);
    }
    let dispatch = left.as_ref().unwrap_or(dispatch);
    let drawing = Drawing::new(dispatch, plan, options, vertices)?;
    let job = Job::new(job.programs, dispatch, plan, options, control)?;
    let mut outcome = shade(&Job { drawing: Some(&drawing), ..job });
    outcome.execution.findings.splice(..0, first.execution.findings);
    let index = undefined::index(dispatch, options);
    if drawing.triangles.has_undefined || index.is_some() {
        undefined::spoil_targets(dispatch, &mut outcome.execution);
    }
    outcome.execution.findings.splice(..0, index.filter(|_| options.checks));
    first.execution.prints.append(&mut outcome.execution.prints);
    outcome.execution.prints = first.execution.prints;
    outcome.dropped_prints += first.dropped_prints;
    outcome.atomic_order_matters |= first.atomic_order_matters;
    outcome.writer = outcome.writer.or(first.writer);
    Ok(outcome)
}

/// The first tile in which a draw runs its fragment shader; none if it covers no pixel.
pub fn first_tile(
    dispatch: &Dispatch,
    options: &RunOptions,
    control: Control<'_>,
) -> Result<Option<Group>, EmulatorError> {
    dispatch.check_draw().map_err(EmulatorError::Draw)?;
    let plan = Plan::new(dispatch)?;
    let options =
        RunOptions { checks: false, record: Record::Groups(Vec::new()), ..options.clone() };
    let Shaded { vertices, first, .. } = vertices::shade(dispatch, &plan, &options, control)?;
    if first.execution.ending != Ending::Finished {
        return Ok(None);
    }
    let drawing = Drawing::new(dispatch, &plan, &options, vertices)?;
    let count = dispatch.groups.into_iter().map(u64::from).product();
    let mut tiles = (0..count).map(|index| Group::at_index(index, dispatch.groups));
    Ok(tiles.find(|&tile| !drawing.batches(tile).is_empty()))
}

impl<'a> Drawing<'a> {
    fn new(
        dispatch: &'a Dispatch,
        plan: &'a Plan,
        options: &RunOptions,
        vertices: Vertices,
    ) -> Result<Self, EmulatorError> {
        let draw = dispatch.draw.as_ref().expect("only a draw has a drawing");
        let triangles = match draw.vertex {
            Some(_) => Triangles::new(draw, &vertices)?,
            None => Triangles::default(),
        };
        let (fill, wave_size) = (options.schedule.fill, options.wave_size as usize);
        Ok(Self { dispatch, draw, plan, fill, wave_size, vertices, triangles })
    }

    pub fn has_pixels(&self) -> bool {
        self.draw.vertex.is_some()
    }
}

impl Job<'_> {
    /// The group and the wave of a trace, for a wave of a group that the machine runs.
    pub fn place(&self, group: Group, wave: usize) -> (Group, u32) {
        match group.coordinates() {
            [x, y, first] if self.has_pixels() => {
                (Group::Workgroup([x, y, 0]), first + wave as u32)
            }
            _ => (group, wave as u32),
        }
    }

    pub fn has_pixels(&self) -> bool {
        self.drawing.is_some_and(Drawing::has_pixels)
    }

    /// The index of the thread in a slot. For a draw this rasterizes the tile again, which is slow.
    pub fn thread(&self, group: Group, slot: usize) -> u32 {
        let Some(drawing) = self.drawing.filter(|it| it.has_pixels()) else {
            return self.threads[slot];
        };
        let batches = drawing.batches(self.place(group, 0).0);
        let batch = batches.iter().find(|batch| batch.group == group);
        batch.map_or(0, |batch| drawing.thread(batch, slot))
    }

    /// Such as `thread 3` or `pixel 3,4`. It is as slow as [`Self::thread`].
    pub fn thread_name(&self, group: Group, slot: usize) -> String {
        match self.thread(group, slot) {
            thread if self.has_pixels() => Fragment::of(self.place(group, 0).0, thread).to_string(),
            thread => format!("thread {thread}"),
        }
    }
}

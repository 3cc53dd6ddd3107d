//! A job: dispatches that run one after the other, over buffers that live across them. A shader by
//! itself is a job of one dispatch.

mod builder;
mod images;
mod pointers;
mod resources;
mod wiring;

use std::path::PathBuf;

use trace_format::{BufferId, Table};

pub use builder::JobBuilder;
pub use resources::{Resources, Snapshot};

use crate::error::Result;
use crate::task::Draft;
use crate::{Assignment, Builds, Given, Save, Shader, Task, inputs};

/// Compiled dispatches, ready to run any number of times.
#[derive(Debug, Default)]
pub struct Job {
    /// There is at least one.
    pub tasks: Vec<Task>,
    /// The files that it was made from.
    pub paths: Vec<PathBuf>,
    /// For each task and each of its buffers; none for one that is the task's alone.
    links: Vec<Table<BufferId, Option<Link>>>,
}

/// A buffer of one dispatch, as one of the job's.
#[derive(Clone, Copy, Debug)]
struct Link {
    resource: usize,
    /// Whether it starts with the task's own contents, and not with what earlier dispatches left.
    is_filled: bool,
}

impl Job {
    /// Compiles one shader and fills its inputs, with `$wave` standing for `wave_size`.
    pub fn of_shader(
        shader: &Shader,
        given: &Given,
        wave_size: u32,
        builds: Builds,
    ) -> Result<Self> {
        let Given {
            groups, buffers, samplers, mut uniforms, expectations, tolerance, saves, ..
        } = given.at_size(wave_size);
        let program = shader.program(wave_size, builds, &mut uniforms)?;
        let mut paths = data_files(buffers.iter().chain(&expectations));
        let mut draft = Draft::new(shader, &program, groups, &mut paths)?;
        buffers.iter().try_for_each(|given| inputs::apply_buffer(&mut draft.inputs, given))?;
        samplers.iter().try_for_each(|given| draft.inputs.apply_sampler(given))?;
        uniforms.iter().try_for_each(|given| draft.set(given))?;
        for given in &expectations {
            let expectation = inputs::expectation(&mut draft.inputs, given, tolerance)?;
            draft.expectations.push(expectation);
        }
        let mut saved = Vec::<Save>::new();
        for given in &saves {
            let buffer = draft.inputs.buffer_named(crate::images::Part::split(&given.name).0)?;
            saved.push(Save::new(buffer, given, saved.iter(), &program.paths)?);
        }
        let mut task = Task { saves: saved, ..draft.finish()? };
        task.settle_draw()?;
        let link = |resource| Some(Link { resource, is_filled: true });
        let links = vec![(0..task.dispatch.buffers.len()).map(link).collect()];
        Ok(Self { tasks: vec![task], paths, links })
    }

    /// Adds the dispatch of another job. For the name of each of its buffers that is one of this job's,
    /// `link` gives which, and whether it starts with its own contents.
    pub fn append(&mut self, other: Self, link: impl Fn(&str) -> Option<(usize, bool)>) {
        for task in other.tasks {
            let links = task.dispatch.buffers.values().iter().map(|buffer| link(&buffer.name));
            let links =
                links.map(|it| it.map(|(resource, is_filled)| Link { resource, is_filled }));
            self.links.push(links.collect());
            self.tasks.push(task);
        }
        self.paths.extend(other.paths);
    }

    /// Which of the job's buffers this buffer of a dispatch is.
    pub fn resource(&self, dispatch: usize, buffer: BufferId) -> Option<usize> {
        self.links[dispatch][buffer].map(|link| link.resource)
    }

    /// Whether this buffer of a dispatch holds what earlier ones left.
    pub fn is_carried(&self, dispatch: usize, buffer: BufferId) -> bool {
        self.links[dispatch][buffer].is_some_and(|link| !link.is_filled)
    }

    /// The smallest usual magnitude of the floats that go into it.
    pub fn input_magnitude(&self) -> Option<f64> {
        let of_task = |task: &Task| crate::judge::input_magnitude(&task.dispatch, &task.views);
        self.tasks.iter().filter_map(of_task).reduce(f64::min)
    }
}

/// The files that `@FILE` names.
fn data_files<'a>(given: impl Iterator<Item = &'a Assignment>) -> Vec<PathBuf> {
    given.filter_map(|given| crate::images::file_of(&given.value).map(PathBuf::from)).collect()
}

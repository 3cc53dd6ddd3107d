//! The dispatches of a job file become one job: each name stands for one buffer in all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use trace_format::BufferId;

use super::pointers::{Addressed, Pointers};
use super::wiring::{Start, Use, Wiring};
use super::{Job, Link, data_files};
use crate::error::{FrontendError, Result};
use crate::images::{self, ImageComparison, Part};
use crate::inputs::{self, Data, zeros_notice};
use crate::judge::Comparison;
use crate::task::Draft;
use crate::text::suggestion;
use crate::{Assignment, Builds, Given, Save, Shader, Tolerance, View};

/// A job in the making.
pub struct JobBuilder {
    /// What holds for every dispatch. Its buffers, expectations and saves have the job's names.
    common: Given,
    job: Job,
    /// For each task.
    uses: Vec<Vec<Use>>,
    /// The expectations and saves of single dispatches.
    wishes: Vec<Wish>,
    names: Names,
    addressed: Addressed,
    sources: Vec<PathBuf>,
}

/// The names that `set`, `sampler` and `bind` give, each with its key. A compiler drops what an entry point does
/// not use, so a dispatch may lack a name, as long as another has it.
#[derive(Default)]
struct Names {
    /// Each with whether a dispatch has it.
    given: BTreeMap<(&'static str, String), bool>,
    /// Those that the dispatches have instead.
    known: BTreeSet<(&'static str, String)>,
}

impl Names {
    /// Takes the result of applying a name to one dispatch.
    fn tried(&mut self, key: &'static str, name: &str, result: Result<()>) -> Result<()> {
        let is_taken = self.given.entry((key, name.to_owned())).or_default();
        match result {
            Err(FrontendError::UnknownName { known, .. }) => {
                self.known.extend(known.into_iter().map(|name| (key, name)));
            }
            result => *is_taken = result.map(|()| true)?,
        }
        Ok(())
    }
}

/// What is wanted of a buffer after a dispatch.
struct Wish {
    task: usize,
    buffer: BufferId,
    given: Assignment,
    /// None for a save.
    tolerance: Option<Tolerance>,
}

impl JobBuilder {
    /// `$wave` in `common` stands for `wave_size`, apart from that in its uniforms.
    pub fn new(common: &Given, wave_size: u32) -> Self {
        let common = Given { uniforms: common.uniforms.clone(), ..common.at_size(wave_size) };
        let paths = data_files(common.buffers.iter().chain(&common.expectations));
        let (uses, wishes, names, addressed, sources) = Default::default();
        Self {
            common,
            job: Job { paths, ..Job::default() },
            uses,
            wishes,
            names,
            addressed,
            sources,
        }
    }

    /// Compiles the next dispatch. Of two values for one name, its own wins over the common one.
    pub fn add(
        &mut self,
        shader: &Shader,
        own: &Given,
        wave_size: u32,
        builds: Builds,
    ) -> Result<()> {
        let own = own.at_size(wave_size);
        let is_own = |name: &str| own.uniforms.iter().any(|given| given.name == name);
        let common = self.common.uniforms.iter().filter(|given| !is_own(&given.name));
        let mut uniforms: Vec<_> = common.map(|given| given.at_size(wave_size)).collect();
        uniforms.extend_from_slice(&own.uniforms);
        let all = uniforms.clone();

        let program = shader.program(wave_size, builds, &mut uniforms)?;
        let paths = &mut self.job.paths;
        paths.extend(data_files(own.buffers.iter().chain(&own.expectations)));
        let mut draft = Draft::new(shader, &program, own.groups, paths)?;
        // What a test file expects holds for its own inputs, and not for those of a job.
        if shader.source.options.pipeline.is_none() {
            draft.expectations.clear();
        }
        for given in &all {
            let result = if uniforms.contains(given) { draft.set(given) } else { Ok(()) };
            self.names.tried("set", &given.name, result)?;
        }
        for given in &own.samplers {
            self.names.tried("sampler", &given.name, draft.inputs.apply_sampler(given))?;
        }
        let mut wiring = Wiring::new(&draft.inputs, &self.common.buffers)?;
        let mut pointers = Pointers::new(&draft.inputs, &self.common.buffers);
        for given in self.common.binds.iter().chain(&own.binds) {
            let is_pointer = pointers.bind(&draft.inputs, given);
            let result = if is_pointer { Ok(()) } else { wiring.bind(&draft.inputs, given) };
            self.names.tried("bind", &given.name, result)?;
        }
        let (pointed, bound): (Vec<_>, Vec<_>) = (own.buffers.iter().cloned())
            .partition(|given| pointers.named(&draft.inputs, &given.name).is_some());
        let mut uses = wiring.apply(&mut draft.inputs, &self.common.buffers, &bound)?;
        let pointers =
            pointers.apply(&mut draft.inputs, &mut self.addressed, &pointed, &mut uses)?;

        let expectations = own.expectations.iter().map(|given| (given, Some(own.tolerance)));
        for (given, tolerance) in expectations.chain(own.saves.iter().map(|given| (given, None))) {
            let buffer = match pointers.named(&draft.inputs, &given.name) {
                Some(pointer) => draft.inputs.pointed_to(&pointer),
                None => wiring
                    .descriptor(&draft.inputs, Part::split(&given.name).0)
                    .map(|(slot, element)| draft.inputs.at(slot, element))?,
            };
            let Some(buffer) = buffer else {
                return Err(FrontendError::input(&given.name, "it is none of the job's buffers"));
            };
            self.wishes.push(Wish {
                task: self.uses.len(),
                buffer,
                given: given.clone(),
                tolerance,
            });
        }
        let mut task = draft.finish()?;
        for using in &uses {
            // A buffer that the entry point only declares needs no copy, and has no new writer.
            task.dispatch.buffers[using.buffer].writable &= using.is_used;
        }
        self.sources.extend_from_slice(&program.paths);
        self.job.links.push(task.dispatch.buffers.iter().map(|_| None).collect());
        self.job.tasks.push(task);
        self.uses.push(uses);
        Ok(())
    }

    /// The job, of which only the first `count` dispatches are to run. What is expected of a buffer
    /// that a later one writes is left out.
    pub fn finish(mut self, count: usize) -> Result<Job> {
        let mut resources = BTreeMap::<&str, Vec<(usize, &Use)>>::new();
        let (all, mut order) = (std::mem::take(&mut self.uses), Vec::new());
        for (task, using) in
            (0..).zip(&all).flat_map(|(task, uses)| uses.iter().map(move |it| (task, it)))
        {
            let uses = resources.entry(&using.name).or_default();
            order.extend(uses.is_empty().then_some(&*using.name));
            uses.push((task, using));
        }
        self.check_names(&resources)?;
        let common = std::mem::take(&mut self.common);
        let expectations = common.expectations.iter().map(|given| (given, Some(common.tolerance)));
        for (given, tolerance) in expectations.chain(common.saves.iter().map(|given| (given, None)))
        {
            let uses = resources[Part::split(&given.name).0].iter();
            let uses: Vec<_> =
                uses.filter(|(task, _)| tolerance.is_some() || *task < count).collect();
            let changes = |(task, using): &&&(usize, &Use)| {
                self.job.tasks[*task].dispatch.buffers[using.buffer].writable
                    || using.start == Start::Refill
            };
            let Some((task, using)) = uses.iter().rfind(changes).or(uses.first()) else {
                return Err(FrontendError::input(
                    &given.name,
                    "only later dispatches have this buffer",
                ));
            };
            self.wishes.push(Wish {
                task: *task,
                buffer: using.buffer,
                given: given.clone(),
                tolerance,
            });
        }
        let mut expected = Vec::new();
        for wish in &self.wishes {
            let view = &self.job.tasks[wish.task].views[wish.buffer];
            let read =
                |_| inputs::read(&wish.given.value, view, &format!("expect {}", wish.given.name));
            let is_image = all[wish.task].iter().any(|using| {
                let mut declared = common.buffers.iter().filter(|given| given.is_image);
                using.buffer == wish.buffer && declared.any(|given| given.name == using.name)
            });
            expected.push(
                wish.tolerance.filter(|_| !is_image && !view.is_image()).map(read).transpose()?,
            );
        }
        for (resource, name) in order.into_iter().enumerate() {
            let declared = common.buffers.iter().find(|given| given.name == name);
            self.link(resource, &resources[name], declared, &expected)?;
        }
        self.grant_wishes(expected)?;
        self.job.tasks.truncate(count);
        self.job.tasks.iter_mut().try_for_each(crate::Task::settle_draw)?;
        Ok(self.job)
    }

    /// Refuses a name that no dispatch has, since it is most likely a typing mistake.
    fn check_names(&self, resources: &BTreeMap<&str, Vec<(usize, &Use)>>) -> Result<()> {
        let unknown = |key: &str, name: &str, problem: &str, known: Vec<&str>| {
            Err(FrontendError::input(
                format!("{key} {name}"),
                format!("{problem}{}", suggestion(name, &known)),
            ))
        };
        let Given { buffers, expectations, saves, .. } = &self.common;
        if let Some(((key, name), _)) = self.names.given.iter().find(|(_, is_taken)| !**is_taken) {
            let known = self.names.known.iter().filter(|known| known.0 == *key);
            return unknown(
                key,
                name,
                "no dispatch has this name",
                known.map(|known| &*known.1).collect(),
            );
        }
        let is_real = |name: &&str| {
            buffers.iter().any(|given| given.name == *name)
                || resources[name].iter().any(|(_, it)| !it.is_bound || it.start == Start::Refill)
        };
        if let Some(name) = resources.keys().copied().find(|name| !is_real(name)) {
            let known = buffers
                .iter()
                .map(|given| &*given.name)
                .chain(resources.keys().copied().filter(is_real));
            return unknown(
                "bind to",
                name,
                "[buffers] has no such buffer, and [images] no such image",
                known.collect(),
            );
        }
        for (key, all) in [("buffer", buffers), ("expect", expectations), ("save", saves)] {
            if let Some(given) =
                all.iter().find(|given| !resources.contains_key(Part::split(&given.name).0))
            {
                return unknown(
                    key,
                    &given.name,
                    "no dispatch uses this buffer",
                    resources.keys().copied().collect(),
                );
            }
        }
        Ok(())
    }

    /// Gives one of the job's buffers its first contents, and its size in each dispatch.
    fn link(
        &mut self,
        resource: usize,
        uses: &[(usize, &Use)],
        declared: Option<&Assignment>,
        expected: &[Option<Data>],
    ) -> Result<()> {
        let tasks = &mut self.job.tasks;
        let buffer_of =
            |&(task, using): &(usize, &Use)| &tasks[task].dispatch.buffers[using.buffer];
        let name = &uses[0].1.name;
        let (patched, uses): (Vec<_>, Vec<_>) =
            uses.iter().copied().partition(|(_, it)| it.start == Start::Patched);
        if !patched.is_empty()
            && uses.iter().any(|it| buffer_of(it).writable || it.1.start == Start::Refill)
        {
            let problem = "`set` names a member of this buffer, and a dispatch changes it; do only one of the two";
            return Err(FrontendError::input(format!("buffer {name}"), problem));
        }
        let Some(&(first_task, first)) = uses.first() else { return Ok(()) };
        let used = uses.iter().find(|(_, using)| using.is_used);
        let view = &used.map_or(first, |(_, using)| using).view;
        let mut view = view.clone();
        view.wanted = super::images::wanted(name, &uses)?;
        let most = |axis: usize| uses.iter().map(|(_, it)| it.threads[axis]).max().unwrap_or(1);
        let (view, threads) = (&view, if used.is_some() { [0, 1, 2].map(most) } else { [1; 3] });
        let is_of_it = |wish: &Wish| {
            uses.iter().any(|(task, it)| (*task, it.buffer) == (wish.task, wish.buffer))
        };
        let data = match (first.start, declared, view.wanted.filter(|_| view.is_image())) {
            (Start::Refill, ..) | (Start::Directives, None, _) => None,
            (_, Some(given), _) => {
                Some(inputs::contents(given, view, threads, &format!("{} {name}", given.noun()))?)
            }
            (_, None, Some(wanted)) => {
                let wishes = self.wishes.iter().filter(|it| is_of_it(it) && it.tolerance.is_some());
                let mut shapes =
                    wishes.filter_map(|it| images::shape_of_file(&it.given.value, &wanted));
                let image = shapes.next().unwrap_or(wanted.covering(threads));
                image
                    .check()
                    .map_err(|problem| FrontendError::input(format!("image {name}"), problem))?;
                if let Some((task, _)) = used {
                    tasks[*task].notices.push(images::zeros_notice(name, &image, "[images]"));
                }
                Some(Data {
                    size: image.bytes(),
                    contents: Vec::new(),
                    covered: 0,
                    image: Some(image),
                })
            }
            (_, None, None) => {
                let wished = self.wishes.iter().zip(expected).filter(|(wish, _)| is_of_it(wish));
                let sizes = wished.filter_map(|(_, data)| Some(data.as_ref()?.size));
                let size = uses.iter().map(|it| buffer_of(it).size).chain(sizes).max().unwrap_or(0);
                let notice =
                    used.map(|(task, _)| (*task, zeros_notice(name, view, size, "[buffers]")));
                notice.into_iter().for_each(|(task, notice)| tasks[task].notices.push(notice));
                Some(Data { size, contents: Vec::new(), covered: 0, image: None })
            }
        };
        if let Some(Data { size, contents, image, .. }) = data {
            if let Some(image) = image {
                tasks[first_task].views[first.buffer] = View::of_image(image);
            }
            let buffer = &mut tasks[first_task].dispatch.buffers[first.buffer];
            (buffer.size, buffer.contents) = (size, Some(Arc::new(contents)));
        }
        let (mut size, mut image) = (0, None);
        for (index, (task, using)) in uses.into_iter().enumerate() {
            let buffer = &mut tasks[task].dispatch.buffers[using.buffer];
            let is_filled = index == 0 || using.start == Start::Refill;
            match is_filled {
                true => size = buffer.size,
                false => (buffer.size, buffer.contents) = (size, None),
            }
            if is_filled {
                image = tasks[task].views[using.buffer].image;
            }
            image.map_or(Ok(()), |image| super::images::bind(&mut tasks[task], using, image))?;
            self.job.links[task][using.buffer] = Some(Link { resource, is_filled });
        }
        Ok(())
    }

    /// `expected` has the values for each wish that is no save.
    fn grant_wishes(&mut self, expected: Vec<Option<Data>>) -> Result<()> {
        for (Wish { task, buffer, given, tolerance }, data) in self.wishes.iter().zip(expected) {
            let tasks = &mut self.job.tasks;
            let (view, size) =
                (tasks[*task].views[*buffer].clone(), tasks[*task].dispatch.buffers[*buffer].size);
            let place =
                format!("{} {}", if tolerance.is_some() { "expect" } else { "save" }, given.name);
            if let (Some(view), Some(tolerance)) =
                (Part::split(&given.name).1.view(&view, &place)?, tolerance)
            {
                let comparison =
                    ImageComparison::new(&place, *buffer, view, &given.value, *tolerance)?;
                tasks[*task].expectations.push(Box::new(comparison));
            } else if let (Some(data), Some(tolerance)) = (data, tolerance) {
                let comparison = Comparison::new(&place, (*buffer, size), view, data, *tolerance)?;
                tasks[*task].expectations.push(Box::new(comparison));
            } else {
                let earlier = tasks.iter().flat_map(|task| &task.saves);
                let save = Save::new((*buffer, view), given, earlier, &self.sources)?;
                tasks[*task].saves.push(save);
            }
        }
        Ok(())
    }
}

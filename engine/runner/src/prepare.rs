//! A request becomes a job: its shaders are opened once, and compiled for a wave size.

use trace_format::{Group, Record, RunOptions, WAVE_SIZES};
use wavedbg_frontend::{FrontendError, Job, JobBuilder, Shader};
use wavedbg_progress::Progress;
use wavedbg_testfiles::TestFile;

use crate::request::Pass;
use crate::{Request, RunError};

/// A job with the options of each of its dispatches.
#[derive(Debug)]
pub struct Prepared {
    pub job: Job,
    pub options: Vec<RunOptions>,
    /// That of every dispatch which allows it.
    pub wave_size: u32,
}

/// The shaders of a request. Dispatches that are compiled alike share one.
pub struct Shaders {
    shaders: Vec<Shader>,
    /// For each dispatch, the position of its shader.
    positions: Vec<usize>,
}

impl Request {
    /// Names the dispatch of a job file in which an error happened.
    pub(crate) fn in_dispatch<E: Into<RunError>>(&self, number: usize) -> impl Fn(E) -> RunError {
        move |error| match self.is_job() {
            true => RunError::InJob {
                job: self.path.clone(),
                dispatch: Some(number),
                error: Box::new(error.into()),
            },
            false => error.into(),
        }
    }
}

impl Shaders {
    pub fn open(request: &Request) -> Result<Self, RunError> {
        let (mut firsts, mut shaders, mut positions) =
            (Vec::<&Pass>::new(), Vec::new(), Vec::new());
        for (number, pass) in request.passes.iter().enumerate() {
            let is_alike = |first: &&Pass| {
                request.script.is_none()
                    && first.shader == pass.shader
                    && first.options.compile_alike(&pass.options)
            };
            positions.push(firsts.iter().position(is_alike).unwrap_or(firsts.len()));
            if positions[number] == firsts.len() {
                let shader = match (&request.stored, &request.script) {
                    (Some(stored), _) => {
                        Shader::with_stored(&pass.shader, &pass.options, &stored.trace)
                    }
                    (None, Some(script)) => script.shader(number),
                    (None, None) => {
                        TestFile::open(&pass.shader, &pass.options).and_then(|it| it.shader())
                    }
                };
                shaders.push(shader.map_err(request.in_dispatch(number))?);
                firsts.push(pass);
            }
        }
        Ok(Self { shaders, positions })
    }

    fn of(&self, number: usize) -> &Shader {
        &self.shaders[self.positions[number]]
    }

    /// The sizes that at least one dispatch allows, rising.
    pub fn wave_sizes(&self, request: &Request) -> Result<Vec<u32>, RunError> {
        let (mut allowed, mut seen) = (Vec::new(), Vec::new());
        for (number, pass) in request.passes.iter().enumerate() {
            match pass.wave_size {
                Some(required) => allowed.push(required),
                None if seen.contains(&self.positions[number]) => {}
                None => {
                    seen.push(self.positions[number]);
                    allowed
                        .extend(self.of(number).wave_sizes().map_err(request.in_dispatch(number))?);
                }
            }
        }
        Ok(WAVE_SIZES.into_iter().filter(|size| allowed.contains(size)).collect())
    }

    /// The size of the job, and that of each dispatch. One that rules out the size that is `asked`
    /// for takes its nearest, as long as another can take it.
    pub fn choose_sizes(
        &self,
        request: &Request,
        asked: Option<u32>,
        usual: u32,
    ) -> Result<(u32, Vec<u32>), RunError> {
        let (mut sizes, mut refusal) = (Vec::new(), None);
        for (number, pass) in request.passes.iter().enumerate() {
            let size = match (self.of(number).wave_size(pass.wave_size.or(asked), usual), asked) {
                (Err(error @ FrontendError::WaveSize { .. }), Some(asked))
                    if pass.wave_size.is_none() =>
                {
                    refusal.get_or_insert_with(|| request.in_dispatch(number)(error));
                    self.of(number).wave_size(None, asked)
                }
                (size, _) => size,
            };
            sizes.push(size.map_err(request.in_dispatch(number))?);
        }
        let wanted = asked.unwrap_or(usual);
        match refusal {
            _ if sizes.contains(&wanted) => Ok((wanted, sizes)),
            Some(error) => Err(error),
            None => Ok((sizes[0], sizes)),
        }
    }

    /// Compiles every dispatch, and fills the inputs.
    pub fn prepare(
        &self,
        request: &Request,
        asked: Option<u32>,
        progress: &Progress,
    ) -> Result<Prepared, RunError> {
        let settled = request.passes.iter().map(|pass| request.backend.settle(&pass.run, progress));
        let mut options = settled.collect::<Result<Vec<_>, _>>()?;
        let (wave_size, sizes) = self.choose_sizes(request, asked, options[0].wave_size)?;
        let count = request.passes.len();
        let mut numbers = request.last.into_iter().chain(request.opening);
        if let Some(number) = numbers.find(|&it| it as usize >= count && request.stored.is_none()) {
            return Err(RunError::NoSuchDispatch { number, count });
        }
        let mut job = match (&request.common, &request.script) {
            (_, Some(script)) => {
                let mut job = Job::default();
                let end = request.last.map_or(count, |last| last as usize + 1);
                for (number, &size) in sizes.iter().enumerate().take(end) {
                    let (shader, builds) = (self.of(number), request.passes[number].builds);
                    let own = Job::of_shader(shader, &Default::default(), size, builds);
                    job.append(own.map_err(request.in_dispatch(number))?, |name| {
                        script.link(number, name)
                    });
                }
                job
            }
            (None, None) => {
                let pass = &request.passes[0];
                Job::of_shader(self.of(0), &pass.given, wave_size, pass.builds)?
            }
            (Some(common), None) => {
                let mut builder = JobBuilder::new(common, wave_size);
                for (number, pass) in request.passes.iter().enumerate() {
                    let added =
                        builder.add(self.of(number), &pass.given, sizes[number], pass.builds);
                    added.map_err(request.in_dispatch(number))?;
                }
                builder.finish(request.last.map_or(count, |last| last as usize + 1)).map_err(
                    |error| RunError::InJob {
                        job: request.path.clone(),
                        dispatch: None,
                        error: Box::new(error.into()),
                    },
                )?
            }
        };
        for ((options, task), size) in options.iter_mut().zip(&mut job.tasks).zip(sizes) {
            options.wave_size = size;
            let notice =
                || format!("it requires {size} lanes, and so does not run with {wave_size}");
            task.notices.extend((size != wave_size).then(notice));
        }
        fit_recorded_groups(&job, &mut options)?;
        Ok(Prepared { job, options, wave_size })
    }
}

/// A dispatch records those of the chosen workgroups that it has, or else its first. One that no
/// dispatch has is an error.
fn fit_recorded_groups(job: &Job, options: &mut [RunOptions]) -> Result<(), RunError> {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for (task, options) in job.tasks.iter().zip(options) {
        if let Record::Groups(chosen) = &mut options.record
            && !chosen.is_empty()
        {
            let groups = task.dispatch.groups;
            let outside = chosen.extract_if(.., |group| !group.is_within(groups));
            missing.extend(outside.map(|group| (group, groups)));
            found.extend_from_slice(chosen);
            chosen.extend(chosen.is_empty().then_some(Group::FIRST));
        }
    }
    match missing.into_iter().find(|(group, _)| !found.contains(group)) {
        Some((group, groups)) => Err(RunError::NoSuchGroup { group, groups }),
        None => Ok(()),
    }
}

//! What a user asks for: a shader or a job file with the options of the command line, merged.

mod device;
mod draws;
mod job_file;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{Record, RunOptions, Schedule, ShaderStage};
use wavedbg_frontend::{Builds, Format, Given, Options};
use wavedbg_testfiles::AmberScript;

pub use device::default_device_settings;
use job_file::JobFile;
pub use job_file::is_job_file;
pub use settings::{KeepSettings, Settings, ShaderSettings, cores, schedule_words, wave_size};

use crate::backend::{Backend, Device};
use crate::shelf::Shelf;
use crate::{Allow, RunError, Stored};

/// What to run, and how.
#[derive(Clone)]
pub struct Request {
    /// The shader or the job file.
    pub path: PathBuf,
    /// There is at least one.
    pub(crate) passes: Vec<Pass>,
    /// What a job file gives to all its dispatches; none for a shader.
    pub(crate) common: Option<Given>,
    /// The script that gives the passes their shaders and inputs, if one does.
    pub(crate) script: Option<Arc<AmberScript>>,
    /// The dispatch of a trace that gives the only pass its inputs, if one does.
    pub stored: Option<Stored>,
    /// The size that the user asked for.
    pub wave_size: Option<u32>,
    /// The sizes that `check` is to try, if the user chose any.
    pub wave_sizes: Vec<u32>,
    pub schedule: Schedule,
    /// The most CPU threads, if the user chose a number.
    pub threads: Option<usize>,
    pub backend: Arc<dyn Backend>,
    /// What it shares with other requests of the same back end.
    pub(crate) shelf: Option<Arc<Shelf>>,
    /// Whether to find who stored the first wrong value, which takes a second run.
    pub blames: bool,
    /// The dispatch at which the run's trace opens; none if no trace is wanted.
    pub opening: Option<u32>,
    /// The dispatch after which the run stops, if not the last.
    pub last: Option<u32>,
}

/// One dispatch of a request.
#[derive(Clone, Debug)]
pub(crate) struct Pass {
    pub shader: PathBuf,
    pub options: Options,
    pub given: Given,
    pub builds: Builds,
    /// The size that the job file requires of it.
    pub wave_size: Option<u32>,
    /// Its wave size is the one to take if neither the user nor the file asks for one.
    pub run: RunOptions,
    /// The findings that are silenced.
    pub allow: Vec<Allow>,
}

impl Request {
    /// `given` are the options of the command line, and `dispatch` picks one of a trace that gives
    /// inputs. `announce` is told when something slow begins.
    pub fn new(
        path: &Path,
        given: &Settings,
        dispatch: Option<u32>,
        announce: fn(&str),
    ) -> Result<Self, RunError> {
        let of_shader = |shader: &Path, settings: &Settings| match &settings.shader.inputs {
            _ if wavedbg_files::is_trace(shader) => {
                Ok(Self::of_stored(shader.to_owned(), settings, Stored::open(shader, dispatch)?))
            }
            Some(trace) => {
                Ok(Self::of_stored(shader.to_owned(), settings, Stored::open(trace, dispatch)?))
            }
            None if settings.shader.options().format.or(Format::of(shader))
                == Some(Format::Amber) =>
            {
                Self::of_script(shader, settings, announce)
            }
            None => Ok::<_, RunError>(Self::with(
                shader,
                settings,
                vec![Pass::new(shader.to_owned(), settings)],
                None,
            )),
        };
        let mut request = match wavedbg_files::ending(path) == "toml" {
            true => {
                let file = JobFile::read(path)?;
                match file.with_inputs(path, given)? {
                    Some((shader, settings)) => {
                        Self { path: path.to_owned(), ..of_shader(&shader, &settings)? }
                    }
                    None => Self::of_job(path, file, given)?,
                }
            }
            false => of_shader(path, given)?,
        };
        request.passes.iter_mut().for_each(|pass| pass.options.announce = Some(announce));
        Ok(request)
    }

    /// A shader, or the trace itself, with the inputs of a stored dispatch. The emulator runs it as
    /// it ran then, unless the settings say otherwise.
    pub(crate) fn of_stored(shader: PathBuf, settings: &Settings, stored: Stored) -> Self {
        let mut request =
            Self::with(&shader, settings, vec![Pass::new(shader.clone(), settings)], None);
        if request.backend.is_emulator() && request.wave_sizes.is_empty() {
            request.wave_size.get_or_insert(stored.trace.options.wave_size);
        }
        Self { stored: Some(stored), ..request }
    }

    /// An AmberScript is a job with a dispatch for each `RUN`.
    fn of_script(path: &Path, settings: &Settings, announce: fn(&str)) -> Result<Self, RunError> {
        let (pass, given) = (Pass::new(path.to_owned(), settings), settings.given());
        let has_inputs =
            [&given.buffers, &given.samplers, &given.uniforms, &given.expectations, &given.saves]
                .iter()
                .any(|all| !all.is_empty());
        if has_inputs
            || given.groups.is_some()
            || pass.options.draw.is_given()
            || pass.options.pipeline.is_some()
        {
            let problem = "an AmberScript gives its own inputs and expectations, and takes no option for them";
            return Err(wavedbg_frontend::FrontendError::input(path.display(), problem).into());
        }
        let script =
            AmberScript::open(path, &Options { announce: Some(announce), ..pass.options.clone() })?;
        let passes = vec![pass; script.run_count()];
        Ok(Self {
            script: Some(Arc::new(script)),
            ..Self::with(path, settings, passes, Some(given))
        })
    }

    fn with(path: &Path, settings: &Settings, passes: Vec<Pass>, common: Option<Given>) -> Self {
        let shader = &settings.shader;
        Self {
            path: path.to_owned(),
            passes,
            common,
            script: None,
            stored: None,
            wave_size: shader.wave_size,
            wave_sizes: settings.wave_sizes.clone(),
            schedule: shader.schedule(),
            threads: shader.threads(),
            backend: shader
                .device
                .gpu()
                .map_or(Arc::new(shader.device.emulator()), |gpu| Arc::new(Device(Arc::new(gpu)))),
            shelf: None,
            blames: false,
            opening: None,
            last: None,
        }
    }

    /// The command line wins over a dispatch's own keys, and those over the top-level ones.
    fn of_job(path: &Path, file: JobFile, given: &Settings) -> Result<Self, RunError> {
        let mut common = file.top.settings.clone().under(given);
        let chooses_size = given.shader.wave_size.is_some() || !given.wave_sizes.is_empty();
        if chooses_size {
            (common.shader.wave_size, common.wave_sizes) =
                (given.shader.wave_size, given.wave_sizes.clone());
        }
        // A dispatch's own size is a requirement, unless that would leave the command line no effect.
        let is_overridden = chooses_size
            && file.dispatches.iter().all(|own| own.settings.shader.wave_size.is_some());
        let pass = |(number, own): (usize, &job_file::Keys)| {
            let Some(shader) = own.shader.as_ref().or(file.top.shader.as_ref()) else {
                let problem = format!("dispatch {number} has no shader; add shader = \"FILE\"");
                return Err(wavedbg_frontend::FrontendError::input(path.display(), problem).into());
            };
            let merged = file.top.settings.clone().under(&own.settings).under(given);
            let mut pass = Pass::new(shader.clone(), &merged);
            // The top level may hold keys for the draws and keys for the dispatches.
            match own.is_draw {
                Some(true) => {
                    pass.given.groups = own.settings.given().groups;
                    if !["vert", "comp"].contains(&&*wavedbg_files::ending(shader)) {
                        pass.options.stage.get_or_insert(ShaderStage::Fragment);
                    }
                }
                Some(false) => pass.options.draw = own.settings.shader.options().draw,
                None => {}
            }
            let Given { groups, tolerance, samplers, .. } = pass.given;
            pass.given = Given {
                groups,
                tolerance,
                samplers,
                binds: own.bind.clone(),
                ..own.settings.given()
            };
            for uniform in &mut pass.given.uniforms {
                if let Some(newer) = given.shader.set.iter().rfind(|it| it.name == uniform.name) {
                    uniform.clone_from(newer);
                }
            }
            pass.wave_size = own.settings.shader.wave_size.filter(|_| !is_overridden);
            Ok::<_, RunError>(pass)
        };
        let passes = file.dispatches.iter().enumerate().map(pass).collect::<Result<_, _>>()?;
        let given = Given { binds: file.top.bind, ..common.given() };
        Ok(Self::with(path, &common, passes, Some(given)))
    }

    /// Whether it comes from a job file.
    pub fn is_job(&self) -> bool {
        self.common.is_some()
    }

    /// Whether any dispatch has its checks off.
    pub fn skips_checks(&self) -> bool {
        self.passes.iter().any(|pass| !pass.run.checks)
    }

    /// The same for its outputs alone: nothing is checked, recorded or saved.
    pub(crate) fn unobserved(mut self) -> Self {
        for pass in &mut self.passes {
            pass.run = crate::backend::unobserved(&pass.run);
        }
        let all = self.passes.iter_mut().map(|pass| &mut pass.given).chain(&mut self.common);
        all.for_each(|given| given.saves.clear());
        self
    }

    /// The same with no workgroup recorded.
    pub(crate) fn unrecorded(mut self) -> Self {
        self.passes.iter_mut().for_each(|pass| pass.run.record = Record::Groups(Vec::new()));
        self
    }

    /// The same with only the plain build, where it has both.
    pub(crate) fn plain(mut self) -> Self {
        for pass in self.passes.iter_mut().filter(|pass| pass.builds == Builds::Both) {
            pass.builds = Builds::Plain;
        }
        self
    }

    /// The shaders that it names, and the job file itself.
    pub fn paths(&self) -> Vec<PathBuf> {
        let shaders = self.passes.iter().map(|pass| pass.shader.clone());
        [self.path.clone()].into_iter().chain(shaders).collect()
    }
}

impl Pass {
    fn new(shader: PathBuf, settings: &Settings) -> Self {
        Self {
            shader,
            options: settings.shader.options(),
            given: settings.given(),
            builds: settings.shader.builds(),
            wave_size: None,
            run: settings.run_options(),
            allow: settings.shader.allow.clone(),
        }
    }
}

//! Runs and records a dispatch on a Vulkan device.
//!
//! This crate is internal to wavedbg, and its API may change in any release. Only a *worker*, a
//! child process that runs [`serve`], ever loads a driver. So a driver that crashes or hangs costs
//! one error message, and never the program or its terminal. The worker does as it is told: every
//! decision is taken on this side, in safe code.

mod addresses;
mod child;
mod draws;
mod features;
mod images;
mod info;
mod job;
mod legal;
mod logs;
mod matrices;
mod merge;
mod needs;
mod nesting;
mod protocol;
mod run;
mod worker;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use trace_format::{Dispatch, Execution, RunOptions};
use wavedbg_progress::Progress;
use wavedbg_spirv::Plan;

use child::Child;
pub use info::DeviceInfo;
pub use worker::serve;

/// The only argument of a worker. A program that is given it must call [`serve`].
pub const WORKER_ARGUMENT: &str = "--vulkan-worker";

/// Which device is used, and how far.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The program that is started as a worker.
    pub program: PathBuf,
    /// A device's number, or a part of its name; none for the fastest kind there is.
    pub device: Option<String>,
    /// For the plain dispatch. Every other step gets ten times as long, and at least a minute.
    pub time_limit: Duration,
    /// How often each dispatch runs, for the best of several times.
    pub repeat: NonZeroU32,
    /// The largest log buffer, unless the device's own limit is lower.
    pub log_bytes: u64,
}

/// The way to a device. Several threads may use it at once, and each gets a worker of its own.
#[derive(Debug)]
pub struct Gpu {
    settings: Settings,
    devices: OnceLock<Result<Vec<DeviceInfo>, DeviceError>>,
    idle: Mutex<Vec<Child>>,
}

/// The result of a run.
#[derive(Clone, Debug)]
pub struct DeviceRun {
    /// With the outputs of the run that was recorded, if one was.
    pub execution: Execution,
    /// What the user should know about it.
    pub notices: Vec<String>,
    pub times: DeviceTimes,
}

/// Seconds by the device's own timestamps; none for what did not run, or where it has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceTimes {
    pub plain: Option<f64>,
    pub recording: Option<f64>,
}

/// Why a dispatch cannot run on a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceError {
    #[error("there is no Vulkan loader ({0}); install one, such as Debian's libvulkan1")]
    NoLoader(String),
    #[error("there is no Vulkan device ({0}); install a driver, or lavapipe to run on the CPU")]
    NoDevice(String),
    #[error("no Vulkan device matches `{asked}`; there is {}", found.join(", "))]
    NoSuchDevice { asked: String, found: Vec<String> },
    #[error("{device} lacks {what}")]
    Lacks { device: String, what: String },
    #[error("{device} has waves of {has} lanes, not {asked}{advice}")]
    WaveSize { device: String, has: String, asked: u32, advice: &'static str },
    #[error("this cannot run on a device: {0}")]
    Unsuitable(String),
    #[error(
        "the device was lost while {0}; a dispatch that runs too long or a wild access can cause that"
    )]
    Lost(&'static str),
    #[error("the driver failed while {doing}: {cause}")]
    Failed { doing: &'static str, cause: String },
    #[error("the validation layer objected while {doing}: {message}")]
    Invalid { doing: &'static str, message: String },
    #[error("the driver crashed while {doing} ({cause})")]
    Crashed { doing: &'static str, cause: String },
    #[error("the driver was still {doing} after {seconds} s; --timeout gives it longer")]
    TimedOut { doing: &'static str, seconds: String },
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the device's recording makes no sense: {0}")]
    Garbled(String),
    #[error("{0}\nthe shader ran until it was recorded, and --record none leaves that out")]
    Recording(Box<Self>),
    #[error("cannot start the process that talks to the driver: {0}")]
    Spawn(String),
}

impl Gpu {
    /// Starts nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self { settings, devices: OnceLock::new(), idle: Mutex::default() }
    }

    /// Every device, in the loader's order. There is at least one.
    pub fn devices(&self, progress: &Progress) -> Result<&[DeviceInfo], DeviceError> {
        let list = || self.with_worker(|child| child.list(self.settings.time_limit, progress));
        self.devices.get_or_init(list).as_deref().map_err(Clone::clone)
    }

    /// The device that runs dispatches.
    pub fn device(&self, progress: &Progress) -> Result<&DeviceInfo, DeviceError> {
        info::choose(self.devices(progress)?, self.settings.device.as_deref())
    }

    /// Runs the dispatch that `plan` was made from: as it is, and then with probes if any workgroup
    /// is to be recorded.
    pub fn run(
        &self,
        dispatch: &Dispatch,
        plan: &Plan,
        options: &RunOptions,
        progress: &Progress,
    ) -> Result<DeviceRun, DeviceError> {
        let (device, settings) = (self.device(progress)?, &self.settings);
        let run = run::Run { dispatch, plan, options, device, settings, progress };
        let prepared = run.prepare()?;
        self.with_worker(|child| run.perform(prepared, child))
    }

    /// A worker is kept for later work only while all goes well.
    fn with_worker<T>(
        &self,
        work: impl FnOnce(&mut Child) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut child = kept.map_or_else(|| Child::start(&self.settings.program), Ok)?;
        let result = work(&mut child)?;
        idle().extend(child.is_idle().then_some(child));
        Ok(result)
    }
}

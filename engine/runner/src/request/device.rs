//! The options that send a run to a Vulkan device.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::ValueEnum;
use wavedbg_vulkan::{Gpu, Settings};

use crate::backend::Emulator;

const HEADING: &str = "On a device";
const TIMEOUT: Duration = Duration::from_secs(20);
const TRACE_MIB: u32 = 512;

#[derive(Clone, Default, clap::Args)]
pub struct DeviceSettings {
    /// Where it runs [default: emulator, or vulkan with --device]
    #[arg(long, value_enum, help_heading = HEADING)]
    backend: Option<Backend>,
    /// A device's number in `wavedbg doctor`, or a part of its name [default: the fastest kind]
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    device: Option<String>,
    /// Stop a dispatch that has run this long on the device [default: 20]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = HEADING)]
    timeout: Option<Duration>,
    /// The most device memory that the recording takes [default: 512]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..=4096), help_heading = HEADING)]
    trace_memory: Option<u32>,
    /// Dispatch this often from the same inputs, and report the best time [default: 1]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    repeat: Option<NonZeroU32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Backend {
    Emulator,
    Vulkan,
}

impl DeviceSettings {
    /// These, except where `newer` says otherwise.
    pub fn under(self, newer: Self) -> Self {
        // To name a device is to choose its back end.
        let backend = newer.backend.or(newer.device.as_ref().map(|_| Backend::Vulkan));
        Self {
            backend: backend.or(self.backend),
            device: newer.device.or(self.device),
            timeout: newer.timeout.or(self.timeout),
            trace_memory: newer.trace_memory.or(self.trace_memory),
            repeat: newer.repeat.or(self.repeat),
        }
    }

    /// None for the emulator.
    pub fn gpu(&self) -> Option<Gpu> {
        let wanted = self.backend.map_or(self.device.is_some(), |it| it == Backend::Vulkan);
        wanted.then(|| Gpu::new(self.settings()))
    }

    pub fn emulator(&self) -> Emulator {
        Emulator { repeat: self.repeat }
    }

    fn settings(&self) -> Settings {
        Settings {
            program: std::env::current_exe().unwrap_or_else(|_| "wavedbg".into()),
            device: self.device.clone(),
            time_limit: self.timeout.unwrap_or(TIMEOUT),
            repeat: self.repeat.unwrap_or(NonZeroU32::MIN),
            log_bytes: u64::from(self.trace_memory.unwrap_or(TRACE_MIB)) << 20,
        }
    }
}

pub fn default_device_settings() -> Settings {
    DeviceSettings::default().settings()
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("write a number of seconds above 0")
}

//! The options that send a run to a Vulkan device.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use wavedbg_vulkan::{Gpu, Settings};

const HEADING: &str = "On a device";
const TIMEOUT: &str = "20";
const TRACE_MIB: u32 = 512;

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// Where it runs [default: emulator, or vulkan with --device]
    #[arg(long, value_enum, help_heading = HEADING)]
    backend: Option<Backend>,
    /// A device's number in `wavedbg doctor`, or a part of its name [default: the fastest kind]
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    device: Option<String>,
    /// Stop a dispatch that has run this long on the device
    #[arg(long, value_name = "SECONDS", default_value = TIMEOUT, value_parser = seconds, help_heading = HEADING)]
    timeout: Duration,
    /// The most device memory that the recording takes
    #[arg(long, value_name = "MIB", default_value_t = TRACE_MIB, value_parser = clap::value_parser!(u32).range(1..=4096), help_heading = HEADING)]
    trace_memory: u32,
    /// Dispatch this often from the same inputs, and report the best time
    #[arg(long, value_name = "N", default_value_t = NonZeroU32::MIN, help_heading = HEADING)]
    repeat: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Backend {
    Emulator,
    Vulkan,
}

impl DeviceArgs {
    /// None for the emulator.
    pub fn gpu(&self) -> Option<Arc<Gpu>> {
        let wanted = self.backend.map_or(self.device.is_some(), |it| it == Backend::Vulkan);
        let settings = || Settings {
            device: self.device.clone(),
            time_limit: self.timeout,
            repeat: self.repeat,
            log_bytes: u64::from(self.trace_memory) << 20,
            ..default_settings()
        };
        wanted.then(|| Arc::new(Gpu::new(settings())))
    }
}

pub fn default_settings() -> Settings {
    Settings {
        program: std::env::current_exe().unwrap_or_else(|_| "wavedbg".into()),
        device: None,
        time_limit: seconds(TIMEOUT).expect("the default is a time"),
        repeat: NonZeroU32::MIN,
        log_bytes: u64::from(TRACE_MIB) << 20,
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("write a number of seconds above 0")
}

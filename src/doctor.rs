//! `wavedbg doctor`: what is installed, and what to do about anything that is not.

use std::process::ExitCode;

use wavedbg_frontend::{PINNED_SLANGC, Tool, cache_folder, install_slangc};
use wavedbg_progress::Progress;
use wavedbg_vulkan::{DeviceInfo, Gpu};

use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wavedbg doctor\n  wavedbg doctor --install")]
pub struct Args {
    /// Install the pinned slangc into the cache, which needs Python with pip
    #[arg(long)]
    install: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.install {
        install_slangc(Some(|text| eprintln!("{text}")))?;
    }
    let mut rows = vec![("wavedbg", env!("CARGO_PKG_VERSION").to_owned())];
    rows.extend(Tool::ALL.map(|tool| (tool.name(), compiler(tool))));
    rows.push(("naga", "built in, for WGSL".to_owned()));
    rows.push(("emulator", format!("built in, on {} CPU threads", wavedbg_runner::cores())));
    rows.push(("vulkan", devices()));
    rows.push(("cache", cache()));
    let row =
        |(name, text): (&str, String)| format!("{name:9} {}\n", text.replace('\n', "\n          "));
    terminal::print(&terminal::clean(&rows.into_iter().map(row).collect::<String>()))?;
    Ok(ExitCode::SUCCESS)
}

fn compiler(tool: Tool) -> String {
    let without = match tool {
        Tool::Slangc => {
            format!("Slang and HLSL need it, and their first run installs {PINNED_SLANGC}")
        }
        Tool::Dxc => "HLSL goes through slangc instead".to_owned(),
        Tool::Glslang => "GLSL needs it".to_owned(),
        Tool::SpirvAs => "Amber files with SPIR-V assembly need it".to_owned(),
    };
    match tool.find() {
        Ok(Some(path)) => match tool.version(&path) {
            Some(version) => format!("{version}, at {}", path.display()),
            None => format!("{} does not run\n{}", path.display(), tool.advice()),
        },
        Ok(None) => format!("not found: {without}\n{}", tool.advice()),
        Err(error) => error.to_string(),
    }
}

fn devices() -> String {
    let (gpu, progress) =
        (Gpu::new(wavedbg_runner::default_device_settings()), Progress::default());
    let devices = match gpu.devices(&progress) {
        Ok(devices) => devices,
        Err(error) => return format!("{error}\nonly --backend vulkan needs a device"),
    };
    let default = gpu.device(&progress).ok().filter(|_| devices.len() > 1);
    let describe = |device: &DeviceInfo| {
        let has = |has| if has { "with" } else { "without" };
        format!(
            "{}: {} ({}){}\n   Vulkan {}, waves of {}, {} maximal reconvergence, {} partitioned ops",
            device.number,
            device.name,
            device.driver,
            if default == Some(device) { ", the default" } else { "" },
            device.vulkan_version(),
            device.wave_sizes_text(),
            has(device.has_maximal_reconvergence()),
            has(device.has_partitioned_ops()),
        )
    };
    devices.iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn cache() -> String {
    let folder = cache_folder();
    let builds = std::fs::read_dir(folder.join("builds")).into_iter().flatten().flatten();
    let sizes: Vec<u64> = builds.filter_map(|entry| Some(entry.metadata().ok()?.len())).collect();
    format!(
        "{}, with {} builds in {:.1} MB\nit is safe to delete, and WAVEDBG_CACHE_DIR moves it",
        folder.display(),
        sizes.len(),
        sizes.iter().sum::<u64>() as f64 / 1e6
    )
}

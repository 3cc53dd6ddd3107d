//! What recording one workgroup adds to a dispatch on the default Vulkan device, by its timestamps.

use anyhow::{Result, ensure};

use crate::tool::{command, kernels, name, report, seconds};

pub fn measure() -> Result<()> {
    for kernel in kernels()? {
        let options = "--backend vulkan --build debug --repeat 10";
        let report = report(&command(&kernel, options).output()?)?;
        ensure!(report["verdict"] == "pass", "the checksum is wrong: {}", report["failures"]);
        let plain = seconds(&report, "dispatch_s")? * 1e3;
        let recorded = seconds(&report, "recording_dispatch_s")? * 1e3;
        let (name, device) = (name(&kernel), report["device"].as_str().unwrap_or_default());
        println!("{name:12}{plain:9.3} ms plain,{recorded:9.3} ms recording, on {device}");
    }
    Ok(())
}

//! The emulator against lavapipe's JIT, on the first dispatch of each shader of a captured llama.cpp.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::llama::Llama;
use crate::ratios::{Case, Clock, Column, Table};
use crate::tool::{BINARY, command, report, seconds};

const ALONE: &str = "--threads 1 --record none --no-checks --repeat 4";
const CHECKED: &str = "--threads 1 --record none --repeat 4";

const CASES: [Case; 7] = [
    Case::new("--backend vulkan --device llvmpipe --record none --repeat 4", Clock::Dispatch),
    Case::new(ALONE, Clock::Dispatch),
    Case::new(CHECKED, Clock::Dispatch),
    Case::new(ALONE, Clock::Dispatch).with_avx2(),
    Case::new(CHECKED, Clock::Dispatch).with_avx2(),
    Case::new("--threads 1 --record none --no-checks", Clock::Execute),
    Case::new("--threads 1", Clock::Process),
];

const COLUMNS: [Column; 7] = [
    Column::Milliseconds("lavapipe", 0),
    Column::Ratio("alone", 1, 0),
    Column::Ratio("checks", 2, 0),
    Column::Ratio("AVX2", 3, 0),
    Column::Ratio("+checks", 4, 0),
    Column::Milliseconds("first time", 5),
    Column::Milliseconds("default", 6),
];

pub fn measure() -> Result<()> {
    let (llama, folder) = (Llama::new()?, tempfile::tempdir()?);
    let trace = folder.path().join("llama.wavetrace");
    let words = [BINARY.into(), "capture".into(), "-o".into(), trace.clone().into(), "--".into()];
    let mut capture = llama.command(&words);
    // With the 16 lanes of 512 bits, its matrix product reads past an array.
    CASES[0].choose_vectors(&mut capture, false);
    let output = capture.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let list = report(&Command::new(BINARY).args(["list", "--json"]).arg(&trace).output()?)?;
    let dispatches = list["dispatches"].as_array().context("the list has no dispatches")?;
    let mut table = Table::new(&CASES, &COLUMNS);
    for dispatch in dispatches.iter().filter(|dispatch| dispatch["captured"] == true) {
        let number = dispatch["number"].to_string();
        table.add(&format!("{number:>3} of {}", dispatch["group_size"]), |case| {
            let mut command = command(&trace, case.options);
            case.choose_vectors(command.args(["--dispatch", &number]), false);
            let started = Instant::now();
            let output = command.output()?;
            let (whole, report) = (started.elapsed().as_secs_f64(), report(&output)?);
            let agrees = report["verdict"] == "pass" && report["ending"] == "finished";
            ensure!(
                agrees,
                "dispatch {number} differs with {}: {}",
                case.options,
                report["failures"]
            );
            case.clock.key().map_or(Ok(whole), |key| seconds(&report, key))
        })?;
    }
    table.finish();
    Ok(())
}

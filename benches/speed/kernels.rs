//! The emulator against lavapipe's JIT, on each kernel of `benches/kernels`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::ratios::{Case, Clock, Column, Table};
use crate::tool::{command, kernels, name, report, seconds};

const LAVAPIPE: &str = "--backend vulkan --device llvmpipe --build plain --record none --repeat 2";
const ALONE: &str = "--threads 1 --record none --no-checks";
const CHECKED: &str = "--threads 1 --record none --build debug";

const CASES: [Case; 12] = [
    Case::new(LAVAPIPE, Clock::Dispatch),
    Case::new(ALONE, Clock::Execute),
    Case::new(CHECKED, Clock::Execute),
    Case::new("--threads 1", Clock::Process),
    Case::new(LAVAPIPE, Clock::Dispatch).with_avx2(),
    Case::new(ALONE, Clock::Execute).with_avx2(),
    Case::new(CHECKED, Clock::Execute).with_avx2(),
    Case::new("--threads 2 --record none --no-checks", Clock::Execute),
    Case::new("--threads 2 --record none --build debug", Clock::Execute),
    Case::new("--threads 1 --record none --no-checks --wave-size 4", Clock::Execute),
    Case::new("--threads 1 --record none --no-checks --wave-size 128", Clock::Execute),
    Case::new("--threads 1 --record first --no-checks --build plain", Clock::Execute),
];

const COLUMNS: [Column; 11] = [
    Column::Milliseconds("lavapipe", 0),
    Column::Ratio("alone", 1, 0),
    Column::Ratio("checks", 2, 0),
    Column::Ratio("default", 3, 0),
    Column::Ratio("AVX2", 5, 4),
    Column::Ratio("+checks", 6, 4),
    Column::Ratio("2 threads", 1, 7),
    Column::Ratio("+checks", 2, 8),
    Column::Ratio("4 lanes", 9, 1),
    Column::Ratio("128 lanes", 10, 1),
    Column::Ratio("recording", 11, 1),
];

pub fn measure() -> Result<()> {
    let mut table = Table::new(&CASES, &COLUMNS);
    for kernel in kernels()? {
        let context = |case: &Case| format!("{} {}", kernel.display(), case.options);
        table.add(&name(&kernel), |case| time(&kernel, case).with_context(|| context(case)))?;
    }
    table.finish();
    Ok(())
}

fn time(kernel: &Path, case: &Case) -> Result<f64> {
    let mut command = command(kernel, case.options);
    // With 512 bits, lavapipe's compiler crashes on cooperative matrices.
    case.choose_vectors(&mut command, name(kernel) != "cooperative");
    let started = Instant::now();
    let output = command.output()?;
    let (whole, report) = (started.elapsed().as_secs_f64(), report(&output)?);
    ensure!(report["verdict"] == "pass", "the checksum is wrong: {}", report["failures"]);
    ensure!(report["findings"] == serde_json::json!([]), "it has findings: {}", report["findings"]);
    case.clock.key().map_or(Ok(whole), |key| seconds(&report, key))
}

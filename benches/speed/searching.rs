//! A search through three million steps for a condition or a change, against a plain `continue`.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::ratios::{Case, Clock, Column, Table};
use crate::tool::BINARY;

/// Each turn has eight steps, of which one stores.
const SHADER: &str = "\
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32) {
  var acc = t;
  for (var i = 0u; i < 375000u; i++) {
    acc = acc * 3u + i;
    o[t] = acc;
  }
}";

/// None of them is ever met.
const SEARCHES: [&str; 5] = [
    "break 5 if acc == 2 && i == 7",
    "break 6 if acc * 5 + o[t] == 2",
    "watch o[9]",
    "watch o[1] == 77",
    "watch o[t] == 77",
];

const CASES: [Case; 2] = [Case::new("plain", Clock::Process), Case::new("search", Clock::Process)];
const COLUMNS: [Column; 3] = [
    Column::Milliseconds("continue", 0),
    Column::Milliseconds("search", 1),
    Column::Ratio("ratio", 1, 0),
];

pub fn measure() -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("loop.wgsl"), SHADER)?;
    let run = |words: &[&str]| {
        let output = Command::new(BINARY).current_dir(&folder).args(words).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    run(&["record", "loop.wgsl", "--wave-size", "4", "-o", "loop.wavetrace"])?;
    let mut table = Table::new(&CASES, &COLUMNS);
    for search in SEARCHES {
        table.add(search, |case| {
            let first = if case.options == "search" { search } else { "goto start" };
            let started = Instant::now();
            let answer = run(&["replay", "loop.wavetrace", "-x", first, "-x", "continue"])?;
            ensure!(answer.contains("step 3000008"), "`{search}` ended early: {answer}");
            Ok(started.elapsed().as_secs_f64())
        })?;
    }
    table.finish();
    Ok(())
}

//! How the time of a whole `run` grows with the lines of a WGSL file.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::ratios::{Case, Clock, Column, Table};
use crate::tool::command;

const CASES: [Case; 2] = [Case::new("1000", Clock::Process), Case::new("10000", Clock::Process)];
const COLUMNS: [Column; 3] = [
    Column::Milliseconds("1,000", 0),
    Column::Milliseconds("10,000", 1),
    Column::Ratio("ratio", 1, 0),
];

pub fn measure() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("long.wgsl");
    let mut table = Table::new(&CASES, &COLUMNS);
    for (name, longest) in [("functions of 500 lines", 500), ("one function", usize::MAX)] {
        table.add(name, |case| {
            std::fs::write(&path, shader(case.options.parse()?, longest))?;
            let started = Instant::now();
            let output = command(&path, "").output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            Ok(started.elapsed().as_secs_f64())
        })?;
    }
    table.finish();
    Ok(())
}

/// So many lines, in functions of at most `longest`.
fn shader(lines: usize, longest: usize) -> String {
    let lines: Vec<_> = (0..lines).map(|line| format!("a = a * 3u + {line}u;\n")).collect();
    let (mut functions, mut calls) = (String::new(), String::new());
    for (number, body) in lines.chunks(longest).enumerate() {
        let body = body.concat();
        functions += &format!("fn part{number}(x: u32) -> u32 {{ var a = x;\n{body}return a; }}\n");
        calls += &format!("a = part{number}(a);\n");
    }
    format!(
        "@group(0) @binding(0) var<storage, read_write> o: array<u32>;\n{functions}\
         @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) t: u32) {{\n\
         var a = t;\n{calls}o[t] = a; }}"
    )
}

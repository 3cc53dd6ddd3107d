//! A trace of 1,000 dispatches over 1 GB of buffers that do not change: its size, and what it takes
//! to list it and to open one dispatch.

use std::fmt::Write;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::tool::{BINARY, measured};

const DISPATCHES: usize = 1000;
const TABLES: usize = 16;
/// Random words, which do not pack.
const TABLE_WORDS: usize = 16 << 20;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> table: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<uniform> row: u32;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
    sums[i] += subgroupAdd(table[row * 64 + i]);
}";

pub fn measure() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut job = "shader = 'k.wgsl'\n[buffers]\nsums = 'zeros:64'\n".to_owned();
    for table in 0..TABLES {
        writeln!(job, "t{table} = 'random:{TABLE_WORDS}:{table}'")?;
    }
    for number in 0..DISPATCHES {
        writeln!(job, "[[dispatch]]\nset.row = {number}\nbind.table = 't{}'", number % TABLES)?;
    }
    std::fs::write(folder.path().join("k.wgsl"), SHADER)?;
    std::fs::write(folder.path().join("job.toml"), job)?;
    let run = |title: &str, line: &str| {
        let mut command = Command::new(BINARY);
        command.args(line.split(' ')).current_dir(folder.path());
        let started = Instant::now();
        let (output, megabytes) = measured(&mut command)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        println!("{title:>20}: {:>8.2?}, {megabytes} MB", started.elapsed());
        Ok(())
    };
    run("record", "record job.toml -o t.wavetrace")?;
    let (file, data) =
        (folder.path().join("t.wavetrace").metadata()?.len(), TABLES * TABLE_WORDS * 4);
    println!(
        "{:>20}: {:.4} times its {} MB of buffers",
        "the file",
        file as f64 / data as f64,
        data / 1_000_000
    );
    run("list", "list t.wavetrace")?;
    run("open dispatch 700", "replay t.wavetrace --dispatch 700 -x next")?;
    println!("{:>20}: {} MB", "its own buffers", TABLE_WORDS * 4 / 1_000_000);
    Ok(())
}

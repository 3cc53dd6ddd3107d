//! Runs the binary, and reads its report.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_wavedbg");

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files of `benches/kernels`, by name.
pub fn kernels() -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(project("benches/kernels"))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn name(kernel: &Path) -> String {
    kernel.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// `wavedbg run FILE --json OPTIONS`, with those that a kernel asks for in a comment.
pub fn command(file: &Path, options: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.arg("run").arg(file).arg("--json").args(options.split_whitespace());
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let own = text.lines().filter_map(|line| line.strip_prefix("// Options: "));
    command.args(own.flat_map(str::split_whitespace));
    command
}

pub fn report(output: &Output) -> Result<Value> {
    serde_json::from_slice(&output.stdout)
        .map_err(|_| anyhow!("{}", String::from_utf8_lossy(&output.stderr)))
}

pub fn seconds(report: &Value, key: &str) -> Result<f64> {
    report["timing"][key].as_f64().with_context(|| format!("the report has no timing.{key}"))
}

/// Runs a command, and gives the most memory that it was seen to hold, in MB.
pub fn measured(command: &mut Command) -> Result<(Output, u64)> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (process, mut peak) = (child.id(), 0);
    let waiter = std::thread::spawn(|| child.wait_with_output());
    while !waiter.is_finished() {
        peak = peak.max(peak_megabytes(process).unwrap_or(0));
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok((waiter.join().expect("waiting does not panic")?, peak))
}

/// The most memory that a process has held so far, in MB. Only Linux tells.
pub fn peak_megabytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024 / 1_000_000)
}

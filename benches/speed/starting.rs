//! From the start of `wavedbg run` on a sample to its first screen, on a pseudo-terminal.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::tool::{BINARY, project};

const ROUNDS: usize = 7;

pub fn measure() -> Result<()> {
    let (folder, slangc) = (tempfile::tempdir()?, slangc()?);
    let source = std::fs::read_to_string(project("samples/workgroup-scan.slang"))?;
    let sample = folder.path().join("sample.slang");
    let mut best = [f64::INFINITY; 3];
    for round in 0..ROUNDS {
        std::fs::write(&sample, format!("{source}// Round {round} has not been compiled yet.\n"))?;
        let times = [first_screen(&sample)?, first_screen(&sample)?, compile(&slangc, &sample)?];
        best = std::array::from_fn(|at| best[at].min(times[at]));
    }
    let [uncached, cached, call] = best.map(|seconds| seconds * 1e3);
    println!("first screen, cached: {cached:.0} ms");
    let ratio = uncached / call;
    println!(
        "first screen, uncached: {uncached:.0} ms, {ratio:.2} times a slangc call ({call:.0} ms)"
    );
    Ok(())
}

/// The one that wavedbg uses.
fn slangc() -> Result<PathBuf> {
    let doctor = Command::new(BINARY).args(["doctor", "--install"]).output()?;
    let text = String::from_utf8_lossy(&doctor.stdout);
    let line =
        text.lines().find(|line| line.contains("slangc")).context("doctor names no slangc")?;
    Ok(line[line.find('/').context("doctor gives no path of slangc")?..].into())
}

fn compile(slangc: &Path, sample: &Path) -> Result<f64> {
    let started = Instant::now();
    let mut command = Command::new(slangc);
    command
        .arg(sample)
        .args("-target spirv -O0 -g2 -entry computeMain -stage compute -o".split(' '));
    ensure!(command.arg(sample.with_extension("spv")).status()?.success(), "slangc failed");
    Ok(started.elapsed().as_secs_f64())
}

fn first_screen(sample: &Path) -> Result<f64> {
    let pair =
        native_pty_system().openpty(PtySize { rows: 40, cols: 120, ..PtySize::default() })?;
    let (mut reader, mut parser) =
        (pair.master.try_clone_reader()?, vt100::Parser::new(40, 120, 0));
    let mut command = CommandBuilder::new(BINARY);
    command.args(["run".as_ref(), sample.as_os_str()]);
    let started = Instant::now();
    let mut child = pair.slave.spawn_command(command)?;
    drop(pair.slave);
    // The hint bar is the last row that is drawn.
    while !(parser.screen().alternate_screen() && parser.screen().contents().contains("help")) {
        let mut bytes = [0; 1 << 16];
        let count = reader.read(&mut bytes).unwrap_or(0);
        ensure!(count > 0, "wavedbg ended with:\n{}", parser.screen().contents());
        parser.process(&bytes[..count]);
    }
    let seconds = started.elapsed().as_secs_f64();
    child.kill()?;
    child.wait()?;
    Ok(seconds)
}

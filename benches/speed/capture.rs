//! What a capture costs llama.cpp in time, and how large its file is.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::llama::Llama;
use crate::tool::BINARY;

const ROUNDS: usize = 3;

pub fn measure() -> Result<()> {
    let (llama, folder) = (Llama::new()?, tempfile::tempdir()?);
    let trace = folder.path().join("llama.wavetrace");
    let capture = |options: &[&str]| -> Vec<OsString> {
        let words =
            [BINARY, "capture"].into_iter().chain(options.iter().copied()).map(OsString::from);
        words.chain(["-o".into(), trace.clone().into(), "--".into()]).collect()
    };
    let cases =
        [("alone", Vec::new()), ("captured", capture(&[])), ("with --all", capture(&["--all"]))];
    // The first run fills the driver's cache of compiled shaders.
    let tokens = llama.command(&[]).output()?.stdout;
    let (mut best, mut bytes) = ([f64::INFINITY; 3], [0; 3]);
    for (case, (name, before)) in (0..ROUNDS).flat_map(|_| cases.iter().enumerate()) {
        let started = Instant::now();
        let output = llama.command(before).output()?;
        best[case] = best[case].min(started.elapsed().as_secs_f64());
        ensure!(
            output.status.success() && output.stdout == tokens,
            "{name}, it gives something else: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        bytes[case] = if before.is_empty() { 0 } else { trace.metadata()?.len() };
    }
    let model = llama.model.metadata()?.len() as f64;
    println!("{:12}{:>10}{:>12}{:>10}{:>12}", "", "seconds", "over alone", "MB", "over model");
    for (((name, _), seconds), bytes) in cases.iter().zip(best).zip(bytes.map(|bytes| bytes as f64))
    {
        println!(
            "{name:12}{seconds:>10.2}{:>12.2}{:>10.1}{:>12.2}",
            seconds / best[0],
            bytes / 1e6,
            bytes / model
        );
    }
    Ok(())
}

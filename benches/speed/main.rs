//! The benchmark: `cargo bench`, or `cargo bench -- PART...` for some of its parts.
//!
//! It drives the real binary, and holds every output to its checksum. `docs/performance.md` explains
//! the figures.

mod capture;
mod captured;
mod compiling;
mod dispatches;
mod draws;
mod kernels;
mod llama;
mod ratios;
mod recording;
mod scaling;
mod searching;
mod starting;
mod stepping;
mod tool;

use anyhow::{Result, ensure};

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 11] = [
    ("capture", capture::measure),
    ("dispatches", dispatches::measure),
    ("stepping", stepping::measure),
    ("searching", searching::measure),
    ("compiling", compiling::measure),
    ("starting", starting::measure),
    ("scaling", scaling::measure),
    ("kernels", kernels::measure),
    ("captured", captured::measure),
    ("draws", draws::measure),
    ("recording", recording::measure),
];

fn main() -> Result<()> {
    let (flags, wanted): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` starts this too, in a build that is not worth timing.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    let names = PARTS.map(|(name, _)| name);
    for name in &wanted {
        ensure!(names.contains(&name.as_str()), "`{name}` is not among {}", names.join(", "));
    }
    for (name, measure) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n{name}");
            measure()?;
        }
    }
    Ok(())
}

//! Opening a trace of a million steps, and each kind of move with its redraw on a 200×60 screen.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use trace_format::Trace;
use wavedbg_debugger::{Debugger, NoHost};
use wavedbg_progress::Progress;
use wavedbg_tui::{App, Look};

use crate::tool::{BINARY, peak_megabytes, project};

const PLACES: usize = 50;
const MOVES: [&str; 8] = [
    "step",
    "reverse-step",
    "next",
    "reverse-next",
    "until wave-op",
    "until join",
    "continue",
    "reverse-continue",
];

pub fn measure() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("million.wavetrace");
    let mut record = Command::new(BINARY);
    record.arg("record").arg(project("tests/kernels/million-steps.wgsl")).arg("-o").arg(&path);
    ensure!(record.output()?.status.success(), "the trace could not be recorded");
    let mut screen = Buffer::empty(Rect::new(0, 0, 200, 60));
    let started = Instant::now();
    let debugger = Debugger::new(Trace::open(&path)?, Box::new(NoHost));
    let steps = debugger.here().context("the trace has no steps")?.wave.step_count();
    let mut app = App::new(debugger, Look { colour: true, ascii: false });
    app.render(&mut screen);
    println!("open {steps} steps and draw: {:.0?}", started.elapsed());

    let mut times = vec![Vec::<Duration>::new(); MOVES.len() + 1];
    for place in 0..PLACES {
        let seek = format!("goto {}", place * 31 % PLACES * steps / PLACES);
        for (line, times) in [seek.as_str()].into_iter().chain(MOVES).zip(&mut times) {
            let started = Instant::now();
            app.run(line, &Progress::default())?;
            screen.reset();
            app.render(&mut screen);
            times.push(started.elapsed());
        }
    }
    for (name, times) in ["goto"].into_iter().chain(MOVES).zip(&mut times) {
        times.sort();
        println!(
            "{name:>16}: median {:>8.1?}, worst {:>8.1?}",
            times[PLACES / 2],
            times[PLACES - 1]
        );
    }
    println!("peak memory: {} MB", peak_megabytes(std::process::id()).unwrap_or(0));
    Ok(())
}

//! `wavedbg dap`: serves an editor, and runs or opens what it launches.

use std::io::{self, BufReader};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser};
use trace_format::Verdict;
use wavedbg_dap::{Launch, LaunchError, Launched};
use wavedbg_progress::Progress;
use wavedbg_runner::{KeepSettings, RunError, Settings, ShaderSettings};

use crate::hint::Hints;
use crate::{options, report, run, session, terminal};

/// The `args` of a launch.
#[derive(Parser)]
#[command(name = "args", no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    #[arg(long, value_name = "COMMAND")]
    at: Vec<String>,
    #[command(flatten)]
    shader: ShaderSettings,
    #[command(flatten)]
    keep: KeepSettings,
}

pub fn run() -> anyhow::Result<ExitCode> {
    let launcher = |launch: &Launch, progress: &Progress| {
        launched(launch, progress).map_err(|error| LaunchError {
            message: format!("{error:#}"),
            place: error.downcast_ref().and_then(RunError::place),
        })
    };
    let serve = move || wavedbg_dap::serve(BufReader::new(io::stdin()), io::stdout(), launcher);
    let ended = wavedbg_runner::job_thread().spawn(serve)?.join();
    Ok(ended.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn launched(launch: &Launch, progress: &Progress) -> anyhow::Result<Launched> {
    if let Some(folder) = &launch.cwd {
        std::env::set_current_dir(folder)
            .with_context(|| format!("cannot enter {}", folder.display()))?;
    }
    let matches = Options::command().try_get_matches_from(&launch.args)?;
    let (given, words) = (Options::from_arg_matches(&matches)?, options::words(&matches));
    let file: &Path = &launch.program;
    let (traces, paths, report, is_fine) = if wavedbg_files::is_trace(file) && words.is_empty() {
        (session::open_traces(file, given.dispatch)?, Vec::new(), None, true)
    } else {
        let settings = Settings { shader: given.shader, keep: given.keep, wave_sizes: Vec::new() };
        let mut request = options::request(file, &settings, given.dispatch)?;
        request.opening = Some(given.dispatch.unwrap_or(0));
        let mut ran = wavedbg_runner::run(&request, progress)?;
        run::save_buffers(&ran, terminal::warn)?;
        let is_fine = run::finished(&ran).is_ok_and(|ended| ended) && ran.verdict != Verdict::Fail;
        // The adapter writes these by themselves, each with its line.
        ran.dispatches.iter_mut().for_each(|dispatch| dispatch.prints.clear());
        let text = report::text(&ran, file, &Hints::new(file, &words).of_report(&ran));
        (ran.take_traces()?, ran.paths, Some(text), is_fine)
    };
    let mut debugger = session::debugger(traces);
    if debugger.here().is_none() {
        debugger.select_dispatch(debugger.dispatch(), progress)?;
    }
    let report = match report {
        Some(text) => text,
        None => debugger.run("info trace", progress)?.text,
    };
    for line in &given.at {
        debugger.run(line, progress).with_context(|| format!("`{line}`"))?;
    }
    Ok(Launched { debugger, paths, report, status: u8::from(!is_fine) })
}

//! `wavedbg run`: compile, run and record, then open the debugger or print a report.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use trace_format::{Ending, Verdict};
use wavedbg_runner::{KeepSettings, Report, Request, RunError, Settings, ShaderSettings};

use crate::hint::Hints;
use crate::session::{self, SessionArgs};
use crate::watch::{self, Watch};
use crate::{json, options, report, terminal, waiting};

const EXAMPLES: &str = "\
Examples:
  wavedbg run test.slang
  wavedbg run scan.hlsl --groups 4 --buffer In=iota:1024 --set count=1024 --wave-size 64
  wavedbg run add.comp --buffer a=@a.npy --expect sum=@sum.txt --no-tui
  wavedbg run sort.toml --dispatch 2
  wavedbg run test.slang -x 'break 12' -x continue -x 'print total'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(help = options::FILE)]
    file: PathBuf,
    /// Print the outputs, the verdict and the findings, and open no debugger
    #[arg(long)]
    no_tui: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    /// The dispatch of a job at which the debugger opens, or after which the report is made
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    #[command(flatten)]
    shader: ShaderSettings,
    #[command(flatten)]
    keep: KeepSettings,
    #[command(flatten)]
    session: SessionArgs,
    /// Run again whenever a source file is saved, and keep the place
    #[arg(long, conflicts_with_all = ["no_tui", "json", "commands", "script"])]
    watch: bool,
}

/// `given` are the words of the shader's options, for the commands that a report suggests.
pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!args.watch || session::has_screen(), "--watch needs a terminal");
    let has_screen = session::has_screen() && !args.no_tui && !args.json;
    let is_scripted = args.session.script.is_given() || (args.session.is_placed() && !has_screen);
    let settings = Settings { shader: args.shader, keep: args.keep, wave_sizes: Vec::new() };
    let (file, dispatch, blames) = (args.file.clone(), args.dispatch, !has_screen && !args.json);
    let request = move || {
        let mut request = options::request(&file, &settings, dispatch)?;
        match has_screen || is_scripted {
            true => request.opening = Some(dispatch.unwrap_or(0)),
            false => (request.last, request.blames) = (dispatch, blames),
        }
        Ok::<_, RunError>(request)
    };
    let started = SystemTime::now();
    let mut report = perform(&request()?)?;
    let (failed, ended) = (report.verdict == Verdict::Fail, finished(&report));
    if is_scripted {
        warn_of_cut(&report);
        let status = args.session.answer(report.take_traces()?, args.json)?;
        if status != ExitCode::SUCCESS {
            return Ok(status);
        }
    } else if args.watch {
        let watch = Watch { request: Box::new(request), paths: watch::paths(&report), started };
        args.session.show(report.take_traces()?, Some(watch))?;
        return Ok(ExitCode::SUCCESS);
    } else if has_screen {
        args.session.show(report.take_traces()?, None)?;
    } else {
        print(&report, &args.file, &Hints::new(&args.file, given).of_report(&report), args.json)?;
    }
    Ok(if ended? && !failed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Does the run, and writes the buffers that `--save` names.
pub fn perform(request: &Request) -> anyhow::Result<Report> {
    let report = waiting::with_bar(|progress| match wavedbg_runner::run(request, progress) {
        // Ctrl-C reaches a running compiler too, which is then not to blame.
        Err(_) if progress.is_cancelled() => anyhow::bail!("interrupted before the run began"),
        result => Ok(result?),
    })??;
    save_buffers(&report, terminal::warn)?;
    Ok(report)
}

pub fn print(report: &Report, file: &Path, hints: &Hints, as_json: bool) -> io::Result<()> {
    match as_json {
        true => terminal::print(&json::line(&json::report(report))),
        false => terminal::print(&report::text(report, file, hints)),
    }
}

/// Whether every thread ran to its end. An instruction that we lack is an error.
pub fn finished(report: &Report) -> anyhow::Result<bool> {
    let last = report.last();
    let Ending::Unsupported { reason, location } = &last.ending else {
        return Ok(last.ending == Ending::Finished);
    };
    let line = location.map(|at| format!("{}:{}: ", last.maps().files[at.file].name, at.line));
    anyhow::bail!("{}{}{reason}", report.place("in", last.number), line.unwrap_or_default())
}

/// Half a result would be taken for a whole one by the next pass, so an unfinished run saves nothing.
pub fn save_buffers(report: &Report, warn: impl Fn(&str)) -> anyhow::Result<()> {
    for (save, snapshot) in report.saves.iter().filter(|_| report.last().ending == Ending::Finished)
    {
        if let Some(warning) = save.write(snapshot)? {
            warn(&warning);
        }
    }
    Ok(())
}

/// Where commands take the place of the report, this still says at once that steps are missing.
pub fn warn_of_cut(report: &Report) {
    if let Some(ran) = report.dispatches.iter().find(|ran| ran.is_cut) {
        let place = report.place("in", ran.number);
        terminal::warn(&format!(
            "{place}the recording is cut, so later steps are missing; see `info trace`"
        ));
    }
}

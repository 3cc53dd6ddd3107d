//! `wavedbg run`: compile, run and record, then open the debugger or print a report.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use trace_format::{Ending, Verdict};
use wavedbg_runner::{Report, Request};

use crate::hint::Hints;
use crate::options::{KeepArgs, ShaderArgs};
use crate::session::{self, SessionArgs};
use crate::watch::{self, Watch};
use crate::{json, report, terminal, waiting};

const EXAMPLES: &str = "\
Examples:
  wavedbg run test.slang
  wavedbg run scan.hlsl --groups 4 --buffer In=iota:1024 --set count=1024 --wave-size 64
  wavedbg run add.comp --buffer a=@a.npy --expect sum=@sum.txt --no-tui
  wavedbg run test.slang -x 'break 12' -x continue -x 'print total'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .slang, .hlsl, .test, .comp, .wgsl or .spv file
    file: PathBuf,
    /// Print the outputs, the verdict and the findings, and open no debugger
    #[arg(long)]
    no_tui: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shader: ShaderArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    session: SessionArgs,
    /// Run again whenever a source file is saved, and keep the place
    #[arg(long, conflicts_with_all = ["no_tui", "json", "commands", "script"])]
    watch: bool,
}

/// `given` are the words of the shader's options, for the commands that a report suggests.
pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!args.watch || session::has_screen(), "--watch needs a terminal");
    let mut request = args.shader.request(&args.file);
    args.keep.apply(&mut request);
    let has_screen = session::has_screen() && !args.no_tui && !args.json;
    request.blames = !has_screen && !args.json;
    let started = SystemTime::now();
    let report = perform(&request)?;
    let failed = report.trace.judgement.verdict == Verdict::Fail;
    let ended = finished(&report);
    if args.session.script.is_given() || (args.session.is_placed() && !has_screen) {
        let status = args.session.answer(report.trace, args.json)?;
        if status != ExitCode::SUCCESS {
            return Ok(status);
        }
    } else if args.watch {
        let paths = watch::paths(&report);
        args.session.show(report.trace, Some(Watch { request, paths, started }))?;
        return Ok(ExitCode::SUCCESS);
    } else if has_screen {
        args.session.show(report.trace, None)?;
    } else {
        print(&report, &args.file, &Hints::new(&args.file, given), args.json)?;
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
    save_buffers(&report)?;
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
    match &report.trace.execution.ending {
        Ending::Finished => Ok(true),
        Ending::StepLimit | Ending::Interrupted => Ok(false),
        Ending::Unsupported { reason, location: None } => anyhow::bail!("{reason}"),
        Ending::Unsupported { reason, location: Some(at) } => {
            anyhow::bail!("{}:{}: {reason}", report.trace.maps.files[at.file].name, at.line)
        }
    }
}

/// Half a result would be taken for a whole one by the next pass, so an unfinished run saves nothing.
pub fn save_buffers(report: &Report) -> anyhow::Result<()> {
    let trace = &report.trace;
    for (buffer, path) in report.saves.iter().filter(|_| trace.execution.ending == Ending::Finished)
    {
        let input = &trace.dispatch.buffers[*buffer];
        let output =
            trace.execution.outputs[*buffer].as_ref().and_then(|output| output.contents.as_ref());
        let bytes = output.or(input.contents.as_ref()).map_or(&[][..], |bytes| bytes);
        let mut bytes = Cow::Borrowed(bytes);
        if (bytes.len() as u64) < input.size {
            bytes.to_mut().resize(input.size as usize, 0);
        }
        trace_format::write_atomically(path, &bytes)?;
    }
    Ok(())
}

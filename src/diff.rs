//! `wavedbg diff`: the first place where two traces part, and whether the specification allows it.

use std::path::PathBuf;
use std::process::ExitCode;

use wavedbg_debugger::{Answer, Comparison, Debugger, FileComparison};
use wavedbg_tui::App;

use crate::{IMPOSSIBLE, json, session, terminal, waiting};

const EXAMPLES: &str = "\
Example:
  wavedbg record scan.slang -o emulator.wavetrace
  wavedbg record scan.slang --backend vulkan -o device.wavetrace
  wavedbg diff emulator.wavetrace device.wavetrace

Exit status: 0 the traces agree; 1 they differ; 2 one cannot be read, or has lost too much to tell.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .wavetrace file
    a: PathBuf,
    /// Another of the same shader
    b: PathBuf,
    /// Compare only this dispatch, counted from 0 [default: each pair, up to the first that differs]
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    /// Pass over what the specification allows, and exit 0 if there is nothing else
    #[arg(long)]
    forbidden_only: bool,
    /// Print the report, and open no screen
    #[arg(long)]
    no_tui: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut debuggers = open(&args)?;
    let mut files = None;
    if args.dispatch.is_none() && debuggers.iter().any(Debugger::has_many_dispatches) {
        let [a, b] = &mut debuggers;
        files = Some(waiting::with_bar(move |progress| {
            let files = FileComparison::new(a, b, args.forbidden_only, progress)?;
            for (debugger, number) in [a, b].into_iter().zip(files.parting.iter().cycle()) {
                debugger.view_dispatch(*number, progress)?;
            }
            anyhow::Ok(files)
        })??);
    }
    let [a, b] = debuggers.each_ref().map(Debugger::recording);
    let names = [(&args.a, a), (&args.b, b)]
        .map(|(path, trace)| format!("{} ({})", path.display(), trace.backend_name()));
    let names = names.each_ref().map(String::as_str);
    if let Some(files) = files.as_ref().filter(|files| files.parting.is_none()) {
        print(files.report(None, &debuggers[0], names), args.json)?;
        return Ok(status(files.counts[0] != files.counts[1], files.is_incomplete()));
    }
    let comparison = Comparison::new(a, b);
    let shown = if args.forbidden_only { comparison.first_forbidden() } else { comparison.first() };
    let mut report = comparison.report(shown, a, names);
    if let Some(files) = &files {
        report = files.report(Some(report), &debuggers[0], names);
    }
    let on_screen = shown.filter(|_| session::has_screen() && !args.no_tui && !args.json);
    if let Some((places, summary)) =
        on_screen.and_then(|shown| Some((shown.places?, shown.summary(a))))
    {
        let open = |(mut debugger, place): (Debugger, _)| {
            debugger.move_to(place);
            let mut app = App::new(debugger, session::look(args.ascii));
            app.announce("diff", &summary);
            app
        };
        wavedbg_tui::open(
            &mut debuggers.into_iter().zip(places).map(open).collect::<Vec<_>>(),
            None,
        )?;
    }
    print(report, args.json)?;
    Ok(status(shown.is_some() || files.is_some(), comparison.is_incomplete()))
}

/// Against one of many dispatches, a file of a single one is compared as it is.
fn open(args: &Args) -> anyhow::Result<[Debugger; 2]> {
    let [a, b] = [session::open_file(&args.a)?, session::open_file(&args.b)?];
    let has_many = a.dispatches().len().max(b.dispatches().len()) > 1;
    let open = |file: trace_format::TraceFile, path| {
        let stands_alone = has_many && file.dispatches().len() == 1;
        let dispatch = args.dispatch.filter(|_| !stands_alone).or(file.held().next()).unwrap_or(0);
        session::traces_of(file, path, Some(dispatch)).map(session::debugger)
    };
    Ok([open(a, &args.a)?, open(b, &args.b)?])
}

fn print(report: Answer, as_json: bool) -> std::io::Result<()> {
    terminal::print(&if as_json { json::line(&report.json.into()) } else { report.text + "\n" })
}

fn status(differs: bool, is_incomplete: bool) -> ExitCode {
    match (differs, is_incomplete) {
        (true, _) => ExitCode::FAILURE,
        (false, true) => ExitCode::from(IMPOSSIBLE),
        (false, false) => ExitCode::SUCCESS,
    }
}

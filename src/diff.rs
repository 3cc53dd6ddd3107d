//! `wavedbg diff`: the first place where two traces part, and whether the specification allows it.

use std::path::PathBuf;
use std::process::ExitCode;

use wavedbg_debugger::Comparison;
use wavedbg_tui::App;

use crate::{json, session, terminal};

const EXAMPLES: &str = "\
Example:
  wavedbg record scan.slang -o emulator.wavetrace
  wavedbg record scan.slang --backend vulkan -o device.wavetrace
  wavedbg diff emulator.wavetrace device.wavetrace

Exit status: 0 the traces agree; 1 they differ; 2 they cannot be read or compared.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .wavetrace file
    a: PathBuf,
    /// Another of the same shader
    b: PathBuf,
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
    let debuggers =
        [session::open_trace(&args.a)?, session::open_trace(&args.b)?].map(session::debugger);
    let [a, b] = debuggers.each_ref().map(|debugger| debugger.recording());
    let comparison = Comparison::new(a, b);
    anyhow::ensure!(
        !comparison.is_void(),
        "there is nothing to compare: neither run finished, and no workgroup is recorded in both"
    );
    let shown = if args.forbidden_only { comparison.first_forbidden() } else { comparison.first() };
    let names = [(&args.a, a), (&args.b, b)]
        .map(|(path, trace)| format!("{} ({})", path.display(), trace.backend_name()));
    let report = comparison.report(shown, a, [&names[0], &names[1]]);
    let on_screen = shown.filter(|_| session::has_screen() && !args.no_tui && !args.json);
    if let Some((places, summary)) =
        on_screen.and_then(|shown| Some((shown.places?, shown.summary(a))))
    {
        let open = |(mut debugger, place): (wavedbg_debugger::Debugger, _)| {
            debugger.jump(place);
            let mut app = App::new(debugger, session::look(args.ascii));
            app.announce("diff", &summary);
            app
        };
        session::open_screen(
            &mut debuggers.into_iter().zip(places).map(open).collect::<Vec<_>>(),
            None,
        )?;
    }
    terminal::print(&match args.json {
        true => json::line(&json::record(report.facts)),
        false => report.text + "\n",
    })?;
    Ok(if shown.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

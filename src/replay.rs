//! `wavedbg replay`: opens a trace, with no compiler, device or source file.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::session::{self, SessionArgs};

const EXAMPLES: &str = "\
Examples:
  wavedbg replay bug.wavetrace
  wavedbg replay bug.wavetrace --at 'origin Out[37]'
  wavedbg replay sort.wavetrace --dispatch 3
  wavedbg replay bug.wavetrace -x 'until wave-op' -x 'info op' --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .wavetrace file
    trace: PathBuf,
    /// Open at this dispatch, counted from 0 [default: where the trace was saved]
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    /// Say what the trace holds, and open no screen
    #[arg(long)]
    no_tui: bool,
    /// Print each answer as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let trace = session::open_traces(&args.trace, args.dispatch)?;
    if args.session.script.is_given() || args.no_tui || args.json || !session::has_screen() {
        return args.session.answer(trace, args.json);
    }
    args.session.show(trace, None)?;
    Ok(ExitCode::SUCCESS)
}

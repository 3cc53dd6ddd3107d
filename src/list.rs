//! `wavedbg list`: the dispatches of a trace. It reads none of them, so it is quick on any file.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::{json, session, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavedbg list sort.wavetrace")]
pub struct Args {
    /// A .wavetrace file
    trace: PathBuf,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = session::open_file(&args.trace)?;
    session::warn_of_damage(&args.trace, file.damage());
    let list = wavedbg_debugger::list_dispatches(file.dispatches(), None);
    terminal::print(&if args.json { json::line(&list.json.into()) } else { list.text + "\n" })?;
    Ok(ExitCode::SUCCESS)
}

//! `wavedbg extract`: one dispatch of a trace as a job file, to run with a source that is being edited.

use std::path::PathBuf;
use std::process::ExitCode;

use wavedbg_runner::Stored;

use crate::hint::{operand, quote};
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  wavedbg extract app.wavetrace --dispatch 12 -o bug\n  wavedbg run bug/job.toml --watch"
)]
pub struct Args {
    /// A .wavetrace file
    trace: PathBuf,
    /// The dispatch, counted from 0 [default: the one at which the trace opens]
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    /// The folder to write, which must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stored = Stored::open(&args.trace, args.dispatch)?;
    let extracted = wavedbg_runner::extract(&stored, &args.output)?;
    let source = match &extracted.source {
        Some(name) => format!("such as {name} beside it"),
        None => "since the module has none".to_owned(),
    };
    terminal::print(&terminal::clean(&format!(
        "wrote dispatch {} as {}; run it with: wavedbg run {}\nto edit the shader, set `shader` there to its source, {source}\n",
        stored.number,
        extracted.job.display(),
        quote(&operand(&extracted.job)),
    )))?;
    Ok(ExitCode::SUCCESS)
}

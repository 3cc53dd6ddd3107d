//! The `wavedbg` command: one thin file a subcommand, and all the printing.

mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  wavedbg run test.slang                 step through a shader, with every lane in view
  wavedbg run scan.comp --groups 4 --buffer data=iota:1024 --no-tui
  wavedbg record test.slang -o bug.wavetrace
  wavedbg test shaders/ --junit results.xml

Exit status: 0 fine; 1 an expectation failed or the run did not finish; 2 the job could not be done.";

/// A terminal debugger and lane visualizer for GPU wave (subgroup) code
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(wavedbg completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The exit status when the job could not be done.
const IMPOSSIBLE: u8 = 2;

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Completions { shell } => completions(shell),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", terminal::clean(&format!("{error:#}")));
        ExitCode::from(IMPOSSIBLE)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wavedbg", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

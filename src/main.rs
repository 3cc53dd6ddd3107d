//! The `wavedbg` command: one thin file a subcommand, and all the printing.

mod batch;
#[cfg(unix)]
mod capture;
mod check;
mod coverage;
mod dap;
mod diff;
mod doctor;
mod export;
mod extract;
mod findings;
mod hint;
mod json;
mod list;
mod options;
mod record;
mod replay;
mod report;
mod review;
mod run;
mod sarif;
mod script;
mod session;
mod signals;
mod terminal;
mod test;
mod waiting;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  wavedbg run test.slang                 step through a shader, with every lane in view
  wavedbg run scan.comp --groups 4 --buffer data=iota:1024 --no-tui
  wavedbg check test.slang               find what would break on another GPU
  wavedbg run sort.toml                  step through a job of many dispatches
  wavedbg record test.slang -o bug.wavetrace
  wavedbg capture -o app.wavetrace -- ./app      then: wavedbg check app.wavetrace
  wavedbg test shaders/ --junit results.xml

Exit status: 0 fine; 1 an expectation failed, the run did not finish, check found a bug or two
traces differ; 2 the job could not be done.";

/// A terminal debugger and lane visualizer for GPU wave (subgroup) code
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a shader, run it, and open the debugger
    Run(run::Args),
    /// Run a shader, and save its trace
    Record(record::Args),
    /// Hunt wave bugs: every check, at every wave size and under every legal schedule
    Check(check::Args),
    /// Run a Vulkan program, and save its dispatches with their data
    #[cfg(unix)]
    Capture(capture::Args),
    /// Write one dispatch of a trace as a job file, to run it with your source
    Extract(extract::Args),
    /// List the dispatches of a trace
    List(list::Args),
    /// Open a saved trace in the debugger
    Replay(replay::Args),
    /// Find the first place where two traces part, and say whether that is allowed
    Diff(diff::Args),
    /// Write a trace as JSON events, an annotated listing or a picture
    Export(export::Args),
    /// Run test files and folders, and judge each by its own expectations
    Test(test::Args),
    /// Serve an editor: speak the Debug Adapter Protocol on standard input and output
    Dap,
    /// Show the compilers and devices that are found, and what to do about any that is missing
    Doctor(doctor::Args),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(wavedbg completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The exit status when the job could not be done.
const IMPOSSIBLE: u8 = 2;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == wavedbg_vulkan::WORKER_ARGUMENT) {
        wavedbg_vulkan::serve();
    }
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let given = || matches.subcommand().map_or(Vec::new(), |(_, own)| options::words(own));
    let signals = match cli.command {
        // It hands them to the program.
        #[cfg(unix)]
        Command::Capture(_) => Ok(()),
        _ => signals::install(),
    };
    let result = signals.map_err(Into::into).and_then(|()| match cli.command {
        #[cfg(unix)]
        Command::Capture(args) => capture::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Run(args) => run::run(args, &given()),
        Command::Record(args) => record::run(args, &given()),
        Command::Check(args) => check::run(args, &given()),
        Command::Test(args) => test::run(args, &given()),
        Command::List(args) => list::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Export(args) => export::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Dap => dap::run(),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions { shell } => completions(shell),
    });
    signals::finish();
    result.unwrap_or_else(|error| {
        terminal::complain(&error);
        ExitCode::from(IMPOSSIBLE)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wavedbg", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

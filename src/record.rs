//! `wavedbg record`: the same run as `run`, saved as a trace file.

use std::path::PathBuf;
use std::process::ExitCode;

use wavedbg_files::Kind;
use wavedbg_runner::{KeepSettings, Settings, ShaderSettings};

use crate::batch::BatchArgs;
use crate::hint::Hints;
use crate::{IMPOSSIBLE, options, run, terminal, watch};

const EXAMPLES: &str = "\
Examples:
  wavedbg record test.slang -o bug.wavetrace
  wavedbg record scan.hlsl --groups 8192 --record 5000,0,0 -o late.wavetrace

It exits with 0 when the run finished, whatever the verdict and the findings.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(help = options::FILE)]
    file: PathBuf,
    /// The trace to write
    #[arg(short, long, value_name = "T.wavetrace")]
    output: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// The dispatch of a job at which the trace opens, or the one of a trace to record again
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    #[command(flatten)]
    shader: ShaderSettings,
    #[command(flatten)]
    keep: KeepSettings,
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    args.batch.repeat(&args.file, |paths| once(&args, given, paths))
}

/// Adds the files that it reads to `paths`.
fn once(args: &Args, given: &[String], paths: &mut Vec<PathBuf>) -> anyhow::Result<ExitCode> {
    wavedbg_files::check(&args.output, Kind::Trace)?;
    let (shader, keep) = (args.shader.clone(), args.keep.clone());
    let mut request = options::request(
        &args.file,
        &Settings { shader, keep, wave_sizes: Vec::new() },
        args.dispatch,
    )?;
    (request.blames, request.opening) = (!args.json, Some(args.dispatch.unwrap_or(0)));
    paths.extend(request.paths());
    let mut report = run::perform(&request)?;
    paths.extend(watch::paths(&report));
    let target = args.output.display();
    let bytes = report.save_traces(&args.output)?;
    let finished = run::finished(&report);
    if args.batch.script.is_given() {
        if !args.batch.answer(report, args.json)? {
            return Ok(ExitCode::from(IMPOSSIBLE));
        }
    } else {
        let hints = Hints::new(&args.file, given).of_report(&report).with_trace(&args.output);
        run::print(&report, &args.file, &hints, args.json)?;
        if !args.json {
            let (size, open) = (bytes.div_ceil(1000), hints.open());
            let line = format!("wrote {target} ({size} KB); open it with: {open}\n");
            terminal::print(&terminal::clean(&line))?;
        }
    }
    Ok(if finished? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

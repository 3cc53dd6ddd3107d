//! `wavedbg record`: the same run as `run`, saved as a trace file.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::batch::BatchArgs;
use crate::hint::Hints;
use crate::options::{KeepArgs, ShaderArgs};
use crate::{IMPOSSIBLE, run, terminal, watch};

const EXAMPLES: &str = "\
Examples:
  wavedbg record test.slang -o bug.wavetrace
  wavedbg record scan.hlsl --groups 8192 --record 5000,0,0 -o late.wavetrace

It exits with 0 when the run finished, whatever the verdict and the findings.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .slang, .hlsl, .test, .comp, .wgsl or .spv file
    file: PathBuf,
    /// The trace to write
    #[arg(short, long, value_name = "T.wavetrace")]
    output: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shader: ShaderArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    batch: BatchArgs,
}

pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    args.batch.repeat(&args.file, |paths| once(&args, given, paths))
}

/// Adds the files that it reads to `paths`.
fn once(args: &Args, given: &[String], paths: &mut Vec<PathBuf>) -> anyhow::Result<ExitCode> {
    let mut request = args.shader.request(&args.file);
    args.keep.apply(&mut request);
    request.blames = !args.json;
    let report = run::perform(&request)?;
    paths.extend(watch::paths(&report));
    let target = args.output.display();
    if args.output.canonicalize().is_ok_and(|path| report.paths.contains(&path)) {
        anyhow::bail!("{target} is an input of this run; give the trace another name");
    }
    let bytes = report.trace.save(&args.output)?;
    let finished = run::finished(&report);
    if args.batch.script.is_given() {
        if !args.batch.answer(report.trace, args.json)? {
            return Ok(ExitCode::from(IMPOSSIBLE));
        }
    } else {
        let hints = Hints::new(&args.file, given).with_trace(&args.output);
        run::print(&report, &args.file, &hints, args.json)?;
        if !args.json {
            let (size, open) = (bytes.div_ceil(1000), hints.open());
            let line = format!("wrote {target} ({size} KB); open it with: {open}\n");
            terminal::print(&terminal::clean(&line))?;
        }
    }
    Ok(if finished? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

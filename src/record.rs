//! `wavedbg record`: the same run as `run`, saved as a trace file.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::hint::Hints;
use crate::options::{KeepArgs, ShaderArgs};
use crate::{run, terminal};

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
}

pub fn run(args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    let mut request = args.shader.request(&args.file);
    args.keep.apply(&mut request);
    request.blames = !args.json;
    let report = run::perform(&request)?;
    let target = args.output.display();
    if args.output.canonicalize().is_ok_and(|path| report.paths.contains(&path)) {
        anyhow::bail!("{target} is an input of this run; give the trace another name");
    }
    let bytes = report.trace.save(&args.output)?;
    let hints = Hints::new(&args.file, given).with_trace(&args.output);
    run::print(&report, &args.file, &hints, args.json)?;
    if !args.json {
        let line = format!(
            "wrote {target} ({} KB); open it with: {}\n",
            bytes.div_ceil(1000),
            hints.open()
        );
        terminal::print(&terminal::clean(&line))?;
    }
    Ok(if run::finished(&report)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

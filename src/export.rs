//! `wavedbg export`: a trace as events for scripts, as a listing for a bug report, or as a picture.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use wavedbg_debugger::{Recording, WaveRef};
use wavedbg_tui::Look;

use crate::json;
use crate::session::{self, SessionArgs};

const EXAMPLES: &str = "\
Examples:
  wavedbg export bug.wavetrace --format jsonl | grep wave-op
  wavedbg export bug.wavetrace --format text -x 'until finding' -o report.txt
  wavedbg export bug.wavetrace --format svg -x 'until wave-op' --size 120x36 -o screen.svg

Commands move the cursor before the listing or the picture is made; their answers are not printed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .wavetrace file
    trace: PathBuf,
    #[arg(long, value_enum, default_value = "jsonl")]
    format: Format,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The size of the screen in the picture
    #[arg(long, value_name = "COLUMNSxROWS", default_value = "140x40", value_parser = size)]
    size: (u16, u16),
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One event a line, of every recorded wave
    Jsonl,
    /// The source with its masks, the findings, the notes and the state at the cursor
    Text,
    /// A picture of the screen
    Svg,
}

fn size(text: &str) -> Result<(u16, u16), &'static str> {
    let number = |text: &str| text.parse().ok().filter(|number| (1..=1000).contains(number));
    let size = text.split_once('x').and_then(|(columns, rows)| number(columns).zip(number(rows)));
    size.ok_or("give columns and rows of up to 1000, such as 120x36")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(path) = &args.output
        && path.canonicalize().is_ok_and(|path| Some(path) == args.trace.canonicalize().ok())
    {
        anyhow::bail!("{} is the trace itself; give the export another name", path.display());
    }
    let look = Look { colour: true, ascii: args.session.is_ascii() };
    let mut app = args.session.app(session::open_trace(&args.trace)?, look)?;
    let mut write = |out: &mut dyn Write| match args.format {
        Format::Jsonl => events(app.debugger().recording(), out),
        Format::Text => out.write_all(app.debugger().listing().as_bytes()),
        Format::Svg => out.write_all(app.svg(args.size.0, args.size.1).as_bytes()),
    };
    if let Some(path) = &args.output {
        let mut bytes = Vec::new();
        write(&mut bytes)?;
        trace_format::write_atomically(path, &bytes)?;
    } else {
        let mut out = BufWriter::new(io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            result => result?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn events(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let mut steps = recording.waves().flat_map(WaveRef::steps).filter(|step| step.is_shown());
    steps.try_for_each(|step| {
        out.write_all(json::line(&json::record(step.event_facts())).as_bytes())
    })
}

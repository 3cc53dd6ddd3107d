//! `wavedbg export`: a trace as events for scripts, as a listing for a bug report, or as a picture.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use wavedbg_debugger::{Debugger, Recording, WaveRef};
use wavedbg_files::{Kind, Readers};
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
    /// Only this dispatch, counted from 0 [default: all for jsonl, else where the trace was saved]
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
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
    /// One event a line, of every recorded wave of every dispatch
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
    let kind = match args.format {
        Format::Jsonl => Kind::Events,
        Format::Text => Kind::Listing,
        Format::Svg => Kind::Svg,
    };
    args.output.iter().try_for_each(|path| wavedbg_files::check(path, kind))?;
    let look = Look { colour: true, ascii: args.session.is_ascii() };
    let mut app = args.session.app(session::open_traces(&args.trace, args.dispatch)?, look)?;
    let mut write = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        match args.format {
            Format::Jsonl => all_events(app.debugger(), &args, &mut out)?,
            Format::Text => out.write_all(app.debugger().listing().as_bytes())?,
            Format::Svg => out.write_all(app.svg(args.size.0, args.size.1).as_bytes())?,
        }
        anyhow::Ok(out.flush()?)
    };
    let has_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match &args.output {
        Some(path) => wavedbg_files::write_with(path, kind, Readers::Usual, |file| write(file))?
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => match write(&mut io::stdout().lock()) {
            Err(error) if error.downcast_ref().is_some_and(has_left) => {}
            result => result?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

/// The events of the dispatch that was asked for, or of one dispatch after the other.
fn all_events(debugger: &Debugger, args: &Args, out: &mut dyn Write) -> anyhow::Result<()> {
    let all = 0..debugger.summaries().len() as u32;
    let warned = debugger.recording().trace().provenance.damage.clone();
    let is_wanted = |number: &u32| args.dispatch.is_none_or(|wanted| wanted == *number);
    for number in all.filter(|number| is_wanted(number) && !debugger.is_left_out(*number)) {
        debugger.visit(number, |recording| {
            let damage = &recording.trace().provenance.damage;
            if *damage != warned {
                session::warn_of_damage(&args.trace, damage);
            }
            events(recording, out)
        })??;
    }
    Ok(())
}

fn events(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let mut steps = recording.waves().flat_map(WaveRef::steps).filter(|step| step.is_shown());
    steps.try_for_each(|step| out.write_all(json::line(&step.event_json()).as_bytes()))
}

//! `wavedbg check`: every check, at every wave size and under every legal schedule.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};
use trace_format::{Ending, Schedule, Severity, Verdict, WAVE_SIZES};
use wavedbg_debugger::plural;
use wavedbg_runner::{Request, Run, Sighting, SizeRuns, Sweep, list_sizes};

use crate::batch::BatchArgs;
use crate::findings::Printer;
use crate::hint::Hints;
use crate::options::{self, KeepArgs, ShaderArgs, schedule_words};
use crate::terminal::{Tone, clean, paint};
use crate::{IMPOSSIBLE, json, report, run, terminal, waiting, watch};

const EXAMPLES: &str = "\
Examples:
  wavedbg check test.slang
  wavedbg check scan.hlsl --groups 4 --buffer In=random:1024 --wave-sizes 32,64
  wavedbg check sum.comp --set 'id:0=$wave' --buffer data=iota:256 --expect total=32640

It exits with 1 when it finds anything but a note, or when an expectation fails at any size.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .slang, .hlsl, .test, .comp, .wgsl or .spv file
    file: PathBuf,
    /// The wave sizes to try [default: all six that the shader allows]
    #[arg(long, value_name = "4,8,...", value_delimiter = ',', value_parser = options::wave_size)]
    #[arg(conflicts_with = "wave_size")]
    wave_sizes: Vec<u32>,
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
    let mut request = Request { blames: !args.json, ..args.shader.request(&args.file) };
    args.keep.apply(&mut request);
    anyhow::ensure!(
        request.device.is_none(),
        "check runs only in the emulator; leave out --backend"
    );
    let sizes = match (&request.wave_size, args.wave_sizes.as_slice()) {
        (Some(size), _) => std::slice::from_ref(size),
        (None, []) => &WAVE_SIZES,
        (None, sizes) => sizes,
    };
    let sweep = waiting::with_bar(|progress| wavedbg_runner::sweep(&request, sizes, progress))??;
    let (hints, usual) = (Hints::new(&args.file, given), &sweep.sizes[sweep.usual]);
    paths.extend(watch::paths(&usual.report));
    terminal::print(&match args.json {
        true => json::line(&as_json(&sweep, &hints)),
        false => text(&sweep, &args.file, &hints),
    })?;
    run::save_buffers(&usual.report)?;
    if args.batch.script.is_given() && !sweep.interrupted {
        let request = Request { wave_size: Some(usual.wave_size()), blames: false, ..request };
        if !args.batch.answer(run::perform(&request)?.trace, args.json)? {
            return Ok(ExitCode::from(IMPOSSIBLE));
        }
    }
    let mut is_fine = !sweep.interrupted && failed(&sweep).is_empty();
    for size in &sweep.sizes {
        is_fine &= run::finished(&size.report)?;
    }
    is_fine &= sweep.findings.iter().all(|seen| seen.finding.code.severity() == Severity::Note);
    Ok(if is_fine { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The sizes at which an expectation fails.
fn failed(sweep: &Sweep) -> Vec<&SizeRuns> {
    sweep.sizes.iter().filter(|size| size.verdict() == Verdict::Fail).collect()
}

fn command(seen: &Sighting, hints: &Hints) -> Option<String> {
    hints.of_run(seen.finding.wave_size, seen.schedule).at(&seen.finding, seen.spot)
}

fn as_json(sweep: &Sweep, hints: &Hints) -> Value {
    let finding = |seen: &Sighting| {
        let mut value = json::finding(&seen.finding, &sweep.sizes[seen.size].report.trace.maps);
        value["wave_sizes"] = json!(seen.wave_sizes);
        value["command"] = json!(command(seen, hints));
        value
    };
    let runs = sweep.sizes.iter().flat_map(|size| {
        size.runs.iter().enumerate().map(|(index, run)| {
            let [switch, rejoin, order] = schedule_words(run.schedule).map(|(_, value)| value);
            json!({
                "wave_size": size.wave_size(), "switch": switch, "rejoin": rejoin, "order": order,
                "ending": run.ending.name(),
                "outputs": run.class.map(letter),
                "verdict": (index == 0).then(|| size.verdict().name()),
            })
        })
    });
    let failures = failed(sweep).into_iter().flat_map(|size| {
        let failures = size.report.trace.judgement.failures.iter();
        failures.map(|failure| format!("with {} lanes, {failure}", size.wave_size()))
    });
    let mut value = json::report(&sweep.sizes[sweep.usual].report);
    if !failed(sweep).is_empty() {
        value["verdict"] = Verdict::Fail.name().into();
    }
    value["findings"] = sweep.findings.iter().map(finding).collect();
    value["failures"] = failures.collect();
    value["notices"] = json!(sweep.notices);
    value["timing"] = json::timing(sweep.timing);
    value["runs"] = runs.collect();
    value
}

fn text(sweep: &Sweep, file: &Path, hints: &Hints) -> String {
    let count = sweep.sizes.iter().map(|size| size.runs.len()).sum();
    let dispatch = report::dispatch(&sweep.sizes[sweep.usual].report.trace);
    let mut lines = vec![format!("{}: {dispatch}, {}", file.display(), plural(count, "run"))];
    lines.extend(sweep.notices.iter().map(|notice| format!("note: {notice}")));
    let mut parts = vec![clean(&lines.join("\n")), table(sweep)];
    for seen in &sweep.findings {
        let is_everywhere = seen.wave_sizes.len() == sweep.sizes.len();
        let sizes = match is_everywhere {
            true => "at every wave size".to_owned(),
            false => format!("with {} lanes", list_sizes(&seen.wave_sizes, "or")),
        };
        let printer = Printer {
            maps: &sweep.sizes[seen.size].report.trace.maps,
            main: file,
            note: (sweep.sizes.len() > 1).then(|| format!("this happens {sizes}")),
            command: command(seen, hints),
        };
        parts.push(printer.render(&seen.finding));
    }
    parts.push(summary(sweep, hints));
    parts.join("\n\n")
}

fn letter(class: usize) -> String {
    ('A'..='Z').chain('a'..='z').nth(class).unwrap_or('?').to_string()
}

/// A row for each schedule, and a column for each size.
fn table(sweep: &Sweep) -> String {
    let row = |title: &str, cell: &dyn Fn(&SizeRuns) -> (String, Option<Tone>)| {
        let cells = sweep.sizes.iter().map(cell).map(|(text, tone)| {
            let text = format!("{text:>6}");
            tone.map_or(text.clone(), |tone| paint(&text, tone))
        });
        format!("  {title:<28}{}", cells.collect::<String>())
    };
    let usual = &sweep.sizes[sweep.usual].runs[0];
    let outputs = |run: Option<&Run>| match run.map(|run| run.class) {
        None => ("-".to_owned(), None),
        Some(None) => ("stop".to_owned(), Some(Tone::Bad)),
        Some(class @ Some(number)) => {
            (letter(number), (class != usual.class).then_some(Tone::Wary))
        }
    };
    let mut schedules: Vec<Schedule> = Vec::new();
    for run in sweep.sizes.iter().flat_map(|size| &size.runs) {
        if !schedules.contains(&run.schedule) {
            schedules.push(run.schedule);
        }
    }
    let mut rows = vec![row("wave size", &|size| (size.wave_size().to_string(), None))];
    for schedule in schedules {
        let words = schedule_words(schedule).into_iter().zip(schedule_words(usual.schedule));
        let changed = words.into_iter().find(|(own, usual)| own != usual);
        let title =
            changed.map_or("outputs".into(), |((flag, value), _)| format!("{flag} {value}"));
        rows.push(row(&title, &|size| outputs(size.runs.iter().find(|r| r.schedule == schedule))));
    }
    if sweep.sizes.iter().any(|size| size.verdict() != Verdict::None) {
        rows.push(row("expectations", &|size| {
            let tone = if size.verdict() == Verdict::Pass { Tone::Good } else { Tone::Bad };
            (size.verdict().name().to_owned(), Some(tone))
        }));
    }
    rows.push("  (runs with the same letter agree)".to_owned());
    rows.join("\n")
}

fn summary(sweep: &Sweep, hints: &Hints) -> String {
    let mut text = String::new();
    let failed = failed(sweep);
    let finished = failed.iter().filter(|size| size.runs[0].ending == Ending::Finished);
    let usual = sweep.sizes[sweep.usual].wave_size();
    if let Some(size) = finished.min_by_key(|size| size.wave_size().abs_diff(usual)) {
        let hints = hints.of_run(size.wave_size(), size.runs[0].schedule);
        let failure = report::failure(&size.report, &hints);
        text +=
            &format!("{} with {} lanes, {failure}\n", paint("fail:", Tone::Bad), size.wave_size());
    }
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let found = sweep.findings.iter().filter(|seen| seen.finding.code.severity() == severity);
        Some(found.count()).filter(|&count| count > 0).map(|count| plural(count, severity.name()))
    });
    let found = counts.iter().flatten().cloned().collect::<Vec<_>>().join(", ");
    let is_stopped = |size: &SizeRuns| match size.runs[0].ending {
        Ending::Finished => false,
        Ending::StepLimit => counts[..2] == [None, None],
        Ending::Interrupted | Ending::Unsupported { .. } => true,
    };
    text + &match (found.is_empty(), counts[..2] == [None, None]) {
        _ if sweep.interrupted || sweep.sizes.iter().any(is_stopped) => {
            format!("{} the check is incomplete\n", paint("stopped:", Tone::Bad))
        }
        (true, _) if !failed.is_empty() => String::new(),
        (true, _) => format!("{} no wave bug was found\n", paint("clean:", Tone::Good)),
        (false, only_notes) => {
            format!(
                "{} {found}\n",
                paint("found:", if only_notes { Tone::Wary } else { Tone::Bad })
            )
        }
    }
}

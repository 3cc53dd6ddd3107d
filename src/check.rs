//! `wavedbg check`: every check, at every wave size and under every legal schedule.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};
use trace_format::{Ending, Schedule, Severity, Verdict};
use wavedbg_debugger::plural;
use wavedbg_files::Kind;
use wavedbg_runner::{
    KeepSettings, Occurrence, Run, Settings, ShaderSettings, Sighting, SizeRuns, Sweep, causes,
    list_sizes, schedule_words,
};

use crate::batch::BatchArgs;
use crate::findings::{self, Printer};
use crate::hint::Hints;
use crate::terminal::{Tone, clean, paint};
use crate::{
    IMPOSSIBLE, coverage, json, options, report, review, run, sarif, terminal, waiting, watch,
};

const EXAMPLES: &str = "\
Examples:
  wavedbg check test.slang
  wavedbg check scan.hlsl --groups 4 --buffer In=random:1024 --wave-sizes 32,64
  wavedbg check sum.comp --set 'id:0=$wave' --buffer data=iota:256 --expect total=32640

It exits with 1 when it finds anything but a note, or when an expectation fails at any size.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(help = options::FILE)]
    file: PathBuf,
    /// The wave sizes to try [default: all six that the shader allows]
    #[arg(long, value_name = "4,8,...", value_delimiter = ',', value_parser = wavedbg_runner::wave_size)]
    #[arg(conflicts_with = "wave_size")]
    wave_sizes: Vec<u32>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print it in this form; SARIF is what code review tools read
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
    /// Write which lines ran, as an LCOV tracefile
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Check a job only up to this dispatch, or only this one of a trace
    #[arg(long, value_name = "N")]
    dispatch: Option<u32>,
    #[command(flatten)]
    shader: ShaderSettings,
    #[command(flatten)]
    keep: KeepSettings,
    #[command(flatten)]
    batch: BatchArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

impl Format {
    pub fn print(
        self,
        file: &Path,
        text: impl FnOnce() -> String,
        object: impl FnOnce() -> Value,
    ) -> std::io::Result<()> {
        terminal::print(&match self {
            Self::Text => text(),
            Self::Json => json::line(&object()),
            Self::Sarif => json::line(&sarif::of(&object(), file)),
        })
    }
}

pub fn run(mut args: Args, given: &[String]) -> anyhow::Result<ExitCode> {
    args.format = if args.json { Format::Json } else { args.format };
    args.json = args.format != Format::Text;
    anyhow::ensure!(
        args.format != Format::Sarif || !args.batch.script.is_given(),
        "SARIF has no room for the answers to commands"
    );
    args.batch.repeat(&args.file, |paths| once(&args, given, paths))
}

/// Adds the files that it reads to `paths`.
fn once(args: &Args, given: &[String], paths: &mut Vec<PathBuf>) -> anyhow::Result<ExitCode> {
    let (shader, keep, wave_sizes) =
        (args.shader.clone(), args.keep.clone(), args.wave_sizes.clone());
    let settings = Settings { shader, keep, wave_sizes };
    args.lcov.iter().try_for_each(|path| wavedbg_files::check(path, Kind::Lcov))?;
    if wavedbg_files::is_trace(&args.file) {
        anyhow::ensure!(!args.batch.script.is_given(), "commands need one dispatch; use replay");
        let hints = Hints::new(&args.file, given);
        return review::run(
            &args.file,
            args.dispatch,
            &settings,
            &hints,
            args.format,
            args.lcov.as_deref(),
        );
    }
    let mut request = options::request(&args.file, &settings, args.dispatch)?;
    (request.blames, request.last) = (!args.json, args.dispatch);
    paths.extend(request.paths());
    anyhow::ensure!(
        request.backend.is_emulator(),
        "check runs only in the emulator; {}",
        if request.is_job() { "add --backend emulator" } else { "leave out --backend" }
    );
    anyhow::ensure!(
        !request.skips_checks(),
        "check cannot be used with --no-checks; silence one finding with --allow CODE, or use run"
    );
    let sweep = waiting::with_bar(|progress| wavedbg_runner::sweep(&request, progress))??;
    let usual = &sweep.sizes[sweep.usual];
    let hints = Hints::new(&args.file, given).of_report(&usual.report);
    paths.extend(watch::paths(&usual.report));
    args.format.print(
        &args.file,
        || text(&sweep, &args.file, &hints),
        || as_json(&sweep, &hints.whole()),
    )?;
    coverage::save(&sweep.coverage, args.lcov.as_deref())?;
    run::save_buffers(&usual.report, terminal::warn)?;
    if args.batch.script.is_given() && !sweep.interrupted {
        (request.wave_size, request.blames) = (Some(usual.wave_size()), false);
        request.opening = Some(args.dispatch.unwrap_or(0));
        if !args.batch.answer(run::perform(&request)?, args.json)? {
            return Ok(ExitCode::from(IMPOSSIBLE));
        }
    }
    let mut is_fine = !sweep.interrupted && failed(&sweep).is_empty();
    for size in &sweep.sizes {
        is_fine &= run::finished(&size.report)?;
    }
    is_fine &= sweep.findings.iter().all(|seen| seen.finding.severity == Severity::Note);
    Ok(if is_fine { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The sizes at which an expectation fails.
fn failed(sweep: &Sweep) -> Vec<&SizeRuns> {
    sweep.sizes.iter().filter(|size| size.verdict() == Verdict::Fail).collect()
}

fn command(sweep: &Sweep, seen: &Sighting, hints: &Hints) -> Option<String> {
    let size = &sweep.sizes[seen.size];
    let hints = hints.of_run(size.wave_size(), seen.schedule, size.runs[0].schedule);
    hints.of_dispatch(Some(seen.dispatch)).at(&seen.finding, seen.spot)
}

fn occurrences(sweep: &Sweep) -> Vec<Occurrence<'_>> {
    sweep.findings.iter().map(|seen| sweep.occurrence(seen)).collect()
}

fn as_json(sweep: &Sweep, hints: &Hints) -> Value {
    let finding = |(seen, cause): (&Sighting, Option<usize>)| {
        let ran = &sweep.sizes[seen.size].report.dispatches[seen.dispatch];
        let mut value = json::finding(&seen.finding, ran.maps(), ran.known_as());
        value["wave_sizes"] = json!(seen.wave_sizes);
        value["cause"] = json!(cause);
        value["command"] = json!(command(sweep, seen, hints));
        value
    };
    let runs = sweep.sizes.iter().flat_map(|size| {
        size.runs.iter().enumerate().map(|(index, run)| {
            let [switch, rejoin, order, fill, helpers] =
                schedule_words(run.schedule).map(|(_, value)| value);
            json!({
                "wave_size": size.wave_size(), "switch": switch, "rejoin": rejoin, "order": order,
                "fill": fill, "helpers": helpers,
                "ending": run.ending.name(),
                "outputs": run.class.map(letter),
                "verdict": (index == 0).then(|| size.verdict().name()),
            })
        })
    });
    let failures = failed(sweep).into_iter().flat_map(|size| {
        let failures = size.report.failures().into_iter();
        failures.map(|failure| format!("with {} lanes, {failure}", size.wave_size()))
    });
    let mut value = json::report(&sweep.sizes[sweep.usual].report);
    if !failed(sweep).is_empty() {
        value["verdict"] = Verdict::Fail.name().into();
    }
    value["findings"] =
        sweep.findings.iter().zip(causes(&occurrences(sweep))).map(finding).collect();
    value["coverage"] = coverage::as_json(&sweep.coverage);
    value["failures"] = failures.collect();
    value["notices"] = json!(sweep.notices);
    value["timing"] = json::timing(sweep.timing);
    value["runs"] = runs.collect();
    value
}

fn text(sweep: &Sweep, file: &Path, hints: &Hints) -> String {
    let count = sweep.sizes.iter().map(|size| size.runs.len()).sum();
    let dispatch = report::work(&sweep.sizes[sweep.usual].report);
    let compiler = report::compilers(&sweep.sizes[sweep.usual].report);
    let runs = plural(count, "run");
    let mut lines = vec![format!("{}: {dispatch}, {runs}, compiled by {compiler}", file.display())];
    lines.extend(sweep.notices.iter().map(|notice| format!("note: {notice}")));
    let mut parts = vec![clean(&lines.join("\n")), table(sweep)];
    parts.extend(findings::grouped(&occurrences(sweep), |index, is_whole| {
        let seen = &sweep.findings[index];
        let is_everywhere = seen.wave_sizes.len() == sweep.sizes.len();
        let sizes = match is_everywhere {
            true => "at every wave size".to_owned(),
            false => format!("with {} lanes", list_sizes(&seen.wave_sizes, "or")),
        };
        let all = &sweep.sizes[seen.size].report.dispatches;
        let dispatch = (all.len() > 1).then(|| format!(" in dispatch {}", seen.dispatch));
        let sizes = (sweep.sizes.len() > 1).then(|| format!(" {sizes}"));
        let place: String = dispatch.into_iter().chain(sizes).collect();
        Printer {
            maps: all[seen.dispatch].maps(),
            stage: all[seen.dispatch].stage(),
            main: &all[seen.dispatch].shader,
            note: (!place.is_empty()).then(|| format!("this happens{place}")),
            command: is_whole.then(|| command(sweep, seen, hints)).flatten(),
        }
    }));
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
        let changed = words.into_iter().rfind(|(own, usual)| own != usual);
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
        let hints = hints.of_run(size.wave_size(), size.runs[0].schedule, size.runs[0].schedule);
        let failure = report::failure(&size.report, &hints);
        text +=
            &format!("{} with {} lanes, {failure}\n", paint("fail:", Tone::Bad), size.wave_size());
    }
    let found = findings::tally(&occurrences(sweep));
    let only_notes = sweep.findings.iter().all(|seen| seen.finding.severity == Severity::Note);
    let is_stopped = |size: &SizeRuns| match size.runs[0].ending {
        Ending::Finished => false,
        Ending::StepLimit => only_notes,
        Ending::Interrupted | Ending::Unsupported { .. } => true,
    };
    let lines = coverage::text(&sweep.coverage);
    let nothing = "no thread wrote to a buffer or an image, so little was checked; give it inputs with --set, --buffer and --groups";
    let (word, tone, rest) = match found.is_empty() {
        _ if sweep.interrupted || sweep.sizes.iter().any(is_stopped) => {
            ("stopped:", Tone::Bad, "the check is incomplete".to_owned())
        }
        true if !failed.is_empty() => return format!("{text}      {lines}\n"),
        true if !sweep.coverage.wrote => ("inconclusive:", Tone::Wary, nothing.to_owned()),
        true => ("clean:", Tone::Good, "no wave bug was found".to_owned()),
        false if !only_notes => ("found:", Tone::Bad, found),
        false if sweep.coverage.wrote => ("found:", Tone::Wary, found),
        false => ("found:", Tone::Wary, format!("{found}, but {nothing}")),
    };
    format!("{text}{} {rest}\n{:indent$} {lines}\n", paint(word, tone), "", indent = word.len())
}

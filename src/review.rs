//! `wavedbg check` on a trace: the findings of its dispatches by shader, and whether the emulator
//! gives the stored outputs.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use serde_json::{Value, json};
use trace_format::{Severity, Summary, TraceError, TraceFile};
use wavedbg_debugger::plural;
use wavedbg_runner::{Occurrence, Recurring, Review, Reviewed, Settings, list_sizes};

use crate::check::Format;
use crate::findings::{Printer, grouped};
use crate::hint::Hints;
use crate::terminal::{Tone, clean, paint};
use crate::{IMPOSSIBLE, coverage, json, session, waiting};

/// The most dispatches that one sentence names.
const MAX_NAMED: usize = 6;

pub fn run(
    path: &Path,
    dispatch: Option<u32>,
    settings: &Settings,
    hints: &Hints,
    format: Format,
    lcov: Option<&Path>,
) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        settings.shader.allow_checks(),
        "check needs the emulator and its checks; leave out --backend and --no-checks"
    );
    let file = session::open_file(path)?;
    session::warn_of_damage(path, file.damage());
    let numbers = chosen(&file, dispatch)?;
    let review = waiting::with_bar_of("dispatches", |progress| {
        wavedbg_runner::review(path, &file, &numbers, settings, progress)
    })??;
    let notices = notices(file.dispatches(), dispatch);
    let text = || text(&review, path, &notices, hints, numbers.len());
    format.print(path, text, || as_object(&review, &notices, &hints.whole()))?;
    coverage::save(&review.coverage, lcov)?;
    Ok(match () {
        () if has_bugs(&review) => ExitCode::FAILURE,
        () if is_complete(&review, numbers.len()) => ExitCode::SUCCESS,
        () => ExitCode::from(IMPOSSIBLE),
    })
}

fn chosen(file: &TraceFile, dispatch: Option<u32>) -> anyhow::Result<Vec<u32>> {
    let all: Vec<u32> = file.held().collect();
    match dispatch {
        Some(number) if all.contains(&number) => Ok(vec![number]),
        Some(number) => Err(file.trace(number).err().unwrap_or(TraceError::NotATrace).into()),
        None if all.is_empty() => {
            anyhow::bail!("the trace holds the data of no dispatch; `wavedbg list` says why")
        }
        None => Ok(all),
    }
}

/// What a check of the whole trace does not see.
fn notices(summaries: &[Option<Summary>], dispatch: Option<u32>) -> Vec<String> {
    let mut reasons = BTreeMap::<&str, Vec<u32>>::new();
    for (number, summary) in (0..).zip(summaries).filter(|_| dispatch.is_none()) {
        if let Some(reason) = summary.as_ref().and_then(|it| it.left_out.as_deref()) {
            reasons.entry(reason).or_default().push(number);
        }
    }
    let sentence = |(reason, numbers): (&str, Vec<u32>)| match reason {
        "" => format!(
            "the capture only lists {}; `capture --all` keeps their data too",
            plural(numbers.len(), "more dispatch")
        ),
        reason => format!("{} could not be captured, since {reason}", named(&numbers)),
    };
    reasons.into_iter().map(sentence).collect()
}

fn named(numbers: &[u32]) -> String {
    match numbers {
        [only] => format!("dispatch {only}"),
        _ if numbers.len() <= MAX_NAMED => format!("dispatches {}", list_sizes(numbers, "and")),
        _ => format!("dispatch {} and {} more", numbers[0], numbers.len() - 1),
    }
}

fn disagrees(reviewed: &Reviewed) -> bool {
    reviewed.agreement.as_ref().is_ok_and(|agreement| !agreement.holds)
}

fn has_bugs(review: &Review) -> bool {
    review.findings.iter().any(|it| it.finding.severity != Severity::Note)
        || review.dispatches.iter().any(disagrees)
}

fn is_complete(review: &Review, wanted: usize) -> bool {
    review.dispatches.iter().filter(|it| it.is_checked).count() == wanted
}

fn command(recurring: &Recurring, hints: &Hints) -> Option<String> {
    let [own, usual] = recurring.schedules;
    let hints =
        hints.of_stored(recurring.dispatches[0]).of_run(recurring.finding.wave_size, own, usual);
    hints.at(&recurring.finding, recurring.spot)
}

fn as_object(review: &Review, notices: &[String], hints: &Hints) -> Value {
    let finding = |it: &Recurring| {
        let mut value = json::finding(&it.finding, it.maps(), it.dispatches[0] as usize);
        value["shader"] = json!(it.shader);
        value["dispatches"] = json!(it.dispatches);
        value["wave_sizes"] = json!(it.wave_sizes);
        value["command"] = json!(command(it, hints));
        value
    };
    let dispatch = |it: &Reviewed| {
        let difference = it.agreement.as_ref().ok().and_then(|it| it.difference.as_ref());
        let (class, sentence) = difference.map(|(class, sentence)| (class, sentence)).unzip();
        let reason = it.agreement.as_ref().err().or(sentence.filter(|_| disagrees(it)));
        json!({"number": it.number, "shader": it.shader, "agrees": it.agreement.as_ref().ok().map(|it| it.holds),
            "reason": reason, "class": class, "difference": sentence})
    };
    let verdict = match review.dispatches.iter().any(|it| it.agreement.is_ok()) {
        _ if review.dispatches.iter().any(disagrees) => "fail",
        true => "pass",
        false => "none",
    };
    json!({
        "verdict": verdict,
        "findings": review.findings.iter().map(finding).collect::<Value>(),
        "dispatches": review.dispatches.iter().map(dispatch).collect::<Value>(),
        "notices": notices,
        "coverage": coverage::as_json(&review.coverage),
    })
}

fn text(review: &Review, path: &Path, notices: &[String], hints: &Hints, wanted: usize) -> String {
    let mut shaders = Vec::<(&str, Vec<&Reviewed>)>::new();
    for reviewed in &review.dispatches {
        match shaders.iter_mut().find(|(name, _)| *name == reviewed.shader) {
            Some((_, all)) => all.push(reviewed),
            None => shaders.push((&reviewed.shader, vec![reviewed])),
        }
    }
    let counts = [plural(review.dispatches.len(), "dispatch"), plural(shaders.len(), "shader")];
    let mut lines =
        vec![format!("{}: {} of {}, run in the emulator", path.display(), counts[0], counts[1])];
    lines.extend(notices.iter().map(|notice| format!("note: {notice}")));
    let mut parts = vec![clean(&lines.join("\n")), table(review, &shaders)];
    for all in review.findings.chunk_by(|a, b| a.shader == b.shader) {
        let occurrences =
            all.iter().map(|it| Occurrence { finding: &it.finding, dispatch: 0, only_with: None });
        parts.extend(grouped(&occurrences.collect::<Vec<_>>(), |index, is_whole| {
            let Recurring { dispatches, shader, wave_sizes, .. } = &all[index];
            let (dispatches, sizes) = (named(dispatches), list_sizes(wave_sizes, "or"));
            Printer {
                maps: all[index].maps(),
                stage: all[index].stage(),
                main: Path::new(""),
                note: Some(clean(&format!(
                    "this happens in {dispatches} of {shader}, with {sizes} lanes"
                ))),
                command: is_whole.then(|| command(&all[index], hints)).flatten(),
            }
        }));
    }
    parts.extend(shaders.iter().filter_map(|(name, all)| trouble(name, all, hints)));
    parts.push(format!("{}       {}\n", summary(review, wanted), coverage::text(&review.coverage)));
    parts.join("\n\n")
}

/// A row for each shader.
fn table(review: &Review, shaders: &[(&str, Vec<&Reviewed>)]) -> String {
    let width =
        shaders.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).clamp(6, 50);
    let row = |(name, all): &(&str, Vec<&Reviewed>)| {
        let agreements = || all.iter().filter_map(|it| it.agreement.as_ref().ok());
        let class = agreements().find_map(|it| Some(it.difference.as_ref()?.0));
        let (outputs, tone) = match class {
            _ if all.iter().any(|it| disagrees(it)) => ("differ".to_owned(), Tone::Bad),
            _ if agreements().count() < all.len() => ("not compared".to_owned(), Tone::Wary),
            Some(class) => (format!("agree ({class})"), Tone::Good),
            None => ("equal".to_owned(), Tone::Good),
        };
        let found = counts(review.findings.iter().filter(|it| it.shader == *name));
        let outputs = paint(&format!("{outputs:26}"), tone);
        format!(
            "  {:width$}  {:>5}  {:>10}  {outputs}{found}",
            clean(name),
            all[0].number,
            all.len()
        )
        .trim_end()
        .to_owned()
    };
    let heading = format!("  {:width$}  first  dispatches  {:26}findings", "shader", "outputs");
    [heading].into_iter().chain(shaders.iter().map(row)).collect::<Vec<_>>().join("\n")
}

/// The first dispatch of a shader that differs or did not run.
fn trouble(name: &str, all: &[&Reviewed], hints: &Hints) -> Option<String> {
    let differing: Vec<_> = all.iter().filter(|it| disagrees(it)).collect();
    let failed = || all.iter().filter(|it| it.agreement.is_err()).collect();
    let troubled = if differing.is_empty() { failed() } else { differing };
    let (first, numbers): (_, Vec<_>) =
        (troubled.first()?, troubled.iter().map(|it| it.number).collect());
    let (word, tone, why) = match &first.agreement {
        Ok(agreement) => {
            let open = hints.of_stored(first.number).open();
            (
                "differs:",
                Tone::Bad,
                format!("{}\n      debug it: {open}", agreement.difference.as_ref()?.1),
            )
        }
        Err(why) => (if first.is_checked { "note:" } else { "not run:" }, Tone::Wary, why.clone()),
    };
    Some(format!(
        "{} {}",
        paint(word, tone),
        clean(&format!("{} of {name}: {why}", named(&numbers)))
    ))
}

fn counts<'r>(findings: impl Iterator<Item = &'r Recurring>) -> String {
    crate::findings::counts(findings.map(|it| &it.finding))
}

fn summary(review: &Review, wanted: usize) -> String {
    let differing = review.dispatches.iter().filter(|it| disagrees(it)).count();
    let differing =
        (differing > 0).then(|| format!("other outputs in {}", plural(differing, "dispatch")));
    let found =
        [counts(review.findings.iter())].into_iter().chain(differing).filter(|it| !it.is_empty());
    let found = found.collect::<Vec<_>>().join(", ");
    let checked = review.dispatches.iter().filter(|it| it.is_checked).count();
    let stopped = format!(
        "{} only {checked} of {} could be checked\n",
        paint("stopped:", Tone::Bad),
        plural(wanted, "dispatch")
    );
    let stopped = if is_complete(review, wanted) { "" } else { &stopped };
    match found.is_empty() {
        true if stopped.is_empty() => {
            format!("{} no wave bug was found\n", paint("clean:", Tone::Good))
        }
        true => stopped.to_owned(),
        false => format!(
            "{} {found}\n{stopped}",
            paint("found:", if has_bugs(review) { Tone::Bad } else { Tone::Wary })
        ),
    }
}

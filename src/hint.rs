//! Commands that a user can paste to open the debugger at the place that a report speaks of.

use std::path::Path;

use trace_format::{Code, Finding, Place, Schedule};
use wavedbg_debugger::triple;
use wavedbg_runner::{Blame, Spot};

use crate::options::schedule_words;

/// How to get back to one run.
pub struct Hints {
    /// The words behind `wavedbg` that run it again.
    run: Vec<String>,
    /// Those that open its saved trace, if it has one.
    replay: Option<Vec<String>>,
}

impl Hints {
    /// `options` are the words that the user gave beside the file.
    pub fn new(file: &Path, options: &[String]) -> Self {
        Self { run: [&["run".to_owned(), operand(file)], options].concat(), replay: None }
    }

    pub fn with_trace(self, trace: &Path) -> Self {
        Self { replay: Some(vec!["replay".to_owned(), operand(trace)]), ..self }
    }

    pub fn open(&self) -> String {
        command(self.replay.as_ref().unwrap_or(&self.run), None, &[])
    }

    /// The same shader at one wave size and under one schedule.
    pub fn of_run(&self, wave_size: u32, schedule: Schedule) -> Self {
        let usual = schedule_words(Schedule::default());
        let mut run = self.run.clone();
        for flag in usual.map(|(flag, _)| flag).into_iter().chain(["--wave-size"]) {
            if let Some(at) = run.iter().position(|word| word == flag) {
                run.drain(at..run.len().min(at + 2));
            }
        }
        run.extend(["--wave-size".to_owned(), wave_size.to_string()]);
        let unusual = schedule_words(schedule).into_iter().filter(|words| !usual.contains(words));
        run.extend(unusual.flat_map(|(flag, value)| [flag.to_owned(), value.to_owned()]));
        Self { run, replay: None }
    }

    /// None for a finding that is about the whole run.
    pub fn at(&self, finding: &Finding, spot: Spot) -> Option<String> {
        let steps = match spot {
            _ if finding.code == Code::DebugBuildDiffers => return None,
            Spot::Finding(index) => vec![format!("finding {}", index + 1)],
            Spot::Step(Place { wave, step, lane, .. }) => {
                let wave = (wave > 0).then(|| format!("wave {wave}"));
                let lane = (lane.0 > 0).then(|| format!("lane {lane}"));
                wave.into_iter().chain([format!("goto {step}")]).chain(lane).collect()
            }
            Spot::Start => Vec::new(),
        };
        Some(match &self.replay {
            Some(replay) => command(replay, None, &steps),
            None => command(&self.run, Some(finding.group), &steps),
        })
    }

    pub fn at_wrong_value(&self, blame: Option<&Blame>) -> String {
        match blame {
            Some(Blame { expression: Some(expression), store: Some(store) }) => {
                command(&self.run, Some(store.group), &[format!("origin {expression}")])
            }
            _ => self.open(),
        }
    }
}

/// Who stored the first wrong value, as a sentence.
pub fn describe_blame(blame: &Blame) -> String {
    let value = blame.expression.as_deref().unwrap_or("that value");
    let Some(store) = &blame.store else { return format!("no thread stored {value}") };
    let place =
        store.place.as_ref().map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
    let (thread, group) = (triple(store.thread), triple(store.group));
    format!("{value} was stored{place} by thread {thread} (workgroup {group})")
}

fn command(start: &[String], record: Option<[u32; 3]>, steps: &[String]) -> String {
    let mut words = start.to_vec();
    if let Some(group) = record.filter(|&group| group != [0; 3]) {
        words.extend(["--record".to_owned(), triple(group)]);
    }
    words.extend(steps.iter().flat_map(|step| ["--at".to_owned(), step.clone()]));
    words.iter().fold("wavedbg".to_owned(), |line, word| format!("{line} {}", quote(word)))
}

/// A path that cannot be taken for an option.
fn operand(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}

/// The word as a POSIX shell must be given it.
fn quote(word: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "-_./:,=@+%".contains(c);
    match !word.is_empty() && word.chars().all(is_safe) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

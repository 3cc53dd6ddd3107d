//! Commands that a user can paste to open the debugger at the place that a report speaks of.

use std::path::Path;

use trace_format::{Code, Finding};
use wavedbg_runner::Blame;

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

    /// None for a finding that is about the whole run.
    pub fn at_finding(&self, finding: &Finding) -> Option<String> {
        let (group, wave) =
            (format!("group {}", coordinates(finding.group)), format!("wave {}", finding.wave));
        let is_first = finding.group == [0; 3];
        let mut steps: Vec<String> = (!is_first).then_some(group).into_iter().collect();
        steps.extend((finding.wave > 0).then_some(wave));
        steps.push(finding.step.map_or("until finding".to_owned(), |step| format!("goto {step}")));
        match (&self.replay, finding.step) {
            _ if finding.code == Code::DebugBuildDiffers => None,
            (Some(replay), Some(_)) => Some(command(replay, None, &steps)),
            _ => Some(command(&self.run, Some(finding.group), &steps)),
        }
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

/// `1,0,0`.
pub fn coordinates([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

/// Who stored the first wrong value, as a sentence.
pub fn describe_blame(blame: &Blame) -> String {
    let value = blame.expression.as_deref().unwrap_or("that value");
    let Some(store) = &blame.store else { return format!("no thread stored {value}") };
    let place =
        store.place.as_ref().map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
    let (thread, group) = (coordinates(store.thread), coordinates(store.group));
    format!("{value} was stored{place} by thread {thread} (workgroup {group})")
}

fn command(start: &[String], record: Option<[u32; 3]>, steps: &[String]) -> String {
    let mut words = start.to_vec();
    if let Some(group) = record.filter(|&group| group != [0; 3]) {
        words.extend(["--record".to_owned(), coordinates(group)]);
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

//! Commands that a user can paste to open the debugger at the place that a report speaks of.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use trace_format::{Finding, Group, Place, Schedule};
use wavedbg_debugger::triple;
use wavedbg_findings::{DEBUG_BUILD_DIFFERS, DEVICE_LIMIT};
use wavedbg_runner::{Blame, Report, Spot, schedule_words};

/// The most characters of options that a report spells out more than once.
const MAX_REPEATED: usize = 60;

/// How to get back to one run.
#[derive(Clone)]
pub struct Hints {
    file: String,
    /// The words that the user gave beside the file.
    options: Vec<String>,
    /// Those that choose the run and its dispatch.
    choices: Vec<String>,
    dispatch: Option<usize>,
    /// The dispatch of a trace that gives the inputs.
    stored: Option<u32>,
    /// The saved trace of that run, if it has one.
    trace: Option<String>,
    /// Whether the options have been shown; none if every command is to be whole.
    is_shown: Option<Arc<AtomicBool>>,
}

impl Hints {
    /// `options` are the words that the user gave beside the file.
    pub fn new(file: &Path, options: &[String]) -> Self {
        let (file, options, is_shown) = (operand(file), options.to_vec(), Some(Arc::default()));
        Self {
            file,
            options,
            choices: Vec::new(),
            dispatch: None,
            stored: None,
            trace: None,
            is_shown,
        }
    }

    /// For a program, which takes each command by itself.
    pub fn whole(&self) -> Self {
        Self { is_shown: None, ..self.clone() }
    }

    /// Another file, in the same report.
    pub fn of_file(&self, file: &Path) -> Self {
        Self { file: operand(file), ..self.clone() }
    }

    pub fn with_trace(self, trace: &Path) -> Self {
        Self { trace: Some(operand(trace)), ..self }
    }

    /// One dispatch of the trace that gives the inputs.
    pub fn of_stored(&self, number: u32) -> Self {
        Self { stored: Some(number), ..self.clone() }
    }

    /// The run of a report, which may have its inputs from a trace.
    pub fn of_report(self, report: &Report) -> Self {
        Self { stored: report.last().stored_number, ..self }
    }

    /// One dispatch, if the file is a job.
    pub fn of_dispatch(&self, dispatch: Option<usize>) -> Self {
        Self { dispatch, ..self.clone() }
    }

    /// The same file at one wave size and under one schedule. `usual` is the one that it has anyway.
    pub fn of_run(&self, wave_size: u32, schedule: Schedule, usual: Schedule) -> Self {
        let mut options = self.options.clone();
        let mut take = |flag: &str| {
            let at = options.iter().position(|word| word == flag);
            at.map(|at| options.drain(at..options.len().min(at + 2))).is_some()
        };
        take("--wave-size");
        let mut choices = vec!["--wave-size".to_owned(), wave_size.to_string()];
        for ((flag, value), (_, usual)) in
            schedule_words(schedule).into_iter().zip(schedule_words(usual))
        {
            if take(flag) || value != usual {
                choices.extend([flag.to_owned(), value.to_owned()]);
            }
        }
        Self { options, choices, trace: None, ..self.clone() }
    }

    pub fn open(&self) -> String {
        self.command(self.trace.as_ref(), None, &[])
    }

    /// None for a finding that is about the whole run.
    pub fn at(&self, finding: &Finding, spot: Spot) -> Option<String> {
        let steps = match spot {
            _ if matches!(finding.code, DEBUG_BUILD_DIFFERS | DEVICE_LIMIT) => return None,
            Spot::Finding(index) => vec![format!("finding {}", index + 1)],
            Spot::Step(Place { wave, step, lane, .. }) => {
                let wave = (wave > 0).then(|| format!("wave {wave}"));
                let lane = (lane.0 > 0).then(|| format!("lane {lane}"));
                wave.into_iter().chain([format!("goto {step}")]).chain(lane).collect()
            }
            Spot::Start => Vec::new(),
        };
        Some(self.command(
            self.trace.as_ref(),
            self.trace.is_none().then_some(finding.group),
            &steps,
        ))
    }

    pub fn at_wrong_value(&self, blame: Option<&Blame>) -> String {
        match blame {
            Some(Blame { expression: Some(expression), store, is_carried })
                if store.is_some() || *is_carried =>
            {
                self.command(
                    None,
                    store.as_ref().map(|store| store.group),
                    &[format!("origin {expression}")],
                )
            }
            _ => self.open(),
        }
    }

    fn command(&self, trace: Option<&String>, record: Option<Group>, steps: &[String]) -> String {
        let mut rest = if trace.is_some() { Vec::new() } else { self.choices.clone() };
        let stored = self.stored.filter(|_| trace.is_none()).map(|number| number as usize);
        if let Some(dispatch) = stored.or(self.dispatch).filter(|&dispatch| dispatch > 0) {
            rest.extend(["--dispatch".to_owned(), dispatch.to_string()]);
        }
        if let Some(group) = record.filter(|&group| group != Group::FIRST) {
            rest.extend(["--record".to_owned(), group.to_string()]);
        }
        rest.extend(steps.iter().flat_map(|step| ["--at".to_owned(), step.clone()]));
        let spaced = |words: &[String]| {
            words.iter().map(|word| format!(" {}", quote(word))).collect::<String>()
        };
        if let Some(trace) = trace {
            return format!("wavedbg replay {}{}", quote(trace), spaced(&rest));
        }
        let options = spaced(&self.options);
        let is_repeated = options.len() > MAX_REPEATED
            && self
                .is_shown
                .as_ref()
                .is_some_and(|is_shown| is_shown.swap(true, Ordering::Relaxed));
        let options = if is_repeated { " (the options above)" } else { &options };
        format!("wavedbg run {}{options}{}", quote(&self.file), spaced(&rest))
    }
}

/// Who stored the first wrong value, as a sentence.
pub fn describe_blame(blame: &Blame) -> String {
    let value = blame.expression.as_deref().unwrap_or("that value");
    let Some(store) = &blame.store else {
        return match blame.is_carried {
            true => format!("{value} is what the dispatches before left there"),
            false => format!("no thread stored {value}"),
        };
    };
    let place =
        store.place.as_ref().map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
    if let Some(fragment) = store.fragment {
        return format!("{value} was stored{place} by {fragment}");
    }
    let (thread, group) = (triple(store.thread), store.group.to_string());
    format!("{value} was stored{place} by thread {thread} (workgroup {group})")
}

/// A path that cannot be taken for an option.
pub fn operand(path: &Path) -> String {
    let text = path.display().to_string();
    if text.starts_with('-') { format!("./{text}") } else { text }
}

/// The word as a POSIX shell must be given it.
pub fn quote(word: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "-_./:,=@+%".contains(c);
    match !word.is_empty() && word.chars().all(is_safe) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

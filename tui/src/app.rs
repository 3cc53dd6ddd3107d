//! The state of the screen, and how a command's answer changes it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use trace_format::{Place, Progress, Trace, Verdict};
use wavedbg_debugger::{Answer, Command, Debugger, Error, Fact, Folds, Radix};

use crate::draw::Drawn;
use crate::highlight::Highlighter;
use crate::layout::{Pane, TABS};
use crate::prompt::Prompt;
use crate::theme::Look;

/// The most lines of an answer that are shown under the panes. A longer one opens the log.
pub const MESSAGE_LINES: usize = 4;

/// A debugger with its screen.
pub struct App {
    pub(crate) debugger: Debugger,
    pub(crate) look: Look,
    pub(crate) focus: Pane,
    /// Every pane, the one used last first.
    pub(crate) recent: Vec<Pane>,
    pub(crate) zoomed: bool,
    /// Whether the memory pane is in front only because an output is wrong.
    is_greeting: bool,
    /// For each pane, the row that the user selected; without one it follows the cursor.
    pub(crate) selected: [Option<usize>; Pane::Help as usize + 1],
    /// How many columns of the source are scrolled out to the left.
    pub(crate) panned: usize,
    pub(crate) radix: Radix,
    pub(crate) unfolded: BTreeSet<String>,
    pub(crate) folds: Folds,
    /// Which of the memory views is shown.
    pub(crate) memory: usize,
    pub(crate) message: Option<Result<String, String>>,
    /// The commands that were typed, each with its answer.
    pub(crate) log: Vec<(String, Result<String, String>)>,
    pub(crate) prompt: Prompt,
    pub(crate) watching: Watching,
    pub(crate) pending: Option<Job>,
    pub(crate) has_quit: bool,
    pub(crate) highlighter: RefCell<Highlighter>,
    pub(crate) drawn: Drawn,
}

/// Work that may take long, and so is not done while an event is handled.
pub(crate) enum Job {
    Run(String),
    Replace(Box<Trace>),
}

/// News from whoever watches the source files.
pub enum Update {
    Running,
    Finished(Box<Trace>),
    Failed(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Watching {
    Idle,
    Running,
    /// The trace is of an older source, since the newest does not run.
    Stale,
}

impl App {
    pub fn new(debugger: Debugger, look: Look) -> Self {
        let mut app = Self {
            debugger,
            look,
            focus: Pane::Source,
            recent: TABS.to_vec(),
            zoomed: false,
            is_greeting: false,
            selected: Default::default(),
            panned: 0,
            radix: Radix::default(),
            unfolded: BTreeSet::new(),
            folds: Folds::new(),
            memory: 0,
            message: None,
            log: Vec::new(),
            prompt: Prompt::default(),
            watching: Watching::Idle,
            pending: None,
            has_quit: false,
            highlighter: RefCell::default(),
            drawn: Drawn::default(),
        };
        app.greet();
        let trace = app.debugger.recording().trace();
        if let [first, rest @ ..] = &trace.notices[..]
            && app.focus != Pane::Findings
            && trace.annotations.place.is_none()
        {
            let more = if rest.is_empty() {
                String::new()
            } else {
                format!(" (7 shows {} more)", rest.len())
            };
            app.message = Some(Ok(format!("Note: {first}{more}")));
        }
        app
    }

    /// Puts in front what the user most needs to know about the run.
    fn greet(&mut self) {
        let recording = self.debugger.recording();
        let trace = recording.trace();
        let views = recording.memory_views();
        let wrong = views.iter().position(|view| !recording.wrong_cells(view).is_empty());
        self.memory = wrong.unwrap_or(0);
        let troubled = !trace.execution.findings.is_empty()
            || !trace.provenance.damage.is_empty()
            || trace.execution.ending != trace_format::Ending::Finished;
        let failed = trace.judgement.verdict == Verdict::Fail;
        if trace.annotations.place.is_some() && trace.provenance.damage.is_empty() {
            self.moved();
        } else if troubled || (failed && wrong.is_none()) {
            self.show(Pane::Findings);
        } else if failed || self.debugger.here().is_none() {
            self.show(Pane::Memory);
            self.is_greeting = true;
        }
    }

    /// Shows a text under the panes, and keeps it in the log.
    pub fn announce(&mut self, title: &str, text: &str) {
        self.log.push((title.to_owned(), Ok(text.to_owned())));
        self.message = Some(Ok(text.to_owned()));
        self.step_aside();
        self.moved();
    }

    pub fn debugger(&self) -> &Debugger {
        &self.debugger
    }

    pub(crate) fn raise(&mut self, pane: Pane) {
        self.recent.retain(|other| *other != pane);
        self.recent.insert(0, pane);
    }

    pub(crate) fn show(&mut self, pane: Pane) {
        self.raise(pane);
        self.focus = pane;
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Running => self.watching = Watching::Running,
            Update::Finished(trace) => self.pending = Some(Job::Replace(trace)),
            Update::Failed(error) => {
                self.watching = Watching::Stale;
                self.message =
                    Some(Err("The new source does not run; this is still the last good trace."
                        .to_owned()));
                self.log.push(("run".to_owned(), Err(error)));
                self.selected[Pane::Output as usize] = None;
                self.show(Pane::Output);
            }
        }
    }

    /// Does the work that the last event asked for.
    pub fn work(&mut self, progress: &Progress) {
        match self.pending.take() {
            Some(Job::Run(line)) => drop(self.run(&line, progress)),
            Some(Job::Replace(trace)) => {
                self.debugger.replace_trace(*trace, progress);
                (self.watching, self.highlighter, self.folds) =
                    (Watching::Idle, RefCell::default(), Folds::new());
                self.selected = Default::default();
                self.message = Some(Ok("The source changed, and ran again.".to_owned()));
                self.step_aside();
                self.greet();
            }
            None => {}
        }
    }

    /// Carries out a command, and shows its answer.
    pub fn run(&mut self, line: &str, progress: &Progress) -> Result<(), Error> {
        let before = self.debugger.place();
        let result = Command::parse(line).and_then(|command| {
            let answer = self.debugger.execute(&command, progress)?;
            self.present(line, &command, answer, before);
            Ok(())
        });
        result.inspect_err(|error| self.message = Some(Err(error.to_string())))
    }

    fn present(&mut self, line: &str, command: &Command, answer: Answer, before: Place) {
        let fact = |name| answer.facts.iter().find(|(own, _)| *own == name).map(|(_, fact)| fact);
        let now = self.debugger.place();
        if (now.group, now.wave) != (before.group, before.wave) {
            self.folds.clear();
        }
        self.message = None;
        match (command, fact("reason")) {
            (Command::Quit, _) => self.has_quit = true,
            (Command::Help, _) => self.focus = Pane::Help,
            (Command::Lane(_), _) => {}
            (Command::Origin(_), _) if fact("step").is_some() => {
                self.moved();
                self.show(Pane::Origin);
            }
            (_, Some(reason)) => {
                let is_plain =
                    matches!(command, Command::Wave(_) | Command::Group(_) | Command::Thread(_));
                if let (Fact::Text(reason), false) = (reason, is_plain) {
                    self.message = Some(Ok(reason.clone()));
                }
                self.step_aside();
                if command.seeks_wave_op() && self.focus == Pane::Lanes {
                    self.focus = Pane::Source;
                }
                self.moved();
            }
            _ => {
                let room = MESSAGE_LINES * self.drawn.width.max(40) * 3 / 4;
                if answer.text.lines().count() > MESSAGE_LINES || answer.text.len() > room {
                    self.show(Pane::Output);
                } else {
                    self.message = Some(Ok(answer.text.clone()));
                }
                self.selected[Pane::Output as usize] = None;
                self.log.push((line.to_owned(), Ok(answer.text)));
            }
        }
    }

    /// A pane that put itself in front makes way once the user moves on.
    fn step_aside(&mut self) {
        let is_greeting = std::mem::take(&mut self.is_greeting) && self.focus == Pane::Memory;
        if is_greeting || matches!(self.focus, Pane::Findings | Pane::Output | Pane::Origin) {
            self.raise(Pane::Timeline);
            self.raise(Pane::Lanes);
            self.focus = Pane::Source;
        }
    }

    /// The panes follow the cursor. Where lanes and wave op share a place, a wave op comes to the front.
    pub(crate) fn moved(&mut self) {
        for pane in [Pane::Source, Pane::Op, Pane::Timeline, Pane::Waves, Pane::Origin, Pane::Spirv]
        {
            self.selected[pane as usize] = None;
        }
        let front = self.recent.iter().find(|pane| **pane != Pane::Source).copied();
        if let (Some(Pane::Lanes | Pane::Op), false) = (front, self.focus == Pane::Op) {
            let at_op = self.debugger.here().is_some_and(|step| step.wave_op().is_some());
            self.raise(if at_op && self.focus != Pane::Lanes { Pane::Op } else { Pane::Lanes });
        }
    }
}

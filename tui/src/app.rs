//! The state of the screen, and how a command's answer changes it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use trace_format::{Place, Verdict};
use wavedbg_debugger::{
    Answer, AnswerKind, Command, Debugger, Error, Expression, Folds, Motion, Radix, StopReason,
    TraceSource, Travel,
};
use wavedbg_progress::Progress;

use crate::draw::Drawn;
use crate::highlight::Highlighter;
use crate::panes::{Gaze, Pane};
use crate::prompt::Prompt;
use crate::theme::Look;

/// The most lines of an answer that are shown under the panes. A longer one opens the log.
pub const MESSAGE_LINES: usize = 4;
/// The inner width of the Log pane on a wide screen that is just large enough for several panes.
const LOG_COLUMNS: usize = 58;

/// A debugger with its screen.
pub struct App {
    pub(crate) debugger: Debugger,
    pub(crate) look: Look,
    pub(crate) focus: Pane,
    /// Every pane, the one used last first.
    pub(crate) recent: Vec<Pane>,
    pub(crate) zoomed: bool,
    /// Whether the pane in front is there only because the run went wrong.
    pub(crate) is_greeting: bool,
    /// For each pane, the row that the user selected; without one it follows the cursor.
    pub(crate) selected: [Option<usize>; Pane::ALL.len()],
    /// How many columns of the source are scrolled out to the left.
    pub(crate) panned: usize,
    pub(crate) radix: Radix,
    pub(crate) unfolded: BTreeSet<String>,
    pub(crate) folds: Folds,
    /// Which of the memory views is shown.
    pub(crate) memory: usize,
    /// What colours the map.
    pub(crate) mapped: Option<Expression>,
    pub(crate) gaze: Gaze,
    /// The selected lane's pixel, when the gaze last went there.
    pub(crate) pixel: Option<[u32; 2]>,
    /// The dots that the picture had room for when it was last drawn.
    pub(crate) picture_room: Cell<[u32; 2]>,
    /// The titles of the findings of each dispatch that has been asked for them.
    pub(crate) finding_titles: RefCell<BTreeMap<u32, Vec<String>>>,
    pub(crate) message: Option<Result<String, String>>,
    /// The commands that were typed, each with its answer.
    pub(crate) log: Vec<(String, Result<String, String>)>,
    pub(crate) prompt: Prompt,
    pub(crate) watching: Watching,
    pub(crate) pending: Option<Work>,
    /// Whether the user is being asked to confirm that unsaved notes may go.
    pub(crate) is_leaving: bool,
    pub(crate) has_quit: bool,
    pub(crate) highlighter: RefCell<Highlighter>,
    pub(crate) drawn: Drawn,
}

/// Work that may take long, and so is not done while an event is handled.
pub(crate) enum Work {
    /// A command with its title in the log, or why a typed line is none.
    Run(String, Result<Command, Error>),
    Replace(Box<dyn TraceSource>),
}

impl Work {
    pub fn typed(line: String) -> Self {
        let command = Command::parse(&line);
        Self::Run(line, command)
    }
}

/// News from whoever watches the source files.
pub enum Update {
    Running,
    Finished(Box<dyn TraceSource>),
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
    pub fn new(mut debugger: Debugger, look: Look) -> Self {
        debugger.columns = LOG_COLUMNS;
        let mut app = Self {
            debugger,
            look,
            focus: Pane::Source,
            recent: Vec::new(),
            zoomed: false,
            is_greeting: false,
            selected: Default::default(),
            panned: 0,
            radix: Radix::default(),
            unfolded: BTreeSet::new(),
            folds: Folds::new(),
            memory: 0,
            mapped: None,
            gaze: Gaze::default(),
            pixel: None,
            picture_room: Cell::default(),
            finding_titles: RefCell::default(),
            message: None,
            log: Vec::new(),
            prompt: Prompt::default(),
            watching: Watching::Idle,
            pending: None,
            is_leaving: false,
            has_quit: false,
            highlighter: RefCell::default(),
            drawn: Drawn::default(),
        };
        app.recent = app.tabs();
        if app.debugger.recording().has_pixels() {
            app.raise(Pane::Picture);
        }
        app.greet();
        if !app.is_greeting {
            app.follow_pixel();
        }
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
        let (trace, wrong) = (self.debugger.recording().trace(), self.first_wrong_memory());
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
            let planes = self.debugger.planes();
            let is_picture =
                planes.iter().any(|it| self.debugger.next_wrong_pixel(it, [0, 0]).is_some());
            self.show(if is_picture { Pane::Picture } else { Pane::Memory });
            self.is_greeting = true;
        } else if (Pane::Dispatches.rules().has_trouble)(self) {
            self.show(Pane::Dispatches);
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

    /// The panes that Tab goes through.
    pub(crate) fn tabs(&self) -> Vec<Pane> {
        Pane::ALL.iter().copied().filter(|pane| (pane.rules().is_offered)(self)).collect()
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
            Update::Finished(traces) => self.pending = Some(Work::Replace(traces)),
            Update::Failed(error) => {
                self.watching = Watching::Stale;
                self.message =
                    Some(Err("The new source does not run; this is still the last good trace."
                        .to_owned()));
                self.log.push(("run".to_owned(), Err(error)));
                self.selected[Pane::Log as usize] = None;
                self.show(Pane::Log);
            }
        }
    }

    /// Does the work that the last event asked for.
    pub fn work(&mut self, progress: &Progress) {
        match self.pending.take() {
            Some(Work::Run(title, command)) => drop(self.execute(&title, command, progress)),
            Some(Work::Replace(traces)) => {
                self.debugger.replace_traces(traces, progress);
                (self.watching, self.highlighter, self.folds) =
                    (Watching::Idle, RefCell::default(), Folds::new());
                (self.selected, self.finding_titles) = Default::default();
                self.message = Some(Ok("The source changed, and ran again.".to_owned()));
                self.step_aside();
                self.greet();
            }
            None => {}
        }
    }

    /// Carries out a command, and shows its answer.
    pub fn run(&mut self, line: &str, progress: &Progress) -> Result<(), Error> {
        self.execute(line, Command::parse(line), progress)
    }

    fn execute(
        &mut self,
        title: &str,
        command: Result<Command, Error>,
        progress: &Progress,
    ) -> Result<(), Error> {
        let before = (self.debugger.dispatch(), self.debugger.place());
        let result = command.and_then(|command| {
            let answer = self.debugger.execute(&command, progress)?;
            self.forget_what_was_left(before);
            self.follow_pixel();
            self.present(title, &command, answer);
            Ok(())
        });
        result.inspect_err(|error| self.message = Some(Err(error.to_string())))
    }

    /// Drops the state that belongs to the wave or the dispatch that the cursor has left.
    fn forget_what_was_left(&mut self, (dispatch, before): (u32, Place)) {
        let now = self.debugger.place();
        if (self.debugger.dispatch(), now.group, now.wave) != (dispatch, before.group, before.wave)
        {
            self.folds.clear();
        }
        if self.debugger.dispatch() != dispatch {
            (self.highlighter, self.selected) = Default::default();
            let views = self.debugger.recording().memory_views();
            let accessed = self
                .debugger
                .here()
                .and_then(|step| views.iter().position(|view| step.accesses_view(now.lane, view)));
            self.memory = accessed.or(self.first_wrong_memory()).unwrap_or(0);
        }
    }

    fn first_wrong_memory(&self) -> Option<usize> {
        let recording = self.debugger.recording();
        recording.memory_views().iter().position(|view| recording.wrong_count(view) > 0)
    }

    fn present(&mut self, title: &str, command: &Command, answer: Answer) {
        self.message = None;
        let was_greeting = self.is_greeting;
        match &answer.kind {
            AnswerKind::Quit => self.leave(),
            AnswerKind::Help => self.focus = Pane::Help,
            AnswerKind::Selected if matches!(command, Command::Frame(_)) => {
                self.moved();
                self.raise(Pane::Lanes);
                self.focus = if self.focus == Pane::Lanes { Pane::Lanes } else { Pane::Source };
            }
            AnswerKind::Selected => {}
            AnswerKind::Map(expression) => {
                self.mapped = expression.clone();
                self.show(Pane::Map);
            }
            AnswerKind::Picture(plane, at) => {
                self.gaze = Gaze::at(plane, *at);
                self.show(Pane::Picture);
            }
            AnswerKind::Traced => {
                self.moved();
                self.show(Pane::Origin);
            }
            AnswerKind::Stopped(stop) => {
                // The header says as much.
                let is_plain = matches!(stop.reason, Some(StopReason::Wave))
                    && self.debugger.here().is_none_or(|step| !step.wave.group().cut);
                self.message = stop.explain(&self.debugger).filter(|_| !is_plain).map(Ok);
                self.step_aside();
                if matches!(stop.reason, Some(StopReason::Dispatch(_))) && was_greeting {
                    self.greet();
                }
                let seeks_op =
                    matches!(command, Command::Move(Travel { motion: Motion::WaveOp, .. }));
                if seeks_op && matches!(self.focus, Pane::Lanes | Pane::Picture | Pane::Map) {
                    self.focus = Pane::Source;
                }
                self.moved();
            }
            AnswerKind::Told => {
                let room = MESSAGE_LINES * self.drawn.width.max(40) * 3 / 4;
                if answer.text.lines().count() > MESSAGE_LINES || answer.text.len() > room {
                    self.show(Pane::Log);
                } else {
                    self.message = Some(Ok(answer.text.clone()));
                }
                self.selected[Pane::Log as usize] = None;
                self.log.push((title.to_owned(), Ok(answer.text)));
            }
        }
    }

    /// Quits, or first asks whether notes may be lost.
    pub(crate) fn leave(&mut self) {
        self.is_leaving = self.debugger.has_unsaved_notes();
        self.has_quit = !self.is_leaving;
        if self.is_leaving {
            let question =
                "Quit, and lose the unsaved notes? y quits; n stays, and `:save FILE` keeps them.";
            self.message = Some(Err(question.to_owned()));
        }
    }

    /// A pane that put itself in front makes way once the user moves on.
    fn step_aside(&mut self) {
        let is_greeting = std::mem::take(&mut self.is_greeting)
            && matches!(self.focus, Pane::Memory | Pane::Picture | Pane::Dispatches);
        if is_greeting || self.focus.rules().steps_aside {
            self.raise(Pane::Timeline);
            self.raise(Pane::Lanes);
            self.focus = Pane::Source;
        }
    }

    /// The panes follow the cursor. Where lanes and wave op share a place, a wave op comes to the front.
    pub(crate) fn moved(&mut self) {
        for &pane in Pane::ALL.iter().filter(|pane| pane.rules().follows_cursor) {
            self.selected[pane as usize] = None;
        }
        let front = self.recent.iter().find(|pane| **pane != Pane::Source).copied();
        if let (Some(Pane::Lanes | Pane::Op), false) = (front, self.focus == Pane::Op) {
            let at_op = self.debugger.here().is_some_and(|step| step.wave_op().is_some());
            self.raise(if at_op && self.focus != Pane::Lanes { Pane::Op } else { Pane::Lanes });
        }
    }
}

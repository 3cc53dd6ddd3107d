//! The debugger's state, and the one place where commands are carried out.

use std::cell::OnceCell;

use trace_format::{Lane, Place, Progress, Trace, TraceError};

use crate::command::{Goto, SYNTAX};
use crate::event::MAX_ROWS;
use crate::expr::{Expression, Scope};
use crate::origin::Trail;
use crate::{
    Answer, Breakpoint, Cell, Command, Error, Fact, Host, Radix, Recording, Row, Step, plural,
};

/// `save --drop-buffers` keeps buffers up to this many bytes.
const SMALL_BUFFER: usize = 64 << 10;

/// A cursor over a trace.
pub struct Debugger {
    pub(crate) recording: Recording,
    pub(crate) host: Box<dyn Host>,
    pub(crate) place: Place,
    /// Whether the cursor is still where it opened, so that `continue` may stop right there.
    pub(crate) fresh: bool,
    pub(crate) follow: bool,
    pub(crate) breakpoints: Vec<Breakpoint>,
    pub(crate) numbered: u32,
    pub(crate) trail: Trail,
    /// The finding that was last gone to, and where that led.
    pub(crate) finding: Option<(usize, Place)>,
    disassembly: OnceCell<Result<Vec<String>, String>>,
}

impl Debugger {
    /// Opens a trace at its saved place, or else at its first line.
    pub fn new(trace: Trace, host: Box<dyn Host>) -> Self {
        let mut debugger = Self {
            recording: Recording::new(trace),
            host,
            place: Place::default(),
            fresh: true,
            follow: false,
            breakpoints: Vec::new(),
            numbered: 0,
            trail: Trail::default(),
            finding: None,
            disassembly: OnceCell::new(),
        };
        debugger.restore();
        debugger
    }

    fn restore(&mut self) {
        let recording = &self.recording;
        let annotations = &recording.trace.annotations;
        let is_valid = |place: &Place| {
            recording.step(*place).is_some_and(|step| step.wave.present().contains(place.lane))
        };
        let saved = annotations.place.filter(is_valid);
        let start = || recording.waves().find_map(|wave| wave.start());
        let start = || start().map(|step| step.place(step.mask().first().unwrap_or_default()));
        (self.place, self.fresh) = (saved.or_else(start).unwrap_or_default(), saved.is_none());
        // These come from a stranger's file, so nothing but a breakpoint is ever carried out.
        for line in annotations.breakpoints.iter().take(1000).cloned().collect::<Vec<_>>() {
            if let Ok(
                command @ (Command::Break { .. } | Command::Watch(_) | Command::Display(..)),
            ) = Command::parse(&line)
            {
                self.execute(&command, &Progress::default()).ok();
            }
        }
    }

    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// The step that the cursor is on; none if nothing is recorded.
    pub fn here(&self) -> Option<Step<'_>> {
        self.recording.step(self.place)
    }

    pub(crate) fn step(&self) -> Result<Step<'_>, Error> {
        self.here().ok_or(Error::NothingRecorded)
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn follows(&self) -> bool {
        self.follow
    }

    pub fn breakpoints(&self) -> &[Breakpoint] {
        &self.breakpoints
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope { recording: &self.recording, step: self.here() }
    }

    /// A line for each instruction of the module.
    pub fn disassembly(&self) -> Result<&[String], Error> {
        let lines = self.disassembly.get_or_init(|| self.host.disassemble(&self.recording.trace));
        lines.as_deref().map_err(|why| Error::Refused(why.clone()))
    }

    /// Moves the cursor to a step that exists. A lane that the wave lacks becomes its first.
    pub(crate) fn move_to(&mut self, mut place: Place) {
        if let Some(step) = self.recording.step(place) {
            if !step.wave.present().contains(place.lane) {
                place.lane = step.wave.present().first().unwrap_or_default();
            }
            (self.place, self.fresh) = (place, false);
        }
    }

    /// Parses and carries out one line.
    pub fn run(&mut self, line: &str, progress: &Progress) -> Result<Answer, Error> {
        self.execute(&Command::parse(line)?, progress)
    }

    /// Carries out a command. A long one reports to `progress`, and stops when that is cancelled.
    pub fn execute(&mut self, command: &Command, progress: &Progress) -> Result<Answer, Error> {
        match command {
            Command::Move { motion, direction, count } => {
                self.travel(*motion, *direction, *count, progress)
            }
            Command::Goto(target) => self.goto(*target),
            Command::Finding(number) => self.go_to_finding(number.wrapping_sub(1), progress),
            Command::Break { at, condition } => self.add_breakpoint(at, condition.as_ref()),
            Command::Watch(expression) => self.add_watchpoint(expression),
            Command::Display(expression, radix) => self.add_display(expression, *radix),
            Command::Delete(number) => self.delete(*number),
            Command::Lane(lane) => self.select_lane(*lane),
            Command::Wave(wave) => self.select_wave(*wave),
            Command::Group(group) => self.select_group(*group, progress),
            Command::Thread(thread) => self.select_thread(*thread, progress),
            Command::Follow(on) => {
                self.follow = on.unwrap_or(!self.follow);
                let text = match self.follow {
                    true => format!("Steps skip what lane {} does not run.", self.place.lane),
                    false => "Steps stop wherever any lane runs.".to_owned(),
                };
                Ok(Answer::new(text).with("follow", self.follow))
            }
            Command::Print(expression, radix) => self.print(expression, *radix),
            Command::Info(topic, argument) => self.info(*topic, argument),
            Command::Why(lane) => self.why(lane.unwrap_or(self.place.lane)),
            Command::Origin(whence) => self.origin(whence, progress),
            Command::Note(text) => self.note(text),
            Command::Save { path, drop_buffers, drop_groups } => {
                self.save(path, *drop_buffers, *drop_groups)
            }
            Command::Help => {
                let lines =
                    SYNTAX.iter().map(|(syntax, meaning)| format!("{syntax:<22}  {meaning}"));
                Ok(Answer::lines(lines, ""))
            }
            Command::Quit => Ok(Answer::default()),
        }
    }

    /// Where the word at the end of a command line begins, and the words that would complete it.
    pub fn complete(&self, line: &str) -> (usize, Vec<String>) {
        let in_names =
            line.trim_start().starts_with(['p', 'w', 'd', 'b', 'o']) && line.contains(' ');
        let in_word = |c: char| c.is_alphanumeric() || "_$".contains(c) || (c == '-' && !in_names);
        let start = line.trim_end_matches(in_word).len();
        let functions = self.recording.maps().functions.values().iter().map(|f| f.name.as_str());
        let functions = functions.filter(|_| line.trim_start().starts_with('b'));
        let mut words =
            Command::words_after(&line[..start], self.recording.names().chain(functions));
        words.retain(|word| word.starts_with(&line[start..]));
        words.sort_unstable();
        words.dedup();
        (start, words.into_iter().map(str::to_owned).collect())
    }

    fn goto(&mut self, target: Goto) -> Result<Answer, Error> {
        let wave = self.step()?.wave;
        let step = match target {
            Goto::Start => wave.start(),
            Goto::End => wave.end(),
            Goto::Step(index) => wave.step(index),
        };
        let last = wave.step_count() - 1;
        let step =
            step.ok_or_else(|| Error::NotFound(format!("this wave has steps 0 to {last}")))?;
        self.move_to(step.place(self.place.lane));
        self.fresh = target == Goto::Start;
        self.stopped(None)
    }

    /// The answer to a command that moved the cursor.
    pub(crate) fn stopped(&self, reason: Option<String>) -> Result<Answer, Error> {
        let (step, lane) = (self.step()?, self.place.lane);
        let mut lines: Vec<String> = reason.iter().cloned().collect();
        let at = step.location().map(|_| format!(", {}", step.line_name())).unwrap_or_default();
        let what = match step.wave_op() {
            Some(op) => format!("{}: {}", op.name, op.sentence(lane, Radix::Natural)),
            None => step.describe(lane),
        };
        lines.push(format!("step {}{at}, {}: {what}", step.index, step.mask().describe()));
        lines.extend(self.notes_here().map(|note| format!("note: {note}")));
        let mut displays = Vec::new();
        for (expression, radix) in self.breakpoints.iter().filter_map(Breakpoint::display) {
            if let Ok(mut answer) = self.print(expression, radix) {
                lines.push(answer.text);
                answer.facts.retain(|(name, _)| *name == "values");
                answer.facts.insert(0, ("expression", expression.text.as_str().into()));
                displays.push(Fact::Record(answer.facts));
            }
        }
        let answer = Answer::lines(lines, "").with_all(step.place_facts());
        Ok(answer
            .with("lane", lane.index())
            .with("reason", reason)
            .with("displays", Fact::List(displays)))
    }

    /// The notes on the current step.
    pub fn notes_here(&self) -> impl Iterator<Item = &str> {
        let notes = self.recording.trace.annotations.notes.iter();
        notes.filter(|(at, _)| same_step(*at, self.place)).map(|(_, text)| text.as_str())
    }

    /// The displayed expressions that have a value here.
    pub fn displays(&self) -> Vec<(&str, Radix, Vec<Row>)> {
        let displays = self.breakpoints.iter().filter_map(Breakpoint::display);
        displays
            .filter_map(|(e, radix)| Some((&*e.text, radix, self.scope().evaluate(e).ok()?)))
            .collect()
    }

    pub(crate) fn print(&self, expression: &Expression, radix: Radix) -> Result<Answer, Error> {
        let (scope, name) = (self.scope(), &expression.text);
        let (rows, present) = (scope.evaluate(expression)?, scope.present());
        let uniform: Option<Vec<Cell>> = rows.iter().map(|row| row.uniform(present)).collect();
        let is_list = rows.len() > 1 && !rows.iter().any(Row::is_nested);
        let mut lines = match uniform {
            Some(cells) if is_list && rows[0].path.starts_with('[') => {
                let texts: Vec<_> = rows
                    .iter()
                    .zip(cells)
                    .map(|(row, cell)| cell.text(row.scalar, radix))
                    .collect();
                vec![format!("{name} = {{ {} }}", texts.join(", "))]
            }
            _ => rows.iter().map(|row| row.line(name, present, radix)).collect(),
        };
        if rows.len() as u64 == MAX_ROWS {
            lines.push(format!(
                "(the first {MAX_ROWS} scalars; `info memory NAME FIRST` shows others)"
            ));
        }
        let at = scope.step.and_then(Step::location);
        Ok(Answer::lines(lines, "it has no scalars")
            .with("line", at.map(|at| at.line))
            .with("mask", scope.step.map(Step::mask))
            .with("values", Row::facts(&rows, self.recording.trace.options.wave_size)))
    }

    fn why(&self, lane: Lane) -> Result<Answer, Error> {
        let step = self.step()?;
        if u32::from(lane.0) >= step.wave.size() {
            return Err(self.no_such_lane(lane));
        }
        let answer = match step.parked().into_iter().find(|parked| parked.lanes.contains(lane)) {
            Some(parked) => Answer::new(parked.explain(lane)).with_all(parked.facts()),
            None => Answer::new(format!("Lane {lane} is active here.")).with("cause", "active"),
        };
        Ok(answer.with("lane", lane.index()).with("active", step.mask().contains(lane)))
    }

    fn note(&mut self, text: &str) -> Result<Answer, Error> {
        let (place, step) = (self.place, self.step()?.index);
        let notes = &mut self.recording.trace.annotations.notes;
        if text.is_empty() {
            let removed = notes.extract_if(.., |(at, _)| same_step(*at, place)).count();
            return Ok(Answer::new(format!(
                "Removed {} from step {step}.",
                plural(removed, "note")
            )));
        }
        notes.push((place, text.to_owned()));
        Ok(Answer::new(format!("Noted at step {step}; `save FILE` keeps it.")).with("step", step))
    }

    fn save(&self, path: &str, drop_buffers: bool, drop_groups: bool) -> Result<Answer, Error> {
        let has_contents =
            std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
        if has_contents && matches!(Trace::open(path.as_ref()), Err(TraceError::NotATrace)) {
            return Err(Error::Refused(format!(
                "{path} exists and is no trace; give another name"
            )));
        }
        let mut trace = self.recording.trace.clone();
        trace.annotations.place = self.here().map(|_| self.place);
        trace.annotations.breakpoints =
            self.breakpoints.iter().map(|b| b.command.clone()).collect();
        let mut losses = Vec::new();
        let dropped = if drop_buffers { trace.drop_buffers(SMALL_BUFFER) } else { Vec::new() };
        if !dropped.is_empty() {
            let names = dropped.join(", ");
            losses.push(format!("Dropped {names}: only what the recorded workgroups read and wrote there can be shown."));
        }
        let can_rerun = !self.recording.is_from_device() && crate::info::has_inputs(&trace);
        if !can_rerun && dropped.iter().any(|name| name.starts_with("the input")) {
            losses
                .push("Without its inputs, no other workgroup can be recorded from it.".to_owned());
        }
        let others =
            |log: &mut trace_format::GroupLog| drop_groups && log.group != self.place.group;
        let groups = trace.execution.groups.extract_if(.., others).count();
        if groups > 0 {
            let fate =
                if can_rerun { "`group` records them again" } else { "their steps are lost" };
            losses.push(format!("Dropped {}; {fate}.", plural(groups, "other workgroup")));
        }
        let bytes = trace.save(path.as_ref()).map_err(|error| Error::Refused(error.to_string()))?;
        let lines = [format!("Saved {path} ({bytes} bytes).")].into_iter().chain(losses.clone());
        let answer = Answer::lines(lines, "").with("path", path).with("bytes", bytes);
        Ok(answer.with("lost", losses.into_iter().collect::<Fact>()))
    }
}

pub(crate) fn same_step(a: Place, b: Place) -> bool {
    Place { lane: b.lane, ..a } == b
}

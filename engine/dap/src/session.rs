//! A launched run: its threads and frames, and the numbers that the client holds for them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::{Place, printable};
use wavedbg_debugger::{Debugger, Error, ExpressionScope, Recording, Step};

use crate::sources::{Numbering, Sources};
use crate::variables::Node;
use crate::wire::Client;
use crate::{Failure, Launch, Launched};

/// The most lines of `printf` that are written for one dispatch.
const MAX_PRINTS: usize = 10_000;

/// A call of one wave at one step.
#[derive(Clone, Copy, PartialEq)]
pub struct Viewpoint {
    pub place: Place,
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Waiting {
        stops_on_entry: bool,
        is_debugged: bool,
    },
    /// It has begun, and not stopped yet.
    Running,
    Stopped,
    /// It has stopped at the end, from where it can still go back.
    AtEnd,
}

pub struct Session {
    pub debugger: Debugger,
    pub client: Client,
    pub sources: Sources,
    pub phase: Phase,
    pub status: u8,
    /// The frames and the variables that have a number at this stop, from 1.
    pub frames: Vec<Viewpoint>,
    pub nodes: Vec<Node>,
    /// Where the client thinks that the cursor is.
    pub shown: Option<(u32, Place)>,
    /// The finding that it is stopped at, and those that it has stopped at, with their dispatches.
    pub finding: Option<usize>,
    pub found: BTreeSet<(u32, usize)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackTrace {
    thread_id: u32,
    start_frame: Option<usize>,
    levels: Option<usize>,
}

impl Session {
    pub fn new(launched: Launched, launch: &Launch, client: Client, numbering: Numbering) -> Self {
        let program = std::path::absolute(&launch.program).unwrap_or_default();
        let folders = program.parent().map(Into::into).into_iter().chain(std::env::current_dir());
        let (folders, paths) = (folders.collect(), [vec![program], launched.paths].concat());
        let mut session = Self {
            debugger: launched.debugger,
            sources: Sources::new(numbering, paths, folders),
            phase: Phase::Waiting {
                stops_on_entry: launch.stop_on_entry,
                is_debugged: !launch.no_debug,
            },
            status: launched.status,
            frames: Vec::new(),
            nodes: Vec::new(),
            shown: None,
            finding: None,
            found: BTreeSet::new(),
            client,
        };
        session.client.output("console", &launched.report, json!({}));
        session.write_prints();
        session
    }

    /// The run is over before the first stop, so what every thread printed is known. A capture has none.
    fn write_prints(&mut self) {
        let mut write = |recording: &Recording| {
            let prints = &recording.trace().execution.prints;
            for print in prints.iter().take(MAX_PRINTS) {
                let place = self.sources.place(recording.maps(), print.location);
                self.client.output("stdout", &print.text, place);
            }
            if prints.len() > MAX_PRINTS {
                self.client.output("console", "`info output` has the rest of printf", json!({}));
            }
        };
        if self.debugger.recording().trace().dispatch.capture.is_none() {
            for number in 0..self.debugger.summaries().len() as u32 {
                self.debugger.visit(number, &mut write).ok();
            }
        }
    }

    pub fn threads(&self) -> Vec<Value> {
        let Some(here) = self.debugger.here() else {
            return vec![json!({"id": 1, "name": "no step is recorded"})];
        };
        let dispatch = self
            .debugger
            .has_many_dispatches()
            .then(|| format!(", dispatch {}", self.debugger.dispatch()));
        let rest = format!("workgroup {}{}", here.wave.group().group, dispatch.unwrap_or_default());
        let thread =
            |number: u32| json!({"id": number + 1, "name": format!("wave {number}, {rest}")});
        here.wave.siblings().map(|wave| thread(wave.number)).collect()
    }

    pub fn select_thread(&mut self, id: u32) -> Result<(), Failure> {
        if self.step_of_thread(id)?.wave.number != self.debugger.place().wave {
            self.debugger.select_wave(id - 1)?;
        }
        Ok(())
    }

    /// Where a wave is at the cursor's moment.
    fn step_of_thread(&self, id: u32) -> Result<Step<'_>, Failure> {
        let here = self.debugger.here().ok_or(Error::NothingRecorded)?;
        let wave = here
            .wave
            .siblings()
            .find(|wave| wave.number + 1 == id)
            .ok_or(Failure::Stale("thread"))?;
        let step =
            if wave.number == here.wave.number { Some(here) } else { here.meanwhile_in(wave) };
        Ok(step.ok_or(Error::EmptyWave(wave.number))?)
    }

    pub fn stack_trace(&mut self, given: StackTrace) -> Result<Value, Failure> {
        let place = self.step_of_thread(given.thread_id)?.place(self.debugger.place().lane);
        let recording = self.debugger.recording();
        let step = recording.step(place).ok_or(Error::NothingRecorded)?;
        let (frames, levels) =
            (step.frames(), given.levels.filter(|it| *it > 0).unwrap_or(usize::MAX));
        let wanted = frames.iter().enumerate().skip(given.start_frame.unwrap_or(0)).take(levels);
        let shown = wanted.map(|(depth, frame)| {
            let at = frame.location.or_else(|| step.nearest_line().filter(|_| depth == 0));
            let mut shown = match at {
                Some(_) => self.sources.place(recording.maps(), at),
                None => json!({"line": 0, "column": 0}),
            };
            self.frames.push(Viewpoint { place, depth });
            shown["id"] = json!(self.frames.len());
            shown["name"] = json!(printable(frame.function));
            shown
        });
        Ok(json!({"stackFrames": shown.collect::<Value>(), "totalFrames": frames.len()}))
    }

    /// That of a frame, or else the cursor's.
    pub fn viewpoint(&self, frame_id: Option<usize>) -> Result<Viewpoint, Failure> {
        match frame_id {
            Some(id) => self.frames.get(id.wrapping_sub(1)).copied().ok_or(Failure::Stale("frame")),
            None => {
                Ok(Viewpoint { place: self.debugger.place(), depth: self.debugger.frame_depth() })
            }
        }
    }

    pub fn scope(&self, Viewpoint { place, depth }: Viewpoint) -> ExpressionScope<'_> {
        let recording = self.debugger.recording();
        ExpressionScope::new(recording, recording.step(place)).in_frame(depth)
    }

    pub fn loaded_sources(&mut self) -> Value {
        let files = self.debugger.recording().maps().files.values().iter();
        json!({"sources": files.map(|file| self.sources.source(file)).collect::<Value>()})
    }

    pub fn exception(&self) -> Result<Value, Failure> {
        let recording = self.debugger.recording();
        let finding =
            self.finding.and_then(|index| recording.trace().execution.findings.get(index));
        let finding = finding.ok_or(Failure::Told("this stop is at no finding".into()))?;
        let mut lines = vec![finding.message.clone()];
        let related = finding.related.iter();
        lines.extend(
            related.map(|it| format!("{}: {}", recording.line_name(it.location), it.label)),
        );
        lines.extend(wavedbg_findings::help(finding).map(|advice| format!("help: {advice}")));
        Ok(json!({"exceptionId": finding.code.name(), "description": printable(&lines.join("\n")),
            "breakMode": "always"}))
    }
}

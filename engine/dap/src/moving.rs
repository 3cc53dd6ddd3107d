//! Moves as an editor expects them: `continue` finds a breakpoint in whichever wave meets it, findings
//! stop it as exceptions would, and log points speak on the way.

use serde_json::{Value, json};
use trace_format::{Finding, LaneMask, Place, printable};
use wavedbg_debugger::{
    Direction, Error, Expression, ExpressionScope, Goto, Motion, Step, Stop, StopReason,
};
use wavedbg_progress::Progress;

use crate::breakpoints::Wishes;
use crate::session::{Phase, Session};
use crate::variables::summary;

/// The most lines that log points write in one move.
const MAX_LOG_LINES: usize = 10_000;

impl Session {
    pub fn start(&mut self, wishes: &Wishes, progress: &Progress) {
        let Phase::Waiting { stops_on_entry, is_debugged } = self.phase else { return };
        self.phase = Phase::Running;
        if !is_debugged {
            self.exit();
        } else if stops_on_entry || self.debugger.here().is_none() {
            // A breakpoint on this line is then not met a second time.
            self.debugger.move_to(self.debugger.place());
            self.stopped("entry", json!({}));
        } else {
            self.travel(Motion::Continue, Direction::Forward, wishes, progress);
        }
    }

    fn exit(&self) {
        self.client.event("exited", json!({"exitCode": self.status}));
        self.client.event("terminated", Value::Null);
    }

    pub fn travel(
        &mut self,
        motion: Motion,
        direction: Direction,
        wishes: &Wishes,
        progress: &Progress,
    ) {
        let stop = match self.search(motion, direction, wishes, progress) {
            Ok(stop) => stop,
            Err(Error::Cancelled) => return self.stopped("pause", json!({})),
            Err(error) => {
                self.client.output("stderr", &error.to_string(), json!({}));
                return self.stopped("step", json!({}));
            }
        };
        let is_end = matches!(stop.reason, Some(StopReason::WaveEnd { .. }));
        if is_end && self.phase != Phase::Stopped && motion == Motion::Continue {
            return self.exit();
        }
        let (reason, number) = match stop.reason {
            Some(StopReason::Breakpoint { number, .. } | StopReason::Untestable { number, .. }) => {
                ("breakpoint", Some(number))
            }
            Some(StopReason::Watchpoint { number, .. }) => ("data breakpoint", Some(number)),
            Some(StopReason::Finding { .. }) => ("exception", None),
            Some(StopReason::WaveStart) => ("entry", None),
            _ => ("step", None),
        };
        let (text, hit) = (stop.explain(&self.debugger), number.and_then(|it| wishes.behind(it)));
        let is_plain = matches!(stop.reason, Some(StopReason::Breakpoint { lanes: None, .. }));
        if let Some(text) = text.as_ref().filter(|_| !is_plain || !stop.unsearched.is_empty()) {
            self.client.output("console", text, json!({}));
        }
        let text = text.as_deref().map(printable);
        self.stopped(reason, json!({"text": text, "hitBreakpointIds": hit.map(|wish| [wish.id])}));
        match stop.reason {
            Some(StopReason::Finding { index, .. }) => self.finding = Some(index),
            _ if is_end => self.phase = Phase::AtEnd,
            _ => {}
        }
    }

    /// A command in the console may have moved the cursor.
    pub fn tell_of_move(&mut self) {
        let here = (self.debugger.dispatch(), self.debugger.place());
        if self.shown.is_some_and(|shown| shown != here) {
            self.stopped("goto", json!({}));
        }
    }

    fn stopped(&mut self, reason: &str, mut body: Value) {
        let place = self.debugger.place();
        (self.phase, self.finding) = (Phase::Stopped, None);
        self.shown = Some((self.debugger.dispatch(), place));
        self.frames.clear();
        self.nodes.clear();
        self.sources.forget();
        body["reason"] = json!(reason);
        body["threadId"] = json!(place.wave + 1);
        body["allThreadsStopped"] = json!(true);
        self.client.event("stopped", body);
    }

    fn search(
        &mut self,
        motion: Motion,
        direction: Direction,
        wishes: &Wishes,
        progress: &Progress,
    ) -> Result<Stop, Error> {
        let (dispatch, from) = (self.debugger.dispatch(), self.debugger.place());
        let is_forward = direction == Direction::Forward;
        let findings = self.debugger.recording().trace().execution.findings.clone();
        let first = from.step + u32::from(self.phase != Phase::Running);
        let mut stop = self.debugger.travel(motion, direction, 1, progress)?;
        if let Some(StopReason::WaveEnd { breakpoint_in: Some(wave), .. }) = stop.reason {
            self.debugger.select_wave(wave)?;
            self.debugger.goto(Goto::Start)?;
            stop = self.debugger.travel(motion, direction, 1, progress)?;
        }
        let to = self.debugger.place();
        let has_left =
            (self.debugger.dispatch(), to.group, to.wave) != (dispatch, from.group, from.wave);
        let mut passed = match (is_forward, has_left) {
            (true, false) => first..to.step + 1,
            (true, true) => first..u32::MAX,
            (false, false) => to.step..from.step,
            (false, true) => 0..from.step,
        };
        let stops = |finding: &Finding| {
            motion == Motion::Continue && wishes.severities.contains(&finding.severity)
        };
        let on_the_way = findings.iter().enumerate().filter_map(|(index, finding)| {
            let is_own = (finding.group, finding.wave) == (from.group, from.wave) && stops(finding);
            Some((finding.step.filter(|step| is_own && passed.contains(step))?, index))
        });
        let met = if is_forward { on_the_way.min() } else { on_the_way.max() };
        if let Some((step, _)) = met.filter(|_| is_forward) {
            passed.end = step + 1;
        }
        let arrival = (self.debugger.dispatch(), to);
        let logs = is_forward && wishes.has_log_points();
        if logs || met.is_some() {
            self.go_to(dispatch, from, progress)?;
        }
        if logs {
            self.write_logs(from, passed, wishes);
        }
        if let Some((_, index)) = met {
            self.found.insert((dispatch, index));
            return self.debugger.go_to_finding(index, progress);
        } else if logs {
            self.go_to(arrival.0, to, progress)?;
            if has_left {
                self.write_logs(to, 0..to.step + 1, wishes);
            }
        }
        match stop.reason {
            Some(StopReason::WaveEnd { .. }) if motion == Motion::Continue => {
                Ok(self.finding_elsewhere(stops, progress)?.unwrap_or(stop))
            }
            _ => Ok(stop),
        }
    }

    fn go_to(&mut self, dispatch: u32, place: Place, progress: &Progress) -> Result<(), Error> {
        if dispatch != self.debugger.dispatch() {
            self.debugger.select_dispatch(dispatch, progress)?;
        }
        self.debugger.move_to(place);
        Ok(())
    }

    /// Goes to the first finding of another wave or a later dispatch that has not been shown yet.
    fn finding_elsewhere(
        &mut self,
        stops: impl Fn(&Finding) -> bool,
        progress: &Progress,
    ) -> Result<Option<Stop>, Error> {
        let (current, summaries) = (self.debugger.dispatch(), self.debugger.summaries());
        let has_findings =
            |number: &u32| summaries[*number as usize].as_ref().is_some_and(|it| it.findings > 0);
        let later = (current + 1..summaries.len() as u32).filter(has_findings);
        let found = [current].into_iter().chain(later).find_map(|number| {
            let index = self.debugger.visit(number, |recording| {
                let mut all = recording.trace().execution.findings.iter().enumerate();
                all.position(|(index, it)| stops(it) && !self.found.contains(&(number, index)))
            });
            Some((number, index.ok()??))
        });
        let Some((number, index)) = found else { return Ok(None) };
        self.found.insert((number, index));
        if number != current {
            self.debugger.select_dispatch(number, progress)?;
        }
        self.debugger.go_to_finding(index, progress).map(Some)
    }

    fn write_logs(
        &mut self,
        Place { group, wave, .. }: Place,
        steps: std::ops::Range<u32>,
        wishes: &Wishes,
    ) {
        let Some(wave) = self.debugger.recording().wave(group, wave) else { return };
        let steps = steps.start as usize..wave.step_count().min(steps.end as usize);
        for (count, (number, step, lanes)) in self.debugger.silent_hits(wave, steps).enumerate() {
            if count == MAX_LOG_LINES {
                return self.client.output("console", "further log points are left out", json!({}));
            }
            let message = wishes.behind(number).and_then(|wish| wish.log_message.as_deref());
            let place = self.sources.place(wave.recording.maps(), step.location());
            self.client.output(
                "console",
                &interpolate(message.unwrap_or_default(), step, lanes),
                place,
            );
        }
    }
}

/// Puts the lanes' values in the place of each expression in braces.
fn interpolate(mut message: &str, step: Step, lanes: LaneMask) -> String {
    let (scope, mut text) = (ExpressionScope::new(step.wave.recording, Some(step)), String::new());
    while let Some((before, (inner, after))) =
        message.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let rows = Expression::parse(inner).and_then(|expression| scope.evaluate(&expression));
        let value = rows.map(|rows| summary(&rows, lanes, Default::default(), usize::MAX));
        text = text + before + &value.unwrap_or_else(|error| format!("<{error}>"));
        message = after;
    }
    text + message
}

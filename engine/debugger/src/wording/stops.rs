//! The answer to a move: why the cursor stopped, and what happens where it is.

use serde_json::json;
use trace_format::Ending;

use super::json::by_lane;
use super::{Answer, AnswerKind, dispatch_list};
use crate::{BreakpointKind, Debugger, Direction, Motion, Radix, Row, Stop, StopReason, WaveEnd};

impl Stop {
    /// Why it stopped, in a sentence or a few. The debugger has not moved since.
    pub fn explain(&self, debugger: &Debugger) -> Option<String> {
        let mut text = self.reason.as_ref()?.explain(debugger);
        if self.changed_dispatch && !matches!(self.reason, Some(StopReason::Dispatch(_))) {
            text = format!("In {}: {text}", debugger.dispatch_name(debugger.dispatch()));
        }
        if !self.unsearched.is_empty() {
            text += &format!(
                " The steps of {} cannot be had, so no breakpoint was tested there.",
                dispatch_list(&self.unsearched)
            );
        }
        Some(text)
    }

    pub(crate) fn answer(self, debugger: &Debugger) -> Answer {
        let (lane, reason) = (debugger.place().lane, self.explain(debugger));
        let mut lines: Vec<String> = reason.iter().cloned().collect();
        if let Some(step) = debugger.here() {
            let at = step.location().map(|_| format!(", {}", step.line_name())).unwrap_or_default();
            let what = step.story(lane, None, Radix::Natural);
            lines.push(format!("step {}{at}, {}: {what}", step.index, step.mask().describe()));
        }
        lines.extend(debugger.notes_here().map(|note| format!("note: {note}")));
        let mut displays = Vec::new();
        for (expression, radix, rows) in debugger.displays() {
            lines.push(debugger.value_answer(expression, radix, &rows).text);
            let values = by_lane(&rows, debugger.recording.trace.options.wave_size);
            displays.push(json!({"expression": expression.text, "values": values}));
        }
        let place = debugger.here().map(|step| step.place_json());
        let mut answer = Answer::lines(lines, "")
            .with(place.unwrap_or(json!({"dispatch": debugger.dispatch()})))
            .with(debugger.here().map_or(json!({}), |step| step.pixel_json(lane)))
            .with(json!({"lane": lane.0, "reason": reason, "displays": displays}));
        if let Some(StopReason::Finding { index, is_past_cut }) = self.reason {
            let code = debugger.recording.trace.execution.findings[index].code;
            answer = answer
                .with(json!({"finding": index + 1, "code": code.name(), "past_cut": is_past_cut}));
        }
        Answer { kind: AnswerKind::Stopped(self), ..answer }
    }
}

impl StopReason {
    fn explain(&self, debugger: &Debugger) -> String {
        let (recording, place) = (debugger.recording(), debugger.place());
        let execution = &recording.trace.execution;
        let expression = |number: &u32| {
            let breakpoint = debugger.breakpoints().iter().find(|each| each.number == *number);
            breakpoint.map_or("", |each| match &each.kind {
                BreakpointKind::Break { condition, .. } => {
                    condition.as_ref().map_or("", |it| &it.text)
                }
                BreakpointKind::Nan => "a NaN or an infinity is made",
                BreakpointKind::Watch(value) | BreakpointKind::Display(value, _) => &value.text,
            })
        };
        match self {
            Self::Breakpoint { number, lanes: None } => format!("Breakpoint {number}."),
            Self::Breakpoint { number, lanes: Some(lanes) } => {
                format!("Breakpoint {number}: {} in {}.", expression(number), lanes.describe())
            }
            Self::Untestable { number, error } => {
                format!("Breakpoint {number} cannot be tested: {error}")
            }
            Self::Watchpoint { number, lanes, lane, old, new } => {
                let text = |rows: &[Row]| Row::tuple(rows, *lane, Radix::Natural);
                let (old, new) = (old.as_deref().map_or("-".to_owned(), text), text(new));
                let (name, lanes) = (expression(number), lanes.describe());
                format!(
                    "Watchpoint {number}: {name} changed in {lanes}; in lane {lane} from {old} to {new}."
                )
            }
            Self::NoSuchEvent(motion, Direction::Forward) => {
                format!("This wave has no later {}.", sought(*motion))
            }
            Self::NoSuchEvent(motion, Direction::Backward) => {
                format!("This wave has no earlier {}.", sought(*motion))
            }
            Self::WaveStart => "The wave starts here.".to_owned(),
            Self::WaveEnd { end, breakpoint_in } => {
                let hint = breakpoint_in.map(|wave| format!(" Wave {wave} meets a breakpoint."));
                end_of_wave(*end, &execution.ending) + &hint.unwrap_or_default()
            }
            Self::Wave => {
                let is_cut = debugger.here().is_some_and(|step| step.wave.group().cut);
                let cut = if is_cut { " Its recording is cut before its end." } else { "" };
                let (wave, lane) = (place.wave, place.lane);
                match debugger.here().and_then(|step| step.wave.fragment(lane)) {
                    Some(own) => {
                        format!("Tile {}, wave {wave}, lane {lane}: {own}.{cut}", place.group)
                    }
                    None => format!("Workgroup {}, wave {wave}, lane {lane}.{cut}", place.group),
                }
            }
            Self::Dispatch(error) => {
                let summary = recording.trace.summary();
                let mut text = format!(
                    "Dispatch {}: {}.",
                    recording.number,
                    super::info::dispatches::outline(&summary)
                );
                text.extend(error.iter().map(|error| format!(" It has no step to show: {error}")));
                let damage = &recording.trace.provenance.damage;
                text.extend(
                    (!damage.is_empty()).then(|| format!(" It is damaged: {}.", damage.join("; "))),
                );
                text
            }
            Self::Finding { index, is_past_cut } => {
                let finding = &execution.findings[*index];
                let (severity, code) = (finding.severity.name(), finding.code.name());
                let mut text = format!("{severity}[{code}]: {}", finding.message);
                if let Some(at) = finding.location.filter(|_| *is_past_cut) {
                    text += &format!(
                        "\nThis finding, on {}, lies past the cut of the recording, so its step cannot be shown.",
                        recording.line_name(at)
                    );
                }
                text
            }
            Self::OtherAccess { against } => {
                let side = |place: trace_format::Place| {
                    let step = recording.step(place)?;
                    let verb = if step.only_reads()? { "reads" } else { "writes" };
                    let group = (against.group != debugger.place().group
                        && !recording.has_pixels())
                    .then(|| format!(" of workgroup {}", place.group));
                    let (thread, name) =
                        (step.wave.thread_name(place.lane), step.access_name(place.lane));
                    Some(format!(
                        "{thread}{} {verb} `{name}` on {}",
                        group.unwrap_or_default(),
                        step.line_name()
                    ))
                };
                let [own, other] = [place, *against].map(|place| side(place).unwrap_or_default());
                format!("Here {own}, while {other}.")
            }
            Self::NoFurtherFinding
                if execution.findings.is_empty() && debugger.others_with_findings().is_empty() =>
            {
                "The run has no findings.".to_owned()
            }
            Self::NoFurtherFinding => "There is no further finding.".to_owned(),
        }
    }
}

fn sought(motion: Motion) -> &'static str {
    match motion {
        Motion::WaveOp => "wave op",
        Motion::Split => "split",
        Motion::Join => "join",
        Motion::Barrier => "barrier",
        Motion::Iteration => "turn of a loop",
        Motion::Finding => "finding",
        Motion::Line(_) => "run of that line",
        Motion::Step | Motion::Next | Motion::Finish | Motion::Event | Motion::Continue => "step",
    }
}

fn end_of_wave(end: WaveEnd, ending: &Ending) -> String {
    match (end, ending) {
        (WaveEnd::Cut, _) => "The recording is cut here; the wave ran on.".to_owned(),
        (WaveEnd::Finished, _) | (_, Ending::Finished) => "The wave ends here.".to_owned(),
        (_, Ending::StepLimit) => "The run stopped here, at its step limit.".to_owned(),
        (_, Ending::Interrupted) => "The run was interrupted here.".to_owned(),
        (_, Ending::Unsupported { reason, .. }) => format!("The run stopped here: {reason}"),
    }
}

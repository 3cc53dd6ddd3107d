//! A trace as plain text for a bug report: what ran, the source with its masks, and the state at the
//! cursor.

use std::fmt::Write;

use trace_format::{FileId, Location, printable};

use super::info::{dispatches, run, session, wave};
use crate::{Answer, Debugger, Error, Step};

/// How many lines are kept on each side of one that ran.
const CONTEXT: usize = 3;

impl Debugger {
    /// The annotated listing.
    pub fn listing(&self) -> String {
        let mut text = String::new();
        let mut section = |title: &str, body: &str| {
            writeln!(text, "== {title}\n{}\n", body.trim_end()).expect("a string takes any text");
        };
        let info = |topic: fn(&Self, &str) -> Result<Answer, Error>| {
            topic(self, "").map(|answer| answer.text).unwrap_or_default()
        };
        if self.has_many_dispatches() {
            section("Dispatches", &info(dispatches::dispatches));
        }
        section("Trace", &info(run::trace));
        section("Findings", &info(run::findings));
        if !self.notes().is_empty() {
            section("Notes", &info(session::notes));
        }
        if let Some(step) = self.here() {
            let title = format!(
                "{} {}, wave {}",
                self.recording.group_noun(),
                self.place.group,
                self.place.wave
            );
            for (id, file) in self.recording.maps().files.iter() {
                let body = self.annotate(step, id);
                if !body.is_empty() {
                    section(
                        &format!(
                            "{} in {title}: each line's last mask (lane 0 first) and runs",
                            file.name
                        ),
                        &body,
                    );
                }
            }
            section(&format!("Timeline of {title}"), &info(wave::timeline));
            let state = [wave::lanes, wave::stack, wave::locals].map(info).join("\n\n");
            section(
                &format!("At step {}, {}, lane {}", step.index, step.line_name(), self.place.lane),
                &state,
            );
            if step.nearest_op().is_some() {
                section("Wave op", &info(wave::op));
            }
        }
        printable(text.trim_end()).into_owned() + "\n"
    }

    /// The lines of a file that ran, with those around them.
    fn annotate(&self, cursor: Step, file: FileId) -> String {
        let (wave, trace) = (cursor.wave, &self.recording.trace);
        let lines =
            (1..=self.recording.line_count(file) as u32).map(|line| Location { file, line });
        let runs: Vec<_> =
            lines.map(|at| (at, wave.end().and_then(|end| end.runs_of(at)))).collect();
        let width = wave.mask_width();
        let mut text = String::new();
        for (index, (at, ran)) in runs.iter().enumerate() {
            let near = &runs[index.saturating_sub(CONTEXT)..runs.len().min(index + CONTEXT + 1)];
            if near.iter().all(|(_, ran)| ran.is_none()) {
                if !text.is_empty() && !text.ends_with("  ...\n") {
                    text += "  ...\n";
                }
                continue;
            }
            let mark = if cursor.location() == Some(*at) { '>' } else { ' ' };
            let mask = ran.map(|(_, latest)| latest.mask_text(latest.mask())).unwrap_or_default();
            let count = ran
                .filter(|(count, _)| *count > 1)
                .map(|(count, _)| format!("x{count}"))
                .unwrap_or_default();
            let source = self.recording.line(*at).replace('\t', "    ");
            text += format!("{mark}{:>4} {mask:width$} {count:>4}  {source}", at.line).trim_end();
            text.push('\n');
            let findings =
                trace.execution.findings.iter().filter(|finding| finding.location == Some(*at));
            let notes = self.notes_in_dispatch();
            let notes = notes.filter(|note| {
                self.recording.step(note.place).and_then(Step::location) == Some(*at)
            });
            let remarks = findings.map(|finding| (finding.code.name(), &finding.message));
            for (kind, remark) in remarks.chain(notes.map(|note| ("note", &note.text))) {
                text += &format!("{:indent$}^ {kind}: {remark}\n", "", indent = width + 13);
            }
        }
        text
    }
}

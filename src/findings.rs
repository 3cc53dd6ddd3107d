//! A finding as a compiler would print an error: the lines, the lanes, and what to do.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use trace_format::{Finding, Location, Maps, Severity};

use wavedbg_debugger::plural;
use wavedbg_runner::{Occurrence, causes};

use crate::terminal::{clean, has_colour};

/// The most consequences that are listed under one cause.
const MAX_CONSEQUENCES: usize = 6;

/// Each cause in full, the most serious first, with a line for each of its consequences. `printer` is
/// given the position of a finding, and whether that is shown in full.
pub fn grouped<'a>(
    all: &[Occurrence<'_>],
    printer: impl Fn(usize, bool) -> Printer<'a>,
) -> Vec<String> {
    let causes = causes(all);
    let mut roots: Vec<usize> = (0..all.len()).filter(|&index| causes[index].is_none()).collect();
    roots.sort_by_key(|&root| all[root].finding.severity);
    let render = |root: usize| {
        let effects = (0..all.len()).filter(|&index| causes[index] == Some(root));
        let effects: Vec<_> =
            effects.map(|index| printer(index, false).brief(all[index].finding)).collect();
        printer(root, true).render(all[root].finding, &effects)
    };
    roots.into_iter().map(render).collect()
}

/// Such as `1 error, 2 notes, and 5 likely consequences`; empty if there are none.
pub fn tally(all: &[Occurrence<'_>]) -> String {
    let causes = causes(all);
    let roots = all.iter().zip(&causes).filter(|(_, cause)| cause.is_none());
    let effects = Some(causes.iter().flatten().count()).filter(|&count| count > 0);
    let effects = effects.map(|count| format!(", and {}", plural(count, "likely consequence")));
    counts(roots.map(|(root, _)| root.finding)) + &effects.unwrap_or_default()
}

/// What is printed with a finding.
pub struct Printer<'a> {
    pub maps: &'a Maps,
    pub stage: trace_format::ShaderStage,
    /// The path of the main file, beside which the other files are named.
    pub main: &'a Path,
    pub note: Option<String>,
    /// The command that opens the debugger there.
    pub command: Option<String>,
}

impl Printer<'_> {
    fn place(&self, at: Location) -> String {
        format!("{}:{}", self.maps.files[at.file].name, at.line)
    }

    fn brief(&self, finding: &Finding) -> String {
        let place =
            finding.location.map(|at| format!(" at {}", self.place(at))).unwrap_or_default();
        let (severity, code) = (finding.severity.name(), finding.code.name());
        clean(&format!("{severity}[{code}]{place}: {}", finding.message))
    }

    fn render(&self, finding: &Finding, consequences: &[String]) -> String {
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = level.primary_title(clean(&finding.message)).id(finding.code.name());
        let mut marks: Vec<_> = finding
            .related
            .iter()
            .map(|related| (related.location, clean(&related.label)))
            .collect();
        let mut notes = Vec::new();
        match finding.location {
            Some(at) if marks.iter().all(|(other, _)| *other != at) => {
                marks.push((at, who(finding, self.stage)))
            }
            _ => notes.extend(
                (!finding.lanes.is_empty()).then(|| format!("in {}", who(finding, self.stage))),
            ),
        }
        marks.sort_by_key(|(at, _)| {
            (finding.location.map(|own| own.file) != Some(at.file), at.file)
        });

        let mut group = Group::with_title(title);
        for marks in marks.chunk_by(|a, b| a.0.file == b.0.file) {
            let source = &self.maps.files[marks[0].0.file];
            let path = clean(&self.main.with_file_name(&source.name).display().to_string());
            let (text, mut annotations) = (clean(&source.text), Vec::new());
            for (at, label) in marks {
                let is_own = finding.location == Some(*at);
                let kind = if is_own { AnnotationKind::Primary } else { AnnotationKind::Context };
                match span_of(&text, *at) {
                    Some(span) => annotations.push(kind.span(span).label(label.clone())),
                    None => notes.push(format!("{path}:{}: {label}", at.line)),
                }
            }
            if !annotations.is_empty() {
                group = group.element(Snippet::source(text).path(path).annotations(annotations));
            }
        }
        if let [own, callers @ ..] = &finding.stack[..]
            && !callers.is_empty()
        {
            let callers = callers.iter().map(|frame| {
                let place = frame.location.map(|at| format!(" at {}", self.place(at)));
                format!("called from {}{}", frame.function, place.unwrap_or_default())
            });
            notes.push(clean(&format!(
                "in {}, {}",
                own.function,
                callers.collect::<Vec<_>>().join(",\n")
            )));
        }
        notes.extend(self.note.clone());
        if !consequences.is_empty() {
            let mut lines = vec!["these likely have the same cause:".to_owned()];
            lines.extend(consequences.iter().take(MAX_CONSEQUENCES).cloned());
            let rest = consequences.len().saturating_sub(MAX_CONSEQUENCES);
            lines.extend((rest > 0).then(|| format!("and {rest} more, which --json lists")));
            notes.push(lines.join("\n"));
        }
        let notes = notes.into_iter();
        group = group.elements(notes.map(|note| Level::NOTE.message(note)));
        let help = wavedbg_findings::help(finding);
        group = group.elements(help.map(|help| Level::HELP.message(clean(help))));
        if let Some(command) = &self.command {
            group = group.element(Level::HELP.with_name("debug it").message(clean(command)));
        }
        let renderer = if has_colour() { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

fn who(finding: &Finding, stage: trace_format::ShaderStage) -> String {
    if finding.code == wavedbg_findings::DEVICE_LIMIT {
        return String::new();
    }
    let lanes = match finding.lanes.is_empty() {
        true => String::new(),
        false => format!("{} of ", finding.lanes.describe()),
    };
    let times =
        if finding.count > 1 { format!("; {} times in all", finding.count) } else { String::new() };
    format!("{lanes}wave {}, {} {}{times}", finding.wave, stage.group_noun(), finding.group)
}

/// The bytes of a line's code, without its indentation and its comment.
fn span_of(text: &str, at: Location) -> Option<std::ops::Range<usize>> {
    let mut lines = text.split_inclusive('\n');
    let start: usize = lines.by_ref().take(at.line.checked_sub(1)? as usize).map(str::len).sum();
    let line = lines.next()?;
    let code =
        line.split("//").next().filter(|code| !code.trim().is_empty()).unwrap_or(line).trim_end();
    Some(start + code.len() - code.trim_start().len()..start + code.len())
}

/// Such as `2 errors, 1 note`; empty if there are none.
pub fn counts<'f>(findings: impl Iterator<Item = &'f Finding>) -> String {
    let all: Vec<_> = findings.map(|finding| finding.severity).collect();
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let count = all.iter().filter(|own| **own == severity).count();
        (count > 0).then(|| plural(count, severity.name()))
    });
    counts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

//! A finding as a compiler would print an error: the lines, the lanes, and what to do.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use trace_format::{Finding, Location, Maps, Severity};
use wavedbg_debugger::triple;

use crate::terminal::{clean, has_colour};

/// What is printed with a finding.
pub struct Printer<'a> {
    pub maps: &'a Maps,
    /// The path of the main file, beside which the other files are named.
    pub main: &'a Path,
    pub note: Option<String>,
    /// The command that opens the debugger there.
    pub command: Option<String>,
}

impl Printer<'_> {
    pub fn render(&self, finding: &Finding) -> String {
        let level = match finding.code.severity() {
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
                marks.push((at, who(finding)))
            }
            _ => notes.extend((!finding.lanes.is_empty()).then(|| format!("in {}", who(finding)))),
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
        let notes = notes.into_iter().chain(self.note.clone());
        group = group.elements(notes.map(|note| Level::NOTE.message(note)));
        group = group.element(Level::HELP.message(finding.code.advice()));
        if let Some(command) = &self.command {
            group = group.element(Level::HELP.with_name("debug it").message(clean(command)));
        }
        let renderer = if has_colour() { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

fn who(finding: &Finding) -> String {
    let lanes = match finding.lanes.is_empty() {
        true => String::new(),
        false => format!("{} of ", finding.lanes.describe()),
    };
    let times =
        if finding.count > 1 { format!("; {} times in all", finding.count) } else { String::new() };
    format!("{lanes}wave {}, workgroup {}{times}", finding.wave, triple(finding.group))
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

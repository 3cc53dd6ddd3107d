//! A finding as a compiler would print an error: the lines, the lanes, and what to do.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use trace_format::{Finding, Location, Maps, Severity};

use crate::hint::{Hints, coordinates};
use crate::terminal::clean;

/// `main` is the path of the main file, beside which the other files are named.
pub fn render(finding: &Finding, maps: &Maps, main: &Path, hints: &Hints, colour: bool) -> String {
    let level = match finding.code.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut marks: Vec<_> = finding
        .location
        .map(|at| (at, AnnotationKind::Primary, who(finding)))
        .into_iter()
        .collect();
    marks.extend(
        finding
            .related
            .iter()
            .map(|related| (related.location, AnnotationKind::Context, clean(&related.label))),
    );
    let mut files: Vec<_> = marks.iter().map(|(at, ..)| at.file).collect();
    files.dedup();

    let mut group =
        Group::with_title(level.primary_title(clean(&finding.message)).id(finding.code.name()));
    for file in files {
        let source = &maps.files[file];
        let (text, path) =
            (clean(&source.text), clean(&main.with_file_name(&source.name).display().to_string()));
        let mut annotations = Vec::new();
        for (at, kind, label) in marks.iter().filter(|(at, ..)| at.file == file) {
            match span_of(&text, *at) {
                Some(span) => annotations.push(kind.span(span).label(label.clone())),
                None => {
                    group =
                        group.element(Level::NOTE.message(format!("{path}:{}: {label}", at.line)))
                }
            }
        }
        if !annotations.is_empty() {
            group = group.element(Snippet::source(text).path(path).annotations(annotations));
        }
    }
    if finding.location.is_none() && !finding.lanes.is_empty() {
        group = group.element(Level::NOTE.message(who(finding)));
    }
    group = group.element(Level::HELP.message(finding.code.advice()));
    if let Some(command) = hints.at_finding(finding) {
        group = group.element(Level::HELP.with_name("debug it").message(clean(&command)));
    }
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group])
}

fn who(finding: &Finding) -> String {
    let lanes = match finding.lanes.count() {
        0 => String::new(),
        1 => format!("lane {} of ", finding.lanes.describe()),
        _ => format!("lanes {} of ", finding.lanes.describe()),
    };
    let times =
        if finding.count > 1 { format!("; {} times in all", finding.count) } else { String::new() };
    let (wave, size, group) = (finding.wave, finding.wave_size, coordinates(finding.group));
    format!("{lanes}wave {wave} ({size} lanes), workgroup {group}{times}")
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

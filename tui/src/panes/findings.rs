//! The findings of the dispatch, its failed expectations and its notices.

use ratatui::style::Style;
use trace_format::{Ending, Severity};
use wavedbg_debugger::{Command, Goto};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::keys::Effect;
use crate::layout::ScreenPart;
use crate::text::{Line, wrap};
use crate::theme::{ACTIVE, BAD, CHANGED, FAINT, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    key: Some('7'),
    steps_aside: true,
    has_trouble: |app| !app.debugger.recording().trace().execution.findings.is_empty(),
    ..PaneRules::new("Findings", ScreenPart::Reports, Draw::Always(findings))
};

fn findings(app: &App, viewport: Viewport) -> Content {
    let recording = app.debugger.recording();
    let trace = recording.trace();
    let mut rows = Vec::new();
    let mut add = |title: Line, texts: Vec<(String, Style)>, action: Option<Action>| {
        let body = texts
            .iter()
            .flat_map(|(text, style)| wrap(text, viewport.width.saturating_sub(2), *style));
        for mut line in
            std::iter::once(title).chain(body.map(|line| Line::new("  ", PLAIN).then(line)))
        {
            line.action.clone_from(&action);
            rows.push(line);
        }
    };
    let plain =
        |texts: &[String]| texts.iter().map(|text| (text.clone(), PLAIN)).collect::<Vec<_>>();
    if !trace.provenance.damage.is_empty() {
        add(Line::new("✗ The trace's file is damaged", BAD), plain(&trace.provenance.damage), None);
    }
    let stopped = match &trace.execution.ending {
        Ending::Finished | Ending::StepLimit => None,
        Ending::Interrupted => Some("It was interrupted.".to_owned()),
        Ending::Unsupported { reason, .. } => Some(reason.clone()),
    };
    if let Some(reason) = stopped {
        add(
            Line::new("✗ The run did not finish", BAD),
            plain(&[reason]),
            Some(Action::Run(Command::Goto(Goto::End))),
        );
    }
    for index in recording.findings_in_order() {
        let finding = &trace.execution.findings[index];
        let (code, severity) = (finding.code, finding.severity);
        let (sign, style) = if severity == Severity::Error { ("✗", BAD) } else { ("!", CHANGED) };
        let at = finding
            .location
            .map(|at| format!(" on {}", recording.line_name(at)))
            .unwrap_or_default();
        let title = Line::new(format!("{sign} {}[{}]", severity.name(), code.name()), style)
            .and(at, STRONG);
        let mut texts = vec![(finding.message.clone(), PLAIN)];
        texts.extend(
            finding
                .related
                .iter()
                .map(|r| (format!("{}: {}", recording.line_name(r.location), r.label), PLAIN)),
        );
        texts.extend(wavedbg_findings::help(finding).map(|help| (format!("help: {help}"), FAINT)));
        add(title, texts, Some(Action::Run(Command::Finding(index))));
    }
    if !trace.judgement.failures.is_empty() {
        add(
            Line::new("✗ An expectation fails", BAD),
            plain(&trace.judgement.failures),
            Some(Action::Key(Effect::NextWrong)),
        );
    }
    if trace.execution.findings.is_empty() {
        let checked = trace.options.checks && !recording.is_from_device();
        let title = if checked {
            Line::new("✓ No findings", ACTIVE)
        } else {
            Line::new("The checks did not run", FAINT)
        };
        add(title, Vec::new(), None);
    }
    if !trace.notices.is_empty() {
        add(Line::new("Good to know", STRONG), plain(&trace.notices), None);
    }
    Content { hint: "Enter goes there", ..viewport.list(rows, 0, 0) }
}

//! The dispatches of the trace, each with its verdict and its findings.

use trace_format::{Finding, Summary, Verdict};
use wavedbg_debugger::{Command, Recording, dispatch_result, triple};

use super::{Content, Draw, PaneRules, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::layout::ScreenPart;
use crate::text::{Line, fit};
use crate::theme::{ACCENT, ACTIVE, BAD, FAINT, PLAIN, STRONG};

pub const PANE: PaneRules = PaneRules {
    key: Some('='),
    follows_cursor: true,
    is_offered: |app| app.debugger.has_many_dispatches(),
    has_trouble: |app| {
        app.debugger.has_many_dispatches() && app.debugger.summaries().iter().any(is_troubled)
    },
    ..PaneRules::new("Dispatches", ScreenPart::History, Draw::Always(dispatches))
};

/// The widest that a column of names gets.
const MAX_NAME: usize = 24;

/// The most findings that are named under the list.
const FINDINGS: usize = 2;

/// The first findings of a dispatch, which is read for them only once.
fn findings(app: &App, number: u32) -> Vec<Line> {
    let titles = |recording: &Recording| {
        let mut all: Vec<_> = recording.trace().execution.findings.iter().collect();
        all.sort_by_key(|finding| finding.severity);
        let title = |it: &&Finding| {
            let at = it.location.map(|at| format!(" on {}", recording.line_name(at)));
            format!("{number}: {}{}: {}", it.code.name(), at.unwrap_or_default(), it.message)
        };
        all.iter().take(FINDINGS).map(title).collect()
    };
    let mut known = app.finding_titles.borrow_mut();
    let own = known
        .entry(number)
        .or_insert_with(|| app.debugger.visit(number, titles).unwrap_or_default());
    own.iter().map(|title| Line::new("✗ ", BAD).and(title, PLAIN)).collect()
}

fn is_troubled(summary: &Option<Summary>) -> bool {
    summary
        .as_ref()
        .is_none_or(|each| each.verdict == Verdict::Fail || each.findings > 0 || !each.finished)
}

fn dispatches(app: &App, viewport: Viewport) -> Content {
    let (summaries, current) = (app.debugger.summaries(), app.debugger.dispatch() as usize);
    let troubled = summaries.iter().position(is_troubled).filter(|_| app.is_greeting);
    let window = viewport.window(
        summaries.len(),
        troubled.unwrap_or(current),
        if summaries.iter().any(is_troubled) { FINDINGS } else { 0 },
    );
    let digits = (summaries.len() - 1).to_string().len();
    let visible = || summaries[window.range()].iter().flatten();
    let width = |text: fn(&Summary) -> String| {
        visible().map(|each| text(each).chars().count()).max().unwrap_or(0).min(MAX_NAME)
    };
    let [entry, result, shader, groups] = [
        width(|each| each.entry.clone()),
        width(dispatch_result),
        width(|each| each.shader.clone()),
        width(|each| triple(each.groups)),
    ];
    let row = |number: usize| {
        let (arrow, style) =
            if number == current { ("▶", ACCENT.reversed()) } else { (" ", FAINT) };
        let line = Line::new(format!("{arrow}{number:>digits$}"), style)
            .on_enter(Action::Run(Command::Dispatch(Some(number as u32))));
        let Some(each) = &summaries[number] else { return line.and(" ✗ lost", BAD) };
        let (sign, tone) = match each.verdict {
            _ if is_troubled(&summaries[number]) => ("✗", BAD),
            Verdict::Pass => ("✓", ACTIVE),
            Verdict::None | Verdict::Fail => (" ", FAINT),
        };
        let cell =
            |text: &str, width| if width == 0 { String::new() } else { fit(text, width) + "  " };
        line.and(format!(" {sign} "), tone)
            .and(cell(&each.entry, entry), if number == current { STRONG } else { PLAIN })
            .and(cell(&dispatch_result(each), result), tone)
            .and(cell(&each.shader, shader), FAINT)
            .and(cell(&triple(each.groups), groups), FAINT)
            .and(if each.outputs.is_empty() { "" } else { "→ " }, FAINT)
            .and(each.outputs.join(", "), PLAIN)
    };
    let selected = window
        .selected
        .filter(|number| summaries[*number].as_ref().is_some_and(|it| it.findings > 0));
    Content {
        footer: selected.map(|number| findings(app, number as u32)).unwrap_or_default(),
        hint: "Enter goes there · d next · D back",
        rows: window.range().map(row).collect(),
        window,
        ..Content::default()
    }
}

//! The lines around the panes: where the cursor is, what just happened, and which keys to try.

use ratatui::crossterm::event::KeyCode;
use trace_format::{Severity, SiteKind, Verdict};
use wavedbg_debugger::{Step, plural};

use crate::app::{App, MESSAGE_LINES, Watching};
use crate::input::Action;
use crate::keys::{BINDINGS, Effect, effect_of};
use crate::panes::Pane;
use crate::prompt::Asking;
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, ACTIVE, BAD, CHANGED, FAINT, HELPER, PLAIN, STRONG, WAVE_OP};

/// Pieces of a line, each with a rank. Those of the highest rank are dropped until the rest fit.
fn within(width: usize, mut pieces: Vec<(u8, Line)>) -> Line {
    while pieces.len() > 1 && pieces.iter().map(|(_, line)| line.width()).sum::<usize>() > width {
        let last = pieces
            .iter()
            .enumerate()
            .max_by_key(|(_, (rank, _))| *rank)
            .map_or(0, |(index, _)| index);
        pieces.remove(last);
    }
    pieces.into_iter().fold(Line::default(), |line, (_, piece)| line.then(piece))
}

pub fn header(app: &App, width: usize) -> Line {
    let (recording, place) = (app.debugger.recording(), app.debugger.place());
    let trace = recording.trace();
    let name =
        trace.maps.files.values().first().map_or(trace.dispatch.entry.as_str(), |file| &file.name);
    let part = |text: String, style| Line::new(format!(" {text}"), style).and(" ·", FAINT);
    let mut left = vec![
        (5, part(name.to_owned(), STRONG)),
        (
            if recording.is_from_device() { 3 } else { 7 },
            part(recording.backend_name().to_owned(), PLAIN),
        ),
    ];
    if app.debugger.has_many_dispatches() {
        let (number, count) = (app.debugger.dispatch(), app.debugger.summaries().len());
        let mut line = Line::default();
        line.button(
            format!(" dispatch {number} of {count}"),
            ACCENT,
            Action::Show(Pane::Dispatches),
        );
        let entry =
            app.debugger.summaries()[number as usize].as_ref().map(|each| each.entry.clone());
        left.insert(0, (1, line.and(" ·", FAINT)));
        left.splice(1..1, entry.map(|entry| (3, part(entry, STRONG))));
    }
    let mut right = Line::default();
    if let Some(step) = app.debugger.here() {
        let waves = step.wave.siblings().len();
        let rank = |matters: bool| if matters { 2 } else { 6 };
        left.push((
            rank(trace.dispatch.groups != [1; 3]),
            part(
                format!(
                    "{} {}",
                    if recording.has_pixels() { "tile" } else { "group" },
                    place.group
                ),
                PLAIN,
            ),
        ));
        left.push((rank(waves > 1), part(format!("wave {} of {waves}", place.wave), PLAIN)));
        left.extend(app.debugger.fragment().map(|own| (1, part(own.to_string(), PLAIN))));
        let following = if app.debugger.follows() { "following " } else { "" };
        left.push((0, Line::new(format!(" {following}lane {}", place.lane), ACCENT)));
        right.push(format!(" step {} of {}", step.index, step.wave.step_count() - 1), PLAIN);
    }
    let findings = &trace.execution.findings;
    let worst = findings.iter().map(|finding| finding.severity).min();
    let count = match findings.iter().filter(|it| it.severity != Severity::Note).count() {
        0 => plural(findings.len(), "note"),
        count => plural(count, "finding"),
    };
    let (news, style, pane) = match (app.watching, trace.judgement.verdict) {
        (Watching::Running, _) => ("running…".to_owned(), CHANGED, Pane::Log),
        (Watching::Stale, _) => ("✗ out of date".to_owned(), BAD, Pane::Log),
        _ if !trace.provenance.damage.is_empty() => ("✗ damaged".to_owned(), BAD, Pane::Findings),
        _ if worst == Some(Severity::Error) => (format!("✗ {count}"), BAD, Pane::Findings),
        (_, Verdict::Fail) => ("✗ fail".to_owned(), BAD, Pane::Findings),
        _ if worst.is_some() => (format!("! {count}"), CHANGED, Pane::Findings),
        _ if (Pane::Dispatches.rules().has_trouble)(app) => {
            ("✗ see Dispatches".to_owned(), BAD, Pane::Dispatches)
        }
        (_, Verdict::Pass) => ("✓ pass".to_owned(), ACTIVE, Pane::Findings),
        (_, Verdict::None) => (String::new(), PLAIN, Pane::Findings),
    };
    if !news.is_empty() && width >= 60 {
        right.push(" · ", FAINT);
        right.button(news, style, Action::Show(pane));
    }
    let room = width.saturating_sub(right.width() + 1);
    within(room, left).pad_to(room).then(right)
}

/// The message and, under it, the hints or the prompt; and the column of the prompt's cursor.
pub fn footer(app: &App, width: usize, height: usize) -> (Vec<Line>, Option<u16>) {
    let room = width.saturating_sub(2);
    let mut lines = match (&app.message, app.debugger.here()) {
        (Some(Ok(text)), _) => wrap(text, room, STRONG),
        (Some(Err(text)), _) => wrap(text, room, BAD),
        (None, Some(step)) => status(app, step, room),
        (None, None) => {
            wrap("No step is recorded. Type :group 0,0,0 to record a workgroup.", room, PLAIN)
        }
    };
    lines.truncate((MESSAGE_LINES + 1).min(height / 4));
    let mut lines: Vec<_> =
        lines.into_iter().map(|line| Line::new(" ", PLAIN).then(line)).collect();
    let Some(asking) = app.prompt.asking else {
        lines.push(hints(app, width));
        return (lines, None);
    };
    let input = &app.prompt.input;
    let hidden = input.cursor().saturating_sub(room);
    let sign = Line::new(if asking == Asking::Command { ":" } else { "/" }, ACCENT);
    let typed = |count: usize| input.value().chars().take(count).skip(hidden).collect::<String>();
    let column =
        sign.clone().and(typed(input.cursor()), PLAIN).width().min(width.saturating_sub(1));
    lines.push(sign.and(typed(usize::MAX), PLAIN));
    (lines, Some(column as u16))
}

/// What the step is, or what is worth asking here.
fn status(app: &App, step: Step, width: usize) -> Vec<Line> {
    let lane = app.debugger.place().lane;
    let notes: Vec<_> = app.debugger.notes_here().map(|note| format!("✎ {note}")).collect();
    if !notes.is_empty() {
        return wrap(&notes.join("\n"), width, CHANGED);
    }
    let (active, present) = (step.mask().count(), step.wave.present().count());
    let mut line = Line::new(format!("{active} of {}", plural(present as usize, "lane")), ACTIVE);
    let helpers = (step.mask() & step.helpers()).count() as usize;
    if helpers > 0 {
        line.push(format!(", {}", plural(helpers, "helper")), HELPER);
    }
    line.push(" · ", FAINT);
    let ahead = step.nearest_op().filter(|op| op.step.index > step.index);
    line = match (&step.site().kind, ahead) {
        (SiteKind::Statement, Some(op)) => {
            line.and("o", ACCENT).and(" runs ", PLAIN).and(op.name, WAVE_OP)
        }
        (SiteKind::Statement, None) => line.and(format!("before {}", step.line_name()), PLAIN),
        (SiteKind::WaveOp { name, .. }, _) => line.and("after ", PLAIN).and(name, WAVE_OP),
        _ => line.and(step.describe_in(lane, app.radix), PLAIN),
    };
    if let Some(name) =
        step.library_function().filter(|name| step.wave_op().is_none_or(|op| op.name != *name))
    {
        line.push(format!(" in {name}"), FAINT);
    }
    if !step.mask().contains(lane) {
        line = line
            .and(" · ", FAINT)
            .and(format!("lane {lane} is off: "), PLAIN)
            .and("y", ACCENT)
            .and(" says why", PLAIN);
    } else if step.helpers().contains(lane) {
        line = line
            .and(" · ", FAINT)
            .and(format!("lane {lane} is a helper: "), PLAIN)
            .and("y", ACCENT)
            .and(" says why", PLAIN);
    }
    vec![line]
}

fn hints(app: &App, width: usize) -> Line {
    if app.focus == Pane::Help {
        return Line::new(" ↑↓", ACCENT)
            .and(" scroll  ", FAINT)
            .and("any other key", ACCENT)
            .and(" closes the help", FAINT);
    }
    let pieces = BINDINGS.iter().filter_map(|binding| {
        let (key, text, rank) = binding.hint?;
        if matches!(binding.keys[0].1, Effect::Dispatch(_)) && !app.debugger.has_many_dispatches() {
            return None;
        }
        let findings = &app.debugger.recording().trace().execution.findings;
        if key == "!" && findings.is_empty() {
            return None;
        }
        let own =
            key.chars().last().and_then(|c| effect_of(KeyCode::Char(c))).filter(|_| key.len() == 1);
        Some((rank, hint(key, text, own.unwrap_or(binding.keys[0].1))))
    });
    let race = [("u", "other access", Effect::Other), ("&", "its address", Effect::Address)];
    let race = race.into_iter().filter(|_| app.debugger.race_here().is_some());
    let race = race.map(|(key, text, effect)| (0, hint(key, text, effect)));
    within(width, race.chain(pieces).collect())
}

fn hint(key: &str, text: &str, effect: Effect) -> Line {
    let mut line = Line::default();
    line.button(format!(" {key}"), ACCENT, Action::Key(effect));
    line.button(format!(" {text} "), FAINT, Action::Key(effect));
    line
}

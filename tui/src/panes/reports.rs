//! The panes that are mostly words: findings, the trail of `origin`, the log, and the help.

use ratatui::style::Style;
use trace_format::{Ending, Severity};
use wavedbg_debugger::{SYNTAX, triple};

use super::{Content, Viewport};
use crate::app::App;
use crate::input::Action;
use crate::keys::{BINDINGS, Effect};
use crate::text::{Line, wrap};
use crate::theme::{ACCENT, ACTIVE, BAD, CHANGED, FAINT, PLAIN, STRONG};

/// The most lines of the shader's own output that are listed.
const MAX_PRINTS: usize = 500;

pub fn findings(app: &App, viewport: Viewport) -> Content {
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
            Some(Action::Run("goto end".to_owned())),
        );
    }
    for (number, finding) in (1..).zip(&trace.execution.findings) {
        let (code, severity) = (finding.code, finding.code.severity());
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
        texts.push((format!("help: {}", code.advice()), FAINT));
        add(title, texts, Some(Action::Run(format!("finding {number}"))));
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

pub fn origin(app: &App, viewport: Viewport) -> Content {
    let Some((root, sources)) = app.debugger.last_origin().entries.split_first() else {
        return viewport.empty("Select a variable in Lanes or a cell in Memory, and press Enter to see where its value came from.");
    };
    let row = |(number, source): (usize, &wavedbg_debugger::Source)| {
        let (place, what) = source.text.split_once(": ").unwrap_or(("", &source.text));
        let is_far = place.contains("wave") || place.contains("lane");
        Line::new(format!("{}← ", " ".repeat(source.depth - 1)), FAINT)
            .and(
                if place.is_empty() { String::new() } else { format!("{place}: ") },
                if is_far { ACCENT } else { FAINT },
            )
            .and(what, PLAIN)
            .on_enter(Action::Run(format!("origin {number}")))
    };
    let mut header = wrap(&root.text, viewport.width, STRONG);
    header.truncate(2);
    let list = viewport.list((1..).zip(sources).map(row).collect(), 0, header.len());
    let footer = Vec::from_iter(
        sources.is_empty().then(|| Line::new("← only constants and built-in values", FAINT)),
    );
    Content { hint: "Enter follows · Backspace returns", header, footer, ..list }
}

pub fn log(app: &App, viewport: Viewport) -> Content {
    let prints = app.debugger.recording().trace().execution.prints.iter().take(MAX_PRINTS);
    let print = |print: &trace_format::Print| {
        let who = format!("{} wave {} lane {}  ", triple(print.group), print.wave, print.lane);
        Line::new(who, FAINT).and(print.text.trim_end(), PLAIN)
    };
    let (mut rows, mut top) = (prints.map(print).collect::<Vec<_>>(), 0);
    for (command, answer) in &app.log[app.log.len().saturating_sub(50)..] {
        top = rows.len();
        rows.push(Line::new(format!(":{command}"), ACCENT));
        rows.extend(wrap(answer.as_ref().unwrap_or_else(|error| error), viewport.width, PLAIN));
    }
    if rows.is_empty() {
        return viewport
            .empty("The answers to commands, and what the shader prints, are kept here.");
    }
    Content { hint: "↑↓ scroll · + whole screen", ..viewport.page(rows, top, 0) }
}

pub fn help(viewport: Viewport) -> Content {
    let entry = |name: &str, width: usize, meaning: &str| {
        Line::new(format!(" {name}"), ACCENT).pad_to(width).and(format!(" {meaning}"), PLAIN)
    };
    let mut keys = vec![
        Line::new("Reading the screen", STRONG),
        Line::new(" ■", ACTIVE)
            .and(" active  · off  × ended  (blank) no thread  ", PLAIN)
            .and("▌▚⣶", ACTIVE)
            .and(" several lanes in a cell", PLAIN),
        Line::new(" *7", CHANGED)
            .and(" just written  - not written  ", PLAIN)
            .and("undef", BAD)
            .and(" undefined  ? not recorded", PLAIN),
        Line::new(" ┬", CHANGED)
            .and(" splits  x3 ran 3 times  ", PLAIN)
            .and("●", BAD)
            .and(" breakpoint  ", PLAIN)
            .and("✗", BAD)
            .and(" finding  ✎ note", PLAIN),
        Line::new("Keys", STRONG),
    ];
    keys.extend(BINDINGS.iter().map(|binding| entry(binding.label, 11, binding.meaning)));
    keys.push(entry("Mouse", 11, "click a lane, tab or row (again: Enter), or a line's number"));
    let mut commands = vec![Line::new("Commands, after : or -x", STRONG)];
    for (syntax, meaning) in SYNTAX {
        match syntax.len() > 21 {
            true => commands.extend([entry(syntax, 0, ""), entry("", 22, meaning)]),
            false => commands.push(entry(syntax, 22, meaning)),
        }
    }
    if viewport.width >= 170 {
        commands.resize(keys.len(), Line::default());
        keys = keys
            .into_iter()
            .zip(commands)
            .map(|(key, command)| key.pad_to(82).then(command))
            .collect();
    } else {
        keys.extend(commands);
    }
    viewport.page(keys, 0, 0)
}

//! The commands that set and remove breakpoints, watchpoints and displays. A trace's file holds each
//! as the command that sets it.

use serde_json::json;
use wavedbg_progress::Progress;

use super::{CommandRules, CommandWords, Completion, Form};
use crate::{
    Answer, Breakpoint, BreakpointKind, CodePosition, Command, Debugger, Error, Radix, plural,
};

/// The most breakpoints that are taken from a file.
const MAX_RESTORED: usize = 1000;

pub(super) const BREAK: CommandRules<BreakpointKind> = CommandRules {
    forms: &[
        Form::new(
            "break [FILE:]LINE|FUNCTION [if EXPR]",
            "stop there, if EXPR holds in an active lane",
            parse_break,
        )
        .aliases(&["b"])
        .completes(Completion::NamesAndFunctions),
        Form::new(
            "break nan",
            "stop where a NaN is made, or an infinity from finite numbers",
            parse_break,
        ),
        Form::new("watch EXPR", "stop when its value changes", |words| {
            words.expression(words.rest).map(BreakpointKind::Watch)
        })
        .completes(Completion::Names),
        Form::new("display EXPR", "print it at every stop", |words| {
            words.formatted().map(|(expression, radix)| BreakpointKind::Display(expression, radix))
        })
        .completes(Completion::Names),
    ],
    run: set,
};

fn parse_break(words: &CommandWords) -> Result<BreakpointKind, Error> {
    if words.rest.trim().eq_ignore_ascii_case("nan") {
        return Ok(BreakpointKind::Nan);
    }
    let padded = format!(" {} ", words.rest).replace(" if(", " if (");
    let (at, condition) = padded.split_once(" if ").unzip();
    let condition = condition.map(|text| words.expression(text.trim())).transpose()?;
    let at = at.unwrap_or(words.rest).trim();
    let (file, line) = at.rsplit_once(':').map_or((None, at), |(file, line)| (Some(file), line));
    let at = match line.trim().parse() {
        _ if at.is_empty() => CodePosition::Here,
        Ok(line) => CodePosition::Line { file: file.map(str::to_owned), line },
        Err(_) => CodePosition::Function(at.to_owned()),
    };
    Ok(BreakpointKind::Break { at, condition })
}

fn set(debugger: &mut Debugger, kind: &BreakpointKind, _: &Progress) -> Result<Answer, Error> {
    let breakpoint = debugger.add_breakpoint(kind)?.clone();
    let (number, arguments) = (breakpoint.number, breakpoint.arguments());
    let numbered = json!({"number": number});
    Ok(match &breakpoint.kind {
        BreakpointKind::Break { .. } => {
            let home = breakpoint.home.as_ref().filter(|_| !breakpoint.is_bound());
            let home = home.map(|(dispatch, _)| format!(", first in dispatch {dispatch}"));
            let text = format!("Breakpoint {number} at {arguments}{}.", home.unwrap_or_default());
            Answer::new(text).with(numbered).with(json!({"line": breakpoint.line()}))
        }
        BreakpointKind::Nan => {
            Answer::new(format!("Breakpoint {number} where a NaN or an infinity is made."))
                .with(numbered)
        }
        BreakpointKind::Watch(_) => {
            Answer::new(format!("Watchpoint {number} on {arguments}.")).with(numbered)
        }
        BreakpointKind::Display(expression, radix) => match debugger.scope().evaluate(expression) {
            Ok(rows) => debugger.value_answer(expression, *radix, &rows),
            Err(_) => Answer::new(format!("Display {number}: {arguments}, once it has a value.")),
        }
        .with(numbered),
    })
}

pub(super) const DELETE: CommandRules<Option<u32>> = CommandRules {
    forms: &[Form::new(
        "delete [N]",
        "remove a breakpoint, watchpoint or display, or all",
        |words| words.optional(|words| words.number()),
    )
    .aliases(&["d", "undisplay"])],
    run: |debugger, number, _| {
        let deleted = debugger.delete_breakpoints(*number)?;
        let text = match deleted.as_slice() {
            [only] => format!("Deleted `{}`.", only.command()),
            all => format!("Deleted {}.", plural(all.len(), "breakpoint")),
        };
        Ok(Answer::new(text).with(json!({"deleted": deleted.len()})))
    },
};

impl Breakpoint {
    /// The command that sets it.
    pub fn command(&self) -> String {
        let name = match self.kind {
            BreakpointKind::Break { .. } | BreakpointKind::Nan => "break",
            BreakpointKind::Watch(_) => "watch",
            BreakpointKind::Display(_, Radix::Natural) => "display",
            BreakpointKind::Display(_, Radix::Hex) => "display/x",
            BreakpointKind::Display(_, Radix::Binary) => "display/b",
            BreakpointKind::Display(_, Radix::Float) => "display/f",
        };
        format!("{name} {}", self.arguments())
    }

    fn arguments(&self) -> String {
        match &self.kind {
            BreakpointKind::Watch(value) | BreakpointKind::Display(value, _) => value.text.clone(),
            BreakpointKind::Nan => "nan".to_owned(),
            BreakpointKind::Break { at, condition } => {
                let mut text = match at {
                    CodePosition::Here => String::new(),
                    CodePosition::Line { file: Some(file), line } => format!("{file}:{line}"),
                    CodePosition::Line { file: None, line } => line.to_string(),
                    CodePosition::Function(name) => name.clone(),
                };
                text.extend(condition.iter().map(|condition| format!(" if {}", condition.text)));
                text
            }
        }
    }
}

impl Debugger {
    /// These lines come from a stranger's file, so nothing but a breakpoint is ever taken from them.
    pub(crate) fn restore_breakpoints(&mut self) {
        let lines = self.recording.trace.annotations.breakpoints.iter().take(MAX_RESTORED);
        for command in lines.map(|line| Command::parse(line)).collect::<Vec<_>>() {
            if let Ok(Command::Break(kind)) = command {
                let home = (!self.has_many_dispatches()).then_some(self.dispatch());
                self.adopt_breakpoint(kind, home);
            }
        }
    }
}

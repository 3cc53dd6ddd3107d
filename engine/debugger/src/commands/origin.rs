//! `origin`: where a value came from.

use serde_json::json;
use wavedbg_progress::Progress;

use super::{CommandRules, CommandWords, Completion, Form};
use crate::wording::json::merged;
use crate::{Answer, AnswerKind, Debugger, Error, Lead, OriginEntry, Subject, Traced};

pub(super) const ORIGIN: CommandRules<Subject> = CommandRules {
    forms: &[Form::new(
        "origin [[&]EXPR|N|back]",
        "go to where a value or its address came from; again to go further",
        parse,
    )
    .completes(Completion::Names)],
    run,
};

fn parse(words: &CommandWords) -> Result<Subject, Error> {
    match (words.rest, words.rest.parse()) {
        ("", _) => Ok(Subject::Entry(1)),
        ("back", _) => Ok(Subject::Back),
        ("&", _) => Ok(Subject::Address(None)),
        (text, _) if let Some(element) = text.strip_prefix('&') => {
            Ok(Subject::Address(Some(words.expression(element)?)))
        }
        (_, Ok(number)) => Ok(Subject::Entry(number)),
        (text, Err(_)) => words.expression(text).map(Subject::Expression),
    }
}

fn run(debugger: &mut Debugger, subject: &Subject, progress: &Progress) -> Result<Answer, Error> {
    let remarks = match subject {
        Subject::Expression(expression) => debugger.ambiguities(expression),
        _ => Vec::new(),
    };
    if let Traced::Ended(dispatch, end) = debugger.origin(subject, progress)? {
        let at = (dispatch != debugger.dispatch()).then(|| format!(" in dispatch {dispatch}"));
        let text = format!("The trail ends{}: {}.", at.unwrap_or_default(), end.text());
        return Ok(Answer::new(text).and_lines(remarks).with(json!({"sources": []})));
    }
    let (mut lines, mut sources) = (Vec::new(), Vec::new());
    for (number, entry) in debugger.last_origin().iter().enumerate() {
        let text = debugger.source_words(entry, crate::Radix::Natural).to_string();
        if number == 0 {
            lines.push(text);
            continue;
        }
        lines.push(format!("{number:>3} {}<- {text}", "  ".repeat(entry.depth - 1)));
        let head = json!({"number": number, "depth": entry.depth});
        sources.push(merged([head, place_of(debugger, entry), json!({"text": text})]));
    }
    let answer = Answer::lines(lines.into_iter().chain(remarks), "")
        .with(debugger.step()?.place_json())
        .with(json!({"lane": debugger.place().lane.0, "sources": sources}));
    Ok(Answer { kind: AnswerKind::Traced, ..answer })
}

fn place_of(debugger: &Debugger, entry: &OriginEntry) -> serde_json::Value {
    match (&entry.lead, debugger.source_step(entry)) {
        (Lead::Event(place, _), Some(step)) => {
            merged([step.place_json(), json!({"lane": place.lane.0})])
        }
        (Lead::Earlier(dispatch, ..), _) => json!({"dispatch": dispatch}),
        _ => json!({"dispatch": entry.dispatch}),
    }
}

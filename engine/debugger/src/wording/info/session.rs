//! What the user has added: breakpoints and notes.

use serde_json::json;

use crate::wording::json::merged;
use crate::{Answer, Breakpoint, Debugger, Error, Note, Recording};

pub fn breakpoints(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let entry = |each: &Breakpoint| {
        let (number, command) = (each.number, each.command());
        let remark = if each.is_bound() { "" } else { "  (not in this dispatch)" };
        let object = json!({"number": number, "command": command, "line": each.line()});
        (format!("{number}  {command}{remark}"), object)
    };
    Ok(Answer::list(
        "breakpoints",
        debugger.breakpoints().iter().map(entry),
        "There are no breakpoints.",
    ))
}

pub fn notes(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let entry = |recording: &Recording, Note { dispatch, place, text }: &Note| {
        let step = recording.step(*place);
        let line = step.map(|step| format!(", {}", step.line_name())).unwrap_or_default();
        let prefix = debugger.has_many_dispatches().then(|| format!("dispatch {dispatch}, "));
        let (prefix, group) = (prefix.unwrap_or_default(), place.group);
        let keys = step.map_or(json!({"dispatch": dispatch}), |step| step.place_json());
        (
            format!(
                "{prefix}workgroup {group}, wave {}, step {}{line}: {text}",
                place.wave, place.step
            ),
            merged([keys, json!({"text": text})]),
        )
    };
    let mut entries = Vec::new();
    for notes in debugger.notes().chunk_by(|a, b| a.dispatch == b.dispatch) {
        debugger.visit(notes[0].dispatch, |recording| {
            entries.extend(notes.iter().map(|note| entry(recording, note)));
        })?;
    }
    Ok(Answer::list("notes", entries.into_iter(), "There are no notes."))
}

//! Hovers, watches and the console, where a line is a debugger command or else an expression.

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::Place;
use wavedbg_debugger::{AnswerKind, Command, Error, Expression};
use wavedbg_progress::Progress;

use crate::Failure;
use crate::session::Session;
use crate::variables::{Format, radix};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate {
    expression: String,
    frame_id: Option<usize>,
    context: Option<String>,
    format: Option<Format>,
}

#[derive(Deserialize)]
pub struct Completions {
    text: String,
    /// In UTF-16 code units.
    column: usize,
}

impl Session {
    pub fn evaluate(&mut self, given: Evaluate, progress: &Progress) -> Result<Value, Failure> {
        let (at, text, radix) =
            (self.viewpoint(given.frame_id)?, given.expression.trim(), radix(given.format));
        let described = Expression::parse(text).and_then(|expression| {
            self.describe(at, &expression, radix).or_else(|error| {
                // Only the cursor can read a buffer that an earlier dispatch left.
                let is_cursor = self.viewpoint(None).is_ok_and(|own| own == at);
                let rows =
                    if is_cursor { self.debugger.evaluate(&expression)? } else { Err(error)? };
                Ok(self.describe_rows(at, expression.stem(), rows, "", radix))
            })
        });
        // A variable named `n` or `i` wins over the short form of a command, but not over its full name.
        let command = Command::parse(text);
        let is_spelled_out = command.as_ref().is_ok_and(|it| text.len() > 3 || text == it.name());
        let command = match (described, command) {
            (Ok(mut value), _) if !is_spelled_out || given.context.as_deref() != Some("repl") => {
                value["result"] = value["value"].take();
                return Ok(value);
            }
            (Err(error), _)
                if given.context.as_deref().is_some_and(|context| context != "repl") =>
            {
                Err(error)
            }
            (Err(error), Err(Error::UnknownCommand { nearest: None, .. })) => Err(error),
            (_, command) => command,
        }?;
        if (at.place.wave, at.place.step)
            != (self.debugger.place().wave, self.debugger.place().step)
        {
            self.debugger.move_to(Place { lane: self.debugger.place().lane, ..at.place });
            self.shown = Some((self.debugger.dispatch(), self.debugger.place()));
        }
        // The editor names its innermost frame unless the user chose another, which leaves `up` in force.
        if at.depth > 0 {
            self.debugger.select_frame(at.depth)?;
        }
        let answer = self.debugger.execute(&command, progress)?;
        if let AnswerKind::Quit = answer.kind {
            self.client.event("terminated", Value::Null);
        }
        Ok(json!({"result": answer.text, "variablesReference": 0}))
    }

    pub fn completions(&self, given: Completions) -> Value {
        let units = given.column.saturating_sub(self.sources.numbering.column as usize);
        let typed =
            String::from_utf16_lossy(&given.text.encode_utf16().take(units).collect::<Vec<_>>());
        let (start, mut words) = self.debugger.complete(&typed);
        if start == 0 {
            words.extend(self.debugger.complete(&format!("print {typed}")).1);
        }
        let length = typed[start..].encode_utf16().count();
        let start = typed[..start].encode_utf16().count() + self.sources.numbering.column as usize;
        let target = |word| json!({"label": word, "start": start, "length": length});
        json!({"targets": words.into_iter().map(target).collect::<Value>()})
    }
}

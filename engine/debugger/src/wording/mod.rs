//! Puts what the debugger knows into words for a person, and into JSON for a program.
//!
//! This layer and [`crate::commands`] stand above the rest of the crate, which decides nothing by a
//! sentence. Scripts depend on the JSON's keys: add to them, and never change one.

mod diff;
mod events;
mod images;
pub mod info;
pub mod json;
mod listing;
pub(crate) mod matrices;
mod origin;
mod stops;
pub mod timeline;
mod wave_ops;
mod why;

use serde_json::{Map, Value};
use trace_format::printable;

pub use origin::SourceWords;

use crate::Stop;

/// The result of a command.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub kind: AnswerKind,
    /// Lines that are safe to show in a terminal.
    pub text: String,
    pub json: Map<String, Value>,
}

/// What a command did, as far as a screen must react to it.
#[derive(Clone, Debug, Default)]
pub enum AnswerKind {
    /// The text is all that there is to show.
    #[default]
    Told,
    /// A lane or a call was selected.
    Selected,
    Stopped(Stop),
    /// `origin` moved the cursor, and has a new tree.
    Traced,
    /// The workgroup's map was asked for, coloured by this.
    Map(Option<crate::Expression>),
    /// A picture was asked for, with this texel selected.
    Picture(Box<crate::Plane>, [u32; 2]),
    Help,
    Quit,
}

impl Answer {
    pub(crate) fn new(text: impl AsRef<str>) -> Self {
        Self { text: printable(text.as_ref()).into_owned(), ..Self::default() }
    }

    pub(crate) fn lines(lines: impl IntoIterator<Item = String>, if_none: &str) -> Self {
        let text = lines.into_iter().collect::<Vec<_>>().join("\n");
        Self::new(if text.is_empty() { if_none } else { &text })
    }

    /// A list of entries, each as a line and as an object under the key `name`.
    pub(crate) fn list(
        name: &str,
        entries: impl Iterator<Item = (String, Value)>,
        if_none: &str,
    ) -> Self {
        let (lines, objects): (Vec<_>, Vec<_>) = entries.unzip();
        Self::lines(lines, if_none).with(serde_json::json!({name: objects}))
    }

    pub(crate) fn and_lines(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.text.extend(lines.into_iter().map(|line| format!("\n{}", printable(&line))));
        self
    }

    /// Adds the keys of an object.
    pub(crate) fn with(mut self, object: Value) -> Self {
        self.json.extend(json::keys(object));
        self
    }
}

/// A count with its noun: `1 lane`, `2 lanes`.
pub fn plural(count: usize, noun: &str) -> String {
    let ending = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// A workgroup or a thread as commands take it: `1,0,0`.
pub fn triple([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

/// The end of a message about a mistyped word.
pub(crate) fn advice(nearest: &Option<String>, otherwise: &str) -> String {
    nearest.as_ref().map_or(otherwise.to_owned(), |name| format!("did you mean `{name}`?"))
}

/// `dispatch 3`, or `dispatches 3, 5`, with no more than a few of them named.
pub(crate) fn dispatch_list(numbers: &[u32]) -> String {
    const NAMED: usize = 8;
    let mut names: Vec<_> = numbers.iter().take(NAMED).map(u32::to_string).collect();
    names.extend((numbers.len() > NAMED).then(|| format!("and {} more", numbers.len() - NAMED)));
    format!("{} {}", if numbers.len() == 1 { "dispatch" } else { "dispatches" }, names.join(", "))
}

//! What a command gives back: sentences for a person, and the same facts for a program.

use trace_format::{LaneMask, Number, printable};

/// The result of a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// Lines that are safe to show in a terminal.
    pub text: String,
    pub facts: Vec<(&'static str, Fact)>,
}

impl Answer {
    pub(crate) fn new(text: impl AsRef<str>) -> Self {
        Self { text: printable(text.as_ref()).into_owned(), facts: Vec::new() }
    }

    pub(crate) fn lines(lines: impl IntoIterator<Item = String>, if_none: &str) -> Self {
        let text = lines.into_iter().collect::<Vec<_>>().join("\n");
        Self::new(if text.is_empty() { if_none } else { &text })
    }

    pub(crate) fn with(mut self, name: &'static str, fact: impl Into<Fact>) -> Self {
        self.facts.push((name, fact.into()));
        self
    }

    pub(crate) fn with_all(mut self, facts: Vec<(&'static str, Fact)>) -> Self {
        self.facts.extend(facts);
        self
    }
}

/// A piece of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    None,
    Number(Number),
    Text(String),
    Mask(LaneMask),
    List(Vec<Fact>),
    Record(Vec<(&'static str, Fact)>),
}

macro_rules! facts_from {
    ($($ty:ty: $value:ident => $fact:expr,)*) => {$(
        impl From<$ty> for Fact {
            fn from($value: $ty) -> Self {
                $fact
            }
        }
    )*};
}

facts_from! {
    bool: value => Self::Number(Number::Bool(value)),
    u32: value => Self::Number(Number::Uint(value.into())),
    u64: value => Self::Number(Number::Uint(value)),
    usize: value => Self::Number(Number::Uint(value as u64)),
    Number: value => Self::Number(value),
    &str: value => Self::Text(value.to_owned()),
    String: value => Self::Text(value),
    LaneMask: value => Self::Mask(value),
    [u32; 3]: value => value.into_iter().collect(),
}

impl<T: Into<Self>> From<Option<T>> for Fact {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Self>> FromIterator<T> for Fact {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// Why a command could not be carried out. It changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The command or expression is mistyped.
    #[error("{}", printable(.0))]
    Syntax(String),
    /// It names something that the trace lacks, or that is not there at this step.
    #[error("{}", printable(.0))]
    NotFound(String),
    /// The host or the file system refused.
    #[error("{}", printable(.0))]
    Refused(String),
    #[error("no step is recorded here; `group 0,0,0` records the first workgroup")]
    NothingRecorded,
    #[error("cancelled")]
    Cancelled,
}

/// A count with its noun: `1 lane`, `2 lanes`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The end of a message about a mistyped word: the nearest of the known ones, else the advice.
pub(crate) fn suggest<'a>(
    word: &str,
    known: impl Iterator<Item = &'a str>,
    advice: &str,
) -> String {
    let word: Vec<char> = word.to_lowercase().chars().take(64).collect();
    let nearest = known.map(|name| (distance(&word, &name.to_lowercase()), name)).min();
    match nearest {
        Some((edits, name)) if edits <= (word.len() / 2).min(2) => {
            format!("did you mean `{name}`?")
        }
        _ => advice.to_owned(),
    }
}

fn distance(from: &[char], to: &str) -> usize {
    let mut row: Vec<usize> = (0..=from.len()).collect();
    for letter in to.chars().take(64) {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, other) in from.iter().enumerate() {
            let replaced = diagonal + usize::from(letter != *other);
            diagonal = row[index + 1];
            row[index + 1] = replaced.min(diagonal + 1).min(row[index] + 1);
        }
    }
    row[from.len()]
}

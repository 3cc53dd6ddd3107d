//! `info`: every pane of the screen, as text and as JSON. A topic is one row of the table.

use super::{CommandRules, CommandWords, Completion, Form};
use crate::wording::info::{dispatches, memory, run, session, wave};
use crate::{Answer, Debugger, Error};

/// It gets the words after the topic.
type Topic = fn(&Debugger, &str) -> Result<Answer, Error>;

const TOPICS: &[(&str, Topic)] = &[
    ("lanes", wave::lanes),
    ("locals", wave::locals),
    ("op", wave::op),
    ("stack", wave::stack),
    ("breakpoints", session::breakpoints),
    ("findings", run::findings),
    ("trace", run::trace),
    ("source", wave::source),
    ("timeline", wave::timeline),
    ("waves", wave::waves),
    ("memory", memory::memory),
    ("spirv", wave::spirv),
    ("notes", session::notes),
    ("output", run::output),
    ("dispatches", dispatches::dispatches),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    /// Its row in the table.
    topic: usize,
    argument: String,
}

pub(super) const INFO: CommandRules<Info> = CommandRules {
    forms: &[
        Form::new("info TOPIC", "a pane as text; `info` lists the topics", |words| {
            parse(words, words.rest)
        })
        .aliases(&["i"])
        .completes(Completion::WordThenNames(|| TOPICS.iter().map(|(name, _)| *name).collect())),
        Form::new("backtrace", "", |words| parse(words, "stack")).aliases(&["bt", "where"]),
    ],
    run: |debugger, info, _| TOPICS[info.topic].1(debugger, &info.argument),
};

fn parse(words: &CommandWords, text: &str) -> Result<Info, Error> {
    let (topic, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let rows: Vec<_> = TOPICS.iter().map(|(name, _)| *name).zip(0..).collect();
    Ok(Info { topic: words.choose(topic, &rows)?, argument: argument.trim().to_owned() })
}

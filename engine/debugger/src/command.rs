//! The command language, which the prompt, `-x`, scripts and keys all share.

use trace_format::Lane;

use crate::answer::suggest;
use crate::expr::Expression;
use crate::{Error, Radix};

/// Each command's syntax, with what it does. The first word is its name.
pub const SYNTAX: &[(&str, &str)] = &[
    ("step [N]", "to the next line, into calls"),
    ("next [N]", "to the next line, over calls"),
    ("finish", "out of this function"),
    ("stepi [N]", "to the next event"),
    ("continue [N]", "to the next breakpoint, or the end"),
    ("until EVENT|LINE", "to the next wave-op, split, join, barrier, iteration or finding"),
    ("reverse-COMMAND", "any of those, backwards"),
    ("goto STEP|start|end", "to a step of this wave"),
    ("finding N", "to the step and lane of a finding"),
    ("break [FILE:]LINE|FUNCTION [if EXPR]", "stop there, if EXPR holds in an active lane"),
    ("watch EXPR", "stop when its value changes"),
    ("display EXPR", "print it at every stop"),
    ("delete [N]", "remove a breakpoint, watchpoint or display, or all"),
    ("lane N", "select a lane"),
    ("wave N", "go to a wave of this workgroup"),
    ("group X,Y,Z", "go to a workgroup, recording it if need be"),
    ("thread X,Y,Z", "go to a thread of the dispatch"),
    ("follow on|off", "skip what the selected lane does not run"),
    ("print[/x/b/f] EXPR", "its value in every lane: in hex, in bits, as a float"),
    ("info TOPIC", "a pane as text; `info` lists the topics"),
    ("why [LANE]", "why the lane is off, and where it rejoins"),
    ("origin [EXPR|N|back]", "go to where a value came from; again to go further"),
    ("note [TEXT]", "pin a remark to this step, or remove its remarks"),
    ("save [--drop-buffers] [--drop-groups] FILE", "write the trace with its notes and place"),
    ("help", "list the commands"),
    ("quit", "leave"),
];

const ALIASES: [(&str, &str); 21] = [
    ("s", "step"),
    ("n", "next"),
    ("si", "stepi"),
    ("c", "continue"),
    ("fin", "finish"),
    ("u", "until"),
    ("rs", "reverse-step"),
    ("rn", "reverse-next"),
    ("rsi", "reverse-stepi"),
    ("rc", "reverse-continue"),
    ("b", "break"),
    ("d", "delete"),
    ("undisplay", "delete"),
    ("p", "print"),
    ("i", "info"),
    ("bt", "backtrace"),
    ("where", "backtrace"),
    ("workgroup", "group"),
    ("h", "help"),
    ("q", "quit"),
    ("exit", "quit"),
];

const REVERSED: [&str; 6] = [
    "reverse-step",
    "reverse-next",
    "reverse-finish",
    "reverse-stepi",
    "reverse-continue",
    "reverse-until",
];

const EVENTS: [(&str, Motion); 6] = [
    ("wave-op", Motion::WaveOp),
    ("split", Motion::Split),
    ("join", Motion::Join),
    ("barrier", Motion::Barrier),
    ("iteration", Motion::Iteration),
    ("finding", Motion::Finding),
];

const TOPICS: [(&str, Topic); 14] = [
    ("lanes", Topic::Lanes),
    ("locals", Topic::Locals),
    ("op", Topic::Op),
    ("stack", Topic::Stack),
    ("breakpoints", Topic::Breakpoints),
    ("findings", Topic::Findings),
    ("trace", Topic::Trace),
    ("source", Topic::Source),
    ("timeline", Topic::Timeline),
    ("waves", Topic::Waves),
    ("memory", Topic::Memory),
    ("spirv", Topic::Spirv),
    ("notes", Topic::Notes),
    ("output", Topic::Output),
];

/// Something that the debugger can do.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Move { motion: Motion, direction: Direction, count: u32 },
    Goto(Goto),
    Finding(usize),
    Break { at: String, condition: Option<Expression> },
    Watch(Expression),
    Display(Expression, Radix),
    Delete(Option<u32>),
    Lane(Lane),
    Wave(u32),
    Group([u32; 3]),
    Thread([u32; 3]),
    Follow(Option<bool>),
    Print(Expression, Radix),
    Info(Topic, String),
    Why(Option<Lane>),
    Origin(Whence),
    Note(String),
    Save { path: String, drop_buffers: bool, drop_groups: bool },
    Help,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Step,
    Next,
    Finish,
    Event,
    Continue,
    WaveOp,
    Split,
    Join,
    Barrier,
    Iteration,
    Finding,
    /// To a line of the current file.
    Line(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goto {
    Start,
    End,
    Step(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Lanes,
    Locals,
    Op,
    Stack,
    Breakpoints,
    Findings,
    Trace,
    Source,
    Timeline,
    Waves,
    Memory,
    Spirv,
    Notes,
    Output,
}

/// Where `origin` goes.
#[derive(Clone, Debug, PartialEq)]
pub enum Whence {
    Of(Expression),
    /// To an entry of the tree that the last `origin` showed.
    Entry(usize),
    Back,
}

impl Command {
    pub fn parse(line: &str) -> Result<Self, Error> {
        let line = line.trim();
        let (word, rest) =
            line.split_at(line.find(|c: char| c.is_whitespace() || c == '/').unwrap_or(line.len()));
        let word = ALIASES.iter().find(|(short, _)| *short == word).map_or(word, |(_, full)| full);
        let (name, direction) = match word.strip_prefix("reverse-") {
            Some(name) if REVERSED.contains(&word) => (name, Direction::Backward),
            _ => (word, Direction::Forward),
        };
        let rest = rest.trim();
        let usage = || {
            let syntax = SYNTAX.iter().find(|(syntax, _)| command_name(syntax) == name);
            let (syntax, meaning) = syntax.copied().unwrap_or_default();
            Error::Syntax(format!("usage: {syntax} ({meaning})"))
        };
        let number = || rest.parse::<u32>().map_err(|_| usage());
        let optional = || (!rest.is_empty()).then(number).transpose();
        let lane = |number: u32| {
            let lane = u8::try_from(number).ok().filter(|lane| *lane < 128).map(Lane);
            lane.ok_or_else(|| Error::NotFound(format!("no wave has a lane {number}")))
        };
        let expression =
            |text: &str| if text.is_empty() { Err(usage()) } else { Expression::parse(text) };
        let moving = |motion| Ok(Self::Move { motion, direction, count: optional()?.unwrap_or(1) });
        Ok(match name {
            "step" => return moving(Motion::Step),
            "next" => return moving(Motion::Next),
            "finish" => return moving(Motion::Finish),
            "stepi" => return moving(Motion::Event),
            "continue" => return moving(Motion::Continue),
            "until" => {
                let motion =
                    number().map(Motion::Line).or_else(|_| choose(rest, &EVENTS, "until"))?;
                Self::Move { motion, direction, count: 1 }
            }
            "goto" => Self::Goto(match rest {
                "start" => Goto::Start,
                "end" => Goto::End,
                _ => Goto::Step(number()? as usize),
            }),
            "finding" => Self::Finding(number()? as usize),
            "break" => {
                let padded = format!(" {rest} ").replace(" if(", " if (");
                let (at, condition) = padded.split_once(" if ").unzip();
                let condition = condition.map(|text| expression(text.trim())).transpose()?;
                Self::Break { at: at.unwrap_or(rest).trim().to_owned(), condition }
            }
            "watch" => Self::Watch(expression(rest)?),
            "display" | "print" => {
                let (radix, text) = radix(rest)?;
                let make = if name == "print" { Self::Print } else { Self::Display };
                make(expression(text)?, radix)
            }
            "delete" => Self::Delete(optional()?),
            "lane" => Self::Lane(lane(number()?)?),
            "wave" => Self::Wave(number()?),
            "group" => Self::Group(coordinates(rest).ok_or_else(usage)?),
            "thread" => Self::Thread(coordinates(rest).ok_or_else(usage)?),
            "follow" if rest.is_empty() => Self::Follow(None),
            "follow" => Self::Follow(Some(choose(rest, &[("on", true), ("off", false)], name)?)),
            "backtrace" => Self::Info(Topic::Stack, String::new()),
            "info" => {
                let (topic, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                Self::Info(choose(topic, &TOPICS, name)?, argument.trim().to_owned())
            }
            "why" => Self::Why(optional()?.map(lane).transpose()?),
            "origin" => Self::Origin(match rest {
                "" => Whence::Entry(1),
                "back" => Whence::Back,
                _ => {
                    rest.parse().map(Whence::Entry).or_else(|_| expression(rest).map(Whence::Of))?
                }
            }),
            "note" => Self::Note(rest.to_owned()),
            "save" => save(rest).ok_or_else(usage)?,
            "help" => Self::Help,
            "quit" => Self::Quit,
            _ => {
                let advice = suggest(word, command_names(), "`help` lists the commands");
                return Err(Error::Syntax(format!("there is no command `{word}`; {advice}")));
            }
        })
    }

    /// Whether it goes to a wave op.
    pub fn seeks_wave_op(&self) -> bool {
        matches!(self, Self::Move { motion: Motion::WaveOp, .. })
    }

    /// The words that may follow the start of a command line; `names` stand in for expressions.
    pub(crate) fn words_after<'a>(
        before: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> Vec<&'a str> {
        match before.split_whitespace().next() {
            None => command_names().collect(),
            Some("until" | "u" | "reverse-until") => EVENTS.map(|(name, _)| name).to_vec(),
            Some("info" | "i") if before.split_whitespace().count() == 1 => {
                TOPICS.map(|(name, _)| name).to_vec()
            }
            Some("goto") => vec!["start", "end"],
            Some("follow") => vec!["on", "off"],
            Some("save") => vec!["--drop-buffers", "--drop-groups"],
            Some(_) => names.collect(),
        }
    }
}

fn command_name(syntax: &str) -> &str {
    syntax.split([' ', '[']).next().unwrap_or(syntax)
}

fn command_names<'a>() -> impl Iterator<Item = &'a str> {
    let names = SYNTAX.iter().map(|(syntax, _)| command_name(syntax));
    names.filter(|name| !name.starts_with("reverse-")).chain(REVERSED)
}

/// The choice that a word names, or is the start of.
fn choose<T: Copy>(word: &str, choices: &[(&str, T)], command: &str) -> Result<T, Error> {
    let started: Vec<_> = choices.iter().filter(|(name, _)| name.starts_with(word)).collect();
    if let [(_, only)] = started.as_slice() {
        return Ok(*only);
    }
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let given = if word.is_empty() { String::new() } else { format!(", not `{word}`") };
    Err(Error::Syntax(format!("`{command}` takes one of {}{given}", names.join(", "))))
}

fn radix(text: &str) -> Result<(Radix, &str), Error> {
    let Some(rest) = text.strip_prefix('/') else { return Ok((Radix::Natural, text)) };
    let (letter, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let radix = match letter {
        "d" => Radix::Natural,
        "x" => Radix::Hex,
        "b" | "t" => Radix::Binary,
        "f" => Radix::Float,
        _ => {
            return Err(Error::Syntax(format!(
                "the formats are /x, /b, /f and /d, not `/{letter}`"
            )));
        }
    };
    Ok((radix, rest.trim()))
}

fn coordinates(text: &str) -> Option<[u32; 3]> {
    let numbers: Vec<u32> =
        text.split(',').map(|part| part.trim().parse().ok()).collect::<Option<_>>()?;
    (numbers.len() <= 3).then(|| [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(0)))
}

fn save(text: &str) -> Option<Command> {
    let flags = ["--drop-buffers", "--drop-groups"];
    let [drop_buffers, drop_groups] =
        flags.map(|flag| text.split_whitespace().any(|word| word == flag));
    let rest = text.replace(flags[0], "").replace(flags[1], "");
    let path = rest.trim().trim_matches('"').to_owned();
    (!path.is_empty() && !path.starts_with("--")).then_some(Command::Save {
        path,
        drop_buffers,
        drop_groups,
    })
}

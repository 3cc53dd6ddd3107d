//! The commands that move along a wave.

use super::{CommandRules, CommandWords, Completion, Form};
use crate::{Direction, Error, Goto, Motion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Travel {
    pub motion: Motion,
    pub direction: Direction,
    pub count: u32,
}

const EVENTS: [(&str, Motion); 6] = [
    ("wave-op", Motion::WaveOp),
    ("split", Motion::Split),
    ("join", Motion::Join),
    ("barrier", Motion::Barrier),
    ("iteration", Motion::Iteration),
    ("finding", Motion::Finding),
];

#[rustfmt::skip]
pub(super) const MOVE: CommandRules<Travel> = CommandRules {
    forms: &[
        Form::new("step [N]", "to the next line, into calls", |words| counted(words, Motion::Step)).aliases(&["s"]).reversible(),
        Form::new("next [N]", "to the next line, over calls", |words| counted(words, Motion::Next)).aliases(&["n"]).reversible(),
        Form::new("finish", "out of this function", |words| counted(words, Motion::Finish)).aliases(&["fin"]).reversible(),
        Form::new("stepi [N]", "to the next event", |words| counted(words, Motion::Event)).aliases(&["si"]).reversible(),
        Form::new("continue [N]", "to the next breakpoint, or the end", |words| counted(words, Motion::Continue)).aliases(&["c"]).reversible(),
        Form::new("until EVENT|LINE", "to the next wave-op, split, join, barrier, iteration or finding", until).aliases(&["u"]).reversible()
            .completes(Completion::Words(|| EVENTS.map(|(name, _)| name).to_vec())),
    ],
    run: |debugger, &Travel { motion, direction, count }, progress| {
        Ok(debugger.travel(motion, direction, count, progress)?.answer(debugger))
    },
};

fn counted(words: &CommandWords, motion: Motion) -> Result<Travel, Error> {
    let count = words.optional(|words| words.number())?.unwrap_or(1);
    Ok(Travel { motion, direction: words.direction, count })
}

fn until(words: &CommandWords) -> Result<Travel, Error> {
    let motion = words.number().map(Motion::Line).or_else(|_| words.choose(words.rest, &EVENTS))?;
    Ok(Travel { motion, direction: words.direction, count: 1 })
}

pub(super) const GOTO: CommandRules<Goto> = CommandRules {
    forms: &[Form::new("goto STEP|start|end", "to a step of this wave", |words| {
        match words.rest {
            "start" => Ok(Goto::Start),
            "end" => Ok(Goto::End),
            _ => Ok(Goto::Step(words.number()? as usize)),
        }
    })
    .completes(Completion::Words(|| vec!["start", "end"]))],
    run: |debugger, target, _| Ok(debugger.goto(*target)?.answer(debugger)),
};

/// Users count findings from 1, and the command holds the index.
pub(super) const FINDING: CommandRules<usize> = CommandRules {
    forms: &[Form::new("finding N", "to the step and lane of a finding", |words| {
        Ok((words.number()? as usize).wrapping_sub(1))
    })],
    run: |debugger, index, progress| Ok(debugger.go_to_finding(*index, progress)?.answer(debugger)),
};

pub(super) const OTHER: CommandRules<()> = CommandRules {
    forms: &[Form::new("other", "at a race, to the other access", |words| {
        words.rest.is_empty().then_some(()).ok_or_else(|| words.usage())
    })],
    run: |debugger, (), progress| Ok(debugger.go_to_other_access(progress)?.answer(debugger)),
};

//! `up`, `down` and `frame`: whose variables are in view.

use serde_json::json;

use super::{CommandRules, CommandWords, Form};
use crate::{Answer, AnswerKind, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameChoice {
    Up(usize),
    Down(usize),
    Depth(usize),
}

fn count(words: &CommandWords) -> Result<Option<usize>, Error> {
    words.optional(|words| Ok(words.number()? as usize))
}

pub(super) const FRAME: CommandRules<FrameChoice> = CommandRules {
    forms: &[
        Form::new("up [N]", "to the caller's variables, at the same moment", |words| {
            Ok(FrameChoice::Up(count(words)?.unwrap_or(1)))
        }),
        Form::new("down [N]", "back towards the running function", |words| {
            Ok(FrameChoice::Down(count(words)?.unwrap_or(1)))
        }),
        Form::new("frame [N]", "to a call, as `info stack` numbers them", |words| {
            Ok(count(words)?.map_or(FrameChoice::Up(0), FrameChoice::Depth))
        })
        .aliases(&["f"]),
    ],
    run: |debugger, choice, _| {
        let depth = match *choice {
            FrameChoice::Up(count) => debugger.frame_depth().saturating_add(count),
            FrameChoice::Down(count) => debugger.frame_depth().wrapping_sub(count),
            FrameChoice::Depth(depth) => depth,
        };
        debugger.select_frame(depth)?;
        let (step, recording) = (debugger.step()?, debugger.recording());
        let frame = step.frame(depth);
        let place = |at| format!(" at {}: {}", recording.line_name(at), recording.line(at).trim());
        let text =
            format!("#{depth} {}{}", frame.function, frame.location.map(place).unwrap_or_default());
        let file = frame.location.map(|at| &recording.maps().files[at.file].name);
        let json = json!({"frame": depth, "function": frame.function, "file": file,
            "line": frame.location.map(|at| at.line), "step": step.index});
        Ok(Answer { kind: AnswerKind::Selected, ..Answer::new(text).with(json) })
    },
};

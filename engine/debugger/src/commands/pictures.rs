//! `map` and `picture`: the workgroup, an image or a matrix in two dimensions. The screen draws them,
//! and the answers hold their facts.

use serde_json::{Value, json};
use trace_format::Scalar;
use wavedbg_progress::Progress;

use super::{CommandRules, CommandWords, Completion, Form};
use crate::error::nearest;
use crate::wording::json;
use crate::{Answer, AnswerKind, Cell, Debugger, Error, Expression, MappedThread, Radix};

/// A value of up to four scalars: `7`, or `(1, 2, 3)`.
pub fn pixel_text(cells: &[Cell], scalar: Scalar, radix: Radix) -> String {
    let text = cells.iter().map(|cell| cell.text(scalar, radix)).collect::<Vec<_>>().join(", ");
    if cells.len() == 1 { text } else { format!("({text})") }
}

fn pixel_json(cells: &[Cell], scalar: Scalar) -> Value {
    match cells {
        [only] => json::cell(*only, scalar),
        _ => cells.iter().map(|cell| json::cell(*cell, scalar)).collect(),
    }
}

pub(super) const MAP: CommandRules<Option<Expression>> = CommandRules {
    forms: &[Form::new("map [EXPR]", "the workgroup in 2-D: who is active, or a value", |words| {
        words.optional(|words| words.expression(words.rest))
    })
    .completes(Completion::Names)],
    run: map,
};

fn map(
    debugger: &mut Debugger,
    expression: &Option<Expression>,
    _: &Progress,
) -> Result<Answer, Error> {
    let map = debugger.thread_map(expression.as_ref())?;
    if let Some(expression) = expression.as_ref().filter(|_| map.channels == 0) {
        debugger.scope().evaluate(expression)?;
    }
    let text = |thread: &Option<MappedThread>| match thread {
        None => if debugger.recording().has_pixels() { " " } else { "?" }.to_owned(),
        Some(it) if map.channels > 0 => {
            pixel_text(&it.value[..map.channels], map.scalar, Radix::Natural)
        }
        Some(it) if it.is_active => if it.is_helper { "h" } else { "#" }.to_owned(),
        Some(it) => if it.has_ended { "x" } else { "." }.to_owned(),
    };
    let texts: Vec<_> = map.threads.iter().map(text).collect();
    let width = texts.iter().map(String::len).max().unwrap_or(0);
    let line = |row: &[String]| {
        row.iter().map(|text| format!("{text:>width$}")).collect::<Vec<_>>().join(" ")
    };
    let object = |it: MappedThread| {
        json!({"thread": it.id, "wave": it.place.wave, "lane": it.place.lane.0, "step": it.place.step,
            "active": it.is_active, "ended": it.has_ended, "helper": it.is_helper,
            "value": (map.channels > 0).then(|| pixel_json(&it.value[..map.channels], map.scalar))})
    };
    let threads: Value = map.threads.iter().map(|it| it.map_or(Value::Null, object)).collect();
    let answer = Answer::lines(texts.chunks(map.size[0] as usize).map(line), "");
    let answer = answer.with(json!({"size": map.size, "threads": threads}));
    Ok(Answer { kind: AnswerKind::Map(expression.clone()), ..answer })
}

/// The name of a picture, and a place in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PictureChoice {
    name: Option<String>,
    at: Option<[u32; 2]>,
}

pub(super) const PICTURE: CommandRules<PictureChoice> = CommandRules {
    forms: &[Form::new(
        "picture [NAME [X,Y]]",
        "an image or a matrix, and one of its texels",
        |words| {
            let (name, rest) =
                words.rest.split_once(char::is_whitespace).unwrap_or((words.rest, ""));
            let at = CommandWords { rest: rest.trim(), ..*words }
                .optional(|words| words.coordinates())?;
            Ok(PictureChoice {
                name: (!name.is_empty()).then(|| name.to_owned()),
                at: at.map(|[x, y, _]| [x, y]),
            })
        },
    )
    .completes(Completion::Names)],
    run: picture,
};

fn picture(debugger: &mut Debugger, choice: &PictureChoice, _: &Progress) -> Result<Answer, Error> {
    let planes = debugger.planes();
    let first_wrong = |plane| debugger.next_wrong_pixel(plane, [0, 0]);
    let named = || {
        planes.iter().filter(|plane| choice.name.as_ref().is_none_or(|name| *name == plane.name))
    };
    let plane = named()
        .find(|plane| choice.at.is_none() && first_wrong(plane).is_some())
        .or(named().next());
    let plane = plane.ok_or_else(|| Error::NoSuchPicture {
        nearest: choice
            .name
            .as_ref()
            .and_then(|name| nearest(name, planes.iter().map(|it| it.name.as_str()))),
        name: choice.name.clone(),
    })?;
    let (wrong, [width, height]) = (first_wrong(plane), plane.size);
    let at = choice.at.or(wrong).unwrap_or_default();
    if at[0] >= width || at[1] >= height {
        return Err(Error::OutsidePicture(plane.size));
    }
    let pixel = debugger.pixels(plane, &[at]).pop().unwrap_or([Cell::NotRecorded; 4]);
    let (value, expected) = (&pixel[..plane.channels], debugger.expected_pixel(plane, at));
    let text = |cells: &[Cell]| pixel_text(cells, plane.scalar, Radix::Natural);
    let when = if plane.is_final() { ", as the run left it" } else { "" };
    let mut lines = vec![format!("{}: {width}x{height} of {}{when}", plane.name, plane.scalar)];
    let verdict = expected.as_deref().map(|cells| format!(", WRONG: expected {}", text(cells)));
    lines.push(format!("{} = {}{}", plane.path(at), text(value), verdict.unwrap_or_default()));
    let answer =
        Answer::lines(lines, "").with(json!({"name": plane.name, "size": plane.size, "at": at,
        "value": pixel_json(value, plane.scalar), "first_wrong": wrong,
        "expected": expected.map(|cells| pixel_json(&cells, plane.scalar))}));
    Ok(Answer { kind: AnswerKind::Picture(Box::new(plane.clone()), at), ..answer })
}

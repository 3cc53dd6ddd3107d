//! The commands that choose a lane, a wave, a workgroup or a thread.

use serde_json::json;
use trace_format::{Group, Lane};

use super::{CommandRules, Completion, Form};
use crate::{Answer, AnswerKind, triple};

pub(super) const LANE: CommandRules<Lane> = CommandRules {
    forms: &[Form::new("lane N", "select a lane", |words| words.lane())],
    run: |debugger, &lane, _| {
        let thread = debugger.select_lane(lane)?;
        let active = debugger.step()?.mask().contains(lane);
        let state = if active { "active" } else { "off; `why` says why" };
        let step = debugger.step()?;
        let name = match step.wave.fragment(lane) {
            Some(own) if step.helpers().contains(lane) => format!("a helper at {own}"),
            Some(own) => own.to_string(),
            None => format!("thread {}", triple(thread)),
        };
        let json = json!({"lane": lane.0, "thread": thread, "active": active});
        let answer = Answer::new(format!("Lane {lane} is {name}, and is {state}.")).with(json);
        Ok(Answer { kind: AnswerKind::Selected, ..answer.with(step.pixel_json(lane)) })
    },
};

pub(super) const WAVE: CommandRules<u32> = CommandRules {
    forms: &[Form::new("wave N", "go to a wave of this workgroup", |words| words.number())],
    run: |debugger, wave, _| Ok(debugger.select_wave(*wave)?.answer(debugger)),
};

pub(super) const GROUP: CommandRules<Group> = CommandRules {
    forms: &[Form::new("group X,Y,Z", "go to a workgroup, recording it if need be", |words| {
        words.coordinates().map(Group::Workgroup)
    })
    .aliases(&["workgroup", "tile"])],
    run: |debugger, group, progress| Ok(debugger.select_group(*group, progress)?.answer(debugger)),
};

pub(super) const THREAD: CommandRules<[u32; 3]> = CommandRules {
    forms: &[Form::new("thread X,Y,Z", "go to a thread of the dispatch", |words| {
        words.coordinates()
    })],
    run: |debugger, thread, progress| {
        Ok(debugger.select_thread(*thread, progress)?.answer(debugger))
    },
};

pub(super) const PIXEL: CommandRules<([u32; 2], Option<u32>)> = CommandRules {
    forms: &[Form::new(
        "pixel X,Y[,TRIANGLE]",
        "go to the lane that shades a pixel of a draw",
        |words| {
            let ([x, y, triangle], commas) =
                (words.coordinates()?, words.rest.matches(',').count());
            if commas == 0 {
                Err(words.usage())
            } else {
                Ok(([x, y], (commas > 1).then_some(triangle)))
            }
        },
    )],
    run: |debugger, &(pixel, triangle), progress| {
        let answer = debugger.select_pixel(pixel, triangle, progress)?.answer(debugger);
        let all = debugger.step()?.wave.triangles_at(pixel);
        let names: Vec<_> = all.iter().map(u32::to_string).collect();
        let [x, y] = pixel;
        let others = (all.len() > 1).then(|| {
            format!(
                "Triangles {} are shaded here; `pixel {x},{y},{}` goes to the first.",
                names.join(", "),
                all[0]
            )
        });
        Ok(answer.and_lines(others).with(json!({"triangles": all})))
    },
};

/// Without a word it switches to the other state.
pub(super) const FOLLOW: CommandRules<Option<bool>> = CommandRules {
    forms: &[Form::new("follow on|off", "skip what the selected lane does not run", |words| {
        words.optional(|words| words.choose(words.rest, &[("on", true), ("off", false)]))
    })
    .completes(Completion::Words(|| vec!["on", "off"]))],
    run: |debugger, on, _| {
        let follow = on.unwrap_or(!debugger.follows());
        debugger.set_following(follow);
        let text = match follow {
            true => format!("Steps skip what lane {} does not run.", debugger.place().lane),
            false => "Steps stop wherever any lane runs.".to_owned(),
        };
        Ok(Answer::new(text).with(json!({"follow": follow})))
    },
};

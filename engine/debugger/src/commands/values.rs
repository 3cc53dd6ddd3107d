//! `print` and `why`: what the lanes hold, and why one is off.

use serde_json::json;
use trace_format::Lane;

use super::{CommandRules, Completion, Form};
use crate::event::MAX_ROWS;
use crate::expr::Expression;
use crate::wording::json::by_lane;
use crate::{Answer, Cell, Debugger, Radix, Row, Step};

pub(super) const PRINT: CommandRules<(Expression, Radix)> = CommandRules {
    forms: &[Form::new(
        "print[/x/b/f] EXPR",
        "its value in every lane: in hex, in bits, as a float",
        |words| words.formatted(),
    )
    .aliases(&["p"])
    .completes(Completion::Names)],
    run: |debugger, (expression, radix), _| {
        let rows = debugger.evaluate(expression)?;
        Ok(debugger
            .value_answer(expression, *radix, &rows)
            .and_lines(debugger.ambiguities(expression)))
    },
};

pub(super) const WHY: CommandRules<Option<Lane>> = CommandRules {
    forms: &[Form::new("why [LANE]", "why the lane is off, and where it rejoins", |words| {
        words.optional(|words| words.lane())
    })],
    run: |debugger, lane, _| {
        let lane = lane.unwrap_or(debugger.place().lane);
        let (parked, story) = (debugger.why(lane)?, debugger.step()?.helper_story(lane));
        let is_told = parked.as_ref().is_some_and(|it| it.cause_name() == "helper");
        let answer = match parked {
            Some(parked) => Answer::new(parked.explain(lane)).with(parked.json()),
            None => {
                Answer::new(format!("Lane {lane} is active here.")).with(json!({"cause": "active"}))
            }
        };
        let helper = debugger.recording().has_pixels().then(|| json!({"helper": story.is_some()}));
        let answer = answer.and_lines(story.filter(|_| !is_told)).with(helper.unwrap_or(json!({})));
        Ok(answer.with(json!({"lane": lane.0, "active": debugger.step()?.mask().contains(lane)})))
    },
};

impl Debugger {
    pub(crate) fn value_answer(
        &self,
        expression: &Expression,
        radix: Radix,
        rows: &[Row],
    ) -> Answer {
        let (name, present) = (expression.stem(), self.scope().present());
        let uniform: Option<Vec<Cell>> = rows.iter().map(|row| row.uniform(present)).collect();
        let is_list = rows.len() > 1 && !rows.iter().any(Row::is_nested);
        let mut lines = match uniform {
            Some(_) if is_list && rows[0].path.starts_with('[') => {
                let lane = present.first().unwrap_or_default();
                let texts: Vec<_> = rows.iter().map(|row| row.text(lane, radix)).collect();
                vec![format!("{} = {{ {} }}", expression.text, texts.join(", "))]
            }
            _ => {
                let (mut lines, mut rest) = (Vec::new(), rows);
                while let Some(row) = rest.first() {
                    let matrix = Row::matrix_block(rest, name, self.place().lane, radix);
                    let (own, taken) = matrix.unwrap_or_else(|| {
                        (row.labelled_lines(name, present, radix, self.columns), 1)
                    });
                    lines.extend(own);
                    rest = &rest[taken..];
                }
                lines
            }
        };
        if rows.len() as u64 == MAX_ROWS {
            lines.push(format!(
                "(the first {MAX_ROWS} scalars; `info memory NAME FIRST` shows others)"
            ));
        }
        Answer::lines(lines, "it has no scalars").with(json!({
            "line": self.here().and_then(Step::location).map(|at| at.line),
            "mask": self.here().map(|step| step.mask().to_string()),
            "values": by_lane(rows, self.recording.trace.options.wave_size),
        }))
    }

    /// A line for each name that means one buffer to the shader and another to the job.
    pub(super) fn ambiguities(&self, expression: &Expression) -> Vec<String> {
        let line = |name| {
            let bound = self.scope().buffer_bound_to(name).filter(|bound| *bound != name)?;
            (self.has_many_dispatches() && self.binders(name).next().is_some()).then(|| {
                format!(
                    "(`{name}` is the shader's name here, and is bound to the buffer `{bound}`)"
                )
            })
        };
        expression.names().into_iter().filter_map(line).collect()
    }
}

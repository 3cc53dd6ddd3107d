//! The list of a trace's dispatches, which needs only their summaries.

use serde::Serialize;
use serde_json::{Value, json};
use trace_format::{Summary, Verdict};

use crate::{Answer, Debugger, Error, plural, triple};

pub fn dispatches(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let current = debugger.dispatch();
    Ok(list_dispatches(debugger.summaries(), Some(current)).with(json!({"current": current})))
}

/// A table with a row for each dispatch, and a mark before the `current` one.
pub fn list_dispatches(summaries: &[Option<Summary>], current: Option<u32>) -> Answer {
    let heading =
        ["number", "shader", "entry", "groups", "group size", "wave size", "writes", "result"];
    let row = |(number, summary): (usize, &Option<Summary>)| {
        let mut row = vec![number.to_string()];
        row.extend(match summary {
            None => vec!["lost".to_owned()],
            Some(each) => vec![
                each.shader.clone(),
                each.entry.clone(),
                triple(each.groups),
                triple(each.group_size),
                format!("{}{}", each.wave_size, if each.uses_waves { ", wave ops" } else { "" }),
                each.outputs.join(", "),
                dispatch_result(each),
            ],
        });
        row
    };
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    rows.extend(summaries.iter().enumerate().map(row));
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<_> =
        (0..heading.len()).map(|column| width(column).unwrap_or(0).min(MAX_COLUMN)).collect();
    let line = |(position, row): (usize, &Vec<String>)| {
        let mark =
            current.map_or("", |number| if number as usize + 1 == position { "> " } else { "  " });
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{mark}{}", cells.collect::<String>().trim_end())
    };
    let objects: Vec<_> = summaries.iter().enumerate().map(object).collect();
    Answer::lines(rows.iter().enumerate().map(line), "").with(json!({"dispatches": objects}))
}

/// One longer cell does not widen its whole column.
const MAX_COLUMN: usize = 40;

/// All keys are `null` where the file has lost them.
#[derive(Serialize)]
struct DispatchKeys<'a> {
    number: usize,
    shader: Option<&'a str>,
    entry: Option<&'a str>,
    groups: Option<[u32; 3]>,
    group_size: Option<[u32; 3]>,
    wave_size: Option<u32>,
    uses_waves: Option<bool>,
    captured: Option<bool>,
    /// Why a dispatch that was chosen is not captured.
    reason: Option<&'a str>,
    finished: Option<bool>,
    verdict: Option<&'static str>,
    findings: Option<u32>,
    inputs: Option<&'a [String]>,
    outputs: Option<&'a [String]>,
}

fn object((number, summary): (usize, &Option<Summary>)) -> Value {
    let summary = summary.as_ref();
    json!(DispatchKeys {
        number,
        shader: summary.map(|each| &*each.shader),
        entry: summary.map(|each| &*each.entry),
        groups: summary.map(|each| each.groups),
        group_size: summary.map(|each| each.group_size),
        wave_size: summary.map(|each| each.wave_size),
        uses_waves: summary.map(|each| each.uses_waves),
        captured: summary.map(|each| each.captured),
        reason: summary.and_then(|each| each.left_out.as_deref()).filter(|it| !it.is_empty()),
        finished: summary.map(|each| each.finished),
        verdict: summary.map(|each| each.verdict.name()),
        findings: summary.map(|each| each.findings),
        inputs: summary.map(|each| &*each.inputs),
        outputs: summary.map(|each| &*each.outputs),
    })
}

/// How a dispatch came out; empty if there is nothing to say.
pub fn dispatch_result(summary: &Summary) -> String {
    let parts = [
        (summary.verdict != Verdict::None).then(|| summary.verdict.name().to_owned()),
        (summary.findings > 0).then(|| plural(summary.findings as usize, "finding")),
        (!summary.finished).then(|| "not finished".to_owned()),
        (!summary.captured).then(|| match summary.left_out.as_deref() {
            None => "no inputs".to_owned(),
            Some("") => "not captured".to_owned(),
            Some(reason) => format!("not captured, since {reason}"),
        }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// What a dispatch runs, and how it came out.
pub fn outline(summary: &Summary) -> String {
    let shader = (!summary.shader.is_empty()).then(|| format!(" of {}", summary.shader));
    let result = Some(dispatch_result(summary)).filter(|result| !result.is_empty());
    format!(
        "{}{}, in {} workgroups{}",
        summary.entry,
        shader.unwrap_or_default(),
        triple(summary.groups),
        result.map(|result| format!("; {result}")).unwrap_or_default()
    )
}

impl Debugger {
    /// `dispatch 3 (Scatter)`; with the shader's name where the dispatches do not all share it.
    pub(crate) fn dispatch_name(&self, number: u32) -> String {
        let Some(Some(summary)) = self.summaries().get(number as usize) else {
            return format!("dispatch {number}");
        };
        let is_shared =
            self.summaries().iter().flatten().all(|other| other.shader == summary.shader);
        let name =
            if is_shared || summary.shader.is_empty() { &summary.entry } else { &summary.shader };
        format!("dispatch {number} ({name})")
    }

    /// The dispatches with findings, other than the cursor's.
    pub(crate) fn others_with_findings(&self) -> Vec<u32> {
        let all = (0..).zip(self.summaries()).filter(|(number, _)| *number != self.dispatch());
        all.filter_map(|(number, each)| (each.as_ref()?.findings > 0).then_some(number)).collect()
    }
}

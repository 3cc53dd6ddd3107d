//! Buffers and groupshared memory: their list, or a page of one.

use serde_json::{Value, json};

use crate::error::nearest;
use crate::wording::json::{self, merged};
use crate::{Answer, Cell, Debugger, Error, MemoryCell, MemoryView, Radix, Recording, plural};

/// How many scalars of a memory or a variable are listed at once.
pub const PAGE: u64 = 64;

pub fn memory(debugger: &Debugger, argument: &str) -> Result<Answer, Error> {
    let recording = debugger.recording();
    let (views, mut words) = (recording.memory_views(), argument.split_whitespace());
    let Some(name) = words.next() else {
        let entries = views.iter().map(|view| listed(recording, view));
        return Ok(Answer::list("memories", entries, "The shader uses no memory."));
    };
    let by_buffer = || views.iter().find(|view| recording.buffer_name(view) == Some(name));
    let view = views.iter().find(|view| view.name == name).or_else(by_buffer).ok_or_else(|| {
        let nearest = nearest(name, views.iter().map(|view| view.name.as_str()));
        Error::NoSuchMemory { name: name.to_owned(), nearest }
    })?;
    let usage = |_| Error::Usage { syntax: "info memory [NAME [FIRST]]", meaning: None };
    let first: u64 = words.next().unwrap_or("0").parse().map_err(usage)?;
    let cells = recording.memory_cells(debugger.here(), view, first..first.saturating_add(PAGE));
    Ok(Answer::list(
        "cells",
        cells.iter().map(|cell| scalar(recording, cell)),
        "That is past its end.",
    ))
}

fn listed(recording: &Recording, view: &MemoryView) -> (String, Value) {
    let ty =
        view.picture().map_or_else(|| recording.maps().types.name(view.ty), |it| it.type_name());
    let wrong = recording.wrong_count(view);
    let verdict = if wrong > 0 { format!(", {wrong} wrong") } else { String::new() };
    let buffer = recording.buffer_name(view);
    (
        format!("{}: {ty}, {}{verdict}", view.name, plural(view.len as usize, "scalar")),
        json!({"name": view.name, "type": ty, "scalars": view.len, "wrong": wrong, "buffer": buffer}),
    )
}

fn scalar(recording: &Recording, cell: &MemoryCell) -> (String, Value) {
    let text = |value: Cell| recording.cell_text(value, cell.scalar, Radix::Natural);
    let writer = cell.writer.and_then(|at| Some((at, recording.step(at)?)));
    let expected = cell.expected.map(Cell::Bits);
    let mut line = format!("{} = {}", cell.name, text(cell.now));
    let last = cell.last.filter(|last| *last != cell.now);
    line.extend(last.map(|last| format!(", in the end {}", text(last))));
    line.extend(cell.wrong.then(|| {
        expected.map_or(", WRONG".to_owned(), |e| format!(", WRONG: expected {}", text(e)))
    }));
    line.extend(
        writer.map(|(at, step)| {
            format!("  ({}, wave {}, lane {})", step.line_name(), at.wave, at.lane)
        }),
    );
    let value = |value: Cell| json::cell(value, cell.scalar);
    let object = json!({
        "name": cell.name,
        "value": value(cell.now),
        "final": cell.last.map(value),
        "expected": expected.map(value),
        "wrong": cell.wrong,
        "writer": writer.map(|(at, step)| merged([step.place_json(), json!({"lane": at.lane.0})])),
    });
    (line, object)
}

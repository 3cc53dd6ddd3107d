//! The wave at the cursor: its lanes, variables, wave op, calls, code and life, and its siblings.

use serde_json::{Value, json};
use trace_format::{Barrier, Lane, LaneMask, Location, SiteKind};

use super::memory::PAGE;
use crate::wording::json::{by_lane, line, merged};
use crate::{Answer, Debugger, Error, Family, Folds, Parked, Radix, Step, WaveRef, plural};

impl WaveRef<'_> {
    /// The characters of a mask in plain text.
    pub(crate) fn mask_width(self) -> usize {
        self.present().last().unwrap_or_default().index() + 1
    }
}

impl Step<'_> {
    /// A mask in plain text, lane 0 first: `#` for a lane in it, `h` for one that is a helper here,
    /// and `.` for any other that has a thread.
    pub(crate) fn mask_text(self, mask: LaneMask) -> String {
        let helpers = self.helpers();
        let mark = |lane| match (mask.contains(lane), helpers.contains(lane)) {
            (true, true) => 'h',
            (true, false) => '#',
            (false, _) => '.',
        };
        (0..self.wave.mask_width()).map(|lane| mark(Lane(lane as u8))).collect()
    }

    /// What its wave is doing, in a few words.
    pub fn wave_state(self) -> String {
        let waits = |step: Self| step.site().kind == SiteKind::Barrier(Barrier::Workgroup);
        match self {
            _ if self.is_last()
                && !self.wave.group().cut
                && matches!(self.site().kind, SiteKind::Return | SiteKind::Terminate) =>
            {
                "ended".to_owned()
            }
            _ if waits(self) => format!("waits at the barrier on {}", self.line_name()),
            _ if self.location().is_none() => self.describe(Lane(0)),
            _ => self.source().to_owned(),
        }
    }
}

pub fn lanes(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let step = debugger.step()?;
    let (wave, mask, parked) = (step.wave, step.mask(), step.parked());
    let row =
        |lanes, state: &str| format!("{}  {}: {state}", step.mask_text(lanes), lanes.describe());
    let helpers = step.helpers();
    let active = [(mask & !helpers, "active"), (mask & helpers, "active as helpers")];
    let active = active
        .into_iter()
        .filter(|(lanes, _)| !lanes.is_empty())
        .map(|(lanes, state)| row(lanes, state));
    let lines = active.chain(parked.iter().map(|p| row(p.lanes, &p.summary())));
    let lanes = (0..wave.size()).map(|lane| Lane(lane as u8)).map(|lane| {
        let state =
            parked.iter().find(|p| p.lanes.contains(lane)).map_or("active", Parked::cause_name);
        let own = json!({"lane": lane.0, "thread": wave.dispatch_thread(lane), "state": state});
        merged([own, step.pixel_json(lane)])
    });
    Ok(Answer::lines(lines, "")
        .with(step.place_json())
        .with(json!({"lanes": lanes.collect::<Value>()})))
}

pub fn locals(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let step = debugger.step()?;
    let entries = step.frame(debugger.frame_depth()).locals().into_iter().map(|part| {
        let (rows, present) = (step.read(&part, PAGE), step.wave.present());
        let has_matrix = step.maps().types.holds_matrix(part.ty);
        let shown = if has_matrix { &[] } else { &rows[..] };
        let mut lines: Vec<_> =
            shown.iter().map(|row| row.line(&part.name, present, Radix::Natural)).collect();
        if has_matrix {
            let (name, ty) = (&part.name, step.maps().types.name(part.ty));
            lines.push(format!("{name}: {ty}; `print {name}` shows its rows and columns"));
        } else if step.program().scalars[part.ty] > PAGE {
            lines.push(format!("... `print {}` shows more", part.name));
        }
        let (ty, values) = (step.maps().types.name(part.ty), by_lane(&rows, step.wave.size()));
        (lines.join("\n"), json!({"name": part.name, "type": ty, "values": values}))
    });
    Ok(Answer::list("locals", entries, "No variable is in scope.").with(step.place_json()))
}

pub fn op(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let Some(op) = debugger.step()?.nearest_op() else {
        let text = "No wave op has run yet; `until wave-op` goes to the next.";
        return Ok(Answer::new(text).with(json!({"op": null})));
    };
    let (step, present, traits) = (op.step, op.step.wave.present(), op.traits().join(", "));
    let mut lines =
        vec![format!("{} on {} (step {}): {traits}", op.name, step.line_name(), step.index)];
    let sources = Vec::from_iter(op.sources());
    for (name, rows) in [("in", &op.inputs), ("from", &sources), ("out", &op.results)] {
        lines.extend(rows.iter().map(|row| row.line(name, present, Radix::Natural)));
    }
    if op.family() == Family::Grouped {
        lines.extend(op.groups().into_iter().map(|group| {
            let count = plural(group.count() as usize, "lane");
            format!("{} {group}: {count}, {}", op.group_noun(), group.describe())
        }));
    }
    lines.push(op.sentence(debugger.place().lane, Radix::Natural));
    Ok(Answer::lines(lines, "").with(op.json()))
}

pub fn stack(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let step = debugger.step()?;
    let frames = step.frames().into_iter().enumerate().map(|(depth, frame)| {
        let at = frame.location.map(|at| format!(" at {}", debugger.recording().line_name(at)));
        let (function, lanes) = (frame.function, frame.lanes);
        (
            format!(
                "#{depth} {function}{}, entered by {}",
                at.unwrap_or_default(),
                lanes.describe()
            ),
            json!({"function": function, "line": line(frame.location), "mask": lanes.to_string()}),
        )
    });
    let parked = step.parked().into_iter().filter(|parked| parked.by.is_some()).map(|parked| {
        let outlook = parked.outlook().map(|text| format!("; {text}")).unwrap_or_default();
        (format!("{}: {}{outlook}", parked.lanes.describe(), parked.summary()), parked.json())
    });
    let parked = Answer::list("parked", parked, "No lane is parked.");
    Ok(Answer::list("frames", frames, "").and_lines([parked.text]).with(parked.json.into()))
}

pub fn source(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let (recording, step) = (debugger.recording(), debugger.step()?);
    let here = step.location().ok_or(Error::StepWithoutLine)?;
    let last = here.line.saturating_add(10).min(recording.line_count(here.file) as u32);
    let width = step.wave.mask_width();
    let entries = (here.line.saturating_sub(10).max(1)..=last).map(|line| {
        let at = Location { line, ..here };
        let (runs, text) = (step.runs_of(at), recording.line(at));
        let latest = if at == here { Some(step) } else { runs.map(|(_, latest)| latest) };
        let (mask, picture) =
            (latest.map(Step::mask), latest.map(|it| it.mask_text(it.mask())).unwrap_or_default());
        let count = runs.map_or(0, |(count, _)| count);
        let times = if count > 1 { format!("x{count}") } else { String::new() };
        let row = format!("{}{line:>4} {picture:width$} {times:>4} {text}", mark(at == here));
        let mask = mask.map(|mask| mask.to_string());
        (
            row.trim_end().to_owned(),
            json!({"line": line, "mask": mask, "runs": count, "text": text}),
        )
    });
    Ok(Answer::list("lines", entries, "The trace lacks the text of this file."))
}

pub fn spirv(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let (lines, current) = (debugger.disassembly()?, debugger.step()?.site().instruction as usize);
    let code = debugger.instructions()?.filter(|index| debugger.is_code(*index));
    let entries = code.filter_map(|index| {
        let text = lines.get(index)?.text.trim();
        Some((format!("{} {text}", mark(index == current)), json!({"index": index, "text": text})))
    });
    Ok(Answer::list("instructions", entries, "The module lacks this instruction.")
        .with(json!({"current": current})))
}

pub fn timeline(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let step = debugger.step()?;
    let (rows, current) = step.timeline(&Folds::new());
    let entries = rows.into_iter().enumerate().map(|(position, row)| {
        let at = row.location.map(|at| format!("line {}", at.line)).unwrap_or_default();
        let (picture, indent) =
            (step.wave.step(row.step).unwrap_or(step).mask_text(row.mask), "  ".repeat(row.depth));
        let text = format!(
            "{}{:>6}  {at:<9} {picture}  {indent}{}",
            mark(position == current),
            row.step,
            row.text
        );
        let object = json!({
            "step": row.step,
            "kind": row.kind.name(),
            "depth": row.depth,
            "line": line(row.location),
            "mask": row.mask.to_string(),
            "text": row.text,
        });
        (text, object)
    });
    Ok(Answer::list("timeline", entries, "The wave runs straight through.")
        .with(json!({"current": current})))
}

pub fn waves(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let here = debugger.step()?;
    let entries = here.wave.siblings().filter_map(|wave| here.meanwhile_in(wave)).map(|step| {
        let (number, state) = (step.wave.number, step.wave_state());
        let (mark, picture) = (mark(number == here.wave.number), step.mask_text(step.mask()));
        (
            format!("{mark} wave {number}  {picture}  {}: {state}", step.line_name()),
            merged([step.place_json(), json!({"state": state})]),
        )
    });
    let remark =
        "On a device the order between waves is not known; they are lined up by barrier and line.";
    let remark = debugger.recording().is_from_device().then(|| remark.to_owned());
    Ok(Answer::list("waves", entries, "").and_lines(remark))
}

fn mark(is_current: bool) -> char {
    if is_current { '>' } else { ' ' }
}

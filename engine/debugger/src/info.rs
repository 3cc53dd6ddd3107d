//! `info`: every pane of the screen, as text and as facts.

use std::ops::Range;

use trace_format::{Barrier, Lane, LaneMask, Location, SiteKind, Trace};

use crate::answer::suggest;
use crate::command::Topic;
use crate::{
    Answer, Debugger, Error, Fact, Family, Folds, Radix, Row, Step, WaveRef, plural, triple,
};

/// How many scalars of a memory or a variable are listed at once.
const PAGE: u64 = 64;

/// A list of entries, each as a line and as a record.
pub fn listing(
    name: &'static str,
    entries: impl Iterator<Item = (String, Vec<(&'static str, Fact)>)>,
    if_none: &str,
) -> Answer {
    let (lines, records): (Vec<_>, Vec<_>) =
        entries.map(|(line, facts)| (line, Fact::Record(facts))).unzip();
    Answer::lines(lines, if_none).with(name, Fact::List(records))
}

pub fn line_fact(at: Option<Location>) -> (&'static str, Fact) {
    ("line", at.map(|at| at.line).into())
}

pub fn has_inputs(trace: &Trace) -> bool {
    trace.dispatch.buffers.values().iter().all(|buffer| buffer.contents.is_some())
}

impl WaveRef<'_> {
    /// A mask in plain text, lane 0 first: `#` for a lane in it, `.` for any other that has a thread.
    pub(crate) fn mask_text(self, mask: LaneMask) -> String {
        let lanes = 0..=self.present().last().unwrap_or_default().0;
        lanes.map(|lane| if mask.contains(Lane(lane)) { '#' } else { '.' }).collect()
    }
}

impl Step<'_> {
    /// What its wave is doing, in a few words.
    pub fn wave_state(self) -> String {
        let waits = |step: Self| step.site().kind == SiteKind::Barrier(Barrier::Workgroup);
        match self {
            _ if self.is_last()
                && !self.wave.group().cut
                && self.site().kind == SiteKind::Return =>
            {
                "ended".to_owned()
            }
            _ if waits(self) => format!("waits at the barrier on {}", self.line_name()),
            _ if self.location().is_none() => self.describe(Lane(0)),
            _ => self.source().to_owned(),
        }
    }
}

impl Debugger {
    pub(crate) fn info(&self, topic: Topic, argument: &str) -> Result<Answer, Error> {
        let trace = &self.recording.trace;
        Ok(match topic {
            Topic::Lanes => self.info_lanes()?,
            Topic::Locals => self.info_locals()?,
            Topic::Op => self.info_op()?,
            Topic::Stack => self.info_stack()?,
            Topic::Source => self.info_source()?,
            Topic::Timeline => self.info_timeline()?,
            Topic::Waves => self.info_waves()?,
            Topic::Memory => self.info_memory(argument)?,
            Topic::Trace => self.recording.summary(),
            Topic::Findings => {
                let findings = (1..).zip(&trace.execution.findings);
                listing(
                    "findings",
                    findings.map(|(n, f)| self.recording.finding(n, f)),
                    match self.recording.is_from_device() {
                        true => "A device does not look for wave bugs; run it in the emulator.",
                        false => "The run has no findings.",
                    },
                )
            }
            Topic::Breakpoints => {
                let entries = self.breakpoints.iter().map(|each| {
                    let facts = vec![
                        ("number", each.number.into()),
                        ("command", each.command.as_str().into()),
                        line_fact(each.location),
                    ];
                    (format!("{}  {}", each.number, each.command), facts)
                });
                listing("breakpoints", entries, "There are no breakpoints.")
            }
            Topic::Spirv => {
                let (lines, current) =
                    (self.disassembly()?, self.step()?.site().instruction as usize);
                let code = self.instructions()?.filter(|index| self.is_code(*index));
                let entries = code.filter_map(|index| {
                    let (text, mark) =
                        (lines.get(index)?.trim(), if index == current { '>' } else { ' ' });
                    Some((
                        format!("{mark} {text}"),
                        vec![("index", index.into()), ("text", text.into())],
                    ))
                });
                listing("instructions", entries, "The module lacks this instruction.")
                    .with("current", current)
            }
            Topic::Notes => {
                let entries = trace.annotations.notes.iter().map(|(at, text)| {
                    let step = self.recording.step(*at);
                    let line =
                        step.map(|step| format!(", {}", step.line_name())).unwrap_or_default();
                    let mut facts = step.map(Step::place_facts).unwrap_or_default();
                    facts.push(("text", text.as_str().into()));
                    (
                        format!(
                            "workgroup {}, wave {}, step {}{line}: {text}",
                            triple(at.group),
                            at.wave,
                            at.step
                        ),
                        facts,
                    )
                });
                listing("notes", entries, "There are no notes.")
            }
            Topic::Output => {
                let entries = trace.execution.prints.iter().map(|print| {
                    let (group, text) = (triple(print.group), print.text.trim_end());
                    let facts = vec![
                        ("group", print.group.into()),
                        ("wave", print.wave.into()),
                        ("lane", print.lane.index().into()),
                        ("text", text.into()),
                    ];
                    (format!("[{group} wave {} lane {}] {text}", print.wave, print.lane), facts)
                });
                listing("prints", entries, "The shader printed nothing.")
            }
        })
    }

    /// The positions of the instructions that belong to the current line, or else to the event.
    pub fn instructions(&self) -> Result<Range<usize>, Error> {
        let step = self.step()?;
        let (site, sites) = (step.site(), step.maps().sites.values());
        let own = site.instruction as usize;
        if site.location.is_none() {
            return Ok(own.saturating_sub(8)..own + 9);
        }
        let function = step.facts().function;
        let statements = sites.iter().filter(|other| {
            other.kind == SiteKind::Statement
                && step.maps().scopes[other.scope].function == function
        });
        let starts = statements.map(|other| other.instruction as usize);
        let start = starts.clone().filter(|start| *start <= own).max().unwrap_or(own);
        let last = sites
            .iter()
            .filter(|other| step.maps().scopes[other.scope].function == function)
            .map(|other| other.instruction as usize)
            .max();
        Ok(start..starts.filter(|next| *next > own).min().unwrap_or(last.unwrap_or(own) + 1))
    }

    /// Whether an instruction is the cursor's, or does something. Debug information is most of a
    /// module, and says nothing about what runs.
    pub fn is_code(&self, index: usize) -> bool {
        let line = self.disassembly().ok().and_then(|lines| lines.get(index));
        self.here().is_some_and(|step| step.site().instruction as usize == index)
            || line.is_some_and(|line| {
                ![" Debug", "OpLine", "OpNoLine"].iter().any(|word| line.contains(word))
            })
    }

    fn info_lanes(&self) -> Result<Answer, Error> {
        let step = self.step()?;
        let (wave, mask) = (step.wave, step.mask());
        let mut lines = vec![format!("{}  {}: active", wave.mask_text(mask), mask.describe())];
        let parked = step.parked();
        lines.extend(parked.iter().map(|p| {
            format!("{}  {}: {}", wave.mask_text(p.lanes), p.lanes.describe(), p.summary())
        }));
        let state =
            |lane| parked.iter().find(|p| p.lanes.contains(lane)).map_or("active", |p| p.cause());
        let lanes = (0..wave.size()).map(|lane| Lane(lane as u8));
        let records = lanes.map(|lane| {
            Fact::Record(vec![
                ("lane", lane.index().into()),
                ("thread", wave.dispatch_thread(lane).into()),
                ("state", state(lane).into()),
            ])
        });
        Ok(Answer::lines(lines, "")
            .with_all(step.place_facts())
            .with("lanes", records.collect::<Fact>()))
    }

    fn info_locals(&self) -> Result<Answer, Error> {
        let step = self.step()?;
        let entries = step.locals().into_iter().map(|part| {
            let rows = step.read(&part, PAGE);
            let mut lines: Vec<_> = rows
                .iter()
                .map(|row| row.line(&part.name, step.wave.present(), Radix::Natural))
                .collect();
            if step.program().scalars[part.ty] > PAGE {
                lines.push(format!("... `print {}` shows more", part.name));
            }
            let ty = step.maps().types.name(part.ty);
            (
                lines.join("\n"),
                vec![
                    ("name", part.name.into()),
                    ("type", ty.into()),
                    ("values", Row::facts(&rows, step.wave.size())),
                ],
            )
        });
        Ok(listing("locals", entries, "No variable is in scope.").with_all(step.place_facts()))
    }

    fn info_op(&self) -> Result<Answer, Error> {
        let Some(op) = self.step()?.nearest_op() else {
            return Ok(Answer::new("No wave op has run yet; `until wave-op` goes to the next.")
                .with("op", Fact::None));
        };
        let (step, present) = (op.step, op.step.wave.present());
        let mut lines = vec![format!(
            "{} on {} (step {}): {}",
            op.name,
            step.line_name(),
            step.index,
            op.traits().join(", ")
        )];
        let sources = Vec::from_iter(op.sources());
        for (name, rows) in [("in", &op.inputs), ("from", &sources), ("out", &op.results)] {
            lines.extend(rows.iter().map(|row| row.line(name, present, Radix::Natural)));
        }
        if op.family() == Family::Grouped {
            let line = |group: LaneMask| {
                format!(
                    "{} {group}: {}, {}",
                    op.group_noun(),
                    plural(group.count() as usize, "lane"),
                    group.describe()
                )
            };
            lines.extend(op.groups().into_iter().map(line));
        }
        lines.push(op.sentence(self.place.lane, Radix::Natural));
        Ok(Answer::lines(lines, "").with_all(op.facts()))
    }

    fn info_stack(&self) -> Result<Answer, Error> {
        let step = self.step()?;
        let frames = step.frames().into_iter().enumerate().map(|(depth, frame)| {
            let at = frame
                .location
                .map(|at| format!(" at {}", self.recording.line_name(at)))
                .unwrap_or_default();
            let facts = vec![
                ("function", frame.function.into()),
                line_fact(frame.location),
                ("mask", frame.lanes.into()),
            ];
            (
                format!("#{depth} {}{at}, entered by {}", frame.function, frame.lanes.describe()),
                facts,
            )
        });
        let parked = step.parked().into_iter().filter(|parked| parked.by.is_some()).map(|parked| {
            let outlook = parked.outlook().map(|text| format!("; {text}")).unwrap_or_default();
            (format!("{}: {}{outlook}", parked.lanes.describe(), parked.summary()), parked.facts())
        });
        let (frames, parked) =
            (listing("frames", frames, ""), listing("parked", parked, "No lane is parked."));
        Ok(Answer::lines([frames.text, parked.text], "")
            .with_all(frames.facts)
            .with_all(parked.facts))
    }

    fn info_source(&self) -> Result<Answer, Error> {
        let step = self.step()?;
        let lineless = || {
            Error::NotFound("this step has no line; `info spirv` shows its instructions".to_owned())
        };
        let here = step.location().ok_or_else(lineless)?;
        let lines = here.line.saturating_sub(10).max(1)
            ..=here.line.saturating_add(10).min(self.recording.line_count(here.file) as u32);
        let entries = lines.map(|line| {
            let at = Location { line, ..here };
            let (runs, text) = (step.runs_of(at), self.recording.line(at));
            let mask =
                if at == here { Some(step.mask()) } else { runs.map(|(_, latest)| latest.mask()) };
            let width = step.wave.mask_text(LaneMask::EMPTY).len();
            let (mark, picture) =
                (if at == here { '>' } else { ' ' }, mask.map(|mask| step.wave.mask_text(mask)));
            let count = runs.map_or(0, |(count, _)| count);
            let times = if count > 1 { format!("x{count}") } else { String::new() };
            let facts = vec![
                ("line", line.into()),
                ("mask", mask.into()),
                ("runs", count.into()),
                ("text", text.into()),
            ];
            (
                format!("{mark}{line:>4} {:width$} {times:>4} {text}", picture.unwrap_or_default())
                    .trim_end()
                    .to_owned(),
                facts,
            )
        });
        Ok(listing("lines", entries, "The trace lacks the text of this file."))
    }

    fn info_timeline(&self) -> Result<Answer, Error> {
        let step = self.step()?;
        let (rows, current) = step.timeline(&Folds::new());
        let entries = rows.into_iter().enumerate().map(|(position, row)| {
            let mark = if position == current { '>' } else { ' ' };
            let line = row.location.map(|at| format!("line {}", at.line)).unwrap_or_default();
            let text = format!(
                "{mark}{:>6}  {line:<9} {}  {}{}",
                row.step,
                step.wave.mask_text(row.mask),
                "  ".repeat(row.depth),
                row.text
            );
            let mut facts = vec![
                ("step", row.step.into()),
                ("kind", row.kind.name().into()),
                ("depth", row.depth.into()),
            ];
            facts.extend([
                line_fact(row.location),
                ("mask", row.mask.into()),
                ("text", row.text.into()),
            ]);
            (text, facts)
        });
        Ok(listing("timeline", entries, "The wave runs straight through.").with("current", current))
    }

    fn info_waves(&self) -> Result<Answer, Error> {
        let here = self.step()?;
        let entries = here.wave.siblings().filter_map(|wave| here.meanwhile_in(wave)).map(|step| {
            let (wave, state) = (step.wave, step.wave_state());
            let mark = if wave.number == here.wave.number { '>' } else { ' ' };
            let mut facts = step.place_facts();
            facts.push(("state", state.as_str().into()));
            (
                format!(
                    "{mark} wave {}  {}  {}: {state}",
                    wave.number,
                    wave.mask_text(step.mask()),
                    step.line_name()
                ),
                facts,
            )
        });
        let mut answer = listing("waves", entries, "");
        if self.recording.is_from_device() {
            answer.text += "\nOn a device the order between waves is not known; they are lined up by barrier and line.";
        }
        Ok(answer)
    }

    fn info_memory(&self, argument: &str) -> Result<Answer, Error> {
        let views = self.recording.memory_views();
        let mut words = argument.split_whitespace();
        let Some(name) = words.next() else {
            let entries = views.iter().map(|view| {
                let (ty, wrong) = (
                    self.recording.maps().types.name(view.ty),
                    self.recording.wrong_cells(view).len(),
                );
                let verdict = if wrong > 0 { format!(", {wrong} wrong") } else { String::new() };
                let facts = vec![
                    ("name", view.name.as_str().into()),
                    ("type", ty.as_str().into()),
                    ("scalars", view.len.into()),
                    ("wrong", wrong.into()),
                ];
                (
                    format!(
                        "{}: {ty}, {}{verdict}",
                        view.name,
                        plural(view.len as usize, "scalar")
                    ),
                    facts,
                )
            });
            return Ok(listing("memories", entries, "The shader uses no memory."));
        };
        let view = views.iter().find(|view| view.name == name).ok_or_else(|| {
            let advice = suggest(
                name,
                views.iter().map(|view| view.name.as_str()),
                "`info memory` lists them",
            );
            Error::NotFound(format!("there is no memory `{name}`; {advice}"))
        })?;
        let usage = |_| Error::Syntax("usage: info memory [NAME [FIRST]]".to_owned());
        let first: u64 = words.next().unwrap_or("0").parse().map_err(usage)?;
        let cells =
            self.recording.memory_cells(self.here(), view, first..first.saturating_add(PAGE));
        let entries = cells.into_iter().map(|cell| {
            let text = |value: crate::Cell| value.text(cell.scalar, Radix::Natural);
            let mut line = format!("{} = {}", cell.name, text(cell.now));
            let (writer, expected) = (
                cell.writer.and_then(|at| self.recording.step(at)),
                cell.expected.map(crate::Cell::Bits),
            );
            line.extend(
                cell.last
                    .filter(|last| *last != cell.now)
                    .map(|last| format!(", in the end {}", text(last))),
            );
            line.extend(cell.wrong.then(|| {
                expected.map_or(", WRONG".to_owned(), |e| format!(", WRONG: expected {}", text(e)))
            }));
            line.extend(cell.writer.zip(writer).map(|(at, step)| {
                format!("  ({}, wave {}, lane {})", step.line_name(), at.wave, at.lane)
            }));
            let fact = |value: Option<crate::Cell>| {
                value.map_or(Fact::None, |value| value.fact(cell.scalar))
            };
            let writer = writer.zip(cell.writer).map(|(step, at)| {
                Fact::Record([step.place_facts(), vec![("lane", at.lane.index().into())]].concat())
            });
            let mut facts = vec![
                ("name", cell.name.as_str().into()),
                ("value", fact(Some(cell.now))),
                ("final", fact(cell.last)),
            ];
            facts.extend([
                ("expected", fact(expected)),
                ("wrong", cell.wrong.into()),
                ("writer", writer.into()),
            ]);
            (line, facts)
        });
        Ok(listing("cells", entries, "That is past its end."))
    }
}

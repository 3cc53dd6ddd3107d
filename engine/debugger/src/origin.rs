//! Where a value came from: back through assignments, calls, wave ops and memory, to other lanes,
//! waves and workgroups. Every link leads to an earlier event, so a walk always ends.

use std::cmp::Reverse;

use trace_format::{Lane, Place, Progress, Role, SiteKind};

use crate::command::Whence;
use crate::expr::{Expression, Target};
use crate::links::{Lead, Link};
use crate::memory::{Address, Storage};
use crate::{Answer, Cell, Debugger, Error, Fact, Recording, Step, triple};

/// The most entries of one tree.
const MAX_ENTRIES: usize = 40;

/// An event, first in the list, with the tree of what fed it.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub entries: Vec<Source>,
}

/// One entry of an [`Origin`].
#[derive(Clone, Debug)]
pub struct Source {
    pub depth: usize,
    pub text: String,
    lead: Lead,
}

/// The walk so far.
#[derive(Default)]
pub struct Trail {
    history: Vec<Place>,
    current: Origin,
}

struct Node {
    link: Link,
    cost: usize,
    children: Option<Vec<usize>>,
}

impl Debugger {
    /// The tree that the latest `origin` showed.
    pub fn last_origin(&self) -> &Origin {
        &self.trail.current
    }

    pub(crate) fn origin(&mut self, whence: &Whence, progress: &Progress) -> Result<Answer, Error> {
        let from = self.place;
        let lead = match whence {
            Whence::Of(expression) => self.lead_of(expression)?,
            Whence::Entry(number) => self.entry(*number)?,
            Whence::Back => {
                let nowhere = || Error::NotFound("`origin` has not moved yet".to_owned());
                Lead::Event(self.trail.history.pop().ok_or_else(nowhere)?)
            }
        };
        let lead = match lead {
            Lead::Elsewhere(address, value) => self.find_elsewhere(address, value, progress)?,
            lead => lead,
        };
        let Lead::Event(place) = lead else {
            let text = describe(&self.recording, &lead, from);
            return Ok(Answer::new(format!("The trail ends: {text}."))
                .with("sources", Fact::List(Vec::new())));
        };
        if *whence != Whence::Back && place != from {
            self.trail.history.push(from);
        }
        self.move_to(place);
        self.trail.current = Origin::of(&self.recording, place);
        self.origin_answer()
    }

    fn origin_answer(&self) -> Result<Answer, Error> {
        let entries = &self.trail.current.entries;
        let line = |(number, entry): (usize, &Source)| match number {
            0 => entry.text.clone(),
            _ => format!("{number:>3} {}<- {}", "  ".repeat(entry.depth - 1), entry.text),
        };
        let fact = |(number, entry): (usize, &Source)| {
            let mut facts = vec![("number", number.into()), ("depth", entry.depth.into())];
            if let Lead::Event(place) = entry.lead {
                facts.extend(self.recording.step(place).map(Step::place_facts).unwrap_or_default());
                facts.push(("lane", place.lane.index().into()));
            }
            facts.push(("text", entry.text.as_str().into()));
            Fact::Record(facts)
        };
        let answer = Answer::lines(entries.iter().enumerate().map(line), "");
        let sources: Fact = entries.iter().enumerate().skip(1).map(fact).collect();
        Ok(answer
            .with_all(self.step()?.place_facts())
            .with("lane", self.place.lane.index())
            .with("sources", sources))
    }

    /// An entry of the tree at the cursor. Before a line, the first is what that line will write.
    fn entry(&self, number: usize) -> Result<Lead, Error> {
        let (step, lane) = (self.step()?, self.place.lane);
        let shown = &self.trail.current;
        if shown
            .entries
            .first()
            .is_some_and(|root| number != 1 || root.lead == Lead::Event(self.place))
        {
            return shown.lead(number);
        }
        if !step.mask().contains(lane) {
            return Err(Error::NotFound(format!(
                "lane {lane} is off here; select another, or use `origin EXPR`"
            )));
        }
        if step.facts().statement {
            let line = step.later().take_while(|next| !next.facts().statement);
            let last = line.filter(|next| {
                next.is_shown() && next.mask().contains(lane) && !next.site().feeds.is_empty()
            });
            let nothing = || {
                Error::Syntax(
                    "usage: origin EXPR, such as `origin sum` or `origin Out[37]`".to_owned(),
                )
            };
            return last.last().map(|step| Lead::Event(step.place(lane))).ok_or_else(nothing);
        }
        Origin::of(&self.recording, self.place).lead(number)
    }

    fn lead_of(&self, expression: &Expression) -> Result<Lead, Error> {
        let (lane, text) = (self.place.lane, &expression.text);
        Ok(match self.scope().target(expression, lane)? {
            Target::Variable(part) => {
                let scalars = self.recording.program.scalars[part.ty].min(crate::event::MAX_ROWS);
                let writes = self.step()?.last_writes(
                    part.variable,
                    part.start..part.start.saturating_add(scalars),
                    lane,
                );
                let unwritten = || Lead::End(format!("lane {lane} has not written `{text}` yet"));
                writes.first().map_or_else(unwritten, |write| Lead::Event(write.place(lane)))
            }
            Target::Memory(address, leaf) => {
                let last = self.recording.final_value(address.storage, leaf);
                let store = self.here().and_then(|step| match last {
                    // An output is asked about as the run left it, wherever the cursor is.
                    Some(_) => step.wave.end()?.last_store(address),
                    None => {
                        step.last_store(address).or_else(|| step.wave.end()?.last_store(address))
                    }
                });
                let alone = self.recording.trace.dispatch.groups == [1; 3]
                    && self.here().is_some_and(|s| !s.wave.group().cut);
                let stands = |store: &Place| {
                    alone || last.is_none_or(|last| self.stored_value(*store, address, last))
                };
                match (store.filter(stands), address.storage) {
                    (Some(store), _) => Lead::Event(store),
                    (None, _) if !alone && self.recording.is_writable(address) => {
                        Lead::Elsewhere(address, last.unwrap_or(Cell::NotRecorded))
                    }
                    (None, Storage::Shared(_)) => Lead::End(format!("no thread writes `{text}`")),
                    (None, _) => {
                        Lead::End(format!("no thread writes `{text}`; it holds its input"))
                    }
                }
            }
        })
    }

    /// Whether a store of this workgroup is the one that left a value, as far as the trace can tell.
    fn stored_value(&self, store: Place, address: Address, value: Cell) -> bool {
        let Some(step) = self.recording.step(store) else { return false };
        let role = if step.site().kind == SiteKind::Store { Role::Value } else { Role::Stored };
        let Some((start, (ty, _))) = step.address(store.lane).zip(step.field_columns(role)) else {
            return false;
        };
        let leaves = step.maps().types.leaves(ty).into_iter().zip(step.field(role));
        let mut leaves =
            leaves.filter(|(leaf, _)| start.offset.saturating_add(leaf.offset) == address.offset);
        leaves.next().is_none_or(|(_, row)| row.cell(store.lane) == value)
    }

    fn find_elsewhere(
        &mut self,
        address: Address,
        value: Cell,
        progress: &Progress,
    ) -> Result<Lead, Error> {
        let Storage::Buffer(buffer) = address.storage else {
            return Ok(Lead::End("it is an input".to_owned()));
        };
        let in_group = |debugger: &Self, group| {
            let store = debugger.recording.wave(group, 0)?.end()?.stores_of(address, value);
            store.or_else(|| debugger.recording.wave(group, 0)?.end()?.last_store(address))
        };
        let writer =
            self.host.last_writer(&self.recording.trace, (buffer, address.offset), progress);
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let writer = match writer {
            Ok(Some(writer)) => writer,
            Ok(None) => return Ok(Lead::End("no thread writes it; it holds its input".to_owned())),
            Err(why) => {
                let groups = self.recording.trace.execution.groups.iter().rev();
                let mut stores = groups.filter_map(|log| in_group(self, log.group));
                let store = stores.find(|store| self.stored_value(*store, address, value));
                let refused = || {
                    Error::Refused(format!("no recorded workgroup stored that value, and {why}"))
                };
                return store.map(Lead::Event).ok_or_else(refused);
            }
        };
        self.ensure_group(writer.group, progress)?;
        let group = triple(writer.group);
        Ok(match in_group(self, writer.group) {
            Some(store) if value.bits().is_none() || self.stored_value(store, address, value) => {
                Lead::Event(store)
            }
            Some(_) => Lead::End(format!(
                "it is the input, or an earlier store; workgroup {group} overwrites it later"
            )),
            None => Lead::End(format!(
                "workgroup {group} stores it, but its recording is cut before that"
            )),
        })
    }
}

impl Origin {
    fn lead(&self, number: usize) -> Result<Lead, Error> {
        match self.entries.get(number) {
            Some(entry) => Ok(entry.lead.clone()),
            None if self.entries.len() <= 1 => {
                Ok(Lead::End("this value depends only on constants and built-in values".to_owned()))
            }
            None => Err(Error::NotFound(format!(
                "the sources are numbered 1 to {}",
                self.entries.len() - 1
            ))),
        }
    }

    /// Grows the tree from its cheapest leaf, so that it is deep along the main sources.
    fn of(recording: &Recording, root: Place) -> Self {
        let link = Link { lead: Lead::Event(root), role: String::new(), penalty: 0 };
        let mut nodes = vec![Node { link, cost: 0, children: None }];
        while nodes.len() < MAX_ENTRIES {
            let open = nodes.iter().enumerate().filter(|(_, node)| node.children.is_none());
            let Some((_, index)) = open.map(|(index, node)| (node.cost, index)).min() else {
                break;
            };
            let links = match nodes[index].link.lead {
                Lead::Event(place) => {
                    recording.step(place).map(|step| step.links(place.lane, index == 0))
                }
                Lead::Elsewhere(..) | Lead::End(_) => None,
            };
            let mut children = Vec::new();
            for link in links.unwrap_or_default() {
                let seen = matches!(link.lead, Lead::Event(_))
                    && nodes.iter().any(|node| node.link.lead == link.lead);
                if !seen {
                    children.push(nodes.len());
                    let closed = (link.penalty > 10).then(Vec::new);
                    nodes.push(Node {
                        cost: nodes[index].cost + 1 + link.penalty,
                        link,
                        children: closed,
                    });
                }
            }
            nodes[index].children = Some(children);
        }
        // What reaches another wave, or else reaches furthest, comes first: a bare `origin` follows it.
        let mut reach = vec![(false, 0); nodes.len()];
        for index in (0..nodes.len()).rev() {
            let mut children = nodes[index].children.take().unwrap_or_default();
            children.sort_by_key(|child| (nodes[*child].link.penalty, Reverse(reach[*child])));
            let (crosses, depth) =
                children.iter().map(|child| reach[*child]).max().unwrap_or_default();
            let away =
                matches!(nodes[index].link.lead, Lead::Event(place) if place.wave != root.wave);
            (reach[index], nodes[index].children) = ((crosses || away, depth + 1), Some(children));
        }
        let (mut entries, mut pending) = (Vec::new(), vec![(0, 0, None)]);
        while let Some((index, depth, parent)) = pending.pop() {
            let Node { link, children, .. } = &nodes[index];
            let far = Place { wave: u32::MAX, lane: Lane(u8::MAX), ..root };
            let text =
                format!("{}{}", link.role, describe(recording, &link.lead, parent.unwrap_or(far)));
            entries.push(Source { depth, text, lead: link.lead.clone() });
            let own = if let Lead::Event(place) = link.lead { Some(place) } else { parent };
            pending.extend(children.iter().flatten().rev().map(|child| (*child, depth + 1, own)));
        }
        Self { entries }
    }
}

/// Names the workgroup, wave and lane only where they differ from those of `parent`.
fn describe(recording: &Recording, lead: &Lead, parent: Place) -> String {
    let place = match lead {
        Lead::Event(place) => *place,
        Lead::Elsewhere(..) => return "the input, or a store of another workgroup".to_owned(),
        Lead::End(why) => return why.clone(),
    };
    let Some(step) = recording.step(place) else { return String::new() };
    let mut at = step.line_name();
    if place.group != [0; 3] && parent.wave == u32::MAX {
        at += &format!(", workgroup {}", triple(place.group));
    }
    if place.wave != parent.wave {
        at += &format!(", wave {}", place.wave);
    }
    if (place.wave, place.lane) != (parent.wave, parent.lane) {
        at += &format!(", lane {}", place.lane);
    }
    match step.wave_op() {
        Some(op) => {
            format!("{at}: {}: {}", op.name, op.sentence(place.lane, crate::Radix::Natural))
        }
        None => format!("{at}: {}", step.describe(place.lane)),
    }
}

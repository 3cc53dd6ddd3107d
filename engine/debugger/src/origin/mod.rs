//! Where a value came from: back through assignments, calls, wave ops and memory, to other lanes,
//! waves, workgroups and dispatches. Every link leads to an earlier event, so a walk always ends.

mod stores;
mod tree;

use trace_format::{AllocationId, Place};
use wavedbg_progress::Progress;

pub use tree::OriginEntry;

use crate::expr::{Expression, Referent};
use crate::links::{End, Lead, Spot, merge};
use crate::{Cell, Debugger, Error, MemoryView, Part, Step};

/// What `origin` goes to the origin of.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Expression(Expression),
    /// One of the flattened scalars of an expression.
    Scalar(Expression, u32),
    Variable(Part),
    /// The scalar with this index in a memory.
    Cell(MemoryView, u64),
    /// The index with which an element was written, or is touched now; with none, that of this event.
    Address(Option<Expression>),
    /// An entry of the tree that the last `origin` showed.
    Entry(usize),
    /// The step before the last `origin`.
    Back,
}

/// How `origin` came out.
#[derive(Clone, Debug)]
pub enum Traced {
    /// The cursor is at the event, and [`Debugger::last_origin`] has its tree.
    Moved,
    /// No event gave the value. The trail ends in this dispatch, and the cursor stays.
    Ended(u32, End),
}

/// A lead, with the dispatch that it lies in.
type Located = (u32, Lead);

/// The walk so far.
#[derive(Default)]
pub struct Trail {
    history: Vec<Located>,
    tree: Vec<OriginEntry>,
}

impl Debugger {
    /// The event that the latest `origin` went to, and then the tree of what fed it, row by row.
    pub fn last_origin(&self) -> &[OriginEntry] {
        &self.trail.tree
    }

    /// Goes to the event that gave the selected lane a value.
    pub fn origin(&mut self, subject: &Subject, progress: &Progress) -> Result<Traced, Error> {
        let result = self.trace_back(subject, progress);
        self.dispatches.pinned = self.trail.tree.iter().map(|entry| entry.dispatch).collect();
        result
    }

    fn trace_back(&mut self, subject: &Subject, progress: &Progress) -> Result<Traced, Error> {
        let from = self.here().map(|_| (self.dispatch(), self.place));
        let mut located = self.lead_of(subject, progress)?;
        let mut place = loop {
            match located.1 {
                Lead::Event(place, _) => break place,
                Lead::End(end) => return Ok(Traced::Ended(located.0, end)),
                Lead::Elsewhere(..) | Lead::Earlier(..) => {
                    located = self.find_store(located, progress)?
                }
            }
        };
        let dispatch = located.0;
        self.ensure_group(dispatch, place.group, progress)?;
        let is_address = matches!(subject, Subject::Address(_));
        let mut tree = self.grow_tree(located, is_address, progress)?;
        if is_address {
            let mut sources = tree.iter().filter(|entry| entry.depth == 1);
            match (sources.next().cloned(), sources.next()) {
                (None, _) => return Ok(Traced::Ended(dispatch, End::FixedAddress)),
                (Some(only), None) if let Some((_, source)) = only.event() => {
                    (place, tree) =
                        (source, self.grow_tree((dispatch, only.lead), false, progress)?);
                }
                _ => {}
            }
        }
        if *subject == Subject::Back {
            self.trail.history.pop();
        } else if let Some(from) = from.filter(|from| *from != (dispatch, place)) {
            let root = self.trail.tree.first().filter(|root| root.event() == Some(from));
            let lead = root.map_or(Lead::Event(from.1, None), |root| root.lead.clone());
            self.trail.history.push((from.0, lead));
        }
        self.switch_to(dispatch)?;
        self.move_to(place);
        self.trail.tree = tree;
        Ok(Traced::Moved)
    }

    fn lead_of(&mut self, subject: &Subject, progress: &Progress) -> Result<Located, Error> {
        let (lane, own) = (self.place.lane, self.dispatch());
        let (dispatch, target, name) = match subject {
            Subject::Back => return self.trail.history.last().cloned().ok_or(Error::NoTrail),
            Subject::Entry(number) => return self.entry(*number, progress),
            Subject::Address(None) => return Ok((own, Lead::Event(self.access_here()?, None))),
            Subject::Expression(expression)
            | Subject::Scalar(expression, _)
            | Subject::Address(Some(expression)) => {
                let (dispatch, target) =
                    self.with_buffers_of(expression, |scope| scope.target(expression, lane))?;
                if let (Subject::Address(_), Referent::Memory(spots)) = (subject, &target)
                    && let Some(access) = self.access_to(spots[0]).filter(|_| dispatch == own)
                {
                    return Ok((own, Lead::Event(access, None)));
                }
                (dispatch, target, expression.text.clone())
            }
            Subject::Variable(part) => (own, Referent::Variable(part.clone()), part.name.clone()),
            Subject::Cell(memory, index) => {
                let (name, spot) =
                    self.recording.spot_of(memory, *index).ok_or(Error::NoValueHere)?;
                (own, Referent::Memory(vec![spot]), name)
            }
        };
        let only = if let Subject::Scalar(_, index) = subject { Some(*index) } else { None };
        let lead = match target {
            Referent::Variable(part) => {
                let all = self.recording.program.scalars[part.ty].min(crate::event::MAX_ROWS);
                let (first, count) = only.map_or((0, all), |index| (index.into(), 1));
                let start = part.start.saturating_add(first);
                match self.step()?.last_write(
                    part.variable,
                    start..start.saturating_add(count),
                    lane,
                ) {
                    Some((write, Some(scalars))) => Lead::Event(write.place(lane), Some(scalars)),
                    Some((_, None)) => Lead::End(End::UnknownWrite(name)),
                    None => Lead::End(End::NotWrittenYet(lane, name)),
                }
            }
            Referent::Memory(spots) => {
                let one =
                    only.and_then(|index| spots.get(index as usize)).map(std::slice::from_ref);
                let spots = one.unwrap_or(&spots);
                if dispatch != own {
                    return Ok((dispatch, self.load(dispatch)?.lead_at_end(spots[0])));
                }
                let mut leads = Vec::new();
                spots.iter().for_each(|spot| merge(&mut leads, self.lead_in_memory(*spot, &name)));
                let latest = leads
                    .iter()
                    .max_by_key(|lead| Some(self.recording.step(lead.place()?)?.time()));
                latest.filter(|lead| lead.place().is_some()).unwrap_or(&leads[0]).clone()
            }
        };
        Ok((own, lead))
    }

    /// An entry of the tree at the cursor. Before a line, the first is what that line will write.
    fn entry(&mut self, number: usize, progress: &Progress) -> Result<Located, Error> {
        let (step, lane, dispatch) = (self.step()?, self.place.lane, self.dispatch());
        let is_shown =
            |root: &OriginEntry| number != 1 || root.event() == Some((dispatch, self.place));
        if self.trail.tree.first().is_some_and(is_shown) {
            return entry_of(&self.trail.tree, number);
        }
        if !step.mask().contains(lane) {
            return Err(Error::LaneIsOff(lane));
        }
        if step.facts().statement {
            let line = step.later().take_while(|next| !next.facts().statement);
            let writes = line.filter(|next| {
                next.is_shown() && next.mask().contains(lane) && next.site().value.is_some()
            });
            let last = writes.last().ok_or(Error::NoValueHere)?;
            return Ok((dispatch, Lead::Event(last.place(lane), None)));
        }
        entry_of(
            &self.grow_tree((dispatch, Lead::Event(self.place, None)), false, progress)?,
            number,
        )
    }

    /// The selected lane's accesses to memory: the event itself, or before a line those of the line.
    fn accesses_here(&self) -> impl Iterator<Item = Step<'_>> {
        let line = self.here().filter(|step| step.facts().statement).into_iter();
        let ahead = line.flat_map(|step| step.later().take_while(|next| !next.facts().statement));
        let all = self.here().into_iter().chain(ahead);
        all.filter(|step| step.only_reads().is_some() && step.mask().contains(self.place.lane))
    }

    fn access_here(&self) -> Result<Place, Error> {
        Ok(self.accesses_here().last().ok_or(Error::NoAccessHere)?.place(self.place.lane))
    }

    fn access_to(&self, spot: Spot) -> Option<Place> {
        let lane = self.place.lane;
        let touches = |step: &Step| step.spots(lane).is_some_and(|own| own.contains(&spot));
        Some(self.accesses_here().find(touches)?.place(lane))
    }

    fn lead_in_memory(&self, spot: Spot, name: &str) -> Lead {
        let (recording, address, name) = (&self.recording, spot.address(), name.to_owned());
        let last = recording.final_value(spot.allocation, spot.leaf);
        let store = self.here().and_then(|step| match last {
            // An output is asked about as the run left it, wherever the cursor is.
            Some(value) => step.wave.end()?.final_store(spot, value),
            None => step.last_store(address).or_else(|| step.wave.end()?.last_store(address)),
        });
        let alone = recording.trace.dispatch.groups == [1; 3]
            && self.here().is_some_and(|step| !step.wave.group().cut);
        // Where other workgroups may have stored later, only the host can tell whose store stands.
        let is_contested = !alone && recording.is_writable(spot.allocation);
        match (store, spot.allocation) {
            _ if is_contested => Lead::Elsewhere(spot, last.unwrap_or(Cell::NotRecorded)),
            (Some(store), _) => recording.store_lead(store, spot),
            (None, allocation @ AllocationId::Shared(_)) => {
                Lead::End(End::NeverStored { name, is_zeroed: recording.is_zeroed(allocation) })
            }
            (None, _) => recording.input_lead(spot, End::HoldsInput(Some(name))),
        }
    }
}

fn entry_of(tree: &[OriginEntry], number: usize) -> Result<Located, Error> {
    match (tree.get(number), tree) {
        (Some(entry), _) => Ok((entry.dispatch, entry.lead.clone())),
        (None, [root]) => Ok((root.dispatch, Lead::End(End::Constant))),
        (None, _) => Err(Error::NoSuchSource { last: tree.len().saturating_sub(1) }),
    }
}

impl OriginEntry {
    /// The dispatch and the step of an entry that is an event.
    pub fn event(&self) -> Option<(u32, Place)> {
        Some((self.dispatch, self.lead.place()?))
    }
}

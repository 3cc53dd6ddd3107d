//! The direct sources of some scalars of one event in one lane: the lane's earlier events, the lanes
//! that a wave op read, or the stores that a load read.

use std::cmp::Reverse;

use trace_format::{
    AllocationId, BufferId, Group, ImageOp, Lane, LaneMask, Leaf, Place, Role, SiteKind, WaveOp,
};

use crate::event::MAX_ROWS;
use crate::images::{Access, Tap};
use crate::memory::Address;
use crate::sources::{Gap, Scalars, Sources};
use crate::{Cell, Recording, Step};

/// Where a trail goes next.
#[derive(Clone, Debug, PartialEq)]
pub enum Lead {
    /// Some scalars of an event's value, or all of them.
    Event(Place, Option<Scalars>),
    /// A store that another workgroup may have made to a scalar, and the value that was seen.
    Elsewhere(Spot, Cell),
    /// What an earlier dispatch left in one of its buffers.
    Earlier(u32, BufferId, Leaf),
    /// The trail ends, for this reason.
    End(End),
}

/// Why a trail goes no further. A name is that of what the user asked about.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Gap(Gap),
    /// The value depends only on constants and built-in values.
    Constant,
    /// So does the address.
    FixedAddress,
    /// A load read what the host had put there.
    Input,
    /// A sample took the border colour of its sampler.
    Border,
    /// No thread stores to it, so it still holds what the host had put there.
    HoldsInput(Option<String>),
    /// A load read groupshared memory before any store to it.
    Groupshared {
        is_zeroed: bool,
    },
    /// No thread stores to this groupshared memory.
    NeverStored {
        name: String,
        is_zeroed: bool,
    },
    /// The lane has not written this variable yet.
    NotWrittenYet(Lane, String),
    /// The trace cannot tell which write gave this variable its value.
    UnknownWrite(String),
    /// A wave op has these further terms, which are not listed.
    OtherTerms(LaneMask),
    /// This workgroup stores it, after the cut of its recording.
    WriterIsCut(Group),
    /// The value is of an earlier store, which this workgroup overwrites.
    Overwritten(Group),
}

/// What a source is to the event that it feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Value,
    /// What an atomic found in memory.
    OldValue,
    Index,
    /// The second operand of a wave op.
    Selector,
    /// The texel with this index among those of a sample or a gather.
    Texel(u8),
}

impl Lead {
    pub fn place(&self) -> Option<Place> {
        if let Self::Event(place, _) = self { Some(*place) } else { None }
    }
}

/// One scalar in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub allocation: AllocationId,
    pub leaf: Leaf,
}

impl Spot {
    pub fn address(self) -> Address {
        Address { allocation: self.allocation, offset: self.leaf.offset }
    }
}

/// A link from an event to one of its sources.
pub struct Link {
    pub lead: Lead,
    pub relation: Relation,
    /// How much less it deserves a place in the tree.
    pub penalty: usize,
}

impl Recording {
    pub(crate) fn is_writable(&self, allocation: AllocationId) -> bool {
        matches!(allocation, AllocationId::Buffer(id) if self.trace.dispatch.buffers[id].writable)
    }

    /// Whether a scalar held this value before the dispatch.
    pub(crate) fn holds_input(&self, Spot { allocation, leaf }: Spot, value: Cell) -> bool {
        let AllocationId::Buffer(id) = allocation else { return false };
        if self.is_undefined_input(Spot { allocation, leaf }) {
            return value == Cell::Undefined;
        }
        let contents = self.trace.dispatch.buffers[id].contents.as_ref();
        contents.is_some_and(|bytes| {
            Cell::Bits(leaf.scalar.read(bytes, leaf.offset as usize).unwrap_or(0)) == value
        })
    }

    pub(crate) fn is_undefined_input(&self, Spot { allocation, leaf }: Spot) -> bool {
        let bytes = leaf.offset..leaf.offset.saturating_add(leaf.scalar.bytes());
        self.memory.allocation(allocation).is_undefined(bytes)
    }

    /// Where a scalar comes from that no thread of this dispatch has written.
    pub(crate) fn input_lead(&self, Spot { allocation, leaf }: Spot, otherwise: End) -> Lead {
        let AllocationId::Buffer(id) = allocation else { return Lead::End(otherwise) };
        match self.trace.dispatch.buffers[id].written_by {
            Some((dispatch, buffer)) => Lead::Earlier(dispatch, buffer, leaf),
            None => Lead::End(otherwise),
        }
    }

    /// The scalars of a store that lie within a spot.
    pub(crate) fn store_lead(&self, store: Place, spot: Spot) -> Lead {
        let scalars = self.step(store).and_then(|step| {
            let (start, size) = (spot.leaf.offset, spot.leaf.scalar.bytes());
            let overlaps = |own: &Spot| {
                own.leaf.offset < start.saturating_add(size)
                    && start < own.leaf.offset.saturating_add(own.leaf.scalar.bytes())
            };
            let spots = (0..).zip(step.spots(store.lane)?);
            Some(spots.filter(|(_, own)| overlaps(own)).map(|(at, _)| at).collect())
        });
        Lead::Event(store, scalars)
    }
}

impl Step<'_> {
    /// The direct sources of some scalars of this event in a lane. The root of a tree gets all of them.
    pub(crate) fn links(self, lane: Lane, scalars: Option<&[u32]>, is_root: bool) -> Vec<Link> {
        let (site, mut links) = (self.site(), Vec::new());
        let mut add = |leads: Vec<Lead>, relation, penalty| {
            let link = |lead| Link { lead, relation, penalty };
            links.extend(leads.into_iter().map(link));
        };
        let mut own = Sources::default();
        match (self.wave_op(), &site.kind) {
            (Some(op), SiteKind::WaveOp { op: kind, .. }) => {
                let terms = op.terms(lane);
                let is_undefined =
                    |term: &Lane| op.inputs.iter().any(|row| row.cell(*term) == Cell::Undefined);
                let mut lanes: Vec<Lane> = terms.lanes().collect();
                lanes.sort_by_key(|term| Reverse((is_undefined(term), *term != lane, *term)));
                lanes.truncate(match lanes.len() {
                    _ if is_root => 8,
                    few @ ..=4 => few,
                    _ => 1,
                });
                let left_out = terms & !lanes.iter().copied().collect::<LaneMask>();
                let scalars = scalars.filter(|_| works_by_component(*kind));
                for (position, term) in lanes.into_iter().enumerate() {
                    let sources = self.sources(site.value, scalars, term);
                    add(leads(&sources, term), Relation::Value, if position == 0 { 0 } else { 4 });
                }
                if !left_out.is_empty() && site.value.is_some() {
                    add(vec![Lead::End(End::OtherTerms(left_out))], Relation::Value, 11);
                }
            }
            (_, SiteKind::WaveOp { .. }) => {
                add(vec![Lead::End(End::Gap(Gap::Untold))], Relation::Value, 0)
            }
            (_, SiteKind::Matrix(op)) => {
                let scalars = self.matrix_sources(*op, scalars);
                own = self.sources(site.value, scalars.as_deref(), lane);
                add(leads(&own, lane), Relation::Value, 0);
            }
            (_, SiteKind::Load) => {
                add(self.stores_read(lane, Role::Value, scalars), Relation::Value, 0)
            }
            (_, SiteKind::Image(ImageOp::Read)) => {
                add(self.stores_read(lane, Role::Result, scalars), Relation::Value, 0)
            }
            (_, SiteKind::Image(op @ (ImageOp::Sample { .. } | ImageOp::Gather { .. }))) => {
                for (leads, relation) in self.stores_sampled(lane, *op, scalars) {
                    add(leads, relation, 0);
                }
            }
            (_, kind) => {
                own = self.sources(site.value, scalars, lane);
                add(leads(&own, lane), Relation::Value, 0);
                if let SiteKind::Atomic(_) = kind {
                    add(self.stores_read(lane, Role::Result, None), Relation::OldValue, 2);
                }
            }
        }
        if is_root {
            let relation = if matches!(site.kind, SiteKind::WaveOp { .. }) {
                Relation::Selector
            } else {
                Relation::Index
            };
            add(leads(&self.sources(site.index, None, lane), lane), relation, 12);
            add(leads(&self.index_sources(&own, lane), lane), Relation::Index, 12);
        }
        links
    }

    /// The stores that put there what a lane reads.
    fn stores_read(self, lane: Lane, role: Role, scalars: Option<&[u32]>) -> Vec<Lead> {
        if self.field_columns(role).is_none() {
            return Vec::new();
        }
        let Some(spots) = self.spots(lane) else {
            return vec![Lead::End(End::Gap(Gap::OutOfBounds))];
        };
        let (rows, texel, mut leads) = (self.field(role), self.image_access(lane), Vec::new());
        let wanted = (0..MAX_ROWS as u32)
            .zip(spots)
            .filter(|(at, _)| scalars.is_none_or(|own| own.contains(at)));
        for (at, spot) in wanted {
            let value = rows.get(at as usize).map_or(Cell::NotRecorded, |row| row.cell(lane));
            let held = |access: &Access| access.held(&rows, spot).unwrap_or(Cell::NotRecorded);
            for lead in self.stores_to(lane, role, spot, texel.as_ref().map_or(value, held)) {
                merge(&mut leads, lead);
            }
        }
        leads
    }

    /// For each texel of a lane's sample or gather, the stores that put it there.
    fn stores_sampled(
        self,
        lane: Lane,
        op: ImageOp,
        scalars: Option<&[u32]>,
    ) -> Vec<(Vec<Lead>, Relation)> {
        let Some((picture, taps)) =
            self.image_access(lane).and_then(|it| it.picture.zip(it.taps()))
        else {
            return vec![(vec![Lead::End(End::Gap(Gap::Untold))], Relation::Value)];
        };
        let is_asked = |scalar: usize| scalars.is_none_or(|own| own.contains(&(scalar as u32)));
        let of_tap = |(index, tap): (usize, Tap)| {
            let counts = |own: &usize| match op {
                ImageOp::Gather { channel } => *own == usize::from(channel),
                _ => is_asked(*own),
            };
            let mut leads = Vec::from_iter(tap.texel.is_none().then_some(Lead::End(End::Border)));
            let channels = (0..picture.layout.channel_count()).filter(counts);
            for spot in channels.filter_map(|channel| picture.spot(tap.texel?, channel)) {
                for lead in self.stores_to(lane, Role::Value, spot, Cell::NotRecorded) {
                    let is_far = |it: &Lead| matches!(it, Lead::Elsewhere(..) | Lead::Earlier(..));
                    if !(is_far(&lead) && leads.iter().any(is_far)) {
                        merge(&mut leads, lead);
                    }
                }
            }
            (leads, Relation::Texel(index as u8))
        };
        let taps = taps.into_iter().enumerate();
        taps.filter(|(index, tap)| tap.weight.is_some() || is_asked(*index)).map(of_tap).collect()
    }

    /// The stores to one scalar, of which there are several if they are narrower than it.
    fn stores_to(self, lane: Lane, role: Role, spot: Spot, value: Cell) -> Vec<Lead> {
        let (recording, address) = (self.wave.recording, spot.address());
        let stores = match role {
            Role::Result if matches!(self.site().kind, SiteKind::Atomic(_)) => {
                vec![self.store_of(spot, value, Some(self.place(lane)))]
            }
            _ => match self.store_of(spot, value, None).filter(|_| recording.is_from_device()) {
                Some(store) => vec![Some(store)],
                None => self.last_stores(spot),
            },
        };
        let lead = |store: Option<Place>| match (store, spot.allocation) {
            // Another workgroup, or on a device another wave, may have stored since.
            (Some(store), _) if recording.contradicts(store, spot, value) => {
                match spot.allocation {
                    AllocationId::Buffer(_) => Lead::Elsewhere(spot, value),
                    _ => Lead::End(End::Gap(Gap::Untold)),
                }
            }
            (Some(store), _) => recording.store_lead(store, spot),
            (None, allocation) if recording.is_zeroed(allocation) => {
                Lead::End(End::Groupshared { is_zeroed: true })
            }
            (None, AllocationId::Shared(_)) => Lead::End(End::Groupshared { is_zeroed: false }),
            (None, allocation)
                if recording.is_writable(allocation)
                    && recording.initial_byte(Some(self), allocation, address.offset).is_none() =>
            {
                Lead::Elsewhere(spot, value)
            }
            (None, _) => recording.input_lead(spot, End::Input),
        };
        stores.into_iter().map(lead).collect()
    }
}

/// Adds a lead, as more scalars of one that is there if it is the same event.
pub fn merge(leads: &mut Vec<Lead>, new: Lead) {
    for lead in leads.iter_mut() {
        if let (Lead::Event(own, Some(scalars)), Lead::Event(place, Some(more))) =
            (&mut *lead, &new)
            && own == place
        {
            scalars.extend(more);
            scalars.sort_unstable();
            return scalars.dedup();
        } else if *lead == new {
            return;
        }
    }
    leads.push(new);
}

fn leads(sources: &Sources<'_>, lane: Lane) -> Vec<Lead> {
    let events = sources
        .events
        .iter()
        .map(|(step, scalars)| Lead::Event(step.place(lane), Some(scalars.clone())));
    events.chain(sources.gaps.iter().map(|gap| Lead::End(End::Gap(gap.clone())))).collect()
}

/// Whether each scalar of the result comes from the same scalar of the operand.
fn works_by_component(op: WaveOp) -> bool {
    use WaveOp::*;
    matches!(op, Broadcast | BroadcastFirst | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown)
        || matches!(op, Rotate(_) | QuadBroadcast | QuadSwap(_) | Combine(..))
}

//! The direct sources of one event in one lane: the earlier events that its site's feeds name, the
//! lanes that a wave op read, or the store behind a load. The compiler's own events are looked through.

use std::cmp::Reverse;

use trace_format::{Feed, Lane, LaneMask, Place, Role, SiteKind};

use crate::index::RegionKind;
use crate::memory::{Address, Storage};
use crate::recording::up_to;
use crate::{Cell, Recording, Row, Step};

/// The most events of the compiler's own that one search looks through.
const MAX_HOPS: usize = 2000;

/// Where a trail goes next.
#[derive(Clone, Debug, PartialEq)]
pub enum Lead {
    Event(Place),
    /// A store that another workgroup may have made, and the value that was seen.
    Elsewhere(Address, Cell),
    /// The trail ends, for this reason.
    End(String),
}

/// A link from an event to one of its sources.
pub struct Link {
    pub lead: Lead,
    /// What the source is to the event, if not simply its value.
    pub role: String,
    /// How much less it deserves a place in the tree.
    pub penalty: usize,
}

impl Recording {
    pub(crate) fn is_writable(&self, address: Address) -> bool {
        matches!(address.storage, Storage::Buffer(id) if self.trace.dispatch.buffers[id].writable)
    }
}

impl Step<'_> {
    /// The direct sources of this event in a lane. The root of a tree gets all of them.
    pub(crate) fn links(self, lane: Lane, is_root: bool) -> Vec<Link> {
        let (site, mut links) = (self.site(), Vec::new());
        let mut add = |leads: Vec<Lead>, role: &str, penalty| {
            links.extend(leads.into_iter().map(|lead| Link {
                lead,
                role: role.to_owned(),
                penalty,
            }));
        };
        match (self.wave_op(), &site.kind) {
            (Some(op), _) => {
                let terms = op.terms(lane);
                let is_undefined =
                    |term: &Lane| op.inputs.iter().any(|row| row.cell(*term) == Cell::Undefined);
                let mut lanes: Vec<Lane> = terms.lanes().collect();
                lanes.sort_by_key(|term| Reverse((is_undefined(term), *term != lane, *term)));
                lanes.truncate(if is_root {
                    8
                } else if lanes.len() <= 4 {
                    4
                } else {
                    1
                });
                let left_out = terms & !lanes.iter().copied().collect::<LaneMask>();
                for (position, term) in lanes.into_iter().enumerate() {
                    add(self.resolve(&site.feeds, term), "", if position == 0 { 0 } else { 4 });
                }
                if !left_out.is_empty() && !site.feeds.is_empty() {
                    add(
                        vec![Lead::End(format!("and the inputs of {}", left_out.describe()))],
                        "",
                        11,
                    );
                }
            }
            (None, SiteKind::Load) => add(self.stores_behind(lane, Role::Value), "", 0),
            (None, SiteKind::Atomic(_)) => {
                add(self.resolve(&site.feeds, lane), "", 0);
                add(self.stores_behind(lane, Role::Result), "old value: ", 2);
            }
            (None, _) => add(self.resolve(&site.feeds, lane), "", 0),
        }
        if is_root {
            let role =
                if matches!(site.kind, SiteKind::WaveOp { .. }) { "selector: " } else { "index: " };
            add(self.resolve(&site.index_feeds, lane), role, 12);
        }
        links
    }

    /// The store that put there what a lane reads.
    fn stores_behind(self, lane: Lane, role: Role) -> Vec<Lead> {
        if self.field_columns(role).is_none() {
            return Vec::new();
        }
        let Some(address) = self.address(lane) else {
            return vec![Lead::End("the index is out of bounds".to_owned())];
        };
        let recording = self.wave.recording;
        let value = self.field(role).first().map_or(Cell::NotRecorded, |row: &Row| row.cell(lane));
        let latest = match role {
            Role::Result => {
                self.stores_of(address, value).filter(|store| *store != self.place(lane))
            }
            _ if recording.is_from_device() => {
                self.stores_of(address, value).or_else(|| self.last_store(address))
            }
            _ => self.last_store(address),
        };
        vec![match (latest, address.storage) {
            (Some(store), _) => Lead::Event(store),
            (None, Storage::Shared(_)) => {
                Lead::End("groupshared memory that no thread had written".to_owned())
            }
            (None, storage)
                if recording.is_writable(address)
                    && recording.initial_byte(Some(self), storage, address.offset).is_none() =>
            {
                Lead::Elsewhere(address, value)
            }
            (None, _) => Lead::End("an input of the dispatch".to_owned()),
        }]
    }

    /// The user's events that these feeds of this step name in a lane.
    pub(crate) fn sources_of(self, feeds: &[Feed], lane: Lane) -> impl Iterator<Item = Self> {
        self.resolve(feeds, lane).into_iter().filter_map(move |lead| match lead {
            Lead::Event(place) => Some(self.wave.at(place.step)),
            Lead::Elsewhere(..) | Lead::End(_) => None,
        })
    }

    /// The events that these feeds of this step name in a lane, looking through the compiler's own.
    fn resolve(self, feeds: &[Feed], lane: Lane) -> Vec<Lead> {
        let mut pending: Vec<(Self, &Feed)> = feeds.iter().rev().map(|feed| (self, feed)).collect();
        let mut leads = Vec::new();
        for _ in 0..MAX_HOPS {
            let Some((at, feed)) = pending.pop() else { break };
            let mut found = Vec::new();
            match feed {
                Feed::Latest(sites) => {
                    let latest = sites.iter().filter_map(|site| {
                        let steps = up_to(&at.wave.index().by_site[*site], at.index).iter().rev();
                        steps.copied().find(|step| at.wave.at(*step).mask().contains(lane))
                    });
                    found.extend(latest.max().map(|step| at.wave.at(step)));
                }
                Feed::Variable(id) => {
                    let variable = &at.maps().variables[*id];
                    let scalars = 0..at.program().scalars[variable.ty].min(256);
                    let before = at.earlier().next();
                    found.extend(
                        before.map_or(Vec::new(), |step| step.last_writes(*id, scalars, lane)),
                    );
                    found.truncate(4);
                    if found.is_empty() && at.is_shown() {
                        leads.push(Lead::End(format!(
                            "`{}`, which was never written",
                            variable.name
                        )));
                    }
                }
                Feed::Argument(position) => {
                    let call =
                        at.regions().find(|region| matches!(region.kind, RegionKind::Call(_)));
                    if let Some(call) = call.map(|region| at.wave.at(region.start))
                        && let SiteKind::Call { arguments, .. } = &call.site().kind
                    {
                        let feeds = arguments.get(*position as usize).into_iter().flatten();
                        pending.extend(feeds.rev().map(|feed| (call, feed)));
                    }
                }
            }
            for mut step in found {
                if let SiteKind::Returned(_) = step.site().kind {
                    let is_own = |step: &Self| {
                        step.mask().contains(lane) && step.site().kind == SiteKind::Return
                    };
                    step = step.earlier().find(is_own).unwrap_or(step);
                }
                let lead = Lead::Event(step.place(lane));
                if !step.is_shown() {
                    pending.extend(step.site().feeds.iter().rev().map(|feed| (step, feed)));
                } else if !leads.contains(&lead) {
                    leads.push(lead);
                }
            }
        }
        leads
    }
}

//! What may cause an output that differs between two runs of one shader: the wave ops that feed
//! it, each with what it did in the other run.
//!
//! The runs may have different wave sizes, so events are matched by thread. Between two sizes nearly
//! every op differs, rightly or not, so the order of the suspects is only a guess.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use trace_format::{
    AllocationId, BufferId, Group, Lane, LaneMask, Location, Place, Role, SiteId, SiteKind,
    StackFrame, WaveOp,
};

use crate::index::RegionKind;
use crate::links::Lead;
use crate::memory::Address;
use crate::{Cell, Family, Recording, Step, WaveRef};

/// How many events of one site the walk back from the output follows.
const VISITS: usize = 12;
/// How many of a thread's runs of one site are compared.
const RUNS: usize = 64;

/// An event that may have made the difference.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub place: Place,
    pub location: Option<Location>,
    pub stack: Vec<StackFrame>,
    pub lanes: LaneMask,
    /// The wave op; none for an assignment, which is named only where no op differs.
    pub op: Option<String>,
    /// `thread 5`, or `pixel 3,4`.
    pub thread: String,
    /// What it gave that thread.
    pub value: String,
    /// The lanes and the value in the other run, if the thread got there.
    pub other: Option<(LaneMask, String)>,
}

type Event<'a> = (Step<'a>, Lane);

impl Recording {
    /// The suspects for one byte of a buffer, the likeliest first. Both runs have recorded `group`.
    pub fn suspects(&self, other: &Self, group: Group, byte: (BufferId, u32)) -> Vec<Suspect> {
        let (Some(ours), Some(theirs)) = (self.wave(group, 0), other.wave(group, 0)) else {
            return Vec::new();
        };
        let address = Address { allocation: AllocationId::Buffer(byte.0), offset: byte.1 };
        let feeding = feeding_events(ours, address);
        let mut sites: Vec<SiteId> = Vec::new();
        let feeders = feeding.iter().copied().chain(feeding_events(theirs, address));
        // A lane that returns early on an op's result leaves no trail, so every op is a last resort.
        let all = self.maps().sites.iter().map(|(id, _)| id);
        let fed: Vec<SiteId> = feeders.map(|(step, _)| step.site_id()).collect();
        for id in fed.iter().copied().chain(all) {
            let is_wanted = match self.maps().sites.get(id).map(|site| &site.kind) {
                Some(SiteKind::WaveOp { .. }) => true,
                Some(SiteKind::Write(_)) => self.program.sites[id].shown && fed.contains(&id),
                _ => false,
            };
            if is_wanted && !sites.contains(&id) {
                sites.push(id);
            }
        }
        let mut found: Vec<(i64, Suspect)> = (sites.into_iter())
            .filter_map(|id| {
                let own = || feeding.iter().copied().filter(|(step, _)| step.site_id() == id);
                let differs = |event: &Event| differs(*event, twin(*event, theirs));
                let Some(event) = own().chain(runs_of(ours, id)).find(differs) else {
                    // Between two sizes, the mistake may be that an op does the same in both.
                    let is_op = |(step, _): &Event| role(*step) == Role::Result;
                    let event = own().find(is_op).filter(|_| ours.size() != theirs.size())?;
                    return Some((-2, describe(event, theirs)));
                };
                let unrelated = if fed.contains(&id) { 0 } else { 20 };
                Some((suspicion(event, theirs) - unrelated, describe(event, theirs)))
            })
            .collect();
        found.sort_by_key(|(suspicion, _)| Reverse(*suspicion));
        found.truncate(found.partition_point(|(suspicion, _)| *suspicion >= 0).max(1));
        found.into_iter().map(|(_, suspect)| suspect).collect()
    }
}

/// The events that the last store to an address depends on, nearest first, and values before
/// branches.
fn feeding_events(wave: WaveRef<'_>, address: Address) -> Vec<Event<'_>> {
    let event = |place: Place| Some((wave.recording.step(place)?, place.lane));
    let store = wave.end().and_then(|end| event(end.last_store(address)?));
    let (mut values, mut branches) = (VecDeque::from_iter(store), VecDeque::new());
    let (mut events, mut seen) = (Vec::new(), BTreeMap::<SiteId, Vec<Place>>::new());
    while let Some((step, lane)) = values.pop_front().or_else(|| branches.pop_front()) {
        let seen = seen.entry(step.site_id()).or_default();
        if seen.len() >= VISITS || seen.contains(&step.place(lane)) {
            continue;
        }
        seen.push(step.place(lane));
        events.push((step, lane));
        for link in step.links(lane, None, true) {
            if let Lead::Event(place, _) = link.lead {
                values.extend(event(place));
            }
        }
        let guards = step.regions().filter_map(|region| match region.kind {
            RegionKind::Choice(_) => Some(step.wave.at(region.start)),
            RegionKind::Iteration(..) => step.wave.at(region.start).later().take(64).find(|next| {
                matches!(next.site().kind, SiteKind::Branch { leaves_loop_on: Some(_), .. })
            }),
            RegionKind::Call(_) | RegionKind::Loop(_) => None,
        });
        branches.extend(guards.filter(|g| g.mask().contains(lane)).map(|guard| (guard, lane)));
    }
    events
}

/// A lane's first events at a site.
fn runs_in_lane(wave: WaveRef<'_>, id: SiteId, lane: Lane) -> impl Iterator<Item = Step<'_>> {
    let steps = wave.index().by_site.get(id).into_iter().flatten();
    steps.map(move |step| wave.at(*step)).filter(move |step| step.mask().contains(lane))
}

/// The first events of every thread of the workgroup at a site.
fn runs_of(wave: WaveRef<'_>, id: SiteId) -> impl Iterator<Item = Event<'_>> {
    let lanes = wave.siblings().flat_map(|wave| wave.present().lanes().map(move |l| (wave, l)));
    lanes.flat_map(move |(wave, lane)| {
        runs_in_lane(wave, id, lane).take(RUNS).map(move |step| (step, lane))
    })
}

/// The same thread's same run of the same site, in the other run's workgroup.
fn twin<'b>((step, lane): Event, theirs: WaveRef<'b>) -> Option<Event<'b>> {
    let (id, thread) = (step.site_id(), step.wave.thread(lane)?);
    theirs.recording.maps().sites.get(id).filter(|site| site.location == step.site().location)?;
    let run = runs_in_lane(step.wave, id, lane).position(|own| own.index == step.index)?;
    let (wave, lane) = theirs.find_thread(thread)?;
    Some((runs_in_lane(wave, id, lane).nth(run)?, lane))
}

fn role(step: Step) -> Role {
    if let SiteKind::WaveOp { .. } = step.site().kind { Role::Result } else { Role::Value }
}

fn cells((step, lane): Event, role: Role) -> Vec<Cell> {
    step.field(role).iter().map(|row| row.cell(lane)).collect()
}

fn differs(event: Event, twin: Option<Event>) -> bool {
    let role = role(event.0);
    twin.is_none_or(|twin| cells(event, role) != cells(twin, role))
}

/// How much an event that differs looks like the cause, and not like an effect or a harmless stage.
fn suspicion(event: Event, theirs: WaveRef) -> i64 {
    let (step, lane) = event;
    let Some(op) = step.wave_op() else {
        // A built-in value is written where the entry point begins, which says little.
        return match step.site().kind {
            SiteKind::Write(id) if step.maps().variables[id].scope.is_none() => -12,
            _ if step.sources(step.site().value, None, lane).events.is_empty() => -10,
            _ => -11,
        };
    };
    let sizes = [step.wave.size(), theirs.size()];
    let waves = |wave: WaveRef| {
        let ran = |wave: &WaveRef| {
            wave.index().by_site.get(step.site_id()).is_some_and(|steps| !steps.is_empty())
        };
        wave.siblings().filter(ran).count()
    };
    let is_source = |twin: Event| cells(event, Role::Value) == cells(twin, Role::Value);
    match op.op {
        WaveOp::Elect => -3,
        _ if sizes[0] == sizes[1] => twin(event, theirs).is_some_and(is_source).into(),
        _ if cells(event, Role::Result).contains(&Cell::Undefined) => 4,
        // A mask that fits one word in only one of the runs.
        _ if op.gives_mask() && (sizes[0] > 32) != (sizes[1] > 32) => 3,
        // A stage that is meant for one wave.
        _ if (waves(step.wave) == 1) != (waves(theirs) == 1)
            && waves(step.wave) < step.wave.siblings().len() =>
        {
            2
        }
        _ => (op.family() == Family::Route).into(),
    }
}

fn describe(event: Event, theirs: WaveRef) -> Suspect {
    let value = |(step, lane): Event| {
        let op = step.wave_op().filter(|op| op.gives_mask());
        let mask = op.and_then(|op| crate::Row::mask(&op.results, lane));
        mask.map_or_else(|| step.value_text(role(step), lane), |mask| mask.to_string())
    };
    let (step, lane) = event;
    let frame = |frame: crate::Frame<'_>| StackFrame {
        function: frame.function.to_owned(),
        location: frame.location,
    };
    Suspect {
        stack: step.frames().into_iter().map(frame).collect(),
        place: step.place(lane),
        location: step.location(),
        lanes: step.mask(),
        op: step.wave_op().map(|op| step.library_function().unwrap_or(op.name).to_owned()),
        thread: step.wave.thread_name(lane),
        value: value(event),
        other: twin(event, theirs).map(|twin| (twin.0.mask(), value(twin))),
    }
}

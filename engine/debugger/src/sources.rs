//! The earlier events of one lane that some scalars of an event are made of. It walks the trace's data
//! flow backwards, and looks through the compiler's own events. Where the trace cannot tell which
//! way a scalar came, the walk ends there and says so.

use std::collections::HashSet;

use trace_format::{
    Detail, FunctionId, Lane, LaneMask, LocalId, NodeId, NodeKind, OUT_OF_BOUNDS, Offset, Passage,
    Role, SiteId, SiteKind, Start,
};

use crate::Step;
use crate::recording::up_to;

/// The most scalars of values that one walk visits.
const MAX_VISITS: usize = 20_000;
/// The most scalars of one value that are followed.
pub const MAX_SCALARS: u32 = 256;

/// Some of the flattened scalars of an event's value, rising.
pub type Scalars = Vec<u32>;

/// Why a walk ends short of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The variable of this name was never written.
    Unwritten(String),
    OutOfBounds,
    /// The trace does not say which way the value came.
    Untold,
    /// The value has more sources than are followed.
    TooMany,
}

/// What a walk found.
#[derive(Default)]
pub struct Sources<'a> {
    pub events: Vec<(Step<'a>, Scalars)>,
    pub gaps: Vec<Gap>,
    /// What the indices of the locals that were read are computed from, and when.
    indices: Vec<(NodeId, Time)>,
}

/// A moment in the lane's past: the events before `end` have happened.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Time {
    end: usize,
    /// Whether the event at `end` is under way, and has recorded its details.
    is_within: bool,
}

impl Time {
    fn within(step: Step) -> Self {
        Self { end: step.index, is_within: true }
    }

    fn after(step: Step) -> Self {
        Self { end: step.index + 1, is_within: false }
    }
}

struct Walk<'a> {
    from: Step<'a>,
    lane: Lane,
    pending: Vec<(NodeId, u32, Time)>,
    found: Sources<'a>,
}

impl<'a> Step<'a> {
    /// The sources of these scalars of a node of this step's site, or of all its scalars.
    pub(crate) fn sources(
        self,
        node: Option<NodeId>,
        scalars: Option<&[u32]>,
        lane: Lane,
    ) -> Sources<'a> {
        self.walk(node.map(|node| (node, Time::within(self))), scalars, lane)
    }

    /// The sources of the indices with which the locals among `sources` were read.
    pub(crate) fn index_sources(self, sources: &Sources<'a>, lane: Lane) -> Sources<'a> {
        self.walk(sources.indices.iter().copied(), None, lane)
    }

    /// The user's events that this event's value and address come from.
    pub(crate) fn source_events(self, lane: Lane) -> impl Iterator<Item = Self> {
        let nodes = self.site().value.into_iter().chain(self.site().index);
        let sources = self.walk(nodes.map(|node| (node, Time::within(self))), None, lane);
        sources.events.into_iter().map(|(step, _)| step)
    }

    fn walk(
        self,
        starts: impl IntoIterator<Item = (NodeId, Time)>,
        scalars: Option<&[u32]>,
        lane: Lane,
    ) -> Sources<'a> {
        let mut walk = Walk { from: self, lane, pending: Vec::new(), found: Sources::default() };
        for (node, time) in starts {
            match scalars {
                Some(scalars) => {
                    walk.pending.extend(scalars.iter().map(|&scalar| (node, scalar, time)))
                }
                None => walk.follow_all(node, time),
            }
        }
        walk.pending.reverse();
        let mut seen = HashSet::new();
        while let Some(visit @ (node, scalar, time)) = walk.pending.pop() {
            if seen.len() + walk.pending.len() > MAX_VISITS {
                walk.end(Gap::TooMany);
                break;
            } else if seen.insert(visit) {
                let before = walk.pending.len();
                walk.visit(node, scalar, time).unwrap_or_else(|gap| walk.end(gap));
                walk.pending[before..].reverse();
            }
        }
        walk.found
    }
}

impl<'a> Walk<'a> {
    fn visit(&mut self, id: NodeId, scalar: u32, time: Time) -> Result<(), Gap> {
        let nodes = &self.from.maps().flow.nodes;
        let mut follow = |node: NodeId, scalar| self.pending.push((node, scalar, time));
        match &nodes[id].kind {
            NodeKind::Unknown => return Err(Gap::Untold),
            NodeKind::Constant => {}
            NodeKind::Event(site) => {
                let mut step = self.latest(*site, time.end).next().ok_or(Gap::Untold)?;
                if let SiteKind::Returned(_) = step.site().kind {
                    let mut own = step.taken_by(LaneMask::single(self.lane), 0..step.index);
                    step = own.next_back().ok_or(Gap::Untold)?;
                }
                self.arrive(step, scalar);
            }
            NodeKind::Argument(function, position) => {
                let call = self.call(*function, time).ok_or(Gap::Untold)?;
                if let SiteKind::Call { arguments, .. } = &call.site().kind
                    && let Some(&Some(node)) = arguments.get(*position as usize)
                {
                    self.pending.push((node, scalar, Time::within(call)));
                }
            }
            NodeKind::Read { local, offset, after, indices } => {
                let scalar = self.offset(*offset, time)?.saturating_add(scalar);
                self.found.indices.extend(
                    indices
                        .map(|node| (node, time))
                        .filter(|own| !self.found.indices.contains(own)),
                );
                let passed = self.passage(after, time);
                return self.read(*local, scalar, passed.map(Time::after), time);
            }
            NodeKind::Merge(ways) => {
                let taken =
                    ways.iter().filter_map(|way| Some((self.passage(&way.after, time)?, way)));
                let (way, time) = match taken.max_by_key(|(step, _)| step.index) {
                    Some((step, way)) => (way, Time::after(step)),
                    None => {
                        (ways.iter().find(|way| way.after.is_empty()).ok_or(Gap::Untold)?, time)
                    }
                };
                self.pending.push((way.value, scalar, time));
            }
            NodeKind::Choice(condition, yes, no) => {
                let holds = condition
                    .and_then(|detail| self.detail(detail, scalar, time))
                    .ok_or(Gap::Untold)?;
                self.pending.push((if holds != 0 { *yes } else { *no }, scalar, time));
            }
            NodeKind::Part(whole, offset) => {
                let scalar = self.offset(*offset, time)?.saturating_add(scalar);
                (scalar < nodes[*whole].scalars).then_some(()).ok_or(Gap::OutOfBounds)?;
                self.pending.push((*whole, scalar, time));
            }
            NodeKind::Insert(whole, part, offset) => {
                let inside = scalar
                    .checked_sub(self.offset(*offset, time)?)
                    .filter(|&at| at < nodes[*part].scalars);
                self.pending.push(inside.map_or((*whole, scalar, time), |at| (*part, at, time)));
            }
            NodeKind::Sequence(parts) => {
                let mut rest = scalar;
                let holds = |part: &&NodeId| {
                    rest.checked_sub(nodes[**part].scalars).map(|left| rest = left).is_none()
                };
                let part = parts.iter().find(holds).ok_or(Gap::Untold)?;
                follow(*part, rest);
            }
            NodeKind::Each(operands) => {
                operands.iter().for_each(|&node| follow(node, scalar % nodes[node].scalars.max(1)));
            }
            NodeKind::All(operands) => {
                operands.iter().for_each(|&node| self.follow_all(node, time))
            }
            NodeKind::Listed(lists) => {
                lists
                    .get(scalar as usize)
                    .into_iter()
                    .flatten()
                    .for_each(|&(node, at)| follow(node, at));
            }
        }
        Ok(())
    }

    fn follow_all(&mut self, node: NodeId, time: Time) {
        let count = self.from.maps().flow.nodes[node].scalars;
        // A multiply-add is made of three whole matrices.
        let most = if self.from.program().has_matrices { 16 * MAX_SCALARS } else { MAX_SCALARS };
        if count > most || self.pending.len() > MAX_VISITS {
            return self.end(Gap::TooMany);
        }
        self.pending.extend((0..count).map(|scalar| (node, scalar, time)));
    }

    /// Follows one scalar of a local to its latest write. `passed` is when it was read, unless that
    /// was as its function began.
    fn read(
        &mut self,
        id: LocalId,
        scalar: u32,
        passed: Option<Time>,
        time: Time,
    ) -> Result<(), Gap> {
        let (wave, local) = (self.from.wave, &self.from.maps().flow.locals[id]);
        let start = local
            .function
            .and_then(|function| self.call(function, time))
            .map_or(0, |call| call.index);
        let end = match (passed, local.function) {
            (Some(passed), _) => passed.end,
            (None, Some(_)) => start,
            // A static variable that is read as a function begins holds what it did at the call.
            (None, None) => self.frame_start(time),
        };
        let writes = up_to(&wave.index().local_writes[id], end);
        let writes = &writes[up_to(writes, start).len()..];
        let own = writes
            .iter()
            .rev()
            .map(|&step| wave.at(step))
            .filter(|step| step.mask().contains(self.lane));
        for (step, write) in own.filter_map(|step| Some((step, step.site().writes.as_ref()?))) {
            let offset = match self.offset(write.offset, Time::within(step)) {
                Err(Gap::OutOfBounds) => continue,
                offset => offset?,
            };
            if let Some(scalar) = scalar.checked_sub(offset).filter(|&at| at < write.scalars) {
                let part = write.shown_by.iter().rfind(|(_, start)| *start <= scalar);
                let shown = part
                    .and_then(|&(site, start)| Some((self.beside(step, site)?, scalar - start)));
                let (step, scalar) = shown
                    .filter(|(shown, _)| shown.index < self.from.index)
                    .unwrap_or((step, scalar));
                self.arrive(step, scalar);
                return Ok(());
            }
        }
        match &local.start {
            Start::Unwritten(name) => Err(Gap::Unwritten(name.clone())),
            Start::Value(node) => {
                self.pending.push((*node, scalar, time));
                Ok(())
            }
        }
    }

    /// The step at which the function began that the lane is in at a time.
    fn frame_start(&self, time: Time) -> usize {
        let step = self.from.wave.step(time.end - usize::from(!time.is_within));
        step.map_or(0, |step| {
            self.from.wave.index().regions[step.region().frame as usize].start as usize
        })
    }

    /// Ends at one of the user's events, or goes on through one of the compiler's.
    fn arrive(&mut self, step: Step<'a>, scalar: u32) {
        if !step.is_shown() {
            return self
                .pending
                .extend(step.site().value.map(|node| (node, scalar, Time::within(step))));
        }
        let events = &mut self.found.events;
        match events.iter_mut().find(|(known, _)| known.index == step.index) {
            Some((_, scalars)) => {
                if let Err(at) = scalars.binary_search(&scalar) {
                    scalars.insert(at, scalar);
                }
            }
            None => events.push((step, vec![scalar])),
        }
    }

    fn end(&mut self, gap: Gap) {
        if !self.found.gaps.contains(&gap) {
            self.found.gaps.push(gap);
        }
    }

    /// The lane's events at a site before `end`, the latest first.
    fn latest(&self, site: SiteId, end: usize) -> impl Iterator<Item = Step<'a>> + use<'a> {
        let (wave, lane) = (self.from.wave, self.lane);
        let steps =
            up_to(&wave.index().by_site[site], end).iter().rev().map(move |&step| wave.at(step));
        steps.filter(move |step| step.mask().contains(lane))
    }

    /// The event of another site of the same block, in the same pass through that.
    fn beside(&self, step: Step<'a>, site: SiteId) -> Option<Step<'a>> {
        if site < step.site_id() {
            return self.latest(site, step.index).next();
        }
        let all = &step.wave.index().by_site[site];
        let later = all[up_to(all, step.index).len()..].iter().map(|&at| step.wave.at(at));
        later.into_iter().find(|later| later.mask().contains(self.lane))
    }

    fn call(&self, function: FunctionId, time: Time) -> Option<Step<'a>> {
        let calls = self.from.program().calls[function].iter();
        calls.filter_map(|&site| self.latest(site, time.end).next()).max_by_key(|call| call.index)
    }

    /// The latest of these passages within the current call of their function.
    fn passage(&self, passages: &[Passage], time: Time) -> Option<Step<'a>> {
        let function = self.from.program().sites[passages.first()?.site].function;
        let start = self.call(function, time).map_or(0, |call| call.index);
        let taken = |passage: &Passage| {
            let is_taken = |step: &Step| {
                let bits = || step.column(Role::Value)?.bits.get(self.lane.index()).copied();
                let is_listed = !passage.values.is_empty()
                    && bits().is_some_and(|bits| passage.values.contains(&bits));
                is_listed == passage.among
            };
            self.latest(passage.site, time.end)
                .take_while(|step| step.index >= start)
                .find(is_taken)
        };
        passages.iter().filter_map(taken).max_by_key(|step| step.index)
    }

    fn offset(&self, offset: Offset, time: Time) -> Result<u32, Gap> {
        let bits = match offset {
            Offset::Fixed(scalars) => return Ok(scalars),
            Offset::Recorded(detail) => self.detail(detail, 0, time).ok_or(Gap::Untold)?,
            Offset::Unknown => return Err(Gap::Untold),
        };
        u32::try_from(bits).ok().filter(|&scalars| scalars < OUT_OF_BOUNDS).ok_or(Gap::OutOfBounds)
    }

    /// One scalar of a detail, of which a single scalar serves for all.
    fn detail(&self, Detail { site, field }: Detail, scalar: u32, time: Time) -> Option<u64> {
        let step = self.latest(site, time.end + usize::from(time.is_within)).next()?;
        let (_, _, columns) = step.fields().nth(field as usize)?;
        let at = columns.start + (scalar as usize).checked_rem(columns.len())?;
        step.wave
            .log
            .some_columns(step.index, at..at + 1)
            .pop()?
            .bits
            .get(self.lane.index())
            .copied()
    }
}

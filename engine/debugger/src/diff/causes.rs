//! Says what a difference goes back to. A value that differs is marked with its cause, and the marks
//! travel as values do: along feeds within a thread, through wave ops, and through memory.

use std::collections::HashMap;

use trace_format::{
    Code, ConstructKind, Feed, Finding, FunctionId, Lane, LaneMask, Role, Scalar, Site, SiteId,
    SiteKind, VariableId, WaveOp,
};

use super::{Cause, Class};
use crate::index::RegionKind;
use crate::memory::{Address, Storage};
use crate::{Recording, Step};

/// One scalar that differs in one thread.
pub struct Mismatch<'a> {
    /// In the first trace.
    pub step: Step<'a>,
    pub lane: Lane,
    pub role: Role,
    pub scalar: Scalar,
    pub bits: [u64; 2],
    pub undefined: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    /// The latest value at a site.
    Site(SiteId),
    Variable(VariableId),
    Argument(FunctionId, u32),
    /// Anything: the thread ran code in one trace that it did not run in the other.
    Astray,
}

pub struct Causes {
    /// Whether a site's id means the same in both traces.
    pub same_code: bool,
    /// What explains any difference that nothing else does.
    pub fallback: Class,
    /// Whether the inputs or the modules differ, though the wave size is blamed: `$wave` changes them.
    pub given_differs: bool,
    maximal: bool,
    sizes_differ: bool,
    same_waves: bool,
    /// By thread, in the current workgroup.
    marks: HashMap<u32, HashMap<Mark, Cause>>,
    /// Memories to which a store differed.
    pub stored: HashMap<Storage, Cause>,
    /// The first thread that went astray, and so may have stored anywhere.
    pub astray: Option<Cause>,
}

impl Causes {
    pub fn new(a: &Recording, b: &Recording) -> Self {
        let (sites, others) = (a.maps().sites.values(), b.maps().sites.values());
        // Two releases may trace the arguments of one call to different places.
        let is_same = |(a, b): (&Site, &Site)| match (&a.kind, &b.kind) {
            (SiteKind::Call { callee: a, .. }, SiteKind::Call { callee: b, .. }) => a == b,
            (a, b) => a == b,
        };
        let same_code = sites.len() == others.len() && sites.iter().zip(others).all(is_same);
        let (ours, theirs) = (&a.trace.dispatch, &b.trace.dispatch);
        let contents_differ = |(a, b): (&trace_format::Buffer, &trace_format::Buffer)| {
            a.size != b.size
                || a.contents.as_ref().zip(b.contents.as_ref()).is_some_and(|(a, b)| a != b)
        };
        let inputs_differ = (ours.groups, &ours.push_constants, &ours.specialization)
            != (theirs.groups, &theirs.push_constants, &theirs.specialization)
            || ours.buffers.values().iter().zip(theirs.buffers.values()).any(contents_differ);
        let has = |class| excuse([a, b], class).is_some();
        let sizes_differ = a.trace.options.wave_size != b.trace.options.wave_size;
        let fallback = match () {
            () if !same_code => Class::Program,
            () if sizes_differ => Class::WaveSize,
            () if ours.module != theirs.module => Class::Program,
            () if inputs_differ => Class::Inputs,
            () if has(Class::Race) => Class::Race,
            () if has(Class::Undefined) => Class::Undefined,
            () => Class::Value,
        };
        let maximal = a.maps().maximal_reconvergence;
        let (marks, stored) = Default::default();
        Self {
            same_code,
            fallback,
            given_differs: fallback == Class::WaveSize
                && (inputs_differ || ours.module != theirs.module),
            maximal,
            sizes_differ,
            same_waves: true,
            marks,
            stored,
            astray: None,
        }
    }

    pub fn begin_group(&mut self, same_waves: bool) {
        self.same_waves = same_waves;
        self.marks.clear();
        self.stored.retain(|storage, _| matches!(storage, Storage::Buffer(_)));
    }

    fn mark(&self, step: Step, lane: Lane, mark: Mark) -> Option<Cause> {
        self.marks.get(&step.wave.thread(lane)?)?.get(&mark).copied()
    }

    fn set(&mut self, step: Step, lane: Lane, mark: Mark, cause: Option<Cause>) {
        let Some(thread) = step.wave.thread(lane) else { return };
        match (cause, self.marks.get_mut(&thread)) {
            (Some(cause), _) => drop(self.marks.entry(thread).or_default().insert(mark, cause)),
            (None, Some(marks)) => drop(marks.remove(&mark)),
            (None, None) => {}
        }
    }

    fn of_feeds(&self, step: Step, lane: Lane, feeds: &[Feed]) -> Option<Cause> {
        feeds.iter().find_map(|feed| match feed {
            Feed::Latest(sites) => {
                sites.iter().find_map(|site| self.mark(step, lane, Mark::Site(*site)))
            }
            Feed::Variable(id) => self.mark(step, lane, Mark::Variable(*id)),
            Feed::Argument(position) => {
                self.mark(step, lane, Mark::Argument(step.facts().function, *position))
            }
        })
    }

    /// Notes how a step compared in a thread.
    pub fn passed(&mut self, step: Step, lane: Lane, cause: Option<Cause>) {
        if cause.is_none() && self.marks.is_empty() {
            return;
        }
        let site = step.site();
        // An event without values passes on the marks of its feeds.
        let cause =
            if site.fields.is_empty() { self.of_feeds(step, lane, &site.feeds) } else { cause };
        self.set(step, lane, Mark::Site(step.site_id()), cause);
        match (&site.kind, cause) {
            (SiteKind::Write(id), _) => {
                let written =
                    step.field_columns(Role::Value).map_or(0, |(_, columns)| columns.len() as u64);
                if cause.is_some()
                    || written >= step.program().scalars[step.maps().variables[*id].ty]
                {
                    self.set(step, lane, Mark::Variable(*id), cause);
                }
            }
            (SiteKind::Call { callee, arguments }, _) => {
                for (position, feeds) in (0..).zip(arguments) {
                    self.set(
                        step,
                        lane,
                        Mark::Argument(*callee, position),
                        self.of_feeds(step, lane, feeds),
                    );
                }
            }
            (SiteKind::Store | SiteKind::Atomic(_), Some(cause)) => {
                if let Some(address) = step.address(lane) {
                    self.stored.entry(address.storage).or_insert(cause);
                }
            }
            _ => {}
        }
    }

    /// A thread ran code in one trace that it did not run in the other.
    pub fn went_astray(&mut self, step: Step, lane: Lane, cause: Cause) {
        self.set(step, lane, Mark::Astray, Some(cause));
        self.astray = self.astray.or(Some(cause));
    }

    fn is_astray(&self, step: Step, lanes: LaneMask) -> Option<Cause> {
        lanes.lanes().find_map(|lane| self.mark(step, lane, Mark::Astray))
    }

    fn unexplained(&self, step: Step) -> Cause {
        let class = if self.same_waves || self.fallback != Class::Value {
            self.fallback
        } else {
            Class::WaveSize
        };
        Cause { class, at: step.location() }
    }

    pub fn of_path(&self, step: Step, lane: Lane) -> Cause {
        self.is_astray(step, LaneMask::single(lane)).unwrap_or_else(|| self.unexplained(step))
    }

    /// `odd` are the lanes that are in only one of the two masks.
    pub fn of_masks(&self, a: Step, b: Step, odd: LaneMask) -> Cause {
        // A lane that one trace lacks here was sent elsewhere by a switch of that trace.
        let parting = |lane| {
            let without = if a.mask().contains(lane) { b } else { a };
            without.switch_that_parts(lane, a.mask() & b.mask())
        };
        let switches: Option<Vec<Step>> = odd.lanes().map(parting).collect();
        let switch = switches.and_then(|all| Some(all.first()?.site_id()));
        let switch = switch.and_then(|site| a.switches().find(|own| own.site_id() == site));
        let switch = switch.map(|own| Cause { class: Class::SwitchGrouping, at: own.location() });
        let class = match () {
            () if self.fallback == Class::Program => Class::Program,
            () if self.maximal => Class::Mask,
            () => Class::Reconvergence,
        };
        self.is_astray(a, odd).or(switch).unwrap_or(Cause { class, at: a.location() })
    }

    /// `known` is the cause of a difference in the same event that this value depends on.
    pub fn of_value(&self, mismatch: &Mismatch, known: Option<Cause>) -> Cause {
        let Mismatch { step, lane, role, .. } = *mismatch;
        let (site, here) = (step.site(), |class| Cause { class, at: step.location() });
        let is_op_result = matches!((&site.kind, role), (SiteKind::WaveOp { .. }, Role::Result));
        let inherited = match (&site.kind, role) {
            _ if mismatch.undefined => return here(Class::Undefined),
            _ if is_op_result && (self.sizes_differ || !self.same_waves) => {
                Some(here(Class::WaveSize))
            }
            _ if is_op_result => self.is_astray(step, step.mask()),
            (SiteKind::Atomic(_), Role::Result | Role::Stored) => Some(here(Class::AtomicsOrder)),
            (SiteKind::Load, Role::Value) => {
                step.address(lane).and_then(|address| self.of_memory(step, address))
            }
            _ => self
                .of_feeds(step, lane, &site.feeds)
                .or_else(|| self.of_feeds(step, lane, &site.index_feeds)),
        };
        let is_copy = matches!((&site.kind, role), (SiteKind::Load, Role::Value));
        let rounding = || (!is_copy).then(|| rounding(mismatch)).flatten().map(here);
        let astray = || self.is_astray(step, LaneMask::single(lane));
        let explained = known.or(inherited).or_else(astray);
        let is_same_run = !matches!(self.fallback, Class::Program | Class::Inputs);
        explained
            .or_else(|| rounding().filter(|_| is_same_run))
            .unwrap_or_else(|| self.unexplained(step))
    }

    /// Why a load may see different contents at one address.
    fn of_memory(&self, load: Step, address: Address) -> Option<Cause> {
        let (recording, here) = (load.wave.recording, |class| Cause { class, at: load.location() });
        let shared = matches!(address.storage, Storage::Shared(_));
        if !shared && !recording.is_writable(address) {
            return None;
        }
        let store = load.wave.end()?.last_store(address).and_then(|place| recording.step(place));
        let by_atomic = store.is_some_and(|store| matches!(store.site().kind, SiteKind::Atomic(_)));
        let polls = load.turn().is_some()
            && store.is_some_and(|store| store.wave.number != load.wave.number)
            && has_atomics(recording);
        let from_other_group = !shared
            && recording.trace.dispatch.groups != [1; 3]
            && load.last_store(address).is_none();
        let own = match () {
            () if shared && store.is_none() => Some(Class::Undefined),
            () if self.fallback == Class::Inputs => None,
            () if by_atomic => Some(Class::AtomicsOrder),
            () if polls || (from_other_group && has_atomics(recording)) => Some(Class::Polling),
            () => None,
        };
        self.stored.get(&address.storage).copied().or(own.map(here)).or(self.astray)
    }
}

/// The first finding that lets any value differ, as a difference of this class, and its trace.
pub fn excuse(traces: [&Recording; 2], class: Class) -> Option<(&Recording, &Finding)> {
    let codes: &[Code] = match class {
        Class::Race => &[Code::DataRace, Code::DivergentBarrier],
        Class::Undefined => &[Code::OutOfBounds, Code::InvalidPartition, Code::NonUniformOperand],
        _ => &[],
    };
    traces.into_iter().find_map(|each| {
        Some((each, each.trace.execution.findings.iter().find(|it| codes.contains(&it.code))?))
    })
}

fn has_atomics(recording: &Recording) -> bool {
    recording.maps().sites.values().iter().any(|site| matches!(site.kind, SiteKind::Atomic(_)))
}

/// Whether two floats are as close as rounding explains, for operands of size `scale`.
pub fn is_close(scalar: Scalar, bits: [u64; 2], scale: f64) -> bool {
    let tolerance = match scalar {
        Scalar::Float(16) => 2e-2,
        Scalar::Float(32) => 1e-3,
        Scalar::Float(_) => 1e-6,
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => return false,
    };
    let [a, b] = bits.map(|bits| scalar.number(bits).to_f64());
    // Vulkan lets a device treat NaN and the infinities as undefined.
    !(a.is_finite() && b.is_finite())
        || (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(scale)
}

/// The class of a difference that float arithmetic explains, if it does.
fn rounding(&Mismatch { step, lane, role, scalar, bits, .. }: &Mismatch) -> Option<Class> {
    if let Some(op) = step.wave_op().filter(|_| role == Role::Result) {
        let size = |row: &crate::Row, lane| {
            row.cell(lane).bits().map_or(0.0, |bits| row.scalar.number(bits).to_f64().abs())
        };
        let scale = op
            .inputs
            .iter()
            .flat_map(|row| op.terms(lane).lanes().map(move |term| size(row, term)))
            .sum();
        return (matches!(op.op, WaveOp::Combine(..)) && is_close(scalar, bits, scale))
            .then_some(Class::FloatOrder);
    }
    let scale = step.float_sources(lane);
    let is_near = match scalar {
        // Sine and cosine are only accurate to an absolute error.
        Scalar::Float(_) => is_close(scalar, bits, scale.unwrap_or(0.0).max(1.0)),
        // A comparison or a conversion may tip over, and the bits of a float may be off by a little.
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => {
            let [a, b] = bits.map(|bits| scalar.number(bits).to_f64());
            scale.is_some() && (a - b).abs() <= (a.abs() * 1e-5).max(1.0)
        }
    };
    is_near.then_some(Class::FloatPrecision)
}

impl Step<'_> {
    /// The steps that opened the switches around it, innermost first.
    fn switches(self) -> impl Iterator<Item = Self> {
        let constructs = &self.maps().constructs;
        let is_switch = move |kind| match kind {
            RegionKind::Choice(id) => constructs[id].kind == ConstructKind::Switch,
            _ => false,
        };
        let regions = self.regions().filter(move |region| is_switch(region.kind));
        regions.map(move |region| self.wave.at(region.start))
    }

    /// The outermost switch around it that may part a lane from some others. Lanes with one selector
    /// value stay together, however a device groups the rest.
    fn switch_that_parts(self, lane: Lane, others: LaneMask) -> Option<Self> {
        let parts = |switch: &Self| {
            let selectors = switch.field(Role::Value);
            let selector = |lane| selectors.first().and_then(|row| row.cell(lane).bits());
            selector(lane).is_some_and(|own| others.lanes().all(|it| selector(it) != Some(own)))
        };
        self.switches().filter(parts).last()
    }

    /// The size of the largest float that this event's value is computed from, if there is any.
    fn float_sources(self, lane: Lane) -> Option<f64> {
        let site = self.site();
        let sources =
            self.sources_of(&site.feeds, lane).chain(self.sources_of(&site.index_feeds, lane));
        let rows = sources
            .flat_map(|source| [Role::Value, Role::Result].map(|role| source.field(role)))
            .flatten();
        let floats = rows.filter(|row| matches!(row.scalar, Scalar::Float(_)));
        floats
            .filter_map(|row| Some(row.scalar.number(row.cell(lane).bits()?).to_f64().abs()))
            .reduce(f64::max)
    }
}

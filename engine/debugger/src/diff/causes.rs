//! Says what a difference goes back to. A value that differs is marked with its cause, and the marks
//! travel as values do: along the data flow within a thread, through wave ops, and through memory.

use std::collections::HashMap;

use spirv::Op;
use trace_format::{
    AllocationId, Code, ConstructKind, Finding, ImageOp, Lane, LaneMask, MatrixOp, Role, Scalar,
    Severity, Site, SiteKind, WaveOp,
};
use wavedbg_findings::{
    DATA_RACE, DIVERGENT_BARRIER, DIVERGENT_MATRIX, INVALID_PARTITION, MISALIGNED_ADDRESS,
    NON_UNIFORM_OPERAND, OUT_OF_BOUNDS,
};

use super::{Cause, Class};
use crate::index::RegionKind;
use crate::memory::Address;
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
    /// The events of the current workgroup that differed, by wave and step, with their lanes.
    marks: HashMap<(u32, usize), Vec<(LaneMask, Cause)>>,
    /// Its threads that ran code in one trace that they did not run in the other.
    strays: HashMap<u32, Cause>,
    /// Memories to which a store differed.
    pub stored: HashMap<AllocationId, Cause>,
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
            (a.size, &a.undefined) != (b.size, &b.undefined)
                || a.contents.as_ref().zip(b.contents.as_ref()).is_some_and(|(a, b)| a != b)
        };
        let slices = |dispatch: &trace_format::Dispatch| {
            let views = dispatch.bindings.iter().flat_map(|binding| binding.views.clone());
            views
                .filter(|view| {
                    view.offset != 0 || view.len.is_some() || view.format.image().is_some()
                })
                .collect::<Vec<_>>()
        };
        let samplers = |dispatch: &trace_format::Dispatch| {
            dispatch
                .bindings
                .iter()
                .flat_map(|binding| binding.samplers.clone())
                .collect::<Vec<_>>()
        };
        let state = |dispatch: &trace_format::Dispatch| {
            dispatch.draw.clone().map(|draw| trace_format::Draw { vertex: None, ..draw })
        };
        let modules = |dispatch: &trace_format::Dispatch| {
            let vertex = dispatch.draw.as_ref().and_then(|draw| draw.vertex.as_ref());
            [
                dispatch.module.clone(),
                vertex.map(|vertex| vertex.module.clone()).unwrap_or_default(),
            ]
        };
        let mut pairs = modules(ours).into_iter().zip(modules(theirs));
        let modules_differ = pairs.any(|(a, b)| !essence(&a).eq(essence(&b)));
        let inputs_differ = (ours.groups, &ours.push_constants, &ours.specialization)
            != (theirs.groups, &theirs.push_constants, &theirs.specialization)
            || ours.buffers.values().iter().zip(theirs.buffers.values()).any(contents_differ)
            || slices(ours) != slices(theirs)
            || samplers(ours) != samplers(theirs)
            || state(ours) != state(theirs);
        let has = |class| excuse([a, b], class).is_some();
        let sizes_differ = a.trace.options.wave_size != b.trace.options.wave_size;
        let fallback = match () {
            () if !same_code => Class::Program,
            () if sizes_differ => Class::WaveSize,
            () if modules_differ => Class::Program,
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
            given_differs: fallback == Class::WaveSize && (inputs_differ || modules_differ),
            maximal,
            sizes_differ,
            same_waves: true,
            marks,
            strays: HashMap::new(),
            stored,
            astray: None,
        }
    }

    pub fn begin_group(&mut self, same_waves: bool) {
        self.same_waves = same_waves;
        self.marks.clear();
        self.strays.clear();
        self.stored.retain(|allocation, _| matches!(allocation, AllocationId::Buffer(_)));
    }

    /// The cause of a difference in an event that this one's value or address comes from.
    fn of_sources(&self, step: Step, lane: Lane) -> Option<Cause> {
        step.source_events(lane).find_map(|source| {
            let marks = self.marks.get(&(source.wave.number, source.index))?;
            marks.iter().find(|(lanes, _)| lanes.contains(lane)).map(|(_, cause)| *cause)
        })
    }

    /// Notes that a step differs in a thread.
    pub fn differs(&mut self, step: Step, lane: Lane, cause: Cause) {
        let marks = self.marks.entry((step.wave.number, step.index)).or_default();
        match marks.iter_mut().find(|(_, known)| *known == cause) {
            Some((lanes, _)) => *lanes |= LaneMask::single(lane),
            None => marks.push((LaneMask::single(lane), cause)),
        }
        if matches!(
            step.site().kind,
            SiteKind::Store | SiteKind::Atomic(_) | SiteKind::Image(ImageOp::Write)
        ) && let Some(address) = step.address(lane)
        {
            self.stored.entry(address.allocation).or_insert(cause);
        }
    }

    /// A thread ran code in one trace that it did not run in the other.
    pub fn went_astray(&mut self, step: Step, lane: Lane, cause: Cause) {
        self.strays.extend(step.wave.thread(lane).map(|thread| (thread, cause)));
        self.astray = self.astray.or(Some(cause));
    }

    fn is_astray(&self, step: Step, lanes: LaneMask) -> Option<Cause> {
        lanes.lanes().find_map(|lane| self.strays.get(&step.wave.thread(lane)?).copied())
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
            // A quad is the same in any wave, but what its helpers hold is not compared.
            _ if is_op_result && step.is_among_pixels() => {
                let beside = (step.helpers() & step.quad(lane) != LaneMask::EMPTY)
                    .then(|| here(Class::Helpers));
                self.is_astray(step, step.quad(lane))
                    .or_else(|| rounding(mismatch).map(here))
                    .or(beside)
            }
            _ if is_op_result && (self.sizes_differ || !self.same_waves) => {
                Some(here(Class::WaveSize))
            }
            _ if is_op_result && !step.helpers().is_empty() => Some(here(Class::Helpers)),
            _ if is_op_result => self.is_astray(step, step.mask()),
            (SiteKind::Clock, _) => Some(here(Class::Clock)),
            (
                SiteKind::Matrix(MatrixOp::GetElement | MatrixOp::SetElement | MatrixOp::Length),
                _,
            ) => Some(here(Class::MatrixLayout)),
            (SiteKind::Write(_), Role::Value) if step.field_columns(Role::Selector).is_some() => {
                Some(here(Class::MatrixLayout))
            }
            (SiteKind::Atomic(_), Role::Result | Role::Stored) => Some(here(Class::AtomicsOrder)),
            (SiteKind::Load, Role::Value) => {
                step.address(lane).and_then(|address| self.of_memory(step, address))
            }
            (SiteKind::Image(op), Role::Result) if known.is_none() => match step.address(lane) {
                None if *op == ImageOp::Read => Some(here(Class::Undefined)),
                // Another view of its image may be writable, and that alone explains nothing.
                _ if self.fallback != Class::Inputs && rounding(mismatch).is_some() => None,
                address => address.and_then(|address| self.of_memory(step, address)),
            },
            _ => self.of_sources(step, lane),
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
        let shared = matches!(address.allocation, AllocationId::Shared(_));
        if !shared && !recording.is_writable(address.allocation) {
            return None;
        }
        let store = load.wave.end()?.last_store(address).and_then(|place| recording.step(place));
        let by_atomic = store.is_some_and(|store| matches!(store.site().kind, SiteKind::Atomic(_)));
        let polls = load.iteration().is_some()
            && store.is_some_and(|store| store.wave.number != load.wave.number)
            && has_atomics(recording);
        let from_other_group = !shared
            && recording.trace.dispatch.groups != [1; 3]
            && load.last_store(address).is_none();
        let own = match () {
            () if shared && store.is_none() && !recording.is_zeroed(address.allocation) => {
                Some(Class::Undefined)
            }
            () if self.fallback == Class::Inputs => None,
            () if by_atomic => Some(Class::AtomicsOrder),
            () if polls || (from_other_group && has_atomics(recording)) => Some(Class::Polling),
            () => None,
        };
        self.stored.get(&address.allocation).copied().or(own.map(here)).or(self.astray)
    }
}

/// The first finding that lets any value differ, as a difference of this class, and its trace.
pub fn excuse(traces: [&Recording; 2], class: Class) -> Option<(&Recording, &Finding)> {
    let codes: &[Code] = match class {
        Class::Race => &[DATA_RACE, DIVERGENT_BARRIER],
        Class::Undefined => &[
            OUT_OF_BOUNDS,
            MISALIGNED_ADDRESS,
            DIVERGENT_MATRIX,
            INVALID_PARTITION,
            NON_UNIFORM_OPERAND,
        ],
        _ => &[],
    };
    // A store past the edge of an image is no error, and is dropped on every device.
    let is_excuse = |it: &&Finding| {
        codes.contains(&it.code) && (it.code != OUT_OF_BOUNDS || it.severity == Severity::Error)
    };
    traces
        .into_iter()
        .find_map(|each| Some((each, each.trace.execution.findings.iter().find(is_excuse)?)))
}

fn has_atomics(recording: &Recording) -> bool {
    recording.maps().sites.values().iter().any(|site| matches!(site.kind, SiteKind::Atomic(_)))
}

/// The relative error that rounding explains in a float; none for any other scalar.
pub fn tolerance(scalar: Scalar) -> Option<f64> {
    Some(match scalar {
        Scalar::Float(16) => 2e-2,
        Scalar::Float(32) => 1e-3,
        Scalar::Float(_) => 1e-6,
        Scalar::Minifloat(kind) => 2.0 / f64::from(1 << kind.fraction_bits()),
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) | Scalar::Address(_) => return None,
    })
}

/// Whether two floats are as close as rounding explains, for operands of size `scale`.
pub fn is_close(scalar: Scalar, bits: [u64; 2], scale: f64) -> bool {
    let Some(tolerance) = tolerance(scalar) else { return false };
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
    if let SiteKind::Matrix(op @ (MatrixOp::MultiplyAdd(_) | MatrixOp::Reduce)) = step.site().kind {
        // A sum may cancel, so its error goes by the largest element and not by its own size.
        let elements = step.field(Role::Result);
        let sizes = elements
            .iter()
            .filter_map(|row| Some(scalar.number(row.cell(lane).bits()?).to_f64().abs()));
        let class = if op == MatrixOp::Reduce { Class::FloatOrder } else { Class::MatrixRounding };
        let scale = sizes.filter(|size| size.is_finite()).fold(0.0, f64::max);
        return is_close(scalar, bits, scale).then_some(class);
    }
    if let (SiteKind::Image(_), Role::Result) = (&step.site().kind, role) {
        return step.is_within_precision(lane, scalar, bits).then_some(Class::Filtering);
    }
    let scale = step.float_sources(lane);
    let is_near = match scalar {
        // Sine and cosine are only accurate to an absolute error.
        Scalar::Address(_) => false,
        Scalar::Float(_) | Scalar::Minifloat(_) => {
            is_close(scalar, bits, scale.unwrap_or(0.0).max(1.0))
        }
        // A comparison or a conversion may tip over, and the bits of a float may be off by a little.
        Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => {
            let [a, b] = bits.map(|bits| scalar.number(bits).to_f64());
            scale.is_some() && (a - b).abs() <= (a.abs() * 1e-5).max(1.0)
        }
    };
    if !(step.wave.recording.has_pixels() && scalar.is_float()) {
        return is_near.then_some(Class::FloatPrecision);
    }
    // A vertex lies within 1/256 of a pixel, and a narrow triangle makes more of that.
    let [a, b] = bits.map(|bits| scalar.number(bits).to_f64());
    let is_input = scale.is_none();
    match () {
        () if is_near && !is_input => Some(Class::FloatPrecision),
        () if is_near || (a - b).abs() <= step.spread(lane, role) / 16.0 => {
            Some(Class::Interpolation)
        }
        () => step.may_differentiate().then_some(Class::Derivative),
    }
}

impl Step<'_> {
    fn quad(self, lane: Lane) -> LaneMask {
        self.wave.present() & LaneMask(0xf << (lane.0 & !3))
    }

    /// Whether it is an op within the quads of a fragment shader.
    fn is_among_pixels(self) -> bool {
        self.wave.recording.has_pixels()
            && self.wave_op().is_some_and(|op| op.family() == crate::Family::Quad)
    }

    /// The most that a scalar of a field differs between the lanes of a quad.
    fn spread(self, lane: Lane, role: Role) -> f64 {
        let spread = |row: crate::Row| {
            let own = self.quad(lane).lanes().filter_map(|it| row.cell(it).bits());
            let numbers: Vec<_> = own.map(|bits| row.scalar.number(bits).to_f64()).collect();
            let end = |pick| numbers.iter().copied().reduce(pick).unwrap_or(0.0);
            end(f64::max as fn(f64, f64) -> f64) - end(f64::min)
        };
        self.field(role).into_iter().map(spread).fold(0.0, f64::max)
    }

    /// Whether its statement takes a derivative, which has no event of its own.
    fn may_differentiate(self) -> bool {
        const HEADER_WORDS: usize = 5;
        let (words, own) = (&self.wave.recording.trace.dispatch.module, self.instructions());
        let next = |at: &usize| Some(at + (words.get(*at)? >> 16).max(1) as usize);
        let starts = std::iter::successors(Some(HEADER_WORDS), next).take(own.end).skip(own.start);
        let derivatives = Op::DPdx as u32..=Op::FwidthCoarse as u32;
        starts.filter_map(|at| words.get(at)).any(|word| derivatives.contains(&(word & 0xffff)))
    }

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
        let sources = self.source_events(lane);
        let rows = sources
            .flat_map(|source| [Role::Value, Role::Result].map(|role| source.field(role)))
            .flatten();
        let floats = rows.filter(|row| row.scalar.is_float());
        floats
            .filter_map(|row| Some(row.scalar.number(row.cell(lane).bits()?).to_f64().abs()))
            .reduce(f64::max)
    }
}

/// The instructions of a module, without its lines and what it says of its source. Two releases may
/// write those differently.
fn essence(module: &[u32]) -> impl Iterator<Item = &[u32]> {
    use spirv::Op::{Line, ModuleProcessed, NoLine, Source, SourceContinued, SourceExtension};
    const HEADER_WORDS: usize = 5;
    let mut rest = module.get(HEADER_WORDS..).unwrap_or_default();
    let instructions = std::iter::from_fn(move || {
        let len = (*rest.first()? as usize >> 16).clamp(1, rest.len());
        rest.split_off(..len)
    });
    let remarks = [Line, NoLine, Source, SourceContinued, SourceExtension, ModuleProcessed];
    instructions.filter(move |words| remarks.iter().all(|&op| op as u16 != words[0] as u16))
}

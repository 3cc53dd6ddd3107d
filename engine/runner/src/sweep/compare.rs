//! Whether two runs have the same outputs, apart from what any two runs on one device may differ in:
//! the rounding of floats, and the order of atomics.

use std::sync::Arc;

use trace_format::{
    BufferId, Ending, Execution, Output, Role, Scalar, SiteKind, Table, Trace, Verdict, WaveOp,
};
use wavedbg_frontend::View;

use super::{Run, SizeRuns};

/// The writable buffers after a run.
#[derive(Debug)]
pub struct Outputs(Table<BufferId, Option<Output>>);

impl Outputs {
    /// Those of a run, which from now on shares each buffer that is the same as one in `seen`.
    pub fn share(execution: &mut Execution, seen: &mut Vec<Arc<Vec<u8>>>) -> Self {
        let share = |output: &Option<Output>| {
            let mut output = output.clone()?;
            let own = output.contents.as_mut()?;
            match seen.iter().find(|known| *known == own) {
                Some(known) => *own = known.clone(),
                None => seen.push(own.clone()),
            }
            Some(output)
        };
        execution.outputs = execution.outputs.values().iter().map(share).collect();
        Self(execution.outputs.clone())
    }

    fn get(&self, buffer: BufferId) -> Option<&Output> {
        self.0.get(buffer)?.as_ref()
    }
}

/// The first output in which two runs differ.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub buffer: BufferId,
    pub offset: u32,
    pub scalar: Scalar,
    /// The bits in each run; none where the value is undefined.
    pub values: [Option<u64>; 2],
}

/// What the order of the threads does to a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stability {
    Fixed,
    /// It holds the same values in another order, as a list does that threads append to.
    Permuted,
    Changed,
}

/// A run, by the position of its size and its own position there.
pub type RunId = (usize, usize);

pub struct Comparer {
    floats: Floats,
    /// For each size and buffer; empty if the shader has no atomics whose order could show.
    stability: Vec<Table<BufferId, Stability>>,
}

impl Comparer {
    pub fn new(sizes: &[SizeRuns], tolerance: Option<f64>) -> Self {
        let floats = Floats::new(&sizes[0], tolerance);
        let stability = |size: &SizeRuns| {
            let own = &size.runs[0];
            let reordered = |run: &&Run| {
                run.schedule.order != own.schedule.order && run.ending == Ending::Finished
            };
            let other = size.runs.iter().find(reordered).unwrap_or(own);
            let buffers = size.report.views.iter().map(|(buffer, view)| {
                match Pair::new([own, other], buffer, view, &floats) {
                    Some(pair) if pair.first_difference().is_some() => match pair.is_permuted() {
                        true => Stability::Permuted,
                        false => Stability::Changed,
                    },
                    _ => Stability::Fixed,
                }
            });
            buffers.collect()
        };
        let is_ordered = sizes.iter().any(|size| size.report.atomic_order_matters);
        let stability = sizes.iter().filter(|_| is_ordered).map(stability).collect();
        Self { floats, stability }
    }

    /// What is left out of the comparison.
    pub fn notices(&self, sizes: &[SizeRuns]) -> Vec<String> {
        let mut notices = Vec::new();
        for (buffer, facts) in sizes[0].report.trace.dispatch.buffers.iter() {
            let name = &facts.name;
            let is_scratch = |size: usize| {
                let runs = [(size - 1, 0), (size, 0)];
                is_vouched_for(sizes, runs, buffer) && self.differ(sizes, runs, buffer).is_some()
            };
            let stability = self.stability.iter().filter_map(|table| table.get(buffer)).max();
            notices.push(match stability {
                Some(Stability::Changed) => {
                    format!("`{name}` depends on the order of atomics, so it is not compared")
                }
                Some(Stability::Permuted) => format!(
                    "`{name}` is filled in the order of atomics, so its values may stand in any order"
                ),
                _ if (1..sizes.len()).any(is_scratch) => format!(
                    "`{name}` changes with the wave size, which is taken as meant, since the expectations hold"
                ),
                _ => continue,
            });
        }
        notices
    }

    /// Gives the runs that agree one number.
    pub fn classify(&self, sizes: &mut [SizeRuns]) {
        let mut all: Vec<RunId> = (sizes.iter().enumerate())
            .flat_map(|(size, runs)| (0..runs.runs.len()).map(move |run| (size, run)))
            .collect();
        all.sort_by_key(|&(_, run)| run > 0);
        let mut firsts: Vec<RunId> = Vec::new();
        for (size, run) in all {
            if sizes[size].runs[run].ending != Ending::Finished {
                continue;
            }
            let agrees = |other: &RunId| self.difference(sizes, [*other, (size, run)]).is_none();
            let as_own = sizes[size].runs[0].class.filter(|_| agrees(&(size, 0)));
            let is_other = |class: usize| sizes[size].runs[0].class != Some(class);
            let known = || (0..firsts.len()).find(|&c| is_other(c) && agrees(&firsts[c]));
            let class = as_own.or_else(known).unwrap_or_else(|| {
                firsts.push((size, run));
                firsts.len() - 1
            });
            sizes[size].runs[run].class = Some(class);
        }
    }

    /// The first difference that counts. One in a buffer whose order is fixed says most.
    pub fn difference(&self, sizes: &[SizeRuns], runs: [RunId; 2]) -> Option<Difference> {
        let buffers = sizes[runs[0].0].report.views.iter().map(|(buffer, _)| buffer);
        let mut buffers: Vec<_> = buffers.filter(|&id| !is_vouched_for(sizes, runs, id)).collect();
        buffers.sort_by_key(|&buffer| self.stabilities(runs, buffer).into_iter().max());
        buffers.into_iter().find_map(|buffer| self.differ(sizes, runs, buffer))
    }

    fn stabilities(&self, runs: [RunId; 2], buffer: BufferId) -> [Option<Stability>; 2] {
        runs.map(|(size, _)| self.stability.get(size)?.get(buffer).copied())
    }

    fn differ(&self, sizes: &[SizeRuns], runs: [RunId; 2], buffer: BufferId) -> Option<Difference> {
        let view = sizes[runs[0].0].report.views.get(buffer)?;
        let both = runs.map(|(size, run)| &sizes[size].runs[run]);
        let pair = Pair::new(both, buffer, view, &self.floats)?;
        let difference = pair.first_difference()?;
        // A size with a single wave may show no sign of an order that the others depend on.
        let mut anywhere = self.stability.iter().filter_map(|table| table.get(buffer));
        let is_unstable = anywhere.any(|stability| *stability == Stability::Changed)
            && !self.stabilities(runs, buffer).contains(&Some(Stability::Permuted));
        let is_excused = !self.stability.is_empty() && (is_unstable || pair.is_permuted());
        (!is_excused).then_some(difference)
    }
}

/// Whether the expectations of two sizes both hold, and either leave a buffer out, as scratch
/// space, or themselves differ about it.
fn is_vouched_for(sizes: &[SizeRuns], runs: [RunId; 2], buffer: BufferId) -> bool {
    let judgements = runs.map(|(size, _)| &sizes[size].report.trace.judgement);
    let [a, b] = judgements.map(|judgement| {
        let expected = judgement.expected.iter().find(|expected| expected.buffer == buffer);
        expected.map(|expected| &expected.contents)
    });
    runs[0].0 != runs[1].0
        && judgements.iter().all(|j| j.verdict == Verdict::Pass && !j.expected.is_empty())
        && (a.is_none() || a != b)
}

/// When two floats are the same but for rounding.
struct Floats {
    given: Option<f64>,
    /// The width of the narrowest float that a wave op takes, if any does.
    exchanged: Option<u8>,
    /// The usual magnitude of an input.
    input_scale: f64,
}

impl Floats {
    fn new(size: &SizeRuns, given: Option<f64>) -> Self {
        let Trace { maps, dispatch, .. } = &size.report.trace;
        let is_op = |site: &&trace_format::Site| matches!(site.kind, SiteKind::WaveOp { op, .. } if op != WaveOp::Match);
        let fields = maps.sites.values().iter().filter(is_op).flat_map(|site| &site.fields);
        let leaves = fields.filter(|f| f.role == Role::Value).flat_map(|f| maps.types.leaves(f.ty));
        let widths = leaves.filter_map(|leaf| match leaf.scalar {
            Scalar::Float(width) => Some(width),
            Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => None,
        });
        let scales = dispatch.buffers.iter().filter_map(|(buffer, facts)| {
            usual_magnitude(&size.report.views[buffer], facts.contents.as_ref()?)
        });
        let input_scale = scales.reduce(f64::min).unwrap_or(0.0);
        Self { given, exchanged: widths.min(), input_scale }
    }

    /// `scale` is the usual magnitude of their buffer: a sum that nearly cancels keeps the error of
    /// its terms.
    fn are_close(&self, scalar: Scalar, bits: [u64; 2], scale: f64) -> bool {
        let as_float = bits.map(|bits| f64::from(f32::from_bits(bits as u32)));
        let (width, [a, b]) = match scalar {
            Scalar::Float(width) => (width, bits.map(|bits| scalar.number(bits).to_f64())),
            // A byte address buffer holds floats as words.
            Scalar::Uint(32)
                if self.exchanged.is_some()
                    && as_float.iter().all(|value| (1e-9..1e9).contains(&value.abs())) =>
            {
                (32, as_float)
            }
            Scalar::Bool | Scalar::Int(_) | Scalar::Uint(_) => return false,
        };
        let (default, exact_below) = match width.min(self.exchanged.unwrap_or(width)) {
            16 => (2e-2, 64.0),
            32 => (1e-4, 65_536.0),
            _ => (1e-11, 1e12),
        };
        // Two small whole numbers differ by a real mistake.
        let is_whole = |value: f64| value.fract() == 0.0 && value.abs() < exact_below;
        let tolerance =
            self.given.unwrap_or(if is_whole(a) && is_whole(b) { 0.0 } else { default });
        let larger = a.abs().max(b.abs());
        let is_noise = larger <= tolerance * self.input_scale;
        a == b
            || (a.is_nan() && b.is_nan())
            || ((a - b).is_finite() && ((a - b).abs() <= tolerance * larger.max(scale) || is_noise))
    }
}

/// The median magnitude of the first floats that are not zero.
fn usual_magnitude(view: &View, bytes: &[u8]) -> Option<f64> {
    let scalars = view.scalars(bytes.len() as u64).take(1 << 16);
    let floats = scalars.filter(|(_, scalar)| matches!(scalar, Scalar::Float(_)));
    let values = floats.filter_map(|(at, ty)| Some(ty.number(ty.read(bytes, at)?).to_f64().abs()));
    let mut values: Vec<f64> = values.filter(|value| value.is_normal()).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

/// One buffer in two runs, as far as both have it.
struct Pair<'a> {
    buffer: BufferId,
    outputs: [&'a Output; 2],
    bytes: [&'a [u8]; 2],
    view: &'a View,
    floats: &'a Floats,
    scale: f64,
}

impl<'a> Pair<'a> {
    /// None if there is nothing to tell apart.
    fn new(
        runs: [&'a Run; 2],
        buffer: BufferId,
        view: &'a View,
        floats: &'a Floats,
    ) -> Option<Self> {
        let outputs = [runs[0].outputs.get(buffer)?, runs[1].outputs.get(buffer)?];
        let (a, b) = (outputs[0].contents.as_ref()?, outputs[1].contents.as_ref()?);
        if Arc::ptr_eq(a, b) && outputs[0].undefined == outputs[1].undefined {
            return None;
        }
        let bytes = [a, b].map(|bytes| &bytes[..a.len().min(b.len())]);
        let scale = usual_magnitude(view, bytes[0]).unwrap_or(0.0);
        Some(Self { buffer, outputs, bytes, view, floats, scale })
    }

    fn cells(&self, side: usize) -> impl Iterator<Item = (u32, Scalar, Option<u64>)> {
        self.view.scalars(self.bytes[side].len() as u64).map(move |(offset, scalar)| {
            let start = offset as u32;
            let is_defined = !self.outputs[side].is_undefined(start..start + scalar.bytes());
            (start, scalar, scalar.read(self.bytes[side], offset).filter(|_| is_defined))
        })
    }

    fn agree(&self, scalar: Scalar, values: [Option<u64>; 2]) -> bool {
        match values {
            [Some(a), Some(b)] => a == b || self.floats.are_close(scalar, [a, b], self.scale),
            [a, b] => a == b,
        }
    }

    fn first_difference(&self) -> Option<Difference> {
        self.cells(0).zip(self.cells(1)).find_map(|((offset, scalar, a), (_, _, b))| {
            let difference = Difference { buffer: self.buffer, offset, scalar, values: [a, b] };
            (!self.agree(scalar, [a, b])).then_some(difference)
        })
    }

    fn is_permuted(&self) -> bool {
        let [a, b] = [0, 1].map(|side| {
            let mut cells: Vec<_> = self.cells(side).map(|(_, ty, bits)| (ty, bits)).collect();
            cells.sort_unstable_by_key(|&(scalar, bits)| {
                (matches!(scalar, Scalar::Float(_)), scalar.bits(), bits)
            });
            cells
        });
        a.into_iter().zip(b).all(|((scalar, a), (_, b))| self.agree(scalar, [a, b]))
    }
}

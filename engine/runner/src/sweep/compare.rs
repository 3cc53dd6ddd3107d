//! Whether two runs have the same outputs, apart from what any two runs on one device may differ in:
//! the rounding of floats, and the order of atomics.

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_format::{BufferId, Ending, Output, Role, Scalar, SiteKind, Verdict, WaveOp};
use wavedbg_frontend::{Snapshot, Tolerance, Value};

use super::{Run, SizeRuns};

/// The first output in which two runs differ.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    /// The buffer's number in the job.
    pub resource: usize,
    /// The last dispatch that may have written it.
    pub dispatch: usize,
    /// Its id in that dispatch.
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
    stability: Vec<BTreeMap<usize, Stability>>,
}

impl Comparer {
    pub fn new(sizes: &[SizeRuns], tolerance: Tolerance) -> Self {
        let floats = Floats::new(&sizes[0], tolerance);
        let stability = |size: &SizeRuns| {
            let own = &size.runs[0];
            let reordered = |run: &&Run| {
                run.schedule.order != own.schedule.order && run.ending == Ending::Finished
            };
            let other = size.runs.iter().find(reordered).unwrap_or(own);
            let buffers = own.outputs.keys().map(|&resource| {
                let stability = match Pair::of_runs([own, other], resource, &floats) {
                    Some(pair) if pair.first_difference().is_some() => match pair.is_permuted() {
                        true => Stability::Permuted,
                        false => Stability::Changed,
                    },
                    _ => Stability::Fixed,
                };
                (resource, stability)
            });
            buffers.collect()
        };
        let is_ordered = sizes
            .iter()
            .flat_map(|size| &size.report.dispatches)
            .any(|ran| ran.atomic_order_matters);
        let stability = sizes.iter().filter(|_| is_ordered).map(stability).collect();
        Self { floats, stability }
    }

    /// What is left out of the comparison.
    pub fn notices(&self, sizes: &[SizeRuns]) -> Vec<String> {
        let mut notices = Vec::new();
        for (&buffer, Snapshot { name, .. }) in &sizes[0].report.outputs {
            let is_scratch = |size: usize| {
                let runs = [(size - 1, 0), (size, 0)];
                is_vouched_for(sizes, runs, buffer) && self.differ(sizes, runs, buffer).is_some()
            };
            let stability = self.stability.iter().filter_map(|table| table.get(&buffer)).max();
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

    /// The first difference that counts. One in a buffer whose order is fixed says most, and then one
    /// in a buffer of which something is expected.
    pub fn difference(&self, sizes: &[SizeRuns], runs: [RunId; 2]) -> Option<Difference> {
        let report = &sizes[runs[0].0].report;
        let buffers = report.outputs.keys().copied();
        let mut buffers: Vec<_> = buffers.filter(|&id| !is_vouched_for(sizes, runs, id)).collect();
        buffers.sort_by_key(|&buffer| {
            (
                self.stabilities(runs, buffer).into_iter().max(),
                report.expected(&report.outputs[&buffer]).is_none(),
            )
        });
        buffers.into_iter().find_map(|buffer| self.differ(sizes, runs, buffer))
    }

    /// The first difference of one buffer between two dispatches, other than the order of atomics.
    pub fn between(&self, resource: usize, snapshots: [&Snapshot; 2]) -> Option<Difference> {
        let pair = Pair::new(snapshots, resource, &self.floats)?;
        pair.first_difference().filter(|_| self.stability.is_empty() || !pair.is_permuted())
    }

    fn stabilities(&self, runs: [RunId; 2], buffer: usize) -> [Option<Stability>; 2] {
        runs.map(|(size, _)| self.stability.get(size)?.get(&buffer).copied())
    }

    fn differ(&self, sizes: &[SizeRuns], runs: [RunId; 2], buffer: usize) -> Option<Difference> {
        let both = runs.map(|(size, run)| &sizes[size].runs[run]);
        let pair = Pair::of_runs(both, buffer, &self.floats)?;
        let difference = pair.first_difference()?;
        // A size with a single wave may show no sign of an order that the others depend on.
        let mut anywhere = self.stability.iter().filter_map(|table| table.get(&buffer));
        let is_unstable = anywhere.any(|stability| *stability == Stability::Changed)
            && !self.stabilities(runs, buffer).contains(&Some(Stability::Permuted));
        let is_excused = !self.stability.is_empty() && (is_unstable || pair.is_permuted());
        // No order excuses a value that meets its expectation at one size, and misses it at another.
        let reports = runs.map(|(size, _)| &sizes[size].report);
        let is_judged_apart = runs.iter().all(|(_, run)| *run == 0)
            && reports[0].verdict != reports[1].verdict
            && reports[0]
                .outputs
                .get(&buffer)
                .is_some_and(|output| reports[0].expected(output).is_some());
        (!is_excused || is_judged_apart).then_some(difference)
    }
}

/// Whether the expectations of two sizes both hold, and either leave a buffer out, as scratch
/// space, or themselves differ about it.
fn is_vouched_for(sizes: &[SizeRuns], runs: [RunId; 2], buffer: usize) -> bool {
    let reports = runs.map(|(size, _)| &sizes[size].report);
    let [a, b] = reports.map(|report| report.expected(report.outputs.get(&buffer)?));
    let names_buffers = |report: &crate::Report| {
        report.dispatches.iter().any(|ran| !ran.judgement.expected.is_empty())
    };
    runs[0].0 != runs[1].0
        && reports.iter().all(|report| report.verdict == Verdict::Pass && names_buffers(report))
        && (a.is_none() || a != b)
}

/// When two floats are the same but for rounding.
struct Floats {
    given: Tolerance,
    /// The width of the narrowest float that a wave op takes, if any does.
    exchanged: Option<u8>,
    /// The usual magnitude of an input.
    input_scale: f64,
}

impl Floats {
    fn new(size: &SizeRuns, given: Tolerance) -> Self {
        let is_op = |site: &&trace_format::Site| matches!(site.kind, SiteKind::WaveOp { op, .. } if op != WaveOp::Match);
        let leaves = size.report.dispatches.iter().map(crate::Ran::maps).flat_map(|maps| {
            let fields = maps.sites.values().iter().filter(is_op).flat_map(|site| &site.fields);
            fields.filter(|f| f.role == Role::Value).flat_map(|f| maps.types.leaves(f.ty))
        });
        let widths = leaves.filter_map(|leaf| match leaf.scalar {
            Scalar::Float(width) => Some(width),
            _ => None,
        });
        let input_scale = size.prepared.job.input_magnitude().unwrap_or(0.0);
        Self { given, exchanged: widths.min(), input_scale }
    }

    /// `scale` is the usual magnitude of their buffer: a sum that nearly cancels keeps the error of
    /// its terms.
    fn are_close(&self, scalar: Scalar, bits: [u64; 2], scale: f64) -> bool {
        let as_float = bits.map(|bits| f64::from(f32::from_bits(bits as u32)));
        let (width, [a, b]) = match scalar {
            Scalar::Float(width) => (width, bits.map(|bits| scalar.number(bits).to_f64())),
            Scalar::Minifloat(_) => (16, bits.map(|bits| scalar.number(bits).to_f64())),
            // A byte address buffer holds floats as words.
            Scalar::Uint(32)
                if self.exchanged.is_some()
                    && as_float.iter().all(|value| (1e-9..1e9).contains(&value.abs())) =>
            {
                (32, as_float)
            }
            _ => return false,
        };
        let (default, exact_below) = match width.min(self.exchanged.unwrap_or(width)) {
            16 => (2e-2, 64.0),
            32 => (1e-4, 65_536.0),
            _ => (1e-11, 1e12),
        };
        // Two small whole numbers differ by a real mistake.
        let is_whole = |value: f64| value.fract() == 0.0 && value.abs() < exact_below;
        let tolerance =
            self.given.relative.unwrap_or(if is_whole(a) && is_whole(b) { 0.0 } else { default });
        let larger = a.abs().max(b.abs());
        let is_noise = match self.given.absolute {
            Some(absolute) => (a - b).abs() <= absolute,
            None => (a - b).abs() <= tolerance * scale || larger <= tolerance * self.input_scale,
        };
        a == b
            || (a.is_nan() && b.is_nan())
            || ((a - b).is_finite() && ((a - b).abs() <= tolerance * larger || is_noise))
    }
}

/// One buffer in two runs, as far as both have it.
struct Pair<'a> {
    resource: usize,
    first: &'a Snapshot,
    outputs: [&'a Output; 2],
    bytes: [&'a [u8]; 2],
    floats: &'a Floats,
    scale: f64,
}

impl<'a> Pair<'a> {
    fn of_runs([a, b]: [&'a Run; 2], resource: usize, floats: &'a Floats) -> Option<Self> {
        Self::new([a.outputs.get(&resource)?, b.outputs.get(&resource)?], resource, floats)
    }

    /// None if there is nothing to tell apart.
    fn new(snapshots: [&'a Snapshot; 2], resource: usize, floats: &'a Floats) -> Option<Self> {
        let (first, outputs) = (snapshots[0], snapshots.map(|snapshot| &snapshot.output));
        let (a, b) = (outputs[0].contents.as_ref()?, outputs[1].contents.as_ref()?);
        if Arc::ptr_eq(a, b) && outputs[0].undefined == outputs[1].undefined {
            return None;
        }
        let bytes = [a, b].map(|bytes| &bytes[..a.len().min(b.len())]);
        let scale = first.view.usual_magnitude(bytes[0]).unwrap_or(0.0);
        Some(Self { resource, first, outputs, bytes, floats, scale })
    }

    /// Each value, with its bits unless it is undefined.
    fn cells(&self, side: usize) -> impl Iterator<Item = (Value, Option<u64>)> {
        self.first.view.values(self.bytes[side]).map(move |value| {
            let bits =
                Some(value.bits).filter(|_| !self.outputs[side].is_undefined(value.bytes.clone()));
            (value, bits)
        })
    }

    fn agree(&self, scalar: Scalar, values: [Option<u64>; 2]) -> bool {
        match values {
            [Some(a), Some(b)] => a == b || self.floats.are_close(scalar, [a, b], self.scale),
            [a, b] => a == b,
        }
    }

    fn first_difference(&self) -> Option<Difference> {
        self.cells(0).zip(self.cells(1)).find_map(|((own, a), (other, b))| {
            let (offset, scalar) = (own.offset, own.scalar);
            // The least rounding of a float can move a narrow channel to its next value.
            let is_next = self.floats.given == Tolerance::default()
                && a.and(b).is_some()
                && own.is_next_to(&other);
            let (resource, &Snapshot { dispatch, buffer, .. }) = (self.resource, self.first);
            let difference =
                Difference { resource, dispatch, buffer, offset, scalar, values: [a, b] };
            (!is_next && !self.agree(scalar, [a, b])).then_some(difference)
        })
    }

    fn is_permuted(&self) -> bool {
        let [a, b] = [0, 1].map(|side| {
            let mut cells: Vec<_> =
                self.cells(side).map(|(value, bits)| (value.scalar, bits)).collect();
            cells.sort_unstable_by_key(|&(scalar, bits)| (scalar.is_float(), scalar.bits(), bits));
            cells
        });
        a.into_iter().zip(b).all(|((scalar, a), (_, b))| self.agree(scalar, [a, b]))
    }
}

//! Lines up the events of one workgroup, thread by thread, and finds where they differ.

use std::collections::HashMap;

use trace_format::{Column, Lane, LaneMask, OUT_OF_BOUNDS, Role, SiteKind};

use super::causes::{Causes, Mismatch};
use super::{Cause, Caveat, Comparison, Difference};
use crate::cell::truncate;
use crate::index::RegionKind;
use crate::{Radix, Row, Step, WaveRef};

/// How far one thread has been compared.
struct Thread<'a> {
    /// Where it is in the second trace.
    wave: WaveRef<'a>,
    lane: Lane,
    /// Its next step there is this one or a later one.
    cursor: usize,
    /// In the first trace, it is not compared before this step: it went another way in each.
    resume: usize,
}

/// A step of the second trace, with the lanes that it shares with one of the first, as pairs.
struct Twin<'a> {
    step: Step<'a>,
    lanes: Vec<(Lane, Lane)>,
}

struct PairWalk<'a, 'b> {
    threads: HashMap<u32, Thread<'a>>,
    /// Whether each thread has the same wave and lane in both, so that masks can be compared.
    same_waves: bool,
    causes: &'b mut Causes,
    comparison: &'b mut Comparison,
}

pub fn compare_group(a: WaveRef, b: WaveRef, causes: &mut Causes, comparison: &mut Comparison) {
    let lanes = b.group_lanes().filter(|(wave, lane)| !wave.data().helpers.contains(*lane));
    let threads = lanes.filter_map(|(wave, lane)| {
        Some((wave.thread(lane)?, Thread { wave, lane, cursor: 0, resume: 0 }))
    });
    let layout = |wave: WaveRef| -> Vec<Vec<_>> {
        wave.siblings()
            .map(|wave| wave.present().lanes().map(|lane| (lane, wave.thread(lane))).collect())
            .collect()
    };
    let same_waves = layout(a) == layout(b);
    causes.begin_group(same_waves);
    let mut walk = PairWalk { threads: threads.collect(), same_waves, causes, comparison };
    // In the order of time, so that a store is compared before the loads that see it.
    let mut steps: Vec<_> = a
        .siblings()
        .flat_map(WaveRef::steps)
        .map(|s| (s.time(), s.wave.number, s.index as u32))
        .collect();
    steps.sort();
    for (_, wave, index) in steps {
        let step = a.sibling(wave).at(index);
        if walk.causes.same_code || step.is_shown() {
            walk.step(step);
        }
    }
    if a.group().cut || b.group().cut {
        walk.comparison.add_caveat(Caveat::CutRecording);
    }
}

impl<'a> PairWalk<'a, '_> {
    fn step(&mut self, step: Step) {
        let twins = self.twins(step);
        self.comparison.steps += usize::from(!twins.is_empty());
        let mut met = Vec::new();
        for twin in twins {
            if self.same_site(step, twin.step) {
                met.push(twin);
            } else {
                self.part(step, &twin);
            }
        }
        let mut wave_cause = None;
        let is_op = matches!(step.site().kind, SiteKind::WaveOp { .. });
        for twin in &met {
            if self.same_waves && !odd_lanes(step, twin.step).is_empty() && step.is_shown() {
                wave_cause = wave_cause.or(Some(self.masks_differ(step, twin)));
            }
        }
        let ours = step.wave.log.columns(step.index);
        let theirs: Vec<_> =
            met.iter().map(|twin| twin.step.wave.log.columns(twin.step.index)).collect();
        let mut differing: Vec<(Lane, Cause)> = Vec::new();
        // Operands come before results, so a result finds the cause of any lane's operand.
        for (role, ty, columns) in step.fields().filter(|(role, ..)| *role != Role::Detail) {
            let shared = wave_cause
                .or(differing.first().map(|(_, cause)| *cause))
                .filter(|_| is_op && role == Role::Result);
            for (twin, theirs) in met.iter().zip(&theirs) {
                let Some((_, their_columns)) = twin.step.field_columns(role) else { continue };
                let their_start =
                    if self.causes.same_code { columns.start } else { their_columns.start };
                let pairs = ours
                    .get(columns.clone())
                    .unwrap_or_default()
                    .iter()
                    .zip(theirs.get(their_start..).unwrap_or_default());
                let mut pairs: Vec<_> = (0..).zip(pairs).collect();
                if pairs.iter().any(|(_, (ours, theirs))| !(ours.recorded && theirs.recorded)) {
                    self.comparison.add_caveat(Caveat::ValuesNotRecorded);
                }
                pairs.retain(|(_, (ours, theirs))| {
                    ours.recorded
                        && theirs.recorded
                        && !(self.same_waves && ours.bits == theirs.bits)
                });
                let scalar = |index| step.program().leaf(&step.maps().types, ty, index).1;
                if !pairs.is_empty() && step.maps().types.holds_matrix(ty) {
                    // A matrix is the same in every lane, and its worst element speaks for it.
                    let (one, before) = (
                        Twin { step: twin.step, lanes: twin.lanes[..1].to_vec() },
                        differing.len(),
                    );
                    let gap = |&(index, (ours, theirs)): &(u64, (&Column, &Column))| {
                        gap(scalar(index), [ours, theirs], one.lanes[0])
                    };
                    if let Some((index, (ours, theirs))) =
                        pairs.into_iter().max_by(|a, b| gap(a).total_cmp(&gap(b)))
                    {
                        self.columns(
                            step,
                            &one,
                            (role, scalar(index), Some(index)),
                            [ours, theirs],
                            shared,
                            &mut differing,
                        );
                    }
                    let cause = differing.get(before).map(|&(_, cause)| cause);
                    differing
                        .extend(twin.lanes.iter().filter_map(|&(lane, _)| Some((lane, cause?))));
                    continue;
                }
                for (index, (ours, theirs)) in pairs {
                    self.columns(
                        step,
                        twin,
                        (role, scalar(index), None),
                        [ours, theirs],
                        shared,
                        &mut differing,
                    );
                }
            }
        }
        for twin in &met {
            for (lane, _) in &twin.lanes {
                let cause = differing.iter().find(|(own, _)| own == lane).map(|(_, cause)| *cause);
                cause.into_iter().for_each(|cause| self.causes.differs(step, *lane, cause));
                if let (Some(cause), SiteKind::Branch { .. } | SiteKind::Switch { .. }) =
                    (cause, &step.site().kind)
                {
                    self.skip_construct(step, twin.step, *lane, cause);
                }
            }
        }
    }

    /// Each active thread's next step in the second trace.
    fn twins(&mut self, step: Step) -> Vec<Twin<'a>> {
        let mut twins: Vec<Twin> = Vec::new();
        let is_to_target = step.is_to_target();
        for lane in (step.mask() & !step.helpers()).lanes() {
            let thread = step.wave.thread(lane).and_then(|thread| self.threads.get_mut(&thread));
            let Some(thread) = thread.filter(|thread| thread.resume <= step.index) else {
                continue;
            };
            // A device does not tell which pixels pass its tests, so only one trace may have a store.
            let after = |from| next_step(thread.wave, thread.lane, from, self.causes.same_code);
            let mut ahead = std::iter::successors(after(thread.cursor), |it| after(it.index + 1));
            let next = ahead.find(|it| it.site_id() == step.site_id() || !it.is_to_target());
            if is_to_target && next.is_some_and(|it| !it.is_to_target()) {
                continue;
            }
            let Some(next) = next else {
                thread.resume = usize::MAX;
                continue;
            };
            thread.cursor = next.index + 1;
            match twins.iter_mut().find(|twin| {
                (twin.step.wave.number, twin.step.index) == (next.wave.number, next.index)
            }) {
                Some(twin) => twin.lanes.push((lane, thread.lane)),
                None => twins.push(Twin { step: next, lanes: vec![(lane, thread.lane)] }),
            }
        }
        twins
    }

    fn same_site(&self, a: Step, b: Step) -> bool {
        match self.causes.same_code {
            true => a.site_id() == b.site_id(),
            false => {
                (a.kind_name(), a.source()) == (b.kind_name(), b.source())
                    || (a.kind_name(), a.location()) == (b.kind_name(), b.location())
            }
        }
    }

    fn report(
        &mut self,
        cause: Cause,
        (step, twin): (Step, &Twin),
        lanes: &[(Lane, Lane)],
        describe: impl FnOnce() -> (&'static str, String, [(String, serde_json::Value); 2]),
    ) {
        self.comparison.add(cause, |cause| {
            let (kind, subject, values) = describe();
            let places = Some([step.place(lanes[0].0), twin.step.place(lanes[0].1)]);
            let lanes = lanes.iter().map(|(lane, _)| *lane).collect();
            Difference { places, cause, location: step.location(), lanes, kind, subject, values }
        });
    }

    /// The threads are at different sites, though no condition was seen to differ.
    fn part(&mut self, step: Step, twin: &Twin) {
        let cause = self.causes.of_path(step, twin.lanes[0].0);
        self.report(cause, (step, twin), &twin.lanes, || {
            let value = |step: Step| format!("{} on {}", step.kind_name(), step.line_name());
            (
                "path",
                "what runs next".to_owned(),
                [step, twin.step].map(|step| (value(step), value(step).into())),
            )
        });
        for (lane, _) in &twin.lanes {
            self.causes.went_astray(step, *lane, cause);
            if let Some(thread) =
                step.wave.thread(*lane).and_then(|thread| self.threads.get_mut(&thread))
            {
                thread.resume = usize::MAX;
            }
        }
    }

    fn masks_differ(&mut self, step: Step, twin: &Twin) -> Cause {
        let odd = odd_lanes(step, twin.step);
        let cause = self.causes.of_masks(step, twin.step, odd);
        let lanes: Vec<_> = odd.lanes().map(|lane| (lane, lane)).collect();
        self.report(cause, (step, twin), &lanes, || {
            let value =
                |mask: LaneMask| (format!("{mask} ({})", mask.describe()), mask.to_string().into());
            ("mask", "the active mask".to_owned(), [value(step.mask()), value(twin.step.mask())])
        });
        cause
    }

    /// `only` is the position of the scalar, if it is to be told without the rest of its value.
    fn columns(
        &mut self,
        step: Step,
        twin: &Twin,
        (role, scalar, only): (Role, trace_format::Scalar, Option<u64>),
        [ours, theirs]: [&Column; 2],
        shared: Option<Cause>,
        differing: &mut Vec<(Lane, Cause)>,
    ) {
        let mut found: Vec<(Cause, (Lane, Lane))> = Vec::new();
        for &(a, b) in &twin.lanes {
            let bits = [ours.bits[a.index()], theirs.bits[b.index()]]
                .map(|bits| truncate(bits, scalar.bits()));
            let both_nan = bits.iter().all(|bits| scalar.number(*bits).to_f64().is_nan());
            let both_outside =
                role == Role::Offset && bits.iter().all(|bits| *bits >= OUT_OF_BOUNDS.into());
            if bits[0] != bits[1] && !both_nan && !both_outside {
                let undefined = ours.undefined.contains(a) || theirs.undefined.contains(b);
                let earlier =
                    differing.iter().find(|(lane, _)| *lane == a).map(|(_, cause)| *cause);
                let mismatch = Mismatch { step, lane: a, role, scalar, bits, undefined };
                // A different address explains what is read there, but not what is written.
                let earlier = earlier.filter(|_| match step.site().kind {
                    SiteKind::Store => false,
                    SiteKind::Image(_) => role != Role::Value,
                    _ => true,
                });
                found.push((self.causes.of_value(&mismatch, shared.or(earlier)), (a, b)));
            }
        }
        for (cause, _) in &found {
            let lanes: Vec<_> = found
                .iter()
                .filter(|(other, _)| other.class == cause.class)
                .map(|(_, lanes)| *lanes)
                .collect();
            let (a, b) = lanes[0];
            self.report(*cause, (step, twin), &lanes, || {
                let rows = |step: Step| match only.zip(step.field_columns(role)) {
                    Some((index, (ty, columns))) => vec![step.one_row(ty, columns.start, index)],
                    None => step.field(role),
                };
                let place = match only {
                    Some(_) => format!("at {}", rows(step)[0].path),
                    None => format!("in lane {a}"),
                };
                let value = |step: Step, lane| {
                    let rows = rows(step);
                    (
                        Row::tuple(&rows, lane, Radix::Natural),
                        crate::wording::json::in_lane(&rows, lane),
                    )
                };
                (
                    "value",
                    format!("{} {place}", subject(step, role, a)),
                    [value(step, a), value(twin.step, b)],
                )
            });
        }
        differing.extend(found.into_iter().map(|(cause, (lane, _))| (lane, cause)));
    }

    /// A thread takes another way in each trace. It is compared again from the end of the innermost
    /// construct after which it is at the same site in both.
    fn skip_construct(&mut self, a: Step, b: Step, lane: Lane, cause: Cause) {
        let Some(id) = a.wave.thread(lane) else { return };
        let their_lane = self.threads[&id].lane;
        let same_code = self.causes.same_code;
        let meeting = region_ends(a).zip(region_ends(b)).find_map(|(our_end, their_end)| {
            let ours = next_step(a.wave, lane, our_end, same_code)?;
            let theirs = next_step(b.wave, their_lane, their_end, same_code)?;
            self.same_site(ours, theirs).then_some((ours.index, theirs.index))
        });
        let (resume, cursor) = meeting.unwrap_or((usize::MAX, 0));
        self.threads
            .entry(id)
            .and_modify(|thread| (thread.resume, thread.cursor) = (resume, cursor));
        self.causes.went_astray(a, lane, cause);
    }
}

/// The lanes that only one of two steps has, helpers aside.
fn odd_lanes(a: Step, b: Step) -> LaneMask {
    let odd = LaneMask(a.mask().0 ^ b.mask().0);
    if odd.is_empty() || a.is_to_target() {
        LaneMask::EMPTY
    } else {
        odd & !(a.helpers() | b.helpers())
    }
}

/// How far apart two lanes' numbers are. An undefined one may be anything, so it counts least.
fn gap(scalar: trace_format::Scalar, [ours, theirs]: [&Column; 2], (a, b): (Lane, Lane)) -> f64 {
    let [x, y] = [ours.bits[a.index()], theirs.bits[b.index()]]
        .map(|bits| scalar.number(truncate(bits, scalar.bits())).to_f64());
    match (x - y).abs() {
        _ if x.is_nan() && y.is_nan() => -2.0,
        _ if ours.undefined.contains(a) || theirs.undefined.contains(b) => -1.0,
        distance if distance.is_finite() => distance,
        _ => 0.0,
    }
}

/// The ends of the construct that a branch opens, and of those around it. Iterations are left out, since
/// the two traces may have a different number of them.
fn region_ends(branch: Step<'_>) -> impl Iterator<Item = usize> {
    let regions = branch.wave.index().opened_by(branch.index).into_iter().chain(branch.regions());
    regions
        .filter(|region| !matches!(region.kind, RegionKind::Iteration(..)))
        .map(|region| region.end as usize)
}

fn next_step(wave: WaveRef<'_>, lane: Lane, from: usize, hidden_too: bool) -> Option<Step<'_>> {
    let mut steps = (from..wave.step_count()).map(|index| Step { wave, index });
    steps.find(|step| step.mask().contains(lane) && (hidden_too || step.is_shown()))
}

fn subject(step: Step, role: Role, lane: Lane) -> String {
    match (&step.site().kind, role) {
        (_, Role::Memory | Role::Element | Role::Offset) => {
            format!("the offset of {}", step.target(lane))
        }
        (SiteKind::Image(_), Role::Result) => format!("the value read from {}", step.target(lane)),
        (SiteKind::Image(_), Role::Value) => format!("the value stored to {}", step.target(lane)),
        (SiteKind::Image(_), _) => format!("an operand of the access to {}", step.target(lane)),
        (SiteKind::Write(_), _) => step.target(lane),
        (SiteKind::Load, _) => format!("the value loaded from {}", step.target(lane)),
        (SiteKind::Store, _) => format!("the value stored to {}", step.target(lane)),
        (SiteKind::Branch { .. } | SiteKind::Switch { .. }, _) => "the condition".to_owned(),
        (SiteKind::Atomic(name), Role::Result | Role::Stored) => {
            format!("the result of the atomic {name}")
        }
        (SiteKind::Atomic(name), _) => format!("an operand of the atomic {name}"),
        (SiteKind::Matrix(op), _) => {
            format!("the result of the {}", crate::wording::matrices::op_name(*op))
        }
        (SiteKind::WaveOp { name, .. }, Role::Result) => format!("the result of {name}"),
        (SiteKind::WaveOp { name, .. }, _) => format!("an operand of {name}"),
        _ => format!("the value of the {}", step.kind_name()),
    }
}

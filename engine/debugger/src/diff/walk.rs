//! Lines up the events of one workgroup, thread by thread, and finds where they differ.

use std::collections::HashMap;

use trace_format::{Column, Lane, LaneMask, OUT_OF_BOUNDS, Role, SiteKind};

use super::causes::{Causes, Mismatch};
use super::{Cause, Comparison, Difference};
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

struct Walk<'a, 'b> {
    threads: HashMap<u32, Thread<'a>>,
    /// Whether each thread has the same wave and lane in both, so that masks can be compared.
    same_waves: bool,
    causes: &'b mut Causes,
    comparison: &'b mut Comparison,
}

pub fn compare_group(a: WaveRef, b: WaveRef, causes: &mut Causes, comparison: &mut Comparison) {
    let lanes = b.siblings().flat_map(|wave| wave.present().lanes().map(move |lane| (wave, lane)));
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
    let mut walk = Walk { threads: threads.collect(), same_waves, causes, comparison };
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
        walk.comparison.add_gap("a recording is cut, and is compared only as far as it goes");
    }
}

impl<'a> Walk<'a, '_> {
    fn step(&mut self, step: Step) {
        self.comparison.steps += 1;
        let twins = self.twins(step);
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
            if self.same_waves && twin.step.mask() != step.mask() && step.is_shown() {
                wave_cause = wave_cause.or(Some(self.masks_differ(step, twin)));
            }
        }
        let ours = step.wave.log.columns(step.index);
        let theirs: Vec<_> =
            met.iter().map(|twin| twin.step.wave.log.columns(twin.step.index)).collect();
        let mut differing: Vec<(Lane, Cause)> = Vec::new();
        // Operands come before results, so a result finds the cause of any lane's operand.
        for (role, ty, columns) in step.fields() {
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
                for (index, (ours, theirs)) in (0..).zip(pairs) {
                    if !(ours.recorded && theirs.recorded) {
                        self.comparison.add_gap(
                            "a device could not record some values, which are not compared",
                        );
                    } else if !(self.same_waves && ours.bits == theirs.bits) {
                        let scalar = step.program().leaf(&step.maps().types, ty, index).1;
                        self.columns(
                            step,
                            twin,
                            (role, scalar),
                            [ours, theirs],
                            shared,
                            &mut differing,
                        );
                    }
                }
            }
        }
        for twin in &met {
            for (lane, _) in &twin.lanes {
                let cause = differing.iter().find(|(own, _)| own == lane).map(|(_, cause)| *cause);
                self.causes.passed(step, *lane, cause);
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
        for lane in step.mask().lanes() {
            let thread = step.wave.thread(lane).and_then(|thread| self.threads.get_mut(&thread));
            let Some(thread) = thread.filter(|thread| thread.resume <= step.index) else {
                continue;
            };
            let Some(next) =
                next_step(thread.wave, thread.lane, thread.cursor, self.causes.same_code)
            else {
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
        describe: impl FnOnce() -> (&'static str, String, [(String, crate::Fact); 2]),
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
        let odd = LaneMask(step.mask().0 ^ twin.step.mask().0);
        let cause = self.causes.of_masks(step, twin.step, odd);
        let lanes: Vec<_> = odd.lanes().map(|lane| (lane, lane)).collect();
        self.report(cause, (step, twin), &lanes, || {
            let value = |mask: LaneMask| (format!("{mask} ({})", mask.describe()), mask.into());
            ("mask", "the active mask".to_owned(), [value(step.mask()), value(twin.step.mask())])
        });
        cause
    }

    fn columns(
        &mut self,
        step: Step,
        twin: &Twin,
        (role, scalar): (Role, trace_format::Scalar),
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
                let earlier = earlier.filter(|_| step.site().kind != SiteKind::Store);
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
                let value = |step: Step, lane| {
                    let rows = step.field(role);
                    (Row::tuple(&rows, lane, Radix::Natural), Row::lane_fact(&rows, lane))
                };
                (
                    "value",
                    format!("{} in lane {a}", subject(step, role, a)),
                    [value(step, a), value(twin.step, b)],
                )
            });
        }
        differing.extend(found.into_iter().map(|(cause, (lane, _))| (lane, cause)));
    }

    /// A thread takes another way in each trace. It is compared again from the end of the innermost
    /// construct behind which it is at the same site in both.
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

/// The ends of the construct that a branch opens, and of those around it. Turns are left out, since
/// the two traces may have a different number of them.
fn region_ends(branch: Step<'_>) -> impl Iterator<Item = usize> {
    let regions = branch.wave.index().opened_by(branch.index).into_iter().chain(branch.regions());
    regions
        .filter(|region| !matches!(region.kind, RegionKind::Turn(..)))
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
        (SiteKind::Write(_), _) => step.target(lane),
        (SiteKind::Load, _) => format!("the value loaded from {}", step.target(lane)),
        (SiteKind::Store, _) => format!("the value stored to {}", step.target(lane)),
        (SiteKind::Branch { .. } | SiteKind::Switch { .. }, _) => "the condition".to_owned(),
        (SiteKind::Atomic(name), Role::Result | Role::Stored) => {
            format!("the result of the atomic {name}")
        }
        (SiteKind::Atomic(name), _) => format!("an operand of the atomic {name}"),
        (SiteKind::WaveOp { name, .. }, Role::Result) => format!("the result of {name}"),
        (SiteKind::WaveOp { name, .. }, _) => format!("an operand of {name}"),
        _ => format!("the value of the {}", step.kind_name()),
    }
}

//! `wave-size-dependent`, `reconvergence-dependent` and `layout-dependent`: two runs that disagree become
//! a finding, by recording both and asking which wave op leads to the first output that differs.

use trace_format::{
    Code, Ending, Fill, Finding, Group, Helpers, LaneMask, Record, Rejoin, Related, RunOptions,
    Schedule, Severity, SwitchGrouping, Trace, Verdict, Writer,
};
use wavedbg_debugger::{Recording, Suspect};
use wavedbg_emulator::Control;
use wavedbg_findings::{
    HELPER_DEPENDENT, HELPER_LOOP, LAYOUT_DEPENDENT, RECONVERGENCE_DEPENDENT, STEP_LIMIT,
    WAVE_SIZE_DEPENDENT,
};

use super::compare::{Comparer, Difference, RunId};
use super::parting::{Parting, parting};
use super::{Sighting, SizeRuns, Spot, list_sizes, nearest_first};
use crate::RunError;
use crate::backend::Runner;

/// The most wave ops that one finding names.
const MAX_SUSPECTS: usize = 3;

pub fn find(
    sizes: &[SizeRuns],
    usual: usize,
    comparer: &Comparer,
    runner: &Runner,
) -> Result<Vec<Sighting>, RunError> {
    let inquiry = Inquiry { sizes, comparer, runner };
    let order = nearest_first(sizes, sizes[usual].wave_size());
    let mut sightings = inquiry.by_size(&order)?;
    sightings.extend(inquiry.by_schedule(&order)?);
    let mut kept: Vec<Sighting> = Vec::new();
    for sighting in sightings {
        let key = |it: &Sighting| {
            (
                it.finding.code,
                it.finding.location,
                &sizes[it.size].report.dispatches[it.dispatch].shader,
            )
        };
        match kept.iter_mut().find(|known| key(known) == key(&sighting)) {
            Some(known) if known.finding.severity < sighting.finding.severity => {}
            Some(known) if known.finding.severity > sighting.finding.severity => *known = sighting,
            Some(known) => {
                known.wave_sizes.extend(sighting.wave_sizes);
                known.wave_sizes.sort_unstable();
                known.wave_sizes.dedup();
            }
            None => kept.push(sighting),
        }
    }
    Ok(kept)
}

struct Inquiry<'a> {
    sizes: &'a [SizeRuns],
    comparer: &'a Comparer,
    runner: &'a Runner<'a>,
}

impl Inquiry<'_> {
    /// The nearest size that disagrees on each side of the one that is taken to be right, since
    /// narrow and wide waves break a shader in different ways.
    fn by_size(&self, order: &[usize]) -> Result<Vec<Sighting>, RunError> {
        let class = |size: usize| self.sizes[size].runs[0].class;
        let finished = || order.iter().copied().filter(|&size| class(size).is_some());
        let passed = finished().find(|&size| self.sizes[size].verdict() == Verdict::Pass);
        let Some(right) = passed.or_else(|| finished().next()) else { return Ok(Vec::new()) };
        let sizes_where = |holds: &dyn Fn(usize) -> bool| -> Vec<u32> {
            let all = (0..self.sizes.len()).filter(|&size| holds(size));
            all.map(|size| self.sizes[size].wave_size()).collect()
        };
        let agreeing = list_sizes(&sizes_where(&|size| class(size) == class(right)), "or");
        let is_odd = |size: &usize| class(*size).is_some() && class(*size) != class(right);
        let sides = [(right..self.sizes.len()).find(is_odd), (0..right).rfind(is_odd)];
        let mut sightings = Vec::new();
        for odd in sides.into_iter().flatten() {
            let runs = [(right, 0), (odd, 0)];
            let Some(difference) = self.comparer.difference(self.sizes, runs) else { continue };
            let (name, [is, becomes]) = self.name(right, difference);
            let lanes = self.sizes[odd].wave_size();
            let message =
                format!("`{name}` is {is} with {agreeing} lanes, but {becomes} with {lanes}");
            let wave_sizes = sizes_where(&|size| is_odd(&size) && (size > right) == (odd > right));
            let sighting = self.explain(WAVE_SIZE_DEPENDENT, message, runs, difference)?;
            sightings.push(Sighting { wave_sizes, ..sighting });
        }
        Ok(sightings)
    }

    /// For each other way to split and join, the first size at which it changes something.
    fn by_schedule(&self, order: &[usize]) -> Result<Vec<Sighting>, RunError> {
        let mut sightings: Vec<Sighting> = Vec::new();
        for &size in order {
            let (runs, wave_size) = (&self.sizes[size].runs, self.sizes[size].wave_size());
            for (index, run) in runs.iter().enumerate() {
                let own = &runs[0];
                let is_stopped = run.class.is_none() && run.ending != Ending::StepLimit;
                if run.class == own.class || run.schedule.order != own.schedule.order || is_stopped
                {
                    continue;
                }
                // What a whole wave does not promise, a whole workgroup does not either.
                let by_wave = Schedule { rejoin: Rejoin::WholeWaveOnly, ..own.schedule };
                if run.schedule.rejoin == Rejoin::WholeWorkgroupOnly
                    && runs
                        .iter()
                        .any(|other| other.schedule == by_wave && other.class != own.class)
                {
                    continue;
                }
                if let Some(known) = sightings.iter_mut().find(|s| s.schedule == run.schedule) {
                    known.wave_sizes.push(wave_size);
                    known.wave_sizes.sort_unstable();
                    continue;
                }
                let pair = [(size, 0), (size, index)];
                let is_draw =
                    self.sizes[size].prepared.job.tasks.iter().all(|it| it.dispatch.draw.is_some());
                let Choice { when, code, severity, help } =
                    choice(own.schedule, run.schedule, is_draw);
                let help = help.map(str::to_owned);
                let dispatch = run.findings.len() - 1;
                if let Some(stop) = run.findings[dispatch]
                    .iter()
                    .find(|f| [STEP_LIMIT, HELPER_LOOP].contains(&f.code))
                {
                    let (code, help, message) = match stop.code {
                        HELPER_LOOP => (
                            HELPER_LOOP,
                            None,
                            format!("a helper lane never leaves this loop {when}"),
                        ),
                        _ => (code, help, format!("this loop does not end {when}")),
                    };
                    let finding = Finding { code, severity, message, help, ..stop.clone() };
                    let (schedule, wave_sizes) = (run.schedule, vec![wave_size]);
                    let spot = Spot::Finding(0);
                    sightings.push(Sighting {
                        finding,
                        size,
                        dispatch,
                        schedule,
                        wave_sizes,
                        spot,
                    });
                } else if let Some(difference) =
                    run.class.and_then(|_| self.comparer.difference(self.sizes, pair))
                {
                    let (name, [is, becomes]) = self.name(size, difference);
                    let message = format!("`{name}` is {is}, but {becomes} {when}");
                    let mut sighting = self.explain(code, message, pair, difference)?;
                    (sighting.finding.severity, sighting.finding.help) = (severity, help);
                    sightings.push(sighting);
                }
            }
        }
        Ok(sightings)
    }

    /// An output as the source names it, and its two values.
    fn name(&self, size: usize, difference: Difference) -> (String, [String; 2]) {
        let Difference { dispatch, buffer, offset, scalar, values, .. } = difference;
        let task = &self.sizes[size].prepared.job.tasks[dispatch];
        let path = task.views[buffer].path_at(offset as usize);
        let show = |bits: Option<u64>| {
            bits.map_or("undefined".to_owned(), |bits| scalar.number(bits).to_string())
        };
        (format!("{}{path}", task.dispatch.buffers[buffer].name), values.map(show))
    }

    /// The finding for the second of two runs.
    fn explain(
        &self,
        code: Code,
        message: String,
        runs: [RunId; 2],
        difference: Difference,
    ) -> Result<Sighting, RunError> {
        let [right, odd] = runs;
        let parting = parting(self.sizes, runs, difference, self.comparer, self.runner)?;
        let (dispatch, difference) = (parting.number, parting.difference);
        let writer = match self.writer(&parting, runs, 1)? {
            None => self.writer(&parting, runs, 0)?,
            writer => writer,
        };
        let group = writer.as_ref().map_or(Group::FIRST, |writer| writer.group);
        let mut suspects = self.suspects(&parting, runs, group)?;
        if group != Group::FIRST && suspects.iter().all(|suspect| suspect.op.is_none()) {
            suspects.splice(..0, self.suspects(&parting, runs, Group::FIRST)?);
        }
        let wave_sizes = runs.map(|(size, _)| self.sizes[size].wave_size());
        let mut related: Vec<Related> = Vec::new();
        let mut mention = |location, label| {
            if let Some(location) = location
                && related.iter().all(|known| known.location != location)
            {
                related.push(Related { location, label });
            }
        };
        for (rank, suspect) in suspects.iter().take(MAX_SUSPECTS).enumerate() {
            let label = match &suspect.op {
                Some(op) if rank > 0 => format!("{op} may have a part in it too"),
                _ => contrast(suspect, wave_sizes),
            };
            mention(suspect.location, label);
        }
        let stored = writer.and_then(|writer| writer.location);
        mention(stored, format!("`{}` is stored here", self.name(right.0, difference).0));
        let first = suspects.first();
        let finding = Finding {
            location: first.and_then(|suspect| suspect.location).or(stored),
            related,
            group: first.map_or(group, |suspect| suspect.place.group),
            wave: first.map_or(0, |suspect| suspect.place.wave),
            lanes: first.map_or(LaneMask::EMPTY, |suspect| suspect.lanes),
            step: first.map(|suspect| suspect.place.step),
            stack: first.map(|suspect| suspect.stack.clone()).unwrap_or_default(),
            ..Finding::new(code, wavedbg_findings::severity(code), message, wave_sizes[1])
        };
        let spot = first.map_or(Spot::Start, |suspect| Spot::Step(suspect.place));
        let (size, schedule) = (odd.0, self.sizes[odd.0].runs[odd.1].schedule);
        Ok(Sighting { finding, size, dispatch, schedule, wave_sizes: vec![wave_sizes[1]], spot })
    }

    /// The last store to the value that differs, on one side.
    fn writer(
        &self,
        parting: &Parting,
        runs: [RunId; 2],
        side: usize,
    ) -> Result<Option<Writer>, RunError> {
        let (Parting { number, dispatches, difference }, (size, run)) = (parting, runs[side]);
        let control =
            Control { watch: Some((difference.buffer, difference.offset)), ..self.runner.control };
        let options = self.sizes[size].options(run, *number);
        Ok(self.runner.execute_with(&dispatches[side], &options, control)?.outcome.writer)
    }

    fn suspects(
        &self,
        parting: &Parting,
        runs: [RunId; 2],
        group: Group,
    ) -> Result<Vec<Suspect>, RunError> {
        let Parting { number, dispatches, difference } = parting;
        let record = |side: usize| {
            let (dispatch, (size, run)) = (dispatches[side].clone(), runs[side]);
            let options = RunOptions {
                record: Record::Groups(vec![group]),
                ..self.sizes[size].options(run, *number)
            };
            let executed = self.runner.execute(&dispatch, &options)?;
            let (maps, execution) = (executed.plan.maps.clone(), executed.outcome.execution);
            let (judgement, notices, annotations, provenance) = Default::default();
            let trace = Trace {
                dispatch,
                options,
                maps,
                execution,
                judgement,
                notices,
                annotations,
                provenance,
            };
            Ok::<_, RunError>(Recording::new(trace))
        };
        Ok(record(1)?.suspects(&record(0)?, group, (difference.buffer, difference.offset)))
    }
}

/// What a device does that takes another schedule, and the finding if that changes the outputs.
struct Choice {
    when: &'static str,
    code: Code,
    severity: Severity,
    help: Option<&'static str>,
}

fn choice(own: Schedule, other: Schedule, is_draw: bool) -> Choice {
    let of =
        |code, when, help| Choice { when, code, severity: wavedbg_findings::severity(code), help };
    let rejoining = |when| of(RECONVERGENCE_DEPENDENT, when, None);
    if own.helpers != other.helpers {
        let when = match other.helpers {
            Helpers::TakePart => "if helper lanes take part in wave ops",
            Helpers::LeftOut => "if helper lanes are left out of wave ops",
        };
        return of(HELPER_DEPENDENT, when, None);
    } else if own.fill != other.fill {
        return match other.fill {
            Fill::Split => {
                of(HELPER_DEPENDENT, "if clipping splits a triangle, which adds helper lanes", None)
            }
            Fill::Mixed => {
                let help = "do not take a flat input to be the same in a wave; loop over its values, or read it in each lane";
                of(LAYOUT_DEPENDENT, "if the quads of several triangles share a wave", Some(help))
            }
            Fill::HalfEmpty if is_draw => {
                let help = "count the lanes that are there with a ballot, since no wave of pixels is sure to be full";
                of(LAYOUT_DEPENDENT, "if the waves are half empty", Some(help))
            }
            Fill::InOrder => of(LAYOUT_DEPENDENT, "if threads fill the waves by their index", None),
            Fill::Tiles => {
                let help =
                    "give the workgroup one row, or number its threads by their wave and lane";
                of(LAYOUT_DEPENDENT, "if each wave takes a tile of the workgroup", Some(help))
            }
            Fill::HalfEmpty => {
                let help = "count the lanes that are there with a ballot, or ask for full waves: compile for Vulkan 1.3, or require full subgroups of the pipeline";
                of(LAYOUT_DEPENDENT, "if the waves are half empty", Some(help))
            }
        };
    } else if own.switch != other.switch {
        return rejoining(match other.switch {
            SwitchGrouping::ByValue => "if a switch runs each value apart",
            SwitchGrouping::ByTarget => "if a switch keeps the lanes of one case together",
        });
    }
    match other.rejoin {
        Rejoin::Maximal => rejoining("if lanes rejoin wherever they can"),
        Rejoin::WholeWaveOnly => rejoining("if lanes rejoin only where the wave was whole"),
        Rejoin::ExitsBehindLoop => {
            rejoining("if the code before a break or return runs after its loop")
        }
        Rejoin::WholeWorkgroupOnly => Choice {
            severity: Severity::Note,
            help: Some(
                "most devices do rejoin here; to be sure, declare maximal reconvergence or subgroup-uniform control flow",
            ),
            ..rejoining("if lanes rejoin only where the workgroup was whole")
        },
    }
}

/// What a suspect did in the odd run, beside what it did in the right one.
fn contrast(suspect: &Suspect, [right, odd]: [u32; 2]) -> String {
    let Suspect { thread, value, lanes, .. } = suspect;
    let op = suspect.op.as_deref().unwrap_or("this");
    match &suspect.other {
        Some((others, _)) if right == odd && others != lanes && suspect.op.is_some() => {
            format!("{op} then runs in {}, instead of {}", lanes.describe(), others.describe())
        }
        Some((_, other)) if right == odd => {
            format!("{op} then gives {value} in {thread}, instead of {other}")
        }
        None if right == odd => format!("only then does {thread} get here"),
        Some((_, other)) if other == value => {
            format!("in {thread}, {op} gives {value} with {right} lanes, and still with {odd}")
        }
        Some((_, other)) => {
            format!("in {thread}, {op} gives {other} with {right} lanes and {value} with {odd}")
        }
        None => format!("{thread} runs {op} with {odd} lanes, but not with {right}"),
    }
}

//! `wave-size-dependent` and `reconvergence-dependent`: two runs that disagree become a finding, by
//! recording both and asking which wave op lies behind the first output that differs.

use trace_format::{
    Code, Ending, Finding, LaneMask, Record, Rejoin, Related, RunOptions, Schedule, SwitchGrouping,
    Trace, Verdict, Writer,
};
use wavedbg_debugger::{Recording, Suspect};
use wavedbg_emulator::Control;

use super::compare::{Comparer, Difference, RunId};
use super::{Sighting, SizeRuns, Spot, list_sizes, nearest_first};
use crate::RunError;
use crate::backend::{execute, unobserved};

/// The most wave ops that one finding names.
const MAX_SUSPECTS: usize = 3;

pub fn find(
    sizes: &[SizeRuns],
    usual: usize,
    comparer: &Comparer,
    control: Control<'_>,
) -> Result<Vec<Sighting>, RunError> {
    let inquiry = Inquiry { sizes, comparer, control };
    let order = nearest_first(sizes, sizes[usual].wave_size());
    let mut sightings = inquiry.by_size(&order)?;
    sightings.extend(inquiry.by_schedule(&order)?);
    let mut kept: Vec<Sighting> = Vec::new();
    for sighting in sightings {
        let key = |sighting: &Sighting| (sighting.finding.code, sighting.finding.location);
        match kept.iter_mut().find(|known| key(known) == key(&sighting)) {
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
    control: Control<'a>,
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
            let sighting = self.explain(Code::WaveSizeDependent, message, runs, difference)?;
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
                if let Some(known) = sightings.iter_mut().find(|s| s.schedule == run.schedule) {
                    known.wave_sizes.push(wave_size);
                    known.wave_sizes.sort_unstable();
                    continue;
                }
                let (pair, when) =
                    ([(size, 0), (size, index)], liberty(own.schedule, run.schedule));
                if let Some(stop) = run.findings.iter().find(|f| f.code == Code::StepLimit) {
                    let message = format!("this loop does not end {when}");
                    let code = Code::ReconvergenceDependent;
                    let finding = Finding { code, message, ..stop.clone() };
                    let (schedule, wave_sizes) = (run.schedule, vec![wave_size]);
                    let spot = Spot::Finding(0);
                    sightings.push(Sighting { finding, size, schedule, wave_sizes, spot });
                } else if let Some(difference) =
                    run.class.and_then(|_| self.comparer.difference(self.sizes, pair))
                {
                    let (name, [is, becomes]) = self.name(size, difference);
                    let message = format!("`{name}` is {is}, but {becomes} {when}");
                    let code = Code::ReconvergenceDependent;
                    sightings.push(self.explain(code, message, pair, difference)?);
                }
            }
        }
        Ok(sightings)
    }

    /// An output as the source names it, and its two values.
    fn name(&self, size: usize, difference: Difference) -> (String, [String; 2]) {
        let (report, Difference { buffer, offset, scalar, values }) =
            (&self.sizes[size].report, difference);
        let path = report.views[buffer].path_at(offset as usize);
        let show = |bits: Option<u64>| {
            bits.map_or("undefined".to_owned(), |bits| scalar.number(bits).to_string())
        };
        (format!("{}{path}", report.trace.dispatch.buffers[buffer].name), values.map(show))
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
        let writer = match self.writer(odd, difference)? {
            None => self.writer(right, difference)?,
            writer => writer,
        };
        let group = writer.as_ref().map_or([0; 3], |writer| writer.group);
        let mut suspects = self.suspects(runs, group, difference)?;
        if group != [0; 3] && suspects.iter().all(|suspect| suspect.op.is_none()) {
            suspects.splice(..0, self.suspects(runs, [0; 3], difference)?);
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
            code,
            message,
            location: first.and_then(|suspect| suspect.location).or(stored),
            related,
            group: first.map_or(group, |suspect| suspect.place.group),
            wave: first.map_or(0, |suspect| suspect.place.wave),
            lanes: first.map_or(LaneMask::EMPTY, |suspect| suspect.lanes),
            step: first.map(|suspect| suspect.place.step),
            wave_size: wave_sizes[1],
            count: 1,
        };
        let spot = first.map_or(Spot::Start, |suspect| Spot::Step(suspect.place));
        let schedule = self.options(odd).schedule;
        Ok(Sighting { finding, size: odd.0, schedule, wave_sizes: vec![wave_sizes[1]], spot })
    }

    fn options(&self, (size, run): RunId) -> RunOptions {
        let SizeRuns { report, runs } = &self.sizes[size];
        RunOptions { schedule: runs[run].schedule, ..unobserved(&report.trace.options) }
    }

    fn writer(&self, run: RunId, difference: Difference) -> Result<Option<Writer>, RunError> {
        let watch = Some((difference.buffer, difference.offset));
        let dispatch = &self.sizes[run.0].report.trace.dispatch;
        Ok(execute(dispatch, &self.options(run), Control { watch, ..self.control })?.outcome.writer)
    }

    fn suspects(
        &self,
        [right, odd]: [RunId; 2],
        group: [u32; 3],
        difference: Difference,
    ) -> Result<Vec<Suspect>, RunError> {
        let record = |run: RunId| {
            let trace = &self.sizes[run.0].report.trace;
            let options = RunOptions { record: Record::Groups(vec![group]), ..self.options(run) };
            let execution = execute(&trace.dispatch, &options, self.control)?.outcome.execution;
            Ok::<_, RunError>(Recording::new(Trace { options, execution, ..trace.clone() }))
        };
        Ok(record(odd)?.suspects(&record(right)?, group, (difference.buffer, difference.offset)))
    }
}

/// What a device does that takes the second schedule.
fn liberty(own: Schedule, other: Schedule) -> &'static str {
    match (other.switch, other.rejoin) {
        (SwitchGrouping::ByValue, _) if own.switch != other.switch => {
            "if a switch runs each value apart"
        }
        (SwitchGrouping::ByTarget, _) if own.switch != other.switch => {
            "if a switch keeps the lanes of one case together"
        }
        (_, Rejoin::Maximal) => "if lanes rejoin wherever they can",
        (_, Rejoin::WholeWaveOnly) => "if lanes rejoin only where the wave was whole",
        (_, Rejoin::ExitsBehindLoop) => "if the code before a break or return runs behind its loop",
    }
}

/// What a suspect did in the odd run, beside what it did in the right one.
fn contrast(suspect: &Suspect, [right, odd]: [u32; 2]) -> String {
    let Suspect { thread, value, lanes, .. } = suspect;
    let op = suspect.op.as_deref().unwrap_or("this");
    match &suspect.other {
        Some((others, _)) if right == odd && others != lanes => {
            format!("{op} then runs in {}, instead of {}", lanes.describe(), others.describe())
        }
        Some((_, other)) if right == odd => {
            format!("{op} then gives {value} in thread {thread}, instead of {other}")
        }
        None if right == odd => format!("only then does thread {thread} get here"),
        Some((_, other)) if other == value => {
            format!(
                "in thread {thread}, {op} gives {value} with {right} lanes, and still with {odd}"
            )
        }
        Some((_, other)) => {
            format!(
                "in thread {thread}, {op} gives {other} with {right} lanes and {value} with {odd}"
            )
        }
        None => format!("thread {thread} runs {op} with {odd} lanes, but not with {right}"),
    }
}

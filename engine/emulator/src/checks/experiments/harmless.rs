//! `harmless-race`: a race whose order cannot show.
//!
//! The dispatch runs again, and each read that could see either side of a race gets a shadow. A race whose
//! shadow is never stored to a buffer, and decides no branch and no address, is harmless.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trace_format::{Finding, Group, Severity};
use wavedbg_findings::{DATA_RACE, HARMLESS_RACE};

use super::carried::Dependences;
use super::{Experiment, conduct, used_shadow};
use crate::checks::findings::Key;
use crate::checks::observer::Scene;
use crate::ir::{Inst, Val};
use crate::job::Job;
use crate::lower::Followed;
use crate::machine::Context;
use crate::sources::{AccessSite, UNWRITTEN};

/// The shadow of the first race. It is above that of every origin, so that none hides it.
const FIRST_SHADOW: u32 = UNWRITTEN + UNWRITTEN / 2;
/// Past this many contests, a further race stays an error.
const MAX_CONTESTS: usize = 1 << 20;

/// A granule of an allocation, as one workgroup or as all see it.
type Place = (Option<Group>, usize, usize);

/// The reads of one place that a race may change.
#[derive(Clone, Copy, PartialEq)]
pub struct Contest {
    pub race: usize,
    /// The first and the last number of barriers that their workgroup has passed.
    pub phases: [u32; 2],
    /// The one thread that writes, whose own reads are safe.
    pub writer: Option<(Group, usize)>,
}

struct Race {
    key: Key,
    /// Each read with its write, if a write always follows a read of its own wave.
    overwrites: Option<Vec<[AccessSite; 2]>>,
    may_be_dropped: bool,
}

/// The races of a run.
#[derive(Default)]
pub struct Suspects {
    races: Vec<Race>,
    contests: FxHashMap<Place, SmallVec<[Contest; 1]>>,
    count: usize,
}

impl Suspects {
    /// Notes that a race happened once more, and returns its number.
    pub fn add(
        &mut self,
        key: Key,
        overwrite: Option<[AccessSite; 2]>,
        may_be_dropped: bool,
    ) -> usize {
        let number = self.races.iter().position(|race| race.key == key).unwrap_or_else(|| {
            self.races.push(Race { key, overwrites: Some(Vec::new()), may_be_dropped });
            self.races.len() - 1
        });
        let race = &mut self.races[number];
        match (&mut race.overwrites, overwrite) {
            (Some(known), Some(pair)) => known.extend((!known.contains(&pair)).then_some(pair)),
            _ => race.overwrites = None,
        }
        race.may_be_dropped &= may_be_dropped;
        number
    }

    pub fn contest(&mut self, place: Place, contest: Contest) {
        if self.count == MAX_CONTESTS {
            self.races[contest.race].may_be_dropped = false;
            return;
        }
        let known = self.contests.entry(place).or_default();
        let is_alike =
            |other: &&mut Contest| (other.race, other.phases) == (contest.race, contest.phases);
        match known.iter_mut().rev().take(self.races.len()).find(is_alike) {
            Some(other) => other.writer = other.writer.filter(|_| other.writer == contest.writer),
            None => {
                known.push(contest);
                self.count += 1;
            }
        }
    }
}

/// Makes a note of each race that is harmless.
pub fn judge(
    job: &Job<'_>,
    index: &dyn Fn(u64) -> u64,
    suspects: &Suspects,
    findings: &mut [Finding],
) {
    let races = &suspects.races;
    let dependences =
        races.iter().any(|race| race.overwrites.is_some()).then(|| Dependences::new(job)).flatten();
    let is_carried = |race: &Race| match (&race.overwrites, &dependences) {
        (Some(pairs), Some(dependences)) => pairs.iter().all(|&pair| dependences.carries(pair)),
        _ => false,
    };
    let carried: Vec<bool> = races.iter().map(is_carried).collect();
    let mut dropped: Vec<bool> =
        races.iter().zip(&carried).map(|(race, carried)| race.may_be_dropped && !carried).collect();
    // Where two shadows meet, one hides the other. So only a run that uses none settles the rest.
    while dropped.contains(&true) {
        let Some(job) = &job.programs.following(job, Followed::Races) else { return };
        let taint = Taint { suspects, dropped: dropped.clone(), phase: 0 };
        let (left, is_whole) = conduct(job, Experiment::Harmless(taint), |mut machine| {
            let is_whole =
                (0..job.group_count).all(|turn| machine.run_group(turn, index(turn)).is_ok());
            match machine.experiment.as_deref() {
                Some(Experiment::Harmless(taint)) => (taint.dropped.clone(), is_whole),
                _ => unreachable!("the machine keeps its experiment"),
            }
        });
        match (left == dropped, is_whole) {
            (true, true) => break,
            (true, false) => dropped.fill(false),
            (false, _) => dropped = left,
        }
    }
    for (number, race) in
        races.iter().enumerate().filter(|&(number, _)| carried[number] || dropped[number])
    {
        let why = match carried[number] {
            true => "a wave op carries the read into the write, so the read comes first",
            false => "no output, branch or address depends on the value with these inputs",
        };
        for finding in findings.iter_mut().filter(|finding| finding.code == DATA_RACE) {
            let mut lines = [finding.related.first().map(|other| other.location), finding.location];
            lines.sort();
            if lines == race.key.1 {
                let accesses =
                    finding.message.rsplit_once(" it, and ").map_or("", |(start, _)| start);
                finding.message = format!("{accesses} it, but {why}");
                (finding.code, finding.severity, finding.help) =
                    (HARMLESS_RACE, Severity::Note, None);
            }
        }
    }
}

pub struct Taint<'a> {
    suspects: &'a Suspects,
    /// For each race, whether its value may still turn out to be dropped.
    dropped: Vec<bool>,
    pub phase: u32,
}

impl Taint<'_> {
    pub fn is_settled(&self) -> bool {
        !self.dropped.contains(&true)
    }

    pub fn executed(&mut self, scene: &Scene<'_>, context: &mut Context, inst: &Inst) -> bool {
        let shadow = match inst {
            Inst::Load(load) => load.shadow,
            Inst::Atomic(atomic) => atomic.contents.map_or(Val::ZERO, |change| change.old.shadow),
            _ => {
                used_shadow(inst).into_iter().for_each(|(shadow, _)| self.used(context, shadow));
                return false;
            }
        };
        let Some((access, address)) = inst.access().filter(|_| shadow != Val::ZERO) else {
            return false;
        };
        let (layout, mask, mut is_tainted) = (&scene.job.layout, context.mask, false);
        for slot in mask.slots() {
            let Some(at) = layout.position(&context.registers, access, address, slot) else {
                continue;
            };
            let shift = layout.usage[at.allocation].race_shift;
            let granules = at.offset >> shift..=(at.offset + access.bytes as usize - 1) >> shift;
            let places = granules.flat_map(|granule| {
                [Some(scene.group), None].map(|group| (group, at.allocation, granule))
            });
            let mut contests =
                places.filter_map(|place| self.suspects.contests.get(&place)).flatten();
            let contest = contests.find(|contest| {
                self.dropped[contest.race]
                    && (contest.phases[0]..=contest.phases[1]).contains(&self.phase)
                    && contest.writer != Some((scene.group, slot))
            });
            if let Some(contest) = contest {
                context.registers.lanes_mut(shadow)[slot] = FIRST_SHADOW + contest.race as u32;
                is_tainted = true;
            }
        }
        is_tainted
    }

    fn used(&mut self, context: &Context, shadow: Val) {
        let shadows = context.registers.view(shadow);
        for slot in context.mask.slots().take_while(|_| shadows.uniform() != Some(0)) {
            let race = shadows.at(slot).checked_sub(FIRST_SHADOW);
            race.and_then(|race| self.dropped.get_mut(race as usize))
                .into_iter()
                .for_each(|it| *it = false);
        }
    }
}

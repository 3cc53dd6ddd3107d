//! `divergent-barrier`: some of a workgroup's threads miss a barrier, or meet at different ones.
//!
//! To name the branch that took them away, a run that meets such a barrier starts again with a log
//! of branches. Other runs keep none.

use rustc_hash::FxHashMap;
use wavedbg_findings::DIVERGENT_BARRIER;

use super::findings::Description;
use super::observer::{Need, Needs, Observer, Scene};
use crate::ir::{Exit, Val};
use crate::job::Job;
use crate::machine::Context;
use crate::mask::Mask;
use crate::memory_model::Semantics;

pub struct Barriers(Option<BranchLog>);

impl Observer for Barriers {
    fn new(_: &Job<'_>, needs: &Needs) -> Self {
        Self(needs.branches.then(BranchLog::default))
    }

    fn begin_group(&mut self, _: &mut Scene<'_>) {
        self.0.iter_mut().for_each(BranchLog::clear);
    }

    #[inline(always)]
    fn branch(&mut self, scene: &mut Scene<'_>, context: &Context, condition: Val) {
        if let Some(log) = &mut self.0 {
            log.add(context, condition, scene.job.slots);
        }
    }

    fn missed_barrier(&mut self, scene: &mut Scene<'_>, waiting: &[Context], here: &Mask) {
        match &self.0 {
            Some(log) => report(scene, log, waiting, here),
            None => scene.need = Some(Need::Branches),
        }
    }

    fn barrier(&mut self, _: &mut Scene<'_>, _: &Mask, _: Semantics) {
        self.0.iter_mut().for_each(BranchLog::clear);
    }
}

/// What each thread did at each branch since the last barrier.
#[derive(Default)]
struct BranchLog {
    /// By block, then by slot.
    visits: FxHashMap<usize, Vec<Visit>>,
    time: u64,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    /// When the thread was last there; 0 if never.
    time: u64,
    /// Whether its condition held then.
    held: bool,
    /// Whether it ever failed, and whether it ever held.
    ways: [bool; 2],
}

impl BranchLog {
    #[cold]
    fn add(&mut self, context: &Context, condition: Val, slots: usize) {
        self.time += 1;
        let visits =
            self.visits.entry(context.block).or_insert_with(|| vec![Visit::default(); slots]);
        let condition = context.registers.view(condition);
        for slot in context.mask.slots() {
            let (visit, held) = (&mut visits[slot], condition.at(slot) != 0);
            (visit.time, visit.held) = (self.time, held);
            visit.ways[usize::from(held)] = true;
        }
    }

    fn clear(&mut self) {
        self.visits.clear();
    }

    /// The last branch on the way of the thread that arrived, at which the other went the other way.
    fn parting(&self, arrived: usize, missing: usize) -> Option<usize> {
        let parted = |visits: &Vec<Visit>| {
            visits[arrived].time != 0 && visits[missing].ways[usize::from(!visits[arrived].held)]
        };
        let blocks = self.visits.iter().filter(|(_, visits)| parted(visits));
        blocks.max_by_key(|(_, visits)| visits[arrived].time).map(|(block, _)| *block)
    }
}

fn report(scene: &mut Scene<'_>, log: &BranchLog, waiting: &[Context], here: &Mask) {
    let (job, blocks, block) = (scene.job, &scene.program.blocks, waiting[0].block);
    let barrier_location = |block: usize| match blocks[block].exit {
        Exit::Barrier { location, .. } => location,
        _ => None,
    };
    let missing = job.everyone.split(here)[1].slots().next().unwrap_or(0);
    let parting = here.slots().next().and_then(|arrived| log.parting(arrived, missing));
    let branch = parting.and_then(|block| blocks[block].branch_location);
    let location = barrier_location(block);
    let other = waiting.iter().find(|context| context.block != block);
    let key = (DIVERGENT_BARRIER, [location, None]);
    scene.path = blocks[block].barrier_path;
    let is_new = !scene.findings.has(key);
    scene.found(key, here, |_| {
        let at = branch.map(|at| match job.plan.maps.line_text(at) {
            Some(text) => format!(" at `{}`", text.trim().trim_end_matches('{').trim_end()),
            None => format!(" at line {}", at.line),
        });
        let at = at.unwrap_or_default();
        let fate = match other {
            Some(_) => format!("others left for a different one{at}"),
            None => format!("the others skipped it{at}"),
        };
        let (count, all, example) = (here.count(), job.everyone.count(), job.threads[missing]);
        let message = format!("{count} of {all} threads reach this barrier, and {fate}; thread {example} is the first that is missing");
        let mut related = vec![(branch, "the threads part here".to_owned())];
        let label = || "other threads wait here".to_owned();
        related.extend(other.map(|other| (barrier_location(other.block), label())));
        Description { message, location, related }
    });
    if is_new {
        scene.findings.point_at_last_event();
    }
}

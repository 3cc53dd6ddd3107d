//! Runs the workgroups of a job, and gathers what they found.
//!
//! The result is that of running the workgroups one after the other. A run that cannot be sure of
//! this starts again, with one thread or with closer scrutiny for races. With the checks off, races
//! between workgroups go unnoticed.

use std::sync::Arc;

use trace_format::{Backend, Ending, Execution, Group, Order, Output, Record};

use crate::bundle::Bundles;
use crate::checks::{Findings, Needs, Overlaps, follow_up};
use crate::copies::Copies;
use crate::job::Job;
use crate::layout::Usage;
use crate::machine::{Machine, Shared, Stop};
use crate::prints::Prints;
use crate::sharing::sharings;
use crate::threads::run_together;
use crate::worker::Worker;
use crate::{Outcome, Reached};

pub fn run(job: &Job<'_>) -> Outcome {
    let in_order = job.order_matters(Usage::is_buffer);
    // Each machine has its own shadows, so only one may change those of a buffer.
    let mut allocations = job.layout.table.allocations().iter().zip(&job.layout.usage);
    let changes_shadows =
        allocations.any(|(own, usage)| usage.written && !own.undefined.is_empty());
    let alone = changes_shadows || job.control.watch.is_some() || job.options.record == Record::All;
    let may_wait = in_order && job.plain.blocks.iter().any(|block| block.polling > 0);
    let falls = job.options.schedule.order == Order::Falling && !may_wait;
    let most = if alone { 1 } else { job.group_count.max(1) as usize };
    let mut needs = Needs::new(job, job.control.threads.clamp(1, most));
    needs.bundles = !alone;
    let mut is_first = true;
    loop {
        if let Some(outcome) = attempt(job, falls, &mut needs) {
            let Execution { ending, findings, .. } = &outcome.execution;
            let is_calm = is_first && *ending == Ending::Finished && findings.is_empty();
            job.programs.experience.note_dispatch(is_calm);
            return outcome;
        }
        is_first = false;
    }
}

fn attempt(job: &Job<'_>, falls: bool, needs: &mut Needs) -> Option<Outcome> {
    let (buffers, recorded) = (job.dispatch.buffers.values(), recorded_turns(job, falls));
    let tallies = recorded.iter().all(|&turn| turn == 0);
    let sharings = if needs.threads > 1 { sharings(job, tallies) } else { Vec::new() };
    let mut copies = Copies::new(job, sharings, needs.threads);
    let shared = copies.share(job, Overlaps::new(job, needs));
    let bundles = needs.bundles.then(|| Bundles::new(job, needs.threads)).flatten();
    let mut workers: Vec<_> = (0..needs.threads)
        .map(|number| Worker::new(Machine::new(job, &shared, needs, number), bundles.as_ref()))
        .collect();
    job.control.progress.start(job.group_count);
    let ending = match run_groups(job, falls, recorded, &shared, &mut workers) {
        Ok(()) => Ending::Finished,
        Err(Stop::Ended(ending)) => ending,
        Err(Stop::Needs(need)) => {
            needs.add(need);
            return None;
        }
        Err(Stop::Abandoned) => {
            needs.threads = 1;
            return None;
        }
    };
    let machines = workers.into_iter().flat_map(|it| [Some(it.machine), it.bundler]).flatten();
    let mut reports: Vec<_> = machines.map(Machine::report).collect();
    let Shared { coverage, suspicions, .. } = shared;
    let prints = reports.iter_mut().map(|report| std::mem::take(&mut report.prints));
    let turn = |group: Group| {
        group.index(job.dispatch.groups).map(|index| if falls { !index } else { index })
    };
    let Prints { kept: mut prints, dropped: dropped_prints, .. } = Prints::merge(prints, turn);
    prints.sort_by_key(|print| print.group);
    let mut findings =
        Findings::merge(reports.iter_mut().map(|report| std::mem::take(&mut report.findings)));
    if ending == Ending::Finished {
        coverage.conclude(job, &mut findings);
    }
    if job.options.checks {
        let suspicions = suspicions.into_inner().expect("no thread panics with the lock");
        follow_up(job, falls, &ending, &suspicions, &mut findings);
    }
    let reached = reports.iter_mut().map(|report| std::mem::take(&mut report.reached));
    let reached = reached.reduce(Reached::join);
    let mut first = reports.swap_remove(0);
    first.groups.sort_by_key(|log| log.group);
    let outputs = buffers.iter().zip(copies.finish()).zip(first.undefined).map(
        |((buffer, copy), undefined)| {
            let contents = copy.map(Arc::new).or_else(|| buffer.contents.clone());
            buffer.writable.then_some(Output { contents, undefined })
        },
    );
    let outputs = outputs.collect();
    let execution = Execution {
        backend: Backend::Emulator,
        ending,
        outputs,
        findings,
        prints,
        groups: first.groups,
    };
    Some(Outcome {
        execution,
        dropped_prints,
        writer: first.writer,
        atomic_order_matters: job.order_matters(|_| true),
        reached,
    })
}

fn index_at(job: &Job<'_>, falls: bool, turn: u64) -> u64 {
    if falls { job.group_count - 1 - turn } else { turn }
}

/// In their order; none if all are recorded.
fn recorded_turns(job: &Job<'_>, falls: bool) -> Vec<u64> {
    let Record::Groups(groups) = &job.options.record else { return Vec::new() };
    let indices = groups.iter().filter_map(|group| group.index(job.dispatch.groups));
    let mut turns: Vec<_> = indices.map(|index| index_at(job, falls, index)).collect();
    turns.sort_unstable();
    turns.dedup();
    turns
}

/// A recorded workgroup runs alone, at its turn, so that its atomics see what they would in order.
fn run_groups(
    job: &Job<'_>,
    falls: bool,
    recorded: Vec<u64>,
    shared: &Shared<'_>,
    workers: &mut [Worker<'_, '_>],
) -> Result<(), Stop> {
    let index = |turn| index_at(job, falls, turn);
    let mut next = 0;
    for turn in recorded.into_iter().chain([job.group_count]) {
        run_together(next..turn, &index, shared, workers)?;
        if turn < job.group_count {
            workers[0].machine.run_group(turn, index(turn))?;
            shared.turnstile.claim(0, u64::MAX);
            if workers.len() > 1
                && workers[0].machine.has_undefined_outputs()
                && turn + 1 < job.group_count
            {
                return Err(Stop::Abandoned);
            }
        }
        next = turn + 1;
    }
    Ok(())
}

//! Spreads the workgroups over CPU threads, and gathers what they found.
//!
//! The result is that of running the workgroups one after the other. A run that cannot be sure of
//! this starts again, with one thread or with closer scrutiny for races. With the checks off, races
//! between workgroups go unnoticed.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use trace_format::{AllocationId, Backend, Ending, Execution, Group, Order, Output, Record};

use crate::bundle::Bundles;
use crate::checks::{Coverage, Findings, Needs, Overlaps, follow_up};
use crate::job::Job;
use crate::lanes::{SharedBytes, zeroed};
use crate::layout::{Layout, Usage};
use crate::machine::{Machine, Shared, Stop};
use crate::prints::Prints;
use crate::sharing::{Pace, Sharing, Turnstile, sharings};
use crate::worker::Worker;
use crate::{EmulatorError, Outcome, Reached};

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

/// The buffers of one run, as the dispatch gives them.
pub struct Copies {
    common: Vec<Option<Vec<u8>>>,
    /// None if there is one machine.
    sharings: Vec<Sharing>,
    /// For each machine but the first, its own copy of each buffer that is tallied.
    tallies: Vec<Vec<Option<Vec<u8>>>>,
}

impl Copies {
    pub fn new(job: &Job<'_>, sharings: Vec<Sharing>, machines: usize) -> Self {
        let layout = &job.layout;
        let tally = |(sharing, usage): (&Sharing, &Usage)| {
            let Sharing::Tallied(combiner) = sharing else { return None };
            Some((combiner.identity() as u32).to_le_bytes().repeat(usage.size.div_ceil(4)))
        };
        let tallies =
            (1..machines).map(|_| sharings.iter().zip(&layout.usage).map(tally).collect());
        let common = common(layout).map(|index| own_copy(layout, index)).collect();
        Self { common, tallies: tallies.collect(), sharings }
    }

    pub fn share<'a>(&'a mut self, job: &'a Job<'_>, overlaps: Overlaps) -> Shared<'a> {
        let first = self.common.iter_mut().enumerate().map(|(index, copy)| match copy {
            Some(copy) => SharedBytes::writable(copy),
            None => SharedBytes::read_only(job.layout.contents(index)),
        });
        let mut bytes: Vec<Vec<_>> = vec![first.collect()];
        for tallies in &mut self.tallies {
            let own = tallies.iter_mut().zip(&bytes[0]);
            bytes.push(
                own.map(|(own, &all)| own.as_deref_mut().map_or(all, SharedBytes::writable))
                    .collect(),
            );
        }
        Shared {
            turnstile: Turnstile::new(job, &self.sharings, bytes.len()),
            bytes,
            atomics: Mutex::new(()),
            overlaps,
            coverage: Coverage::new(job),
            suspicions: Mutex::default(),
            abandoned: AtomicBool::new(false),
        }
    }

    /// The buffers after the run, where they are copies.
    fn finish(mut self) -> Vec<Option<Vec<u8>>> {
        for tallies in self.tallies {
            for ((all, own), sharing) in self.common.iter_mut().zip(tallies).zip(&self.sharings) {
                let (Some(all), Some(own), Sharing::Tallied(combiner)) = (all, own, sharing) else {
                    continue;
                };
                for (all, own) in all.as_chunks_mut().0.iter_mut().zip(own.as_chunks().0) {
                    let [a, b] = [*all, *own].map(|word| u32::from_le_bytes(word).into());
                    *all = (combiner.apply(a, b) as u32).to_le_bytes();
                }
            }
        }
        self.common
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

/// The allocations that all workgroups have in common, which come first.
fn common(layout: &Layout) -> Range<usize> {
    0..layout.usage.partition_point(|usage| !matches!(usage.id, AllocationId::Shared(_)))
}

fn needs_copy(layout: &Layout, index: usize) -> bool {
    layout.usage[index].written || layout.contents(index).len() != layout.usage[index].size
}

/// Asks the system for the memory of a run, since an allocation that fails later ends the process.
pub fn check_memory(job: &Job<'_>) -> Result<(), EmulatorError> {
    /// For the CPU threads, the checks and the recording.
    const SPARE: u64 = 64 << 20;
    let copied = common(&job.layout).filter(|&index| needs_copy(&job.layout, index));
    let bytes: u64 = copied.map(|index| job.layout.usage[index].size as u64).sum();
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact((bytes + SPARE).try_into().unwrap_or(usize::MAX));
    std::hint::black_box(probe);
    granted.map_err(|_| EmulatorError::OutOfMemory { bytes })
}

/// None where the dispatch's own bytes will do.
fn own_copy(layout: &Layout, index: usize) -> Option<Vec<u8>> {
    let (given, size) = (layout.contents(index), layout.usage[index].size);
    needs_copy(layout, index).then(|| {
        let mut copy = zeroed(size);
        let len = given.len().min(size);
        copy[..len].copy_from_slice(&given[..len]);
        copy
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

/// Gives up a machine's claim when its thread ends, in whichever way.
struct Leaving<'a>(&'a Turnstile, usize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.claim(self.1, u64::MAX);
    }
}

fn run_together(
    mut turns: Range<u64>,
    index: &(impl Fn(u64) -> u64 + Sync),
    shared: &Shared<'_>,
    workers: &mut [Worker<'_, '_>],
) -> Result<(), Stop> {
    while let ([worker], false) = (&mut *workers, turns.is_empty()) {
        worker.run_some(&mut turns, index)?;
    }
    if turns.is_empty() {
        return Ok(());
    }
    let (next, shares) = (AtomicU64::new(turns.start), 2 * workers.len() as u64);
    let width = workers[0].width();
    let (turnstile, in_turn) = (&shared.turnstile, shared.turnstile.is_needed());
    // Large batches first keep the threads on different pages; small ones last end them together.
    let batch_end = |start: u64| {
        let len = if in_turn { 1 } else { turns.end.saturating_sub(start).div_ceil(shares) };
        (start < turns.end).then(|| turns.end.min(start + len.next_multiple_of(width)))
    };
    let is_over =
        || next.load(Ordering::Relaxed) >= turns.end || shared.abandoned.load(Ordering::Relaxed);
    let batches = |worker: &mut Worker<'_, '_>| {
        let (mut pace, number) = (Pace::new(), worker.machine.number);
        // The claim is seen by whoever takes a later turn.
        turnstile.claim(number, turns.start);
        while let Ok(start) = next.fetch_update(Ordering::AcqRel, Ordering::Relaxed, batch_end) {
            let mut batch = start..batch_end(start).unwrap_or(start);
            while !batch.is_empty() {
                turnstile.claim(number, batch.start);
                match worker.run_some(&mut batch, index) {
                    Ok(()) if !worker.machine.has_undefined_outputs() => {}
                    Err(stop @ (Stop::Needs(_) | Stop::Ended(Ending::Interrupted))) => {
                        return Err(stop);
                    }
                    _ => return Err(Stop::Abandoned),
                }
            }
            let Worker { machine, bundler, .. } = worker;
            bundler.iter_mut().for_each(|it| machine.waited += std::mem::take(&mut it.waited));
            if in_turn && machine.number > 0 {
                machine.waited += turnstile.take_stalls();
            }
            if let Some(rest) = pace.rest(&mut machine.waited).filter(|_| machine.number > 0) {
                turnstile.claim(machine.number, u64::MAX);
                let until = Instant::now() + rest;
                while Instant::now() < until && !is_over() && !machine.is_cancelled() {
                    std::thread::sleep(Duration::from_micros(500));
                }
                turnstile.claim(machine.number, start);
            }
        }
        Ok(())
    };
    let work = |worker: &mut Worker<'_, '_>| {
        let _leaving = Leaving(turnstile, worker.machine.number);
        batches(worker).inspect_err(|stop| {
            shared.abandoned.fetch_or(*stop != Stop::Ended(Ending::Interrupted), Ordering::Relaxed);
        })
    };
    let (first, others) = workers.split_first_mut().expect("there is a worker");
    let results: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| work(worker))).collect();
        let own = work(first);
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    });
    let stops = results.into_iter().filter_map(Result::err);
    stops.min_by_key(|stop| *stop == Stop::Abandoned).map_or(Ok(()), Err)
}

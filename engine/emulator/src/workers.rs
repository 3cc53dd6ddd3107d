//! Spreads the workgroups over CPU threads, and gathers what they found.
//!
//! The result is that of running the workgroups one after the other. A run that cannot be sure of
//! this starts again, with one thread or with closer scrutiny for races. With the checks off, races
//! between workgroups go unnoticed.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use trace_format::{Backend, Buffer, Ending, Execution, Order, Output, Record};

use crate::Outcome;
use crate::checks::{Findings, Overlaps, Scrutiny};
use crate::job::Job;
use crate::lanes::{Bytes, zeroed};
use crate::layout::StorageKind;
use crate::machine::{Machine, Shared, Stop};

/// What earlier attempts have shown to be needed.
struct Needs {
    threads: usize,
    /// For each storage.
    scrutiny: Vec<Scrutiny>,
}

pub fn run(job: &Job<'_>) -> Outcome {
    let in_order =
        job.order_matters(|storage| job.layout.storages[storage].kind == StorageKind::Buffer);
    let alone = in_order || job.control.watch.is_some() || job.options.record == Record::All;
    let may_wait = in_order && job.plain.blocks.iter().any(|block| block.polling > 0);
    let falls = job.options.schedule.order == Order::Falling && !may_wait;
    let mut needs = Needs {
        threads: if alone {
            1
        } else {
            job.control.threads.clamp(1, job.group_count.max(1) as usize)
        },
        scrutiny: vec![Scrutiny::Screened; job.layout.storages.len()],
    };
    loop {
        if let Some(outcome) = attempt(job, falls, &mut needs) {
            return outcome;
        }
    }
}

fn attempt(job: &Job<'_>, falls: bool, needs: &mut Needs) -> Option<Outcome> {
    let buffers = job.dispatch.buffers.values();
    let storages = &job.layout.storages;
    let mut copies: Vec<Option<Vec<u8>>> = buffers
        .iter()
        .zip(storages)
        .map(|(buffer, storage)| own_copy(buffer, storage.written))
        .collect();
    let mut push = job.dispatch.push_constants.clone();
    push.resize(storages[buffers.len()].size, 0);
    let views = copies.iter_mut().zip(buffers).map(|(copy, buffer)| match copy {
        Some(copy) => Bytes::writable(copy),
        None => Bytes::read_only(contents(buffer)),
    });
    let shared = Shared {
        bytes: views.chain([Bytes::read_only(&push)]).collect(),
        atomics: Mutex::new(()),
        overlaps: Overlaps::new(job, &needs.scrutiny),
        abandoned: AtomicBool::new(false),
    };
    let mut machines: Vec<_> =
        (0..needs.threads).map(|_| Machine::new(job, &shared, &needs.scrutiny)).collect();
    job.control.progress.start(job.group_count);
    let ending = match run_groups(job, falls, &shared, &mut machines) {
        Ok(()) => Ending::Finished,
        Err(Stop::Ended(ending)) => ending,
        Err(Stop::Contested(storage, scrutiny)) => {
            needs.scrutiny[storage] = scrutiny;
            if scrutiny == Scrutiny::Dispatch {
                needs.threads = 1;
            }
            return None;
        }
        Err(Stop::Abandoned) => {
            needs.threads = 1;
            return None;
        }
    };
    let mut reports: Vec<_> = machines.into_iter().map(Machine::report).collect();
    drop(shared);
    let mut prints: Vec<_> =
        reports.iter_mut().flat_map(|report| report.prints.drain(..)).collect();
    prints.sort_by_key(|print| job.group_index(print.group));
    let findings =
        Findings::merge(reports.iter_mut().map(|report| std::mem::take(&mut report.findings)));
    let mut first = reports.swap_remove(0);
    first.groups.sort_by_key(|log| job.group_index(log.group));
    let outputs =
        buffers.iter().zip(copies).zip(first.undefined).map(|((buffer, copy), undefined)| {
            let contents = copy.map(Arc::new).or_else(|| buffer.contents.clone());
            buffer.writable.then_some(Output { contents, undefined })
        });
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
        writer: first.writer,
        atomic_order_matters: job.order_matters(|_| true),
    })
}

fn contents(buffer: &Buffer) -> &[u8] {
    buffer.contents.as_deref().map_or(&[], Vec::as_slice)
}

/// None where the dispatch's own bytes will do.
fn own_copy(buffer: &Buffer, written: bool) -> Option<Vec<u8>> {
    let (given, size) = (contents(buffer), buffer.size as usize);
    (written || given.len() != size).then(|| {
        let mut copy = zeroed(size);
        let len = given.len().min(size);
        copy[..len].copy_from_slice(&given[..len]);
        copy
    })
}

/// A recorded workgroup runs alone, at its turn, so that its atomics see what they would in order.
fn run_groups(
    job: &Job<'_>,
    falls: bool,
    shared: &Shared<'_>,
    machines: &mut [Machine<'_>],
) -> Result<(), Stop> {
    let index = |turn: u64| if falls { job.group_count - 1 - turn } else { turn };
    let mut recorded: Vec<u64> = match &job.options.record {
        Record::Groups(groups) => {
            groups.iter().filter_map(|&group| job.group_index(group)).map(index).collect()
        }
        Record::All => Vec::new(),
    };
    recorded.sort_unstable();
    recorded.dedup();
    let mut next = 0;
    for turn in recorded.into_iter().chain([job.group_count]) {
        run_together(next..turn, &index, shared, machines)?;
        if turn < job.group_count {
            machines[0].run_group(turn, index(turn))?;
            if machines.len() > 1
                && machines[0].has_undefined_outputs()
                && turn + 1 < job.group_count
            {
                return Err(Stop::Abandoned);
            }
        }
        next = turn + 1;
    }
    Ok(())
}

fn run_together(
    turns: Range<u64>,
    index: &(impl Fn(u64) -> u64 + Sync),
    shared: &Shared<'_>,
    machines: &mut [Machine<'_>],
) -> Result<(), Stop> {
    if let [machine] = machines {
        return turns.into_iter().try_for_each(|turn| machine.run_group(turn, index(turn)));
    } else if turns.is_empty() {
        return Ok(());
    }
    let (next, shares) = (AtomicU64::new(turns.start), 2 * machines.len() as u64);
    // Large batches first keep the threads on different pages; small ones last end them together.
    let batch_end =
        |start: u64| (start < turns.end).then(|| start + (turns.end - start).div_ceil(shares));
    let work = |machine: &mut Machine<'_>| {
        while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, batch_end) {
            for turn in start..batch_end(start).unwrap_or(start) {
                let stop = match machine.run_group(turn, index(turn)) {
                    Ok(()) if !machine.has_undefined_outputs() => continue,
                    Err(stop @ (Stop::Contested(..) | Stop::Ended(Ending::Interrupted))) => stop,
                    _ => Stop::Abandoned,
                };
                shared.abandoned.store(stop != Stop::Ended(Ending::Interrupted), Ordering::Relaxed);
                return Err(stop);
            }
        }
        Ok(())
    };
    let (first, others) = machines.split_first_mut().expect("there is a machine");
    let results: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> =
            others.iter_mut().map(|machine| scope.spawn(|| work(machine))).collect();
        let own = work(first);
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    });
    let stops = results.into_iter().filter_map(Result::err);
    stops.min_by_key(|stop| *stop == Stop::Abandoned).map_or(Ok(()), Err)
}

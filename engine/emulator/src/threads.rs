//! Spreads a range of workgroups over CPU threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use trace_format::Ending;

use crate::machine::{Shared, Stop};
use crate::sharing::{Pace, Turnstile};
use crate::worker::Worker;

/// `index` gives the workgroup of a turn.
pub fn run_together(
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
    let stops = side_by_side(workers, work).into_iter().filter_map(Result::err);
    stops.min_by_key(|stop| *stop == Stop::Abandoned).map_or(Ok(()), Err)
}

/// Gives up a machine's claim when its thread ends, in whichever way.
struct Leaving<'a>(&'a Turnstile, usize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.claim(self.1, u64::MAX);
    }
}

/// The first item stays on this thread.
fn side_by_side<T: Send, R: Send>(items: &mut [T], work: impl Fn(&mut T) -> R + Sync) -> Vec<R> {
    let (first, others) = items.split_first_mut().expect("there is an item");
    let (leave, work) = (&leaver(), &work);
    std::thread::scope(|scope| {
        let start = |item| {
            scope.spawn(move || {
                leave();
                work(item)
            })
        };
        let others: Vec<_> = others.iter_mut().map(start).collect();
        std::thread::yield_now();
        let own = work(first);
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    })
}

/// A function that takes its caller off the CPU that this thread is on, and then leaves it free again.
///
/// In a virtual machine Linux often starts a thread on its parent's CPU though another is idle, and
/// moves it only after some milliseconds, which is as long as many a dispatch takes.
#[cfg(target_os = "linux")]
fn leaver() -> impl Fn() + Sync {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    let home = sched_getcpu();
    move || {
        if home == sched_getcpu()
            && home < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(home);
            // Where the system refuses, the thread only starts more slowly.
            _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn leaver() -> impl Fn() + Sync {
    || {}
}

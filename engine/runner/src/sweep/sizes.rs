//! Runs the wave sizes of a sweep side by side. The result is that of running them in their order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trace_format::{Ending, Schedule};
use wavedbg_frontend::Snapshot;
use wavedbg_progress::Progress;

use super::{Run, SizeRuns};
use crate::prepare::Prepared;
use crate::run::run_job;
use crate::{Request, RunError, cores, job_thread};

/// Each size that runs has its own copies of the buffers. Large ones keep all cores busy anyway.
const MAX_BYTES: u64 = 256 << 20;

/// What the runs so far leave to the later ones.
#[derive(Default)]
pub struct Past {
    /// The distinct buffers, so that equal ones take memory only once.
    buffers: Vec<Arc<Vec<u8>>>,
    /// The schedules that passed the default step limit, which takes seconds each time. Each comes with
    /// the position of its size.
    endless: Vec<(usize, Schedule)>,
}

/// The past, as one size sees it.
pub struct Earlier<'a> {
    past: &'a Mutex<Past>,
    position: usize,
}

impl Earlier<'_> {
    fn past(&self) -> MutexGuard<'_, Past> {
        self.past.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on the outputs share each buffer that is the same as one of an earlier run.
    pub fn share(&self, outputs: &mut BTreeMap<usize, Snapshot>) {
        let buffers = &mut self.past().buffers;
        for own in outputs.values_mut().filter_map(|snapshot| snapshot.output.contents.as_mut()) {
            match buffers.iter().find(|known| *known == own) {
                Some(known) => *own = known.clone(),
                None => buffers.push(own.clone()),
            }
        }
    }

    pub fn is_endless(&self, schedule: Schedule) -> bool {
        self.past().endless.iter().any(|&(at, known)| at < self.position && known == schedule)
    }
}

/// The sizes up to the first that passes the default step limit, and whether any run did.
pub fn run_all(
    request: &Request,
    jobs: Vec<Prepared>,
    progress: &Progress,
) -> Result<(Vec<SizeRuns>, bool), RunError> {
    let buffers = jobs[0].job.tasks.iter().map(|task| task.dispatch.buffers.values().iter());
    let bytes = buffers.map(|all| all.map(|buffer| buffer.size).sum::<u64>()).max().unwrap_or(0);
    let workers = request.threads.unwrap_or_else(cores).min((MAX_BYTES / bytes.max(1)) as usize);
    let (past, next) = (&Mutex::new(Past::default()), AtomicUsize::new(0));
    let jobs: Vec<_> = jobs.into_iter().map(|job| Mutex::new((Some(job), None))).collect();
    let work = |progress: &Progress| {
        let runner = request.runner(progress);
        loop {
            let earlier = Earlier { past, position: next.fetch_add(1, Ordering::Relaxed) };
            let is_idle = earlier.is_endless(request.schedule) || progress.is_cancelled();
            let Some(job) =
                jobs.get(earlier.position).filter(|_| earlier.position == 0 || !is_idle)
            else {
                return;
            };
            let (prepared, result) = &mut *job.lock().unwrap_or_else(PoisonError::into_inner);
            *result = prepared.take().map(|prepared| {
                let report = run_job(&prepared, request, &runner)?;
                let mut size = SizeRuns { report, runs: Vec::new(), prepared };
                size.run_schedules(request, &runner, &earlier)?;
                let endless = size.runs.iter().filter(|run| is_endless(request, run));
                earlier.past().endless.extend(endless.map(|run| (earlier.position, run.schedule)));
                Ok::<_, RunError>(size)
            });
            if matches!(result, Some(Err(_))) {
                next.store(jobs.len(), Ordering::Relaxed);
            }
        }
    };
    std::thread::scope(|scope| {
        // This thread works too, so the sizes run even if the system grants no other.
        for _ in 1..workers.min(jobs.len()) {
            drop(job_thread().spawn_scoped(scope, || work(&progress.part())));
        }
        work(progress);
    });
    let (mut sizes, mut endless) = (Vec::new(), Vec::new());
    for size in jobs.into_iter().map_while(|job| job.into_inner().ok()?.1) {
        let mut size = size?;
        size.runs.retain(|run| !endless.contains(&run.schedule));
        endless.extend(
            size.runs.iter().filter(|run| is_endless(request, run)).map(|run| run.schedule),
        );
        sizes.push(size);
        if endless.contains(&request.schedule) {
            break;
        }
    }
    Ok((sizes, !endless.is_empty()))
}

fn is_endless(request: &Request, run: &Run) -> bool {
    run.ending == Ending::StepLimit
        && request.passes[run.findings.len() - 1].run.max_steps.is_none()
}

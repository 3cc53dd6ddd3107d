//! Waiting for a long job: a progress bar on the terminal, and Ctrl-C to stop it.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use wavedbg_progress::Progress;

use crate::signals;

/// A job that ends sooner shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(600);
const TICK: Duration = Duration::from_millis(50);

/// A bar on standard error that counts `what`. It shows only on a terminal.
pub fn bar(what: &str) -> ProgressBar {
    let template = format!("{{wide_bar}} {{human_pos}}/{{human_len}} {what}, {{elapsed}} {{msg}}");
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(&template).expect("the template is valid"))
}

/// Runs `job`, and shows the workgroups that it has finished.
pub fn with_bar<T: Send>(job: impl FnOnce(&Progress) -> T + Send) -> io::Result<T> {
    with_bar_of("workgroups", job)
}

/// The same for a job that counts something else.
pub fn with_bar_of<T: Send>(what: &str, job: impl FnOnce(&Progress) -> T + Send) -> io::Result<T> {
    let (bar, started) = (bar(what), Instant::now());
    let result = interruptible(job, |progress| {
        let (done, total) = progress.position();
        if total > 0 && started.elapsed() > QUIET_TIME {
            bar.set_length(total);
            bar.set_position(done);
            bar.set_message("(Ctrl-C stops)");
        }
    });
    bar.finish_and_clear();
    result
}

/// Runs `job`, and calls `tick` now and then. The first Ctrl-C cancels the job's progress; the next
/// one, or one after the job, ends the program as usual.
pub fn interruptible<T: Send>(
    job: impl FnOnce(&Progress) -> T + Send,
    tick: impl Fn(&Progress),
) -> io::Result<T> {
    signals::stoppable(|progress| {
        std::thread::scope(|scope| {
            let (alive, ended) = mpsc::channel::<()>();
            let worker = wavedbg_runner::job_thread().spawn_scoped(scope, move || {
                let _alive = alive;
                job(progress)
            })?;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                tick(progress);
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

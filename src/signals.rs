//! Signals. Ctrl-C stops the job that is being waited for. Any other time, and for any other signal,
//! the program ends as it usually would, but leaves no temporary file and no raw terminal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use signal_hook::consts::SIGINT;
use wavedbg_progress::Progress;

/// Set by the handler itself, so that a job knows of Ctrl-C as soon as its child processes do.
static PRESSED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Whether the next Ctrl-C only stops a job.
static STOPS_JOB: AtomicBool = AtomicBool::new(false);
/// Held for good by the thread that ends the program.
static ENDING: Mutex<()> = Mutex::new(());

/// Removes what background work has left. If a signal is ending the program, this never returns.
pub fn finish() {
    let _ending = ENDING.lock();
    wavedbg_files::remove_temporaries();
}

/// Calls `job` with a progress that the first Ctrl-C cancels.
pub fn stoppable<T>(job: impl FnOnce(&Progress) -> T) -> T {
    PRESSED.store(false, Ordering::SeqCst);
    STOPS_JOB.store(true, Ordering::SeqCst);
    let result = job(&Progress::cancelled_by(PRESSED.clone()));
    // A Ctrl-C that has stopped this job must not also end the program when its turn comes.
    if !PRESSED.load(Ordering::SeqCst) {
        STOPS_JOB.store(false, Ordering::SeqCst);
    }
    PRESSED.store(true, Ordering::SeqCst);
    result
}

#[cfg(unix)]
pub fn install() -> io::Result<()> {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

    signal_hook::flag::register(SIGINT, PRESSED.clone())?;
    // Where the system does not tell, a program that has no terminal is left as it was started.
    let hangup = (!is_ignored(SIGHUP).unwrap_or(!crate::session::has_screen())).then_some(SIGHUP);
    let caught = [SIGINT, SIGTERM, SIGQUIT, SIGALRM, SIGXCPU, SIGXFSZ].into_iter().chain(hangup);
    let mut signals = signal_hook::iterator::Signals::new(caught)?;
    let watch = move || {
        for signal in &mut signals {
            // A write past the limit on a file's size fails by itself, with a message.
            if signal == SIGXFSZ || (signal == SIGINT && STOPS_JOB.swap(false, Ordering::SeqCst)) {
                continue;
            }
            // The main thread may fail for lack of its files, and must not report that.
            std::mem::forget(ENDING.lock());
            wavedbg_tui::abandon();
            wavedbg_files::remove_temporaries();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

#[cfg(not(unix))]
pub fn install() -> io::Result<()> {
    PRESSED.store(true, Ordering::SeqCst);
    signal_hook::flag::register_conditional_default(SIGINT, PRESSED.clone())?;
    signal_hook::flag::register(SIGINT, PRESSED.clone()).map(drop)
}

/// Whether the program was started with a signal ignored, as `nohup` starts it, if the system tells.
#[cfg(unix)]
pub fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u64::from_str_radix(mask.trim(), 16).ok()? >> (signal - 1) & 1 != 0)
}

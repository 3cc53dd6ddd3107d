//! The other end of the layer: it chooses what is captured, and writes the trace while the program runs.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It prints nothing, and
//! starts no program. Whatever goes wrong here, the program runs on.
#![cfg(unix)]

mod connection;
mod dispatch;
mod selection;
mod setup;
mod shader;
mod writer;

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use connection::Ledger;
pub use selection::{Filter, Selection};
use setup::Setup;
pub use writer::Written;

/// How often new connections are looked for.
const POLL: Duration = Duration::from_millis(5);

/// Why a capture could not begin, or why its file is not whole.
#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("cannot put the layer and its socket in {}: {cause}; TMPDIR names another folder", folder.display())]
    Setup { folder: PathBuf, cause: io::Error },
    #[error("wavedbg has its layer only for Linux")]
    NoLayer,
    #[error(transparent)]
    Write(#[from] wavedbg_files::WriteError),
}

/// A capture that waits for programs, which find it through [`Self::environment`].
pub struct Capture {
    setup: Setup,
    is_ending: Arc<AtomicBool>,
    listener: JoinHandle<Reach>,
    writer: JoinHandle<Written>,
}

/// How far the programs came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// None loaded the layer.
    Nothing,
    Instance,
    Device,
}

impl Capture {
    /// The file is made at the first dispatch, so a program that fails early replaces nothing.
    pub fn begin(output: &Path, selection: Selection) -> Result<Self, CaptureError> {
        wavedbg_files::check(output, wavedbg_files::Kind::Trace)?;
        let (setup, socket) = Setup::new()?;
        // Programs wait for a writer that falls behind, so that copies do not fill the memory.
        let (sender, entries) = mpsc::sync_channel(64);
        let (output, budget) = (output.to_owned(), selection.budget);
        let writer = thread::spawn(move || writer::write(entries, &output, budget));
        let (ledger, is_ending) = (Ledger::new(selection, sender), Arc::<AtomicBool>::default());
        let flag = is_ending.clone();
        let listener = thread::spawn(move || listen(&socket, &ledger, &flag));
        Ok(Self { setup, is_ending, listener, writer })
    }

    /// The variables to set for the program.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        self.setup.environment()
    }

    /// Writes what the programs have sent so far. One that still runs goes on without the capture.
    pub fn end(self) -> (Reach, Written) {
        self.is_ending.store(true, Ordering::SeqCst);
        let reach = self.listener.join().expect("listening does not panic");
        (reach, self.writer.join().expect("writing does not panic"))
    }
}

/// Serves each device of each process on a thread of its own.
fn listen(socket: &UnixListener, ledger: &Ledger, is_ending: &AtomicBool) -> Reach {
    thread::scope(|scope| {
        let (mut served, mut reach) =
            (Vec::<(UnixStream, thread::ScopedJoinHandle<_>)>::new(), Reach::Nothing);
        let mut join = |(stream, thread): (UnixStream, thread::ScopedJoinHandle<Reach>)| {
            // What is under way can still be read.
            stream.shutdown(Shutdown::Read).ok();
            reach = reach.max(thread.join().unwrap_or(Reach::Device));
        };
        loop {
            let is_last = is_ending.load(Ordering::SeqCst);
            let stream = match socket.accept() {
                Ok((stream, _)) => stream,
                Err(_) if is_last => break,
                Err(_) => {
                    thread::sleep(POLL);
                    continue;
                }
            };
            served.extract_if(.., |(_, thread)| thread.is_finished()).for_each(&mut join);
            if let Ok(own) = stream.try_clone() {
                served.push((stream, scope.spawn(move || connection::serve(&own, ledger))));
            }
        }
        served.into_iter().for_each(join);
        reach
    })
}

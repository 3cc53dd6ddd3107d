//! The debugger behind the Debug Adapter Protocol. Waves are its threads.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs no shader: a
//! [`Launcher`] gives it a debugger.

mod adapter;
mod breakpoints;
mod console;
mod lanes;
mod moving;
mod session;
mod sources;
mod variables;
mod wire;
mod work;

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use serde::Deserialize;
use wavedbg_debugger::Debugger;
use wavedbg_progress::Progress;

use crate::adapter::Adapter;
use crate::wire::Client;
use crate::work::Work;

/// The arguments of `launch`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// A shader, a job file or a trace.
    pub program: PathBuf,
    /// Further options, as on the command line.
    #[serde(default)]
    pub args: Vec<String>,
    /// The folder that relative paths count from.
    pub cwd: Option<PathBuf>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    no_debug: bool,
}

/// A finished run.
pub struct Launched {
    pub debugger: Debugger,
    /// Files on the disk that may be its sources.
    pub paths: Vec<PathBuf>,
    /// What there is to say of it.
    pub report: String,
    /// What `wavedbg run` would exit with.
    pub status: u8,
}

/// Why there is no run.
pub struct LaunchError {
    pub message: String,
    /// The file and the line to blame.
    pub place: Option<(PathBuf, u32)>,
}

pub type Launcher = fn(&Launch, &Progress) -> Result<Launched, LaunchError>;

/// Why a request fails.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the arguments are malformed: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error(transparent)]
    Debugger(#[from] wavedbg_debugger::Error),
    #[error("there is no request `{0}`")]
    UnknownRequest(String),
    #[error("nothing is launched")]
    NotLaunched,
    #[error("there is no {0} with this number at this stop")]
    Stale(&'static str),
    #[error("{0}")]
    Told(String),
}

/// Answers requests until the client disconnects or its input ends.
pub fn serve(
    input: impl BufRead + Send + 'static,
    output: impl Write + Send + 'static,
    launcher: Launcher,
) {
    let (client, work) = (Client::new(output), Arc::new(Work::default()));
    let (sender, requests) = mpsc::channel();
    let (reading, interrupted) = (client.clone(), work.clone());
    // It reads ahead, so that a request can cancel the one that is under way.
    std::thread::spawn(move || {
        for request in wire::requests(input, &reading) {
            interrupted.notice(&request);
            if sender.send(request).is_err() {
                break;
            }
        }
    });
    let mut adapter = Adapter::new(client, work, launcher);
    for request in requests {
        adapter.handle(&request);
        if request.command == "disconnect" {
            break;
        }
    }
}

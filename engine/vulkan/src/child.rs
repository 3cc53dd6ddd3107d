//! A worker, as wavedbg sees it: a process that may die or hang at any moment.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use wavedbg_progress::Progress;

use crate::protocol::{self, Blobs, Failure, Reply, Request};
use crate::{DeviceError, DeviceInfo, WORKER_ARGUMENT};

/// How often a wait looks whether it was cancelled.
const TICK: Duration = Duration::from_millis(25);
/// How long a process may take to go. One that is stuck in the kernel is left behind.
const PARTING: Duration = Duration::from_secs(2);
/// The least time for a step that runs none of the user's code.
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Child {
    process: process::Child,
    requests: ChildStdin,
    replies: Receiver<(Reply, Blobs)>,
    /// Gets the last line of its standard error, once that is closed.
    last_words: Receiver<String>,
    is_waiting: bool,
}

/// One request's terms.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// For messages: "the driver crashed while ...".
    pub doing: &'static str,
    pub limit: Duration,
    pub progress: &'a Progress,
}

impl<'a> Step<'a> {
    /// Any step but the plain dispatch, whose limit is given.
    pub fn patient(doing: &'static str, limit: Duration, progress: &'a Progress) -> Self {
        Self { doing, limit: limit.saturating_mul(10).max(LEAST_PATIENCE), progress }
    }
}

impl Child {
    pub fn start(program: &Path) -> Result<Self, DeviceError> {
        let mut command = Command::new(program);
        command.arg(WORKER_ARGUMENT);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Mesa's cache serves lavapipe's texel code of one width to another, which then crashes.
        if std::env::var_os("LP_NATIVE_VECTOR_WIDTH").is_some() {
            command.env("MESA_SHADER_CACHE_DISABLE", "true");
        }
        // Ctrl-C is for us to act on. The worker ends by itself when its input does.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut process = command.spawn().map_err(|error| DeviceError::Spawn(error.to_string()))?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(requests), Some(output), Some(errors)) = pipes else {
            unreachable!("all three pipes were asked for")
        };
        let ((reply, replies), (said, last_words)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            while protocol::receive(&mut output).is_ok_and(|message| reply.send(message).is_ok()) {}
        });
        thread::spawn(move || {
            let lines = BufReader::new(errors).split(b'\n').map_while(Result::ok);
            let last = lines.filter(|line| !line.trim_ascii().is_empty()).last();
            last.map(|line| said.send(String::from_utf8_lossy(&line).chars().take(300).collect()))
        });
        Ok(Self { process, requests, replies, last_words, is_waiting: false })
    }

    /// Whether it has answered every request.
    pub fn is_idle(&self) -> bool {
        !self.is_waiting
    }

    pub fn list(
        &mut self,
        limit: Duration,
        progress: &Progress,
    ) -> Result<Vec<DeviceInfo>, DeviceError> {
        match self.ask(
            &Request::List,
            &[],
            Step::patient("listing its devices", limit, progress),
        )? {
            (Reply::Devices(devices), _) if !devices.is_empty() => Ok(devices),
            _ => Err(DeviceError::NoDevice("no driver found one".to_owned())),
        }
    }

    pub fn ask(
        &mut self,
        request: &Request,
        blobs: &[&[u8]],
        Step { doing, limit, progress }: Step<'_>,
    ) -> Result<(Reply, Blobs), DeviceError> {
        self.is_waiting = true;
        if protocol::send(&mut self.requests, request, blobs).is_err() {
            return Err(self.crash(doing));
        }
        let started = Instant::now();
        let (reply, blobs) = loop {
            match self.replies.recv_timeout(TICK) {
                Ok(message) => break message,
                Err(RecvTimeoutError::Disconnected) => return Err(self.crash(doing)),
                Err(_) if progress.is_cancelled() => return Err(DeviceError::Interrupted),
                Err(_) if started.elapsed() > limit => {
                    let seconds = limit.as_secs_f64().to_string();
                    return Err(DeviceError::TimedOut { doing, seconds });
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        self.is_waiting = false;
        match reply {
            Reply::Failed(Failure::NoLoader(cause)) => Err(DeviceError::NoLoader(cause)),
            Reply::Failed(Failure::NoDevice(cause)) => Err(DeviceError::NoDevice(cause)),
            Reply::Failed(Failure::Lost) => Err(DeviceError::Lost(doing)),
            Reply::Failed(Failure::Lacks(what)) => {
                Err(DeviceError::Lacks { device: "the device".to_owned(), what })
            }
            Reply::Failed(Failure::Invalid(message)) => {
                Err(DeviceError::Invalid { doing, message })
            }
            Reply::Failed(Failure::Other(cause)) => Err(DeviceError::Failed { doing, cause }),
            Reply::Done | Reply::Devices(_) | Reply::Dispatched(_) => Ok((reply, blobs)),
        }
    }

    fn crash(&mut self, doing: &'static str) -> DeviceError {
        let status = self.await_end().map(|status| status.to_string());
        let causes: Vec<_> =
            status.into_iter().chain(self.last_words.recv_timeout(PARTING).ok()).collect();
        DeviceError::Crashed { doing, cause: causes.join("; ") }
    }

    fn await_end(&mut self) -> Option<process::ExitStatus> {
        let started = Instant::now();
        loop {
            match self.process.try_wait().ok()? {
                None if started.elapsed() < PARTING => thread::sleep(Duration::from_millis(2)),
                status => return status,
            }
        }
    }
}

/// The system frees all that the process held, a running dispatch too.
impl Drop for Child {
    fn drop(&mut self) {
        if self.process.kill().is_ok() {
            self.await_end();
        }
    }
}

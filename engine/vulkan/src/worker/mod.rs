//! The worker: the only code that calls a driver, in a process of its own.
//!
//! It is ended at its first failure, so nothing that a failed step leaves behind has to be freed.

// ash marks every call into a driver as unsafe.
#![allow(unsafe_code)]

mod descriptors;
mod device;
mod draw;
mod images;
mod instance;
mod memory;
mod session;
mod validation;

use std::io::{self, BufReader, BufWriter};
use std::sync::mpsc;
use std::thread;

use ash::vk;

use crate::protocol::{self, Blobs, Failure, Reply, Request};
use device::Device;
use instance::Instance;
use session::Session;

type Done<T = ()> = Result<T, Failure>;

impl From<vk::Result> for Failure {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_DEVICE_LOST => Self::Lost,
            _ => Self::Other(format!("VK_{result:?}")),
        }
    }
}

#[derive(Default)]
struct Worker {
    session: Option<Session>,
    /// That of the last session. Opening one takes longer than most dispatches.
    spare: Option<Device>,
    instance: Option<Instance>,
}

/// Answers the requests on standard input, and ends the process when that is closed.
pub fn serve() -> ! {
    let (sender, requests) = mpsc::channel();
    // On a thread of its own, this sees wavedbg go even while a dispatch never ends.
    thread::spawn(move || {
        let mut input = BufReader::new(io::stdin());
        while protocol::receive(&mut input).is_ok_and(|request| sender.send(request).is_ok()) {}
        leave()
    });
    let (mut worker, mut output) = (Worker::default(), BufWriter::new(io::stdout()));
    for (request, blobs) in requests {
        let answer = worker.answer(request, blobs);
        let answer = validation::check().and(answer);
        let (reply, blobs) = answer.unwrap_or_else(|failure| (Reply::Failed(failure), Vec::new()));
        let blobs: Vec<&[u8]> = blobs.iter().map(Vec::as_slice).collect();
        if protocol::send(&mut output, &reply, &blobs).is_err() {
            break;
        }
    }
    leave()
}

/// A driver's exit handlers may wait for its dispatch, so none may run.
fn leave() -> ! {
    #[cfg(unix)]
    {
        unsafe extern "C" {
            safe fn _exit(status: i32) -> !;
        }
        _exit(0)
    }
    #[cfg(not(unix))]
    std::process::exit(0)
}

impl Worker {
    fn answer(&mut self, request: Request, blobs: Blobs) -> Done<(Reply, Blobs)> {
        let instance = match &self.instance {
            Some(instance) => instance,
            None => self.instance.insert(Instance::new()?),
        };
        match (request, &mut self.session) {
            (Request::List, _) => return Ok((Reply::Devices(instance.describe()?), Vec::new())),
            (Request::Open(job), session) => {
                self.spare.take_if(|spare| !spare.suits(&job)).into_iter().for_each(Device::close);
                let device = self.spare.take().map_or_else(|| Device::open(instance, &job), Ok)?;
                *session = Some(Session::open(device, *job, blobs)?);
            }
            (Request::Close, session) => self.spare = session.take().map(Session::close),
            (_, None) => return Err(Failure::Other("no device is open".to_owned())),
            (Request::Compile, Some(session)) => session.compile(&blobs)?,
            (Request::Reset { log }, Some(session)) => session.reset(log)?,
            (Request::Dispatch(groups), Some(session)) => {
                return Ok((Reply::Dispatched(session.dispatch(groups)?), Vec::new()));
            }
            (Request::ReadOutputs, Some(session)) => return Ok((Reply::Done, session.outputs()?)),
            (Request::ReadBuffer(index), Some(session)) => {
                return Ok((Reply::Done, vec![session.buffer(index)?]));
            }
            (Request::ReadLog(bytes), Some(session)) => {
                return Ok((Reply::Done, vec![session.log(bytes)?]));
            }
        }
        Ok((Reply::Done, Vec::new()))
    }
}

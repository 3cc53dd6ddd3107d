//! What wavedbg and its worker say to each other. Each request gets one reply.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::DeviceInfo;

/// Begins each message. Drivers and layers print to standard output too, and that is skipped.
const MARK: &[u8] = b"\xffwavedbg message";

/// Raw bytes that follow a message.
pub type Blobs = Vec<Vec<u8>>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    List,
    /// Opens a device. A blob follows for each buffer, with its first bytes.
    Open(Job),
    /// Compiles the module in the blob. It replaces the one before.
    Compile,
    /// Fills the buffers, and makes a new log buffer of this size and with this first cell.
    Reset {
        log: Option<(u64, [u32; 4])>,
    },
    /// This many workgroups.
    Dispatch([u32; 3]),
    /// Asks for a blob for each writable buffer.
    ReadOutputs,
    /// Asks for this many bytes of the log buffer.
    ReadLog(u64),
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Devices(Vec<DeviceInfo>),
    /// The seconds between the device's timestamps, if it has any.
    Dispatched(Option<f64>),
    Failed(Failure),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    NoLoader(String),
    NoDevice(String),
    Lost,
    Other(String),
}

/// A dispatch, in Vulkan's terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Its position in the loader's list.
    pub device: usize,
    pub features: Vec<String>,
    pub extensions: Vec<String>,
    /// The size of each, and whether it is writable.
    pub buffers: Vec<(u64, bool)>,
    pub descriptors: Vec<Descriptor>,
    /// In set 0.
    pub log_binding: Option<u32>,
    pub push_constants: Vec<u8>,
    pub specialization: Vec<(u32, Vec<u8>)>,
    pub entry: String,
    /// None where the device has only one.
    pub wave_size: Option<u32>,
    pub full_waves: bool,
}

/// One binding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    /// A `VkDescriptorType`.
    pub kind: i32,
    pub views: Vec<View>,
}

/// One element of a binding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct View {
    pub buffer: usize,
    /// Never zero.
    pub bytes: u64,
    /// A `VkFormat`, for a texel buffer.
    pub format: Option<i32>,
}

pub fn send(out: &mut impl Write, message: &impl Serialize, blobs: &[&[u8]]) -> io::Result<()> {
    let head = postcard::to_stdvec(message).map_err(io::Error::other)?;
    out.write_all(MARK)?;
    out.write_all(&(blobs.len() as u64).to_le_bytes())?;
    for blob in [head.as_slice()].iter().chain(blobs) {
        out.write_all(&(blob.len() as u64).to_le_bytes())?;
        out.write_all(blob)?;
    }
    out.flush()
}

pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<(T, Blobs)> {
    let mut matched = 0;
    while matched < MARK.len() {
        let [byte] = array(input)?;
        matched = if byte == MARK[matched] { matched + 1 } else { usize::from(byte == MARK[0]) };
    }
    let count = u64::from_le_bytes(array(input)?);
    let message = postcard::from_bytes(&blob(input)?).map_err(io::Error::other)?;
    Ok((message, (0..count).map(|_| blob(input)).collect::<io::Result<_>>()?))
}

fn array<const LEN: usize>(input: &mut impl Read) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn blob(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let (len, mut bytes) = (u64::from_le_bytes(array(input)?), Vec::new());
    let is_whole = input.take(len).read_to_end(&mut bytes)? as u64 == len;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_found_behind_what_a_driver_prints() {
        let mut stream = b"WARNING: not conformant \xffwave\xff".to_vec();
        send(&mut stream, &Request::ReadLog(7), &[b"one", b""]).unwrap();
        let (message, blobs) = receive(&mut stream.as_slice()).unwrap();
        assert!(matches!(message, Request::ReadLog(7)));
        assert_eq!(blobs, [b"one".to_vec(), Vec::new()]);
        assert!(receive::<Request>(&mut &stream[..stream.len() - 9]).is_err());
    }
}

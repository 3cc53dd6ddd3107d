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
    Open(Box<Job>),
    /// Compiles the module in the first blob, and a draw's vertex shader in the second. They replace
    /// those before.
    Compile,
    /// Fills the buffers, and makes a new log buffer of this size and with this first cell.
    Reset {
        log: Option<(u64, [u32; 4])>,
    },
    /// This many workgroups; or the draw, which none makes empty.
    Dispatch([u32; 3]),
    /// Asks for a blob for each writable buffer.
    ReadOutputs,
    /// Asks for this many bytes of the log buffer.
    ReadLog(u64),
    /// Asks for all the bytes of this buffer.
    ReadBuffer(usize),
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
    /// What the device has not, as a noun.
    Lacks(String),
    /// A message of the validation layer.
    Invalid(String),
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
    pub images: Vec<Image>,
    pub descriptors: Vec<Descriptor>,
    /// In set 0.
    pub log_binding: Option<u32>,
    pub push_constants: Vec<u8>,
    pub specialization: Vec<(u32, Vec<u8>)>,
    /// The buffers that need a device address, each with the specialization constant that gets it.
    pub addressed: Vec<(usize, u32)>,
    pub entry: String,
    /// None where the device has only one.
    pub wave_size: Option<u32>,
    pub full_waves: bool,
    pub draw: Option<Draw>,
}

/// Each number that has a name in Vulkan is that enum or those flags.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    /// These two are the vertex shader's.
    pub entry: String,
    pub specialization: Vec<(u32, Vec<u8>)>,
    pub attributes: Vec<Attribute>,
    pub indices: Option<View>,
    /// The first, and their number.
    pub vertices: [u32; 2],
    pub instances: [u32; 2],
    pub topology: i32,
    pub size: [u32; 2],
    pub viewport: [f32; 6],
    pub cull: u32,
    pub front: i32,
    /// By location.
    pub targets: Vec<Option<Target>>,
    /// With the test, and whether it writes.
    pub depth: Option<(ImageView, i32, bool)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    pub location: u32,
    pub view: View,
    pub stride: u32,
    pub per_instance: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub view: ImageView,
    /// Those that the shader has a value for.
    pub channels: u32,
    /// For colour and for alpha: the two factors and the op.
    pub blend: Option<[[i32; 3]; 2]>,
}

/// One binding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    /// A `VkDescriptorType`.
    pub kind: i32,
    /// Each of these three is empty, or has an item for each element.
    pub views: Vec<View>,
    pub images: Vec<ImageView>,
    pub samplers: Vec<Sampler>,
}

impl Descriptor {
    pub fn count(&self) -> usize {
        self.views.len().max(self.images.len()).max(self.samplers.len())
    }
}

/// An image. Each number that has a name in Vulkan is that enum or those flags.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// The buffer that holds its texels.
    pub buffer: usize,
    /// For each mip, its bytes in that buffer and its size.
    pub mips: Vec<(std::ops::Range<u64>, [u32; 3])>,
    pub layers: u32,
    pub axes: usize,
    pub format: i32,
    pub aspect: u32,
    pub usage: u32,
    pub flags: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageView {
    pub image: usize,
    pub kind: i32,
    pub format: i32,
    pub usage: u32,
    /// The `VkFormatFeatureFlags` that it needs.
    pub needed: u32,
    pub swizzle: [i32; 4],
    /// The first, and their number.
    pub mips: [u32; 2],
    pub layers: [u32; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampler {
    /// For magnifying, for minifying, and between mips.
    pub linear: [bool; 3],
    pub address: [i32; 3],
    /// The bias, the lowest and the highest.
    pub levels: [f32; 3],
    pub anisotropy: Option<f32>,
    pub compare: Option<i32>,
    pub border: i32,
    pub custom_border: Option<[u32; 4]>,
    pub reduction: Option<i32>,
    pub unnormalized: bool,
    pub seamless_cube: bool,
}

/// One element of a binding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct View {
    pub buffer: usize,
    pub offset: u64,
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

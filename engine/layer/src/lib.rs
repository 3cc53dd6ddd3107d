//! The Vulkan layer of `wavedbg capture`, and what it says to the process that writes the trace.
//!
//! This crate is internal to wavedbg, and its API may change in any release. The layer runs inside the
//! user's program, so it knows no SPIR-V and no trace format, and depends only on ash. It shadows the
//! program's objects, records copies around chosen dispatches, and sends what they copied over a
//! socket. A fault of its own ends the capture, and never the program.

// Every call between the program, the loader and a driver is unsafe. One reason holds for nearly all of
// them: the program passes what Vulkan requires, and the layer hands that on or only reads it.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn)]

#[cfg(unix)]
mod copies;
#[cfg(unix)]
mod descriptor_buffers;
#[cfg(unix)]
mod descriptors;
#[cfg(unix)]
mod device;
#[cfg(unix)]
mod hooks;
#[cfg(unix)]
mod link;
#[cfg(unix)]
mod loader;
pub mod messages;
#[cfg(unix)]
mod objects;
#[cfg(unix)]
mod staging;

#[cfg(unix)]
pub use loader::negotiate;

/// The name in the layer's manifest.
pub const NAME: &str = "VK_LAYER_WAVEDBG_capture";
/// The variable that names the socket. Without it the layer only hands calls on.
pub const SOCKET_VARIABLE: &str = "WAVEDBG_CAPTURE_SOCKET";

/// The shared library; empty on a system that has no layer yet.
#[cfg(not(shared_library))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));

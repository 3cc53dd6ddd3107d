//! The data model of wavedbg traces, with the reader and writer of `.wavetrace` files.
//!
//! This crate depends on no other part of wavedbg. [`Trace::open`] reads one dispatch of a file, and
//! [`TraceFile`] any of them. The events of each
//! recorded wave are in its [`WaveLog`], and [`Maps`] says what their ids stand for.
//!
//! ```no_run
//! use wavedbg_trace_format::{SiteKind, Trace};
//!
//! let trace = Trace::open("bug.wavetrace".as_ref())?;
//! let log = &trace.execution.groups[0].waves[0].log;
//! for step in 0..log.len() {
//!     if let SiteKind::WaveOp { name, .. } = &trace.maps.sites[log.site(step)].kind {
//!         println!("step {step}: {name} in {}", log.mask(step).describe());
//!     }
//! }
//! # Ok::<(), wavedbg_trace_format::TraceError>(())
//! ```

#![warn(missing_docs)]

mod addresses;
mod atomic;
mod capture;
mod dispatch;
mod draw;
mod file;
mod finding;
mod flow;
mod group;
mod ids;
mod image;
mod log;
mod maps;
mod mask;
mod matrix;
mod memory;
mod minifloat;
mod sampler;
mod sharing;
mod site;
mod summary;
mod texel_format;
mod text;
mod trace;
mod types;

pub use addresses::*;
pub use atomic::*;
pub use capture::*;
pub use dispatch::*;
pub use draw::*;
pub use file::{FORMAT_VERSION, TraceError, TraceFile, TraceWriter};
pub use finding::*;
pub use flow::*;
pub use group::*;
pub use ids::*;
pub use image::*;
pub use log::*;
pub use maps::*;
pub use mask::*;
pub use matrix::*;
pub use memory::*;
pub use minifloat::*;
pub use sampler::*;
pub use sharing::*;
pub use site::*;
pub use summary::*;
pub use texel_format::*;
pub use text::*;
pub use trace::*;
pub use types::*;

//! The data model of wavedbg traces, with the reader and writer of `.wavetrace` files.
//!
//! This crate depends on no other part of wavedbg. [`Trace::open`] reads a file; the events of each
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

mod dispatch;
mod file;
mod finding;
mod ids;
mod log;
mod maps;
mod mask;
mod progress;
mod sharing;
mod site;
mod text;
mod trace;
mod types;

pub use dispatch::*;
pub use file::{FORMAT_VERSION, TraceError, write_atomically};
pub use finding::*;
pub use ids::*;
pub use log::*;
pub use maps::*;
pub use mask::*;
pub use progress::*;
pub use sharing::*;
pub use site::*;
pub use text::*;
pub use trace::*;
pub use types::*;

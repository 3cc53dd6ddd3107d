//! The data model of wavedbg traces, with the reader and writer of `.wavetrace` files.
//!
//! This crate depends on no other part of wavedbg.

#![warn(missing_docs)]

mod dispatch;
mod finding;
mod ids;
mod log;
mod maps;
mod mask;
mod progress;
mod site;
mod trace;
mod types;

pub use dispatch::*;
pub use finding::*;
pub use ids::*;
pub use log::*;
pub use maps::*;
pub use mask::*;
pub use progress::*;
pub use site::*;
pub use trace::*;
pub use types::*;

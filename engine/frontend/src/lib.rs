//! From shaders and options to a job: compilers, inputs, expectations, and the buffers that live
//! across dispatches.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs no shader, and
//! parses no shading language: what is debugged is what the real compiler emits. It knows no test
//! format either, and learns what a file asks for from [`Directives`].

mod compile;
mod draws;
mod entries;
mod error;
pub mod images;
pub mod inputs;
mod job;
pub mod judge;
pub mod numbers;
mod options;
mod program;
mod save;
pub mod scan;
mod shader;
mod stored;
mod task;
pub mod text;
mod tolerance;
mod view;
mod wave_sizes;

pub use compile::{
    Compiler, PINNED_SLANGC, Tool, Unit, cache_folder, install_slangc, print_with_slangc,
    without_paths,
};
pub use draws::{DrawOptions, Target};
pub use error::{FrontendError, Result};
pub use job::{Job, JobBuilder, Resources, Snapshot};
pub use judge::Undefined;
pub use options::{Assignment, Format, Given, Options};
pub use program::Builds;
pub use save::Save;
pub use shader::{Directives, OwnInputs, Shader, Source};
pub use task::Task;
pub use tolerance::Tolerance;
pub use view::{Value, View};

//! From a file and options to a dispatch and its expectations: compilers, test formats and inputs.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs no shader, and
//! parses no shading language: what is debugged is what the real compiler emits.

mod compile;
mod error;
mod filecheck;
mod inputs;
mod job;
mod judge;
mod numbers;
mod offload;
mod options;
mod scan;
mod shader;
mod slang_test;
mod text;
mod view;

pub use compile::{PINNED_SLANGC, Tool, cache_folder, install_slangc};
pub use error::FrontendError;
pub use job::{Builds, Job};
pub use options::{Assignment, Format, Options};
pub use shader::{Shader, Standing};
pub use slang_test::SimpleOutcome;
pub use view::View;

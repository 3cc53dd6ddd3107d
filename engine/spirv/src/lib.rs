//! SPIR-V for wavedbg: parsing, reflection, disassembly, source maps, probe sites, instrumentation.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs nothing and
//! reads no file. Modules are untrusted: a bad one gives an error, never a panic.

mod atomic;
mod constants;
mod disassemble;
mod entry;
mod flow;
mod foreign;
mod graft;
mod instrument;
mod layout;
mod maps;
mod module;
mod operands;
mod plan;
mod pointer;
mod reflect;
mod scrub;
mod wave_op;

pub use atomic::Atomic;
pub use constants::{Constants, scalar_type};
pub use disassemble::{disassemble, listing};
pub use entry::EntryPoint;
pub use flow::{Block, Flow, switch_cases};
pub use foreign::ForeignFeature;
pub use graft::borrow_lines;
pub use instrument::{
    Burst, EventLayout, Instrumented, Instrumenting, LogShape, Piece, UNKNOWN_MEMORY, instrument,
    stripped,
};
pub use layout::Layouts;
pub use module::{ExtSet, Function, Id, Instruction, Module, string_words};
pub use plan::{Plan, Probe, Source, When};
pub use pointer::{PathStep, PointerPath};
pub use reflect::{Descriptors, Resource, ResourceKind, SpecConstant};
pub use scrub::scrub;
pub use wave_op::WaveCall;

/// Why a module cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpirvError {
    #[error("this is not a SPIR-V module: it does not start with the SPIR-V header")]
    NotSpirv,
    #[error("the SPIR-V module is cut off or damaged at word {word}")]
    Truncated { word: usize },
    #[error("the SPIR-V module is invalid: {0}")]
    Invalid(String),
    #[error("the module has no compute entry point named `{0}`")]
    NoEntry(String),
    #[error("the workgroup size is {0:?}, but a workgroup has 1 to 1024 threads")]
    GroupSize([u32; 3]),
}

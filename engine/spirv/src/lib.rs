//! SPIR-V for wavedbg: parsing, reflection, disassembly, source maps, probe sites, instrumentation.
//!
//! This crate is internal to wavedbg, and its API may change in any release. It runs nothing and
//! reads no file. Modules are untrusted: a bad one gives an error, never a panic.

mod addresses;
mod atomic;
mod constants;
mod decompile;
mod disassemble;
mod entry;
mod flow;
mod foreign;
mod graft;
mod id_map;
mod image;
mod instrument;
mod layout;
mod maps;
mod matrix;
mod module;
mod operands;
mod passthrough;
mod patch;
mod plan;
mod pointer;
mod ports;
mod reflect;
mod scrub;
mod upgrade;
mod wave_op;

pub use atomic::Atomic;
pub use constants::{Constants, scalar_type};
pub use decompile::{LISTING_ENDING, with_listing};
pub use disassemble::{disassemble, listing};
pub use entry::EntryPoint;
pub use flow::{Block, Flow, switch_cases};
pub use foreign::ForeignFeature;
pub use graft::borrow_lines;
pub use id_map::IdMap;
pub use image::{ImageCall, ImageType, compared_variables};
pub use instrument::{
    Burst, Drawing, EventLayout, Instrumented, Instrumenting, LogShape, MatrixLayout, MatrixTables,
    Piece, UNKNOWN_MEMORY, instrument, stripped, with_instance_output,
};
pub use layout::Layouts;
pub use maps::Sink;
pub use matrix::{MatrixAccess, matrix_shape};
pub use module::{ExtSet, Function, Id, Instruction, Module, string_words};
pub use passthrough::{Passed, passthrough};
pub use patch::{
    BlockLayout, HlslFacts, PatchError, SPARE_PAGE_BYTES, clamp_indices, first_free_constant,
    with_calls_as_demotions, with_device_addresses, with_dxc_layout, with_dxc_semantics,
    with_flat_descriptor_arrays, with_maximal_reconvergence, without_lines_of,
    without_workgroup_layouts,
};
pub use plan::{Plan, Probe, Source, When};
pub use pointer::{PathStep, PointerPath};
pub use ports::{Interpolation, Link, Port, Ports};
pub use reflect::{Descriptors, Resource, ResourceKind, SpecConstant};
pub use scrub::scrub;
pub use upgrade::{have_same_events, upgraded};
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
    #[error("the module has no {} entry point named `{name}`", stage.name())]
    NoEntry { name: String, stage: trace_format::ShaderStage },
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("the workgroup size is {0:?}, but a workgroup has 1 to 1024 threads")]
    GroupSize([u32; 3]),
}

//! Changes to a compiler's module: to give it another compiler's meaning, or to suit a device.
//!
//! A patch keeps every id of the module, so that its debug information stays true.

mod addresses;
mod bounds;
mod demotion;
mod descriptors;
mod editor;
mod hlsl;
mod library;
mod relayout;
mod workgroup;

pub use addresses::{SPARE_PAGE_BYTES, first_free_constant, with_device_addresses};
pub use bounds::clamp_indices;
pub use demotion::with_calls_as_demotions;
pub use descriptors::with_flat_descriptor_arrays;
pub use hlsl::{HlslFacts, with_dxc_semantics, with_maximal_reconvergence};
pub use library::without_lines_of;
pub use relayout::{BlockLayout, with_dxc_layout};
pub use workgroup::without_workgroup_layouts;

use crate::SpirvError;

/// Why a module cannot be given dxc's meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PatchError {
    /// A construct that slangc compiles otherwise, and that no patch mends.
    Differs {
        /// The construct, as the object of a sentence.
        what: String,
        /// Its file and line, if the module has lines.
        place: Option<(String, u32)>,
    },
    Module(SpirvError),
}

impl From<SpirvError> for PatchError {
    fn from(error: SpirvError) -> Self {
        Self::Module(error)
    }
}

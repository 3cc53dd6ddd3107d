//! Dispatches that were captured from a running program.
//!
//! Such a dispatch is stored with its inputs and the outputs that the device gave. It has no steps,
//! and no maps but its files and its workgroup size, until a back end runs it again.

use crate::{Backend, Trace};

/// What a capture knows of a dispatch, beyond what is needed to run it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capture {
    /// The debug name of its pipeline, or else a name that stands for its module.
    pub name: String,
    /// The name of the device that the program ran on.
    pub device: String,
    /// Of the features that change what a shader does, those that the program turned on, such as
    /// `robustBufferAccess`.
    pub features: Vec<String>,
    /// The device's limits, by their names in Vulkan.
    pub limits: Vec<(String, u64)>,
    /// Whether its pipeline required the wave size that it ran with.
    pub requires_wave_size: bool,
}

impl Capture {
    /// Whether the program turned this feature on.
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own == feature)
    }

    /// One of the device's limits.
    pub fn limit(&self, name: &str) -> Option<u64> {
        self.limits.iter().find(|(own, _)| own == name).map(|(_, limit)| *limit)
    }
}

impl Trace {
    /// Whether it is as a capture left it, with a device's outputs and no steps.
    pub fn is_as_captured(&self) -> bool {
        self.dispatch.capture.is_some()
            && self.execution.backend != Backend::Emulator
            && self.execution.groups.is_empty()
    }
}

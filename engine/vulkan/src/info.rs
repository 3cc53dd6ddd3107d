//! What a device can do, and which one is used.

use ash::vk;
use serde::{Deserialize, Serialize};

use crate::DeviceError;

/// A device, as its driver describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Its position in the loader's list.
    pub number: usize,
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// The size that it uses unless it is asked for another.
    pub wave_size: u32,
    /// The sizes that it can be asked for, rising.
    pub wave_sizes: Vec<u32>,
    /// Lower for a kind of device that is faster.
    pub(crate) rank: u8,
    /// Its version of Vulkan, packed as the API has it.
    pub version: u32,
    pub(crate) is_lavapipe: bool,
    /// Whether a pipeline has to say which wave size it wants.
    pub(crate) varies_waves: bool,
    /// Whether it has several wave sizes, and a compute pipeline cannot choose among them.
    pub(crate) picks_waves: bool,
    /// `VkSubgroupFeatureFlags`, for compute shaders.
    pub(crate) wave_ops: u32,
    /// The `VkShaderStageFlags` of the stages that have them.
    pub(crate) wave_stages: u32,
    /// Those of [`crate::features::FEATURES`] that it has, and its float controls.
    pub(crate) features: Vec<String>,
    pub(crate) extensions: Vec<String>,
    pub(crate) limits: Limits,
    /// The multiply-adds of cooperative matrices that its waves can do.
    pub(crate) matrices: Vec<crate::matrices::Product>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub group_threads: u32,
    /// Of one workgroup, where the wave size is asked for.
    pub waves: u32,
    pub shared_bytes: u32,
    pub push_bytes: u32,
    pub storage_bytes: u64,
    pub uniform_bytes: u32,
    pub texels: u32,
    /// What the offset of each kind of view must be a multiple of.
    pub storage_alignment: u64,
    pub uniform_alignment: u64,
    pub texel_alignment: u64,
    pub sets: u32,
    pub storage_buffers: u32,
    pub uniform_buffers: u32,
    pub sampled_images: u32,
    pub storage_images: u32,
    pub samplers: u32,
    pub targets: u32,
    pub attributes: u32,
    pub vertex_stride: u32,
    /// The locations between a vertex and a fragment shader.
    pub varyings: u32,
    /// The pixels along a side of a draw.
    pub side: u32,
    /// The bits of two floats: the largest bias of a sampler, and its largest anisotropy.
    pub lod_bias: u32,
    pub anisotropy: u32,
    /// The largest heap of device memory.
    pub memory_bytes: u64,
}

impl DeviceInfo {
    /// Such as `1.4`.
    pub fn vulkan_version(&self) -> String {
        format!("{}.{}", vk::api_version_major(self.version), vk::api_version_minor(self.version))
    }

    /// Such as `32 or 64`.
    pub fn wave_sizes_text(&self) -> String {
        self.wave_sizes.iter().map(u32::to_string).collect::<Vec<_>>().join(" or ")
    }

    pub fn has_maximal_reconvergence(&self) -> bool {
        self.has("shader_maximal_reconvergence")
    }

    pub fn has_partitioned_ops(&self) -> bool {
        self.wave_ops & vk::SubgroupFeatureFlags::PARTITIONED_NV.as_raw() != 0
    }

    pub(crate) fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|name| name == feature)
    }

    pub(crate) fn has_extension(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub(crate) fn lacks(&self, what: impl Into<String>) -> DeviceError {
        DeviceError::Lacks { device: self.name.clone(), what: what.into() }
    }

    pub(crate) fn check_wave_size(&self, asked: u32) -> Result<(), DeviceError> {
        if self.wave_sizes.contains(&asked) {
            return Ok(());
        }
        let advice = match (self.is_lavapipe, asked) {
            (true, 4) => "; LP_NATIVE_VECTOR_WIDTH=128 gives it 4",
            (true, 8) => "; LP_NATIVE_VECTOR_WIDTH=256 gives it 8",
            (true, 16) => "; LP_NATIVE_VECTOR_WIDTH=512 gives it 16",
            _ => "",
        };
        let (device, has) = (self.name.clone(), self.wave_sizes_text());
        Err(DeviceError::WaveSize { device, has, asked, advice })
    }
}

/// The device with this number, else the fastest whose name or driver holds the text.
pub fn choose<'a>(
    devices: &'a [DeviceInfo],
    asked: Option<&str>,
) -> Result<&'a DeviceInfo, DeviceError> {
    let text = asked.unwrap_or_default().to_lowercase();
    let matches = |device: &&DeviceInfo| {
        let alias = if device.is_lavapipe { "lavapipe" } else { "" };
        format!("{} {} {alias}", device.name, device.driver).to_lowercase().contains(&text)
    };
    let found = match text.parse::<usize>() {
        // A longer number is a part of a name, such as 4090.
        Ok(number) if text.len() == 1 || number < devices.len() => devices.get(number),
        _ => devices.iter().filter(matches).min_by_key(|device| device.rank),
    };
    found.ok_or_else(|| DeviceError::NoSuchDevice {
        asked: asked.unwrap_or_default().to_owned(),
        found: devices.iter().map(|device| format!("{}: {}", device.number, device.name)).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_chosen_by_speed_number_or_name() {
        let kinds = [("llvmpipe", 3), ("Intel Iris", 1), ("GeForce RTX 4090", 0)];
        let device = |(number, (name, rank)): (usize, (&str, u8))| DeviceInfo {
            number,
            name: name.to_owned(),
            rank,
            is_lavapipe: number == 0,
            ..DeviceInfo::default()
        };
        let devices: Vec<_> = kinds.into_iter().enumerate().map(device).collect();
        let chosen = |asked| choose(&devices, asked).ok().map(|device| device.number);
        let asked = ["0", "iris", "4090", "Lavapipe", "4", "radeon"].map(Some);
        assert_eq!(chosen(None), Some(2));
        assert_eq!(asked.map(chosen), [Some(0), Some(1), Some(2), Some(0), None, None]);
    }
}

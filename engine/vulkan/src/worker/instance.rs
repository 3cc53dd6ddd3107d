//! The loader, and what it says of its devices.

use std::ffi::{CStr, FromBytesUntilNulError, c_void};
use std::mem::offset_of;

use ash::vk;
use trace_format::WAVE_SIZES;

use super::{Done, validation};
use crate::DeviceInfo;
use crate::features::{FIRST_FLAG, Feature};
use crate::info::Limits;
use crate::protocol::Failure;

/// The newest version that is asked for. All that came later is reached through extensions.
const VERSION: u32 = vk::API_VERSION_1_3;

pub struct Instance {
    pub api: ash::Instance,
    pub devices: Vec<vk::PhysicalDevice>,
    /// Keeps the loader loaded.
    entry: ash::Entry,
}

/// Any struct of features: a header, and room for more flags than any has.
#[repr(C)]
pub struct FeatureFlags {
    pub structure: vk::StructureType,
    pub next: *mut c_void,
    pub flags: [vk::Bool32; 64],
}

const _: () = assert!(offset_of!(FeatureFlags, flags) == FIRST_FLAG);

impl FeatureFlags {
    pub fn new(structure: vk::StructureType) -> Self {
        Self { structure, next: std::ptr::null_mut(), flags: [0; _] }
    }
}

impl Instance {
    pub fn new() -> Done<Self> {
        // SAFETY: the library is the system's Vulkan loader, and `self` keeps it loaded.
        let entry = unsafe { ash::Entry::load() };
        let entry = entry.map_err(|error| Failure::NoLoader(error.to_string()))?;
        let no_device = |result| Failure::NoDevice(format!("the loader says VK_{result:?}"));
        // SAFETY: the call takes no handle.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) };
        // Without this extension the loader hides drivers such as MoltenVK.
        let portability = ash::khr::portability_enumeration::NAME;
        let is_offered =
            |each: &vk::ExtensionProperties| each.extension_name_as_c_str() == Ok(portability);
        let application = vk::ApplicationInfo::default().api_version(VERSION);
        let application = application.application_name(c"wavedbg");
        let (mut names, layers) = (Vec::new(), [validation::LAYER.as_ptr()]);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if offered.map_err(no_device)?.iter().any(is_offered) {
            names.push(portability.as_ptr());
            info.flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        if validation::is_wanted() {
            names.push(ash::ext::debug_utils::NAME.as_ptr());
            info = info.enabled_layer_names(&layers);
        }
        // SAFETY: `info` and all that it points to outlive the call.
        let api = unsafe { entry.create_instance(&info.enabled_extension_names(&names), None) };
        let api = api.map_err(|result| match result {
            vk::Result::ERROR_LAYER_NOT_PRESENT if validation::is_wanted() => validation::missing(),
            _ => no_device(result),
        })?;
        if validation::is_wanted() {
            validation::listen(&entry, &api)?;
        }
        // SAFETY: the instance is alive, and stays so until the process ends.
        let devices = unsafe { api.enumerate_physical_devices() }.map_err(no_device)?;
        Ok(Self { api, devices, entry })
    }

    pub fn describe(&self) -> Done<Vec<DeviceInfo>> {
        (0..self.devices.len()).map(|number| self.describe_device(number)).collect()
    }

    fn describe_device(&self, number: usize) -> Done<DeviceInfo> {
        let (api, device) = (&self.api, self.devices[number]);
        // SAFETY: the device is one of this instance.
        let (basics, extensions) = unsafe {
            let extensions = api.enumerate_device_extension_properties(device)?;
            (api.get_physical_device_properties(device), extensions)
        };
        let mut info = DeviceInfo {
            number,
            name: text(basics.device_name_as_c_str()),
            driver: format!("driver {:#x}", basics.driver_version),
            rank: match basics.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => 0,
                vk::PhysicalDeviceType::INTEGRATED_GPU => 1,
                vk::PhysicalDeviceType::CPU => 3,
                _ => 2,
            },
            version: basics.api_version,
            extensions: extensions
                .iter()
                .map(|each| text(each.extension_name_as_c_str()))
                .collect(),
            ..DeviceInfo::default()
        };
        if info.version >= vk::API_VERSION_1_1 {
            let has = |feature: &&Feature| self.has_feature(&info, feature);
            info.features = Feature::all().filter(has).map(|it| it.name.to_owned()).collect();
            self.add_properties(&mut info, &basics.limits);
        }
        if info.has("cooperative_matrix") {
            let api = ash::khr::cooperative_matrix::Instance::new(&self.entry, api);
            // SAFETY: the device has the extension.
            let all = unsafe { api.get_physical_device_cooperative_matrix_properties(device) }?;
            info.matrices = all.iter().filter_map(crate::matrices::Product::of_wave).collect();
        }
        Ok(info)
    }

    fn has_feature(&self, info: &DeviceInfo, feature: &Feature) -> bool {
        let exists = info.version >= feature.version
            || feature.extensions.iter().any(|name| info.has_extension(name));
        let mut own = FeatureFlags::new(feature.structure);
        let mut head = FeatureFlags::new(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2);
        let is_core = own.structure == head.structure;
        if exists {
            head.next = if is_core { head.next } else { (&raw mut own).cast() };
            let query = self.api.fp_v1_1().get_physical_device_features2;
            // SAFETY: the device has Vulkan 1.1 and knows both structs, and each is laid out as its
            // type says, with room to spare.
            unsafe { query(self.devices[info.number], (&raw mut head).cast()) };
        }
        (if is_core { head } else { own }).flags[feature.flag] != 0
    }

    fn add_properties(&self, info: &mut DeviceInfo, limits: &vk::PhysicalDeviceLimits) {
        let mut waves = vk::PhysicalDeviceSubgroupProperties::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut allocations = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let all = vk::PhysicalDeviceProperties2::default();
        let mut all = all.push_next(&mut waves).push_next(&mut allocations);
        if info.has("subgroup_size_control") {
            all = all.push_next(&mut sizes);
        }
        if info.version >= vk::API_VERSION_1_2 {
            all = all.push_next(&mut driver).push_next(&mut floats);
        }
        let device = self.devices[info.number];
        // SAFETY: the device has Vulkan 1.1, and the chain holds only structs that it knows.
        let memory = unsafe {
            self.api.get_physical_device_properties2(device, &mut all);
            self.api.get_physical_device_memory_properties(device)
        };
        if info.version >= vk::API_VERSION_1_2 {
            let [name, version] =
                [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()].map(text);
            info.driver = format!("{name} {version}");
        }
        info.is_lavapipe = driver.driver_id == vk::DriverId::MESA_LLVMPIPE;
        let compute = vk::ShaderStageFlags::COMPUTE;
        if waves.supported_stages.contains(compute) {
            info.wave_ops = waves.supported_operations.as_raw();
        }
        info.wave_stages = waves.supported_stages.as_raw();
        let range = sizes.min_subgroup_size..=sizes.max_subgroup_size;
        info.wave_size = waves.subgroup_size;
        let has_several = range.start() != range.end();
        info.varies_waves = has_several && sizes.required_subgroup_size_stages.contains(compute);
        info.picks_waves = has_several && !info.varies_waves;
        info.wave_sizes = match info.varies_waves {
            true => WAVE_SIZES.into_iter().filter(|size| range.contains(size)).collect(),
            false => vec![waves.subgroup_size],
        };
        info.features.extend(float_controls(&floats));
        let heaps = memory.memory_heaps_as_slice().iter();
        let heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let storage_bytes = u64::from(limits.max_storage_buffer_range);
        info.limits = Limits {
            groups: limits.max_compute_work_group_count,
            group_size: limits.max_compute_work_group_size,
            group_threads: limits.max_compute_work_group_invocations,
            waves: sizes.max_compute_workgroup_subgroups,
            shared_bytes: limits.max_compute_shared_memory_size,
            push_bytes: limits.max_push_constants_size,
            storage_bytes: storage_bytes.min(allocations.max_memory_allocation_size),
            uniform_bytes: limits.max_uniform_buffer_range,
            texels: limits.max_texel_buffer_elements,
            storage_alignment: limits.min_storage_buffer_offset_alignment,
            uniform_alignment: limits.min_uniform_buffer_offset_alignment,
            texel_alignment: limits.min_texel_buffer_offset_alignment,
            sets: limits.max_bound_descriptor_sets,
            storage_buffers: limits.max_per_stage_descriptor_storage_buffers,
            uniform_buffers: limits.max_per_stage_descriptor_uniform_buffers,
            sampled_images: limits.max_per_stage_descriptor_sampled_images,
            storage_images: limits.max_per_stage_descriptor_storage_images,
            samplers: limits.max_per_stage_descriptor_samplers,
            targets: limits.max_color_attachments,
            attributes: limits.max_vertex_input_attributes.min(limits.max_vertex_input_bindings),
            vertex_stride: limits.max_vertex_input_binding_stride,
            varyings: limits.max_vertex_output_components.min(limits.max_fragment_input_components)
                / 4,
            side: limits.max_framebuffer_width.min(limits.max_framebuffer_height),
            lod_bias: limits.max_sampler_lod_bias.to_bits(),
            anisotropy: limits.max_sampler_anisotropy.to_bits(),
            memory_bytes: heaps.map(|heap| heap.size).max().unwrap_or(0),
        };
    }
}

fn text(name: Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The names of the controls that the device has.
fn float_controls(floats: &vk::PhysicalDeviceFloatControlsProperties<'_>) -> Vec<String> {
    macro_rules! flags {
        ($($name:ident)*) => { [$((stringify!($name), floats.$name)),*] };
    }
    let flags = flags! {
        shader_signed_zero_inf_nan_preserve_float16 shader_signed_zero_inf_nan_preserve_float32
        shader_signed_zero_inf_nan_preserve_float64
        shader_denorm_preserve_float16 shader_denorm_preserve_float32 shader_denorm_preserve_float64
        shader_denorm_flush_to_zero_float16 shader_denorm_flush_to_zero_float32
        shader_denorm_flush_to_zero_float64
        shader_rounding_mode_rte_float16 shader_rounding_mode_rte_float32
        shader_rounding_mode_rte_float64
        shader_rounding_mode_rtz_float16 shader_rounding_mode_rtz_float32
        shader_rounding_mode_rtz_float64
    };
    flags.into_iter().filter(|(_, flag)| *flag != 0).map(|(name, _)| name.to_owned()).collect()
}

//! The device features that a shader or a draw can need, and where Vulkan keeps each.
//!
//! Every struct of features is a header followed by flags, so one table serves to query and to
//! enable them all.

use std::mem::offset_of;

use ash::vk::{self, TaggedStructure};

/// Stands for the version of a feature that only an extension has.
const NEVER: u32 = u32::MAX;

/// The offset of the first flag in a struct of features.
pub const FIRST_FLAG: usize = offset_of!(vk::PhysicalDeviceFeatures2, features);

#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// As ash spells it.
    pub name: &'static str,
    pub structure: vk::StructureType,
    /// Its position among the flags of that struct.
    pub flag: usize,
    /// The version of Vulkan from which it needs no extension.
    pub version: u32,
    /// The extensions that bring it, any one of which will do.
    pub extensions: &'static [&'static str],
}

impl Feature {
    pub fn named(name: &str) -> Option<&'static Self> {
        FEATURES.iter().chain(NEWER).find(|feature| feature.name == name)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        FEATURES.iter().chain(NEWER)
    }

    /// Its struct and its flag, among the features that are `enabled` together. Some features are only
    /// in the struct for all of Vulkan 1.2, and that may not be chained with the structs that it
    /// repeats (VUID-VkDeviceCreateInfo-pNext-02830).
    pub fn place_among(&self, enabled: &[&Self]) -> (vk::StructureType, usize) {
        let whole = vk::PhysicalDeviceVulkan12Features::STRUCTURE_TYPE;
        let repeated = OF_VULKAN_1_2.iter().find(|(name, _)| *name == self.name);
        match repeated.filter(|_| enabled.iter().any(|feature| feature.structure == whole)) {
            Some(&(_, flag)) => (whole, flag),
            None => (self.structure, self.flag),
        }
    }
}

/// A feature's name as the specification spells it.
pub fn spelled(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

macro_rules! features {
    (core: $($core:ident)*; $($structure:ident, $version:expr, $extensions:expr => $($name:ident)*;)*) => {
        &[
            $(Feature {
                name: stringify!($core),
                structure: vk::PhysicalDeviceFeatures2::STRUCTURE_TYPE,
                flag: offset_of!(vk::PhysicalDeviceFeatures, $core) / 4,
                version: 0,
                extensions: &[],
            },)*
            $($(Feature {
                name: stringify!($name),
                structure: vk::$structure::STRUCTURE_TYPE,
                flag: (offset_of!(vk::$structure, $name) - FIRST_FLAG) / 4,
                version: $version,
                extensions: &$extensions,
            },)*)*
        ]
    };
}

const V1_1: u32 = vk::API_VERSION_1_1;
const V1_2: u32 = vk::API_VERSION_1_2;
const V1_3: u32 = vk::API_VERSION_1_3;

pub const FEATURES: &[Feature] = features! {
    core: robust_buffer_access shader_float64 shader_int64 shader_int16
        shader_storage_image_extended_formats shader_storage_image_read_without_format
        shader_storage_image_write_without_format shader_uniform_buffer_array_dynamic_indexing
        shader_storage_buffer_array_dynamic_indexing shader_sampled_image_array_dynamic_indexing
        shader_storage_image_array_dynamic_indexing image_cube_array sampler_anisotropy
        texture_compression_bc shader_image_gather_extended shader_storage_image_multisample
        shader_resource_min_lod shader_resource_residency fragment_stores_and_atomics
        vertex_pipeline_stores_and_atomics geometry_shader shader_clip_distance shader_cull_distance
        independent_blend sample_rate_shading full_draw_index_uint32;
    PhysicalDevice16BitStorageFeatures, V1_1, [] =>
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16
        storage_input_output16;
    PhysicalDeviceShaderDrawParametersFeatures, V1_1, [] => shader_draw_parameters;
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures, V1_3,
        ["VK_EXT_shader_demote_to_helper_invocation"] => shader_demote_to_helper_invocation;
    PhysicalDeviceShaderTerminateInvocationFeatures, V1_3, ["VK_KHR_shader_terminate_invocation"] =>
        shader_terminate_invocation;
    PhysicalDeviceFragmentShaderBarycentricFeaturesKHR, NEVER,
        ["VK_KHR_fragment_shader_barycentric"] => fragment_shader_barycentric;
    PhysicalDeviceVariablePointersFeatures, V1_1, [] =>
        variable_pointers_storage_buffer variable_pointers;
    PhysicalDevice8BitStorageFeatures, V1_2, ["VK_KHR_8bit_storage"] =>
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8;
    PhysicalDeviceShaderFloat16Int8Features, V1_2, ["VK_KHR_shader_float16_int8"] =>
        shader_float16 shader_int8;
    PhysicalDeviceShaderAtomicInt64Features, V1_2, ["VK_KHR_shader_atomic_int64"] =>
        shader_buffer_int64_atomics shader_shared_int64_atomics;
    PhysicalDeviceDescriptorIndexingFeatures, V1_2, ["VK_EXT_descriptor_indexing"] =>
        runtime_descriptor_array
        shader_sampled_image_array_non_uniform_indexing
        shader_storage_image_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_dynamic_indexing
        shader_storage_texel_buffer_array_dynamic_indexing
        shader_uniform_buffer_array_non_uniform_indexing
        shader_storage_buffer_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_non_uniform_indexing
        shader_storage_texel_buffer_array_non_uniform_indexing;
    PhysicalDeviceScalarBlockLayoutFeatures, V1_2, ["VK_EXT_scalar_block_layout"] =>
        scalar_block_layout;
    PhysicalDeviceUniformBufferStandardLayoutFeatures, V1_2,
        ["VK_KHR_uniform_buffer_standard_layout"] => uniform_buffer_standard_layout;
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures, V1_2,
        ["VK_KHR_shader_subgroup_extended_types"] => shader_subgroup_extended_types;
    PhysicalDeviceBufferDeviceAddressFeatures, V1_2, ["VK_KHR_buffer_device_address"] =>
        buffer_device_address;
    PhysicalDeviceVulkanMemoryModelFeatures, V1_2, ["VK_KHR_vulkan_memory_model"] =>
        vulkan_memory_model vulkan_memory_model_device_scope
        vulkan_memory_model_availability_visibility_chains;
    PhysicalDeviceVulkan12Features, V1_2, [] =>
        subgroup_broadcast_dynamic_id sampler_mirror_clamp_to_edge sampler_filter_minmax;
    PhysicalDeviceImageRobustnessFeatures, V1_3, ["VK_EXT_image_robustness"] => robust_image_access;
    PhysicalDevice4444FormatsFeaturesEXT, NEVER, ["VK_EXT_4444_formats"] =>
        format_a4r4g4b4 format_a4b4g4r4;
    PhysicalDeviceRGBA10X6FormatsFeaturesEXT, NEVER, ["VK_EXT_rgba10x6_formats"] =>
        format_rgba10x6_without_y_cb_cr_sampler;
    PhysicalDeviceMaintenance5FeaturesKHR, NEVER, ["VK_KHR_maintenance5"] => maintenance5;
    PhysicalDeviceCustomBorderColorFeaturesEXT, NEVER, ["VK_EXT_custom_border_color"] =>
        custom_border_colors custom_border_color_without_format;
    PhysicalDeviceNonSeamlessCubeMapFeaturesEXT, NEVER, ["VK_EXT_non_seamless_cube_map"] =>
        non_seamless_cube_map;
    PhysicalDeviceSubgroupSizeControlFeatures, V1_3, ["VK_EXT_subgroup_size_control"] =>
        subgroup_size_control compute_full_subgroups;
    PhysicalDeviceShaderIntegerDotProductFeatures, V1_3, ["VK_KHR_shader_integer_dot_product"] =>
        shader_integer_dot_product;
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures, V1_3,
        ["VK_KHR_zero_initialize_workgroup_memory"] => shader_zero_initialize_workgroup_memory;
    PhysicalDeviceMaintenance4Features, V1_3, ["VK_KHR_maintenance4"] => maintenance4;
    PhysicalDeviceRobustness2FeaturesEXT, NEVER, ["VK_EXT_robustness2", "VK_KHR_robustness2"] =>
        robust_buffer_access2 robust_image_access2;
    PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR, NEVER,
        ["VK_KHR_shader_maximal_reconvergence"] => shader_maximal_reconvergence;
    PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR, NEVER,
        ["VK_KHR_shader_subgroup_uniform_control_flow"] => shader_subgroup_uniform_control_flow;
    PhysicalDeviceShaderSubgroupRotateFeaturesKHR, NEVER, ["VK_KHR_shader_subgroup_rotate"] =>
        shader_subgroup_rotate shader_subgroup_rotate_clustered;
    PhysicalDeviceShaderQuadControlFeaturesKHR, NEVER, ["VK_KHR_shader_quad_control"] =>
        shader_quad_control;
    PhysicalDeviceShaderExpectAssumeFeaturesKHR, NEVER, ["VK_KHR_shader_expect_assume"] =>
        shader_expect_assume;
    PhysicalDeviceShaderFloatControls2FeaturesKHR, NEVER, ["VK_KHR_shader_float_controls2"] =>
        shader_float_controls2;
    PhysicalDeviceShaderClockFeaturesKHR, NEVER, ["VK_KHR_shader_clock"] =>
        shader_subgroup_clock shader_device_clock;
    PhysicalDeviceComputeShaderDerivativesFeaturesNV, NEVER,
        ["VK_KHR_compute_shader_derivatives", "VK_NV_compute_shader_derivatives"] =>
        compute_derivative_group_quads compute_derivative_group_linear;
    PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR, NEVER,
        ["VK_KHR_workgroup_memory_explicit_layout"] =>
        workgroup_memory_explicit_layout workgroup_memory_explicit_layout_scalar_block_layout
        workgroup_memory_explicit_layout8_bit_access workgroup_memory_explicit_layout16_bit_access;
    PhysicalDeviceShaderImageAtomicInt64FeaturesEXT, NEVER, ["VK_EXT_shader_image_atomic_int64"] =>
        shader_image_int64_atomics;
    PhysicalDeviceShaderAtomicFloatFeaturesEXT, NEVER, ["VK_EXT_shader_atomic_float"] =>
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add
        shader_buffer_float64_atomics shader_buffer_float64_atomic_add
        shader_shared_float32_atomics shader_shared_float32_atomic_add
        shader_shared_float64_atomics shader_shared_float64_atomic_add
        shader_image_float32_atomics shader_image_float32_atomic_add;
    PhysicalDeviceShaderAtomicFloat2FeaturesEXT, NEVER, ["VK_EXT_shader_atomic_float2"] =>
        shader_buffer_float16_atomics shader_buffer_float16_atomic_add
        shader_buffer_float16_atomic_min_max shader_buffer_float32_atomic_min_max
        shader_buffer_float64_atomic_min_max shader_shared_float16_atomics
        shader_shared_float16_atomic_add shader_shared_float16_atomic_min_max
        shader_shared_float32_atomic_min_max shader_shared_float64_atomic_min_max
        shader_image_float32_atomic_min_max;
    PhysicalDeviceShaderAtomicFloat16VectorFeaturesNV, NEVER,
        ["VK_NV_shader_atomic_float16_vector"] => shader_float16_vector_atomics;
    PhysicalDeviceCooperativeMatrixFeaturesKHR, NEVER, ["VK_KHR_cooperative_matrix"] =>
        cooperative_matrix cooperative_matrix_robust_buffer_access;
    PhysicalDeviceShaderSMBuiltinsFeaturesNV, NEVER, ["VK_NV_shader_sm_builtins"] =>
        shader_sm_builtins;
};

macro_rules! flags_of_vulkan_1_2 {
    ($($name:ident)*) => {
        &[$((
            stringify!($name),
            (offset_of!(vk::PhysicalDeviceVulkan12Features, $name) - FIRST_FLAG) / 4,
        )),*]
    };
}

/// Where the struct for all of Vulkan 1.2 repeats the flags of other structs.
const OF_VULKAN_1_2: &[(&str, usize)] = flags_of_vulkan_1_2! {
    storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
    shader_sampled_image_array_non_uniform_indexing shader_storage_image_array_non_uniform_indexing
    shader_float16 shader_int8 shader_buffer_int64_atomics shader_shared_int64_atomics
    runtime_descriptor_array shader_uniform_texel_buffer_array_dynamic_indexing
    shader_storage_texel_buffer_array_dynamic_indexing
    shader_uniform_buffer_array_non_uniform_indexing
    shader_storage_buffer_array_non_uniform_indexing
    shader_uniform_texel_buffer_array_non_uniform_indexing
    shader_storage_texel_buffer_array_non_uniform_indexing scalar_block_layout
    uniform_buffer_standard_layout shader_subgroup_extended_types buffer_device_address
    vulkan_memory_model vulkan_memory_model_device_scope
    vulkan_memory_model_availability_visibility_chains
};

/// The first flag of a struct that is newer than ash.
const fn newer(name: &'static str, structure: i32, extensions: &'static [&'static str]) -> Feature {
    let structure = vk::StructureType::from_raw(structure);
    Feature { name, structure, flag: 0, version: NEVER, extensions }
}

/// A later flag of such a struct.
const fn later(
    flag: usize,
    name: &'static str,
    structure: i32,
    extensions: &'static [&'static str],
) -> Feature {
    Feature { flag, ..newer(name, structure, extensions) }
}

const MATRIX_2: &[&str] = &["VK_NV_cooperative_matrix2"];

const NEWER: &[Feature] = &[
    newer("shader_replicated_composites", 1_000_564_000, &["VK_EXT_shader_replicated_composites"]),
    newer("shader_untyped_pointers", 1_000_387_000, &["VK_KHR_shader_untyped_pointers"]),
    newer("shader_b_float16_type", 1_000_141_000, &["VK_KHR_shader_bfloat16"]),
    newer("shader_float8", 1_000_567_000, &["VK_EXT_shader_float8"]),
    later(1, "shader_b_float16_dot_product", 1_000_141_000, &["VK_KHR_shader_bfloat16"]),
    later(2, "shader_b_float16_cooperative_matrix", 1_000_141_000, &["VK_KHR_shader_bfloat16"]),
    later(1, "shader_float8_cooperative_matrix", 1_000_567_000, &["VK_EXT_shader_float8"]),
    later(2, "cooperative_matrix_reductions", 1_000_593_000, MATRIX_2),
    later(3, "cooperative_matrix_conversions", 1_000_593_000, MATRIX_2),
    later(4, "cooperative_matrix_per_element_operations", 1_000_593_000, MATRIX_2),
    newer("shader_subgroup_partitioned", 1_000_662_000, &["VK_EXT_shader_subgroup_partitioned"]),
    newer("maintenance9", 1_000_584_000, &["VK_KHR_maintenance9"]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_features_of_vulkan_1_2_share_one_struct_when_any_needs_it() {
        let all: Vec<_> = Feature::all().filter(|feature| feature.version == V1_2).collect();
        let whole = vk::PhysicalDeviceVulkan12Features::STRUCTURE_TYPE;
        assert!(all.iter().all(|feature| feature.place_among(&all).0 == whole));
        assert_ne!(all[0].place_among(&all[..1]).0, whole);
    }
}

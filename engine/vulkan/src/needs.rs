//! What a module needs of a device, as the "SPIR-V Environment" appendix of Vulkan lays down. A
//! driver need not check any of it, and may crash or give wrong results instead.

use std::collections::BTreeSet;

use ash::vk::{self, SubgroupFeatureFlags as Ops};
use spirv::{Capability, ExecutionMode, ExecutionModel, Op, Scope, StorageClass};
use trace_format::{Scalar, WaveOp};
use wavedbg_spirv::{Atomic, Constants, Id, Instruction, Module, WaveCall, scalar_type};

use crate::features::{Feature, spelled};
use crate::{DeviceError, DeviceInfo};

/// What no capability announces, or what only makes more shaders valid: on wherever it exists. With
/// robust access a read past a buffer gives zero and a write is dropped, as in the emulator.
const WANTED: &[&str] = &[
    "robust_buffer_access",
    "robust_buffer_access2",
    "robust_image_access",
    "robust_image_access2",
    "scalar_block_layout",
    "uniform_buffer_standard_layout",
    "shader_storage_image_extended_formats",
    "shader_storage_image_read_without_format",
    "shader_storage_image_write_without_format",
    "shader_uniform_buffer_array_dynamic_indexing",
    "shader_storage_buffer_array_dynamic_indexing",
    "shader_sampled_image_array_dynamic_indexing",
    "shader_storage_image_array_dynamic_indexing",
    "subgroup_size_control",
    "compute_full_subgroups",
    "maintenance4",
    "maintenance9",
];

/// Features that refine another, and come on with it where they exist.
const COMPANIONS: &[(&str, &str)] = &[
    ("vulkan_memory_model", "vulkan_memory_model_device_scope"),
    ("vulkan_memory_model", "vulkan_memory_model_availability_visibility_chains"),
    ("cooperative_matrix", "cooperative_matrix_robust_buffer_access"),
    ("variable_pointers", "variable_pointers_storage_buffer"),
    ("shader_quad_control", "shader_maximal_reconvergence"),
    ("workgroup_memory_explicit_layout", "workgroup_memory_explicit_layout_scalar_block_layout"),
];

/// What is to be enabled.
pub struct Needs<'a> {
    device: &'a DeviceInfo,
    pub features: BTreeSet<String>,
    pub extensions: BTreeSet<String>,
}

impl<'a> Needs<'a> {
    pub fn new(device: &'a DeviceInfo) -> Self {
        let mut needs = Self { device, features: BTreeSet::new(), extensions: BTreeSet::new() };
        for name in WANTED {
            needs.want(name);
        }
        needs.want_extension("VK_KHR_portability_subset");
        needs
    }

    pub fn add(&mut self, module: &Module) -> Result<(), DeviceError> {
        self.version(module.version)?;
        let constants = Constants::new(module, &[]);
        self.fixed_waves(module)?;
        for inst in module.instructions() {
            match inst.op {
                Op::Capability => {
                    Capability::from_u32(inst.word(0)).map_or(Ok(()), |it| self.capability(it))?
                }
                Op::Extension => self.extension(&inst.string(0).0)?,
                Op::ExecutionMode => self.mode(inst)?,
                Op::ExecutionModeId if inst.word(1) == ExecutionMode::LocalSizeId as u32 => {
                    self.require("maintenance4")?
                }
                Op::Variable
                    if inst.word(0) == StorageClass::Workgroup as u32
                        && inst.operands.len() > 1 =>
                {
                    self.require("shader_zero_initialize_workgroup_memory")?
                }
                Op::TerminateInvocation => self.require("shader_terminate_invocation")?,
                Op::EntryPoint => self.stage(module, inst.word(0))?,
                Op::ReadClockKHR => match constants.word(inst.id(0)) {
                    Some(scope) if scope == Scope::Device as u32 => {
                        self.require("shader_device_clock")?
                    }
                    _ => self.require("shader_subgroup_clock")?,
                },
                _ if Atomic::decode(inst).is_some() => self.atomic(module, inst)?,
                _ => WaveCall::decode(inst, &constants)
                    .map_or(Ok(()), |call| self.wave_op(module, inst, call))?,
            }
        }
        Ok(())
    }

    /// `model` is an execution model.
    fn stage(&mut self, module: &Module, model: u32) -> Result<(), DeviceError> {
        let (flag, name, stores) = match ExecutionModel::from_u32(model) {
            Some(ExecutionModel::Vertex) => {
                (vk::ShaderStageFlags::VERTEX, "vertex", "vertex_pipeline_stores_and_atomics")
            }
            Some(ExecutionModel::Fragment) => {
                (vk::ShaderStageFlags::FRAGMENT, "fragment", "fragment_stores_and_atomics")
            }
            _ => return Ok(()),
        };
        self.want(stores);
        if uses_waves(module) && self.device.wave_stages & flag.as_raw() == 0 {
            return Err(self.device.lacks(format!("wave ops in a {name} shader")));
        }
        Ok(())
    }

    /// Enables a feature if the device has it.
    pub fn want(&mut self, name: &str) -> bool {
        let Some(feature) = Feature::named(name).filter(|_| self.device.has(name)) else {
            return false;
        };
        self.features.insert(name.to_owned());
        if self.device.version < feature.version {
            for name in feature.extensions {
                self.want_extension(name);
            }
        }
        if feature.extensions == ["VK_EXT_shader_atomic_float2"] {
            self.want_extension("VK_EXT_shader_atomic_float");
        }
        for (_, companion) in COMPANIONS.iter().filter(|(main, _)| *main == name) {
            self.want(companion);
        }
        true
    }

    fn want_extension(&mut self, name: &str) -> bool {
        let exists = self.device.has_extension(name);
        self.extensions.extend(exists.then(|| name.to_owned()));
        exists
    }

    pub fn require(&mut self, name: &str) -> Result<(), DeviceError> {
        if self.want(name) { Ok(()) } else { Err(self.lacks_feature(name)) }
    }

    fn lacks_feature(&self, name: &str) -> DeviceError {
        self.device.lacks(format!("the feature {}, which the shader needs", spelled(name)))
    }

    fn version(&mut self, spirv: u32) -> Result<(), DeviceError> {
        let minor = spirv >> 8 & 0xff;
        let (needed, name) = match minor {
            4 if self.device.version < vk::API_VERSION_1_2
                && self.want_extension("VK_KHR_spirv_1_4") =>
            {
                self.want_extension("VK_KHR_shader_float_controls");
                return Ok(());
            }
            ..=3 => (vk::API_VERSION_1_1, "1.1"),
            4 | 5 => (vk::API_VERSION_1_2, "1.2"),
            _ => (vk::API_VERSION_1_3, "1.3"),
        };
        if self.device.version >= needed {
            return Ok(());
        }
        Err(self.device.lacks(format!("Vulkan {name}, which a module of SPIR-V 1.{minor} needs")))
    }

    /// From SPIR-V 1.6 on, a device may run a pipeline at any of its wave sizes unless it is told one.
    fn fixed_waves(&self, module: &Module) -> Result<(), DeviceError> {
        if self.device.picks_waves && uses_waves(module) && module.version >= 0x1_06_00 {
            return Err(self.device.lacks(
                "a way to fix the wave size of a compute shader (requiredSubgroupSizeStages), which a module of SPIR-V 1.6 needs",
            ));
        }
        Ok(())
    }

    fn capability(&mut self, capability: Capability) -> Result<(), DeviceError> {
        if let Some((flag, what)) = wave_ops(capability) {
            if flag == Ops::PARTITIONED_NV {
                self.want("shader_subgroup_partitioned");
                self.want_extension("VK_NV_shader_subgroup_partitioned");
            }
            if self.device.wave_ops & flag.as_raw() == 0 {
                return Err(self.device.lacks(format!("{what}, which the shader needs")));
            }
        }
        feature_of(capability).map_or(Ok(()), |name| self.require(name))
    }

    /// The extensions of SPIR-V that no feature stands for.
    fn extension(&mut self, name: &str) -> Result<(), DeviceError> {
        let own = match name {
            "SPV_KHR_shader_ballot" => "VK_EXT_shader_subgroup_ballot".to_owned(),
            "SPV_KHR_subgroup_vote" => "VK_EXT_shader_subgroup_vote".to_owned(),
            _ if name.starts_with("SPV_AMD_") => name.replacen("SPV", "VK", 1),
            _ => return Ok(()),
        };
        if self.want_extension(&own) {
            return Ok(());
        }
        Err(self.device.lacks(format!("the extension {own}, which the shader needs")))
    }

    fn mode(&mut self, inst: &Instruction) -> Result<(), DeviceError> {
        let control = match ExecutionMode::from_u32(inst.word(1)) {
            Some(ExecutionMode::MaximallyReconvergesKHR) => {
                return self.require("shader_maximal_reconvergence");
            }
            Some(ExecutionMode::SubgroupUniformControlFlowKHR) => {
                return self.require("shader_subgroup_uniform_control_flow");
            }
            Some(ExecutionMode::DenormPreserve) => "denorm_preserve",
            Some(ExecutionMode::DenormFlushToZero) => "denorm_flush_to_zero",
            Some(ExecutionMode::SignedZeroInfNanPreserve) => "signed_zero_inf_nan_preserve",
            Some(ExecutionMode::RoundingModeRTE) => "rounding_mode_rte",
            Some(ExecutionMode::RoundingModeRTZ) => "rounding_mode_rtz",
            _ => return Ok(()),
        };
        let name = format!("shader_{control}_float{}", inst.word(2));
        if self.device.has(&name) { Ok(()) } else { Err(self.lacks_feature(&name)) }
    }

    /// What a wave op needs beyond its capability.
    fn wave_op(
        &mut self,
        module: &Module,
        inst: &Instruction,
        call: WaveCall,
    ) -> Result<(), DeviceError> {
        let ty = call.value.map_or(Id::NONE, |value| module.type_of(value));
        let vector = module.def(ty).filter(|def| def.op == Op::TypeVector);
        if let Some(Scalar::Float(16) | Scalar::Int(8 | 16 | 64) | Scalar::Uint(8 | 16 | 64)) =
            scalar_type(module, vector.map_or(ty, |vector| vector.id(0)))
        {
            self.require("shader_subgroup_extended_types")?;
        }
        let is_constant = |id| module.position(id).is_some_and(|at| at < module.globals().len());
        match call.op {
            WaveOp::Broadcast | WaveOp::QuadBroadcast if !is_constant(inst.id(2)) => {
                self.require("subgroup_broadcast_dynamic_id")
            }
            WaveOp::Rotate(Some(_)) => self.require("shader_subgroup_rotate_clustered"),
            _ => Ok(()),
        }
    }

    /// Each kind of memory has features of its own for wide and for float atomics.
    fn atomic(&mut self, module: &Module, inst: &Instruction) -> Result<(), DeviceError> {
        let Some((class, ty)) = module.pointee(module.type_of(inst.id(0))) else { return Ok(()) };
        let memory = match class {
            StorageClass::Workgroup => "shared",
            StorageClass::Image => "image",
            _ => "buffer",
        };
        let operation = match inst.op {
            Op::AtomicFAddEXT => "atomic_add",
            Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "atomic_min_max",
            _ => "atomics",
        };
        match scalar_type(module, ty) {
            Some(Scalar::Int(64) | Scalar::Uint(64)) => {
                self.require(&format!("shader_{memory}_int64_atomics"))
            }
            Some(Scalar::Float(bits)) => {
                self.require(&format!("shader_{memory}_float{bits}_{operation}"))
            }
            _ => Ok(()),
        }
    }
}

fn uses_waves(module: &Module) -> bool {
    module.globals().iter().any(|inst| {
        inst.op == Op::Capability && Capability::from_u32(inst.word(0)).and_then(wave_ops).is_some()
    })
}

fn wave_ops(capability: Capability) -> Option<(Ops, &'static str)> {
    Some(match capability {
        Capability::GroupNonUniform => (Ops::BASIC, "wave ops"),
        Capability::GroupNonUniformVote => (Ops::VOTE, "wave votes"),
        Capability::GroupNonUniformArithmetic => (Ops::ARITHMETIC, "wave reductions and scans"),
        Capability::GroupNonUniformBallot => (Ops::BALLOT, "ballots"),
        Capability::GroupNonUniformShuffle => (Ops::SHUFFLE, "shuffles"),
        Capability::GroupNonUniformShuffleRelative => (Ops::SHUFFLE_RELATIVE, "relative shuffles"),
        Capability::GroupNonUniformClustered => (Ops::CLUSTERED, "clustered wave ops"),
        Capability::GroupNonUniformQuad => (Ops::QUAD, "quad ops"),
        Capability::GroupNonUniformPartitionedEXT => {
            (Ops::PARTITIONED_NV, "partitioned wave ops (VK_NV_shader_subgroup_partitioned)")
        }
        _ => return None,
    })
}

/// None for a capability that every device has, or that is left to the driver.
pub fn feature_of(capability: Capability) -> Option<&'static str> {
    use Capability as C;
    Some(match capability {
        C::Geometry => "geometry_shader",
        C::ClipDistance => "shader_clip_distance",
        C::CullDistance => "shader_cull_distance",
        C::SampleRateShading | C::InterpolationFunction => "sample_rate_shading",
        C::DrawParameters => "shader_draw_parameters",
        C::DemoteToHelperInvocation => "shader_demote_to_helper_invocation",
        C::FragmentBarycentricKHR => "fragment_shader_barycentric",
        C::StorageInputOutput16 => "storage_input_output16",
        C::Float16 => "shader_float16",
        C::Float64 => "shader_float64",
        C::Int8 => "shader_int8",
        C::Int16 => "shader_int16",
        C::Int64 => "shader_int64",
        C::ImageCubeArray | C::SampledCubeArray => "image_cube_array",
        C::ImageGatherExtended => "shader_image_gather_extended",
        C::StorageImageMultisample | C::ImageMSArray => "shader_storage_image_multisample",
        C::MinLod => "shader_resource_min_lod",
        C::SparseResidency => "shader_resource_residency",
        C::SampledImageArrayNonUniformIndexing => "shader_sampled_image_array_non_uniform_indexing",
        C::StorageImageArrayNonUniformIndexing => "shader_storage_image_array_non_uniform_indexing",
        C::Int64ImageEXT => "shader_image_int64_atomics",
        C::StorageBuffer16BitAccess => "storage_buffer16_bit_access",
        C::UniformAndStorageBuffer16BitAccess => "uniform_and_storage_buffer16_bit_access",
        C::StoragePushConstant16 => "storage_push_constant16",
        C::StorageBuffer8BitAccess => "storage_buffer8_bit_access",
        C::UniformAndStorageBuffer8BitAccess => "uniform_and_storage_buffer8_bit_access",
        C::StoragePushConstant8 => "storage_push_constant8",
        C::VariablePointersStorageBuffer => "variable_pointers_storage_buffer",
        C::VariablePointers => "variable_pointers",
        C::PhysicalStorageBufferAddresses => "buffer_device_address",
        C::RuntimeDescriptorArray => "runtime_descriptor_array",
        C::UniformTexelBufferArrayDynamicIndexing => {
            "shader_uniform_texel_buffer_array_dynamic_indexing"
        }
        C::StorageTexelBufferArrayDynamicIndexing => {
            "shader_storage_texel_buffer_array_dynamic_indexing"
        }
        C::UniformBufferArrayNonUniformIndexing => {
            "shader_uniform_buffer_array_non_uniform_indexing"
        }
        C::StorageBufferArrayNonUniformIndexing => {
            "shader_storage_buffer_array_non_uniform_indexing"
        }
        C::UniformTexelBufferArrayNonUniformIndexing => {
            "shader_uniform_texel_buffer_array_non_uniform_indexing"
        }
        C::StorageTexelBufferArrayNonUniformIndexing => {
            "shader_storage_texel_buffer_array_non_uniform_indexing"
        }
        C::VulkanMemoryModel => "vulkan_memory_model",
        C::VulkanMemoryModelDeviceScope => "vulkan_memory_model_device_scope",
        C::DotProduct
        | C::DotProductInputAll
        | C::DotProductInput4x8Bit
        | C::DotProductInput4x8BitPacked => "shader_integer_dot_product",
        C::GroupNonUniformRotateKHR => "shader_subgroup_rotate",
        C::QuadControlKHR => "shader_quad_control",
        C::ExpectAssumeKHR => "shader_expect_assume",
        C::FloatControls2 => "shader_float_controls2",
        C::ComputeDerivativeGroupQuadsKHR => "compute_derivative_group_quads",
        C::ComputeDerivativeGroupLinearKHR => "compute_derivative_group_linear",
        C::WorkgroupMemoryExplicitLayoutKHR => "workgroup_memory_explicit_layout",
        C::WorkgroupMemoryExplicitLayout8BitAccessKHR => {
            "workgroup_memory_explicit_layout8_bit_access"
        }
        C::WorkgroupMemoryExplicitLayout16BitAccessKHR => {
            "workgroup_memory_explicit_layout16_bit_access"
        }
        C::AtomicFloat16VectorNV => "shader_float16_vector_atomics",
        C::ShaderSMBuiltinsNV => "shader_sm_builtins",
        C::ReplicatedCompositesEXT => "shader_replicated_composites",
        C::UntypedPointersKHR => "shader_untyped_pointers",
        C::BFloat16TypeKHR => "shader_b_float16_type",
        C::Float8EXT => "shader_float8",
        C::BFloat16DotProductKHR => "shader_b_float16_dot_product",
        C::BFloat16CooperativeMatrixKHR => "shader_b_float16_cooperative_matrix",
        C::Float8CooperativeMatrixEXT => "shader_float8_cooperative_matrix",
        C::CooperativeMatrixKHR => "cooperative_matrix",
        C::CooperativeMatrixReductionsNV => "cooperative_matrix_reductions",
        C::CooperativeMatrixConversionsNV => "cooperative_matrix_conversions",
        C::CooperativeMatrixPerElementOperationsNV => "cooperative_matrix_per_element_operations",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_that_is_named_is_in_the_table() {
        let needed = (0..8000).filter_map(Capability::from_u32).filter_map(feature_of);
        let companions = COMPANIONS.iter().flat_map(|&(main, companion)| [main, companion]);
        for name in needed.chain(companions).chain(WANTED.iter().copied()) {
            assert!(Feature::named(name).is_some(), "{name}");
        }
        assert_eq!(spelled("storage_buffer16_bit_access"), "storageBuffer16BitAccess");
    }

    /// What a device of Vulkan 1.3 with no optional feature says to one instruction. Id 1 is `uint`,
    /// 3 a constant, 4 a `uint` that is no constant, and 5 a 64-bit value.
    fn refusal(picks_waves: bool, op: Op, operands: &[u32]) -> Option<String> {
        let new = |op, ty, id, words: &[u32]| Instruction::new(op, Id(ty), Id(id), words.to_vec());
        let instructions = vec![
            new(Op::Capability, 0, 0, &[Capability::GroupNonUniform as u32]),
            new(Op::TypeInt, 0, 1, &[32, 0]),
            new(Op::TypeInt, 0, 2, &[64, 0]),
            new(Op::Constant, 1, 3, &[3]),
            new(Op::Function, 1, 6, &[0, 0]),
            new(Op::Label, 0, 7, &[]),
            new(Op::Undef, 1, 4, &[]),
            new(Op::Undef, 2, 5, &[]),
            new(op, 1, 8, operands),
            new(Op::Return, 0, 0, &[]),
            new(Op::FunctionEnd, 0, 0, &[]),
        ];
        let module = Module::assemble(0x1_06_00, 0, 9, instructions).unwrap();
        let (version, wave_ops) = (vk::API_VERSION_1_3, u32::MAX);
        let device = DeviceInfo { version, wave_ops, picks_waves, ..DeviceInfo::default() };
        Needs::new(&device).add(&module).err().map(|error| error.to_string())
    }

    #[test]
    fn a_wave_op_requires_its_features_by_name() {
        let names = |op, operands: &[u32], feature| {
            assert!(refusal(false, op, operands).unwrap().contains(feature), "{feature}");
        };
        assert_eq!(refusal(false, Op::GroupNonUniformBroadcast, &[3, 4, 3]), None);
        assert_eq!(refusal(false, Op::GroupNonUniformRotateKHR, &[3, 4, 3]), None);
        names(Op::GroupNonUniformBroadcast, &[3, 4, 4], "subgroupBroadcastDynamicId");
        names(Op::GroupNonUniformQuadBroadcast, &[3, 4, 4], "subgroupBroadcastDynamicId");
        names(Op::GroupNonUniformIAdd, &[3, 0, 5], "shaderSubgroupExtendedTypes");
        names(Op::GroupNonUniformRotateKHR, &[3, 4, 3, 3], "shaderSubgroupRotateClustered");
    }

    #[test]
    fn a_wave_size_that_the_driver_would_pick_is_refused() {
        let refusal = refusal(true, Op::GroupNonUniformElect, &[3]).unwrap();
        assert!(refusal.contains("requiredSubgroupSizeStages"));
    }
}

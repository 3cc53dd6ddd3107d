//! Mends what compilers leave in a module that Vulkan or the source language does not allow.
//!
//! Only a device gets the mended module. The emulator runs the compiler's own, and so still sees an
//! index that is out of bounds.

use spirv::Op;
use trace_format::Language;
use wavedbg_spirv::{Module, SpirvError, clamp_indices, string_words, without_workgroup_layouts};

use crate::DeviceInfo;

/// Extensions that differ only in their vendor. Each name stands after `SPV_` and after `VK_`.
const SYNONYMS: [[&str; 2]; 2] = [
    ["KHR_compute_shader_derivatives", "NV_compute_shader_derivatives"],
    ["EXT_shader_subgroup_partitioned", "NV_shader_subgroup_partitioned"],
];

pub fn for_device(
    module: &Module,
    language: Language,
    device: &DeviceInfo,
) -> Result<Module, SpirvError> {
    let module = with_offered_extensions(module, device)?;
    match language {
        Language::Wgsl => without_workgroup_layouts(&clamp_indices(&module)?),
        Language::Slang | Language::Hlsl | Language::Glsl | Language::SpirV => Ok(module),
    }
}

fn with_offered_extensions(module: &Module, device: &DeviceInfo) -> Result<Module, SpirvError> {
    let is_offered = |name: &str| device.has_extension(&format!("VK_{name}"));
    let mut instructions = module.instructions().to_vec();
    for inst in instructions.iter_mut().filter(|inst| inst.op == Op::Extension) {
        let declared = inst.string(0).0;
        let declared = declared.trim_start_matches("SPV_");
        let names = SYNONYMS.iter().find(|names| names.contains(&declared));
        if let Some(offered) = names.into_iter().flatten().find(|name| is_offered(name))
            && !is_offered(declared)
        {
            inst.operands = string_words(&format!("SPV_{offered}"));
        }
    }
    Module::assemble(module.version, module.generator, module.bound, instructions)
}

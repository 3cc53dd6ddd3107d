//! Shader modules, compute pipelines and shader objects.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ash::vk::{self, Handle, ShaderStageFlags as Stage};

use super::{Allocator, find, items, text, watchers};
use crate::messages::{self, Bytes};
use crate::objects::{Key, Objects, Program, key_of};

watchers! {
    fn create_module(device: vk::Device, info: *const vk::ShaderModuleCreateInfo, allocator: Allocator, made: *mut vk::ShaderModule) -> vk::Result =>
        After |objects| objects.modules.insert(*made, code((*info).p_code.cast(), (*info).code_size));
    fn destroy_module(device: vk::Device, module: vk::ShaderModule, allocator: Allocator) =>
        Before |objects| (objects.modules.remove(&module), objects.names.remove(&key_of(module)));
    fn create_pipelines(device: vk::Device, cache: vk::PipelineCache, count: u32, infos: *const vk::ComputePipelineCreateInfo, allocator: Allocator, made: *mut vk::Pipeline) -> vk::Result =>
        After |objects| items(infos, count).iter().zip(items(made, count)).for_each(|(info, made)| objects.add_pipeline(&info.stage, *made));
    fn destroy_pipeline(device: vk::Device, pipeline: vk::Pipeline, allocator: Allocator) =>
        Before |objects| (objects.programs.remove(&key_of(pipeline)), objects.names.remove(&key_of(pipeline)));
    fn create_shaders(device: vk::Device, count: u32, infos: *const vk::ShaderCreateInfoEXT, allocator: Allocator, made: *mut vk::ShaderEXT) -> vk::Result =>
        After |objects| items(infos, count).iter().zip(items(made, count)).for_each(|(info, made)| objects.add_shader(info, *made));
    fn destroy_shader(device: vk::Device, shader: vk::ShaderEXT, allocator: Allocator) =>
        Before |objects| (objects.programs.remove(&key_of(shader)), objects.names.remove(&key_of(shader)));
    fn bind_pipeline(commands: vk::CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline) =>
        After |objects| (point == vk::PipelineBindPoint::COMPUTE).then(|| objects.bind_program(commands, key_of(pipeline)));
    fn bind_shaders(commands: vk::CommandBuffer, count: u32, stages: *const Stage, shaders: *const vk::ShaderEXT) =>
        After |objects| items(stages, count).iter().position(|it| *it == Stage::COMPUTE).map(|at| {
            objects.bind_program(commands, key_of(items(shaders, count).get(at).copied().unwrap_or_default()))
        });
}

unsafe fn code(first: *const u8, len: usize) -> Arc<Bytes> {
    Arc::new(Bytes(items(first, len as u32).to_vec()))
}

impl Objects {
    unsafe fn add_pipeline(
        &mut self,
        stage: &vk::PipelineShaderStageCreateInfo,
        made: vk::Pipeline,
    ) {
        let inline = || {
            find::<vk::ShaderModuleCreateInfo>(stage.p_next)
                .map(|it| code(it.p_code.cast(), it.code_size))
        };
        if let Some(module) =
            self.modules.get(&stage.module).cloned().or_else(inline).filter(|_| !made.is_null())
        {
            let name = self.name(stage.module);
            self.add_program(
                key_of(made),
                module,
                facts(name, stage.p_name, stage.p_specialization_info, stage.p_next),
            );
        }
    }

    unsafe fn add_shader(&mut self, info: &vk::ShaderCreateInfoEXT, made: vk::ShaderEXT) {
        if info.stage == Stage::COMPUTE
            && info.code_type == vk::ShaderCodeTypeEXT::SPIRV
            && !made.is_null()
        {
            let facts = facts(String::new(), info.p_name, info.p_specialization_info, info.p_next);
            self.add_program(key_of(made), code(info.p_code.cast(), info.code_size), facts);
        }
    }

    fn add_program(&mut self, key: Key, module: Arc<Bytes>, facts: messages::Program) {
        let (introduced, is_done) = Default::default();
        self.programs.insert(key, Arc::new(Program { facts, module, key, introduced, is_done }));
    }

    fn bind_program(&mut self, commands: vk::CommandBuffer, key: Key) -> Option<()> {
        self.commands.get_mut(&commands)?.program = self.programs.get(&key).cloned();
        Some(())
    }
}

unsafe fn facts(
    name: String,
    entry: *const c_char,
    constants: *const vk::SpecializationInfo,
    next: *const c_void,
) -> messages::Program {
    let specialization = constants.as_ref().into_iter().flat_map(|all| {
        items(all.p_map_entries, all.map_entry_count).iter().filter_map(|entry| {
            let bytes = items(all.p_data.cast::<u8>(), all.data_size as u32)
                .get(entry.offset as usize..)?
                .get(..entry.size)?;
            Some((
                entry.constant_id,
                bytes.iter().rfold(0, |bits: u64, byte| bits << 8 | u64::from(*byte)),
            ))
        })
    });
    let required = find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(next);
    messages::Program {
        module: Bytes::default(),
        entry: text(entry),
        specialization: specialization.collect(),
        name,
        wave_size: required.map(|it| it.required_subgroup_size),
    }
}

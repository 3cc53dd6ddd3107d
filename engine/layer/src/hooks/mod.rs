//! The functions of a device that the layer replaces. Each calls the one below, and tells the shadows.
//!
//! A shadow is added after its object is made, and removed before that is destroyed, since another
//! thread may then get the same handle.

mod binding;
mod commands;
mod programs;
mod resources;

use std::ffi::{CStr, c_void};

use ash::vk::{self, PFN_vkVoidFunction, TaggedStructure};

use crate::loader::erased;

macro_rules! hooks {
    ($($module:ident { $($hook:ident: $ty:ident = $($name:literal)|+;)* })*) => {
        /// The functions below. One that the device lacks is never called, since it is not handed out.
        pub struct Next { $($(pub $hook: vk::$ty,)*)* }

        impl Next {
            pub unsafe fn load(load: impl Fn(&CStr) -> PFN_vkVoidFunction) -> Self {
                unsafe extern "system" fn missing() {}
                let first = |names: &[&CStr]| names.iter().find_map(|name| load(name)).unwrap_or(missing);
                Self { $($($hook: std::mem::transmute::<unsafe extern "system" fn(), vk::$ty>(first(&[$($name),+])),)*)* }
            }
        }

        pub unsafe fn named(name: &[u8]) -> PFN_vkVoidFunction {
            $($(if $(name == $name.to_bytes())||+ {
                return erased($module::$hook as vk::$ty as _);
            })*)*
            None
        }
    };
}

hooks! {
    resources {
        destroy_device: PFN_vkDestroyDevice = c"vkDestroyDevice";
        create_buffer: PFN_vkCreateBuffer = c"vkCreateBuffer";
        destroy_buffer: PFN_vkDestroyBuffer = c"vkDestroyBuffer";
        buffer_requirements: PFN_vkGetDeviceBufferMemoryRequirements = c"vkGetDeviceBufferMemoryRequirements" | c"vkGetDeviceBufferMemoryRequirementsKHR";
        buffer_address: PFN_vkGetBufferDeviceAddress = c"vkGetBufferDeviceAddress" | c"vkGetBufferDeviceAddressKHR" | c"vkGetBufferDeviceAddressEXT";
        bind_memory: PFN_vkBindBufferMemory = c"vkBindBufferMemory";
        bind_memory_2: PFN_vkBindBufferMemory2 = c"vkBindBufferMemory2" | c"vkBindBufferMemory2KHR";
        map: PFN_vkMapMemory = c"vkMapMemory";
        map_2: PFN_vkMapMemory2KHR = c"vkMapMemory2" | c"vkMapMemory2KHR";
        unmap: PFN_vkUnmapMemory = c"vkUnmapMemory";
        unmap_2: PFN_vkUnmapMemory2KHR = c"vkUnmapMemory2" | c"vkUnmapMemory2KHR";
        free_memory: PFN_vkFreeMemory = c"vkFreeMemory";
        create_buffer_view: PFN_vkCreateBufferView = c"vkCreateBufferView";
        destroy_buffer_view: PFN_vkDestroyBufferView = c"vkDestroyBufferView";
        create_image: PFN_vkCreateImage = c"vkCreateImage";
        destroy_image: PFN_vkDestroyImage = c"vkDestroyImage";
        image_requirements: PFN_vkGetDeviceImageMemoryRequirements = c"vkGetDeviceImageMemoryRequirements" | c"vkGetDeviceImageMemoryRequirementsKHR";
        create_image_view: PFN_vkCreateImageView = c"vkCreateImageView";
        destroy_image_view: PFN_vkDestroyImageView = c"vkDestroyImageView";
        create_sampler: PFN_vkCreateSampler = c"vkCreateSampler";
        destroy_sampler: PFN_vkDestroySampler = c"vkDestroySampler";
        set_name: PFN_vkSetDebugUtilsObjectNameEXT = c"vkSetDebugUtilsObjectNameEXT";
    }
    programs {
        create_module: PFN_vkCreateShaderModule = c"vkCreateShaderModule";
        destroy_module: PFN_vkDestroyShaderModule = c"vkDestroyShaderModule";
        create_pipelines: PFN_vkCreateComputePipelines = c"vkCreateComputePipelines";
        destroy_pipeline: PFN_vkDestroyPipeline = c"vkDestroyPipeline";
        create_shaders: PFN_vkCreateShadersEXT = c"vkCreateShadersEXT";
        destroy_shader: PFN_vkDestroyShaderEXT = c"vkDestroyShaderEXT";
        bind_pipeline: PFN_vkCmdBindPipeline = c"vkCmdBindPipeline";
        bind_shaders: PFN_vkCmdBindShadersEXT = c"vkCmdBindShadersEXT";
    }
    binding {
        create_set_layout: PFN_vkCreateDescriptorSetLayout = c"vkCreateDescriptorSetLayout";
        destroy_set_layout: PFN_vkDestroyDescriptorSetLayout = c"vkDestroyDescriptorSetLayout";
        create_layout: PFN_vkCreatePipelineLayout = c"vkCreatePipelineLayout";
        destroy_layout: PFN_vkDestroyPipelineLayout = c"vkDestroyPipelineLayout";
        create_template: PFN_vkCreateDescriptorUpdateTemplate = c"vkCreateDescriptorUpdateTemplate" | c"vkCreateDescriptorUpdateTemplateKHR";
        allocate_sets: PFN_vkAllocateDescriptorSets = c"vkAllocateDescriptorSets";
        free_sets: PFN_vkFreeDescriptorSets = c"vkFreeDescriptorSets";
        reset_sets: PFN_vkResetDescriptorPool = c"vkResetDescriptorPool";
        destroy_sets: PFN_vkDestroyDescriptorPool = c"vkDestroyDescriptorPool";
        update_sets: PFN_vkUpdateDescriptorSets = c"vkUpdateDescriptorSets";
        update_by_template: PFN_vkUpdateDescriptorSetWithTemplate = c"vkUpdateDescriptorSetWithTemplate" | c"vkUpdateDescriptorSetWithTemplateKHR";
        bind_sets: PFN_vkCmdBindDescriptorSets = c"vkCmdBindDescriptorSets";
        bind_sets_2: PFN_vkCmdBindDescriptorSets2KHR = c"vkCmdBindDescriptorSets2" | c"vkCmdBindDescriptorSets2KHR";
        bind_buffers: PFN_vkCmdBindDescriptorBuffersEXT = c"vkCmdBindDescriptorBuffersEXT";
        get_descriptor: PFN_vkGetDescriptorEXT = c"vkGetDescriptorEXT";
        bind_offsets: PFN_vkCmdSetDescriptorBufferOffsetsEXT = c"vkCmdSetDescriptorBufferOffsetsEXT";
        bind_offsets_2: PFN_vkCmdSetDescriptorBufferOffsets2EXT = c"vkCmdSetDescriptorBufferOffsets2EXT";
        bind_samplers: PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT = c"vkCmdBindDescriptorBufferEmbeddedSamplersEXT";
        bind_samplers_2: PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT = c"vkCmdBindDescriptorBufferEmbeddedSamplers2EXT";
        push_set: PFN_vkCmdPushDescriptorSetKHR = c"vkCmdPushDescriptorSet" | c"vkCmdPushDescriptorSetKHR";
        push_set_2: PFN_vkCmdPushDescriptorSet2KHR = c"vkCmdPushDescriptorSet2" | c"vkCmdPushDescriptorSet2KHR";
        push_by_template: PFN_vkCmdPushDescriptorSetWithTemplateKHR = c"vkCmdPushDescriptorSetWithTemplate" | c"vkCmdPushDescriptorSetWithTemplateKHR";
        push_by_template_2: PFN_vkCmdPushDescriptorSetWithTemplate2KHR = c"vkCmdPushDescriptorSetWithTemplate2" | c"vkCmdPushDescriptorSetWithTemplate2KHR";
        push_constants: PFN_vkCmdPushConstants = c"vkCmdPushConstants";
        push_constants_2: PFN_vkCmdPushConstants2KHR = c"vkCmdPushConstants2" | c"vkCmdPushConstants2KHR";
    }
    commands {
        allocate_commands: PFN_vkAllocateCommandBuffers = c"vkAllocateCommandBuffers";
        free_commands: PFN_vkFreeCommandBuffers = c"vkFreeCommandBuffers";
        reset_pool: PFN_vkResetCommandPool = c"vkResetCommandPool";
        destroy_pool: PFN_vkDestroyCommandPool = c"vkDestroyCommandPool";
        begin: PFN_vkBeginCommandBuffer = c"vkBeginCommandBuffer";
        begin_condition: PFN_vkCmdBeginConditionalRenderingEXT = c"vkCmdBeginConditionalRenderingEXT";
        end_condition: PFN_vkCmdEndConditionalRenderingEXT = c"vkCmdEndConditionalRenderingEXT";
        dispatch: PFN_vkCmdDispatch = c"vkCmdDispatch";
        dispatch_base: PFN_vkCmdDispatchBase = c"vkCmdDispatchBase" | c"vkCmdDispatchBaseKHR";
        dispatch_indirect: PFN_vkCmdDispatchIndirect = c"vkCmdDispatchIndirect";
        execute: PFN_vkCmdExecuteCommands = c"vkCmdExecuteCommands";
        submit: PFN_vkQueueSubmit = c"vkQueueSubmit";
        submit_2: PFN_vkQueueSubmit2 = c"vkQueueSubmit2" | c"vkQueueSubmit2KHR";
        wait_for_queue: PFN_vkQueueWaitIdle = c"vkQueueWaitIdle";
        wait_for_device: PFN_vkDeviceWaitIdle = c"vkDeviceWaitIdle";
        wait_for_fences: PFN_vkWaitForFences = c"vkWaitForFences";
        fence_status: PFN_vkGetFenceStatus = c"vkGetFenceStatus";
        wait_for_semaphores: PFN_vkWaitSemaphores = c"vkWaitSemaphores" | c"vkWaitSemaphoresKHR";
        semaphore_value: PFN_vkGetSemaphoreCounterValue = c"vkGetSemaphoreCounterValue" | c"vkGetSemaphoreCounterValueKHR";
    }
}

/// Defines hooks that call the function below and tell the shadows, before the call or after its success.
macro_rules! watchers {
    ($(fn $name:ident($handle:ident: $owner:ty $(, $argument:ident: $ty:ty)*) $(-> $result:ty)? => $when:ident |$objects:ident| $body:expr;)*) => {$(
        pub unsafe extern "system" fn $name($handle: $owner $(, $argument: $ty)*) $(-> $result)? {
            let device = crate::device::Device::of($handle);
            let tell = || device.observe(|$objects| _ = $body);
            super::When::$when.run(tell, || (device.next.$name)($handle $(, $argument)*))
        }
    )*};
}
use watchers;

/// When the shadows are told of a call.
enum When {
    Before,
    After,
}

impl When {
    fn run<R: Outcome>(self, tell: impl FnOnce() -> Option<()>, call: impl FnOnce() -> R) -> R {
        let mut tell = Some(tell);
        tell.take_if(|_| matches!(self, Self::Before)).and_then(|tell| tell());
        let result = call();
        tell.filter(|_| result.is_success()).and_then(|tell| tell());
        result
    }
}

trait Outcome {
    fn is_success(&self) -> bool {
        true
    }
}

impl Outcome for () {}
impl Outcome for u64 {}
impl Outcome for vk::Result {
    fn is_success(&self) -> bool {
        self.as_raw() >= 0
    }
}

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

/// The structs of a `pNext` chain.
pub unsafe fn chain<'a>(
    next: *const c_void,
) -> impl Iterator<Item = *const vk::BaseInStructure<'a>> {
    let some = |next: *const vk::BaseInStructure<'a>| (!next.is_null()).then_some(next);
    std::iter::successors(some(next.cast()), move |it| some((**it).p_next))
}

pub unsafe fn find<'a, T: TaggedStructure>(next: *const c_void) -> Option<&'a T> {
    chain(next).find(|it| (**it).s_type == T::STRUCTURE_TYPE).map(|it| &*it.cast())
}

/// An array, whose pointer may be null.
pub unsafe fn items<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if first.is_null() || count == 0 {
        &[]
    } else {
        std::slice::from_raw_parts(first, count as usize)
    }
}

unsafe fn text(first: *const std::ffi::c_char) -> String {
    if first.is_null() {
        String::new()
    } else {
        CStr::from_ptr(first).to_string_lossy().into_owned()
    }
}

//! A Vulkan program that knows nothing of wavedbg. It runs `add.comp` over slices of a buffer in
//! device-local memory, in each way that a layer must follow, and prints the sum of its result.
//!
//! | Dispatch | Is | Adds |
//! |---|---|---|
//! | 0 | On the first queue | slice 0, and 1, to slice 1 |
//! | 1, 2 | In a secondary command buffer that is submitted twice, on another queue if there is one | slice 1, and 2, to slice 2 |
//! | 3 | Indirect, with descriptors that a template pushes | three times slice 2, and 3, to the result |
//! | 4 | With a descriptor buffer | slice 0, and 4, to the result |
#![allow(unsafe_code, unsafe_op_in_unsafe_fn)]

use std::ffi::CStr;

use ash::prelude::VkResult;
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};
use ash::{ext, khr};

const SLICE: u64 = 1024;
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

/// The arguments are the module, and then any of `crash`, `hang`, `overrun` and `robust`.
pub fn run(arguments: &[String]) {
    let module =
        ash::util::read_spv(&mut std::fs::File::open(&arguments[0]).expect("the module opens"));
    let has = |word: &str| arguments.iter().any(|own| own == word);
    // SAFETY: it keeps Vulkan's rules, as the validation layer confirms in a test.
    unsafe {
        Gpu::open(has("robust")).and_then(|gpu| gpu.work(&module.expect("it is SPIR-V"), has))
    }
    .expect("Vulkan works");
}

struct Gpu {
    _entry: ash::Entry,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    /// Of each of the two queues.
    families: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Kernel {
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    set_layout: vk::DescriptorSetLayout,
}

impl Gpu {
    unsafe fn open(is_robust: bool) -> VkResult<Self> {
        let entry = ash::Entry::load().expect("there is a Vulkan loader");
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let extensions = [ext::debug_utils::NAME.as_ptr()];
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        let instance = entry.create_instance(&info, None)?;
        let physical = instance.enumerate_physical_devices()?[0];
        let all = (0..).zip(instance.get_physical_device_queue_family_properties(physical));
        let families: Vec<u32> = all
            .filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE))
            .map(|(at, _)| at)
            .take(2)
            .collect();
        let queue = |family: &u32| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(*family)
                .queue_priorities(&[1.0])
        };
        let queues: Vec<_> = families.iter().map(queue).collect();
        let extensions =
            [khr::push_descriptor::NAME.as_ptr(), ext::descriptor_buffer::NAME.as_ptr()];
        let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(is_robust);
        let mut addresses =
            vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
        let mut buffers =
            vk::PhysicalDeviceDescriptorBufferFeaturesEXT::default().descriptor_buffer(true);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let info =
            info.enabled_features(&features).push_next(&mut addresses).push_next(&mut buffers);
        let device = instance.create_device(physical, &info, None)?;
        Ok(Self { _entry: entry, instance, physical, device, families })
    }

    unsafe fn name(&self, handle: impl vk::Handle, name: &CStr) -> VkResult<()> {
        let info =
            vk::DebugUtilsObjectNameInfoEXT::default().object_handle(handle).object_name(name);
        ext::debug_utils::Device::new(&self.instance, &self.device)
            .set_debug_utils_object_name(&info)
    }

    /// A buffer of four slices, with its device address, and its mapping if it has one.
    unsafe fn buffer(&self, usage: Usage, wanted: Memory) -> VkResult<(vk::Buffer, u64, *mut u32)> {
        let mut info = vk::BufferCreateInfo::default()
            .size(4 * SLICE)
            .usage(usage | Usage::SHADER_DEVICE_ADDRESS);
        if self.families.len() > 1 {
            info =
                info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&self.families);
        }
        let buffer = self.device.create_buffer(&info, None)?;
        let needs = self.device.get_buffer_memory_requirements(buffer);
        let kinds = self.instance.get_physical_device_memory_properties(self.physical).memory_types;
        let kind = (0..32).find(|at| {
            needs.memory_type_bits >> at & 1 == 1 && kinds[*at].property_flags.contains(wanted)
        });
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(kind.expect("the memory exists") as u32);
        let memory = self.device.allocate_memory(&info.push_next(&mut flags), None)?;
        self.device.bind_buffer_memory(buffer, memory, 0)?;
        let address = self
            .device
            .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
        let mapping = wanted
            .contains(Memory::HOST_VISIBLE)
            .then(|| self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()));
        Ok((buffer, address, mapping.transpose()?.unwrap_or_default().cast()))
    }

    unsafe fn kernel(
        &self,
        code: &[u32],
        scale: u32,
        flags: vk::DescriptorSetLayoutCreateFlags,
    ) -> VkResult<Kernel> {
        let (device, stage) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let binding = |at| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(at)
                .descriptor_type(STORAGE)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let bindings = [0, 1].map(binding);
        let set_layout = device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings),
            None,
        )?;
        let (sets, pushed) =
            ([set_layout], [vk::PushConstantRange::default().stage_flags(stage).size(8)]);
        let layout = device.create_pipeline_layout(
            &vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&pushed),
            None,
        )?;
        let module =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
        let (entries, data) =
            ([vk::SpecializationMapEntry::default().size(4)], scale.to_le_bytes());
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module)
            .name(c"main")
            .specialization_info(&constants);
        let mut info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        if flags.contains(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT) {
            info = info.flags(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT);
        }
        let pipeline = device
            .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
            .map_err(|(_, error)| error)?[0];
        device.destroy_shader_module(module, None);
        Ok(Kernel { pipeline, layout, set_layout })
    }

    unsafe fn set(
        &self,
        kernel: Kernel,
        buffers: [vk::DescriptorBufferInfo; 2],
    ) -> VkResult<vk::DescriptorSet> {
        let sizes = [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: 2 }];
        let pool = self.device.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
            None,
        )?;
        let layouts = [kernel.set_layout];
        let set = self.device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
        )?[0];
        self.device.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(STORAGE)
                .buffer_info(&buffers)],
            &[],
        );
        Ok(set)
    }

    /// Records a command buffer for the first queue or the last.
    unsafe fn record(
        &self,
        queue: usize,
        level: vk::CommandBufferLevel,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> VkResult<vk::CommandBuffer> {
        let pool = vk::CommandPoolCreateInfo::default()
            .queue_family_index(self.families[queue % self.families.len()]);
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.device.create_command_pool(&pool, None)?);
        let commands =
            self.device.allocate_command_buffers(&info.level(level).command_buffer_count(1))?[0];
        let inherited = vk::CommandBufferInheritanceInfo::default();
        self.device.begin_command_buffer(
            commands,
            &vk::CommandBufferBeginInfo::default().inheritance_info(&inherited),
        )?;
        fill(commands);
        self.barrier(commands);
        self.device.end_command_buffer(commands).map(|()| commands)
    }

    unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        let (all, access) = (
            vk::PipelineStageFlags::ALL_COMMANDS,
            vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
        );
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(access)
            .dst_access_mask(access | vk::AccessFlags::HOST_READ);
        self.device.cmd_pipeline_barrier(
            commands,
            all,
            all | vk::PipelineStageFlags::HOST,
            Default::default(),
            &[barrier],
            &[],
            &[],
        );
    }

    unsafe fn submit(&self, queue: usize, commands: vk::CommandBuffer) -> VkResult<vk::Fence> {
        let queue = self.device.get_device_queue(self.families[queue % self.families.len()], 0);
        let fence = self.device.create_fence(&Default::default(), None)?;
        self.device
            .queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], fence)
            .map(|()| fence)
    }

    unsafe fn finish(&self, queue: usize, commands: vk::CommandBuffer) -> VkResult<()> {
        self.device.wait_for_fences(&[self.submit(queue, commands)?], true, u64::MAX)
    }

    unsafe fn work(&self, code: &[u32], has: impl Fn(&str) -> bool) -> VkResult<()> {
        use vk::DescriptorSetLayoutCreateFlags as Flags;
        let (device, primary, visible) = (
            &self.device,
            vk::CommandBufferLevel::PRIMARY,
            Memory::HOST_VISIBLE | Memory::HOST_COHERENT,
        );
        let (work, work_address, _) = self.buffer(
            Usage::STORAGE_BUFFER | Usage::TRANSFER_DST | Usage::INDIRECT_BUFFER,
            Memory::DEVICE_LOCAL,
        )?;
        let (result, result_address, mapped) = self.buffer(Usage::STORAGE_BUFFER, visible)?;
        mapped.write_bytes(0, 256);
        let slice =
            |at: u64| vk::DescriptorBufferInfo { buffer: work, offset: at * SLICE, range: SLICE };
        let result = vk::DescriptorBufferInfo { buffer: result, offset: 0, range: vk::WHOLE_SIZE };
        let bind = |commands, kernel: Kernel, step: u32| {
            let pushed = [step, u32::from(step == 1 && has("overrun"))].map(u32::to_le_bytes);
            device.cmd_bind_pipeline(commands, COMPUTE, kernel.pipeline);
            device.cmd_push_constants(
                commands,
                kernel.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                pushed.as_flattened(),
            );
        };
        let plain = self.kernel(code, 1, Flags::empty())?;
        self.name(plain.pipeline, c"/home/someone/plain")?;
        self.name(result.buffer, c"result")?;
        let dispatch = |commands, set, step, groups: [u32; 2]| {
            bind(commands, plain, step);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, plain.layout, 0, &[set], &[]);
            device.cmd_dispatch(commands, groups[0], groups[1], 1);
        };

        let set = self.set(plain, [slice(0), slice(1)])?;
        self.finish(
            0,
            self.record(0, primary, |commands| {
                let words = (0..256).chain([0; 512]).chain([4, 1, 1]);
                device.cmd_update_buffer(
                    commands,
                    work,
                    0,
                    &words.flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
                );
                self.barrier(commands);
                dispatch(commands, set, 1, [4, 1]);
            })?,
        )?;

        let set = self.set(plain, [slice(1), slice(2)])?;
        let secondary = self.record(1, vk::CommandBufferLevel::SECONDARY, |commands| {
            dispatch(commands, set, 2, [4, 1])
        })?;
        let twice = self
            .record(1, primary, |commands| device.cmd_execute_commands(commands, &[secondary]))?;
        self.finish(1, twice).and_then(|()| self.finish(1, twice))?;
        if has("hang") {
            let set = self.set(plain, [slice(0), result])?;
            let fence = self.submit(
                0,
                self.record(0, primary, |commands| dispatch(commands, set, 1, [65535, 65535]))?,
            )?;
            while mapped.read_volatile() == 0 {
                std::thread::yield_now();
            }
            device.get_fence_status(fence)?;
        }
        if has("hang") || has("crash") {
            std::process::abort();
        }

        let pushing = self.kernel(code, 3, Flags::PUSH_DESCRIPTOR_KHR)?;
        let entries = [vk::DescriptorUpdateTemplateEntry::default()
            .descriptor_count(2)
            .descriptor_type(STORAGE)
            .stride(size_of_val(&result))];
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .descriptor_update_entries(&entries)
            .pipeline_layout(pushing.layout);
        let info = info
            .template_type(vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR)
            .pipeline_bind_point(COMPUTE);
        let (template, both) =
            (device.create_descriptor_update_template(&info, None)?, [slice(2), result]);
        self.finish(
            0,
            self.record(0, primary, |commands| {
                bind(commands, pushing, 3);
                let api = khr::push_descriptor::Device::new(&self.instance, device);
                api.cmd_push_descriptor_set_with_template(
                    commands,
                    template,
                    pushing.layout,
                    0,
                    both.as_ptr().cast(),
                );
                device.cmd_dispatch_indirect(commands, work, 3 * SLICE);
            })?,
        )?;

        let (buffered, api) = (
            self.kernel(code, 1, Flags::DESCRIPTOR_BUFFER_EXT)?,
            ext::descriptor_buffer::Device::new(&self.instance, device),
        );
        let (_, address, descriptors) =
            self.buffer(Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT, visible)?;
        let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
        self.instance.get_physical_device_properties2(
            self.physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut sizes),
        );
        let size = if has("robust") {
            sizes.robust_storage_buffer_descriptor_size
        } else {
            sizes.storage_buffer_descriptor_size
        };
        for (binding, address) in (0..).zip([work_address, result_address]) {
            let range = vk::DescriptorAddressInfoEXT::default().address(address).range(SLICE);
            let info = vk::DescriptorGetInfoEXT::default()
                .ty(STORAGE)
                .data(vk::DescriptorDataEXT { p_storage_buffer: &range });
            let offset =
                SLICE + api.get_descriptor_set_layout_binding_offset(buffered.set_layout, binding);
            api.get_descriptor(
                &info,
                std::slice::from_raw_parts_mut(descriptors.cast::<u8>().add(offset as usize), size),
            );
        }
        self.finish(
            0,
            self.record(0, primary, |commands| {
                bind(commands, buffered, 4);
                let info = vk::DescriptorBufferBindingInfoEXT::default()
                    .address(address)
                    .usage(Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT);
                api.cmd_bind_descriptor_buffers(commands, &[info]);
                api.cmd_set_descriptor_buffer_offsets(
                    commands,
                    COMPUTE,
                    buffered.layout,
                    0,
                    &[0],
                    &[SLICE],
                );
                device.cmd_dispatch(commands, 4, 1, 1);
            })?,
        )?;
        println!(
            "sum {} on {} queues",
            std::slice::from_raw_parts(mapped, 256).iter().sum::<u32>(),
            self.families.len()
        );
        Ok(())
    }
}

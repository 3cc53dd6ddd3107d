//! An open device with one queue, which runs one batch of commands at a time.

use std::ffi::CString;

use ash::vk;

use super::Done;
use super::instance::{FeatureFlags, Instance};
use crate::features::Feature;
use crate::protocol::{Failure, Job};

pub struct Device {
    /// Its number, the features and extensions that are on, and whether it was opened to draw.
    terms: (usize, Vec<String>, Vec<String>, bool),
    pub api: ash::Device,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    timestamps: vk::QueryPool,
    /// Those of a timestamp that count; none if the queue has no timestamps.
    timestamp_bits: u32,
    tick_seconds: f64,
}

pub fn c_string(text: &str) -> Done<CString> {
    CString::new(text).map_err(|error| Failure::Other(error.to_string()))
}

impl Device {
    pub fn open(instance: &Instance, job: &Job) -> Done<Self> {
        let gone = |what: &str| Failure::NoDevice(what.to_owned());
        let physical = *instance.devices.get(job.device).ok_or_else(|| gone("it is gone"))?;
        let instance = instance.api.clone();
        // SAFETY: the device is one of this instance.
        let (families, properties) = unsafe {
            let families = instance.get_physical_device_queue_family_properties(physical);
            (families, instance.get_physical_device_properties(physical))
        };
        let (needed, lack) = match job.draw {
            Some(_) => (vk::QueueFlags::GRAPHICS, "the chosen one cannot draw"),
            None => (vk::QueueFlags::COMPUTE, "the chosen one cannot run compute shaders"),
        };
        let family = families.iter().position(|it| it.queue_flags.contains(needed));
        let family = family.ok_or_else(|| gone(lack))?;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family as u32)
            .queue_priorities(&[1.0])];
        let names = job.extensions.iter().map(|name| c_string(name)).collect::<Done<Vec<_>>>()?;
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        let mut features = feature_structs(job);
        for each in &mut features {
            each.next = std::mem::replace(&mut info.p_next, (&raw const *each).cast()).cast_mut();
        }
        let pool = vk::CommandPoolCreateInfo::default()
            .queue_family_index(family as u32)
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let timestamps =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: every struct and chain outlives its call, and asks only for what the device
        // reported. The queue is the one that `info` creates.
        unsafe {
            let api = instance.create_device(physical, &info, None)?;
            let pool = api.create_command_pool(&pool, None)?;
            let one =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Self {
                terms: (
                    job.device,
                    job.features.clone(),
                    job.extensions.clone(),
                    job.draw.is_some(),
                ),
                queue: api.get_device_queue(family as u32, 0),
                commands: api.allocate_command_buffers(&one)?[0],
                timestamps: api.create_query_pool(&timestamps, None)?,
                timestamp_bits: families[family].timestamp_valid_bits,
                tick_seconds: f64::from(properties.limits.timestamp_period) * 1e-9,
                api,
                instance,
                physical,
                pool,
            })
        }
    }

    /// Whether it is what [`Self::open`] would make for this job.
    pub fn suits(&self, job: &Job) -> bool {
        let (number, features, extensions, draws) = &self.terms;
        (*number, features, extensions, *draws)
            == (job.device, &job.features, &job.extensions, job.draw.is_some())
    }

    /// Runs the commands that `record` writes, and waits. Later ones and the host see their writes.
    pub fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Done {
        let (api, commands) = (&self.api, [self.commands]);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(
                vk::AccessFlags::MEMORY_READ
                    | vk::AccessFlags::MEMORY_WRITE
                    | vk::AccessFlags::HOST_READ,
            );
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let (later, flags) = (all | vk::PipelineStageFlags::HOST, vk::DependencyFlags::empty());
        let batch = [vk::SubmitInfo::default().command_buffers(&commands)];
        // SAFETY: the command buffer is idle, since each batch is waited for, and one thread uses it.
        unsafe {
            api.begin_command_buffer(self.commands, &vk::CommandBufferBeginInfo::default())?;
            record(self.commands);
            api.cmd_pipeline_barrier(self.commands, all, later, flags, &[barrier], &[], &[]);
            api.end_command_buffer(self.commands)?;
            api.queue_submit(self.queue, &batch, vk::Fence::null())?;
            Ok(api.queue_wait_idle(self.queue)?)
        }
    }

    /// As [`Self::submit`], and returns the seconds between timestamps around the commands.
    pub fn time(&self, record: impl FnOnce(vk::CommandBuffer)) -> Done<Option<f64>> {
        if self.timestamp_bits == 0 {
            return self.submit(record).map(|()| None);
        }
        let (api, pool, stage) =
            (&self.api, self.timestamps, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the command buffer is recording, and the pool has two queries.
        self.submit(|commands| unsafe {
            api.cmd_reset_query_pool(commands, pool, 0, 2);
            api.cmd_write_timestamp(commands, stage, pool, 0);
            record(commands);
            api.cmd_write_timestamp(commands, stage, pool, 1);
        })?;
        let mut ticks = [0u64; 2];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: both queries were written, and `ticks` has 64 bits for each.
        unsafe { api.get_query_pool_results(pool, 0, &mut ticks, flags) }?;
        let valid = u64::MAX >> 64u32.saturating_sub(self.timestamp_bits);
        Ok(Some((ticks[1].wrapping_sub(ticks[0]) & valid) as f64 * self.tick_seconds))
    }

    /// All that was made from the device must be destroyed already.
    pub fn close(self) {
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe {
            self.api.destroy_query_pool(self.timestamps, None);
            self.api.destroy_command_pool(self.pool, None);
            self.api.destroy_device(None);
        }
    }
}

fn feature_structs(job: &Job) -> Vec<FeatureFlags> {
    let mut structs = Vec::<FeatureFlags>::new();
    let enabled: Vec<_> = job.features.iter().filter_map(|name| Feature::named(name)).collect();
    for (structure, flag) in enabled.iter().map(|feature| feature.place_among(&enabled)) {
        let known = structs.iter().position(|each| each.structure == structure);
        let index = known.unwrap_or_else(|| {
            structs.push(FeatureFlags::new(structure));
            structs.len() - 1
        });
        structs[index].flags[flag] = vk::TRUE;
    }
    structs
}

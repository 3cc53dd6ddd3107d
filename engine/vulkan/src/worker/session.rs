//! One job on an open device: its buffers, its current pipeline, and its dispatches.

use ash::vk;
use wavedbg_spirv::LogShape;

use super::Done;
use super::descriptors::Descriptors;
use super::device::{Device, c_string};
use super::memory::{Buffer, Window};
use crate::protocol::{Blobs, Descriptor, Failure, Job, View};

pub struct Session {
    job: Job,
    inputs: Blobs,
    device: Device,
    window: Window,
    buffers: Vec<Buffer>,
    descriptors: Descriptors,
    log: Option<Buffer>,
    pipeline: vk::Pipeline,
}

impl Session {
    pub fn open(device: Device, job: Job, inputs: Blobs) -> Done<Self> {
        let buffers = job.buffers.iter().map(|&(size, _)| Buffer::new(&device, size));
        let buffers = buffers.collect::<Done<Vec<_>>>()?;
        Ok(Self {
            window: Window::new(&device)?,
            descriptors: Descriptors::new(&device, &job, &buffers)?,
            log: None,
            pipeline: vk::Pipeline::null(),
            job,
            inputs,
            device,
            buffers,
        })
    }

    pub fn compile(&mut self, module: &[u8]) -> Done {
        let (api, job) = (&self.device.api, &self.job);
        let words: Vec<_> =
            module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (mut entries, mut values) = (Vec::new(), Vec::new());
        for (id, bytes) in &job.specialization {
            let (offset, size) = (values.len() as u32, bytes.len());
            entries.push(vk::SpecializationMapEntry { constant_id: *id, offset, size });
            values.extend(bytes);
        }
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let name = c_string(&job.entry)?;
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .name(&name)
            .specialization_info(&constants);
        if let Some(lanes) = job.wave_size {
            size.required_subgroup_size = lanes;
            stage = stage.push_next(&mut size);
        }
        if job.full_waves {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let info = vk::ComputePipelineCreateInfo::default().layout(self.descriptors.layout);
        // SAFETY: the queue is idle, and every struct outlives its call. The user's module may be
        // invalid and crash the driver, which is why this process exists.
        unsafe {
            api.destroy_pipeline(std::mem::take(&mut self.pipeline), None);
            let code = vk::ShaderModuleCreateInfo::default().code(&words);
            let module = api.create_shader_module(&code, None)?;
            let infos = [info.stage(stage.module(module))];
            let made = api.create_compute_pipelines(vk::PipelineCache::null(), &infos, None);
            api.destroy_shader_module(module, None);
            self.pipeline = made.map_err(|(_, result)| result)?[0];
        }
        Ok(())
    }

    pub fn reset(&mut self, log: Option<(u64, [u32; 4])>) -> Done {
        let device = &self.device;
        for (index, buffer) in self.buffers.iter().enumerate() {
            buffer.clear(device, None)?;
            self.window.write(device, buffer, self.inputs.get(index).map_or(&[], Vec::as_slice))?;
        }
        self.log.take().into_iter().for_each(|old| old.destroy(device));
        let Some(((bytes, header), binding)) = log.zip(self.job.log_binding) else { return Ok(()) };
        let buffer = self.log.insert(Buffer::new(device, bytes)?);
        // A thread that never ends leaves its summary zero.
        let [capacity, width, slots, _] = header;
        buffer.clear(device, Some(LogShape { capacity, width, slots }.bytes(0)))?;
        self.window.write(device, buffer, header.map(u32::to_le_bytes).as_flattened())?;
        let kind = vk::DescriptorType::STORAGE_BUFFER.as_raw();
        let views = vec![View { buffer: 0, bytes, format: None }];
        let descriptor = Descriptor { set: 0, binding, kind, views };
        self.descriptors.bind(device, &descriptor, std::slice::from_ref(buffer))
    }

    pub fn dispatch(&mut self, [x, y, z]: [u32; 3]) -> Done<Option<f64>> {
        let (api, job, layout) = (&self.device.api, &self.job, self.descriptors.layout);
        let (point, stage) = (vk::PipelineBindPoint::COMPUTE, vk::ShaderStageFlags::COMPUTE);
        // SAFETY: the pipeline was made for this layout, all that it uses is bound, and the job is
        // within the device's limits.
        self.device.time(|commands| unsafe {
            api.cmd_bind_pipeline(commands, point, self.pipeline);
            api.cmd_bind_descriptor_sets(commands, point, layout, 0, &self.descriptors.sets, &[]);
            if !job.push_constants.is_empty() {
                api.cmd_push_constants(commands, layout, stage, 0, &job.push_constants);
            }
            api.cmd_dispatch(commands, x, y, z);
        })
    }

    pub fn outputs(&mut self) -> Done<Blobs> {
        let all = self.buffers.iter().zip(&self.job.buffers);
        all.filter(|(_, (_, is_writable))| *is_writable)
            .map(|(buffer, &(size, _))| self.window.read(&self.device, buffer, size))
            .collect()
    }

    pub fn log(&mut self, bytes: u64) -> Done<Vec<u8>> {
        let buffer = self.log.as_ref().ok_or(Failure::Other("nothing was recorded".to_owned()))?;
        self.window.read(&self.device, buffer, bytes)
    }

    /// Leaves the device with nothing on it.
    pub fn close(self) -> Device {
        // SAFETY: the queue is idle, and `self` is used up.
        unsafe { self.device.api.destroy_pipeline(self.pipeline, None) };
        self.descriptors.destroy(&self.device);
        self.window.destroy(&self.device);
        self.buffers.into_iter().chain(self.log).for_each(|buffer| buffer.destroy(&self.device));
        self.device
    }
}

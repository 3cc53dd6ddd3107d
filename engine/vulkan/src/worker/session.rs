//! One job on an open device: its buffers, its current pipeline, and its dispatches.

use ash::vk;
use wavedbg_spirv::LogShape;

use super::Done;
use super::descriptors::Descriptors;
use super::device::{Device, c_string};
use super::draw::{self, Pass};
use super::images::Image;
use super::memory::{Buffer, Window};
use crate::protocol::{Blobs, Descriptor, Failure, Job, View};

pub struct Session {
    job: Job,
    inputs: Blobs,
    device: Device,
    window: Window,
    buffers: Vec<Buffer>,
    images: Vec<Image>,
    descriptors: Descriptors,
    pass: Option<Pass>,
    log: Option<Buffer>,
    pipeline: vk::Pipeline,
}

impl Session {
    pub fn open(device: Device, mut job: Job, inputs: Blobs) -> Done<Self> {
        let mut kinds = vec![Vec::new(); job.buffers.len()];
        for descriptor in &job.descriptors {
            for view in &descriptor.views {
                kinds[view.buffer].push(vk::DescriptorType::from_raw(descriptor.kind));
            }
        }
        let buffers =
            job.buffers.iter().zip(kinds).enumerate().map(|(index, (&(size, _), kinds))| {
                let is_addressed = job.addressed.iter().any(|&(buffer, _)| buffer == index);
                let mut usage =
                    job.draw.as_ref().map(|draw| draw::usage(draw, index)).unwrap_or_default();
                if is_addressed {
                    usage |= vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
                }
                Buffer::new(&device, size, kinds, usage)
            });
        let buffers = buffers.collect::<Done<Vec<_>>>()?;
        for &(buffer, constant) in &job.addressed {
            job.specialization
                .push((constant, buffers[buffer].address(&device).to_le_bytes().to_vec()));
        }
        let images =
            job.images.iter().map(|image| Image::new(&device, image)).collect::<Done<Vec<_>>>()?;
        Ok(Self {
            window: Window::new(&device)?,
            descriptors: Descriptors::new(&device, &job, &buffers, &images)?,
            pass: job.draw.as_ref().map(|draw| Pass::new(&device, draw, &images)).transpose()?,
            log: None,
            pipeline: vk::Pipeline::null(),
            job,
            inputs,
            device,
            buffers,
            images,
        })
    }

    /// The second module is a draw's vertex shader.
    pub fn compile(&mut self, modules: &Blobs) -> Done {
        let (device, job, layout) = (&self.device, &self.job, self.descriptors.layout);
        // SAFETY: the queue is idle.
        unsafe { device.api.destroy_pipeline(std::mem::take(&mut self.pipeline), None) };
        self.pipeline =
            with_stage(device, &modules[0], &job.entry, &job.specialization, |stage| {
                match self.pass.as_ref().zip(job.draw.as_ref()) {
                    Some((pass, draw)) => with_stage(
                        device,
                        &modules[1],
                        &draw.entry,
                        &draw.specialization,
                        |vertex| pass.pipeline(device, draw, layout, [vertex, stage]),
                    ),
                    None => compute_pipeline(device, job, layout, stage),
                }
            })?;
        Ok(())
    }

    pub fn reset(&mut self, log: Option<(u64, [u32; 4])>) -> Done {
        let device = &self.device;
        for (index, buffer) in self.buffers.iter().enumerate() {
            buffer.clear(device, None)?;
            self.window.write(device, buffer, self.inputs.get(index).map_or(&[], Vec::as_slice))?;
        }
        self.images.iter().try_for_each(|image| image.fill(device, &self.buffers))?;
        self.log.take().into_iter().for_each(|old| old.destroy(device));
        let Some(((bytes, header), binding)) = log.zip(self.job.log_binding) else { return Ok(()) };
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let buffer = self.log.insert(Buffer::new(device, bytes, [kind], Default::default())?);
        // A thread that never ends leaves its summary zero.
        let [capacity, width, slots, _] = header;
        buffer.clear(device, Some(LogShape { capacity, width, slots }.bytes(0)))?;
        self.window.write(device, buffer, header.map(u32::to_le_bytes).as_flattened())?;
        let views = vec![View { buffer: 0, offset: 0, bytes, format: None }];
        let descriptor =
            Descriptor { set: 0, binding, kind: kind.as_raw(), views, ..Descriptor::default() };
        self.descriptors.bind(device, &descriptor, std::slice::from_ref(buffer))
    }

    pub fn dispatch(&mut self, [x, y, z]: [u32; 3]) -> Done<Option<f64>> {
        let (api, job, layout) = (&self.device.api, &self.job, self.descriptors.layout);
        let (draw, stage) = (self.pass.as_ref().zip(job.draw.as_ref()), self.descriptors.stages);
        let point =
            draw.map_or(vk::PipelineBindPoint::COMPUTE, |_| vk::PipelineBindPoint::GRAPHICS);
        // SAFETY: the pipeline was made for this layout, all that it uses is bound, and the job is
        // within the device's limits.
        self.device.time(|commands| unsafe {
            api.cmd_bind_pipeline(commands, point, self.pipeline);
            api.cmd_bind_descriptor_sets(commands, point, layout, 0, &self.descriptors.sets, &[]);
            if !job.push_constants.is_empty() {
                api.cmd_push_constants(commands, layout, stage, 0, &job.push_constants);
            }
            match draw {
                Some((pass, draw)) => {
                    pass.record(&self.device, commands, draw, &self.buffers, x == 0)
                }
                None => api.cmd_dispatch(commands, x, y, z),
            }
        })
    }

    pub fn outputs(&mut self) -> Done<Blobs> {
        self.images.iter().try_for_each(|image| image.drain(&self.device, &self.buffers))?;
        let all = self.buffers.iter().zip(&self.job.buffers);
        all.filter(|(_, (_, is_writable))| *is_writable)
            .map(|(buffer, &(size, _))| self.window.read(&self.device, buffer, size))
            .collect()
    }

    pub fn buffer(&mut self, index: usize) -> Done<Vec<u8>> {
        self.window.read(&self.device, &self.buffers[index], u64::MAX)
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
        self.pass.into_iter().for_each(|pass| pass.destroy(&self.device));
        self.images.into_iter().for_each(|image| image.destroy(&self.device));
        self.window.destroy(&self.device);
        self.buffers.into_iter().chain(self.log).for_each(|buffer| buffer.destroy(&self.device));
        self.device
    }
}

/// Lends the stage of a module, its entry point and its constants to what makes a pipeline.
fn with_stage(
    device: &Device,
    module: &[u8],
    entry: &str,
    specialization: &[(u32, Vec<u8>)],
    make: impl FnOnce(vk::PipelineShaderStageCreateInfo<'_>) -> Done<vk::Pipeline>,
) -> Done<vk::Pipeline> {
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (mut entries, mut values) = (Vec::new(), Vec::new());
    for (id, bytes) in specialization {
        let (offset, size) = (values.len() as u32, bytes.len());
        entries.push(vk::SpecializationMapEntry { constant_id: *id, offset, size });
        values.extend(bytes);
    }
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
    let name = c_string(entry)?;
    let stage =
        vk::PipelineShaderStageCreateInfo::default().name(&name).specialization_info(&constants);
    let code = vk::ShaderModuleCreateInfo::default().code(&words);
    // SAFETY: every struct outlives its call. The user's module may be invalid and crash the driver,
    // which is why this process exists.
    let module = unsafe { device.api.create_shader_module(&code, None) }?;
    let made = make(stage.module(module));
    // SAFETY: a pipeline does not need its module.
    unsafe { device.api.destroy_shader_module(module, None) };
    made
}

fn compute_pipeline(
    device: &Device,
    job: &Job,
    layout: vk::PipelineLayout,
    stage: vk::PipelineShaderStageCreateInfo<'_>,
) -> Done<vk::Pipeline> {
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    let mut stage = stage.stage(vk::ShaderStageFlags::COMPUTE);
    if let Some(lanes) = job.wave_size {
        size.required_subgroup_size = lanes;
        stage = stage.push_next(&mut size);
    }
    if job.full_waves {
        stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
    }
    let infos = [vk::ComputePipelineCreateInfo::default().layout(layout).stage(stage)];
    // SAFETY: every struct outlives the call.
    let made =
        unsafe { device.api.create_compute_pipelines(vk::PipelineCache::null(), &infos, None) };
    Ok(made.map_err(|(_, result)| result)?[0])
}

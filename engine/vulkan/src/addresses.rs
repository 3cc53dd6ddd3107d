//! Buffers that a shader reaches by address. The device gets a module that translates each access,
//! and the worker tells that module where the device put the buffers.

use ash::vk;
use trace_format::{Addresses, Dispatch, TableId};
use wavedbg_spirv::{
    Module, Plan, SPARE_PAGE_BYTES, SpirvError, first_free_constant, with_device_addresses,
};

use crate::protocol::Job;
use crate::{DeviceError, DeviceInfo};

/// Each access tries every buffer.
const MAX_BUFFERS: usize = 4096;

/// `module` was made from that of the plan.
pub fn translated(
    module: Module,
    dispatch: &Dispatch,
    plan: &Plan,
    buffers: &Addresses,
) -> Result<Module, SpirvError> {
    if plan.addressed().is_none() {
        return Ok(module);
    }
    let first = first_free_constant(&plan.module);
    with_device_addresses(&module, &dispatch.specialization, buffers, first)
}

/// Asks for the addresses that the translated module needs, and adds its spare pages.
pub fn add_to(
    job: &mut Job,
    plan: &Plan,
    buffers: &Addresses,
    device: &DeviceInfo,
) -> Result<(), DeviceError> {
    if plan.addressed().is_none() {
        return Ok(());
    } else if device.version < vk::API_VERSION_1_2 {
        return Err(device.lacks("Vulkan 1.2, which buffers passed by address need"));
    } else if buffers.buffers().len() > MAX_BUFFERS {
        let why = format!("more than {MAX_BUFFERS} buffers have an address");
        return Err(DeviceError::Unsuitable(why));
    }
    let all = buffers.buffers().iter().map(|buffer| buffer.id.index()).chain([job.buffers.len()]);
    let first = first_free_constant(&plan.module);
    job.addressed = all.zip((0..).map(|index| first.wrapping_add(index))).collect();
    job.buffers.push((2 * SPARE_PAGE_BYTES, false));
    Ok(())
}

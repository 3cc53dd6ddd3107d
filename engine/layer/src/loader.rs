//! The layer's side of the loader's interface: instances, devices, and finding functions.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{Arc, Mutex, PoisonError};

use ash::vk::{self, Handle, PFN_vkVoidFunction, StructureType};

use crate::device::Device;
use crate::hooks::{self, chain};

#[repr(C)]
pub struct Negotiation {
    kind: i32,
    next: *mut c_void,
    version: u32,
    get_instance_function: vk::PFN_vkGetInstanceProcAddr,
    get_device_function: vk::PFN_vkGetDeviceProcAddr,
    get_physical_device_function: PFN_vkVoidFunction,
}

/// `VkLayerInstanceCreateInfo` or `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LayerInfo {
    kind: StructureType,
    next: *const c_void,
    /// Zero where `link` is the list of the layers below.
    function: i32,
    link: *const Link,
}

#[repr(C)]
struct Link {
    next: *const Link,
    get_instance_function: vk::PFN_vkGetInstanceProcAddr,
    /// Only in the list for a device.
    get_device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
}

pub struct Instance {
    pub api: ash::Instance,
    pub version: u32,
    next: vk::PFN_vkGetInstanceProcAddr,
}

static INSTANCES: Mutex<BTreeMap<usize, Arc<Instance>>> = Mutex::new(BTreeMap::new());

/// The loader gives an instance or a device, and all that belongs to it, the same first word.
pub unsafe fn key(handle: impl Handle) -> usize {
    *(handle.as_raw() as *const usize)
}

fn instances() -> std::sync::MutexGuard<'static, BTreeMap<usize, Arc<Instance>>> {
    INSTANCES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The library's only exported function.
///
/// # Safety
/// Only the Vulkan loader may call it.
#[cfg_attr(shared_library, unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion"))]
pub unsafe extern "system" fn negotiate(terms: &mut Negotiation) -> vk::Result {
    terms.version = terms.version.min(2);
    terms.get_instance_function = get_instance_function;
    terms.get_device_function = get_device_function;
    terms.get_physical_device_function = None;
    vk::Result::SUCCESS
}

pub unsafe fn erased(function: *const ()) -> PFN_vkVoidFunction {
    transmute(function)
}

unsafe extern "system" fn get_instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> PFN_vkVoidFunction {
    erased(match CStr::from_ptr(name).to_bytes() {
        b"vkGetInstanceProcAddr" => get_instance_function as _,
        b"vkCreateInstance" => create_instance as _,
        b"vkDestroyInstance" => destroy_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkGetDeviceProcAddr" => get_device_function as _,
        _ if instance.is_null() => return None,
        text => {
            let next = instances().get(&key(instance))?.next;
            let below = next(instance, name)?;
            return hooks::named(text).or(Some(below));
        }
    })
}

unsafe extern "system" fn get_device_function(
    device: vk::Device,
    name: *const c_char,
) -> PFN_vkVoidFunction {
    match CStr::from_ptr(name).to_bytes() {
        b"vkGetDeviceProcAddr" => erased(get_device_function as _),
        text => {
            let below = (Device::of(device).get_function)(device, name)?;
            hooks::named(text).or(Some(below))
        }
    }
}

/// Takes this layer's link off the list, as each layer must before it calls the next.
unsafe fn take_link<'a>(next: *const c_void, kind: StructureType) -> Option<&'a Link> {
    let mut all =
        chain(next).filter(|it| (**it).s_type == kind).map(|it| it.cast::<LayerInfo>().cast_mut());
    let info = all.find(|info| (**info).function == 0)?;
    let link = (*info).link.as_ref()?;
    (*info).link = link.next;
    Some(link)
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    instance: &mut vk::Instance,
) -> vk::Result {
    let link = take_link(info.p_next, StructureType::LOADER_INSTANCE_CREATE_INFO);
    let Some(next) = link.map(|link| link.get_instance_function) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let Some(create) = next(vk::Instance::null(), c"vkCreateInstance".as_ptr()) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let result = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(create)(
        info, allocator, instance,
    );
    if result == vk::Result::SUCCESS {
        crate::link::greet();
        let api = ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: next }, *instance);
        let version = info.p_application_info.as_ref().map_or(0, |it| it.api_version);
        instances().insert(key(*instance), Arc::new(Instance { api, version, next }));
    }
    result
}

unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    let own = if instance.is_null() { None } else { instances().remove(&key(instance)) };
    if let Some(own) = own {
        own.api.destroy_instance(allocator.as_ref());
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    device: &mut vk::Device,
) -> vk::Result {
    let link = take_link(info.p_next, StructureType::LOADER_DEVICE_CREATE_INFO);
    let instance = instances().get(&key(physical)).cloned();
    let below = link.zip(instance).and_then(|(link, instance)| {
        let create =
            (link.get_instance_function)(instance.api.handle(), c"vkCreateDevice".as_ptr())?;
        Some((create, link.get_device_function?, instance))
    });
    let Some((create, get_function, instance)) = below else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let result = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateDevice>(create)(
        physical, info, allocator, device,
    );
    if result == vk::Result::SUCCESS {
        Device::open(instance, physical, info, *device, get_function);
    }
    result
}

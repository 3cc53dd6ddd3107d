//! A device of the program, with all that the layer knows of it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock, Weak};
use std::time::Duration;
use std::{process, thread};

use ash::vk::{self, Handle};

use crate::hooks::{Next, find};
use crate::link::Link;
use crate::loader::{Instance, key};
use crate::messages::{Hello, Terms};
use crate::objects::Objects;
use crate::staging::Allocator;

/// How often finished copies are looked for while the program does not wait.
const POLL: Duration = Duration::from_millis(4);

pub struct Device {
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub get_function: vk::PFN_vkGetDeviceProcAddr,
    /// The functions below those that the layer replaces.
    pub next: Next,
    pub allocator: Arc<Allocator>,
    pub terms: Terms,
    objects: Mutex<Objects>,
    /// None once the capture has ended. Whoever takes both locks takes this one second.
    link: Mutex<Option<Link>>,
    is_capturing: AtomicBool,
    process: u32,
}

static DEVICES: RwLock<BTreeMap<usize, Arc<Device>>> = RwLock::new(BTreeMap::new());

impl Device {
    /// That of a device, a queue or a command buffer.
    pub unsafe fn of(handle: impl Handle) -> Arc<Self> {
        DEVICES.read().unwrap_or_else(PoisonError::into_inner)[&key(handle)].clone()
    }

    pub unsafe fn open(
        instance: Arc<Instance>,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo,
        handle: vk::Device,
        get_function: vk::PFN_vkGetDeviceProcAddr,
    ) {
        let load = |name: &std::ffi::CStr| get_function(handle, name.as_ptr());
        let api = ash::Device::load_with(
            |name| load(name).map_or(std::ptr::null(), |it| it as _),
            handle,
        );
        let (link, terms) = Link::connect(&describe(&instance, physical, info)).unzip();
        let terms = terms.unwrap_or_default();
        let memory = instance.api.get_physical_device_memory_properties(physical);
        let device = Arc::new(Self {
            instance,
            physical,
            get_function,
            next: Next::load(load),
            allocator: Arc::new(Allocator::new(api, memory, terms.budget)),
            terms,
            objects: Mutex::default(),
            is_capturing: AtomicBool::new(link.is_some()),
            link: Mutex::new(link),
            process: process::id(),
        });
        let weak = Arc::downgrade(&device);
        DEVICES.write().unwrap_or_else(PoisonError::into_inner).insert(key(handle), device);
        thread::Builder::new().name("wavedbg".to_owned()).spawn(move || poll(&weak)).ok();
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> i32;
        }
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| _ = atexit(close_all));
    }

    /// Sends what is finished, and frees all that the layer made.
    pub unsafe fn close(handle: vk::Device) -> Option<Arc<Self>> {
        let device =
            DEVICES.write().unwrap_or_else(PoisonError::into_inner).remove(&key(handle))?;
        device.end();
        *device.objects.lock().unwrap_or_else(PoisonError::into_inner) = Objects::default();
        Some(device)
    }

    fn end(&self) {
        self.send_finished();
        self.is_capturing.store(false, Ordering::Relaxed);
        *self.link.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn is_capturing(&self) -> bool {
        self.is_capturing.load(Ordering::Relaxed)
    }

    /// Lets `look` at the shadows of the program's objects, while the capture goes on.
    pub fn observe<T>(&self, look: impl FnOnce(&mut Objects) -> T) -> Option<T> {
        self.guarded(|| Some(look(&mut *self.objects.lock().ok()?)))
    }

    /// Lets `talk` use the link. A failure ends the capture.
    pub fn talk<T>(&self, talk: impl FnOnce(&mut Link) -> std::io::Result<T>) -> Option<T> {
        self.guarded(|| talk(self.link.lock().ok()?.as_mut()?).ok())
    }

    fn guarded<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let result =
            self.is_capturing().then(|| catch_unwind(AssertUnwindSafe(work)).ok().flatten())?;
        self.is_capturing.fetch_and(result.is_some(), Ordering::Relaxed);
        result
    }

    /// The program may end or crash at any time after it has seen a result, so this follows each wait.
    pub fn send_finished(&self) {
        self.talk(Link::send_finished);
    }
}

fn poll(device: &Weak<Device>) {
    while device.upgrade().filter(|it| it.is_capturing()).map(|it| it.send_finished()).is_some() {
        thread::sleep(POLL);
    }
}

/// Many programs end without destroying their device. A forked child has only a copy of each.
extern "C" fn close_all() {
    let all: Vec<_> = DEVICES.try_read().iter().flat_map(|all| all.values().cloned()).collect();
    all.iter().filter(|device| device.process == process::id()).for_each(|device| device.end());
}

unsafe fn describe(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
) -> Hello {
    let basics = instance.api.get_physical_device_properties(physical);
    let mut waves = vk::PhysicalDeviceSubgroupProperties::default();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let version = instance.version.min(basics.api_version);
    if version >= vk::API_VERSION_1_1 {
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut waves);
        if version >= vk::API_VERSION_1_2 {
            all = all.push_next(&mut driver);
        }
        instance.api.get_physical_device_properties2(physical, &mut all);
    }
    let core = find::<vk::PhysicalDeviceFeatures2>(info.p_next).map(|it| &it.features);
    let robust = find::<vk::PhysicalDeviceRobustness2FeaturesEXT>(info.p_next);
    let image = find::<vk::PhysicalDeviceImageRobustnessFeatures>(info.p_next)
        .map(|it| it.robust_image_access);
    let features = [
        (
            "robustBufferAccess",
            core.or(info.p_enabled_features.as_ref()).map(|it| it.robust_buffer_access),
        ),
        ("robustBufferAccess2", robust.map(|it| it.robust_buffer_access2)),
        (
            "robustImageAccess",
            image.or(find::<vk::PhysicalDeviceVulkan13Features>(info.p_next)
                .map(|it| it.robust_image_access)),
        ),
        ("robustImageAccess2", robust.map(|it| it.robust_image_access2)),
        ("nullDescriptor", robust.map(|it| it.null_descriptor)),
    ];
    let limits = basics.limits;
    let limits = [
        ("maxComputeSharedMemorySize", limits.max_compute_shared_memory_size),
        ("maxComputeWorkGroupInvocations", limits.max_compute_work_group_invocations),
        ("maxComputeWorkGroupSize[0]", limits.max_compute_work_group_size[0]),
        ("maxComputeWorkGroupSize[1]", limits.max_compute_work_group_size[1]),
        ("maxComputeWorkGroupSize[2]", limits.max_compute_work_group_size[2]),
        ("maxComputeWorkGroupCount[0]", limits.max_compute_work_group_count[0]),
        ("maxComputeWorkGroupCount[1]", limits.max_compute_work_group_count[1]),
        ("maxComputeWorkGroupCount[2]", limits.max_compute_work_group_count[2]),
        ("maxPushConstantsSize", limits.max_push_constants_size),
        ("maxStorageBufferRange", limits.max_storage_buffer_range),
        ("maxUniformBufferRange", limits.max_uniform_buffer_range),
    ];
    let is_on = |(name, flag): (&str, Option<vk::Bool32>)| {
        flag.is_some_and(|it| it != 0).then(|| name.to_owned())
    };
    let text =
        |text: Result<&std::ffi::CStr, _>| text.unwrap_or_default().to_string_lossy().into_owned();
    Hello {
        device: text(basics.device_name_as_c_str()),
        driver: [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()].map(text).join(" "),
        wave_size: waves.subgroup_size,
        features: features.into_iter().filter_map(is_on).collect(),
        limits: limits.map(|(name, limit)| (name.to_owned(), limit.into())).into(),
    }
}

//! `device-limit`: a dispatch needs more than a device has.

use trace_format::{
    Dispatch, Finding, Language, Location, Maps, Memory, Severity, Shape, Space, StackFrame, Type,
    TypeId, Types,
};
use wavedbg_findings::DEVICE_LIMIT;
use wavedbg_spirv::Plan;

/// What a device allows, in the terms of `VkPhysicalDeviceLimits`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Whose they are, to follow "the limit is 1024 on".
    pub device: String,
    pub shared_bytes: u32,
    pub group_threads: u32,
    pub group_size: [u32; 3],
    pub groups: [u32; 3],
    pub push_bytes: u32,
    /// The most bytes that one descriptor of a storage buffer reaches.
    pub storage_bytes: u32,
}

impl Limits {
    /// Those of Direct3D 12 and of most Vulkan devices; for WGSL, those that WebGPU has by default.
    pub fn common(language: Language) -> Self {
        let common = Self {
            device: "many devices".to_owned(),
            shared_bytes: 32 << 10,
            group_threads: 1024,
            group_size: [1024, 1024, 64],
            groups: [65_535; 3],
            push_bytes: 128,
            storage_bytes: 1 << 30,
        };
        match language {
            Language::Wgsl => Self {
                device: "a WebGPU device with the default limits".to_owned(),
                shared_bytes: 16 << 10,
                group_threads: 256,
                group_size: [256, 256, 64],
                storage_bytes: 128 << 20,
                ..common
            },
            Language::Slang | Language::Hlsl | Language::Glsl | Language::SpirV => common,
        }
    }

    /// Passing a limit of the device that a dispatch was captured on is an error, and a common one a note.
    pub fn findings(dispatch: &Dispatch, plan: &Plan, wave_size: u32) -> Vec<Finding> {
        let own = dispatch.capture.as_ref().and_then(Self::captured);
        let broken = own.map(|own| own.check(dispatch, plan, wave_size, Severity::Error));
        broken.filter(|all| !all.is_empty()).unwrap_or_else(|| {
            Self::common(dispatch.language).check(dispatch, plan, wave_size, Severity::Note)
        })
    }

    fn captured(capture: &trace_format::Capture) -> Option<Self> {
        let limit = |name: &str| capture.limit(name)?.try_into().ok();
        let axes = |name: &str| {
            let [x, y, z] = [0, 1, 2].map(|axis| limit(&format!("{name}[{axis}]")));
            Some([x?, y?, z?])
        };
        Some(Self {
            device: capture.device.clone(),
            shared_bytes: limit("maxComputeSharedMemorySize")?,
            group_threads: limit("maxComputeWorkGroupInvocations")?,
            group_size: axes("maxComputeWorkGroupSize")?,
            groups: axes("maxComputeWorkGroupCount")?,
            push_bytes: limit("maxPushConstantsSize")?,
            storage_bytes: limit("maxStorageBufferRange")?,
        })
    }

    /// A finding for each limit that the dispatch passes.
    fn check(
        &self,
        dispatch: &Dispatch,
        plan: &Plan,
        wave_size: u32,
        severity: Severity,
    ) -> Vec<Finding> {
        let (maps, mut findings) = (&plan.maps, Vec::new());
        let used: Vec<&Memory> =
            plan.used_memories().into_iter().map(|id| &maps.memories[id]).collect();
        let mut test = |needed: u64, limit: u32, what: &dyn Fn() -> (String, Option<Location>)| {
            if needed > limit.into() {
                let (what, location) = what();
                let message = format!("{what}, and the limit is {limit} on {}", self.device);
                let frame = |entry: &trace_format::Function| StackFrame {
                    function: entry.name.clone(),
                    location,
                };
                let stack = maps.functions.values().first().map(frame).into_iter().collect();
                findings.push(Finding {
                    location,
                    stack,
                    ..Finding::new(DEVICE_LIMIT, severity, message, wave_size)
                });
            }
        };
        let entry = maps.functions.values().first().and_then(|entry| entry.location);
        let (shared, padding, largest) = shared_bytes(maps, &used);
        test(shared, self.shared_bytes, &|| {
            let padding =
                if padding > 0 { format!(", {padding} of them padding") } else { String::new() };
            let what = format!("the groupshared memory may take {shared} bytes{padding}");
            (what, largest.and_then(|memory| declaration(maps, memory)).or(entry))
        });
        let threads = maps.group_threads();
        test(threads.into(), self.group_threads, &|| {
            (format!("a workgroup has {threads} threads"), entry)
        });
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (size, count) = (maps.group_size[axis], dispatch.groups[axis]);
            if threads <= self.group_threads {
                test(size.into(), self.group_size[axis], &|| {
                    (format!("a workgroup has {size} threads along {name}"), entry)
                });
            }
            test(count.into(), self.groups[axis], &|| {
                (format!("the dispatch has {count} workgroups along {name}"), entry)
            });
        }
        for memory in used {
            let (bytes, limit, what) = match memory.space {
                Space::Push => (
                    maps.types.size(memory.ty),
                    self.push_bytes,
                    "the push constants take".to_owned(),
                ),
                Space::Buffer { set, binding, .. } if maps.types[memory.ty] != Type::Opaque => {
                    let bytes =
                        dispatch.views(set, binding).map(|view| view.len).max().unwrap_or(0);
                    (
                        bytes.into(),
                        self.storage_bytes,
                        format!("the buffer at binding {binding} of set {set} has"),
                    )
                }
                Space::Buffer { .. } | Space::Shared | Space::Addressed | Space::Unknown => {
                    continue;
                }
            };
            test(bytes, limit, &|| (format!("{what} {bytes} bytes"), entry));
        }
        findings
    }
}

/// The most bytes that a device may give the groupshared memory, how many of them are padding, and its
/// largest variable. Vulkan bounds it by the layout of a storage buffer.
fn shared_bytes<'m>(maps: &Maps, used: &[&'m Memory]) -> (u64, u64, Option<&'m Memory>) {
    let all = used.iter().copied().filter(|memory| memory.space == Space::Shared);
    let size = |memory: &&Memory| padded(&maps.types, memory.ty).0;
    let largest = all.clone().max_by_key(size);
    if all.clone().any(|memory| memory.aliases.is_some()) {
        return (all.map(|memory| maps.types.size(memory.ty)).max().unwrap_or(0), 0, largest);
    }
    let sum = |bytes: &dyn Fn(&Memory) -> u64| all.clone().map(bytes).fold(0, u64::saturating_add);
    let (bytes, packed) =
        (sum(&|memory| size(&memory)), sum(&|memory| maps.types.packed_size(memory.ty)));
    (bytes, bytes.saturating_sub(packed), largest)
}

/// The size and the alignment of a type by the rules of std430.
fn padded(types: &Types, ty: TypeId) -> (u64, u64) {
    let aligned = |bytes: u64, to: u64| bytes.checked_next_multiple_of(to).unwrap_or(u64::MAX);
    match &types[ty] {
        Type::Scalar(scalar) => (scalar.bytes().into(), scalar.bytes().into()),
        Type::Sequence { shape, element, len, .. } => {
            let ((size, alignment), len) = (padded(types, *element), u64::from(len.unwrap_or(0)));
            let times = if *shape == Shape::Vector { len.next_power_of_two() } else { 1 };
            (aligned(size, alignment).saturating_mul(len), alignment * times)
        }
        Type::Struct { members, .. } => {
            let members = members.iter().map(|member| padded(types, member.ty));
            let (end, alignment) = members.fold((0, 1), |(end, most), (size, alignment)| {
                (aligned(end, alignment).saturating_add(size), alignment.max(most))
            });
            (aligned(end, alignment), alignment)
        }
        Type::Opaque => (0, 1),
    }
}

/// The line that declares a groupshared variable, which not every compiler describes.
fn declaration(maps: &Maps, memory: &Memory) -> Option<Location> {
    let declares = |line: &str| {
        let code = line.split("//").next().unwrap_or(line);
        let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| ["shared", "groupshared", "workgroup"].contains(&word))
            && words.any(|word| word == memory.name)
    };
    maps.files.iter().find_map(|(file, source)| {
        Some(Location { file, line: source.text.lines().position(declares)? as u32 + 1 })
    })
}

//! Command buffers, dispatches, and their way through a queue.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;

use super::{Allocator, items, watchers};
use crate::copies::{Copies, Plan, Stage};
use crate::device::Device;
use crate::messages::{self, Bytes, Data, Needs};
use crate::objects::{Commands, Objects, Program, Recorded};

watchers! {
    fn allocate_commands(device: vk::Device, info: *const vk::CommandBufferAllocateInfo, made: *mut vk::CommandBuffer) -> vk::Result =>
        After |objects| {
            let new = |handle: &vk::CommandBuffer| (*handle, Commands { pool: (*info).command_pool, ..Commands::default() });
            objects.commands.extend(items(made, (*info).command_buffer_count).iter().map(new))
        };
    fn free_commands(device: vk::Device, pool: vk::CommandPool, count: u32, all: *const vk::CommandBuffer) =>
        Before |objects| items(all, count).iter().for_each(|commands| drop(objects.commands.remove(commands)));
    fn reset_pool(device: vk::Device, pool: vk::CommandPool, flags: vk::CommandPoolResetFlags) -> vk::Result =>
        After |objects| objects.commands.values_mut().filter(|it| it.pool == pool).for_each(Commands::reset);
    fn destroy_pool(device: vk::Device, pool: vk::CommandPool, allocator: Allocator) =>
        Before |objects| objects.commands.retain(|_, commands| commands.pool != pool);
    fn begin(commands: vk::CommandBuffer, info: *const vk::CommandBufferBeginInfo) -> vk::Result =>
        After |objects| objects.commands.get_mut(&commands).map(Commands::reset);
    fn begin_condition(commands: vk::CommandBuffer, info: *const vk::ConditionalRenderingBeginInfoEXT) =>
        After |objects| objects.commands.get_mut(&commands).map(|own| own.is_conditional = true);
    fn end_condition(commands: vk::CommandBuffer) =>
        After |objects| objects.commands.get_mut(&commands).map(|own| own.is_conditional = false);
    fn execute(commands: vk::CommandBuffer, count: u32, secondary: *const vk::CommandBuffer) =>
        After |objects| {
            let inner = objects.dispatches(items(secondary, count).iter().copied());
            objects.commands.get_mut(&commands).map(|own| own.dispatches.extend(inner))
        };
}

macro_rules! waits {
    ($($name:ident($handle:ident: $owner:ty $(, $argument:ident: $ty:ty)*);)*) => {$(
        pub unsafe extern "system" fn $name($handle: $owner $(, $argument: $ty)*) -> vk::Result {
            let device = Device::of($handle);
            let result = (device.next.$name)($handle $(, $argument)*);
            device.send_finished();
            result
        }
    )*};
}

waits! {
    wait_for_queue(queue: vk::Queue);
    wait_for_device(handle: vk::Device);
    wait_for_fences(handle: vk::Device, count: u32, fences: *const vk::Fence, for_all: vk::Bool32, timeout: u64);
    fence_status(handle: vk::Device, fence: vk::Fence);
    wait_for_semaphores(handle: vk::Device, info: *const vk::SemaphoreWaitInfo, timeout: u64);
    semaphore_value(handle: vk::Device, semaphore: vk::Semaphore, value: *mut u64);
}

impl Commands {
    fn reset(&mut self) {
        *self = Self { pool: self.pool, ..Self::default() };
    }
}

#[derive(Clone, Copy)]
enum Groups {
    Given([u32; 3]),
    /// They do not count from 0.
    Shifted([u32; 3]),
    Indirect(vk::Buffer, u64),
}

pub unsafe extern "system" fn dispatch(commands: vk::CommandBuffer, x: u32, y: u32, z: u32) {
    around(commands, Groups::Given([x, y, z]), |device| (device.next.dispatch)(commands, x, y, z));
}

pub unsafe extern "system" fn dispatch_base(
    commands: vk::CommandBuffer,
    a: u32,
    b: u32,
    c: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    let groups =
        if [a, b, c] == [0; 3] { Groups::Given([x, y, z]) } else { Groups::Shifted([x, y, z]) };
    around(commands, groups, |device| (device.next.dispatch_base)(commands, a, b, c, x, y, z));
}

pub unsafe extern "system" fn dispatch_indirect(
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
) {
    around(commands, Groups::Indirect(buffer, offset), |device| {
        (device.next.dispatch_indirect)(commands, buffer, offset)
    });
}

/// Records a dispatch, between copies of its data if that is wanted.
unsafe fn around(commands: vk::CommandBuffer, groups: Groups, record: impl FnOnce(&Device)) {
    let device = Device::of(commands);
    let copies = device.observe(|objects| {
        let mut own = objects.commands.remove(&commands)?;
        let recorded = objects.prepare(&device, &mut own, groups);
        let copies = recorded.copies.clone();
        own.dispatches.push(Arc::new(recorded));
        objects.commands.insert(commands, own);
        copies
    });
    let copy = |stage| {
        copies
            .iter()
            .flatten()
            .for_each(|copies| copies.record(&device.allocator.api, commands, stage))
    };
    copy(Stage::Begun);
    record(&device);
    copy(Stage::Ended);
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    let device = Device::of(queue);
    let all = items(batches, count)
        .iter()
        .flat_map(|it| items(it.p_command_buffers, it.command_buffer_count));
    announce(&device, all.copied());
    (device.next.submit)(queue, count, batches, fence)
}

pub unsafe extern "system" fn submit_2(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    let device = Device::of(queue);
    let all = items(batches, count)
        .iter()
        .flat_map(|it| items(it.p_command_buffer_infos, it.command_buffer_info_count));
    announce(&device, all.map(|info| info.command_buffer));
    (device.next.submit_2)(queue, count, batches, fence)
}

/// Lists the dispatches of command buffers that are about to run.
fn announce(device: &Device, commands: impl Iterator<Item = vk::CommandBuffer>) -> Option<()> {
    let (all, runs) = device.observe(|objects| {
        let all = objects.dispatches(commands);
        let runs: Vec<_> =
            all.iter().map(|it| (objects.as_submitted(it), it.copies.clone())).collect();
        (all, runs)
    })?;
    let answers = (!all.is_empty()).then(|| device.talk(|link| link.submit(runs)))??;
    for (recorded, answer) in all.iter().zip(answers) {
        recorded.program.iter().for_each(|program| {
            _ = program.is_done.fetch_or(!answer.wants_more, Ordering::Relaxed)
        });
    }
    Some(())
}

impl Objects {
    fn dispatches(&self, commands: impl Iterator<Item = vk::CommandBuffer>) -> Vec<Arc<Recorded>> {
        commands
            .filter_map(|handle| self.commands.get(&handle))
            .flat_map(|own| own.dispatches.iter().cloned())
            .collect()
    }

    /// A set may be updated after it was bound, and the copies are then of the wrong resources.
    fn as_submitted(&self, recorded: &Recorded) -> messages::Dispatch {
        let mut facts = recorded.facts.clone();
        let needs =
            recorded.program.as_ref().and_then(|program| program.introduced.get()?.1.as_ref());
        if let Some(((bound, found), needs)) = recorded.found.as_ref().zip(needs)
            && bound.find(self, needs).ok().as_ref() != Some(found)
        {
            (facts.data, facts.obstacle) =
                (None, Some("its descriptors were updated after it was recorded".to_owned()));
        }
        facts
    }

    unsafe fn prepare(&self, device: &Device, own: &mut Commands, groups: Groups) -> Recorded {
        let program = own.program.clone();
        let introduced = program.as_deref().and_then(|program| self.introduce(device, program));
        let (given, arguments) = match groups {
            Groups::Given(groups) | Groups::Shifted(groups) => (Some(groups), None),
            Groups::Indirect(buffer, offset) => (None, Some((buffer, offset))),
        };
        let arguments = arguments
            .filter(|(buffer, _)| self.buffers.get(buffer).is_some_and(|it| it.can_be_copied));
        let facts = messages::Dispatch {
            program: introduced.map(|(number, _)| *number),
            groups: given,
            ..Default::default()
        };
        let mut recorded = Recorded { program: program.clone(), facts, copies: None, found: None };
        let is_wanted = |needs: &&Needs| {
            let is_twin = |it: &Arc<Recorded>| {
                it.facts.program == recorded.facts.program && it.found.is_some()
            };
            let is_done =
                program.as_ref().is_some_and(|program| program.is_done.load(Ordering::Relaxed));
            !(is_done || needs.only_first && own.dispatches.iter().any(is_twin))
        };
        if let Some(needs) = introduced.and_then(|(_, needs)| needs.as_ref()).filter(is_wanted) {
            recorded.facts.obstacle = match groups {
                _ if own.is_conditional => Some("the device decides whether it runs".to_owned()),
                Groups::Given(groups) if groups.contains(&0) => {
                    Some("it has no workgroups".to_owned())
                }
                Groups::Shifted(_) => Some("its workgroups do not count from 0".to_owned()),
                Groups::Indirect(..) if arguments.is_none() => {
                    Some("its number of workgroups cannot be copied".to_owned())
                }
                _ => self.add_data(device, own, (needs, arguments), &mut recorded).err(),
            };
        }
        if recorded.copies.is_none() && arguments.is_some() {
            recorded.copies =
                Copies::new(device, &mut own.arena, Vec::new(), arguments).ok().map(Arc::new);
        }
        if given.is_none() && recorded.copies.is_none() {
            recorded.facts.groups = Some([0; 3]);
        }
        recorded
    }

    fn introduce<'p>(
        &self,
        device: &Device,
        program: &'p Program,
    ) -> Option<&'p (u32, Option<Needs>)> {
        if program.introduced.get().is_none() {
            let name = self.names.get(&program.key).unwrap_or(&program.facts.name).clone();
            let facts = messages::Program {
                module: Bytes::clone(&program.module),
                name,
                ..program.facts.clone()
            };
            program.introduced.set(device.talk(|link| link.introduce(&facts))?).ok();
        }
        program.introduced.get()
    }

    unsafe fn add_data(
        &self,
        device: &Device,
        own: &mut Commands,
        (needs, arguments): (&Needs, Option<(vk::Buffer, u64)>),
        recorded: &mut Recorded,
    ) -> Result<(), String> {
        let slots = own.bound.find(self, needs)?;
        let Plan { data, origins, .. } = Plan::new(self, &device.terms, needs, &slots)?;
        let origins =
            origins.into_iter().zip(data.regions.iter().map(|region| region.writable)).collect();
        recorded.copies = Some(Arc::new(Copies::new(device, &mut own.arena, origins, arguments)?));
        recorded.facts.data =
            Some(Data { push_constants: Bytes(own.push_constants.clone()), ..data });
        recorded.found = Some((own.bound.clone(), slots));
        Ok(())
    }
}

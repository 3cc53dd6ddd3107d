//! The shadows of a program's objects. Each holds only what a capture needs.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use ash::vk::{self, Handle};

use crate::copies::Copies;
use crate::descriptor_buffers::{Known, Mapping};
use crate::descriptors::{Bound, Found, Set, SetLayout};
use crate::messages::{self, Bytes, Needs};
use crate::staging::Arena;

#[derive(Default)]
pub struct Objects {
    pub buffers: HashMap<vk::Buffer, Buffer>,
    pub buffer_views: HashMap<vk::BufferView, BufferView>,
    pub images: HashMap<vk::Image, Image>,
    pub image_views: HashMap<vk::ImageView, ImageView>,
    pub samplers: HashMap<vk::Sampler, messages::Sampler>,
    pub modules: HashMap<vk::ShaderModule, Arc<Bytes>>,
    /// Compute pipelines and shader objects.
    pub programs: HashMap<Key, Arc<Program>>,
    pub set_layouts: HashMap<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<vk::PipelineLayout, Vec<Arc<SetLayout>>>,
    /// Each with the stage that it pushes descriptors for, if it does.
    pub templates: HashMap<
        vk::DescriptorUpdateTemplate,
        (Vec<vk::DescriptorUpdateTemplateEntry>, vk::PipelineBindPoint),
    >,
    pub sets: HashMap<vk::DescriptorSet, Set>,
    pub pools: HashMap<vk::DescriptorPool, HashSet<vk::DescriptorSet>>,
    pub descriptors: Known,
    pub mappings: HashMap<vk::DeviceMemory, Mapping>,
    pub commands: HashMap<vk::CommandBuffer, Commands>,
    pub names: HashMap<Key, String>,
}

/// An object of any type.
pub type Key = (i32, u64);

pub fn key_of<H: Handle>(handle: H) -> Key {
    (H::TYPE.as_raw(), handle.as_raw())
}

impl Objects {
    pub fn name(&self, handle: impl Handle) -> String {
        self.names.get(&key_of(handle)).cloned().unwrap_or_default()
    }
}

pub struct Buffer {
    pub size: u64,
    pub can_be_copied: bool,
    /// Once the program has asked for it.
    pub address: Option<u64>,
    /// Its allocation, and its offset there.
    pub memory: Option<(vk::DeviceMemory, u64)>,
}

#[derive(Clone, Copy)]
pub struct BufferView {
    pub range: vk::DescriptorBufferInfo,
    pub format: vk::Format,
}

pub struct Image {
    pub shape: messages::Shape,
    pub format: vk::Format,
    pub can_be_copied: bool,
}

#[derive(Clone, Copy)]
pub struct ImageView {
    pub image: vk::Image,
    pub kind: vk::ImageViewType,
    pub format: vk::Format,
    pub components: vk::ComponentMapping,
    pub range: vk::ImageSubresourceRange,
}

pub struct Program {
    /// Without its module, which many programs share.
    pub facts: messages::Program,
    pub module: Arc<Bytes>,
    pub key: Key,
    /// Its number, and what is wanted of it, once it has been dispatched.
    pub introduced: OnceLock<(u32, Option<Needs>)>,
    /// Whether no more of its data is wanted.
    pub is_done: AtomicBool,
}

/// A command buffer.
#[derive(Default)]
pub struct Commands {
    pub pool: vk::CommandPool,
    pub program: Option<Arc<Program>>,
    pub bound: Bound,
    pub push_constants: Vec<u8>,
    /// Whether the device may skip its next dispatch.
    pub is_conditional: bool,
    pub arena: Arena,
    pub dispatches: Vec<Arc<Recorded>>,
}

/// A dispatch in a command buffer.
pub struct Recorded {
    pub program: Option<Arc<Program>>,
    /// Without its id.
    pub facts: messages::Dispatch,
    pub copies: Option<Arc<Copies>>,
    /// Where its data is copied, the sets that it had, and the descriptors that it found in them.
    pub found: Option<(Bound, Found)>,
}

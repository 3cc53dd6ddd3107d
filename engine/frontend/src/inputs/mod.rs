//! The buffers and constants of a dispatch, as tests, pipelines and options fill them in turn.

mod data;
mod images;
mod interface;
mod named;
mod notation;
pub(crate) mod npy;
mod pointers;
mod sheet;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use trace_format::{
    Binding, Buffer, BufferId, BufferView, Image, MAX_BUFFER_BYTES, Sampler, Table, Texel,
};
use wavedbg_spirv::{Descriptors, ResourceKind};

pub(crate) use data::{Data, DataFormat, random, read};
pub(crate) use images::contents;
pub use interface::{Class, Interface, Slot, Variable};
pub(crate) use named::{apply_buffer, apply_uniform, expectation, find_buffer, specialize};
pub(crate) use pointers::ADDRESS_STEP;
pub use pointers::Pointer;

use crate::View;
use crate::error::{FrontendError, Result};

/// The fewest elements of a buffer that nothing names.
const DEFAULT_ELEMENTS: u64 = 256;
/// The most buffers in a descriptor array.
pub const MAX_DESCRIPTORS: usize = 4096;
/// The largest constant buffer or push block.
const MAX_UNIFORM_BYTES: u64 = 1 << 24;

/// A buffer in the making.
pub struct Allocation {
    pub name: String,
    pub size: u64,
    /// Its first bytes; the rest are zero.
    pub contents: Vec<u8>,
    pub writable: bool,
    pub texel: Option<Texel>,
    pub image: Option<Image>,
    /// How its bytes are shown if no variable of the shader tells.
    pub view: View,
    /// Whether `view` is one that the user chose, and so wins over the variables'.
    pub view_is_chosen: bool,
    /// Its device address, if a pointer leads to it.
    pub address: Option<u64>,
    /// The bytes that an earlier dispatch left undefined.
    pub undefined: Vec<std::ops::Range<u32>>,
}

impl Allocation {
    pub fn new(name: String, size: u64, contents: Vec<u8>, view: View) -> Self {
        Self {
            name,
            size,
            contents,
            writable: false,
            texel: None,
            image: None,
            view,
            view_is_chosen: false,
            address: None,
            undefined: Vec::new(),
        }
    }
}

/// Where uniform bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Push,
    /// A constant buffer, and its index in a descriptor array.
    Buffer(Slot, usize),
}

pub struct Inputs<'i> {
    pub interface: &'i Interface,
    pub allocations: Table<BufferId, Allocation>,
    bound: BTreeMap<Slot, Vec<Option<BufferId>>>,
    samplers: BTreeMap<Slot, Vec<Option<Sampler>>>,
    push: Vec<u8>,
    /// The bytes of uniform blocks that something has set.
    written: Vec<(Block, std::ops::Range<u64>)>,
    /// The places in uniform blocks that hold the address of a buffer.
    pointed: Vec<((Block, u64), BufferId)>,
    /// The threads of the dispatch along each axis.
    pub(crate) threads: [u64; 3],
    /// Whether a job will give its images their shapes, and check them then.
    pub(crate) has_later_shapes: bool,
    /// Whether they are those of a stored dispatch, which binds only what its shader uses.
    is_stored: bool,
    /// The views that such a dispatch had, as long as nothing has replaced them.
    stored_views: BTreeMap<(Slot, usize), BufferView>,
    pub notices: Vec<String>,
}

/// The inputs, as a dispatch holds them.
pub struct Filled {
    pub buffers: Table<BufferId, Buffer>,
    pub views: Table<BufferId, View>,
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
    pub notices: Vec<String>,
}

impl<'i> Inputs<'i> {
    pub fn new(interface: &'i Interface, threads: [u64; 3]) -> Self {
        let (allocations, bound, samplers, push, written, pointed, notices) = Default::default();
        Self {
            interface,
            allocations,
            bound,
            samplers,
            push,
            written,
            pointed,
            threads,
            has_later_shapes: false,
            is_stored: false,
            stored_views: BTreeMap::new(),
            notices,
        }
    }

    pub fn allocate(&mut self, allocation: Allocation) -> Result<BufferId> {
        if allocation.size > MAX_BUFFER_BYTES {
            return Err(too_large(&allocation.name));
        }
        Ok(self.allocations.push(allocation))
    }

    /// The buffer at a binding, and at an index if that is a descriptor array.
    pub fn at(&self, slot: Slot, element: usize) -> Option<BufferId> {
        *self.bound.get(&slot)?.get(element)?
    }

    pub fn bind(&mut self, slot: Slot, element: usize, buffer: BufferId) -> Result<()> {
        if element >= MAX_DESCRIPTORS {
            let problem = format!("a descriptor array holds at most {MAX_DESCRIPTORS} buffers");
            return Err(FrontendError::input(&self.allocations[buffer].name, problem));
        }
        let elements = self.bound.entry(slot).or_default();
        elements.resize(elements.len().max(element + 1), None);
        elements[element] = Some(buffer);
        self.stored_views.remove(&(slot, element));
        Ok(())
    }

    /// Copies bytes into a constant buffer or the push constants, which grow to hold them.
    pub fn write(&mut self, block: Block, offset: u64, bytes: &[u8]) -> Result<()> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > MAX_UNIFORM_BYTES {
            return Err(FrontendError::input("uniform data", "it reaches past 16 MiB"));
        }
        if let Block::Buffer(slot, element) = block
            && let Some(filled) = self.at(slot, element)
            && self.written.iter().all(|(written, _)| *written != block)
        {
            self.written.push((block, 0..self.allocations[filled].size));
        }
        self.written.push((block, offset..end));
        let start = match block {
            Block::Buffer(slot, element) => self.stored_views.get(&(slot, element)),
            Block::Push => None,
        };
        let start = start.map_or(0, |view| u64::from(view.offset));
        let (offset, end) = (offset + start, end + start);
        let memory = match block {
            Block::Push => &mut self.push,
            Block::Buffer(slot, element) => {
                let Some(variable) = self.interface.main_variable(slot) else { return Ok(()) };
                let buffer = match self.at(slot, element) {
                    Some(buffer) => buffer,
                    None => self.bind_zeros(variable, element, 0)?,
                };
                let allocation = &mut self.allocations[buffer];
                allocation.size = allocation.size.max(end);
                &mut allocation.contents
            }
        };
        memory.resize(memory.len().max(end as usize), 0);
        memory[offset as usize..end as usize].copy_from_slice(bytes);
        Ok(())
    }

    /// Whether something has written a uniform into the buffer of a descriptor.
    pub(crate) fn is_set(&self, slot: Slot, element: usize) -> bool {
        self.written.iter().any(|(block, _)| *block == Block::Buffer(slot, element))
    }

    /// The bytes of an element a thread, in each view of the variable's binding.
    pub(crate) fn default_size(&self, variable: &Variable) -> u64 {
        let elements = self.threads.into_iter().fold(1, u64::saturating_mul).max(DEFAULT_ELEMENTS);
        let views = self.interface.at(variable.slot).map(|other| &other.view);
        let size = views.map(|view| view.size(view.fixed_len().unwrap_or(elements))).max();
        size.unwrap_or(0).min(MAX_BUFFER_BYTES)
    }

    /// The descriptors of a variable: as many as it declares, or as are bound.
    pub(crate) fn descriptor_count(&self, variable: &Variable) -> usize {
        let declared = match variable.descriptors {
            Descriptors::One | Descriptors::Unbounded => 1,
            Descriptors::Array(count) => count as usize,
        };
        declared.max(self.bound.get(&variable.slot).map_or(0, Vec::len))
    }

    /// Binds zeros: at least `at_least` bytes, and at least the default size.
    fn bind_zeros(
        &mut self,
        variable: &Variable,
        element: usize,
        at_least: u64,
    ) -> Result<BufferId> {
        if let Some(image) = self.default_image(variable)? {
            return self.bind_image(variable, element, image);
        }
        let size = self.default_size(variable).max(at_least);
        let name = variable.buffer_name(element);
        if variable.kind != ResourceKind::Uniform && variable.used && element == 0 {
            self.notices.push(zeros_notice(variable.name(), &variable.view, size, "--buffer"));
        }
        let buffer =
            self.allocate(Allocation::new(name, size, Vec::new(), variable.view.clone()))?;
        self.bind(variable.slot, element, buffer)?;
        Ok(buffer)
    }

    /// Gives zeros to whatever nothing has filled.
    pub fn finish(mut self) -> Result<Filled> {
        let interface = self.interface;
        self.finish_pointers()?;
        self.note_unset_uniforms();
        let is_stored = self.is_stored;
        for variable in interface.buffers().filter(|variable| variable.used || !is_stored) {
            let main = interface.main_variable(variable.slot).unwrap_or(variable);
            for element in 0..self.descriptor_count(variable) {
                let buffer = match self.at(variable.slot, element) {
                    Some(buffer) => buffer,
                    None if variable.is_optional => continue,
                    None => self.bind_zeros(main, element, 0)?,
                };
                let allocation = &mut self.allocations[buffer];
                allocation.writable |= variable.writable && (allocation.size > 0 || !is_stored);
                if let (ResourceKind::Texel(texel), None) = (variable.kind, allocation.texel) {
                    allocation.texel = Some(texel);
                }
                let row = main.kind.image().filter(|ty| ty.kind == trace_format::ImageKind::Buffer);
                if let (Some(format), None) = (row.and_then(|ty| ty.format), allocation.image) {
                    allocation.hold_texels(format);
                }
                if let Some(image) = allocation.image {
                    allocation.view = View::of_image(image);
                } else if !allocation.view_is_chosen && !main.view.is_image() {
                    allocation.view = main.view.clone();
                }
            }
        }
        self.fill_samplers()?;
        let views = self.allocations.values().iter().map(|made| made.view.clone()).collect();
        let buffer = |made: &mut Allocation| Buffer {
            name: std::mem::take(&mut made.name),
            size: made.size,
            contents: Some(Arc::new(std::mem::take(&mut made.contents))),
            writable: made.writable,
            address: made.address,
            undefined: std::mem::take(&mut made.undefined),
            ..Buffer::default()
        };
        let mut bindings = Vec::new();
        for &slot in self.bound.keys().chain(self.samplers.keys()).collect::<BTreeSet<_>>() {
            let buffers = self.bound.get(&slot).into_iter().flatten().copied();
            let Some(buffers) = buffers.collect::<Option<Vec<_>>>() else { continue };
            let view = |(element, buffer)| match self.stored_views.get(&(slot, element)) {
                Some(stored) => Ok(*stored),
                None => Ok(BufferView {
                    format: self.format(slot, buffer)?,
                    ..BufferView::whole(buffer)
                }),
            };
            let views = buffers.into_iter().enumerate().map(view).collect::<Result<_>>()?;
            let samplers =
                self.samplers.get(&slot).into_iter().flatten().flatten().copied().collect();
            bindings.push(Binding { set: slot.0, binding: slot.1, views, samplers });
        }
        Ok(Filled {
            buffers: self.allocations.values_mut().iter_mut().map(buffer).collect(),
            views,
            bindings,
            push_constants: self.push,
            notices: self.notices,
        })
    }

    /// Whether something has given a value to this byte of a uniform block.
    pub(crate) fn holds_value(&self, block: Block, offset: u64) -> bool {
        let mut writes = self.written.iter().filter(|(written, _)| *written == block).peekable();
        match (block, writes.peek()) {
            (Block::Buffer(slot, _), None) => self.at(slot, 0).is_some(),
            _ => writes.any(|(_, bytes)| bytes.contains(&offset)),
        }
    }

    fn note_unset_uniforms(&mut self) {
        let unset: Vec<String> = (self.interface.uniforms().into_iter())
            .filter(|uniform| uniform.is_leaf && uniform.variable.used)
            .filter(|uniform| !self.holds_value(uniform.variable.block(), uniform.offset))
            .map(|uniform| format!("`{}`", uniform.path))
            .collect();
        if !unset.is_empty() {
            let are = if unset.len() == 1 { "it is" } else { "they are" };
            self.notices
                .push(format!("nothing sets {}, so {are} zero; see --set", unset.join(", ")));
        }
    }
}

/// Says that a buffer starts as zeros, and which option would fill it.
pub(crate) fn zeros_notice(name: &str, view: &View, size: u64, option: &str) -> String {
    let count = match view.fixed_len() {
        Some(_) => format!("{size} bytes"),
        None => format!(
            "{} elements",
            size.saturating_sub(view.size(0)) / (view.size(1) - view.size(0))
        ),
    };
    format!("nothing fills `{name}`, so it starts as {count} of zeros; see {option}")
}

pub fn too_large(name: &str) -> FrontendError {
    FrontendError::input(name, format!("a buffer holds at most {} GiB", MAX_BUFFER_BYTES >> 30))
}

/// Asks the system for memory, since an allocation that fails later ends the process.
pub fn check_memory(name: &str, bytes: u64) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
    std::hint::black_box(probe);
    granted.map_err(|_| {
        let problem =
            format!("it needs {} MiB, which is more memory than the system grants", bytes >> 20);
        FrontendError::input(name, problem)
    })
}

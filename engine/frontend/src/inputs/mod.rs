//! The buffers and constants of a dispatch, as tests, pipelines and options fill them in turn.

mod data;
mod interface;
mod named;
mod npy;

use std::collections::BTreeMap;
use std::sync::Arc;

use trace_format::{Binding, Buffer, BufferId, MAX_BUFFER_BYTES, Table, Texel};
use wavedbg_spirv::{Descriptors, ResourceKind};

pub use interface::{Class, Interface, Slot, Variable};
pub use named::{apply_buffer, apply_uniform, expectation, specialize};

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
    /// How its bytes are shown if no variable of the shader tells.
    pub view: View,
    /// Whether `view` is one that the user chose, and so wins over the variables'.
    pub view_is_chosen: bool,
}

impl Allocation {
    pub fn new(name: String, size: u64, contents: Vec<u8>, view: View) -> Self {
        Self { name, size, contents, writable: false, texel: None, view, view_is_chosen: false }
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
    push: Vec<u8>,
    /// The bytes of uniform blocks that something has set.
    written: Vec<(Block, std::ops::Range<u64>)>,
    /// The threads of the dispatch.
    threads: u64,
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
    pub fn new(interface: &'i Interface, threads: u64) -> Self {
        let (allocations, bound, push, written, notices) = Default::default();
        Self { interface, allocations, bound, push, written, threads, notices }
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

    /// Binds zeros: at least `at_least` bytes, and an element a thread in each view of the binding.
    fn bind_zeros(
        &mut self,
        variable: &Variable,
        element: usize,
        at_least: u64,
    ) -> Result<BufferId> {
        let elements = self.threads.max(DEFAULT_ELEMENTS);
        let views = self.interface.at(variable.slot).map(|other| &other.view);
        let size = views.map(|view| view.size(view.fixed_len().unwrap_or(elements))).max();
        let size = size.unwrap_or(0).min(MAX_BUFFER_BYTES).max(at_least);
        let name = variable.buffer_name(element);
        if variable.kind != ResourceKind::Uniform && variable.used && element == 0 {
            let count = match variable.view.fixed_len() {
                Some(_) => format!("{size} bytes"),
                None => format!("{elements} elements"),
            };
            let name = variable.name();
            self.notices.push(format!(
                "nothing fills `{name}`, so it starts as {count} of zeros; see --buffer"
            ));
        }
        let buffer =
            self.allocate(Allocation::new(name, size, Vec::new(), variable.view.clone()))?;
        self.bind(variable.slot, element, buffer)?;
        Ok(buffer)
    }

    /// Gives zeros to whatever nothing has filled.
    pub fn finish(mut self) -> Result<Filled> {
        let interface = self.interface;
        self.note_unset_uniforms();
        for variable in
            interface.variables.iter().filter(|variable| variable.kind != ResourceKind::Push)
        {
            let main = interface.main_variable(variable.slot).unwrap_or(variable);
            let given = self.bound.get(&variable.slot).map_or(0, Vec::len);
            let count = match variable.descriptors {
                Descriptors::One => 1,
                Descriptors::Array(count) => count as usize,
                Descriptors::Unbounded => given.max(1),
            };
            for element in 0..count.max(given) {
                let buffer = match self.at(variable.slot, element) {
                    Some(buffer) => buffer,
                    None => self.bind_zeros(main, element, 0)?,
                };
                let allocation = &mut self.allocations[buffer];
                allocation.writable |= variable.writable;
                if let (ResourceKind::Texel(texel), None) = (variable.kind, allocation.texel) {
                    allocation.texel = Some(texel);
                }
                if !allocation.view_is_chosen {
                    allocation.view = main.view.clone();
                }
            }
        }
        let views = self.allocations.values().iter().map(|made| made.view.clone()).collect();
        let buffer = |made: &mut Allocation| Buffer {
            name: std::mem::take(&mut made.name),
            size: made.size,
            contents: Some(Arc::new(std::mem::take(&mut made.contents))),
            writable: made.writable,
            texel: made.texel,
        };
        let binding = |((set, binding), elements): (Slot, Vec<Option<BufferId>>)| {
            Some(Binding { set, binding, buffers: elements.into_iter().collect::<Option<_>>()? })
        };
        Ok(Filled {
            buffers: self.allocations.values_mut().iter_mut().map(buffer).collect(),
            views,
            bindings: self.bound.into_iter().filter_map(binding).collect(),
            push_constants: self.push,
            notices: self.notices,
        })
    }

    fn note_unset_uniforms(&mut self) {
        let is_set = |block: Block, offset: u64| {
            let mut writes =
                self.written.iter().filter(|(written, _)| *written == block).peekable();
            match (block, writes.peek()) {
                (Block::Buffer(slot, _), None) => self.at(slot, 0).is_some(),
                _ => writes.any(|(_, bytes)| bytes.contains(&offset)),
            }
        };
        let unset: Vec<String> = (self.interface.uniforms().into_iter())
            .filter(|uniform| uniform.is_leaf && uniform.variable.used)
            .filter(|uniform| !is_set(uniform.variable.block(), uniform.offset))
            .map(|uniform| format!("`{}`", uniform.path))
            .collect();
        if !unset.is_empty() {
            let are = if unset.len() == 1 { "it is" } else { "they are" };
            self.notices
                .push(format!("nothing sets {}, so {are} zero; see --set", unset.join(", ")));
        }
    }
}

pub fn too_large(name: &str) -> FrontendError {
    FrontendError::input(name, format!("a buffer holds at most {} GiB", MAX_BUFFER_BYTES >> 30))
}

//! Buffers that a shader gets by address, through a pointer in a uniform or in the push constants.

use trace_format::{BufferId, Scalar, Shape, Type, TypeId, Types};

use super::data::{self, Data};
use super::named::find_uniform;
use super::{Allocation, Block, DEFAULT_ELEMENTS, Inputs, Interface, zeros_notice};
use crate::error::{FrontendError, Result};
use crate::{Assignment, View, numbers};

/// The distance between two buffers, which no index of 32 bits bridges unless its elements are huge.
pub(crate) const ADDRESS_STEP: u64 = 1 << 40;
/// The most elements of an array of pointers that get a buffer without being named.
const MAX_UNNAMED: u32 = 256;

/// A place in a uniform block that holds an address.
#[derive(Clone)]
pub struct Pointer {
    /// As the source reaches it.
    pub name: String,
    pub block: Block,
    pub offset: u64,
    /// What it points to.
    pub view: View,
}

impl Pointer {
    pub fn is_at(&self, other: &Self) -> bool {
        (self.block, self.offset) == (other.block, other.offset)
    }
}

impl Interface {
    /// The pointer of this name. An integer of 64 bits, or a pair of words, may hold an address too.
    pub fn pointer(&self, name: &str) -> Option<Pointer> {
        let fallback = self.addressed.as_ref().filter(|_| self.named(name).is_none())?;
        let uniforms = self.uniforms();
        let (uniform, ty, offset) = find_uniform(&uniforms, name, &[]).ok()?;
        let view = match uniform.types[ty] {
            Type::Scalar(Scalar::Address(pointee)) => uniform.variable.pointee(pointee),
            _ if is_wide_integer(uniform.types, ty) => View::packed(fallback.scalar, 1),
            _ => return None,
        };
        Some(Pointer { name: name.to_owned(), block: uniform.variable.block(), offset, view })
    }

    /// Every member of a uniform block that is declared or used as a pointer, under its shortest name.
    pub fn pointers(&self) -> Vec<Pointer> {
        let mut names = Vec::new();
        for uniform in self.uniforms().iter().filter(|it| it.is_leaf && it.variable.used) {
            let is_address = |ty| matches!(uniform.types[ty], Type::Scalar(Scalar::Address(_)));
            match uniform.types[uniform.ty] {
                Type::Sequence { element, len: Some(len), .. } if is_address(element) => {
                    names.extend(
                        (0..len.min(MAX_UNNAMED)).map(|at| format!("{}[{at}]", uniform.path)),
                    );
                }
                _ if is_address(uniform.ty) => names.push(uniform.path.clone()),
                _ => {}
            }
        }
        let shortest = |path: &String| {
            let (whole, last) = (self.pointer(path)?, path.rsplit('.').next()?);
            Some(self.pointer(last).filter(|short| short.is_at(&whole)).unwrap_or(whole))
        };
        names.iter().filter_map(shortest).collect()
    }
}

fn is_wide_integer(types: &Types, ty: TypeId) -> bool {
    match types[ty] {
        Type::Scalar(scalar) => matches!(scalar, Scalar::Uint(64) | Scalar::Int(64)),
        Type::Sequence { shape: Shape::Vector, element, len: Some(2), .. } => {
            types[element] == Type::Scalar(Scalar::Uint(32))
        }
        _ => false,
    }
}

impl Inputs<'_> {
    /// The address of a buffer, which gets one if it has none.
    pub fn address_of(&mut self, buffer: BufferId) -> u64 {
        let taken = self.allocations.values().iter().filter(|made| made.address.is_some()).count();
        *self.allocations[buffer].address.get_or_insert((taken as u64 + 1) * ADDRESS_STEP)
    }

    /// Writes the address of a buffer into a uniform block.
    pub fn point(&mut self, block: Block, offset: u64, buffer: BufferId) -> Result<()> {
        let address = self.address_of(buffer);
        self.pointed.retain(|&(place, _)| place != (block, offset));
        self.pointed.push(((block, offset), buffer));
        self.write(block, offset, &address.to_le_bytes())
    }

    /// The buffer that a pointer was given.
    pub(crate) fn pointed_to(&self, pointer: &Pointer) -> Option<BufferId> {
        let own = self.pointed.iter().find(|(place, _)| *place == (pointer.block, pointer.offset));
        own.map(|&(_, buffer)| buffer)
    }

    /// The bytes of an element a thread.
    pub(crate) fn default_bytes(&self, view: &View) -> u64 {
        let elements = view
            .fixed_len()
            .unwrap_or(self.threads.into_iter().fold(1, u64::saturating_mul).max(DEFAULT_ELEMENTS));
        view.size(elements).min(trace_format::MAX_BUFFER_BYTES)
    }

    /// `--buffer NAME=SPEC` for a pointer. It replaces the contents that a test gave.
    pub(crate) fn fill_pointer(
        &mut self,
        pointer: &Pointer,
        given: &Assignment,
    ) -> Result<BufferId> {
        let place = format!("--buffer {}", given.name);
        let Data { size, contents, .. } = data::read(&given.value, &pointer.view, &place)?;
        let buffer = match self.pointed_to(pointer) {
            Some(buffer) => buffer,
            None => self.new_pointee(pointer, 0)?,
        };
        let made = &mut self.allocations[buffer];
        (made.size, made.contents, made.view) = (size, contents, pointer.view.clone());
        Ok(buffer)
    }

    pub(crate) fn new_pointee(&mut self, pointer: &Pointer, size: u64) -> Result<BufferId> {
        let made = Allocation::new(pointer.name.clone(), size, Vec::new(), pointer.view.clone());
        let buffer = self.allocate(made)?;
        self.point(pointer.block, pointer.offset, buffer).map(|()| buffer)
    }

    /// The buffer of a pointer. If it has none, it gets zeros: at least `at_least` bytes.
    pub(crate) fn pointee(&mut self, pointer: &Pointer, at_least: u64) -> Result<BufferId> {
        if let Some(buffer) = self.pointed_to(pointer) {
            return Ok(buffer);
        } else if self.holds_value(pointer.block, pointer.offset) {
            let problem = "this pointer was given a value, and so has no buffer of its own";
            return Err(FrontendError::input(&pointer.name, problem));
        }
        let size = self.default_bytes(&pointer.view).max(at_least);
        self.notices.push(zeros_notice(&pointer.name, &pointer.view, size, "--buffer"));
        self.new_pointee(pointer, size)
    }

    /// `--set NAME=BUFFER+BYTES` or `--set NAME=null`. False if the value is a plain number.
    pub(super) fn set_pointer(&mut self, pointer: &Pointer, value: &str) -> Result<bool> {
        let value = value.trim();
        if !value.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return Ok(false);
        }
        let (name, bytes) = value.split_at(value.find(['+', '-']).unwrap_or(value.len()));
        let bytes = if bytes.is_empty() { Ok(0) } else { numbers::parse(bytes, Scalar::Int(64)) };
        let bytes =
            bytes.map_err(|why| FrontendError::input(format!("--set {}", pointer.name), why))?;
        let start = match name.trim() {
            "null" => 0,
            name => self.buffer_named(name).map(|(buffer, _)| self.address_of(buffer))?,
        };
        let address = start.wrapping_add(bytes).to_le_bytes();
        self.write(pointer.block, pointer.offset, &address).map(|()| true)
    }

    /// Gives zeros to each pointer that nothing has set. No one can tell which buffers a store through
    /// a pointer may reach, so a shader that has one may write them all.
    pub(super) fn finish_pointers(&mut self) -> Result<()> {
        for pointer in self.interface.pointers() {
            if !self.holds_value(pointer.block, pointer.offset) {
                self.pointee(&pointer, 0)?;
            }
        }
        let writes = self.interface.addressed.as_ref().is_some_and(|uses| uses.writes);
        for made in self.allocations.values_mut() {
            made.writable |= writes && made.address.is_some();
        }
        Ok(())
    }
}

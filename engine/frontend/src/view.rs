//! A buffer's bytes as a run of scalars: a head, then elements that repeat.

use std::sync::Arc;

use trace_format::{Leaf, Scalar, Shape, Type, TypeId, Types};

/// The most scalars in a head or in one element; a larger type is viewed as plain words.
const MAX_SCALARS: u64 = 1 << 22;

/// Where the flattened scalars of a buffer lie, and what they are.
#[derive(Clone, Debug)]
pub struct View {
    types: Arc<Types>,
    ty: TypeId,
    /// The scalars before the array that ends the block.
    head: Vec<Leaf>,
    /// Those of that array's first element, from the start of the buffer.
    element: Vec<Leaf>,
    start: u64,
    stride: u64,
    /// The number of elements, unless the array fills its buffer.
    len: Option<u64>,
}

impl View {
    /// The view of a block. Elements are those of its last array, or the block itself.
    pub(crate) fn of_block(types: &Arc<Types>, block: TypeId) -> Self {
        let (mut last, mut start) = (block, 0);
        while let Type::Struct { members, .. } = &types[last]
            && let Some(member) = members.last()
        {
            (last, start) = (member.ty, member.offset.saturating_add(start));
        }
        let (element, stride, len, start) = match types[last] {
            Type::Sequence { shape: Shape::Array, element, len, stride } => {
                (element, stride.into(), len.map(u64::from), start)
            }
            _ => (block, types.size(block), Some(1), 0),
        };
        let per_element = types.scalar_count(element);
        let head_scalars =
            types.scalar_count(block).saturating_sub(per_element.saturating_mul(len.unwrap_or(0)));
        if !(1..=MAX_SCALARS).contains(&per_element) || head_scalars > MAX_SCALARS || stride == 0 {
            return Self::packed(Scalar::Uint(32), 1);
        }
        let mut head = Vec::new();
        let (mut inner, mut base) = (block, 0u32);
        while element != block
            && let Type::Struct { members, .. } = &types[inner]
            && let Some((tail, before)) = members.split_last()
        {
            head.extend(
                before.iter().flat_map(|member| {
                    shifted(types, member.ty, base.saturating_add(member.offset))
                }),
            );
            (inner, base) = (tail.ty, base.saturating_add(tail.offset));
        }
        let ty = match &types[block] {
            Type::Struct { members, .. } if members.len() == 1 => members[0].ty,
            _ => block,
        };
        let wraps_array = ty == last && element != block && start == 0;
        let ty = if wraps_array { ty } else { block };
        let element = shifted(types, element, start).collect();
        Self { types: types.clone(), ty, head, element, start: start.into(), stride, len }
    }

    /// Elements of `channels` scalars each, with nothing between them.
    pub(crate) fn packed(scalar: Scalar, channels: u32) -> Self {
        let mut types = Types::default();
        let mut element = types.push(Type::Scalar(scalar));
        if channels > 1 {
            let (len, stride) = (Some(channels), scalar.bytes());
            element = types.push(Type::Sequence { shape: Shape::Vector, element, len, stride });
        }
        let stride = scalar.bytes() * channels;
        let array = types.push(Type::Sequence { shape: Shape::Array, element, len: None, stride });
        Self::of_block(&Arc::new(types), array)
    }

    /// Each scalar that lies within `size` bytes, with its offset, in the order of flattening.
    pub fn scalars(&self, size: u64) -> impl Iterator<Item = (usize, Scalar)> {
        let elements = size.saturating_sub(self.start).div_ceil(self.stride);
        let repeated = (0..elements.min(self.len.unwrap_or(u64::MAX))).flat_map(move |index| {
            self.element
                .iter()
                .map(move |leaf| (index * self.stride + u64::from(leaf.offset), leaf.scalar))
        });
        (self.head.iter().map(|leaf| (leaf.offset.into(), leaf.scalar)).chain(repeated))
            .filter(move |(offset, scalar)| offset + u64::from(scalar.bytes()) <= size)
            .map(|(offset, scalar)| (offset as usize, scalar))
    }

    /// How many scalars lie within `size` bytes.
    pub fn scalar_count(&self, size: u64) -> u64 {
        let whole =
            (size.saturating_sub(self.start) / self.stride).min(self.len.unwrap_or(u64::MAX));
        let fit = |leaves: &[Leaf], shift: u64| {
            let fits = |leaf: &&Leaf| {
                shift + u64::from(leaf.offset) + u64::from(leaf.scalar.bytes()) <= size
            };
            leaves.iter().filter(fits).count() as u64
        };
        let partial =
            if Some(whole) == self.len { 0 } else { fit(&self.element, whole * self.stride) };
        fit(&self.head, 0) + whole * self.element.len() as u64 + partial
    }

    /// How the source reaches the scalar at a byte, such as `[3].x`.
    pub fn path_at(&self, offset: usize) -> String {
        let path = self.types.path_at(self.ty, offset as u64);
        path.map_or_else(|| format!(" at byte {offset}"), |(path, _)| path)
    }

    /// The type of an element, as HLSL spells it.
    pub fn element_name(&self) -> String {
        self.types.name(self.ty).replacen("[]", "", 1)
    }

    /// The number of scalars in the head, and in each element.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.head.len() as u64, self.element.len() as u64)
    }

    /// The number of elements, if the type fixes it.
    pub(crate) fn fixed_len(&self) -> Option<u64> {
        self.len
    }

    /// The bytes of the head and of `elements` elements.
    pub(crate) fn size(&self, elements: u64) -> u64 {
        self.stride.saturating_mul(elements).saturating_add(self.start)
    }
}

fn shifted(types: &Types, ty: TypeId, by: u32) -> impl Iterator<Item = Leaf> + use<> {
    types
        .leaves(ty)
        .into_iter()
        .map(move |leaf| Leaf { offset: leaf.offset.saturating_add(by), ..leaf })
}

//! A buffer's bytes as a run of scalars: a head, then elements that repeat.

use std::ops::Range;
use std::sync::Arc;

use trace_format::{Image, ImageView, Leaf, Scalar, Shape, Type, TypeId, Types};
use wavedbg_texels::{Pieces, step};

use crate::images::{Wanted, texels};

/// The most scalars in a head or in one element; a larger type is viewed as plain words.
const MAX_SCALARS: u64 = 1 << 22;
/// The most scalars from which a usual magnitude is taken.
const MAX_SAMPLED: usize = 1 << 16;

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
    /// What the variable asks of its image, if it is one or a texel buffer.
    pub(crate) wanted: Option<Wanted>,
    /// The image that the bytes hold, once that is known.
    pub image: Option<Image>,
    is_image: bool,
}

/// One scalar of a buffer, or one channel of a texel as a shader sees it.
#[derive(Clone, Debug)]
pub struct Value {
    /// The byte in which it starts.
    pub offset: u32,
    /// The bytes that it is made from.
    pub bytes: Range<u32>,
    pub scalar: Scalar,
    pub bits: u64,
    /// How far the next value of its format is, where a device may round to either; else zero.
    pub step: f64,
}

impl Value {
    /// Whether the two differ by no more than the rounding to their format.
    pub fn is_next_to(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(|it| it.scalar.number(it.bits).to_f64());
        self.step > 0.0 && (a - b).abs() <= 1.001 * self.step.max(other.step)
    }
}

impl View {
    /// The view of a block. Elements are those of its last array, or the block itself.
    pub fn of_block(types: &Arc<Types>, block: TypeId) -> Self {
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
        let (types, start) = (types.clone(), start.into());
        Self {
            types,
            ty,
            head,
            element,
            start,
            stride,
            len,
            wanted: None,
            image: None,
            is_image: false,
        }
    }

    /// The view of an image whose shape is not known yet.
    pub(crate) fn wanting(wanted: Wanted) -> Self {
        Self { wanted: Some(wanted), is_image: true, ..Self::packed(Scalar::Uint(8), 1) }
    }

    pub fn of_image(image: Image) -> Self {
        Self { image: Some(image), is_image: true, ..Self::packed(Scalar::Uint(8), 1) }
    }

    pub fn is_image(&self) -> bool {
        self.is_image
    }

    /// What `bytes` hold: each scalar, or each channel of each texel of each mip.
    pub fn values<'v>(&'v self, bytes: &'v [u8]) -> Box<dyn Iterator<Item = Value> + 'v> {
        let Some((image, layout)) = self.image.and_then(|it| Some((it, it.format.layout()?)))
        else {
            return Box::new(self.scalars(bytes.len() as u64).map(|(at, scalar)| {
                let (offset, bits) = (at as u32, scalar.read(bytes, at).unwrap_or(0));
                Value { offset, bytes: offset..offset + scalar.bytes(), scalar, bits, step: 0.0 }
            }));
        };
        let mips = (0..image.mips).map(move |first_mip| ImageView {
            first_mip,
            mips: 1,
            ..ImageView::whole(image)
        });
        let (scalar, piece) = (layout.scalar(), Pieces::of(layout).bytes);
        Box::new(mips.flat_map(|mip| texels(mip, bytes)).flat_map(move |(offset, texel)| {
            (0..layout.channel_count()).map(move |channel| {
                let (held, bits) = (Pieces::holding(layout, channel), texel[channel]);
                let byte = |pieces: usize| offset as u32 + pieces as u32 * piece;
                let step = step(layout, channel, scalar.number(bits).to_f64());
                let offset = byte(0) + layout.channel_byte(channel);
                Value { offset, bytes: byte(held.start)..byte(held.end), scalar, bits, step }
            })
        }))
    }

    /// Elements of `channels` scalars each, with nothing between them.
    pub fn packed(scalar: Scalar, channels: u32) -> Self {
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
        let path = match self.image {
            Some(image) => ImageView::whole(image).path_at(offset as u64),
            None => self.types.path_at(self.ty, offset as u64).map(|(path, _)| path),
        };
        path.unwrap_or_else(|| format!(" at byte {offset}"))
    }

    /// The type of all its scalars, if they have the same.
    pub fn only_scalar(&self) -> Option<Scalar> {
        let first = self.member_types().next();
        first.filter(|&first| self.member_types().all(|other| other == first))
    }

    /// The same, if the scalars also follow each other without a gap from the first byte on.
    pub fn gapless_scalar(&self) -> Option<Scalar> {
        let scalar = self.only_scalar().filter(|_| self.head.is_empty() && self.start == 0)?;
        let (mut leaves, bytes) = ((0..).zip(&self.element), scalar.bytes());
        let is_full = self.element.len() as u64 * u64::from(bytes) == self.stride;
        (is_full && leaves.all(|(at, leaf)| leaf.offset == at * bytes)).then_some(scalar)
    }

    /// The type of an element, as HLSL spells it.
    pub fn element_name(&self) -> String {
        self.types.name(self.ty).replacen("[]", "", 1)
    }

    /// The median magnitude of the first floats in `bytes` that are not zero.
    pub fn usual_magnitude(&self, bytes: &[u8]) -> Option<f64> {
        median(self.magnitudes(bytes).map(|(_, magnitude)| magnitude).collect())
    }

    /// The same for each member by itself, as [`Self::member_of`] numbers them.
    pub(crate) fn member_magnitudes(&self, bytes: &[u8]) -> Vec<Option<f64>> {
        let mut members = vec![Vec::new(); self.head.len() + self.element.len()];
        for (index, magnitude) in self.magnitudes(bytes) {
            members[self.member_of(index)].push(magnitude);
        }
        members.into_iter().map(median).collect()
    }

    fn magnitudes<'v>(&'v self, bytes: &'v [u8]) -> impl Iterator<Item = (usize, f64)> {
        let values = self.values(bytes).take(MAX_SAMPLED).enumerate();
        let floats = values.filter(|(_, value)| value.scalar.is_float());
        floats.filter_map(|(index, value)| {
            let magnitude = value.scalar.number(value.bits).to_f64().abs();
            magnitude.is_normal().then_some((index, magnitude))
        })
    }

    /// Which scalar of the head, or after those of an element, the flattened scalar `index` is.
    pub(crate) fn member_of(&self, index: usize) -> usize {
        let head = self.head.len();
        if index < head { index } else { head + (index - head) % self.element.len() }
    }

    /// The types of the head's scalars, then of one element's.
    pub(crate) fn member_types(&self) -> impl Iterator<Item = Scalar> {
        self.head.iter().chain(&self.element).map(|leaf| leaf.scalar)
    }

    /// The scalars in a row, where the buffer is a table: those of an element, or 1 if it has a
    /// head or only one element.
    pub(crate) fn columns(&self) -> usize {
        if self.head.is_empty() && self.len != Some(1) { self.element.len() } else { 1 }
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
    pub fn size(&self, elements: u64) -> u64 {
        self.stride.saturating_mul(elements).saturating_add(self.start)
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

fn shifted(types: &Types, ty: TypeId, by: u32) -> impl Iterator<Item = Leaf> + use<> {
    types
        .leaves(ty)
        .into_iter()
        .map(move |leaf| Leaf { offset: leaf.offset.saturating_add(by), ..leaf })
}

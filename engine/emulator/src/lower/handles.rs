//! The handles of images and samplers, and what is bound to them.
//!
//! A handle is a pointer to its binding. That of a sampled image also names its sampler, in the two
//! parts that a handle has no other use for.

use trace_format::{Format, ImageView, MemoryId, Sampler, Space};
use wavedbg_spirv::{Id, ImageType, Instruction};

use super::value::{Pointer, Root};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Descriptor, Val};

/// The most kinds of image or sampler among which the lanes of one access may pick.
const MAX_VARIANTS: usize = 32;

/// An image of an access.
pub struct Bound {
    pub memory: MemoryId,
    pub pointer: Pointer,
    pub ty: ImageType,
    /// For each descriptor. Those that hold no such image have a stand-in.
    pub views: Vec<ImageView>,
    /// One view for each format and swizzle, with whether a lane's descriptor has these.
    pub variants: Vec<(ImageView, Val)>,
}

impl<'a> Lowering<'a> {
    /// `OpSampledImage`.
    pub(super) fn with_sampler(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let (image, sampler) = (self.pointer(inst.id(0))?, self.pointer(inst.id(1))?);
        let Root::Memory(memory) = sampler.root else { return Err(MISMATCH) };
        let shadow = self.b.any_shadow([image.shadow, sampler.shadow]);
        let offset = self.b.constant(memory.0 + 1);
        Ok(Pointer { offset, displacement: sampler.element, shadow, ..image })
    }

    /// The image of a handle, without a sampler.
    pub(super) fn bare_image(&mut self, id: Id) -> Lowered<Pointer> {
        Ok(Pointer { offset: Val::ZERO, displacement: Val::ZERO, ..self.pointer(id)? })
    }

    /// The memory and the element of a sampled image's sampler.
    pub(super) fn sampler_of(&self, image: Pointer) -> Lowered<(MemoryId, Val)> {
        match (self.b.known(image.offset), image.root) {
            (Some(0), Root::Memory(memory)) => Ok((memory, image.element)),
            (Some(number @ 1..), _) => Ok((MemoryId(number - 1), image.displacement)),
            _ => Err(Refusal::Needs("a sampler that may be one of several variables".to_owned())),
        }
    }

    fn slot(&self, memory: MemoryId) -> Option<(u32, u32)> {
        match self.plan.maps.memories.get(memory)?.space {
            Space::Buffer { set, binding, .. } => Some((set, binding)),
            _ => None,
        }
    }

    pub(super) fn formats(&self, memory: MemoryId) -> &'a [Format] {
        let found = self.target.key.formats.iter().find(|(at, _)| Some(*at) == self.slot(memory));
        found.map_or(&[], |(_, formats)| formats)
    }

    /// Whether a memory is an image or a sampler, and no block or row of plain texels.
    pub(super) fn is_opaque(&self, memory: MemoryId) -> bool {
        let ty = self.plan.maps.memories[memory].ty;
        self.plan.maps.types[ty] == trace_format::Type::Opaque && self.slot(memory).is_some()
    }

    /// The image behind a handle, or behind a pointer to one.
    pub(super) fn bound(&mut self, id: Id) -> Lowered<Bound> {
        let (pointer, ty) = (self.pointer(id)?, self.module.type_of(id));
        let ty = self.module.pointee(ty).map_or(ty, |(_, pointee)| pointee);
        let lacks = |what: &str| Refusal::Needs(what.to_owned());
        let ty =
            ImageType::of(self.module, ty).ok_or(lacks("a kind of image that only draws have"))?;
        let Root::Memory(memory) = pointer.root else { return Err(MISMATCH) };
        let fits = |view: &ImageView| view.kind == ty.kind && view.image.format.layout().is_some();
        let images: Vec<_> =
            self.formats(memory).iter().map(|it| it.image().filter(fits)).collect();
        let key = |view: &ImageView| (view.image.format, view.swizzle);
        let variants = self.variants(memory, pointer.element, &images, key)?;
        let Some(&(first, _)) = variants.first() else {
            let name = &self.plan.maps.memories[memory].name;
            return Err(Refusal::Needs(format!(
                "a {} of a known format at `{name}`",
                ty.kind.name()
            )));
        };
        let views = images.into_iter().map(|view| view.unwrap_or(first)).collect();
        Ok(Bound { memory, pointer, ty, views, variants })
    }

    /// The samplers among which the lanes pick, each with whether a lane has picked it.
    pub(super) fn samplers(&mut self, image: Pointer) -> Lowered<Vec<(Sampler, Val)>> {
        let (memory, element) = self.sampler_of(image)?;
        let found = self.target.key.samplers.iter().find(|(at, _)| Some(*at) == self.slot(memory));
        let is_known = |it: &Sampler| {
            ![it.magnify, it.minify, it.mip].contains(&trace_format::Filter::Unknown)
        };
        let all = found.into_iter().flat_map(|(_, samplers)| samplers);
        let all: Vec<_> = all.map(|sampler| Some(*sampler).filter(is_known)).collect();
        let variants = self.variants(memory, element, &all, |sampler| *sampler)?;
        if variants.is_empty() {
            return Err(Refusal::Needs("a sampler with a nearest or a linear filter".to_owned()));
        }
        Ok(variants)
    }

    /// The descriptors that differ in `key`, each with whether a lane's element has that key. An
    /// element past the array is a finding, and counts as the last.
    fn variants<T: Copy, K: PartialEq>(
        &mut self,
        memory: MemoryId,
        element: Val,
        all: &[Option<T>],
        key: impl Fn(&T) -> K,
    ) -> Lowered<Vec<(T, Val)>> {
        let count = all.len() as u32;
        if self.b.known(element).is_none_or(|element| element >= count) {
            self.check(Descriptor { memory, count, location: self.location, element });
        }
        let within = self.b.with(Alu::UMin, element, count.saturating_sub(1));
        let reached = self
            .b
            .known(within)
            .map_or(all, |at| all.get(at as usize..=at as usize).unwrap_or(all));
        let mut variants = Vec::<(T, Val)>::new();
        for own in reached.iter().flatten() {
            if variants.iter().any(|(known, _)| key(known) == key(own)) {
                continue;
            } else if variants.len() == MAX_VARIANTS {
                let what = format!("an array of more than {MAX_VARIANTS} formats or samplers");
                return Err(Refusal::Needs(what));
            }
            let has_key = |other: &Option<T>| u32::from(other.as_ref().map(&key) == Some(key(own)));
            let table: Vec<u32> = reached.iter().map(has_key).collect();
            let picked = match table.contains(&0) {
                true => {
                    let this = std::cell::RefCell::new(&mut *self);
                    wavedbg_texels::Word::look_up(super::rows::Row(&this, within), &table).1
                }
                false => self.b.constant(1),
            };
            variants.push((*own, picked));
        }
        Ok(variants)
    }
}

//! The sites of image accesses. They hold the operands as the shader gives them, so a device records
//! them without knowing a format or a size.

use spirv::Op;
use trace_format::{Format, ImageKind, ImageOp, Role, SiteKind, Space};

use super::Builder;
use super::sites::Spot;
use crate::{Atomic, Id, ImageCall, ImageType, Instruction, Layouts, Source, When};

impl Builder<'_> {
    /// Adds the site of an instruction that reaches the texels of an image. False for any other.
    pub(super) fn add_image_access(&mut self, spot: Spot<'_>, inst: &Instruction) -> bool {
        let (module, atomic) = (self.module, Atomic::decode(inst));
        let addressing = match atomic {
            Some(_) => module.def(module.pointer_root(inst.id(0))),
            None => Some(inst).filter(|inst| inst.op != Op::ImageTexelPointer),
        };
        let Some((call, image)) = addressing
            .and_then(|inst| Some((ImageCall::decode(inst, module, self.constants)?, inst.id(0))))
        else {
            return false;
        };
        if self.is_plain_texel_buffer(image) {
            return false;
        }
        let mut fields = vec![
            (Role::Memory, Layouts::UINT, Source::Memory),
            (Role::Element, Layouts::UINT, Source::Element),
        ];
        if matches!(call.op, ImageOp::Sample { .. } | ImageOp::Gather { .. }) {
            fields.push((Role::Sampler, Layouts::UINT, Source::Sampler));
            fields.push((Role::SamplerElement, Layouts::UINT, Source::SamplerElement));
        }
        let operand = atomic.as_ref().and_then(|atomic| Some((Role::Value, atomic.value?)));
        let result = (inst.result != Id::NONE).then_some((Role::Result, inst.result));
        let given: Vec<_> = call.operands.iter().copied().chain(operand).collect();
        fields.extend(given.iter().copied().chain(result).map(|(role, id)| self.value(role, id)));
        if atomic.is_some() {
            let ty = fields.last().map_or(Layouts::OPAQUE, |field| field.1);
            fields.push((Role::Stored, ty, Source::Stored));
        }
        let kind = atomic.map_or(SiteKind::Image(call.op), |atomic| SiteKind::Atomic(atomic.kind));
        let site = self.add(spot, When::After, kind, fields);
        let inputs = &mut self.inputs[site];
        for (role, id) in given {
            if role == Role::Value { &mut inputs.values } else { &mut inputs.indices }.push(id);
        }
        inputs.defines = Some(inst.result);
        true
    }

    /// Whether an image, or a pointer to one, is an array of plain numbers, with the sites of a buffer.
    fn is_plain_texel_buffer(&self, image: Id) -> bool {
        let (module, ty) = (self.module, self.module.type_of(image));
        let ty = module.pointee(ty).map_or(ty, |(_, pointee)| pointee);
        if ImageType::of(module, ty).is_none_or(|ty| ty.kind != ImageKind::Buffer) {
            return false;
        }
        let root = module.pointer_root(module.image_pointer(image).unwrap_or(image));
        let space = self.memories.get(&root).map(|&memory| self.maps.memories[memory].space);
        // Where the variable is out of sight, it may be any of the texel buffers.
        let bindings = self.dispatch.bindings.iter().filter(|slot| match space {
            Some(Space::Buffer { set, binding, .. }) => (slot.set, slot.binding) == (set, binding),
            _ => true,
        });
        !bindings
            .flat_map(|slot| &slot.views)
            .any(|view| matches!(view.format, Format::Image(own) if own.kind == ImageKind::Buffer))
    }
}

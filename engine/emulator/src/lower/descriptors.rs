//! Arrays of buffers or images. The lanes of a wave must pick the same one, unless the access says otherwise.

use spirv::Op;
use trace_format::Type;
use wavedbg_spirv::{Atomic, ImageCall, Instruction};

use super::Lowering;
use super::value::{Pointer, Root};

impl Lowering<'_> {
    /// Checks the index into an array of descriptors, if this instruction reads or writes one of them.
    pub(super) fn check_descriptors(&mut self, inst: &Instruction) {
        let operands = match inst.op {
            Op::Load | Op::Store => 1,
            Op::ImageTexelPointer => 0,
            _ if ImageCall::decode(inst, self.module, &self.plan.constants).is_some() => 1,
            Op::CopyMemory => 2,
            _ => usize::from(Atomic::decode(inst).is_some()),
        };
        for id in inst.ids_from(0).take(operands) {
            if self.module.is_address(self.module.type_of(id)) {
                continue;
            }
            let Ok(Pointer { root: Root::Memory(memory), element, ty, .. }) = self.pointer(id)
            else {
                continue;
            };
            let takes_handle = inst.op == Op::Load && self.plan.maps.types[ty] == Type::Opaque;
            if self.b.known(element).is_some()
                || takes_handle
                || self.module.is_marked_non_uniform(id)
            {
                continue;
            }
            let name = &self.plan.maps.memories[memory].name;
            let what = format!("with no NonUniform mark on this access, the index into `{name}`");
            self.check_uniform(self.target.key.wave_size, &what, element);
        }
    }
}

//! Texel buffers whose channels are plain numbers, which makes them arrays. Any other is an image.

use trace_format::{MemoryId, Scalar, Texel};
use wavedbg_spirv::Instruction;

use super::value::{Cell, Pointer, Root};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::combine::float_bits;
use crate::ir::{Use, Val};

impl Lowering<'_> {
    pub(super) fn is_texels(&self, pointer: Pointer) -> bool {
        self.format(pointer).is_ok()
    }

    /// Channels that the format lacks read as 0, 0, 0, 1.
    pub(super) fn read_texel(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let pointer = self.texel_pointer(inst)?;
        let (memory, texel) = self.format(pointer)?;
        self.check_use(Use::Address, pointer.shadow);
        let held = self.load_scalars(memory, pointer, &channels(texel))?;
        let ty = self.plan.layouts.of(inst.ty);
        let scalar = self.scalar(ty)?;
        let one = if let Scalar::Float(width) = scalar { float_bits(width, 1.0) } else { 1 };
        let channels = 0..self.count(ty)?;
        let channel = |at: usize| match held.get(at) {
            Some(&cell) => self.reformat(cell, texel.scalar, scalar),
            None => Cell::new(self.constant_bits(if at == 3 { one } else { 0 }), Val::ZERO),
        };
        Ok(channels.map(channel).collect())
    }

    pub(super) fn write_texel(&mut self, inst: &Instruction) -> Lowered<()> {
        let pointer = self.texel_pointer(inst)?;
        let (memory, texel) = self.format(pointer)?;
        self.check_use(Use::Address, pointer.shadow);
        let (given, scalar) = (self.cells(inst.id(2))?, self.scalar_of(inst.id(2))?);
        let channel =
            |at| self.reformat(given.get(at).copied().unwrap_or_default(), scalar, texel.scalar);
        let contents = (0..texel.channels.into()).map(channel).collect();
        self.store_shared(memory, pointer, &channels(texel), contents)
    }

    /// The texel of an instruction whose first operands are an image and a coordinate.
    pub(super) fn texel_pointer(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let mut image = self.bare_image(inst.id(0))?;
        let (_, texel) = self.format(image)?;
        let index = self.index(inst.id(1))?;
        image.shadow = self.b.any_shadow([image.shadow, index.shadow]);
        Ok(self.advance(image, index.low, texel_bytes(texel), None))
    }

    pub(super) fn texel_count(&mut self, inst: &Instruction) -> Lowered<Cell> {
        let image = self.pointer(inst.id(0))?;
        self.elements(image, 0, texel_bytes(self.format(image)?.1))
    }

    fn format(&self, image: Pointer) -> Lowered<(MemoryId, Texel)> {
        let (Root::Memory(memory) | Root::Descriptors(memory)) = image.root else {
            return Err(MISMATCH);
        };
        let first = if let [only] = self.formats(memory) { only.texel() } else { None };
        let needs = || Refusal::Needs("texel buffers of several formats".to_owned());
        Ok((memory, first.ok_or_else(needs)?))
    }

    /// A format of the same width is read bit for bit.
    fn reformat(&mut self, cell: Cell, from: Scalar, to: Scalar) -> Cell {
        if from.bits() == to.bits() {
            cell
        } else {
            Cell::new(self.convert(cell.bits(), from, to), cell.shadow)
        }
    }
}

fn channels(texel: Texel) -> Vec<(Scalar, u32)> {
    (0..texel.channels.into()).map(|at: u32| (texel.scalar, at * texel.scalar.bytes())).collect()
}

fn texel_bytes(texel: Texel) -> u32 {
    texel.scalar.bytes() * u32::from(texel.channels)
}

//! Sends each instruction within a block to the code that lowers it.

use spirv::{GlslStd450Op, MemorySemantics, Op, Scope};
use wavedbg_spirv::{Atomic, ExtSet, Id, Instruction, WaveCall};

use super::value::{Cell, Value};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::ir::{Fence, Kind, PrintCall};

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, inst: &Instruction) -> Lowered<()> {
        self.check_descriptors(inst);
        match inst.op {
            _ if self.module.is_debug(inst) => {}
            Op::Nop if inst.opcode == 0 => {}
            Op::SelectionMerge | Op::LoopMerge | Op::AssumeTrueKHR => {}
            Op::Store => {
                let (pointer, value) = (self.pointer(inst.id(0))?, self.value(inst.id(1))?);
                self.store(pointer, value)?;
            }
            Op::CopyMemory => {
                let (target, source) = (self.pointer(inst.id(0))?, self.pointer(inst.id(1))?);
                let value = self.load(source, 0)?;
                self.store(target, value)?;
            }
            Op::ImageWrite => self.write_texel(inst)?,
            Op::AtomicStore => drop(self.atomic(inst)?),
            Op::ControlBarrier => self.control_barrier(inst)?,
            Op::MemoryBarrier => self.fence(self.covers_buffers(inst.id(1)), false),
            Op::ExtInst if matches!(self.module.extended(inst), Some((ExtSet::Printf, _))) => {
                self.print(inst)?;
            }
            _ => {
                let value = self.result(inst)?;
                self.ids.insert(inst.result, value);
            }
        }
        Ok(())
    }

    /// The value of an instruction that has one.
    pub(super) fn result(&mut self, inst: &Instruction) -> Lowered<Value> {
        let ty = self.plan.layouts.of(inst.ty);
        let value = match inst.op {
            Op::Variable => Value::Pointer(self.declare(inst)?),
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
                if self.module.is_address(inst.ty) =>
            {
                Value::data(vec![self.address_chain(inst)?])
            }
            Op::AccessChain | Op::InBoundsAccessChain => Value::Pointer(self.access_chain(inst)?),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                Value::Pointer(self.element_chain(inst)?)
            }
            Op::ImageTexelPointer => Value::Pointer(self.texel_pointer(inst)?),
            Op::Load => {
                let pointer = self.pointer(inst.id(0))?;
                self.load(pointer, inst.word(1))?
            }
            Op::CopyObject | Op::CopyLogical | Op::Image | Op::ExpectKHR => {
                self.value(inst.id(0))?
            }
            Op::Undef => self.unwritten(ty)?,
            Op::Select => self.select(inst)?,
            _ => Value::data(self.data(inst)?),
        };
        match &value {
            Value::Data(cells) if cells.len() != self.count(ty)? => Err(MISMATCH),
            _ => Ok(value),
        }
    }

    fn data(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        if let Some(call) = WaveCall::decode(inst, &self.plan.constants) {
            return self.wave_op(inst, call);
        }
        let computes = matches!(inst.op, Op::Dot | Op::ExtInst | Op::OuterProduct)
            || matches!(
                inst.op,
                Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix
            );
        let scalar = self.scalar(self.plan.layouts.of(inst.ty));
        if computes && scalar.is_ok_and(|to| self.directed_rounding(inst, to).is_some()) {
            return Err(Refusal::rounding());
        }
        match inst.op {
            _ if Atomic::decode(inst).is_some() => Ok(vec![self.atomic(inst)?]),
            Op::ArrayLength => Ok(vec![self.array_length(inst)?]),
            Op::ImageRead | Op::ImageFetch => self.read_texel(inst),
            Op::ImageQuerySize => Ok(vec![self.texel_count(inst)?]),
            Op::CompositeConstruct
            | Op::CompositeConstructReplicateEXT
            | Op::CompositeExtract
            | Op::CompositeInsert
            | Op::VectorShuffle
            | Op::VectorExtractDynamic
            | Op::VectorInsertDynamic
            | Op::Transpose => self.composite(inst),
            Op::Dot
            | Op::VectorTimesMatrix
            | Op::MatrixTimesVector
            | Op::MatrixTimesMatrix
            | Op::OuterProduct => self.product(inst),
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                Ok(vec![self.integer_dot(inst)?])
            }
            Op::Bitcast => self.bitcast(inst),
            Op::ExtInst => match self.module.extended(inst) {
                Some((ExtSet::Glsl, number)) => {
                    self.glsl(inst, GlslStd450Op::from_u32(number).ok_or(Refusal::Lacking)?)
                }
                _ => Err(Refusal::Lacking),
            },
            _ => self.arithmetic(inst),
        }
    }

    pub(super) fn instruction_name(&self, inst: &Instruction) -> String {
        let Some((set, number)) = self.module.extended(inst) else { return inst.name() };
        match GlslStd450Op::from_u32(number).filter(|_| set == ExtSet::Glsl) {
            Some(op) => format!("{op:?} of GLSL.std.450"),
            None => {
                let set = self.module.def(inst.id(0)).map(|import| import.string(0).0);
                format!("instruction {number} of {}", set.unwrap_or_default())
            }
        }
    }

    fn control_barrier(&mut self, inst: &Instruction) -> Lowered<()> {
        let covers_buffers = self.covers_buffers(inst.id(2));
        match self.plan.constants.word(inst.id(0)).and_then(Scope::from_u32) {
            Some(Scope::Workgroup) => self.barrier(covers_buffers),
            Some(Scope::Subgroup) => self.fence(covers_buffers, true),
            _ => return Err(Refusal::Invalid("its scope is neither the workgroup nor the wave")),
        }
        Ok(())
    }

    pub(super) fn semantics(&self, id: Id) -> MemorySemantics {
        MemorySemantics::from_bits_truncate(self.plan.constants.word(id).unwrap_or(0))
    }

    fn covers_buffers(&self, semantics: Id) -> bool {
        let buffers = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY;
        self.semantics(semantics).intersects(buffers)
    }

    /// The emulator's memory is always coherent, so only the race check cares.
    pub(super) fn fence(&mut self, covers_buffers: bool, joins_wave: bool) {
        if self.target.options.checks {
            self.b.emit(Kind::Fence(Fence { covers_buffers, joins_wave }), &[], []);
        }
    }

    fn print(&mut self, inst: &Instruction) -> Lowered<()> {
        let format = self.module.string(inst.id(2)).ok_or(MISMATCH)?;
        let mut call = PrintCall { format, arguments: Vec::new(), location: self.location };
        let mut args = Vec::new();
        for id in inst.ids_from(3) {
            if let Some(text) = self.module.string(id) {
                call.arguments.push(crate::ir::PrintArgument::Text(text));
                continue;
            }
            let (cells, scalar) = (self.cells(id)?, self.scalar_of(id)?);
            self.b.size += cells.len();
            if self.is_too_large() {
                break;
            }
            call.arguments.push(crate::ir::PrintArgument::Numbers(scalar, cells.len()));
            args.extend(cells.iter().flat_map(|cell| [cell.low, cell.high, cell.shadow]));
        }
        self.b.emit(Kind::Print(Box::new(call)), &args, []);
        Ok(())
    }
}

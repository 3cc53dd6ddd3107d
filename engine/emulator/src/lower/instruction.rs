//! Sends each instruction within a block to the code that lowers it.

use spirv::{GlslStd450Op, Op};
use trace_format::Scalar;
use wavedbg_spirv::{Atomic, ExtSet, ImageCall, Instruction, WaveCall};

use super::value::{Cell, Value};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::ir::{Clock, Def, Print, PrintCall, Val};

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, inst: &Instruction) -> Lowered<()> {
        self.check_descriptors(inst);
        self.screen_numbers(inst);
        if let Some(call) = ImageCall::decode(inst, self.module, &self.plan.constants)
            && self.takes_image(inst)
        {
            let value = match inst.op {
                Op::ImageWrite => return self.write_image(inst, &call),
                Op::ImageTexelPointer => Value::Pointer(self.image_pointer(inst, &call)?),
                _ => Value::data(self.image_value(inst, &call)?),
            };
            self.ids.insert(inst.result, value);
            return Ok(());
        }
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
                let value = self.load(source)?;
                self.store(target, value)?;
            }
            Op::ImageWrite => self.write_texel(inst)?,
            Op::DemoteToHelperInvocation if self.has_helpers() => self.demote()?,
            Op::CooperativeMatrixStoreKHR => drop(self.move_matrix(inst)?),
            Op::AtomicStore => drop(self.atomic(inst)?),
            Op::ControlBarrier => self.control_barrier(inst)?,
            Op::MemoryBarrier => self.fence(self.semantics(inst.id(0), inst.id(1))),
            Op::ExtInst if matches!(self.module.extended(inst), Some((ExtSet::Printf, _))) => {
                self.print(inst)?;
            }
            _ => {
                let value = self.result(inst)?;
                let value = self.follow_numbers(inst, &value).unwrap_or(value);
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
                self.load(pointer)?
            }
            Op::ExtInst if self.interpolates_at_centre(inst) => {
                let pointer = self.pointer(inst.id(2))?;
                self.load(pointer)?
            }
            Op::IsHelperInvocationEXT => Value::data(vec![Cell::defined(self.is_helper())]),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.value(inst.id(0))?,
            Op::Image => Value::Pointer(self.bare_image(inst.id(0))?),
            Op::SampledImage => Value::Pointer(self.with_sampler(inst)?),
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
            return match self.leaves_helpers_out() {
                true => self.wave_op_of_pixels(inst, call),
                false => self.wave_op(inst, call),
            };
        } else if let Some(result) = self.matrix_op(inst) {
            return result;
        }
        let computes = matches!(inst.op, Op::Dot | Op::ExtInst | Op::OuterProduct)
            || matches!(
                inst.op,
                Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix
            );
        let scalar = self.scalar(self.plan.layouts.of(inst.ty));
        if let (true, &Ok(Scalar::Minifloat(kind))) = (computes, &scalar) {
            return Ok(vec![self.minifloat_dot(inst, kind)?]);
        }
        if computes && scalar.is_ok_and(|to| self.directed_rounding(inst, to).is_some()) {
            return Err(Refusal::rounding());
        }
        match inst.op {
            _ if Atomic::decode(inst).is_some() => Ok(vec![self.atomic(inst)?]),
            Op::ArrayLength => Ok(vec![self.array_length(inst)?]),
            Op::ImageRead | Op::ImageFetch => self.read_texel(inst),
            Op::ImageQuerySize if !self.takes_image(inst) => Ok(vec![self.texel_count(inst)?]),
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples
            | Op::ImageQueryLod => self.query_image(inst),
            Op::ImageSparseTexelsResident => {
                let code = self.cell(inst.id(0))?;
                Ok(vec![Cell { low: self.b.with(crate::alu::Alu::Eq, code.low, 0), ..code }])
            }
            _ if (Op::DPdx as u16..=Op::FwidthCoarse as u16).contains(&inst.opcode) => {
                self.derivative_op(inst)
            }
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
            Op::ReadClockKHR => {
                let count = self.b.emit([Def::Computed; 2], |count| Clock { count });
                Ok(self.regroup(
                    &[Cell::new(count, Val::ZERO)],
                    64,
                    self.scalar_of(inst.result)?.bits(),
                ))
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

    fn print(&mut self, inst: &Instruction) -> Lowered<()> {
        let format = self.module.string(inst.id(2)).ok_or(MISMATCH)?;
        let mut call = PrintCall { format, arguments: Vec::new(), location: self.location };
        let mut scalars = Vec::new();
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
            scalars.extend(cells.iter().map(|cell| cell.tracked()));
        }
        self.b.push(Print { call: Box::new(call), scalars });
        Ok(())
    }
}

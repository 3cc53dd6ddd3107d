//! The sites of cooperative matrices and of the clock.

use spirv::Op;
use trace_format::{MatrixOp, Role, SiteKind};

use super::Builder;
use super::sites::Spot;
use crate::{Id, Instruction, Layouts, MatrixAccess, Source, When};

impl Builder<'_> {
    /// False if the instruction has nothing to do with them.
    pub(super) fn add_matrix_site(&mut self, spot: Spot<'_>, inst: &Instruction) -> bool {
        let module = self.module;
        let (op, operands) = match inst.op {
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
                self.add_matrix_access(spot, inst);
                return true;
            }
            Op::ReadClockKHR => {
                self.add_result(spot, inst, SiteKind::Clock, Vec::new());
                return true;
            }
            Op::CooperativeMatrixMulAddKHR => {
                let a = self.layouts.types().matrix(self.layouts.of(module.type_of(inst.id(0))));
                (MatrixOp::MultiplyAdd(a.map_or(0, |a| a.columns)), 3)
            }
            Op::CooperativeMatrixLengthKHR => (MatrixOp::Length, 0),
            Op::CooperativeMatrixTransposeNV => (MatrixOp::Transpose, 1),
            Op::CooperativeMatrixReduceNV => (MatrixOp::Reduce, 1),
            Op::CooperativeMatrixPerElementOpNV => (MatrixOp::Map, 1),
            Op::Load if self.points_to_element(inst.id(0)) => (MatrixOp::GetElement, 1),
            Op::CompositeExtract if module.indexes_matrix(inst.id(0), inst.words_from(1)) => {
                (MatrixOp::GetElement, 1)
            }
            Op::CompositeInsert if module.indexes_matrix(inst.id(1), inst.words_from(2)) => {
                (MatrixOp::SetElement, 2)
            }
            _ => return false,
        };
        let operands = inst.ids_from(0).take(operands).collect();
        self.add_result(spot, inst, SiteKind::Matrix(op), operands);
        true
    }

    fn points_to_element(&self, pointer: Id) -> bool {
        // Most loads are not of an element, and a path costs more than this test.
        let is_chain = self.module.op_of(pointer) != Op::Variable;
        is_chain
            && !self.module.is_shared(pointer)
            && self.path(pointer).is_some_and(|path| path.own_element.is_some())
    }

    fn add_result(&mut self, spot: Spot<'_>, inst: &Instruction, kind: SiteKind, values: Vec<Id>) {
        let site = self.add(spot, When::After, kind, vec![self.value(Role::Result, inst.result)]);
        (self.inputs[site].values, self.inputs[site].defines) = (values, Some(inst.result));
    }

    fn add_matrix_access(&mut self, spot: Spot<'_>, inst: &Instruction) {
        let access = MatrixAccess::decode(self.module, self.constants, &self.layouts, inst);
        let Some(access) = access else { return };
        let (is_load, stride) = (access.matrix == inst.result, inst.id(access.stride_operand));
        let strides = if access.by_rows { Role::RowStride } else { Role::ColumnStride };
        let fields = vec![
            (Role::Memory, Layouts::UINT, Source::Memory),
            (Role::Element, Layouts::UINT, Source::Element),
            (Role::Offset, Layouts::UINT, Source::ByteOffset),
            (strides, Layouts::UINT, Source::Scaled(stride, access.unit)),
            self.value(Role::Value, access.matrix),
        ];
        let kind = if is_load { SiteKind::Load } else { SiteKind::Store };
        let (site, mut indices) = (self.add(spot, When::After, kind, fields), vec![stride]);
        indices.extend(self.address_operands(inst.id(0)));
        let inputs = &mut self.inputs[site];
        inputs.values.extend(Some(access.matrix).filter(|_| !is_load));
        (inputs.indices, inputs.defines) = (indices, Some(inst.result));
    }
}

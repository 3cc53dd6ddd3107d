//! Cooperative matrices in a module (SPV_KHR_cooperative_matrix): their types, loads and stores.

use spirv::{CooperativeMatrixLayout, Decoration, Op, Scope};
use trace_format::{MAX_MATRIX_SIDE, MatrixShape, Shape, Type, TypeId};

use crate::{Constants, Id, Instruction, Layouts, Module, Plan, scalar_type};

/// A load or a store of a cooperative matrix. Its pointer is operand 0.
#[derive(Clone, Copy, Debug)]
pub struct MatrixAccess {
    /// The matrix that is loaded or stored.
    pub matrix: Id,
    pub shape: MatrixShape,
    /// Whether the elements of a row lie side by side, and not those of a column.
    pub by_rows: bool,
    /// The position among the operands of the distance between two rows or columns.
    pub stride_operand: usize,
    /// The bytes that one of that distance stands for.
    pub unit: u32,
}

impl MatrixAccess {
    /// None for any other instruction, and for a layout of a vendor's own.
    pub fn decode(
        module: &Module,
        constants: &Constants,
        layouts: &Layouts,
        inst: &Instruction,
    ) -> Option<Self> {
        let (matrix, layout) = match inst.op {
            Op::CooperativeMatrixLoadKHR => (inst.result, 1),
            Op::CooperativeMatrixStoreKHR => (inst.id(1), 2),
            _ => return None,
        };
        let by_rows = match CooperativeMatrixLayout::from_u32(constants.word(inst.id(layout))?)? {
            CooperativeMatrixLayout::RowMajorKHR => true,
            CooperativeMatrixLayout::ColumnMajorKHR => false,
            _ => return None,
        };
        let shape = layouts.types().matrix(layouts.of(module.type_of(matrix)))?;
        let (_, pointee) = module.pointee(module.type_of(inst.id(0)))?;
        let unit = layouts.types().size(layouts.of(pointee)).try_into().ok()?;
        Some(Self { matrix, shape, by_rows, stride_operand: layout + 1, unit })
    }

    /// The number of rows or columns that lie a stride apart, and the bytes of one of them.
    pub fn lines(self) -> (u32, u32) {
        let MatrixShape { rows, columns, scalar } = self.shape;
        let (count, len) = if self.by_rows { (rows, columns) } else { (columns, rows) };
        (count, len * scalar.bytes())
    }
}

/// The shape of a type of matrices that belong to a wave. None for one of another scope or size.
pub fn matrix_shape(
    module: &Module,
    constants: &Constants,
    ty: &Instruction,
) -> Option<MatrixShape> {
    let side = |at| constants.word(ty.id(at)).filter(|side| (1..=MAX_MATRIX_SIDE).contains(side));
    let is_of_wave = constants.word(ty.id(1)) == Some(Scope::Subgroup as u32);
    (ty.op == Op::TypeCooperativeMatrixKHR && is_of_wave).then_some(())?;
    Some(MatrixShape { rows: side(2)?, columns: side(3)?, scalar: scalar_type(module, ty.id(0))? })
}

impl Module {
    /// The types of cooperative matrices that it declares.
    pub fn matrix_types(&self) -> impl Iterator<Item = &Instruction> {
        self.globals().iter().filter(|inst| inst.op == Op::TypeCooperativeMatrixKHR)
    }

    /// Whether literal indices into a value lead to an element of a cooperative matrix.
    pub(crate) fn indexes_matrix(&self, whole: Id, indices: &[u32]) -> bool {
        let mut ty = self.type_of(whole);
        indices.iter().any(|&index| {
            let Some(def) = self.def(ty) else { return false };
            ty = def.id(if def.op == Op::TypeStruct { index as usize } else { 0 });
            def.op == Op::TypeCooperativeMatrixKHR
        })
    }

    /// The function that an instruction applies to the elements of a matrix.
    pub fn matrix_callback(&self, inst: &Instruction) -> Option<Id> {
        match inst.op {
            Op::CooperativeMatrixPerElementOpNV => Some(inst.id(1)),
            Op::CooperativeMatrixReduceNV => Some(inst.id(2)),
            _ => None,
        }
    }

    /// Whether a conversion to an 8-bit float gives its largest value in place of an overflow.
    pub fn saturates(&self, conversion: &Instruction) -> bool {
        let mark = Decoration::SaturatedToLargestFloat8NormalConversionEXT;
        self.decoration(conversion.result, mark).is_some()
    }
}

impl Layouts {
    pub(crate) fn matrix(&mut self, shape: MatrixShape) -> Type {
        let scalar = self.intern(Type::Scalar(shape.scalar));
        let element = self.sequence(Shape::Array, scalar, Some(shape.columns));
        let stride = shape.columns * shape.scalar.bytes();
        Type::Sequence { shape: Shape::Cooperative, element, len: Some(shape.rows), stride }
    }
}

impl Plan {
    /// The same plan as one lane sees it: each cooperative matrix is an array of the lane's own
    /// elements, under the same type id. None if the module has no such matrix.
    pub fn for_one_lane(&self, wave_size: u32) -> Option<Self> {
        self.module.matrix_types().next()?;
        let (mut plan, types) = (self.clone(), &self.maps.types);
        for (id, ty) in types.iter() {
            if let (Some(shape), &Type::Sequence { element: row, .. }) = (types.matrix(id), ty)
                && let Type::Sequence { element, stride, .. } = types[row]
            {
                let len = Some(shape.elements().div_ceil(wave_size));
                plan.replace_type(id, Type::Sequence { shape: Shape::Array, element, len, stride });
            }
        }
        Some(plan)
    }

    fn replace_type(&mut self, id: TypeId, ty: Type) {
        self.layouts.types[id] = ty.clone();
        self.maps.types[id] = ty;
    }

    pub fn matrix_access(&self, inst: &Instruction) -> Option<MatrixAccess> {
        MatrixAccess::decode(&self.module, &self.constants, &self.layouts, inst)
    }
}

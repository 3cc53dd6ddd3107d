//! SPIR-V types as [`Type`]s with byte layouts.
//!
//! Decorations give the layout where there are any; other types are packed to their natural
//! alignment. Members and elements keep their positions, so an access chain's indices apply.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass};
use trace_format::{Member, Scalar, Shape, Type, TypeId, Types};

use crate::{Constants, Id, Instruction, Module, SpirvError, scalar_type};

/// The deepest nesting of types.
pub const MAX_TYPE_DEPTH: u32 = 48;
/// The most members that a type has, counting those of nested structs.
const MAX_TYPE_NODES: u64 = 1 << 16;

/// The types of a module.
#[derive(Clone, Debug, Default)]
pub struct Layouts {
    pub(crate) types: Types,
    pointees: Vec<TypeId>,
    facts: Vec<Facts>,
    interned: FxHashMap<Type, TypeId>,
    by_id: crate::IdMap<TypeId>,
}

#[derive(Clone, Copy, Debug)]
struct Facts {
    depth: u32,
    nodes: u64,
    alignment: u32,
}

impl Layouts {
    pub fn new(module: &Module, constants: &Constants) -> Result<Self, SpirvError> {
        let mut layouts = Self::default();
        layouts.intern(Type::Opaque);
        layouts.intern(Type::Scalar(Scalar::Uint(32)));
        let mut pointers = Vec::new();
        for inst in module.globals() {
            if let Some(id) = address_type(inst).filter(|&id| !layouts.by_id.contains(id)) {
                let too_many = |_| SpirvError::Invalid("it has too many pointer types".to_owned());
                let pointee = pointers.len().try_into().map_err(too_many)?;
                let address = layouts.intern(Type::Scalar(Scalar::Address(pointee)));
                layouts.by_id.insert(id, address);
                pointers.push(id);
            }
            let Some(ty) = layouts.translate(module, constants, inst)? else { continue };
            let id = layouts.intern(ty);
            let facts = layouts.facts[id.0 as usize];
            if facts.depth > MAX_TYPE_DEPTH || facts.nodes > MAX_TYPE_NODES {
                return Err(SpirvError::Invalid(format!(
                    "type {} nests deeper than {MAX_TYPE_DEPTH} or has over {MAX_TYPE_NODES} members",
                    inst.result
                )));
            }
            layouts.by_id.insert(inst.result, id);
        }
        layouts.pointees = pointers.into_iter().map(|id| layouts.pointed_to(module, id)).collect();
        Ok(layouts)
    }

    /// For each kind of [`Scalar::Address`], what lies there.
    pub fn pointees(&self) -> &[TypeId] {
        &self.pointees
    }

    /// The type of handles, of pointers other than addresses, and of what is no type.
    pub const OPAQUE: TypeId = TypeId(0);
    pub const UINT: TypeId = TypeId(1);

    pub fn types(&self) -> &Types {
        &self.types
    }

    /// The layout of the SPIR-V type `id`.
    #[inline]
    pub fn of(&self, id: Id) -> TypeId {
        self.by_id.get(id).copied().unwrap_or(Self::OPAQUE)
    }

    pub(crate) fn intern(&mut self, ty: Type) -> TypeId {
        if let Some(&id) = self.interned.get(&ty) {
            return id;
        }
        let mut facts = Facts { depth: 0, nodes: 1, alignment: 1 };
        let mut include = |part: TypeId| {
            let part = self.facts[part.0 as usize];
            facts.depth = facts.depth.max(part.depth + 1);
            facts.nodes += part.nodes;
            facts.alignment = facts.alignment.max(part.alignment);
        };
        match &ty {
            Type::Scalar(scalar) => facts.alignment = scalar.bytes(),
            Type::Sequence { element, .. } => include(*element),
            Type::Struct { members, .. } => members.iter().for_each(|member| include(member.ty)),
            Type::Opaque => {}
        }
        self.facts.push(facts);
        let id = self.types.push(ty.clone());
        self.interned.insert(ty, id);
        id
    }

    /// A packed vector or array.
    pub fn sequence(&mut self, shape: Shape, element: TypeId, len: Option<u32>) -> TypeId {
        self.intern(Type::Sequence { shape, element, len, stride: self.packed_size(element) })
    }

    /// The bytes of the largest scalar in a type.
    pub fn alignment(&self, ty: TypeId) -> u32 {
        self.facts[ty.0 as usize].alignment
    }

    fn packed_size(&self, ty: TypeId) -> u32 {
        self.aligned(self.types.size(ty), ty)
    }

    fn aligned(&self, offset: u64, ty: TypeId) -> u32 {
        let alignment = self.facts[ty.0 as usize].alignment;
        offset.min(1 << 31).next_multiple_of(alignment.into()) as u32
    }

    fn translate(
        &mut self,
        module: &Module,
        constants: &Constants,
        inst: &Instruction,
    ) -> Result<Option<Type>, SpirvError> {
        let element = self.of(inst.id(0));
        let sequence = |shape, len| {
            let stride = module.decoration(inst.result, Decoration::ArrayStride);
            Type::Sequence {
                shape,
                element,
                len,
                stride: stride.unwrap_or(self.packed_size(element)),
            }
        };
        let bad_element =
            || SpirvError::Invalid(format!("type {} has the wrong kind of element", inst.result));
        let bad_length =
            || SpirvError::Invalid(format!("type {} has no usable length", inst.result));
        Ok(Some(match inst.op {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => {
                scalar_type(module, inst.result).map_or(Type::Opaque, Type::Scalar)
            }
            Op::TypeVector | Op::TypeMatrix if !(1..=16).contains(&inst.word(1)) => {
                return Err(bad_length());
            }
            Op::TypeVector if !self.can_hold(Shape::Vector, element) => return Err(bad_element()),
            Op::TypeMatrix if !self.can_hold(Shape::Matrix, element) => return Err(bad_element()),
            Op::TypeVector => sequence(Shape::Vector, Some(inst.word(1))),
            Op::TypeMatrix => sequence(Shape::Matrix, Some(inst.word(1))),
            Op::TypeArray => {
                sequence(Shape::Array, Some(constants.word(inst.id(1)).ok_or_else(bad_length)?))
            }
            Op::TypeRuntimeArray => sequence(Shape::Array, None),
            Op::TypeCooperativeMatrixKHR => crate::matrix_shape(module, constants, inst)
                .map_or(Type::Opaque, |shape| self.matrix(shape)),
            Op::TypeStruct => self.structure(module, inst),
            _ => return Ok(None),
        }))
    }

    /// A vector holds scalars, and a matrix vectors.
    pub(crate) fn can_hold(&self, shape: Shape, element: TypeId) -> bool {
        matches!(
            (shape, &self.types[element]),
            (Shape::Array, _)
                | (Shape::Vector, Type::Scalar(_) | Type::Opaque)
                | (Shape::Matrix, Type::Sequence { shape: Shape::Vector, .. })
        )
    }

    fn structure(&mut self, module: &Module, inst: &Instruction) -> Type {
        let mut end = 0;
        let mut members = Vec::new();
        for (index, id) in (0..).zip(inst.ids_from(0)) {
            let decoration = |which| module.member_decoration(inst.result, index, which);
            let mut ty = self.of(id);
            if let Some(stride) = decoration(Decoration::MatrixStride) {
                ty =
                    self.with_matrix_layout(ty, stride, decoration(Decoration::RowMajor).is_some());
            }
            let offset = decoration(Decoration::Offset).unwrap_or(self.aligned(end, ty));
            end = self.types.size(ty).saturating_add(offset.into());
            let name = module.member_name(inst.result, index).filter(|name| !name.is_empty());
            members.push(Member { name: name.unwrap_or_else(|| format!("_{index}")), ty, offset });
        }
        // slangc makes a copy of a struct for each layout, and adds that to its name.
        let name = module.name(inst.result).unwrap_or_default();
        let own = ["_natural", "_std430", "_std140"].iter().find_map(|end| name.strip_suffix(end));
        let name = own.unwrap_or(&name).trim_start_matches("SLANG_ParameterGroup_").to_owned();
        Type::Struct { name, members }
    }

    /// A matrix's layout is a decoration of the member that holds it, perhaps through arrays.
    fn with_matrix_layout(&mut self, ty: TypeId, matrix_stride: u32, transposed: bool) -> TypeId {
        let Type::Sequence { shape, mut element, len, mut stride } = self.types[ty] else {
            return ty;
        };
        match (shape, &self.types[element]) {
            (Shape::Array, _) => {
                element = self.with_matrix_layout(element, matrix_stride, transposed)
            }
            (Shape::Matrix, &Type::Sequence { shape, element: scalar, len, stride: size })
                if transposed =>
            {
                element = self.intern(Type::Sequence {
                    shape,
                    element: scalar,
                    len,
                    stride: matrix_stride,
                });
                stride = size;
            }
            (Shape::Matrix, _) => stride = matrix_stride,
            (Shape::Vector | Shape::Cooperative, _) => {}
        }
        self.intern(Type::Sequence { shape, element, len, stride })
    }
}

/// The type that an instruction declares, if that is a device address, which is data like any number.
fn address_type(inst: &Instruction) -> Option<Id> {
    let (id, class) = match inst.op {
        Op::TypePointer => (inst.result, inst.word(0)),
        Op::TypeForwardPointer => (inst.id(0), inst.word(1)),
        _ => return None,
    };
    (class == StorageClass::PhysicalStorageBuffer as u32).then_some(id)
}

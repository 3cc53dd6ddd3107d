//! Reading NonSemantic.Shader.DebugInfo.1xx. Whatever is malformed reads as absent.

use trace_format::{Member, Scalar, Shape, Type, TypeId};

use crate::{Constants, ExtSet, Id, Instruction, Layouts, Module};

const TYPE_BASIC: u32 = 2;
const TYPE_QUALIFIER: u32 = 4;
const TYPE_ARRAY: u32 = 5;
const TYPE_VECTOR: u32 = 6;
const TYPEDEF: u32 = 7;
const TYPE_COMPOSITE: u32 = 10;
const TYPE_MEMBER: u32 = 11;
const TYPE_MATRIX: u32 = 108;
pub const GLOBAL_VARIABLE: u32 = 18;
pub const FUNCTION: u32 = 20;
pub const LEXICAL_BLOCK: u32 = 21;
pub const SCOPE: u32 = 23;
pub const NO_SCOPE: u32 = 24;
pub const INLINED_AT: u32 = 25;
pub const LOCAL_VARIABLE: u32 = 26;
pub const DECLARE: u32 = 28;
pub const VALUE: u32 = 29;
pub const SOURCE: u32 = 35;
pub const FUNCTION_DEFINITION: u32 = 101;
pub const SOURCE_CONTINUED: u32 = 102;
pub const LINE: u32 = 103;

/// The most types that one debug type is built from.
const MAX_TYPE_NODES: u32 = 40;

/// One debug instruction. Its operands count from 0, behind the set and the number.
#[derive(Clone, Copy)]
pub struct DebugInst<'m> {
    module: &'m Module,
    inst: &'m Instruction,
    pub kind: u32,
}

impl<'m> DebugInst<'m> {
    pub fn new(module: &'m Module, inst: &'m Instruction) -> Option<Self> {
        match module.extended(inst)? {
            (ExtSet::DebugInfo, kind) => Some(Self { module, inst, kind }),
            _ => None,
        }
    }

    pub fn of(module: &'m Module, id: Id) -> Option<Self> {
        Self::new(module, module.def(id)?)
    }

    pub fn is(self, kind: u32) -> Option<Self> {
        (self.kind == kind).then_some(self)
    }

    pub fn result(self) -> Id {
        self.inst.result
    }

    pub fn id(self, index: usize) -> Id {
        self.inst.id(index + 2)
    }

    pub fn ids_from(self, index: usize) -> impl Iterator<Item = Id> {
        self.inst.ids_from(index + 2)
    }

    pub fn child(self, index: usize) -> Option<Self> {
        Self::of(self.module, self.id(index))
    }

    pub fn text(self, index: usize) -> Option<String> {
        self.module.string(self.id(index))
    }

    /// The scope around a block.
    pub fn enclosing(self) -> Option<Self> {
        self.is(LEXICAL_BLOCK)?.child(3)
    }

    /// The source operand of a function or a block.
    pub fn source(self) -> Id {
        self.id(if self.kind == FUNCTION { 2 } else { 0 })
    }

    /// This debug type as one of ours, for a variable that has no pointer to take a type from.
    pub fn to_type(self, constants: &Constants, layouts: &mut Layouts) -> Option<TypeId> {
        self.translate(constants, layouts, &mut MAX_TYPE_NODES.clone())
    }

    fn translate(
        self,
        constants: &Constants,
        layouts: &mut Layouts,
        budget: &mut u32,
    ) -> Option<TypeId> {
        *budget = budget.checked_sub(1)?;
        let number = |index| constants.word(self.id(index));
        let mut child = |index| self.child(index)?.translate(constants, layouts, budget);
        let (shape, element) = match self.kind {
            TYPE_BASIC => {
                let bits = number(1).filter(|bits| [8, 16, 32, 64].contains(bits))? as u8;
                let scalar = match number(2)? {
                    2 => Scalar::Bool,
                    3 if bits > 8 => Scalar::Float(bits),
                    4 | 5 => Scalar::Int(bits),
                    6 | 7 => Scalar::Uint(bits),
                    _ => return None,
                };
                return Some(layouts.intern(Type::Scalar(scalar)));
            }
            TYPE_QUALIFIER => return child(0),
            TYPEDEF => return child(1),
            TYPE_VECTOR => (Shape::Vector, child(0)?),
            TYPE_MATRIX => (Shape::Matrix, child(0)?),
            TYPE_ARRAY if self.ids_from(1).count() == 1 => (Shape::Array, child(0)?),
            TYPE_COMPOSITE => {
                let mut members = Vec::new();
                let mut offset = 0u32;
                let parts = self.ids_from(9).filter_map(|id| Self::of(self.module, id));
                for part in parts.filter(|part| part.kind == TYPE_MEMBER) {
                    let ty = part.child(1)?.translate(constants, layouts, budget)?;
                    members.push(Member { name: part.text(0)?, ty, offset });
                    offset = offset.checked_add(layouts.types().size(ty).try_into().ok()?)?;
                }
                return Some(layouts.intern(Type::Struct { name: self.text(0)?, members }));
            }
            _ => return None,
        };
        let most = if shape == Shape::Array { 1 << 16 } else { 4 };
        let len = number(1).filter(|len| (1..=most).contains(len))?;
        layouts.can_hold(shape, element).then(|| layouts.sequence(shape, element, Some(len)))
    }
}

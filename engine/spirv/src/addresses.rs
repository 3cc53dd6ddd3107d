//! Device addresses in a module: the instructions that go through one, and the types behind them.

use spirv::{Decoration, Op};
use trace_format::{Scalar, Shape, Type, TypeId};

use crate::{Atomic, Constants, Id, Instruction, Layouts, Module};

/// The most instructions through which an integer is followed back from a pointer.
const MAX_FOLLOWED: usize = 64;

/// An operand that is a pointer through which an instruction reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOperand {
    /// Its position among the operands.
    pub position: usize,
    pub writes: bool,
}

impl Module {
    /// The operands of an instruction that are device addresses, and that it reads or writes through.
    pub fn addressed_operands(&self, inst: &Instruction) -> impl Iterator<Item = MemoryOperand> {
        let writes: &[bool] = match inst.op {
            Op::Load | Op::AtomicLoad | Op::CooperativeMatrixLoadKHR => &[false],
            Op::Store | Op::CooperativeMatrixStoreKHR => &[true],
            Op::CopyMemory => &[true, false],
            _ if Atomic::decode(inst).is_some() => &[true],
            _ => &[],
        };
        let operands =
            (0..).zip(writes).map(|(position, &writes)| MemoryOperand { position, writes });
        operands.filter(|operand| self.is_address(self.type_of(inst.id(operand.position))))
    }

    /// Each use of a device address to reach memory.
    pub fn addressed_accesses(&self) -> impl Iterator<Item = (&Instruction, MemoryOperand)> {
        let code = self.instructions()[self.globals().len()..].iter();
        code.flat_map(|inst| self.addressed_operands(inst).map(move |operand| (inst, operand)))
    }
}

impl Layouts {
    /// What lies where a pointer of this type points, up to the end of its buffer: an array of its
    /// pointee, unless that ends in an array without a length itself.
    pub(crate) fn pointed_to(&mut self, module: &Module, pointer: Id) -> TypeId {
        let element = self.of(module.pointee(pointer).map_or(Id::NONE, |(_, pointee)| pointee));
        let mut last = element;
        while let Type::Struct { members, .. } = &self.types()[last]
            && let Some(member) = members.last()
        {
            last = member.ty;
        }
        let stride = module.decoration(pointer, Decoration::ArrayStride);
        match (&self.types()[last], stride) {
            (Type::Sequence { len: None, .. }, _) => element,
            (_, None) => self.sequence(Shape::Array, element, None),
            (_, Some(stride)) => {
                self.intern(Type::Sequence { shape: Shape::Array, element, len: None, stride })
            }
        }
    }

    /// The scalar that every access by address moves, else `uint`. It stands for the contents of a
    /// buffer of which nothing else is known.
    pub fn addressed_scalar(&self, module: &Module) -> Scalar {
        let mut scalars = module.addressed_accesses().map(|(inst, operand)| {
            let (_, pointee) = module.pointee(module.type_of(inst.id(operand.position)))?;
            self.types().path_at(self.of(pointee), 0).map(|(_, scalar)| scalar)
        });
        let first = scalars.next().flatten();
        first.filter(|_| scalars.all(|other| other == first)).unwrap_or(Scalar::Uint(32))
    }

    /// The type of a variable, with a pointer in place of each integer of 64 bits that the code turns
    /// into one. `ty` is the variable's type, or that of one descriptor.
    pub fn with_integer_addresses(
        &mut self,
        module: &Module,
        constants: &Constants,
        variable: Id,
        mut ty: TypeId,
    ) -> TypeId {
        if self.pointees().is_empty() {
            return ty;
        }
        for (pointer, address) in self.integer_addresses(module) {
            let (root, indices) = module.pointer_links(pointer);
            let indices = indices.into_iter().skip(module.is_descriptor_array(root).into());
            let steps: Vec<Option<u32>> = indices.map(|index| constants.word(index)).collect();
            if root == variable {
                ty = self.retyped(ty, &steps, address).unwrap_or(ty);
            }
        }
        ty
    }

    fn retyped(&mut self, ty: TypeId, steps: &[Option<u32>], address: Scalar) -> Option<TypeId> {
        let mut new = self.types()[ty].clone();
        match (&mut new, steps) {
            (Type::Scalar(scalar @ (Scalar::Uint(64) | Scalar::Int(64))), []) => *scalar = address,
            // One fixed element of a buffer of numbers says nothing of the others.
            (Type::Sequence { len: None, .. }, [Some(_)]) => return None,
            (Type::Sequence { shape: Shape::Array, element, .. }, [_, rest @ ..]) => {
                *element = self.retyped(*element, rest, address)?;
            }
            (Type::Struct { members, .. }, [index, rest @ ..]) => {
                let member = members.get_mut((*index)? as usize)?;
                member.ty = self.retyped(member.ty, rest, address)?;
            }
            _ => return None,
        }
        Some(self.intern(new))
    }

    /// The integers in buffers and push blocks that the code turns into pointers: for each, a
    /// pointer to it, and the type of the pointer that it becomes.
    fn integer_addresses(&self, module: &Module) -> Vec<(Id, Scalar)> {
        let mut stored = rustc_hash::FxHashMap::<Id, Vec<Id>>::default();
        for inst in module.instructions().iter().filter(|inst| inst.op == Op::Store) {
            stored.entry(inst.id(0)).or_default().push(inst.id(1));
        }
        let mut found = Vec::new();
        for inst in module.instructions() {
            let (Op::ConvertUToPtr | Op::Bitcast, &Type::Scalar(pointer @ Scalar::Address(_))) =
                (inst.op, &self.types()[self.of(inst.ty)])
            else {
                continue;
            };
            let (mut pending, mut budget) = (vec![inst.id(0)], 0..MAX_FOLLOWED);
            while let Some((id, _)) = pending.pop().zip(budget.next()) {
                let Some(def) = module.def(id).filter(|def| !module.is_address(def.ty)) else {
                    continue;
                };
                match def.op {
                    Op::Load if module.is_shared(def.id(0)) => found.push((def.id(0), pointer)),
                    Op::Load => pending.extend(stored.get(&def.id(0)).into_iter().flatten()),
                    // The address is the first term, as in `base + 4 * i`.
                    Op::IAdd | Op::ISub | Op::Bitcast | Op::CopyObject => pending.push(def.id(0)),
                    _ => {}
                }
            }
        }
        found
    }
}

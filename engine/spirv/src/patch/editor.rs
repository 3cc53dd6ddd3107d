//! Writes a changed copy of a module, one instruction at a time.

use rustc_hash::FxHashMap;
use spirv::Op;
use trace_format::Scalar;

use crate::{Id, Instruction, Module, SpirvError, scalar_type};

pub(super) struct Editor<'m> {
    pub module: &'m Module,
    bound: u32,
    out: Vec<Instruction>,
    /// The new types and constants, which go after the module's own.
    globals: Vec<Instruction>,
    declared: FxHashMap<(Op, Id, Vec<u32>), Id>,
}

impl<'m> Editor<'m> {
    /// The module, with each instruction replaced by what `change` writes for it.
    pub fn rewrite(
        module: &'m Module,
        mut change: impl FnMut(&mut Self, &'m Instruction),
    ) -> Result<Module, SpirvError> {
        // These may be declared only once.
        let unique = module.globals().iter().filter(|inst| {
            matches!(inst.op, Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector)
        });
        let declared = unique.map(|ty| ((ty.op, ty.ty, ty.operands.clone()), ty.result)).collect();
        let (out, globals) = (Vec::new(), Vec::new());
        let mut editor = Self { module, bound: module.bound, out, globals, declared };
        for inst in module.instructions() {
            change(&mut editor, inst);
        }
        let Self { bound, mut out, globals, .. } = editor;
        let code = out.iter().position(|inst| inst.op == Op::Function).unwrap_or(out.len());
        out.splice(code..code, globals);
        Module::assemble(module.version, module.generator, bound, out)
    }

    pub fn fresh(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    pub fn push(&mut self, inst: Instruction) {
        self.out.push(inst);
    }

    pub fn keep(&mut self, inst: &Instruction) {
        self.push(inst.clone());
    }

    /// Keeps an instruction, with another word as one of its operands.
    pub fn keep_with(&mut self, inst: &Instruction, index: usize, word: u32) {
        let mut inst = inst.clone();
        if let Some(operand) = inst.operands.get_mut(index) {
            *operand = word;
        }
        self.push(inst);
    }

    /// Gives the result of `inst` by another operation.
    pub fn replace(&mut self, inst: &Instruction, op: Op, operands: &[u32]) {
        self.push(Instruction::new(op, inst.ty, inst.result, operands.to_vec()));
    }

    /// A new instruction with a result.
    pub fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.fresh();
        self.push(Instruction::new(op, ty, id, operands.to_vec()));
        id
    }

    /// A new instruction without a result.
    pub fn effect(&mut self, op: Op, operands: &[u32]) {
        self.push(Instruction::new(op, Id::NONE, Id::NONE, operands.to_vec()));
    }

    /// A type or a constant for use in functions, which is declared on its first use.
    pub fn declare(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = (op, ty, operands.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.fresh();
        self.globals.push(Instruction::new(op, ty, id, operands.to_vec()));
        self.declared.insert(key, id);
        id
    }

    /// A constant of one of the module's integer types, or of a vector with it in each component.
    pub fn integer(&mut self, ty: Id, value: u32) -> Id {
        match self.module.def(ty).filter(|def| def.op == Op::TypeVector) {
            Some(vector) => {
                let part = self.integer(vector.id(0), value);
                self.declare(Op::ConstantComposite, ty, &vec![part.0; vector.word(1) as usize])
            }
            None => {
                let is_wide = scalar_type(self.module, ty).is_some_and(|it| it.bits() == 64);
                self.declare(Op::Constant, ty, &[value, 0][..1 + usize::from(is_wide)])
            }
        }
    }
}

/// A scalar type, or the components of a vector type.
pub(super) fn component(module: &Module, ty: Id) -> Option<Scalar> {
    let vector = module.def(ty).filter(|def| def.op == Op::TypeVector);
    scalar_type(module, vector.map_or(ty, |vector| vector.id(0)))
}

//! Writes the new instructions, and declares what they need.

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op, StorageClass};

use super::burst::OpenBurst;
use super::{Burst, Instrumenting};
use crate::{Id, Instruction, Module, Plan};

pub(super) struct Writer<'a> {
    pub plan: &'a Plan,
    pub module: &'a Module,
    pub settings: Instrumenting<'a>,
    pub bound: u32,
    pub capabilities: Vec<Capability>,
    pub decorations: Vec<Instruction>,
    /// What goes behind the module's own globals.
    pub globals: Vec<Instruction>,
    /// All the functions.
    pub code: Vec<Instruction>,
    /// The variables that the entry point has to list.
    pub interface: Vec<Id>,
    pub bursts: Vec<Burst>,
    pub open: Option<OpenBurst>,
    pub matrices: Option<super::MatrixTables>,
    pub uint: Id,
    pub bool: Id,
    pub log: LogVariables,
    /// In a fragment shader, the variables that hold the last three words of a lane's summary.
    pub pixel: Option<[Id; 3]>,
    /// For each parameter that points into shared memory, the variables that say where.
    pub handed: FxHashMap<Id, [Id; 3]>,
    declared: FxHashMap<(Op, Id, Vec<u32>), Id>,
}

/// The log buffer, and a thread's place in it.
#[derive(Clone, Copy, Default)]
pub(super) struct LogVariables {
    pub buffer: Id,
    /// The cells that the thread's events need so far, whether or not they fit.
    pub count: Id,
    /// Its first cell.
    pub start: Id,
    pub capacity: Id,
    pub width: Id,
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan, settings: Instrumenting<'a>, binding: u32) -> Self {
        let module = &plan.module;
        // These may be declared only once.
        let is_unique = |inst: &&Instruction| {
            use Op::{TypeBool, TypeFloat, TypeFunction, TypeInt, TypeVector, TypeVoid};
            matches!(inst.op, TypeVoid | TypeBool | TypeInt | TypeFloat | TypeVector | TypeFunction)
        };
        let types = module.globals().iter().filter(is_unique);
        let mut writer = Self {
            plan,
            module,
            settings,
            bound: module.bound,
            capabilities: vec![Capability::GroupNonUniform, Capability::GroupNonUniformBallot],
            decorations: Vec::new(),
            globals: Vec::new(),
            code: Vec::new(),
            interface: Vec::new(),
            bursts: Vec::new(),
            open: None,
            matrices: None,
            uint: Id::NONE,
            bool: Id::NONE,
            log: LogVariables::default(),
            pixel: None,
            handed: FxHashMap::default(),
            declared: types.map(|ty| ((ty.op, ty.ty, ty.operands.clone()), ty.result)).collect(),
        };
        writer.uint = writer.declare(Op::TypeInt, Id::NONE, &[32, 0]);
        writer.bool = writer.declare(Op::TypeBool, Id::NONE, &[]);
        let buffer = writer.log_buffer(binding);
        let [count, start, capacity, width] = std::array::from_fn(|_| writer.private());
        writer.log = LogVariables { buffer, count, start, capacity, width };
        writer
    }

    fn log_buffer(&mut self, binding: u32) -> Id {
        let cell = self.vector(self.uint, 4);
        self.storage_buffer(cell, 16, binding)
    }

    /// A buffer of set 0 that is one array.
    pub fn storage_buffer(&mut self, cell: Id, stride: u32, binding: u32) -> Id {
        let cells = self.global(Op::TypeRuntimeArray, Id::NONE, &[cell.0]);
        let block = self.global(Op::TypeStruct, Id::NONE, &[cells.0]);
        let buffer = self.variable(StorageClass::StorageBuffer, block);
        self.decorate(cells, Decoration::ArrayStride, &[stride]);
        self.decorate(block, Decoration::Block, &[]);
        self.decorate(buffer, Decoration::DescriptorSet, &[0]);
        self.decorate(buffer, Decoration::Binding, &[binding]);
        let offset = vec![block.0, 0, Decoration::Offset as u32, 0];
        self.decorations.push(Instruction::new(Op::MemberDecorate, Id::NONE, Id::NONE, offset));
        buffer
    }

    pub fn fresh(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    fn global(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.fresh();
        self.globals.push(Instruction::new(op, ty, id, operands.to_vec()));
        id
    }

    /// A type or a constant, which is declared on its first use.
    pub fn declare(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = (op, ty, operands.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.global(op, ty, operands);
        self.declared.insert(key, id);
        id
    }

    pub fn vector(&mut self, scalar: Id, len: u32) -> Id {
        self.declare(Op::TypeVector, Id::NONE, &[scalar.0, len])
    }

    pub fn constant(&mut self, word: u32) -> Id {
        self.declare(Op::Constant, self.uint, &[word])
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        let operands = [&[id.0, decoration as u32], operands].concat();
        self.decorations.push(Instruction::new(Op::Decorate, Id::NONE, Id::NONE, operands));
    }

    pub fn variable(&mut self, class: StorageClass, ty: Id) -> Id {
        let pointer = self.declare(Op::TypePointer, Id::NONE, &[class as u32, ty.0]);
        let id = self.global(Op::Variable, pointer, &[class as u32]);
        // Before version 1.4, an entry point lists only its inputs and outputs.
        if class == StorageClass::Input || self.module.version >= 0x1_04_00 {
            self.interface.push(id);
        }
        id
    }

    /// A word that each thread has for itself.
    pub fn private(&mut self) -> Id {
        self.variable(StorageClass::Private, self.uint)
    }

    /// An instruction with a result, whose operands may be literals.
    pub fn raw(&mut self, op: Op, ty: Id, operands: Vec<u32>) -> Id {
        let id = self.fresh();
        self.code.push(Instruction::new(op, ty, id, operands));
        id
    }

    pub fn value(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.raw(op, ty, operands.iter().map(|id| id.0).collect())
    }

    /// An instruction whose result is a word.
    pub fn word(&mut self, op: Op, operands: &[Id]) -> Id {
        self.value(op, self.uint, operands)
    }

    /// An instruction whose result is a truth value.
    pub fn test(&mut self, op: Op, operands: &[Id]) -> Id {
        self.value(op, self.bool, operands)
    }

    /// An instruction without a result.
    pub fn effect(&mut self, op: Op, operands: &[Id]) {
        let operands = operands.iter().map(|id| id.0).collect();
        self.code.push(Instruction::new(op, Id::NONE, Id::NONE, operands));
    }

    /// One word of a vector of words.
    pub fn component(&mut self, vector: Id, index: u32) -> Id {
        self.raw(Op::CompositeExtract, self.uint, vec![vector.0, index])
    }

    pub fn min(&mut self, a: Id, b: Id) -> Id {
        let is_less = self.test(Op::ULessThan, &[a, b]);
        self.word(Op::Select, &[is_less, a, b])
    }

    /// `a * b + c`.
    pub fn multiply_add(&mut self, a: Id, b: Id, c: Id) -> Id {
        let product = self.word(Op::IMul, &[a, b]);
        self.word(Op::IAdd, &[product, c])
    }

    /// A pointer to a cell of the log buffer.
    pub fn cell(&mut self, index: Id) -> Id {
        let (cell, zero) = (self.vector(self.uint, 4), self.constant(0));
        let class = StorageClass::StorageBuffer as u32;
        let pointer = self.declare(Op::TypePointer, Id::NONE, &[class, cell.0]);
        self.value(Op::AccessChain, pointer, &[self.log.buffer, zero, index])
    }

    /// Stores up to four words to a cell of the log buffer.
    pub fn store_cell(&mut self, index: Id, words: &[Id]) {
        let (cell, zero) = (self.vector(self.uint, 4), self.constant(0));
        let words: [Id; 4] = std::array::from_fn(|at| words.get(at).copied().unwrap_or(zero));
        let (pointer, value) = (self.cell(index), self.value(Op::CompositeConstruct, cell, &words));
        self.effect(Op::Store, &[pointer, value]);
    }
}

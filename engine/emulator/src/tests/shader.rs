//! A small assembler for compute shaders over two buffers of words: `input` and `output`.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, Op, StorageClass};
use trace_format::{
    Binding, Buffer, BufferId, BufferView, Code, Dispatch, Execution, Group, Record, RunOptions,
    Scalar,
};
use wavedbg_progress::Progress;
use wavedbg_spirv::{Id, Instruction, Module, Plan, string_words};

use crate::lanes::Isa;
use crate::prepared::Programs;
use crate::{Control, ProgramKey};

pub const UINT: Scalar = Scalar::Uint(32);
const MAIN: u32 = 1;

#[derive(Default)]
pub struct Shader {
    threads: u32,
    bound: u32,
    annotations: Vec<Instruction>,
    globals: Vec<Instruction>,
    known: FxHashMap<(Op, u32, Vec<u32>), u32>,
    finished: Vec<Instruction>,
    code: Vec<Instruction>,
    /// The scalars of the arrays that do not hold words.
    elements: FxHashMap<u32, Scalar>,
    pub input: u32,
    pub output: u32,
    /// The global index of the thread.
    pub thread: u32,
}

/// What a run left.
pub struct Ran {
    /// The words of `output`; none where one is undefined.
    pub output: Vec<Option<u32>>,
    pub execution: Execution,
}

impl Ran {
    pub fn codes(&self) -> Vec<Code> {
        self.execution.findings.iter().map(|finding| finding.code).collect()
    }
}

impl Shader {
    pub fn new(threads: u32) -> Self {
        let mut shader = Self { threads, bound: MAIN + 1, ..Self::default() };
        let uint = shader.ty(UINT);
        let words = shader.global(Op::TypeRuntimeArray, 0, &[uint]);
        let block = shader.global(Op::TypeStruct, 0, &[words]);
        [shader.input, shader.output] = [0, 1].map(|binding| {
            let variable = shader.variable(StorageClass::StorageBuffer, block);
            shader.decorate(variable, Decoration::Binding, binding);
            variable
        });
        shader.begin_function(MAIN);
        shader
    }

    pub fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    pub fn ty(&mut self, scalar: Scalar) -> u32 {
        match scalar {
            Scalar::Minifloat(_) | Scalar::Address(_) => {
                unreachable!("no test module declares one")
            }
            Scalar::Bool => self.global(Op::TypeBool, 0, &[]),
            Scalar::Int(bits) => self.global(Op::TypeInt, 0, &[bits.into(), 1]),
            Scalar::Uint(bits) => self.global(Op::TypeInt, 0, &[bits.into(), 0]),
            Scalar::Float(bits) => self.global(Op::TypeFloat, 0, &[bits.into()]),
        }
    }

    pub fn words(&mut self, count: u32) -> u32 {
        let uint = self.ty(UINT);
        self.global(Op::TypeVector, 0, &[uint, count])
    }

    pub fn uint(&mut self, value: u32) -> u32 {
        let uint = self.ty(UINT);
        self.global(Op::Constant, uint, &[value])
    }

    /// An array of words in groupshared memory, or of each thread's own.
    pub fn array(&mut self, class: StorageClass, len: u32) -> u32 {
        self.array_of(class, UINT, len)
    }

    pub fn array_of(&mut self, class: StorageClass, scalar: Scalar, len: u32) -> u32 {
        let operands = [self.ty(scalar), self.uint(len)];
        let array = self.global(Op::TypeArray, 0, &operands);
        let variable = self.variable(class, array);
        self.elements.insert(variable, scalar);
        variable
    }

    /// The buffer `output`, as other scalars.
    pub fn view_of_output(&mut self, scalar: Scalar) -> u32 {
        let element = self.ty(scalar);
        let array = self.global(Op::TypeRuntimeArray, 0, &[element]);
        let block = self.global(Op::TypeStruct, 0, &[array]);
        let variable = self.variable(StorageClass::StorageBuffer, block);
        self.decorate(variable, Decoration::Binding, 1);
        self.elements.insert(variable, scalar);
        variable
    }

    fn element(&self, array: u32) -> Scalar {
        self.elements.get(&array).copied().unwrap_or(UINT)
    }

    pub fn emit(&mut self, op: Op, operands: &[u32]) {
        self.code.push(Instruction::new(op, Id::NONE, Id::NONE, operands.to_vec()));
    }

    pub fn typed(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let result = self.id();
        self.code.push(Instruction::new(op, Id(ty), Id(result), operands.to_vec()));
        result
    }

    pub fn op(&mut self, op: Op, scalar: Scalar, operands: &[u32]) -> u32 {
        let ty = self.ty(scalar);
        self.typed(op, ty, operands)
    }

    /// An operation on a word and a constant.
    pub fn with(&mut self, op: Op, value: u32, constant: u32) -> u32 {
        let is_test = matches!(op, Op::IEqual | Op::INotEqual | Op::ULessThan);
        let constant = self.uint(constant);
        self.op(op, if is_test { Scalar::Bool } else { UINT }, &[value, constant])
    }

    /// A subgroup instruction; its scope is added.
    pub fn wave(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let scope = self.uint(3);
        self.typed(op, ty, &[&[scope], operands].concat())
    }

    pub fn label(&mut self, id: u32) {
        self.code.push(Instruction::new(Op::Label, Id::NONE, Id(id), Vec::new()));
    }

    pub fn when(&mut self, condition: u32, body: impl FnOnce(&mut Self)) {
        let (inside, merge) = (self.id(), self.id());
        self.emit(Op::SelectionMerge, &[merge, 0]);
        self.emit(Op::BranchConditional, &[condition, inside, merge]);
        self.label(inside);
        body(self);
        self.emit(Op::Branch, &[merge]);
        self.label(merge);
    }

    /// Repeats `body`, which gets the merge block and the continue target, while `again` gives true.
    pub fn repeat(
        &mut self,
        body: impl FnOnce(&mut Self, [u32; 2]),
        again: impl FnOnce(&mut Self) -> u32,
    ) {
        let [header, inside, next, merge] = [(); 4].map(|()| self.id());
        self.emit(Op::Branch, &[header]);
        self.label(header);
        self.emit(Op::LoopMerge, &[merge, next, 0]);
        self.emit(Op::Branch, &[inside]);
        self.label(inside);
        body(self, [merge, next]);
        self.emit(Op::Branch, &[next]);
        self.label(next);
        let condition = again(self);
        self.emit(Op::BranchConditional, &[condition, header, merge]);
        self.label(merge);
    }

    /// Calls a new function with this body.
    pub fn call(&mut self, body: impl FnOnce(&mut Self)) {
        let (caller, thread, id) = (std::mem::take(&mut self.code), self.thread, self.id());
        self.begin_function(id);
        body(self);
        self.end_function();
        (self.code, self.thread) = (caller, thread);
        let void = self.global(Op::TypeVoid, 0, &[]);
        self.typed(Op::FunctionCall, void, &[id]);
    }

    /// A workgroup barrier with these memory semantics.
    pub fn barrier(&mut self, semantics: u32) {
        let operands = [2, 2, semantics].map(|value| self.uint(value));
        self.emit(Op::ControlBarrier, &operands);
    }

    /// Makes a value matter, by letting it decide a call.
    pub fn use_value(&mut self, value: u32) {
        let is_rare = self.with(Op::IEqual, value, 123_456);
        self.when(is_rare, |s| s.call(|_| {}));
    }

    pub fn make_output_coherent(&mut self) {
        let operands = vec![self.output, Decoration::Coherent as u32];
        self.annotations.push(Instruction::new(Op::Decorate, Id::NONE, Id::NONE, operands));
    }

    pub fn fence(&mut self) {
        let operands = [1, 0x148].map(|value| self.uint(value));
        self.emit(Op::MemoryBarrier, &operands);
    }

    pub fn pointer(&mut self, array: u32, index: u32) -> u32 {
        let variable =
            self.globals.iter().find(|inst| inst.result.0 == array).expect("it is a variable");
        let (class, element) = (variable.word(0), self.ty(self.element(array)));
        let ty = self.global(Op::TypePointer, 0, &[class, element]);
        let member = (class == StorageClass::StorageBuffer as u32).then(|| self.uint(0));
        self.typed(Op::AccessChain, ty, &[&[array], member.as_slice(), &[index]].concat())
    }

    pub fn load(&mut self, array: u32, index: u32) -> u32 {
        let pointer = self.pointer(array, index);
        self.op(Op::Load, self.element(array), &[pointer])
    }

    pub fn store(&mut self, array: u32, index: u32, value: u32) {
        let pointer = self.pointer(array, index);
        self.emit(Op::Store, &[pointer, value]);
    }

    pub fn atomic(&mut self, op: Op, array: u32, index: u32, value: u32) -> u32 {
        let operands = [self.pointer(array, index), self.uint(1), self.uint(0), value];
        self.op(op, UINT, &operands)
    }

    /// The index of one of the `count` words that each thread has in a buffer.
    pub fn own(&mut self, word: u32, count: u32) -> u32 {
        let first = self.with(Op::IMul, self.thread, count);
        self.with(Op::IAdd, first, word)
    }

    /// A scalar of any type from the bits of two words.
    pub fn scalar_from_words(&mut self, scalar: Scalar, words: [u32; 2]) -> u32 {
        let (pair, bits) = (self.words(2), scalar.bits() as u8);
        let bits = match bits {
            _ if scalar == Scalar::Bool => return self.with(Op::INotEqual, words[0], 0),
            64 => self.typed(Op::CompositeConstruct, pair, &words),
            32 => words[0],
            _ => self.op(Op::UConvert, Scalar::Uint(bits), &words[..1]),
        };
        self.op(Op::Bitcast, scalar, &[bits])
    }

    pub fn scalar_to_words(&mut self, scalar: Scalar, value: u32) -> [u32; 2] {
        let (zero, one, pair) = (self.uint(0), self.uint(1), self.words(2));
        match scalar.bits() as u8 {
            _ if scalar == Scalar::Bool => [self.op(Op::Select, UINT, &[value, one, zero]), zero],
            64 => {
                let both = self.typed(Op::Bitcast, pair, &[value]);
                [0, 1].map(|half| self.op(Op::CompositeExtract, UINT, &[both, half]))
            }
            bits => {
                let unsigned = self.op(Op::Bitcast, Scalar::Uint(bits), &[value]);
                [if bits == 32 { unsigned } else { self.op(Op::UConvert, UINT, &[unsigned]) }, zero]
            }
        }
    }

    pub fn finish(mut self, groups: u32, input: &[u32], output_words: usize) -> Dispatch {
        self.end_function();
        let plain = |op, operands: Vec<u32>| Instruction::new(op, Id::NONE, Id::NONE, operands);
        let head = vec![
            plain(Op::EntryPoint, [vec![5, MAIN], string_words("main")].concat()),
            plain(Op::ExecutionMode, vec![MAIN, 17, self.threads, 1, 1]),
        ];
        let instructions = [head, self.annotations, self.globals, self.finished].concat();
        let module = Module::assemble(0x0001_0500, 0, self.bound, instructions)
            .expect("the module is whole");
        let buffer = |name: &str, words: usize, contents: &[u32]| Buffer {
            name: name.to_owned(),
            size: 4 * words as u64,
            contents: Some(Arc::new(contents.iter().flat_map(|word| word.to_le_bytes()).collect())),
            writable: name == "output",
            ..Buffer::default()
        };
        Dispatch {
            module: Arc::new(module.to_words()),
            entry: "main".to_owned(),
            groups: [groups, 1, 1],
            buffers: [buffer("input", input.len(), input), buffer("output", output_words, &[])]
                .into_iter()
                .collect(),
            bindings: [0, 1]
                .map(|binding| Binding {
                    set: 0,
                    binding,
                    views: vec![BufferView::whole(BufferId(binding))],
                    samplers: Vec::new(),
                })
                .to_vec(),
            ..Dispatch::default()
        }
    }

    fn global(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let key = (op, ty, operands.to_vec());
        if let Some(&id) = self.known.get(&key).filter(|_| op != Op::Variable) {
            return id;
        }
        let id = self.id();
        self.globals.push(Instruction::new(op, Id(ty), Id(id), operands.to_vec()));
        self.known.insert(key, id);
        id
    }

    fn variable(&mut self, class: StorageClass, pointee: u32) -> u32 {
        let ty = self.global(Op::TypePointer, 0, &[class as u32, pointee]);
        self.global(Op::Variable, ty, &[class as u32])
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, value: u32) {
        self.annotations.push(Instruction::new(
            Op::Decorate,
            Id::NONE,
            Id::NONE,
            vec![id, decoration as u32, value],
        ));
    }

    fn begin_function(&mut self, id: u32) {
        let void = self.global(Op::TypeVoid, 0, &[]);
        let ty = self.global(Op::TypeFunction, 0, &[void]);
        self.code.push(Instruction::new(Op::Function, Id(void), Id(id), vec![0, ty]));
        let entry = self.id();
        self.label(entry);
        self.thread = self.built_in(BuiltIn::GlobalInvocationId);
    }

    /// The first of the three words of a built-in.
    pub fn built_in(&mut self, which: BuiltIn) -> u32 {
        let triple = self.words(3);
        let variable = self.variable(StorageClass::Input, triple);
        self.decorate(variable, Decoration::BuiltIn, which as u32);
        let all = self.typed(Op::Load, triple, &[variable]);
        self.op(Op::CompositeExtract, UINT, &[all, 0])
    }

    fn end_function(&mut self) {
        self.emit(Op::Return, &[]);
        self.emit(Op::FunctionEnd, &[]);
        self.finished.append(&mut self.code);
    }
}

pub fn at_size(wave_size: u32) -> RunOptions {
    RunOptions { wave_size, record: Record::Groups(Vec::new()), ..RunOptions::default() }
}

/// Runs a dispatch, and holds every way to run it to the same result: each set of vector
/// instructions, bundles, several CPU threads, a second dispatch of the same program, and the checks off
/// with and without the first workgroup recorded.
#[track_caller]
pub fn run(dispatch: &Dispatch, options: &RunOptions) -> Ran {
    let plan = Plan::new(dispatch).expect("the module is valid");
    let progress = Progress::default();
    let once = |options, isa, threads, watch| {
        let control = Control { threads, progress: &progress, watch };
        let programs = Programs::new(dispatch, &ProgramKey::new(dispatch, options), &plan, isa);
        let programs = programs.expect("it is lowered");
        let run =
            || programs.run(dispatch, &plan, options, control).expect("it can start").execution;
        let first = run();
        assert!(threads > 1 || watch.is_some() || run() == first, "the second dispatch differs");
        first
    };
    let levels = Isa::available();
    // While a byte is watched, the workgroups run one by one.
    let execution = once(options, levels[0], 1, Some((BufferId(1), 0)));
    let best = levels[levels.len() - 1];
    for (isa, threads) in levels.iter().map(|&isa| (isa, 3)).chain([(best, 1)]) {
        assert!(
            once(options, isa, threads, None) == execution,
            "the run differs with {isa:?} and {threads} threads"
        );
    }
    let unchecked = [vec![], vec![Group::FIRST]].map(|groups| RunOptions {
        checks: false,
        record: Record::Groups(groups),
        ..options.clone()
    });
    for options in &unchecked {
        let outputs = once(options, best, 1, None).outputs;
        assert!(outputs == execution.outputs, "the outputs differ with {options:?}");
    }
    let output = execution.outputs[BufferId(1)].as_ref().expect("the output is writable");
    let words = (0..).step_by(4).zip(output.contents.as_ref().expect("it has bytes").as_chunks().0);
    let output = words
        .map(|(at, &bytes)| (!output.is_undefined(at..at + 4)).then(|| u32::from_le_bytes(bytes)))
        .collect();
    Ran { output, execution }
}

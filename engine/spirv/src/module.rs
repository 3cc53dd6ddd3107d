//! A SPIR-V module as a list of instructions, with look-ups by id.
//!
//! Parsing checks the framing only, so unknown instructions survive and a module round-trips word
//! for word. No accessor panics: an operand that is missing reads as 0, which is no valid id.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use crate::{IdMap, SpirvError};

/// The largest id bound, as in the specification's universal limits.
pub const MAX_BOUND: u32 = 4_194_303;

/// A result id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

impl Id {
    /// What stands for a missing id.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: u16,
    /// The opcode by name; `Nop` if we do not know it.
    pub op: Op,
    pub ty: Id,
    pub result: Id,
    /// The words behind the result type and the result.
    pub operands: Vec<u32>,
}

impl Instruction {
    /// Whether it works across the lanes of a wave.
    pub fn is_subgroup_operation(&self) -> bool {
        let core = Op::GroupNonUniformElect as u16..=Op::GroupNonUniformQuadSwap as u16;
        let later = [
            Op::GroupNonUniformRotateKHR,
            Op::GroupNonUniformQuadAllKHR,
            Op::GroupNonUniformQuadAnyKHR,
            Op::GroupNonUniformPartitionEXT,
        ];
        core.contains(&self.opcode) || later.contains(&self.op)
    }

    pub fn new(op: Op, ty: Id, result: Id, operands: Vec<u32>) -> Self {
        Self { opcode: op as u16, op, ty, result, operands }
    }

    #[inline]
    pub fn word(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    #[inline]
    pub fn id(&self, index: usize) -> Id {
        Id(self.word(index))
    }

    /// The operands from `index` on.
    pub fn words_from(&self, index: usize) -> &[u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The operands from `index` on, as ids.
    pub fn ids_from(&self, index: usize) -> impl Iterator<Item = Id> + Clone {
        self.words_from(index).iter().map(|&word| Id(word))
    }

    /// The literal string at `index`, and the index of the operand behind it.
    pub fn string(&self, index: usize) -> (String, usize) {
        let bytes = self.words_from(index).iter().flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into_owned(), index + bytes.len() / 4 + 1)
    }

    /// The opcode as the specification spells it.
    pub fn name(&self) -> String {
        match Op::from_u32(self.opcode.into()) {
            Some(op) => format!("Op{op:?}"),
            None => format!("opcode {}", self.opcode),
        }
    }
}

/// The words of a literal string.
pub fn string_words(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// A function, as positions in [`Module::instructions`].
#[derive(Clone, Debug)]
pub struct Function {
    pub id: Id,
    pub parameters: Vec<Id>,
    /// Each from its label to its terminator, in the module's order.
    pub blocks: Vec<Range<usize>>,
    /// From `OpFunction` to `OpFunctionEnd`.
    pub range: Range<usize>,
}

/// The extended instruction sets that we tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtSet {
    Glsl,
    DebugInfo,
    Printf,
    /// Any other set that may be ignored.
    NonSemantic,
    Unknown,
}

/// A parsed module.
#[derive(Clone, Debug)]
pub struct Module {
    pub version: u32,
    pub generator: u32,
    pub bound: u32,
    instructions: Vec<Instruction>,
    functions: Vec<Function>,
    definitions: IdMap<u32>,
    /// For each target, the instructions that name or decorate it.
    annotations: IdMap<Vec<usize>>,
    sets: IdMap<ExtSet>,
}

impl Module {
    /// Parses the bytes of a `.spv` file, in either byte order.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SpirvError> {
        let (words, rest) = bytes.as_chunks::<4>();
        let swapped = words.first() == Some(&spirv::MAGIC_NUMBER.to_be_bytes());
        let read = if swapped { u32::from_be_bytes } else { u32::from_le_bytes };
        let module = Self::parse(&words.iter().map(|&word| read(word)).collect::<Vec<_>>())?;
        if rest.is_empty() { Ok(module) } else { Err(SpirvError::Truncated { word: words.len() }) }
    }

    pub fn parse(words: &[u32]) -> Result<Self, SpirvError> {
        let &[spirv::MAGIC_NUMBER, version, generator, bound, _, ref body @ ..] = words else {
            return Err(SpirvError::NotSpirv);
        };
        let mut rest = body;
        let mut instructions = Vec::new();
        while let Some(&first) = rest.first() {
            let cut = SpirvError::Truncated { word: words.len() - rest.len() };
            let whole = rest.split_off(..(first >> 16) as usize).filter(|whole| !whole.is_empty());
            instructions.push(whole.and_then(parse_instruction).ok_or(cut)?);
        }
        Self::assemble(version, generator, bound, instructions)
    }

    /// Makes a module of instructions, such as the changed ones of another module.
    pub fn assemble(
        version: u32,
        generator: u32,
        bound: u32,
        instructions: Vec<Instruction>,
    ) -> Result<Self, SpirvError> {
        if bound > MAX_BOUND {
            return Err(SpirvError::Invalid(format!("its id bound {bound} is above {MAX_BOUND}")));
        }
        let (mut definitions, mut sets) = (IdMap::default(), IdMap::default());
        let mut annotations = IdMap::default();
        let annotate =
            |all: &mut IdMap<Vec<usize>>, target, more: &[usize]| match all.get_mut(target) {
                Some(own) => own.extend_from_slice(more),
                None => drop(all.insert(target, more.to_vec())),
            };
        for (index, inst) in instructions.iter().enumerate() {
            let id = inst.result;
            if id != Id::NONE && (id.0 >= bound || definitions.insert(id, index as u32).is_some()) {
                return Err(SpirvError::Invalid(format!(
                    "{id} is defined twice or past the bound"
                )));
            }
            match inst.op {
                Op::Name
                | Op::MemberName
                | Op::Decorate
                | Op::DecorateId
                | Op::DecorateString
                | Op::MemberDecorate => annotate(&mut annotations, inst.id(0), &[index]),
                Op::GroupDecorate => {
                    let group = annotations.get(inst.id(0)).cloned().unwrap_or_default();
                    for target in inst.ids_from(1) {
                        annotate(&mut annotations, target, &group[..group.len().min(64)]);
                    }
                }
                Op::GroupMemberDecorate => {
                    let problem = "OpGroupMemberDecorate is deprecated; use OpMemberDecorate";
                    return Err(SpirvError::Invalid(problem.to_owned()));
                }
                Op::ExtInstImport => drop(sets.insert(id, classify_set(&inst.string(0).0))),
                _ => {}
            }
        }
        let functions = find_functions(&instructions)?;
        Ok(Self {
            version,
            generator,
            bound,
            instructions,
            functions,
            definitions,
            annotations,
            sets,
        })
    }

    pub fn to_words(&self) -> Vec<u32> {
        let mut words = vec![spirv::MAGIC_NUMBER, self.version, self.generator, self.bound, 0];
        for inst in &self.instructions {
            let start = words.len();
            words.push(inst.opcode.into());
            words.extend([inst.ty.0, inst.result.0].into_iter().filter(|&id| id != 0));
            words.extend(&inst.operands);
            words[start] |= ((words.len() - start) as u32) << 16;
        }
        words
    }

    #[inline]
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// The instructions before the first function.
    pub fn globals(&self) -> &[Instruction] {
        let end = self.functions.first().map_or(self.instructions.len(), |first| first.range.start);
        &self.instructions[..end]
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        let start = self.position(id)?;
        let index = self.functions.binary_search_by_key(&start, |function| function.range.start);
        index.ok().map(|index| &self.functions[index])
    }

    /// The position of the instruction that defines `id`.
    #[inline]
    pub fn position(&self, id: Id) -> Option<usize> {
        self.definitions.get(id).map(|&position| position as usize)
    }

    /// The instruction that defines `id`.
    #[inline]
    pub fn def(&self, id: Id) -> Option<&Instruction> {
        self.position(id).map(|index| &self.instructions[index])
    }

    /// The opcode that defines `id`; `Nop` if none does.
    pub fn op_of(&self, id: Id) -> Op {
        self.def(id).map_or(Op::Nop, |inst| inst.op)
    }

    /// The type of the value `id`.
    #[inline]
    pub fn type_of(&self, id: Id) -> Id {
        self.def(id).map_or(Id::NONE, |inst| inst.ty)
    }

    /// The storage class and the pointee of a pointer type.
    pub fn pointee(&self, ty: Id) -> Option<(spirv::StorageClass, Id)> {
        let pointer = self.def(ty).filter(|inst| inst.op == Op::TypePointer)?;
        Some((spirv::StorageClass::from_u32(pointer.word(0))?, pointer.id(1)))
    }

    /// The text of an `OpString`.
    pub fn string(&self, id: Id) -> Option<String> {
        self.def(id).filter(|inst| inst.op == Op::String).map(|inst| inst.string(0).0)
    }

    /// The set and the number of an extended instruction. Its own operands start at index 2.
    pub fn extended(&self, inst: &Instruction) -> Option<(ExtSet, u32)> {
        matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
            .then(|| (self.sets.get(inst.id(0)).copied().unwrap_or(ExtSet::Unknown), inst.word(1)))
    }

    /// Whether an instruction only tells a debugger about the source.
    pub fn describes_source(&self, inst: &Instruction) -> bool {
        matches!(inst.op, Op::Line | Op::NoLine)
            || matches!(self.extended(inst), Some((ExtSet::DebugInfo, _)))
    }

    /// Whether the instruction only describes the program, and may be left out.
    pub fn is_debug(&self, inst: &Instruction) -> bool {
        matches!(inst.op, Op::Line | Op::NoLine)
            || matches!(self.extended(inst), Some((ExtSet::DebugInfo | ExtSet::NonSemantic, _)))
    }

    pub fn has_capability(&self, wanted: spirv::Capability) -> bool {
        self.globals().iter().any(|inst| inst.op == Op::Capability && inst.word(0) == wanted as u32)
    }

    /// The version of GLSL that it was compiled from, if it tells.
    pub fn glsl_version(&self) -> Option<u32> {
        let source = self.globals().iter().find(|inst| inst.op == Op::Source)?;
        (source.word(0) == spirv::SourceLanguage::GLSL as u32).then(|| source.word(1))
    }

    /// The instructions that name or decorate `id`.
    pub fn annotations(&self, id: Id) -> impl Iterator<Item = &Instruction> {
        self.annotations.get(id).into_iter().flatten().map(|&index| &self.instructions[index])
    }

    /// The `OpName` of `id`, unless it is empty.
    pub fn name(&self, id: Id) -> Option<String> {
        let name = self.annotations(id).find(|inst| inst.op == Op::Name)?.string(1).0;
        (!name.is_empty()).then_some(name)
    }

    pub(crate) fn member_name(&self, id: Id, member: u32) -> Option<String> {
        let mut all = self.annotations(id);
        all.find(|inst| inst.op == Op::MemberName && inst.word(1) == member)
            .map(|inst| inst.string(2).0)
    }

    /// The first operand of a decoration, or 0 if it has none.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.annotations(id)
            .find(|inst| {
                matches!(inst.op, Op::Decorate | Op::DecorateId)
                    && inst.word(1) == decoration as u32
            })
            .map(|inst| inst.word(2))
    }

    pub(crate) fn member_decoration(
        &self,
        id: Id,
        member: u32,
        decoration: Decoration,
    ) -> Option<u32> {
        self.annotations(id)
            .find(|inst| {
                inst.op == Op::MemberDecorate
                    && [inst.word(1), inst.word(2)] == [member, decoration as u32]
            })
            .map(|inst| inst.word(3))
    }
}

/// Whether each opcode has a result type and a result. The grammar's own look-up is linear.
static RESULT_SHAPES: LazyLock<FxHashMap<u16, (bool, bool)>> = LazyLock::new(|| {
    let shapes = INSTRUCTION_TABLE.iter().map(|grammar| {
        let has = |kind| grammar.operands.iter().any(|operand| operand.kind == kind);
        (grammar.opcode as u16, (has(OperandKind::IdResultType), has(OperandKind::IdResult)))
    });
    shapes.collect()
});

fn parse_instruction(words: &[u32]) -> Option<Instruction> {
    let (&first, mut operands) = words.split_first()?;
    let opcode = first as u16;
    let (has_type, has_result) = RESULT_SHAPES.get(&opcode).copied().unwrap_or_default();
    let mut take = |present| match present {
        true => operands.split_off_first().filter(|&&word| word != 0).map(|&word| Id(word)),
        false => Some(Id::NONE),
    };
    let (ty, result) = (take(has_type)?, take(has_result)?);
    let op = Op::from_u32(opcode.into()).unwrap_or(Op::Nop);
    Some(Instruction { opcode, op, ty, result, operands: operands.to_vec() })
}

fn classify_set(name: &str) -> ExtSet {
    match name {
        "GLSL.std.450" => ExtSet::Glsl,
        "NonSemantic.DebugPrintf" => ExtSet::Printf,
        "OpenCL.DebugInfo.100" | "DebugInfo" => ExtSet::NonSemantic,
        _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => ExtSet::DebugInfo,
        _ if name.starts_with("NonSemantic.") => ExtSet::NonSemantic,
        _ => ExtSet::Unknown,
    }
}

/// An instruction that we do not know ends its block if nothing else does.
fn ends_block(inst: &Instruction, next: Option<&Instruction>) -> bool {
    let is_last = next.is_some_and(|next| matches!(next.op, Op::Label | Op::FunctionEnd));
    rspirv::grammar::reflect::is_block_terminator(inst.op)
        || (inst.opcode != inst.op as u16 && is_last)
}

fn find_functions(instructions: &[Instruction]) -> Result<Vec<Function>, SpirvError> {
    let mut functions = Vec::new();
    let mut open: Option<Function> = None;
    let mut label = None;
    for (index, inst) in instructions.iter().enumerate() {
        match (inst.op, &mut open, label) {
            (Op::Function, None, _) => {
                let (parameters, blocks) = (Vec::new(), Vec::new());
                open = Some(Function { id: inst.result, parameters, blocks, range: index..index });
            }
            (Op::FunctionParameter, Some(function), None) => function.parameters.push(inst.result),
            (Op::Label, Some(_), None) => label = Some(index),
            (Op::FunctionEnd, Some(function), None) => {
                function.range.end = index + 1;
                functions.extend(open.take());
            }
            (Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd, ..) => {
                return Err(SpirvError::Invalid(format!(
                    "{} at instruction {index} is out of place",
                    inst.name()
                )));
            }
            (_, Some(function), Some(start)) if ends_block(inst, instructions.get(index + 1)) => {
                function.blocks.push(start..index + 1);
                label = None;
            }
            _ => {}
        }
    }
    match open {
        Some(function) => Err(SpirvError::Invalid(format!("function {} has no end", function.id))),
        None => Ok(functions),
    }
}

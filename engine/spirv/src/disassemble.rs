//! Instructions as text, in the spelling of the Khronos disassembler.
//!
//! Any module prints: what the grammar does not explain is shown as plain words.

use std::fmt::Write;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};
use trace_format::{Minifloat, Scalar};

use crate::{ExtSet, Id, Instruction, Module, scalar_type};

/// The longest name of an id; a type's name holds those of its parts, and could grow without end.
const MAX_NAME: usize = 200;

/// One line for each of [`Module::instructions`], at the same position.
pub fn disassemble(module: &Module) -> Vec<String> {
    let grammar = INSTRUCTION_TABLE.iter().map(|entry| (entry.opcode as u16, entry.operands));
    let mut printer = Printer { module, grammar: grammar.collect(), names: FxHashMap::default() };
    printer.name_ids();
    module.instructions().iter().map(|inst| printer.line(inst)).collect()
}

/// The whole module as one text, with the header and the comments that Slang's own tests look for.
pub fn listing(module: &Module) -> String {
    let [_, major, minor, _] = module.version.to_be_bytes();
    let mut text =
        format!("; SPIR-V\n; Version: {major}.{minor}\n; Bound: {}\n; Schema: 0\n", module.bound);
    let mut titled = FxHashSet::default();
    let lines = disassemble(module);
    let mut remarks = FxHashMap::<Id, Vec<&str>>::default();
    for (inst, line) in module.instructions().iter().zip(&lines) {
        let title = match inst.op {
            Op::String | Op::Source | Op::Name => Some("Debug Information".to_owned()),
            Op::Decorate | Op::MemberDecorate => Some("Annotations".to_owned()),
            Op::Function => {
                Some(format!("Function {}", line[1..].split(' ').next().unwrap_or_default()))
            }
            _ => line.contains(" = OpType").then(|| "Types, variables and constants".to_owned()),
        };
        if let Some(title) = title.filter(|title| titled.insert(title.clone())) {
            let _ = write!(text, "\n; {title}\n");
        }
        if inst.op == Op::Decorate {
            remarks.entry(inst.id(0)).or_default().extend(line.splitn(3, ' ').nth(2));
        }
        let remark = remarks.get(&inst.result).map(|all| format!(" ; {}", all.join(", ")));
        let _ = writeln!(text, "{line}{}", remark.unwrap_or_default());
    }
    text
}

struct Printer<'m> {
    module: &'m Module,
    grammar: FxHashMap<u16, &'static [LogicalOperand]>,
    names: FxHashMap<Id, String>,
}

impl Printer<'_> {
    fn name_ids(&mut self) {
        let mut taken = FxHashSet::default();
        let mut repeats = FxHashMap::<String, u32>::default();
        for inst in self.module.instructions() {
            let (id, wanted) = match inst.op {
                Op::Name => (inst.id(0), Some(inst.string(1).0)),
                Op::Decorate if inst.word(1) == Decoration::BuiltIn as u32 => {
                    let name = enumerant(OperandKind::BuiltIn, inst.word(2));
                    let in_glsl = || {
                        format!("gl_{}", name.replace("Id", "ID").replace("Workgroup", "WorkGroup"))
                    };
                    (
                        inst.id(0),
                        Some(if name.contains("Subgroup") { name.clone() } else { in_glsl() }),
                    )
                }
                _ => (inst.result, self.describe(inst)),
            };
            let Some(wanted) = wanted.filter(|name| !name.is_empty()) else { continue };
            if self.names.contains_key(&id) {
                continue;
            }
            let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
            let base: String = wanted.chars().take(MAX_NAME).map(plain).collect();
            let mut name = base.clone();
            while !taken.insert(name.clone()) {
                let next = repeats.entry(base.clone()).or_default();
                name = format!("{base}_{next}");
                *next += 1;
            }
            self.names.insert(id, name);
        }
    }

    /// The name that a type or a constant has by what it is.
    fn describe(&self, inst: &Instruction) -> Option<String> {
        let of = |index| self.name(inst.id(index));
        Some(match inst.op {
            Op::TypeVoid => "void".to_owned(),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => {
                let integer = |bits| match bits {
                    8 => "char",
                    16 => "short",
                    32 => "int",
                    _ => "long",
                };
                match scalar_type(self.module, inst.result)? {
                    Scalar::Int(bits) => integer(bits).to_owned(),
                    Scalar::Uint(bits) => format!("u{}", integer(bits)),
                    Scalar::Minifloat(Minifloat::Bfloat16) => "bfloat16".to_owned(),
                    Scalar::Minifloat(kind) => format!("fp8{kind:?}").to_lowercase(),
                    other => other.to_string(),
                }
            }
            Op::TypeVector => format!("v{}{}", inst.word(1), of(0)),
            Op::TypeMatrix => format!("mat{}{}", inst.word(1), of(0)),
            Op::TypeArray => format!("_arr_{}_{}", of(0), of(1)),
            Op::TypeRuntimeArray => format!("_runtimearr_{}", of(0)),
            Op::TypeStruct => format!("_struct_{}", inst.result.0),
            Op::TypePointer => {
                format!("_ptr_{}_{}", enumerant(OperandKind::StorageClass, inst.word(0)), of(1))
            }
            Op::TypeUntypedPointerKHR => {
                format!("_ptr_{}", enumerant(OperandKind::StorageClass, inst.word(0)))
            }
            Op::ConstantTrue => "true".to_owned(),
            Op::ConstantFalse => "false".to_owned(),
            Op::Constant => {
                let value = self.number(inst.ty, &inst.operands).0.replace('-', "n");
                format!("{}_{value}", self.name(inst.ty))
            }
            _ => return None,
        })
    }

    fn name(&self, id: Id) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.0.to_string())
    }

    fn line(&self, inst: &Instruction) -> String {
        let mut line = match inst.result {
            Id::NONE => inst.name(),
            result => format!("%{} = {}", self.name(result), inst.name()),
        };
        if inst.ty != Id::NONE {
            let _ = write!(line, " %{}", self.name(inst.ty));
        }
        let mut at = 0;
        for operand in self.grammar.get(&inst.opcode).copied().unwrap_or_default() {
            if matches!(operand.kind, OperandKind::IdResultType | OperandKind::IdResult) {
                continue;
            }
            while at < inst.operands.len() {
                let (text, words) = self.operand(inst, operand.kind, at);
                let _ = write!(line, " {text}");
                at += words;
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
        while at < inst.operands.len() {
            let (text, words) = self.operand(inst, parameter_kind(inst), at);
            let _ = write!(line, " {text}");
            at += words;
        }
        line
    }

    /// The text of the operand at `at`, and how many words it takes.
    fn operand(&self, inst: &Instruction, kind: OperandKind, at: usize) -> (String, usize) {
        let id = |at| format!("%{}", self.name(inst.id(at)));
        let word = inst.word(at);
        match kind {
            OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => {
                (id(at), 1)
            }
            OperandKind::LiteralString => {
                let (text, next) = inst.string(at);
                (format!("{text:?}"), next - at)
            }
            OperandKind::LiteralContextDependentNumber => self.number(inst.ty, inst.words_from(at)),
            OperandKind::LiteralExtInstInteger => (self.extended_name(inst), 1),
            OperandKind::LiteralSpecConstantOpInteger => (or_number(Op::from_u32(word), word), 1),
            OperandKind::PairLiteralIntegerIdRef => {
                let selector = self.module.type_of(inst.id(0));
                let (value, words) = self.number(selector, inst.words_from(at));
                (format!("{value} {}", id(at + words)), words + 1)
            }
            OperandKind::PairIdRefLiteralInteger => {
                (format!("{} {}", id(at), inst.word(at + 1)), 2)
            }
            OperandKind::PairIdRefIdRef => (format!("{} {}", id(at), id(at + 1)), 2),
            _ => (enumerant(kind, word), 1),
        }
    }

    fn number(&self, ty: Id, words: &[u32]) -> (String, usize) {
        let scalar = scalar_type(self.module, ty).unwrap_or(Scalar::Uint(32));
        let count = scalar.bytes().div_ceil(4) as usize;
        let bits = words.iter().take(count).rev().fold(0, |bits, &low| bits << 32 | u64::from(low));
        if let Scalar::Minifloat(kind) = scalar
            && kind.decode(bits as u32).is_normal()
        {
            return (hex_float(kind.decode(bits as u32)), count);
        }
        let text = scalar.number(bits).to_string();
        (text.strip_suffix(".0").unwrap_or(&text).to_owned(), count)
    }

    fn extended_name(&self, inst: &Instruction) -> String {
        match self.module.extended(inst) {
            Some((ExtSet::Glsl, op)) => or_number(spirv::GlslStd450Op::from_u32(op), op),
            Some((ExtSet::DebugInfo, op)) => {
                or_number(spirv::NonsemanticShaderDebuginfo100Op::from_u32(op), op)
            }
            _ => inst.word(1).to_string(),
        }
    }
}

/// The kind of the operands that follow from an enumerant, which the grammar does not list.
fn parameter_kind(inst: &Instruction) -> OperandKind {
    match inst.op {
        Op::Decorate if inst.word(1) == Decoration::BuiltIn as u32 => OperandKind::BuiltIn,
        Op::DecorateString | Op::MemberDecorateString => OperandKind::LiteralString,
        Op::DecorateId | Op::ExecutionModeId | Op::SpecConstantOp => OperandKind::IdRef,
        _ if inst.name().starts_with("OpImage") => OperandKind::IdRef,
        _ => OperandKind::LiteralInteger,
    }
}

/// A normal float as spirv-dis writes a minifloat: `0x1.4p+0`.
fn hex_float(value: f32) -> String {
    let (bits, sign) = (value.to_bits(), if value < 0.0 { "-" } else { "" });
    let fraction = format!(".{:06x}", bits << 1 & 0xff_ffff);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}0x1{fraction}p{:+}", (bits >> 23 & 0xff) as i32 - 127)
}

fn or_number(value: Option<impl std::fmt::Debug>, word: u32) -> String {
    value.map_or_else(|| word.to_string(), |value| format!("{value:?}"))
}

fn enumerant(kind: OperandKind, word: u32) -> String {
    macro_rules! spell {
        (values: $($value:ident)*; flags: $($flag:ident)*) => {
            match kind {
                $(OperandKind::$value => or_number(spirv::$value::from_u32(word), word),)*
                $(OperandKind::$flag => match spirv::$flag::from_bits(word) {
                    Some(flags) => flag_names(flags.iter_names().map(|(name, _)| name)),
                    None => format!("{word:#x}"),
                },)*
                OperandKind::Dim => or_number(spirv::Dim::from_u32(word), word).replace("Dim", ""),
                _ => word.to_string(),
            }
        };
    }
    spell! {
        values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass
            ImageFormat AccessQualifier Decoration BuiltIn GroupOperation Capability
            PackedVectorFormat FPEncoding;
        flags: ImageOperands SelectionControl LoopControl FunctionControl MemoryAccess
            CooperativeMatrixOperands TensorAddressingOperands
    }
}

/// `DONT_INLINE` and `PURE` become `DontInline|Pure`.
fn flag_names<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let word = |word: &str| match word {
        "KHR" | "EXT" | "NV" => word.to_owned(),
        _ => word[..1].to_owned() + &word[1..].to_lowercase(),
    };
    let camel = |name: &str| name.split('_').filter(|part| !part.is_empty()).map(word).collect();
    let names: Vec<String> = names.map(camel).collect();
    if names.is_empty() { "None".to_owned() } else { names.join("|") }
}

//! The text of a value: its name, or else the operation that makes it.

use spirv::{GlslStd450Op, Op};
use trace_format::{Language, Scalar};

use super::Listing;
use crate::{ExtSet, Id, Instruction, WaveCall, scalar_type};

/// How tightly a call, an index or a name binds.
const ATOM: u8 = 12;
const UNARY: u8 = 11;
/// The most parts of a constant that are spelled out.
const MAX_PARTS: usize = 16;

#[derive(Clone)]
pub struct Expression {
    pub text: String,
    binding: u8,
}

impl Expression {
    fn atom(text: String) -> Self {
        Self { text, binding: ATOM }
    }

    /// In parentheses, unless it binds at least so tightly.
    fn within(self, binding: u8) -> String {
        if self.binding >= binding { self.text } else { format!("({})", self.text) }
    }

    pub fn negated(self) -> String {
        match self.text.strip_prefix('!').filter(|_| self.binding == UNARY) {
            Some(inner) => inner.to_owned(),
            None => format!("!{}", self.within(UNARY)),
        }
    }
}

/// An operator of C, how tightly it binds, and whether it takes its operands as signed.
fn operator(op: Op) -> Option<(&'static str, u8, Option<bool>)> {
    use Op::*;
    Some(match op {
        IMul | FMul | VectorTimesScalar | MatrixTimesScalar => ("*", 10, None),
        FDiv => ("/", 10, None),
        UDiv | SDiv => ("/", 10, Some(op == SDiv)),
        UMod | SRem => ("%", 10, Some(op == SRem)),
        IAdd | FAdd => ("+", 9, None),
        ISub | FSub => ("-", 9, None),
        ShiftLeftLogical => ("<<", 8, None),
        ShiftRightLogical | ShiftRightArithmetic => (">>", 8, Some(op == ShiftRightArithmetic)),
        FOrdLessThan => ("<", 7, None),
        FOrdLessThanEqual => ("<=", 7, None),
        FOrdGreaterThan => (">", 7, None),
        FOrdGreaterThanEqual => (">=", 7, None),
        ULessThan | SLessThan => ("<", 7, Some(op == SLessThan)),
        ULessThanEqual | SLessThanEqual => ("<=", 7, Some(op == SLessThanEqual)),
        UGreaterThan | SGreaterThan => (">", 7, Some(op == SGreaterThan)),
        UGreaterThanEqual | SGreaterThanEqual => (">=", 7, Some(op == SGreaterThanEqual)),
        IEqual | FOrdEqual | LogicalEqual => ("==", 6, None),
        INotEqual | FUnordNotEqual | LogicalNotEqual => ("!=", 6, None),
        BitwiseAnd => ("&", 5, None),
        BitwiseXor => ("^", 4, None),
        BitwiseOr => ("|", 3, None),
        LogicalAnd => ("&&", 2, None),
        LogicalOr => ("||", 1, None),
        _ => return None,
    })
}

fn lower_first(name: &str) -> String {
    name.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_lowercase() } else { c }).collect()
}

impl Listing<'_> {
    /// For a pointer to a variable, it is what the pointer points to.
    pub(super) fn expression(&self, id: Id) -> Expression {
        match (self.names.get(&id), self.spelled.get(&id)) {
            (Some(name), _) => Expression::atom(name.clone()),
            (None, Some(spelled)) => spelled.clone(),
            (None, None) => Expression::atom(self.constant(id, 2)),
        }
    }

    fn constant(&self, id: Id, depth: u32) -> String {
        let (module, ty) = (self.module, self.module.type_of(id));
        match (scalar_type(module, ty).zip(self.constants.bits(id)), self.constants.parts(id)) {
            (Some((scalar, bits)), _) => scalar.number(bits).to_string(),
            (_, Some(parts)) if depth > 0 && parts.len() <= MAX_PARTS => {
                let mut parts: Vec<_> =
                    parts.iter().map(|part| self.constant(*part, depth - 1)).collect();
                parts.truncate(if parts.iter().all(|part| *part == parts[0]) {
                    1
                } else {
                    MAX_PARTS
                });
                format!("{}({})", self.type_name(ty), parts.join(", "))
            }
            _ => match module.op_of(id) {
                Op::Undef => "undefined".to_owned(),
                Op::ConstantNull => format!("{}(0)", self.type_name(ty)),
                Op::Variable => String::new(),
                Op::ConstantComposite | Op::SpecConstantComposite => format!("table{}", id.0),
                _ => format!("v{}", id.0),
            },
        }
    }

    /// The memory that a pointer leads to.
    pub(super) fn place(&self, pointer: Id) -> Expression {
        let is_chain = self.spelled.contains_key(&pointer) && is_chain(self.module.op_of(pointer));
        match self.module.is_address(self.module.type_of(pointer)) && !is_chain {
            true => Expression {
                text: format!("*{}", self.expression(pointer).within(UNARY)),
                binding: UNARY,
            },
            false => self.expression(pointer),
        }
    }

    /// A value as an operand, where a chain from an address stands for its address.
    pub(super) fn value(&self, id: Id) -> Expression {
        match self.module.is_address(self.module.type_of(id)) && is_chain(self.module.op_of(id)) {
            true => Expression {
                text: format!("&{}", self.expression(id).within(UNARY)),
                binding: UNARY,
            },
            false => self.expression(id),
        }
    }

    fn call(&self, name: &str, arguments: impl IntoIterator<Item = Id>) -> Expression {
        let arguments: Vec<_> = arguments.into_iter().map(|id| self.value(id).text).collect();
        Expression::atom(format!("{name}({})", arguments.join(", ")))
    }

    /// What an instruction computes from its operands.
    pub(super) fn operation(&self, inst: &Instruction) -> Expression {
        let (module, of) = (self.module, |index| self.value(inst.id(index)));
        let unary =
            |sign| Expression { text: format!("{sign}{}", of(0).within(ATOM)), binding: UNARY };
        if let Some((sign, binding, signed)) = operator(inst.op) {
            // A mixture of operators on bits is hard to read without parentheses.
            let least = if matches!(binding, 3..=5 | 8) { UNARY } else { binding };
            let right = self
                .signed_as(inst.id(1), signed.filter(|_| binding != 8))
                .within(least.max(binding + 1));
            let text =
                format!("{} {sign} {right}", self.signed_as(inst.id(0), signed).within(least));
            return Expression { text, binding };
        } else if let Some(call) = WaveCall::decode(inst, self.constants) {
            return self
                .call(&call.name(Language::Glsl), call.value.into_iter().chain(call.selector));
        }
        match inst.op {
            Op::Load => self.place(inst.id(0)),
            Op::CopyObject | Op::CopyLogical | Op::Image => of(0),
            Op::SNegate | Op::FNegate => unary('-'),
            Op::Not => unary('~'),
            Op::LogicalNot => unary('!'),
            Op::Select => Expression {
                text: format!("{} ? {} : {}", of(0).within(1), of(1).within(1), of(2).text),
                binding: 0,
            },
            op if is_chain(op) => self.chain(inst),
            Op::CompositeExtract => {
                let indices =
                    inst.words_from(1).iter().map(|&index| (Some(index), index.to_string()));
                self.part(of(0), module.type_of(inst.id(0)), indices)
            }
            Op::VectorExtractDynamic => {
                Expression::atom(format!("{}[{}]", of(0).within(ATOM), of(1).text))
            }
            Op::VectorShuffle => self.shuffle(inst),
            Op::ConvertSToF | Op::SConvert | Op::ConvertUToF | Op::UConvert => {
                let operand = self
                    .signed_as(inst.id(0), Some(matches!(inst.op, Op::ConvertSToF | Op::SConvert)));
                Expression::atom(format!("{}({})", self.type_name(inst.ty), operand.text))
            }
            Op::CompositeConstruct | Op::FConvert | Op::ConvertFToS | Op::ConvertFToU => {
                self.call(&self.type_name(inst.ty), inst.ids_from(0))
            }
            Op::Bitcast | Op::ConvertUToPtr | Op::ConvertPtrToU => {
                self.call(&format!("bitcast<{}>", self.type_name(inst.ty)), [inst.id(0)])
            }
            Op::FunctionCall => self.call(&self.expression(inst.id(0)).text, inst.ids_from(1)),
            Op::Phi => self.call("phi", inst.ids_from(0).step_by(2)),
            Op::ControlBarrier => self.call(
                if self.constants.word(inst.id(0)) == Some(3) {
                    "subgroupBarrier"
                } else {
                    "barrier"
                },
                [],
            ),
            Op::MemoryBarrier => self.call("memoryBarrier", []),
            Op::ExtInst => {
                let known = module.extended(inst).filter(|(set, _)| *set == ExtSet::Glsl);
                let name = known
                    .and_then(|(_, op)| GlslStd450Op::from_u32(op))
                    .map(|op| format!("{op:?}"));
                let name = name.map(|name| match &*name {
                    "FAbs" | "FMin" | "FMax" | "FClamp" | "FMix" | "FSign" => name[1..].to_owned(),
                    _ => name,
                });
                self.call(
                    &name.map_or(format!("extended{}", inst.word(1)), |it| lower_first(&it)),
                    inst.ids_from(2),
                )
            }
            _ => self.any_operation(inst),
        }
    }

    /// By the instruction's own name, with its literals as numbers.
    fn any_operation(&self, inst: &Instruction) -> Expression {
        let name = lower_first(inst.name().trim_start_matches("Op"));
        if let Some(atomic) = crate::Atomic::decode(inst) {
            let rest =
                atomic.comparator.into_iter().chain(atomic.value).map(|id| self.value(id).text);
            let all: Vec<_> = [self.place(inst.id(0)).text].into_iter().chain(rest).collect();
            return Expression::atom(format!("{name}({})", all.join(", ")));
        }
        let ids = self.module.id_positions(inst);
        let operand = |(at, word): (usize, &u32)| {
            if ids.contains(&at) { self.value(Id(*word)).text } else { word.to_string() }
        };
        let operands: Vec<_> = inst.operands.iter().enumerate().map(operand).collect();
        Expression::atom(format!("{name}({})", operands.join(", ")))
    }

    /// An operand, with a cast where the operation takes it for the other kind of integer.
    fn signed_as(&self, id: Id, signed: Option<bool>) -> Expression {
        let ty = self.module.type_of(id);
        let scalar =
            self.module.def(ty).filter(|it| it.op == Op::TypeVector).map_or(ty, |it| it.id(0));
        let is_signed = matches!(scalar_type(self.module, scalar), Some(Scalar::Int(_)));
        match signed {
            Some(signed)
                if signed != is_signed
                    && self.constants.word(id).is_none_or(|word| word >> 31 == 1) =>
            {
                self.call(if signed { "signed" } else { "unsigned" }, [id])
            }
            _ => self.value(id),
        }
    }

    fn chain(&self, inst: &Instruction) -> Expression {
        let (module, base) = (self.module, inst.id(0));
        let index = |id| (self.constants.word(id), self.value(id).text);
        let mut indices = inst.ids_from(1).map(index);
        let start = match inst.op {
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let element = indices.next().unwrap_or_default().1;
                Expression::atom(format!("{}[{element}]", self.value(base).within(ATOM)))
            }
            _ => self.place(base),
        };
        self.part(
            start,
            module.pointee(module.type_of(base)).map_or(Id::NONE, |(_, ty)| ty),
            indices,
        )
    }

    /// A part of a value of type `ty`. Each index comes as its number if that is known, and as text.
    fn part(
        &self,
        whole: Expression,
        mut ty: Id,
        indices: impl Iterator<Item = (Option<u32>, String)>,
    ) -> Expression {
        let mut text = whole.within(ATOM);
        for (number, index) in indices {
            let Some(def) = self.module.def(ty) else { break };
            let name = || self.module.member_name(ty, number?).filter(|name| !name.is_empty());
            text += &match (def.op, number) {
                (Op::TypeStruct, _)
                    if def.operands.len() == 1
                        && name().is_none()
                        && self
                            .module
                            .decoration(ty, spirv::Decoration::Block)
                            .or(self.module.decoration(ty, spirv::Decoration::BufferBlock))
                            .is_some() =>
                {
                    String::new()
                }
                (Op::TypeStruct, _) => format!(".{}", name().unwrap_or(format!("_{index}"))),
                (Op::TypeVector, Some(number @ 0..4)) => {
                    format!(".{}", &"xyzw"[number as usize..][..1])
                }
                _ => format!("[{index}]"),
            };
            ty = def.id(if def.op == Op::TypeStruct { number.unwrap_or(0) as usize } else { 0 });
        }
        Expression::atom(text.trim_start_matches('.').to_owned())
    }

    fn shuffle(&self, inst: &Instruction) -> Expression {
        let first = self.module.def(self.module.type_of(inst.id(0))).map_or(0, |ty| ty.word(1));
        let letter = |index: &u32| "xyzw".chars().nth(*index as usize).filter(|_| *index < first);
        match inst.words_from(2).iter().map(letter).collect::<Option<String>>() {
            Some(letters) => {
                Expression::atom(format!("{}.{letters}", self.value(inst.id(0)).within(ATOM)))
            }
            None => self.any_operation(inst),
        }
    }
}

pub fn is_chain(op: Op) -> bool {
    matches!(
        op,
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain
    )
}

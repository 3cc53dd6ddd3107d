//! Gives the instructions that slangc made of HLSL the meaning that dxc gives that HLSL.

use spirv::{Capability, ExecutionMode, GlslStd450Op as Glsl, Op, StorageClass};
use trace_format::Scalar;

use super::PatchError;
use super::editor::{Editor, component};
use crate::foreign::line_of;
use crate::{Constants, EntryPoint, ExtSet, Id, Instruction, Module, scalar_type, string_words};

/// What the patches must know of the source, since the module does not tell.
#[derive(Clone, Debug, Default)]
pub struct HlslFacts {
    /// The values of the float literals without a suffix, which take the type that they meet.
    pub untyped_floats: Vec<f64>,
    /// Those of the float literals with a suffix.
    pub typed_floats: Vec<f64>,
}

pub fn with_dxc_semantics(module: &Module, facts: &HlslFacts) -> Result<Module, PatchError> {
    let constants = Constants::new(module, &[]);
    refuse_what_differs(module, &constants, facts)?;
    let in_quads = entries_in_quads(module, &constants);
    let last_of = |op| module.globals().iter().rfind(|inst| inst.op == op);
    Ok(Editor::rewrite(module, |editor, inst| {
        patch(editor, &constants, facts, inst);
        if in_quads.is_empty() {
            return;
        }
        if last_of(Op::Capability).is_some_and(|last| std::ptr::eq(last, inst)) {
            editor.effect(Op::Capability, &[Capability::ComputeDerivativeGroupQuadsKHR as u32]);
            editor.effect(Op::Extension, &string_words("SPV_KHR_compute_shader_derivatives"));
        } else if last_of(Op::EntryPoint).is_some_and(|last| std::ptr::eq(last, inst)) {
            for entry in &in_quads {
                let mode = ExecutionMode::DerivativeGroupQuadsKHR as u32;
                editor.effect(Op::ExecutionMode, &[entry.0, mode]);
            }
        }
    })?)
}

/// The module with maximal reconvergence in each entry point, under which helpers take part in wave ops.
pub fn with_maximal_reconvergence(module: &Module) -> Result<Module, crate::SpirvError> {
    let (mode, mut entries) = (ExecutionMode::MaximallyReconvergesKHR, EntryPoint::all(module));
    entries.retain(|entry| entry.mode(module, mode).is_none());
    let is_last = |inst, op| {
        let last = module.globals().iter().rfind(|it| it.op == op);
        !entries.is_empty() && last.is_some_and(|last| std::ptr::eq(last, inst))
    };
    Editor::rewrite(module, |editor, inst| {
        editor.keep(inst);
        if inst.op == Op::Capability && is_last(inst, inst.op) {
            editor.effect(Op::Extension, &string_words("SPV_KHR_maximal_reconvergence"));
        } else if inst.op == Op::EntryPoint && is_last(inst, inst.op) {
            entries
                .iter()
                .for_each(|it| editor.effect(Op::ExecutionMode, &[it.function.0, mode as u32]));
        }
    })
}

fn patch(editor: &mut Editor<'_>, constants: &Constants, facts: &HlslFacts, inst: &Instruction) {
    let module = editor.module;
    let scalar_of = |id| component(module, module.type_of(id));
    let glsl = module.extended(inst).filter(|(set, _)| *set == ExtSet::Glsl);
    match (inst.op, glsl.and_then(|(_, number)| Glsl::from_u32(number))) {
        // A static without an initializer starts as zero.
        (Op::Variable, _) => match module.pointee(inst.ty) {
            Some((StorageClass::Private, ty))
                if inst.operands.len() == 1 && is_data(module, ty) =>
            {
                let zero = editor.value(Op::ConstantNull, ty, &[]);
                editor.replace(inst, Op::Variable, &[inst.word(0), zero.0]);
            }
            _ => editor.keep(inst),
        },
        // Only the low bits of a shift's count matter.
        (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, _) => {
            let (count, bits) = (inst.id(1), scalar_of(inst.id(0)).map_or(32, Scalar::bits));
            if constants.word(count).is_some_and(|count| count < bits) {
                return editor.keep(inst);
            }
            let ty = module.type_of(count);
            let mask = editor.integer(ty, bits - 1);
            let low = editor.value(Op::BitwiseAnd, ty, &[count.0, mask.0]);
            editor.keep_with(inst, 1, low.0);
        }
        (Op::FUnordNotEqual, _) => editor.replace(inst, Op::FOrdNotEqual, &inst.operands),
        // slangc widens a signed 16-bit value with its sign before it counts the bits.
        (Op::BitCount, _) => match module.def(inst.id(0)) {
            Some(widened)
                if widened.op == Op::SConvert
                    && scalar_of(widened.id(0)) == Some(Scalar::Int(16))
                    && scalar_of(widened.result) == Some(Scalar::Uint(32)) =>
            {
                let bits = editor.value(Op::UConvert, widened.ty, &[widened.word(0)]);
                editor.keep_with(inst, 0, bits.0);
            }
            _ => editor.keep(inst),
        },
        (Op::Constant, _) => match meant_double(module, constants, facts, inst.result) {
            Some(Some(value)) => {
                let bits = value.to_bits();
                editor.replace(inst, Op::Constant, &[bits as u32, (bits >> 32) as u32]);
            }
            _ => editor.keep(inst),
        },
        (_, Some(Glsl::SAbs)) if matches!(scalar_of(inst.id(2)), Some(Scalar::Uint(_))) => {
            editor.replace(inst, Op::CopyObject, &[inst.word(2)]);
        }
        (_, Some(Glsl::FindILsb))
            if scalar_of(inst.id(2)).is_some_and(|scalar| scalar.bits() == 16)
                && scalar_of(inst.result) == Some(Scalar::Uint(32)) =>
        {
            let bits = editor.value(Op::UConvert, inst.ty, &[inst.word(2)]);
            editor.keep_with(inst, 2, bits.0);
        }
        (_, Some(Glsl::Round)) => editor.keep_with(inst, 1, Glsl::RoundEven as u32),
        _ => editor.keep(inst),
    }
}

/// Whether a type holds only numbers, and no resource.
fn is_data(module: &Module, ty: Id) -> bool {
    module.def(ty).is_some_and(|def| match def.op {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix => true,
        Op::TypeArray => is_data(module, def.id(0)),
        Op::TypeStruct => def.ids_from(0).all(|member| is_data(module, member)),
        _ => false,
    })
}

/// slangc rounds a literal such as `0.1` to 32 bits even where it meets a double. For a double
/// constant that looks rounded so, this gives the value that the source has, if that can be told.
fn meant_double(
    module: &Module,
    constants: &Constants,
    facts: &HlslFacts,
    id: Id,
) -> Option<Option<f64>> {
    (scalar_type(module, module.type_of(id))? == Scalar::Float(64)).then_some(())?;
    let value = f64::from_bits(constants.bits(id)?);
    let narrow = value as f32;
    (value.is_finite() && f64::from(narrow) == value).then_some(())?;
    let rounds_to_it = |literal: &f64| (*literal as f32).abs() == narrow.abs();
    let mut untyped = facts.untyped_floats.iter().copied().filter(rounds_to_it);
    let is_typed = facts.typed_floats.iter().any(rounds_to_it);
    match untyped.next() {
        Some(first) if untyped.all(|other| other == first) && first == value.abs() => None,
        Some(first) => {
            let mut all = facts.untyped_floats.iter().filter(|literal| rounds_to_it(literal));
            Some((!is_typed && all.all(|&other| other == first)).then(|| first.copysign(value)))
        }
        // The result of folding literals, unless so few of its bits are set that none was lost.
        None => (!is_typed && narrow.to_bits().trailing_zeros() < 8 && value.fract() != 0.0)
            .then_some(None),
    }
}

fn refuse_what_differs(
    module: &Module,
    constants: &Constants,
    facts: &HlslFacts,
) -> Result<(), PatchError> {
    let difference = |inst: &Instruction| {
        let scalar_of = |index| scalar_type(module, module.type_of(inst.id(index)));
        if inst.op == Op::ShiftRightArithmetic
            && (scalar_of(0), scalar_of(1)) == (Some(Scalar::Int(32)), Some(Scalar::Uint(32)))
            && constants.word(inst.id(0)).is_some_and(|base| base >> 31 == 1)
        {
            return Some(
                "a negative literal that is shifted right by a `uint`; write `~0u` for `~0`",
            );
        }
        let is_unclear = |id| meant_double(module, constants, facts, id) == Some(None);
        let has_unclear = |id| {
            is_unclear(id) || constants.parts(id).unwrap_or(&[]).iter().any(|&id| is_unclear(id))
        };
        (module.id_operands(inst).any(has_unclear))
            .then_some("a `double` that is computed from literals; give each the suffix `L`")
    };
    let mut line = None;
    for inst in &module.instructions()[module.globals().len()..] {
        line = line_of(module, constants, inst).or(line);
        if let Some(what) = difference(inst).filter(|_| !module.is_debug(inst)) {
            let place = line.and_then(|(file, line)| Some((module.string(file)?, line)));
            return Err(PatchError::Differs { what: what.to_owned(), place });
        }
    }
    Ok(())
}

/// With any quad op, dxc asks for quads of 2×2 threads in a workgroup that has rows.
fn entries_in_quads(module: &Module, constants: &Constants) -> Vec<Id> {
    let has_quad_op = module.instructions().iter().any(|inst| {
        matches!(
            inst.op,
            Op::GroupNonUniformQuadBroadcast
                | Op::GroupNonUniformQuadSwap
                | Op::GroupNonUniformQuadAllKHR
                | Op::GroupNonUniformQuadAnyKHR
        )
    });
    let lacks_mode = |entry: &EntryPoint| {
        [ExecutionMode::DerivativeGroupQuadsKHR, ExecutionMode::DerivativeGroupLinearKHR]
            .into_iter()
            .all(|mode| entry.mode(module, mode).is_none())
    };
    let is_even = |entry: &EntryPoint| {
        entry.group_size(module, constants).is_ok_and(|[x, y, _]| x % 2 == 0 && y % 2 == 0)
    };
    let entries = EntryPoint::all(module).into_iter();
    entries
        .filter(|entry| entry.stage() == Some(trace_format::ShaderStage::Compute))
        .filter(|entry| has_quad_op && lacks_mode(entry) && is_even(entry))
        .map(|entry| entry.function)
        .collect()
}

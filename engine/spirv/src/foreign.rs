//! Finds the features that no back end has, so that a shader is refused by name before it runs.

use rustc_hash::FxHashSet;
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use crate::{Constants, ExtSet, Id, Instruction, Module};

/// The use of a feature that no back end has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignFeature {
    /// The feature, in the plural.
    pub what: &'static str,
    /// The variable that it is reached through, if that has a name.
    pub variable: Option<String>,
    /// The file and line of its first use that has a line.
    pub place: Option<(String, u32)>,
}

impl ForeignFeature {
    /// The first such feature in the code that `entry` can reach.
    pub fn find(module: &Module, constants: &Constants, entry: Id) -> Option<Self> {
        let mut seen = FxHashSet::from_iter([entry]);
        // Each function comes with the line of its call, for library code without lines.
        let mut pending = vec![(entry, None)];
        let mut first: Option<Self> = None;
        while let Some((id, call)) = pending.pop() {
            let Some(function) = module.function(id) else { continue };
            let mut line: Option<(Id, u32)> = call;
            for inst in &module.instructions()[function.range.clone()] {
                line = line_of(module, constants, inst).or(line);
                if inst.op == Op::FunctionCall && seen.insert(inst.id(0)) {
                    pending.push((inst.id(0), line));
                }
                if let Some(what) = foreign(module, constants, inst) {
                    let variable = module.name(inst.id(0)).filter(|_| inst.op == Op::Load);
                    let place = line.and_then(|(file, line)| Some((module.string(file)?, line)));
                    let found = first.get_or_insert(Self { what, variable, place: None });
                    if place.is_some() {
                        found.place = place;
                        return first;
                    }
                }
            }
        }
        first
    }
}

pub(crate) fn line_of(
    module: &Module,
    constants: &Constants,
    inst: &Instruction,
) -> Option<(Id, u32)> {
    if module.extended(inst) == Some((ExtSet::DebugInfo, Debug::DebugLine as u32)) {
        return Some((module.def(inst.id(2))?.id(2), constants.word(inst.id(3))?));
    }
    (inst.op == Op::Line).then(|| (inst.id(0), inst.word(1)))
}

fn foreign(module: &Module, constants: &Constants, inst: &Instruction) -> Option<&'static str> {
    if matches!(inst.op, Op::Variable | Op::Function | Op::FunctionParameter | Op::Undef) {
        return None;
    }
    let ty = module.def(inst.ty)?;
    match ty.op {
        Op::TypeAccelerationStructureKHR | Op::TypeRayQueryKHR => Some("ray tracing queries"),
        Op::TypeCooperativeMatrixKHR if crate::matrix_shape(module, constants, ty).is_none() => {
            Some(
                "cooperative matrices that belong to a whole workgroup, or whose rows or columns are not 1 to 128",
            )
        }
        Op::TypeCooperativeMatrixNV => Some("cooperative matrices of SPV_NV_cooperative_matrix"),
        Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => Some("tensor layouts"),
        Op::TypeVectorIdEXT => Some("cooperative vectors"),
        _ => None,
    }
}

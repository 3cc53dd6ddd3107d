//! Gives a module the demotions that its compiler cannot emit.

use spirv::{Capability, Op};

use super::editor::Editor;
use crate::{Module, SpirvError, string_words};

/// Each call of the function of this name makes the lane a helper instead.
pub fn with_calls_as_demotions(module: &Module, name: &str) -> Result<Module, SpirvError> {
    let is_it = |inst: &crate::Instruction| {
        inst.op == Op::FunctionCall && module.name(inst.id(0)).is_some_and(|own| own == name)
    };
    let last = module.globals().iter().rfind(|inst| inst.op == Op::Capability);
    let last = last.filter(|_| module.instructions().iter().any(is_it));
    Editor::rewrite(module, |editor, inst| {
        match is_it(inst) {
            true => editor.effect(Op::DemoteToHelperInvocation, &[]),
            false => editor.keep(inst),
        }
        if last.is_some_and(|last| std::ptr::eq(last, inst)) {
            editor.effect(Op::Capability, &[Capability::DemoteToHelperInvocation as u32]);
            editor.effect(Op::Extension, &string_words("SPV_EXT_demote_to_helper_invocation"));
        }
    })
}

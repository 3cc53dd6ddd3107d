//! A module without what a device has no use for.

use rustc_hash::FxHashSet;
use spirv::Op;

use crate::{ExtSet, Id, Instruction, Module, SpirvError};

/// The module with one entry point, and without names, lines, debug information and `printf`. None
/// of those has any meaning to a device, and drivers refuse the faulty ones that compilers emit.
pub fn stripped(module: &Module, entry: Id) -> Result<Module, SpirvError> {
    let is_idle = |inst: &Instruction| match inst.op {
        Op::Name
        | Op::MemberName
        | Op::String
        | Op::Source
        | Op::SourceContinued
        | Op::SourceExtension
        | Op::ModuleProcessed => true,
        Op::Extension => matches!(
            inst.string(0).0.as_str(),
            "SPV_KHR_non_semantic_info" | "SPV_KHR_relaxed_extended_instruction"
        ),
        Op::ExtInstImport => {
            let name = inst.string(0).0;
            name.starts_with("NonSemantic.") || name.contains("DebugInfo")
        }
        Op::EntryPoint => inst.id(1) != entry,
        Op::ExecutionMode | Op::ExecutionModeId => inst.id(0) != entry,
        _ => module.is_debug(inst) || matches!(module.extended(inst), Some((ExtSet::Printf, _))),
    };
    let (idle, mut kept): (Vec<_>, Vec<_>) =
        module.instructions().iter().partition(|inst| is_idle(inst));
    let gone: FxHashSet<Id> = idle.iter().map(|inst| inst.result).collect();
    kept.retain(|inst| !(inst.op == Op::Decorate && gone.contains(&inst.id(0))));
    let kept = kept.into_iter().cloned().collect();
    Module::assemble(module.version, module.generator, module.bound, kept)
}

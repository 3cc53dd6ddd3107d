//! The plain copy of the code, for the workgroups that do not record.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::probe::kept_rolled;
use super::writer::Writer;
use crate::{ExtSet, Id, Instruction};

impl Writer<'_> {
    /// Copies every function that the entry point reaches, under new ids, and returns the copy of
    /// the entry point. None if an instruction is unknown, since we cannot tell its ids: then every
    /// workgroup runs the code with the probes.
    pub fn copy_functions(&mut self) -> Option<Id> {
        let module = self.module;
        let reached = module.functions().iter().filter(|each| self.plan.flow(each.id).is_some());
        let code: Vec<&Instruction> = reached
            .flat_map(|function| &module.instructions()[function.range.clone()])
            .filter(|inst| !module.is_debug(inst))
            .collect();
        let is_unknown = |inst: &&Instruction| {
            inst.opcode != inst.op as u16
                || matches!(module.extended(inst), Some((ExtSet::Unknown, _)))
        };
        if code.iter().any(is_unknown) {
            return None;
        }
        let results = code.iter().map(|inst| inst.result).filter(|&id| id != Id::NONE);
        let copies: FxHashMap<Id, Id> = results.map(|id| (id, self.fresh())).collect();
        let renamed = |id: Id| copies.get(&id).copied().unwrap_or(id);
        for inst in code {
            let mut copy = Instruction { result: renamed(inst.result), ..inst.clone() };
            for at in module.id_positions(inst) {
                copy.operands[at] = renamed(inst.id(at)).0;
            }
            if self.settings.rolls_all_loops {
                copy = kept_rolled(&copy);
            }
            for note in module.annotations(inst.result).filter(|note| note.op != Op::Name) {
                let mut note = note.clone();
                note.operands.iter_mut().take(1).for_each(|target| *target = copy.result.0);
                self.decorations.push(note);
            }
            self.code.push(copy);
        }
        Some(renamed(self.plan.entry.function))
    }
}

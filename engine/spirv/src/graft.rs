//! Gives a plain build the lines and variables of a debug build, where their code matches.
//!
//! The result is a module like any other, so that maps, back ends and traces need not know of it.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::{Atomic, ExtSet, Function, Id, Instruction, Module, string_words};

/// A module that computes what `plain` does, with the debug information of `debug` in each function
/// whose code is the same in both.
pub fn borrow_lines(plain: &Module, debug: &Module) -> Module {
    let mut graft = Graft {
        plain,
        debug,
        ids: same_globals(plain, debug),
        bound: plain.bound,
        imported: FxHashSet::default(),
    };
    let mut candidates: Vec<_> = debug.functions().iter().map(|f| (f, code(debug, f))).collect();
    let mut bodies = Vec::new();
    for function in plain.functions() {
        let own = code(plain, function);
        let twin = candidates.iter().enumerate().find_map(|(index, (other, other_code))| {
            (plain.name(function.id) == debug.name(other.id)).then_some(())?;
            Some((index, graft.pair(&own, other, other_code)?))
        });
        match twin {
            Some((index, pairs)) => {
                graft.ids.extend(pairs);
                let range = candidates.remove(index).0.range.clone();
                bodies.extend(debug.instructions()[range].iter().map(|inst| graft.import(inst)));
            }
            None => bodies.extend_from_slice(&plain.instructions()[function.range.clone()]),
        }
    }
    let mut instructions = graft.globals();
    instructions.extend(bodies);
    Module::assemble(plain.version, plain.generator, graft.bound, instructions)
        .unwrap_or_else(|_| plain.clone())
}

struct Graft<'a> {
    plain: &'a Module,
    debug: &'a Module,
    /// From ids of the debug build to those of the result.
    ids: FxHashMap<Id, Id>,
    bound: u32,
    /// The ids of the debug build that the plain one has no match for.
    imported: FxHashSet<Id>,
}

impl Graft<'_> {
    /// If two functions have the same code, the plain build's id for each of the debug build's.
    fn pair(
        &self,
        plain: &[&Instruction],
        function: &Function,
        debug: &[&Instruction],
    ) -> Option<FxHashMap<Id, Id>> {
        (plain.len() == debug.len()).then_some(())?;
        let mut pairs: FxHashMap<Id, Id> =
            debug.iter().zip(plain).map(|(from, to)| (from.result, to.result)).collect();
        for (from, to) in debug.iter().zip(plain) {
            if from.op == Op::FunctionCall {
                pairs.entry(from.id(0)).or_insert(to.id(0));
            }
            let find = |id| pairs.get(&id).or(self.ids.get(&id)).copied().unwrap_or(Id(u32::MAX));
            (renamed(self.debug, from, find) == **to).then_some(())?;
        }
        // What only the debugger reads must not need a variable that the entry point lacks.
        let body = self.debug.instructions()[function.range.clone()].iter();
        let foreign = |id: Id| {
            self.debug.op_of(id) == Op::Variable
                && self.debug.position(id) < Some(self.debug.globals().len())
                && !self.ids.contains_key(&id)
        };
        (!body.flat_map(|inst| self.debug.id_operands(inst)).any(foreign)).then_some(pairs)
    }

    fn import(&mut self, inst: &Instruction) -> Instruction {
        renamed(self.debug, inst, |id| {
            *self.ids.entry(id).or_insert_with(|| {
                self.imported.insert(id);
                self.bound += 1;
                Id(self.bound - 1)
            })
        })
    }

    /// The plain build's globals, with all that the borrowed functions need from the debug build's.
    fn globals(&mut self) -> Vec<Instruction> {
        let debug = self.debug;
        let mut needed = FxHashMap::default();
        loop {
            let before = needed.len();
            for (position, inst) in debug.globals().iter().enumerate().rev() {
                let about = if matches!(section(inst), NAMES | DECORATIONS) {
                    inst.id(0)
                } else {
                    inst.result
                };
                if self.imported.contains(&about) && !needed.contains_key(&position) {
                    needed.insert(position, self.import(inst));
                }
            }
            if needed.len() == before {
                break;
            }
        }
        let mut globals = self.plain.globals().to_vec();
        let words = string_words("SPV_KHR_non_semantic_info");
        let extension = Instruction::new(Op::Extension, Id::NONE, Id::NONE, words);
        globals.extend((!globals.contains(&extension)).then_some(extension));
        globals.extend((0..debug.globals().len()).filter_map(|position| needed.remove(&position)));
        globals.sort_by_key(section);
        globals
    }
}

const NAMES: u8 = 7;
const DECORATIONS: u8 = 9;

/// The part of a module that an instruction belongs in (specification, section 2.4).
pub(crate) fn section(inst: &Instruction) -> u8 {
    match inst.op {
        Op::Capability => 0,
        Op::Extension => 1,
        Op::ExtInstImport => 2,
        Op::MemoryModel => 3,
        Op::EntryPoint => 4,
        Op::ExecutionMode | Op::ExecutionModeId => 5,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => 6,
        Op::Name | Op::MemberName => NAMES,
        Op::ModuleProcessed => 8,
        Op::Decorate
        | Op::DecorateId
        | Op::DecorateString
        | Op::MemberDecorate
        | Op::MemberDecorateString
        | Op::DecorationGroup
        | Op::GroupDecorate
        | Op::GroupMemberDecorate => DECORATIONS,
        _ => 10,
    }
}

fn renamed(module: &Module, inst: &Instruction, mut rename: impl FnMut(Id) -> Id) -> Instruction {
    let mut rename = |id| if id == Id::NONE { id } else { rename(id) };
    let mut copy = Instruction { ty: rename(inst.ty), result: rename(inst.result), ..inst.clone() };
    for at in module.id_positions(inst) {
        copy.operands[at] = rename(inst.id(at)).0;
    }
    copy
}

/// The plain build's id for each type, constant and variable of the debug build that it has too.
fn same_globals(plain: &Module, debug: &Module) -> FxHashMap<Id, Id> {
    let key = |module: &Module, inst: &Instruction, ids: Option<&FxHashMap<Id, Id>>| {
        let find = |id| ids.map_or(id, |ids| ids.get(&id).copied().unwrap_or(Id(u32::MAX)));
        let mut notes: Vec<_> = (module.annotations(inst.result))
            .filter(|note| note.op != Op::Name || matches!(inst.op, Op::Variable | Op::TypeStruct))
            .map(|note| (note.opcode, note.words_from(1).to_vec()))
            .collect();
        notes.sort();
        (Instruction { result: Id::NONE, ..renamed(module, inst, find) }, notes)
    };
    let mut known = FxHashMap::<_, Vec<Id>>::default();
    for inst in plain.globals().iter().rev().filter(|inst| inst.result != Id::NONE) {
        known.entry(key(plain, inst, None)).or_default().push(inst.result);
    }
    let mut ids = FxHashMap::default();
    for inst in debug.globals().iter().filter(|inst| inst.result != Id::NONE) {
        let Some(same) = known.get_mut(&key(debug, inst, Some(&ids))) else { continue };
        // Two variables that look alike are still two.
        let found = if inst.op == Op::Variable { same.pop() } else { same.last().copied() };
        ids.extend(found.map(|found| (inst.result, found)));
    }
    ids
}

/// The instructions of a function, without those that only a debugger would notice.
fn code<'m>(module: &'m Module, function: &Function) -> Vec<&'m Instruction> {
    let body = &module.instructions()[function.range.clone()];
    let local = |pointer| {
        let root = module.pointer_root(pointer);
        let own = module.position(root).is_some_and(|at| function.range.contains(&at));
        (own && module.op_of(root) == Op::Variable).then_some(root)
    };
    let mut used = FxHashSet::default();
    let matters = |inst: &Instruction, used: &FxHashSet<Id>| match inst.op {
        _ if module.is_debug(inst) => false,
        Op::Store => local(inst.id(0)).is_none_or(|root| used.contains(&root)),
        Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionCall => true,
        _ => {
            inst.result == Id::NONE
                || used.contains(&inst.result)
                || Atomic::decode(inst).is_some()
                || module.extended(inst).is_some_and(|(set, _)| set != ExtSet::Glsl)
                || (inst.op == Op::ExtInst && inst.ids_from(2).any(|id| local(id).is_some()))
        }
    };
    loop {
        let before = used.len();
        for inst in body.iter().rev() {
            if matters(inst, &used) {
                used.extend(module.id_operands(inst));
            }
        }
        if used.len() == before {
            return body.iter().filter(|inst| matters(inst, &used)).collect();
        }
    }
}

//! The new entry point: it picks the code that a workgroup runs, and opens and closes each log.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use trace_format::Record;

use super::LogShape;
use super::writer::Writer;
use crate::{Id, Instruction};

impl Writer<'_> {
    /// `plain` is the entry point's copy without probes, if there is one.
    pub fn entry_point(&mut self, plain: Option<Id>) -> Id {
        let void = self.declare(Op::TypeVoid, Id::NONE, &[]);
        let signature = self.declare(Op::TypeFunction, Id::NONE, &[void.0]);
        let function = self.raw(Op::Function, void, vec![0, signature.0]);
        self.value(Op::Label, Id::NONE, &[]);
        let (zero, cell) = (self.constant(0), self.vector(self.uint, 4));
        let header = self.cell(zero);
        let header = self.value(Op::Load, cell, &[header]);
        let shape = [0, 1, 2].map(|at| self.component(header, at));
        let slot = if self.pixel.is_some() { self.wave_slot() } else { self.slot() };
        let records = self.test(Op::ULessThan, &[slot, shape[2]]);
        if let Some(plain) = plain {
            let [yes, no, end] = std::array::from_fn(|_| self.fresh());
            self.effect(Op::SelectionMerge, &[end, Id(0)]);
            self.effect(Op::BranchConditional, &[records, yes, no]);
            self.label(yes);
            self.recorded_run(void, shape, slot, records);
            self.effect(Op::Branch, &[end]);
            self.label(no);
            self.value(Op::FunctionCall, void, &[plain]);
            self.effect(Op::Branch, &[end]);
            self.label(end);
        } else {
            self.recorded_run(void, shape, slot, records);
        }
        self.effect(Op::Return, &[]);
        self.effect(Op::FunctionEnd, &[]);
        function
    }

    fn label(&mut self, id: Id) {
        self.code.push(Instruction::new(Op::Label, Id::NONE, id, Vec::new()));
    }

    /// The workgroup's position among the chosen ones, or the largest word.
    fn slot(&mut self) -> Id {
        let [x, y, z] = self.built_in(BuiltIn::WorkgroupId);
        let [width, height, _] = self.settings.groups.map(|len| self.constant(len));
        let Record::Groups(chosen) = self.settings.record else {
            let row = self.multiply_add(z, height, y);
            return self.multiply_add(row, width, x);
        };
        let mut slot = self.constant(u32::MAX);
        for (position, group) in (0..).zip(chosen) {
            let mut candidate = self.constant(position);
            for (own, wanted) in [x, y, z].into_iter().zip(group.coordinates()) {
                let wanted = self.constant(wanted);
                let matches = self.test(Op::IEqual, &[own, wanted]);
                candidate = self.word(Op::Select, &[matches, candidate, slot]);
            }
            slot = candidate;
        }
        slot
    }

    fn recorded_run(&mut self, void: Id, [capacity, width, slots]: [Id; 3], slot: Id, records: Id) {
        let (index, threads) = match self.pixel {
            Some(_) => (BuiltIn::SubgroupLocalInvocationId, self.settings.wave_size),
            None => (BuiltIn::LocalInvocationIndex, self.plan.maps.group_threads()),
        };
        let [thread] = self.built_in(index);
        let [zero, threads, first] = [0, threads, LogShape::FIRST_CELL].map(|n| self.constant(n));
        let own = self.multiply_add(slot, threads, thread);
        let unread = self.word(Op::IMul, &[slots, threads]);
        let column = self.word(Op::Select, &[records, own, unread]);
        let summary = self.word(Op::IAdd, &[first, column]);
        let (start, log) = (self.word(Op::IAdd, &[summary, width]), self.log);
        let values = [zero, start, capacity, width];
        for pair in [log.count, log.start, log.capacity, log.width].into_iter().zip(values) {
            self.effect(Op::Store, &<[Id; 2]>::from(pair));
        }
        if self.pixel.is_some() {
            self.value(Op::FunctionCall, void, &[self.plan.entry.function]);
            return self.sum_up_pixel();
        }
        // A device is free in how it fills its waves, so the thread's index tells nothing of them.
        let [[wave], [lane], [size]] =
            [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId, BuiltIn::SubgroupSize]
                .map(|which| self.built_in(which));
        self.find_matrix_layouts(lane);
        self.value(Op::FunctionCall, void, &[self.plan.entry.function]);
        let count = self.word(Op::Load, &[log.count]);
        self.store_cell(summary, &[count, wave, lane, size]);
    }

    /// The words of a built-in.
    pub fn built_in<const LEN: usize>(&mut self, which: BuiltIn) -> [Id; LEN] {
        let words = if LEN == 1 { self.uint } else { self.vector(self.uint, LEN as u32) };
        let value = self.input(which, words);
        std::array::from_fn(|at| if LEN == 1 { value } else { self.component(value, at as u32) })
    }

    /// A built-in, as a value of this type. An entry point may list only one variable for each.
    pub fn input(&mut self, which: BuiltIn, wanted: Id) -> Id {
        let (module, entry) = (self.module, self.plan.entry.function);
        let declaration =
            module.globals().iter().find(|inst| inst.op == Op::EntryPoint && inst.id(1) == entry);
        let listed = declaration.into_iter().flat_map(|inst| inst.ids_from(inst.string(2).1));
        let variables = module.globals().iter().filter(|inst| inst.op == Op::Variable);
        let existing = (listed.chain(variables.map(|inst| inst.result)))
            .filter(|&id| module.decoration(id, Decoration::BuiltIn) == Some(which as u32))
            .find_map(|id| Some((id, module.pointee(module.type_of(id))?.1)));
        let is_it = |note: &&Instruction| {
            note.op == Op::Decorate
                && note.operands[1..] == [Decoration::BuiltIn as u32, which as u32]
        };
        let added = self.decorations.iter().find(is_it).map(|note| (note.id(0), wanted));
        let (variable, ty) = existing.or(added).unwrap_or_else(|| {
            let variable = self.variable(StorageClass::Input, wanted);
            self.decorate(variable, Decoration::BuiltIn, &[which as u32]);
            if self.pixel.is_some() && wanted == self.uint {
                self.decorate(variable, Decoration::Flat, &[]);
            }
            (variable, wanted)
        });
        self.interface.extend(existing.map(|_| variable));
        let value = self.value(Op::Load, ty, &[variable]);
        if ty == wanted { value } else { self.value(Op::Bitcast, wanted, &[value]) }
    }
}

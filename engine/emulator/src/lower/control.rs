//! Functions, blocks and branches.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;
use trace_format::{Location, SwitchGrouping};
use wavedbg_spirv::{Flow, Id, Instruction, When, switch_cases};

use super::joins::{Arrival, OpenLoop};
use super::picks::Pick;
use super::rejoin::Split;
use super::unrolling::Unrolling;
use super::value::{Cell, Root, Value};
use super::{Lowered, Lowering, Refusal};
use crate::alu::Alu;
use crate::ir::{Exit, Use, Val};
use crate::memory_model::Semantics;

/// The deepest nesting of calls.
const MAX_CALL_DEPTH: usize = 64;

/// One inlined copy of a function.
pub struct Frame<'a> {
    pub flow: &'a Flow,
    call: Option<Location>,
    /// For each block, the edges that lead to it.
    pub arrivals: Vec<Vec<Arrival>>,
    loops: FxHashMap<usize, OpenLoop>,
    /// By merge block: the switches that run one value at a time, and the lanes that wait their turn.
    turns: FxHashMap<usize, (OpenLoop, Arrival)>,
    /// By the block where their lanes may rejoin.
    splits: FxHashMap<usize, Split>,
    /// By their merge block.
    picks: FxHashMap<usize, Pick>,
    returns: Vec<Arrival>,
    /// The loops around the current block that are being unrolled, the innermost last.
    pub unrollings: Vec<Unrolling>,
}

impl Frame<'_> {
    /// Drops what some of its blocks have left, which were lowered to the graph's from `first` on.
    pub fn forget(&mut self, blocks: std::ops::Range<usize>, first: usize) {
        for arrivals in self.arrivals.iter_mut().chain([&mut self.returns]) {
            arrivals.retain(|arrival| arrival.block < first);
        }
        self.turns.retain(|block, _| !blocks.contains(block));
        self.splits.retain(|block, _| !blocks.contains(block));
        self.picks.retain(|block, _| !blocks.contains(block));
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn entry_point(&mut self) {
        self.declare_tag();
        self.declare_helper_flag();
        if let Some(entry) = self.plan.maps.functions.values().first() {
            self.enter_scope(entry.scope);
        }
        let begun = self.declare_globals().and_then(|()| self.store_early());
        let ended = begun.and_then(|()| self.call(self.plan.entry.function, Vec::new()));
        if let Err(refusal) = ended {
            self.trap("the entry point", refusal);
        }
    }

    /// Inlines a call. None if no lane comes back from it.
    pub(super) fn call(&mut self, id: Id, arguments: Vec<Value>) -> Lowered<Option<Value>> {
        let function = self.module.function(id).filter(|f| f.parameters.len() == arguments.len());
        let (function, flow) = function.zip(self.plan.flow(id)).ok_or(super::MISMATCH)?;
        if self.calls.contains(&id) || self.calls.len() > MAX_CALL_DEPTH {
            return Err(Refusal::Invalid("a shader may not recurse, or nest calls deeper than 64"));
        }
        let callers = self.ids.count();
        self.ids.extend(function.parameters.iter().copied().zip(arguments));
        let (locals, split) = (self.locals.len(), self.split());
        self.calls.push(id);
        let mut frame = Frame {
            flow,
            call: self.location,
            arrivals: flow.blocks.iter().map(|_| Vec::new()).collect(),
            loops: FxHashMap::default(),
            turns: FxHashMap::default(),
            splits: FxHashMap::default(),
            picks: FxHashMap::default(),
            returns: Vec::new(),
            unrollings: Vec::new(),
        };
        let mut index = 0;
        while index < flow.blocks.len() {
            if self.enter_block(&mut frame, index) && !self.is_too_large() {
                self.block(&mut frame, index);
            }
            index = self.next_block(&mut frame, index);
        }
        self.calls.pop();
        self.ids.truncate(callers);
        self.location = frame.call;
        self.locals.truncate(locals);
        for arrival in &mut frame.returns {
            arrival.state.drain(locals..arrival.state.len() - 1);
        }
        let returned = self.arrive(frame.returns).then(|| self.state.pop()).flatten();
        if returned.is_some() {
            self.rejoin(split);
        }
        Ok(returned)
    }

    /// False if no lane can get there.
    fn enter_block(&mut self, frame: &mut Frame<'a>, index: usize) -> bool {
        if let Some((turn, waiting)) = frame.turns.remove(&index) {
            self.arrive(vec![waiting]);
            let back = self.jump(Vec::new());
            self.close_loop(&turn, &back);
        }
        if index == 0 {
            return true;
        }
        if !self.arrive(std::mem::take(&mut frame.arrivals[index])) {
            return false;
        }
        let block = &frame.flow.blocks[index];
        if let Some(pick) = frame.picks.remove(&index) {
            self.end_pick(&pick);
        }
        if let Some(split) = frame.splits.remove(&index) {
            self.rejoin(split);
        }
        if let Some((merge, next_turn)) = block.merge.zip(block.continue_target) {
            if frame.unrollings.last().is_none_or(|unrolling| unrolling.header != index) {
                self.begin_loop(frame, index, merge);
            }
            frame.splits.insert(next_turn, self.split());
        }
        let handed = self.state.split_off(self.locals.len().min(self.state.len()));
        for (phi, value) in self.phis(frame.flow, index).zip(handed) {
            self.ids.insert(phi.result, value);
        }
        true
    }

    fn begin_loop(&mut self, frame: &mut Frame<'a>, header: usize, merge: usize) {
        let range = &frame.flow.blocks[header].range;
        frame.splits.insert(merge, self.split());
        self.location = self.plan.location(range.end - 1).or(frame.call);
        if self.begin_unrolling(frame, header, merge) {
            return;
        }
        let (changed, locals) = (self.changed_locals(frame.flow, header..merge), self.locals.len());
        frame
            .loops
            .insert(header, self.open_loop(|slot| slot >= locals || changed.contains(&slot)));
    }

    fn block(&mut self, frame: &mut Frame<'a>, index: usize) {
        let range = frame.flow.blocks[index].range.clone();
        let instructions = self.module.instructions();
        // The label's probes follow the phis and the variables.
        let leads = |inst: &Instruction| matches!(inst.op, Op::Label | Op::Variable);
        let last_leading = range.clone().rfind(|&at| leads(&instructions[at]));
        for position in range.clone() {
            let inst = &instructions[position];
            self.visited += 1;
            self.position = position;
            self.location = self.plan.location(position).or(frame.call);
            match self.step(frame, index, position) {
                Ok(true) if Some(position) == last_leading => self.probes(range.start, When::After),
                Ok(true) => {}
                Ok(false) => return,
                Err(refusal) => return self.trap(&self.instruction_name(inst), refusal),
            }
        }
    }

    /// Lowers one instruction with its probes. False if no lane gets behind it.
    fn step(&mut self, frame: &mut Frame<'a>, index: usize, position: usize) -> Lowered<bool> {
        let inst = &self.module.instructions()[position];
        if matches!(inst.op, Op::BranchConditional | Op::Switch) {
            let shadow = self.cell(inst.id(0))?.shadow;
            match self.begin_pick(frame.flow, index, shadow) {
                Some((merge, pick)) => drop(frame.picks.insert(merge, pick)),
                None => self.check_use(Use::Branch, shadow),
            }
        }
        self.probes(position, When::Before);
        match inst.op {
            Op::Label | Op::Phi => return Ok(true),
            Op::Variable if index > 0 => {
                return Err(Refusal::Invalid("it is outside its function's first block"));
            }
            Op::FunctionCall => {
                let arguments =
                    inst.ids_from(1).map(|id| self.value(id)).collect::<Lowered<_>>()?;
                let (path, caller) = (self.b.path, self.caller);
                self.caller = Some((path, self.location));
                let result = self.call(inst.id(0), arguments);
                (self.b.path, self.caller) = (path, caller);
                let Some(result) = result? else { return Ok(false) };
                self.ids.insert(inst.result, result);
            }
            _ if position + 1 == frame.flow.blocks[index].range.end => {
                return self.terminator(frame, index, inst).map(|()| false);
            }
            _ if self.skips_helpers(inst) => {
                return self.without_helpers(inst).map(|()| !self.is_too_large());
            }
            _ => self.instruction(inst)?,
        }
        self.probes(position, When::After);
        Ok(!self.is_too_large())
    }

    fn terminator(
        &mut self,
        frame: &mut Frame<'a>,
        index: usize,
        inst: &Instruction,
    ) -> Lowered<()> {
        let block = &frame.flow.blocks[index];
        if let Some(merge) = block.merge.filter(|_| !block.is_loop()) {
            frame.splits.insert(merge, self.split());
        }
        match (inst.op, block.successors.as_slice()) {
            (Op::Branch | Op::Switch, &[target]) => self.goto(frame, index, target),
            (Op::BranchConditional, &[yes, no]) => {
                let condition = self.cell(inst.id(0))?.low;
                self.foresee_turns(frame, inst.id(0), no);
                self.part(condition);
                if self.branch_off(frame, index, condition, yes)? {
                    self.goto(frame, index, no)?;
                }
                Ok(())
            }
            (Op::Switch, _) => self.switch(frame, index, inst),
            (Op::Return, _) if self.calls.len() == 1 => self.store_outputs(),
            (Op::Kill | Op::TerminateInvocation, _) if self.has_helpers() => Ok(()),
            (Op::Return | Op::ReturnValue, _) => {
                let value =
                    if inst.op == Op::Return { Value::Unset } else { self.value(inst.id(0))? };
                // Lanes that leave the entry point have nothing to wait for.
                if self.calls.len() > 1 {
                    frame.returns.push(self.jump(vec![value]));
                }
                Ok(())
            }
            (Op::Unreachable, _) => Err(Refusal::Invalid("a lane got there")),
            _ => Err(Refusal::Lacking),
        }
    }

    fn goto(&mut self, frame: &mut Frame<'a>, from: usize, target: usize) -> Lowered<()> {
        let handed = self.phi_inputs(frame.flow, from, target)?;
        let arrival = self.jump(handed);
        self.lead(frame, from, target, arrival)
    }

    /// Sends the lanes where `condition` holds to `target`. False if no others can remain.
    fn branch_off(
        &mut self,
        frame: &mut Frame<'a>,
        from: usize,
        condition: Val,
        target: usize,
    ) -> Lowered<bool> {
        match self.b.known(condition) {
            Some(0) => return Ok(true),
            Some(_) => return self.goto(frame, from, target).map(|()| false),
            None => {}
        }
        let handed = self.phi_inputs(frame.flow, from, target)?;
        self.b.block().exit = Exit::Branch(condition);
        self.b.block().branch_location = self.location;
        let (taken, rest) = (self.depart(handed), self.depart(Vec::new()));
        self.lead(frame, from, target, taken)?;
        Ok(self.arrive(vec![rest]))
    }

    fn lead(
        &mut self,
        frame: &mut Frame<'a>,
        from: usize,
        target: usize,
        edge: Arrival,
    ) -> Lowered<()> {
        frame
            .unrollings
            .iter_mut()
            .for_each(|it| it.is_left |= !(it.header..it.merge).contains(&target));
        if target > from || frame.unrollings.iter().any(|unrolling| unrolling.header == target) {
            frame.arrivals[target].push(edge);
        } else if !frame.loops.get(&target).is_some_and(|open| self.close_loop(open, &edge)) {
            return Err(Refusal::Needs(
                "a pointer that a loop moves to another variable".to_owned(),
            ));
        }
        Ok(())
    }

    fn switch(&mut self, frame: &mut Frame<'a>, index: usize, inst: &Instruction) -> Lowered<()> {
        let block = &frame.flow.blocks[index];
        let selector = self.cell(inst.id(0))?;
        let by_value = self.target.key.switch == SwitchGrouping::ByValue;
        if let Some(merge) = block.merge.filter(|_| by_value) {
            let turn = self.open_loop(|_| false);
            let first = selector.bits().map(|half| self.first_lane(half));
            let own_turn = self.equal(selector.bits(), first);
            self.b.block().exit = Exit::Branch(own_turn);
            let (now, later) = (self.depart(Vec::new()), self.depart(Vec::new()));
            frame.turns.insert(merge, (turn, later));
            self.arrive(vec![now]);
        }
        let (default, targets) = (block.successors[0], &block.successors[1..]);
        let mut conditions = std::collections::BTreeMap::<usize, Val>::new();
        for ((bits, _), &target) in switch_cases(self.module, inst).into_iter().zip(targets) {
            let case = self.constant_bits(bits);
            let matches = self.equal(selector.bits(), case);
            let any = conditions.entry(target).or_default();
            *any = self.b.alu(Alu::Or, [*any, matches]);
        }
        for (target, condition) in conditions.into_iter().filter(|&(target, _)| target != default) {
            self.part(condition);
            if !self.branch_off(frame, index, condition, target)? {
                return Ok(());
            }
        }
        self.goto(frame, index, default)
    }

    fn phis(&self, flow: &Flow, block: usize) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        let instructions = &self.module.instructions()[flow.blocks[block].range.clone()];
        instructions.iter().filter(|inst| inst.op == Op::Phi)
    }

    fn phi_inputs(&mut self, flow: &Flow, from: usize, target: usize) -> Lowered<Vec<Value>> {
        let input = |phi: &Instruction| {
            let mut pairs = phi.operands.as_chunks::<2>().0.iter();
            let pair = pairs.find(|[_, label]| *label == flow.blocks[from].label.0);
            pair.map(|&[value, _]| Id(value)).ok_or(Refusal::Invalid("a phi has no value for it"))
        };
        self.phis(flow, target).map(|phi| self.value(input(phi)?)).collect()
    }

    /// The places in the state that some blocks may write.
    fn changed_locals(&mut self, flow: &Flow, blocks: std::ops::Range<usize>) -> FxHashSet<usize> {
        let module = self.module;
        let mut changed = FxHashSet::from_iter([0]);
        for position in flow.blocks[blocks].iter().flat_map(|block| block.range.clone()) {
            let inst = &module.instructions()[position];
            self.visited += 1;
            let pointers = match inst.op {
                Op::Store | Op::CopyMemory => &inst.operands[..inst.operands.len().min(1)],
                Op::FunctionCall => inst.words_from(1),
                Op::DemoteToHelperInvocation => &[],
                Op::ExtInst if !module.is_debug(inst) => inst.words_from(2),
                _ => continue,
            };
            for pointer in pointers.iter().map(|&word| module.pointer_root(Id(word))) {
                let known = self.ids.get(pointer).or(self.globals.get(pointer));
                match known {
                    Some(Value::Pointer(super::Pointer { root: Root::Local(slot), .. })) => {
                        changed.insert(*slot);
                    }
                    None if module.storage_of(pointer).is_some() && !module.is_shared(pointer) => {
                        changed.extend(0..self.locals.len());
                    }
                    _ => {}
                }
            }
            if matches!(inst.op, Op::FunctionCall | Op::DemoteToHelperInvocation) {
                changed
                    .extend((0..self.locals.len()).take_while(|&slot| self.locals[slot].is_global));
            }
        }
        changed
    }

    /// Ends the block with a barrier, and begins the next.
    pub(super) fn barrier(&mut self, semantics: Semantics) {
        self.b.block().barrier_path = self.b.path;
        self.b.block().exit = Exit::Barrier { semantics, location: self.location };
        let behind = self.depart(Vec::new());
        self.arrive(vec![behind]);
        self.state[0] = Value::data(vec![Cell::default()]);
    }

    fn trap(&mut self, what: &str, refusal: Refusal) {
        let reason = match refusal {
            Refusal::Lacking => format!("the emulator does not support {what}"),
            Refusal::Needs(need) => format!("the emulator does not support {what} with {need}"),
            Refusal::Invalid(why) => format!("{what} is invalid: {why}"),
        };
        self.b.block().edges.clear();
        self.b.block().exit = Exit::Trap { reason, location: self.location };
    }
}

//! The lines of a function: which values get a name, and the nesting of its blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

use super::Listing;
use super::expressions::is_chain;
use crate::{Atomic, Flow, Function, Id, Instruction, SpirvError, switch_cases};

/// The most instructions that one line stands for, as a rule.
const MAX_WEIGHT: u32 = 8;

impl Listing<'_> {
    pub(super) fn function(&mut self, function: &Function) -> Result<(), SpirvError> {
        let (module, flow) = (self.module, Flow::new(self.module, function)?);
        let parameter = |id: &Id| {
            let ty = self.type_name(module.type_of(*id));
            format!("{ty} {}", self.name(*id, format!("v{}", id.0)))
        };
        let parameters = function.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let entry =
            crate::EntryPoint::all(module).into_iter().find(|it| it.function == function.id);
        let name = self
            .name(function.id, entry.map_or(format!("function{}", function.id.0), |it| it.name));
        let result = self.type_name(module.instructions()[function.range.start].ty);
        self.line("");
        let line = self.line(&format!("{result} {name}({parameters}) {{"));
        self.line_of.insert(function.range.start, line);
        let statements = self.statements(&flow);
        // The headers of the constructs that are open.
        let mut open = Vec::<usize>::new();
        self.depth = 1;
        for index in 0..flow.blocks.len() {
            while open.pop_if(|header| flow.blocks[*header].merge <= Some(index)).is_some() {
                self.close("}");
            }
            if let Some(&header) = open.last() {
                self.begin_arm(&flow, header, index);
            }
            if self.block(&flow, index, &statements) {
                open.push(index);
            }
        }
        (0..self.depth).for_each(|_| self.close("}"));
        Ok(())
    }

    fn close(&mut self, text: &str) {
        self.depth -= 1;
        self.line(text);
    }

    /// The positions of the instructions that get a line of their own. Any other is spelled out in
    /// a later line, and is so harmless or so near to it that it can count as part of the next.
    fn statements(&mut self, flow: &Flow) -> FxHashSet<usize> {
        let (module, all) = (self.module, self.module.instructions());
        let positions = || flow.blocks.iter().flat_map(|block| block.range.clone());
        let mut users = FxHashMap::<Id, Vec<usize>>::default();
        for position in positions().filter(|at| !module.is_debug(&all[*at])) {
            module
                .id_operands(&all[position])
                .for_each(|id| users.entry(id).or_default().push(position));
        }
        let (mut statements, mut weights) = (FxHashSet::default(), FxHashMap::<Id, u32>::default());
        let mut candidates = FxHashSet::default();
        for position in positions() {
            let (inst, id) = (&all[position], all[position].result);
            let weight =
                1 + module.id_operands(inst).filter_map(|id| weights.get(&id)).sum::<u32>();
            let is_single = users.get(&id).is_some_and(|all| all.len() == 1);
            if self.is_free(inst) {
                weights.insert(id, weight - 1);
            } else if is_single && weight <= MAX_WEIGHT && !self.has_effect(inst) {
                candidates.insert(position);
                weights.insert(id, weight);
            } else if !matches!(inst.op, Op::Label | Op::SelectionMerge | Op::LoopMerge)
                && !module.is_debug(inst)
            {
                statements.insert(position);
            }
        }
        for block in &flow.blocks {
            // The instructions that the next statement is made of.
            let mut parts = FxHashSet::default();
            for position in block.range.clone().rev() {
                let own = users.get(&all[position].result);
                let is_part = own.is_some_and(|all| all.iter().all(|user| parts.contains(user)));
                let feeds_phi =
                    own.is_some_and(|own| own.iter().any(|user| all[*user].op == Op::Phi));
                if candidates.contains(&position) && (!is_part || feeds_phi) {
                    statements.insert(position);
                }
                if statements.contains(&position) {
                    parts = FxHashSet::from_iter([position]);
                } else if is_part {
                    parts.insert(position);
                }
            }
        }
        statements
    }

    /// Whether it can be spelled out wherever it is used: it is short, and gives the same there.
    fn is_free(&self, inst: &Instruction) -> bool {
        let module = self.module;
        let is_simple = |id| self.constants.bits(id).is_some() || module.op_of(id) == Op::Variable;
        let is_fixed = |pointer| {
            matches!(
                module.storage_of(pointer),
                Some(StorageClass::Input | StorageClass::PushConstant)
            ) && module.pointer_links(pointer).1.into_iter().all(is_simple)
        };
        let is_handle =
            matches!(module.op_of(inst.ty), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage);
        is_handle
            || is_chain(inst.op)
            || matches!(inst.op, Op::ImageTexelPointer | Op::Undef)
            || (inst.op == Op::Load && is_fixed(inst.id(0)))
            || (inst.op == Op::CopyObject
                && module.pointee(inst.ty).is_some()
                && !module.is_address(inst.ty))
    }

    fn has_effect(&self, inst: &Instruction) -> bool {
        inst.is_subgroup_operation()
            || Atomic::decode(inst).is_some()
            || matches!(inst.op, Op::Phi | Op::Variable | Op::FunctionCall)
    }

    /// Begins the `else` or the `case` that a block is the start of.
    fn begin_arm(&mut self, flow: &Flow, header: usize, index: usize) {
        let (block, last) = (&flow.blocks[header], flow.blocks[header].terminator(self.module));
        let mut labels = Vec::new();
        if block.continue_target == Some(index) && flow.blocks[index].range.len() > 2 {
            labels.push("continuing:".to_owned());
        } else if last.op == Op::Switch {
            let cases = switch_cases(self.module, last).into_iter();
            labels.extend(
                cases
                    .filter(|(_, label)| flow.index(*label) == Some(index))
                    .map(|(bits, _)| format!("case {bits}:")),
            );
            labels.extend(
                (block.successors[0] == index && last.operands.len() > 2)
                    .then(|| "default:".to_owned()),
            );
        } else if !block.is_loop() && block.successors.get(1) == Some(&index) && index != header + 1
        {
            labels.push("} else {".to_owned());
        }
        for label in labels {
            self.close(&label);
            self.depth += 1;
        }
    }

    /// Returns whether it opens a construct.
    fn block(&mut self, flow: &Flow, index: usize, statements: &FxHashSet<usize>) -> bool {
        let (module, block) = (self.module, &flow.blocks[index]);
        if block.is_loop() {
            self.line("loop {");
            self.depth += 1;
        }
        let mut pending = Vec::new();
        for position in block.range.clone().skip(1) {
            let inst = &module.instructions()[position];
            pending.push(position);
            let lines = match statements.contains(&position) {
                true if position + 1 == block.range.end => self.terminator(flow, index),
                true => vec![self.statement(inst)],
                false
                    if inst.result == Id::NONE || inst.op == Op::Undef || module.is_debug(inst) =>
                {
                    continue;
                }
                false => {
                    self.spelled.insert(inst.result, self.operation(inst));
                    continue;
                }
            };
            let first = self.lines.len() as u32 + u32::from(!lines.is_empty());
            lines.iter().for_each(|line| _ = self.line(line));
            self.line_of.extend(pending.drain(..).map(|position| (position, first)));
        }
        let opens = !block.is_loop() && self.opens(flow, index);
        self.depth += usize::from(opens);
        opens || block.is_loop()
    }

    fn statement(&mut self, inst: &Instruction) -> String {
        let id = inst.result;
        match inst.op {
            Op::Store => {
                format!("{} = {};", self.place(inst.id(0)).text, self.value(inst.id(1)).text)
            }
            Op::Variable => {
                let ty =
                    self.type_name(self.module.pointee(inst.ty).map_or(Id::NONE, |(_, ty)| ty));
                let start = inst
                    .ids_from(1)
                    .map(|id| format!(" = {}", self.value(id).text))
                    .collect::<String>();
                format!("{ty} {}{start};", self.name(id, format!("local{}", id.0)))
            }
            _ if id == Id::NONE || self.module.op_of(inst.ty) == Op::TypeVoid => {
                self.operation(inst).text + ";"
            }
            _ => {
                let (ty, value) = (self.type_name(inst.ty), self.operation(inst).text);
                format!("{ty} {} = {value};", self.name(id, format!("v{}", id.0)))
            }
        }
    }

    /// Whether a selection has blocks of its own.
    fn opens(&self, flow: &Flow, index: usize) -> bool {
        flow.blocks[index].merge.is_some_and(|merge| merge > index + 1)
    }

    fn terminator(&self, flow: &Flow, index: usize) -> Vec<String> {
        let (block, inst) = (&flow.blocks[index], flow.blocks[index].terminator(self.module));
        let condition = |side: usize| {
            if side == 0 { self.value(inst.id(0)).text } else { self.value(inst.id(0)).negated() }
        };
        let jump = |side: usize| jump(flow, self.module, index, block.successors[side]);
        let opens = !block.is_loop() && self.opens(flow, index);
        match inst.op {
            Op::Branch => jump(0).map(str::to_owned).into_iter().collect(),
            Op::BranchConditional => {
                let mut lines: Vec<_> = (0..2)
                    .filter_map(|side| Some(format!("if ({}) {}", condition(side), jump(side)?)))
                    .collect();
                let first = usize::from(block.successors[0] != index + 1);
                lines.extend(opens.then(|| format!("if ({}) {{", condition(first))));
                lines.extend(lines.is_empty().then(|| format!("if ({}) {{}}", condition(0))));
                lines
            }
            Op::Switch if inst.operands.len() == 2 => {
                opens.then(|| "once {".to_owned()).into_iter().collect()
            }
            Op::Switch => {
                vec![format!("switch ({}) {{{}", condition(0), if opens { "" } else { "}" })]
            }
            Op::Return => vec!["return;".to_owned()],
            Op::ReturnValue => vec![format!("return {};", condition(0))],
            _ => vec![self.operation(inst).text + ";"],
        }
    }
}

/// The statement for an edge that leaves a construct early.
fn jump(flow: &Flow, module: &crate::Module, from: usize, to: usize) -> Option<&'static str> {
    let mut is_in_switch = false;
    for header in flow.headers(from).map(|header| &flow.blocks[header]) {
        let is_switch = header.terminator(module).op == Op::Switch;
        if header.merge == Some(to) && (is_switch || header.is_loop()) {
            return Some(if is_in_switch { "break loop;" } else { "break;" })
                .filter(|_| !is_switch || to != from + 1);
        } else if header.continue_target == Some(to) {
            let is_next = to <= from + 1
                && flow.headers(from).next().is_some_and(|own| flow.blocks[own].is_loop());
            return (!is_next).then_some("continue;");
        } else if header.is_loop() {
            return None;
        }
        is_in_switch |= is_switch;
    }
    None
}

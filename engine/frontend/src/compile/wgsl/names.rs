//! Keeps what naga would lose: the names of `let`, of arguments and of overrides, and the line at
//! which a `var` gets its first value.

use std::collections::{BTreeMap, HashSet};

use naga::proc::TypeResolution;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Block, Expression, Handle, Span, Statement, TypeInner, UniqueArena};
use spirv::Op;
use wavedbg_spirv::{Id, Instruction, Module, SpirvError, string_words};

/// Marks a local that gets its first value from a store. No WGSL name holds a blank.
const ADDED: &str = "let ";

/// Stores each named value to a local of that name, right where the value comes to be.
pub fn store_named_values(module: &mut naga::Module, info: &ModuleInfo) {
    for (handle, function) in module.functions.iter_mut() {
        name_values(function, &info[handle], &mut module.types);
    }
    for (index, entry) in module.entry_points.iter_mut().enumerate() {
        name_values(&mut entry.function, info.get_entry_point(index), &mut module.types);
    }
}

/// The stores that still wait for their place.
#[derive(Default)]
struct Stores {
    /// By the expression that a statement computes.
    computed: BTreeMap<Handle<Expression>, Statement>,
    /// Of arguments and constants, which no statement computes; the last in the text first.
    given: Vec<(Span, Statement)>,
    /// Of the variables that naga sets up at the start of the function; the last in the text first.
    declared: Vec<(Span, Statement)>,
}

fn name_values(
    function: &mut naga::Function,
    info: &FunctionInfo,
    types: &mut UniqueArena<naga::Type>,
) {
    let mut stores = Stores { declared: first_values(function, types), ..Stores::default() };
    for (value, name) in std::mem::take(&mut function.named_expressions) {
        let ty = match &info[value].ty {
            TypeResolution::Handle(ty) => *ty,
            TypeResolution::Value(inner) if is_plain(inner) => {
                types.insert(naga::Type { name: None, inner: inner.clone() }, Span::UNDEFINED)
            }
            TypeResolution::Value(_) => continue,
        };
        if !is_plain(&types[ty].inner) || name == "phony" {
            continue;
        }
        let span = function.expressions.get_span(value);
        let local = naga::LocalVariable { name: Some(format!("{ADDED}{name}")), ty, init: None };
        let local = function.local_variables.append(local, span);
        let pointer = function.expressions.append(Expression::LocalVariable(local), span);
        let store = Statement::Store { pointer, value };
        if let Expression::FunctionArgument(index) = function.expressions[value] {
            // An input at a location keeps its name, by which a buffer fills it.
            let own = &mut function.arguments[index as usize];
            own.name.take_if(|_| !matches!(own.binding, Some(naga::Binding::Location { .. })));
        }
        match function.expressions[value].needs_pre_emit() {
            true => stores.given.push((span, store)),
            false => drop(stores.computed.insert(value, store)),
        }
    }
    stores.given.sort_by_key(|(span, _)| std::cmp::Reverse(start(*span)));
    stores.place(&mut function.body, &function.expressions);
}

/// Takes their initial values from the user's variables, and gives stores for them instead.
fn first_values(
    function: &mut naga::Function,
    types: &UniqueArena<naga::Type>,
) -> Vec<(Span, Statement)> {
    let mut stored = HashSet::new();
    store_spans(&function.body, &mut stored);
    let mut stores = Vec::new();
    let locals = &mut function.local_variables;
    for handle in locals.iter().map(|(handle, _)| handle).collect::<Vec<_>>() {
        let (span, local) = (locals.get_span(handle), &mut locals[handle]);
        let Some(name) = local.name.as_mut().filter(|_| is_plain(&types[local.ty].inner)) else {
            continue;
        };
        name.insert_str(0, ADDED);
        if !stored.contains(&span.to_range()) {
            let mut append = |expression| function.expressions.append(expression, span);
            let value =
                local.init.take().unwrap_or_else(|| append(Expression::ZeroValue(local.ty)));
            let pointer = append(Expression::LocalVariable(handle));
            stores.push((span, Statement::Store { pointer, value }));
        }
    }
    stores.sort_by_key(|(span, _)| std::cmp::Reverse(start(*span)));
    stores
}

fn store_spans(block: &Block, spans: &mut HashSet<Option<std::ops::Range<usize>>>) {
    for (statement, span) in block.span_iter() {
        match statement {
            Statement::Store { .. } => drop(spans.insert(span.to_range())),
            Statement::Block(inner) => store_spans(inner, spans),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                store_spans(first, spans);
                store_spans(second, spans);
            }
            Statement::Switch { cases, .. } => {
                cases.iter().for_each(|case| store_spans(&case.body, spans));
            }
            _ => {}
        }
    }
}

/// The local that an expression points into, or loads from.
fn local_of(
    mut value: Handle<Expression>,
    expressions: &naga::Arena<Expression>,
) -> Option<Handle<naga::LocalVariable>> {
    loop {
        value = match expressions[value] {
            Expression::LocalVariable(local) => return Some(local),
            Expression::Load { pointer: base }
            | Expression::Access { base, .. }
            | Expression::AccessIndex { base, .. } => base,
            _ => return None,
        };
    }
}

fn is_plain(ty: &TypeInner) -> bool {
    use TypeInner::{Array, Matrix, Scalar, Struct, Vector};
    matches!(ty, Scalar(_) | Vector { .. } | Matrix { .. } | Array { .. } | Struct { .. })
}

fn start(span: Span) -> usize {
    span.to_range().map_or(0, |range| range.start)
}

fn end(span: Span) -> usize {
    span.to_range().map_or(0, |range| range.end)
}

impl Stores {
    fn place(&mut self, block: &mut Block, expressions: &naga::Arena<Expression>) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            while let Some((at, store)) = self.given.pop_if(|(at, _)| start(*at) <= start(span)) {
                block.push(store, at);
            }
            // A variable is set up before the first statement behind it, or before its `for` loop.
            let reach = match statement {
                Statement::Block(_) | Statement::If { .. } | Statement::Switch { .. } => {
                    start(span) + 1
                }
                _ => end(span),
            };
            while let Some((at, store)) = self.declared.pop_if(|(at, _)| end(*at) < reach) {
                block.push(store, at);
            }
            let mut result = None;
            match &mut statement {
                Statement::Emit(range) => {
                    for value in range.clone() {
                        // naga may give the load in `a += b` the place of the declaration of `a`.
                        let read = local_of(value, expressions);
                        let is_due = |(_, store): &(Span, Statement)| matches!(*store, Statement::Store { pointer, .. } if local_of(pointer, expressions) == read);
                        let due = read.and_then(|_| self.declared.iter().position(is_due));
                        for (at, store) in due
                            .iter()
                            .flat_map(|&from| self.declared.split_off(from).into_iter().rev())
                        {
                            block.push(store, at);
                        }
                        let span = expressions.get_span(value);
                        block.push(
                            Statement::Emit(naga::Range::new_from_bounds(value, value)),
                            span,
                        );
                        block.extend(self.computed.remove(&value).map(|store| (store, span)));
                    }
                    continue;
                }
                Statement::Block(inner) => self.place(inner, expressions),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    self.place(first, expressions);
                    self.place(second, expressions);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| self.place(&mut case.body, expressions));
                }
                Statement::Call { result: made, .. } | Statement::Atomic { result: made, .. } => {
                    result = *made
                }
                Statement::WorkGroupUniformLoad { result: made, .. }
                | Statement::SubgroupBallot { result: made, .. }
                | Statement::SubgroupGather { result: made, .. }
                | Statement::SubgroupCollectiveOperation { result: made, .. } => {
                    result = Some(*made)
                }
                _ => {}
            }
            block.push(statement, span);
            block.extend(
                result.and_then(|made| self.computed.remove(&made)).map(|store| (store, span)),
            );
        }
    }
}

/// Gives the added locals their own names and no initial value, and makes each override a constant of
/// its own.
pub fn tidy(module: &Module, overrides: &[&str]) -> Result<Module, SpirvError> {
    let mut bound = module.bound;
    let mut copies = BTreeMap::<Id, Vec<Id>>::new();
    let mut instructions = Vec::new();
    for inst in module.instructions() {
        let mut inst = inst.clone();
        match inst.op {
            Op::Name => {
                let (mut target, name) = (inst.id(0), inst.string(1).0);
                if matches!(
                    module.op_of(target),
                    Op::Constant | Op::ConstantTrue | Op::ConstantFalse
                ) {
                    // naga shares one constant among all the names and literals of one value.
                    if !overrides.contains(&name.as_str()) {
                        continue;
                    }
                    copies.entry(target).or_default().push(Id(bound));
                    target = Id(bound);
                    bound += 1;
                }
                inst.operands =
                    [vec![target.0], string_words(name.trim_start_matches(ADDED))].concat();
            }
            Op::Variable
                if module.name(inst.result).is_some_and(|name| name.starts_with(ADDED)) =>
            {
                inst.operands.truncate(1);
            }
            _ => {}
        }
        for &copy in copies.get(&inst.result).into_iter().flatten() {
            let op = match inst.op {
                Op::ConstantTrue => Op::SpecConstantTrue,
                Op::ConstantFalse => Op::SpecConstantFalse,
                _ => Op::SpecConstant,
            };
            instructions.push(Instruction::new(op, inst.ty, copy, inst.operands.clone()));
        }
        instructions.push(inst);
    }
    Module::assemble(module.version, module.generator, bound, instructions)
}

//! The control flow of one function, in the order in which a wave runs it.
//!
//! The order follows the declared merges: a construct's blocks lie between its header and its merge
//! block, the true side comes first, cases come as written, and a loop's continue target comes
//! behind its body. So every edge goes forward, except those back to a loop's header.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::{Function, Id, Instruction, Module, SpirvError, scalar_type};

/// The blocks of a function that its entry reaches, by an edge or as a declared merge.
#[derive(Clone, Debug)]
pub struct Flow {
    pub blocks: Vec<Block>,
    by_label: FxHashMap<Id, usize>,
}

/// One block. Other blocks are named by their index in [`Flow::blocks`].
#[derive(Clone, Debug)]
pub struct Block {
    pub label: Id,
    /// From its label to its terminator, in the module's instructions.
    pub range: Range<usize>,
    /// True then false; or the default, then one for each case.
    pub successors: Vec<usize>,
    /// Its merge block, if it is a header.
    pub merge: Option<usize>,
    /// Its continue target, if it is a loop's header.
    pub continue_target: Option<usize>,
    /// The header of the innermost construct that it lies in, not counting its own.
    pub header: Option<usize>,
    /// Its immediate dominator; none for the entry, and for a block that no edge reaches.
    pub dominator: Option<usize>,
}

impl Block {
    pub fn terminator<'m>(&self, module: &'m Module) -> &'m Instruction {
        &module.instructions()[self.range.end - 1]
    }

    pub fn is_loop(&self) -> bool {
        self.continue_target.is_some()
    }
}

impl Flow {
    pub fn new(module: &Module, function: &Function) -> Result<Self, SpirvError> {
        let invalid = |what: &str| SpirvError::Invalid(format!("function {} {what}", function.id));
        let label = |range: &Range<usize>| module.instructions()[range.start].result;
        let written: FxHashMap<Id, usize> =
            function.blocks.iter().enumerate().map(|(at, range)| (label(range), at)).collect();
        let mut blocks = Vec::new();
        for range in &function.blocks {
            let block = read_block(module, range.clone(), &written);
            blocks.push(block.ok_or_else(|| invalid("branches to a block that it lacks"))?);
        }
        if blocks.is_empty() {
            return Err(invalid("has no body"));
        }
        let mut blocks = renumber(&blocks, &structured_order(module, &blocks));
        link(&mut blocks).ok_or_else(|| invalid("has control flow that is not structured"))?;
        let by_label = blocks.iter().enumerate().map(|(at, block)| (block.label, at)).collect();
        Ok(Self { blocks, by_label })
    }

    pub fn index(&self, label: Id) -> Option<usize> {
        self.by_label.get(&label).copied()
    }

    /// The headers of the constructs that a block lies in, innermost first. A loop's header lies in
    /// its own loop.
    pub(crate) fn headers(&self, block: usize) -> impl Iterator<Item = usize> {
        let own = &self.blocks[block];
        let first = if own.is_loop() { Some(block) } else { own.header };
        std::iter::successors(first, |&header| self.blocks[header].header)
    }

    pub(crate) fn dominates(&self, above: usize, below: usize) -> bool {
        std::iter::successors(Some(below), |&block| self.blocks[block].dominator)
            .find(|&block| block <= above)
            == Some(above)
    }
}

/// The bits and the target of each case of an `OpSwitch`.
pub fn switch_cases(module: &Module, inst: &Instruction) -> Vec<(u64, Id)> {
    let bits = scalar_type(module, module.type_of(inst.id(0))).map_or(32, |scalar| scalar.bits());
    let words = if bits == 64 { 3 } else { 2 };
    let case = |words: &[u32]| {
        let (label, literal) = words.split_last().expect("a chunk is not empty");
        let value = literal.iter().rev().fold(0, |value, &word| value << 32 | u64::from(word));
        (value & u64::MAX >> (64 - bits), Id(*label))
    };
    inst.words_from(2).chunks_exact(words).map(case).collect()
}

fn read_block(
    module: &Module,
    range: Range<usize>,
    written: &FxHashMap<Id, usize>,
) -> Option<Block> {
    let body = &module.instructions()[range.clone()];
    let find = |label: Id| written.get(&label).copied();
    let last = body.last()?;
    let labels = match last.op {
        Op::Branch => vec![last.id(0)],
        Op::BranchConditional => vec![last.id(1), last.id(2)],
        Op::Switch => {
            let cases = switch_cases(module, last).into_iter().map(|(_, label)| label);
            std::iter::once(last.id(1)).chain(cases).collect()
        }
        _ => Vec::new(),
    };
    let declared = body.iter().rfind(|inst| matches!(inst.op, Op::SelectionMerge | Op::LoopMerge));
    let (merge, continue_target) = match declared {
        Some(inst) if inst.op == Op::LoopMerge => {
            (Some(find(inst.id(0))?), Some(find(inst.id(1))?))
        }
        Some(inst) => (Some(find(inst.id(0))?), None),
        None => (None, None),
    };
    Some(Block {
        label: body[0].result,
        range,
        successors: labels.into_iter().map(find).collect::<Option<_>>()?,
        merge,
        continue_target,
        header: None,
        dominator: None,
    })
}

/// A reverse postorder in which the merge block and the continue target count as last successors.
fn structured_order(module: &Module, blocks: &[Block]) -> Vec<usize> {
    let children = |index: usize| {
        let block = &blocks[index];
        let mut children = block.successors.clone();
        if block.terminator(module).op == Op::Switch {
            children.sort_unstable();
        }
        children.extend(block.continue_target.into_iter().chain(block.merge));
        children
    };
    let mut seen = vec![false; blocks.len()];
    let mut order = Vec::new();
    let mut stack = vec![(0, children(0))];
    seen[0] = true;
    while let Some((block, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(child) if !std::mem::replace(&mut seen[child], true) => {
                stack.push((child, children(child)));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

fn renumber(blocks: &[Block], order: &[usize]) -> Vec<Block> {
    let mut rank = vec![0; blocks.len()];
    for (new, &old) in order.iter().enumerate() {
        rank[old] = new;
    }
    let renumbered = |block: &Block| Block {
        successors: block.successors.iter().map(|&old| rank[old]).collect(),
        merge: block.merge.map(|old| rank[old]),
        continue_target: block.continue_target.map(|old| rank[old]),
        ..block.clone()
    };
    order.iter().map(|&old| renumbered(&blocks[old])).collect()
}

/// Fills in headers and dominators. None if constructs do not nest, or an edge goes
/// back to something other than the header of a loop around it.
fn link(blocks: &mut [Block]) -> Option<()> {
    let mut open: Vec<(usize, usize)> = Vec::new();
    for index in 0..blocks.len() {
        while open.pop_if(|(_, merge)| *merge <= index).is_some() {}
        blocks[index].header = open.last().map(|&(header, _)| header);
        if let Some(merge) = blocks[index].merge {
            let nests = open.last().is_none_or(|&(_, outer)| merge <= outer);
            (merge > index && nests).then_some(())?;
            open.push((index, merge));
        }
        let reached = index == 0 || blocks[index].dominator.is_some();
        for target in blocks[index].successors.clone() {
            if target <= index {
                let encloses = blocks[target].is_loop() && blocks[target].merge > Some(index);
                (encloses && target != 0).then_some(())?;
            } else if reached {
                let known = blocks[target].dominator.unwrap_or(index);
                blocks[target].dominator = Some(common_dominator(blocks, known, index));
            }
        }
    }
    Some(())
}

fn common_dominator(blocks: &[Block], mut a: usize, mut b: usize) -> usize {
    while a != b {
        let later = if a > b { &mut a } else { &mut b };
        *later = blocks[*later].dominator.unwrap_or(0);
    }
    a
}

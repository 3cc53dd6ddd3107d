//! What loops need: turns for waves that poll, and values for lanes that left early.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Maps, Space};

use crate::ir::{Graph, Inst, Load, Move};
use crate::sources::{AccessKind, Sources};

/// A loop that reads with atomics or coherent loads may well wait for another wave. One with plain
/// loads should not, but it is given its chance too.
const POLLING_WEIGHT: u32 = 256;
const READING_WEIGHT: u32 = 1;

pub fn weigh_polling(graph: &mut Graph, maps: &Maps, sources: &Sources) {
    let weight = |inst: &Inst| match inst {
        Inst::Atomic(_) => POLLING_WEIGHT,
        Inst::Load(Load { access, .. }) if maps.memories[access.memory].space != Space::Push => {
            let polls = sources.access(access.id).kind == AccessKind::Poll;
            if polls { POLLING_WEIGHT } else { READING_WEIGHT }
        }
        _ => 0,
    };
    let weights: Vec<u32> = graph
        .blocks
        .iter()
        .map(|block| block.insts.iter().map(weight).max().unwrap_or(0))
        .collect();
    for blocks in graph.loops() {
        graph.blocks[blocks.start].polling =
            weights[blocks.clone()].iter().copied().max().unwrap_or(0);
    }
}

/// Moves the blocks that cannot lead to a loop's next turn behind that loop, as a compiler may.
pub fn move_exits_behind(graph: &mut Graph) {
    for nth in (0..graph.loops().len()).rev() {
        let blocks = graph.loops()[nth].clone();
        let mut stays = vec![false; graph.blocks.len()];
        stays[blocks.start] = true;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in blocks.clone().rev() {
                let leads_back = graph.blocks[index].edges.iter().any(|edge| stays[edge.target]);
                changed |= leads_back && !std::mem::replace(&mut stays[index], true);
            }
        }
        let mut order: Vec<usize> = (0..graph.blocks.len()).collect();
        order[blocks].sort_by_key(|&index| !stays[index]);
        super::reorder(graph, &order);
    }
}

/// Instructions write all lanes, so the next turn of a loop overwrites what the lanes that left it
/// still need. Those lanes take a copy along as they leave.
pub fn keep_escaping_values(graph: &mut Graph) {
    let loops = graph.loops();
    let innermost = innermost_loops(&loops, graph.blocks.len());
    let mut homes = vec![0; graph.values.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        block.insts.iter().flat_map(Inst::results).for_each(|val| homes[val.index()] = index);
        for edge in &block.edges {
            edge.moves.iter().for_each(|step| homes[step.to.index()] = edge.target);
        }
    }
    let mut copies = FxHashMap::default();
    let mut escaping = Vec::new();
    for (index, block) in graph.blocks.iter_mut().enumerate() {
        for val in block.uses_mut() {
            let home = homes[val.index()];
            let Some(blocks) = innermost[home].map(|nth| &loops[nth]) else { continue };
            if !blocks.contains(&index) {
                *val = *copies.entry(*val).or_insert_with_key(|&from| {
                    graph.values.push(graph.values[from.index()]);
                    let to = crate::ir::Val(graph.values.len() as u32 - 1);
                    escaping.push((Move { to, from, escapes: true }, home..blocks.end));
                    to
                });
            }
        }
    }
    for (step, blocks) in escaping {
        let edges = graph.blocks[blocks.clone()].iter_mut().flat_map(|block| &mut block.edges);
        edges.filter(|edge| edge.target >= blocks.end).for_each(|edge| edge.moves.push(step));
    }
}

/// For each block, the index of the innermost loop around it.
pub fn innermost_loops(loops: &[Range<usize>], blocks: usize) -> Vec<Option<usize>> {
    let mut innermost = vec![None; blocks];
    for (nth, range) in loops.iter().enumerate() {
        innermost[range.clone()].fill(Some(nth));
    }
    innermost
}

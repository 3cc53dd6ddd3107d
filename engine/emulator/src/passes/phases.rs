//! Finds the loads of groupshared memory that cannot race, since nothing writes that memory between
//! the barriers around them.

use trace_format::{Maps, MemoryId, Space};

use crate::ir::{Atomic, Exit, Graph, Inst, Load, Store};
use crate::memory_model::Class;

pub fn mark_quiet_loads(graph: &mut Graph, maps: &Maps) {
    // Allocations that share a bit count as one.
    let bit = |id: MemoryId| match &maps.memories[id] {
        memory if memory.space == Space::Shared => 1u64 << (memory.aliases.unwrap_or(id).0 % 64),
        _ => 0,
    };
    let (mut ahead, mut within, mut starts) = (Vec::new(), Vec::new(), vec![0]);
    for (index, block) in graph.blocks.iter().enumerate() {
        ahead.push(block.insts.iter().fold(0, |written, inst| match inst {
            Inst::Store(Store { access, .. }) | Inst::Atomic(Atomic { access, .. }) => {
                written | bit(access.memory)
            }
            _ => written,
        }));
        match block.exit {
            Exit::Barrier { semantics, .. } if semantics.orders_workgroup(Class::Shared) => {
                starts.push(block.edges[0].target)
            }
            _ => within.extend(block.edges.iter().map(|edge| (index, edge.target))),
        }
    }
    // What may be written from a block on, and then what any thread of its phase may write.
    spread(&mut ahead, within.iter().rev().map(|&(from, to)| (to, from)));
    let mut written = vec![0; ahead.len()];
    starts.into_iter().for_each(|start| written[start] = ahead[start]);
    spread(&mut written, within.iter().copied());
    for (block, written) in graph.blocks.iter_mut().zip(written) {
        for inst in &mut block.insts {
            if let Inst::Load(Load { access, .. }) = inst {
                access.quiet = bit(access.memory) & !written != 0;
            }
        }
    }
}

fn spread(bits: &mut [u64], edges: impl Iterator<Item = (usize, usize)> + Clone) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (from, to) in edges.clone() {
            changed |= bits[from] & !bits[to] != 0;
            bits[to] |= bits[from];
        }
    }
}

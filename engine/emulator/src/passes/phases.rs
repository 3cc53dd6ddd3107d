//! Finds the loads of groupshared memory that cannot race, since nothing writes that memory between
//! the barriers around them.

use spirv::{Capability, Op};
use trace_format::{MemoryId, Space};
use wavedbg_spirv::Plan;

use crate::ir::{Exit, Graph, Kind};

pub fn mark_quiet_loads(graph: &mut Graph, plan: &Plan) {
    // Memories that share a bit count as one. With an explicit layout, they are one.
    let alias = plan.module.globals().iter().any(|inst| {
        inst.op == Op::Capability
            && inst.word(0) == Capability::WorkgroupMemoryExplicitLayoutKHR as u32
    });
    let bit = |memory: MemoryId| match plan.maps.memories[memory].space {
        Space::Shared => 1u64 << if alias { 0 } else { memory.0 % 64 },
        Space::Buffer { .. } | Space::Push => 0,
    };
    let (mut ahead, mut within, mut starts) = (Vec::new(), Vec::new(), vec![0]);
    for (index, block) in graph.blocks.iter().enumerate() {
        ahead.push(block.insts.iter().fold(0, |written, inst| match inst.kind {
            Kind::Store(access) | Kind::Atomic(access, _) => written | bit(access.memory),
            _ => written,
        }));
        match block.exit {
            Exit::Barrier { .. } => starts.push(block.edges[0].target),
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
            if let Kind::Load(access) = &mut inst.kind {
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

//! What each dispatch asks of a program, worked out once so that none has to walk its steps.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{Location, Maps, Space};

use crate::ir::{AcrossKind, AtomicOp, Block, Graph, Inst};
use crate::program::Stretch;

/// See [`crate::program::Program::lines`].
pub fn lines(graph: &Graph) -> Vec<Location> {
    let on_edges = graph.blocks.iter().flat_map(|block| &block.edges).flat_map(|edge| &edge.lines);
    let all = graph.blocks.iter().flat_map(|block| &block.lines).chain(on_edges);
    let mut lines = Vec::from_iter(all.copied().collect::<FxHashSet<_>>());
    lines.sort_unstable();
    lines
}

/// Where some lines stand among `all`.
pub fn places(lines: &[Location], all: &[Location]) -> Vec<u32> {
    let distinct: FxHashSet<_> = lines.iter().collect();
    distinct.into_iter().map(|line| all.partition_point(|other| other < line) as u32).collect()
}

pub fn stretch(block: &Block, all: &[Location], maps: &Maps) -> Stretch {
    let writes = |inst: &Inst| match inst {
        Inst::Print(_) => true,
        Inst::Load(_) => false,
        Inst::Atomic(atomic) if atomic.op == AtomicOp::Load => false,
        _ => inst.access().is_some_and(|(it, _)| maps.memories[it.memory].space != Space::Shared),
    };
    Stretch { lines: places(&block.lines, all), writes: block.insts.iter().any(writes) }
}

/// See [`crate::program::Program::is_solitary`].
pub fn is_solitary(graph: &Graph) -> bool {
    graph.blocks.iter().flat_map(|block| &block.insts).any(|inst| match inst {
        Inst::Across(across) => matches!(across.kind, AcrossKind::WholeWorkgroup),
        _ => matches!(inst, Inst::Print(_) | Inst::Clock(_)),
    })
}

/// See [`crate::program::Program::accesses`].
pub fn accesses(graph: &Graph, loops: &[Range<usize>]) -> Vec<(Inst, bool)> {
    let (mut accesses, mut known) = (Vec::<(Inst, bool)>::new(), FxHashMap::<_, usize>::default());
    let innermost = super::loops::innermost_loops(loops, graph.blocks.len());
    for (block, is_in_loop) in graph.blocks.iter().zip(innermost.iter().map(Option::is_some)) {
        for inst in &block.insts {
            let Some((access, _)) = inst.access() else { continue };
            match known.entry((inst.name(), access.memory, access.id.0, access.bytes)) {
                Entry::Occupied(at) if !matches!(inst, Inst::Atomic(_)) => {
                    accesses[*at.get()].1 = true
                }
                entry => {
                    entry.or_insert(accesses.len());
                    accesses.push((inst.clone(), is_in_loop));
                }
            }
        }
    }
    accesses
}

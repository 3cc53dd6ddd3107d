//! From the lowered graph to a program that can run.

mod allocate;
mod loops;
mod moves;
mod pairs;
mod phases;
mod simplify;

use trace_format::Rejoin;

use crate::ir::Graph;
use crate::lanes::Isa;
use crate::lower::Target;
use crate::program::Program;
use crate::sources::Sources;

pub fn finish(mut graph: Graph, target: Target<'_>, sources: &Sources, isa: Isa) -> Program {
    // Before dead loads go, so that waves take their turns alike with and without checks and probes.
    loops::weigh_polling(&mut graph, target, sources);
    simplify::remove_trivial_moves(&mut graph);
    simplify::remove_dead_code(&mut graph, target.options.checks);
    if target.options.schedule.rejoin == Rejoin::ExitsBehindLoop
        && !target.plan.maps.maximal_reconvergence
    {
        loops::move_exits_behind(&mut graph);
    }
    simplify::skip_empty_blocks(&mut graph);
    loops::keep_escaping_values(&mut graph);
    pairs::fuse_pairs(&mut graph);
    phases::mark_quiet_loads(&mut graph, target.plan);
    allocate::allocate(graph, isa)
}

/// Keeps only the blocks in `order`, in that order.
fn reorder(graph: &mut Graph, order: &[usize]) {
    let mut rank = vec![0; graph.blocks.len()];
    for (new, &old) in order.iter().enumerate() {
        rank[old] = new;
    }
    graph.blocks = order.iter().map(|&old| std::mem::take(&mut graph.blocks[old])).collect();
    for edge in graph.blocks.iter_mut().flat_map(|block| &mut block.edges) {
        edge.target = rank[edge.target];
    }
}

//! From the lowered graph to a program that can run. Tests and debug builds verify the graph after
//! each pass.

mod allocate;
mod bare;
mod loops;
mod members;
mod moves;
mod pairs;
mod phases;
mod runs;
mod simplify;
mod summary;

use trace_format::Rejoin;

use crate::ir::Graph;
use crate::lower::Target;
use crate::sources::Sources;
pub use allocate::allocate;
pub use bare::bare;
pub use members::separate_groupshared;

/// Pairs of operations are worth their kernels only where no machine code is made.
pub fn optimize(graph: &mut Graph, target: Target<'_>, sources: &Sources, fuses: bool) {
    let verifies = cfg!(any(test, debug_assertions));
    // An invalid module may read a value on a way that never wrote it, which is no fault of a pass.
    let is_in_order = verifies && graph.verify_shape().and_then(|()| graph.verify_order()).is_ok();
    let mut pass = |name: &str, run: &dyn Fn(&mut Graph)| {
        run(graph);
        let order = |()| if is_in_order || cfg!(test) { graph.verify_order() } else { Ok(()) };
        if verifies && let Err(fault) = graph.verify_shape().and_then(order) {
            panic!("the graph is invalid after {name}: {fault}\n{graph}");
        }
    };
    let (key, maps) = (target.key, &target.plan.maps);
    pass("lowering", &|_| {});
    // Before dead loads go, so that waves take their turns alike with and without checks and probes.
    pass("weigh_polling", &|graph| loops::weigh_polling(graph, maps, sources));
    pass("remove_trivial_moves", &simplify::remove_trivial_moves);
    pass("remove_dead_code", &|graph| simplify::remove_dead_code(graph, key.checks));
    if key.rejoin == Rejoin::ExitsBehindLoop && !maps.maximal_reconvergence {
        pass("move_exits_behind", &loops::move_exits_behind);
    }
    pass("skip_empty_blocks", &simplify::skip_empty_blocks);
    pass("keep_escaping_values", &loops::keep_escaping_values);
    pass("fuse_pairs", &|graph| pairs::fuse_pairs(graph, fuses));
    pass("mark_quiet_loads", &|graph| phases::mark_quiet_loads(graph, maps));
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

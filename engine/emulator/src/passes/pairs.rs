//! Folds an operation into the one that uses its result, where nothing else does.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Kind, Val, Vals};

pub fn fuse_pairs(graph: &mut Graph) {
    let mut uses = vec![0u32; graph.values.len()];
    for block in &mut graph.blocks {
        block.uses_mut().for_each(|val| uses[val.index()] += 1);
    }
    for index in 0..graph.blocks.len() {
        let mut insts = std::mem::take(&mut graph.blocks[index].insts);
        let mut fused = vec![false; insts.len()];
        let mut single = FxHashMap::<Val, _>::default();
        for (at, inst) in insts.iter_mut().enumerate() {
            let Kind::Alu(op) = inst.kind else { continue };
            let result = inst.results[0];
            if graph.is_shadow(result) {
                continue;
            }
            let inner = |side: usize| {
                let &(at, inner, a, b) = single.get(inst.args.get(side)?)?;
                let outer = if side == 0 { op } else { op.mirror()? };
                let pair = Kind::Pair { outer, inner };
                outer.pairs_with(inner).then(|| (at, pair, [a, b, inst.args[1 - side]]))
            };
            if let Some((at, pair, args)) = inner(0).or_else(|| inner(1)) {
                fused[at] = true;
                (inst.kind, inst.args) = (pair, Vals::from_slice(&args));
            } else if let (&[a, b, ..], 1) = (&inst.args[..], uses[result.index()]) {
                single.insert(result, (at, op, a, b));
            }
        }
        let mut fused = fused.into_iter();
        insts.retain(|_| fused.next() == Some(false));
        graph.blocks[index].insts = insts;
    }
}

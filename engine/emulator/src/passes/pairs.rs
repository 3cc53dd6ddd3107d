//! Folds an operation into the one that uses its result, where nothing else does.
//!
//! Shadows that are exact to the bit read values too. That must cost nothing while no value is
//! undefined, so an operation that only they still need is skipped along with them.

use rustc_hash::FxHashMap;

use crate::ir::{Compute, Def, Graph, Inst, Pair, Val};

/// Without `fuses`, it only finds the operations to skip.
pub fn fuse_pairs(graph: &mut Graph, fuses: bool) {
    let mut uses = vec![0u32; graph.values.len()];
    for block in &graph.blocks {
        block.uses().for_each(|val| uses[val.index()] += 1);
    }
    let for_shadows = skip_with_shadows(graph, &uses);
    for index in (0..graph.blocks.len()).filter(|_| fuses) {
        let mut insts = std::mem::take(&mut graph.blocks[index].insts);
        let mut gone = vec![false; insts.len()];
        let mut single = FxHashMap::<Val, _>::default();
        for (at, inst) in insts.iter_mut().enumerate() {
            let Inst::Compute(Compute { op, ref operands, result }) = *inst else { continue };
            if graph.is_shadow(result) {
                continue;
            }
            let inner = |side: usize| {
                let &(at, inner, a, b) = single.get(operands.get(side)?)?;
                let outer = if side == 0 { op } else { op.mirror()? };
                let pair = || Pair { outer, inner, a, b, c: operands[1 - side], result };
                outer.pairs_with(inner).then(|| (at, operands[side], pair()))
            };
            if let Some((at, folded, pair)) = inner(0).or_else(|| inner(1)) {
                *inst = pair.into();
                match for_shadows[folded.index()] {
                    0 => gone[at] = true,
                    _ => graph.values[folded.index()] = Def::Shadow,
                }
            } else if let &[a, b, ..] = &operands[..]
                && uses[result.index()] == for_shadows[result.index()] + 1
            {
                single.insert(result, (at, op, a, b));
            }
        }
        let mut gone = gone.into_iter();
        insts.retain(|_| gone.next() == Some(false));
        graph.blocks[index].insts = insts;
    }
}

/// Counts, for each value, the uses by shadows that follow it with only arithmetic between. Tracking
/// cannot begin there, so a value that has no other use becomes a shadow itself.
fn skip_with_shadows(graph: &mut Graph, uses: &[u32]) -> Vec<u32> {
    let mut for_shadows = vec![0; uses.len()];
    let is_arithmetic = |inst: &Inst| matches!(inst, Inst::Compute(_));
    for run in graph.blocks.iter().flat_map(|block| block.insts.split(|inst| !is_arithmetic(inst)))
    {
        let mut later = FxHashMap::<Val, u32>::default();
        for inst in run.iter().rev() {
            let Inst::Compute(Compute { operands, result, .. }) = inst else { continue };
            let at = result.index();
            for_shadows[at] = later.remove(result).unwrap_or(0);
            if for_shadows[at] == uses[at] {
                graph.values[at] = Def::Shadow;
            }
            if graph.values[at] == Def::Shadow {
                operands.iter().for_each(|&val| *later.entry(val).or_default() += 1);
            }
        }
    }
    for_shadows
}

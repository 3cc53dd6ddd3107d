//! Gives each member of a [bundle](crate::bundle) groupshared memory of its own.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use trace_format::MemoryId;

use crate::alu::Alu;
use crate::ir::{Atomic, Compute, Def, Graph, Input, Inst, Load, Store, Val};
use crate::layout::Layout;

/// Moves each offset to its member's copy. The accesses of a block that share an offset share the test
/// of its bounds, so all of them are outside if one is. The bundle then gives up.
pub fn separate_groupshared(graph: &mut Graph, layout: &Layout) {
    let mut pinned = FxHashMap::default();
    for index in 0..graph.blocks.len() {
        let mut insts = std::mem::take(&mut graph.blocks[index].insts);
        let mut extents = FxHashMap::<(MemoryId, Val), u32>::default();
        for (access, address) in insts.iter().filter_map(Inst::access) {
            let extent = extents.entry((access.memory, address.offset)).or_default();
            *extent = access.displacement.saturating_add(access.bytes).max(*extent);
        }
        let (mut moved, mut all) = (FxHashMap::default(), Vec::with_capacity(insts.len()));
        for mut inst in insts.drain(..) {
            if let Inst::Load(Load { access, address, .. })
            | Inst::Store(Store { access, address, .. })
            | Inst::Atomic(Atomic { access, address, .. }) = &mut inst
                && let Some(window) = layout.window(access.memory, 0)
                && let Some(pitch) = layout.usage[window.allocation].pitch()
            {
                let key = (access.memory, address.offset);
                address.offset = *moved.entry(key).or_insert_with(|| {
                    let count = (window.len + 1).saturating_sub(extents[&key]);
                    let defs =
                        [Def::Input(Input::Member(pitch)), Def::Constant(1), Def::Constant(count)];
                    let [start, one, count] =
                        defs.map(|def| *pinned.entry(def).or_insert_with(|| graph.add_value(def)));
                    let (operands, result) =
                        (smallvec![start, key.1, one, count], graph.add_value(Def::Computed));
                    all.push(Compute { op: Alu::Index, operands, result }.into());
                    result
                });
            }
            all.push(inst);
        }
        graph.blocks[index].insts = all;
    }
}

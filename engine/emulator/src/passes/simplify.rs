//! Removes what lowering made in case it was needed.

use crate::ir::{Exit, Graph, Inst, Val};

/// Replaces each value that all its edges give the same value, or itself.
pub fn remove_trivial_moves(graph: &mut Graph) {
    let mut inputs: Vec<_> = graph.move_inputs().into_iter().collect();
    inputs.sort_unstable_by_key(|&(to, _)| to);
    let mut alias: Vec<Val> = (0..graph.values.len() as u32).map(Val).collect();
    let resolve = |alias: &[Val], mut val: Val| {
        while alias[val.index()] != val {
            val = alias[val.index()];
        }
        val
    };
    loop {
        let before = inputs.len();
        inputs.retain(|(to, from)| {
            let mut others = from.iter().map(|&val| resolve(&alias, val)).filter(|val| val != to);
            let first = others.next().unwrap_or(Val::ZERO);
            let differ = others.any(|other| other != first);
            if !differ {
                alias[to.index()] = first;
            }
            differ
        });
        if inputs.len() == before {
            break;
        }
    }
    for block in &mut graph.blocks {
        for edge in &mut block.edges {
            edge.moves.retain(|step| alias[step.to.index()] == step.to);
        }
        block.uses_mut().for_each(|val| *val = resolve(&alias, *val));
    }
}

/// With checks on, a load stays even if its value is unused: it may race, or be out of bounds. An
/// atomic whose results are unused loses them.
pub fn remove_dead_code(graph: &mut Graph, checks: bool) {
    let has_effect = |inst: &Inst| match inst {
        Inst::Load(_) | Inst::RowLoad(_) => checks,
        Inst::Atomic(_) | Inst::Clock(_) => true,
        _ => inst.results().is_empty(),
    };
    let inputs = graph.move_inputs();
    let mut producers = vec![None; graph.values.len()];
    let mut pending = Vec::new();
    for block in &graph.blocks {
        for inst in &block.insts {
            match has_effect(inst) {
                true => pending.extend(inst.args()),
                false => inst.results().iter().for_each(|val| producers[val.index()] = Some(inst)),
            }
        }
        if let Exit::Branch(condition) = block.exit {
            pending.push(condition);
        }
    }
    let mut live = vec![false; graph.values.len()];
    while let Some(val) = pending.pop() {
        if !std::mem::replace(&mut live[val.index()], true) {
            pending.extend(producers[val.index()].iter().flat_map(|inst| inst.args()));
            pending.extend(inputs.get(&val).into_iter().flatten());
        }
    }
    for block in &mut graph.blocks {
        block.insts.retain_mut(|inst| {
            let used = inst.results().iter().any(|val| live[val.index()]);
            if !used && let Inst::Atomic(atomic) = inst {
                atomic.contents = None;
            }
            used || has_effect(inst)
        });
        for edge in &mut block.edges {
            edge.moves.retain(|step| live[step.to.index()]);
        }
    }
}

/// Leads edges past the blocks that only jump on. Lanes that would have met there meet at the target.
pub fn skip_empty_blocks(graph: &mut Graph) {
    let count = graph.blocks.len();
    let mut needed = vec![false; count];
    let mut entries = vec![0; count];
    needed[0] = true;
    for (index, block) in graph.blocks.iter().enumerate() {
        let passes_on = matches!(block.exit, Exit::Jump) && block.edges[0].target > index;
        needed[index] |= !passes_on || !block.insts.is_empty();
        for edge in &block.edges {
            needed[edge.target] |= edge.target <= index || !edge.moves.is_empty();
            entries[edge.target] += 1;
        }
    }
    for index in (0..count).rev() {
        for at in 0..graph.blocks[index].edges.len() {
            let target = graph.blocks[index].edges[at].target;
            if !needed[target] {
                let mut edge = graph.blocks[target].edges[0].clone();
                edge.lines.extend(&graph.blocks[target].lines);
                graph.blocks[index].edges[at] = edge;
            }
        }
        // Moves are cheaper once, behind the meeting, than on each edge before it.
        needed[index] |= entries[index] > 1
            && graph.blocks[index].edges.iter().any(|edge| !edge.moves.is_empty());
    }
    super::reorder(graph, &(0..count).filter(|&index| needed[index]).collect::<Vec<_>>());
}

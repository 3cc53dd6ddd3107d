//! Strips a graph to what decides the bits that it stores. Two builds of a shader whose bare graphs are
//! equal give the same outputs, wherever those are defined.

use crate::ir::{
    Access, Atomic, Block, Def, Edge, Exit, Graph, Inst, Load, Move, RowLoad, RowReset, RowStore,
    Rows, Store, Val,
};
use crate::sources::AccessId;

/// It has no shadows, names or lines, and its values are numbered as they come. None if a shadow
/// decides a value.
pub fn bare(mut graph: Graph) -> Option<Graph> {
    let (mut numbers, mut values) = (vec![None; graph.values.len()], vec![Def::Constant(0)]);
    numbers[0] = Some(Val::ZERO);
    let blocks = std::mem::take(&mut graph.blocks);
    let mut renumber = |val: &mut Val| match graph.values[val.index()] {
        Def::Shadow => *val = Val::ZERO,
        def => {
            *val = *numbers[val.index()].get_or_insert_with(|| {
                values.push(def);
                Val(values.len() as u32 - 1)
            })
        }
    };
    let mut all = Vec::new();
    for Block { mut insts, exit, edges, polling, .. } in blocks {
        insts.retain(|inst| {
            !graph.only_tracks(inst) && !matches!(inst, Inst::Unwritten(_) | Inst::Undefine(_))
        });
        let exit = match exit {
            Exit::Barrier { semantics, .. } => Exit::Barrier { semantics, location: None },
            Exit::Trap { reason, .. } => Exit::Trap { reason, location: None },
            Exit::End | Exit::Jump | Exit::Branch(_) => exit,
        };
        let edges = edges.into_iter().map(|Edge { target, mut moves, .. }| {
            moves.retain(|step| !graph.is_shadow(step.to));
            Edge { target, moves, lines: Vec::new() }
        });
        let mut block = Block { insts, exit, edges: edges.collect(), polling, ..Block::default() };
        block.insts.iter_mut().for_each(forget_source);
        if block.uses().any(|val| graph.is_shadow(val)) {
            return None;
        }
        block.uses_mut().for_each(&mut renumber);
        block.insts.iter_mut().flat_map(Inst::results_mut).for_each(&mut renumber);
        let moves = block.edges.iter_mut().flat_map(|edge| &mut edge.moves);
        moves.for_each(|Move { to, .. }| renumber(to));
        all.push(block);
    }
    Some(Graph { values, blocks: all, rows: graph.rows })
}

/// Clears what only findings need, and the shadows that are only passed on.
fn forget_source(inst: &mut Inst) {
    match inst {
        Inst::Store(Store { shadow, .. }) | Inst::RowStore(RowStore { shadow, .. }) => {
            *shadow = Val::ZERO
        }
        Inst::Atomic(atomic) => atomic.operand.shadow = Val::ZERO,
        Inst::Shuffle(shuffle) => (shuffle.origin, shuffle.shadow) = (0, Val::ZERO),
        _ => {}
    }
    match inst {
        Inst::Load(Load { access, .. })
        | Inst::Store(Store { access, .. })
        | Inst::Atomic(Atomic { access, .. }) => {
            *access = Access { id: AccessId(0), unwritten: 0, inherited: 0, outside: 0, ..*access };
        }
        Inst::RowLoad(RowLoad { rows, .. })
        | Inst::RowStore(RowStore { rows, .. })
        | Inst::RowReset(RowReset { rows }) => {
            *rows = Rows { outside: 0, name: Default::default(), location: None, ..*rows };
        }
        _ => {}
    }
}

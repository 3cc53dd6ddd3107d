//! Gives values their registers, few enough to stay in the CPU's first cache.
//!
//! A value lives from its first write to its last read in the order of the blocks. That covers the
//! lanes that are parked too, since they wait at a later block.

use std::ops::Range;

use super::loops::innermost_loops;
use super::moves::sequence;
use crate::ir::{Def, Exit, Graph, Kind, Move, Val};
use crate::lanes::{AluStep, Isa};
use crate::program::{Action, Program, RunBlock, RunEdge, Step};

/// The first and the last position at which a value needs its register.
type Life = Option<(usize, usize)>;

pub fn allocate(mut graph: Graph, isa: Isa) -> Program {
    let loops = graph.loops();
    // Each block has a position for each instruction, one for its exit, and one behind that.
    let mut starts = vec![0];
    for block in &graph.blocks {
        starts.push(starts[starts.len() - 1] + block.insts.len() + 2);
    }
    let lives = lives(&graph, &loops, &starts);
    let (registers, mut program) = assign(&graph, &lives);
    for (index, mut block) in std::mem::take(&mut graph.blocks).into_iter().enumerate() {
        let exit_position = starts[index + 1] - 2;
        let mut steps: Vec<Step> = Vec::new();
        let mut skip = 0;
        for mut inst in block.insts.into_iter().rev() {
            let only_tracks = graph.only_tracks(&inst);
            inst.args
                .iter_mut()
                .chain(&mut inst.results)
                .for_each(|val| *val = registers[val.index()]);
            let action = match inst.kind {
                Kind::Alu(op) => Action::Alu(AluStep::new(isa, op, inst.results[0], &inst.args)),
                Kind::Pair { outer, inner } => {
                    Action::Alu(AluStep::pair(isa, outer, inner, inst.results[0], &inst.args))
                }
                _ => Action::Other(Box::new(inst)),
            };
            steps.push(Step { action, skip });
            skip = if only_tracks { skip + 1 } else { 0 };
        }
        steps.reverse();
        if let Exit::Branch(condition) = &mut block.exit {
            *condition = registers[condition.index()];
        }
        let lowest =
            block.edges.iter().enumerate().min_by_key(|(_, edge)| edge.target).map(|(at, _)| at);
        let edges = block.edges.iter().enumerate().map(|(at, edge)| {
            // The edge to the lowest block is taken last, so only it may use up a register.
            let [moves, shadow_moves] = [false, true].map(|shadows| {
                let own = edge.moves.iter().filter(|step| graph.is_shadow(step.to) == shadows);
                let located = own.map(|step| {
                    let dies = lowest == Some(at)
                        && matches!(graph.values[step.from.index()], Def::Computed | Def::Shadow)
                        && lives[step.from.index()].is_some_and(|(_, last)| last == exit_position);
                    let (to, from) = (registers[step.to.index()], registers[step.from.index()]);
                    (Move { to, from, escapes: step.escapes }, dies)
                });
                sequence(located.collect())
            });
            RunEdge {
                target: edge.target,
                shadows_from: moves.len(),
                moves: [moves, shadow_moves].concat(),
            }
        });
        program.blocks.push(RunBlock {
            steps,
            skip,
            edges: edges.collect(),
            exit: block.exit,
            sites: block.steps,
            polling: block.polling,
            loop_end: 0,
            loop_location: block.loop_location,
        });
    }
    for blocks in loops {
        program.blocks[blocks.start].loop_end = blocks.end;
    }
    program
}

fn lives(graph: &Graph, loops: &[Range<usize>], starts: &[usize]) -> Vec<Life> {
    let mut lives: Vec<Life> = vec![None; graph.values.len()];
    let mut touch = |val: Val, position: usize| {
        lives[val.index()].get_or_insert((position, position)).1 = position;
    };
    for (block, &start) in graph.blocks.iter().zip(starts) {
        for (position, inst) in (start..).zip(&block.insts) {
            inst.args.iter().chain(&inst.results).for_each(|&val| touch(val, position));
        }
        let exit = start + block.insts.len();
        if let Exit::Branch(condition) = block.exit {
            touch(condition, exit);
        }
        for step in block.edges.iter().flat_map(|edge| &edge.moves) {
            touch(step.from, exit);
            touch(step.to, exit);
        }
    }
    // A value that lives into a loop, or out of it, lives through all its turns.
    let innermost = innermost_loops(loops, graph.blocks.len());
    let outer =
        |nth: usize| loops[..nth].iter().rposition(|outer| outer.contains(&loops[nth].start));
    let outers: Vec<_> = (0..loops.len()).map(outer).collect();
    let around = |position: usize| {
        let block = starts.partition_point(|&start| start <= position) - 1;
        let chain = std::iter::successors(innermost[block], |&nth| outers[nth]);
        chain.map(|nth| starts[loops[nth].start]..starts[loops[nth].end])
    };
    for (first, last) in lives.iter_mut().flatten() {
        let left = around(*first).take_while(|span| !span.contains(last)).last();
        let entered = around(*last).take_while(|span| !span.contains(first)).last();
        *first = left.map_or(*first, |span| span.start);
        *last = entered.map_or(*last, |span| span.end - 1);
    }
    lives
}

/// Constants and inputs come first, then the rows, the values and the shadows.
fn assign(graph: &Graph, lives: &[Life]) -> (Vec<Val>, Program) {
    let mut registers = vec![Val::ZERO; graph.values.len()];
    let mut program = Program { fixed: vec![Def::Constant(0)], ..Program::default() };
    for (index, &def) in graph.values.iter().enumerate().skip(1) {
        if lives[index].is_some() && matches!(def, Def::Constant(_) | Def::Input(_)) {
            registers[index] = Val(program.fixed.len() as u32);
            program.fixed.push(def);
        }
    }
    let mut next = program.fixed.len() as u32 + graph.rows;
    for class in [Def::Computed, Def::Shadow] {
        program.shadows.start = next;
        let members = lives.iter().enumerate().filter(|&(index, _)| graph.values[index] == class);
        let members = members.filter_map(|(index, life)| Some((index, (*life)?)));
        // Births sort before deaths, so that no instruction writes a register that it reads.
        let mut events: Vec<_> = members
            .flat_map(|(index, (first, last))| [(first, false, index), (last, true, index)])
            .collect();
        events.sort_unstable();
        let mut free = Vec::new();
        for (_, dies, index) in events {
            if dies {
                free.push(registers[index]);
            } else {
                registers[index] = free.pop().unwrap_or_else(|| {
                    next += 1;
                    Val(next - 1)
                });
            }
        }
    }
    program.shadows.end = next;
    (registers, program)
}

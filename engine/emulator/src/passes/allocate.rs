//! Gives values their registers, few enough to stay in the CPU's first cache.
//!
//! A value lives from its first write to its last read in the order of the blocks. That covers the
//! lanes that are parked too, since they wait at a later block.

use std::ops::Range;

use trace_format::Maps;

use super::loops::innermost_loops;
use super::moves::sequence;
use super::{runs, summary};
use crate::ir::{Compute, Def, Exit, Graph, Inst, Move, Pair, Val};
use crate::lanes::{AluStep, Isa};
use crate::program::{Action, Program, Run, RunBlock, RunEdge, Step, Stretch};
use crate::sources::PathId;

/// The first and the last position at which a value needs its register.
type Life = Option<(usize, usize)>;

pub fn allocate(mut graph: Graph, maps: &Maps, isa: Isa, has_runs: bool) -> Program {
    let loops = graph.loops();
    let paths: Vec<_> = graph.blocks.iter_mut().map(|block| take_paths(&mut block.insts)).collect();
    // Each block has a position for each instruction, one for its exit, and one behind that.
    let mut starts = vec![0];
    for block in &graph.blocks {
        starts.push(starts[starts.len() - 1] + block.insts.len() + 2);
    }
    let mut lives = lives(&graph, &loops, &starts);
    let mut runs =
        if has_runs { place_runs(&graph, maps, &starts, &mut lives) } else { Vec::new() }
            .into_iter()
            .peekable();
    let (registers, mut program) = assign(&graph, &lives);
    (program.lines, program.accesses) = (summary::lines(&graph), summary::accesses(&graph, &loops));
    program.is_solitary = summary::is_solitary(&graph);
    let stretches: Vec<_> =
        graph.blocks.iter().map(|block| summary::stretch(block, &program.lines, maps)).collect();
    program.stretches.push(stretches[0].clone());
    for (index, mut block) in std::mem::take(&mut graph.blocks).into_iter().enumerate() {
        let exit_position = starts[index + 1] - 2;
        let mut steps = Vec::with_capacity(block.insts.len());
        let mut skip = 0;
        for (mut inst, path) in block.insts.into_iter().zip(paths[index].iter().copied()).rev() {
            let only_tracks = graph.only_tracks(&inst);
            inst.args_mut().into_iter().for_each(|val| *val = registers[val.index()]);
            inst.results_mut().into_iter().for_each(|val| *val = registers[val.index()]);
            let action = match inst {
                Inst::Compute(Compute { op, operands, result }) => {
                    Action::Alu(AluStep::new(isa, op, result, &operands))
                }
                Inst::Pair(Pair { outer, inner, a, b, c, result }) => {
                    Action::Alu(AluStep::pair(outer, inner, result, &[a, b, c]))
                }
                _ => Action::Other(Box::new(inst), path),
            };
            steps.push(Step { skip, ..Step::new(action) });
            skip = if only_tracks { skip + 1 } else { 0 };
        }
        steps.reverse();
        while let Some((_, start, mut run)) = runs.next_if(|run| run.0 == index) {
            let sources = run.sources.iter_mut().map(|source| &mut source.1);
            let outputs = run.outputs.iter_mut().map(|output| &mut output.register);
            let all = run.inputs.iter_mut().chain(outputs).chain(sources);
            all.for_each(|val| *val = registers[val.index()]);
            run.inputs.sort_unstable();
            run.inputs.dedup();
            steps[start].runs[usize::from(run.tracks)] = Some(program.runs.len() as u32);
            program.runs.push(run);
        }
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
            let Stretch { lines, writes } = &stretches[edge.target];
            let lines = [&summary::places(&edge.lines, &program.lines)[..], lines].concat();
            program.stretches.push(Stretch { lines, writes: *writes });
            RunEdge {
                target: edge.target,
                stretch: program.stretches.len() - 1,
                shadows_from: moves.len(),
                moves: [moves, shadow_moves].concat(),
            }
        });
        let edges = edges.collect();
        program.blocks.push(RunBlock {
            steps,
            skip,
            edges,
            exit: block.exit,
            sites: block.steps,
            polling: block.polling,
            loop_end: 0,
            loop_location: block.loop_location,
            branch_location: block.branch_location,
            loop_path: block.loop_path,
            barrier_path: block.barrier_path,
        });
    }
    for blocks in loops {
        program.blocks[blocks.start].loop_end = blocks.end;
    }
    program
}

/// Removes the instructions that name calls, and returns the call of each other one.
fn take_paths(insts: &mut Vec<Inst>) -> Vec<PathId> {
    let (mut path, mut paths) = (PathId::default(), Vec::new());
    insts.retain(|inst| {
        match inst {
            Inst::Within(within) => path = within.path,
            _ => paths.push(path),
        }
        !matches!(inst, Inst::Within(_))
    });
    paths
}

/// Each run with its block and its start. Its inputs and outputs now live through all of it.
fn place_runs(
    graph: &Graph,
    maps: &Maps,
    starts: &[usize],
    lives: &mut [Life],
) -> Vec<(usize, usize, Run)> {
    let (mut all, mut finder) = (Vec::new(), runs::Finder::new(graph, maps));
    for (index, block) in graph.blocks.iter().enumerate() {
        let last_use = |val: Val| lives[val.index()].map_or(0, |(_, last)| last - starts[index]);
        for tracks in [false, true] {
            let found = finder.find(&block.insts, tracks, &last_use);
            all.extend(found.into_iter().map(|(start, run)| (index, start, run)));
        }
    }
    for (index, start, run) in &all {
        let start = starts[*index] + start;
        for val in run.inputs.iter().chain(run.outputs.iter().map(|output| &output.register)) {
            let (first, last) = lives[val.index()].as_mut().expect("the run touches it");
            (*first, *last) = (start.min(*first), (start + run.len - 1).max(*last));
        }
    }
    all
}

fn lives(graph: &Graph, loops: &[Range<usize>], starts: &[usize]) -> Vec<Life> {
    let mut lives: Vec<Life> = vec![None; graph.values.len()];
    let mut touch = |val: Val, position: usize| {
        lives[val.index()].get_or_insert((position, position)).1 = position;
    };
    for (block, &start) in graph.blocks.iter().zip(starts) {
        for (position, inst) in (start..).zip(&block.insts) {
            inst.args().into_iter().chain(inst.results()).for_each(|val| touch(val, position));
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
        let event = |time: usize, index: usize| (time as u64) << 32 | index as u64;
        let mut events = Vec::new();
        for (index, (first, last)) in members {
            events.extend([event(2 * first, index), event(2 * last + 1, index)]);
        }
        events.sort_unstable();
        let mut free = Vec::new();
        for event in events {
            let (dies, index) = (event >> 32 & 1 == 1, event as u32 as usize);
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

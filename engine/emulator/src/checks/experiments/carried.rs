//! Whether a wave op carries a read into a write. The op needs the value of every lane, and the write
//! needs the op, so no lane can write before all have read.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ProgramKey;
use crate::ir::{Exit, Graph, Inst, Val};
use crate::job::Job;
use crate::lower::{Lessons, Target, lower};
use crate::sources::{AccessSite, Sources};

/// A shader's graph, with where each value comes from. It is lowered as the program was, so its
/// sites are the same.
pub struct Dependences {
    graph: Graph,
    sources: Sources,
    /// The block and the place in it of the instruction that gives a value.
    producers: FxHashMap<Val, (usize, usize)>,
    /// What the edges bring a value, apart from those that go back to the start of a loop.
    inputs: FxHashMap<Val, Vec<Val>>,
}

impl Dependences {
    pub fn new(job: &Job<'_>) -> Option<Self> {
        let (key, mut sources) = (&ProgramKey::new(job.dispatch, job.options), Sources::default());
        let waves = job.threads.len().div_ceil(job.wave_size) as u32;
        let target = Target { key, plan: job.plan, waves, records: false, follows: None };
        let graph = lower(target, &mut sources, &mut Lessons::default()).ok()?;
        let (mut producers, mut inputs) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for (index, block) in graph.blocks.iter().enumerate() {
            for (at, inst) in block.insts.iter().enumerate() {
                producers.extend(inst.results().into_iter().map(|val| (val, (index, at))));
            }
            let forward = block.edges.iter().filter(|edge| edge.target > index);
            for step in forward.flat_map(|edge| &edge.moves) {
                inputs.entry(step.to).or_default().push(step.from);
            }
        }
        Some(Self { graph, sources, producers, inputs })
    }

    /// Whether each write of one site depends, through a wave op, on a read of its memory at another.
    pub fn carries(&self, [read, write]: [AccessSite; 2]) -> bool {
        let at_site = |site| {
            let insts = self.graph.blocks.iter().flat_map(|block| &block.insts);
            insts.filter(move |inst| {
                inst.access().is_some_and(|(it, _)| self.sources.access(it.id) == site)
            })
        };
        let memory = |inst: &Inst| inst.access().map(|(access, _)| access.memory);
        let address =
            |inst: &Inst| inst.access().map(|(access, at)| (access.memory, at.element, at.offset));
        let reads: Vec<&Inst> = at_site(read).collect();
        let writes: Vec<&Inst> = at_site(write)
            .filter(|it| reads.iter().any(|read| memory(read) == memory(it)))
            .collect();
        let mut safe = FxHashSet::default();
        for write in &writes {
            let carried = self.carried_into(write);
            let is_meant = |load: &&Inst| {
                memory(load) == memory(write) && reads.iter().any(|read| std::ptr::eq(*read, *load))
            };
            if !carried.iter().any(is_meant) {
                return false;
            }
            safe.extend(carried.into_iter().filter(is_meant).chain([*write]).map(address));
        }
        // Another read of that site must go to the same address as one of those, or as the write.
        let mut rivals =
            reads.iter().filter(|read| writes.iter().any(|it| memory(it) == memory(read)));
        !writes.is_empty() && rivals.all(|read| safe.contains(&address(read)))
    }

    /// The loads that reach a write's value or address through a wave op which all their lanes run.
    fn carried_into(&self, write: &Inst) -> Vec<&Inst> {
        let mut pending: Vec<(Val, Option<usize>)> =
            write.args().into_iter().map(|val| (val, None)).collect();
        let (mut met, mut loads) = (FxHashSet::default(), Vec::new());
        while let Some((val, op)) = pending.pop() {
            if self.graph.is_shadow(val) || !met.insert((val, op)) {
                continue;
            }
            pending.extend(self.inputs.get(&val).into_iter().flatten().map(|&from| (from, op)));
            let Some(&(block, at)) = self.producers.get(&val) else { continue };
            let inst = &self.graph.blocks[block].insts[at];
            let op = match inst {
                Inst::Across(_) | Inst::Shuffle(_) | Inst::Combine(_) | Inst::MultiplyAdd(_) => {
                    Some(block)
                }
                Inst::Load(_) if op.is_some_and(|op| self.always_leads(block, op)) => {
                    loads.push(inst);
                    op
                }
                _ => op,
            };
            pending.extend(inst.args().into_iter().map(|arg| (arg, op)));
        }
        loads
    }

    /// Whether no way from one block goes past a later one. Leaving a loop between them is no such way.
    fn always_leads(&self, from: usize, to: usize) -> bool {
        self.graph.blocks[from..to.max(from)].iter().all(|block| {
            !matches!(block.exit, Exit::End) && block.edges.iter().all(|edge| edge.target <= to)
        })
    }
}

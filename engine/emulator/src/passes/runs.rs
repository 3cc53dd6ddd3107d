//! Finds the *runs* of a block: the stretches that machine code can compute in one go.
//!
//! A block has two sets of them, one for each state of the tracking of undefined values.

use trace_format::{Maps, MemoryId, Space};

use crate::ir::{Compute, Def, Graph, Inst, Load, Size, Val};
use crate::lanes::{MAX_SOURCES, has_native_form};
use crate::program::{Output, Run};

/// A longer stretch is several runs, so that the values of each fit in a frame.
const MAX_STEPS: usize = 600;

/// The most stores that wait for the end of a run, with their operands in registers of their own.
const MAX_STORES: usize = 8;

/// Finds the runs of one graph.
pub struct Finder<'a> {
    graph: &'a Graph,
    maps: &'a Maps,
    /// The run that is being gathered, with its number among those of the graph.
    open: Open,
    number: u32,
    /// For each value, what that or an earlier run does with it.
    roles: Vec<Roles>,
}

#[derive(Default)]
struct Open {
    members: Vec<usize>,
    stored: Vec<MemoryId>,
    run: Run,
}

/// The number of the last run for which a value was each of these.
#[derive(Clone, Copy, Default)]
struct Roles {
    input: u32,
    result: u32,
    offset: u32,
    deferred_operand: u32,
}

/// Whether an instruction gives no value, so that the interpreter may as well do it after the run.
fn is_deferred(inst: &Inst) -> bool {
    use Inst::{Descriptor, Magnitudes, Store, TexelValue, Uniform, Used};
    matches!(inst, Store(_) | Used(_) | Magnitudes(_) | Uniform(_) | Descriptor(_) | TexelValue(_))
}

/// Whether a load from one memory may see a store to another.
fn may_overlap(maps: &Maps, ids: [MemoryId; 2]) -> bool {
    let [a, b] = ids.map(|id| &maps.memories[id]);
    match (a.space, b.space) {
        (Space::Shared, Space::Shared) => {
            a.aliases.unwrap_or(ids[0]) == b.aliases.unwrap_or(ids[1])
        }
        (Space::Shared | Space::Push, _) | (_, Space::Shared | Space::Push) => false,
        _ => true,
    }
}

fn source(inst: &Inst) -> Option<(MemoryId, Val)> {
    match *inst {
        Inst::Load(Load { access, address, .. }) => Some((access.memory, address.element)),
        Inst::Size(Size { memory, element, .. }) => Some((memory, element)),
        _ => None,
    }
}

impl<'a> Finder<'a> {
    pub fn new(graph: &'a Graph, maps: &'a Maps) -> Self {
        let roles = vec![Roles::default(); graph.values.len()];
        Self { graph, maps, open: Open::default(), number: 1, roles }
    }

    /// The runs among some instructions, each with its start. They still name values, and not registers.
    /// `last_use` gives the position in the block after which a value is dead.
    pub fn find(
        &mut self,
        insts: &[Inst],
        tracks: bool,
        last_use: &impl Fn(Val) -> usize,
    ) -> Vec<(usize, Run)> {
        let (mut runs, graph) = (Vec::new(), self.graph);
        for (at, inst) in
            insts.iter().enumerate().filter(|(_, it)| tracks || !graph.only_tracks(it))
        {
            if !self.takes(inst) {
                runs.extend(self.close(insts, tracks, last_use));
                if !self.takes(inst) {
                    continue;
                }
            }
            self.add(at, inst);
        }
        runs.extend(self.close(insts, tracks, last_use));
        runs
    }

    fn takes(&self, inst: &Inst) -> bool {
        let Open { members, stored, run: Run { sources, .. } } = &self.open;
        members.len() < MAX_STEPS
            && match (inst, source(inst)) {
                (_, Some(source)) => {
                    self.roles[source.1.index()].result != self.number
                        && !stored.iter().any(|&stored| may_overlap(self.maps, [stored, source.0]))
                        && (sources.len() < MAX_SOURCES || sources.contains(&source))
                }
                (Inst::Compute(Compute { op, .. }), _) => has_native_form(*op),
                (Inst::Store(_), _) => stored.len() < MAX_STORES,
                _ => matches!(inst, Inst::Undefine(_)) || is_deferred(inst),
            }
    }

    fn add(&mut self, at: usize, inst: &Inst) {
        let (Open { members, stored, run }, number) = (&mut self.open, self.number);
        members.push(at);
        let own = at - members[0];
        for &val in &inst.args() {
            let roles = &mut self.roles[val.index()];
            let is_new =
                roles.result != number && std::mem::replace(&mut roles.input, number) != number;
            if is_new && !matches!(self.graph.values[val.index()], Def::Constant(_)) {
                run.inputs.push(val);
            }
            if is_deferred(inst) {
                roles.deferred_operand = number;
            }
        }
        inst.results().iter().for_each(|val| self.roles[val.index()].result = number);
        match inst {
            Inst::Load(load) => {
                self.roles[load.address.offset.index()].offset = number;
                run.loads.push(own);
            }
            Inst::Store(store) => stored.push(store.access.memory),
            _ => {}
        }
        run.deferred.extend(is_deferred(inst).then_some(own));
        let new = source(inst).filter(|source| !run.sources.contains(source));
        run.sources.extend(new);
    }

    fn close(
        &mut self,
        insts: &[Inst],
        tracks: bool,
        last_use: &impl Fn(Val) -> usize,
    ) -> Option<(usize, Run)> {
        let (Open { members, mut run, .. }, number) = (std::mem::take(&mut self.open), self.number);
        self.number += 1;
        let (&start, &last) = members.first().zip(members.last())?;
        if run.sources.is_empty() && members.len() - run.deferred.len() < 2 {
            return None;
        }
        for &at in &members {
            let results = insts[at].results();
            for &register in results.iter().filter(|&&it| tracks || !self.graph.is_shadow(it)) {
                let roles = self.roles[register.index()];
                let is_used = last_use(register) > last || roles.deferred_operand == number;
                if is_used || roles.offset == number {
                    run.outputs.push(Output { at: at - start, register, is_used });
                }
            }
        }
        Some((start, Run { len: last + 1 - start, tracks, ..run }))
    }
}

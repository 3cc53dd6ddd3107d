//! Finds the *runs* of a block: the stretches that machine code can compute in one go.
//!
//! A block has two sets of them, one for each state of the tracking of undefined values.

use rustc_hash::FxHashSet;
use trace_format::{Maps, MemoryId, Space};

use crate::ir::{Compute, Def, Graph, Inst, Load, Size, Val};
use crate::lanes::{MAX_SOURCES, has_native_form};
use crate::program::{Output, Run};

/// A longer stretch is several runs, so that the values of each fit in a frame.
const MAX_STEPS: usize = 600;

/// The most stores that wait for the end of a run, with their operands in registers of their own.
const MAX_STORES: usize = 8;

/// The runs among some instructions, each with its start. They still name values, and not registers.
/// `last_use` gives the position in the block after which a value is dead.
pub fn find(
    graph: &Graph,
    maps: &Maps,
    insts: &[Inst],
    tracks: bool,
    last_use: &dyn Fn(Val) -> usize,
) -> Vec<(usize, Run)> {
    let (mut runs, mut open) = (Vec::new(), Open::default());
    for (at, inst) in insts.iter().enumerate().filter(|(_, it)| tracks || !graph.only_tracks(it)) {
        if !open.takes(maps, inst) {
            runs.extend(std::mem::take(&mut open).close(graph, insts, tracks, last_use));
        }
        if open.takes(maps, inst) {
            open.add(at, inst);
        }
    }
    runs.extend(open.close(graph, insts, tracks, last_use));
    runs
}

#[derive(Default)]
struct Open {
    members: Vec<usize>,
    defined: FxHashSet<Val>,
    stored: Vec<MemoryId>,
    run: Run,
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

impl Open {
    fn takes(&self, maps: &Maps, inst: &Inst) -> bool {
        let sources = &self.run.sources;
        self.members.len() < MAX_STEPS
            && match (inst, source(inst)) {
                (_, Some(source)) => {
                    !self.defined.contains(&source.1)
                        && !self.stored.iter().any(|&stored| may_overlap(maps, [stored, source.0]))
                        && (sources.len() < MAX_SOURCES || sources.contains(&source))
                }
                (Inst::Compute(Compute { op, .. }), _) => has_native_form(*op),
                (Inst::Store(_), _) => self.stored.len() < MAX_STORES,
                _ => matches!(inst, Inst::Undefine(_)) || is_deferred(inst),
            }
    }

    fn add(&mut self, at: usize, inst: &Inst) {
        self.members.push(at);
        self.run.inputs.extend(inst.args().into_iter().filter(|it| !self.defined.contains(it)));
        self.defined.extend(inst.results());
        self.stored.extend(if let Inst::Store(store) = inst {
            Some(store.access.memory)
        } else {
            None
        });
        let new = source(inst).filter(|source| !self.run.sources.contains(source));
        self.run.sources.extend(new);
    }

    fn close(
        self,
        graph: &Graph,
        insts: &[Inst],
        tracks: bool,
        last_use: &dyn Fn(Val) -> usize,
    ) -> Option<(usize, Run)> {
        let Self { members, mut run, .. } = self;
        let (&start, &last) = members.first().zip(members.last())?;
        let own = || members.iter().map(|&at| (at - start, &insts[at]));
        if run.sources.is_empty() && own().filter(|(_, inst)| !is_deferred(inst)).count() < 2 {
            return None;
        }
        let (mut wanted, mut offsets) = (FxHashSet::default(), FxHashSet::default());
        for (at, inst) in own() {
            if let Inst::Load(load) = inst {
                offsets.insert(load.address.offset);
                run.loads.push(at);
            } else if is_deferred(inst) {
                wanted.extend(inst.args());
                run.deferred.push(at);
            }
        }
        for (at, inst) in own() {
            for register in inst.results().into_iter().filter(|&it| tracks || !graph.is_shadow(it))
            {
                let is_used = last_use(register) > last || wanted.contains(&register);
                if is_used || offsets.contains(&register) {
                    run.outputs.push(Output { at, register, is_used });
                }
            }
        }
        run.inputs.retain(|val| !matches!(graph.values[val.index()], Def::Constant(_)));
        Some((start, Run { len: last + 1 - start, tracks, ..run }))
    }
}

//! For each site, the sites and variables that its value is computed from.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;
use trace_format::{Feed, FunctionId, SiteId, SiteKind, VariableId};

use super::{Body, Builder};
use crate::Id;

/// The most values that are followed for one site.
const MAX_VALUES: usize = 256;
/// The most stores to an unnamed local that are followed, since each of its loads lists them all.
const MAX_WRITERS: usize = 1024;

/// What a site reads and defines, in the module's ids.
#[derive(Clone, Debug)]
pub struct Inputs {
    function: FunctionId,
    block: usize,
    pub values: Vec<Id>,
    pub indices: Vec<Id>,
    /// The result that its events stand for.
    pub defines: Option<Id>,
    /// The local variable or parameter that it writes.
    pub writes: Option<Id>,
    /// The parameter through which the function just called did that write.
    pub written_through: Option<Id>,
}

impl Inputs {
    pub fn new(function: FunctionId, block: usize) -> Self {
        let (values, indices) = (Vec::new(), Vec::new());
        Self {
            function,
            block,
            values,
            indices,
            defines: None,
            writes: None,
            written_through: None,
        }
    }
}

/// The sites by what they give a value to.
#[derive(Default)]
struct Producers {
    results: FxHashMap<Id, SiteId>,
    writers: FxHashMap<Id, Vec<SiteId>>,
    /// The writes that put a value into a variable that the user sees.
    assignments: FxHashMap<Id, Vec<SiteId>>,
    returns: FxHashMap<FunctionId, Vec<SiteId>>,
    /// For a local of the program, the variable of the same name that repeats it for the debugger.
    mirrors: FxHashMap<Id, VariableId>,
}

impl Builder<'_> {
    pub(super) fn add_feeds(&mut self, bodies: &[Body<'_>]) {
        let producers = self.producers();
        for site in (0..self.inputs.len() as u32).map(SiteId) {
            let inputs = &self.inputs[site];
            let body = bodies[inputs.function.0 as usize];
            let walk = |ids: &[Id]| self.walk(body, site, ids, &producers);
            let latest = |sites: Option<&Vec<SiteId>>| sites.cloned().map(Feed::Latest);
            let (mut feeds, index_feeds) = (walk(&inputs.values), walk(&inputs.indices));
            feeds.extend(latest(inputs.written_through.and_then(|id| producers.writers.get(&id))));
            let mut found = Vec::new();
            match &self.maps.sites[site].kind {
                SiteKind::Returned(callee) => feeds.extend(latest(producers.returns.get(callee))),
                SiteKind::Temporary => {
                    if let Some(mirror) = self.mirrored_write(body, site, &producers) {
                        feeds = vec![Feed::Latest(vec![mirror])];
                    }
                }
                SiteKind::Call { .. } => {
                    let call = self.maps.sites[site].instruction as usize;
                    let arguments = self.module.instructions()[call].ids_from(1);
                    found = arguments.map(|id| self.argument(body, site, id, &producers)).collect();
                }
                _ => {}
            }
            let site = &mut self.maps.sites[site];
            (site.feeds, site.index_feeds) = (feeds, index_feeds);
            if let SiteKind::Call { arguments, .. } = &mut site.kind {
                *arguments = found;
            }
        }
    }

    fn producers(&self) -> Producers {
        let mut producers = Producers::default();
        for (site, inputs) in self.inputs.iter() {
            producers.results.extend(inputs.defines.map(|id| (id, site)));
            if let Some(root) = inputs.writes {
                producers.writers.entry(root).or_default().push(site);
                for (write, variable) in self.repeats(site) {
                    producers.writers.entry(root).or_default().push(write);
                    producers.mirrors.insert(root, variable);
                }
            }
            match (&self.maps.sites[site].kind, inputs.values.as_slice()) {
                (SiteKind::Write(_), &[value]) => {
                    producers.assignments.entry(value).or_default().push(site);
                }
                (SiteKind::Return, _) => {
                    producers.returns.entry(inputs.function).or_default().push(site);
                }
                _ => {}
            }
        }
        producers
    }

    /// The writes for the debugger with which slangc follows a write to the program's own local.
    fn repeats(&self, site: SiteId) -> Vec<(SiteId, VariableId)> {
        let (sites, inputs) = (&self.maps.sites, &self.inputs[site]);
        let root = inputs.writes.filter(|_| sites[site].kind == SiteKind::Temporary);
        let Some(name) = root.and_then(|root| self.module.name(root)) else { return Vec::new() };
        let later = (site.0 + 1..sites.len() as u32).map(SiteId).take(MAX_VALUES);
        let on_line = later.take_while(|&next| {
            let other = &self.inputs[next];
            (other.function, other.block) == (inputs.function, inputs.block)
                && sites[next].kind != SiteKind::Statement
        });
        let repeat = |next: SiteId| match sites[next].kind {
            SiteKind::Write(id) if self.maps.variables[id].name == name => Some((next, id)),
            _ => None,
        };
        on_line.filter_map(repeat).collect()
    }

    /// The writes of `value` to visible variables that have run whenever `site` does.
    fn assignments_before(
        &self,
        body: Body<'_>,
        site: SiteId,
        value: Id,
        producers: &Producers,
    ) -> impl DoubleEndedIterator<Item = SiteId> {
        producers.assignments.get(&value).into_iter().flatten().copied().filter(move |&write| {
            let (earlier, later) = (&self.inputs[write], &self.inputs[site]);
            write < site
                && earlier.function == body.id
                && body.flow.dominates(earlier.block, later.block)
        })
    }

    /// slangc keeps a variable twice, under one name: once for the debugger, once for the program.
    /// This is the write to the first that a write to the second repeats.
    fn mirrored_write(
        &self,
        body: Body<'_>,
        site: SiteId,
        producers: &Producers,
    ) -> Option<SiteId> {
        let inputs = &self.inputs[site];
        let name = self.module.name(inputs.writes?)?;
        self.assignments_before(body, site, *inputs.values.first()?, producers).rfind(|&write| {
            matches!(self.maps.sites[write].kind, SiteKind::Write(variable)
                if self.maps.variables[variable].name == name)
        })
    }

    fn argument(&self, body: Body<'_>, site: SiteId, id: Id, producers: &Producers) -> Vec<Feed> {
        match self.module.storage_of(id) {
            Some(_) => self.contents(body, site, id, producers),
            None => self.walk(body, site, &[id], producers),
        }
    }

    /// Where the contents of a pointer to a thread's own variable come from.
    fn contents(
        &self,
        body: Body<'_>,
        site: SiteId,
        pointer: Id,
        producers: &Producers,
    ) -> Vec<Feed> {
        let root = self.module.pointer_root(pointer);
        // A mirror is itself written from the program's local, and is behind it until then.
        let mirror = producers.mirrors.get(&root).filter(|&&mirror| {
            ![SiteKind::Temporary, SiteKind::Write(mirror)].contains(&self.maps.sites[site].kind)
        });
        // The parts of a struct are repeated one by one, and none comes from another.
        let is_sibling = |other: SiteId| {
            let (own, theirs) = (&self.maps.sites[site], &self.maps.sites[other]);
            other != site
                && matches!(own.kind, SiteKind::Write(_))
                && (&own.kind, own.location) == (&theirs.kind, theirs.location)
        };
        match (self.variables.get(&root).or(mirror), producers.writers.get(&root)) {
            (Some(&variable), _) => vec![Feed::Variable(variable)],
            (None, writers) => writers
                .filter(|writers| writers.len() <= MAX_WRITERS)
                .map(|writers| writers.iter().copied().filter(|&own| !is_sibling(own)).collect())
                .map(Feed::Latest)
                .into_iter()
                .chain(parameter(body, root))
                .collect(),
        }
    }

    /// Follows values back through arithmetic, to the nearest things that have events.
    fn walk(&self, body: Body<'_>, site: SiteId, start: &[Id], producers: &Producers) -> Vec<Feed> {
        let module = self.module;
        let mut feeds = BTreeSet::new();
        let mut seen = FxHashSet::default();
        let mut pending = start.to_vec();
        while let Some(id) = pending.pop().filter(|_| seen.len() < MAX_VALUES) {
            let own = module.position(id).filter(|at| body.function.range.contains(at));
            let Some(position) = own.filter(|_| seen.insert(id)) else { continue };
            let inst = &module.instructions()[position];
            let assigned = self.assignments_before(body, site, id, producers).next();
            // A plain copy of a variable is read from that variable, not from another copy.
            let copies = inst.op == Op::Load
                && !self.variables.contains_key(&id)
                && self.variables.contains_key(&module.pointer_root(inst.id(0)));
            let producer = assigned.filter(|_| !copies).or(producers.results.get(&id).copied());
            match (producer, inst.op) {
                (Some(producer), _) => drop(feeds.insert(Feed::Latest(vec![producer]))),
                (None, Op::FunctionParameter) => feeds.extend(parameter(body, id)),
                (None, Op::Load) => feeds.extend(self.contents(body, site, inst.id(0), producers)),
                (None, _) => pending.extend(module.id_operands(inst)),
            }
        }
        feeds.into_iter().collect()
    }
}

fn parameter(body: Body<'_>, id: Id) -> Option<Feed> {
    let index = body.function.parameters.iter().position(|&parameter| parameter == id)?;
    Some(Feed::Argument(index as u32))
}

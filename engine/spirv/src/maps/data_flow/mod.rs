//! Builds the data flow: for each site, the graph that leads from its value back to earlier events.
//!
//! It adds no site. Where a lane's own offset or condition decides which way a value came, the next
//! site of the block records that as a detail.

mod mirrors;
mod points;
mod values;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};
use trace_format::{
    Detail, Field, FunctionId, Local, LocalId, LocalWrite, Node, NodeId, NodeKind, Offset, Role,
    SiteId, SiteKind, Start, TypeId,
};

use super::{Body, Builder};
use crate::{Id, Layouts, PathStep, Source};
use points::{Point, Points};

/// The most fields of a site, beyond which it takes no detail.
const MAX_FIELDS: usize = 128;

/// What a site reads and defines, in the module's ids. A pointer stands for what it points to.
#[derive(Clone, Debug)]
pub struct Inputs {
    function: FunctionId,
    block: usize,
    pub values: Vec<Id>,
    pub indices: Vec<Id>,
    /// The result that its events stand for.
    pub defines: Option<Id>,
    /// The pointer to a thread's own variable that it writes through.
    pub writes: Option<Id>,
    /// The first and the number of the scalars of its value that it takes, unless it takes all.
    pub part: Option<(u32, u32)>,
}

impl Inputs {
    pub fn new(function: FunctionId, block: usize) -> Self {
        let (values, indices) = (Vec::new(), Vec::new());
        Self { function, block, values, indices, defines: None, writes: None, part: None }
    }
}

struct Graph<'b, 'a> {
    builder: &'b mut Builder<'a>,
    bodies: &'b [Body<'b>],
    points: Points,
    results: FxHashMap<Id, SiteId>,
    /// The writes that put a value into a variable that the user sees.
    assignments: FxHashMap<Id, Vec<SiteId>>,
    /// For a struct, each run of writes that puts it into such a variable member by member.
    memberwise: FxHashMap<Id, Vec<mirrors::Shown>>,
    /// The variables that the program loads from.
    loaded: FxHashSet<Id>,
    values: FxHashMap<Id, NodeId>,
    events: FxHashMap<SiteId, NodeId>,
    locals: FxHashMap<Id, LocalId>,
    /// The values whose nodes are still to be filled in.
    pending: Vec<(Id, NodeId)>,
}

impl Builder<'_> {
    pub(super) fn add_data_flow(&mut self, bodies: &[Body<'_>]) {
        let mut results = FxHashMap::default();
        let mut assignments = FxHashMap::<Id, Vec<SiteId>>::default();
        for (site, inputs) in self.inputs.iter() {
            results.extend(inputs.defines.map(|id| (id, site)));
            if let (SiteKind::Write(_), &[value]) = (&self.maps.sites[site].kind, &*inputs.values) {
                assignments.entry(value).or_default().push(site);
            }
        }
        let loads = self.module.instructions().iter().filter(|inst| inst.op == Op::Load);
        let mut graph = Graph {
            points: Points::new(self, bodies),
            loaded: loads.map(|inst| self.module.pointer_root(inst.id(0))).collect(),
            builder: self,
            bodies,
            results,
            assignments,
            memberwise: FxHashMap::default(),
            values: FxHashMap::default(),
            events: FxHashMap::default(),
            locals: FxHashMap::default(),
            pending: Vec::new(),
        };
        graph.find_memberwise_writes();
        for site in (0..graph.builder.inputs.len() as u32).map(SiteId) {
            graph.add_site(site);
        }
        while let Some((id, node)) = graph.pending.pop() {
            graph.builder.maps.flow.nodes[node].kind = graph.definition(id);
        }
    }
}

impl Graph<'_, '_> {
    fn add_site(&mut self, id: SiteId) {
        let inputs = self.builder.inputs[id].clone();
        let point = Point { function: inputs.function, block: inputs.block, next: id };
        let inst =
            &self.builder.module.instructions()[self.builder.maps.sites[id].instruction as usize];
        let value = match inputs.values[..] {
            // A copy from shared memory has no event of its own.
            [from] if inst.op == Op::CopyMemory && self.builder.module.is_shared(from) => {
                Some(self.push(1, NodeKind::Unknown))
            }
            _ if inst.op == Op::CooperativeMatrixMulAddKHR && inputs.defines.is_some() => {
                let parts = inputs.values.iter().map(|&id| self.operand(id, point)).collect();
                let scalars =
                    inputs.values.iter().map(|&id| self.count(id)).fold(0, u32::saturating_add);
                Some(self.push(scalars, NodeKind::Sequence(parts)))
            }
            [new, old] if inputs.writes == Some(old) => {
                let parts = vec![self.operand(new, point), self.operand(old, point)];
                let scalars = self.builder.maps.flow.nodes[parts[1]].scalars;
                Some(self.push(scalars, NodeKind::Each(parts)))
            }
            _ => self.all(&inputs.values, point),
        };
        let value = match value.zip(inputs.part) {
            Some((whole, (first, count))) => {
                Some(self.push(count, NodeKind::Part(whole, Offset::Fixed(first))))
            }
            None => value,
        };
        let index = self.all(&inputs.indices, point);
        let writes = inputs.writes.and_then(|pointer| self.local_write(id, pointer, point));
        let mut arguments = Vec::new();
        if let SiteKind::Call { .. } = self.builder.maps.sites[id].kind {
            let call = self.builder.maps.sites[id].instruction as usize;
            let ids = self.builder.module.instructions()[call].ids_from(1);
            arguments = ids.map(|argument| self.all(&[argument], point)).collect();
        }
        let site = &mut self.builder.maps.sites[id];
        (site.value, site.index, site.writes) = (value, index, writes);
        if let SiteKind::Call { arguments: own, .. } = &mut site.kind {
            *own = arguments;
        }
    }

    /// One node for these values; none if they are all constants.
    fn all(&mut self, ids: &[Id], point: Point) -> Option<NodeId> {
        match &self.operands(ids.iter().copied(), point)[..] {
            [] => None,
            [only] if ids.len() == 1 => Some(*only),
            nodes => Some(self.push(1, NodeKind::All(nodes.to_vec()))),
        }
    }

    /// The nodes of those of these values that are no constants.
    fn operands(&mut self, ids: impl Iterator<Item = Id>, point: Point) -> Vec<NodeId> {
        let module = self.builder.module;
        let varies = |id: &Id| {
            self.is_local(*id)
                || (self.count(*id) > 0 && module.position(*id) >= Some(module.globals().len()))
        };
        let ids: Vec<Id> = ids.filter(varies).collect();
        ids.into_iter().map(|id| self.operand(id, point)).collect()
    }

    /// A value as it is used at a point. One that a variable has taken by then comes from that write.
    fn operand(&mut self, id: Id, point: Point) -> NodeId {
        if self.is_local(id) {
            let scalars = self.builder.path(id).map_or(1, |path| self.scalars(path.ty));
            let read = self.read(id, point);
            return self.push(scalars, read);
        }
        let (builder, flow) = (&*self.builder, self.bodies[point.function.0 as usize].flow);
        let has_run = |write: &SiteId| {
            let Inputs { function, block, .. } = builder.inputs[*write];
            *write < point.next && function == point.function && flow.dominates(block, point.block)
        };
        // A plain copy of a variable is read from that variable, not from another copy.
        let load = builder.module.def(id).filter(|inst| inst.op == Op::Load);
        let copies = !builder.variables.contains_key(&id)
            && load.is_some_and(|load| {
                builder.variables.contains_key(&builder.module.pointer_root(load.id(0)))
            });
        let assigned =
            self.assignments.get(&id).and_then(|writes| writes.iter().copied().find(has_run));
        let scalars = self.count(id);
        let mut memberwise = self.memberwise.get(&id).into_iter().flatten();
        let members = memberwise.find(|shown| shown.iter().all(|(write, _)| has_run(write)));
        if let Some(members) = members.filter(|_| assigned.is_none() && !copies).cloned() {
            let ends = members.iter().skip(1).map(|(_, start)| *start).chain([scalars]);
            let events =
                members.iter().zip(ends).map(|(&(site, start), end)| self.event(site, end - start));
            let kind = NodeKind::Sequence(events.collect());
            return self.push(scalars, kind);
        }
        match assigned.filter(|_| !copies).or(self.results.get(&id).copied()) {
            Some(site) => self.event(site, scalars),
            None => *self.values.entry(id).or_insert_with(|| {
                let node =
                    self.builder.maps.flow.nodes.push(Node { scalars, kind: NodeKind::Unknown });
                self.pending.push((id, node));
                node
            }),
        }
    }

    fn event(&mut self, site: SiteId, scalars: u32) -> NodeId {
        let nodes = &mut self.builder.maps.flow.nodes;
        *self
            .events
            .entry(site)
            .or_insert_with(|| nodes.push(Node { scalars, kind: NodeKind::Event(site) }))
    }

    /// What a pointer to a thread's own variable points to.
    fn read(&mut self, pointer: Id, point: Point) -> NodeKind {
        let (root, indices) = self.builder.module.pointer_links(pointer);
        let after = self.points.passages(self.builder, self.bodies, point);
        let Some((local, after)) = self.local(root).zip(after) else { return NodeKind::Unknown };
        let (offset, indices) = (self.offset(pointer, point), self.all(&indices, point));
        NodeKind::Read { local, offset, after, indices }
    }

    fn local_write(&mut self, site: SiteId, pointer: Id, point: Point) -> Option<LocalWrite> {
        let local = self.local(self.builder.module.pointer_root(pointer))?;
        let is_temporary = self.builder.maps.sites[site].kind == SiteKind::Temporary;
        let shown_by = if is_temporary { self.shown_by(site, pointer) } else { Vec::new() };
        // Even a constant that is written has a size.
        let scalars = self.scalars(self.builder.path(pointer)?.ty);
        Some(LocalWrite { local, offset: self.offset(pointer, point), scalars, shown_by })
    }

    fn is_local(&self, pointer: Id) -> bool {
        use StorageClass::{Function, Input, Output, Private};
        matches!(self.builder.module.storage_of(pointer), Some(Function | Private | Input | Output))
    }

    fn local(&mut self, root: Id) -> Option<LocalId> {
        if let Some(&local) = self.locals.get(&root) {
            return Some(local);
        }
        let (module, position) = (self.builder.module, self.builder.module.position(root)?);
        let (inst, function) =
            (&module.instructions()[position], self.points.function_at(position));
        let start = match inst.op {
            Op::FunctionParameter => Start::Value(self.pushed_definition(root)),
            Op::Variable
                if inst.operands.len() > 1
                    || module.storage_of(root) == Some(StorageClass::Input) =>
            {
                Start::Value(self.push(1, NodeKind::Constant))
            }
            Op::Variable => {
                let shown = self
                    .builder
                    .variables
                    .get(&root)
                    .map(|&id| self.builder.maps.variables[id].name.clone());
                Start::Unwritten(shown.or_else(|| self.builder.user_name(root)).unwrap_or_default())
            }
            _ => return None,
        };
        let local = self.builder.maps.flow.locals.push(Local { function, start });
        self.locals.insert(root, local);
        Some(local)
    }

    fn pushed_definition(&mut self, parameter: Id) -> NodeId {
        let scalars = self.builder.path(parameter).map_or(1, |path| self.scalars(path.ty));
        let kind = self.definition(parameter);
        self.push(scalars, kind)
    }

    /// The flattened scalars between a pointer and its root.
    fn offset(&mut self, pointer: Id, point: Point) -> Offset {
        let Some(path) = self.builder.path(pointer) else { return Offset::Unknown };
        let fixed = path.steps.iter().try_fold(0u32, |sum, step| match *step {
            PathStep::Member { scalars, .. } => sum.checked_add(scalars),
            PathStep::Element { index, scalars, len, .. } => {
                let index =
                    self.builder.constants.word(index).filter(|&index| Some(index) < len)?;
                sum.checked_add(index.checked_mul(scalars)?)
            }
        });
        match fixed {
            Some(scalars) => Offset::Fixed(scalars),
            None => self
                .detail(point, Source::ScalarOffset(pointer), Layouts::UINT)
                .map_or(Offset::Unknown, Offset::Recorded),
        }
    }

    /// Has the next site of the block record a value, if there is one.
    fn detail(&mut self, point: Point, source: Source, ty: TypeId) -> Option<Detail> {
        let site = self.points.next_site(point)?;
        let sources = &mut self.builder.probes[site].sources;
        let field = sources.iter().position(|own| *own == source).or_else(|| {
            (sources.len() < MAX_FIELDS).then(|| {
                self.builder.maps.sites[site].fields.push(Field { role: Role::Detail, ty });
                sources.push(source);
                sources.len() - 1
            })
        })?;
        Some(Detail { site, field: field as u32 })
    }

    fn push(&mut self, scalars: u32, kind: NodeKind) -> NodeId {
        self.builder.maps.flow.nodes.push(Node { scalars, kind })
    }

    fn type_of(&self, value: Id) -> TypeId {
        self.builder.layouts.of(self.builder.module.type_of(value))
    }

    /// The number of flattened scalars of a value.
    fn count(&self, value: Id) -> u32 {
        self.scalars(self.type_of(value))
    }

    fn scalars(&self, ty: TypeId) -> u32 {
        self.builder.layouts.types().scalar_count(ty).min(u32::MAX.into()) as u32
    }
}

//! Builds the source maps and picks the probe sites.
//!
//! The facts come from NonSemantic.Shader.DebugInfo, else from `OpLine` and `OpName`. Bad debug
//! information makes the maps poorer, and is never an error.

mod constructs;
mod data_flow;
mod debug_info;
mod files;
mod globals;
mod images;
mod matrices;
mod outputs;
mod places;
mod sites;
mod statements;
mod variables;

use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, Op};
use trace_format::{
    Dispatch, FunctionId, Location, Maps, MemoryId, ScopeId, SiteId, Table, TableId, VariableId,
};

use crate::{
    Constants, EntryPoint, Flow, Function, Id, Instruction, Layouts, Module, Ports, Probe,
    SpirvError,
};
pub use outputs::Sink;

/// What [`build`] adds to a module.
pub struct Built {
    pub maps: Maps,
    pub layouts: Layouts,
    pub probes: Table<SiteId, Probe>,
    pub flows: FxHashMap<Id, Flow>,
    pub memories: FxHashMap<Id, MemoryId>,
    pub locations: Vec<Option<Location>>,
    pub sinks: Vec<Sink>,
}

struct Builder<'a> {
    dispatch: &'a Dispatch,
    module: &'a Module,
    constants: &'a Constants,
    ports: &'a Ports,
    sinks: Vec<Sink>,
    layouts: Layouts,
    files: files::Files,
    maps: Maps,
    probes: Table<SiteId, Probe>,
    /// For each site, what its data flow is found from.
    inputs: Table<SiteId, data_flow::Inputs>,
    functions: FxHashMap<Id, FunctionId>,
    memories: FxHashMap<Id, MemoryId>,
    /// By the pointer that holds the variable, or by the value that is all that it ever holds.
    variables: FxHashMap<Id, VariableId>,
    /// Variables without a pointer, by their `DebugLocalVariable` and the scope of their values.
    described: FxHashMap<(Id, ScopeId), VariableId>,
    /// The per-thread globals that have a value from the start.
    initialized_globals: Vec<Id>,
    first_shared_block: Option<MemoryId>,
    /// By the position of the instruction.
    places: Vec<places::Place>,
}

/// One function, while its maps are built.
#[derive(Clone, Copy)]
struct Body<'a> {
    id: FunctionId,
    function: &'a Function,
    flow: &'a Flow,
}

pub fn build(
    dispatch: &Dispatch,
    module: &Module,
    constants: &Constants,
    layouts: Layouts,
    entry: &EntryPoint,
    ports: &Ports,
) -> Result<Built, SpirvError> {
    let reachable = reachable_functions(module, entry.function)?;
    let ids = (0..).map(FunctionId::from_index);
    let bodies: Vec<Body<'_>> =
        ids.zip(&reachable).map(|(id, (function, flow))| Body { id, function, flow }).collect();
    let maps = Maps {
        group_size: entry.group_size(module, constants)?,
        maximal_reconvergence: entry.mode(module, ExecutionMode::MaximallyReconvergesKHR).is_some(),
        ..Maps::default()
    };
    let mut builder = Builder {
        dispatch,
        module,
        constants,
        ports,
        sinks: Vec::new(),
        layouts,
        files: files::Files::new(dispatch, module),
        maps,
        probes: Table::default(),
        inputs: Table::default(),
        functions: bodies.iter().map(|body| (body.function.id, body.id)).collect(),
        memories: FxHashMap::default(),
        variables: FxHashMap::default(),
        described: FxHashMap::default(),
        initialized_globals: Vec::new(),
        first_shared_block: None,
        places: vec![places::Place::default(); module.instructions().len()],
    };
    builder.add_globals();
    builder.add_sinks(entry);
    builder.add_addressed_memory();
    for &body in &bodies {
        builder.add_places(body);
    }
    for &body in &bodies {
        builder.add_locals(body);
        builder.add_sites(body);
    }
    builder.add_data_flow(&bodies);
    let Builder { mut maps, layouts, files, probes, memories, places, sinks, .. } = builder;
    maps.files = files.table;
    let mut flows: FxHashMap<Id, Flow> =
        reachable.into_iter().map(|(function, flow)| (function.id, flow)).collect();
    // What a matrix op applies to its elements runs as a part of that op, and has no sites.
    for callback in module.instructions().iter().filter_map(|inst| module.matrix_callback(inst)) {
        let reached = reachable_functions(module, callback)?;
        flows.extend(reached.into_iter().map(|(function, flow)| (function.id, flow)));
    }
    maps.types = layouts.types().clone();
    Ok(Built {
        maps,
        layouts,
        probes,
        flows,
        memories,
        sinks,
        locations: places.iter().map(|place| place.location).collect(),
    })
}

impl<'a> Builder<'a> {
    /// The instructions of a block, with their positions.
    fn block(
        &self,
        body: Body<'_>,
        block: usize,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Instruction)> + use<'a> {
        let instructions = self.module.instructions();
        body.flow.blocks[block].range.clone().map(|position| (position, &instructions[position]))
    }
}

/// The entry point and all that it calls, in the order in which they are first met.
fn reachable_functions(module: &Module, entry: Id) -> Result<Vec<(&Function, Flow)>, SpirvError> {
    let mut ids = vec![entry];
    let mut seen = rustc_hash::FxHashSet::from_iter([entry]);
    let mut functions = Vec::new();
    while let Some(&id) = ids.get(functions.len()) {
        let function = (module.function(id))
            .ok_or_else(|| SpirvError::Invalid(format!("{id} is called, but is no function")))?;
        let body = module.instructions()[function.range.clone()].iter();
        let callees = body.filter(|inst| inst.op == Op::FunctionCall).map(|inst| inst.id(0));
        ids.extend(callees.filter(|&callee| seen.insert(callee)));
        functions.push((function, Flow::new(module, function)?));
    }
    Ok(functions)
}

//! The one pass that picks the sites, for both back ends.

use rustc_hash::FxHashMap;
use spirv::{GlslStd450Op, Op, Scope, StorageClass};
use trace_format::{
    Barrier, ConstructId, ConstructKind, Field, Role, Site, SiteId, SiteKind, TypeId,
};

use super::constructs::Shape;
use super::data_flow::Inputs;
use super::debug_info::{self, DebugInst};
use super::{Body, Builder};
use crate::{
    ExtSet, Id, Instruction, Layouts, PointerPath, Probe, Source, WaveCall, When, switch_cases,
};

/// The instruction that sites are being added to.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    body: Body<'a>,
    block: usize,
    position: usize,
    construct: Option<ConstructId>,
}

type Fields = Vec<(Role, TypeId, Source)>;

impl Builder<'_> {
    pub(super) fn add_sites(&mut self, body: Body<'_>) {
        let shape = self.add_constructs(body);
        let statements = self.statements(body, &shape);
        let blocks = &body.flow.blocks;
        let closes: FxHashMap<usize, ConstructId> = blocks
            .iter()
            .zip(&shape.opens)
            .filter_map(|(block, id)| block.merge.zip(*id))
            .collect();
        for (index, block) in blocks.iter().enumerate() {
            let outside = block.header.and_then(|header| shape.opens[header]);
            let mut spot =
                Spot { body, block: index, position: block.range.start, construct: outside };
            if index == 0 {
                self.add_entry_writes(spot);
            }
            if let Some(&id) = closes.get(&index)
                && self.maps.constructs[id].kind != ConstructKind::Scaffolding
            {
                let site = self.add(spot, When::After, SiteKind::Join(id), Vec::new());
                self.relocate(site, self.maps.constructs[id].merge);
            }
            if let Some(id) = shape.opens[index].filter(|_| block.is_loop()) {
                spot.construct = Some(id);
                let site = self.add(spot, When::After, SiteKind::Iteration(id), Vec::new());
                self.relocate(site, self.maps.constructs[id].location);
            }
            for (position, inst) in self.block(body, index) {
                spot.position = position;
                if statements.contains(&position) {
                    let phi = inst.op == Op::Phi;
                    let at = if phi { Spot { position: block.range.start, ..spot } } else { spot };
                    let when = if phi { When::After } else { When::Before };
                    let site = self.add(at, when, SiteKind::Statement, Vec::new());
                    self.relocate(site, self.places[position].location);
                }
                self.add_instruction(spot, inst);
                self.add_named_result(spot, inst);
            }
            self.add_terminator(spot, &shape);
        }
    }

    pub(super) fn add(
        &mut self,
        spot: Spot<'_>,
        when: When,
        kind: SiteKind,
        fields: Fields,
    ) -> SiteId {
        let place = self.places[spot.position];
        self.probes.push(Probe { when, sources: fields.iter().map(|field| field.2).collect() });
        self.inputs.push(Inputs::new(spot.body.id, spot.block));
        self.maps.sites.push(Site {
            kind,
            location: place.location,
            scope: place.scope,
            construct: spot.construct,
            instruction: spot.position as u32,
            fields: fields.into_iter().map(|(role, ty, _)| Field { role, ty }).collect(),
            value: None,
            index: None,
            writes: None,
        })
    }

    fn relocate(&mut self, site: SiteId, location: Option<trace_format::Location>) {
        self.maps.sites[site].location = location.or(self.maps.sites[site].location);
    }

    pub(super) fn value(&self, role: Role, id: Id) -> (Role, TypeId, Source) {
        (role, self.layouts.of(self.module.type_of(id)), Source::Value(id))
    }

    pub(super) fn path(&self, pointer: Id) -> Option<PointerPath> {
        PointerPath::new(self.module, self.constants, &self.layouts, pointer)
    }

    /// The values that a pointer into memory is computed from.
    pub(super) fn address_operands(&self, pointer: Id) -> Vec<Id> {
        let module = self.module;
        let (root, mut operands) = module.pointer_links(pointer);
        operands.extend(Some(root).filter(|&root| module.is_address(module.type_of(root))));
        operands
    }

    /// Globals and parameters have their values before the first line.
    fn add_entry_writes(&mut self, spot: Spot<'_>) {
        if spot.body.id.0 == 0 {
            self.add_sink_sites(spot, true);
            for global in self.initialized_globals.clone() {
                self.add_local_write(spot, global, None);
            }
        }
        for &parameter in &spot.body.function.parameters {
            let site = match self.module.storage_of(parameter) {
                Some(StorageClass::PhysicalStorageBuffer) => self.add_value_write(spot, parameter),
                Some(_) if self.variables.contains_key(&parameter) => {
                    self.add_local_write(spot, parameter, None)
                }
                Some(_) => None,
                None => self.add_value_write(spot, parameter),
            };
            if let Some(site) = site {
                self.inputs[site].values = vec![parameter];
            }
        }
        for (_, inst) in self.block(spot.body, 0).filter(|(_, inst)| inst.op == Op::Variable) {
            if inst.operands.len() > 1 && self.variables.contains_key(&inst.result) {
                self.add_local_write(spot, inst.result, Some(inst.id(1)));
            }
        }
    }

    /// A write through a pointer to a thread's own variable, of a value or of whatever is there now.
    pub(super) fn add_local_write(
        &mut self,
        spot: Spot<'_>,
        pointer: Id,
        value: Option<Id>,
    ) -> Option<SiteId> {
        let class = self.module.storage_of(pointer)?;
        use StorageClass::{Function, Input, Output, Private};
        matches!(class, Function | Private | Input | Output).then_some(())?;
        let path = self.path(pointer)?;
        let site = match self.variables.get(&path.root) {
            Some(&variable) => {
                let whole = value.filter(|_| path.own_element.is_none());
                let source = whole.map_or(Source::Contents(pointer), Source::Value);
                let mut fields = vec![(Role::Offset, Layouts::UINT, Source::ScalarOffset(pointer))];
                fields.extend(path.own_element.map(|index| self.value(Role::Selector, index)));
                fields.push((Role::Value, path.ty, source));
                self.add(spot, When::After, SiteKind::Write(variable), fields)
            }
            None => self.add(spot, When::After, SiteKind::Temporary, Vec::new()),
        };
        let inputs = &mut self.inputs[site];
        (inputs.values, inputs.writes) = (value.into_iter().collect(), Some(pointer));
        // The other elements of a matrix come from the matrix as it was.
        inputs.values.extend(path.own_element.map(|_| pointer));
        inputs.indices = self.module.pointer_links(pointer).1;
        Some(site)
    }

    /// A write of a value that has a name of its own.
    fn add_value_write(&mut self, spot: Spot<'_>, value: Id) -> Option<SiteId> {
        let kind = SiteKind::Write(*self.variables.get(&value)?);
        let offset = (Role::Offset, Layouts::UINT, Source::Constant(0));
        let site = self.add(spot, When::After, kind, vec![offset, self.value(Role::Value, value)]);
        self.inputs[site].values = vec![value];
        Some(site)
    }

    fn add_named_result(&mut self, spot: Spot<'_>, inst: &Instruction) {
        match inst.op {
            Op::Variable => {}
            Op::Phi => {
                let position = spot.body.flow.blocks[spot.block].range.start;
                self.add_value_write(Spot { position, ..spot }, inst.result);
            }
            _ => drop(self.add_value_write(spot, inst.result)),
        }
    }

    fn add_instruction(&mut self, spot: Spot<'_>, inst: &Instruction) {
        let module = self.module;
        if self.add_image_access(spot, inst) {
            return;
        }
        if self.add_matrix_site(spot, inst) {
            return;
        }
        let result = self.value(Role::Result, inst.result);
        match inst.op {
            Op::Load if module.is_shared(inst.id(0)) => {
                self.add_access(spot, inst, SiteKind::Load, inst.result);
            }
            Op::Store if module.is_shared(inst.id(0)) => {
                self.add_access(spot, inst, SiteKind::Store, inst.id(1));
            }
            Op::CopyMemory if module.is_shared(inst.id(0)) => {
                self.add_access(spot, inst, SiteKind::Store, inst.id(1));
            }
            Op::ImageRead | Op::ImageFetch => {
                self.add_access(spot, inst, SiteKind::Load, inst.result)
            }
            Op::ImageWrite => self.add_access(spot, inst, SiteKind::Store, inst.id(2)),
            Op::Store => drop(self.add_local_write(spot, inst.id(0), Some(inst.id(1)))),
            Op::CopyMemory => {
                if let Some(site) = self.add_local_write(spot, inst.id(0), None) {
                    self.inputs[site].values = vec![inst.id(1)];
                }
            }
            Op::FunctionCall => self.add_call(spot, inst),
            Op::ControlBarrier | Op::MemoryBarrier => {
                let barrier = match self.constants.word(inst.id(0)).and_then(Scope::from_u32) {
                    _ if inst.op == Op::MemoryBarrier => Barrier::Memory,
                    Some(Scope::Subgroup) => Barrier::Wave,
                    _ => Barrier::Workgroup,
                };
                self.add(spot, When::Before, SiteKind::Barrier(barrier), Vec::new());
            }
            Op::DemoteToHelperInvocation => self.add_demotion(spot),
            Op::ExtInst => self.add_extended(spot, inst),
            _ => {
                if let Some(call) = WaveCall::decode(inst, self.constants) {
                    let value = call.value.map(|id| self.value(Role::Value, id));
                    let selector = call.selector.map(|id| self.value(Role::Selector, id));
                    let fields = value.into_iter().chain(selector).chain([result]).collect();
                    let name = call.name(self.dispatch.language);
                    let site =
                        self.add(spot, When::After, SiteKind::WaveOp { op: call.op, name }, fields);
                    let inputs = &mut self.inputs[site];
                    inputs.values.extend(call.value);
                    inputs.indices.extend(call.selector);
                    inputs.defines = Some(inst.result);
                } else if let Some(atomic) = crate::Atomic::decode(inst) {
                    let operand = atomic.value.unwrap_or_default();
                    self.add_access(spot, inst, SiteKind::Atomic(atomic.kind), operand);
                }
            }
        }
    }

    /// A load, a store or an atomic. `value` is what is loaded, stored or applied.
    fn add_access(&mut self, spot: Spot<'_>, inst: &Instruction, kind: SiteKind, value: Id) {
        let module = self.module;
        let is_texel = matches!(inst.op, Op::ImageRead | Op::ImageFetch | Op::ImageWrite);
        let mut fields = vec![
            (Role::Memory, Layouts::UINT, Source::Memory),
            (Role::Element, Layouts::UINT, Source::Element),
            (Role::Offset, Layouts::UINT, Source::ByteOffset),
        ];
        let ty = if is_texel {
            let root = module.image_pointer(inst.id(0)).map(|pointer| module.pointer_root(pointer));
            let memory = root.and_then(|root| self.memories.get(&root).copied());
            memory.and_then(|memory| self.texel_type(self.maps.memories[memory].space))
        } else {
            self.path(inst.id(0)).map(|path| path.ty)
        };
        // Where the format is out of sight, only the access and its address are recorded.
        let ty = ty.unwrap_or(Layouts::OPAQUE);
        let source = match inst.op {
            _ if is_texel => Source::Texel(value),
            Op::CopyMemory => Source::Stored,
            _ => Source::Value(value),
        };
        fields.extend((value != Id::NONE).then_some((Role::Value, ty, source)));
        if matches!(kind, SiteKind::Atomic(_)) {
            let old = (Role::Result, ty, Source::Value(inst.result));
            fields.extend((inst.result != Id::NONE).then_some(old));
            fields.push((Role::Stored, ty, Source::Stored));
        }
        let site = self.add(spot, When::After, kind, fields);
        let operands = self.address_operands(inst.id(0));
        let inputs = &mut self.inputs[site];
        inputs.indices = if is_texel { vec![inst.id(1)] } else { operands };
        inputs.values.extend(Some(value).filter(|&value| value != inst.result));
        inputs.defines = Some(inst.result);
    }

    fn add_call(&mut self, spot: Spot<'_>, inst: &Instruction) {
        let callee = self.functions[&inst.id(0)];
        self.add(spot, When::Before, SiteKind::Call { callee, arguments: Vec::new() }, Vec::new());
        let site = self.add(spot, When::After, SiteKind::Returned(callee), Vec::new());
        self.inputs[site].defines = Some(inst.result);
        let parameters = self.module.function(inst.id(0)).map(|function| &function.parameters);
        for (argument, &parameter) in inst.ids_from(1).zip(parameters.into_iter().flatten()) {
            if self.may_write(inst.id(0), parameter)
                && let Some(site) = self.add_local_write(spot, argument, None)
            {
                self.inputs[site].values = vec![parameter];
            }
        }
    }

    fn may_write(&self, function: Id, parameter: Id) -> bool {
        let module = self.module;
        let range = module.function(function).map_or(0..0, |function| function.range.clone());
        let reaches = |pointer| module.pointer_root(pointer) == parameter;
        module.storage_of(parameter).is_some()
            && module.instructions()[range].iter().any(|inst| match inst.op {
                Op::Store | Op::CopyMemory => reaches(inst.id(0)),
                Op::FunctionCall | Op::ExtInst => {
                    !module.is_debug(inst) && inst.ids_from(1).any(reaches)
                }
                _ => false,
            })
    }

    fn add_extended(&mut self, spot: Spot<'_>, inst: &Instruction) {
        let writes_second = [GlslStd450Op::Modf as u32, GlslStd450Op::Frexp as u32];
        match self.module.extended(inst) {
            Some((ExtSet::Printf, _)) => {
                let format = self.module.string(inst.id(2)).unwrap_or_default();
                let fields = inst.ids_from(3).map(|id| self.value(Role::Value, id)).collect();
                let site = self.add(spot, When::Before, SiteKind::Print(format), fields);
                self.inputs[site].values = inst.ids_from(3).collect();
            }
            Some((ExtSet::Glsl, number)) if writes_second.contains(&number) => {
                if let Some(site) = self.add_local_write(spot, inst.id(3), None) {
                    self.inputs[site].values = vec![inst.id(2)];
                }
            }
            _ => {
                let value = DebugInst::new(self.module, inst).and_then(|d| d.is(debug_info::VALUE));
                if let Some(value) = value
                    && let Some((variable, offset, ty)) = self.described_write(spot.position, value)
                {
                    let fields = vec![
                        (Role::Offset, Layouts::UINT, Source::Constant(offset)),
                        (Role::Value, ty, Source::Value(value.id(1))),
                    ];
                    let site = self.add(spot, When::After, SiteKind::Write(variable), fields);
                    self.inputs[site].values = vec![value.id(1)];
                }
            }
        }
    }

    fn add_terminator(&mut self, spot: Spot<'_>, shape: &Shape) {
        let inst = spot.body.flow.blocks[spot.block].terminator(self.module);
        let opens = shape.opens[spot.block];
        let kind = match (inst.op, shape.conditions[spot.block]) {
            (Op::BranchConditional, Some((id, leaves))) => {
                SiteKind::Branch { construct: Some(id), leaves_loop_on: Some(leaves) }
            }
            (Op::BranchConditional, None) => {
                let construct = opens.filter(|_| opens != spot.construct);
                SiteKind::Branch { construct, leaves_loop_on: None }
            }
            (Op::Switch, _) if inst.operands.len() > 2 => {
                let line = |label| shape.first_lines[spot.body.flow.index(label)?];
                let cases = switch_cases(self.module, inst).into_iter();
                let cases = cases.map(|(bits, label)| (bits, line(label))).collect();
                SiteKind::Switch { construct: opens, cases }
            }
            (Op::Return, _) if spot.body.id.0 == 0 && self.dispatch.draw.is_some() => {
                self.add_sink_sites(spot, false);
                self.add(spot, When::After, SiteKind::Return, Vec::new());
                return;
            }
            (Op::Return | Op::ReturnValue, _) => SiteKind::Return,
            (Op::Kill | Op::TerminateInvocation, _) => {
                self.add(spot, When::Before, SiteKind::Terminate, Vec::new());
                return;
            }
            _ => match &shape.jumps[spot.block] {
                Some(jump) => jump.clone(),
                None => return,
            },
        };
        let operand = Some(inst.id(0)).filter(|_| !matches!(inst.op, Op::Return | Op::Branch));
        let fields = operand.iter().map(|&id| self.value(Role::Value, id)).collect();
        let site = self.add(spot, When::Before, kind, fields);
        self.inputs[site].values.extend(operand);
    }
}

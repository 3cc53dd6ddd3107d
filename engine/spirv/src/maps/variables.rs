//! The local variables that the user sees. All other locals are the compiler's temporaries.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};
use trace_format::{Language, ScopeId, ScopeKind, TypeId, Variable, VariableId};

use super::debug_info::{self, DebugInst};
use super::{Body, Builder};
use crate::{Id, PathStep};

/// The most scalars of a variable that is shown.
const MAX_VARIABLE_SCALARS: u64 = 1 << 16;

impl Builder<'_> {
    pub(super) fn add_locals(&mut self, body: Body<'_>) {
        let has_lines = |function: &trace_format::Function| function.location.is_some();
        if self.debug_instructions(body).any(|debug| debug.kind == debug_info::SCOPE) {
            self.add_described_locals(body);
        } else if body.id.0 == 0
            || has_lines(&self.maps.functions[body.id])
            || !self.maps.functions.values().iter().any(has_lines)
        {
            self.add_named_locals(body);
        }
    }

    pub(super) fn add_variable(&mut self, holder: Id, variable: Variable) -> Option<VariableId> {
        let id = self.push_variable(variable)?;
        self.variables.insert(holder, id);
        Some(id)
    }

    /// Whether each named value is a variable of its own. slangc gives a variable's name to every
    /// value that it takes.
    pub(super) fn names_are_unique(&self) -> bool {
        self.dispatch.language == Language::Wgsl
    }

    pub(super) fn is_named(&self, id: Id) -> bool {
        self.user_name(id).is_some()
    }

    /// The variable that a `DebugValue` writes, the flattened scalars before the part that it
    /// writes, and the type of that part.
    pub(super) fn described_write(
        &self,
        position: usize,
        value: DebugInst<'_>,
    ) -> Option<(VariableId, u32, TypeId)> {
        let scope = self.frame_scope(self.places[position].scope);
        let variable = *self.described.get(&(value.id(0), scope))?;
        let (mut ty, mut offset) = (self.maps.variables[variable].ty, 0u32);
        for index in value.ids_from(3) {
            let constant = self.constants.word(index)?;
            let (step, inner) = PathStep::into(&self.layouts, ty, index, Some(constant))?;
            offset = offset.checked_add(match step {
                PathStep::Member { scalars, .. } => scalars,
                PathStep::Element { scalars, len, .. } => {
                    scalars.checked_mul(Some(constant).filter(|&index| Some(index) < len)?)?
                }
            })?;
            ty = inner;
        }
        let types = self.layouts.types();
        let given = self.layouts.of(self.module.type_of(value.id(1)));
        let widths = |ty| types.leaves(ty).into_iter().map(|leaf| leaf.scalar.bits());
        let fits = types.scalar_count(given) == types.scalar_count(ty);
        (fits && widths(given).eq(widths(ty))).then_some((variable, offset, ty))
    }

    fn push_variable(&mut self, variable: Variable) -> Option<VariableId> {
        let scalars = self.layouts.types().scalar_count(variable.ty);
        (1..=MAX_VARIABLE_SCALARS).contains(&scalars).then(|| self.maps.variables.push(variable))
    }

    fn add_described_locals(&mut self, body: Body<'_>) {
        let module = self.module;
        let uses = || {
            body.function.range.clone().filter_map(|position| {
                let debug = DebugInst::new(module, &module.instructions()[position])?;
                let local = debug.child(0)?.is(debug_info::LOCAL_VARIABLE)?;
                matches!(debug.kind, debug_info::DECLARE | debug_info::VALUE)
                    .then_some((position, debug, local))
            })
        };
        let mut declared = FxHashSet::default();
        for (position, debug, local) in uses() {
            let holder = debug.id(1);
            let Some((StorageClass::Function | StorageClass::Private, pointee)) =
                module.pointee(module.type_of(holder))
            else {
                continue;
            };
            if module.pointer_root(holder) == holder && debug.ids_from(3).next().is_none() {
                declared.insert(local.result());
                let scope = self.scope_of(body, position);
                let variable = self.describe(local, self.layouts.of(pointee), scope);
                if let Some(variable) = variable.filter(|_| !self.variables.contains_key(&holder)) {
                    self.add_variable(holder, variable);
                }
            }
        }
        for (position, debug, local) in uses() {
            let scope = self.frame_scope(self.scope_of(body, position));
            let key = (local.result(), scope);
            if declared.contains(&key.0) || self.described.contains_key(&key) {
                continue;
            }
            let whole = debug.ids_from(3).next().is_none();
            let ty = match whole {
                true => Some(self.layouts.of(module.type_of(debug.id(1)))),
                false => {
                    local.child(1).and_then(|ty| ty.to_type(self.constants, &mut self.layouts))
                }
            };
            let variable = ty.and_then(|ty| self.describe(local, ty, scope));
            let id = variable.and_then(|variable| self.push_variable(variable));
            self.described.extend(id.map(|id| (key, id)));
        }
    }

    fn describe(&self, local: DebugInst<'_>, ty: TypeId, scope: ScopeId) -> Option<Variable> {
        let location = self.files.location(local.id(2), self.constants.word(local.id(3)));
        let name = local.text(0).filter(|name| !name.is_empty())?;
        Some(Variable { name, ty, scope: Some(scope), location })
    }

    /// The scope of an instruction, which may lie outside every block that runs.
    fn scope_of(&self, body: Body<'_>, position: usize) -> ScopeId {
        let scope = self.places[position].scope;
        let own = self.maps.scopes[scope].function == body.id;
        if own { scope } else { self.maps.functions[body.id].scope }
    }

    /// The outermost scope of the function or inlined function that a scope belongs to.
    fn frame_scope(&self, mut scope: ScopeId) -> ScopeId {
        while let (ScopeKind::Block, Some(parent)) =
            (&self.maps.scopes[scope].kind, self.maps.scopes[scope].parent)
        {
            scope = parent;
        }
        scope
    }

    fn add_named_locals(&mut self, body: Body<'_>) {
        let module = self.module;
        let mut by_name = FxHashMap::default();
        for position in body.function.range.clone().skip(1) {
            let inst = &module.instructions()[position];
            let Some(name) = self.user_name(inst.result) else { continue };
            let ty = self.layouts.of(match (inst.op, module.pointee(inst.ty)) {
                (Op::Variable | Op::FunctionParameter, Some((StorageClass::Function, ty))) => ty,
                _ => inst.ty,
            });
            let key = (name.clone(), ty);
            if let Some(&known) = by_name.get(&key) {
                self.variables.insert(inst.result, known);
                continue;
            }
            // naga declares every variable at the start, and first stores to it where the user does.
            let stores = |at: &usize| {
                let store = &module.instructions()[*at];
                store.op == Op::Store && store.id(0) == inst.result
            };
            let declared =
                self.names_are_unique().then(|| body.function.range.clone().find(stores));
            let location = self.places[declared.flatten().unwrap_or(position)].location;
            let scope = Some(self.scope_of(body, position));
            let variable = Variable { name, ty, scope, location };
            let id = self.add_variable(inst.result, variable);
            if matches!(self.dispatch.language, Language::Slang) {
                by_name.extend(id.map(|id| (key, id)));
            }
        }
    }

    /// An `OpName`, unless it is one that glslang or dxc gives to its temporaries.
    pub(super) fn user_name(&self, id: Id) -> Option<String> {
        self.module.name(id).filter(|name| name != "param" && !name.contains(".var."))
    }
}

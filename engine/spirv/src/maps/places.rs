//! The line and the scope of each instruction.

use rustc_hash::FxHashMap;
use spirv::Op;
use trace_format::{Function, Location, Scope, ScopeId, ScopeKind};

use super::debug_info::{self, DebugInst};
use super::{Body, Builder};
use crate::{Id, Instruction};

/// The deepest nesting of lexical blocks and inlined calls that is followed.
const MAX_SCOPE_DEPTH: usize = 64;

/// The deepest nesting of scopes that are guessed. With the above, it stays within what a trace holds.
const MAX_GUESSED_DEPTH: usize = 128;

/// Where an instruction stands in the source.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub location: Option<Location>,
    /// Whether its own block gave it that line, which otherwise comes from a block before it.
    pub own_line: bool,
    pub scope: ScopeId,
    pub crossing: Option<Crossing>,
}

impl Default for Place {
    fn default() -> Self {
        Self { location: None, own_line: false, scope: ScopeId(0), crossing: None }
    }
}

/// An edge of an inlined function. Its place is that of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    Enter,
    Leave,
}

/// What the debug instructions have said so far.
#[derive(Clone, Copy, Default)]
struct Cursor {
    location: Option<Location>,
    own_line: bool,
    scope: Id,
    inlined_at: Id,
}

type Known = FxHashMap<(Id, Id), ScopeId>;

impl<'a> Builder<'a> {
    pub(super) fn add_places(&mut self, body: Body<'_>) {
        let outermost = self.new_scope(body, None, ScopeKind::Body);
        let has_blocks = self.debug_instructions(body).any(|debug| {
            debug.is(debug_info::SCOPE).and_then(|debug| debug.child(0)?.enclosing()).is_some()
        });
        let mut known = Known::default();
        let mut exits: Vec<(Cursor, ScopeId)> = Vec::new();
        for (index, block) in body.flow.blocks.iter().enumerate() {
            let before = block.dominator.or(index.checked_sub(1));
            let (mut cursor, mut base) =
                before.map_or((Cursor::default(), outermost), |b| exits[b]);
            cursor.own_line = false;
            // Without lexical blocks, a name is taken to be visible where its declaration has run.
            let declares = || self.block(body, index).any(|(_, inst)| self.declares(inst));
            let depth =
                std::iter::successors(Some(base), |&id| self.maps.scopes[id].parent).count();
            if index > 0 && !has_blocks && depth < MAX_GUESSED_DEPTH && declares() {
                base = self.new_scope(body, Some(base), ScopeKind::Block);
            }
            for (position, inst) in self.block(body, index) {
                let before = cursor;
                let crossing = self.advance(&mut cursor, inst);
                let at = if crossing == Some(Crossing::Enter) { before } else { cursor };
                let scope = self.scope(body, base, (at.scope, at.inlined_at), &mut known, 0);
                let Cursor { location, own_line, .. } = cursor;
                self.places[position] = Place { location, own_line, scope, crossing };
            }
            exits.push((cursor, base));
        }
        self.add_function(body, outermost);
    }

    /// The debug instructions of a function.
    pub(super) fn debug_instructions(
        &self,
        body: Body<'_>,
    ) -> impl Iterator<Item = DebugInst<'a>> + use<'a> {
        let module = self.module;
        let instructions = module.instructions()[body.function.range.clone()].iter();
        instructions.filter_map(|inst| DebugInst::new(module, inst))
    }

    fn add_function(&mut self, body: Body<'_>, scope: ScopeId) {
        let described = self.debug_instructions(body).find_map(|debug| match debug.kind {
            debug_info::FUNCTION_DEFINITION => debug.child(0)?.is(debug_info::FUNCTION),
            _ => None,
        });
        let places = &mut self.places[body.function.range.clone()];
        let first = places.iter().find_map(|place| place.location);
        let declared = described.and_then(|debug| {
            self.files.location(debug.source(), self.constants.word(debug.id(3)))
        });
        let location = first.and(declared).or(first);
        for place in places {
            place.location = place.location.or(location);
        }
        // glslang appends the parameter types to a function's name, and dxc describes an entry point
        // as its own wrapper.
        let name = (described.and_then(|debug| debug.text(0)).filter(|name| name != "__dxc_setup"))
            .or_else(|| Some(self.module.name(body.function.id)?.split('(').next()?.to_owned()))
            .or_else(|| (body.id.0 == 0).then(|| self.dispatch.entry.clone()))
            .unwrap_or_else(|| body.function.id.to_string());
        self.maps.functions.push(Function { name, location, scope });
    }

    fn declares(&self, inst: &Instruction) -> bool {
        match DebugInst::new(self.module, inst) {
            Some(debug) => debug.kind == debug_info::DECLARE,
            None => self.names_are_unique() && inst.ty != Id::NONE && self.is_named(inst.result),
        }
    }

    fn advance(&self, cursor: &mut Cursor, inst: &Instruction) -> Option<Crossing> {
        let mut set_line = |location: Option<Location>| {
            cursor.own_line |= location.is_some();
            cursor.location = location.or(cursor.location);
        };
        if inst.op == Op::Line {
            set_line(self.files.location(inst.id(0), Some(inst.word(1))));
        }
        let debug = DebugInst::new(self.module, inst)?;
        let (scope, inlined_at) = match debug.kind {
            debug_info::LINE => {
                set_line(self.files.location(debug.id(0), self.constants.word(debug.id(1))));
                return None;
            }
            debug_info::SCOPE => (debug.id(0), debug.id(1)),
            // slangc ends an inlined body this way, and leaves the line at the body's last.
            debug_info::NO_SCOPE => {
                let outermost = self.calls(cursor.inlined_at).last();
                (outermost.map_or(cursor.scope, |call| call.id(1)), Id::NONE)
            }
            _ => return None,
        };
        let before = std::mem::replace(&mut cursor.inlined_at, inlined_at);
        cursor.scope = scope;
        let from = |start, caller| self.calls(start).find(|call| call.id(2) == caller);
        let (call, crossing) = match (from(before, inlined_at), from(inlined_at, before)) {
            (Some(call), _) => (call, Crossing::Leave),
            (None, Some(call)) => (call, Crossing::Enter),
            (None, None) => return None,
        };
        cursor.location = self.call_location(call).or(cursor.location);
        Some(crossing)
    }

    /// A chain of `DebugInlinedAt`, innermost first.
    fn calls(&self, inlined_at: Id) -> impl Iterator<Item = DebugInst<'a>> + use<'a> {
        let first = DebugInst::of(self.module, inlined_at);
        std::iter::successors(first, |call| call.child(2))
            .take_while(|call| call.kind == debug_info::INLINED_AT)
            .take(MAX_SCOPE_DEPTH)
    }

    fn call_location(&self, call: DebugInst<'_>) -> Option<Location> {
        self.files.location(call.child(1)?.source(), self.constants.word(call.id(0)))
    }

    /// Our scope for a debug scope and the call that it is inlined at.
    fn scope(
        &mut self,
        body: Body<'_>,
        base: ScopeId,
        key: (Id, Id),
        known: &mut Known,
        depth: usize,
    ) -> ScopeId {
        if let Some(&scope) = known.get(&key) {
            return scope;
        }
        let Some(debug) = DebugInst::of(self.module, key.0).filter(|_| depth < MAX_SCOPE_DEPTH)
        else {
            return base;
        };
        let (outer, kind) = match (debug.enclosing(), self.calls(key.1).next()) {
            (Some(outer), _) => ((outer.result(), key.1), ScopeKind::Block),
            (None, Some(call)) => {
                let name = debug.text(0).unwrap_or_default();
                let kind = ScopeKind::Inlined { name, call: self.call_location(call) };
                ((call.id(1), call.id(2)), kind)
            }
            (None, None) => return base,
        };
        let parent = self.scope(body, base, outer, known, depth + 1);
        let scope = self.new_scope(body, Some(parent), kind);
        known.insert(key, scope);
        scope
    }

    fn new_scope(&mut self, body: Body<'_>, parent: Option<ScopeId>, kind: ScopeKind) -> ScopeId {
        self.maps.scopes.push(Scope { function: body.id, parent, kind })
    }
}

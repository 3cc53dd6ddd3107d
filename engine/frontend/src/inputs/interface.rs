//! The variables that a shader's builds ask the host for, under the names that the source uses.

use std::cell::LazyCell;
use std::sync::Arc;

use spirv::{Decoration, Op};
use trace_format::{Scalar, Type, TypeId, Types};
use wavedbg_spirv::{
    Constants, Descriptors, ImageType, Instruction, Layouts, Module, Resource, ResourceKind,
    SpirvError, compared_variables,
};

use super::Block;
use crate::View;
use crate::images::Wanted;

/// A descriptor set and a binding.
pub type Slot = (u32, u32);

/// The letter of an HLSL register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Constant,
    ReadOnly,
    Writable,
    Sampler,
}

pub struct Variable {
    /// All that it may be called, the usual name first.
    pub names: Vec<String>,
    pub kind: ResourceKind,
    /// Where the compiler put it.
    pub declared: Slot,
    /// Where it is, once register classes are apart.
    pub slot: Slot,
    pub descriptors: Descriptors,
    pub writable: bool,
    pub used: bool,
    /// Whether the shader compares a reference through this image or sampler.
    pub compares: bool,
    pub view: View,
    /// Whether it has no buffer unless something names it.
    pub(crate) is_optional: bool,
    /// The name of the variable itself, which an anonymous block lacks.
    instance: String,
    types: Arc<Types>,
    ty: TypeId,
    /// What each kind of pointer of its module points to.
    pointees: Arc<[TypeId]>,
}

/// A member of a constant buffer or push block, at any depth.
pub struct Uniform<'i> {
    pub variable: &'i Variable,
    /// As the source reaches it.
    pub path: String,
    pub types: &'i Types,
    pub ty: TypeId,
    pub offset: u64,
    /// Whether it has no members of its own.
    pub is_leaf: bool,
}

pub struct Interface {
    pub variables: Vec<Variable>,
    /// None unless it reaches memory through device addresses.
    pub addressed: Option<AddressUses>,
}

/// What a shader does through device addresses.
pub struct AddressUses {
    pub writes: bool,
    /// The contents of a buffer whose pointer has no type.
    pub scalar: Scalar,
}

impl Interface {
    /// The variables of all the modules, which are builds of one shader.
    pub fn new(modules: &[&Module], specialization: &[(u32, u64)]) -> Result<Self, SpirvError> {
        let (mut variables, mut addressed) = (Vec::<Variable>::new(), None);
        for module in modules {
            let constants = Constants::new(module, specialization);
            let mut layouts = Layouts::new(module, &constants)?;
            let mut accesses = module.addressed_accesses().peekable();
            if addressed.is_none() && accesses.peek().is_some() {
                let writes = accesses.any(|(_, operand)| operand.writes);
                addressed = Some(AddressUses { writes, scalar: layouts.addressed_scalar(module) });
            }
            let with_type = |resource: Resource| {
                let ty = layouts.of(resource.ty);
                (layouts.with_integer_addresses(module, &constants, resource.id, ty), resource)
            };
            let resources: Vec<_> =
                Resource::all(module, &constants).into_iter().map(with_type).collect();
            let (types, pointees) =
                (Arc::new(layouts.types().clone()), Arc::from(layouts.pointees()));
            let known = variables.len();
            let compared = compared_variables(module, &constants);
            for (ty, resource) in resources {
                let mut new = Variable::new(&resource, &types, &pointees, ty);
                new.compares = compared.contains(&resource.id);
                if let Some(mut ty) = ImageType::of(module, resource.ty) {
                    ty.depth |= new.compares;
                    let wanted = Wanted { ty, channels: 4 };
                    match resource.kind.image() {
                        Some(_) => new.view = View::wanting(wanted),
                        None => new.view.wanted = Some(wanted),
                    }
                }
                let same =
                    |old: &Variable| (old.declared, old.class()) == (new.declared, new.class());
                if !variables[..known].iter().any(same) {
                    variables.push(new);
                }
            }
        }
        Ok(Self { variables, addressed })
    }

    /// Adds the variables of another stage. One that both declare alike is one variable.
    pub(crate) fn add_stage(&mut self, other: Self) {
        for new in other.variables {
            let is_same = |old: &&mut Variable| {
                (old.declared, old.kind, &old.names) == (new.declared, new.kind, &new.names)
            };
            match self.variables.iter_mut().find(is_same) {
                Some(old) if new.used && !old.used => *old = new,
                Some(old) if new.class() != Class::Constant => old.writable |= new.writable,
                _ => self.variables.push(new),
            }
        }
        self.addressed =
            self.addressed.take().into_iter().chain(other.addressed).max_by_key(|it| it.writes);
    }

    /// Gives texel buffers and images their numbers of channels, each by the name of its variable.
    pub fn set_texel_channels(&mut self, channels: &[(String, u8)]) {
        for variable in &mut self.variables {
            let found = channels.iter().find(|(name, _)| *name == variable.instance);
            let Some(&(_, channels)) = found else { continue };
            let wanted = variable.view.wanted.map(|wanted| Wanted { channels, ..wanted });
            if let ResourceKind::Texel(texel) = &mut variable.kind {
                texel.channels = channels;
                variable.view = View::packed(texel.scalar, channels.into());
            }
            variable.view.wanted = wanted;
        }
    }

    /// Compilers put `b0`, `s0`, `t0` and `u0` on one binding. Moves all but one class to free bindings,
    /// unless the source means one buffer: then the two share it even in the build that `apart` makes,
    /// where registers cannot meet.
    pub fn separate_register_classes(&mut self, apart: impl FnOnce() -> Option<Self>) {
        let apart = LazyCell::new(apart);
        let is_alias = |slot| {
            let has = |class| apart.iter().flat_map(|it| it.at(slot)).any(|it| it.class() == class);
            has(Class::ReadOnly) && has(Class::Writable)
        };
        for class in [Class::Sampler, Class::ReadOnly, Class::Constant] {
            let slots: Vec<Slot> =
                self.descriptors().filter(|v| v.class() == class).map(|v| v.slot).collect();
            for slot in slots {
                let has = |class| self.at(slot).any(|variable| variable.class() == class);
                // slangc declares its heap of handles once for each type that is taken from it.
                let is_heap =
                    self.at(slot).all(|it| it.name().starts_with("__slang_resource_heap"));
                let clashes = !is_heap && self.at(slot).any(|other| other.class() != class);
                if !clashes || (class != Class::Sampler && !has(Class::Constant) && is_alias(slot))
                {
                    continue;
                }
                let free = (0..)
                    .find(|&binding| self.descriptors().all(|it| it.slot != (slot.0, binding)));
                for variable in self.variables.iter_mut().filter(|v| v.kind != ResourceKind::Push) {
                    if variable.slot == slot && variable.class() == class {
                        variable.slot.1 = free.expect("there are fewer variables than bindings");
                    }
                }
            }
        }
    }

    /// The module's words, with each variable at the binding that it was moved to.
    pub fn rebind(&self, module: &Module, constants: &Constants) -> Result<Vec<u32>, SpirvError> {
        if self.variables.iter().all(|variable| variable.slot == variable.declared) {
            return Ok(module.to_words());
        }
        let resources = Resource::all(module, constants);
        let moved = |inst: &Instruction| {
            let mut inst = inst.clone();
            if inst.op == Op::Decorate
                && inst.word(1) == Decoration::Binding as u32
                && let Some(resource) = resources.iter().find(|resource| resource.id == inst.id(0))
            {
                let slot = self.slot_of(resource.slot, class_of(resource.kind, resource.writable));
                inst.operands = vec![inst.word(0), inst.word(1), slot.1];
            }
            inst
        };
        let instructions = module.instructions().iter().map(moved).collect();
        Ok(Module::assemble(module.version, module.generator, module.bound, instructions)?
            .to_words())
    }

    /// Where a register is, whose compiler put it at `declared`.
    pub fn slot_of(&self, declared: Slot, class: Class) -> Slot {
        let found = self.descriptors().find(|v| v.declared == declared && v.class() == class);
        found.map_or(declared, |variable| variable.slot)
    }

    /// All but the push block.
    pub fn descriptors(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.kind != ResourceKind::Push)
    }

    /// Those that have bytes: buffers and images.
    pub fn buffers(&self) -> impl Iterator<Item = &Variable> {
        self.descriptors().filter(|variable| variable.kind != ResourceKind::Sampler)
    }

    pub fn samplers(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.kind.has_sampler())
    }

    pub fn at(&self, slot: Slot) -> impl Iterator<Item = &Variable> {
        self.buffers().filter(move |variable| variable.slot == slot)
    }

    /// The one of a binding's views that reports use.
    pub fn main_variable(&self, slot: Slot) -> Option<&Variable> {
        self.at(slot).min_by_key(|variable| {
            // slangc declares a byte-address buffer once for each type that is loaded from it.
            let twins = self.at(slot).filter(|other| other.names == variable.names).count() > 1;
            (!variable.used, !variable.writable, twins && variable.view.element_name() != "uint")
        })
    }

    pub fn named(&self, name: &str) -> Option<&Variable> {
        self.buffers().find(|variable| variable.names.iter().any(|known| known == name))
    }

    /// Every member of every constant buffer and push block.
    pub fn uniforms(&self) -> Vec<Uniform<'_>> {
        let mut found = Vec::new();
        for variable in self.variables.iter().filter(|variable| variable.class() == Class::Constant)
        {
            let made_up =
                ["globalParams", "entryPointParams", "$Globals"].contains(&&*variable.instance);
            let root = if made_up { "" } else { &variable.instance };
            variable.collect_uniforms(root.to_owned(), variable.ty, 0, &mut found);
        }
        // Two stages may declare one block.
        let mut seen = std::collections::BTreeSet::new();
        found.retain(|it| {
            seen.insert((
                it.variable.kind == ResourceKind::Push,
                it.variable.slot,
                it.offset,
                it.path.clone(),
            ))
        });
        found
    }
}

fn class_of(kind: ResourceKind, writable: bool) -> Class {
    match kind {
        ResourceKind::Uniform | ResourceKind::Push => Class::Constant,
        ResourceKind::Sampler => Class::Sampler,
        _ if writable => Class::Writable,
        _ => Class::ReadOnly,
    }
}

/// Whether a compiler named this member, when it wrapped a type in a block.
fn is_wrapper(name: &str) -> bool {
    ["_0", "_m0", "__member0"].contains(&name)
}

impl Variable {
    fn new(resource: &Resource, types: &Arc<Types>, pointees: &Arc<[TypeId]>, ty: TypeId) -> Self {
        let own = &resource.name;
        let short = own.strip_prefix("entryPointParams.").unwrap_or(own);
        let mut names =
            vec![short.strip_suffix(".elements").unwrap_or(short).to_owned(), own.clone()];
        if let Type::Struct { name, members } = &types[ty] {
            match &members[..] {
                [only] if is_wrapper(&only.name) => {}
                [only] => {
                    names.extend([only.name.clone(), name.clone(), format!("{own}.{}", only.name)])
                }
                _ => names.push(name.clone()),
            }
        }
        names.push(format!("{}.{}", resource.slot.0, resource.slot.1));
        names.retain(|name| !name.is_empty());
        let view = match resource.kind {
            ResourceKind::Texel(texel) => View::packed(texel.scalar, texel.channels.into()),
            _ if ty == Layouts::OPAQUE => View::packed(Scalar::Uint(32), 1),
            _ => View::of_block(types, ty),
        };
        let &Resource { kind, slot, descriptors, writable, used, .. } = resource;
        let (instance, types) = (own.clone(), types.clone());
        Self {
            names,
            kind,
            declared: slot,
            slot,
            descriptors,
            writable,
            used,
            compares: false,
            is_optional: false,
            view,
            instance,
            types,
            ty,
            pointees: pointees.clone(),
        }
    }

    /// A target or a buffer of a draw, which no module declares.
    pub(crate) fn of_draw(
        names: Vec<String>,
        kind: ResourceKind,
        slot: Slot,
        view: View,
        writable: bool,
    ) -> Self {
        Self {
            names,
            kind,
            declared: slot,
            slot,
            descriptors: Descriptors::One,
            writable,
            used: true,
            compares: false,
            view,
            is_optional: false,
            instance: String::new(),
            types: Arc::default(),
            ty: Layouts::OPAQUE,
            pointees: Arc::default(),
        }
    }

    /// The contents of the buffer that one of its pointers points to.
    pub(super) fn pointee(&self, number: u16) -> View {
        View::of_block(&self.types, self.pointees[usize::from(number)])
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// The name of its buffer, or of one in its descriptor array.
    pub fn buffer_name(&self, element: usize) -> String {
        match self.descriptors {
            Descriptors::One => self.name().to_owned(),
            Descriptors::Array(_) | Descriptors::Unbounded => format!("{}[{element}]", self.name()),
        }
    }

    pub fn class(&self) -> Class {
        class_of(self.kind, self.writable)
    }

    pub fn block(&self) -> Block {
        if self.kind == ResourceKind::Push { Block::Push } else { Block::Buffer(self.slot, 0) }
    }

    fn collect_uniforms<'i>(
        &'i self,
        path: String,
        ty: TypeId,
        offset: u64,
        found: &mut Vec<Uniform<'i>>,
    ) {
        let members = match &self.types[ty] {
            // slangc wraps arrays and matrices in structs that the source does not have.
            Type::Struct { name, members }
                if members.len() == 1
                    && (is_wrapper(&members[0].name)
                        || name.starts_with("_Array")
                        || name.starts_with("_Matrix")) =>
            {
                return self.collect_uniforms(path, members[0].ty, offset, found);
            }
            Type::Struct { members, .. } => &members[..],
            Type::Scalar(_) | Type::Sequence { .. } | Type::Opaque => &[],
        };
        if !path.is_empty() {
            let (path, is_leaf) = (path.clone(), members.is_empty());
            found.push(Uniform { variable: self, path, types: &self.types, ty, offset, is_leaf });
        }
        for member in members {
            let dot = if path.is_empty() { "" } else { "." };
            let path = format!("{path}{dot}{}", member.name);
            self.collect_uniforms(path, member.ty, offset + u64::from(member.offset), found);
        }
    }
}

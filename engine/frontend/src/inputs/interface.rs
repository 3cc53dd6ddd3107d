//! The variables that a shader's builds ask the host for, under the names that the source uses.

use std::sync::Arc;

use spirv::{Decoration, Op};
use trace_format::{Scalar, SourceFile, Type, TypeId, Types};
use wavedbg_spirv::{
    Constants, Descriptors, Instruction, Layouts, Module, Resource, ResourceKind, SpirvError,
};

use super::Block;
use crate::View;
use crate::scan::pattern;

/// A descriptor set and a binding.
pub type Slot = (u32, u32);

/// The letter of an HLSL register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Constant,
    ReadOnly,
    Writable,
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
    pub view: View,
    /// The name of the variable itself, which an anonymous block lacks.
    instance: String,
    types: Arc<Types>,
    ty: TypeId,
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
}

impl Interface {
    /// The variables of all the modules, which are builds of one shader.
    pub fn new(modules: &[&Module], specialization: &[(u32, u64)]) -> Result<Self, SpirvError> {
        let mut variables = Vec::<Variable>::new();
        for module in modules {
            let constants = Constants::new(module, specialization);
            let layouts = Layouts::new(module, &constants)?;
            let types = Arc::new(layouts.types().clone());
            let known = variables.len();
            for resource in Resource::all(module, &constants) {
                let new = Variable::new(&resource, &types, layouts.of(resource.ty));
                let same =
                    |old: &Variable| (old.declared, old.class()) == (new.declared, new.class());
                if !variables[..known].iter().any(same) {
                    variables.push(new);
                }
            }
        }
        Ok(Self { variables })
    }

    /// The module gives a read-only texel buffer no format, so its channels come from the source's
    /// `Buffer<float2> name`.
    pub fn read_texel_channels(&mut self, sources: &[SourceFile]) {
        for variable in &mut self.variables {
            let ResourceKind::Texel(texel) = &mut variable.kind else { continue };
            let declaration = pattern!(
                r"Buffer *< *(?:[a-z]+ +)?(?:bool|u?int|half|float|double)(?:[0-9]+_t)?([1-4]?) *> *([A-Za-z0-9_]+)"
            );
            let mut all = sources.iter().flat_map(|source| declaration.captures_iter(&source.text));
            if let Some(found) = all.find(|found| found[2] == variable.names[0]) {
                texel.channels = found[1].parse().unwrap_or(1);
                variable.view = View::packed(texel.scalar, texel.channels.into());
            }
        }
    }

    /// Compilers put `b0`, `t0` and `u0` on one binding. Moves all but one class to free bindings,
    /// unless the source names that binding several times, and so means one buffer.
    pub fn separate_register_classes(&mut self, sources: &[SourceFile]) {
        let is_alias = |binding: u32| {
            let explicit = pattern!(r"binding[ \t]*[(=][ \t]*([0-9]+)");
            let all = sources.iter().flat_map(|source| explicit.captures_iter(&source.text));
            all.filter(|found| found[1].parse() == Ok(binding)).count() > 1
        };
        for class in [Class::ReadOnly, Class::Constant] {
            let slots: Vec<Slot> =
                self.buffers().filter(|v| v.class() == class).map(|v| v.slot).collect();
            for slot in slots {
                let has = |class| self.at(slot).any(|variable| variable.class() == class);
                let clashes = self.at(slot).any(|other| other.class() != class);
                if !clashes || (!has(Class::Constant) && is_alias(slot.1)) {
                    continue;
                }
                let free = (0..).find(|&binding| self.at((slot.0, binding)).next().is_none());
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
        let found = self.buffers().find(|v| v.declared == declared && v.class() == class);
        found.map_or(declared, |variable| variable.slot)
    }

    /// All but the push block.
    pub fn buffers(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.kind != ResourceKind::Push)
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
        found
    }
}

fn class_of(kind: ResourceKind, writable: bool) -> Class {
    match kind {
        ResourceKind::Uniform | ResourceKind::Push => Class::Constant,
        ResourceKind::Storage | ResourceKind::Texel(_) if writable => Class::Writable,
        ResourceKind::Storage | ResourceKind::Texel(_) => Class::ReadOnly,
    }
}

/// Whether a compiler named this member, when it wrapped a type in a block.
fn is_wrapper(name: &str) -> bool {
    ["_0", "_m0", "__member0"].contains(&name)
}

impl Variable {
    fn new(resource: &Resource, types: &Arc<Types>, ty: TypeId) -> Self {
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
            view,
            instance,
            types,
            ty,
        }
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

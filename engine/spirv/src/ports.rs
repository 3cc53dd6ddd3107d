//! The inputs and outputs of a vertex or a fragment shader, taken apart into scalars and vectors.

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use trace_format::{Scalar, ShaderStage};

use crate::{Constants, EntryPoint, Id, Layouts, Module, SpirvError, scalar_type};

/// The most scalars of one variable. Devices have 128 for a whole stage.
const MAX_SCALARS: u64 = 512;
/// The most ports of one direction.
const MAX_PORTS: usize = 512;

/// Those of one entry point. A compute shader has none.
#[derive(Clone, Debug, Default)]
pub struct Ports {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// A scalar or a vector at a location, or a whole built-in.
#[derive(Clone, Debug)]
pub struct Port {
    pub variable: Id,
    /// The flattened scalars of the variable before it.
    pub first: u32,
    /// As the source has it, as far as the module tells.
    pub name: String,
    pub link: Link,
    pub scalar: Scalar,
    pub count: u32,
    pub interpolation: Interpolation,
    /// Whether any code mentions its variable.
    pub is_used: bool,
}

/// What joins a port to another stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// A location, and the first component there.
    Location(u32, u32),
    BuiltIn(BuiltIn),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Perspective,
    Linear,
    Flat,
}

impl Port {
    pub fn location(&self) -> Option<u32> {
        if let Link::Location(location, _) = self.link { Some(location) } else { None }
    }

    /// Which of its scalars another port's scalar is linked with.
    pub fn scalar_for(&self, other: &Self, at: u32) -> Option<u32> {
        let own = match (self.link, other.link) {
            (Link::Location(a, first), Link::Location(b, start)) if a == b => {
                start.checked_add(at)?.checked_sub(first)?
            }
            (a, b) => (a == b).then_some(at)?,
        };
        (own < self.count).then_some(own)
    }

    /// The type of its scalars between stages, where each has 32 bits.
    pub fn wide_scalar(&self) -> Scalar {
        match self.scalar {
            Scalar::Float(_) => Scalar::Float(32),
            Scalar::Int(_) => Scalar::Int(32),
            _ => Scalar::Uint(32),
        }
    }
}

impl Ports {
    pub fn new(
        module: &Module,
        constants: &Constants,
        layouts: &Layouts,
        entry: &EntryPoint,
    ) -> Result<Self, SpirvError> {
        let mut ports = Self::default();
        let Some(stage @ (ShaderStage::Vertex | ShaderStage::Fragment)) = entry.stage() else {
            return Ok(ports);
        };
        let code = entry.code(module).into_iter();
        let mentioned: FxHashSet<Id> = code.flat_map(|inst| module.id_operands(inst)).collect();
        let mut seen = FxHashSet::default();
        for &variable in entry.interface.iter().filter(|&&id| seen.insert(id)) {
            let (all, ty) = match module.pointee(module.type_of(variable)) {
                Some((StorageClass::Input, ty)) => (&mut ports.inputs, ty),
                Some((StorageClass::Output, ty)) => (&mut ports.outputs, ty),
                _ => continue,
            };
            let has = |decoration| module.decoration(variable, decoration);
            if has(Decoration::Index).is_some_and(|index| index > 0) {
                return Err(SpirvError::Unsupported("outputs for dual-source blending"));
            } else if has(Decoration::PerVertexKHR).is_some() {
                return Err(SpirvError::Unsupported("inputs that hold each vertex apart"));
            } else if layouts.types().scalar_count(layouts.of(ty)) > MAX_SCALARS
                || all.len() > MAX_PORTS
            {
                return Err(SpirvError::Unsupported("inputs or outputs of over 512 scalars"));
            }
            let is_used = mentioned.contains(&variable);
            let mut walk =
                Walk { module, constants, layouts, all, variable, is_used, first: 0, location: 0 };
            let name = source_name(&module.name(variable).unwrap_or_default());
            walk.add(ty, name, Decorations::of(has, Decorations::default()))?;
        }
        // glslang declares every built-in output, and the capability only of those that it stores.
        ports.outputs.retain(|port| match port.link {
            Link::BuiltIn(BuiltIn::ClipDistance) => module.has_capability(Capability::ClipDistance),
            Link::BuiltIn(BuiltIn::CullDistance) => module.has_capability(Capability::CullDistance),
            link => link != Link::BuiltIn(BuiltIn::PointSize),
        });
        let outer = if stage == ShaderStage::Vertex { &ports.inputs } else { &ports.outputs };
        if outer.iter().any(|port| matches!(port.link, Link::Location(_, 1..))) {
            return Err(SpirvError::Unsupported("attributes or targets that share a location"));
        }
        ports.name_the_rest(stage);
        Ok(ports)
    }

    fn name_the_rest(&mut self, stage: ShaderStage) {
        let result = if stage == ShaderStage::Fragment { "target" } else { "output" };
        for (all, word) in [(&mut self.inputs, "input"), (&mut self.outputs, result)] {
            for port in all.iter_mut().filter(|port| port.name.is_empty()) {
                port.name = match port.link {
                    Link::Location(0, _) => word.to_owned(),
                    Link::Location(location, _) => format!("{word}{location}"),
                    Link::BuiltIn(which) => format!("{which:?}"),
                };
            }
        }
    }

    pub fn output(&self, which: BuiltIn) -> Option<(usize, &Port)> {
        self.outputs.iter().enumerate().find(|(_, port)| port.link == Link::BuiltIn(which))
    }
}

/// A variable's name without what slangc and dxc put before it.
fn source_name(name: &str) -> String {
    let own = match name.strip_prefix("entryPointParam_") {
        Some(rest) => rest.split_once('.').map_or("", |(_, member)| member),
        None => name.split_once(".var.").map_or(name, |(_, semantic)| semantic),
    };
    own.to_owned()
}

#[derive(Clone, Copy, Default)]
struct Decorations {
    location: Option<u32>,
    component: u32,
    built_in: Option<u32>,
    is_flat: bool,
    is_linear: bool,
}

impl Decorations {
    fn of(has: impl Fn(Decoration) -> Option<u32>, outer: Self) -> Self {
        Self {
            location: has(Decoration::Location),
            component: has(Decoration::Component).unwrap_or(0),
            built_in: has(Decoration::BuiltIn),
            is_flat: outer.is_flat || has(Decoration::Flat).is_some(),
            is_linear: outer.is_linear || has(Decoration::NoPerspective).is_some(),
        }
    }
}

/// One variable, while it is taken apart.
struct Walk<'a> {
    module: &'a Module,
    constants: &'a Constants,
    layouts: &'a Layouts,
    all: &'a mut Vec<Port>,
    variable: Id,
    is_used: bool,
    first: u32,
    location: u32,
}

impl Walk<'_> {
    fn add(&mut self, ty: Id, name: String, own: Decorations) -> Result<(), SpirvError> {
        let (module, types, layout) = (self.module, self.layouts.types(), self.layouts.of(ty));
        let count = types.scalar_count(layout) as u32;
        let Some(def) = module.def(ty).filter(|_| count > 0) else { return Ok(()) };
        self.location = own.location.unwrap_or(self.location);
        let is_leaf = def.op == Op::TypeVector || scalar_type(module, ty).is_some();
        let link = match own.built_in {
            Some(number) => Link::BuiltIn(
                BuiltIn::from_u32(number).ok_or(SpirvError::Unsupported("unknown built-ins"))?,
            ),
            None if is_leaf => Link::Location(self.location, own.component),
            None => return self.add_parts(def, &name, own),
        };
        let scalar = types.leaves(layout).first().map_or(Scalar::Bool, |leaf| leaf.scalar);
        if scalar.bits() == 64 || matches!(scalar, Scalar::Minifloat(_)) {
            return Err(SpirvError::Unsupported(
                "inputs and outputs of 64 bits or of small floats",
            ));
        }
        let interpolation = match own {
            _ if own.is_flat || !scalar.is_float() => Interpolation::Flat,
            Decorations { is_linear: true, .. } => Interpolation::Linear,
            _ => Interpolation::Perspective,
        };
        let &mut Self { variable, first, is_used, .. } = self;
        self.all.push(Port { variable, first, name, link, scalar, count, interpolation, is_used });
        self.first += count;
        self.location = self.location.saturating_add(own.built_in.is_none().into());
        Ok(())
    }

    fn add_parts(
        &mut self,
        def: &crate::Instruction,
        name: &str,
        own: Decorations,
    ) -> Result<(), SpirvError> {
        let (module, ty) = (self.module, def.result);
        let len = match def.op {
            Op::TypeStruct => def.operands.len() as u32,
            Op::TypeArray => self.constants.word(def.id(1)).unwrap_or(0),
            Op::TypeMatrix => def.word(1),
            _ => 0,
        };
        for index in 0..len.min(MAX_SCALARS as u32) {
            let (part, name, own) = match def.op {
                Op::TypeStruct => {
                    let member = module.member_name(ty, index).unwrap_or_default();
                    let dot = if name.is_empty() || member.is_empty() { "" } else { "." };
                    let has = |decoration| module.member_decoration(ty, index, decoration);
                    (
                        def.id(index as usize),
                        format!("{name}{dot}{member}"),
                        Decorations::of(has, own),
                    )
                }
                _ => (def.id(0), format!("{name}_{index}"), Decorations { location: None, ..own }),
            };
            // A type is declared after its parts, unless the module is invalid.
            if module.position(part) < module.position(ty) {
                self.add(part, name, own)?;
            }
        }
        Ok(())
    }
}

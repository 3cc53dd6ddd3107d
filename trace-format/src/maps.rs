//! The source maps: what the ids in events and findings stand for.

use crate::{
    ConstructId, DataFlow, Field, FileId, FunctionId, MemoryId, Node, NodeKind, Scalar, ScopeId,
    Site, SiteId, SiteKind, SourceFile, Table, Type, TypeId, Types, VariableId,
};

/// Everything that is known about a module without running it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Maps {
    /// The dispatch's sources under the same ids, then any others that the module embeds or names.
    pub files: Table<FileId, SourceFile>,
    /// Types, with their layouts.
    pub types: Types,
    /// The functions that the entry point can reach, itself first.
    pub functions: Table<FunctionId, Function>,
    /// Scopes. A parent has a lower id than its children.
    pub scopes: Table<ScopeId, Scope>,
    /// Variables that each thread has a copy of.
    pub variables: Table<VariableId, Variable>,
    /// Memory that threads share.
    pub memories: Table<MemoryId, Memory>,
    /// Constants that the source names: specialization constants and WGSL overrides.
    pub constants: Vec<NamedConstant>,
    /// Selections, switches and loops. A parent has a lower id than its children.
    pub constructs: Table<ConstructId, Construct>,
    /// The sites. Within a function, ids rise in the order in which the emulator runs the code.
    pub sites: Table<SiteId, Site>,
    /// The threads of a workgroup along each axis.
    pub group_size: [u32; 3],
    /// Whether the entry point declares `MaximallyReconvergesKHR`.
    pub maximal_reconvergence: bool,
    /// Where the values of the sites come from.
    pub flow: DataFlow,
    /// For each kind of [`Scalar::Address`], what lies there: as a rule an array without a length.
    pub pointees: Vec<TypeId>,
}

impl Maps {
    /// The number of threads in a workgroup.
    pub fn group_threads(&self) -> u32 {
        self.group_size.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    /// Whether the order of the atomics can show in a result: the old value of one is used, or one
    /// replaces a value or works on floats.
    pub fn atomic_order_shows(&self) -> bool {
        let is_old_value = |node: &Node| matches!(node.kind, NodeKind::Event(id) if matches!(self.sites[id].kind, SiteKind::Atomic(_)));
        let is_float =
            |field: &Field| matches!(self.types[field.ty], Type::Scalar(Scalar::Float(_)));
        self.flow.nodes.values().iter().any(is_old_value)
            || self.sites.values().iter().any(|site| {
                matches!(&site.kind, SiteKind::Atomic(kind)
                    if !kind.commutes() || site.fields.iter().any(is_float))
            })
    }

    /// The text of a line, if its file is known.
    pub fn line_text(&self, at: Location) -> Option<&str> {
        self.files.get(at.file)?.text.lines().nth(at.line.checked_sub(1)? as usize)
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file.
    pub file: FileId,
    /// The line, from 1.
    pub line: u32,
}

/// A function of the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The name in the source.
    pub name: String,
    /// Where it is declared. None for a function without lines, as those of a compiler's library
    /// are; its events belong to the line of its call.
    pub location: Option<Location>,
    /// Its outermost scope.
    pub scope: ScopeId,
}

/// A region of code in which variables are visible.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The function whose code holds it.
    pub function: FunctionId,
    /// The enclosing scope; for an inlined body, the scope of its call.
    pub parent: Option<ScopeId>,
    /// What it is.
    pub kind: ScopeKind,
}

/// The kinds of [`Scope`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    /// The body of a function.
    Body,
    /// A block in braces. slangc describes none.
    Block,
    /// A function that the compiler inlined. It has no call and return events.
    Inlined {
        /// The function's name.
        name: String,
        /// The line of the call.
        call: Option<Location>,
    },
}

/// A variable that each thread has a copy of. Its value is what the `Write` events put there; a
/// local starts unwritten on each call of its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The name in the source. One scope may hold several variables of one name.
    pub name: String,
    /// Its type.
    pub ty: TypeId,
    /// Where it is visible; none for a static or built-in variable, which is visible everywhere.
    pub scope: Option<ScopeId>,
    /// Where it is declared.
    pub location: Option<Location>,
}

/// A variable of the module that threads share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    /// The name in the source. It is empty for an anonymous block, whose members are globals.
    pub name: String,
    /// The type of what the name stands for, from byte 0: an array for a structured buffer. For a
    /// descriptor array it is the type of one descriptor. An image and a sampler are opaque.
    pub ty: TypeId,
    /// Where the bytes are.
    pub space: Space,
    /// For a groupshared block with an explicit layout: the first such block, whose bytes it shares.
    pub aliases: Option<MemoryId>,
    /// Whether it is groupshared memory that starts as zeros, as that of WGSL does.
    pub zeroed: bool,
}

impl Memory {
    /// Its name, with the index of a descriptor if it is an array of them.
    pub fn element_name(&self, element: u64) -> String {
        match self.space {
            Space::Buffer { arrayed: true, .. } => format!("{}[{element}]", self.name),
            _ => self.name.clone(),
        }
    }
}

/// Where the bytes of a [`Memory`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// In a kind of resource of a later release.
    Unknown,
    /// In the views or the samplers at this binding.
    Buffer {
        /// The descriptor set.
        set: u32,
        /// The binding.
        binding: u32,
        /// Whether the variable is an array of descriptors.
        arrayed: bool,
    },
    /// In the push constants.
    Push,
    /// In groupshared memory, which starts anew in each workgroup.
    Shared,
    /// Wherever a device address points. It has a view of each buffer that has an address.
    Addressed,
}

/// A constant that the source names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedConstant {
    /// The name in the source.
    pub name: String,
    /// Its type.
    pub ty: TypeId,
    /// The bits of its flattened scalars.
    pub bits: Vec<u64>,
}

/// A selection, a switch or a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Construct {
    /// What it is.
    pub kind: ConstructKind,
    /// The enclosing construct of the same function.
    pub parent: Option<ConstructId>,
    /// The line of its header.
    pub location: Option<Location>,
    /// The first line behind it, where its lanes rejoin.
    pub merge: Option<Location>,
}

/// The kinds of [`Construct`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstructKind {
    /// An `if`, a `?:`, or the two halves of `&&` or `||`.
    If,
    /// A `switch`.
    Switch,
    /// A loop of any kind.
    Loop,
    /// The compiler's own: a one-case switch, or the test of a loop's condition. It has no `Join`
    /// site, and is not shown.
    Scaffolding,
}

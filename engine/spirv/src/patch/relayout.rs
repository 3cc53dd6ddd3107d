//! Gives the buffers that slangc laid out the offsets and strides that dxc gives them.
//!
//! The rules are those of "Memory layout rules" in dxc's SPIR-V manual.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass};

use super::PatchError;
use super::editor::Editor;
use crate::foreign::line_of;
use crate::{Constants, Id, Instruction, Module, Resource, ResourceKind, scalar_type};

/// One of dxc's sets of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockLayout {
    /// std140 and std430, but a vector is aligned as its scalars unless it would straddle 16 bytes.
    Relaxed,
    /// `-fvk-use-gl-layout`: std140 and std430.
    OpenGl,
    /// `-fvk-use-dx-layout`.
    DirectX,
    /// `-fvk-use-scalar-layout`.
    Scalar,
}

/// The rules for one buffer.
#[derive(Clone, Copy)]
struct Rules {
    layout: BlockLayout,
    is_constant: bool,
}

impl Rules {
    /// Whether everything is aligned as its scalars.
    fn is_packed(self) -> bool {
        self.layout == BlockLayout::Scalar
            || (self.layout == BlockLayout::DirectX && !self.is_constant)
    }

    /// Whether a member may follow in the padding at the end of an array or a struct.
    fn reuses_padding(self) -> bool {
        self.layout == BlockLayout::DirectX && self.is_constant
    }

    /// The alignment of an array or a struct, from that of its parts.
    fn of_aggregate(self, alignment: u32) -> u32 {
        if self.is_constant && !self.is_packed() { alignment.max(16) } else { alignment }
    }
}

#[derive(Clone, Copy)]
struct Extent {
    alignment: u32,
    size: u32,
}

/// A decoration of a type, or of a member of it.
type Key = (Id, Option<u32>, Decoration);

struct Planner<'a> {
    module: &'a Module,
    constants: Constants,
    is_placed: &'a dyn Fn(&str, &str) -> bool,
    values: FxHashMap<Key, u32>,
    /// Whether two buffers need different values for one decoration.
    conflicts: bool,
}

/// `is_raw` tells by its name whether a buffer is a byte-address buffer. `is_placed` tells by the
/// names of a struct and its member whether the source gives that member's offset.
pub fn with_dxc_layout(
    module: &Module,
    layout: BlockLayout,
    is_raw: &dyn Fn(&str) -> bool,
    is_placed: &dyn Fn(&str, &str) -> bool,
) -> Result<Module, PatchError> {
    let constants = Constants::new(module, &[]);
    let resources = Resource::all(module, &constants);
    let values = FxHashMap::default();
    let mut planner = Planner { module, constants, is_placed, values, conflicts: false };
    for resource in resources.iter().filter(|each| each.kind.is_block()) {
        let layout = if is_raw(&resource.name) { BlockLayout::Scalar } else { layout };
        let rules = Rules { layout, is_constant: resource.kind == ResourceKind::Uniform };
        planner.place(resource.ty, rules, (resource.ty, 0));
        if planner.conflicts {
            return Err(PatchError::Differs {
                what: format!(
                    "a type that `{}` and another buffer lay out differently",
                    resource.name
                ),
                place: first_use(module, &planner.constants, resource.id),
            });
        }
    }
    let new = |key: Key| planner.values.get(&key).copied();
    Ok(Editor::rewrite(module, |editor, inst| {
        let named = |index| Decoration::from_u32(inst.word(index));
        let change = match inst.op {
            Op::Decorate => named(1).and_then(|it| new((inst.id(0), None, it))).map(|to| (2, to)),
            Op::MemberDecorate => {
                named(2).and_then(|it| new((inst.id(0), Some(inst.word(1)), it))).map(|to| (3, to))
            }
            // `GetDimensions` pairs the length with the stride.
            Op::CompositeConstruct if inst.operands.len() == 2 => {
                measured_array(module, inst.id(0)).and_then(|array| {
                    let old = module.decoration(array, Decoration::ArrayStride);
                    (old == planner.constants.word(inst.id(1))).then_some(())?;
                    let stride = new((array, None, Decoration::ArrayStride))?;
                    Some((1, editor.integer(module.type_of(inst.id(1)), stride).0))
                })
            }
            _ => None,
        };
        match change {
            Some((index, word)) => editor.keep_with(inst, index, word),
            None => editor.keep(inst),
        }
    })?)
}

/// The type of the array whose length `id` is.
fn measured_array(module: &Module, id: Id) -> Option<Id> {
    let length = module.def(id).filter(|inst| inst.op == Op::ArrayLength)?;
    let (class, block) = module.pointee(module.type_of(length.id(0)))?;
    (class == StorageClass::StorageBuffer).then_some(module.def(block)?.id(length.word(1) as usize))
}

fn first_use(module: &Module, constants: &Constants, variable: Id) -> Option<(String, u32)> {
    let mut line = None;
    module.instructions()[module.globals().len()..].iter().find(|inst| {
        line = line_of(module, constants, inst).or(line);
        module.id_operands(inst).any(|id| id == variable)
    })?;
    line.and_then(|(file, line)| Some((module.string(file)?, line)))
}

impl Planner<'_> {
    fn set(&mut self, key: Key, value: u32) {
        self.conflicts |= *self.values.entry(key).or_insert(value) != value;
    }

    /// Lays out a type. `member` is the nearest struct member around it, which describes a matrix.
    fn place(&mut self, ty: Id, rules: Rules, member: (Id, u32)) -> Extent {
        let Some(def) = self.module.def(ty) else { return Extent { alignment: 1, size: 0 } };
        match def.op {
            Op::TypeVector => vector(self.scalar_bytes(def.id(0)), def.word(1), rules),
            Op::TypeMatrix => {
                let column = self.module.def(def.id(0));
                let (scalar, rows) =
                    column.map_or((ty, 1), |column| (column.id(0), column.word(1)));
                let by_rows =
                    self.module.member_decoration(member.0, member.1, Decoration::RowMajor);
                let (len, count) =
                    if by_rows.is_some() { (def.word(1), rows) } else { (rows, def.word(1)) };
                let (extent, stride) =
                    array(vector(self.scalar_bytes(scalar), len, rules), count, rules);
                self.set((member.0, Some(member.1), Decoration::MatrixStride), stride);
                extent
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let len = self.constants.word(def.id(1)).unwrap_or(1);
                let (extent, stride) = array(self.place(def.id(0), rules, member), len, rules);
                self.set((ty, None, Decoration::ArrayStride), stride);
                extent
            }
            Op::TypeStruct => self.structure(def, rules),
            _ => Extent { alignment: self.scalar_bytes(ty), size: self.scalar_bytes(ty) },
        }
    }

    fn scalar_bytes(&self, ty: Id) -> u32 {
        scalar_type(self.module, ty).map_or(8, |scalar| scalar.bytes())
    }

    fn structure(&mut self, def: &Instruction, rules: Rules) -> Extent {
        let (module, id) = (self.module, def.result);
        let name = module.name(id).unwrap_or_default();
        let (mut alignment, mut end) = (1, 0u32);
        for (index, ty) in (0..).zip(def.ids_from(0)) {
            let part = self.place(ty, rules, (id, index));
            let mut offset = end.next_multiple_of(part.alignment);
            let is_relaxed = !rules.is_packed() && rules.layout != BlockLayout::OpenGl;
            let mut part_alignment = part.alignment;
            if let Some(vector) = module.def(ty).filter(|it| it.op == Op::TypeVector && is_relaxed)
            {
                let scalar = self.scalar_bytes(vector.id(0));
                if scalar <= 4 {
                    offset = end.next_multiple_of(scalar);
                }
                if offset % 16 != 0 && offset % 16 + part.size > 16 {
                    offset = offset.next_multiple_of(16);
                    part_alignment = part_alignment.max(16);
                }
            }
            if module.member_name(id, index).is_some_and(|member| (self.is_placed)(&name, &member))
            {
                offset = module.member_decoration(id, index, Decoration::Offset).unwrap_or(offset);
            }
            self.set((id, Some(index), Decoration::Offset), offset);
            (alignment, end) = (alignment.max(part_alignment), clamped(offset, part.size, 1));
        }
        if def.operands.is_empty() {
            return Extent { alignment, size: 0 };
        }
        let alignment = rules.of_aggregate(alignment);
        let size = if rules.reuses_padding() { end } else { end.next_multiple_of(alignment) };
        Extent { alignment, size }
    }
}

fn vector(scalar: u32, len: u32, rules: Rules) -> Extent {
    let by_scalar = rules.is_packed() || rules.layout == BlockLayout::DirectX;
    let alignment = if by_scalar { scalar } else { scalar * len.clamp(1, 4).next_power_of_two() };
    Extent { alignment, size: clamped(0, scalar, len) }
}

/// An array's extent, and its stride.
fn array(element: Extent, len: u32, rules: Rules) -> (Extent, u32) {
    let alignment = rules.of_aggregate(element.alignment);
    let stride = element.size.next_multiple_of(alignment);
    let last = if rules.reuses_padding() { element.size } else { stride };
    (Extent { alignment, size: clamped(last, stride, len.saturating_sub(1)) }, stride)
}

/// `start + size * count`, within the largest buffer, so that no rounding overflows.
fn clamped(start: u32, size: u32, count: u32) -> u32 {
    start.saturating_add(size.saturating_mul(count)).min(1 << 31)
}

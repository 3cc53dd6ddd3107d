//! Pointers, followed back through their access chains to a variable or a parameter.

use spirv::{Decoration, Op, StorageClass};
use trace_format::{Type, TypeId};

use crate::{Constants, Id, Layouts, Module};

/// The longest chain of pointers, each made from the one before, that is followed.
const MAX_LINKS: usize = 256;

/// How a pointer is reached from its root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PointerPath {
    /// The first pointer that is no access chain: as a rule a variable or a parameter.
    pub root: Id,
    /// The index into a descriptor array.
    pub element: Option<Id>,
    pub steps: Vec<PathStep>,
    /// What it points to, with the layout that it has there.
    pub ty: TypeId,
    /// For a pointer to an element of a cooperative matrix, its index among the lane's own. The path
    /// then ends at the matrix.
    pub own_element: Option<Id>,
}

/// One index of an access chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathStep {
    /// A member, this many bytes and flattened scalars from the start of its struct.
    Member { bytes: u32, scalars: u32 },
    /// An element that is this many bytes and flattened scalars from the next.
    Element { index: Id, bytes: u32, scalars: u32, len: Option<u32> },
}

impl PathStep {
    /// One step into `ty`, and the type that it leads to.
    pub fn into(
        layouts: &Layouts,
        ty: TypeId,
        index: Id,
        constant: Option<u32>,
    ) -> Option<(Self, TypeId)> {
        let types = layouts.types();
        let count = |ty| types.scalar_count(ty).min(u32::MAX.into()) as u32;
        match &types[ty] {
            Type::Sequence { shape: trace_format::Shape::Cooperative, .. } => None,
            &Type::Sequence { element, len, stride, .. } => Some((
                Self::Element { index, bytes: stride, scalars: count(element), len },
                element,
            )),
            Type::Struct { members, .. } => {
                let (before, rest) = members.split_at_checked(constant? as usize)?;
                let member = rest.first()?;
                let scalars = before.iter().fold(0u32, |sum, m| sum.saturating_add(count(m.ty)));
                Some((Self::Member { bytes: member.offset, scalars }, member.ty))
            }
            Type::Scalar(_) | Type::Opaque => None,
        }
    }
}

impl PointerPath {
    /// The bytes that its members alone add to its root.
    pub(crate) fn member_bytes(&self) -> u64 {
        let own = |step: &PathStep| match *step {
            PathStep::Member { bytes, .. } => u64::from(bytes),
            PathStep::Element { .. } => 0,
        };
        self.steps.iter().map(own).sum()
    }

    /// Code for the device address that it leads to. `emit` gives an instruction or a constant whose type
    /// is an integer of 64 bits. Only the root is converted, since NVIDIA's driver takes each matrix
    /// for a column-major one when it converts a chain.
    pub(crate) fn device_address(
        &self,
        module: &Module,
        mut emit: impl FnMut(Op, &[u32]) -> Id,
    ) -> Option<Id> {
        let mut address = emit(Op::ConvertPtrToU, &[self.root.0]);
        for step in &self.steps {
            if let PathStep::Element { index, bytes, .. } = *step {
                let is_wide = crate::scalar_type(module, module.type_of(index))?.bits() == 64;
                let index = if is_wide { index } else { emit(Op::SConvert, &[index.0]) };
                let stride = emit(Op::Constant, &[bytes, 0]);
                let offset = emit(Op::IMul, &[index.0, stride.0]);
                address = emit(Op::IAdd, &[address.0, offset.0]);
            }
        }
        let members = self.member_bytes();
        let members = emit(Op::Constant, &[members as u32, (members >> 32) as u32]);
        Some(emit(Op::IAdd, &[address.0, members.0]))
    }

    pub fn new(
        module: &Module,
        constants: &Constants,
        layouts: &Layouts,
        pointer: Id,
    ) -> Option<Self> {
        let (root, mut indices) = module.pointer_links(pointer);
        let (_, mut pointee) = module.pointee(module.type_of(root))?;
        let mut element = None;
        if module.is_descriptor_array(root) && !indices.is_empty() {
            element = Some(indices.remove(0));
            pointee = module.def(pointee)?.id(0);
        }
        let mut ty = layouts.of(pointee);
        let mut steps = Vec::new();
        for index in indices {
            if layouts.types().matrix(ty).is_some() {
                return Some(Self { root, element, steps, ty, own_element: Some(index) });
            }
            let (step, inner) = PathStep::into(layouts, ty, index, constants.word(index))?;
            steps.push(step);
            ty = inner;
        }
        Some(Self { root, element, steps, ty, own_element: None })
    }
}

impl Module {
    /// The variable or parameter that a pointer was made from.
    pub fn pointer_root(&self, pointer: Id) -> Id {
        self.pointer_links(pointer).0
    }

    /// The storage class of a pointer.
    pub fn storage_of(&self, pointer: Id) -> Option<StorageClass> {
        Some(self.pointee(self.type_of(pointer))?.0)
    }

    /// Whether a pointer points into memory that threads share.
    pub fn is_shared(&self, pointer: Id) -> bool {
        use StorageClass::{PushConstant, StorageBuffer, Uniform, Workgroup};
        matches!(self.storage_of(pointer), Some(StorageBuffer | Uniform | PushConstant | Workgroup))
            || self.is_address(self.type_of(pointer))
    }

    /// Whether `ty` is that of a device address.
    pub fn is_address(&self, ty: Id) -> bool {
        matches!(self.pointee(ty), Some((StorageClass::PhysicalStorageBuffer, _)))
    }

    /// Whether a pointer or an image is declared to lead to another buffer in each lane.
    ///
    /// Vulkan wants the mark on the very operand of an access. Compilers also put it on an earlier link
    /// of the chain or on an index, which counts here too. It does not outlast a variable, a phi or a call.
    pub fn is_marked_non_uniform(&self, operand: Id) -> bool {
        let is_marked = |id| self.decoration(id, Decoration::NonUniform).is_some();
        let links = std::iter::successors(self.def(operand), |link| self.def(link.id(0)));
        for link in links.take(MAX_LINKS) {
            match link.op {
                _ if is_marked(link.result) => return true,
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain => {
                    if link.ids_from(1).any(is_marked) {
                        return true;
                    }
                }
                Op::SampledImage if is_marked(link.id(1)) => return true,
                Op::CopyObject
                | Op::Image
                | Op::SampledImage
                | Op::ImageTexelPointer
                | Op::Load => {}
                _ => break,
            }
        }
        false
    }

    /// Whether `id` is a variable that stands for an array of descriptors.
    pub fn is_descriptor_array(&self, id: Id) -> bool {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        match self.pointee(self.type_of(id)) {
            Some((StorageBuffer | Uniform | UniformConstant, pointee)) => {
                self.op_of(id) == Op::Variable
                    && matches!(self.op_of(pointee), Op::TypeArray | Op::TypeRuntimeArray)
            }
            _ => false,
        }
    }

    /// The root of a pointer, and all the indices from there.
    pub fn pointer_links(&self, mut pointer: Id) -> (Id, Vec<Id>) {
        let mut indices = Vec::new();
        for _ in 0..MAX_LINKS {
            let link =
                |op| matches!(op, Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject);
            let Some(inst) = self.def(pointer).filter(|inst| link(inst.op)) else { break };
            indices.splice(..0, inst.ids_from(1));
            pointer = inst.id(0);
        }
        (pointer, indices)
    }

    /// The pointer that an image was loaded from, if it is in sight.
    pub(crate) fn image_pointer(&self, mut image: Id) -> Option<Id> {
        for _ in 0..MAX_LINKS {
            let inst = self.def(image)?;
            match inst.op {
                Op::Load => return Some(inst.id(0)),
                Op::CopyObject | Op::Image | Op::SampledImage => image = inst.id(0),
                _ => break,
            }
        }
        None
    }
}

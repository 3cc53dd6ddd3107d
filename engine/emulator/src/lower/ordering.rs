//! Barriers, fences, and how far an access is coherent. The emulator's own memory is always in order,
//! so only the race check cares.

use spirv::{Decoration, ImageOperands, MemoryAccess, MemorySemantics, Op};
use trace_format::{MemoryId, Space};
use wavedbg_spirv::{Atomic, Id, Instruction, Plan};

use super::{Lowered, Lowering, Refusal};
use crate::ir::Fence;
use crate::memory_model::{Class, Scope, Semantics};
use crate::sources::{AccessKind, AccessSite};

/// How many access chains are followed from a pointer to its variable.
const MAX_LINKS: usize = 64;

/// The widest scopes to which any barrier or atomic of a module makes writes available, and from
/// which it makes them visible. They stand in for those of an access that is only not private.
pub fn widest_scopes(plan: &Plan) -> [Scope; 2] {
    [MemorySemantics::MAKE_AVAILABLE, MemorySemantics::MAKE_VISIBLE].map(|bit| {
        let scopes = plan.module.instructions().iter().filter_map(|inst| {
            let at = match inst.op {
                Op::MemoryBarrier => 0,
                Op::ControlBarrier => 1,
                _ => Atomic::decode(inst).map(|_| 1)?,
            };
            let [scope, bits] = [at, at + 1].map(|at| plan.constants.word(inst.id(at)));
            (bits? & bit.bits() != 0).then(|| Scope::of(scope))
        });
        scopes.max().unwrap_or(Scope::Thread)
    })
}

/// Whether a decoration makes its target, or a member of it, coherent.
pub fn is_coherent(note: &Instruction) -> bool {
    let at = if note.op == Op::MemberDecorate { 2 } else { 1 };
    matches!(note.op, Op::Decorate | Op::MemberDecorate)
        && [Decoration::Coherent as u32, Decoration::Volatile as u32].contains(&note.word(at))
}

/// What the operands of an access say of it, under the Vulkan memory model.
#[derive(Default)]
struct Marks {
    scope: Option<Id>,
    is_volatile: bool,
    is_public: bool,
}

impl Marks {
    fn of(inst: &Instruction) -> Self {
        let (at, is_texel) = match inst.op {
            Op::Load => (1, false),
            Op::Store | Op::CopyMemory => (2, false),
            Op::CooperativeMatrixLoadKHR => (3, false),
            Op::CooperativeMatrixStoreKHR => (4, false),
            Op::ImageRead | Op::ImageSparseRead => (2, true),
            Op::ImageWrite => (3, true),
            _ => return Self::default(),
        };
        let [scoped, volatile, public, earlier] = match is_texel {
            true => [
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE,
                ImageOperands::VOLATILE_TEXEL,
                ImageOperands::NON_PRIVATE_TEXEL,
                ImageOperands::LOD
                    | ImageOperands::CONST_OFFSET
                    | ImageOperands::OFFSET
                    | ImageOperands::SAMPLE,
            ]
            .map(|bits| bits.bits()),
            false => [
                MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE,
                MemoryAccess::VOLATILE,
                MemoryAccess::NON_PRIVATE_POINTER,
                MemoryAccess::ALIGNED,
            ]
            .map(|bits| bits.bits()),
        };
        let mask = inst.word(at);
        let scope = inst.id(at + 1 + (mask & earlier).count_ones() as usize);
        Self {
            scope: (mask & scoped != 0).then_some(scope),
            is_volatile: mask & volatile != 0,
            is_public: mask & public != 0,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn control_barrier(&mut self, inst: &Instruction) -> Lowered<()> {
        let semantics = self.semantics(inst.id(1), inst.id(2));
        match Scope::of(self.plan.constants.word(inst.id(0))) {
            Scope::Workgroup => self.barrier(semantics),
            Scope::Wave => self.check(Fence { semantics, joins_wave: true }),
            Scope::Thread | Scope::Device => {
                return Err(Refusal::Invalid("its scope is neither the workgroup nor the wave"));
            }
        }
        Ok(())
    }

    pub(super) fn semantics(&self, scope: Id, bits: Id) -> Semantics {
        let [scope, bits] = [scope, bits].map(|id| self.plan.constants.word(id));
        Semantics::new(Scope::of(scope), MemorySemantics::from_bits_truncate(bits.unwrap_or(0)))
    }

    pub(super) fn fence(&mut self, semantics: Semantics) {
        if semantics.acquires || semantics.releases {
            self.check(Fence { semantics, joins_wave: false });
        }
    }

    /// The site of an access that the current instruction makes. A read that may poll becomes one.
    pub(super) fn access_site(&self, memory: MemoryId, kind: AccessKind) -> AccessSite {
        let own = &self.plan.maps.memories[memory];
        let class = match own.space {
            Space::Shared => Class::Shared,
            Space::Buffer { .. } if self.images.contains(&memory) => Class::Image,
            Space::Buffer { .. } | Space::Addressed | Space::Push | Space::Unknown => Class::Buffer,
        };
        let inst = &self.module.instructions()[self.position];
        let (marks, scope_of) = (Marks::of(inst), |id| Scope::of(self.plan.constants.word(id)));
        let scope = match kind {
            AccessKind::AtomicRead | AccessKind::AtomicWrite => scope_of(inst.id(1)),
            _ if marks.is_volatile || self.is_declared_coherent(memory, inst, kind) => {
                Scope::Device
            }
            // Every access to groupshared memory has the marks, and is no atomic for that.
            _ if class == Class::Shared => Scope::Thread,
            _ => marks.scope.map_or(Scope::Thread, scope_of),
        };
        let kind =
            if kind == AccessKind::Read && scope > Scope::Thread { AccessKind::Poll } else { kind };
        let by_fences = self.widest_scopes[usize::from(kind != AccessKind::Write)];
        let coherence = if marks.is_public { scope.max(by_fences) } else { scope };
        let replaces = inst.op == Op::AtomicStore;
        AccessSite { kind, location: self.location, path: self.b.path, class, coherence, replaces }
    }

    /// Whether the variable is coherent, or a member on the way from it to the pointer.
    fn is_declared_coherent(&self, memory: MemoryId, inst: &Instruction, kind: AccessKind) -> bool {
        let module = self.module;
        let mut pointer =
            inst.id(usize::from(inst.op == Op::CopyMemory && kind == AccessKind::Read));
        for _ in 0..MAX_LINKS {
            let Some(link) = module.def(pointer) else { break };
            let first_index = match link.op {
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => 1,
                Op::PtrAccessChain | Op::InBoundsPtrAccessChain => 2,
                Op::Variable => return module.annotations(pointer).any(is_coherent),
                _ => break,
            };
            pointer = link.id(0);
            let mut ty = module.pointee(module.type_of(pointer)).and_then(|(_, ty)| module.def(ty));
            for index in link.ids_from(first_index) {
                let Some(outer) = ty else { break };
                let member = self.plan.constants.word(index).filter(|_| outer.op == Op::TypeStruct);
                let names_it = |note: &Instruction| {
                    note.op == Op::MemberDecorate && Some(note.word(1)) == member
                };
                if module.annotations(outer.result).any(|note| names_it(note) && is_coherent(note))
                {
                    return true;
                }
                ty = module.def(outer.id(member.unwrap_or(0) as usize));
            }
        }
        // The pointer or the image came through a call or a variable.
        self.coherent.contains(&memory)
    }
}

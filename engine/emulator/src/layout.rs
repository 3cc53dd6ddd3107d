//! The *storages* of a dispatch: its buffers, its push constants, and its groupshared variables.

use spirv::{Decoration, Op};
use trace_format::{Dispatch, MemoryId, Space, Table};
use wavedbg_spirv::Plan;

use crate::EmulatorError;
use crate::ir::Kind;
use crate::program::Program;

/// Devices have 32 to 228 KiB.
const MAX_SHARED_BYTES: u64 = 16 << 20;

pub struct Layout {
    /// The buffers under their own ids, then the push constants, then groupshared memory.
    pub storages: Vec<Storage>,
    /// The storage behind each descriptor of a memory.
    pub views: Table<MemoryId, Vec<usize>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub kind: StorageKind,
    pub size: usize,
    /// Whether the program stores to it.
    pub written: bool,
    /// The base-2 logarithm of its *granule*, the bytes of its smallest access. Shadows and race
    /// records are kept for each granule.
    pub shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageKind {
    Buffer,
    Push,
    Shared { initialized: bool },
}

impl Storage {
    pub fn granules(self) -> usize {
        self.size.div_ceil(1 << self.shift)
    }
}

impl Layout {
    pub fn new(dispatch: &Dispatch, plan: &Plan, program: &Program) -> Result<Self, EmulatorError> {
        let storage =
            |kind, size: u64| Storage { kind, size: size as usize, written: false, shift: 2 };
        let mut storages: Vec<Storage> = dispatch
            .buffers
            .values()
            .iter()
            .map(|buffer| storage(StorageKind::Buffer, buffer.size))
            .collect();
        let push = storages.len();
        storages.push(storage(StorageKind::Push, 0));
        let mut views: Table<MemoryId, Vec<usize>> =
            plan.maps.memories.iter().map(|_| Vec::new()).collect();
        // With an explicit layout, all the groupshared blocks are views of the same bytes.
        let mut blocks = None;
        let mut bytes = 0u64;
        for inst in plan.module.globals().iter().filter(|inst| inst.op == Op::Variable) {
            let Some(id) = plan.memory(inst.result) else { continue };
            let memory = &plan.maps.memories[id];
            let size = plan.maps.types.size(memory.ty);
            let index = match memory.space {
                Space::Buffer { set, binding, .. } => {
                    let bound = dispatch.bound(set, binding).iter().map(|id| id.0 as usize);
                    views[id] = bound.filter(|&index| index < push).collect();
                    continue;
                }
                Space::Push => push,
                Space::Shared => {
                    let pointee =
                        plan.module.pointee(inst.ty).map(|(_, ty)| ty).unwrap_or_default();
                    let is_block = plan.module.decoration(pointee, Decoration::Block).is_some();
                    let index = if is_block {
                        *blocks.get_or_insert(storages.len())
                    } else {
                        storages.len()
                    };
                    if index == storages.len() {
                        storages.push(storage(
                            StorageKind::Shared { initialized: inst.operands.len() > 1 },
                            0,
                        ));
                    }
                    index
                }
            };
            bytes = bytes.saturating_add(size);
            if bytes > MAX_SHARED_BYTES {
                return Err(EmulatorError::TooMuchMemory {
                    what: "the groupshared memory",
                    bytes,
                    limit: MAX_SHARED_BYTES,
                });
            }
            storages[index].size = storages[index].size.max(size as usize);
            views[id] = vec![index];
        }
        for inst in program.instructions() {
            let (Kind::Load(access) | Kind::Store(access) | Kind::Atomic(access, _)) = inst.kind
            else {
                continue;
            };
            for &index in &views[access.memory] {
                storages[index].shift = storages[index].shift.min(access.bytes.ilog2());
                storages[index].written |= !matches!(inst.kind, Kind::Load(_));
            }
        }
        Ok(Self { storages, views })
    }

    #[inline(always)]
    pub fn storage(&self, memory: MemoryId, element: u32) -> Option<usize> {
        self.views[memory].get(element as usize).copied()
    }
}

//! Entry points and their execution modes.

use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use trace_format::MAX_GROUP_THREADS;

use crate::{Constants, Id, Instruction, Module, SpirvError};

/// An entry point of any stage.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub function: Id,
    pub model: Option<ExecutionModel>,
}

impl EntryPoint {
    /// Every entry point of the module.
    pub fn all(module: &Module) -> Vec<Self> {
        let entries = module.globals().iter().filter(|inst| inst.op == Op::EntryPoint);
        let parse = |inst: &Instruction| Self {
            name: inst.string(2).0,
            function: inst.id(1),
            model: ExecutionModel::from_u32(inst.word(0)),
        };
        entries.map(parse).collect()
    }

    /// The compute entry point of this name.
    pub fn find(module: &Module, name: &str) -> Result<Self, SpirvError> {
        let found = Self::all(module).into_iter().find(|e| e.name == name && e.is_compute());
        found.ok_or_else(|| SpirvError::NoEntry(name.to_owned()))
    }

    pub fn is_compute(&self) -> bool {
        self.model == Some(ExecutionModel::GLCompute)
    }

    /// The operands of an execution mode, if the entry point declares it.
    pub fn mode<'m>(&self, module: &'m Module, mode: ExecutionMode) -> Option<&'m [u32]> {
        let declares = |inst: &&Instruction| {
            matches!(inst.op, Op::ExecutionMode | Op::ExecutionModeId)
                && [inst.word(0), inst.word(1)] == [self.function.0, mode as u32]
        };
        module.globals().iter().find(declares).map(|inst| inst.words_from(2))
    }

    /// The threads of a workgroup along each axis. A `WorkgroupSize` constant wins over the modes.
    pub fn group_size(
        &self,
        module: &Module,
        constants: &Constants,
    ) -> Result<[u32; 3], SpirvError> {
        let built_in = module.globals().iter().find_map(|inst| {
            let parts = constants.parts(inst.result)?;
            let built_in = module.decoration(inst.result, Decoration::BuiltIn)?;
            (built_in == BuiltIn::WorkgroupSize as u32).then(|| parts.to_vec())
        });
        let by_id = || {
            let ids = self.mode(module, ExecutionMode::LocalSizeId)?;
            Some(ids.iter().map(|&id| Id(id)).collect())
        };
        let sizes: Option<Vec<u32>> = match built_in.or_else(by_id) {
            Some(ids) => ids.iter().map(|&id| constants.word(id)).collect(),
            None => self.mode(module, ExecutionMode::LocalSize).map(<[u32]>::to_vec),
        };
        let size: [u32; 3] = sizes.and_then(|sizes| sizes.try_into().ok()).ok_or_else(|| {
            SpirvError::Invalid(format!("entry point `{}` has no workgroup size", self.name))
        })?;
        let threads = size.iter().fold(1u32, |product, &axis| product.saturating_mul(axis));
        if !(1..=MAX_GROUP_THREADS).contains(&threads) {
            return Err(SpirvError::GroupSize(size));
        }
        Ok(size)
    }
}

//! Entry points and their execution modes.

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use trace_format::{GROUP_VERTICES, MAX_GROUP_THREADS, ShaderStage, TILE};

use crate::{Constants, Function, Id, Instruction, Module, SpirvError};

/// An entry point of any stage.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub function: Id,
    pub model: Option<ExecutionModel>,
    /// The variables that it lists.
    pub interface: Vec<Id>,
}

impl EntryPoint {
    /// Every entry point of the module.
    pub fn all(module: &Module) -> Vec<Self> {
        let entries = module.globals().iter().filter(|inst| inst.op == Op::EntryPoint);
        let parse = |inst: &Instruction| Self {
            name: inst.string(2).0,
            function: inst.id(1),
            model: ExecutionModel::from_u32(inst.word(0)),
            interface: inst.ids_from(inst.string(2).1).collect(),
        };
        entries.map(parse).collect()
    }

    /// The compute entry point of this name.
    pub fn find(module: &Module, name: &str) -> Result<Self, SpirvError> {
        Self::of_stage(module, name, ShaderStage::Compute)
    }

    pub fn of_stage(module: &Module, name: &str, stage: ShaderStage) -> Result<Self, SpirvError> {
        let mut all = Self::all(module).into_iter();
        let found = all.find(|entry| entry.name == name && entry.stage() == Some(stage));
        found.ok_or_else(|| SpirvError::NoEntry { name: name.to_owned(), stage })
    }

    /// None for a stage that no back end runs.
    pub fn stage(&self) -> Option<ShaderStage> {
        match self.model? {
            ExecutionModel::GLCompute => Some(ShaderStage::Compute),
            ExecutionModel::Vertex => Some(ShaderStage::Vertex),
            ExecutionModel::Fragment => Some(ShaderStage::Fragment),
            _ => None,
        }
    }

    /// Every function that it can reach, each before those that it calls.
    pub fn functions<'m>(&self, module: &'m Module) -> Vec<&'m Function> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(self.function, false)];
        while let Some((id, is_done)) = pending.pop() {
            let Some(function) = module.function(id) else { continue };
            if is_done {
                order.push(function);
            } else if seen.insert(id) {
                let code = module.instructions()[function.range.clone()].iter();
                let callees = code.filter(|inst| inst.op == Op::FunctionCall).rev();
                pending.extend(
                    [(id, true)].into_iter().chain(callees.map(|call| (call.id(0), false))),
                );
            }
        }
        order.reverse();
        order
    }

    /// The instructions of those functions, without the ones that describe the source.
    pub fn code<'m>(&self, module: &'m Module) -> Vec<&'m Instruction> {
        let all = self
            .functions(module)
            .into_iter()
            .flat_map(|it| &module.instructions()[it.range.clone()]);
        all.filter(|inst| !module.is_debug(inst)).collect()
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
        match self.stage() {
            Some(ShaderStage::Vertex) => return Ok([GROUP_VERTICES, 1, 1]),
            Some(ShaderStage::Fragment) => return Ok([TILE, TILE, 1]),
            Some(ShaderStage::Compute) | None => {}
        }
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

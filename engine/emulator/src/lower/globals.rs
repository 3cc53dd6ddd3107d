//! Constants, global variables and built-ins.

use spirv::{BuiltIn, Decoration, Op, StorageClass};
use wavedbg_spirv::{Id, Instruction};

use super::ordering::is_coherent;
use super::value::{Bits, Cell, Pointer, Root, Value};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Input, Val};

impl Lowering<'_> {
    /// Evaluates the globals in their order. One that fails is refused where it is used.
    pub(super) fn declare_globals(&mut self) -> Lowered<()> {
        for inst in self.module.globals() {
            let value = match inst.op {
                _ if self.is_too_large() => break,
                Op::Variable => self.global_variable(inst).map(Value::Pointer),
                // Debug information brings thousands of scalars that no code uses.
                _ if inst.ty == Id::NONE || self.plan.constants.bits(inst.result).is_some() => {
                    continue;
                }
                Op::ExtInst | Op::ExtInstWithForwardRefsKHR => continue,
                _ => self.constant(inst),
            };
            self.globals.extend(value.ok().map(|value| (inst.result, value)));
        }
        Ok(())
    }

    pub(super) fn global(&mut self, id: Id) -> Lowered<Value> {
        if let Some(value) = self.globals.get(id) {
            return Ok(value.clone());
        }
        if let Some(bits) = self.plan.constants.bits(id) {
            let value = Value::data(vec![Cell::new(self.constant_bits(bits), Val::ZERO)]);
            self.globals.insert(id, value.clone());
            return Ok(value);
        }
        let inst = self.module.def(id).ok_or(Refusal::Invalid("an operand is not defined"))?;
        let built_in = self.module.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        Err(match (inst.op, built_in, self.module.storage_of(id)) {
            (Op::Variable, Some(built_in), _) => {
                Refusal::Needs(format!("the built-in {built_in:?}"))
            }
            (Op::Variable, _, Some(class)) => {
                let name = self.module.name(id).unwrap_or_else(|| id.to_string());
                Refusal::Needs(format!("`{name}`, a variable of storage class {class:?}"))
            }
            _ => Refusal::Needs(format!("an operand from {}", inst.name())),
        })
    }

    pub(super) fn constant_bits(&mut self, bits: u64) -> Bits {
        [self.b.constant(bits as u32), self.b.constant((bits >> 32) as u32)]
    }

    fn constant(&mut self, inst: &Instruction) -> Lowered<Value> {
        let as_op =
            |op, from| Instruction::new(op, inst.ty, inst.result, inst.words_from(from).to_vec());
        match inst.op {
            Op::ConstantNull => {
                let count = self.count(self.plan.layouts.of(inst.ty))?;
                self.visited += count;
                Ok(Value::data(vec![Cell::default(); count]))
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.result(&as_op(Op::CompositeConstruct, 0))
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.result(&as_op(Op::CompositeConstructReplicateEXT, 0))
            }
            Op::SpecConstantOp => {
                self.result(&as_op(Op::from_u32(inst.word(0)).ok_or(MISMATCH)?, 1))
            }
            Op::Undef => self.result(inst),
            _ => Err(Refusal::Lacking),
        }
    }

    fn global_variable(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let (module, id) = (self.module, inst.result);
        let (class, mut pointee) = module.pointee(inst.ty).ok_or(MISMATCH)?;
        if let Some(memory) = self.plan.memory(id) {
            let mut root = Root::Memory(memory);
            if module.is_descriptor_array(id) {
                (root, pointee) =
                    (Root::Descriptors(memory), module.def(pointee).ok_or(MISMATCH)?.id(0));
            }
            if module.annotations(id).chain(module.annotations(pointee)).any(is_coherent) {
                self.coherent.insert(memory);
            }
            if class == StorageClass::UniformConstant {
                self.images.insert(memory);
            }
            return Ok(Pointer::new(root, self.plan.layouts.of(pointee)));
        }
        match class {
            StorageClass::Private | StorageClass::Output => self.declare(inst),
            StorageClass::Input if self.plan.ports.inputs.iter().any(|it| it.variable == id) => {
                let value = Value::data(self.stage_input(id)?);
                let pointer = self.declare(inst)?;
                self.store(pointer, value).map(|()| pointer)
            }
            StorageClass::Input => {
                let which = module.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
                let words = self.built_in(which.ok_or(Refusal::Lacking)?)?;
                let pointer = self.declare(inst)?;
                let value = Value::data(words.into_iter().map(Cell::defined).collect());
                self.store(pointer, value).map(|()| pointer)
            }
            _ => Err(Refusal::Lacking),
        }
    }

    pub(super) fn built_in(&mut self, which: BuiltIn) -> Lowered<Vec<Val>> {
        let (size, wave_size) = (self.plan.maps.group_size, self.target.key.wave_size);
        let count = match which {
            BuiltIn::NumWorkgroups
            | BuiltIn::WorkgroupSize
            | BuiltIn::WorkgroupId
            | BuiltIn::LocalInvocationId
            | BuiltIn::GlobalInvocationId => 3,
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupLtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupGeMask => 4,
            _ => 1,
        };
        let word = |at: usize| {
            let mut local =
                || if size[at] == 1 { Val::ZERO } else { self.b.input(Input::Local(at)) };
            Ok(match which {
                BuiltIn::WorkgroupId => self.b.input(Input::Group(at)),
                BuiltIn::LocalInvocationId => local(),
                BuiltIn::GlobalInvocationId => {
                    let (local, group) = (local(), self.b.input(Input::Group(at)));
                    let first = self.b.with(Alu::Mul, group, size[at]);
                    self.b.alu(Alu::Add, [first, local])
                }
                BuiltIn::NumWorkgroups => self.b.input(Input::Groups(at)),
                BuiltIn::WorkgroupSize => self.b.constant(size[at]),
                BuiltIn::LocalInvocationIndex => self.b.input(Input::LocalIndex),
                BuiltIn::SubgroupLocalInvocationId => self.b.input(Input::Lane),
                BuiltIn::SubgroupId => self.b.input(Input::Wave),
                BuiltIn::SubgroupSize => self.b.constant(wave_size),
                BuiltIn::NumSubgroups => self.b.constant(self.target.waves),
                BuiltIn::DeviceIndex => Val::ZERO,
                _ if count == 4 => self.lane_mask(which, at as u32),
                _ => return Err(Refusal::Lacking),
            })
        };
        (0..count).map(word).collect()
    }

    /// One word of a mask of the lanes at, below or above the own.
    pub(super) fn lane_mask(&mut self, which: BuiltIn, word: u32) -> Val {
        let wave = self.wave_mask(word);
        if wave == 0 {
            return Val::ZERO;
        }
        let (own, below) =
            (self.b.input(Input::OwnLane(word)), self.b.input(Input::LanesBelow(word)));
        let up_to = self.b.alu(Alu::Or, [own, below]);
        match which {
            BuiltIn::SubgroupLtMask => below,
            BuiltIn::SubgroupLeMask => up_to,
            BuiltIn::SubgroupGtMask => self.b.with(Alu::Xor, up_to, wave),
            BuiltIn::SubgroupGeMask => self.b.with(Alu::Xor, below, wave),
            _ => own,
        }
    }

    /// One word of the mask of all the lanes of a full wave.
    pub(super) fn wave_mask(&self, word: u32) -> u32 {
        (trace_format::LaneMask::first_lanes(self.target.key.wave_size).0 >> (32 * word)) as u32
    }
}

//! Where a pointer points. A shader can read only the bits of a device address, so the indices of
//! any other pointer are summed again.

use spirv::{Decoration, Op, StorageClass};
use trace_format::{OUT_OF_BOUNDS, Scalar, TypeId};

use super::UNKNOWN_MEMORY;
use super::writer::Writer;
use crate::{Id, Instruction, PathStep, scalar_type};

/// The most pointers, each made from others, that are followed.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    Fixed(u32),
    Computed(Id),
}

/// A place in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub memory: Word,
    pub element: Word,
    pub offset: Word,
}

impl Address {
    fn words(self) -> [Word; 3] {
        [self.memory, self.element, self.offset]
    }

    fn of([memory, element, offset]: [Word; 3]) -> Self {
        Self { memory, element, offset }
    }
}

impl Writer<'_> {
    /// The address of a load, a store or an atomic. None if its pointer cannot be followed.
    pub fn access(&mut self, inst: &Instruction) -> Option<Address> {
        match inst.op {
            Op::ImageRead | Op::ImageFetch | Op::ImageWrite => self.texel_address(inst, 0),
            _ => self.address(inst.id(0), 0),
        }
    }

    /// The descriptor of the image that an instruction reads, writes or has an atomic on.
    pub fn image(&mut self, inst: &Instruction) -> Option<Address> {
        let pointer = self.module.def(self.module.pointer_root(inst.id(0)));
        let texel = pointer.filter(|def| def.op == Op::ImageTexelPointer);
        self.address(texel.unwrap_or(inst).id(0), 0)
    }

    /// The descriptor of the sampler of a sampled image.
    pub fn sampler(&mut self, mut sampled: Id) -> Option<Address> {
        for _ in 0..MAX_DEPTH {
            match self.module.def(sampled)? {
                def if def.op == Op::CopyObject => sampled = def.id(0),
                def if def.op == Op::SampledImage => return self.address(def.id(1), 0),
                _ => return self.address(sampled, 0),
            }
        }
        None
    }

    /// The flattened scalars between a pointer and its root.
    pub fn scalar_offset(&mut self, pointer: Id) -> Option<Word> {
        let steps = self.plan.path(pointer)?.steps;
        self.offset(Word::Fixed(0), &steps, |_, scalars| scalars)
    }

    /// Tells a callee where its pointers into shared memory point. Shaders do not recurse, so a set
    /// of variables for each parameter is enough.
    pub fn hand_addresses(&mut self, call: &Instruction) {
        let module = self.module;
        let Some(callee) = module.function(call.id(0)) else { return };
        for (argument, &parameter) in call.ids_from(1).zip(&callee.parameters) {
            let is_image = module.storage_of(parameter) == Some(StorageClass::UniformConstant)
                || matches!(
                    module.op_of(module.type_of(parameter)),
                    Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage
                );
            let is_address = module.is_address(module.type_of(parameter));
            if is_image || (module.is_shared(parameter) && !is_address) {
                let unknown = [UNKNOWN_MEMORY, 0, 0].map(Word::Fixed);
                let words = self.address(argument, 0).map_or(unknown, Address::words);
                for (variable, word) in self.handed_to(parameter).into_iter().zip(words) {
                    let word = self.id_of(word);
                    self.effect(Op::Store, &[variable, word]);
                }
            }
        }
    }

    fn handed_to(&mut self, parameter: Id) -> [Id; 3] {
        let known = self.handed.get(&parameter).copied();
        let variables = known.unwrap_or_else(|| std::array::from_fn(|_| self.private()));
        self.handed.insert(parameter, variables);
        variables
    }

    /// Where a pointer or an image points.
    fn address(&mut self, pointer: Id, depth: u32) -> Option<Address> {
        let (module, plan) = (self.module, self.plan);
        if module.is_address(module.type_of(pointer)) {
            // The host turns the two halves into an element and an offset.
            let long = self.long();
            let bits = plan.path(pointer)?.device_address(module, |op, operands| match op {
                Op::Constant => self.declare(op, long, operands),
                _ => self.raw(op, long, operands.to_vec()),
            })?;
            let halves = self.scalar_words(bits, long, trace_format::Scalar::Uint(64)).words;
            let [offset, element] = [*halves.first()?, *halves.get(1)?].map(Word::Computed);
            return Some(Address { memory: Word::Fixed(plan.addressed()?.0), element, offset });
        }
        let path = plan.path(pointer);
        let root = path.as_ref().map_or(pointer, |path| path.root);
        let def = module.def(root).filter(|_| depth < MAX_DEPTH)?;
        let mut address = match def.op {
            Op::Variable => Address::of([plan.memory(root)?.0, 0, 0].map(Word::Fixed)),
            Op::FunctionParameter => Address::of(
                self.handed_to(root).map(|word| Word::Computed(self.word(Op::Load, &[word]))),
            ),
            Op::ImageTexelPointer => self.texel_address(def, depth + 1)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.shifted(def, depth + 1)?,
            Op::Select => {
                let yes = self.address(def.id(1), depth + 1)?.words();
                let no = self.address(def.id(2), depth + 1)?.words();
                Address::of(std::array::from_fn(|at| {
                    let [yes, no] = [yes[at], no[at]].map(|word| self.id_of(word));
                    Word::Computed(self.word(Op::Select, &[def.id(0), yes, no]))
                }))
            }
            Op::Load if module.storage_of(def.id(0)) == Some(StorageClass::UniformConstant) => {
                self.address(def.id(0), depth + 1)?
            }
            Op::CopyObject | Op::Image | Op::SampledImage => self.address(def.id(0), depth + 1)?,
            _ => return None,
        };
        if let Some(path) = path {
            address.element = path.element.map_or(Some(address.element), |id| self.index(id))?;
            address.offset = self.offset(address.offset, &path.steps, |bytes, _| bytes)?;
        }
        Some(address)
    }

    /// The texel of an instruction whose first operands are an image and a coordinate.
    fn texel_address(&mut self, inst: &Instruction, depth: u32) -> Option<Address> {
        let mut address = self.address(inst.id(0), depth)?;
        let (maps, Word::Fixed(memory)) = (&self.plan.maps, address.memory) else { return None };
        let texels = maps.memories.get(trace_format::MemoryId(memory))?.ty;
        address.offset = self.walk(address.offset, texels, [inst.id(1)])?;
        Some(address)
    }

    /// An access chain that first treats its base as an element of an array.
    fn shifted(&mut self, chain: &Instruction, depth: u32) -> Option<Address> {
        let (module, base) = (self.module, chain.id(0));
        let mut address = self.address(base, depth)?;
        let ty = self.plan.layouts.of(module.pointee(module.type_of(base))?.1);
        let stride = module.decoration(module.type_of(base), Decoration::ArrayStride);
        let stride = Word::Fixed(stride.unwrap_or(self.plan.maps.types.size(ty) as u32));
        let [index, stride, start] =
            [self.index(chain.id(1))?, stride, address.offset].map(|word| self.id_of(word));
        let start = Word::Computed(self.multiply_add(index, stride, start));
        address.offset = self.walk(start, ty, chain.ids_from(2))?;
        Some(address)
    }

    fn walk(
        &mut self,
        start: Word,
        mut ty: TypeId,
        indices: impl IntoIterator<Item = Id>,
    ) -> Option<Word> {
        let (plan, mut steps) = (self.plan, Vec::new());
        for index in indices {
            let (step, inner) =
                PathStep::into(&plan.layouts, ty, index, plan.constants.word(index))?;
            steps.push(step);
            ty = inner;
        }
        self.offset(start, &steps, |bytes, _| bytes)
    }

    /// `unit` picks between a step's bytes and its scalars.
    fn offset(
        &mut self,
        start: Word,
        steps: &[PathStep],
        unit: fn(u32, u32) -> u32,
    ) -> Option<Word> {
        let mut fixed = 0u32;
        let mut varying = Vec::new();
        match start {
            Word::Fixed(word) => fixed = word,
            Word::Computed(id) => varying.push((id, 1, OUT_OF_BOUNDS)),
        }
        for &step in steps {
            let (index, stride, len) = match step {
                PathStep::Member { bytes, scalars } => (Word::Fixed(1), unit(bytes, scalars), 2),
                PathStep::Element { index, bytes, scalars, len } => {
                    let stride = unit(bytes, scalars);
                    let len = len.unwrap_or(u32::MAX).min(OUT_OF_BOUNDS / stride.max(1));
                    (self.index(index)?, stride, len)
                }
            };
            match index {
                Word::Fixed(index) if index < len => fixed = fixed.saturating_add(index * stride),
                Word::Fixed(_) => fixed = OUT_OF_BOUNDS,
                Word::Computed(id) => varying.push((id, stride, len)),
            }
        }
        if varying.is_empty() || fixed >= OUT_OF_BOUNDS {
            return Some(Word::Fixed(fixed.min(OUT_OF_BOUNDS)));
        }
        let (mut sum, mut tests) = (self.constant(fixed), Vec::new());
        for (index, stride, len) in varying {
            let [stride, len] = [stride, len].map(|word| self.constant(word));
            sum = self.multiply_add(index, stride, sum);
            tests.push(self.test(Op::ULessThan, &[index, len]));
        }
        let outside = self.constant(OUT_OF_BOUNDS);
        let checked = |sum, is_inside| self.word(Op::Select, &[is_inside, sum, outside]);
        Some(Word::Computed(tests.into_iter().fold(sum, checked)))
    }

    /// An index as one word. Indices are signed, and one that does not fit is out of every bound.
    pub fn index(&mut self, id: Id) -> Option<Word> {
        if let Some(bits) = self.plan.constants.bits(id) {
            return Some(Word::Fixed(bits.try_into().unwrap_or(u32::MAX)));
        }
        let ty = self.module.type_of(id);
        let scalar = scalar_type(self.module, ty)?;
        if let Scalar::Int(8 | 16) = scalar {
            return Some(Word::Computed(self.word(Op::SConvert, &[id])));
        }
        Some(Word::Computed(match self.scalar_words(id, ty, scalar).words[..] {
            [low, high] => {
                let [zero, huge] = [0, u32::MAX].map(|word| self.constant(word));
                let fits = self.test(Op::IEqual, &[high, zero]);
                self.word(Op::Select, &[fits, low, huge])
            }
            ref words => *words.first()?,
        }))
    }

    pub fn id_of(&mut self, word: Word) -> Id {
        match word {
            Word::Fixed(word) => self.constant(word),
            Word::Computed(id) => id,
        }
    }
}

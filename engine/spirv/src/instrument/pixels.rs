//! What recording a fragment shader needs beyond a compute shader.
//!
//! Nothing says beforehand which pixels share a wave. So a slot of the log buffer is one *wave*: each
//! wave with a pixel in a chosen tile takes the next, by the counter in the last word of cell 0. A
//! lane's summary holds its cells, its pixel, its triangle and the wave size. A helper stores nothing.

use spirv::{BuiltIn, Capability, Decoration, GroupOperation, Op, Scope, StorageClass};
use trace_format::{Field, Record, TILE};

use super::Piece;
use super::values::Event;
use super::writer::Writer;
use crate::{Id, Instruction, Module, SpirvError};

/// What the rest of a draw means to its fragment shader.
#[derive(Clone, Copy, Debug, Default)]
pub struct Drawing {
    /// Those of each instance.
    pub triangles: u32,
    pub first_instance: u32,
    /// Where the vertex shader hands over its instance, if the draw has several.
    pub instance_location: Option<u32>,
    /// The bindings of set 0 below this may be the vertex shader's.
    pub first_binding: u32,
}

impl Writer<'_> {
    /// The wave's slot, or the largest word. A helper may get any word. A quad op could tell it, but
    /// makes some devices count helpers in the shader's own wave ops.
    pub fn wave_slot(&mut self) -> Id {
        self.capabilities.push(Capability::GroupNonUniformArithmetic);
        let [zero, one, three] = [0, 1, 3].map(|word| self.constant(word));
        let [wave, device] =
            [Scope::Subgroup, self.widest_scope()].map(|it| self.constant(it as u32));
        let is_helper = match self.module.has_capability(Capability::DemoteToHelperInvocation) {
            true => self.test(Op::IsHelperInvocationEXT, &[]),
            false => self.input(BuiltIn::HelperInvocation, self.bool),
        };
        let pixel = self.note_pixel();
        let chosen = self.is_chosen(pixel);
        let wants = self.word(Op::Select, &[is_helper, zero, chosen]);
        let [scan, reduce] =
            [GroupOperation::ExclusiveScan, GroupOperation::Reduce].map(|it| Id(it as u32));
        let before = self.word(Op::GroupNonUniformUMax, &[wave, scan, wants]);
        let leads = self.test(Op::UGreaterThan, &[wants, before]);
        let added = self.word(Op::Select, &[leads, one, zero]);
        // No branch guards this, so that the lanes reach the shader as they began.
        let class = StorageClass::StorageBuffer as u32;
        let pointer = self.declare(Op::TypePointer, Id::NONE, &[class, self.uint.0]);
        let counter = self.value(Op::AccessChain, pointer, &[self.log.buffer, zero, zero, three]);
        let taken = self.word(Op::AtomicIAdd, &[counter, device, zero, added]);
        let taken = self.word(Op::IAdd, &[taken, one]);
        let taken = self.word(Op::Select, &[leads, taken, zero]);
        let own = self.word(Op::GroupNonUniformUMax, &[wave, reduce, taken]);
        self.word(Op::ISub, &[own, one])
    }

    fn widest_scope(&self) -> Scope {
        let has_model = self.module.has_capability(Capability::VulkanMemoryModel);
        if has_model { Scope::QueueFamily } else { Scope::Device }
    }

    /// Keeps what the summary needs, and returns the pixel.
    fn note_pixel(&mut self) -> [Id; 2] {
        let float = self.declare(Op::TypeFloat, Id::NONE, &[32]);
        let place = self.vector(float, 4);
        let place = self.input(BuiltIn::FragCoord, place);
        let [x, y] = [0, 1].map(|axis| {
            let own = self.raw(Op::CompositeExtract, float, vec![place.0, axis]);
            self.word(Op::ConvertFToU, &[own])
        });
        let drawing = self.settings.drawing;
        let mut triangle = self.constant(0);
        if drawing.triangles > 1 {
            self.capabilities.push(Capability::Geometry);
            [triangle] = self.built_in(BuiltIn::PrimitiveId);
        }
        if let Some(location) = drawing.instance_location {
            let variable = self.variable(StorageClass::Input, self.uint);
            self.decorate(variable, Decoration::Location, &[location]);
            self.decorate(variable, Decoration::Flat, &[]);
            let [first, each] =
                [drawing.first_instance, drawing.triangles].map(|it| self.constant(it));
            let instance = self.word(Op::Load, &[variable]);
            let instance = self.word(Op::ISub, &[instance, first]);
            triangle = self.multiply_add(instance, each, triangle);
        }
        let (row, [size]) = (self.constant(1 << 16), self.built_in(BuiltIn::SubgroupSize));
        let words = [self.multiply_add(y, row, x), triangle, size];
        for pair in self.pixel.into_iter().flatten().zip(words) {
            self.effect(Op::Store, &<[Id; 2]>::from(pair));
        }
        [x, y]
    }

    /// 1 in a tile that is recorded, and else 0.
    fn is_chosen(&mut self, pixel: [Id; 2]) -> Id {
        let [zero, one, side] = [0, 1, TILE].map(|word| self.constant(word));
        let Record::Groups(chosen) = self.settings.record else { return one };
        let tile = pixel.map(|at| self.word(Op::UDiv, &[at, side]));
        chosen.iter().fold(zero, |found, group| {
            tile.into_iter().zip(group.coordinates()).fold(one, |candidate, (own, wanted)| {
                let wanted = self.constant(wanted);
                let matches = self.test(Op::IEqual, &[own, wanted]);
                self.word(Op::Select, &[matches, candidate, found])
            })
        })
    }

    /// Stores the summary of a lane of a fragment shader.
    pub fn sum_up_pixel(&mut self) {
        let (Some([place, triangle, size]), log) = (self.pixel, self.log) else { return };
        let [start, width] = [log.start, log.width].map(|it| self.word(Op::Load, &[it]));
        let words = [log.count, place, triangle, size].map(|it| self.word(Op::Load, &[it]));
        let cell = self.word(Op::ISub, &[start, width]);
        self.store_cell(cell, &words);
    }

    pub fn own_pixel(&mut self) -> Option<Event> {
        let (place, row) = (self.word(Op::Load, &[self.pixel?[0]]), self.constant(1 << 16));
        let words = [Op::UMod, Op::UDiv].map(|op| self.word(op, &[place, row])).to_vec();
        Some(Event { words, pieces: vec![Piece::Bits(32); 2] })
    }

    /// What goes to a target. Only the device knows what a test or a blend makes of it.
    pub fn sunk(&mut self, index: usize, field: Field) -> Option<Event> {
        let sink = self.plan.sinks.get(index).filter(|sink| sink.is_plain)?;
        let port =
            self.plan.ports.outputs.get(sink.port?).filter(|port| port.scalar.bits() == 32)?;
        let (_, ty) = self.module.pointee(self.module.type_of(port.variable))?;
        let whole = self.value(Op::Load, ty, &[port.variable]);
        let channels = self.plan.maps.types.scalar_count(field.ty) as usize;
        let words = self.flatten(whole, ty)?.words.into_iter().skip(port.first as usize);
        let words: Vec<_> = words.take(channels.min(port.count as usize)).collect();
        let mut pieces = vec![Piece::Bits(32); words.len()];
        pieces.resize(channels, Piece::Missing);
        Some(Event { words, pieces })
    }
}

/// A vertex shader with one entry point, which also hands its instance's index to this location.
pub fn with_instance_output(module: &Module, location: u32) -> Result<Module, SpirvError> {
    let (mut globals, mut bound) = (module.globals().to_vec(), module.bound);
    let mut fresh = || {
        bound += 1;
        Id(bound - 1)
    };
    let plain = |op, operands: &[u32]| Instruction::new(op, Id::NONE, Id::NONE, operands.to_vec());
    let mut declare = |op, ty, operands: &[u32]| {
        let is_it =
            |inst: &&Instruction| op == Op::TypeInt && inst.op == op && inst.operands == operands;
        module.globals().iter().find(is_it).map_or_else(
            || {
                let id = fresh();
                globals.push(Instruction::new(op, ty, id, operands.to_vec()));
                id
            },
            |inst| inst.result,
        )
    };
    let uint = declare(Op::TypeInt, Id::NONE, &[32, 0]);
    let mut variable = |class: StorageClass| {
        let pointer = declare(Op::TypePointer, Id::NONE, &[class as u32, uint.0]);
        declare(Op::Variable, pointer, &[class as u32])
    };
    let output = variable(StorageClass::Output);
    let mut notes = vec![plain(Op::Decorate, &[output.0, Decoration::Location as u32, location])];
    let index = BuiltIn::InstanceIndex as u32;
    let mut own = module.globals().iter().map(|inst| inst.result);
    let own = own.find(|&id| module.decoration(id, Decoration::BuiltIn) == Some(index));
    let (input, ty) =
        own.and_then(|id| Some((id, module.pointee(module.type_of(id))?.1))).unwrap_or_else(|| {
            let input = variable(StorageClass::Input);
            notes.push(plain(Op::Decorate, &[input.0, Decoration::BuiltIn as u32, index]));
            (input, uint)
        });
    let mut function = Id::NONE;
    for entry in globals.iter_mut().filter(|inst| inst.op == Op::EntryPoint) {
        let listed = entry.words_from(entry.string(2).1).to_vec();
        entry.operands.extend([input.0, output.0].into_iter().filter(|id| !listed.contains(id)));
        function = entry.id(1);
    }
    let at = globals.iter().position(|inst| inst.name().starts_with("OpType")).unwrap_or(0);
    globals.splice(at..at, notes);
    let mut code = module.instructions()[module.globals().len()..].to_vec();
    let start = code.iter().position(|inst| inst.result == function).unwrap_or(0);
    let is_head = |inst: &&Instruction| matches!(inst.op, Op::Function | Op::Label | Op::Variable);
    let at = start + code[start..].iter().take_while(is_head).count();
    let (loaded, word) = (fresh(), fresh());
    let cast = if ty == uint { Op::CopyObject } else { Op::Bitcast };
    let new = [
        Instruction::new(Op::Load, ty, loaded, vec![input.0]),
        Instruction::new(cast, uint, word, vec![loaded.0]),
        plain(Op::Store, &[output.0, word.0]),
    ];
    code.splice(at..at, new);
    globals.extend(code);
    Module::assemble(module.version, module.generator, bound, globals)
}

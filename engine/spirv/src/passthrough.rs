//! The built-in vertex shader, which is made to suit a fragment shader.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass};
use trace_format::Scalar;

use crate::{Id, Instruction, Link, Module, Port, SpirvError, string_words};

/// One input of the fragment shader.
pub struct Passed<'a> {
    pub port: &'a Port,
    /// The location of the attribute that gives it. Without one, floats are the place on the target,
    /// from 0 to 1 along X and Y, then 0 and 1; and integers are 0.
    pub attribute: Option<u32>,
}

/// A shader named `main`, whose position is the attribute at location 0. With `is_y_up`, the viewport
/// turns Y over.
pub fn passthrough(inputs: &[Passed<'_>], is_y_up: bool) -> Result<Module, SpirvError> {
    let mut out = Writer::default();
    let (float, main) = (Scalar::Float(32), out.fresh());
    let [one, four] = [1, 4].map(|count| out.vector(float, count));
    let position = out.input(float, 4, 0);
    let built_in = [Decoration::BuiltIn as u32, BuiltIn::Position as u32];
    out.output(four, position, &[built_in]);
    let [zero, half, whole, down] = [0.0, 0.5, 1.0, if is_y_up { -0.5f32 } else { 0.5 }]
        .map(|value| out.declare(Op::Constant, one, &[value.to_bits()]));
    let [x, y, w] = [0, 1, 3].map(|at| out.value(Op::CompositeExtract, one, &[position.0, at]));
    let [u, v] = [(x, half), (y, down)].map(|(clip, scale)| {
        let device = out.value(Op::FDiv, one, &[clip.0, w.0]);
        let scaled = out.value(Op::FMul, one, &[device.0, scale.0]);
        out.value(Op::FAdd, one, &[scaled.0, half.0])
    });
    let mut capabilities = vec![Capability::Shader];
    for Passed { port, attribute } in inputs {
        let Link::Location(location, component) = port.link else { continue };
        let (scalar, count) = (port.wide_scalar(), port.count);
        let (wide, ty) = (out.vector(scalar, count), out.vector(port.scalar, count));
        let mut value = match attribute {
            Some(location) => out.input(scalar, count, *location),
            None if !scalar.is_float() => out.declare(Op::ConstantNull, wide, &[]),
            None if count == 1 => u,
            None => {
                let parts: Vec<_> =
                    [u, v, zero, whole].iter().take(count as usize).map(|id| id.0).collect();
                out.value(Op::CompositeConstruct, wide, &parts)
            }
        };
        if ty != wide {
            let convert = match scalar {
                Scalar::Float(_) => Op::FConvert,
                Scalar::Int(_) => Op::SConvert,
                _ => Op::UConvert,
            };
            value = out.value(convert, ty, &[value.0]);
            capabilities.resize(2, Capability::StorageInputOutput16);
        }
        let place =
            [[Decoration::Location as u32, location], [Decoration::Component as u32, component]];
        out.output(ty, value, &place[..1 + usize::from(component > 0)]);
    }
    let void = out.declare(Op::TypeVoid, Id::NONE, &[]);
    let (signature, label) = (out.declare(Op::TypeFunction, Id::NONE, &[void.0]), out.fresh());
    let entry =
        [&[ExecutionModel::Vertex as u32, main.0][..], &string_words("main"), &out.interface];
    let mut all: Vec<_> =
        capabilities.iter().map(|&it| effect(Op::Capability, &[it as u32])).collect();
    all.extend([effect(Op::MemoryModel, &[0, 1]), effect(Op::EntryPoint, &entry.concat())]);
    all.extend(out.decorations.into_iter().chain(out.globals));
    all.push(Instruction::new(Op::Function, void, main, vec![0, signature.0]));
    all.push(Instruction::new(Op::Label, Id::NONE, label, Vec::new()));
    all.extend(out.code.into_iter().chain([Op::Return, Op::FunctionEnd].map(|op| effect(op, &[]))));
    Module::assemble(0x1_03_00, 0, out.last + 1, all)
}

fn effect(op: Op, operands: &[u32]) -> Instruction {
    Instruction::new(op, Id::NONE, Id::NONE, operands.to_vec())
}

#[derive(Default)]
struct Writer {
    last: u32,
    interface: Vec<u32>,
    decorations: Vec<Instruction>,
    globals: Vec<Instruction>,
    code: Vec<Instruction>,
    declared: FxHashMap<(Op, Id, Vec<u32>), Id>,
}

impl Writer {
    fn fresh(&mut self) -> Id {
        self.last += 1;
        Id(self.last)
    }

    fn declare(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let next = Id(self.last + 1);
        let id = *self.declared.entry((op, ty, operands.to_vec())).or_insert(next);
        if id == next {
            self.last += 1;
            self.globals.push(Instruction::new(op, ty, id, operands.to_vec()));
        }
        id
    }

    fn vector(&mut self, scalar: Scalar, count: u32) -> Id {
        let one = match scalar {
            Scalar::Float(_) => self.declare(Op::TypeFloat, Id::NONE, &[scalar.bits()]),
            _ => self.declare(
                Op::TypeInt,
                Id::NONE,
                &[scalar.bits(), matches!(scalar, Scalar::Int(_)).into()],
            ),
        };
        if count == 1 { one } else { self.declare(Op::TypeVector, Id::NONE, &[one.0, count]) }
    }

    fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.fresh();
        self.code.push(Instruction::new(op, ty, id, operands.to_vec()));
        id
    }

    fn variable(&mut self, class: StorageClass, ty: Id, decorations: &[[u32; 2]]) -> Id {
        let (pointer, id) =
            (self.declare(Op::TypePointer, Id::NONE, &[class as u32, ty.0]), self.fresh());
        self.globals.push(Instruction::new(Op::Variable, pointer, id, vec![class as u32]));
        self.decorations
            .extend(decorations.iter().map(|&[a, b]| effect(Op::Decorate, &[id.0, a, b])));
        self.interface.push(id.0);
        id
    }

    /// The value of an attribute.
    fn input(&mut self, scalar: Scalar, count: u32, location: u32) -> Id {
        let ty = self.vector(scalar, count);
        let variable =
            self.variable(StorageClass::Input, ty, &[[Decoration::Location as u32, location]]);
        self.value(Op::Load, ty, &[variable.0])
    }

    fn output(&mut self, ty: Id, value: Id, decorations: &[[u32; 2]]) {
        let variable = self.variable(StorageClass::Output, ty, decorations);
        self.code.push(effect(Op::Store, &[variable.0, value.0]));
    }
}

//! The outputs of a vertex or a fragment shader, as memories with a store wherever the shader ends.

use spirv::{BuiltIn, Decoration, ExecutionMode, Op};
use trace_format::{
    DEPTH_SLOT, ImageOp, Memory, MemoryId, OUTPUT_SET, Role, Scalar, ShaderStage, Shape, SiteKind,
    Space, Type, TypeId,
};

use super::Builder;
use super::sites::Spot;
use crate::{EntryPoint, Instruction, Layouts, Source, When};

/// A memory that the shader's results go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sink {
    pub memory: MemoryId,
    /// Its position among the output ports. None for the depth image.
    pub port: Option<usize>,
    /// Whether it is stored before the shader begins, as depth is with early tests.
    pub is_early: bool,
    /// Whether it takes the port's value, whatever is there and whatever the tests say.
    pub is_plain: bool,
}

impl Builder<'_> {
    /// The depth image comes last, since its test reads what its store replaces.
    pub(super) fn add_sinks(&mut self, entry: &EntryPoint) {
        let (dispatch, ports) = (self.dispatch, self.ports);
        let Some(draw) = &dispatch.draw else { return };
        let is_early = entry.mode(self.module, ExecutionMode::EarlyFragmentTests).is_some();
        let is_plain = draw.blend.is_none()
            && (draw.depth.is_none() || is_early)
            && ports.output(BuiltIn::SampleMask).is_none();
        for (index, port) in ports.outputs.iter().enumerate() {
            let (slot, ty) = match (dispatch.stage(), port.location()) {
                (ShaderStage::Vertex, _) => {
                    let value = self.vector(port.wide_scalar(), port.count);
                    ((OUTPUT_SET, index as u32), self.layouts.sequence(Shape::Array, value, None))
                }
                (_, Some(location)) if dispatch.attachment((OUTPUT_SET, location)).is_some() => {
                    ((OUTPUT_SET, location), Layouts::OPAQUE)
                }
                _ => continue,
            };
            let memory = self.add_memory(&port.name, slot, ty);
            self.sinks.push(Sink { memory, port: Some(index), is_early: false, is_plain });
        }
        if draw.depth.is_some() && dispatch.stage() == ShaderStage::Fragment {
            let memory = self.add_memory("depth", DEPTH_SLOT, Layouts::OPAQUE);
            self.sinks.push(Sink { memory, port: None, is_early, is_plain: false });
        }
    }

    fn add_memory(&mut self, name: &str, (set, binding): (u32, u32), ty: TypeId) -> MemoryId {
        let (name, space) = (name.to_owned(), Space::Buffer { set, binding, arrayed: false });
        self.maps.memories.push(Memory { name, ty, space, aliases: None, zeroed: false })
    }

    fn vector(&mut self, scalar: Scalar, count: u32) -> TypeId {
        let scalar = self.layouts.intern(Type::Scalar(scalar));
        let shape = if count > 4 { Shape::Array } else { Shape::Vector };
        if count == 1 { scalar } else { self.layouts.sequence(shape, scalar, Some(count)) }
    }

    /// The stores at the start of the entry point, or those at one of its ends.
    pub(super) fn add_sink_sites(&mut self, spot: Spot<'_>, is_early: bool) {
        let draw = self.dispatch.draw.as_ref();
        let writes_depth = draw.and_then(|draw| draw.depth).is_some_and(|test| test.writes);
        for (index, sink) in self.sinks.clone().into_iter().enumerate() {
            if sink.is_early != is_early || (sink.port.is_none() && !writes_depth) {
                continue;
            }
            let own_depth = || Some(self.ports.output(BuiltIn::FragDepth).filter(|_| !is_early)?.1);
            let port = sink.port.map(|at| &self.ports.outputs[at]).or_else(own_depth);
            let scalar = port.map_or(Scalar::Float(32), |port| port.wide_scalar());
            let mut fields = vec![
                (Role::Memory, Layouts::UINT, Source::Constant(sink.memory.0)),
                (Role::Element, Layouts::UINT, Source::Constant(0)),
            ];
            let (kind, count) = match (self.dispatch.stage(), port) {
                (ShaderStage::Vertex, Some(port)) => {
                    fields.push((Role::Offset, Layouts::UINT, Source::ByteOffset));
                    (SiteKind::Store, port.count)
                }
                _ => {
                    fields.push((Role::Coordinate, self.vector(Scalar::Int(32), 2), Source::Pixel));
                    let Space::Buffer { set, binding, .. } = self.maps.memories[sink.memory].space
                    else {
                        continue;
                    };
                    let view = self.dispatch.attachment((set, binding));
                    let layout = view.and_then(|view| view.image.format.layout());
                    let channels = layout.map_or(4, |layout| layout.channel_count());
                    (SiteKind::Image(ImageOp::Write), channels as u32)
                }
            };
            fields.push((Role::Value, self.vector(scalar, count), Source::Sunk(index)));
            let site = self.add(spot, When::After, kind, fields);
            self.inputs[site].values.extend(port.map(|port| port.variable));
            self.inputs[site].part = port.map(|port| (port.first, port.count));
        }
    }

    /// A demotion also changes the built-in that tells a helper.
    pub(super) fn add_demotion(&mut self, spot: Spot<'_>) {
        self.add(spot, When::Before, SiteKind::Demote, Vec::new());
        let is_flag = |inst: &&Instruction| {
            let built_in = self.module.decoration(inst.result, Decoration::BuiltIn);
            inst.op == Op::Variable && built_in == Some(BuiltIn::HelperInvocation as u32)
        };
        if let Some(flag) = self.module.globals().iter().find(is_flag)
            && self.ports.inputs.iter().any(|port| port.variable == flag.result)
        {
            self.add_local_write(spot, flag.result, None);
        }
    }
}

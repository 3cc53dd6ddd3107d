//! Puts the state of a draw into Vulkan's terms, and sorts the waves that it logged into tiles.

use std::collections::BTreeMap;

use ash::vk::{self, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use spirv::Decoration;
use trace_format::{
    ATTRIBUTE_SET, BlendEquation, DEPTH_SLOT, Dispatch, Draw, FloatBits, Fragment, Group,
    INDEX_SLOT, ImageKind, Lane, LaneMask, OUTPUT_SET, Scalar, Topology,
};
use wavedbg_spirv::{Drawing, Plan};

use crate::images::{Images, compare_op};
use crate::job::Translation;
use crate::logs::Logs;
use crate::protocol::{self, Attribute, Target, View};
use crate::{DeviceError, DeviceInfo};

impl Translation<'_> {
    pub fn draw(
        &self,
        draw: &Draw,
        vertex: &Translation<'_>,
        images: &mut Images,
    ) -> Result<protocol::Draw, DeviceError> {
        let limits = self.device.limits;
        for name in ["independent_blend", "full_draw_index_uint32"] {
            images.needs.want(name);
        }
        let side = draw.size[0].max(draw.size[1]).into();
        self.within("pixels along a side", side, "maxFramebufferWidth or Height", limits.side)?;
        let attribute = |own: &trace_format::Attribute| {
            let count = u64::from(own.location) + 1;
            self.within("attributes", count, "maxVertexInputAttributes", limits.attributes)?;
            let name = "maxVertexInputBindingStride";
            self.within("bytes in a vertex", own.stride.into(), name, limits.vertex_stride)?;
            let view = self.bytes((ATTRIBUTE_SET, own.location)).expect("the draw was checked");
            let (offset, format) = (view.offset + u64::from(own.offset), Some(own.format.0 as i32));
            let trace_format::Attribute { location, stride, per_instance, .. } = *own;
            Ok(Attribute { location, view: View { offset, format, ..view }, stride, per_instance })
        };
        let locations = self.dispatch.bindings.iter().filter(|it| it.set == OUTPUT_SET);
        let count = locations.map(|it| u64::from(it.binding) + 1).max().unwrap_or(0);
        self.within("targets", count, "maxColorAttachments", limits.targets)?;
        let targets = (0..count as u32).map(|location| self.target(draw, location, images));
        let targets = targets.collect::<Result<_, _>>()?;
        let usage = (Usage::DEPTH_STENCIL_ATTACHMENT, Can::DEPTH_STENCIL_ATTACHMENT);
        let depth = match draw.depth {
            Some(test) => (self.attachment(DEPTH_SLOT, usage, images)?)
                .map(|view| (view, compare_op(test.compare).as_raw(), test.writes)),
            None => None,
        };
        let topology = match draw.topology {
            Topology::List => vk::PrimitiveTopology::TRIANGLE_LIST,
            Topology::Strip => vk::PrimitiveTopology::TRIANGLE_STRIP,
            Topology::Fan => vk::PrimitiveTopology::TRIANGLE_FAN,
        };
        Ok(protocol::Draw {
            entry: vertex.dispatch.entry.clone(),
            specialization: vertex.specialization(),
            attributes: draw
                .attributes
                .iter()
                .map(attribute)
                .collect::<Result<_, DeviceError>>()?,
            indices: self.bytes(INDEX_SLOT),
            vertices: [draw.first_vertex, draw.vertex_count],
            instances: [draw.first_instance, draw.instance_count],
            topology: topology.as_raw(),
            size: draw.size,
            viewport: draw.viewport.map(FloatBits::get),
            cull: u32::from(draw.culls[0]) | u32::from(draw.culls[1]) << 1,
            front: draw.front_is_clockwise.into(),
            targets,
            depth,
        })
    }

    fn bytes(&self, (set, binding): (u32, u32)) -> Option<View> {
        let view = self.dispatch.views(set, binding).next()?;
        let buffer = self.memory.index(view.allocation);
        Some(View { buffer, offset: view.offset.into(), bytes: view.len.into(), format: None })
    }

    fn attachment(
        &self,
        (set, binding): (u32, u32),
        usage: (Usage, Can),
        images: &mut Images,
    ) -> Result<Option<protocol::ImageView>, DeviceError> {
        let Some(bytes) = self.dispatch.views(set, binding).next() else { return Ok(None) };
        let name = &self.dispatch.buffers.values()[self.memory.index(bytes.allocation)].name;
        let view = images.view(name, (ImageKind::D2, false), usage, bytes)?;
        Ok(Some(protocol::ImageView { mips: [view.mips[0], 1], swizzle: [0; 4], ..view }))
    }

    fn target(
        &self,
        draw: &Draw,
        location: u32,
        images: &mut Images,
    ) -> Result<Option<Target>, DeviceError> {
        let port = self.plan.ports.outputs.iter().find(|port| port.location() == Some(location));
        let blend =
            draw.blend.filter(|_| port.is_some_and(|it| matches!(it.scalar, Scalar::Float(_))));
        let needed =
            if blend.is_some() { Can::COLOR_ATTACHMENT_BLEND } else { Can::COLOR_ATTACHMENT };
        let view =
            self.attachment((OUTPUT_SET, location), (Usage::COLOR_ATTACHMENT, needed), images)?;
        let terms = |it: BlendEquation| [it.source as i32, it.target as i32, it.op as i32];
        let channels = (1 << port.map_or(0, |port| port.count.min(4))) - 1;
        let blend = blend.map(|blend| [blend.color, blend.alpha].map(terms));
        Ok(view.map(|view| Target { view, channels, blend }))
    }
}

/// What the probes of a fragment shader need to know of its draw.
pub fn drawing(
    dispatch: &Dispatch,
    [fragment, vertex]: [&Plan; 2],
    device: &DeviceInfo,
) -> Result<Drawing, DeviceError> {
    let Some(draw) = &dispatch.draw else { return Ok(Drawing::default()) };
    let ports = || fragment.ports.inputs.iter().chain(&vertex.ports.outputs);
    let is_free = |location: &u32| ports().all(|port| port.location() != Some(*location));
    let free = || {
        let found = (0..device.limits.varyings).find(is_free);
        found.ok_or_else(|| device.lacks("a free location between the stages, to record instances"))
    };
    let bindings = vertex
        .module
        .globals()
        .iter()
        .filter_map(|inst| vertex.module.decoration(inst.result, Decoration::Binding));
    Ok(Drawing {
        triangles: draw.triangle_count(),
        first_instance: draw.first_instance,
        instance_location: (draw.instance_count > 1).then(free).transpose()?,
        first_binding: bindings.max().map_or(0, |last| last.saturating_add(1)),
    })
}

/// The part of a logged wave that lies in one tile.
pub struct Part {
    pub slot: u32,
    pub threads: Vec<Option<u32>>,
    pub helpers: LaneMask,
}

/// The waves of each tile, in the order of their pixels. A helper is known by its quad.
pub fn parts(logs: &Logs, wave_size: u32) -> Result<BTreeMap<Group, Vec<Part>>, DeviceError> {
    let mut tiles = BTreeMap::<Group, Vec<Part>>::new();
    for slot in 0..logs.shape.slots {
        let told = |lane: u32| logs.fragment(slot * wave_size + lane);
        for first in (0..wave_size).step_by(4) {
            let Some((own, size)) = (first..first + 4).find_map(told) else { continue };
            if size != wave_size {
                return Err(DeviceError::Garbled(format!("{own} ran in a wave of {size} lanes")));
            }
            let parts = tiles.entry(own.tile()).or_default();
            if parts.last().is_none_or(|part| part.slot != slot) {
                parts.push(Part {
                    slot,
                    threads: vec![None; wave_size as usize],
                    helpers: LaneMask::EMPTY,
                });
            }
            let part = parts.last_mut().expect("it was just added");
            for lane in first..first + 4 {
                let beside =
                    Fragment { x: own.x & !1 | lane & 1, y: own.y & !1 | lane >> 1 & 1, ..own };
                part.threads[lane as usize] = Some(told(lane).map_or(beside, |it| it.0).thread());
                if told(lane).is_none() {
                    part.helpers |= LaneMask::single(Lane(lane as u8));
                }
            }
        }
    }
    for parts in tiles.values_mut() {
        parts.sort_by_key(|part| (part.threads.iter().flatten().min().copied(), part.helpers.0));
    }
    Ok(tiles)
}

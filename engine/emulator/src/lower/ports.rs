//! The inputs of a vertex or a fragment shader, and the stores of its outputs.

use std::cell::RefCell;

use spirv::{BuiltIn, GlslStd450Op};
use trace_format::{
    Blend, BlendFactor, BlendOp, Compare, ImageView, MemoryId, Numeric, Scalar, ShaderStage,
    SiteId, TexelLayout, TexelPosition,
};
use wavedbg_spirv::{ExtSet, Id, Instruction, Link, Port, Sink, When};
use wavedbg_texels::{Pieces, decode};

use super::images::scalars;
use super::rows::Row;
use super::value::{Cell, Pointer, Root, Value, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Def, Feed, Input, Texel, TexelValue, Undefine, Use, Val};
use crate::sources::{Cause, Origin};

const FLOAT: Scalar = Scalar::Float(32);

impl Lowering<'_> {
    pub(super) fn fed(&mut self, feed: Feed) -> Val {
        self.b.input(Input::Fed(feed))
    }

    /// The scalars of an input variable of a draw.
    pub(super) fn stage_input(&mut self, variable: Id) -> Lowered<Vec<Cell>> {
        let (mut cells, plan) = (Vec::new(), self.plan);
        for (index, port) in (0..).zip(&plan.ports.inputs).filter(|it| it.1.variable == variable) {
            let words = match port.link {
                Link::BuiltIn(BuiltIn::ClipDistance | BuiltIn::CullDistance)
                | Link::Location(..) => {
                    cells.extend((0..port.count as u16).map(|at| self.linked(index, port, at)));
                    continue;
                }
                Link::BuiltIn(which) => self.stage_built_in(which)?,
            };
            cells.extend(words.into_iter().map(Cell::defined));
        }
        Ok(cells)
    }

    /// A scalar that an earlier stage or a vertex buffer gives.
    fn linked(&mut self, index: u16, port: &Port, scalar: u16) -> Cell {
        let (cause, name) = (Cause::Unset, port.name.clone());
        let origin = self.sources.shadow(Origin { cause, name, location: None });
        let condition = self.fed(Feed::Unset { port: index, scalar });
        let [shadow] =
            self.b.emit([Def::Shadow], |[shadow]| Undefine { origin, condition, shadow });
        let word = self.fed(Feed::Value { port: index, scalar });
        self.between(Cell::new(narrow(word), shadow), port.wide_scalar(), port.scalar)
    }

    fn stage_built_in(&mut self, which: BuiltIn) -> Lowered<Vec<Val>> {
        let half = self.b.constant(0.5f32.to_bits());
        let feed = match which {
            BuiltIn::FragCoord => {
                let [x, y] = [0, 1].map(|axis| {
                    let whole = self.fed(Feed::Pixel(axis));
                    let float = self.b.alu(Alu::IntToFloat, [whole]);
                    self.b.alu(Alu::FAdd, [float, half])
                });
                return Ok(vec![x, y, self.fed(Feed::Depth), self.fed(Feed::InverseW)]);
            }
            BuiltIn::SampleMask => {
                let is_helper = self.fed(Feed::Helper);
                return Ok(vec![self.b.with(Alu::Xor, is_helper, 1)]);
            }
            BuiltIn::SamplePosition => return Ok(vec![half; 2]),
            BuiltIn::SampleId
            | BuiltIn::Layer
            | BuiltIn::ViewportIndex
            | BuiltIn::ViewIndex
            | BuiltIn::DrawIndex => return Ok(vec![Val::ZERO]),
            BuiltIn::FrontFacing => Feed::Front,
            BuiltIn::PrimitiveId => Feed::Primitive,
            BuiltIn::HelperInvocation => Feed::Helper,
            BuiltIn::VertexIndex => Feed::Vertex,
            BuiltIn::InstanceIndex => Feed::Instance,
            BuiltIn::BaseVertex => Feed::BaseVertex,
            BuiltIn::BaseInstance => Feed::BaseInstance,
            _ => return self.built_in(which),
        };
        Ok(vec![self.fed(feed)])
    }

    /// With one sample, the centroid of a pixel and its sample both lie at its centre.
    pub(super) fn interpolates_at_centre(&self, inst: &Instruction) -> bool {
        let ops = [GlslStd450Op::InterpolateAtCentroid, GlslStd450Op::InterpolateAtSample];
        ops.iter().any(|&op| self.module.extended(inst) == Some((ExtSet::Glsl, op as u32)))
    }

    /// With early tests, a pixel's depth is stored before its shader begins.
    pub(super) fn store_early(&mut self) -> Lowered<()> {
        let flow = self.plan.flow(self.plan.entry.function).ok_or(MISMATCH)?;
        let is_helper = self.is_helper();
        self.store_sinks(flow.blocks[0].range.start, is_helper)
    }

    /// Where the entry point of a draw returns: the tests, and then the stores of its outputs.
    pub(super) fn store_outputs(&mut self) -> Lowered<()> {
        let mut dropped = self.is_helper();
        if let Some((_, port)) = self.plan.ports.output(BuiltIn::SampleMask) {
            let mask = self.port_cells(port)?[0];
            self.check_use(Use::Branch, mask.shadow);
            let bit = self.b.with(Alu::And, mask.low, 1);
            let is_masked = self.b.with(Alu::Eq, bit, 0);
            dropped = self.b.alu(Alu::Or, [dropped, is_masked]);
        }
        let late = self.plan.sinks.iter().find(|sink| sink.port.is_none() && !sink.is_early);
        if let Some((&sink, test)) = late.zip(self.target.key.depth) {
            let fails = Value::data(vec![Cell::defined(self.b.constant(1))]);
            let tested = self.unless(dropped, vec![fails], |this| {
                Ok(vec![Value::data(vec![Cell::defined(this.fails_depth(sink, test.compare)?)])])
            })?;
            let [Value::Data(cells)] = &tested[..] else { return Err(MISMATCH) };
            dropped = cells[0].low;
        }
        self.store_sinks(self.position, dropped)?;
        self.probes(self.position, When::After);
        Ok(())
    }

    fn store_sinks(&mut self, position: usize, dropped: Val) -> Lowered<()> {
        let plan = self.plan;
        let sites = plan.sites_at(position, When::After);
        let sinks: Vec<(SiteId, Sink)> =
            sites.filter_map(|site| Some((site, plan.sink_of(site)?))).collect();
        if sinks.is_empty() {
            return Ok(());
        }
        let store = |this: &mut Self| {
            for (site, sink) in sinks {
                match this.target.key.stage {
                    ShaderStage::Vertex => this.store_vertex(sink)?,
                    _ => this.store_pixel(sink)?,
                }
                this.pass_site(site);
            }
            Ok(Vec::new())
        };
        self.unless(dropped, Vec::new(), store).map(drop)
    }

    /// What an output holds now, in 32 bits a scalar.
    fn port_cells(&mut self, port: &Port) -> Lowered<Vec<Cell>> {
        let pointer = self.pointer(port.variable)?;
        let Value::Data(all) = self.load(pointer)? else { return Err(MISMATCH) };
        let own =
            all.get(port.first as usize..(port.first + port.count) as usize).ok_or(MISMATCH)?;
        Ok(own.iter().map(|&cell| self.between(cell, port.scalar, port.wide_scalar())).collect())
    }

    fn sink_pointer(&self, memory: MemoryId, offset: Val) -> Pointer {
        Pointer { offset, ..Pointer::new(Root::Memory(memory), self.plan.maps.memories[memory].ty) }
    }

    /// An output that is undefined is a finding only where a later stage uses it, as all use a position.
    fn store_vertex(&mut self, sink: Sink) -> Lowered<()> {
        let port = &self.plan.ports.outputs[sink.port.ok_or(MISMATCH)?];
        let (cells, ordinal) = (self.port_cells(port)?, self.fed(Feed::Ordinal));
        if matches!(port.link, Link::BuiltIn(_)) {
            let shadow = self.b.any_shadow(cells.iter().map(|cell| cell.shadow));
            self.check_use(Use::Store(sink.memory), shadow);
        }
        let offset = self.b.with(Alu::Mul, ordinal, 4 * port.count);
        let words: Vec<_> = (0..port.count).map(|at| (Scalar::Uint(32), 4 * at)).collect();
        self.store_shared(sink.memory, self.sink_pointer(sink.memory, offset), &words, cells)
    }

    /// The format of a target, and the lane's texel of it.
    fn texel_of(&mut self, memory: MemoryId) -> Lowered<(&'static TexelLayout, Pointer)> {
        let view: Option<ImageView> = self.formats(memory).first().and_then(|it| it.image());
        let (view, layout) =
            view.zip(view.and_then(|it| it.image.format.layout())).ok_or(MISMATCH)?;
        let first = TexelPosition { mip: 0, layer: 0, at: [0; 3], sample: 0 };
        let mut offset = self.b.constant(view.texel_offset(first).ok_or(MISMATCH)? as u32);
        for (axis, stride) in [(0, layout.bytes), (1, layout.bytes * view.mip_size(0)[0])] {
            let at = self.fed(Feed::Pixel(axis));
            let bytes = self.b.with(Alu::Mul, at, stride);
            offset = self.b.alu(Alu::Add, [offset, bytes]);
        }
        Ok((layout, self.sink_pointer(memory, offset)))
    }

    fn decoded(&mut self, layout: &TexelLayout, pieces: &[Cell]) -> [Cell; 4] {
        let this = RefCell::new(&mut *self);
        let words: Vec<_> = pieces.iter().map(|piece| Row(&this, piece.low)).collect();
        let channels =
            decode(layout, &words, Row(&this, Val::ZERO)).map(|it| it.map(|half| half.1));
        std::array::from_fn(|at| {
            let held = pieces[Pieces::holding(layout, at)].iter().map(|piece| piece.shadow);
            Cell::new(channels[at], self.b.any_shadow(held))
        })
    }

    /// What the target holds at the lane's pixel.
    fn held(&mut self, memory: MemoryId) -> Lowered<[Cell; 4]> {
        let (layout, pointer) = self.texel_of(memory)?;
        let pieces = self.load_scalars(memory, pointer, &scalars(layout))?;
        Ok(self.decoded(layout, &pieces))
    }

    fn own_depth(&mut self, sink: Sink) -> Lowered<Cell> {
        let depth = match self.plan.ports.output(BuiltIn::FragDepth).filter(|_| !sink.is_early) {
            Some((_, port)) => self.port_cells(port)?[0],
            None => Cell::defined(self.fed(Feed::Depth)),
        };
        Ok(self.clamped(depth, 0.0))
    }

    /// Between `low` and 1.
    fn clamped(&mut self, cell: Cell, low: f32) -> Cell {
        let above = self.b.with(Alu::FMax, cell.low, low.to_bits());
        Cell::new(narrow(self.b.with(Alu::FMin, above, 1f32.to_bits())), cell.shadow)
    }

    /// A depth is compared as the image would hold it.
    fn fails_depth(&mut self, sink: Sink, compare: Compare) -> Lowered<Val> {
        let ((layout, _), own) = (self.texel_of(sink.memory)?, self.own_depth(sink)?);
        let pieces = self.encoded(layout, [own; 4]);
        let (new, old) = (self.decoded(layout, &pieces)[0], self.held(sink.memory)?[0]);
        let shadow = self.b.any_shadow([new.shadow, old.shadow]);
        self.check_use(Use::Store(sink.memory), shadow);
        let (test, operands, passes_at) = match compare {
            Compare::Never | Compare::Always => {
                return Ok(self.b.constant((compare == Compare::Never).into()));
            }
            Compare::Less => (Alu::FLt, [new, old], 1),
            Compare::LessOrEqual => (Alu::FLe, [new, old], 1),
            Compare::Greater => (Alu::FLt, [old, new], 1),
            Compare::GreaterOrEqual => (Alu::FLe, [old, new], 1),
            Compare::Equal => (Alu::FEq, [new, old], 1),
            Compare::NotEqual => (Alu::FEq, [new, old], 0),
        };
        let holds = self.b.alu(test, operands.map(|cell| cell.low));
        Ok(self.b.with(Alu::Xor, holds, passes_at))
    }

    /// A channel that the shader's output lacks keeps its value.
    fn store_pixel(&mut self, sink: Sink) -> Lowered<()> {
        let (memory, (layout, pointer)) = (sink.memory, self.texel_of(sink.memory)?);
        let (mut cells, scalar) = match sink.port.map(|at| &self.plan.ports.outputs[at]) {
            Some(port) => (self.port_cells(port)?, port.wide_scalar()),
            None => (vec![self.own_depth(sink)?], FLOAT),
        };
        if layout.scalar().bits() == 64 {
            return Err(Refusal::Needs("a target of 64-bit channels".to_owned()));
        }
        for (channel, cell) in cells.iter_mut().enumerate().take(4) {
            *cell = self.for_format(layout, channel, *cell, scalar);
        }
        let blend =
            self.target.key.blend.filter(|_| sink.port.is_some() && layout.scalar() == FLOAT);
        let is_partial = layout.channels.iter().skip(cells.len()).any(Option::is_some);
        let old =
            if blend.is_some() || is_partial { self.held(memory)? } else { Default::default() };
        if let Some(blend) = blend {
            cells = self.blended(blend, layout, &cells, old);
        }
        let channels = std::array::from_fn(|at| cells.get(at).copied().unwrap_or(old[at]));
        let pieces = self.encoded(layout, channels);
        let shadow = self.b.any_shadow(pieces.iter().map(|piece| piece.shadow));
        if shadow != Val::ZERO {
            let at = [self.fed(Feed::Pixel(0)), self.fed(Feed::Pixel(1)), Val::ZERO];
            let texel = Texel {
                element: Val::ZERO,
                mip: Val::ZERO,
                layer: Val::ZERO,
                at,
                sample: Val::ZERO,
            };
            self.check(TexelValue {
                memory,
                is_stored: true,
                location: self.location,
                texel,
                shadow,
            });
        }
        self.store_shared(memory, pointer, &scalars(layout), pieces)?;
        if let Some(access) = &mut self.last_access {
            access.contents = channels[..layout.channel_count()].to_vec();
        }
        Ok(())
    }

    /// By Vulkan's "Blending". A normalized target clamps what goes into the equation.
    fn blended(
        &mut self,
        blend: Blend,
        layout: &TexelLayout,
        own: &[Cell],
        old: [Cell; 4],
    ) -> Vec<Cell> {
        let low = match layout.numeric {
            Numeric::Unorm | Numeric::Srgb => Some(0.0),
            Numeric::Snorm => Some(-1.0),
            _ => None,
        };
        let limited = |this: &mut Self, cell| low.map_or(cell, |low| this.clamped(cell, low));
        let own: Vec<Cell> = own.iter().take(4).map(|&cell| limited(self, cell)).collect();
        let one = Cell::defined(self.b.constant(1f32.to_bits()));
        let lacking = [(
            self.b.constant((own.len() < 4).into()),
            "a blend needs the alpha of an output without one",
        )];
        let alpha = self.undefined_where(own.get(3).copied().unwrap_or(one), &lacking);
        let apply = |this: &mut Self, op, [a, b]: [Cell; 2]| {
            let shadow = this.b.any_shadow([a.shadow, b.shadow]);
            Cell::new(narrow(this.b.alu(op, [a.low, b.low])), shadow)
        };
        let channel = |(at, &new): (usize, &Cell)| {
            let equation = if at == 3 { blend.alpha } else { blend.color };
            let mut term = |factor, value: Cell| {
                use BlendFactor::*;
                let base = match factor {
                    Zero => return Cell::default(),
                    One => return value,
                    SourceColor | OneMinusSourceColor => new,
                    TargetColor | OneMinusTargetColor => old[at],
                    SourceAlpha | OneMinusSourceAlpha => alpha,
                    TargetAlpha | OneMinusTargetAlpha => old[3],
                };
                let factor = match factor {
                    SourceColor | TargetColor | SourceAlpha | TargetAlpha => base,
                    _ => apply(self, Alu::FSub, [one, base]),
                };
                let factor = limited(self, factor);
                apply(self, Alu::FMul, [factor, value])
            };
            let [a, b] = [term(equation.source, new), term(equation.target, old[at])];
            match equation.op {
                BlendOp::Add => apply(self, Alu::FAdd, [a, b]),
                BlendOp::Subtract => apply(self, Alu::FSub, [a, b]),
                BlendOp::ReverseSubtract => apply(self, Alu::FSub, [b, a]),
                BlendOp::Min => apply(self, Alu::FMin, [new, old[at]]),
                BlendOp::Max => apply(self, Alu::FMax, [new, old[at]]),
            }
        };
        own.iter().enumerate().map(channel).collect()
    }
}

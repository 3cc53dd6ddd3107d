//! Gives the lanes of a batch their inputs: the attributes of vertices, and the interpolated values
//! of pixels. Those are computed in doubles, and rounded once.

use std::ops::Range;

use trace_format::{ATTRIBUTE_SET, GROUP_VERTICES, Scalar, TILE, overlaps};
use wavedbg_spirv::{Interpolation, Port};
use wavedbg_texels::read_texel;

use super::Drawing;
use super::batches::Batch;
use super::triangles::Triangle;
use crate::ir::{Def, Feed, Input, Val};
use crate::lanes::{Isa, Registers};
use crate::program::Program;

const SLOTS: usize = (TILE * TILE) as usize;

/// One machine's room to work in.
pub struct Feeder {
    x: [u32; SLOTS],
    y: [u32; SLOTS],
    /// Each vertex's share over its W.
    shares: [[f64; SLOTS]; 3],
    /// The shares of the second and the third vertex, in perspective.
    weights: [[f64; SLOTS]; 2],
    /// The slots that follow each other with one triangle.
    runs: Vec<(Range<usize>, u32)>,
}

impl Feeder {
    pub fn new() -> Box<Self> {
        let (x, y, row) = ([0; SLOTS], [0; SLOTS], [0.0; SLOTS]);
        Box::new(Self { x, y, shares: [row; 3], weights: [row; 2], runs: Vec::new() })
    }

    pub fn fill(
        &mut self,
        isa: Isa,
        drawing: &Drawing<'_>,
        batch: &Batch,
        program: &Program,
        registers: &mut Registers,
    ) {
        let feeds = (0..).map(Val).zip(&program.fixed).filter_map(|(register, def)| match def {
            Def::Input(Input::Fed(feed)) => Some((register, *feed)),
            _ => None,
        });
        if !drawing.has_pixels() {
            return feeds.for_each(|(register, feed)| {
                of_vertices(drawing, batch, feed, registers.output(register))
            });
        }
        isa.run(
            #[inline(always)]
            |_| {
                self.locate(drawing, batch);
                for (register, feed) in feeds {
                    self.of_pixels(drawing, batch, feed, registers, register);
                }
            },
        );
    }

    #[inline(always)]
    fn locate(&mut self, drawing: &Drawing<'_>, batch: &Batch) {
        self.runs.clear();
        let places = self.x.as_chunks_mut().0.iter_mut().zip(self.y.as_chunks_mut().0);
        for (at, (quad, (x, y))) in batch.quads.iter().zip(places).enumerate() {
            (*x, *y) = (
                [quad.x, quad.x + 1, quad.x, quad.x + 1],
                [quad.y, quad.y, quad.y + 1, quad.y + 1],
            );
            match self.runs.last_mut().filter(|(_, triangle)| *triangle == quad.triangle) {
                Some((slots, _)) => slots.end += 4,
                None => self.runs.push((4 * at..4 * at + 4, quad.triangle)),
            }
        }
        for (slots, triangle) in &self.runs {
            let triangle = &drawing.triangles.all[*triangle as usize];
            for slot in slots.start..slots.end.min(SLOTS) {
                let [a, b, c] = triangle.shares_at(self.x[slot], self.y[slot]);
                (self.shares[0][slot], self.shares[1][slot], self.shares[2][slot]) = (a, b, c);
                let w = 1.0 / (a + b + c);
                (self.weights[0][slot], self.weights[1][slot]) = (b * w, c * w);
            }
        }
    }

    #[inline(always)]
    fn of_pixels(
        &self,
        drawing: &Drawing<'_>,
        batch: &Batch,
        feed: Feed,
        registers: &mut Registers,
        register: Val,
    ) {
        let runs = self.runs.iter().map(|(slots, triangle)| {
            (slots.start..slots.end.min(SLOTS), &drawing.triangles.all[*triangle as usize])
        });
        let input = |port: u16, scalar: u16| {
            let port = &drawing.plan.ports.inputs[usize::from(port)];
            (port.interpolation, drawing.vertices.source(port, scalar.into()))
        };
        let mut flat = |of: &dyn Fn(&Triangle) -> u32| {
            let first = runs.clone().next().map_or(0, |(_, triangle)| of(triangle));
            match runs.clone().all(|(_, triangle)| of(triangle) == first) {
                true => registers.set_uniform(register, first),
                false => {
                    let out = registers.output(register);
                    runs.clone().for_each(|(slots, triangle)| out[slots].fill(of(triangle)));
                }
            }
        };
        match feed {
            Feed::Pixel(axis) => {
                let own = if axis == 0 { &self.x } else { &self.y };
                registers.output(register)[..SLOTS].copy_from_slice(own);
            }
            Feed::Helper if batch.helpers.is_empty() => registers.set_uniform(register, 0),
            Feed::Helper => {
                let out = registers.output(register);
                out.fill(0);
                batch.helpers.slots().for_each(|slot| out[slot] = 1);
            }
            Feed::Front => flat(&|triangle| triangle.is_front.into()),
            Feed::Primitive => flat(&|triangle| triangle.number % drawing.draw.triangle_count()),
            Feed::Depth | Feed::InverseW => {
                let out = &mut registers.output(register)[..SLOTS];
                for (slots, triangle) in runs {
                    for slot in slots {
                        let [a, b, c] = [0, 1, 2].map(|at| self.shares[at][slot]);
                        let value = if feed == Feed::Depth {
                            triangle.depth([a, b, c])
                        } else {
                            (a + b + c) as f32
                        };
                        out[slot] = value.to_bits();
                    }
                }
            }
            Feed::Unset { port, scalar } => match input(port, scalar) {
                (_, None) => registers.set_uniform(register, 1),
                (how, Some((values, at))) => flat(&|triangle| {
                    let count = if how == Interpolation::Flat { 1 } else { 3 };
                    triangle.vertices[..count].iter().any(|&it| values.is_undefined(it, at)).into()
                }),
            },
            Feed::Value { port, scalar } => match input(port, scalar) {
                (_, None) => registers.set_uniform(register, 0),
                (Interpolation::Flat, Some((values, at))) => {
                    flat(&|triangle| values.word(triangle.vertices[0], at));
                }
                (how, Some((values, at))) => {
                    let out = &mut registers.output(register)[..SLOTS];
                    for (slots, triangle) in runs {
                        let [a, b, c] = triangle.vertices.map(|it| f64::from(values.float(it, at)));
                        let (weights, [second, third]) = match how {
                            Interpolation::Linear => (
                                &self.shares[1..],
                                [(b - a) * triangle.w[1], (c - a) * triangle.w[2]],
                            ),
                            _ => (&self.weights[..], [b - a, c - a]),
                        };
                        let pairs =
                            weights[0][slots.clone()].iter().zip(&weights[1][slots.clone()]);
                        for (out, (u, v)) in out[slots].iter_mut().zip(pairs) {
                            let value = (a + u * second + v * third) as f32;
                            *out = if value.is_nan() { f32::NAN } else { value }.to_bits();
                        }
                    }
                }
            },
            Feed::Ordinal
            | Feed::Vertex
            | Feed::Instance
            | Feed::BaseVertex
            | Feed::BaseInstance => {}
        }
    }
}

fn of_vertices(drawing: &Drawing<'_>, batch: &Batch, feed: Feed, out: &mut [u32]) {
    let (dispatch, draw) = (drawing.dispatch, drawing.draw);
    let ([run, _, instance], index) = (batch.group.coordinates(), dispatch.vertex_indices());
    let own_instance = draw.first_instance.wrapping_add(instance);
    let is_indexed = dispatch.bytes_at(trace_format::INDEX_SLOT).is_some();
    let fetch = match feed {
        Feed::Value { port, scalar } | Feed::Unset { port, scalar } => {
            Fetch::new(drawing, &drawing.plan.ports.inputs[usize::from(port)], scalar.into())
        }
        _ => None,
    };
    for slot in batch.present.slots() {
        let vertex = run * GROUP_VERTICES + slot as u32;
        let at = |fetch: &Fetch| fetch.offset(index(vertex), own_instance);
        out[slot] = match feed {
            Feed::Ordinal => instance * draw.vertex_count + vertex,
            Feed::Vertex => index(vertex),
            Feed::Instance => own_instance,
            Feed::BaseVertex if !is_indexed => draw.first_vertex,
            Feed::BaseInstance => draw.first_instance,
            Feed::Value { .. } => fetch.as_ref().map_or(0, |fetch| fetch.word(at(fetch))),
            Feed::Unset { .. } => {
                fetch.as_ref().is_none_or(|fetch| fetch.is_undefined(at(fetch))).into()
            }
            _ => 0,
        };
    }
}

/// Reads one channel of an attribute.
struct Fetch<'a> {
    attribute: trace_format::Attribute,
    layout: &'static trace_format::TexelLayout,
    channel: usize,
    bytes: &'a [u8],
    /// The start of the view in its buffer, and what is undefined there.
    start: u32,
    undefined: &'a [Range<u32>],
    /// Whether the shader and the format agree on floats or integers.
    fits: bool,
}

impl<'a> Fetch<'a> {
    fn new(drawing: &Drawing<'a>, port: &Port, channel: usize) -> Option<Self> {
        let (dispatch, location) = (drawing.dispatch, port.location()?);
        let attribute = *drawing.draw.attributes.iter().find(|it| it.location == location)?;
        let view = dispatch.views(ATTRIBUTE_SET, location).next()?;
        let trace_format::AllocationId::Buffer(buffer) = view.allocation else { return None };
        let layout = attribute.format.layout()?;
        Some(Self {
            attribute,
            layout,
            channel: channel.min(3),
            bytes: dispatch.bytes_at((ATTRIBUTE_SET, location))?.0,
            start: view.offset,
            undefined: &dispatch.buffers[buffer].undefined,
            fits: matches!(layout.scalar(), Scalar::Float(32)) == port.scalar.is_float(),
        })
    }

    /// The draw was checked, so this lies within the view.
    fn offset(&self, vertex: u32, instance: u32) -> u32 {
        let index = if self.attribute.per_instance { instance } else { vertex };
        self.attribute.offset + index * self.attribute.stride
    }

    fn word(&self, offset: u32) -> u32 {
        let own = self.bytes.get(offset as usize..).unwrap_or_default();
        read_texel(self.layout, own, [0; 2])[self.channel] as u32
    }

    fn is_undefined(&self, offset: u32) -> bool {
        let first = self.start + offset + self.layout.channel_byte(self.channel);
        !self.fits
            || (self.layout.channels[self.channel].is_some()
                && overlaps(self.undefined, first..first + 1))
    }
}

//! What can be drawn as a picture: a layer of an image, a two-dimensional array, or a matrix.

use std::ops::Range;

use trace_format::{AllocationId, Initial, Scalar, Shape, TexelPosition, Type, TypeId};

use crate::{Cell, Debugger, Error, MemoryView, Part, Subject};

/// The most layers, slices and mips of one image that are offered.
const MAX_PLANES: usize = 64;

/// A rectangle of texels or of elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    pub name: String,
    /// Which layer, slice or mip it is; empty if there is only one.
    pub level: String,
    pub size: [u32; 2],
    pub scalar: Scalar,
    pub channels: usize,
    holder: Holder,
}

#[derive(Clone, Debug, PartialEq)]
enum Holder {
    /// With the texel at its corner.
    Image(MemoryView, TexelPosition),
    Array(MemoryView),
    Matrix(Part),
}

/// The channels of a texel, or an element as the first.
pub type Pixel = [Cell; 4];

impl Plane {
    /// Whether it is shown as the run left it, since other workgroups write most of it.
    pub fn is_final(&self) -> bool {
        match &self.holder {
            Holder::Image(..) => true,
            Holder::Array(memory) => !matches!(memory.view.allocation, AllocationId::Shared(_)),
            Holder::Matrix(_) => false,
        }
    }

    /// An expression for one texel or element.
    pub fn path(&self, [x, y]: [u32; 2]) -> String {
        match &self.holder {
            Holder::Image(memory, corner) if let Some(picture) = memory.picture() => {
                format!("{}{}", self.name, picture.image.subscript(moved(*corner, [x, y])))
            }
            _ => format!("{}[{y}][{x}]", self.name),
        }
    }

    fn index(&self, [x, y]: [u32; 2]) -> u64 {
        match &self.holder {
            Holder::Image(memory, corner) if let Some(picture) = memory.picture() => {
                picture.index_of(moved(*corner, [x, y]))
            }
            _ => u64::from(y) * u64::from(self.size[0]) + u64::from(x),
        }
    }
}

fn moved(corner: TexelPosition, [x, y]: [u32; 2]) -> TexelPosition {
    TexelPosition { at: [x, y, corner.at[2]], ..corner }
}

impl Debugger {
    /// Those of the memories, and then those of the variables in view.
    pub fn planes(&self) -> Vec<Plane> {
        let mut planes = Vec::new();
        for memory in self.recording.memory_views() {
            match memory.picture() {
                Some(_) => planes.extend(image_planes(&memory).take(MAX_PLANES)),
                None => {
                    planes.extend(self.table(memory.name.clone(), memory.ty, Holder::Array(memory)))
                }
            }
        }
        let locals = self.frame().map(|frame| frame.locals()).unwrap_or_default();
        planes.extend(
            locals
                .into_iter()
                .filter_map(|it| self.table(it.name.clone(), it.ty, Holder::Matrix(it))),
        );
        planes
    }

    fn table(&self, name: String, ty: TypeId, holder: Holder) -> Option<Plane> {
        let types = &self.recording.maps().types;
        let Type::Sequence { element, len: Some(height @ 1..), .. } = types[ty] else {
            return None;
        };
        let Type::Sequence { shape, element, len: Some(width @ 1..), .. } = types[element] else {
            return None;
        };
        let Type::Scalar(scalar) = types[element] else { return None };
        let is_list = shape == Shape::Vector
            && matches!(types[ty], Type::Sequence { shape: Shape::Array, .. });
        (!is_list).then(|| Plane {
            name,
            level: String::new(),
            size: [width, height],
            scalar,
            channels: 1,
            holder,
        })
    }

    pub fn pixels(&self, plane: &Plane, places: &[[u32; 2]]) -> Vec<Pixel> {
        let recording = &self.recording;
        let alone = |cell| [cell, Cell::Absent, Cell::Absent, Cell::Absent];
        match &plane.holder {
            Holder::Image(memory, corner) => {
                let (Some(picture), allocation) = (memory.picture(), memory.view.allocation) else {
                    return Vec::new();
                };
                let own = recording.memory.allocation(allocation);
                let texel = |at: &[u32; 2]| match &own.initial {
                    Initial::Contents(bytes) if !own.writable => {
                        picture.held_by(bytes, moved(*corner, *at))
                    }
                    _ => picture.decoded(moved(*corner, *at), |leaf| {
                        recording.final_value(allocation, leaf).unwrap_or(Cell::NotRecorded)
                    }),
                };
                places.iter().map(texel).collect()
            }
            Holder::Array(memory) => {
                let spots =
                    places.iter().filter_map(|at| recording.spot_of(memory, plane.index(*at)));
                let leaves: Vec<_> = spots.map(|(_, spot)| spot.leaf).collect();
                let at = self.here().filter(|_| !plane.is_final());
                let cells = recording.read_memory(at, memory.view.allocation, &leaves);
                cells.into_iter().map(|(cell, _)| alone(cell)).collect()
            }
            Holder::Matrix(part) => {
                let rows = self.here().map(|step| step.read(part, 1 << 14)).unwrap_or_default();
                let cell =
                    |at| rows.get(plane.index(at) as usize).map(|row| row.cell(self.place.lane));
                places.iter().map(|at| alone(cell(*at).unwrap_or(Cell::NotRecorded))).collect()
            }
        }
    }

    /// The first texel of a stretch of one row that was judged wrong.
    pub fn wrong_in_row(&self, plane: &Plane, xs: Range<u32>, y: u32) -> Option<u32> {
        let (Holder::Image(memory, _) | Holder::Array(memory)) = &plane.holder else { return None };
        let wrong = self.recording.wrong(memory.view);
        let offset = |x| match (&plane.holder, memory.picture()) {
            (Holder::Image(_, corner), Some(picture)) => picture.offset(moved(*corner, [x, y])),
            _ => Some(self.recording.spot_of(memory, plane.index([x, y]))?.1.leaf.offset),
        };
        let size = memory.picture().map_or(1, |picture| picture.layout.bytes);
        wrong.first()?;
        let start = offset(xs.start)?;
        let next = *wrong.get(wrong.partition_point(|byte| *byte < start))?;
        (next < offset(xs.end.checked_sub(1)?)? + size).then_some(())?;
        xs.into_iter().find(|x| offset(*x).is_some_and(|own| next < own + size))
    }

    /// The first texel that was judged wrong from one on, row by row.
    pub fn next_wrong_pixel(&self, plane: &Plane, [x, y]: [u32; 2]) -> Option<[u32; 2]> {
        let [width, height] = plane.size;
        let start = |row| if row == y { x } else { 0 };
        (y..height).find_map(|row| Some([self.wrong_in_row(plane, start(row)..width, row)?, row]))
    }

    /// What `origin` takes for a texel or an element.
    pub fn pixel_subject(&self, plane: &Plane, at: [u32; 2]) -> Result<Subject, Error> {
        Ok(match &plane.holder {
            Holder::Image(memory, _) | Holder::Array(memory) => {
                // The first wrong channel is the one to ask about.
                let own = plane.index(at)..plane.index(at) + plane.channels as u64;
                let wrong =
                    self.recording.next_wrong(memory, own.start).filter(|it| own.contains(it));
                Subject::Cell(memory.clone(), wrong.unwrap_or(own.start))
            }
            Holder::Matrix(_) => Subject::Expression(crate::Expression::parse(&plane.path(at))?),
        })
    }

    /// The value that a texel or an element should have had.
    pub fn expected_pixel(&self, plane: &Plane, at: [u32; 2]) -> Option<Vec<Cell>> {
        let (Holder::Image(memory, _) | Holder::Array(memory)) = &plane.holder else { return None };
        let own = plane.index(at)..plane.index(at) + plane.channels as u64;
        let cells = self.recording.memory_cells(None, memory, own);
        cells
            .iter()
            .any(|cell| cell.wrong)
            .then(|| cells.iter().map(|it| it.expected.map(Cell::Bits)).collect())?
    }
}

fn image_planes(memory: &MemoryView) -> impl Iterator<Item = Plane> {
    let picture = memory.picture().into_iter();
    let mips = picture.flat_map(|picture| (0..picture.image.mips).map(move |mip| (picture, mip)));
    mips.flat_map(move |(picture, mip)| {
        let (view, [width, height, depth]) = (picture.image, picture.image.mip_size(mip));
        (0..view.layers.saturating_mul(depth)).map(move |number| {
            let (layer, z) = (number / depth, number % depth);
            let levels =
                [("mip", mip, view.mips), ("layer", layer, view.layers), ("slice", z, depth)];
            let levels = levels
                .iter()
                .filter(|(.., count)| *count > 1)
                .map(|(noun, own, _)| format!("{noun} {own}"));
            Plane {
                name: memory.name.clone(),
                level: levels.collect::<Vec<_>>().join(", "),
                size: [width, height],
                scalar: picture.layout.scalar(),
                channels: picture.layout.channel_count(),
                holder: Holder::Image(
                    memory.clone(),
                    TexelPosition { mip, layer, at: [0, 0, z], sample: 0 },
                ),
            }
        })
    })
}

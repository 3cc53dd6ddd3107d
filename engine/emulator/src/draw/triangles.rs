//! The triangles of a draw on its target: clipped, culled, and sorted into tiles.

use std::ops::Range;

use spirv::BuiltIn;
use trace_format::{Draw, FloatBits, TILE};

use super::clip::clip;
use super::raster::{Point, SUBPIXELS, twice_the_area};
use super::vertices::Vertices;
use crate::EmulatorError;

/// The most pairs of a triangle and a tile that its bounds touch.
const MAX_PAIRS: usize = 1 << 28;

#[derive(Default)]
pub struct Triangles {
    pub all: Vec<Triangle>,
    /// The corners of each triangle's polygon.
    points: Vec<Point>,
    /// For each tile, the positions in `all` of the triangles that may reach it, rising.
    bins: Vec<Vec<u32>>,
    /// Whether the place of one is undefined, even if it was dropped.
    pub has_undefined: bool,
}

pub struct Triangle {
    /// Among all those of the draw, with the ones that were dropped.
    pub number: u32,
    /// The first gives the flat inputs.
    pub vertices: [u32; 3],
    pub is_front: bool,
    /// For each vertex, its share of a point of the target over its W, as factors of X, Y and 1.
    pub shares: [[f64; 3]; 3],
    /// The W of each vertex, and its depth times that.
    pub w: [f64; 3],
    pub z: [f64; 3],
    polygon: Range<u32>,
}

impl Triangle {
    /// The three shares over W, at the centre of a pixel.
    #[inline(always)]
    pub fn shares_at(&self, x: u32, y: u32) -> [f64; 3] {
        let (x, y) = (f64::from(x as i32) + 0.5, f64::from(y as i32) + 0.5);
        let at = |[a, b, c]: [f64; 3]| a * x + b * y + c;
        [at(self.shares[0]), at(self.shares[1]), at(self.shares[2])]
    }

    #[inline(always)]
    pub fn depth(&self, [a, b, c]: [f64; 3]) -> f32 {
        (a * self.z[0] + b * self.z[1] + c * self.z[2]) as f32
    }
}

impl Triangles {
    pub fn new(draw: &Draw, vertices: &Vertices) -> Result<Self, EmulatorError> {
        let [across, down, _] = draw.groups();
        let mut triangles =
            Self { bins: vec![Vec::new(); (across * down) as usize], ..Self::default() };
        let (count, mut pairs) = (draw.triangle_count(), 0);
        for number in 0..count * draw.instance_count {
            let first = number / count * draw.vertex_count;
            let own = draw.corners(number % count).map(|corner| first + corner);
            triangles.has_undefined |=
                own.iter().any(|&vertex| vertices.is_place_undefined(vertex));
            let Some(triangle) = triangles.place(draw, vertices, number, own) else { continue };
            let [columns, rows] = [0, 1].map(|axis| {
                let all = triangles.polygon(&triangle).iter().map(|point| point[axis] / SUBPIXELS);
                let (low, high) = all.fold((i64::MAX, 0), |(a, b), it| (it.min(a), it.max(b)));
                let last = i64::from(draw.size[axis] - 1);
                low.max(0) as u32 / TILE..high.min(last) as u32 / TILE + 1
            });
            pairs += columns.len() * rows.len();
            if pairs > MAX_PAIRS {
                let problem = format!("its triangles reach more than {MAX_PAIRS} tiles together");
                return Err(EmulatorError::Draw(problem));
            }
            for tile in rows.flat_map(|row| columns.clone().map(move |it| row * across + it)) {
                triangles.bins[tile as usize].push(triangles.all.len() as u32);
            }
            triangles.all.push(triangle);
        }
        Ok(triangles)
    }

    pub fn polygon(&self, triangle: &Triangle) -> &[Point] {
        &self.points[triangle.polygon.start as usize..triangle.polygon.end as usize]
    }

    pub fn in_tile(&self, index: u64) -> &[u32] {
        self.bins.get(index as usize).map_or(&[], Vec::as_slice)
    }

    /// None for a triangle of which nothing is drawn.
    fn place(
        &mut self,
        draw: &Draw,
        all: &Vertices,
        number: u32,
        vertices: [u32; 3],
    ) -> Option<Triangle> {
        let distances = |which| {
            let own = all.built_in(which).into_iter();
            own.flat_map(|it| (0..it.count()).map(move |at| vertices.map(|v| it.float(v, at))))
        };
        let output = all.built_in(BuiltIn::Position)?;
        let positions = vertices.map(|vertex| [0, 1, 2, 3].map(|axis| output.float(vertex, axis)));
        if distances(BuiltIn::CullDistance).any(|three| three.iter().all(|it| *it < 0.0))
            || !positions.as_flattened().iter().all(|it| it.is_finite())
        {
            return None;
        }
        let viewport = Viewport::new(draw);
        let polygon = clip(positions, distances(BuiltIn::ClipDistance));
        let points = polygon.iter().map(|corner| viewport.snapped(corner.position));
        let points: smallvec::SmallVec<[Point; 8]> = points.collect::<Option<_>>()?;
        let pieces = points.windows(2).skip(1);
        let area: i64 = pieces.map(|pair| twice_the_area([points[0], pair[0], pair[1]])).sum();
        let is_front = (area > 0) == draw.front_is_clockwise;
        if area == 0 || draw.culls[usize::from(!is_front)] {
            return None;
        }
        let start = self.points.len() as u32;
        self.points.extend(points);
        let [near, far] = [4, 5].map(|at| f64::from(draw.viewport[at].get()));
        Some(Triangle {
            number,
            vertices,
            is_front,
            shares: shares(positions.map(|position| viewport.homogeneous(position))),
            w: positions.map(|position| position[3].into()),
            z: positions.map(|[.., z, w]| f64::from(z) * (far - near) + f64::from(w) * near),
            polygon: start..self.points.len() as u32,
        })
    }
}

struct Viewport {
    scale: [f32; 2],
    centre: [f32; 2],
}

impl Viewport {
    fn new(draw: &Draw) -> Self {
        let [x, y, width, height, ..] = draw.viewport.map(FloatBits::get);
        Self { scale: [width / 2.0, height / 2.0], centre: [x + width / 2.0, y + height / 2.0] }
    }

    /// Where a position lies on the target; none if that is behind the eye, or very far out.
    fn snapped(&self, position: [f32; 4]) -> Option<Point> {
        let inverse = 1.0 / position[3];
        let at = [0, 1].map(|axis| position[axis] * inverse * self.scale[axis] + self.centre[axis]);
        let is_near = inverse > 0.0 && at.iter().all(|it| it.abs() < 65_536.0);
        is_near.then(|| at.map(|it| (it * SUBPIXELS as f32).round_ties_even() as i64))
    }

    /// X and Y on the target times W, and W. Values are interpolated between the same places that
    /// give the coverage, so that no covered pixel lies outside them.
    fn homogeneous(&self, position: [f32; 4]) -> [f64; 3] {
        let (w, snapped) = (f64::from(position[3]), self.snapped(position));
        let [x, y] = [0, 1].map(|axis| match snapped {
            Some(point) => point[axis] as f64 / SUBPIXELS as f64 * w,
            None => {
                f64::from(position[axis]) * f64::from(self.scale[axis])
                    + w * f64::from(self.centre[axis])
            }
        });
        [x, y, w]
    }
}

/// The inverse of the matrix whose columns are the vertices. It holds on both sides of the eye, so
/// clipping changes no value.
fn shares([a, b, c]: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    let cross = |u: [f64; 3], v: [f64; 3]| {
        [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]
    };
    let rows = [cross(b, c), cross(c, a), cross(a, b)];
    match rows[0][0] * a[0] + rows[0][1] * a[1] + rows[0][2] * a[2] {
        0.0 => [[0.0, 0.0, 1.0 / a[2]], [0.0; 3], [0.0; 3]],
        determinant => rows.map(|row| row.map(|it| it / determinant)),
    }
}

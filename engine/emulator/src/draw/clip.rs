//! Clips a triangle to the view volume and to its clip distances, by Vulkan's "Primitive Clipping".

use smallvec::SmallVec;

/// A corner of what is left of a triangle.
#[derive(Clone, Copy)]
pub struct Corner {
    /// In clip coordinates.
    pub position: [f32; 4],
    /// How much of each of the triangle's vertices it has.
    shares: [f32; 3],
}

pub type Polygon = SmallVec<[Corner; 8]>;

/// `distances` has each clip distance at the three vertices.
pub fn clip(positions: [[f32; 4]; 3], distances: impl Iterator<Item = [f32; 3]>) -> Polygon {
    let corner = |at: usize| Corner {
        position: positions[at],
        shares: [0, 1, 2].map(|other| f32::from(other == at)),
    };
    let mut polygon: Polygon = (0..3).map(corner).collect();
    for plane in 0..6 {
        cut(&mut polygon, |&Corner { position: [x, y, z, w], .. }| {
            [w - x, w + x, w - y, w + y, z, w - z][plane]
        });
    }
    for [a, b, c] in distances {
        cut(&mut polygon, |&Corner { shares, .. }| a * shares[0] + b * shares[1] + c * shares[2]);
    }
    polygon
}

/// Keeps the part in which the distance is not negative. A distance that is no number leaves nothing.
fn cut(polygon: &mut Polygon, distance: impl Fn(&Corner) -> f32) {
    if polygon.iter().all(|corner| distance(corner) >= 0.0) {
        return;
    }
    let whole = std::mem::take(polygon);
    if whole.iter().any(|corner| !distance(corner).is_finite()) {
        return;
    }
    for (from, to) in whole.iter().zip(whole.iter().cycle().skip(1)) {
        let (start, end) = (distance(from), distance(to));
        polygon.extend((start >= 0.0).then_some(*from));
        if (start < 0.0) != (end < 0.0) {
            // Two triangles that share this edge walk it in opposite directions, and must cut it alike.
            let is_from_nearer = (start.abs(), start < 0.0) < (end.abs(), end < 0.0);
            polygon.push(match is_from_nearer {
                true => between(from, to, start / (start - end)),
                false => between(to, from, end / (end - start)),
            });
        }
    }
}

fn between(from: &Corner, to: &Corner, share: f32) -> Corner {
    let mix = |a: f32, b: f32| a + share * (b - a);
    Corner {
        position: std::array::from_fn(|at| mix(from.position[at], to.position[at])),
        shares: std::array::from_fn(|at| mix(from.shares[at], to.shares[at])),
    }
}

//! Which pixels of a tile a triangle covers: those whose centre lies inside it, or on its top or its
//! left edge. So two triangles that share an edge cover each pixel on it once.

use trace_format::TILE;

/// The places in a pixel, along each axis, to which a vertex is rounded. Most devices have this many.
pub const SUBPIXELS: i64 = 256;

/// X and Y on the target, in subpixels.
pub type Point = [i64; 2];

/// For each row of a tile, a bit for each pixel.
pub type Coverage = [u16; TILE as usize];

/// Positive if the corners run clockwise on the target, whose Y points down.
pub fn twice_the_area([a, b, c]: [Point; 3]) -> i64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

/// `corner` is the first pixel of the tile.
pub fn cover(mut corners: [Point; 3], corner: [u32; 2]) -> Coverage {
    const LAST: i64 = TILE as i64 - 1;
    match twice_the_area(corners) {
        0 => return Coverage::default(),
        ..0 => corners.swap(1, 2),
        _ => {}
    }
    let centre = corner.map(|pixel| i64::from(pixel) * SUBPIXELS + SUBPIXELS / 2);
    let mut rows = [u16::MAX; TILE as usize];
    for (from, to) in [(0, 1), (1, 2), (2, 0)].map(|(from, to)| (corners[from], corners[to])) {
        let (across, down) = ((from[1] - to[1]) * SUBPIXELS, (to[0] - from[0]) * SUBPIXELS);
        let is_top_or_left = across > 0 || (across == 0 && down > 0);
        // A pixel is inside where this, plus its steps across and down, is not negative.
        let first = twice_the_area([from, to, centre]) - i64::from(!is_top_or_left);
        if first + LAST * (across.max(0) + down.max(0)) < 0 {
            return Coverage::default();
        } else if first + LAST * (across.min(0) + down.min(0)) >= 0 {
            continue;
        }
        for (y, row) in (0..).zip(&mut rows) {
            let is_inside = |x: i64| first + y * down + x * across >= 0;
            *row &= (0..=LAST).fold(0, |bits, x| bits | u16::from(is_inside(x)) << x);
        }
    }
    rows
}

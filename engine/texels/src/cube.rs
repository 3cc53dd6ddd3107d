//! From a direction to a face of a cube, and from one face over its edge to the next.

use crate::word::{Arithmetic, Word};

const SIGN: u32 = 1 << 31;

/// The face that a direction points at. On a tie z wins over y, and y over x.
#[derive(Clone, Copy)]
pub struct Face<W> {
    is_y: W,
    is_z: W,
    /// The sign bit of the major axis.
    sign: W,
}

impl<W: Word> Face<W> {
    pub fn of([x, y, z]: [W; 3]) -> Self {
        let [across, up, deep] = [x, y, z].map(|value| value.and(!SIGN));
        let is_z = across.fmax(up).fle(deep);
        let is_y = is_z.select(0, across.fle(up));
        Self { is_y, is_z, sign: is_z.select(z, is_y.select(y, x)).and(SIGN) }
    }

    /// From 0 for +X to 5 for -Z.
    pub fn layer(self) -> W {
        self.is_z.shl(2).or(self.is_y.shl(1)).or(self.sign.shr(31))
    }

    /// The table "Cube map face and coordinate selection": s, t, and the way towards the face.
    pub fn project(self, [x, y, z]: [W; 3]) -> [W; 3] {
        let Self { is_y, is_z, sign } = self;
        [
            is_z.select(x.xor(sign), is_y.select(x, z.xor(sign).xor(SIGN))),
            is_y.select(z.xor(sign), y.xor(SIGN)),
            is_z.select(z, is_y.select(y, x)).xor(sign),
        ]
    }

    /// The reverse of [`Self::project`].
    fn direction(self, [s, t, towards]: [W; 3]) -> [W; 3] {
        let (Self { is_y, is_z, sign }, major) = (self, towards.xor(self.sign));
        [
            is_z.select(s.xor(sign), is_y.select(s, major)),
            is_y.select(major, t.xor(SIGN)),
            is_z.select(major, is_y.select(t.xor(sign), s.xor(sign).xor(SIGN))),
        ]
    }

    /// The face and the coordinates of a texel that may lie one past this face's edge.
    pub fn wrap(self, at: [W; 2], side: W) -> (W, [W; 2]) {
        // In units of half a texel from the centre, the face lies at `side`, and such a texel beyond it.
        let [s, t] = at.map(|index| index.shl(1).add(1).sub(side).to_float());
        let direction = self.direction([s, t, side.to_float()]);
        let face = Self::of(direction);
        let [s, t, _] = face.project(direction);
        (face.layer(), [s, t].map(|it| it.to_int().add(side).sar(1).smax(0).smin(side.sub(1))))
    }
}

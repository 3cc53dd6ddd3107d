//! Texels in expressions: `picture[3,4]`, `picture[id.xy].r` and `chain.mips[1][0,0]`.

use trace_format::{Lane, Scalar, TexelPosition};

use super::eval::Value;
use super::{ExpressionScope, Referent, arithmetic};
use crate::event::MAX_ROWS;
use crate::images::Picture;
use crate::{Cell, Error, ExpressionError, Row};

/// An image, or a part of it that an expression has picked.
pub(super) struct Texels {
    picture: Picture,
    picked: Picked,
    /// For each lane; where there is none, the reason.
    texels: Vec<Result<TexelPosition, Cell>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Picked {
    Image,
    /// `.mips`, before its index.
    Mips,
    Mip,
    Texel,
    Channel(usize),
}

impl Texels {
    pub fn picture(&self) -> Picture {
        self.picture
    }

    fn channels(&self) -> std::ops::Range<usize> {
        match self.picked {
            Picked::Channel(channel) => channel..channel + 1,
            _ => 0..self.picture.layout.channel_count(),
        }
    }

    /// What `origin` follows in a lane; none unless it is a texel that the image has.
    pub fn referent(&self, lane: Lane) -> Option<Referent> {
        matches!(self.picked, Picked::Texel | Picked::Channel(_)).then_some(())?;
        let texel = self.texels.get(lane.index())?.ok()?;
        let spots = self.channels().map(|channel| self.picture.spot(texel, channel));
        spots.collect::<Option<_>>().map(Referent::Memory)
    }
}

impl ExpressionScope<'_> {
    pub(super) fn image(self, picture: Picture) -> Value {
        let first = |cell: Cell| cell.bits().map(|_| TexelPosition::default()).ok_or(cell);
        let texels = self.by_lane(|_| Cell::Bits(0)).into_iter().map(first).collect();
        Value::Image(Box::new(Texels { picture, picked: Picked::Image, texels }))
    }

    pub(super) fn image_member(self, mut own: Box<Texels>, name: &str) -> Result<Value, Error> {
        let channel = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|it| *it == name);
        own.picked = match (own.picked, channel) {
            (Picked::Image, _) if name == "mips" => Picked::Mips,
            (Picked::Texel, Some(at)) if own.channels().contains(&(at % 4)) => {
                Picked::Channel(at % 4)
            }
            (Picked::Texel | Picked::Channel(_), _) => {
                return self.member(Value::Rows(self.load_image(&own)), name);
            }
            _ => {
                return Err(ExpressionError::NoMembers {
                    ty: own.picture.type_name(),
                    name: name.to_owned(),
                }
                .into());
            }
        };
        Ok(Value::Image(own))
    }

    pub(super) fn image_index(self, mut own: Box<Texels>, index: &[Row]) -> Result<Value, Error> {
        let (view, axes) = (own.picture.image, own.picture.image.kind.axes());
        let has_layers = view.kind.has_layers();
        let wanted = match own.picked {
            Picked::Texel | Picked::Channel(_) => {
                return self.index(Value::Rows(self.load_image(&own)), index);
            }
            Picked::Mips => 1,
            Picked::Image | Picked::Mip => {
                axes + usize::from(has_layers) + usize::from(view.image.samples > 1)
            }
        };
        if index.len() != wanted || index.iter().any(|row| row.scalar.is_float()) {
            return Err(ExpressionError::BadTexel { ty: own.picture.type_name(), wanted }.into());
        }
        let index: Vec<_> =
            index.iter().map(|row| arithmetic::convert(row, Scalar::Int(64))).collect();
        let (is_mip, picture, mut outside) = (own.picked == Picked::Mips, own.picture, None);
        for (lane, texel) in (0..).map(Lane).zip(&mut own.texels) {
            *texel = texel.and_then(|mut texel| {
                let word = |row: &Row| {
                    row.cell(lane)
                        .bits()
                        .map(|it| (it as i64).clamp(i32::MIN.into(), i32::MAX.into()) as u32)
                        .ok_or(row.cell(lane))
                };
                let words = index.iter().map(word).collect::<Result<Vec<_>, _>>()?;
                if is_mip {
                    texel.mip = words[0];
                } else {
                    texel.at[..axes].copy_from_slice(&words[..axes]);
                    texel.layer = if has_layers { words[axes] } else { 0 };
                    texel.sample = if view.image.samples > 1 { words[wanted - 1] } else { 0 };
                }
                if picture.offset(texel).is_none() {
                    outside = Some(texel);
                    return Err(Cell::Undefined);
                }
                Ok(texel)
            });
        }
        match outside.filter(|_| own.texels.iter().all(Result::is_err)) {
            Some(texel) => {
                let (texel, ty) = (view.subscript(texel), picture.type_name());
                Err(ExpressionError::NoTexel { texel, ty, mips: view.mips }.into())
            }
            None => {
                own.picked = if is_mip { Picked::Mip } else { Picked::Texel };
                Ok(Value::Image(own))
            }
        }
    }

    /// The channels of each lane's texel, or else the first texels of the image or the mip.
    pub(super) fn load_image(self, own: &Texels) -> Vec<Row> {
        let (picture, scalar) = (own.picture, own.picture.layout.scalar());
        if let Picked::Image | Picked::Mips | Picked::Mip = own.picked {
            let mip = own.texels.iter().flatten().next().map_or(0, |texel| texel.mip);
            let first = picture.first_of(mip);
            let end =
                if own.picked == Picked::Mip { picture.first_of(mip + 1) } else { picture.len() };
            let cells = self.recording.texel_cells(
                self.step,
                ("", picture),
                first..end.min(first + MAX_ROWS),
            );
            return cells
                .into_iter()
                .map(|it| Row::new(it.name, scalar, self.by_lane(|_| it.now)))
                .collect();
        }
        let texels: Vec<_> = own.texels.iter().map(|texel| texel.unwrap_or_default()).collect();
        let read = self.recording.read_texels(self.step, picture, &texels);
        let row = |channel: usize| {
            let path =
                if own.picked == Picked::Texel { picture.layout.channel_name(channel) } else { "" };
            let cell = |lane: Lane| {
                own.texels[lane.index()].map_or_else(|it| it, |_| read[lane.index()].0[channel])
            };
            Row::new(path.to_owned(), scalar, self.by_lane(cell))
        };
        own.channels().map(row).collect()
    }
}

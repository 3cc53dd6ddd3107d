//! The shapes that many answers share: numbers, values by lane, and places.

use serde::Serialize;
use serde_json::{Map, Value, json};
use trace_format::{Lane, Location, Number, Scalar};

use crate::{Cell, Row, Step};

/// A float keeps the digits of its own width. NaN and the infinities are strings.
pub fn number(number: Number) -> Value {
    match number {
        Number::Bool(value) => value.into(),
        Number::Int(value) => value.into(),
        Number::Uint(value) => value.into(),
        Number::Float(_) | Number::Double(_) => {
            let text = number.to_string();
            let finite = text.parse().ok().and_then(serde_json::Number::from_f64);
            finite.map_or(Value::String(text), Value::Number)
        }
    }
}

pub fn cell(cell: Cell, scalar: Scalar) -> Value {
    cell.bits().map_or(Value::Null, |bits| number(scalar.number(bits)))
}

/// One entry a lane: a number, a list of the flattened scalars, or nothing.
pub fn by_lane(rows: &[Row], lanes: u32) -> Value {
    (0..lanes).map(|lane| in_lane(rows, Lane(lane as u8))).collect()
}

pub fn in_lane(rows: &[Row], lane: Lane) -> Value {
    match rows {
        [row] => cell(row.cell(lane), row.scalar),
        _ if rows.iter().all(|row| row.cell(lane).bits().is_none()) => Value::Null,
        _ => rows.iter().map(|row| cell(row.cell(lane), row.scalar)).collect(),
    }
}

pub fn line(at: Option<Location>) -> Option<u32> {
    at.map(|at| at.line)
}

/// The keys of an object; nothing else has any.
pub fn keys(object: Value) -> Map<String, Value> {
    if let Value::Object(keys) = object { keys } else { Map::new() }
}

/// One object with the keys of several, in their order.
pub fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    Value::Object(objects.into_iter().flat_map(keys).collect())
}

/// A file of events is told from other text by its first key.
#[derive(Serialize)]
struct PlaceKeys<'a> {
    group: [u32; 3],
    wave: u32,
    step: usize,
    kind: &'static str,
    file: Option<&'a str>,
    line: Option<u32>,
    mask: String,
    dispatch: u32,
}

impl Step<'_> {
    /// Where it is.
    pub(crate) fn place_json(self) -> Value {
        let at = self.location();
        json!(PlaceKeys {
            group: self.wave.group().group.coordinates(),
            wave: self.wave.number,
            step: self.index,
            kind: self.kind_name(),
            file: at.map(|at| self.maps().files[at.file].name.as_str()),
            line: line(at),
            mask: self.mask().to_string(),
            dispatch: self.wave.recording.number,
        })
    }
}

impl Step<'_> {
    /// A lane's pixel, and whether it is a helper; nothing outside a fragment shader.
    pub(crate) fn pixel_json(self, lane: Lane) -> Value {
        self.wave.fragment(lane).map_or(json!({}), |own| {
            json!({"pixel": [own.x, own.y], "triangle": own.triangle, "helper": self.helpers().contains(lane)})
        })
    }
}

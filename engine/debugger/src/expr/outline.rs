//! The type of an expression and its parts, by which a large value unfolds without being read.

use trace_format::{Shape, Type};

use super::eval::{Home, Value, room};
use super::{Expression, ExpressionScope};
use crate::Error;

pub struct Outline {
    /// Empty where the value is computed.
    pub type_name: String,
    pub parts: Parts,
}

pub enum Parts {
    /// Its rows are all that there is to it, as for a scalar, a vector or an image.
    Rows,
    Members(Vec<String>),
    Elements(u64),
}

impl ExpressionScope<'_> {
    pub fn outline(self, expression: &Expression) -> Result<Outline, Error> {
        let types = &self.recording.maps().types;
        let (type_name, parts) = match self.value(&expression.tree)? {
            Value::Stored(home, ty, offsets) => (
                types.name(ty),
                match (&types[ty], home) {
                    (Type::Struct { members, .. }, _) => {
                        Parts::Members(members.iter().map(|it| it.name.clone()).collect())
                    }
                    (Type::Sequence { shape: Shape::Vector, .. }, _) => Parts::Rows,
                    (Type::Sequence { len: Some(len), .. }, _) => Parts::Elements((*len).into()),
                    (Type::Sequence { stride, .. }, Home::Memory(view)) => {
                        Parts::Elements(room(view, &offsets) / u64::from(*stride).max(1))
                    }
                    _ => Parts::Rows,
                },
            ),
            Value::Descriptors(id) => {
                (String::new(), Parts::Elements(self.recording.memory.views(id).len() as u64))
            }
            Value::Image(texels) => (texels.picture().type_name(), Parts::Rows),
            Value::Rows(_) | Value::Apart(_) => (String::new(), Parts::Rows),
        };
        Ok(Outline { type_name, parts })
    }
}

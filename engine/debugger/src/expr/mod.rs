//! Expressions, as `print`, `watch`, `origin` and conditions take them: C's operators over the
//! shader's variables and memory, evaluated for every lane at once.

mod arithmetic;
mod eval;
mod functions;
mod images;
mod names;
mod outline;
mod parse;
mod pointers;
mod shortcuts;
mod sieve;
mod stillness;
mod words;

pub use eval::{ExpressionScope, Referent};
pub use outline::{Outline, Parts};
pub(crate) use shortcuts::Shortcuts;

use crate::Error;

/// A parsed expression, with the text that it was typed as.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    pub text: String,
    tree: Expr,
}

#[derive(Clone, Debug, PartialEq)]
enum Expr {
    Integer(trace_format::Scalar, u64),
    /// It takes the width of the float that it is combined with, as in a shader.
    Real(f64),
    Name(String),
    Member(Box<Self>, String),
    Index(Box<Self>, Box<Self>),
    Slice(Box<Self>, Box<[Self; 2]>),
    Unary(char, Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
    Select(Box<[Self; 3]>),
    Call(String, Vec<Self>),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self { text: text.trim().to_owned(), tree: parse::parse(text)? })
    }

    /// Its text without a slice at its end, so that the paths of its rows can follow.
    pub fn stem(&self) -> &str {
        let mut depth = 0;
        let opens = |c: char| {
            depth += i32::from(c == ']') - i32::from(c == '[');
            depth == 0
        };
        let is_slice = matches!(self.tree, Expr::Slice(..)) && self.text.ends_with(']');
        &self.text[..self.text.rfind(opens).filter(|_| is_slice).unwrap_or(self.text.len())]
    }

    /// The variables, memories and constants that it names.
    pub(crate) fn names(&self) -> Vec<&str> {
        self.tree
            .nodes()
            .filter_map(|it| if let Expr::Name(name) = it { Some(&**name) } else { None })
            .collect()
    }
}

impl Expr {
    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Integer(..) | Self::Real(_) | Self::Name(_) => Vec::new(),
            Self::Member(inner, _) | Self::Unary(_, inner) => vec![inner],
            Self::Index(a, b) | Self::Binary(_, a, b) => vec![a, b],
            Self::Slice(inner, ends) => vec![inner, &ends[0], &ends[1]],
            Self::Select(parts) => parts.iter().collect(),
            Self::Call(_, arguments) => arguments.iter().collect(),
        }
    }

    /// Itself, and all that it is made of.
    fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
    }
}

//! Expressions, as `print`, `watch`, `origin` and conditions take them: C's operators over the
//! shader's variables and memory, evaluated for every lane at once.

mod arithmetic;
mod eval;
mod parse;

pub use eval::{Scope, Target};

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
    Unary(char, Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
    Select(Box<[Self; 3]>),
    Call(String, Vec<Self>),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self { text: text.trim().to_owned(), tree: parse::parse(text)? })
    }

    /// The variables, memories and constants that it names.
    pub(crate) fn names(&self) -> Vec<&str> {
        let (mut names, mut pending) = (Vec::new(), vec![&self.tree]);
        while let Some(expr) = pending.pop() {
            match expr {
                Expr::Integer(..) | Expr::Real(_) => {}
                Expr::Name(name) => names.push(name.as_str()),
                Expr::Member(inner, _) | Expr::Unary(_, inner) => pending.push(inner),
                Expr::Index(a, b) | Expr::Binary(_, a, b) => pending.extend([&**a, &**b]),
                Expr::Select(parts) => pending.extend(parts.iter()),
                Expr::Call(_, arguments) => pending.extend(arguments),
            }
        }
        names
    }
}

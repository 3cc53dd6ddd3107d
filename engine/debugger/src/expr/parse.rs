//! Text becomes an expression tree, by precedence climbing. Its size and depth are bounded.

use trace_format::Scalar;

use super::Expr;
use crate::{Error, ExpressionError};

const MAX_NODES: usize = 200;

/// By rising precedence.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub fn parse(text: &str) -> Result<Expr, Error> {
    let mut parser = Parser { text: text.trim(), rest: text.trim(), nodes: 0 };
    let expr = parser.expression()?;
    match parser.rest.chars().next() {
        None => Ok(expr),
        Some('=') => Err(ExpressionError::Assignment.into()),
        Some(_) => Err(parser.expected("an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What is left, without leading space.
    rest: &'a str,
    nodes: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let read = self.text[..self.text.len() - self.rest.len()].trim();
        let found: String = self.rest.chars().take(20).collect();
        ExpressionError::Expected { what: what.to_owned(), read: read.to_owned(), found }.into()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        self.take(end.unwrap_or(self.rest.len()))
    }

    fn count_node(&mut self) -> Result<(), Error> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(ExpressionError::TooLong(MAX_NODES).into());
        }
        Ok(())
    }

    fn expression(&mut self) -> Result<Expr, Error> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let chosen = self.expression()?;
        self.expect(":")?;
        Ok(Expr::Select(Box::new([condition, chosen, self.expression()?])))
    }

    fn binary(&mut self, lowest: usize) -> Result<Expr, Error> {
        let mut left = self.unary()?;
        loop {
            let all = OPERATORS
                .iter()
                .enumerate()
                .flat_map(|(level, ops)| ops.iter().map(move |op| (level, *op)));
            let next =
                all.filter(|(_, op)| self.rest.starts_with(op)).max_by_key(|(_, op)| op.len());
            let Some((level, op)) = next.filter(|(level, _)| *level >= lowest) else {
                return Ok(left);
            };
            self.eat(op);
            left = Expr::Binary(op, Box::new(left), Box::new(self.binary(level + 1)?));
        }
    }

    fn unary(&mut self) -> Result<Expr, Error> {
        self.count_node()?;
        if let Some(op) = self.rest.chars().next().filter(|c| "-+!~*".contains(*c)) {
            self.take(1);
            return Ok(match (op, self.unary()?) {
                ('-', Expr::Real(value)) => Expr::Real(-value),
                (op, operand) => Expr::Unary(op, Box::new(operand)),
            });
        }
        let primary = if self.eat("(") { self.parenthesized()? } else { self.primary()? };
        self.postfix(primary)
    }

    fn postfix(&mut self, mut expr: Expr) -> Result<Expr, Error> {
        loop {
            if self.eat("[") {
                let mut parts = vec![self.expression()?];
                if self.eat("..") || self.eat(":") {
                    let ends = [parts.remove(0), self.expression()?];
                    expr = Expr::Slice(Box::new(expr), Box::new(ends));
                    self.expect("]")?;
                    continue;
                }
                while self.eat(",") {
                    parts.push(self.expression()?);
                }
                let index = if parts.len() == 1 {
                    parts.remove(0)
                } else {
                    Expr::Call(String::new(), parts)
                };
                expr = Expr::Index(Box::new(expr), Box::new(index));
                self.expect("]")?;
            } else if (!self.rest.starts_with("..") && self.eat(".")) || self.eat("->") {
                self.count_node()?;
                match self.word() {
                    "" => return Err(self.expected("a member's name")),
                    name => expr = Expr::Member(Box::new(expr), name.to_owned()),
                }
            } else {
                return Ok(expr);
            }
        }
    }

    /// A cast, or an expression in parentheses.
    fn parenthesized(&mut self) -> Result<Expr, Error> {
        let inner = self.expression()?;
        self.expect(")")?;
        match inner {
            Expr::Name(name) if super::arithmetic::scalar_named(&name).is_some() => {
                Ok(Expr::Call(name, vec![self.unary()?]))
            }
            inner => Ok(inner),
        }
    }

    fn primary(&mut self) -> Result<Expr, Error> {
        if self
            .rest
            .strip_prefix('.')
            .unwrap_or(self.rest)
            .starts_with(|c: char| c.is_ascii_digit())
        {
            return self.number();
        }
        // A module without names calls its variables by their ids.
        let sigil = if self.rest.starts_with('%') { self.take(1) } else { "" };
        let name = match self.word() {
            "" => return Err(self.expected("a value")),
            "true" => return Ok(Expr::Integer(Scalar::Bool, 1)),
            "false" => return Ok(Expr::Integer(Scalar::Bool, 0)),
            name => format!("{sigil}{name}"),
        };
        if !self.eat("(") {
            return Ok(Expr::Name(name));
        }
        let mut arguments = vec![self.expression()?];
        while self.eat(",") {
            arguments.push(self.expression()?);
        }
        self.expect(")")?;
        Ok(Expr::Call(name, arguments))
    }

    fn number(&mut self) -> Result<Expr, Error> {
        let hex = self.rest.starts_with("0x") || self.rest.starts_with("0X");
        let mut before = ' ';
        let end = self.rest.find(|c: char| {
            let exponent = !hex && matches!(before, 'e' | 'E') && matches!(c, '+' | '-');
            before = c;
            !(c.is_ascii_alphanumeric() || c == '.' || exponent)
        });
        let end = end.unwrap_or(self.rest.len());
        let word = self.take(self.rest[..end].find("..").unwrap_or(end));
        let lower = word.to_ascii_lowercase();
        let digits = lower.trim_end_matches(['u', 'l']);
        let integer = match (digits.strip_prefix("0x"), digits.strip_prefix("0b")) {
            (Some(digits), _) => u64::from_str_radix(digits, 16),
            (_, Some(digits)) => u64::from_str_radix(digits, 2),
            _ => digits.parse(),
        };
        if let Ok(value) = integer {
            let suffix = &lower[digits.len()..];
            let width = if suffix.contains('l') || value > u32::MAX.into() { 64 } else { 32 };
            let scalar = match (suffix.contains('u'), value >> (width - 1)) {
                (false, 0) => Scalar::Int(width),
                (false, _) if !hex && width == 32 => Scalar::Int(64),
                _ => Scalar::Uint(width),
            };
            return Ok(Expr::Integer(scalar, value));
        }
        let real = lower.trim_end_matches(['f', 'h', 'l']).parse().ok();
        let real = real.filter(|_| !digits.bytes().all(|byte| byte.is_ascii_digit()));
        real.map(Expr::Real).ok_or_else(|| ExpressionError::NotANumber(word.to_string()).into())
    }
}

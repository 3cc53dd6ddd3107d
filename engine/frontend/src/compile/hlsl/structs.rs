//! The structs and constant buffers of preprocessed HLSL, as far as their tokens tell.

use crate::scan::{closing, is_identifier};

pub struct Struct<'t> {
    pub name: &'t str,
    /// Its base, and what stands between its braces, without the bodies of methods.
    tokens: Vec<&'t str>,
    pub is_buffer: bool,
}

/// Every struct and constant buffer, and each typedef of a struct as a struct that holds it.
pub fn all<'t>(tokens: &[&'t str]) -> Vec<Struct<'t>> {
    let mut found = Vec::<Struct<'t>>::new();
    for (at, &keyword) in tokens.iter().enumerate() {
        match (keyword, &tokens[at + 1..]) {
            ("struct" | "class" | "cbuffer" | "tbuffer", [name, rest @ ..])
                if is_identifier(name) =>
            {
                let open = rest.iter().position(|token| matches!(*token, "{" | ";"));
                if let Some(open) = open.filter(|&open| rest[open] == "{") {
                    let body = &rest[open + 1..open + closing(&rest[open..])];
                    let tokens = [&rest[..open], &[";"], &without_blocks(body)].concat();
                    found.push(Struct { name, tokens, is_buffer: keyword.ends_with("buffer") });
                }
            }
            ("typedef", [old, name, ";", ..]) | ("using", [name, "=", old, ";", ..])
                if found.iter().any(|known| known.name == *old) =>
            {
                found.push(Struct { name, tokens: vec![old], is_buffer: false });
            }
            _ => {}
        }
    }
    found
}

fn without_blocks<'t>(mut tokens: &[&'t str]) -> Vec<&'t str> {
    let mut kept = Vec::new();
    while let Some(&first) = tokens.first() {
        let (token, len) = if first == "{" { (";", closing(tokens) + 1) } else { (first, 1) };
        kept.push(token);
        tokens = tokens.get(len..).unwrap_or_default();
    }
    kept
}

impl Struct<'_> {
    /// Whether the source gives the offset of this member.
    pub fn places(&self, member: &str) -> bool {
        self.tokens.split(|&token| token == ";").any(|declaration| {
            declaration.contains(&member)
                && (declaration.contains(&"packoffset")
                    || declaration.windows(2).any(|pair| pair == ["offset", "("]))
        })
    }

    /// Whether `fits` holds for a token of it, or of a struct inside it.
    pub fn holds(&self, all: &[Self], fits: &dyn Fn(&str) -> bool) -> bool {
        let mut seen = vec![self];
        let mut next = 0;
        while let Some(&inner) = seen.get(next) {
            if inner.tokens.iter().any(|token| fits(token)) {
                return true;
            }
            for part in all.iter().filter(|part| inner.tokens.contains(&part.name)) {
                if seen.iter().all(|known| known.name != part.name) {
                    seen.push(part);
                }
            }
            next += 1;
        }
        false
    }
}

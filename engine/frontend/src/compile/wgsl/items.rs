//! The declarations at the top of WGSL code, and the names that each uses. Code that is no WGSL gives
//! some answer too, and naga then says what is wrong with it.

use std::collections::HashSet;
use std::ops::Range;

use crate::scan::pattern;

#[derive(Default)]
pub struct Item {
    pub range: Range<usize>,
    pub name: Option<Range<usize>>,
    /// Whether it is `enable`, `requires` or `diagnostic`.
    pub is_directive: bool,
    /// The names in it that are neither members nor locals.
    pub uses: Vec<Use>,
    pub locals: HashSet<String>,
}

#[derive(Clone)]
pub struct Use {
    pub range: Range<usize>,
    /// `a::b` has two parts.
    pub path: Vec<String>,
}

type Token<'a> = regex::Match<'a>;

const NAMING: [&str; 7] = ["fn", "struct", "var", "let", "const", "override", "alias"];
/// The attributes whose arguments are words of the language.
const SPELLED: [&str; 3] = ["builtin", "interpolate", "diagnostic"];

pub fn items(code: &str) -> Vec<Item> {
    // A number takes its suffix along, and a path is one token.
    let token = pattern!(
        r#"[0-9][0-9A-Za-z_.]*|(?:"[^"\n]*"|[A-Za-z_[^\x00-\x7f]][0-9A-Za-z_[^\x00-\x7f]]*)(?:::[0-9A-Za-z_[^\x00-\x7f]]+)*|[!-~]"#
    );
    let tokens: Vec<Token> = token.find_iter(code).collect();
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth += i32::from(token.as_str() == "{") - i32::from(token.as_str() == "}");
        if (depth <= 0 && matches!(token.as_str(), ";" | "}")) || index + 1 == tokens.len() {
            all.push(item(&tokens[start..=index]));
            (start, depth) = (index + 1, 0);
        }
    }
    all
}

/// The locals of the blocks around a token.
#[derive(Default)]
struct Scopes<'a> {
    /// Each with whether it is a `for`, which ends with its body.
    open: Vec<(HashSet<&'a str>, bool)>,
    /// A local is visible only after its own statement, and a parameter only in the body.
    pending: Vec<&'a str>,
}

impl Scopes<'_> {
    fn pass(&mut self, token: &str) {
        match token {
            "for" | "{" => self.open.push((HashSet::new(), token == "for")),
            "}" => {
                self.open.pop();
                self.open.pop_if(|(_, is_loop)| *is_loop);
            }
            _ => {}
        }
        if let (";" | "{", Some((names, _))) = (token, self.open.last_mut()) {
            names.extend(self.pending.drain(..));
        }
    }

    fn has(&self, name: &str) -> bool {
        self.open.iter().any(|(names, _)| names.contains(name))
    }
}

fn item(tokens: &[Token]) -> Item {
    let text = |index: usize| tokens.get(index).map_or("", Token::as_str);
    let mut item = Item {
        range: tokens[0].start()..tokens[tokens.len() - 1].end(),
        is_directive: ["enable", "requires", "diagnostic"].contains(&text(0)),
        ..Item::default()
    };
    let (mut scopes, mut kind, mut is_naming, mut index) = (Scopes::default(), "", false, 0);
    let after = |from: usize, end: &str| (from..tokens.len()).find(|at| text(*at) == end);
    while let Some(token) = tokens.get(index).filter(|_| !item.is_directive) {
        let (word, before, next) = (token.as_str(), text(index.wrapping_sub(1)), text(index + 1));
        scopes.pass(word);
        let is_name = !word.starts_with(|c: char| c.is_ascii_digit() || c.is_ascii_punctuation())
            || word.starts_with('_')
            || (word.starts_with('"') && word.contains("\"::"));
        if NAMING.contains(&word) {
            is_naming = true;
            kind = if kind.is_empty() { word } else { kind };
            if next == "<" {
                index = after(index, ">").unwrap_or(tokens.len());
            }
        } else if before == "@" && SPELLED.contains(&word) {
            index = after(index, ")").unwrap_or(tokens.len());
        } else if !is_name || before == "." || before == "@" || (kind == "struct" && next == ":") {
        } else if is_naming && item.name.is_none() {
            (item.name, is_naming) = (Some(token.range()), false);
        } else if is_naming || (kind == "fn" && scopes.open.is_empty() && next == ":") {
            is_naming = false;
            scopes.pending.push(word);
            item.locals.insert(word.to_owned());
        } else if !scopes.has(word) {
            let path = word.split("::").map(str::to_owned).collect();
            item.uses.push(Use { range: token.range(), path });
        }
        index += 1;
    }
    item
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locals_members_and_attributes_are_no_uses() {
        let code = "struct S { a: T, @size(N) b: u32 } fn f(@builtin(position) p: P) {
            let x = x + p.y; for (var i = 0; i < x; i++) { m::g(i); } switch i { case K: {} } }";
        let uses = |item: &Item| item.uses.iter().map(|it| it.path.join("::")).collect::<Vec<_>>();
        let all = items(code);
        assert_eq!(uses(&all[0]), ["T", "N", "u32"]);
        assert_eq!(uses(&all[1]), ["P", "x", "for", "m::g", "switch", "i", "case", "K"]);
    }
}

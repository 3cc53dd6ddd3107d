//! The HLSL that slangc would silently give other results than dxc, and that no patch can mend.

use std::fs;
use std::path::Path;

use super::structs::{self, Struct};
use super::{PACK_MATRIX, flags};
use crate::compile::cache::Product;
use crate::compile::stage::Stage;
use crate::compile::{Compiler, Unit, slangc};
use crate::error::Result;
use crate::scan::{self, closing, is_identifier, pattern};

/// Stands before a file and a line, in the text that tells where a token is.
const MARK: &str = "__wavedbg_at";

/// Fails if the preprocessed text has such a construct.
pub fn refuse_by_text(unit: &Unit, compiler: &Compiler) -> Result<()> {
    match first_difference(unit, &scan::tokens(&unit.preprocessed)) {
        Some((_, what)) => Err(unit.needs_dxc(locate(unit, compiler), what)),
        None => Ok(()),
    }
}

/// slangc's preprocessed text has no lines, so it is made again with each line marked.
fn locate(unit: &Unit, compiler: &Compiler) -> Option<(String, u32)> {
    let stage = Stage::new().ok()?;
    let product = slangc::preprocess(unit, compiler, &stage, with_marks).ok()?;
    let text = String::from_utf8_lossy(&product.output);
    let (marked, mut tokens, mut places) = (scan::tokens(&text), Vec::new(), Vec::new());
    let (mut rest, mut place) = (&marked[..], None);
    loop {
        rest = match rest {
            [MARK, file, line, rest @ ..] => {
                place = Some((file.trim_matches('"'), line.parse().ok()?));
                rest
            }
            [token, rest @ ..] => {
                tokens.push(*token);
                places.push(place);
                rest
            }
            [] => break,
        };
    }
    let (file, line) = places[first_difference(unit, &tokens)?.0]?;
    Some((unit.name_of(file, &stage.root()), line))
}

fn with_marks(text: &str) -> String {
    let (mut marked, mut is_continued) = (String::new(), false);
    for line in scan::without_comments(text).lines() {
        if !is_continued && !line.trim_start().starts_with('#') {
            marked += &format!("{MARK} __FILE__ __LINE__ ");
        }
        marked.extend([line, "\n"]);
        is_continued = line.ends_with('\\');
    }
    marked
}

/// The position of a token, and the construct that starts there.
fn first_difference(unit: &Unit, tokens: &[&str]) -> Option<(usize, String)> {
    let structs = structs::all(tokens);
    let (version, by_rows) = (flags::version(unit), flags::packs_by_rows(unit, tokens));
    let holds = |name: &str, fits: &dyn Fn(&str) -> bool| {
        fits(name) || structs.iter().any(|it| it.name == name && it.holds(&structs, fits))
    };
    let is_struct = |name: &str| structs.iter().any(|it| it.name == name && !it.is_buffer);
    let mut in_force = flags::asks_for_rows(unit);
    // With this flag dxc keeps a matrix in a byte-address buffer row by row. So does slangc, if it holds
    // integers. In a struct the two align it differently.
    let is_legacy = unit.flags.iter().any(|flag| flag == "-fspv-use-legacy-buffer-matrix-order");
    let is_raw_alike = |name: &str| is_legacy && pattern!("^u?int[2-4]x[2-4]$").is_match(name);
    let mut depth = 0;
    (0..tokens.len()).find_map(|at| {
        depth +=
            i32::from(matches!(tokens[at], "{" | "(")) - i32::from(matches!(tokens[at], "}" | ")"));
        let before = if at == 0 { ";" } else { tokens[at - 1] };
        let what = match &tokens[at..] {
            [PACK_MATRIX, order, ..] => {
                in_force = *order == "row_major";
                return None;
            }
            [ty, ..] if in_force != by_rows && is_matrix(ty) && !before.ends_with("_major") => {
                "a matrix before a `#pragma pack_matrix` that changes the order".to_owned()
            }
            [operator @ ("?" | "&&" | "||"), ..] if version < 2021 => {
                format!("`{operator}` in HLSL {version}, which evaluates every operand")
            }
            ["for", "(", rest @ ..] if version < 2021 && outlives_loop(&tokens[..at], rest) => {
                format!("a loop's variable in HLSL {version}, which outlives the loop")
            }
            ["(", name, ")", value @ ..]
                if is_struct(name) && starts_cast(before) && !is_zero(value) =>
            {
                format!("a cast of anything but 0 to the struct `{name}`")
            }
            ["sizeof", "(", name, ..] if has_other_size(name, &structs) => {
                "`sizeof` of a `bool`, or of a struct whose members differ in size".to_owned()
            }
            ["Load" | "Store", "<", name, ..]
                if (holds(name, &is_matrix) && !is_raw_alike(name)) || holds(name, &is_bools) =>
            {
                "a matrix or a vector of `bool` in a byte-address buffer".to_owned()
            }
            [name, _, "[", ..] if depth == 0 && is_struct(name) && holds(name, &is_resource) => {
                format!("an array of `{name}`, which holds resources")
            }
            [base, "<<", count, ..] if is_narrow_literal(base) && is_wide_count(count) => {
                format!("a literal that is shifted by {count}; give it the suffix `ull`")
            }
            [":", "register", "(", slot, ..] if pattern!("^[cC][0-9]+$").is_match(slot) => {
                format!("a global in `register({slot})`")
            }
            ["=", ..] => {
                let name = stepped_on_both_sides(&tokens[..at], &tokens[at + 1..])?;
                format!("an assignment that steps `{name}` on one side and reads it on the other")
            }
            _ => return None,
        };
        Some((at, what))
    })
}

fn is_matrix(word: &str) -> bool {
    word == "matrix"
        || pattern!("^(?:min1[026])?(?:bool|u?int|half|float|double)(?:[0-9]+_t)?[1-4]x[1-4]$")
            .is_match(word)
}

fn is_bools(word: &str) -> bool {
    flags::shape(word, "bool").is_some_and(|shape| !shape.is_empty())
}

fn is_resource(word: &str) -> bool {
    pattern!("^(?:RW|Append|Consume)?(?:Structured|ByteAddress|Constant)?Buffer$").is_match(word)
}

/// Whether a parenthesis after this token starts an expression, and not a list of parameters.
fn starts_cast(before: &str) -> bool {
    before == "return" || !is_identifier(before)
}

fn is_zero(tokens: &[&str]) -> bool {
    match tokens {
        ["(", ..] => closing(tokens) == 2 && is_zero(&tokens[1..]),
        [literal, ..] => pattern!(r"^0\.?0*[uUfF]?$").is_match(literal),
        [] => true,
    }
}

/// slangc gives a `bool` one byte, and a struct no padding at its end.
fn has_other_size(name: &str, structs: &[Struct<'_>]) -> bool {
    let is_bool = |word: &str| flags::shape(word, "bool").is_some();
    let is_odd = |word: &str| {
        is_bool(word) || pattern!("^(?:double|(?:u?int|float)(?:16|64)_t)[1-4x]*$").is_match(word)
    };
    let is_number = pattern!("^(?:u?int|half|float|double)(?:[0-9]+_t)?[1-4x]*$").is_match(name);
    // A name that is no type is a variable, which may be of any struct.
    let is_named = structs.iter().any(|it| it.name == name);
    let mut meant = structs.iter().filter(|it| !it.is_buffer && (it.name == name || !is_named));
    is_bool(name) || (!is_number && meant.any(|it| it.holds(structs, &is_odd)))
}

fn is_narrow_literal(token: &str) -> bool {
    pattern!("^(?:[0-9]+|0[xX][0-9a-fA-F]+)[uU]?[lL]?$").is_match(token)
}

fn is_wide_count(token: &str) -> bool {
    token.trim_end_matches(['u', 'U']).parse::<u32>().is_ok_and(|count| count >= 32)
}

/// Whether the variable that a `for` declares was declared before, other than by another `for`.
fn outlives_loop(before: &[&str], header: &[&str]) -> bool {
    let [ty, name, "=", ..] = header else { return false };
    let declares =
        |it: &[&str]| it[0] != "for" && is_identifier(it[2]) && it[2] != "return" && it[3] == *name;
    is_identifier(ty) && before.windows(4).any(declares)
}

/// dxc evaluates the right side of an assignment first, and slangc the left.
fn stepped_on_both_sides<'t>(before: &[&'t str], after: &[&'t str]) -> Option<&'t str> {
    let ends = |token: &&str| matches!(*token, ";" | "{" | "}" | "=");
    let left = before.rsplit(ends).next()?;
    // Only an index is evaluated on the left, and a header such as `for (...)` is no part of it.
    let left = &left[left.iter().position(|&token| token == "[")?..];
    let right = after.split(ends).next()?;
    let steps = |token: &str| token == "++" || token == "--";
    let stepped = |side: &[&'t str], other: &[&str]| {
        let mut names = side.windows(2).filter_map(|pair| match *pair {
            [name, step] | [step, name] if steps(step) && is_identifier(name) => Some(name),
            _ => None,
        });
        names.find(|name| other.contains(name))
    };
    stepped(left, right).or_else(|| stepped(right, left))
}

/// Fails if slangc warned that it converts the right side of a compound assignment to an integer. dxc
/// computes in floats, and converts the result.
pub fn refuse_by_warnings(unit: &Unit, product: &Product) -> Result<()> {
    let warning = pattern!(
        r"--> ([^\n]*):([0-9]+):([0-9]+)\n(?:[^\n]*\|[^\n]*\n)*?[^\n]*implicit conversion from '(?:vector<)?(?:half|float|double)[^']*' to '(?:vector<)?u?int"
    );
    for found in warning.captures_iter(&product.messages) {
        let (_, [file, line, column]) = found.extract();
        let (Ok(line), Ok(column)) = (line.parse(), column.parse()) else { continue };
        let before = text_before(Path::new(file), line, column);
        if let Some(operator) = compound_operator(&scan::tokens(&before)) {
            let place = (unit.name_of(file, &product.stage_root), line);
            let what = format!("`{operator}` of an integer and a float; write out the cast");
            return Err(unit.needs_dxc(Some(place), what));
        }
    }
    Ok(())
}

fn text_before(file: &Path, line: u32, column: usize) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    let mut lines = text.split_inclusive('\n');
    let mut before: String = lines.by_ref().take((line as usize).saturating_sub(1)).collect();
    before.extend(lines.next().unwrap_or_default().chars().take(column.saturating_sub(1)));
    scan::without_comments(&before)
}

/// The operator whose right side the tokens end in, if that is a compound assignment.
fn compound_operator<'t>(tokens: &[&'t str]) -> Option<&'t str> {
    let mut depth = 0;
    for (at, &token) in tokens.iter().enumerate().rev() {
        match token {
            ")" | "]" => depth += 1,
            "(" | "[" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            "+=" | "-=" | "*=" | "/=" | "%=" => return Some(token),
            "(" if at > 0 && is_identifier(tokens[at - 1]) => return None,
            "[" | "=" | "," | ";" | "{" | "}" => return None,
            _ => {}
        }
    }
    None
}

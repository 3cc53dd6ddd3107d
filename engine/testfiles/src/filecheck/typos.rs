//! Lines that were meant as checks, but that FileCheck would pass over.

/// What may follow a prefix, besides `-COUNT-n`.
pub const SUFFIXES: [&str; 7] = ["", "-NEXT", "-SAME", "-EMPTY", "-NOT", "-DAG", "-LABEL"];

#[derive(Debug, PartialEq, Eq)]
pub enum Typo<'t> {
    /// Where the directive starts, what follows its prefix, and its pattern.
    NoColon {
        start: usize,
        suffix: &'t str,
        pattern: &'t str,
    },
    Misspelt {
        word: &'t str,
        meant: String,
    },
}

/// What is wrong with a line of `source` that has no directive for `prefix`, if it looks like one.
pub fn find<'t>(line: &'t str, prefix: &str, source: &str) -> Option<Typo<'t>> {
    let comment = line.trim_start().starts_with('#').then_some(line);
    let comment = comment.or_else(|| Some(&line[line.find("//").or(line.find("/*"))?..]))?;
    let comment = comment.trim_start_matches(|c: char| "/*#".contains(c) || c.is_whitespace());
    let end = comment.find(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    let (word, rest) = comment.split_at(end.unwrap_or(comment.len()));
    let count = &word[word.trim_end_matches(|c: char| c.is_ascii_digit()).len()..];
    let counted = (!count.is_empty()).then(|| format!("-COUNT-{count}"));
    let suffixes = || SUFFIXES.into_iter().chain(counted.as_deref());
    if !rest.starts_with(':') {
        let suffix = word.strip_prefix(prefix).filter(|own| suffixes().any(|it| it == *own))?;
        let (start, pattern) =
            (line.len() - comment.len(), rest.trim_start_matches([' ', '\t', ':', ';']));
        return (!is_prose(rest)).then_some(Typo::NoColon { start, suffix, pattern });
    }
    let meant = suffixes().find(|&suffix| match word.strip_prefix(prefix) {
        Some(own) if !suffix.is_empty() => {
            own != suffix && strsim::osa_distance(&own.to_uppercase(), suffix) <= 1
        }
        _ => word.strip_suffix(suffix).is_some_and(|own| is_slip(own, prefix, source)),
    })?;
    Some(Typo::Misspelt { word, meant: format!("{prefix}{meant}") })
}

/// A sentence may begin with a prefix, and so may the call of a macro.
fn is_prose(rest: &str) -> bool {
    let words = rest.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ')']));
    let is_plain = |word: &&str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase());
    rest.starts_with(['(', '\'', ',']) || words.filter(is_plain).count() >= 3
}

/// Whether `own` is the prefix with a letter swapped, doubled or left out. Any other
/// difference makes another prefix, as does being named in a directive.
fn is_slip(own: &str, prefix: &str, source: &str) -> bool {
    let is_near = own.len() > 3
        && strsim::osa_distance(own, prefix) == 1
        && own.chars().all(|c| prefix.contains(c));
    let is_declared = |(at, _): (usize, &str)| source[..at].trim_end().ends_with(['=', ',']);
    is_near && !source.match_indices(own).any(is_declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_named_and_other_comments_are_not() {
        let check = |line| find(line, "CHECK", "//TEST(filecheck=CHEK)").is_some();
        for line in [
            "// CHECK 5",
            "// CHECK : 5",
            "# CHECK; 5",
            "x = 1; // CHECK-NEXT 99",
            "// CHECK-COUNT-4 1",
            "// CHECK_NEXT: 1",
            "// CHECK-NXET: 1",
            "// CHECK-next: 1",
            "// CHEKC: 1",
        ] {
            assert!(check(line), "{line}");
        }
        for line in [
            "// CHECK that it holds",
            "// Check: the sum",
            "// CHECK-HLSL: 1",
            "// CHECK2: 1",
            "// CHEK-NEXT: 1",
            "// C-HECK: 1",
            "// CHECK-NOT would miss an earlier line.",
            "#define CHECK(x) x",
            "CHECK(a == b);",
        ] {
            assert!(!check(line), "{line}");
        }
    }
}

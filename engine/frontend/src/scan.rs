//! Reads the little that compilers need or leave out of their modules, from their preprocessed text.
//!
//! Raw source is read only to find the files that it may include, where one too many does no harm.

use trace_format::WAVE_SIZES;

/// A lazily compiled regular expression that is known to be valid.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The text with blanks in place of its comments. Every other byte stays where it is.
pub fn without_comments(text: &str) -> String {
    let tokens = pattern!(r#"//[^\n]*|/\*(?s:.*?)\*/|"(?:[^"\\\n]|\\.)*""#);
    let blank = |found: &regex::Captures<'_>| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        comment => comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect(),
    };
    tokens.replace_all(text, blank).into_owned()
}

/// The identifiers and numbers of a text.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The strings, numbers, identifiers and operators of a text without comments.
pub fn tokens(code: &str) -> Vec<&str> {
    let token = pattern!(
        r#""(?:[^"\\\n]|\\.)*"|\.?[0-9](?:[eE][-+]|[0-9A-Za-z_.])*|[0-9A-Za-z_]+|<<=?|\+\+|--|&&|\|\||[-+*/%&|^=!]=|[^ \t\r\n]"#
    );
    token.find_iter(code).map(|found| found.as_str()).collect()
}

pub fn is_identifier(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// The position of the bracket that closes the one that `tokens` start with; else their length.
pub fn closing(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        match *token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        depth <= 0
    };
    tokens.iter().position(closes).unwrap_or(tokens.len())
}

/// The files that raw `code` may include, by name or through a macro.
pub fn includes(code: &str) -> impl Iterator<Item = &str> {
    let lines = pattern!(
        r#"(?m)^[ \t]*#[ \t]*(?:include|define[ \t]+[0-9A-Za-z_]+)[ \t]*["<]([^">\n]+)[">]"#
    );
    lines.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// A Slang or HLSL function that its attributes mark as an entry point.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'c> {
    pub name: &'c str,
    /// As `[shader(...)]` names it.
    pub stage: &'c str,
    /// The arguments of `[WaveSize]`, which neither compiler puts into its module.
    pub wave_size: Vec<String>,
}

/// The entry points in preprocessed Slang or HLSL, each once.
pub fn entries(code: &str) -> Vec<Entry<'_>> {
    let mut entries = Vec::<Entry<'_>>::new();
    for head in tokens(code).split(|token| matches!(*token, ";" | "{" | "}")) {
        let Some(entry) = Entry::declared_by(head) else { continue };
        match entries.iter_mut().find(|known| known.name == entry.name) {
            Some(known) if known.wave_size.is_empty() => known.wave_size = entry.wave_size,
            Some(_) => {}
            None => entries.push(entry),
        }
    }
    entries
}

impl<'c> Entry<'c> {
    /// `head` is a declaration up to its body.
    fn declared_by(mut head: &[&'c str]) -> Option<Self> {
        let (mut stage, mut wave_size, mut name, mut generics) = (None, Vec::new(), None, 0);
        loop {
            let mut len = 1;
            match *head.first()? {
                "(" if generics == 0 => {
                    return Some(Self { name: name?, stage: stage?, wave_size });
                }
                "[" => {
                    len += closing(head);
                    for (attribute, arguments) in attributes(head.get(..len)?) {
                        match &*attribute.to_ascii_lowercase() {
                            "shader" => stage = Some(arguments.first()?.trim_matches('"')),
                            "numthreads" => stage = stage.or(Some("compute")),
                            "wavesize" => wave_size = split_arguments(arguments),
                            _ => {}
                        }
                    }
                }
                "<" => generics += 1,
                ">" => generics -= 1,
                token if generics == 0 && is_identifier(token) => name = Some(token),
                _ => {}
            }
            head = &head[len..];
        }
    }
}

/// The attributes that have arguments, in one pair of brackets.
fn attributes<'t, 'c>(mut tokens: &'t [&'c str]) -> Vec<(&'c str, &'t [&'c str])> {
    let mut found = Vec::new();
    while let Some(open) = tokens.iter().position(|&token| token == "(").filter(|&at| at > 0) {
        let close = open + closing(&tokens[open..]);
        found.push((tokens[open - 1], &tokens[open + 1..close]));
        tokens = &tokens[close..];
    }
    found
}

fn split_arguments(tokens: &[&str]) -> Vec<String> {
    let mut depth = 0;
    let separates = |token: &&str| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0 && *token == ","
    };
    // Only `>>` and its like are several tokens here and one for a compiler.
    let join = |tokens: &[&str]| tokens.join(" ").replace("> >", ">>").replace(": :", "::");
    tokens
        .split(separates)
        .map(|tokens| join(tokens).replace("> =", ">=").replace("< =", "<="))
        .collect()
}

/// The wave sizes that a shader may run at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaveSizes {
    pub allowed: Vec<u32>,
    pub preferred: Option<u32>,
}

impl WaveSizes {
    pub fn any() -> Self {
        Self { allowed: WAVE_SIZES.to_vec(), preferred: None }
    }

    pub fn only(size: u32) -> Self {
        Self { allowed: vec![size], preferred: None }
    }

    /// From the values of `[WaveSize(N)]` or `[WaveSize(MIN, MAX, PREFERRED)]`. Values that allow no
    /// size are left for the compiler to reject.
    pub fn of_attribute(values: &[u32]) -> Self {
        let Some(&least) = values.first() else { return Self::any() };
        let range = least..=*values.get(1).unwrap_or(&least);
        let allowed: Vec<u32> =
            WAVE_SIZES.into_iter().filter(|size| range.contains(size)).collect();
        match allowed.is_empty() {
            true => Self::any(),
            false => Self { allowed, preferred: values.get(2).copied() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_points_are_found_by_their_attributes() {
        let code = "[ForceInline] int helper(int a[2]) {}\n\
            [RootSignature(\"numthreads(1); {\")] [numthreads(8,1,1), WaveSize(min(8, W), 2 >> 1)] void a(uint i) {}\n\
            [shader(\"fragment\")] vector<float, 4> b() {}\n[NumThreads(1,1,1)]void c<T : I>() {}";
        let entries = entries(code);
        let found: Vec<_> = entries.iter().map(|entry| (entry.name, entry.stage)).collect();
        assert_eq!(found, [("a", "compute"), ("b", "fragment"), ("c", "compute")]);
        assert_eq!(entries[0].wave_size, ["min ( 8 , W )", "2 >> 1"]);
    }
}

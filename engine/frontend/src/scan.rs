//! The few facts that must be read from source text, since compilers need them or drop them.

use std::sync::LazyLock;

use regex::Regex;
use trace_format::WAVE_SIZES;

/// A lazily compiled regular expression that is known to be valid.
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

/// The files that `code` includes.
pub fn includes(code: &str) -> impl Iterator<Item = &str> {
    let lines = pattern!(r#"(?m)^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]"#);
    lines.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// A Slang or HLSL function that its attributes mark as an entry point.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'c> {
    pub name: &'c str,
    /// As `[shader(...)]` names it.
    pub stage: &'c str,
    attributes: &'c str,
}

/// The entry points in Slang or HLSL without comments, each once.
pub fn entries(code: &str) -> Vec<Entry<'_>> {
    static FUNCTIONS: LazyLock<Regex> = LazyLock::new(|| {
        let attributes = r"(?:\[[^\]\[]*\]|\[\[[^\]]*\]\]|\n[ \t]*#[^\n]*\n|[ \t\n])+";
        let head = r"(?:[A-Za-z_][A-Za-z0-9_<>,:]*[ \t\n]+)+([A-Za-z_][A-Za-z0-9_]*)[ \t\n]*[(<]";
        Regex::new(&format!(r"(\[[^\]\[]*\]{attributes}|\[[^\]\[]*\]){head}"))
            .expect("the pattern is valid")
    });
    let mut entries = Vec::<Entry<'_>>::new();
    for found in FUNCTIONS.captures_iter(code) {
        let (_, [attributes, name]) = found.extract();
        let stage =
            words(attributes).skip_while(|word| !word.eq_ignore_ascii_case("shader")).nth(1);
        let sized = words(attributes).any(|word| word.eq_ignore_ascii_case("numthreads"));
        if let Some(stage) = stage.or(sized.then_some("compute"))
            && entries.iter().all(|entry| entry.name != name)
        {
            entries.push(Entry { name, stage, attributes });
        }
    }
    entries
}

/// What `[WaveSize]` asks for.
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
}

impl Entry<'_> {
    /// Reads `[WaveSize(N)]` or `[WaveSize(MIN, MAX, PREFERRED)]`, which slangc leaves out of its
    /// module. An argument may be a name that `defines` or `code` gives one number.
    pub fn wave_sizes(&self, code: &str, defines: &[String]) -> Option<WaveSizes> {
        let (_, rest) = self.attributes.split_once("WaveSize")?;
        let arguments = rest.trim_start().strip_prefix('(')?.split_once(')')?.0;
        let number = |text: &str| text.trim().trim_end_matches(['u', 'U']).parse::<u32>().ok();
        let value = |name: &str| {
            let name = name.trim();
            if let Some(given) = defines.iter().find_map(|d| d.strip_prefix(&format!("{name}="))) {
                return number(given);
            }
            let definitions = pattern!(
                r"(?m)(?:#define[ \t]+|const[ \t]+[a-z0-9_]+[ \t]+)([A-Za-z0-9_]+)[ \t=]+([0-9]+)u?[ \t]*(?:;|$)"
            );
            let mut values = definitions.captures_iter(code).filter(|found| &found[1] == name);
            let only = values.next().filter(|_| values.next().is_none());
            number(name).or_else(|| number(&only?[2]))
        };
        let values: Vec<u32> = arguments.split(',').map(value).collect::<Option<_>>()?;
        let range = values[0]..=*values.get(1).unwrap_or(&values[0]);
        let allowed: Vec<u32> =
            WAVE_SIZES.into_iter().filter(|size| range.contains(size)).collect();
        (!allowed.is_empty()).then(|| WaveSizes { allowed, preferred: values.get(2).copied() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_points_are_found_by_their_attributes() {
        let code = without_comments(
            "[ForceInline] int helper(int a[2]) {}\n// [numthreads(1,1,1)] void old() {}\n\
             [numthreads(8,1,1)]\n#if X\n[WaveSize(8)]\n#endif\nvoid a(uint i) {}\n\
             [shader(\"fragment\")] float4 b() {}\n[NumThreads(1,1,1)]void c() {}",
        );
        let found: Vec<_> = entries(&code).iter().map(|entry| (entry.name, entry.stage)).collect();
        assert_eq!(found, [("a", "compute"), ("b", "fragment"), ("c", "compute")]);
    }

    #[test]
    fn a_wave_size_may_be_a_range_or_a_name() {
        let sizes = |code: &str, defines: &[String]| {
            let code = format!("{code} [numthreads(1,1,1)] void main() {{}}");
            entries(&code)[0].wave_sizes(&code, defines).map(|sizes| sizes.allowed)
        };
        assert_eq!(sizes("[WaveSize(16, 64)]", &[]), Some(vec![16, 32, 64]));
        assert_eq!(sizes("#define W 64\n[WaveSize(W)]", &[]), Some(vec![64]));
        assert_eq!(sizes("[WaveSize(W)]", &["W=8".to_owned()]), Some(vec![8]));
        assert_eq!(sizes("[WaveSize(W)]", &["W=$wave".to_owned()]), None);
    }
}

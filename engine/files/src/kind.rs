//! What a file plainly is, by its name and its first bytes.

use std::fmt;
use std::path::Path;

/// How much of a file is looked at.
pub const HEAD_BYTES: usize = 16 << 10;

/// The kinds of file that wavedbg writes, and those that it must tell from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Trace,
    Junit,
    Lcov,
    Svg,
    /// The text that `export` makes of a trace.
    Listing,
    /// A trace's events as lines of JSON.
    Events,
    /// Text that is mostly numbers.
    Numbers,
    Npy,
    Png,
    Exr,
    /// Bytes with no sign of any format.
    Bytes,
    /// Text that is none of the above.
    Text,
    /// A kind that wavedbg never writes, with its article.
    Other(&'static str),
}

const SHADER: Kind = Kind::Other("a shader");

/// The endings that settle what a file is.
const ENDINGS: &[(&str, Kind)] = &[
    (
        "slang slangh slang-module hlsl hlsli compute fx fxh cginc ush usf metal wgsl spv spirv",
        SHADER,
    ),
    (
        "glsl glslh comp vert frag geom tesc tese mesh task rgen rchit rahit rmiss rint rcall",
        SHADER,
    ),
    ("h hpp inc inl", Kind::Other("an include file")),
    ("test yaml yml amber", Kind::Other("a test or a pipeline")),
    ("gz bz2 xz zst 7z tar", Kind::Other("an archive")),
    ("jpg jpeg bmp gif tif tiff webp dds ktx ktx2", Kind::Other("an image")),
    ("pkl pickle pt safetensors gguf onnx mat", Kind::Other("another program's data")),
];

/// Each has at least four bytes, so that no buffer begins so by chance.
const SIGNATURES: &[(&[u8], Kind)] = &[
    (b"\x89WAVETR\n", Kind::Trace),
    (b"\x93NUMPY", Kind::Npy),
    (b"\x03\x02\x23\x07", SHADER),
    (b"\x07\x23\x02\x03", SHADER),
    (b"DXBC", SHADER),
    (b"PK\x03\x04", Kind::Other("a zip archive, as .npz, .xlsx and .ods files are")),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", Kind::Other("an Office document")),
    (b"\x89HDF\r\n", Kind::Other("an HDF5 file")),
    (b"PAR1", Kind::Other("a Parquet file")),
    (b"SQLite format", Kind::Other("a database")),
    (b"\x89PNG", Kind::Png),
    (b"v/1\x01", Kind::Exr),
    (b"%PDF-", Kind::Other("a PDF document")),
    (b"\x7fELF", Kind::Other("a program")),
    (b"!<arch>\n", Kind::Other("an archive")),
];

/// What only a shader's source has, whatever its file is called.
const SHADER_WORDS: &[&str] =
    &["#version", "#include", "#define", "numthreads", "@compute", "local_size_x", "[shader("];

/// A path's ending in lower case, without its dot.
pub fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Kind {
    /// The kind of a file that begins with `bytes`. A `.raw` file is bytes whatever they spell, and
    /// so is a `.bin` file unless they spell numbers or a signature.
    pub fn of(path: &Path, bytes: &[u8]) -> Self {
        let (head, ending) = (&bytes[..bytes.len().min(HEAD_BYTES)], ending(path));
        let signed = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature));
        match (Self::by_name(path).or(signed.map(|(_, kind)| *kind)), &*ending) {
            (_, "raw") => Self::Bytes,
            (Some(kind), _) => kind,
            (None, _) => match as_text(head).map(|text| Self::of_text(&text)) {
                Some(Self::Text) if ending == "bin" => Self::Bytes,
                kind => kind.unwrap_or(Self::Bytes),
            },
        }
    }

    pub(crate) fn by_name(path: &Path) -> Option<Self> {
        if path.to_string_lossy().ends_with(".expected.txt") {
            return Some(Self::Other("a test's expected output"));
        }
        let ending = ending(path);
        let found = ENDINGS.iter().find(|(endings, _)| endings.split(' ').any(|it| it == ending));
        found.map(|(_, kind)| *kind)
    }

    fn of_text(text: &str) -> Self {
        let start = text.trim_start();
        let root = start.strip_prefix("<?xml").and_then(|rest| rest.split_once("?>"));
        let root = root.map_or(start, |(_, rest)| rest.trim_start());
        match () {
            () if root.starts_with("<testsuite") => Self::Junit,
            () if start.starts_with("TN:") || start.starts_with("SF:") => Self::Lcov,
            () if root.starts_with("<svg") => Self::Svg,
            () if start.starts_with("== Trace") => Self::Listing,
            () if start.starts_with("{\"group\":") => Self::Events,
            () if SHADER_WORDS.iter().any(|word| text.contains(word)) => SHADER,
            () if is_numbers(text) => Self::Numbers,
            () => Self::Text,
        }
    }
}

/// The text that the bytes spell, if they plainly spell any.
fn as_text(head: &[u8]) -> Option<String> {
    let text = encoding_rs::UTF_8.decode(head).0;
    let is_control = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace();
    let broken = text.matches(char::REPLACEMENT_CHARACTER).count();
    // A few floats may happen to be printable. They fill whole words, and seldom hold a blank.
    let may_be_chance = head.len().is_multiple_of(4) && !is_numbers(&text);
    let has_blanks = text.contains(|c: char| c.is_ascii_whitespace());
    let is_text = !text.contains(is_control)
        && broken * 8 < head.len()
        && text.chars().any(|c| c.is_ascii())
        && (has_blanks || !may_be_chance);
    is_text.then(|| text.into_owned())
}

/// Whether the text ends in a row of numbers, or has more such rows than others.
fn is_numbers(text: &str) -> bool {
    let is_row = |line: &&str| {
        let is_separator = |c: char| c.is_whitespace() || ",;|\"[]{}".contains(c);
        let is_number = |word: &str| {
            word.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
                && word.chars().all(|c| c.is_ascii_hexdigit() || "+-.xXpP".contains(c))
                || word.parse::<f64>().is_ok()
                || ["true", "false", "undefined"].contains(&&*word.to_lowercase())
        };
        let mut words = line.split(is_separator).filter(|word| !word.is_empty()).peekable();
        words.peek().is_some() && words.all(is_number)
    };
    let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or(line));
    let lines: Vec<&str> = lines.filter(|line| !line.trim().is_empty()).collect();
    lines.last().is_some_and(is_row)
        || lines.iter().copied().filter(is_row).count() * 2 > lines.len()
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Trace => "a trace",
            Self::Junit => "a JUnit report",
            Self::Lcov => "an LCOV tracefile",
            Self::Svg => "an SVG picture",
            Self::Listing => "a listing of a trace",
            Self::Events => "a list of events",
            Self::Numbers => "a text file of numbers",
            Self::Npy => "a NumPy array",
            Self::Png => "a PNG image",
            Self::Exr => "an EXR image",
            Self::Bytes => "binary data",
            Self::Text => "a text file",
            Self::Other(name) => name,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_name_or_its_first_bytes() {
        for (name, bytes, kind) in [
            ("K.SLANG", &b"1 2 3"[..], SHADER),
            ("kernel", b"#version 450\nvoid main() {}\n", SHADER),
            ("a.bin", b"\x03\x02\x23\x07\0\0\x01\0", SHADER),
            ("a.xml", b"<?xml version=\"1.0\"?>\n<testsuites>", Kind::Junit),
            ("pom.xml", b"<?xml version=\"1.0\"?>\n<project>", Kind::Text),
            ("a.csv", b"Gr\xf6\xdfe;Zahl\r\n1,5;2\r\n", Kind::Numbers),
            ("a.dat", b"\xff\xfe1\0\n\x002\0", Kind::Numbers),
            ("a.dat", b"1234", Kind::Numbers),
            ("a.md", b"hello", Kind::Text),
            ("a.bin", b"the input of a lexer\n", Kind::Bytes),
            ("a.raw", b"1 2 3\n", Kind::Bytes),
            ("a.dat", &12.141_422f32.to_le_bytes(), Kind::Bytes),
            ("a.dat", &[0xff; 64], Kind::Bytes),
            ("a.dat", &(-257i32).to_le_bytes(), Kind::Bytes),
            ("a.dat", &[10, 0, 0, 0], Kind::Bytes),
        ] {
            assert_eq!(Kind::of(Path::new(name), bytes), kind, "{name}: {bytes:?}");
        }
    }
}

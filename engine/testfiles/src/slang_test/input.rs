//! The grammar of `//TEST_INPUT:` lines. A number's spelling alone sets its encoding.

use trace_format::{Scalar, TexelFormat};
use wavedbg_frontend::numbers;
use wavedbg_frontend::pattern;
use wavedbg_frontend::text::excerpt;
use wavedbg_frontend::{FrontendError, Result};

use super::texture::{self, Texture};

/// The deepest nesting of values.
const MAX_DEPTH: u32 = 32;

#[derive(Debug, Default)]
pub struct TestInputs {
    pub entries: Vec<Entry>,
    /// slangc's flags for the `type_conformance` lines.
    pub flags: Vec<String>,
}

#[derive(Debug)]
pub struct Entry {
    /// The file and the line.
    pub place: String,
    /// Names and indices; empty for an entry that binds by position.
    pub path: Vec<String>,
    pub value: Value,
}

#[derive(Debug, PartialEq)]
pub enum Value {
    Buffer(Buffer),
    Texture(Texture),
    /// The contents of a uniform.
    Bytes(Vec<u8>),
    /// Fields or elements, each with its name if it is given one.
    Parts(Vec<(Option<String>, Value)>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Buffer {
    pub data: Vec<u8>,
    pub size: u64,
    pub counter: u32,
    pub format: Option<TexelFormat>,
    pub is_output: bool,
    /// The places in its data that get the address of an earlier buffer, each with that one's name.
    pub pointers: Vec<(usize, String)>,
}

impl TestInputs {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let mut inputs = Self::default();
        for (number, line) in (1..).zip(text.lines()) {
            let rest = line
                .strip_prefix("//")
                .and_then(|rest| rest.trim_start().strip_prefix("TEST_INPUT:"));
            let Some(rest) = rest.map(str::trim).filter(|rest| !rest.is_empty()) else { continue };
            if let Some(conformance) = rest.strip_prefix("type_conformance") {
                let words: String =
                    conformance.split(';').next().unwrap_or_default().split_whitespace().collect();
                inputs.flags.extend(["-conformance".to_owned(), words]);
                continue;
            }
            let token =
                pattern!(r"[A-Za-z_][A-Za-z0-9_]*|-?\.?[0-9](?:[eE][+-]|[0-9A-Za-z.])*|[^ \t]");
            let mut tokens: Vec<&str> = token.find_iter(rest).map(|token| token.as_str()).collect();
            tokens.reverse();
            inputs.entries.push(Parser { tokens, place: format!("{file}:{number}") }.entry()?);
        }
        Ok(inputs)
    }
}

struct Parser<'t> {
    /// The next one last.
    tokens: Vec<&'t str>,
    place: String,
}

impl<'t> Parser<'t> {
    fn entry(mut self) -> Result<Entry> {
        if self.eat("set") {
            let path = self.path();
            self.expect("=")?;
            return Ok(Entry { value: self.value(0)?, path, place: self.place });
        }
        let (mut value, mut path) = (self.value(0)?, Vec::new());
        let mut more = self.eat(":");
        while more {
            match (self.next(), &mut value) {
                ("out", Value::Buffer(buffer)) => buffer.is_output = true,
                ("name", _) => {
                    self.eat("=");
                    path = self.path();
                }
                ("out" | "dxbinding" | "glbinding" | "", _) => {
                    while !matches!(self.peek(), "," | "") {
                        self.next();
                    }
                }
                (other, _) if other.starts_with(char::is_alphabetic) => {
                    return Err(self.unexpected("`out` or `name`", other));
                }
                _ => {}
            }
            more = self.eat(",");
        }
        Ok(Entry { value, path, place: self.place })
    }

    fn path(&mut self) -> Vec<String> {
        let mut path = vec![self.next().to_owned()];
        while self.eat(".") || self.eat("[") {
            path.push(self.next().to_owned());
            self.eat("]");
        }
        path
    }

    fn value(&mut self, depth: u32) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(self.wrong(format!("values nest at most {MAX_DEPTH} deep")));
        }
        let unsupported =
            |parser: &Self, what| Err(FrontendError::unsupported(&parser.place, what));
        match self.next() {
            "out" => Ok(match self.value(depth + 1)? {
                Value::Buffer(buffer) => Value::Buffer(Buffer { is_output: true, ..buffer }),
                other => other,
            }),
            "ubuffer" | "RWTextureBuffer" => self.options().map(Value::Buffer),
            "cbuffer" | "uniform" | "root_constants" => {
                self.options().map(|buffer| Value::Bytes(buffer.data))
            }
            "new" => {
                while !matches!(self.peek(), "{" | "") {
                    self.next();
                }
                if self.eat("{") { self.parts("}", depth) } else { Ok(Value::Parts(Vec::new())) }
            }
            // The size of an array of buffers follows from the elements that are given.
            "array" => Ok(Value::Parts(Vec::new())),
            "{" => self.parts("}", depth),
            "[" => self.parts("]", depth),
            word if word.contains("Texture") || word == "Sampler" => self.texture(word),
            "AccelerationStructure" => unsupported(self, "ray tracing queries"),
            word if word.ends_with("type")
                || word.ends_with("Type")
                || word.ends_with("SpecializationArg") =>
            {
                unsupported(self, "specialization arguments")
            }
            word => Ok(Value::Bytes(self.word(word)?.to_le_bytes().to_vec())),
        }
    }

    fn texture(&mut self, word: &str) -> Result<Value> {
        let mut texture =
            Texture::named(word).ok_or_else(|| self.unexpected("a kind of texture", word))?;
        let mut more = self.eat("(");
        while more && !self.eat(")") {
            let name = self.next();
            let value = self.eat("=").then(|| self.next());
            if texture.set(name, value).is_none() {
                let option = value.map_or(name.to_owned(), |value| format!("{name}={value}"));
                return Err(self.wrong(format!("`{}` is no option of a {word}", excerpt(&option))));
            }
            more = self.eat(",") || self.peek() == ")" || self.expect(")").map(|()| false)?;
        }
        Ok(Value::Texture(texture))
    }

    fn parts(&mut self, close: &str, depth: u32) -> Result<Value> {
        let mut parts = Vec::new();
        while !self.eat(close) {
            let name = matches!(self.tokens[..], [.., ":", _]).then(|| self.next().to_owned());
            self.eat(":");
            parts.push((name, self.value(depth + 1)?));
            if !self.eat(",") && self.peek() != close {
                self.expect(close)?;
            }
        }
        Ok(Value::Parts(parts))
    }

    fn options(&mut self) -> Result<Buffer> {
        let (mut buffer, mut words, mut stride, mut count) = (Buffer::default(), Vec::new(), 0, 1);
        let mut more = self.eat("(");
        while more && !self.eat(")") {
            let name = self.next();
            if name == "random" {
                return Err(FrontendError::unsupported(&self.place, "random inputs"));
            }
            self.expect("=")?;
            match (name, self.next()) {
                ("data", "[") => {
                    while !self.eat("]") {
                        let word = self.next();
                        if word.starts_with(|c: char| c.is_ascii_alphabetic())
                            && self.word(word).is_err()
                        {
                            if self.peek() == "(" {
                                let what = format!("type tags in data, such as `{word}`,");
                                return Err(FrontendError::unsupported(&self.place, what));
                            }
                            buffer.pointers.push((4 * words.len(), word.to_owned()));
                            words.extend([(0, word); 2]);
                            self.eat(",");
                            continue;
                        }
                        words.push((self.word(word)?, word));
                        self.eat(",");
                    }
                }
                ("stride", word) => stride = self.word(word)?,
                ("count", word) => count = self.word(word)?,
                ("counter", word) => buffer.counter = self.word(word)?,
                ("format", word) => {
                    let lacking = || {
                        FrontendError::unsupported(
                            &self.place,
                            format!("texels of the format {word}"),
                        )
                    };
                    buffer.format = Some(texture::format(word).ok_or_else(lacking)?);
                }
                _ => {
                    return Err(self.wrong(format!("`{}` is no option of a buffer", excerpt(name))));
                }
            }
            more = self.eat(",") || self.peek() == ")" || self.expect(")").map(|()| false)?;
        }
        let width = if matches!(stride, 1 | 2) { stride as usize } else { 4 };
        if width < 4 && !buffer.pointers.is_empty() {
            return Err(self.wrong(format!("an address does not fit the stride of {stride}")));
        }
        if let Some((_, text)) = words.iter().find(|(word, _)| !fits(*word, width)) {
            return Err(
                self.wrong(format!("{} does not fit the stride of {stride}", excerpt(text)))
            );
        }
        buffer.data =
            words.iter().flat_map(|(word, _)| word.to_le_bytes().into_iter().take(width)).collect();
        buffer.data.resize(buffer.data.len().next_multiple_of(4), 0);
        buffer.size = (buffer.data.len() as u64).max(u64::from(count) * u64::from(stride));
        Ok(buffer)
    }

    fn word(&self, text: &str) -> Result<u32> {
        let float = |text, scalar| {
            numbers::float_bits(text, scalar).map(|_| numbers::parse(text, scalar).ok())
        };
        let bits =
            match (numbers::integer(text.trim_end_matches(['u', 'U'])), text.strip_suffix('h')) {
                (Some(value), _) => Some(
                    numbers::fit(value, Scalar::Uint(32)).or(numbers::fit(value, Scalar::Int(32))),
                ),
                (None, _) if pattern!(r"^-?([0-9]+|0x[0-9a-fA-F]+)$").is_match(text) => Some(None),
                (None, Some(half)) => float(half, Scalar::Float(16)),
                (None, None) => float(text.trim_end_matches('f'), Scalar::Float(32)),
            };
        let bits = bits.ok_or_else(|| self.unexpected("a number or a value", text))?;
        let misfit = || {
            self.wrong(format!(
                "{} does not fit its type, which has at most 32 bits",
                excerpt(text)
            ))
        };
        bits.map(|bits| bits as u32).ok_or_else(misfit)
    }

    fn peek(&self) -> &'t str {
        self.tokens.last().copied().unwrap_or_default()
    }

    fn next(&mut self) -> &'t str {
        self.tokens.pop().unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{token}`"), self.peek()))
        }
    }

    fn unexpected(&self, wanted: &str, found: &str) -> FrontendError {
        match found {
            "" => self.wrong(format!("TEST_INPUT ends where it needs {wanted}")),
            _ => self.wrong(format!("TEST_INPUT has `{}` where it needs {wanted}", excerpt(found))),
        }
    }

    fn wrong(&self, problem: String) -> FrontendError {
        FrontendError::input(&self.place, problem)
    }
}

/// Whether the low `width` bytes say all of a word: the rest is its sign, or repeats them.
fn fits(word: u32, width: usize) -> bool {
    let (bytes, bits) = (word.to_le_bytes(), 8 * width as u32);
    u64::from(word) >> bits == 0
        || word as i32 >> (bits - 1) == -1
        || bytes.chunks(width).all(|part| part == &bytes[..width])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Entry> {
        Ok(TestInputs::parse(&format!("//TEST_INPUT: {line}"), "f")?.entries.remove(0))
    }

    #[test]
    fn the_spelling_sets_the_encoding() {
        let entry = parse("ubuffer(data=[1 -1 1.0h], stride=2, count=5):out,name a[1].b")
            .expect("it is valid");
        assert_eq!(entry.path, ["a", "1", "b"]);
        let data = vec![1, 0, 0xff, 0xff, 0, 0x3c, 0, 0];
        assert_eq!(
            entry.value,
            Value::Buffer(Buffer { data, size: 10, is_output: true, ..Buffer::default() })
        );
        let entry = parse("set p = new P<int> { x: 1.0 };").expect("it is valid");
        assert_eq!(
            entry.value,
            Value::Parts(vec![(Some("x".into()), Value::Bytes(vec![0, 0, 0x80, 0x3f]))])
        );
    }

    #[test]
    fn a_line_that_is_cut_anywhere_ends() {
        let line = "set a = { out ubuffer(data=[1 2], stride=4), [3] }";
        assert!(parse(line).is_ok());
        assert!((3..line.len()).all(|end| parse(&line[..end]).is_err()));
    }
}

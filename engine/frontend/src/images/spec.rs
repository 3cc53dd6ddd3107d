//! The `SPEC` of `--image`: `@FILE[:OPTION...]` or `WxH[xD][:OPTION...][:CONTENTS]`.

use std::path::Path;

use trace_format::{Image, ImageKind, TexelFormat};
use wavedbg_texels::{format_name, parse_format};

use super::Wanted;
use crate::text::{excerpt, suggestion};

#[derive(Clone, Debug, Default)]
pub struct Spec<'s> {
    pub size: Option<Vec<u32>>,
    pub format: Option<TexelFormat>,
    /// `u32::MAX` for all.
    mips: Option<u32>,
    pub layers: Option<u32>,
    samples: Option<u32>,
    pub contents: Contents<'s>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Contents<'s> {
    #[default]
    Zeros,
    Iota,
    Random(u64),
    Fill(&'s str),
    List(&'s str),
    File(&'s Path),
}

/// The file that a `SPEC` of an image names.
pub fn file_of(text: &str) -> Option<&Path> {
    if let Contents::File(path) = Spec::parse(text, true).ok()?.contents {
        Some(path)
    } else {
        None
    }
}

impl<'s> Spec<'s> {
    /// A lone number is a width if `is_input`, and else a value.
    pub fn parse(text: &'s str, is_input: bool) -> Result<Self, String> {
        let mut spec = Self::default();
        if let Some(mut path) = text.strip_prefix('@') {
            while let Some((rest, _)) = path.rsplit_once(':').filter(|(_, word)| spec.option(word))
            {
                path = rest;
            }
            let unknown = path.rsplit_once(':').filter(|(file, _)| Path::new(file).is_file());
            return match unknown {
                Some((_, word)) if !Path::new(path).exists() => Err(no_option(word)),
                _ => Ok(Self { contents: Contents::File(Path::new(path)), ..spec }),
            };
        }
        let mut rest = text.trim();
        let first = rest.split(':').next().unwrap_or_default();
        let sides: Option<Vec<u64>> = first.split(['x', 'X']).map(|it| it.parse().ok()).collect();
        if let Some(sides) = sides.filter(|all| is_input || all.len() > 1 && all[0] > 0) {
            spec.size =
                Some(sides.into_iter().map(|it| it.try_into().unwrap_or(u32::MAX)).collect());
            rest = rest.get(first.len() + 1..).unwrap_or_default();
        } else if rest.is_empty() {
            return Err("it is empty; write WxH or @FILE".to_owned());
        }
        while !rest.is_empty() {
            let (word, after) = rest.split_once(':').unwrap_or((rest, ""));
            let (next, behind) = after.split_once(':').unwrap_or((after, ""));
            (spec.contents, rest) = match word {
                _ if word.starts_with('@') => (Contents::File(Path::new(&rest[1..])), ""),
                "zeros" => (Contents::Zeros, after),
                "iota" => (Contents::Iota, after),
                "random" => match next.parse() {
                    Ok(seed) => (Contents::Random(seed), behind),
                    Err(_) => (Contents::Random(0), after),
                },
                "fill" => (Contents::Fill(next), behind),
                _ if spec.option(word) => (spec.contents, after),
                _ if is_list(word) => (Contents::List(word), after),
                _ => return Err(no_option(word)),
            };
        }
        Ok(spec)
    }

    /// False if the word is no option.
    fn option(&mut self, word: &str) -> bool {
        match word.split_once('=').map(|(key, count)| (key, count.parse().ok())) {
            Some(("mips", count @ Some(_))) => self.mips = count,
            Some(("layers", count @ Some(_))) => self.layers = count,
            Some(("samples", count @ Some(_))) => self.samples = count,
            None if word == "mips" => self.mips = Some(u32::MAX),
            _ => return parse_format(word).inspect(|format| self.format = Some(*format)).is_some(),
        }
        true
    }

    /// The image with these sides and layers, if the variable can use it.
    pub fn image(
        &self,
        wanted: &Wanted,
        extent: &[u32],
        format: TexelFormat,
    ) -> Result<Image, String> {
        let (kind, axes) = (wanted.ty.kind, wanted.ty.kind.axes());
        let rank = axes + usize::from(kind.has_layers());
        if extent.iter().skip(rank).any(|&side| side != 1) || extent.len() > 3 {
            let sides: Vec<_> = extent.iter().map(u32::to_string).collect();
            let form = ["W", "WxH", "WxHxD"][rank - 1];
            return Err(format!(
                "the shader wants a {}, whose size is {form}, but it is {}",
                kind.name(),
                sides.join("x")
            ));
        }
        wanted.check(format)?;
        let side = |axis: usize| extent.get(axis).copied().filter(|_| axis < axes).unwrap_or(1);
        let mut image = Image::new(format, kind, [0, 1, 2].map(side));
        let layers = extent.get(axes).copied().filter(|_| kind.has_layers());
        match (self.layers, layers) {
            (Some(given), None) if kind == ImageKind::D3 && image.size[2] == 1 => {
                image.size[2] = given
            }
            (Some(_), None) if kind == ImageKind::D3 => {}
            (Some(a), Some(b)) if a != b => return Err(format!("it has both {a} and {b} layers")),
            (a, b) => image.layers = a.or(b).unwrap_or(image.layers),
        }
        image.mips =
            self.mips.map_or(1, |mips| if mips == u32::MAX { image.most_mips() } else { mips });
        image.samples = self.samples.unwrap_or(if wanted.ty.multisampled { 4 } else { 1 });
        image.check()?;
        wanted.view(image, super::Part::default()).map(|_| image)
    }
}

fn is_list(word: &str) -> bool {
    let first = word.split([',', ';', ' ']).next().unwrap_or_default();
    crate::numbers::float(first).is_some() || crate::numbers::integer(first).is_some()
}

fn no_option(word: &str) -> String {
    let names: Vec<String> = TexelFormat::all().map(format_name).collect();
    let mut known: Vec<&str> = names.iter().map(String::as_str).collect();
    known.extend(["zeros", "iota", "random", "fill", "mips"]);
    let advice =
        Some(suggestion(word, &known)).filter(|advice| advice.len() < 60).unwrap_or_default();
    format!(
        "`{}` is no size such as 8x8, no format such as rgba8, and none of zeros, iota, random, fill:V, mips=N, layers=N and @FILE{advice}",
        excerpt(word)
    )
}

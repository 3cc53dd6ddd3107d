//! Which dispatches keep their data.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::shader::Shader;

/// What the user asked to keep. With no filter it is the first dispatch of each shader and specialization.
#[derive(Clone, Debug)]
pub struct Selection {
    pub filters: Vec<Filter>,
    /// The most bytes of the file, and of the copies that are under way on one device.
    pub budget: u64,
}

/// Some dispatches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    Numbers(RangeInclusive<u32>),
    /// Those that use wave ops.
    Waves,
    /// Those with this text in the name of their shader, of a source file or of their entry point.
    Name(String),
}

impl Filter {
    pub const ALL: Self = Self::Numbers(0..=u32::MAX);

    /// The numbers among which it takes the dispatches of a shader.
    fn numbers(&self, shader: &Shader) -> Option<RangeInclusive<u32>> {
        match self {
            Self::Numbers(numbers) => Some(numbers.clone()),
            Self::Waves => shader.summary.uses_waves.then_some(0..=u32::MAX),
            Self::Name(text) => {
                let files = shader.dispatch.sources.values().iter().map(|file| &file.name);
                let mut names = files.chain([&shader.summary.shader, &shader.summary.entry]);
                names.any(|name| name.to_lowercase().contains(text)).then_some(0..=u32::MAX)
            }
        }
    }
}

impl Selection {
    pub(crate) fn is_first_only(&self) -> bool {
        self.filters.is_empty()
    }

    /// Whether a filter takes a dispatch of this shader with one of these numbers.
    pub(crate) fn takes(&self, shader: &Shader, numbers: RangeInclusive<u32>) -> bool {
        let mut all = self.filters.iter().filter_map(|filter| filter.numbers(shader));
        all.any(|own| own.start() <= numbers.end() && numbers.start() <= own.end())
    }
}

impl FromStr for Filter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (first, last) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        if text.is_empty() {
            return Err("write a number, a range such as 10-20, a part of a name, or waves");
        } else if !(is_number(first) && is_number(last)) {
            let is_waves = ["waves", "wave-ops", "uses-waves"].contains(&text);
            return Ok(if is_waves { Self::Waves } else { Self::Name(text.to_lowercase()) });
        }
        let number = |word: &str, open| match word {
            "" => Ok(open),
            _ => word.parse().map_err(|_| "no dispatch has so large a number"),
        };
        let numbers = number(first, 0)?..=number(last, u32::MAX)?;
        if numbers.is_empty() {
            Err("a range ends after it begins")
        } else {
            Ok(Self::Numbers(numbers))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_a_number_a_range_a_word_or_a_name() {
        let of = |text: &str| text.parse::<Filter>();
        assert_eq!(of("7"), Ok(Filter::Numbers(7..=7)));
        assert_eq!(of("3-5"), Ok(Filter::Numbers(3..=5)));
        assert_eq!(of("3.."), Ok(Filter::Numbers(3..=u32::MAX)));
        assert_eq!(of("waves"), Ok(Filter::Waves));
        assert_eq!(of("Soft-Max"), Ok(Filter::Name("soft-max".to_owned())));
        assert!(of("5-3").is_err() && of("").is_err() && of("99999999999").is_err());
    }
}

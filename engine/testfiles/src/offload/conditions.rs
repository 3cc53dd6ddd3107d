//! `REQUIRES`, `UNSUPPORTED` and `XFAIL`: expressions over the names of features.

use std::iter::Peekable;

use trace_format::WAVE_SIZES;
use wavedbg_frontend::{pattern, scan};

use super::directives;
use crate::Standing;

/// What a Vulkan device with every number type has.
const FEATURES: [&str; 10] = [
    "Vulkan",
    "Half",
    "Int16",
    "Int64",
    "Double",
    "DerivativesInCompute",
    "Int64GroupSharedAtomics",
    "VulkanInt64BufferAtomics",
    "Int64TypedResourceAtomics",
    "VK_KHR_shader_maximal_reconvergence",
];
/// The deepest nesting of `!` and parentheses.
const MAX_DEPTH: u32 = 64;

/// The conditions of one file.
pub struct Conditions<'t>(pub &'t str);

impl Conditions<'_> {
    fn of(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        directives(self.0, keyword).flat_map(|list| list.split(',')).map(str::trim)
    }

    /// The size that `REQUIRES: WaveSize_N` asks for.
    pub fn wave_size(&self) -> Option<u32> {
        let mut sizes = self.of("REQUIRES").flat_map(scan::words);
        sizes.find_map(|word| {
            word.strip_prefix("WaveSize_")?.parse().ok().filter(|size| WAVE_SIZES.contains(size))
        })
    }

    pub fn standing(&self, with_dxc: bool) -> Standing {
        let size = self.wave_size().map(|size| format!("WaveSize_{size}"));
        let has = |name: &str| {
            is_feature(name) || size.as_deref() == Some(name) || (with_dxc && name == "DXC")
        };
        // Vulkan is ruled out there only since it cannot set a wave size from the source, as we can.
        let rules_out = |name: &str| has(name) && (name != "Vulkan" || size.is_none());
        if let Some(unmet) = self.of("REQUIRES").find(|condition| !holds(condition, &has)) {
            Standing::Skipped(format!("it says REQUIRES: {unmet}"))
        } else if let Some(met) =
            self.of("UNSUPPORTED").find(|condition| holds(condition, &rules_out))
        {
            Standing::Skipped(format!("it says UNSUPPORTED: {met}"))
        } else if let Some(met) = self.of("XFAIL").find(|condition| holds(condition, &has)) {
            Standing::MayFail(format!("it says XFAIL: {met}"))
        } else {
            Standing::MustPass
        }
    }
}

fn is_feature(name: &str) -> bool {
    let model = name.strip_prefix("SM_6_").is_some_and(|minor| minor.len() == 1);
    model || FEATURES.contains(&name) || name == "*" || name == "true"
}

/// Whether the condition of a `%if` holds.
pub fn holds_here(condition: &str) -> bool {
    holds(condition, &is_feature)
}

fn holds(condition: &str, has: &dyn Fn(&str) -> bool) -> bool {
    let tokens =
        pattern!(r"&&|\|\||[!()]|[^ \t&|!()]+").find_iter(condition).map(|token| token.as_str());
    Parser { tokens: tokens.peekable(), has }.any(0)
}

struct Parser<'h, Tokens: Iterator> {
    tokens: Peekable<Tokens>,
    has: &'h dyn Fn(&str) -> bool,
}

impl<'t, Tokens: Iterator<Item = &'t str>> Parser<'_, Tokens> {
    fn any(&mut self, depth: u32) -> bool {
        let mut value = self.all(depth);
        while self.tokens.next_if_eq(&"||").is_some() {
            value |= self.all(depth);
        }
        value
    }

    fn all(&mut self, depth: u32) -> bool {
        let mut value = self.one(depth);
        while self.tokens.next_if_eq(&"&&").is_some() {
            value &= self.one(depth);
        }
        value
    }

    fn one(&mut self, depth: u32) -> bool {
        match self.tokens.next().filter(|_| depth < MAX_DEPTH) {
            Some("!") => !self.one(depth + 1),
            Some("(") => {
                let value = self.any(depth + 1);
                self.tokens.next_if_eq(&")");
                value
            }
            name => name.is_some_and(self.has),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_decide_the_standing() {
        let standing = |text| Conditions(text).standing(false);
        assert_eq!(
            standing("# XFAIL: Vulkan && Clang\n# REQUIRES:Half, !(Metal || DXC)"),
            Standing::MustPass
        );
        assert_eq!(
            standing("# REQUIRES: WaveSize_64\n# UNSUPPORTED: Vulkan || Metal"),
            Standing::MustPass
        );
        assert!(matches!(
            standing("// UNSUPPORTED: Metal || Vulkan && Half"),
            Standing::Skipped(_)
        ));
        assert!(matches!(standing("# REQUIRES: Half, Warp"), Standing::Skipped(_)));
        assert!(matches!(standing("# XFAIL: *"), Standing::MayFail(_)));
    }
}

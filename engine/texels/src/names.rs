//! The words for formats and samplers, in options and in reports.

use trace_format::{
    AddressMode, Border, Compare, Filter, FloatBits, Numeric, Reduction, Sampler, TexelFormat,
};

const PACKED: [(&str, &str); 8] = [
    ("r11f_g11f_b10f", "B10G11R11_UFLOAT_PACK32"),
    ("rgb10_a2", "A2B10G10R10_UNORM_PACK32"),
    ("rgb10_a2ui", "A2B10G10R10_UINT_PACK32"),
    ("rgb9_e5", "E5B9G9R9_UFLOAT_PACK32"),
    ("rgb565", "R5G6B5_UNORM_PACK16"),
    ("d16", "D16_UNORM"),
    ("d24", "X8_D24_UNORM_PACK32"),
    ("d32f", "D32_SFLOAT"),
];

/// As GLSL spells it, such as `rgba8`, or in the same manner; else Vulkan's name in lower case.
pub fn format_name(format: TexelFormat) -> String {
    let Some(layout) = format.layout() else { return format!("{format:?}") };
    if let Some((name, _)) = PACKED.iter().find(|(_, own)| *own == layout.name) {
        return (*name).to_owned();
    }
    let vulkan = layout.name.to_lowercase();
    let end = match layout.numeric {
        Numeric::Unorm | Numeric::Ufloat => "",
        Numeric::Snorm => "_snorm",
        Numeric::Uscaled => "_uscaled",
        Numeric::Sscaled => "_sscaled",
        Numeric::Uint => "ui",
        Numeric::Sint => "i",
        Numeric::Sfloat if layout.compression.is_some() => "_sfloat",
        Numeric::Sfloat => "f",
        Numeric::Srgb => "_srgb",
    };
    let words: Vec<&str> = vulkan.split('_').collect();
    let letters: String = words[0].chars().filter(char::is_ascii_alphabetic).collect();
    match (&words[..], layout.channels.iter().flatten().next()) {
        ([_, "rgb", ..], _) => format!("bc1_rgb{end}"),
        ([scheme, .., "block"], _) => format!("{scheme}{end}"),
        ([_, _], Some(field)) => format!("{letters}{}{end}", field.bits),
        _ => vulkan,
    }
}

/// The format of a name that [`format_name`] gives, or of Vulkan's name for it.
pub fn parse_format(name: &str) -> Option<TexelFormat> {
    let name = name.to_lowercase();
    TexelFormat::from_vulkan_name(name.strip_prefix("vk_format_").unwrap_or(&name))
        .or_else(|| TexelFormat::all().find(|&format| format_name(format) == name))
}

const FILTERS: [(&str, Filter); 3] =
    [("nearest", Filter::Nearest), ("linear", Filter::Linear), ("point", Filter::Nearest)];
const MODES: [(&str, AddressMode); 6] = [
    ("repeat", AddressMode::Repeat),
    ("mirror", AddressMode::MirroredRepeat),
    ("clamp", AddressMode::ClampToEdge),
    ("border", AddressMode::ClampToBorder),
    ("mirror-once", AddressMode::MirrorClampToEdge),
    ("wrap", AddressMode::Repeat),
];
/// The words for each comparison.
pub const COMPARISONS: [(&str, Compare); 8] = [
    ("never", Compare::Never),
    ("less", Compare::Less),
    ("equal", Compare::Equal),
    ("less-equal", Compare::LessOrEqual),
    ("greater", Compare::Greater),
    ("not-equal", Compare::NotEqual),
    ("greater-equal", Compare::GreaterOrEqual),
    ("always", Compare::Always),
];
const BORDERS: [(&str, Border); 3] = [
    ("transparent", Border::TransparentBlack),
    ("black", Border::OpaqueBlack),
    ("white", Border::OpaqueWhite),
];
const REDUCTIONS: [(&str, Reduction); 2] = [("min", Reduction::Min), ("max", Reduction::Max)];

fn meaning<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(own, _)| *own == word).map(|(_, value)| *value)
}

fn word_for<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    table.iter().find(|(_, own)| *own == value).map_or("other", |(word, _)| word)
}

/// Changes a sampler by words such as `linear,clamp`. Several address modes are those of x, y and z.
pub fn parse_sampler(words: &str, mut sampler: Sampler) -> Result<Sampler, String> {
    let mut axis = 0;
    for given in words.split(',').map(str::trim) {
        let word = given.to_lowercase().replace('_', "-").replace("-or-", "-");
        let word = word.replace("-to-edge", "").replace("clamp-to-", "");
        let word = word.replace("mirrored-repeat", "mirror").replace("mirror-clamp", "mirror-once");
        if let Some(mode) = meaning(&MODES, &word) {
            let rest = sampler.address.get_mut(axis..).filter(|rest| !rest.is_empty());
            rest.ok_or("it has more than three address modes")?.fill(mode);
            axis += 1;
        } else if set(&mut sampler, &word).is_none() {
            return Err(format!(
                "`{}` is no word for a sampler; the words are nearest and linear; repeat, mirror, clamp, border and mirror-once; transparent, black and white; never, less, equal, less-equal, greater, not-equal, greater-equal and always; min and max; unnormalized; mag:FILTER, min:FILTER, mip:FILTER, bias:N, min-lod:N and max-lod:N",
                given.chars().take(40).collect::<String>().escape_debug()
            ));
        }
    }
    if sampler.unnormalized {
        let clamps = |mode| matches!(mode, AddressMode::ClampToEdge | AddressMode::ClampToBorder);
        if !sampler.address.into_iter().all(clamps) || sampler.magnify != sampler.minify {
            return Err("an unnormalized sampler has one filter, and clamp or border".to_owned());
        }
        let zero = FloatBits::new(0.0);
        (sampler.mip, sampler.min_lod, sampler.max_lod) = (Filter::Nearest, zero, zero);
    }
    match sampler.min_lod.get() <= sampler.max_lod.get() {
        true => Ok(sampler),
        false => Err("its min-lod is above its max-lod".to_owned()),
    }
}

fn set(sampler: &mut Sampler, word: &str) -> Option<()> {
    let number =
        |text: &str| text.parse().ok().filter(|it: &f32| it.is_finite()).map(FloatBits::new);
    match word.split_once([':', '=']) {
        Some(("mag", filter)) => sampler.magnify = meaning(&FILTERS, filter)?,
        Some(("min", filter)) => sampler.minify = meaning(&FILTERS, filter)?,
        Some(("mip", filter)) => sampler.mip = meaning(&FILTERS, filter)?,
        Some(("bias", text)) => sampler.lod_bias = number(text)?,
        Some(("min-lod", text)) => sampler.min_lod = number(text)?,
        Some(("max-lod", text)) => sampler.max_lod = number(text)?,
        Some(_) => return None,
        None if word == "unnormalized" => sampler.unnormalized = true,
        None => {
            if let Some(filter) = meaning(&FILTERS, word) {
                (sampler.magnify, sampler.minify, sampler.mip) = (filter, filter, filter);
            } else if let Some(compare) = meaning(&COMPARISONS, word) {
                sampler.compare = Some(compare);
            } else if let Some(border) = meaning(&BORDERS, word) {
                sampler.border = border;
            } else {
                sampler.reduction = meaning(&REDUCTIONS, word)?;
            }
        }
    }
    Some(())
}

/// The filters, address modes and comparison of a sampler, as [`parse_sampler`] reads them.
pub fn sampler_words(sampler: &Sampler) -> String {
    let mut words = vec![word_for(&FILTERS, sampler.magnify).to_owned()];
    for (name, filter) in [("min", sampler.minify), ("mip", sampler.mip)] {
        words.extend(
            (filter != sampler.magnify).then(|| format!("{name}:{}", word_for(&FILTERS, filter))),
        );
    }
    let axes = if sampler.address == [sampler.address[0]; 3] { 1 } else { 3 };
    let modes = sampler.address[..axes].iter().map(|mode| word_for(&MODES, *mode));
    let compare = sampler.compare.map(|compare| word_for(&COMPARISONS, compare));
    let reduction = Some(sampler.reduction).filter(|own| *own != Reduction::Average);
    let others = modes.chain(compare).chain(reduction.map(|own| word_for(&REDUCTIONS, own)));
    words.extend(others.chain(sampler.unnormalized.then_some("unnormalized")).map(str::to_owned));
    words.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_has_a_name_of_its_own() {
        for format in TexelFormat::all() {
            assert_eq!(parse_format(&format_name(format)), Some(format));
        }
        for (name, number) in [("rgba8", 37), ("rg16_snorm", 78), ("r32ui", 98), ("bc7_srgb", 146)]
        {
            assert_eq!(parse_format(name), Some(TexelFormat(number)));
        }
    }
}

//! Makes slangc give HLSL the results that dxc gives it: by flags, small edits of the text, a prelude
//! and patches of the module. What none of these mends is refused.

mod flags;
mod refusals;
mod structs;

use wavedbg_spirv::{
    HlslFacts, Module, PatchError, with_dxc_layout, with_dxc_semantics, with_maximal_reconvergence,
    without_lines_of,
};

pub use flags::{compiling_flags, implied_flags, preprocessing_flags};
pub use refusals::{refuse_by_text, refuse_by_warnings};

use super::Unit;
use super::facts::reflected_resources;
use crate::scan::{self, pattern};

/// The name under which a module knows the prelude.
pub const PRELUDE_NAME: &str = "wavedbg-prelude.slang";
/// What stands for `#pragma pack_matrix` in preprocessed text, from which slangc drops pragmas.
const PACK_MATRIX: &str = "__wavedbg_pack_matrix";

/// slangc has no `unsigned int`. Columns stay as they are.
pub fn with_uint(text: &str) -> String {
    let pad = |found: &regex::Captures<'_>| format!("{:>width$}", "uint", width = found[0].len());
    pattern!(r"(?-u:\b)unsigned[ \t]+int").replace_all(text, pad).into_owned()
}

/// The text that slangc compiles for one of the unit's files. Lines stay as they are.
pub fn edit_for_compiling(unit: &Unit, text: &str) -> String {
    let text = with_wide_literals(&without_slang_macros(&with_uint(text)));
    if flags::has_16_bits(unit) {
        return text;
    }
    // `half` has 32 bits, and so has its literal.
    let literal = pattern!(r"((?-u:\b)[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?[hH](?-u:\b)");
    literal.replace_all(&text, "${1}${2}f").into_owned()
}

/// slangc rounds a literal to 32 bits before it converts it to a double. Where it then folds constants,
/// no patch of the module could bring the digits back.
fn with_wide_literals(text: &str) -> String {
    let converted = pattern!(
        r"(?-u:\b)double(?:[1-4](?:x[1-4])?)?[ \t]*\([-+0-9.eE, \t]*\)|\([ \t]*double[ \t]*\)[-+ \t]*[0-9.]+(?:[eE][-+]?[0-9]+)?[^0-9A-Za-z.]"
    );
    let literal = pattern!(r"(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?");
    let widen = |found: &regex::Captures<'_>| literal.replace_all(&found[0], "${0}L").into_owned();
    converted.replace_all(text, widen).into_owned()
}

/// The text that slangc preprocesses for one of the unit's files.
pub fn edit_for_preprocessing(text: &str) -> String {
    let pragma =
        pattern!(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+pack_matrix[ \t]*\([ \t]*([a-z_]+)[ \t]*\)");
    pragma.replace_all(&without_slang_macros(text), format!("{PACK_MATRIX} $1;")).into_owned()
}

/// Code for Slang alone stays dead, as it is for dxc. slangc cannot undefine its own macros.
fn without_slang_macros(text: &str) -> String {
    pattern!(r"(?-u:\b)__SLANG(__|_COMPILER__)(?-u:\b)").replace_all(text, "__slang$1").into_owned()
}

/// Overloads that slangc lacks, for a shader that may call them.
pub fn prelude(unit: &Unit) -> Option<&'static str> {
    let has = |wanted: fn(&str) -> bool| scan::words(&unit.preprocessed).any(wanted);
    let orders =
        |word: &str| word.starts_with("InterlockedMin") || word.starts_with("InterlockedMax");
    let is_needed = has(|word| matches!(word, "WaveActiveAllEqual" | "SampleBias" | "SampleCmp"))
        || (has(|word| word == "RWByteAddressBuffer") && has(orders));
    is_needed.then_some(include_str!("prelude.slang"))
}

/// slangc's module, with dxc's layouts and meanings.
pub fn mend(unit: &Unit, module: &Module, reflection: &str) -> Result<Module, PatchError> {
    let tokens = scan::tokens(&unit.preprocessed);
    let resources = reflected_resources(reflection);
    let is_raw = |name: &str| {
        let name = name.trim_start_matches("entryPointParams.");
        resources.iter().any(|(own, ty)| own == name && ty["baseShape"] == "byteAddressBuffer")
    };
    let structs = structs::all(&tokens);
    let is_placed = |ty: &str, member: &str| {
        // slangc names a copy of a struct after its layout, and a cbuffer after its kind.
        let ty = ty.trim_start_matches("SLANG_ParameterGroup_");
        let ty = ty.rsplit_once('_').map_or(ty, |(name, _)| name);
        let ty = ty.rsplit_once('.').map_or(ty, |(_, name)| name);
        structs.iter().any(|it| it.name == ty && it.places(member))
    };
    let module = with_dxc_layout(module, flags::block_layout(unit), &is_raw, &is_placed)?;
    let mut module = with_dxc_semantics(&module, &float_literals(&tokens))?;
    // slangc passes over this attribute. It stands between the entry point and what is before that.
    let includes_helpers = tokens.split(|token| matches!(*token, ";" | "{" | "}")).any(|head| {
        head.contains(&"WaveOpsIncludeHelperLanes")
            && head.iter().any(|it| Some(*it) == unit.entry.as_deref())
    });
    if includes_helpers
        || unit.flags.iter().any(|flag| flag == "-fspv-enable-maximal-reconvergence")
    {
        module = with_maximal_reconvergence(&module)?;
    }
    Ok(without_lines_of(&module, PRELUDE_NAME)?)
}

fn float_literals(tokens: &[&str]) -> HlslFacts {
    let mut facts = HlslFacts::default();
    let is_decimal = |token: &&&str| !scan::is_identifier(token) && !token.contains(['x', 'X']);
    for token in tokens.iter().filter(is_decimal).filter(|token| token.contains(['.', 'e', 'E'])) {
        let digits = token.trim_end_matches(['f', 'F', 'h', 'H', 'l', 'L']);
        let Ok(value) = digits.parse::<f64>() else { continue };
        match digits == *token {
            true => facts.untyped_floats.push(value),
            false => facts.typed_floats.push(value),
        }
    }
    facts
}

//! dxc's flags, macros and types, as flags of slangc.

use std::collections::BTreeSet;

use wavedbg_spirv::BlockLayout;

use super::PACK_MATRIX;
use crate::compile::Unit;
use crate::scan;

const SIXTEEN_BITS: &str = "-enable-16bit-types";

/// The flags of dxc that the code cannot be compiled without.
pub fn implied_flags(unit: &Unit) -> Option<String> {
    let is_sized = |word: &&str| {
        ["float16_t", "int16_t", "uint16_t"].iter().any(|ty| shape(word, ty).is_some())
    };
    let needs = scan::tokens(&unit.preprocessed).iter().any(is_sized);
    (needs && !has_16_bits(unit)).then(|| SIXTEEN_BITS.to_owned())
}

/// Whether `half` has 16 bits.
pub fn has_16_bits(unit: &Unit) -> bool {
    unit.flags.iter().any(|flag| flag == SIXTEEN_BITS)
}

/// What follows `scalar` in the name of that type, or of a vector or a matrix of it.
pub fn shape<'w>(word: &'w str, scalar: &str) -> Option<&'w str> {
    word.strip_prefix(scalar).filter(|shape| {
        matches!(shape.as_bytes(), [] | [b'1'..=b'4'] | [b'1'..=b'4', b'x', b'1'..=b'4'])
    })
}

/// The last value of a flag, written as one word or as two.
fn value_of<'u>(unit: &'u Unit, flag: &str) -> Option<&'u str> {
    let at = unit.flags.iter().rposition(|word| word.starts_with(flag))?;
    match &unit.flags[at][flag.len()..] {
        "" => unit.flags.get(at + 1).map(String::as_str),
        value => Some(value),
    }
}

/// The year of the language's version.
pub fn version(unit: &Unit) -> u32 {
    // dxc counts the version that is still being written as 2028.
    value_of(unit, "-HV").map_or(2021, |year| year.parse().unwrap_or(2028))
}

pub fn block_layout(unit: &Unit) -> BlockLayout {
    let named = |flag: &String| match flag.as_str() {
        "-fvk-use-gl-layout" => Some(BlockLayout::OpenGl),
        "-fvk-use-dx-layout" => Some(BlockLayout::DirectX),
        "-fvk-use-scalar-layout" | "-force-glsl-scalar-layout" => Some(BlockLayout::Scalar),
        _ => None,
    };
    unit.flags.iter().rev().find_map(named).unwrap_or(BlockLayout::Relaxed)
}

/// Whether the flags ask for matrices that are stored by rows.
pub fn asks_for_rows(unit: &Unit) -> bool {
    unit.flags.iter().any(|flag| flag == "-Zpr" || flag == "-matrix-layout-row-major")
}

/// Whether matrices are stored by rows, after the last `#pragma pack_matrix`.
pub fn packs_by_rows(unit: &Unit, tokens: &[&str]) -> bool {
    let pragma = tokens.windows(2).rfind(|pair| pair[0] == PACK_MATRIX);
    pragma.map_or(asks_for_rows(unit), |pair| pair[1] == "row_major")
}

/// The unit's flags and macros, and dxc's own macros. Flags that dxc does not have pass through.
pub fn preprocessing_flags(unit: &Unit) -> Vec<String> {
    let minor = value_of(unit, "-T").and_then(|profile| profile.rsplit('_').next()).unwrap_or("6");
    let mut defines =
        vec![format!("__HLSL_VERSION={}", version(unit)), format!("__SHADER_TARGET_MINOR={minor}")];
    let fixed = "__hlsl_dx_compiler __spirv__ __SPIRV_MAJOR_VERSION__ __SPIRV_MINOR_VERSION__=6 \
        __SHADER_TARGET_MAJOR=6 __SHADER_STAGE_PIXEL=0 \
        __SHADER_STAGE_VERTEX=1 __SHADER_STAGE_GEOMETRY=2 __SHADER_STAGE_HULL=3 \
        __SHADER_STAGE_DOMAIN=4 __SHADER_STAGE_COMPUTE=5 __SHADER_STAGE_LIBRARY=6 \
        __SHADER_STAGE_MESH=13 __SHADER_STAGE_AMPLIFICATION=14";
    let stage = match unit.stage.unwrap_or_default() {
        trace_format::ShaderStage::Fragment => 0,
        trace_format::ShaderStage::Vertex => 1,
        trace_format::ShaderStage::Compute => 5,
    };
    defines.push(format!("__SHADER_TARGET_STAGE={stage}"));
    defines.extend(fixed.split(' ').map(str::to_owned));
    defines.extend(has_16_bits(unit).then(|| "__HLSL_ENABLE_16_BIT".to_owned()));
    let mut out = Vec::new();
    let mut rest = unit.flags.iter().map(String::as_str);
    while let Some(flag) = rest.next() {
        match flag {
            "-T" | "-HV" => drop(rest.next()),
            "-D" => defines.extend(rest.next().map(str::to_owned)),
            "-Gis" => out.extend(["-fp-mode", "precise"]),
            SIXTEEN_BITS
            | "-spirv"
            | "-Zpc"
            | "-Zpr"
            | "-matrix-layout-row-major"
            | "-Od"
            | "-O3"
            | "-Vd"
            | "-Zi"
            | "-fvk-use-gl-layout" => {}
            _ if ["-fspv-", "-Tcs_", "-Tps_", "-Tvs_", "-HV"]
                .iter()
                .any(|start| flag.starts_with(start)) => {}
            _ => match flag.strip_prefix("-D") {
                Some(define) => defines.push(define.to_owned()),
                None => out.push(flag),
            },
        }
    }
    // A macro without a value is 1 for dxc, and empty for slangc.
    let valued =
        |define: &String| format!("-D{define}{}", if define.contains('=') { "" } else { "=1" });
    out.into_iter()
        .map(str::to_owned)
        .chain(defines.iter().chain(&unit.defines).map(valued))
        .collect()
}

pub fn compiling_flags(unit: &Unit) -> Vec<String> {
    let (mut out, tokens) = (preprocessing_flags(unit), scan::tokens(&unit.preprocessed));
    let order = if packs_by_rows(unit, &tokens) { "row" } else { "column" };
    out.extend([format!("-matrix-layout-{order}-major"), "-unscoped-enum".to_owned()]);
    if unit.flags.iter().any(|flag| flag == "-fspv-enable-maximal-reconvergence") {
        out.push("-Dnumthreads=MaximallyReconverges][numthreads".to_owned());
    }
    let narrow = has_16_bits(unit);
    let types = [
        ("half", (!narrow).then_some("float")),
        ("min16float", Some(if narrow { "half" } else { "float" })),
        ("min16int", Some(if narrow { "int16_t" } else { "int" })),
        ("min16uint", Some(if narrow { "uint16_t" } else { "uint" })),
    ];
    let define = |word: &&str| {
        let (shape, new) =
            types.iter().find_map(|(old, new)| Some((shape(word, old)?, (*new)?)))?;
        Some(format!("-D{word}={new}{shape}"))
    };
    out.extend(tokens.iter().filter_map(define).collect::<BTreeSet<_>>());
    out
}

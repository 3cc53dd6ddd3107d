//! Makes slangc read HLSL as dxc does, as far as flags and small edits can.

use std::collections::BTreeSet;

use trace_format::Scalar;
use wavedbg_spirv::{Module, scalar_type};

use crate::scan::{self, pattern};

/// slangc has no `unsigned int`. Columns stay as they are.
pub fn edit_for_slangc(text: &str) -> String {
    let pad = |found: &regex::Captures<'_>| format!("{:>width$}", "uint", width = found[0].len());
    pattern!(r"(?-u:\b)unsigned[ \t]+int").replace_all(text, pad).into_owned()
}

/// Whether `half` has 16 bits: by dxc's flag, or since the code names types that need that flag.
pub fn wants_16_bits(flags: &[String], code: &str) -> bool {
    let sized =
        |word: &str| ["float16_t", "int16_t", "uint16_t"].iter().any(|ty| word.starts_with(ty));
    flags.iter().any(|flag| flag == "-enable-16bit-types") || scan::words(code).any(sized)
}

/// slangc's flags for those of dxc. Flags that dxc does not have pass through.
pub fn flags_for_slangc(flags: &[String], code: &str) -> Vec<String> {
    let mut out: Vec<String> = Vec::new();
    let mut layout = "-matrix-layout-column-major";
    let mut rest = flags.iter().map(String::as_str);
    while let Some(flag) = rest.next() {
        let words: &[&str] = match flag {
            "-T" | "-HV" => rest.next().map_or(&[], |_| &[]),
            "-Zpr" | "-matrix-layout-row-major" => {
                layout = "-matrix-layout-row-major";
                &[]
            }
            "-Gis" => &["-fp-mode", "precise"],
            "-fspv-enable-maximal-reconvergence" => {
                &["-Dnumthreads=MaximallyReconverges][numthreads"]
            }
            // slangc would pad push constants like a cbuffer, and dxc does not.
            "-fvk-use-dx-layout" if code.contains("push_constant") => &["-fvk-use-scalar-layout"],
            "-enable-16bit-types" | "-spirv" | "-Zpc" | "-Od" | "-O3" | "-Vd" | "-Zi" => &[],
            _ if flag.starts_with("-fspv-") || flag.starts_with("-Tcs_") => &[],
            _ => &[flag],
        };
        out.extend(words.iter().map(|&word| word.to_owned()));
    }
    out.push(layout.to_owned());
    let narrow = wants_16_bits(flags, code);
    let types = [
        ("half", (!narrow).then_some("float")),
        ("min16float", Some(if narrow { "half" } else { "float" })),
        ("min16int", Some(if narrow { "int16_t" } else { "int" })),
        ("min16uint", Some(if narrow { "uint16_t" } else { "uint" })),
    ];
    let define = |word: &str| {
        let (shape, new) =
            types.iter().find_map(|(old, new)| Some((word.strip_prefix(old)?, (*new)?)))?;
        let is_shape =
            matches!(shape.as_bytes(), [] | [b'1'..=b'4'] | [b'1'..=b'4', b'x', b'1'..=b'4']);
        is_shape.then(|| format!("-D{word}={new}{shape}"))
    };
    out.extend(scan::words(code).filter_map(define).collect::<BTreeSet<_>>());
    out
}

/// Where this HLSL, compiled by slangc, gives another wave op's result than it would with dxc.
pub fn slangc_warnings(module: &Module) -> Option<String> {
    let of_vector = module.instructions().iter().any(|inst| {
        inst.op == spirv::Op::GroupNonUniformAllEqual
            && scalar_type(module, inst.ty) == Some(Scalar::Bool)
            && scalar_type(module, module.type_of(inst.id(1))).is_none()
    });
    of_vector.then(|| {
        "slangc compiles WaveActiveAllEqual of a vector to one answer for all components, \
         where dxc answers for each; compare the components one by one, or use --compiler dxc"
            .to_owned()
    })
}

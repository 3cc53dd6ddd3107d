//! dxc's command line.

use trace_format::ShaderStage;

use super::cache::Product;
use super::process::{Arguments, OUTPUT};
use super::stage::Stage;
use super::{Compiler, Flavor, Unit};
use crate::error::Result;

pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor, stage: &Stage) -> Result<Product> {
    let mut arguments = Arguments::default();
    arguments.add(["-spirv", "-E", unit.entry.as_deref().unwrap_or("main")]).add(defaults(unit));
    if flavor == Flavor::Debug {
        arguments.add(["-fspv-debug=vulkan-with-source"]);
    }
    run(arguments, unit, compiler, stage)
}

pub fn preprocess(unit: &Unit, compiler: &Compiler, stage: &Stage) -> Result<Product> {
    let mut arguments = Arguments::default();
    arguments.add(["-spirv", "-P"]).each("-Fi", [stage.scratch(OUTPUT)]).add(defaults(unit));
    run(arguments, unit, compiler, stage)
}

fn defaults(unit: &Unit) -> impl Iterator<Item = &'static str> {
    let given = |start: &str| unit.flags.iter().any(|flag| flag.starts_with(start));
    let profile: &[&str] = match unit.stage.unwrap_or_default() {
        ShaderStage::Compute => &["-T", "cs_6_6"],
        ShaderStage::Vertex => &["-T", "vs_6_6"],
        // [WaveOpsIncludeHelperLanes] came with this one.
        ShaderStage::Fragment => &["-T", "ps_6_7"],
    };
    let defaults: [(&str, &[&str]); 4] = [
        ("-T", profile),
        ("-HV", &["-HV", "2021"]),
        ("-O", &["-O0"]),
        ("-fspv-target-env", &["-fspv-target-env=vulkan1.3"]),
    ];
    defaults.into_iter().filter(move |(flag, _)| !given(flag)).flat_map(|(_, words)| words).copied()
}

fn run(
    mut arguments: Arguments,
    unit: &Unit,
    compiler: &Compiler,
    stage: &Stage,
) -> Result<Product> {
    let mirror = stage.mirror(unit, str::to_owned)?;
    // Only its format tells how many channels a texel buffer has.
    arguments.add(unit.flags.iter().filter(|flag| *flag != "-fspv-use-unknown-image-format"));
    arguments.each("-D", &unit.defines).each("-I", &mirror.search_path);
    arguments.each("-Fo", [stage.scratch(OUTPUT)]).add([&mirror.main]);
    Ok(Product { inputs: mirror.inputs, ..arguments.run(unit, compiler, stage)? })
}

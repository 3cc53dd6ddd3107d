//! dxc's command line.

use super::cache::Product;
use super::process::{Arguments, OUTPUT};
use super::stage::Stage;
use super::{Compiler, Flavor, Unit, hlsl};
use crate::error::Result;

pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor, stage: &Stage) -> Result<Product> {
    let mirror = stage.mirror(unit, str::to_owned)?;
    let given = |start: &str| unit.flags.iter().any(|flag| flag.starts_with(start));
    let mut arguments = Arguments::default();
    arguments.add(["-spirv", "-E", unit.entry.as_deref().unwrap_or("main")]);
    let defaults: [(&str, &[&str]); 4] = [
        ("-T", &["-T", "cs_6_6"]),
        ("-HV", &["-HV", "2021"]),
        ("-O", &["-O0"]),
        ("-fspv-target-env", &["-fspv-target-env=vulkan1.3"]),
    ];
    arguments.add(defaults.iter().filter(|(flag, _)| !given(flag)).flat_map(|(_, words)| *words));
    if hlsl::wants_16_bits(&unit.flags, &mirror.code) {
        arguments.add(["-enable-16bit-types"]);
    }
    if flavor == Flavor::Debug {
        arguments.add(["-fspv-debug=vulkan-with-source"]);
    }
    arguments.add(&unit.flags).each("-D", &unit.defines).each("-I", &mirror.search_path);
    arguments.each("-Fo", [stage.scratch(OUTPUT)]).add([&mirror.main]);
    Ok(Product { inputs: mirror.inputs, ..arguments.run(unit, compiler, stage)? })
}

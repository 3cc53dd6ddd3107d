//! glslang's command line.

use super::cache::Product;
use super::process::{Arguments, OUTPUT};
use super::stage::Stage;
use super::{Compiler, Flavor, Unit};
use crate::error::Result;

pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor, stage: &Stage) -> Result<Product> {
    let mirror = stage.mirror(unit, str::to_owned)?;
    let run = |debug: Option<&str>| {
        let mut arguments = Arguments::default();
        let short = &unit.stage.unwrap_or_default().name()[..4];
        arguments.add(["-V", "--quiet", "-S", short, "--target-env", "vulkan1.3"]).add(debug);
        arguments.add(["-P#extension GL_GOOGLE_include_directive : enable\n"]);
        arguments.add(&unit.flags).joined("-D", &unit.defines).joined("-I", &mirror.search_path);
        arguments.each("-o", [stage.scratch(OUTPUT)]).add([&mirror.main]).run(unit, compiler, stage)
    };
    let product = match flavor {
        Flavor::Plain => run(None)?,
        // Some versions crash while they describe a shader; lines and names are the next best.
        Flavor::Debug => run(Some("-gVS")).or_else(|_| run(Some("-g")))?,
    };
    Ok(Product { inputs: mirror.inputs, ..product })
}

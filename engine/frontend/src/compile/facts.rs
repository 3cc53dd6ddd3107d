//! Asks a compiler for what its module does not tell: the text after preprocessing, the value of a
//! constant expression, the channels of a texel buffer, and which bindings the source chose.

use std::fs;

use serde_json::Value;
use trace_format::{Language, SourceFile};
use wavedbg_spirv::{Constants, EntryPoint, Module, Resource, ResourceKind};

use super::cache::{self, Product, Purpose};
use super::process::PRINTED;
use super::stage::Stage;
use super::{Compiled, Compiler, Flavor, Tool, Unit, compile, dxc, hlsl, slangc};
use crate::error::Result;
use crate::{Options, scan};

/// The name of the entry point that [`evaluate`] adds.
const PROBE: &str = "wavedbg_probe";

impl Unit {
    /// Fills in `preprocessed` for Slang or HLSL, and the flags that follow from it.
    pub fn preprocess(&mut self, options: &Options) -> Result<()> {
        let code = scan::without_comments(self.code());
        let has_macros =
            !self.defines.is_empty() || self.flags.iter().any(|flag| flag.contains('D'));
        // A text with nothing for the preprocessor to do is its own result.
        self.preprocessed = match has_macros || code.contains('#') || self.code().contains("\\\n") {
            true => preprocessed(self, &Compiler::choose(self.language, options)?)?,
            false => code,
        };
        if self.language == Language::Hlsl {
            self.flags.extend(hlsl::implied_flags(self));
        }
        Ok(())
    }
}

fn preprocessed(unit: &Unit, compiler: &Compiler) -> Result<String> {
    let unit = Unit { entry: None, ..unit.clone() };
    let product = cache::remember(&unit, compiler, Purpose::Preprocess, || {
        let stage = Stage::new()?;
        let product = match compiler.tool {
            Tool::Dxc => dxc::preprocess(&unit, compiler, &stage)?,
            Tool::Slangc | Tool::Glslang | Tool::SpirvAs => {
                slangc::preprocess(&unit, compiler, &stage, str::to_owned)?
            }
        };
        unit.accepted(compiler, product)
    })?;
    let text = String::from_utf8_lossy(&product.output);
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    Ok(code.flat_map(|line| [line, "\n"]).collect())
}

/// The product, with what the compiler printed as its output.
pub(super) fn printed(product: Product, stage: &Stage) -> Product {
    Product { output: fs::read(stage.scratch(PRINTED)).unwrap_or_default(), ..product }
}

/// The value of a constant expression at the end of the shader. The compiler computes it, as the
/// workgroup size of an entry point that is added for this.
pub fn evaluate(unit: &Unit, expression: &str, options: &Options) -> Result<u32> {
    if let Ok(number) = expression.trim_end_matches(['u', 'U']).parse()
        && !expression.starts_with('0')
    {
        return Ok(number);
    }
    let mut probe = Unit { entry: Some(PROBE.to_owned()), stage: None, ..unit.clone() };
    if probe.sections.is_empty() {
        probe.sections.push(SourceFile { text: unit.text.clone(), ..unit.main_source() });
    }
    probe.sections[0].text += &format!("\n[numthreads({expression}, 1, 1)] void {PROBE}() {{}}\n");
    let compiler = Compiler::choose(unit.language, options)?;
    let module = compile(&probe, &compiler, Flavor::Plain)?.module;
    Ok(EntryPoint::find(&module, PROBE)?.group_size(&module, &Constants::new(&module, &[]))?[0])
}

/// The module with each `register` class far from the others, so that two variables share a binding
/// only if the source gives both that binding. None where nothing in the source could.
pub fn with_registers_apart(unit: &Unit, built: &Compiled, options: &Options) -> Option<Module> {
    let texts = built.sources.iter().map(|source| &source.text).chain([&unit.preprocessed]);
    texts.into_iter().find(|text| text.contains("binding"))?;
    let mut shifted = unit.clone();
    let shifts = ["-fvk-t-shift", "100000", "all", "-fvk-u-shift", "200000", "all"];
    shifted.flags.extend(shifts.map(str::to_owned));
    let compiler = Compiler::choose(unit.language, options).ok()?;
    Some(compile(&shifted, &compiler, Flavor::Plain).ok()?.module)
}

/// The channels of each texel buffer or image that the module gives no format, by its name.
pub fn texel_channels(unit: &Unit, built: &Compiled) -> Vec<(String, u8)> {
    let module = &built.module;
    let mut declared = Vec::new();
    for (name, ty) in reflected_resources(&built.reflection) {
        let count = ty["resultType"]["elementCount"].as_u64().unwrap_or(1);
        declared.push((name, count.clamp(1, 4) as u8));
    }
    let texels = Resource::all(module, &Constants::new(module, &[])).into_iter();
    let channels = |resource: Resource| {
        let has_format = wavedbg_spirv::ImageType::of(module, resource.ty)?.format.is_some();
        let is_buffer = matches!(resource.kind, ResourceKind::Texel(_));
        let own = resource.name.trim_start_matches("entryPointParams.");
        let channels = match declared.iter().find(|(name, _)| name == own) {
            _ if has_format => return None,
            Some(&(_, channels)) => channels,
            // dxc, which writes no reflection, gives every other number of channels a format.
            None if is_buffer && unit.language == Language::Hlsl && built.reflection.is_empty() => {
                3
            }
            None => return None,
        };
        Some((resource.name, channels))
    };
    texels.filter_map(channels).collect()
}

/// The type of each resource in slangc's reflection, under the name that its module gives it.
pub(super) fn reflected_resources(reflection: &str) -> Vec<(String, Value)> {
    let reflection: Value = serde_json::from_str(reflection).unwrap_or_default();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let entries = list(&reflection["entryPoints"]);
    let parameters = entries.iter().chain([&reflection]).flat_map(|it| list(&it["parameters"]));
    let name = |item: &Value| item["name"].as_str().unwrap_or_default().to_owned();
    let mut pending: Vec<_> = parameters.map(|it| (name(&it), it["type"].clone())).collect();
    let mut found = Vec::new();
    while let Some((path, ty)) = pending.pop() {
        match ty["kind"].as_str() {
            Some("resource") => found.push((path, ty)),
            Some("struct") => pending.extend(
                list(&ty["fields"])
                    .iter()
                    .map(|field| (format!("{path}.{}", name(field)), field["type"].clone())),
            ),
            Some("array" | "constantBuffer" | "parameterBlock") => {
                pending.push((path, ty["elementType"].clone()));
            }
            _ => {}
        }
    }
    found
}

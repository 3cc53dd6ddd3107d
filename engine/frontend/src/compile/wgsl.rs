//! WGSL through naga, which is built in. Its debug information never changes the program, so there
//! is one build, and it is quick enough to need no cache.

use naga::back::{pipeline_constants, spv};
use naga::valid::{self, ModuleInfo};
use trace_format::Scalar;
use wavedbg_spirv::Module;

use super::{Compiled, Unit, wgsl_names};
use crate::error::{FrontendError, Result};
use crate::scan::{self, pattern};
use crate::{Assignment, numbers};

/// naga lacks this built-in function.
const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// Compiles with the overrides that `settings` name, and takes those out of `settings`.
pub fn compile_wgsl(unit: &Unit, settings: &mut Vec<Assignment>) -> Result<Compiled> {
    let source = for_naga(unit.code());
    let failure = |messages: String| FrontendError::Compile {
        tool: "naga",
        file: unit.shown.clone(),
        messages: messages.trim_end().to_owned(),
    };
    let validate = |module: &naga::Module| -> Result<ModuleInfo> {
        let mut validator =
            valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all());
        validator.subgroup_stages(valid::ShaderStages::all());
        validator.subgroup_operations(valid::SubgroupOperationSet::all());
        let checked = validator.validate(module);
        checked.map_err(|error| failure(error.emit_to_string_with_path(&source, &unit.shown)))
    };
    let parsed = naga::front::wgsl::parse_str(&source)
        .map_err(|error| failure(error.emit_to_string_with_path(&source, &unit.shown)))?;
    let info = validate(&parsed)?;
    let entry = choose_entry(unit, &parsed)?;
    let values = override_values(&parsed, settings)?;
    let stage = naga::ShaderStage::Compute;
    let (module, info) =
        pipeline_constants::process_overrides(&parsed, &info, Some((stage, &entry)), &values)
            .map_err(|error| {
                failure(format!("{error}; an override is given with --set NAME=VALUE"))
            })?;
    let mut module = module.into_owned();
    wgsl_names::store_named_values(&mut module, &info);
    let info = validate(&module)?;

    let main = unit.main_source();
    let language = spv::SourceLanguage::WGSL;
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        force_loop_bounding: false,
        debug_info: Some(spv::DebugInfo { source_code: &source, file_name: &main.name, language }),
        ..spv::Options::default()
    };
    let pipeline = spv::PipelineOptions { shader_stage: stage, entry_point: entry };
    let words = spv::write_vec(&module, &info, &options, Some(&pipeline))
        .map_err(|error| failure(error.to_string()))?;
    let lines = unit.code().lines().count() as u32;
    let overrides = parsed.overrides.iter().filter_map(|(_, item)| item.name.as_deref());
    let tidy = wgsl_names::tidy(&Module::parse(&words)?, lines, &overrides.collect::<Vec<_>>())?;
    let (module, _) = wavedbg_spirv::scrub(&tidy, str::to_owned)?;
    Ok(Compiled {
        module,
        sources: vec![main],
        paths: vec![unit.path.clone()],
        reflection: String::new(),
    })
}

/// naga has subgroups always on, and rejects the directive that asks for them.
fn for_naga(text: &str) -> String {
    let code = scan::without_comments(text);
    let mut source = text.to_owned();
    for found in pattern!(r"(?-u:\b)enable[ \t]+([A-Za-z0-9_, \t]+);").captures_iter(&code) {
        let kept: Vec<&str> = scan::words(&found[1]).filter(|&name| name != "subgroups").collect();
        let new =
            if kept.is_empty() { String::new() } else { format!("enable {};", kept.join(",")) };
        let old = found.get_match();
        if new.len() < old.len() {
            source.replace_range(old.range(), &format!("{new:width$}", width = old.len()));
        }
    }
    if scan::words(&code).any(|word| word == "subgroupElect") && !code.contains("fn subgroupElect")
    {
        source.push_str(ELECT);
    }
    source
}

fn choose_entry(unit: &Unit, module: &naga::Module) -> Result<String> {
    let compute =
        module.entry_points.iter().filter(|entry| entry.stage == naga::ShaderStage::Compute);
    let known: Vec<String> = compute.map(|entry| entry.name.clone()).collect();
    crate::shader::choose_entry(
        &unit.shown,
        unit.entry.as_deref(),
        known,
        module.entry_points.len(),
    )
}

fn override_values(
    module: &naga::Module,
    settings: &mut Vec<Assignment>,
) -> Result<naga::back::PipelineConstants> {
    let mut values = naga::back::PipelineConstants::default();
    for (_, item) in module.overrides.iter() {
        let name = item.name.clone().unwrap_or_default();
        let by_id = item.id.map(|id| format!("id:{id}"));
        let scalar = match module.types[item.ty].inner.scalar_kind() {
            Some(naga::ScalarKind::Bool) => Scalar::Bool,
            Some(naga::ScalarKind::Sint) => Scalar::Int(32),
            Some(naga::ScalarKind::Uint) => Scalar::Uint(32),
            _ => Scalar::Float(64),
        };
        let names_it =
            |given: &mut Assignment| given.name == name || Some(&given.name) == by_id.as_ref();
        for given in settings.extract_if(.., names_it) {
            let bits = numbers::parse(given.value.trim(), scalar).map_err(|problem| {
                FrontendError::input(format!("--set {}", given.name), problem)
            })?;
            let key = item.id.map_or(name.clone(), |id| id.to_string());
            values.insert(key, scalar.number(bits).to_f64());
        }
    }
    Ok(values)
}

//! WGSL through naga, which is built in. Its debug information never changes the program, so there
//! is one build, and it is quick enough to need no cache.

mod directives;
mod items;
mod library;
mod lines;
mod link;
mod names;

use std::error::Error;

use naga::back::{pipeline_constants, spv};
use naga::valid::{self, ModuleInfo};
use trace_format::{Scalar, ShaderStage};
use wavedbg_spirv::Module;

use self::directives::Files;
use self::lines::Lines;
use super::{Compiled, Unit};
use crate::error::{FrontendError, Result};
use crate::scan::{self, pattern};
use crate::{Assignment, numbers};

/// naga lacks this built-in function.
const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// WGSL's `discard` makes a helper, but naga's ends the lane. A call of this, which is as long, stands
/// in for it.
const DEMOTE: &str = "_dmte";

/// Compiles with the overrides that `settings` name, and takes those out of `settings`.
pub fn compile_wgsl(unit: &Unit, settings: &mut Vec<Assignment>) -> Result<Compiled> {
    let (mut rest, mut demotes) = (settings.clone(), true);
    // naga takes a `discard` in place of a last `return`, which only one that ends the lane can be.
    match compile(unit, &mut rest, &mut demotes) {
        Err(_) if demotes => compile(unit, settings, &mut false),
        result => result.inspect(|_| *settings = rest),
    }
}

/// `demotes` says whether `discard` is to make a helper, and is cleared if there is none.
fn compile(unit: &Unit, settings: &mut Vec<Assignment>, demotes: &mut bool) -> Result<Compiled> {
    let mut files = Files::new(unit);
    let mut linked = link::link(&mut files)?;
    linked.code = for_naga(&linked.code);
    let discard = pattern!(r"(?-u:\b)discard(\s*;)");
    *demotes &= discard.is_match(&linked.code);
    if *demotes {
        let calling = discard.replace_all(&linked.code, format!("{DEMOTE}()$1"));
        linked.code = format!("{calling}\nfn {DEMOTE}() {{}}\n");
    }
    let mut parsed = naga::front::wgsl::parse_str(&linked.code);
    if parsed.as_ref().is_err_and(|error| error.message().contains("`subgroupElect`")) {
        linked.code.push_str(ELECT);
        parsed = naga::front::wgsl::parse_str(&linked.code);
    }
    let lines = Lines::new(&linked, &files);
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
        validator.validate(module).map_err(|error| {
            // The narrowest span comes last, and says best where to look.
            let labels: Vec<_> =
                error.spans().map(|(span, label)| (*span, label.as_str())).collect();
            let causes =
                std::iter::successors(error.as_inner().source(), |cause| (*cause).source());
            let message = error.as_inner().to_string();
            failure(lines.error(
                &message,
                labels.into_iter().rev(),
                causes.map(|it| it.to_string()),
            ))
        })
    };
    let parsed = parsed.map_err(|error| {
        failure(lines.error(error.message(), error.labels(), error.notes().map(str::to_owned)))
    })?;
    let info = validate(&parsed)?;
    let (entry, stage) = choose_entry(unit, &parsed)?;
    let values = override_values(&parsed, settings)?;
    let (module, info) =
        pipeline_constants::process_overrides(&parsed, &info, Some((stage, &entry)), &values)
            .map_err(|error| {
                failure(format!("{error}; an override is given with --set NAME=VALUE"))
            })?;
    let mut module = module.into_owned();
    names::store_named_values(&mut module, &info);
    let info = validate(&module)?;

    let (source, main) = (lines.shorten(&mut module), &files.sources[0]);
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
    let overrides = parsed.overrides.iter().filter_map(|(_, item)| item.name.as_deref());
    let module = lines.restore(&Module::parse(&words)?)?;
    let module =
        if *demotes { wavedbg_spirv::with_calls_as_demotions(&module, DEMOTE)? } else { module };
    let module = names::tidy(&module, &overrides.collect::<Vec<_>>())?;
    Ok(Compiled { module, sources: files.sources, paths: files.paths, reflection: String::new() })
}

/// naga has subgroups always on, and rejects the directive that asks for them.
fn for_naga(code: &str) -> String {
    let mut source = code.to_owned();
    for found in pattern!(r"(?-u:\b)enable[ \t]+([A-Za-z0-9_, \t]+);").captures_iter(code) {
        let kept: Vec<&str> = scan::words(&found[1]).filter(|&name| name != "subgroups").collect();
        let new =
            if kept.is_empty() { String::new() } else { format!("enable {};", kept.join(",")) };
        let old = found.get_match();
        if new.len() < old.len() {
            source.replace_range(old.range(), &format!("{new:width$}", width = old.len()));
        }
    }
    source
}

fn choose_entry(unit: &Unit, module: &naga::Module) -> Result<(String, naga::ShaderStage)> {
    let ours = |entry: &naga::EntryPoint| match entry.stage {
        naga::ShaderStage::Compute => Some(ShaderStage::Compute),
        naga::ShaderStage::Vertex => Some(ShaderStage::Vertex),
        naga::ShaderStage::Fragment => Some(ShaderStage::Fragment),
        _ => None,
    };
    let all: Vec<_> = module.entry_points.iter().map(|it| (it.name.clone(), ours(it))).collect();
    let (name, stage) =
        crate::entries::choose(&unit.shown, unit.entry.as_deref(), unit.stage, &all)?;
    let chosen = module.entry_points.iter().find(|it| it.name == name && ours(it) == Some(stage));
    Ok((name, chosen.expect("it is one of these").stage))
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

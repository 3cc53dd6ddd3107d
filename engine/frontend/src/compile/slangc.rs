//! slangc's command line.

use std::fs;
use std::path::{Path, PathBuf};

use trace_format::Language;
use wavedbg_spirv::Module;

use super::cache::{self, Product, Purpose};
use super::facts::printed;
use super::process::{Arguments, OUTPUT};
use super::stage::Stage;
use super::{Compiler, Flavor, Unit, hlsl};
use crate::error::{FrontendError, Result};

/// The first two warn of `register` without a Vulkan binding, and the third of `#pragma pack_matrix`.
/// We sort out both ourselves.
const QUIET: &str = "39029,39001,15601";

pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor, stage: &Stage) -> Result<Product> {
    let mut arguments = Arguments::default();
    let is_hlsl = unit.language == Language::Hlsl;
    if unit.language == Language::Glsl {
        arguments.add(["-lang", "glsl"]);
    } else if is_hlsl || !has_known_ending(unit) {
        // Read as HLSL, the variable of a `for` would outlive its loop.
        arguments.add(["-lang", "slang"]);
    }
    // slangc refuses bytes that are not UTF-8 even in a comment, and takes them once decoded.
    if is_hlsl || !unit.sections.is_empty() || unit.text.contains(char::REPLACEMENT_CHARACTER) {
        let edit = |text: &str| match is_hlsl {
            true => hlsl::edit_for_compiling(unit, text),
            false => hlsl::with_uint(text),
        };
        let mirror = stage.mirror(unit, edit)?;
        arguments.add([&mirror.main]);
        if let Some(prelude) = hlsl::prelude(unit).filter(|_| is_hlsl) {
            let path = stage.scratch(hlsl::PRELUDE_NAME);
            fs::write(&path, prelude).map_err(FrontendError::file("write", &path))?;
            arguments.add([path]);
        }
        arguments.each("-I", &mirror.search_path).each("-I", [unit.folder()]);
    } else {
        arguments.add([&unit.path]);
    }
    match is_hlsl {
        true => arguments.add(hlsl::compiling_flags(unit)),
        false => arguments.add(&unit.flags).joined("-D", &unit.defines),
    };
    // The pinned build has no optimizer, and fails at any other level.
    arguments.add(["-target", "spirv", "-O0", if flavor == Flavor::Debug { "-g2" } else { "-g0" }]);
    arguments.add(["-fvk-use-entrypoint-name", "-warnings-disable", QUIET]);
    arguments.each("-I", &unit.include_folders);
    if let Some(entry) = &unit.entry {
        arguments.add(["-entry", entry, "-stage", unit.stage.unwrap_or_default().name()]);
    }
    if is_hlsl && unit.stage == Some(trace_format::ShaderStage::Fragment) {
        // After HLSL's `discard`, a lane goes on as a helper.
        arguments.add(["-capability", "SPV_EXT_demote_to_helper_invocation"]);
    }
    let reflection = stage.scratch("reflection.json");
    arguments.each("-reflection-json", [&reflection]).each("-o", [stage.scratch(OUTPUT)]);
    let mut product = run(arguments, unit, compiler, stage)?;
    product.reflection = String::from_utf8_lossy(&fs::read(reflection).unwrap_or_default()).into();
    if is_hlsl && product.succeeded {
        hlsl::refuse_by_text(unit, compiler)?;
        hlsl::refuse_by_warnings(unit, &product)?;
    }
    Ok(product)
}

/// Whether slangc tells the language from the file's ending, which it reads in lower case alone.
fn has_known_ending(unit: &Unit) -> bool {
    let ending = unit.path.extension().unwrap_or_default();
    crate::Format::of(&unit.path).is_some() && ending == ending.to_ascii_lowercase()
}

/// The tokens of the unit after preprocessing, with each file as `edit` changes it first.
pub fn preprocess(
    unit: &Unit,
    compiler: &Compiler,
    stage: &Stage,
    edit: fn(&str) -> String,
) -> Result<Product> {
    let is_hlsl = unit.language == Language::Hlsl;
    let mirror = stage.mirror(unit, |text| match is_hlsl {
        true => edit(&hlsl::edit_for_preprocessing(text)),
        false => edit(text),
    })?;
    let mut arguments = Arguments::default();
    arguments.add(["-lang", "slang", "-E"]).add([&mirror.main]).each("-I", &mirror.search_path);
    arguments.each("-I", [unit.folder()]).each("-I", &unit.include_folders);
    let flags = if is_hlsl { hlsl::preprocessing_flags(unit) } else { unit.flags.clone() };
    // Most other flags are an error without a target or an entry point.
    let mut rest = flags.iter();
    while let Some(flag) = rest.next() {
        match flag.as_str() {
            "-D" | "-I" => arguments.add([flag]).add(rest.next()),
            _ if flag.starts_with("-D") || flag.starts_with("-I") => arguments.add([flag]),
            _ => continue,
        };
    }
    arguments.joined("-D", unit.defines.iter().filter(|_| !is_hlsl));
    Ok(printed(Product { inputs: mirror.inputs, ..arguments.run(unit, compiler, stage)? }, stage))
}

/// What `slangc FILE FLAGS` prints, messages first, with a SPIR-V binary disassembled.
pub fn print_with_slangc(unit: &Unit, compiler: &Compiler) -> Result<String> {
    let product = cache::remember(unit, compiler, Purpose::Print, || {
        let stage = Stage::new()?;
        let mut arguments = Arguments::default();
        arguments.add([&unit.path]).add(&unit.flags);
        arguments.each("-I", &unit.include_folders).joined("-D", &unit.defines);
        Ok(printed(run(arguments, unit, compiler, &stage)?, &stage))
    })?;
    let output = match Module::from_bytes(&product.output) {
        Ok(module) => wavedbg_spirv::listing(&module),
        Err(_) => String::from_utf8_lossy(&product.output).into_owned(),
    };
    // The frame is that of Slang's own test runner, which some checks name.
    let code = if product.succeeded { 0 } else { -1 };
    let messages = product.messages;
    Ok(format!(
        "result code = {code}\nstandard error = {{\n{messages}}}\nstandard output = {{\n{output}\n}}\n"
    ))
}

fn run(
    mut arguments: Arguments,
    unit: &Unit,
    compiler: &Compiler,
    stage: &Stage,
) -> Result<Product> {
    let list = stage.scratch("inputs.d");
    let mut product = arguments.each("-depfile", [&list]).run(unit, compiler, stage)?;
    let rules = String::from_utf8_lossy(&fs::read(list).unwrap_or_default()).into_owned();
    let real = |seen: &String| unit.real_path(seen, &product.stage_root);
    let mut read = prerequisites(&rules);
    read.retain(|seen| !seen.ends_with(hlsl::PRELUDE_NAME));
    let inputs: Vec<PathBuf> = read.iter().map(real).collect();
    product.inputs =
        inputs.into_iter().filter(|path| *path != unit.path && Path::is_file(path)).collect();
    Ok(product)
}

/// The words of Makefile rules, other than their targets.
fn prerequisites(rules: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut chars = rules.chars();
    while let Some(c) = chars.next() {
        let last = words.len() - 1;
        match c {
            '\\' | '$' => words[last].extend(chars.next().filter(|&next| next != '\n')),
            ':' => words[last].clear(),
            ' ' | '\n' | '\r' => words.push(String::new()),
            _ => words[last].push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

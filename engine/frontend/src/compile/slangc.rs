//! slangc's command line.

use std::fs;
use std::path::{Path, PathBuf};

use trace_format::Language;
use wavedbg_spirv::Module;

use super::cache::{self, Product};
use super::process::{Arguments, OUTPUT, PRINTED};
use super::stage::Stage;
use super::{Compiler, Flavor, Unit, hlsl};
use crate::error::Result;

/// Both warn of `register` without a Vulkan binding, which we sort out ourselves.
const QUIET: &str = "39029,39001";

pub fn compile(unit: &Unit, compiler: &Compiler, flavor: Flavor, stage: &Stage) -> Result<Product> {
    let mut arguments = Arguments::default();
    let is_hlsl = unit.language == Language::Hlsl;
    if unit.language == Language::Glsl {
        arguments.add(["-lang", "glsl"]);
    } else if is_hlsl || crate::Format::of(&unit.path).is_none() {
        // Read as HLSL, the variable of a `for` would outlive its loop.
        arguments.add(["-lang", "slang"]);
    }
    // slangc refuses bytes that are not UTF-8 even in a comment, and takes them once decoded.
    if is_hlsl || !unit.sections.is_empty() || unit.text.contains(char::REPLACEMENT_CHARACTER) {
        let mirror = stage.mirror(unit, hlsl::edit_for_slangc)?;
        arguments.add([&mirror.main]).each("-I", &mirror.search_path).each("-I", [unit.folder()]);
        match is_hlsl {
            true => arguments.add(hlsl::flags_for_slangc(&unit.flags, &mirror.code)),
            false => arguments.add(&unit.flags),
        };
    } else {
        arguments.add([&unit.path]).add(&unit.flags);
    }
    // The pinned build has no optimizer, and fails at any other level.
    arguments.add(["-target", "spirv", "-O0", if flavor == Flavor::Debug { "-g2" } else { "-g0" }]);
    arguments.add(["-fvk-use-entrypoint-name", "-warnings-disable", QUIET]);
    arguments.each("-I", &unit.include_folders).joined("-D", &unit.defines);
    if let Some(entry) = &unit.entry {
        arguments.add(["-entry", entry, "-stage", "compute"]);
    }
    let reflection = stage.scratch("reflection.json");
    arguments.each("-reflection-json", [&reflection]).each("-o", [stage.scratch(OUTPUT)]);
    let mut product = run(arguments, unit, compiler, stage)?;
    product.reflection = String::from_utf8_lossy(&fs::read(reflection).unwrap_or_default()).into();
    Ok(product)
}

/// What `slangc FILE FLAGS` prints, messages first, with a SPIR-V binary disassembled.
pub fn print_with_slangc(unit: &Unit, compiler: &Compiler) -> Result<String> {
    let product = cache::remember(unit, compiler, "print", || {
        let stage = Stage::new()?;
        let mut arguments = Arguments::default();
        arguments.add([&unit.path]).add(&unit.flags);
        arguments.each("-I", &unit.include_folders).joined("-D", &unit.defines);
        let product = run(arguments, unit, compiler, &stage)?;
        Ok(Product { output: fs::read(stage.scratch(PRINTED)).unwrap_or_default(), ..product })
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
    let inputs: Vec<PathBuf> = prerequisites(&rules).iter().map(real).collect();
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

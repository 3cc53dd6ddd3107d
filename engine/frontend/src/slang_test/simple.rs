//! `SIMPLE(filecheck=...)` directives, which check what slangc prints. Nothing is executed.

use super::Directive;
use super::directive::has_side_effects;
use crate::Options;
use crate::compile::{Compiler, Unit, print_with_slangc};
use crate::error::Result;
use crate::filecheck::Checks;
use crate::text::excerpt;

/// The targets that slangc emits with no other compiler's help.
const OWN_TARGETS: [&str; 14] = [
    "hlsl",
    "glsl",
    "metal",
    "wgsl",
    "cuda",
    "cu",
    "cuh",
    "cpp",
    "c",
    "hpp",
    "host-cpp",
    "torch",
    "spirv",
    "spirv-asm",
];

/// How one directive went. Each sentence starts with the directive's line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SimpleOutcome {
    Passed,
    Failed(String),
    Skipped(String),
}

/// Runs the directive, if it is an enabled `SIMPLE` one with checks.
pub fn run_simple(
    directive: &Directive,
    unit: &Unit,
    options: &Options,
) -> Result<Option<SimpleOutcome>> {
    let wanted = directive.enabled && directive.command == "SIMPLE";
    let Some(prefix) = directive.option("filecheck").filter(|_| wanted) else { return Ok(None) };
    let about = |what: String| format!("SIMPLE on line {}: {what}", directive.line);
    let flags = match flags(&directive.arguments) {
        Ok(flags) => flags,
        Err(why) => return Ok(Some(SimpleOutcome::Skipped(about(why)))),
    };
    let checks = match Checks::parse(&unit.text, prefix, &unit.shown) {
        Err(error) if error.is_out_of_scope() => {
            return Ok(Some(SimpleOutcome::Skipped(about(error.to_string()))));
        }
        other => other?,
    };
    if checks.is_empty() {
        return Ok(Some(SimpleOutcome::Failed(about(format!("no line has the prefix {prefix}")))));
    }
    let compiler = Compiler::slangc(options)?;
    let printed = print_with_slangc(&Unit { flags, ..unit.clone() }, &compiler)?;
    let Some(mismatch) = checks.first_mismatch(&printed) else {
        return Ok(Some(SimpleOutcome::Passed));
    };
    let error = printed
        .lines()
        .find(|line| line.contains("error[") || line.contains(": error "))
        .map(str::trim);
    Ok(Some(match error {
        _ if printed.contains("failed to load downstream compiler") => SimpleOutcome::Skipped(
            about("it needs a compiler that this slangc cannot load".to_owned()),
        ),
        Some(error) => SimpleOutcome::Failed(about(format!(
            "{}; slangc says: {}",
            mismatch.message,
            excerpt(error)
        ))),
        None => SimpleOutcome::Failed(about(mismatch.message)),
    }))
}

/// slangc's flags for the directive's arguments, or why it cannot run here.
fn flags(arguments: &[String]) -> std::result::Result<Vec<String>, String> {
    if let Some(flag) = arguments.iter().find(|flag| has_side_effects(flag)) {
        return Err(format!("{flag} would write a file or start a program"));
    }
    if arguments.iter().any(|flag| flag == "-emit-spirv-via-glsl") {
        return Err("-emit-spirv-via-glsl needs another compiler".to_owned());
    }
    let mut flags = arguments.to_vec();
    for at in (1..arguments.len()).filter(|&at| arguments[at - 1] == "-target") {
        let target = arguments[at].replace("-assembly", "-asm");
        if !OWN_TARGETS.contains(&&*target) {
            return Err(format!("the target {target} needs another compiler"));
        }
        if target.starts_with("spirv") {
            flags[at] = "spirv".to_owned();
            flags.push("-O0".to_owned());
        }
    }
    Ok(flags)
}

//! `SIMPLE(filecheck=...)` directives, which check what slangc prints. Nothing is executed.

use wavedbg_frontend::Options;
use wavedbg_frontend::Result;
use wavedbg_frontend::text::excerpt;
use wavedbg_frontend::{Compiler, Unit, print_with_slangc};

use super::Directive;
use super::directive::has_side_effects;
use crate::filecheck::Checks;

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

/// Runs each enabled `SIMPLE` directive that has checks.
pub fn run_simple(
    directives: &[Directive],
    unit: &Unit,
    options: &Options,
) -> Result<Vec<SimpleOutcome>> {
    let mut outcomes = Vec::new();
    let mut is_too_new = false;
    for directive in directives.iter().filter(|line| line.enabled && line.command == "SIMPLE") {
        let Some(prefix) = directive.option("filecheck") else { continue };
        let outcome =
            match (flags(&directive.arguments), Checks::parse(&unit.text, prefix, &unit.shown)) {
                (Err(why), _) => SimpleOutcome::Skipped(why),
                (_, Err(error)) if error.is_out_of_scope() => {
                    SimpleOutcome::Skipped(error.to_string())
                }
                (_, Err(error)) => SimpleOutcome::Failed(error.to_string()),
                (_, Ok(checks)) if checks.is_empty() => {
                    SimpleOutcome::Failed(format!("no line has the prefix {prefix}"))
                }
                (Ok(flags), Ok(checks)) => {
                    let printed = print_with_slangc(
                        &Unit { flags, ..unit.clone() },
                        &Compiler::slangc(options)?,
                    )?;
                    let outcome = judge(directive, &checks, &printed);
                    is_too_new |= outcome != SimpleOutcome::Passed
                        && printed.contains("unknown language version");
                    outcome
                }
            };
        outcomes.push((directive.line, outcome));
    }
    let explain = |(line, outcome)| match outcome {
        SimpleOutcome::Passed => SimpleOutcome::Passed,
        SimpleOutcome::Failed(_) if is_too_new => SimpleOutcome::Skipped(format!(
            "SIMPLE on line {line}: the file names a language version that is newer than this slangc"
        )),
        SimpleOutcome::Failed(why) => {
            SimpleOutcome::Failed(format!("SIMPLE on line {line}: {why}"))
        }
        SimpleOutcome::Skipped(why) => {
            SimpleOutcome::Skipped(format!("SIMPLE on line {line}: {why}"))
        }
    };
    Ok(outcomes.into_iter().map(explain).collect())
}

fn judge(directive: &Directive, checks: &Checks, printed: &str) -> SimpleOutcome {
    let mismatch = match checks.judge(printed) {
        Ok(None) => return SimpleOutcome::Passed,
        Ok(Some(mismatch)) => mismatch.message,
        Err(error) => error.to_string(),
    };
    let has = |fits: fn(&str) -> bool| directive.arguments.iter().any(|word| fits(word));
    let optimizes = has(|word| word.starts_with("-O") && word != "-O0")
        && has(|word| word.starts_with("spirv"));
    let error = printed.lines().find(|line| line.contains("error[") || line.contains(": error "));
    match error {
        _ if printed.contains("failed to load downstream compiler") => {
            SimpleOutcome::Skipped("it needs a compiler that this slangc cannot load".to_owned())
        }
        Some(error) => {
            SimpleOutcome::Failed(format!("{}; slangc says: {}", mismatch, excerpt(error.trim())))
        }
        None if optimizes => SimpleOutcome::Skipped(
            "it checks optimized SPIR-V, and slangc is run with -O0".to_owned(),
        ),
        None if printed.contains("\nopcode ") || printed.contains(" = opcode ") => {
            SimpleOutcome::Skipped("it checks instructions that wavedbg cannot name".to_owned())
        }
        None => SimpleOutcome::Failed(mismatch),
    }
}

/// slangc's flags for the directive's arguments, or why it cannot run here.
fn flags(arguments: &[String]) -> std::result::Result<Vec<String>, String> {
    if let Some(flag) = arguments.iter().find(|flag| has_side_effects(flag)) {
        return Err(format!("{flag} would write a file or start a program"));
    }
    if arguments.iter().any(|flag| flag == "-emit-spirv-via-glsl") {
        return Err("-emit-spirv-via-glsl needs another compiler".to_owned());
    }
    if let Some(module) = arguments.iter().find(|word| word.ends_with(".slang-module")) {
        return Err(format!("it reads {module}, which another directive would write"));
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

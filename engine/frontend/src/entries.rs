//! Which entry point of a file runs, and for which stage.

use trace_format::ShaderStage;

use crate::compile::Unit;
use crate::error::{FrontendError, Result};
use crate::scan::{self, pattern};

pub(crate) const OTHER_STAGES: &str = "stages other than compute, vertex and fragment";

/// An entry point's name, and its stage unless that is one that no back end runs.
pub(crate) type Entry = (String, Option<ShaderStage>);

/// The entry points that the attributes of Slang or HLSL mark.
pub(crate) fn marked(unit: &Unit) -> Vec<Entry> {
    let stage = |name: &str| match name {
        "compute" => Some(ShaderStage::Compute),
        "vertex" => Some(ShaderStage::Vertex),
        "fragment" | "pixel" => Some(ShaderStage::Fragment),
        _ => None,
    };
    let entries = scan::entries(&unit.preprocessed).into_iter();
    entries.map(|entry| (entry.name.to_owned(), stage(entry.stage))).collect()
}

/// Gives a unit of Slang or HLSL its entry point and its stage, as far as its text tells.
pub(crate) fn settle(unit: &mut Unit) -> Result<()> {
    let (mut all, code) = (marked(unit), &unit.preprocessed);
    // HLSL marks no pixel shader, but its result does.
    let to_target = pattern!(r"([A-Za-z_][A-Za-z0-9_]*)\s*\([^{};]*\)\s*:\s*(?i:SV_Target)");
    for found in to_target.captures_iter(code) {
        let head = found.get_match().as_str();
        // The match may begin at an attribute.
        let name = head
            .rsplit_once(']')
            .filter(|(before, _)| before.matches('(').count() == before.matches(')').count());
        let name = name
            .and_then(|(_, rest)| scan::words(rest.split('(').next()?).last())
            .unwrap_or(&found[1]);
        if all.iter().all(|(known, _)| known != name) {
            all.push((name.to_owned(), Some(ShaderStage::Fragment)));
        }
    }
    let has_target = || pattern!(r":\s*(?i:SV_Target)").is_match(code);
    if let Some(name) = &unit.entry {
        let own = all.iter().find(|(known, _)| known == name).map(|(_, stage)| *stage);
        if own == Some(None) {
            return Err(FrontendError::unsupported(&unit.shown, OTHER_STAGES));
        }
        let guess = || (all.is_empty() && has_target()).then_some(ShaderStage::Fragment);
        unit.stage = own.flatten().or(unit.stage).or_else(guess);
        return Ok(());
    }
    let has = |stage| all.iter().any(|(_, own)| *own == Some(stage));
    if all.is_empty()
        || unit.stage.is_some_and(|stage| stage != ShaderStage::Compute && !has(stage))
    {
        unit.stage = unit.stage.or(has_target().then_some(ShaderStage::Fragment));
        let usual: &[&str] = match unit.stage.unwrap_or_default() {
            ShaderStage::Compute => &["main", "computeMain"],
            ShaderStage::Vertex => &["vertexMain", "VSMain", "vsMain", "mainVS", "main"],
            ShaderStage::Fragment => &["fragmentMain", "PSMain", "psMain", "mainPS", "main"],
        };
        let is_free = |name: &&&str| all.iter().all(|(known, _)| known != **name);
        let found =
            usual.iter().filter(is_free).find(|name| scan::words(code).any(|word| word == **name));
        if found.is_some() || all.is_empty() {
            unit.entry = found.map(|name| (*name).to_owned());
            return Ok(());
        }
    }
    // A file that includes other kernels means the one that it names itself.
    let own = scan::without_comments(unit.code());
    let is_own =
        |(name, stage): &Entry| stage.is_some() && scan::words(&own).any(|word| word == name);
    if all.iter().any(is_own) {
        all.retain(is_own);
    }
    let (name, stage) = choose(&unit.shown, None, unit.stage, &all)?;
    (unit.entry, unit.stage) = (Some(name), Some(stage));
    Ok(())
}

/// The entry point that was asked for, or the only one of its stage. Without a stage, a compute shader
/// goes before a fragment shader, and that before a vertex shader.
pub(crate) fn choose(
    file: &str,
    asked: Option<&str>,
    stage: Option<ShaderStage>,
    all: &[Entry],
) -> Result<(String, ShaderStage)> {
    let stages = [ShaderStage::Compute, ShaderStage::Fragment, ShaderStage::Vertex];
    let stages = stages.into_iter().filter(|own| stage.is_none_or(|stage| stage == *own));
    let of = |stage| {
        all.iter().filter(move |(_, own)| *own == Some(stage)).map(|(name, _)| name.clone())
    };
    let named = stages.clone().find(|&stage| of(stage).any(|name| Some(&*name) == asked));
    let first = stages.clone().find(|&stage| of(stage).next().is_some());
    let (file, stage) = (file.to_owned(), named.or(first).or(stage).unwrap_or_default());
    let mut known: Vec<String> = of(stage).collect();
    let is_other =
        |(name, stage): &Entry| stage.is_none() && (known.is_empty() || Some(&**name) == asked);
    match (asked, known.len()) {
        (Some(name), _) if named.is_some() => Ok((name.to_owned(), stage)),
        _ if all.iter().any(is_other) => Err(FrontendError::unsupported(file, OTHER_STAGES)),
        (Some(name), _) => Err(FrontendError::UnknownEntry {
            file,
            stage: stage.name(),
            name: name.to_owned(),
            known,
        }),
        (None, 0) => {
            Err(FrontendError::input(file, format!("it has no {} entry point", stage.name())))
        }
        (None, 1) => Ok((known.remove(0), stage)),
        (None, _) => Err(FrontendError::SeveralEntries { file, known }),
    }
}

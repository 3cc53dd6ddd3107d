//! Runs and answers as JSON. Scripts depend on these keys: add to them, and never change one.

use serde_json::{Map, Value, json};
use trace_format::{Backend, Finding, Location, Maps, Number, printable};
use wavedbg_debugger::Fact;
use wavedbg_runner::{Report, Timing};

use crate::report::values;

/// The most scalars of one buffer.
const MAX_VALUES: usize = 4096;

/// A value as one line. What a terminal would act on is escaped, even where JSON allows it.
pub fn line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        match matches!(c, ' '..='~') || printable(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            true => line.push(c),
            false => line += &format!("\\u{:04x}", u32::from(c)),
        }
    }
    line + "\n"
}

pub fn report(report: &Report) -> Value {
    let trace = &report.trace;
    let (execution, maps) = (&trace.execution, &trace.maps);
    let mut buffers = Map::new();
    for (id, _) in execution.outputs.iter().filter(|(_, output)| output.is_some()) {
        let name = &trace.dispatch.buffers[id].name;
        let key =
            if buffers.contains_key(name) { format!("{name}#{}", id.0) } else { name.clone() };
        buffers.insert(
            key,
            values(report, id)
                .take(MAX_VALUES)
                .map(|value| value.map_or(Value::Null, number))
                .collect(),
        );
    }
    let (backend, device) = match &execution.backend {
        Backend::Emulator => ("emulator", None),
        Backend::Vulkan { device, .. } => ("vulkan", Some(device)),
    };
    let prints = execution.prints.iter().map(|print| {
        let (file, line) = place(maps, print.location);
        json!({"group": print.group, "wave": print.wave, "lane": print.lane.0, "file": file, "line": line, "text": print.text})
    });
    json!({
        "verdict": trace.judgement.verdict.name(),
        "backend": backend,
        "device": device,
        "wave_size": trace.options.wave_size,
        "groups": trace.dispatch.groups,
        "group_size": maps.group_size,
        "ending": execution.ending.name(),
        "buffers": buffers,
        "findings": execution.findings.iter().map(|found| finding(found, maps)).collect::<Value>(),
        "failures": trace.judgement.failures,
        "prints": prints.collect::<Value>(),
        "notices": trace.notices,
        "timing": timing(report.timing),
    })
}

pub fn timing(timing: Timing) -> Value {
    json!({"compile_s": timing.compile, "execute_s": timing.execute,
        "dispatch_s": timing.device.plain, "recording_dispatch_s": timing.device.recording})
}

pub fn finding(finding: &Finding, maps: &Maps) -> Value {
    let related = finding.related.iter().map(|related| {
        let (file, line) = place(maps, Some(related.location));
        json!({"file": file, "line": line, "label": related.label})
    });
    let (file, line) = place(maps, finding.location);
    json!({
        "code": finding.code.name(),
        "severity": finding.code.severity().name(),
        "message": finding.message,
        "file": file,
        "line": line,
        "related": related.collect::<Value>(),
        "group": finding.group,
        "wave": finding.wave,
        "lanes": format!("{:#x}", finding.lanes.0),
        "wave_size": finding.wave_size,
        "step": finding.step,
        "count": finding.count,
    })
}

/// A float keeps the digits of its own width. NaN and the infinities are strings.
fn number(number: Number) -> Value {
    match number {
        Number::Bool(value) => value.into(),
        Number::Int(value) => value.into(),
        Number::Uint(value) => value.into(),
        Number::Float(_) | Number::Double(_) => {
            let text = number.to_string();
            let finite = text.parse().ok().and_then(serde_json::Number::from_f64);
            finite.map_or(Value::String(text), Value::Number)
        }
    }
}

fn place(maps: &Maps, location: Option<Location>) -> (Option<&str>, Option<u32>) {
    location.map(|at| (maps.files[at.file].name.as_str(), at.line)).unzip()
}

/// Facts as a JSON object.
pub fn record(facts: Vec<(&'static str, Fact)>) -> Value {
    facts
        .into_iter()
        .map(|(name, fact)| (name.to_owned(), value(fact)))
        .collect::<Map<_, _>>()
        .into()
}

fn value(fact: Fact) -> Value {
    match fact {
        Fact::None => Value::Null,
        Fact::Number(value) => number(value),
        Fact::Text(text) => text.into(),
        Fact::Mask(mask) => mask.to_string().into(),
        Fact::List(facts) => facts.into_iter().map(value).collect(),
        Fact::Record(facts) => record(facts),
    }
}

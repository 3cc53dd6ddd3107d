//! Runs and answers as JSON. Scripts depend on these keys: add to them, and never change one.

use serde_json::{Map, Value, json};
use trace_format::{Backend, Finding, Location, Maps, printable};
use wavedbg_debugger::json_number;
use wavedbg_frontend::images::{extent, format_name};
use wavedbg_runner::{Ran, Report, Timing};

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

/// The keys that are about one dispatch speak of the last one.
pub fn report(report: &Report) -> Value {
    let (mut buffers, mut images) = (Map::new(), Map::new());
    for (number, snapshot) in &report.outputs {
        let values = values(snapshot).take(MAX_VALUES);
        let values: Value = values.map(|value| value.map_or(Value::Null, json_number)).collect();
        let (all, value) = match snapshot.view.image {
            None => (&mut buffers, values),
            Some(image) => (
                &mut images,
                json!({"size": extent(&image), "format": format_name(image.format),
                "mips": image.mips, "values": values}),
            ),
        };
        let name = &snapshot.name;
        all.insert(
            if all.contains_key(name) { format!("{name}#{number}") } else { name.clone() },
            value,
        );
    }
    let (all, last) = (|| report.dispatches.iter(), report.last());
    let (backend, device) = match &last.backend {
        Backend::Emulator => ("emulator", None),
        Backend::Vulkan { device, .. } => ("vulkan", Some(device)),
    };
    let prints = all().flat_map(|ran| {
        ran.prints.iter().map(|print| {
            let (file, line) = place(ran.maps(), print.location);
            json!({"dispatch": ran.known_as(), "group": print.group.coordinates(), "wave": print.wave, "lane": print.lane.0,
                "file": file, "line": line, "text": print.text})
        })
    });
    let findings = all().flat_map(|ran| {
        ran.findings.iter().map(|found| finding(found, ran.maps(), ran.known_as()))
    });
    let dispatch = |ran: &Ran| {
        json!({"number": ran.known_as(), "shader": ran.shader.to_string_lossy(), "entry": ran.entry(), "groups": ran.groups,
            "group_size": ran.maps().group_size, "wave_size": ran.options.wave_size, "compiler": ran.compiler})
    };
    json!({
        "verdict": report.verdict.name(),
        "compiler": last.compiler,
        "backend": backend,
        "device": device,
        "wave_size": report.wave_size,
        "groups": last.groups,
        "group_size": last.maps().group_size,
        "ending": last.ending.name(),
        "dispatches": all().map(dispatch).collect::<Value>(),
        "buffers": buffers,
        "images": images,
        "findings": findings.collect::<Value>(),
        "failures": report.failures(),
        "prints": prints.collect::<Value>(),
        "notices": report.notices(),
        "timing": timing(report.timing),
    })
}

pub fn timing(timing: Timing) -> Value {
    json!({"compile_s": timing.compile, "execute_s": timing.execute,
        "dispatch_s": timing.device.plain, "recording_dispatch_s": timing.device.recording})
}

pub fn finding(finding: &Finding, maps: &Maps, dispatch: usize) -> Value {
    let related = finding.related.iter().map(|related| {
        let (file, line) = place(maps, Some(related.location));
        json!({"file": file, "line": line, "label": related.label})
    });
    let stack = finding.stack.iter().map(|frame| {
        let (file, line) = place(maps, frame.location);
        json!({"function": frame.function, "file": file, "line": line})
    });
    let (file, line) = place(maps, finding.location);
    json!({
        "code": finding.code.name(),
        "severity": finding.severity.name(),
        "message": finding.message,
        "file": file,
        "line": line,
        "related": related.collect::<Value>(),
        "stack": stack.collect::<Value>(),
        "help": wavedbg_findings::help(finding),
        "dispatch": dispatch,
        "group": finding.group.coordinates(),
        "wave": finding.wave,
        "lanes": format!("{:#x}", finding.lanes.0),
        "wave_size": finding.wave_size,
        "step": finding.step,
        "count": finding.count,
    })
}

fn place(maps: &Maps, location: Option<Location>) -> (Option<&str>, Option<u32>) {
    location.map(|at| (maps.files[at.file].name.as_str(), at.line)).unzip()
}

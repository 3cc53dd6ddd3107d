//! What a trace says of a dispatch as a whole: its contents, its findings and what it printed.

use serde_json::{Value, json};
use trace_format::{Backend, Ending, FORMAT_VERSION, Finding, Location};

use crate::wording::dispatch_list;
use crate::wording::json::line;
use crate::{Answer, Debugger, Error, Recording, plural, triple};

pub fn findings(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let (recording, others) = (debugger.recording(), debugger.others_with_findings());
    let findings = (1..).zip(&recording.trace.execution.findings);
    let if_none = match () {
        () if recording.is_from_device() => {
            "A device does not look for wave bugs; run it in the emulator."
        }
        () if debugger.has_many_dispatches() => "This dispatch has no findings.",
        () => "The run has no findings.",
    };
    let answer = Answer::list("findings", findings.map(|(n, f)| finding(recording, n, f)), if_none);
    let hint = || {
        format!(
            "There are findings in {}; `until finding` goes on to them.",
            dispatch_list(&others)
        )
    };
    Ok(answer.and_lines((!others.is_empty()).then(hint)).with(json!({"other_dispatches": others})))
}

fn finding(recording: &Recording, number: usize, finding: &Finding) -> (String, Value) {
    let (code, severity) = (finding.code, finding.severity.name());
    let at = finding.location.map(|at| format!(" on {}", recording.line_name(at)));
    let mut text = format!(
        "{number}  {severity}[{}]{}: {}",
        code.name(),
        at.unwrap_or_default(),
        finding.message
    );
    text.extend(finding.related.iter().map(|related| {
        format!("\n   {}: {}", recording.line_name(related.location), related.label)
    }));
    text.extend(wavedbg_findings::help(finding).map(|help| format!("\n   help: {help}")));
    let file = |at: Location| recording.maps().files[at.file].name.as_str();
    let related = finding.related.iter().map(|each| {
        json!({"file": file(each.location), "line": each.location.line, "label": each.label})
    });
    let stack = finding.stack.iter().map(|frame| {
        json!({"function": frame.function, "file": frame.location.map(file), "line": line(frame.location)})
    });
    let object = json!({
        "code": code.name(),
        "severity": severity,
        "message": finding.message,
        "file": finding.location.map(file),
        "line": line(finding.location),
        "related": related.collect::<Value>(),
        "stack": stack.collect::<Value>(),
        "dispatch": recording.number,
        "group": finding.group.coordinates(),
        "wave": finding.wave,
        "step": finding.step,
        "lanes": finding.lanes.to_string(),
        "wave_size": finding.wave_size,
        "count": finding.count,
    });
    (text, object)
}

pub fn output(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let entries = debugger.recording().trace.execution.prints.iter().map(|print| {
        let (group, text) = (print.group, print.text.trim_end());
        (
            format!("[{group} wave {} lane {}] {text}", print.wave, print.lane),
            json!({
                "dispatch": debugger.dispatch(),
                "group": print.group.coordinates(),
                "wave": print.wave,
                "lane": print.lane.0,
                "text": text,
            }),
        )
    });
    Ok(Answer::list("prints", entries, "The shader printed nothing."))
}

/// What the trace holds.
pub fn trace(debugger: &Debugger, _: &str) -> Result<Answer, Error> {
    let (trace, maps) = (&debugger.recording.trace, debugger.recording.maps());
    let (execution, dispatch) = (&trace.execution, &trace.dispatch);
    let (backend, device, ran_on) = match &execution.backend {
        Backend::Emulator => ("emulator", None, "the emulator".to_owned()),
        Backend::Vulkan { device, driver } => {
            ("vulkan", Some(device.as_str()), format!("{device} ({driver})"))
        }
    };
    let ending = match &execution.ending {
        Ending::Finished => "finished",
        Ending::StepLimit if device.is_some() => "stopped at the time limit",
        Ending::StepLimit => "stopped at the step limit",
        Ending::Interrupted => "interrupted",
        Ending::Unsupported { reason, .. } => reason,
    };
    let verdict = trace.judgement.verdict.name();
    let files: Vec<_> = maps
        .files
        .values()
        .iter()
        .filter(|file| !file.text.is_empty())
        .map(|file| file.name.as_str())
        .collect();
    let mut groups: Vec<_> = execution
        .groups
        .iter()
        .take(8)
        .map(|log| log.group.to_string() + if log.cut { " (cut)" } else { "" })
        .collect();
    groups.extend((execution.groups.len() > 8).then(|| "...".to_owned()));
    let buffers = dispatch.buffers.iter().map(|(id, buffer)| {
        let kept = buffer.contents.is_some()
            && execution.outputs[id].as_ref().is_none_or(|o| o.contents.is_some());
        let object = json!({"name": buffer.name, "bytes": buffer.size, "dropped": !kept});
        (
            format!(
                "buffer     {}, {} bytes{}",
                buffer.name,
                buffer.size,
                if kept { "" } else { ", dropped" }
            ),
            object,
        )
    });
    let buffers = Answer::list("buffers", buffers, "buffers    none");
    let (notes, breakpoints) = (debugger.notes().len(), trace.annotations.breakpoints.len());
    let mut lines = vec![
        format!(
            "sources    {}",
            if files.is_empty() { "none".to_owned() } else { files.join(", ") }
        ),
        format!(
            "dispatch   {} {}",
            maps.functions.values().first().map_or(&dispatch.entry, |f| &f.name),
            match &dispatch.draw {
                Some(draw) => format!("for {}", draw.outline()),
                None => format!(
                    "in {} workgroups of {} threads",
                    triple(dispatch.groups),
                    triple(maps.group_size)
                ),
            }
        ),
        format!("compiler   {}", dispatch.compiler()),
        format!("ran on     {ran_on}, {} lanes: {ending}", trace.options.wave_size),
        format!("verdict    {verdict}, {}", plural(execution.findings.len(), "finding")),
        format!(
            "recorded   {} in {} {}",
            plural(trace.steps(), "step"),
            plural(execution.groups.len(), dispatch.stage().group_noun()),
            groups.join(" ")
        ),
        buffers.text,
        format!("saved with {} and {}", plural(notes, "note"), plural(breakpoints, "breakpoint")),
    ];
    let count = debugger.summaries().len();
    if count > 1 {
        lines.insert(
            0,
            format!(
                "showing    dispatch {}; the trace has {count}, which `info dispatches` lists",
                debugger.dispatch()
            ),
        );
    }
    lines.extend(device.map(|_| {
        "unknown    the order between waves, which values are undefined, and any wave bug"
            .to_owned()
    }));
    lines.extend(trace.judgement.failures.iter().map(|text| format!("failed     {text}")));
    lines.extend(trace.notices.iter().map(|text| format!("notice     {text}")));
    lines.extend(trace.provenance.damage.iter().map(|text| format!("damage     {text}")));
    Ok(Answer::lines(lines, "")
        .with(json!({
            "format_version": trace.provenance.older_version.unwrap_or(FORMAT_VERSION),
            "dispatch": debugger.dispatch(),
            "dispatches": count,
            "files": files,
            "compiler": dispatch.compiler(),
            "backend": backend,
            "device": device,
            "wave_size": trace.options.wave_size,
            "groups": dispatch.groups,
            "group_size": maps.group_size,
            "ending": execution.ending.name(),
            "verdict": verdict,
            "recorded": execution.groups.iter().map(|log| log.group.coordinates()).collect::<Vec<_>>(),
            "steps": trace.steps(),
        }))
        .with(buffers.json.into())
        .with(json!({
            "findings": execution.findings.len(),
            "notes": notes,
            "failures": trace.judgement.failures,
            "notices": trace.notices,
            "damage": trace.provenance.damage,
        })))
}

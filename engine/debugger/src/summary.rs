//! What a trace says of its run as a whole: its contents and its findings.

use trace_format::{Backend, Ending, FORMAT_VERSION, Finding, Location};

use crate::info::{line_fact, listing};
use crate::{Answer, Fact, Recording, plural, triple};

impl Recording {
    pub(crate) fn finding(
        &self,
        number: usize,
        finding: &Finding,
    ) -> (String, Vec<(&'static str, Fact)>) {
        let (code, files) = (finding.code, &self.maps().files);
        let at =
            finding.location.map(|at| format!(" on {}", self.line_name(at))).unwrap_or_default();
        let mut text = format!(
            "{number}  {}[{}]{at}: {}",
            code.severity().name(),
            code.name(),
            finding.message
        );
        text.extend(finding.related.iter().map(|related| {
            format!("\n   {}: {}", self.line_name(related.location), related.label)
        }));
        text += &format!("\n   help: {}", code.advice());
        let file =
            |at: Option<Location>| ("file", at.map(|at| files[at.file].name.as_str()).into());
        let related = finding.related.iter().map(|r| {
            Fact::Record(vec![
                file(Some(r.location)),
                line_fact(Some(r.location)),
                ("label", r.label.as_str().into()),
            ])
        });
        let facts = vec![
            ("code", code.name().into()),
            ("severity", code.severity().name().into()),
            ("message", finding.message.as_str().into()),
            file(finding.location),
            line_fact(finding.location),
            ("related", related.collect()),
            ("group", finding.group.into()),
            ("wave", finding.wave.into()),
            ("step", finding.step.into()),
            ("lanes", finding.lanes.into()),
            ("wave_size", finding.wave_size.into()),
            ("count", finding.count.into()),
        ];
        (text, facts)
    }

    /// What the trace holds.
    pub fn summary(&self) -> Answer {
        let (trace, maps) = (&self.trace, self.maps());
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
            .map(|log| triple(log.group) + if log.cut { " (cut)" } else { "" })
            .collect();
        groups.extend((execution.groups.len() > 8).then(|| "...".to_owned()));
        let buffers = dispatch.buffers.iter().map(|(id, buffer)| {
            let kept = buffer.contents.is_some()
                && execution.outputs[id].as_ref().is_none_or(|o| o.contents.is_some());
            let facts = vec![
                ("name", buffer.name.as_str().into()),
                ("bytes", buffer.size.into()),
                ("dropped", (!kept).into()),
            ];
            (
                format!(
                    "buffer     {}, {} bytes{}",
                    buffer.name,
                    buffer.size,
                    if kept { "" } else { ", dropped" }
                ),
                facts,
            )
        });
        let buffers = listing("buffers", buffers, "buffers    none");
        let (notes, breakpoints) =
            (trace.annotations.notes.len(), trace.annotations.breakpoints.len());
        let mut lines = vec![
            format!(
                "sources    {}",
                if files.is_empty() { "none".to_owned() } else { files.join(", ") }
            ),
            format!(
                "dispatch   {} in {} workgroups of {} threads",
                maps.functions.values().first().map_or(&dispatch.entry, |f| &f.name),
                triple(dispatch.groups),
                triple(maps.group_size)
            ),
            format!("ran on     {ran_on}, {} lanes: {ending}", trace.options.wave_size),
            format!("verdict    {verdict}, {}", plural(execution.findings.len(), "finding")),
            format!(
                "recorded   {} in {} {}",
                plural(trace.steps(), "step"),
                plural(execution.groups.len(), "workgroup"),
                groups.join(" ")
            ),
            buffers.text,
            format!(
                "saved with {} and {}",
                plural(notes, "note"),
                plural(breakpoints, "breakpoint")
            ),
        ];
        lines.extend(device.map(|_| {
            "unknown    the order between waves, which values are undefined, and any wave bug"
                .to_owned()
        }));
        lines.extend(trace.judgement.failures.iter().map(|text| format!("failed     {text}")));
        lines.extend(trace.notices.iter().map(|text| format!("notice     {text}")));
        lines.extend(trace.provenance.damage.iter().map(|text| format!("damage     {text}")));
        let texts = |texts: &[String]| texts.iter().map(String::as_str).collect::<Fact>();
        Answer::lines(lines, "")
            .with("format_version", FORMAT_VERSION)
            .with("files", files.into_iter().collect::<Fact>())
            .with("backend", backend)
            .with("device", device)
            .with("wave_size", trace.options.wave_size)
            .with("groups", dispatch.groups)
            .with("group_size", maps.group_size)
            .with("ending", execution.ending.name())
            .with("verdict", verdict)
            .with("recorded", execution.groups.iter().map(|log| log.group).collect::<Fact>())
            .with("steps", trace.steps())
            .with_all(buffers.facts)
            .with("findings", execution.findings.len())
            .with("notes", notes)
            .with("failures", texts(&trace.judgement.failures))
            .with("notices", texts(&trace.notices))
            .with("damage", texts(&trace.provenance.damage))
    }
}

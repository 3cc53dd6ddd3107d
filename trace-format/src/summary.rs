//! What a file tells of each of its dispatches without reading them.

use crate::{Ending, Severity, SiteKind, Trace, Verdict};

/// One dispatch of a file, in brief.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The name of its main source file or of its captured pipeline, or empty.
    pub shader: String,
    /// The entry point's name in the source.
    pub entry: String,
    /// The number of workgroups along each axis.
    pub groups: [u32; 3],
    /// The threads of a workgroup along each axis.
    pub group_size: [u32; 3],
    /// The lanes of a wave.
    pub wave_size: u32,
    /// Whether it has a wave op.
    pub uses_waves: bool,
    /// Whether the file holds its inputs, so that it can run again.
    pub captured: bool,
    /// Whether it ran to its end.
    pub finished: bool,
    /// How its outputs compare with the expectations.
    pub verdict: Verdict,
    /// The number of its findings that are more than a note.
    pub findings: u32,
    /// The names of the buffers that it may write.
    pub outputs: Vec<String>,
    /// The names of the buffers that it only reads.
    pub inputs: Vec<String>,
    /// Why the file holds nothing of it but this summary, as a clause. It is empty for a dispatch
    /// that was not chosen.
    pub left_out: Option<String>,
}

impl Trace {
    /// The trace in brief.
    pub fn summary(&self) -> Summary {
        let (dispatch, maps) = (&self.dispatch, &self.maps);
        let buffers = dispatch.buffers.values();
        let findings = self.execution.findings.iter();
        let is_wave_op = |site: &crate::Site| matches!(site.kind, SiteKind::WaveOp { .. });
        let file = maps.files.values().first().map(|file| &file.name);
        Summary {
            shader: dispatch
                .capture
                .as_ref()
                .map(|it| &it.name)
                .or(file)
                .cloned()
                .unwrap_or_default(),
            left_out: None,
            entry: maps.functions.values().first().map_or(&dispatch.entry, |f| &f.name).clone(),
            groups: dispatch.groups,
            group_size: maps.group_size,
            wave_size: self.options.wave_size,
            uses_waves: maps.sites.values().iter().any(is_wave_op),
            captured: buffers.iter().all(|buffer| buffer.contents.is_some()),
            finished: self.execution.ending == Ending::Finished,
            verdict: self.judgement.verdict,
            findings: findings.filter(|finding| finding.severity != Severity::Note).count() as u32,
            outputs: buffers.iter().filter(|b| b.writable).map(|b| b.name.clone()).collect(),
            inputs: buffers.iter().filter(|b| !b.writable).map(|b| b.name.clone()).collect(),
        }
    }
}

/// What a file holds of one dispatch.
#[derive(Clone, Debug)]
pub enum Entry {
    /// All of it.
    Whole(Box<Trace>),
    /// Only a summary, which says why.
    Listed(Box<Summary>),
}

//! Findings: the bugs that a run saw in the user's shader.

use std::fmt;

use crate::{Group, LaneMask, Location};

/// One bug, at one place in the code, however often it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The kind of bug.
    pub code: Code,
    /// How serious it is.
    pub severity: Severity,
    /// What happened, the first time.
    pub message: String,
    /// The line to look at.
    pub location: Option<Location>,
    /// Other lines that take part.
    pub related: Vec<Related>,
    /// The workgroup where it first happened.
    pub group: Group,
    /// The wave.
    pub wave: u32,
    /// The lanes.
    pub lanes: LaneMask,
    /// The wave's step, if that workgroup was recorded.
    pub step: Option<u32>,
    /// The wave size of the run that found it.
    pub wave_size: u32,
    /// How often it happened, counting each thread.
    pub count: u64,
    /// The calls that led to its line, innermost first.
    pub stack: Vec<StackFrame>,
    /// The name of the memory that it is about.
    pub subject: Option<String>,
    /// How to mend it, where that is known better than for its kind in general.
    pub help: Option<String>,
    /// In a race, who made the other access.
    pub other: Option<OtherAccess>,
}

/// The access that one of a finding's lanes races with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OtherAccess {
    /// The workgroup.
    pub group: Group,
    /// The thread's index in it.
    pub thread: u32,
    /// The line.
    pub location: Option<Location>,
    /// Whether it only reads.
    pub is_read: bool,
    /// The index, in the finding's workgroup, of the thread that it races with.
    pub against: u32,
}

impl Finding {
    /// A finding about a whole run, with no line and no lanes.
    pub fn new(code: Code, severity: Severity, message: String, wave_size: u32) -> Self {
        Self {
            code,
            severity,
            message,
            location: None,
            related: Vec::new(),
            group: Group::FIRST,
            wave: 0,
            lanes: LaneMask::EMPTY,
            step: None,
            wave_size,
            count: 1,
            stack: Vec::new(),
            subject: None,
            help: None,
            other: None,
        }
    }
}

/// One function of a call stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    /// The name in the source.
    pub function: String,
    /// The line that it has come to.
    pub location: Option<Location>,
}

/// A second line that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    /// The line.
    pub location: Location,
    /// What it does.
    pub label: String,
}

/// The name of a kind of finding, such as `data-race`. The format knows no list of them, so a
/// finding of a later release opens as any other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code([u8; Self::MAX_LEN]);

impl Code {
    const MAX_LEN: usize = 32;

    /// None unless the name has 1 to 32 lower-case letters, digits and hyphens.
    pub const fn new(name: &str) -> Option<Self> {
        let (name, mut bytes, mut at) = (name.as_bytes(), [0; Self::MAX_LEN], 0);
        while at < name.len() {
            if at == Self::MAX_LEN || !matches!(name[at], b'a'..=b'z' | b'0'..=b'9' | b'-') {
                return None;
            }
            bytes[at] = name[at];
            at += 1;
        }
        if at == 0 { None } else { Some(Self(bytes)) }
    }

    /// The name in reports and in `--allow`.
    pub fn name(&self) -> &str {
        str::from_utf8(&self.0).expect("a code is ASCII").trim_end_matches('\0')
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The shader is wrong on some device.
    Error,
    /// The shader may be right, but something about it will surprise.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

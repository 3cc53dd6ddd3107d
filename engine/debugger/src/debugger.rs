//! The debugger's state: a cursor over the dispatches of a trace, and what can be read at it.

use std::cell::OnceCell;
use std::ops::Range;

use trace_format::{Lane, Place, SiteKind, Trace};

use crate::dispatches::Dispatches;
use crate::expr::{Expression, ExpressionScope};
use crate::origin::Trail;
use crate::{
    Breakpoint, CodeKind, CodeLine, Error, Host, HostError, Note, Parked, Radix, Recording, Row,
    Step, TraceSource,
};

/// A cursor over a trace.
pub struct Debugger {
    /// The dispatch that the cursor is in.
    pub(crate) recording: Recording,
    pub(crate) dispatches: Dispatches,
    pub(crate) host: Box<dyn Host>,
    pub(crate) place: Place,
    /// Whether the cursor is still where it opened, so that `continue` may stop right there.
    pub(crate) fresh: bool,
    /// How many calls above the cursor's the selected one lies.
    pub(crate) frame: usize,
    pub(crate) follow: bool,
    /// The width to which `print` breaks the lanes' values and their numbers.
    pub columns: usize,
    pub(crate) breakpoints: Vec<Breakpoint>,
    pub(crate) numbered: u32,
    pub(crate) trail: Trail,
    /// The finding that was last gone to, and where that led.
    pub(crate) finding: Option<(usize, Place)>,
    pub(crate) notes: Vec<Note>,
    /// Whether a note was added since the trace was opened or saved.
    pub(crate) is_noted: bool,
    pub(crate) disassembly: OnceCell<Result<Vec<CodeLine>, HostError>>,
}

impl Debugger {
    /// Opens a trace at its saved place, or else at its first line.
    pub fn new(source: impl TraceSource + 'static, host: Box<dyn Host>) -> Self {
        let (number, trace) = source.opening();
        Self::open(Box::new(source), number, trace, host)
    }

    pub(crate) fn open(
        source: Box<dyn TraceSource>,
        number: u32,
        trace: Trace,
        host: Box<dyn Host>,
    ) -> Self {
        let mut debugger = Self {
            recording: Recording::numbered(number, trace),
            dispatches: Dispatches::new(source),
            host,
            place: Place::default(),
            fresh: true,
            columns: 160,
            frame: 0,
            follow: false,
            breakpoints: Vec::new(),
            numbered: 0,
            trail: Trail::default(),
            finding: None,
            notes: Vec::new(),
            is_noted: false,
            disassembly: OnceCell::new(),
        };
        debugger.resume();
        debugger.restore_notes();
        debugger.restore_breakpoints();
        debugger
    }

    /// The dispatch that the cursor is in.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// The step that the cursor is on; none if nothing is recorded.
    pub fn here(&self) -> Option<Step<'_>> {
        self.recording.step(self.place)
    }

    pub(crate) fn step(&self) -> Result<Step<'_>, Error> {
        self.here().ok_or(Error::NothingRecorded)
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn follows(&self) -> bool {
        self.follow
    }

    /// Makes moves skip what the selected lane does not run, or stop doing so.
    pub fn set_following(&mut self, follow: bool) {
        self.follow = follow;
    }

    pub fn breakpoints(&self) -> &[Breakpoint] {
        &self.breakpoints
    }

    /// Where expressions are evaluated: at the cursor, in the selected call.
    pub fn scope(&self) -> ExpressionScope<'_> {
        ExpressionScope::new(&self.recording, self.here()).in_frame(self.frame)
    }

    /// Moves the cursor to a step that exists. A lane that the wave lacks becomes its first.
    pub fn move_to(&mut self, mut place: Place) {
        if let Some(step) = self.recording.step(place) {
            if !step.wave.present().contains(place.lane) {
                place.lane = step.wave.present().first().unwrap_or_default();
            }
            (self.place, self.fresh, self.frame) = (place, false, 0);
        }
    }

    /// A row for each scalar of the value. It may name a buffer that only an earlier dispatch binds.
    pub fn evaluate(&mut self, expression: &Expression) -> Result<Vec<Row>, Error> {
        self.with_buffers_of(expression, |scope| scope.evaluate(expression))
    }

    /// The displayed expressions that have a value here.
    pub fn displays(&self) -> Vec<(&Expression, Radix, Vec<Row>)> {
        let displays = self.breakpoints.iter().filter_map(Breakpoint::display);
        displays.filter_map(|(e, radix)| Some((e, radix, self.scope().evaluate(e).ok()?))).collect()
    }

    /// Why a lane is off; none if it is active.
    pub fn why(&self, lane: Lane) -> Result<Option<Parked<'_>>, Error> {
        let step = self.step()?;
        if u32::from(lane.0) >= step.wave.size() {
            return Err(Error::NoSuchLane { lane, present: step.wave.present() });
        }
        Ok(step.parked().into_iter().find(|parked| parked.lanes.contains(lane)))
    }

    /// Each instruction of the module.
    pub fn disassembly(&self) -> Result<&[CodeLine], Error> {
        let lines = self.disassembly.get_or_init(|| self.host.disassemble(&self.recording.trace));
        lines.as_deref().map_err(|cause| cause.clone().into())
    }

    /// The positions of the instructions that belong to the current line, or else to the event.
    pub fn instructions(&self) -> Result<Range<usize>, Error> {
        Ok(self.step()?.instructions())
    }

    /// Whether an instruction is the cursor's, or does something.
    pub fn is_code(&self, index: usize) -> bool {
        let line = self.disassembly().ok().and_then(|lines| lines.get(index));
        self.here().is_some_and(|step| step.site().instruction as usize == index)
            || line.is_some_and(|line| line.kind != CodeKind::DebugInformation)
    }
}

pub(crate) fn same_step(a: Place, b: Place) -> bool {
    Place { lane: b.lane, ..a } == b
}

impl Step<'_> {
    /// The positions in the module of the instructions of its statement, or else of those around it.
    pub(crate) fn instructions(self) -> Range<usize> {
        let (site, sites) = (self.site(), self.maps().sites.values());
        let own = site.instruction as usize;
        if site.location.is_none() {
            return own.saturating_sub(8)..own + 9;
        }
        let function = self.facts().function;
        let statements = sites.iter().filter(|other| {
            other.kind == SiteKind::Statement
                && self.maps().scopes[other.scope].function == function
        });
        let starts = statements.map(|other| other.instruction as usize);
        let start = starts.clone().filter(|start| *start <= own).max().unwrap_or(own);
        let last = sites
            .iter()
            .filter(|other| self.maps().scopes[other.scope].function == function)
            .map(|other| other.instruction as usize)
            .max();
        start..starts.filter(|next| *next > own).min().unwrap_or(last.unwrap_or(own) + 1)
    }
}

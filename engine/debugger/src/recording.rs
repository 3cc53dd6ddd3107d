//! A trace with its indexes, and the two handles into it: a wave, and one of its steps.
//!
//! The state at a step is what holds once its event has happened. All of it is looked up on demand,
//! so it never depends on how the step was reached.

use std::cell::OnceCell;
use std::ops::Range;

use trace_format::{
    Backend, FileId, Group, GroupLog, Lane, LaneMask, Location, Maps, MemoryTable, Place, Site,
    SiteId, SiteKind, Trace, Wave, WaveLog,
};

use crate::access::Accesses;
use crate::index::{Region, STRETCH, WaveIndex};
use crate::program::{Program, SiteFacts};

/// A trace, ready to be asked about.
pub struct Recording {
    /// Which dispatch of its file it is.
    pub(crate) number: u32,
    pub(crate) trace: Trace,
    pub(crate) program: Program,
    pub(crate) memory: MemoryTable,
    groups: Vec<GroupIndex>,
}

struct GroupIndex {
    waves: Vec<OnceCell<Box<WaveIndex>>>,
    accesses: OnceCell<Accesses>,
}

impl GroupIndex {
    fn new(log: &GroupLog) -> Self {
        let waves = log.waves.iter().map(|_| OnceCell::new()).collect();
        Self { waves, accesses: OnceCell::new() }
    }
}

impl Recording {
    /// A dispatch that stands alone.
    pub fn new(trace: Trace) -> Self {
        Self::numbered(0, trace)
    }

    pub(crate) fn numbered(number: u32, trace: Trace) -> Self {
        let groups = trace.execution.groups.iter().map(GroupIndex::new).collect();
        let memory = MemoryTable::new(&trace.dispatch, &trace.maps);
        Self { number, program: Program::new(&trace.maps), memory, groups, trace }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn maps(&self) -> &Maps {
        &self.trace.maps
    }

    pub(crate) fn has_lines(&self) -> bool {
        self.program.has_lines
    }

    /// Whether a device ran it, which leaves the order between waves unknown.
    pub fn is_from_device(&self) -> bool {
        self.trace.execution.backend != Backend::Emulator
    }

    /// `emulator`, or the device's name.
    pub fn backend_name(&self) -> &str {
        match &self.trace.execution.backend {
            Backend::Emulator => "emulator",
            Backend::Vulkan { device, .. } => device,
        }
    }

    pub fn line_count(&self, file: FileId) -> usize {
        self.program.line_count(file)
    }

    /// The text of a line; empty where it is not known.
    pub fn line(&self, at: Location) -> &str {
        self.program.line(self.maps(), at)
    }

    /// `line 7` in the main file, and `other.h:7` elsewhere.
    pub fn line_name(&self, at: Location) -> String {
        match at.file.0 {
            0 => format!("line {}", at.line),
            _ => format!("{}:{}", self.maps().files[at.file].name, at.line),
        }
    }

    /// Every recorded wave.
    pub fn waves(&self) -> impl Iterator<Item = WaveRef<'_>> {
        self.trace.execution.groups.iter().enumerate().flat_map(move |(group, log)| {
            (0..log.waves.len()).map(move |wave| WaveRef::new(self, group, wave))
        })
    }

    pub fn wave(&self, group: Group, wave: u32) -> Option<WaveRef<'_>> {
        let groups = &self.trace.execution.groups;
        let group = groups.iter().position(|log| log.group == group)?;
        let wave = wave as usize;
        (wave < groups[group].waves.len()).then(|| WaveRef::new(self, group, wave))
    }

    pub fn step(&self, place: Place) -> Option<Step<'_>> {
        self.wave(place.group, place.wave)?.step(place.step as usize)
    }

    /// Adds a workgroup, unless it is there.
    pub(crate) fn add_group(&mut self, log: GroupLog) {
        let groups = &mut self.trace.execution.groups;
        if groups.iter().any(|other| other.group == log.group) {
            return;
        }
        let position = groups.partition_point(|other| other.group < log.group);
        self.groups.insert(position, GroupIndex::new(&log));
        groups.insert(position, log);
    }
}

/// One recorded wave.
#[derive(Clone, Copy)]
pub struct WaveRef<'a> {
    pub recording: &'a Recording,
    pub number: u32,
    pub(crate) log: &'a WaveLog,
    group: usize,
}

impl<'a> WaveRef<'a> {
    fn new(recording: &'a Recording, group: usize, wave: usize) -> Self {
        let log = &recording.trace.execution.groups[group].waves[wave].log;
        Self { recording, number: wave as u32, log, group }
    }

    pub fn group(self) -> &'a GroupLog {
        &self.recording.trace.execution.groups[self.group]
    }

    pub(crate) fn data(self) -> &'a Wave {
        &self.group().waves[self.number as usize]
    }

    #[inline]
    pub(crate) fn index(self) -> &'a WaveIndex {
        let Recording { trace, program, groups, .. } = self.recording;
        groups[self.group].waves[self.number as usize]
            .get_or_init(|| Box::new(WaveIndex::new(&trace.maps, program, self.log)))
    }

    pub(crate) fn accesses(self) -> &'a Accesses {
        self.recording.groups[self.group].accesses.get_or_init(|| Accesses::new(self))
    }

    pub(crate) fn sibling(self, wave: u32) -> Self {
        Self::new(self.recording, self.group, wave as usize)
    }

    /// All the waves of its workgroup.
    pub fn siblings(self) -> impl ExactSizeIterator<Item = Self> {
        (0..self.group().waves.len() as u32).map(move |wave| self.sibling(wave))
    }

    /// The wave size.
    pub fn size(self) -> u32 {
        self.recording.trace.options.wave_size
    }

    pub fn present(self) -> LaneMask {
        self.data().present()
    }

    /// A lane's thread, as its index in the workgroup.
    pub fn thread(self, lane: Lane) -> Option<u32> {
        *self.data().threads.get(lane.index())?
    }

    /// A lane's thread, as its place in the whole dispatch.
    pub(crate) fn dispatch_thread(self, lane: Lane) -> Option<[u32; 3]> {
        Some(self.group().group.thread(self.thread(lane)?, self.recording.maps().group_size))
    }

    pub fn step_count(self) -> usize {
        self.log.len()
    }

    pub fn step(self, index: usize) -> Option<Step<'a>> {
        (index < self.log.len()).then_some(Step { wave: self, index })
    }

    pub(crate) fn at(self, index: u32) -> Step<'a> {
        Step { wave: self, index: index as usize }
    }

    pub fn steps(self) -> impl DoubleEndedIterator<Item = Step<'a>> {
        (0..self.log.len()).map(move |index| Step { wave: self, index })
    }

    /// The first line, or the first event if there are no lines or a wave op comes before them.
    pub fn start(self) -> Option<Step<'a>> {
        let first_op = self.index().wave_ops.first().map_or(usize::MAX, |step| *step as usize);
        let line = self.steps().take(first_op).find(|step| step.is_line_stop());
        line.or_else(|| self.steps().find(|step| step.is_shown())).or(self.step(0))
    }

    pub fn end(self) -> Option<Step<'a>> {
        self.steps().next_back()
    }
}

/// One event of one wave.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub wave: WaveRef<'a>,
    pub index: usize,
}

impl<'a> Step<'a> {
    pub(crate) fn maps(self) -> &'a Maps {
        self.wave.recording.maps()
    }

    pub(crate) fn program(self) -> &'a Program {
        &self.wave.recording.program
    }

    #[inline]
    pub(crate) fn site_id(self) -> SiteId {
        self.wave.log.site(self.index)
    }

    pub(crate) fn facts(self) -> SiteFacts {
        self.program().sites[self.site_id()]
    }

    #[inline]
    pub fn site(self) -> &'a Site {
        &self.maps().sites[self.site_id()]
    }

    pub fn mask(self) -> LaneMask {
        self.wave.log.mask(self.index)
    }

    pub(crate) fn time(self) -> u32 {
        self.wave.log.time(self.index)
    }

    pub fn place(self, lane: Lane) -> Place {
        let (group, wave) = (self.wave.group().group, self.wave.number);
        Place { group, wave, step: self.index as u32, lane }
    }

    pub(crate) fn is_last(self) -> bool {
        self.index + 1 == self.wave.step_count()
    }

    /// Whether it is the user's, and not the compiler's scaffolding.
    pub fn is_shown(self) -> bool {
        self.facts().shown
    }

    pub(crate) fn is_line_stop(self) -> bool {
        let facts = self.facts();
        facts.statement || (facts.shown && !self.wave.index().has_statements)
    }

    pub(crate) fn before(self) -> Option<Self> {
        Some(Self { index: self.index.checked_sub(1)?, ..self })
    }

    /// The steps before it, nearest first.
    pub(crate) fn earlier(self) -> impl Iterator<Item = Self> {
        (0..self.index).rev().map(move |index| Self { index, ..self })
    }

    pub(crate) fn later(self) -> impl Iterator<Item = Self> {
        (self.index + 1..self.wave.step_count()).map(move |index| Self { index, ..self })
    }

    /// The steps in a range that any of the lanes take.
    pub(crate) fn taken_by(
        self,
        lanes: LaneMask,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Self> {
        let stretches = &self.wave.index().stretches;
        (range.start / STRETCH..range.end.div_ceil(STRETCH))
            .filter(move |&at| !(stretches[at] & lanes).is_empty())
            .flat_map(move |at| range.start.max(at * STRETCH)..range.end.min((at + 1) * STRETCH))
            .map(move |index| Self { index, ..self })
            .filter(move |step| !(step.mask() & lanes).is_empty())
    }

    #[inline]
    pub(crate) fn region(self) -> &'a Region {
        let index = self.wave.index();
        &index.regions[index.region_of[self.index] as usize]
    }

    /// The regions around it, innermost first, without the whole wave.
    pub(crate) fn regions(self) -> impl Iterator<Item = &'a Region> {
        let index = self.wave.index();
        let parent = |id: &u32| Some(index.regions[*id as usize].parent);
        let ids = std::iter::successors(Some(index.region_of[self.index]), parent);
        ids.take_while(|id| *id != 0).map(|id| &index.regions[id as usize])
    }

    /// How many of the user's calls lie around it, inlined or not.
    pub(crate) fn depth(self) -> u16 {
        self.region().depth + self.anchor().facts().inlined
    }

    /// Itself, or inside the compiler's library the user's call.
    #[inline]
    pub(crate) fn anchor(self) -> Self {
        self.region().anchor.map_or(self, |step| self.wave.at(step))
    }

    /// The line that the user sees it at.
    pub fn location(self) -> Option<Location> {
        let (anchor, maps) = (self.anchor(), self.maps());
        let site = anchor.site();
        let own = match site.kind {
            SiteKind::Join(id) => maps.constructs[id].merge.or(site.location),
            SiteKind::Iteration(id) => site.location.or(maps.constructs[id].location),
            _ => site.location,
        };
        own.or_else(|| {
            let declared = maps.functions[anchor.facts().function].location?;
            let frame = anchor.region().frame;
            let before = anchor.earlier().take(64).filter(|step| step.region().frame == frame);
            before.filter_map(|step| step.site().location).next().or(Some(declared))
        })
    }

    /// Its line; in code without lines, the one that ran last, or else the one that runs first.
    pub fn nearest_line(self) -> Option<Location> {
        let mut around = self.earlier().take(10_000).chain(self.later().take(10_000));
        self.location().or_else(|| around.find(|step| step.facts().statement)?.location())
    }

    /// In a function without lines, the last line of the main file that looks like its header.
    pub fn function_line(self) -> Option<Location> {
        let (recording, file) = (self.wave.recording, FileId(0));
        let name = format!(" {}(", self.maps().functions[self.anchor().facts().function].name);
        let count = self.maps().files.get(file).map_or(0, |_| recording.line_count(file));
        let mut lines = (1..=count as u32).map(|line| Location { file, line });
        lines.rfind(|at| recording.line(*at).contains(&name) && !recording.line(*at).contains(';'))
    }

    /// `line 7`, or `step 12` where there are no lines.
    pub fn line_name(self) -> String {
        match self.location() {
            Some(at) => self.wave.recording.line_name(at),
            None => format!("step {}", self.index),
        }
    }

    /// The text of its line, trimmed.
    pub fn source(self) -> &'a str {
        self.location().map_or("", |at| self.wave.recording.line(at).trim())
    }

    /// How often a line has begun up to here, and the latest time that it did.
    pub fn runs_of(self, line: Location) -> Option<(usize, Self)> {
        let by_site = &self.wave.index().by_site;
        let runs = self.program().statements.get(&line)?.iter().filter_map(|site| {
            let steps = up_to(&by_site[*site], self.index + 1);
            Some((steps.len(), *steps.last()?))
        });
        let (count, latest) = runs.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))?;
        Some((count, self.wave.at(latest)))
    }

    /// The lanes that ended before it.
    pub fn exited(self) -> LaneMask {
        let exits = up_to(&self.wave.index().exits, self.index).iter();
        exits.fold(LaneMask::EMPTY, |lanes, step| lanes | self.wave.at(*step).mask())
    }

    /// Where another wave is at this moment; in another workgroup, the same place in the code.
    pub fn meanwhile_in(self, other: WaveRef<'a>) -> Option<Self> {
        let same_group = self.wave.group == other.group;
        if self.is_last() {
            return other.end();
        }
        let run = up_to(&self.wave.index().by_site[self.site_id()], self.index).len();
        let twin = other.index().by_site[self.site_id()].get(run).map(|step| other.at(*step));
        if !same_group {
            return twin.or(other.start());
        }
        twin.filter(|twin| twin.time() == self.time()).or_else(|| {
            let (mut low, mut high) = (0, other.step_count());
            while low < high {
                let middle = (low + high) / 2;
                let before = other.log.time(middle) < self.time();
                (low, high) = if before { (middle + 1, high) } else { (low, middle) };
            }
            let next = Self { wave: other, index: low };
            next.earlier().find(|step| step.is_shown()).or(other.start())
        })
    }
}

/// The steps of a rising list that lie before `end`.
pub(crate) fn up_to(steps: &[u32], end: usize) -> &[u32] {
    &steps[..steps.partition_point(|step| (*step as usize) < end)]
}

//! The structure of one wave's events: which calls, loops and selections lie around each step, and
//! where each site ran.
//!
//! One pass builds it. It follows the sites' places in the code, not the pairing of events, so a
//! log that is cut, or that rejoins elsewhere than ours would, still gives a tree.

use std::cell::{Cell, OnceCell};

use trace_format::{
    ConstructId, ConstructKind, FunctionId, LaneMask, LocalId, Maps, Site, SiteId, SiteKind, Table,
    VariableId, WaveLog,
};

use crate::program::{Program, constructs_around};

/// Regions nest no deeper, whatever a file claims.
const MAX_DEPTH: usize = 200;
/// The steps of one entry of [`WaveIndex::stretches`].
pub const STRETCH: usize = 256;

pub struct WaveIndex {
    /// In the order of their first step. The first is the whole wave.
    pub regions: Vec<Region>,
    /// The innermost region of each step. A call or a branch lies outside the region that it opens.
    pub region_of: Vec<u32>,
    pub by_site: Table<SiteId, Vec<u32>>,
    pub writes: Table<VariableId, Vec<u32>>,
    pub local_writes: Table<LocalId, Vec<u32>>,
    pub wave_ops: Vec<u32>,
    /// The steps at which lanes end.
    pub exits: Vec<u32>,
    /// The steps at which lanes become helpers.
    pub demotions: Vec<u32>,
    pub has_statements: bool,
    /// For each stretch of steps, the lanes that take any of them. A search for a lane that left
    /// long ago skips the stretches without it.
    pub stretches: Vec<LaneMask>,
    /// What each access touches, by stretch, filled in as steps are decoded.
    pub extents: Vec<OnceCell<Vec<Cell<Option<Extent>>>>>,
}

/// Bounds on what one event reads or writes, by which searches skip it without decoding it.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: u32,
    pub end: u32,
    /// A bit for each memory that it touches; see [`crate::memory`].
    pub memories: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub kind: RegionKind,
    pub parent: u32,
    /// The step that opens it.
    pub start: u32,
    /// The first step after it.
    pub end: u32,
    /// The region of the innermost call around it, or itself.
    pub frame: u32,
    /// Inside the compiler's library, the step at which the user's code called it.
    pub anchor: Option<u32>,
    /// The number of the user's calls around it.
    pub depth: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Call(FunctionId),
    /// An `if` or a `switch`.
    Choice(ConstructId),
    Loop(ConstructId),
    /// One iteration of a loop, counted from 1.
    Iteration(ConstructId, u32),
}

impl RegionKind {
    pub fn construct(self) -> Option<ConstructId> {
        match self {
            Self::Call(_) => None,
            Self::Choice(id) | Self::Loop(id) | Self::Iteration(id, _) => Some(id),
        }
    }
}

impl WaveIndex {
    pub fn new(maps: &Maps, program: &Program, log: &WaveLog) -> Self {
        let end = log.len() as u32;
        let kind = RegionKind::Call(FunctionId(0));
        let root = Region { kind, parent: 0, start: 0, end, frame: 0, anchor: None, depth: 0 };
        let mut tree = Tree { maps, program, regions: vec![root], open: vec![0] };
        let mut index = Self {
            regions: Vec::new(),
            region_of: Vec::with_capacity(log.len()),
            by_site: maps.sites.iter().map(|_| Vec::new()).collect(),
            writes: maps.variables.iter().map(|_| Vec::new()).collect(),
            local_writes: maps.flow.locals.iter().map(|_| Vec::new()).collect(),
            wave_ops: Vec::new(),
            exits: Vec::new(),
            demotions: Vec::new(),
            has_statements: false,
            stretches: vec![LaneMask::EMPTY; log.len().div_ceil(STRETCH)],
            extents: vec![OnceCell::new(); log.len().div_ceil(STRETCH)],
        };
        let mut last_home = None;
        for step in 0..end {
            let id = log.site(step as usize);
            let (site, facts) = (&maps.sites[id], program.sites[id]);
            // Most steps follow one in the same construct, and neither opens nor closes a region.
            let home = Some((facts.function, site.construct)).filter(|_| is_straight(&site.kind));
            let is_beside = std::mem::replace(&mut last_home, home) == home && home.is_some();
            let holder =
                if is_beside { tree.top_id() } else { tree.add(step, site, facts.function) };
            index.region_of.push(holder);
            index.by_site[id].push(step);
            index.stretches[step as usize / STRETCH] |= log.mask(step as usize);
            index.has_statements |= facts.statement;
            if let Some(write) = &site.writes {
                index.local_writes[write.local].push(step);
            }
            match site.kind {
                SiteKind::Write(variable) => index.writes[variable].push(step),
                SiteKind::WaveOp { .. } => index.wave_ops.push(step),
                SiteKind::Return if facts.function.0 == 0 => index.exits.push(step),
                SiteKind::Terminate => index.exits.push(step),
                SiteKind::Demote => index.demotions.push(step),
                _ => {}
            }
        }
        tree.close_down_to(1, end);
        index.regions = tree.regions;
        index
    }

    /// False if none of the lanes takes a step from the first of these rising steps to the last.
    pub fn may_run(&self, lanes: LaneMask, steps: &[u32]) -> bool {
        let [first, .., last] = *steps else { return true };
        let stretches = &self.stretches[first as usize / STRETCH..=last as usize / STRETCH];
        stretches.iter().any(|&busy| !(busy & lanes).is_empty())
    }

    /// The outermost region that a step opens.
    pub fn opened_by(&self, step: usize) -> Option<&Region> {
        let regions = &self.regions[1..];
        let found = regions.get(regions.partition_point(|region| (region.start as usize) < step));
        found.filter(|region| region.start as usize == step)
    }
}

fn is_straight(kind: &SiteKind) -> bool {
    use SiteKind::{Branch, Call, Iteration, Join, Switch};
    !matches!(kind, Branch { .. } | Switch { .. } | Iteration(_) | Join(_) | Call { .. })
}

struct Tree<'a> {
    maps: &'a Maps,
    program: &'a Program,
    regions: Vec<Region>,
    open: Vec<u32>,
}

impl Tree<'_> {
    /// Returns the region that holds the step.
    fn add(&mut self, step: u32, site: &Site, function: FunctionId) -> u32 {
        // Shaders have no recursion, so a site's function says which call it belongs to.
        if self.regions[self.top().frame as usize].kind != RegionKind::Call(function) {
            let is_call = |id: &u32| self.regions[*id as usize].kind == RegionKind::Call(function);
            if let Some(position) = self.open.iter().rposition(is_call) {
                let is_inner_call = |id: &u32| self.regions[*id as usize].frame == *id;
                let inner = self.open[position + 1..].iter().position(is_inner_call);
                self.close_down_to(inner.map_or(self.open.len(), |i| position + 1 + i), step);
            }
        }
        let within =
            if let SiteKind::Iteration(id) = site.kind { Some(id) } else { site.construct };
        while let Some(id) = self.top().kind.construct()
            && (matches!(site.kind, SiteKind::Join(joined) if joined == id)
                || !constructs_around(self.maps, within).any(|around| around == id))
        {
            self.close_down_to(self.open.len() - 1, step);
        }
        let holder = self.top_id();
        match site.kind {
            SiteKind::Iteration(id) => {
                let mut number = 1;
                match self.top().kind {
                    RegionKind::Iteration(same, last) if same == id => {
                        number += last;
                        self.close_down_to(self.open.len() - 1, step);
                    }
                    _ => self.begin(RegionKind::Loop(id), step),
                }
                self.begin(RegionKind::Iteration(id, number), step);
                return self.top_id();
            }
            SiteKind::Branch { construct: Some(id), leaves_loop_on: None }
            | SiteKind::Switch { construct: Some(id), .. } => {
                if let ConstructKind::If | ConstructKind::Switch = self.maps.constructs[id].kind {
                    self.begin(RegionKind::Choice(id), step);
                }
            }
            SiteKind::Call { callee, .. } => self.begin(RegionKind::Call(callee), step),
            _ => {}
        }
        holder
    }

    fn top_id(&self) -> u32 {
        self.open[self.open.len() - 1]
    }

    fn top(&self) -> &Region {
        &self.regions[self.top_id() as usize]
    }

    fn begin(&mut self, kind: RegionKind, start: u32) {
        if self.open.len() >= MAX_DEPTH {
            return;
        }
        let id = self.regions.len() as u32;
        let mut region = Region { kind, parent: self.top_id(), start, ..*self.top() };
        if let RegionKind::Call(callee) = kind {
            region.frame = id;
            if self.program.is_library(self.maps, callee) {
                region.anchor = region.anchor.or(Some(start));
            } else {
                (region.anchor, region.depth) = (None, region.depth + 1);
            }
        }
        self.regions.push(region);
        self.open.push(id);
    }

    fn close_down_to(&mut self, len: usize, end: u32) {
        for id in self.open.drain(len..) {
            self.regions[id as usize].end = end;
        }
    }
}

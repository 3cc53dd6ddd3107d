//! The calls, branches and loops that a wave is in, as far as its events are merged.

use std::iter::successors;

use trace_format::{ConstructId, FunctionId, LaneMask, Maps, Site, SiteKind};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Call(FunctionId),
    /// A selection, a switch, or all the turns of a loop.
    Construct(ConstructId),
    Turn(ConstructId),
}

pub struct Nesting<'a> {
    maps: &'a Maps,
    /// Outermost first, each with the lanes that entered it. The last ones may be over.
    parts: Vec<(Part, LaneMask)>,
}

impl<'a> Nesting<'a> {
    pub fn new(maps: &'a Maps) -> Self {
        Self { maps, parts: Vec::new() }
    }

    /// How many of the parts some lanes are still in, if they come to this site next.
    pub fn depth(&self, site: &Site, lanes: LaneMask) -> usize {
        let call = Part::Call(self.maps.scopes[site.scope].function);
        let has_lanes = |entered: LaneMask| !(entered & lanes).is_empty();
        let frame =
            self.parts.iter().rposition(|&(part, entered)| part == call && has_lanes(entered));
        let start = frame.map_or(0, |at| at + 1);
        let holds = |&&(part, entered): &&(Part, LaneMask)| match part {
            Part::Call(_) => false,
            Part::Turn(id) if site.kind == SiteKind::Iteration(id) => false,
            Part::Construct(id) | Part::Turn(id) => {
                has_lanes(entered) && is_in(self.maps, site, id)
            }
        };
        start + self.parts[start..].iter().take_while(holds).count()
    }

    /// Notes an event of the wave.
    pub fn pass(&mut self, site: &Site, lanes: LaneMask) {
        let part = match site.kind {
            SiteKind::Call { callee, .. } => Part::Call(callee),
            SiteKind::Branch { construct: Some(id), leaves_loop_on: None }
            | SiteKind::Switch { construct: Some(id), .. } => Part::Construct(id),
            SiteKind::Iteration(id) => Part::Turn(id),
            _ => return,
        };
        self.parts.truncate(self.depth(site, lanes));
        if let Part::Turn(id) = part
            && self.parts.last().is_none_or(|&(last, _)| last != Part::Construct(id))
        {
            self.parts.push((Part::Construct(id), lanes));
        }
        self.parts.push((part, lanes));
    }
}

/// Whether a site lies in a construct, however deep.
pub fn is_in(maps: &Maps, site: &Site, construct: ConstructId) -> bool {
    successors(site.construct, |&id| maps.constructs[id].parent).any(|id| id == construct)
}

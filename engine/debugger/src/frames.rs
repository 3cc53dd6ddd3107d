//! The calls around a step, and choosing one of them, whose variables expressions then see.

use trace_format::{LaneMask, Location, ScopeId, ScopeKind};

use crate::index::RegionKind;
use crate::{Debugger, Error, Step};

/// A call that a step lies in.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// The line that runs in it.
    pub location: Option<Location>,
    /// The lanes that entered it.
    pub lanes: LaneMask,
    /// The step itself, or in a caller its call.
    pub(crate) step: Step<'a>,
    pub(crate) scope: ScopeId,
}

impl<'a> Step<'a> {
    /// The user's calls around it, innermost first. There is at least one.
    pub fn frames(self) -> Vec<Frame<'a>> {
        let (maps, mut frames) = (self.maps(), Vec::new());
        let mut next = Some(self);
        while let Some(step) = next {
            let anchor = step.anchor();
            let call = anchor.regions().find(|region| matches!(region.kind, RegionKind::Call(_)));
            next = call.map(|region| self.wave.at(region.start));
            let mut frame = Frame {
                function: &maps.functions[anchor.facts().function].name,
                location: step.location(),
                lanes: next.map_or(self.wave.present(), Step::mask),
                step,
                scope: anchor.site().scope,
            };
            for id in std::iter::successors(Some(frame.scope), |id| maps.scopes[*id].parent) {
                if let ScopeKind::Inlined { name, call } = &maps.scopes[id].kind {
                    frames.push(Frame { function: name, ..frame });
                    (frame.location, frame.scope) = (*call, maps.scopes[id].parent.unwrap_or(id));
                }
            }
            frames.push(frame);
        }
        frames
    }

    /// The call at this depth, or else the outermost.
    pub fn frame(self, depth: usize) -> Frame<'a> {
        let frames = self.frames();
        frames[depth.min(frames.len() - 1)]
    }
}

impl Debugger {
    /// How many calls above the cursor's the selected one lies. Every move sets it back to 0.
    pub fn frame_depth(&self) -> usize {
        self.frame
    }

    /// The selected call.
    pub fn frame(&self) -> Option<Frame<'_>> {
        Some(self.here()?.frame(self.frame))
    }

    /// Selects a call, and leaves the time alone.
    pub fn select_frame(&mut self, depth: usize) -> Result<Frame<'_>, Error> {
        let last = self.step()?.frames().len() - 1;
        if depth > last {
            return Err(Error::NoSuchFrame { last });
        }
        self.frame = depth;
        Ok(self.step()?.frame(depth))
    }
}

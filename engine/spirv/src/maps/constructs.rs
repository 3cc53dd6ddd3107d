//! Selections, switches and loops, told apart from the compiler's scaffolding.

use spirv::Op;
use trace_format::{Construct, ConstructId, ConstructKind, Location, SiteKind};

use super::{Body, Builder};

/// What is known of each block of a function.
pub struct Shape {
    /// The construct that it is the header of.
    pub opens: Vec<Option<ConstructId>>,
    /// If it ends in a loop's condition, the loop and the value with which a lane leaves.
    pub conditions: Vec<Option<(ConstructId, bool)>>,
    /// If it ends in a `break` or a `continue`, that site.
    pub jumps: Vec<Option<SiteKind>>,
    /// The first line that runs from its start on.
    pub first_lines: Vec<Option<Location>>,
}

impl Builder<'_> {
    pub(super) fn add_constructs(&mut self, body: Body<'_>) -> Shape {
        let blocks = &body.flow.blocks;
        let mut shape = Shape {
            opens: vec![None; blocks.len()],
            conditions: vec![None; blocks.len()],
            jumps: vec![None; blocks.len()],
            first_lines: Vec::new(),
        };
        let mut is_loop_exit = vec![false; blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            let last = block.terminator(self.module);
            let condition = self.loop_condition(body, index);
            if block.merge.is_some() {
                let kind = match last.op {
                    _ if block.is_loop() => ConstructKind::Loop,
                    Op::BranchConditional if condition.is_none() => ConstructKind::If,
                    Op::Switch if block.successors.len() > 1 => ConstructKind::Switch,
                    _ => ConstructKind::Scaffolding,
                };
                let parent = block.header.and_then(|header| shape.opens[header]);
                let location = self.places[block.range.end - 1].location;
                let construct = Construct { kind, parent, location, merge: None };
                shape.opens[index] = Some(self.maps.constructs.push(construct));
            }
            if let Some((header, side)) = condition {
                is_loop_exit[block.successors[side]] |= block.successors[side] > index;
                shape.conditions[index] = shape.opens[header].map(|id| (id, side == 0));
            }
            if last.op == Op::Branch && !is_loop_exit[index] {
                shape.jumps[index] = self.jump(body, index, &shape);
            }
        }
        shape.first_lines = self.first_lines(body, &shape);
        for (block, id) in blocks.iter().zip(&shape.opens) {
            if let Some((merge, id)) = block.merge.zip(*id) {
                self.maps.constructs[id].merge = shape.first_lines[merge];
            }
        }
        shape
    }

    /// If the block ends in the test of a loop: the loop's header, and the side that leaves.
    fn loop_condition(&self, body: Body<'_>, index: usize) -> Option<(usize, usize)> {
        let blocks = &body.flow.blocks;
        let block = &blocks[index];
        let header = body.flow.headers(index).find(|&header| blocks[header].is_loop())?;
        let merge = blocks[header].merge?;
        let line = |block: usize| self.places[blocks[block].range.end - 1].location;
        let nested = |header: usize| {
            blocks[header].successors.len() > 1 && !blocks[header].is_loop() && header != index
        };
        let leaves = |&target: &usize| {
            let says_break = line(target).and_then(|at| self.files.has_word(at, "break"));
            let passes_on = blocks[target].successors == [merge]
                && !self.block(body, target).any(|(_, inst)| self.is_substantial(inst))
                && !body.flow.headers(index).take_while(|&outer| outer != header).any(nested);
            // The block that leaves a loop carries the line behind the loop, whatever that holds.
            let behind = line(target) != line(index) && line(index) == line(header);
            target == merge || passes_on && (says_break != Some(true) || behind)
        };
        (block.terminator(self.module).op == Op::BranchConditional).then_some(())?;
        Some((header, block.successors.iter().position(leaves)?))
    }

    /// Compilers turn both keywords into plain branches, some through scaffolding, so the text
    /// decides. Without text, a branch out of a selection to the end of a construct counts.
    fn jump(&self, body: Body<'_>, index: usize, shape: &Shape) -> Option<SiteKind> {
        let blocks = &body.flow.blocks;
        let target = Some(blocks[index].successors[0]);
        let ends = |header: usize| blocks[header].merge == target;
        let left = (body.flow.headers(index))
            .find(|&header| ends(header) || blocks[header].continue_target == target)?;
        let kind = |header: usize| shape.opens[header].map(|id| self.maps.constructs[id].kind);
        let around = |wanted: &[ConstructKind]| {
            let mut outward = body.flow.headers(index).skip_while(|&header| header != left);
            shape.opens[outward.find(|&header| wanted.iter().any(|&w| kind(header) == Some(w)))?]
        };
        let place = self.places[blocks[index].range.end - 1];
        let says = |word| Some(self.files.has_word(place.location?, word)? && place.own_line);
        let early = blocks[index].header.is_some_and(|header| header != left);
        let (breaks, continues) = match (kind(left)?, says("break"), says("continue")) {
            (ConstructKind::If, ..) => (false, false),
            (ConstructKind::Scaffolding, Some(breaks), Some(continues)) => {
                (breaks && !continues && early, continues)
            }
            (ConstructKind::Scaffolding, ..) => (false, false),
            (ConstructKind::Switch, breaks, Some(true)) if breaks != Some(true) => (false, true),
            (_, breaks, _) if ends(left) => (breaks.unwrap_or(early), false),
            (_, _, continues) => (false, continues.unwrap_or(early)),
        };
        match (breaks, continues) {
            (true, _) => around(&[ConstructKind::Loop, ConstructKind::Switch]).map(SiteKind::Break),
            (_, true) => around(&[ConstructKind::Loop]).map(SiteKind::Continue),
            _ => None,
        }
    }

    fn first_lines(&self, body: Body<'_>, shape: &Shape) -> Vec<Option<Location>> {
        let blocks = &body.flow.blocks;
        let mut lines = vec![None; blocks.len()];
        for (index, block) in blocks.iter().enumerate().rev() {
            let own = self.block(body, index).find(|(_, inst)| self.is_substantial(inst));
            let own = own.map(|(position, _)| position);
            let line = |block: usize| self.places[blocks[block].range.end - 1].location;
            lines[index] = match (own, block.successors.first()) {
                (Some(position), _) => self.places[position].location,
                (None, Some(&next)) if shape.jumps[index].is_none() && !block.is_loop() => {
                    if next > index { lines[next] } else { line(next) }
                }
                (None, _) => line(index),
            };
        }
        lines
    }
}

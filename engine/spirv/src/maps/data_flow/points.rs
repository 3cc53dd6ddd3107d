//! Places between the sites of a function, and the events by which a lane is known to have passed one.

use std::ops::Range;

use rustc_hash::FxHashSet;
use spirv::Op;
use trace_format::{FunctionId, Passage, SiteId, SiteKind};

use crate::maps::{Body, Builder};
use crate::{When, switch_cases};

/// The most blocks that are searched for the last events before a place.
const MAX_BLOCKS: usize = 256;

/// A place in a block.
#[derive(Clone, Copy)]
pub struct Point {
    pub function: FunctionId,
    pub block: usize,
    /// The first site after it, which may be that of the next block.
    pub next: SiteId,
}

#[derive(Clone, Default)]
struct Block {
    sites: Range<u32>,
    predecessors: Vec<usize>,
}

pub struct Points {
    /// By function, then by block.
    blocks: Vec<Vec<Block>>,
    /// For each instruction of a function that runs: the function, and the block unless it is a parameter.
    homes: Vec<Option<(FunctionId, Option<usize>)>>,
}

impl Points {
    pub fn new(builder: &Builder<'_>, bodies: &[Body<'_>]) -> Self {
        let mut homes = vec![None; builder.module.instructions().len()];
        let (mut all, mut next) = (Vec::new(), 0);
        for body in bodies {
            homes[body.function.range.clone()].fill(Some((body.id, None)));
            let mut blocks = vec![Block::default(); body.flow.blocks.len()];
            for (index, block) in body.flow.blocks.iter().enumerate() {
                homes[block.range.clone()].fill(Some((body.id, Some(index))));
                let inputs = builder.inputs.values()[next as usize..].iter();
                let count =
                    inputs.take_while(|own| (own.function, own.block) == (body.id, index)).count();
                blocks[index].sites = next..next + count as u32;
                next += count as u32;
                for &successor in &block.successors {
                    blocks[successor].predecessors.push(index);
                }
            }
            all.push(blocks);
        }
        Self { blocks: all, homes }
    }

    pub fn function_at(&self, position: usize) -> Option<FunctionId> {
        Some(self.homes[position]?.0)
    }

    /// The place of an instruction.
    pub fn at(&self, builder: &Builder<'_>, position: usize) -> Option<Point> {
        let (function, Some(block)) = self.homes[position]? else { return None };
        let Range { mut start, mut end } = self.block(function, block).sites;
        while start < end {
            let middle = SiteId(start.midpoint(end));
            let own = builder.maps.sites[middle].instruction as usize;
            let is_before =
                own < position || (own == position && builder.probes[middle].when == When::Before);
            (start, end) = if is_before { (middle.0 + 1, end) } else { (start, middle.0) };
        }
        Some(Point { function, block, next: SiteId(start) })
    }

    pub fn end_of(&self, function: FunctionId, block: usize) -> Point {
        Point { function, block, next: SiteId(self.block(function, block).sites.end) }
    }

    /// The site that every lane at a place comes to next, if that is in the same block.
    pub fn next_site(&self, point: Point) -> Option<SiteId> {
        self.block(point.function, point.block).sites.contains(&point.next.0).then_some(point.next)
    }

    /// The events of which one is a lane's last before a place. None if there are too many.
    pub fn passages(
        &self,
        builder: &Builder<'_>,
        bodies: &[Body<'_>],
        point: Point,
    ) -> Option<Vec<Passage>> {
        let block = self.block(point.function, point.block);
        if point.next.0 > block.sites.start {
            return Some(vec![Passage {
                site: SiteId(point.next.0 - 1),
                values: Vec::new(),
                among: false,
            }]);
        }
        let edges = block.predecessors.iter().map(|&from| (from, point.block));
        self.along(builder, bodies[point.function.0 as usize], edges.collect())
    }

    /// The events of which one is a lane's last before it takes one of these edges.
    pub fn along(
        &self,
        builder: &Builder<'_>,
        body: Body<'_>,
        mut edges: Vec<(usize, usize)>,
    ) -> Option<Vec<Passage>> {
        let (mut passages, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((from, to)) = edges.pop() {
            if !seen.insert((from, to)) {
                continue;
            } else if seen.len() > MAX_BLOCKS {
                return None;
            }
            let block = self.block(body.id, from);
            let Some(site) = block.sites.clone().next_back().map(SiteId) else {
                edges.extend(block.predecessors.iter().map(|&before| (before, from)));
                continue;
            };
            let source = &body.flow.blocks[from];
            let (terminator, targets) = (source.terminator(builder.module), &source.successors);
            // Each case is a value of the condition and its target; all other values take `default`.
            let (default, cases): (_, Vec<(u64, usize)>) =
                match (&builder.maps.sites[site].kind, &targets[..]) {
                    (SiteKind::Branch { .. }, &[yes, no]) => (yes, vec![(0, no)]),
                    (SiteKind::Switch { .. }, [default, rest @ ..])
                        if terminator.op == Op::Switch =>
                    {
                        let bits =
                            switch_cases(builder.module, terminator).into_iter().map(|case| case.0);
                        (*default, bits.zip(rest.iter().copied()).collect())
                    }
                    _ => (to, Vec::new()),
                };
            let among = default != to;
            let values = cases.iter().filter(|case| (case.1 == to) == among).map(|case| case.0);
            passages.push(Passage { site, values: values.collect(), among });
        }
        Some(passages)
    }

    fn block(&self, function: FunctionId, block: usize) -> &Block {
        &self.blocks[function.0 as usize][block]
    }
}

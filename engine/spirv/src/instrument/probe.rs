//! Puts a probe at each site, in the order in which the emulator passes them.

use spirv::{LoopControl, Op};
use trace_format::{Field, MAX_COLUMNS, SiteId};

use super::Piece;
use super::address::{Address, Word};
use super::values::Event;
use super::writer::Writer;
use crate::{Flow, Function, Id, Instruction, Source, When};

/// An instruction that asks the driver's compiler not to unroll its loop, if it begins one. With all
/// their probes, the turns of a loop take that compiler far longer than they take to run.
pub(super) fn kept_rolled(inst: &Instruction) -> Instruction {
    let mut copy = inst.clone();
    if inst.op == Op::LoopMerge {
        copy.operands = vec![inst.word(0), inst.word(1), LoopControl::DONT_UNROLL.bits()];
    }
    copy
}

/// Where a probe goes.
#[derive(Clone, Copy)]
struct Spot<'a> {
    function: &'a Function,
    flow: &'a Flow,
    block: usize,
    /// The first of the module's instructions that is not written yet.
    position: usize,
}

impl Writer<'_> {
    /// Writes a function with its probes. It keeps its ids and its blocks.
    pub fn probe_function(&mut self, function: &Function) {
        let (plan, instructions) = (self.plan, self.module.instructions());
        let mut written = function.range.start;
        for range in &function.blocks {
            let label = instructions[range.start].result;
            let found = plan.flow(function.id).and_then(|flow| Some((flow, flow.index(label)?)));
            if let Some((flow, block)) = found {
                self.code.extend_from_slice(&instructions[written..range.start]);
                self.probe_block(Spot { function, flow, block, position: range.start });
                written = range.end;
            }
        }
        self.code.extend_from_slice(&instructions[written..function.range.end]);
    }

    fn probe_block(&mut self, spot: Spot<'_>) {
        let (plan, instructions) = (self.plan, self.module.instructions());
        let range = spot.flow.blocks[spot.block].range.clone();
        let last = |ops: &[Op]| range.clone().rfind(|&at| ops.contains(&instructions[at].op));
        let behind = |ops: &[Op]| last(ops).unwrap_or(range.start) + 1;
        // Nothing may come before a block's phis and variables, or behind its merge instruction.
        let open = behind(&[Op::Phi, Op::Variable]);
        let closed = last(&[Op::SelectionMerge, Op::LoopMerge]).unwrap_or(range.end - 1).max(open);
        let label_sites = behind(&[Op::Variable]);
        let mut written = range.start;
        for position in range.clone() {
            let before = plan.sites_at(position, When::Before).map(|site| (position, site));
            let own = plan.sites_at(position, When::After).filter(|_| position != range.start);
            let label =
                plan.sites_at(range.start, When::After).filter(|_| position + 1 == label_sites);
            for (at, site) in before.chain(own.chain(label).map(|site| (position + 1, site))) {
                let position = at.clamp(open, closed);
                self.write_through(written..position);
                written = position;
                self.probe(site, Spot { position, ..spot });
            }
        }
        self.write_through(written..closed);
        self.close_burst();
        self.write_through(closed..range.end);
    }

    fn write_through(&mut self, range: std::ops::Range<usize>) {
        for inst in &self.module.instructions()[range] {
            if matches!(inst.op, Op::FunctionCall | Op::ControlBarrier | Op::Nop) {
                self.close_burst();
            }
            // From here on the lane can store nothing.
            if matches!(inst.op, Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation)
            {
                self.close_burst();
                self.sum_up_pixel();
            }
            if inst.op == Op::FunctionCall {
                self.hand_addresses(inst);
            }
            self.code.push(kept_rolled(inst));
        }
    }

    fn probe(&mut self, id: SiteId, spot: Spot<'_>) {
        let (site, probe) = (&self.plan.maps.sites[id], &self.plan.probes[id]);
        let inst = &self.module.instructions()[site.instruction as usize];
        self.open_burst();
        let mut event = Event::default();
        let has = |source| probe.sources.contains(&source);
        let address = match (has(Source::Memory), has(Source::ByteOffset)) {
            (true, true) => self.access(inst),
            (true, false) => self.image(inst),
            (false, _) => None,
        };
        for (&field, &source) in site.fields.iter().zip(&probe.sources) {
            let count = self.plan.maps.types.scalar_count(field.ty);
            let part = self
                .field(field, source, (inst, address), spot)
                .filter(|part| part.pieces.len() as u64 == count);
            let missing = vec![Piece::Missing; count.min(MAX_COLUMNS as u64) as usize];
            event.append(part.unwrap_or(Event { words: Vec::new(), pieces: missing }));
        }
        self.log_event(id, event);
    }

    /// None for what cannot be recorded.
    fn field(
        &mut self,
        field: Field,
        source: Source,
        (inst, address): (&Instruction, Option<Address>),
        spot: Spot<'_>,
    ) -> Option<Event> {
        let module = self.module;
        let (word, piece) = match source {
            Source::Value(id) if self.is_available(id, spot) => {
                let known = self.open.as_ref().and_then(|open| open.values.get(&id).cloned());
                let value = known.or_else(|| self.flatten(id, module.type_of(id)))?;
                self.open.as_mut()?.values.insert(id, value.clone());
                return Some(value);
            }
            Source::Value(_) => return None,
            Source::Contents(pointer) => {
                let (pointer, ty) = self.whole_pointer(pointer)?;
                let contents = self.value(Op::Load, ty, &[pointer]);
                return self.flatten(contents, ty);
            }
            Source::Texel(id) => return self.texel(id, field.ty),
            Source::Sampler => (self.sampler(inst.id(0))?.memory, Piece::Memory),
            Source::SamplerElement => (self.sampler(inst.id(0))?.element, Piece::Bits(32)),
            Source::Stored => return self.stored(inst),
            Source::Pixel => return self.own_pixel(),
            Source::Sunk(index) => return self.sunk(index, field),
            Source::Constant(word) => (Word::Fixed(word), Piece::Bits(32)),
            Source::ScalarOffset(pointer) => (self.scalar_offset(pointer)?, Piece::Bits(32)),
            Source::Scaled(id, factor) => {
                let (index, factor) = (self.index(id)?, self.constant(factor));
                let index = self.id_of(index);
                (Word::Computed(self.word(Op::IMul, &[index, factor])), Piece::Bits(32))
            }
            Source::Element | Source::ByteOffset
                if module.is_address(module.type_of(inst.id(0))) =>
            {
                let words =
                    [address?.offset, address?.element].map(|half| self.id_of(half)).to_vec();
                let piece =
                    if source == Source::Element { Piece::BufferAt } else { Piece::OffsetAt };
                return Some(Event { words, pieces: vec![piece] });
            }
            Source::Memory => (address?.memory, Piece::Memory),
            Source::Element => (address?.element, Piece::Bits(32)),
            Source::ByteOffset => (address?.offset, Piece::Bits(32)),
        };
        Some(match word {
            Word::Fixed(word) => Event { words: Vec::new(), pieces: vec![Piece::Fixed(word)] },
            Word::Computed(id) => Event { words: vec![id], pieces: vec![piece] },
        })
    }

    /// Debug information may name a value of another function, or one that is not computed yet.
    fn is_available(&self, id: Id, spot: Spot<'_>) -> bool {
        let Some(at) = self.module.position(id) else { return false };
        if self.module.is_debug(&self.module.instructions()[at]) {
            return false;
        }
        let blocks = &spot.flow.blocks;
        let mut above =
            std::iter::successors(blocks[spot.block].dominator, |&b| blocks[b].dominator);
        at < self.module.globals().len()
            || spot.function.parameters.contains(&id)
            || (blocks[spot.block].range.start..spot.position).contains(&at)
            || above.any(|block| blocks[block].range.contains(&at))
    }
}

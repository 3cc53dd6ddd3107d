//! The wave ops that see other lanes, done for all the waves of a context at once.

use trace_format::{Lane, LaneMask};

use super::access::settle_shadow;
use super::{Context, Machine, scans};
use crate::ir::{Inst, Val, WaveKind};
use crate::lanes::{CHUNK, Isa, by_lane};
use crate::mask::Mask;

impl Machine<'_> {
    pub(super) fn wave_op(&mut self, context: &mut Context, inst: &Inst, kind: WaveKind) {
        let (isa, size) = (self.job.isa, self.job.wave_size);
        let tag = *inst.args.last().expect("a wave op has a tag");
        let together = context.registers.uniform(tag).is_some();
        let (value, result) = (inst.args[0], inst.results[0]);
        match kind {
            WaveKind::First if context.registers.uniform(value).is_some() => {
                context.registers.copy(result, value, &context.mask);
            }
            WaveKind::First if together => isa.run(
                #[inline(always)]
                |isa| first(isa, context, inst, size),
            ),
            WaveKind::Ballot(word) if together => {
                isa.run(
                    #[inline(always)]
                    |isa| ballot(isa, context, inst, size, word),
                );
            }
            WaveKind::Match(word) if together => {
                isa.run(
                    #[inline(always)]
                    |isa| matching(isa, context, inst, size, word),
                );
            }
            WaveKind::Combine(combiner, span, cluster)
                if together && scans::at_once(isa, context, inst, combiner, span, cluster) => {}
            WaveKind::Combine(..) | WaveKind::Partitioned(..) => {
                scans::by_lane(context, inst, kind, size)
            }
            WaveKind::Shuffle(origin) => {
                shuffle(isa, context, inst, size, origin);
                self.tracking |=
                    settle_shadow(isa, &mut context.registers, inst.results[1], &context.mask);
            }
            WaveKind::First | WaveKind::Ballot(_) | WaveKind::Match(_) | WaveKind::Whole => {
                self.by_team(context, inst, kind, tag);
            }
        }
    }

    /// The plain form of the ops with one operand.
    fn by_team(&self, context: &mut Context, inst: &Inst, kind: WaveKind, tag: Val) {
        let teams = context.teams(self.job.wave_size, tag);
        let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
        for (start, team) in teams {
            let value = |lane: Lane| values.at(start + lane.index());
            let lanes_where = |word: u32, test: &dyn Fn(u32) -> bool| {
                (team.lanes().filter(|&lane| test(value(lane))).collect::<LaneMask>().0
                    >> (32 * word)) as u32
            };
            let common = match kind {
                WaveKind::Ballot(word) => lanes_where(word, &|value| value != 0),
                WaveKind::Whole => {
                    (team == self.job.everyone.wave(start, self.job.wave_size)).into()
                }
                _ => team.first().map_or(0, value),
            };
            for lane in team.lanes() {
                out.as_flattened_mut()[start + lane.index()] = match kind {
                    WaveKind::Match(word) => lanes_where(word, &|other| other == value(lane)),
                    _ => common,
                };
            }
        }
    }
}

/// For each lane of a chunk, the bits of its own wave among the chunk's. The wave is no larger.
#[inline(always)]
fn own_wave_bits(bits: u16, size: usize) -> [u32; CHUNK] {
    by_lane(|at| u32::from(bits) >> (at & !(size - 1)) as u32 & ((1 << size) - 1))
}

/// The first chunk of the wave that a chunk lies in.
#[inline(always)]
fn wave_start(chunk: usize, size: usize) -> usize {
    chunk & !(size / CHUNK).saturating_sub(1)
}

#[inline(always)]
fn first(isa: Isa, context: &mut Context, inst: &Inst, size: usize) {
    let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
    let mut lowest = (usize::MAX, 0);
    for (chunk, bits) in context.mask.chunks() {
        if size < CHUNK {
            let lanes = own_wave_bits(bits, size);
            let sources = by_lane(|at| (at & !(size - 1)) as u32 + lanes[at].trailing_zeros());
            out[chunk] = isa.permute(values.chunk(chunk), &sources);
            continue;
        }
        if lowest.0 != wave_start(chunk, size) {
            lowest = (
                wave_start(chunk, size),
                values.chunk(chunk)[bits.trailing_zeros() as usize % CHUNK],
            );
        }
        out[chunk] = [lowest.1; CHUNK];
    }
}

#[inline(always)]
fn ballot(isa: Isa, context: &mut Context, inst: &Inst, size: usize, word: u32) {
    let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
    let mask = &context.mask;
    for (chunk, bits) in mask.chunks() {
        if size <= CHUNK {
            out[chunk] = own_wave_bits(isa.nonzero(values.chunk(chunk)) & bits, size);
        } else {
            let low = wave_start(chunk, size) + 2 * word as usize;
            let halves = [
                isa.nonzero(values.chunk(low)) & mask.chunk(low),
                isa.nonzero(values.chunk(low + 1)) & mask.chunk(low + 1),
            ];
            out[chunk] = [u32::from(halves[1]) << CHUNK | u32::from(halves[0]); CHUNK];
        }
    }
}

#[inline(always)]
fn matching(isa: Isa, context: &mut Context, inst: &Inst, size: usize, word: u32) {
    let (out, [values]) = context.registers.split(inst.results[0], [inst.args[0]]);
    let mask = &context.mask;
    for (chunk, bits) in mask.chunks() {
        let own = values.chunk(chunk);
        let mut same = [0; CHUNK];
        if size <= CHUNK {
            for lane in 0..size {
                let others = isa.permute(own, &by_lane(|at| (at & !(size - 1) | lane) as u32));
                same = by_lane(|at| same[at] | u32::from(own[at] == others[at]) << lane);
            }
            let active = own_wave_bits(bits, size);
            out[chunk] = by_lane(|at| same[at] & active[at]);
            continue;
        }
        let start = (wave_start(chunk, size) + 2 * word as usize) * CHUNK;
        for lane in 0..2 * CHUNK {
            let (other, bit) =
                (values.at(start + lane), u32::from(mask.contains(start + lane)) << lane);
            same = by_lane(|at| if own[at] == other { same[at] | bit } else { same[at] });
        }
        out[chunk] = same;
    }
}

/// A lane that reads one that is not there keeps its own bits, as NVIDIA's GPUs do, and `origin`
/// becomes its shadow.
fn shuffle(isa: Isa, context: &mut Context, inst: &Inst, size: usize, origin: u32) {
    let Context { registers, mask, .. } = context;
    let (value, shadow, source, tag) = (inst.args[0], inst.args[1], inst.args[2], inst.args[3]);
    let mut found = Mask::EMPTY;
    isa.run(
        #[inline(always)]
        |isa| {
            let (sources, tags) = (registers.view(source), registers.view(tag));
            for (chunk, bits) in mask.chunks() {
                let wanted = sources.chunk(chunk);
                let mut good = isa.nonzero(&by_lane(|at| (wanted[at] < size as u32).into())) & bits;
                let is_full = mask.wave(wave_start(chunk, size) * CHUNK, size.max(CHUNK)).count()
                    as usize
                    == size.max(CHUNK);
                if !is_full || tags.uniform().is_none() {
                    for at in crate::mask::Ones(good.into()) {
                        let slot = chunk * CHUNK + at;
                        let other = slot & !(size - 1) | wanted[at % CHUNK] as usize;
                        good &=
                            !(u16::from(!mask.contains(other) || tags.at(other) != tags.at(slot))
                                << at);
                    }
                }
                found.add(chunk, good);
            }
            for (from, to, is_shadow) in
                [(value, inst.results[0], false), (shadow, inst.results[1], true)]
            {
                let (out, [values, sources]) = registers.split(to, [from, source]);
                for (chunk, _) in mask.chunks() {
                    let wanted = sources.chunk(chunk);
                    let mut read = *values.chunk(chunk);
                    if values.uniform().is_none() {
                        let within = by_lane(|at| {
                            (at & !(size - 1)) as u32 | wanted[at] & (size as u32 - 1)
                        });
                        for part in 0..size.div_ceil(CHUNK) {
                            let there = isa.nonzero(&by_lane(|at| {
                                (within[at] as usize / CHUNK == part).into()
                            }));
                            let moved =
                                isa.permute(values.chunk(wave_start(chunk, size) + part), &within);
                            read = isa.blend(there, &moved, &read);
                        }
                    }
                    let otherwise = if is_shadow { [origin; CHUNK] } else { *values.chunk(chunk) };
                    out[chunk] = isa.blend(found.chunk(chunk), &read, &otherwise);
                }
            }
        },
    );
}

//! The wave ops that see other lanes, done for all the waves of a context at once.

use trace_format::{Lane, LaneMask};

use super::access::settle_shadow;
use super::{Context, Machine};
use crate::ir::{Across, AcrossKind, Shuffle};
use crate::lanes::{CHUNK, Isa, by_lane};
use crate::mask::Mask;

impl Machine<'_> {
    pub(super) fn across(&mut self, context: &mut Context, inst: &Across) {
        let (isa, size) = (self.job.isa, self.job.wave_size);
        let &Across { kind, value, tag, result } = inst;
        let together = context.registers.uniform(tag).is_some();
        match kind {
            AcrossKind::First if context.registers.uniform(value).is_some() => {
                context.registers.copy(result, value, &context.mask);
            }
            AcrossKind::First if together => isa.run(
                #[inline(always)]
                |isa| first(isa, context, inst, size),
            ),
            AcrossKind::Ballot(word) if together => {
                isa.run(
                    #[inline(always)]
                    |isa| ballot(isa, context, inst, size, word),
                );
            }
            AcrossKind::Match(word) if together => {
                isa.run(
                    #[inline(always)]
                    |isa| matching(isa, context, inst, size, word),
                );
            }
            AcrossKind::WholeWorkgroup => {
                let (tags, first) = (context.registers.view(tag), context.mask.slots().next());
                let is_alike = |slot| Some(tags.at(slot)) == first.map(|first| tags.at(first));
                let is_whole = context.mask == self.scene.present
                    && (together || context.mask.slots().all(is_alike));
                context.registers.set_uniform(result, is_whole.into());
            }
            AcrossKind::First
            | AcrossKind::Ballot(_)
            | AcrossKind::Match(_)
            | AcrossKind::Whole => {
                self.by_team(context, inst);
            }
        }
    }

    pub(super) fn shuffle(&mut self, context: &mut Context, inst: &Shuffle) {
        self.tracking |= shuffle(self.job.isa, context, inst, self.job.wave_size);
    }

    /// The plain form of the ops with one operand.
    fn by_team(&self, context: &mut Context, inst: &Across) {
        let (kind, teams) = (inst.kind, context.teams(self.job.wave_size, inst.tag));
        let (out, [values]) = context.registers.split(inst.result, [inst.value]);
        for (start, team) in teams {
            let value = |lane: Lane| values.at(start + lane.index());
            let lanes_where = |word: u32, test: &dyn Fn(u32) -> bool| {
                (team.lanes().filter(|&lane| test(value(lane))).collect::<LaneMask>().0
                    >> (32 * word)) as u32
            };
            let common = match kind {
                AcrossKind::Ballot(word) => lanes_where(word, &|value| value != 0),
                AcrossKind::Whole => {
                    (team == self.scene.present.wave(start, self.job.wave_size)).into()
                }
                _ => team.first().map_or(0, value),
            };
            for lane in team.lanes() {
                out.as_flattened_mut()[start + lane.index()] = match kind {
                    AcrossKind::Match(word) => lanes_where(word, &|other| other == value(lane)),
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
fn first(isa: Isa, context: &mut Context, inst: &Across, size: usize) {
    let (out, [values]) = context.registers.split(inst.result, [inst.value]);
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
fn ballot(isa: Isa, context: &mut Context, inst: &Across, size: usize, word: u32) {
    let (out, [values]) = context.registers.split(inst.result, [inst.value]);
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
fn matching(isa: Isa, context: &mut Context, inst: &Across, size: usize, word: u32) {
    let (out, [values]) = context.registers.split(inst.result, [inst.value]);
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
/// becomes its shadow. True if any lane has a shadow then.
fn shuffle(isa: Isa, context: &mut Context, inst: &Shuffle, size: usize) -> bool {
    let Context { registers, mask, .. } = context;
    let &Shuffle { origin, value, shadow, source, tag, result, result_shadow } = inst;
    let mut found = Mask::EMPTY;
    isa.run(
        #[inline(always)]
        |isa| {
            // As for a derivative, each lane may read an active one of its own chunk.
            if registers.uniform(shadow) == Some(0)
                && registers.uniform(tag).is_some()
                && registers.uniform(value).is_none()
            {
                let (out, [values, sources]) = registers.split(result, [value, source]);
                let mut is_near = true;
                for (chunk, bits) in mask.chunks() {
                    let (wanted, start) = (sources.chunk(chunk), chunk * CHUNK);
                    let within = by_lane(|at| {
                        wanted[at]
                            .wrapping_add(((start + at) & !(size - 1)).wrapping_sub(start) as u32)
                    });
                    let near = by_lane(|at| {
                        ((wanted[at] < size as u32) & (within[at] < CHUNK as u32)).into()
                    });
                    is_near = bits & isa.nonzero(&near) == u16::MAX;
                    if !is_near {
                        break;
                    }
                    out[chunk] = isa.permute(values.chunk(chunk), &within);
                }
                if is_near {
                    registers.set_uniform(result_shadow, 0);
                    return false;
                }
            }
            let (sources, tags) = (registers.view(source), registers.view(tag));
            let mut is_defined = registers.uniform(shadow) == Some(0);
            for (chunk, bits) in mask.chunks() {
                let wanted = sources.chunk(chunk);
                let mut good = isa.nonzero(&by_lane(|at| (wanted[at] < size as u32).into())) & bits;
                let first = wave_start(chunk, size);
                let is_full =
                    (first..first + size.div_ceil(CHUNK)).all(|it| mask.chunk(it) == u16::MAX);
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
                is_defined &= good == bits;
            }
            for (from, to, is_shadow) in [(value, result, false), (shadow, result_shadow, true)] {
                if is_shadow && is_defined {
                    registers.set_uniform(to, 0);
                    return false;
                }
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
            settle_shadow(isa, registers, result_shadow, mask)
        },
    )
}

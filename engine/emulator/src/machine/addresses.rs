//! From device addresses to buffers. A *home* is one more than the position of a buffer among those
//! that have an address, or 0 for none.

use trace_format::{Addresses, OUT_OF_BOUNDS};

use super::Context;
use crate::alu::{bad_index, past_length};
use crate::ir::{Halves, Locate, Resolve};
use crate::job::Job;
use crate::lanes::{Isa, by_lane};

/// Why a pointer's offset is none that an access can use.
pub enum BadOffset {
    /// It lies this many bytes after the start of its buffer, or before it.
    Outside(i32),
    /// It is too far from its buffer to keep the distance.
    Far,
    /// It lies at this byte, which its scalar cannot begin at.
    Misaligned(u32),
}

/// The largest distance that an offset keeps.
const FAR: i32 = (1 << 29) - 1;

impl BadOffset {
    /// None for an offset that only needs the length of its buffer to be judged.
    pub fn of(offset: u32) -> Option<Self> {
        match bad_index(offset) {
            Some(bytes) if bytes.abs() < FAR => Some(Self::Outside(bytes)),
            Some(_) => Some(Self::Far),
            None => offset.checked_sub(OUT_OF_BOUNDS).map(Self::Misaligned),
        }
    }
}

#[inline(always)]
fn offset_in(start: u64, address: u64, alignment: u32) -> u32 {
    let bytes = address.wrapping_sub(start);
    let misaligned = OUT_OF_BOUNDS | (bytes as u32).min((1 << 30) - 1);
    let inside = if address as u32 & (alignment - 1) == 0 { bytes as u32 } else { misaligned };
    let outside = past_length((bytes as i64).clamp(-i64::from(FAR), FAR.into()) as u32);
    if bytes < OUT_OF_BOUNDS.into() { inside } else { outside }
}

/// The home that all the active lanes have by their bits, if they have the same.
#[inline(always)]
fn common_home(isa: Isa, all: &Addresses, context: &Context, address: Halves) -> Option<u32> {
    let first = context.registers.wide(address, context.mask.slots().next()?);
    let (buffers, element) = (all.buffers(), all.holding(first));
    let [low, high] = address.map(|half| context.registers.view(half));
    // A later buffer that overlaps this one comes before it.
    let next = buffers.get(element.map_or(0, |at| at + 1)).map_or(u64::MAX, |next| next.start);
    let (start, len) = match element.map(|at| &buffers[at]) {
        Some(buffer) => (buffer.start, u64::from(buffer.len).min(next - buffer.start)),
        None => (0, next),
    };
    let mut strays = 0;
    if low.uniform().is_none() || high.uniform().is_none() {
        for (chunk, bits) in context.mask.chunks() {
            let (low, high) = (low.chunk(chunk), high.chunk(chunk));
            let own = |at: usize| u64::from(high[at]) << 32 | u64::from(low[at]);
            strays |=
                isa.nonzero(&by_lane(|at| (own(at).wrapping_sub(start) >= len).into())) & bits;
        }
    }
    (strays == 0).then(|| element.map_or(0, |at| at as u32 + 1))
}

/// The same, where some lanes may know their home already.
#[inline(always)]
fn one_home(job: &Job<'_>, context: &Context, address: Halves, known: Option<u32>) -> Option<u32> {
    match known? {
        0 => job.isa.run(
            #[inline(always)]
            |isa| common_home(isa, job.layout.table.addresses(), context, address),
        ),
        home => Some(home),
    }
}

pub fn locate(job: &Job<'_>, context: &mut Context, &Locate { address, known, home }: &Locate) {
    if let Some(common) = one_home(job, context, address, context.registers.uniform(known)) {
        return context.registers.set_uniform(home, common);
    }
    let (all, Context { registers, mask, .. }) = (job.layout.table.addresses(), context);
    for slot in mask.slots() {
        let found = || all.holding(registers.wide(address, slot)).map_or(0, |at| at as u32 + 1);
        let own =
            Some(registers.view(known).at(slot)).filter(|&own| own != 0).unwrap_or_else(found);
        registers.output(home)[slot] = own;
    }
}

pub fn resolve(job: &Job<'_>, context: &mut Context, inst: &Resolve) {
    let &Resolve { alignment, address, home, element, offset } = inst;
    let (all, homes) = (job.layout.table.addresses(), context.registers.view(home));
    let mut active = context.mask.slots().map(|slot| homes.at(slot));
    let first = active.next().unwrap_or(0);
    let known = homes.uniform().or_else(|| active.all(|own| own == first).then_some(first));
    drop(active);
    let common = one_home(job, context, address, known).and_then(|home| home.checked_sub(1));
    let Context { registers, mask, .. } = context;
    if let Some((at, buffer)) = common.and_then(|at| Some((at, all.buffers().get(at as usize)?))) {
        registers.set_uniform(element, at);
        if address.iter().all(|&half| registers.uniform(half).is_some()) {
            let own = offset_in(buffer.start, registers.wide(address, 0), alignment);
            return registers.set_uniform(offset, own);
        }
        let (out, [low, high]) = registers.split(offset, address);
        return job.isa.run(
            #[inline(always)]
            |_| {
                for (chunk, _) in mask.chunks() {
                    let (low, high) = (low.chunk(chunk), high.chunk(chunk));
                    let own = |at: usize| u64::from(high[at]) << 32 | u64::from(low[at]);
                    out[chunk] = by_lane(|at| offset_in(buffer.start, own(at), alignment));
                }
            },
        );
    }
    for slot in mask.slots() {
        let (bits, known) = (registers.wide(address, slot), registers.view(home).at(slot) as usize);
        let at = known.checked_sub(1).or_else(|| all.nearest(bits));
        let (at, start) = match at.and_then(|at| Some((at, all.buffers().get(at)?))) {
            Some((at, buffer)) => (at as u32, buffer.start),
            None => (Addresses::NOWHERE, 0),
        };
        // Without a buffer the offset is always bad, and only tells whether the pointer was null.
        let nowhere = past_length(bits.min(FAR as u64) as u32);
        registers.output(element)[slot] = at;
        registers.output(offset)[slot] =
            if at == Addresses::NOWHERE { nowhere } else { offset_in(start, bits, alignment) };
    }
}

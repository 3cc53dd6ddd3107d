//! Compares what two runs left in their buffers, which covers the workgroups that were not recorded.

use trace_format::{LaneMask, Scalar};

use super::causes::{Causes, is_close};
use super::{Cause, Class, Comparison, Difference};
use crate::memory::Storage;
use crate::{Cell, Radix, Recording, plural};

pub fn compare(a: &Recording, b: &Recording, causes: &Causes, comparison: &mut Comparison) {
    let views = a.memory_views();
    let groups: u128 = a.trace.dispatch.groups.iter().map(|count| u128::from(*count)).product();
    let unseen = groups > comparison.groups as u128 || !comparison.gaps.is_empty();
    // What was allowed in the recorded workgroups may have happened in the others too.
    let seen = comparison
        .differences
        .iter()
        .map(|difference| difference.cause)
        .find(|cause| cause.class.is_allowed());
    for ((id, ours), theirs) in
        a.trace.execution.outputs.iter().zip(b.trace.execution.outputs.values())
    {
        let (Some(ours), Some(theirs)) = (ours, theirs) else { continue };
        let Some((our_bytes, their_bytes)) = ours.contents.as_ref().zip(theirs.contents.as_ref())
        else {
            comparison.add_gap("an output was dropped from a trace, and is not compared");
            continue;
        };
        let (storage, name) = (Storage::Buffer(id), &a.trace.dispatch.buffers[id].name);
        let view = views.iter().find(|view| view.storage == storage);
        if our_bytes.len() != their_bytes.len() {
            comparison.add(Cause { class: causes.fallback, at: None }, |cause| Difference {
                places: None,
                cause,
                location: None,
                lanes: LaneMask::EMPTY,
                kind: "output",
                subject: format!("the size of the output {name}"),
                values: [our_bytes.len(), their_bytes.len()]
                    .map(|len| (plural(len, "byte"), len.into())),
            });
        }
        let mut offset = 0;
        while let Some(distance) = first_difference(our_bytes, their_bytes, offset) {
            let byte = offset + distance;
            let found = view.and_then(|view| a.maps().types.path_at(view.ty, byte as u64));
            let (path, scalar) =
                found.unwrap_or_else(|| (format!(" at byte {byte}"), Scalar::Uint(8)));
            let start = byte - byte % scalar.bytes() as usize;
            offset = start + scalar.bytes() as usize;
            let bits = [our_bytes, their_bytes].map(|bytes| scalar.read(bytes, start).unwrap_or(0));
            if bits.iter().all(|bits| scalar.number(*bits).to_f64().is_nan()) {
                continue;
            }
            let undefined =
                [ours, theirs].map(|output| output.is_undefined(start as u32..offset as u32));
            let guess = |class| Cause { class, at: None };
            let cause = match causes.stored.get(&storage).copied().or(causes.astray) {
                _ if undefined.contains(&true) => guess(Class::Undefined),
                Some(cause) => cause,
                None if causes.fallback != Class::Value || !unseen => guess(causes.fallback),
                None if is_close(scalar, bits, 1.0) => guess(Class::FloatPrecision),
                None => seen.unwrap_or(guess(if a.maps().atomic_order_shows() {
                    Class::AtomicsOrder
                } else {
                    Class::Value
                })),
            };
            comparison.add(cause, |cause| Difference {
                places: None,
                cause,
                location: None,
                lanes: LaneMask::EMPTY,
                kind: "output",
                subject: format!("the output {name}{path}"),
                values: [0, 1].map(|side| {
                    let cell =
                        if undefined[side] { Cell::Undefined } else { Cell::Bits(bits[side]) };
                    (cell.text(scalar, Radix::Natural), cell.fact(scalar))
                }),
            });
        }
    }
}

fn first_difference(a: &[u8], b: &[u8], from: usize) -> Option<usize> {
    a.get(from..)?.iter().zip(b.get(from..)?).position(|(a, b)| a != b)
}

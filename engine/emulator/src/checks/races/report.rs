//! Turns the conflicts of one access into findings, each with the advice that fits its cause.

use trace_format::Severity;
use wavedbg_findings::{DATA_RACE, NARROW_BARRIER, NOT_COHERENT};

use super::ordering::Ordering;
use super::records::{Conflict, Fault};
use crate::checks::experiments::Contest;
use crate::checks::findings::{Description, Key};
use crate::checks::images::name_at;
use crate::checks::observer::Scene;
use crate::ir::Access;
use crate::layout::Window;
use crate::mask::Mask;
use crate::memory_model::{Class, Scope};
use crate::sources::{AccessKind, AccessSite, memory_name, scalar_name};

/// Leaves `conflicts` empty.
#[cold]
pub fn report(
    scene: &mut Scene<'_>,
    order: &Ordering,
    access: &Access,
    window: Window,
    conflicts: &mut Vec<Conflict>,
) {
    let job = scene.job;
    // Two lanes of this very access meet there.
    let twice = conflicts
        .iter()
        .filter(|it| it.earlier.site() == access.id && it.earlier.time() == order.now);
    let overwritten: Vec<usize> = twice.map(|it| it.offset).collect();
    while let Some(&first) = conflicts.first() {
        let kind = |it: &Conflict| (it.fault, it.earlier.site(), it.distance == Scope::Device);
        let alike: Vec<_> = conflicts.extract_if(.., |other| kind(other) == kind(&first)).collect();
        let sites @ [earlier, own] =
            [first.earlier.site(), access.id].map(|id| job.sources.access(id));
        let mut lines = [earlier.location, own.location];
        lines.sort();
        let (code, severity) = match (first.fault, first.distance) {
            (Fault::Race | Fault::NarrowAtomic, _) => (DATA_RACE, Severity::Error),
            (Fault::Loose, _) => (NARROW_BARRIER, Severity::Note),
            (Fault::NotCoherent, Scope::Device) => (NOT_COHERENT, Severity::Error),
            (Fault::NotCoherent, _) => (NOT_COHERENT, Severity::Note),
        };
        // The note on two lines must not hide the error on them.
        if (code, severity) == (NOT_COHERENT, Severity::Note) {
            lines = [own.location, None];
        }
        let is_one_index = own.kind == AccessKind::Write
            && own.location.is_some()
            && earlier.location == own.location
            && (overwritten.contains(&first.offset)
                || earlier.kind == AccessKind::Write && first.earlier.time() >= order.barrier);
        let (why, help) = match first.fault {
            Fault::Race if job.has_pixels() => (
                "nothing orders two runs of a fragment shader",
                Some(
                    "use an atomic, or give each pixel its own element; where triangles overlap, only blending keeps their order",
                ),
            ),
            _ => explain(order, &first, own, is_one_index),
        };
        let groups = [order.group_at(first.earlier.time()).0, scene.group];
        let threads = Mask::of(alike.iter().map(|conflict| conflict.slot));
        scene.found_as(severity, (code, lines), &threads, |_| {
            let mut windows = job.layout.windows[access.memory].iter();
            let element =
                windows.position(|it| it.allocation == window.allocation).unwrap_or(0) as u32;
            let within = first.offset - window.start as usize;
            let cell = name_at(job, access.memory, window.allocation, first.offset)
                .unwrap_or_else(|| scalar_name(job, access.memory, element, within));
            let mut other = job.thread_name(groups[0], first.earlier.slot());
            if first.distance == Scope::Device && !job.has_pixels() {
                other += &format!(" of workgroup {}", groups[0]);
            }
            let thread = job.thread_name(groups[1], first.slot);
            let (does, did) = (verb(own.kind), verb(earlier.kind));
            Description {
                message: format!("{thread} {does} `{cell}`, {other} {did} it, and {why}"),
                location: own.location,
                related: vec![(earlier.location, format!("{other} {did} it here"))],
            }
        });
        let about = || (memory_name(&job.plan.maps, access.memory), help.map(str::to_owned));
        scene.findings.explain((code, lines), about);
        scene.findings.name_other((code, lines), || trace_format::OtherAccess {
            group: job.place(groups[0], 0).0,
            thread: job.thread(groups[0], first.earlier.slot()),
            location: earlier.location,
            is_read: matches!(earlier.kind, AccessKind::Read | AccessKind::Poll),
            against: job.thread(groups[1], first.slot),
        });
        if code == DATA_RACE {
            suspect(scene, order, (code, lines), sites, window.allocation, &alike);
        }
    }
}

/// The end of the message, and the advice unless that of the code fits.
fn explain(
    order: &Ordering,
    conflict: &Conflict,
    own: AccessSite,
    is_one_index: bool,
) -> (&'static str, Option<&'static str>) {
    let (why, help) = match (conflict.fault, conflict.distance) {
        (Fault::NarrowAtomic, _) => (
            "the scope of one of them does not reach the other",
            "give both a scope that holds the two threads",
        ),
        (Fault::NotCoherent, Scope::Device) => {
            return (
                "the memory is not coherent, so the other workgroup's write may stay in a cache",
                None,
            );
        }
        (Fault::NotCoherent, _) => (
            "GLSL promises to pass that on only in coherent memory",
            "devices do pass it on within a workgroup; to be sure, declare it coherent",
        ),
        (Fault::Loose, Scope::Device) => (
            "only a barrier or another thread's fence orders one of them with the atomic",
            "devices do order this; for the memory model, put a fence of the device's scope before and after the atomic, in its own thread",
        ),
        (Fault::Loose, _) if own.class == Class::Image => (
            "the barrier between them does not cover images",
            "use a barrier that covers images: AllMemoryBarrierWithGroupSync, or memoryBarrierImage before barrier",
        ),
        (Fault::Loose, _) => return ("the barrier between them does not cover buffers", None),
        (Fault::Race, Scope::Device) if is_one_index => (
            "both workgroups computed the same index",
            "give each workgroup its own part of the memory, or use an atomic",
        ),
        (Fault::Race, Scope::Device) => (
            "nothing orders the two workgroups",
            "read from another buffer than the one that is written, use atomics, or split the work into two dispatches; to hand data over, make it coherent, and fence at the device's scope before the atomic that posts it and after the one that sees it",
        ),
        (Fault::Race, _) if is_one_index => (
            "both computed the same index",
            "give each thread its own index, let one thread write, or use an atomic",
        ),
        (Fault::Race, _) if conflict.earlier.time() < order.barrier => (
            "the barrier between them does not order groupshared memory",
            "use a barrier that covers groupshared memory: GroupMemoryBarrierWithGroupSync, barrier or workgroupBarrier",
        ),
        (Fault::Race, Scope::Wave) => {
            return ("no barrier orders them (lanes of one wave need one too)", None);
        }
        (Fault::Race, _) => return ("no barrier orders them", None),
    };
    (why, Some(help))
}

/// Keeps what an experiment needs to tell whether a race is harmless.
fn suspect(
    scene: &Scene<'_>,
    order: &Ordering,
    key: Key,
    sites: [AccessSite; 2],
    allocation: usize,
    conflicts: &[Conflict],
) {
    let [earlier, own] = sites;
    let mut suspicions = scene.shared.suspicions.lock().expect("no thread panics with the lock");
    let is_load = |site: AccessSite| matches!(site.kind, AccessKind::Read | AccessKind::Poll);
    let overwrites_read = is_load(earlier) && conflicts.iter().all(|it| it.distance == Scope::Wave);
    // Whatever is left in a buffer is an output.
    let may_be_dropped = sites.into_iter().any(is_load)
        || sites.iter().all(|site| (site.kind, site.class) == (AccessKind::Write, Class::Shared));
    let race = suspicions.races.add(key, overwrites_read.then_some(sites), may_be_dropped);
    let shift = scene.job.layout.usage[allocation].race_shift;
    for &Conflict { distance, earlier: record, offset, slot, .. } in
        conflicts.iter().filter(|_| may_be_dropped)
    {
        let writer = match (earlier.kind.writes(), own.kind.writes()) {
            (true, true) => None,
            (true, false) => Some((order.group_at(record.time()).0, record.slot())),
            (false, _) => Some((scene.group, slot)),
        };
        let first = if record.time() < order.barrier { 0 } else { order.phase };
        let last =
            if writer.is_none() || distance == Scope::Device { u32::MAX } else { order.phase };
        let group = (distance != Scope::Device).then_some(scene.group);
        suspicions.races.contest(
            (group, allocation, offset >> shift),
            Contest { race, phases: [first, last], writer },
        );
    }
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Read | AccessKind::Poll => "reads",
        AccessKind::Write => "writes",
        AccessKind::AtomicRead => "atomically reads",
        AccessKind::AtomicWrite => "atomically changes",
    }
}

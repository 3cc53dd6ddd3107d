//! `out-of-bounds`: an index is past its view or its array, or a pointer is outside the buffer that it
//! came from. `misaligned-address`: a pointer is no multiple of the size of its scalar.

use trace_format::{Finding, Language, Location, MemoryId, Severity, Shape, Space, Type};
use wavedbg_findings::{MISALIGNED_ADDRESS, OUT_OF_BOUNDS};

use super::findings::Description;
use super::observer::{Needs, Observer, Scene};
use crate::alu::bad_index;
use crate::ir::{Access, Inst, RowLoad, RowStore, Rows};
use crate::job::Job;
use crate::machine::{BadOffset, Context};
use crate::mask::Mask;
use crate::robustness::{BufferOverrun, Robustness};
use crate::sources::{memory_name, scalar_name};

/// How the message of a read ends while it is harmless, and once it is not.
const DROPPED: &str = "its value is dropped";
const GIVES_ZERO: &str = "the read gives zero here";

const SAFE_IN_WGSL: &str =
    "WGSL makes this read safe; clamp the index if the shader is ever built without bounds checks";
const SAFE_IN_HLSL: &str = "Direct3D makes this read safe; on Vulkan, guard the index, or turn on robustBufferAccess for a buffer";

const ROBUST: &str =
    "the program's robust buffer access makes this safe; guard the index if that is ever off";
const ANYWHERE: &str = "robust buffer access lets the write land anywhere in the buffer";
const ANY_VALUE: &str = "robust buffer access lets the read give any value of the buffer";

pub struct Bounds;

impl Observer for Bounds {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self
    }

    #[cold]
    fn out_of_bounds(
        &mut self,
        scene: &mut Scene<'_>,
        context: &Context,
        inst: &Inst,
        threads: &Mask,
    ) {
        let (job, at) = (scene.job, |val, slot| context.registers.view(val).at(slot));
        let is_image = |view: &trace_format::View| view.format.image().is_some();
        if inst
            .access()
            .is_some_and(|(it, _)| job.layout.table.views(it.memory).iter().any(is_image))
        {
            return;
        }
        let is_opaque =
            |memory| job.plan.maps.types[job.plan.maps.memories[memory].ty] == Type::Opaque;
        if inst.access().is_some_and(|(it, _)| it.outside != 0 && is_opaque(it.memory)) {
            return;
        }
        let outcome = match inst {
            Inst::Load(_) | Inst::RowLoad(_) => GIVES_ZERO,
            _ => "the write is dropped here",
        };
        if let Some((access, address)) = inst.access()
            && job.plan.maps.memories[access.memory].space == Space::Addressed
        {
            let location = job.sources.access(access.id).location;
            let is_misaligned = |slot: &usize| {
                matches!(BadOffset::of(at(address.offset, *slot)), Some(BadOffset::Misaligned(_)))
            };
            let parts = threads.split(&Mask::of(threads.slots().filter(is_misaligned)));
            for (code, threads) in [MISALIGNED_ADDRESS, OUT_OF_BOUNDS].into_iter().zip(parts) {
                scene.found((code, [location, None]), &threads, |slot| {
                    let what = by_address(
                        job,
                        access,
                        at(address.element, slot),
                        at(address.offset, slot),
                    );
                    Description {
                        message: format!("{what}; {outcome}"),
                        location,
                        related: Vec::new(),
                    }
                });
            }
            return;
        }
        let is_buffer =
            |memory| matches!(job.plan.maps.memories[memory].space, Space::Buffer { .. });
        let overrun = match inst.access() {
            Some((access, _)) if is_buffer(access.memory) => Robustness::of(job.dispatch).buffers,
            _ => BufferOverrun::Undefined,
        };
        let safe =
            if job.dispatch.language == Language::Hlsl { SAFE_IN_HLSL } else { SAFE_IN_WGSL };
        // Where such a read is harmless, a use of its value is a finding of its own.
        let mut report = |location: Option<Location>,
                          is_harmless,
                          what: &dyn Fn(usize) -> String,
                          about: &dyn Fn() -> _| {
            let (severity, outcome, advice) = match (overrun, is_harmless) {
                (BufferOverrun::Undefined, false) => (Severity::Error, outcome, None),
                (BufferOverrun::Undefined, true) => (Severity::Note, DROPPED, Some(safe)),
                (BufferOverrun::Contained, true) => (Severity::Note, DROPPED, Some(ROBUST)),
                (BufferOverrun::Contained, false) => (Severity::Warning, ANYWHERE, None),
                (BufferOverrun::Dropped, _) => (Severity::Note, outcome, Some(ROBUST)),
            };
            let key = (OUT_OF_BOUNDS, [location, location.filter(|_| severity == Severity::Note)]);
            scene.found_as(severity, key, threads, |slot| {
                let message = format!("{}; {outcome}", what(slot));
                Description { message, location, related: Vec::new() }
            });
            scene.findings.explain(key, || {
                let (name, help): (String, Option<String>) = about();
                (name, help.or(advice.map(str::to_owned)))
            });
        };
        if let Some((access, address)) = inst.access() {
            let place = |slot| (at(address.element, slot), at(address.offset, slot));
            let what = |slot| in_memory(job, access, place(slot).0, place(slot).1);
            let about = || {
                let element = threads.slots().next().map_or(0, |slot| place(slot).0);
                (memory_name(&job.plan.maps, access.memory), padding(job, access.memory, element))
            };
            report(job.sources.access(access.id).location, access.outside != 0, &what, &about);
        } else if let Inst::RowLoad(RowLoad { rows, index, .. })
        | Inst::RowStore(RowStore { rows, index, .. }) = inst
        {
            let what = |slot| in_variable(rows, at(*index, slot));
            report(rows.location, rows.outside != 0, &what, &|| (rows.name.to_string(), None));
        }
    }
}

/// Raises the note on a read, whose value has turned out to be used.
pub(super) fn escalate(finding: &mut Finding) {
    if let Some(start) = finding.message.strip_suffix(DROPPED) {
        (finding.message, finding.severity) = match finding.help.take_if(|help| help == ROBUST) {
            Some(_) => (format!("{start}{ANY_VALUE}"), Severity::Warning),
            None => (format!("{start}{GIVES_ZERO}"), Severity::Error),
        };
        finding.help.take_if(|help| help == SAFE_IN_HLSL);
    }
}

/// The advice for a buffer that seems to hold its elements without the padding that the shader expects.
pub(super) fn padding(job: &Job<'_>, memory: MemoryId, descriptor: u32) -> Option<String> {
    let (types, len) = (&job.plan.maps.types, job.layout.window(memory, descriptor)?.len);
    let (mut ty, mut start) = (job.plan.maps.memories[memory].ty, 0u32);
    while let Type::Struct { members, .. } = &types[ty] {
        let last = members.last()?;
        (ty, start) = (last.ty, start.saturating_add(last.offset));
    }
    let Type::Sequence { shape: Shape::Array, element, stride, len: declared } = types[ty] else {
        return None;
    };
    let (packed, bytes) = (types.packed_size(element), u64::from(len.checked_sub(start)?));
    let fits = (1..stride.into()).contains(&packed) && bytes > 0 && bytes.is_multiple_of(packed);
    let count = fits
        .then(|| bytes / packed)
        .filter(|&count| declared.is_none_or(|len| count == len.into()))?;
    Some(format!(
        "the array has a stride of {stride} bytes, though a `{}` holds only {packed}; if the buffer has {count} packed elements, pad each one, or declare it with scalar members",
        types.name(element)
    ))
}

fn in_memory(job: &Job<'_>, access: &Access, element: u32, offset: u32) -> String {
    let (maps, layout) = (&job.plan.maps, &job.layout);
    let name = memory_name(maps, access.memory);
    let Some(window) = layout.window(access.memory, element) else {
        let count = layout.windows[access.memory].len();
        return format!("descriptor {element} of `{name}` is out of bounds, as it has {count}");
    };
    if let Some(index) = bad_index(offset) {
        let ty = maps.types.name(maps.memories[access.memory].ty);
        return format!("index {index} is out of bounds in `{name}`, a `{ty}`");
    }
    let offset = offset as usize + access.displacement as usize;
    let (scalar, len) = (scalar_name(job, access.memory, element, offset), window.len);
    let is_whole = len as usize == layout.usage[window.allocation].size;
    let holder = if is_whole { "the buffer" } else { "the part of the buffer that is bound" };
    format!("`{scalar}` is out of bounds: it lies at byte {offset}, and {holder} has {len} bytes")
}

fn by_address(job: &Job<'_>, access: &Access, element: u32, offset: u32) -> String {
    let (addresses, more) = (job.layout.table.addresses(), i64::from(access.displacement));
    let Some(buffer) = addresses.buffers().get(element as usize) else {
        return match BadOffset::of(offset) {
            Some(BadOffset::Outside(0)) => "the pointer is null".to_owned(),
            Some(BadOffset::Outside(bytes)) => {
                format!("the pointer is {bytes} bytes after null, in no buffer")
            }
            _ => "the pointer points into no buffer".to_owned(),
        };
    };
    let (name, len) = (&buffer.name, buffer.len);
    let bytes = match BadOffset::of(offset) {
        None => i64::from(offset) + more,
        Some(BadOffset::Outside(bytes)) => i64::from(bytes) + more,
        Some(BadOffset::Far) => return format!("a pointer from `{name}` is far out of its bounds"),
        Some(BadOffset::Misaligned(bytes)) => {
            return format!("`{name}+{bytes}` is no multiple of the size of the scalar there");
        }
    };
    let address = buffer.start.wrapping_add_signed(bytes);
    let mut others = addresses.buffers().iter().filter(|other| other.id != buffer.id);
    let landing = others.find(|other| address.wrapping_sub(other.start) < other.len.into());
    let landing = landing.map(|other| format!(", and on a device it would reach `{}`", other.name));
    let landing = landing.unwrap_or_default();
    format!("`{name}{bytes:+}` is out of bounds: `{name}` has {len} bytes{landing}")
}

fn in_variable(rows: &Rows, index: u32) -> String {
    let index = bad_index(index).map_or("an index".to_owned(), |index| format!("index {index}"));
    let name =
        if rows.name.is_empty() { "an array".to_owned() } else { format!("`{}`", rows.name) };
    format!("{index} is out of bounds in {name}")
}

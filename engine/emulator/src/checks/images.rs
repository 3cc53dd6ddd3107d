//! `out-of-bounds` for images: a store past the edge, and a descriptor past its array.
//!
//! Such a store is dropped on every device, and most kernels rely on that. So it is a note, unless
//! texels of its image stay unwritten, which suggests that it was meant for them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use trace_format::{
    Finding, ImageView, Location, MemoryId, OUT_OF_BOUNDS as NO_TEXEL, Severity, TexelPosition,
    View,
};
use wavedbg_findings::OUT_OF_BOUNDS;

use super::findings::Description;
use super::observer::{Needs, Observer, Scene};
use crate::ir::{Descriptor, Inst, Texel, TexelStore};
use crate::job::Job;
use crate::machine::Context;
use crate::mask::{Mask, Ones};

pub struct Images;

/// What all the machines of a run know of its stores to images.
pub struct Coverage {
    /// For each allocation: the base-2 logarithm of the bytes that a flag stands for, and whether a
    /// store began there.
    written: Vec<(u32, Vec<AtomicBool>)>,
    /// Each line that lost a store, with the descriptor.
    dropped: Mutex<Vec<(Option<Location>, MemoryId, u32)>>,
}

impl Observer for Images {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        match inst {
            Inst::TexelStore(store) => check_store(scene, context, store),
            Inst::Descriptor(descriptor) => check_descriptor(scene, context, descriptor),
            _ => {}
        }
    }
}

#[inline(never)]
fn check_descriptor(scene: &mut Scene<'_>, context: &Context, descriptor: &Descriptor) {
    let &Descriptor { memory, count, location, element } = descriptor;
    let (elements, name) =
        (context.registers.view(element), &scene.job.plan.maps.memories[memory].name);
    if elements.uniform().is_some_and(|element| element < count) {
        return;
    }
    let threads = Mask::of(context.mask.slots().filter(|&slot| elements.at(slot) >= count));
    scene.found((OUT_OF_BOUNDS, [location, None]), &threads, |slot| {
        let element = elements.at(slot);
        let message =
            format!("descriptor {element} of `{name}` is out of bounds, as it has {count}");
        Description { message, location, related: Vec::new() }
    });
}

#[inline(never)]
fn check_store(scene: &mut Scene<'_>, context: &Context, store: &TexelStore) {
    let &TexelStore { memory, location, texel, picked, offset } = store;
    let (job, coverage) = (scene.job, &scene.shared.coverage);
    let [elements, picked, offsets] =
        [texel.element, picked, offset].map(|it| context.registers.view(it));
    let flags = |element| {
        let window = job.layout.window(memory, element)?;
        Some((window.start, &coverage.written[window.allocation]))
    };
    let (common, mut outside) = (elements.uniform().map(flags), Mask::EMPTY);
    for (chunk, bits) in context.mask.chunks() {
        let own = offsets.chunk(chunk);
        for at in Ones(bits.into()) {
            let (slot, offset) = (chunk * own.len() + at, own[at % own.len()]);
            let Some((start, (shift, written))) =
                common.unwrap_or_else(|| flags(elements.at(slot)))
            else {
                continue;
            };
            if offset < NO_TEXEL {
                let flag = written.get((start as usize + offset as usize) >> shift);
                flag.into_iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
            } else if picked.at(slot) != 0 {
                outside.insert(slot);
            }
        }
    }
    if outside.is_empty() {
        return;
    }
    let mut dropped = coverage.dropped.lock().expect("no thread panics with the lock");
    for slot in outside.slots() {
        let entry = (location, memory, elements.at(slot));
        if !dropped.contains(&entry) {
            dropped.push(entry);
        }
    }
    drop(dropped);
    // The second line of the key keeps it apart from an error on the same line.
    scene.found_as(Severity::Note, (OUT_OF_BOUNDS, [location, location]), &outside, |slot| {
        let (element, position) = texel_of(context, texel, slot);
        let name = texel_name(job, memory, element, position);
        let shape = view(job, memory, element).map(|(_, view)| shape(&view)).unwrap_or_default();
        let message = format!(
            "`{name}` is past the edge of the image, which has {shape}; the store is dropped"
        );
        Description { message, location, related: Vec::new() }
    });
}

impl Coverage {
    pub fn new(job: &Job<'_>) -> Self {
        let mut shifts = vec![None; job.layout.usage.len()];
        for inst in job.options.checks.then(|| job.plain.instructions()).into_iter().flatten() {
            let Inst::TexelStore(store) = inst else { continue };
            for view in job.layout.table.views(store.memory) {
                let Some(image) = view.format.image() else { continue };
                let own =
                    (image.image.pitches(0)[0] / u64::from(image.image.samples)).trailing_zeros();
                let shift = &mut shifts[job.layout.table.index(view.allocation)];
                *shift = Some(own.min(view.offset.trailing_zeros()).min(shift.unwrap_or(5)));
            }
        }
        let flags = |(shift, usage): (Option<u32>, &crate::layout::Usage)| {
            let count = shift.map_or(0, |shift| usage.size >> shift);
            (shift.unwrap_or(0), std::iter::repeat_with(AtomicBool::default).take(count).collect())
        };
        let written = shifts.into_iter().zip(&job.layout.usage).map(flags).collect();
        Self { written, dropped: Mutex::default() }
    }

    /// After a whole run: makes a warning of each note whose image has texels that stay unwritten.
    pub fn conclude(self, job: &Job<'_>, findings: &mut [Finding]) {
        let mut dropped =
            std::mem::take(&mut *self.dropped.lock().expect("no thread panics with the lock"));
        dropped.sort_unstable();
        for (location, memory, element) in dropped {
            let is_its = |it: &&mut Finding| {
                (it.code, it.severity, it.location) == (OUT_OF_BOUNDS, Severity::Note, location)
            };
            let Some(finding) = findings.iter_mut().find(is_its) else { continue };
            let Some((count, first)) = self.unwritten(job, memory, element) else { continue };
            let first = texel_name(job, memory, element, first);
            finding.severity = Severity::Warning;
            finding.message += &match count {
                1 => format!(", and no thread writes `{first}`"),
                _ => format!(", and no thread writes {count} texels, the first of them `{first}`"),
            };
        }
    }

    /// How many texels of a view's first mip no store has reached, and the first of them.
    fn unwritten(
        &self,
        job: &Job<'_>,
        memory: MemoryId,
        element: u32,
    ) -> Option<(usize, TexelPosition)> {
        let (bytes, view) = view(job, memory, element)?;
        let (shift, written) = &self.written[job.layout.table.index(bytes.allocation)];
        let end = |layer| view.image.layer_offset(view.first_mip, view.first_layer + layer);
        let offsets =
            (end(0)..end(view.layers)).step_by(view.image.format.layout()?.bytes as usize);
        let mut unwritten = offsets.filter(|offset| {
            let flag = written.get((u64::from(bytes.offset) + offset) as usize >> shift);
            flag.is_some_and(|flag| !flag.load(Ordering::Relaxed))
        });
        let first = view.texel_at(unwritten.next()?)?;
        Some((1 + unwritten.count(), first))
    }
}

fn view(job: &Job<'_>, memory: MemoryId, element: u32) -> Option<(View, ImageView)> {
    let view = *job.layout.table.views(memory).get(element as usize)?;
    Some((view, view.format.image()?))
}

/// Such as `8x4 texels and 3 layers`.
fn shape(view: &ImageView) -> String {
    let sides: Vec<_> = view.mip_size(0)[..view.kind.axes()].iter().map(u32::to_string).collect();
    let counts = [(view.layers, "layers"), (view.mips, "mips"), (view.image.samples, "samples")];
    let more = counts.iter().filter(|(count, _)| *count > 1);
    more.fold(format!("{} texels", sides.join("x")), |all, (count, of)| {
        format!("{all} and {count} {of}")
    })
}

/// The descriptor and the texel of one thread.
pub(super) fn texel_of(context: &Context, texel: Texel, slot: usize) -> (u32, TexelPosition) {
    let at = |val| context.registers.view(val).at(slot);
    let [element, mip, layer, sample] =
        [texel.element, texel.mip, texel.layer, texel.sample].map(at);
    (element, TexelPosition { mip, layer, at: texel.at.map(at), sample })
}

/// Such as `picture[3,4]`.
pub(super) fn texel_name(
    job: &Job<'_>,
    memory: MemoryId,
    element: u32,
    texel: TexelPosition,
) -> String {
    let own = &job.plan.maps.memories[memory];
    let subscript = view(job, memory, element).map(|(_, view)| view.subscript(texel));
    format!("{}{}", own.element_name(element.into()), subscript.unwrap_or_default())
}

/// The name of the texel that holds a byte of an allocation, if the memory is an image.
pub(super) fn name_at(
    job: &Job<'_>,
    memory: MemoryId,
    allocation: usize,
    byte: usize,
) -> Option<String> {
    let table = &job.layout.table;
    (0..).zip(table.views(memory)).find_map(|(element, view)| {
        let within = byte
            .checked_sub(view.offset as usize)
            .filter(|_| table.index(view.allocation) == allocation)?;
        Some(texel_name(job, memory, element, view.format.image()?.texel_at(within as u64)?))
    })
}

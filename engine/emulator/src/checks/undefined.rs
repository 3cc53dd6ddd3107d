//! `inactive-lane-read`, `uninitialized-read`, `undefined-input` and `undefined-result`: an undefined
//! value is stored to a buffer, or decides a branch or an address. Copying it, or dropping it, is no
//! finding.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_format::{Language, MemoryId, TexelPosition};
use wavedbg_findings::{
    DIVERGENT_DERIVATIVE, HELPER_DEPENDENT, INACTIVE_LANE_READ, OUT_OF_BOUNDS, UNDEFINED_INPUT,
    UNDEFINED_RESULT, UNINITIALIZED_READ,
};

use super::bounds::{escalate, padding};
use super::findings::Description;
use super::images::{texel_name, texel_of};
use super::observer::{Needs, Observer, Scene};
use crate::ir::{Inst, TexelValue, Use, Used, Val};
use crate::job::Job;
use crate::machine::{Context, reaching};
use crate::mask::Mask;
use crate::robustness::Robustness;
use crate::sources::{Cause, Origin, memory_name};

/// For each shadow that a read of an image gave, and each thread, the first such texel.
#[derive(Default)]
pub struct Undefined(FxHashMap<u32, BTreeMap<usize, (MemoryId, u32, TexelPosition)>>);

impl Observer for Undefined {
    fn new(_: &Job<'_>, _: &Needs) -> Self {
        Self::default()
    }

    fn begin_group(&mut self, _: &mut Scene<'_>) {
        self.0.clear();
    }

    #[inline(always)]
    fn instruction(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst) {
        if let Inst::Used(Used { shadow, .. }) | Inst::TexelValue(TexelValue { shadow, .. }) = inst
            && context.registers.uniform(*shadow) != Some(0)
        {
            self.check(scene, context, inst, *shadow);
        }
    }
}

impl Undefined {
    #[inline(never)]
    fn check(&mut self, scene: &mut Scene<'_>, context: &Context, inst: &Inst, shadow: Val) {
        let (job, shadows) = (scene.job, context.registers.view(shadow));
        let Some(mut rest) = reaching(job.isa, context, shadow, 1) else { return };
        let (used, stored) = match *inst {
            Inst::Used(ref used) => (used.clone(), None),
            Inst::TexelValue(TexelValue { memory, is_stored: true, location, texel, .. }) => {
                (Used { what: Use::Store(memory), location, shadow }, Some(texel))
            }
            Inst::TexelValue(TexelValue { memory, texel, .. }) => {
                for slot in rest.slots() {
                    self.0.entry(shadows.at(slot)).or_default().entry(slot).or_insert_with(|| {
                        let (element, position) = texel_of(context, texel, slot);
                        (memory, element, position)
                    });
                }
                return;
            }
            _ => return,
        };
        // What a helper makes of such a value matters only once another lane uses it.
        rest = rest.split(&scene.helpers)[1];
        while !rest.is_empty() {
            let shadow = rest.slots().next().map_or(0, |slot| shadows.at(slot));
            let threads = Mask::of(rest.slots().filter(|&slot| shadows.at(slot) == shadow));
            rest = rest.split(&threads)[1];
            let read = |slot| {
                let texels = self.0.get(&shadow)?;
                let &(memory, element, texel) = texels.get(&slot).or(texels.values().next())?;
                Some(texel_name(job, memory, element, texel))
            };
            let target = |memory, slot| match stored.map(|it| texel_of(context, it, slot)) {
                Some((element, texel)) => texel_name(job, memory, element, texel),
                None => memory_name(&job.plan.maps, memory),
            };
            report(scene, shadow, &threads, &used, read, target);
        }
    }
}

/// For a thread's slot, `texel` names the texel that it read, and `target` where it stores.
fn report(
    scene: &mut Scene<'_>,
    shadow: u32,
    threads: &Mask,
    &Used { what, location, .. }: &Used,
    texel: impl Fn(usize) -> Option<String>,
    target: impl Fn(MemoryId, usize) -> String,
) {
    let job = scene.job;
    let origin = job.sources.origin(shadow);
    let code = match origin.map(|origin| origin.cause) {
        Some(Cause::InactiveLane) => INACTIVE_LANE_READ,
        Some(Cause::Operands) => UNDEFINED_RESULT,
        Some(Cause::OutOfBounds) => OUT_OF_BOUNDS,
        Some(Cause::EarlierDispatch) => UNDEFINED_INPUT,
        Some(Cause::BrokenQuad) => DIVERGENT_DERIVATIVE,
        Some(Cause::Helper) => HELPER_DEPENDENT,
        Some(Cause::Unwritten | Cause::Unset) | None => UNINITIALIZED_READ,
    };
    // In HLSL the finding stays at the read, which knows its index.
    if let Some(origin) =
        origin.filter(|_| code == OUT_OF_BOUNDS && job.dispatch.language == Language::Hlsl)
        && let Some(read) = scene.findings.get_mut((code, [origin.location; 2]))
    {
        return escalate(read);
    }
    // One bad read is one finding, wherever its value goes.
    let key = (code, [origin.and_then(|origin| origin.location).or(location), None]);
    let severity = match code {
        OUT_OF_BOUNDS if Robustness::of(job.dispatch).is_captured => {
            trace_format::Severity::Warning
        }
        _ => wavedbg_findings::severity(code),
    };
    scene.found_as(severity, key, threads, |slot| {
        let used = match what {
            Use::Store(memory) if job.plan.addressed() == Some(memory) => {
                "is stored through a pointer".to_owned()
            }
            Use::Store(memory) => format!("is stored to `{}`", target(memory, slot)),
            Use::Branch => "decides a branch".to_owned(),
            Use::Address => "decides an address".to_owned(),
        };
        let read = origin.map(|Origin { cause, name, .. }| match cause {
            Cause::InactiveLane => format!("{name} reads a lane that is inactive or absent"),
            Cause::BrokenQuad => {
                format!("{name} is taken while a lane of its quad is inactive or has ended")
            }
            Cause::Helper => name.clone(),
            Cause::Unset if job.has_pixels() => {
                format!("the vertex shader gives the input `{name}` no defined value")
            }
            Cause::Unset => format!("no vertex buffer gives the input `{name}` a defined value"),
            Cause::Unwritten => format!("`{name}` is read before it is written"),
            Cause::EarlierDispatch => {
                let name = texel(slot).unwrap_or_else(|| name.clone());
                format!("`{name}` is read where an earlier dispatch left it undefined")
            }
            Cause::Operands => format!("{name}, which has no defined result"),
            Cause::OutOfBounds => {
                format!("`{}` is read out of bounds", texel(slot).as_ref().unwrap_or(name))
            }
        });
        let message = match &read {
            Some(read) => format!("{read}, and that value {used}"),
            None => format!("a value that was never written {used}"),
        };
        if let Some(Origin { cause: Cause::BrokenQuad, location: taken @ Some(_), .. }) = origin {
            let related =
                vec![(location.filter(|_| location != *taken), format!("its value {used}"))];
            return Description { message, location: *taken, related };
        }
        let related = origin.map(|origin| origin.location).zip(read).into_iter().collect();
        Description { message, location, related }
    });
    if let Some(Origin { cause, name, .. }) = origin.filter(|it| {
        matches!(it.cause, Cause::Unwritten | Cause::EarlierDispatch | Cause::OutOfBounds)
    }) {
        scene.findings.explain(key, || {
            let mut memories = job.plan.maps.memories.iter().map(|(id, _)| id);
            let memory = memories.find(|&id| memory_name(&job.plan.maps, id) == *name);
            let overrun = memory.filter(|_| *cause == Cause::OutOfBounds);
            (name.clone(), overrun.and_then(|memory| padding(job, memory, 0)))
        });
    }
}

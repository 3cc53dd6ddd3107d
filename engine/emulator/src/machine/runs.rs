//! Calls the machine code of runs, and then does the steps that were left for afterwards.

use super::{Context, Machine};
use crate::checks::Observer;
use crate::ir::{Inst, Load};
use crate::lanes::{Called, Callee, Miss};
use crate::program::{Action, Run, Step};

impl Machine<'_> {
    /// Computes a run that begins with the first of these steps. Returns how many it has done, or none if
    /// they must be interpreted.
    #[inline(never)]
    pub(super) fn call(
        &mut self,
        context: &mut Context,
        number: usize,
        steps: &[Step],
    ) -> Option<usize> {
        let native = &mut self.native.as_mut()?.native;
        let (job, program) = (self.job, self.scene.program);
        let run = &program.runs[number];
        let polls = |memory| {
            let mut loads = run.loads.iter().filter_map(|&at| steps[at].instruction());
            loads.any(|load| {
                load.access().is_some_and(|(access, _)| access.memory == memory)
                    && self.scene.shared.turnstile.holds_up(job, load)
            })
        };
        let (mut sources, mut may_race) = (native.sources(), false);
        for &(memory, element) in &run.sources {
            let element = context.registers.uniform(element);
            let window = job.layout.window(memory, element?)?;
            // Such a load may have to wait for its turn.
            if !self.has_turn
                && self.scene.shared.turnstile.precautions[memory].waits
                && polls(memory)
            {
                return None;
            }
            let area = &self.memory.areas[window.allocation];
            sources.add(area.readable(), window.after(0), area.holes());
            may_race |= window.is_written;
        }
        let callee = Callee { number, run, steps, fixed: &program.fixed, outlook: self.outlook };
        let checks = job.options.checks || job.is_bundled();
        let Context { registers, mask, .. } = context;
        let called =
            match sources.call(job.isa, callee, [checks, checks && may_race], registers, mask) {
                Ok(called) => called,
                Err(Miss::Undefined) if run.tracks => {
                    return self
                        .unmark_sources(context, run)
                        .then(|| self.call(context, number, steps))?;
                }
                Err(Miss::Undefined) => {
                    let tracker = steps[0].runs[1]?;
                    self.tracking = true;
                    return self.call(context, tracker as usize, steps);
                }
                Err(Miss::Other) => return None,
            };
        if called.is_on_trial && self.scene.shared.bytes.len() == 1 {
            self.try_against_steps(context, run, steps);
        }
        if called.shows_offsets || !run.deferred.is_empty() {
            self.catch_up(context, run, steps, called);
        }
        Some(run.len)
    }

    /// Machine code cannot tell where a mark came from, but it can load shadows. False if none had marks.
    #[cold]
    fn unmark_sources(&mut self, context: &Context, run: &Run) -> bool {
        let mut any = false;
        for &(memory, element) in &run.sources {
            let element = context.registers.view(element).at(0);
            if let Some(window) = self.job.layout.window(memory, element) {
                let area = &mut self.memory.areas[window.allocation];
                any |= area.is_marked;
                area.unmark();
            }
        }
        any
    }

    /// The checks see each load in its place among the deferred steps.
    #[inline(always)]
    fn catch_up(&mut self, context: &mut Context, run: &Run, steps: &[Step], called: Called) {
        let loads = if called.shows_offsets { &run.loads[..] } else { &[] };
        let (mut loads, mut others) = (loads.iter().peekable(), run.deferred.iter().peekable());
        while let Some(&at) = loads
            .next_if(|load| others.peek().is_none_or(|other| load < other))
            .or_else(|| others.next())
        {
            let Action::Other(inst, path) = &steps[at].action else { continue };
            self.scene.path = *path;
            self.checks.instruction(&mut self.scene, context, inst);
            match &**inst {
                Inst::Load(load) if called.may_be_outside => {
                    self.report_loads_outside(context, load)
                }
                Inst::Store(store) => self.store(context, store),
                _ => {}
            }
        }
    }

    fn report_loads_outside(&mut self, context: &Context, load: &Load) {
        let Some(window) =
            self.job.layout.one_window(&context.registers, &load.access, load.address)
        else {
            return;
        };
        let room = window.after(load.access.displacement).len() as u32;
        let limit = (room + 1).saturating_sub(load.access.bytes);
        if let Some(outside) = &super::reaching(self.job.isa, context, load.address.offset, limit) {
            self.report_outside(context, load, outside);
        }
    }

    /// Interprets a run that has just been computed, and panics unless the outputs are the same.
    #[cold]
    fn try_against_steps(&mut self, context: &mut Context, run: &Run, steps: &[Step]) {
        let outputs = |context: &Context| -> Vec<Vec<u32>> {
            let used = run.outputs.iter().filter(|output| output.is_used);
            let views = used.map(|output| context.registers.view(output.register));
            views.map(|view| context.mask.slots().map(|slot| view.at(slot)).collect()).collect()
        };
        let (native, checks) = (outputs(context), std::mem::take(&mut self.checks));
        for (_, step) in run.members(steps).filter(|(at, _)| !run.deferred.contains(at)) {
            self.interpret(context, step);
        }
        self.checks = checks;
        assert_eq!(self.tracking, run.tracks, "machine code missed an undefined value");
        assert_eq!(native, outputs(context), "machine code differs for {:?}", &steps[..run.len]);
    }
}

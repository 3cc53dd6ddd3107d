//! Which dispatch of a job makes two runs disagree. Both run again side by side, and each buffer that
//! differs remembers where its difference began.

use std::collections::BTreeMap;
use std::rc::Rc;

use trace_format::Dispatch;
use wavedbg_frontend::Resources;

use super::SizeRuns;
use super::compare::{Comparer, Difference, RunId};
use crate::RunError;
use crate::backend::Runner;

/// A dispatch as two runs had it, with an output in which they differ.
pub struct Parting {
    pub number: usize,
    pub dispatches: [Dispatch; 2],
    pub difference: Difference,
}

/// Where the `last` difference of two runs began.
pub fn parting(
    sizes: &[SizeRuns],
    runs: [RunId; 2],
    last: Difference,
    comparer: &Comparer,
    runner: &Runner,
) -> Result<Rc<Parting>, RunError> {
    let sides = runs.map(|(size, _)| &sizes[size]);
    let job = &sides[0].prepared.job;
    let mut resources = sides.map(|side| Resources::new(&side.prepared.job));
    let mut partings = BTreeMap::<usize, Rc<Parting>>::new();
    let mut number = 0;
    loop {
        let dispatches = [0, 1].map(|side| sides[side].bind(&resources[side], number));
        let own =
            |difference| Rc::new(Parting { number, dispatches: dispatches.clone(), difference });
        if last.dispatch == 0 {
            return Ok(own(last));
        }
        let advance = |side: usize, dispatch: &Dispatch, resources: &mut Resources| {
            let options = sides[side].options(runs[side].1, number);
            let mut execution = runner.execute(dispatch, &options)?.outcome.execution;
            resources.keep(number, dispatch, &mut execution);
            Ok::<_, RunError>(())
        };
        let carried = dispatches[0].buffers.iter().filter(|(id, _)| job.is_carried(number, *id));
        let inputs: Vec<_> = carried
            .filter_map(|(id, _)| partings.get(&job.resource(number, id)?).cloned())
            .collect();
        // On the first run's inputs, the second run's dispatch differs only by a fault of its own.
        let mut crossed = resources[0].clone();
        let is_crossed = !inputs.is_empty() && resources[0].fits(&resources[1], number);
        if is_crossed {
            let dispatch =
                Dispatch { buffers: dispatches[0].buffers.clone(), ..dispatches[1].clone() };
            advance(1, &dispatch, &mut crossed)?;
        }
        for side in 0..2 {
            advance(side, &dispatches[side], &mut resources[side])?;
        }
        for (&resource, right) in
            resources[0].outputs().iter().filter(|(_, it)| it.dispatch == number)
        {
            let differs = |other: &Resources| {
                comparer.between(resource, [right, other.outputs().get(&resource)?])
            };
            let is_own = inputs.is_empty() || (is_crossed && differs(&crossed).is_some());
            let is_last = (number, resource) == (last.dispatch, last.resource);
            match if is_last { Some(last) } else { differs(&resources[1]) } {
                None => partings.remove(&resource),
                Some(difference) if is_own => partings.insert(resource, own(difference)),
                // Of several inputs that differ, the one that was spoilt last is nearest.
                Some(_) => inputs
                    .iter()
                    .max_by_key(|it| it.number)
                    .and_then(|it| partings.insert(resource, it.clone())),
            };
        }
        if number == last.dispatch {
            return Ok(partings.remove(&last.resource).unwrap_or_else(|| own(last)));
        }
        number += 1;
    }
}

//! The workgroup's threads in rows and columns, each with its state and a value at this moment.

use trace_format::{Place, Scalar};

use crate::{Cell, Debugger, Error, Expression, ExpressionScope, Pixel};

pub struct ThreadMap {
    /// Slices of a three-dimensional workgroup lie below each other. One with a single row is folded.
    pub size: [u32; 2],
    /// Row by row; none for a thread that is not recorded.
    pub threads: Vec<Option<MappedThread>>,
    /// The type of the value, and how many scalars it has, up to four.
    pub scalar: Scalar,
    pub channels: usize,
}

#[derive(Clone, Copy)]
pub struct MappedThread {
    pub place: Place,
    /// Its place in the dispatch.
    pub id: [u32; 3],
    pub is_active: bool,
    pub has_ended: bool,
    pub is_helper: bool,
    pub value: Pixel,
}

impl Debugger {
    /// A wave in which the expression has no meaning just now has no values.
    pub fn thread_map(&self, expression: Option<&Expression>) -> Result<ThreadMap, Error> {
        let here = self.step()?;
        expression.iter().try_for_each(|expression| self.scope().check_names(expression))?;
        let [x, y, z] = self.recording.maps().group_size;
        let width = if y * z == 1 { x.min(here.wave.size().clamp(8, 32)) } else { x };
        let mut map = ThreadMap {
            size: [width, (x * y * z).div_ceil(width)],
            threads: vec![None; (x * y * z) as usize],
            scalar: Scalar::Bool,
            channels: 0,
        };
        for wave in here.wave.siblings() {
            let step =
                if wave.number == here.wave.number { Some(here) } else { here.meanwhile_in(wave) };
            let Some(step) = step else { continue };
            let scope = ExpressionScope::new(&self.recording, Some(step)).in_frame(self.frame);
            let rows = expression.and_then(|it| scope.evaluate(it).ok()).unwrap_or_default();
            if let (0, Some(first)) = (map.channels, rows.first()) {
                let alike = rows.iter().take(4).take_while(|row| row.scalar == first.scalar);
                (map.scalar, map.channels) = (first.scalar, alike.count());
            }
            let (mask, ended, helpers) = (step.mask(), step.exited(), step.helpers());
            for lane in wave.present().lanes() {
                let own = |at: usize| rows.get(at).filter(|row| row.scalar == map.scalar);
                let value =
                    [0, 1, 2, 3].map(|at| own(at).map_or(Cell::Unwritten, |row| row.cell(lane)));
                let slot = wave
                    .thread(lane)
                    .and_then(|index| map.threads.get_mut((index % (x * y * z)) as usize));
                // A pixel may have several lanes. The cursor's wave shows, and elsewhere the last that is no helper.
                let is_helper = helpers.contains(lane);
                let rank = |wave: u32, is_helper: bool| (wave == here.wave.number, !is_helper);
                let slot = slot.filter(|slot| {
                    slot.is_none_or(|old| {
                        rank(old.place.wave, old.is_helper) <= rank(wave.number, is_helper)
                    })
                });
                if let Some((slot, id)) = slot.zip(wave.dispatch_thread(lane)) {
                    let (is_active, has_ended) = (mask.contains(lane), ended.contains(lane));
                    *slot = Some(MappedThread {
                        place: step.place(lane),
                        id,
                        is_active,
                        has_ended,
                        is_helper,
                        value,
                    });
                }
            }
        }
        Ok(map)
    }
}

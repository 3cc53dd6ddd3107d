//! Where a float stops being a finite number, for `break nan`. It goes by the recorded values and the
//! data flow, so it works on a device's trace too.

use trace_format::{Lane, LaneMask, Maps, Role, SiteId, SiteKind};

use crate::links::{Lead, Relation};
use crate::{Row, Step};

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Finite,
    Infinite,
    Nan,
}

/// Whether a site records a value that the shader has computed.
pub(crate) fn may_make_nan(maps: &Maps, id: SiteId) -> bool {
    use SiteKind::{Image, Matrix, Return, Store, Temporary, WaveOp, Write};
    match maps.sites[id].kind {
        Image(op) => op == trace_format::ImageOp::Write,
        ref kind => {
            matches!(kind, Write(_) | Temporary | Store | Return | WaveOp { .. } | Matrix(_))
        }
    }
}

impl Step<'_> {
    /// The lanes whose value here is a NaN or an infinity, though none of its sources was one. An
    /// infinity that is made of constants alone is meant.
    pub(crate) fn lanes_that_leave_the_numbers(self) -> LaneMask {
        let rows = self.floats();
        let makes = |lane: &Lane| {
            let own = class(&rows, *lane, None);
            own != Class::Finite && {
                let links = self.links(*lane, None, true).into_iter();
                let links = links.filter(|link| link.relation == Relation::Value);
                let sources = links.filter_map(|link| {
                    let Lead::Event(place, scalars) = link.lead else { return None };
                    let step = self.wave.recording.step(place)?;
                    Some(class(&step.floats(), place.lane, scalars.as_deref()))
                });
                sources.max().map_or(own == Class::Nan, |worst| worst < own)
            }
        };
        self.mask().lanes().filter(makes).collect()
    }

    /// What the event gives, or else what it is given.
    fn floats(self) -> Vec<Row> {
        let has_result = self.field_columns(Role::Result).is_some();
        self.field(if has_result { Role::Result } else { Role::Value })
    }
}

/// The worst of some scalars of a lane, or of all.
fn class(rows: &[Row], lane: Lane, scalars: Option<&[u32]>) -> Class {
    let rows = (0..).zip(rows).filter(|(at, _)| scalars.is_none_or(|some| some.contains(at)));
    let of = |(_, row): (u32, &Row)| {
        let value = row.scalar.number(row.cell(lane).bits()?).to_f64();
        (!value.is_finite()).then_some(if value.is_nan() { Class::Nan } else { Class::Infinite })
    };
    rows.filter_map(of).max().unwrap_or(Class::Finite)
}

//! Reads a trace's module again, for the facts that the release which wrote the trace did not keep.

use trace_format::{Maps, Site, SiteKind, Trace};

use crate::Plan;

/// Gives a trace of format version 1 the maps of this release, if its events mean the same under them.
/// They are the same events; the details that they lack read as not recorded. A captured dispatch,
/// which has no events, gets them too.
pub fn upgraded(mut trace: Trace) -> Trace {
    let lacks_flow = trace.maps.sites.values().iter().all(|site| site.writes.is_none());
    if lacks_flow
        && let Ok(plan) = Plan::new(&trace.dispatch)
        && (trace.is_as_captured() || have_same_events(&trace.maps, &plan.maps))
    {
        trace.maps = plan.maps;
    }
    trace
}

/// Whether events and findings that were made under one of these maps can be read under the other.
pub fn have_same_events(old: &Maps, new: &Maps) -> bool {
    let same_kind = |old: &SiteKind, new: &SiteKind| match (old, new) {
        (SiteKind::Call { callee: old, .. }, SiteKind::Call { callee: new, .. }) => old == new,
        _ => old == new,
    };
    let same_site = |(old, new): (&Site, &Site)| {
        same_kind(&old.kind, &new.kind)
            && (old.instruction, old.location) == (new.instruction, new.location)
            && new.fields.starts_with(&old.fields)
    };
    (&old.files, &old.types, &old.variables, old.group_size)
        == (&new.files, &new.types, &new.variables, new.group_size)
        && (old.memories.len(), old.sites.len()) == (new.memories.len(), new.sites.len())
        && old.sites.values().iter().zip(new.sites.values()).all(same_site)
}

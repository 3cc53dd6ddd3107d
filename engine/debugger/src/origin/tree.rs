//! The tree of what fed an event. It grows from its cheapest leaf, so that it is deep along the main
//! sources, and goes into earlier dispatches as long as running them again is quick.

use std::cmp::Reverse;

use wavedbg_progress::Progress;

use super::Located;
use crate::links::{Lead, Link, Relation};
use crate::{Debugger, Error};

/// The most entries of one tree.
const MAX_ENTRIES: usize = 40;
/// The most dispatches that one tree keeps in memory.
const MAX_DISPATCHES: usize = 6;
/// The most times that one tree looks for a store in an earlier dispatch.
const MAX_SEARCHES: usize = 16;
/// The most threads that those searches may run again.
const MAX_THREADS: u64 = 1 << 21;

/// One entry of a tree of `origin`.
#[derive(Clone, Debug)]
pub struct OriginEntry {
    pub depth: usize,
    /// The dispatch that it lies in; for a lead to an earlier one, the dispatch that read the value.
    pub dispatch: u32,
    pub relation: Relation,
    pub lead: Lead,
    /// The index of the entry that it feeds; none for the root.
    pub parent: Option<usize>,
}

struct GrowingEntry {
    dispatch: u32,
    link: Link,
    cost: usize,
    children: Option<Vec<usize>>,
}

/// What a tree may still spend on earlier dispatches.
struct Budget {
    searches: usize,
    threads: u64,
    dispatches: Vec<u32>,
}

impl Debugger {
    /// The dispatches of its entries are pinned. With `is_address`, the root has only the sources of its index.
    pub(super) fn grow_tree(
        &mut self,
        (dispatch, lead): Located,
        is_address: bool,
        progress: &Progress,
    ) -> Result<Vec<OriginEntry>, Error> {
        self.dispatches.pinned.insert(dispatch);
        let mut budget =
            Budget { searches: MAX_SEARCHES, threads: MAX_THREADS, dispatches: vec![dispatch] };
        let link = Link { lead, relation: Relation::Value, penalty: 0 };
        let mut nodes = vec![GrowingEntry { dispatch, link, cost: 0, children: None }];
        while nodes.len() < MAX_ENTRIES {
            let open = nodes.iter().enumerate().filter(|(_, node)| node.children.is_none());
            let Some((_, index)) = open.map(|(index, node)| (node.cost, index)).min() else {
                break;
            };
            self.cross(&mut nodes[index], &mut budget, progress)?;
            let dispatch = nodes[index].dispatch;
            let links = match &nodes[index].link.lead {
                Lead::Event(place, scalars) => (self.loaded(dispatch))
                    .and_then(|recording| recording.step(*place))
                    .map(|step| step.links(place.lane, scalars.as_deref(), index == 0)),
                Lead::Elsewhere(..) | Lead::Earlier(..) | Lead::End(_) => None,
            };
            let mut children = Vec::new();
            for mut link in links.unwrap_or_default() {
                match (is_address && index == 0, link.relation) {
                    (true, Relation::Index) => link.penalty = 0,
                    (true, _) => continue,
                    (false, _) => {}
                }
                let is_same =
                    |node: &GrowingEntry| node.dispatch == dispatch && node.link.lead == link.lead;
                if link.lead.place().is_none()
                    || matches!(link.relation, Relation::Texel(_))
                    || !nodes.iter().any(is_same)
                {
                    children.push(nodes.len());
                    let closed = (link.penalty > 10).then(Vec::new);
                    let cost = nodes[index].cost + 1 + link.penalty;
                    nodes.push(GrowingEntry { dispatch, link, cost, children: closed });
                }
            }
            nodes[index].children = Some(children);
        }
        sort_children(&mut nodes);
        let (mut entries, mut pending) = (Vec::new(), vec![(0, 0, None)]);
        while let Some((index, depth, parent)) = pending.pop() {
            let GrowingEntry { dispatch, link, children, .. } = &nodes[index];
            let (own, lead) = (Some(entries.len()), link.lead.clone());
            entries.push(OriginEntry {
                depth,
                dispatch: *dispatch,
                relation: link.relation,
                lead,
                parent,
            });
            pending.extend(children.iter().flatten().rev().map(|child| (*child, depth + 1, own)));
        }
        Ok(entries)
    }

    /// In a trace of many dispatches, replaces a lead into memory with its store. A lead that costs too much, or
    /// that cannot be followed, stays as it is; following it by hand then says why.
    fn cross(
        &mut self,
        node: &mut GrowingEntry,
        budget: &mut Budget,
        progress: &Progress,
    ) -> Result<(), Error> {
        while self.has_many_dispatches() {
            let earlier = match node.link.lead {
                Lead::Earlier(earlier, ..) => earlier,
                // A dispatch that works in place must first be ruled out itself.
                Lead::Elsewhere(..) => node.dispatch,
                Lead::Event(..) | Lead::End(_) => break,
            };
            let summary = self.summaries().get(earlier as usize).and_then(Option::as_ref);
            let sizes = summary.iter().flat_map(|each| each.groups.iter().chain(&each.group_size));
            let threads =
                sizes.fold(1, |product: u64, size| product.saturating_mul((*size).into()));
            let has_room =
                budget.dispatches.len() < MAX_DISPATCHES || budget.dispatches.contains(&earlier);
            if budget.searches == 0 || threads > budget.threads || !has_room {
                break;
            }
            (budget.searches, budget.threads) = (budget.searches - 1, budget.threads - threads);
            match self.find_store((node.dispatch, node.link.lead.clone()), progress) {
                Ok(found) => (node.dispatch, node.link.lead) = found,
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(_) => break,
            }
        }
        if node.link.lead.place().is_some() && !budget.dispatches.contains(&node.dispatch) {
            budget.dispatches.push(node.dispatch);
            self.dispatches.pinned.insert(node.dispatch);
        }
        Ok(())
    }
}

/// What reaches another dispatch or wave, or else reaches furthest, comes first: a bare `origin`
/// follows it.
fn sort_children(nodes: &mut [GrowingEntry]) {
    let (home, root) = (nodes[0].dispatch, nodes[0].link.lead.place().unwrap_or_default());
    let mut reach = vec![(false, false, 0); nodes.len()];
    for index in (0..nodes.len()).rev() {
        let mut children = nodes[index].children.take().unwrap_or_default();
        children.sort_by_key(|child| (nodes[*child].link.penalty, Reverse(reach[*child])));
        let (leaves_dispatch, leaves_wave, depth) =
            children.iter().map(|child| reach[*child]).max().unwrap_or_default();
        let GrowingEntry { dispatch, link, .. } = &nodes[index];
        let is_earlier = *dispatch != home || matches!(link.lead, Lead::Earlier(..));
        let is_away = link.lead.place().is_some_and(|place| place.wave != root.wave);
        reach[index] = (leaves_dispatch || is_earlier, leaves_wave || is_away, depth + 1);
        nodes[index].children = Some(children);
    }
}

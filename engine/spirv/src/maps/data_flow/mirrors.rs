//! slangc keeps a variable twice: once for the program, and once, never read, for a debugger. This
//! finds the writes to the second, the *mirror*, that repeat a write to the first.

use spirv::Op;
use trace_format::{Offset, SiteId, SiteKind};

use super::Graph;
use crate::Id;

/// How many sites away a mirror's write is looked for.
const MAX_DISTANCE: u32 = 4;

/// Writes that together show one value, each with the first of its scalars, rising.
pub type Shown = Vec<(SiteId, u32)>;

impl Graph<'_, '_> {
    /// Finds the structs that a variable takes member by member.
    pub(super) fn find_memberwise_writes(&mut self) {
        let builder = &*self.builder;
        let mut run: Option<((Id, &SiteKind), Shown, u32)> = None;
        for (site, inputs) in builder.inputs.iter() {
            let kind = &builder.maps.sites[site].kind;
            let part = match (kind, &*inputs.values) {
                (SiteKind::Write(_), &[value]) => {
                    self.part_of(value).map(|(whole, start)| (whole, start, value))
                }
                _ => None,
            };
            let goes_on = run.take().filter(|(key, _, end)| {
                part.is_some_and(|it| (*key, *end) == ((it.0, kind), it.1))
            });
            let Some((whole, start, value)) = part.filter(|part| part.1 == 0 || goes_on.is_some())
            else {
                continue;
            };
            let mut shown = goes_on.map(|(_, shown, _)| shown).unwrap_or_default();
            shown.push((site, start));
            match start.saturating_add(self.count(value)) {
                end if end == self.count(whole) => {
                    self.memberwise.entry(whole).or_default().push(shown)
                }
                end => run = Some(((whole, kind), shown, end)),
            }
        }
    }

    /// The outermost value that this one is extracted from, and its first scalar there.
    fn part_of(&self, mut value: Id) -> Option<(Id, u32)> {
        let (module, mut start) = (self.builder.module, None::<u32>);
        // A definition comes before its uses, unless the module is invalid.
        while let Some(inst) = module.def(value).filter(|inst| inst.op == Op::CompositeExtract)
            && module.position(inst.id(0)) < module.position(value)
            && !self.assignments.contains_key(&inst.id(0))
            && let Some(Offset::Fixed(offset)) = self.literal_offset(inst.id(0), inst.words_from(1))
        {
            (value, start) = (inst.id(0), Some(start.unwrap_or(0).checked_add(offset)?));
            if self.memberwise.contains_key(&value) {
                break;
            }
        }
        Some((value, start?))
    }

    /// The writes that show the user what a site writes to a temporary.
    pub(super) fn shown_by(&self, site: SiteId, pointer: Id) -> Shown {
        let (builder, own) = (&*self.builder, &self.builder.inputs[site]);
        let &[ours] = &*own.values else { return Shown::new() };
        let source = |value: Id| {
            let load = builder.module.def(value).filter(|inst| inst.op == Op::Load);
            load.map(|load| load.id(0))
        };
        let beside = |id: &SiteId| {
            builder
                .inputs
                .get(*id)
                .is_some_and(|other| (other.function, other.block) == (own.function, own.block))
                && matches!(
                    builder.maps.sites[*id].kind,
                    SiteKind::Write(_) | SiteKind::Temporary | SiteKind::Statement
                )
        };
        let repeats = |(distance, id): (u32, SiteId)| {
            let other = &builder.inputs[id];
            let is_mirror = other
                .writes
                .is_none_or(|to| !self.loaded.contains(&builder.module.pointer_root(to)));
            let (SiteKind::Write(_), &[theirs], true) =
                (&builder.maps.sites[id].kind, &*other.values, is_mirror)
            else {
                return None;
            };
            let reloads = source(theirs)
                .is_some_and(|from| Some(from) == source(ours) || (from == pointer && id > site));
            let mut memberwise = self.memberwise.get(&ours).into_iter().flatten();
            let members =
                memberwise.find(|shown| shown.iter().any(|(write, _)| *write == id)).cloned();
            members
                .or((ours == theirs || reloads).then(|| vec![(id, 0)]))
                .map(|shown| (distance, shown))
        };
        let near = [u32::wrapping_add, u32::wrapping_sub].into_iter().flat_map(|step| {
            let ids =
                (1..=MAX_DISTANCE).map(move |distance| (distance, SiteId(step(site.0, distance))));
            ids.take_while(|(_, id)| beside(id)).filter_map(repeats)
        });
        // Two variables may take one value in a row, and the mirror has the temporary's name.
        let name = builder.user_name(builder.module.pointer_root(pointer));
        let is_other = |shown: &Shown| match builder.maps.sites[shown[0].0].kind {
            SiteKind::Write(variable) => {
                name.as_ref() != Some(&builder.maps.variables[variable].name)
            }
            _ => true,
        };
        let best = near.min_by_key(|(distance, shown)| (is_other(shown), *distance));
        best.map(|(_, shown)| shown).unwrap_or_default()
    }
}

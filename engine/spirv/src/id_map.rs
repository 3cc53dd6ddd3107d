//! A map from ids that needs no hashing, since ids are small and dense.

use crate::module::{Id, MAX_BOUND};

/// It keeps its entries in the order of their first insertion. An id that no module can define is never held.
#[derive(Clone, Debug)]
pub struct IdMap<T> {
    /// For each id, where its entry is. That counts only if the entry there has the id.
    places: Vec<u32>,
    entries: Vec<(Id, T)>,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self { places: Vec::new(), entries: Vec::new() }
    }
}

impl<T> IdMap<T> {
    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        self.place(id).map(|place| &self.entries[place].1)
    }

    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.place(id).map(|place| &mut self.entries[place].1)
    }

    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        self.place(id).is_some()
    }

    /// Returns the value that it replaces.
    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        if let Some(own) = self.get_mut(id) {
            return Some(std::mem::replace(own, value));
        } else if id.0 >= MAX_BOUND {
            return None;
        } else if self.places.len() <= id.0 as usize {
            self.places.resize((id.0 as usize + 1).next_power_of_two(), u32::MAX);
        }
        self.places[id.0 as usize] = self.entries.len() as u32;
        self.entries.push((id, value));
        None
    }

    /// How many entries it has.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// Keeps the first entries.
    pub fn truncate(&mut self, count: usize) {
        self.entries.truncate(count);
    }

    #[inline]
    fn place(&self, id: Id) -> Option<usize> {
        let place = *self.places.get(id.0 as usize)? as usize;
        (self.entries.get(place)?.0 == id).then_some(place)
    }
}

impl<T> Extend<(Id, T)> for IdMap<T> {
    fn extend<I: IntoIterator<Item = (Id, T)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(id, value)| drop(self.insert(id, value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_was_cut_off_does_not_find_the_entry_that_took_its_place() {
        let mut map = IdMap::default();
        map.extend([(Id(9), 'a'), (Id(2), 'b'), (Id(u32::MAX), 'c')]);
        map.truncate(1);
        assert_eq!([map.insert(Id(5), 'd'), map.insert(Id(9), 'e')], [None, Some('a')]);
        let found = [2, 5, 9, 0, u32::MAX].map(|id| map.get(Id(id)).copied());
        assert_eq!(found, [None, Some('d'), Some('e'), None, None]);
    }
}

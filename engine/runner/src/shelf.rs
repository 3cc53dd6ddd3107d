//! What has been prepared for a back end, and is kept for the next dispatch of the same shader.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use wavedbg_emulator::ProgramKey;
use wavedbg_spirv::Plan;

use crate::backend::Program;

/// The threads of one back end may share it.
#[derive(Default)]
pub struct Shelf {
    /// By the key under the default options, since a plan depends on none.
    pub plans: Memo<ProgramKey, Arc<Plan>>,
    /// Each with the seconds that it took to prepare.
    pub programs: Memo<ProgramKey, (Arc<dyn Program>, f64)>,
    /// Whether two builds are one program.
    pub alike: Memo<[ProgramKey; 2], bool>,
}

pub struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    /// No thread waits for another to make a value, so several may make the same. The first is kept.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        if let Some(known) = self.get(&key) {
            return Ok(known);
        }
        let made = make()?;
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(made).clone())
    }
}

//! Shadows for memory and rows that also say which bits are undefined, as after a write to a bit field.
//!
//! Such a *packed* shadow is an index into a table that lives as long as the workgroup. It is packed
//! for a store and unpacked after a load, so no other instruction meets one.

use rustc_hash::FxHashMap;

use super::Context;
use crate::ir::{Pack, Unpack};
use crate::sources::UNWRITTEN;

/// The first packed shadow. No origin has a shadow this high.
const PACKED: u32 = 1 << 31;
/// Past this many different entries, a value is stored as wholly undefined.
const MAX_ENTRIES: usize = 1 << 20;

#[derive(Default)]
pub struct PartialShadows {
    /// Each a shadow with its undefined bits.
    entries: Vec<(u32, u64)>,
    indices: FxHashMap<(u32, u64), u32>,
}

impl PartialShadows {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.indices.clear();
    }

    pub fn pack(&mut self, context: &mut Context, &Pack { shadow, bits, packed }: &Pack) {
        let Context { registers, mask, .. } = context;
        if registers.uniform(shadow) == Some(0) {
            return registers.set_uniform(packed, 0);
        }
        for slot in mask.slots() {
            let entry = (registers.view(shadow).at(slot), registers.wide(bits, slot));
            registers.output(packed)[slot] = self.number(entry);
        }
    }

    pub fn unpack(&self, context: &mut Context, &Unpack { packed, shadow, bits }: &Unpack) {
        let (Context { registers, mask, .. }, [low, high]) = (context, bits);
        if registers.uniform(packed) == Some(0) {
            return [shadow, low, high].into_iter().for_each(|val| registers.set_uniform(val, 0));
        }
        for slot in mask.slots() {
            let (own, bits) = self.entry(registers.view(packed).at(slot));
            registers.output(shadow)[slot] = own;
            registers.output(low)[slot] = bits as u32;
            registers.output(high)[slot] = (bits >> 32) as u32;
        }
    }

    /// A shadow from memory, as that of a value whose bits are all undefined.
    pub fn whole(&self, packed: u32) -> u32 {
        self.entry(packed).0
    }

    fn entry(&self, packed: u32) -> (u32, u64) {
        let entry = packed.checked_sub(PACKED).and_then(|index| self.entries.get(index as usize));
        entry.copied().unwrap_or((packed, 0))
    }

    fn number(&mut self, entry @ (shadow, bits): (u32, u64)) -> u32 {
        if shadow < UNWRITTEN || bits == 0 || self.entries.len() == MAX_ENTRIES {
            return shadow;
        }
        *self.indices.entry(entry).or_insert_with(|| {
            self.entries.push(entry);
            PACKED + self.entries.len() as u32 - 1
        })
    }
}

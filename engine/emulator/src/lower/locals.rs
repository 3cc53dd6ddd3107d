//! A thread's own variables. Most are just the values last stored to them; those that are indexed
//! at run time get a row of lanes for each scalar.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use spirv::Op;
use trace_format::{Type, TypeId};
use wavedbg_spirv::{Id, Instruction, Module};

use super::bitwise::Holder;
use super::value::{Cell, Pointer, Root, Value};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Def, RowLoad, RowReset, RowStore, Rows, Unwritten, Val};
use crate::sources::{Cause, Origin};

/// A larger variable gets rows anyway, since a loop would carry each of its scalars.
const MAX_PROMOTED_SCALARS: usize = 128;

#[derive(Clone)]
pub struct Local {
    id: Id,
    pub is_global: bool,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Promoted,
    /// With the first row of the high halves, if any scalar has 64 bits.
    Rows(Rows, Option<u32>),
    /// slangc's copy of a variable for debuggers, which the program never reads.
    Mirror,
}

impl Local {
    pub fn has_rows(&self) -> bool {
        matches!(self.storage, Storage::Rows(..))
    }

    pub fn hidden() -> Self {
        Self { id: Id::NONE, is_global: true, storage: Storage::Promoted }
    }
}

/// The variables whose pointers go to anything but a store.
pub fn read_variables(module: &Module) -> FxHashSet<Id> {
    let readers = module.instructions().iter().filter(|inst| match inst.op {
        Op::Load | Op::CopyMemory | Op::FunctionCall | Op::Phi | Op::Select => true,
        _ => inst.op == Op::ExtInst && !module.is_debug(inst),
    });
    readers.flat_map(|inst| inst.ids_from(0)).map(|id| module.pointer_root(id)).collect()
}

impl Lowering<'_> {
    pub(super) fn declare(&mut self, inst: &Instruction) -> Lowered<Pointer> {
        let id = inst.result;
        let ty = self.plan.layouts.of(self.module.pointee(inst.ty).ok_or(MISMATCH)?.1);
        let count = self.count(ty)?;
        let name = self.module.name(id).unwrap_or_default();
        let (storage, value) = if name.starts_with("_dbgvar_") && !self.read.contains(&id) {
            (Storage::Mirror, Value::Unset)
        } else if count > MAX_PROMOTED_SCALARS || self.indexed.contains(&id) {
            (self.allocate_rows(ty, count as u32, &name), Value::Unset)
        } else {
            (Storage::Promoted, self.unwritten(ty)?)
        };
        let pointer = Pointer::new(Root::Local(self.locals.len()), ty);
        self.locals.push(Local { id, is_global: self.calls.is_empty(), storage });
        self.state.push(value);
        if inst.operands.len() > 1 {
            let initial = self.value(inst.id(1))?;
            self.store(pointer, initial)?;
        }
        Ok(pointer)
    }

    pub(super) fn unwritten(&mut self, ty: TypeId) -> Lowered<Value> {
        if self.plan.maps.types[ty] == Type::Opaque {
            return Ok(Value::Unset);
        }
        let count = self.count(ty)?;
        self.visited += count;
        let [shadow] = self.b.emit([Def::Shadow], |[shadow]| Unwritten { shadow });
        Ok(Value::data(vec![Cell { shadow, ..Cell::default() }; count]))
    }

    fn allocate_rows(&mut self, ty: TypeId, len: u32, name: &str) -> Storage {
        let is_wide = self.plan.maps.types.leaves(ty).iter().any(|leaf| leaf.scalar.bits() == 64);
        let mut take = || {
            self.b.size += len as usize;
            self.b.graph.rows += len;
            self.b.graph.rows - len
        };
        let (values, shadows, high) = (take(), take(), is_wide.then(take));
        let rows = Rows {
            values,
            shadows,
            len,
            displacement: 0,
            outside: 0,
            name: name.into(),
            location: None,
        };
        for values in high.into_iter().chain([values]) {
            self.b.push(RowReset { rows: Rows { values, ..rows.clone() } });
        }
        Storage::Rows(rows, high)
    }

    pub(super) fn load_local(&mut self, slot: usize, pointer: Pointer) -> Lowered<Value> {
        let local = self.local(slot)?;
        let count = self.count(pointer.ty)?;
        let mut cells = match &local.storage {
            Storage::Rows(rows, high) => {
                let (index, first) = self.settle(pointer);
                let outside = self.outside_shadow(&rows.name);
                let mut cells = Vec::new();
                for (at, is_wide) in (first..).zip(self.wide_scalars(pointer.ty)) {
                    let mut load = |values| {
                        let location = self.location;
                        let rows =
                            Rows { values, displacement: at, outside, location, ..rows.clone() };
                        self.b.emit([Def::Computed, Def::Shadow], |[value, shadow]| RowLoad {
                            rows,
                            index,
                            value,
                            shadow,
                        })
                    };
                    let [low, shadow] = load(rows.values);
                    let high = high.filter(|_| is_wide).map_or(Val::ZERO, |high| load(high)[0]);
                    cells.push(self.unpacked(Holder::Rows(local.id), [low, high], shadow));
                }
                cells
            }
            Storage::Promoted | Storage::Mirror => {
                match (self.fixed_offset(&local, pointer), &self.state[slot]) {
                    (Some(at), Value::Data(cells)) => {
                        cells.get(at..at + count).ok_or(MISMATCH)?.to_vec()
                    }
                    (Some(_), other) => return Ok(other.clone()),
                    (None, _) => vec![Cell::default(); count],
                }
            }
        };
        if cells.iter().any(|cell| cell.shadow != Val::ZERO)
            && let Some(name) = self.module.name(local.id).filter(|name| name != "param")
        {
            self.name_unwritten(&mut cells, name);
        }
        Ok(Value::data(cells))
    }

    pub(super) fn store_local(
        &mut self,
        slot: usize,
        pointer: Pointer,
        value: Value,
    ) -> Lowered<()> {
        let local = self.local(slot)?;
        match (&local.storage, value) {
            (Storage::Mirror, _) => {}
            (Storage::Rows(rows, high), Value::Data(cells)) => {
                let (index, first) = self.settle(pointer);
                for ((at, is_wide), cell) in
                    (first..).zip(self.wide_scalars(pointer.ty)).zip(&*cells)
                {
                    let shadow = self.packed_shadow(Holder::Rows(local.id), *cell);
                    let high = high.filter(|_| is_wide).map(|row| (row, cell.high));
                    for (values, half) in high.into_iter().chain([(rows.values, cell.low)]) {
                        let rows = Rows {
                            values,
                            displacement: at,
                            location: self.location,
                            ..rows.clone()
                        };
                        self.b.push(RowStore { rows, index, value: half, shadow });
                    }
                }
            }
            (Storage::Promoted, Value::Data(cells)) => {
                let Some(at) = self.fixed_offset(&local, pointer) else { return Ok(()) };
                let Value::Data(all) = &mut self.state[slot] else { return Err(MISMATCH) };
                Rc::make_mut(all)
                    .get_mut(at..at + cells.len())
                    .ok_or(MISMATCH)?
                    .copy_from_slice(&cells);
            }
            (Storage::Promoted, handle) if !matches!(self.state[slot], Value::Data(_)) => {
                self.state[slot] = handle;
            }
            _ => {
                return Err(Refusal::Needs(
                    "a pointer or a handle inside an array or a struct".to_owned(),
                ));
            }
        }
        Ok(())
    }

    fn local(&self, slot: usize) -> Lowered<Local> {
        let local = self.locals.get(slot).filter(|_| slot < self.state.len());
        local.cloned().ok_or(Refusal::Invalid("its variable's function has returned"))
    }

    /// The scalars before what a pointer points to. If they are not known, the variable is noted as
    /// indexed, and the program will be lowered again.
    fn fixed_offset(&mut self, local: &Local, pointer: Pointer) -> Option<usize> {
        let known = self.b.known(pointer.displacement).filter(|_| pointer.offset == Val::ZERO);
        if known.is_none() {
            self.indexed.insert(local.id);
        }
        known.map(|scalars| scalars as usize)
    }

    fn wide_scalars(&self, ty: TypeId) -> Vec<bool> {
        self.plan.maps.types.leaves(ty).iter().map(|leaf| leaf.scalar.bits() == 64).collect()
    }

    fn name_unwritten(&mut self, cells: &mut [Cell], name: String) {
        let origin =
            self.sources.shadow(Origin { cause: Cause::Unwritten, name, location: self.location });
        let origin = self.b.constant(origin);
        for cell in cells {
            cell.shadow = self.b.track(Alu::ReadAt, [cell.shadow, origin]);
        }
    }
}

//! The instructions that record sites.

use trace_format::{SiteId, SiteKind};
use wavedbg_spirv::{Source, When};

use super::value::{Cell, Root, Value};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Kind, Val};
use crate::sources::UNWRITTEN;

impl Lowering<'_> {
    /// Counts the sites on one side of an instruction as steps, and records them if that is wanted.
    pub(super) fn probes(&mut self, position: usize, when: When) {
        for site in self.plan.sites_at(position, when) {
            self.b.block().steps += 1;
            if self.target.records && !self.is_too_large() {
                self.probe(site);
            }
        }
    }

    fn probe(&mut self, site: SiteId) {
        let mut args = Vec::new();
        let fields = &self.plan.maps.sites[site].fields;
        for (field, &source) in fields.iter().zip(&self.plan.probes[site].sources) {
            let Ok(count) = self.count(field.ty) else { return };
            // Debug information may name a value that does not exist, and must not stop the run.
            let unknown = Cell { shadow: self.b.constant(UNWRITTEN), ..Cell::default() };
            let cells = self.source(source).ok().filter(|cells| cells.len() == count);
            let cells = cells.unwrap_or_else(|| vec![unknown; count]);
            args.extend(cells.iter().flat_map(|cell| [cell.low, cell.high, cell.shadow]));
        }
        // Lanes that a wave op keeps apart get an event each, so its tag follows the columns.
        if let SiteKind::WaveOp { .. } = self.plan.maps.sites[site].kind
            && self.tag() != Val::ZERO
        {
            args.push(self.tag());
        }
        self.b.emit(Kind::Probe(site), &args, []);
    }

    fn source(&mut self, source: Source) -> Lowered<Vec<Cell>> {
        let access = || self.last_access.clone().ok_or(MISMATCH);
        let word = match source {
            Source::Value(id) => return Ok(self.cells(id)?.to_vec()),
            Source::Texel(_) | Source::Stored => return Ok(access()?.contents),
            Source::Contents(id) => {
                let pointer = self.pointer(id)?;
                let Root::Local(slot) = pointer.root else { return Err(MISMATCH) };
                let Value::Data(cells) = self.load_local(slot, pointer)? else {
                    return Err(MISMATCH);
                };
                return Ok(cells.to_vec());
            }
            Source::Constant(word) => self.b.constant(word),
            Source::Memory => self.b.constant(access()?.memory.0),
            Source::Element => access()?.pointer.element,
            Source::ByteOffset => self.full_offset(access()?.pointer),
            Source::ScalarOffset(id) => {
                let ends = [self.pointer(id)?, self.pointer(self.module.pointer_root(id))?];
                let offsets = ends.map(|pointer| self.full_offset(pointer));
                self.b.alu(Alu::Sub, offsets)
            }
        };
        Ok(vec![Cell::defined(word)])
    }
}

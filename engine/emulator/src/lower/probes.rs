//! The instructions that record sites.

use trace_format::{ScopeId, ScopeKind, SiteId, SiteKind};
use wavedbg_spirv::{Id, PathStep, Source, When};

use super::value::{Cell, Pointer, Root, Value};
use super::{Lowered, Lowering, MISMATCH};
use crate::alu::Alu;
use crate::ir::{Feed, MatrixColumns, Probe, Val};
use crate::sources::{CallPath, UNWRITTEN};

impl Lowering<'_> {
    /// Counts the sites on one side of an instruction as steps, and records them if that is wanted.
    pub(super) fn probes(&mut self, position: usize, when: When) {
        let plan = self.plan;
        // The site of an output is passed where that is stored.
        let sites = plan.sites_at(position, when).filter(|&site| plan.sink_of(site).is_none());
        sites.for_each(|site| self.pass_site(site));
    }

    pub(super) fn pass_site(&mut self, site: SiteId) {
        self.b.block().steps += 1;
        let own = &self.plan.maps.sites[site];
        self.enter_scope(own.scope);
        self.b.block().lines.extend(own.location.filter(|_| own.kind == SiteKind::Statement));
        if self.target.records && !self.is_too_large() {
            self.probe(site);
        }
    }

    /// Notes which call the next instructions are in, for the stack of a finding.
    pub(super) fn enter_scope(&mut self, scope: ScopeId) {
        let scopes = &self.plan.maps.scopes;
        let mut outward = std::iter::successors(Some(scope), |&id| scopes[id].parent);
        let body = outward.find(|&id| scopes[id].kind != ScopeKind::Block);
        if let Some(scope) = body.filter(|_| self.target.key.checks) {
            self.b.path = self.sources.path_id(CallPath { scope, caller: self.caller });
        }
    }

    fn probe(&mut self, site: SiteId) {
        let (mut columns, mut matrices) = (Vec::new(), Vec::new());
        let fields = &self.plan.maps.sites[site].fields;
        for (field, &source) in fields.iter().zip(&self.plan.probes[site].sources) {
            let Ok(count) = self.count(field.ty) else { return };
            // Debug information may name a value that does not exist, and must not stop the run.
            let unknown = Cell { shadow: self.b.constant(UNWRITTEN), ..Cell::default() };
            let cells = self.source(source).ok().filter(|cells| cells.len() == count);
            let cells = cells.unwrap_or_else(|| vec![unknown; count]);
            let mut shrunk = 0;
            for (start, shape) in self.target.plan.maps.types.matrices(field.ty) {
                let (first, elements) =
                    (columns.len() + start as usize - shrunk, shape.elements() as usize);
                matrices.push(MatrixColumns { first, elements });
                shrunk += elements - elements.div_ceil(self.target.key.wave_size as usize);
            }
            columns.extend(cells.into_iter().map(Cell::tracked));
        }
        let is_wave_op = matches!(self.plan.maps.sites[site].kind, SiteKind::WaveOp { .. });
        let tag = Some(self.tag()).filter(|&tag| is_wave_op && tag != Val::ZERO);
        self.b.push(Probe { site, matrices, columns, tag });
    }

    fn source(&mut self, source: Source) -> Lowered<Vec<Cell>> {
        let access = || self.last_access.clone().ok_or(MISMATCH);
        let word = match source {
            Source::Value(id) => return Ok(self.cells(id)?.to_vec()),
            Source::Texel(_) | Source::Stored | Source::Sunk(_) => return Ok(access()?.contents),
            Source::Pixel => {
                return Ok([0, 1].map(|axis| Cell::defined(self.fed(Feed::Pixel(axis)))).to_vec());
            }
            Source::Contents(id) => {
                let pointer = self.whole_pointer(id)?;
                let Root::Local(slot) = pointer.root else { return Err(MISMATCH) };
                let Value::Data(cells) = self.load_local(slot, pointer)? else {
                    return Err(MISMATCH);
                };
                return Ok(cells.to_vec());
            }
            Source::Sampler => self.b.constant(self.sampler_of(access()?.pointer)?.0.0),
            Source::SamplerElement => self.sampler_of(access()?.pointer)?.1,
            Source::Constant(word) => self.b.constant(word),
            Source::Memory => self.b.constant(access()?.memory.0),
            Source::Element => access()?.pointer.element,
            Source::ByteOffset => self.full_offset(access()?.pointer),
            Source::Scaled(id, factor) => {
                let index = self.index(id)?;
                self.b.with(Alu::Mul, index.low, factor)
            }
            Source::ScalarOffset(id) if self.leads_past_matrices(id) => self.scalars_before(id)?,
            Source::ScalarOffset(id) => {
                let ends = [self.pointer(id)?, self.pointer(self.module.pointer_root(id))?];
                let offsets = ends.map(|pointer| self.full_offset(pointer));
                self.b.alu(Alu::Sub, offsets)
            }
        };
        Ok(vec![Cell::defined(word)])
    }

    fn leads_past_matrices(&self, pointer: Id) -> bool {
        let (plan, root) = (self.target.plan, self.module.pointer_root(pointer));
        plan.path(root).is_some_and(|whole| plan.maps.types.holds_matrix(whole.ty))
    }

    /// The scalars between a pointer and its root as a trace counts them, with each matrix whole.
    fn scalars_before(&mut self, pointer: Id) -> Lowered<Val> {
        let path = self.target.plan.path(pointer).ok_or(MISMATCH)?;
        let mut sum = Pointer::new(Root::Local(0), path.ty);
        for step in path.steps {
            let (index, scalars, len) = match step {
                PathStep::Member { scalars, .. } => (self.b.constant(1), scalars, None),
                PathStep::Element { index, scalars, len, .. } => {
                    (self.index(index)?.low, scalars, len)
                }
            };
            sum = self.advance(sum, index, scalars, len);
        }
        Ok(self.full_offset(sum))
    }
}

//! Runs the batches of a tile or of a run of vertices, each as one workgroup.

use trace_format::Group;

use super::{Context, Machine, Stop};
use crate::draw::{Drawing, Feeder};

impl Machine<'_> {
    pub(super) fn run_batches(&mut self, drawing: &Drawing<'_>, group: Group) -> Result<(), Stop> {
        for batch in drawing.batches(group) {
            let own = batch.group;
            (self.scene.present, self.scene.helpers) = (batch.present, batch.helpers);
            self.scene.batch = Some(batch);
            self.run_threads(own)?;
        }
        Ok(())
    }

    /// Gives a context the inputs of the batch that runs, if this is a draw.
    pub(super) fn feed(&mut self, context: &mut Context) {
        if let Some((drawing, batch)) = self.job.drawing.zip(self.scene.batch.as_ref()) {
            let feeder = self.feeder.get_or_insert_with(Feeder::new);
            feeder.fill(self.job.isa, drawing, batch, self.scene.program, &mut context.registers);
        }
    }
}

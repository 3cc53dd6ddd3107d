//! The resources of a stored dispatch, taken over as they are: slices, addresses and views of images.

use trace_format::{BufferId, BufferView, Dispatch, Format, Scalar};

use super::{Allocation, Block, Inputs, Slot};
use crate::View;
use crate::error::{FrontendError, Result};

impl Inputs<'_> {
    /// It comes before any other input, so each buffer keeps its id.
    pub(crate) fn take(&mut self, dispatch: &Dispatch) -> Result<()> {
        self.is_stored = true;
        let scalar = self.interface.addressed.as_ref().map_or(Scalar::Uint(32), |uses| uses.scalar);
        for (id, buffer) in dispatch.buffers.iter() {
            let Some(contents) = buffer.contents.as_deref().cloned() else {
                return Err(FrontendError::input(
                    &buffer.name,
                    "its contents were dropped from the trace",
                ));
            };
            self.allocate(Allocation {
                writable: buffer.writable,
                image: dispatch.image(id),
                address: buffer.address,
                undefined: buffer.undefined.clone(),
                view_is_chosen: true,
                ..Allocation::new(
                    buffer.name.clone(),
                    buffer.size,
                    contents,
                    View::packed(scalar, 1),
                )
            })?;
        }
        let mut typed = Vec::new();
        for binding in &dispatch.bindings {
            let slot = (binding.set, binding.binding);
            for (element, view) in binding.views.iter().enumerate() {
                self.bind(slot, element, view.buffer)?;
                self.stored_views.insert((slot, element), *view);
                let main = self.interface.main_variable(slot).filter(|_| view.offset == 0);
                typed.extend(main.map(|main| (main, view)));
            }
            for (element, sampler) in binding.samplers.iter().enumerate() {
                self.bind_sampler(slot, element, *sampler)?;
            }
        }
        // Of the variables at the start of a buffer, one that writes gives the types of its report.
        typed.sort_by_key(|(variable, _)| variable.writable);
        for (variable, view) in typed {
            self.allocations[view.buffer].view = match view.format {
                Format::Texels(texel) => View::packed(texel.scalar, texel.channels.into()),
                _ if variable.view.is_image() => continue,
                _ => variable.view.clone(),
            };
        }
        // A program need not push the constants that its shader does not read.
        self.write(Block::Push, 0, &dispatch.push_constants)?;
        self.written.push((Block::Push, 0..u64::MAX));
        Ok(())
    }

    /// The buffer of a descriptor, for an option that speaks of all its bytes from the first on.
    pub(crate) fn buffer_from_start(
        &self,
        slot: Slot,
        element: usize,
        name: &str,
    ) -> Result<Option<BufferId>> {
        match self.stored_views.get(&(slot, element)) {
            Some(&BufferView { buffer, offset: offset @ 1.., .. }) => {
                let whole = &self.allocations[buffer].name;
                let problem = format!(
                    "it overlaps `{whole}`, and begins {offset} bytes into that; name that one"
                );
                Err(FrontendError::input(name, problem))
            }
            _ => Ok(self.at(slot, element)),
        }
    }
}

//! Which of a job's buffers each pointer of one dispatch's shader points to. Such a buffer has one
//! address in the whole job, so a pointer that one dispatch stores holds in the next.

use trace_format::BufferId;

use super::wiring::{Start, Use};
use crate::error::{FrontendError, Result};
use crate::inputs::{ADDRESS_STEP, Allocation, Block, Inputs, Pointer};
use crate::{Assignment, View};

/// The job's addresses lie above those that a test file gives to buffers of its own.
const FIRST_ADDRESS: u64 = 128 * ADDRESS_STEP;

/// The names of the job's buffers that have an address, in the order of their addresses.
#[derive(Default)]
pub struct Addressed(Vec<(String, View)>);

/// The pointers of a shader, each with its name in the job and with whether `bind` gave that.
pub struct Pointers(Vec<(Pointer, String, bool)>);

impl Pointers {
    /// A buffer that the job declares goes to the pointer of its name.
    pub fn new(inputs: &Inputs<'_>, declared: &[Assignment]) -> Self {
        let is_free = |pointer: &Pointer| {
            inputs.pointed_to(pointer).is_some()
                || !inputs.holds_value(pointer.block, pointer.offset)
        };
        let named = declared.iter().filter_map(|given| inputs.interface.pointer(&given.name));
        let mut all = Self(Vec::new());
        for pointer in inputs.interface.pointers().into_iter().chain(named).filter(is_free) {
            let name = pointer.name.clone();
            all.add(pointer, name, false);
        }
        all
    }

    fn add(&mut self, pointer: Pointer, name: String, is_bound: bool) {
        self.0.retain(|(known, ..)| !known.is_at(&pointer));
        self.0.push((pointer, name, is_bound));
    }

    /// `bind`, from a name in the shader to one in the job. False if that is no pointer.
    pub fn bind(&mut self, inputs: &Inputs<'_>, given: &Assignment) -> bool {
        let pointer = inputs.interface.pointer(&given.name);
        pointer.map(|pointer| self.add(pointer, given.value.clone(), true)).is_some()
    }

    /// The pointer of a name in the job, or else of a name in the shader.
    pub fn named(&self, inputs: &Inputs<'_>, name: &str) -> Option<Pointer> {
        let own = self.0.iter().find(|(_, known, _)| known == name);
        own.map(|(pointer, ..)| pointer.clone()).or_else(|| inputs.interface.pointer(name))
    }

    /// Gives each pointer its buffer, after the descriptors have theirs. `refills` give contents.
    pub fn apply(
        mut self,
        inputs: &mut Inputs<'_>,
        addressed: &mut Addressed,
        refills: &[Assignment],
        uses: &mut Vec<Use>,
    ) -> Result<Self> {
        let refills: Vec<_> = refills
            .iter()
            .filter_map(|given| Some((self.named(inputs, &given.name)?, given)))
            .collect();
        for (pointer, given) in &refills {
            if self.0.iter().all(|(known, ..)| !known.is_at(pointer)) {
                self.add(pointer.clone(), given.name.clone(), false);
            }
        }
        for (pointer, name, is_bound) in &self.0 {
            if let Block::Buffer(slot, element) = pointer.block
                && let Some(holder) =
                    uses.iter().find(|it| Some(it.buffer) == inputs.at(slot, element))
                && holder.start != Start::Patched
            {
                let problem =
                    format!("it lies in `{}`, which the job fills as a whole", holder.name);
                return Err(FrontendError::input(format!("pointer {}", pointer.name), problem));
            }
            let at = buffer_of(inputs, uses, name, &pointer.view, inputs.pointed_to(pointer))?;
            let (using, buffer) = (&mut uses[at.0], at.1);
            (using.is_used, using.is_bound) = (true, using.is_bound && *is_bound);
            inputs.allocations[buffer].address = Some(addressed.address(name, &pointer.view));
            inputs.point(pointer.block, pointer.offset, buffer)?;
            if let Some((_, given)) = refills.iter().find(|(own, _)| own.is_at(pointer)) {
                inputs.fill_pointer(pointer, given)?;
                using.start = Start::Refill;
            }
        }
        // A pointer in a buffer may lead to any of those that earlier dispatches had.
        if inputs.interface.addressed.is_some() {
            for (address, (name, view)) in (0..).map(address).zip(&addressed.0) {
                let (at, buffer) = buffer_of(inputs, uses, name, view, None)?;
                (uses[at].is_used, inputs.allocations[buffer].address) = (true, Some(address));
            }
        }
        Ok(self)
    }
}

/// The position among the uses, and the id, of the job's buffer of this name. `own` is one that the
/// shader's directives gave.
fn buffer_of(
    inputs: &mut Inputs<'_>,
    uses: &mut Vec<Use>,
    name: &str,
    view: &View,
    own: Option<BufferId>,
) -> Result<(usize, BufferId)> {
    if let Some(at) = uses.iter().position(|it| it.name == name && it.start != Start::Patched) {
        return Ok((at, uses[at].buffer));
    }
    let made =
        Allocation::new(name.to_owned(), inputs.default_bytes(view), Vec::new(), view.clone());
    let buffer = own.map_or_else(|| inputs.allocate(made), Ok)?;
    name.clone_into(&mut inputs.allocations[buffer].name);
    let start = if own.is_some() { Start::Directives } else { Start::Nothing };
    let (name, view) = (name.to_owned(), view.clone());
    uses.push(Use {
        buffer,
        name,
        view,
        is_used: true,
        is_bound: true,
        start,
        images: Vec::new(),
        threads: inputs.threads,
    });
    Ok((uses.len() - 1, buffer))
}

fn address(position: u64) -> u64 {
    FIRST_ADDRESS + position * ADDRESS_STEP
}

impl Addressed {
    fn address(&mut self, name: &str, view: &View) -> u64 {
        let known = self.0.iter().position(|(known, _)| known == name);
        address(known.unwrap_or_else(|| {
            self.0.push((name.to_owned(), view.clone()));
            self.0.len() - 1
        }) as u64)
    }
}

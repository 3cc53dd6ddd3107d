//! Which of a job's buffers each variable of one dispatch's shader stands for.

use std::collections::BTreeMap;

use trace_format::BufferId;

use crate::error::{FrontendError, Result};
use crate::images::{Part, Wanted};
use crate::inputs::{Allocation, Class, Inputs, Slot, Variable, find_buffer};
use crate::{Assignment, View};

/// A buffer of a dispatch that is one of the job's.
pub struct Use {
    pub buffer: BufferId,
    /// The job's name for it.
    pub name: String,
    /// The scalars that the shader sees in it.
    pub view: View,
    /// Whether the entry point touches it.
    pub is_used: bool,
    /// Whether `bind` chose the name.
    pub is_bound: bool,
    pub start: Start,
    /// The descriptors that may take it for an image.
    pub images: Vec<ImageUse>,
    /// The threads of the dispatch along each axis.
    pub threads: [u64; 3],
}

/// A descriptor that is an image or a texel buffer.
pub struct ImageUse {
    /// The shader's name for it.
    pub name: String,
    pub slot: Slot,
    pub element: usize,
    pub wanted: Wanted,
    pub part: Part,
    pub is_used: bool,
}

/// What a dispatch has for a buffer by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Only a default size.
    Nothing,
    /// What the shader's directives give, which serves if nothing else does.
    Directives,
    /// The contents that the dispatch's `buffer` gives, which replace what was there.
    Refill,
    /// A copy of the buffer's first contents, into which `set` has written.
    Patched,
}

/// The descriptors of a shader that have a name in the job.
pub struct Wiring(BTreeMap<(Slot, usize), Wire>);

struct Wire {
    /// The job's name.
    name: String,
    /// Whether `bind` gave it.
    is_bound: bool,
    /// The shader's name, which picks one of the variables on a binding.
    variable: String,
}

/// None if the shader has no such buffer.
fn find<'i>(inputs: &Inputs<'i>, name: &str) -> Result<Option<(&'i Variable, usize)>> {
    match find_buffer(inputs, name) {
        Err(FrontendError::UnknownName { .. }) => Ok(None),
        found => found.map(Some),
    }
}

impl Wiring {
    /// A buffer that the job declares goes to the variable of its name.
    pub fn new(inputs: &Inputs<'_>, declared: &[Assignment]) -> Result<Self> {
        let mut names = BTreeMap::new();
        for Assignment { name, .. } in declared {
            if let Some((variable, element)) = find(inputs, name)? {
                let wire = Wire { name: name.clone(), is_bound: false, variable: name.clone() };
                names.insert((variable.slot, element), wire);
            }
        }
        Ok(Self(names))
    }

    /// `bind`, from a name in the shader to one in the job.
    pub fn bind(&mut self, inputs: &Inputs<'_>, given: &Assignment) -> Result<()> {
        let (variable, element) = find_buffer(inputs, &given.name)?;
        let wire = Wire { name: given.value.clone(), is_bound: true, variable: given.name.clone() };
        self.0.insert((variable.slot, element), wire);
        Ok(())
    }

    /// The descriptor of a name in the job, or else of a name in the shader.
    pub fn descriptor(&self, inputs: &Inputs<'_>, name: &str) -> Result<(Slot, usize)> {
        match self.0.iter().find(|(_, wire)| Part::split(&wire.name).0 == name) {
            Some((descriptor, _)) => Ok(*descriptor),
            None => find_buffer(inputs, name).map(|(variable, element)| (variable.slot, element)),
        }
    }

    /// Binds a buffer to every descriptor but the constant buffers that the job does not name.
    /// `declared` and `refills` give contents.
    pub fn apply(
        &self,
        inputs: &mut Inputs<'_>,
        declared: &[Assignment],
        refills: &[Assignment],
    ) -> Result<Vec<Use>> {
        inputs.has_later_shapes = true;
        let (interface, mut uses) = (inputs.interface, Vec::<Use>::new());
        let mut slots: Vec<Slot> = interface.buffers().map(|variable| variable.slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let refills =
            refills.iter().map(|given| Ok((self.descriptor(inputs, &given.name)?, given)));
        let refills: BTreeMap<_, _> = refills.collect::<Result<_>>()?;
        for variable in slots.into_iter().filter_map(|slot| interface.main_variable(slot)) {
            let slot = variable.slot;
            let named = self.0.keys().chain(refills.keys()).filter(|(at, _)| *at == slot);
            let named = named.map(|(_, element)| element + 1).max().unwrap_or(0);
            let is_used = interface.at(slot).any(|variable| variable.used);
            for element in 0..inputs.descriptor_count(variable).max(named) {
                let (wired, refill) = (self.0.get(&(slot, element)), refills.get(&(slot, element)));
                let is_own = variable.class() == Class::Constant || variable.is_optional;
                if wired.is_none() && refill.is_none() && is_own {
                    continue;
                }
                let (name, is_bound) = wired
                    .map_or((variable.buffer_name(element), false), |wire| {
                        (wire.name.clone(), wire.is_bound)
                    });
                let named = wired.map(|wire| find_buffer(inputs, &wire.variable)).transpose()?;
                let variable = named.map_or(variable, |(named, _)| named);
                let (whole, part) = Part::split(&name);
                let (name, wanted) = (whole.to_owned(), variable.view.wanted);
                if wanted.is_none() {
                    part.view(&variable.view, &format!("bind {}", variable.name()))?;
                }
                let images = wanted.map(|wanted| ImageUse {
                    name: variable.buffer_name(element),
                    slot,
                    element,
                    wanted,
                    part,
                    is_used,
                });
                let given =
                    refill.copied().or_else(|| declared.iter().find(|given| given.name == name));
                let is_set = inputs.is_set(slot, element);
                let start = match inputs.at(slot, element) {
                    _ if is_set && refill.is_none() => Start::Patched,
                    _ if refill.is_some() => Start::Refill,
                    Some(_) => Start::Directives,
                    None => Start::Nothing,
                };
                // Two descriptors of one buffer share their bytes, so that a race between them shows.
                let twin = uses
                    .iter_mut()
                    .find(|known| known.name == name && known.start != Start::Patched);
                if let Some(twin) = twin.filter(|_| !is_set) {
                    inputs.bind(slot, element, twin.buffer)?;
                    twin.images.extend(images);
                    if is_used && !twin.is_used {
                        (twin.view, twin.is_used) = (variable.view.clone(), true);
                    }
                    if let Some(given) = refill {
                        inputs.refill(variable, element, given)?;
                        twin.start = start;
                    }
                    continue;
                }
                if inputs.at(slot, element).is_none() {
                    let (size, view) = (inputs.default_size(variable), variable.view.clone());
                    // An image gets its shape once all the dispatches are known.
                    let made = match wanted.filter(|_| view.is_image()) {
                        Some(wanted) => {
                            Allocation::of_image(name.clone(), wanted.covering([1; 3]), Vec::new())
                        }
                        None => Allocation::new(name.clone(), size, Vec::new(), view),
                    };
                    let buffer = inputs.allocate(made)?;
                    inputs.bind(slot, element, buffer)?;
                }
                if let (Start::Patched | Start::Refill, Some(given)) = (start, given) {
                    inputs.refill(variable, element, given)?;
                }
                let buffer = inputs.at(slot, element).expect("it was just bound");
                let allocation = &mut inputs.allocations[buffer];
                allocation.name.clone_from(&name);
                if named.is_some() && !variable.view.is_image() {
                    (allocation.view, allocation.view_is_chosen) = (variable.view.clone(), true);
                }
                uses.push(Use {
                    buffer,
                    name,
                    view: variable.view.clone(),
                    is_used,
                    is_bound,
                    start,
                    images: images.into_iter().collect(),
                    threads: inputs.threads,
                });
            }
        }
        Ok(uses)
    }
}

//! The images and samplers of a dispatch in the making.

use trace_format::{BufferId, Compare, Format, Image, Sampler};
use wavedbg_spirv::Descriptors;

use super::{Allocation, Data, Inputs, MAX_DESCRIPTORS, Slot, Variable, data};
use crate::error::{FrontendError, Result};
use crate::images::{self, Part, Wanted};
use crate::{Assignment, View};

/// The contents that `--buffer` or `--image` gives to a variable with this view. `threads` are those
/// of the dispatch along each axis.
pub fn contents(given: &Assignment, view: &View, threads: [u64; 3], place: &str) -> Result<Data> {
    let is_buffer = |wanted: &Wanted| wanted.ty.kind == trace_format::ImageKind::Buffer;
    match (&view.wanted, given.is_image) {
        (Some(wanted), true) => images::read(&given.value, wanted, wanted.covering(threads), place),
        (None, true) => {
            Err(FrontendError::input(place, "the shader has a buffer there, and no image"))
        }
        (Some(wanted), false) if !is_buffer(wanted) => Err(FrontendError::input(
            place,
            "the shader has an image there; give it with --image, or in [images]",
        )),
        (Some(wanted), false) if view.is_image() => {
            images::texel_buffer(&given.value, wanted, place)
        }
        (_, false) => data::read(&given.value, view, place),
    }
}

impl Allocation {
    /// Makes it a texel buffer of a format that is not plain.
    pub fn hold_texels(&mut self, format: trace_format::TexelFormat) {
        let len = format.layout().map_or(0, |layout| self.size / u64::from(layout.bytes));
        self.image = Some(Image::new(format, trace_format::ImageKind::Buffer, [len as u32, 1, 1]));
    }

    /// An image whose first bytes are `contents`.
    pub fn of_image(name: String, image: Image, contents: Vec<u8>) -> Self {
        Self {
            image: Some(image),
            ..Self::new(name, image.bytes(), contents, View::of_image(image))
        }
    }
}

impl Inputs<'_> {
    /// The image of a variable that nothing names; none for a buffer.
    pub(crate) fn default_image(&self, variable: &Variable) -> Result<Option<Image>> {
        let Some(wanted) = variable.view.wanted.filter(|_| variable.view.is_image()) else {
            return Ok(None);
        };
        let image = wanted.covering(if variable.used { self.threads } else { [1; 3] });
        let advice = |problem| {
            format!("{problem}, so no image can cover the dispatch; give its size with --image")
        };
        image.check().map_err(|problem| FrontendError::input(variable.name(), advice(problem)))?;
        Ok(Some(image))
    }

    pub(super) fn bind_image(
        &mut self,
        variable: &Variable,
        element: usize,
        image: Image,
    ) -> Result<BufferId> {
        if variable.used && element == 0 {
            self.notices.push(images::zeros_notice(variable.name(), &image, "--image"));
        }
        let buffer =
            self.allocate(Allocation::of_image(variable.buffer_name(element), image, Vec::new()))?;
        self.bind(variable.slot, element, buffer).map(|()| buffer)
    }

    /// How a descriptor reads its buffer.
    pub(super) fn format(&self, slot: Slot, buffer: BufferId) -> Result<Format> {
        let (made, main) = (&self.allocations[buffer], self.interface.main_variable(slot));
        let wrong = |problem: String| FrontendError::input(&made.name, problem);
        match (made.image, main.and_then(|main| main.view.wanted)) {
            (Some(image), Some(wanted))
                if !self.has_later_shapes && main.is_some_and(|main| main.used) =>
            {
                // A test may give an array to a variable that is none, which then sees its first layer.
                let is_first = image.kind.is_array() && !wanted.ty.kind.has_layers();
                wanted
                    .view(image, Part { mip: None, layer: is_first.then_some(0) })
                    .map(Format::Image)
                    .map_err(wrong)
            }
            (Some(_), None) if main.is_some_and(|main| main.used) => {
                Err(wrong("it is an image, but the shader has a buffer there".to_owned()))
            }
            (Some(image), _) => Ok(Format::Image(trace_format::ImageView::whole(image))),
            (None, _) if main.is_some_and(|main| main.used && main.view.is_image()) => {
                Err(wrong("it is a buffer, but the shader has an image there".to_owned()))
            }
            (None, _) => Ok(made.texel.map_or(Format::Bytes, Format::Texels)),
        }
    }

    /// The first element of a descriptor array that has neither a buffer nor a sampler.
    pub fn free_element(&self, slot: Slot) -> usize {
        let samplers = self.samplers.get(&slot).map_or(0, Vec::len);
        (samplers..).find(|&element| self.at(slot, element).is_none()).unwrap_or(0)
    }

    pub fn bind_sampler(&mut self, slot: Slot, element: usize, sampler: Sampler) -> Result<()> {
        if element >= MAX_DESCRIPTORS {
            let problem = format!("a descriptor array holds at most {MAX_DESCRIPTORS} samplers");
            return Err(FrontendError::input(format!("binding {}.{}", slot.0, slot.1), problem));
        }
        let elements = self.samplers.entry(slot).or_default();
        elements.resize(elements.len().max(element + 1), None);
        elements[element] = Some(sampler);
        Ok(())
    }

    /// `--sampler NAME=WORDS`. The name of an array without an index stands for all of it.
    pub(crate) fn apply_sampler(&mut self, given: &Assignment) -> Result<()> {
        let wrong = |problem| FrontendError::input(format!("--sampler {}", given.name), problem);
        let indexed = given.name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let indexed =
            indexed.and_then(|(name, index)| Some((name, Some(index.parse::<usize>().ok()?))));
        let ((name, element), interface) = (indexed.unwrap_or((&given.name, None)), self.interface);
        let Some(variable) =
            interface.samplers().find(|it| it.names.iter().any(|known| known == name))
        else {
            let known = interface.samplers().map(|variable| variable.name().to_owned()).collect();
            return Err(FrontendError::UnknownName {
                kind: "sampler",
                name: given.name.clone(),
                known,
            });
        };
        let sampler = wavedbg_texels::parse_sampler(&given.value, default_sampler(variable))
            .map_err(wrong)?;
        let count = self.descriptor_count(variable);
        match element {
            Some(at) if at >= count && variable.descriptors != Descriptors::Unbounded => {
                Err(wrong(format!("the last sampler of `{name}` is {}", count - 1)))
            }
            Some(element) => self.bind_sampler(variable.slot, element, sampler),
            None => (0..count)
                .try_for_each(|element| self.bind_sampler(variable.slot, element, sampler)),
        }
    }

    /// Gives the default to each sampler that nothing has set.
    pub(super) fn fill_samplers(&mut self) -> Result<()> {
        for variable in self.interface.samplers() {
            let (sampler, given) =
                (default_sampler(variable), self.samplers.get(&variable.slot).cloned());
            if given.is_none() && variable.used {
                let (name, words) = (variable.name(), wavedbg_texels::sampler_words(&sampler));
                self.notices.push(format!(
                    "nothing sets the sampler `{name}`, so it is {words}; see --sampler"
                ));
            }
            let given = given.unwrap_or_default();
            for element in 0..self.descriptor_count(variable).max(given.len()) {
                let own = given.get(element).copied().flatten().unwrap_or(sampler);
                self.bind_sampler(variable.slot, element, own)?;
            }
        }
        Ok(())
    }
}

fn default_sampler(variable: &Variable) -> Sampler {
    Sampler { compare: variable.compares.then_some(Compare::LessOrEqual), ..Sampler::default() }
}

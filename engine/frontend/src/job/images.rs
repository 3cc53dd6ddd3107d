//! Gives each of a job's images its shape, and each descriptor its view of that.

use trace_format::{Format, Image, ImageKind};

use super::wiring::Use;
use crate::error::{FrontendError, Result};
use crate::images::Wanted;
use crate::{Task, View};

/// What all the descriptors of one of the job's resources ask of it together; none for a buffer.
pub fn wanted(name: &str, uses: &[(usize, &Use)]) -> Result<Option<Wanted>> {
    let used: Vec<&Use> = uses.iter().map(|(_, it)| *it).filter(|it| it.is_used).collect();
    let all = if used.is_empty() { uses.iter().map(|(_, it)| *it).collect() } else { used };
    if all.iter().any(|it| it.view.is_image()) && all.iter().any(|it| it.view.wanted.is_none()) {
        let problem = "one dispatch takes it for an image, and another for a buffer";
        return Err(FrontendError::input(name, problem));
    }
    let descriptors = || all.iter().flat_map(|it| &it.images);
    let Some(main) = descriptors().min_by_key(|it| (!it.is_used, it.part.layer.is_some())) else {
        return Ok(None);
    };
    let mut wanted = main.wanted;
    wanted.ty.format = descriptors()
        .filter(|it| it.is_used)
        .find_map(|it| it.wanted.ty.format)
        .or(wanted.ty.format);
    wanted.channels = descriptors().map(|it| it.wanted.channels).max().unwrap_or(4);
    wanted.ty.kind = match (wanted.ty.kind, main.part.layer) {
        (ImageKind::D1, Some(_)) => ImageKind::D1Array,
        (ImageKind::D2, Some(_)) => ImageKind::D2Array,
        (kind, _) => kind,
    };
    Ok(Some(wanted))
}

/// Points the descriptors of one dispatch at the image.
pub fn bind(task: &mut Task, using: &Use, image: Image) -> Result<()> {
    task.views[using.buffer] = View::of_image(image);
    for descriptor in &using.images {
        let (wanted, (set, binding)) = (descriptor.wanted, descriptor.slot);
        let view =
            match wanted.check(image.format).and_then(|()| wanted.view(image, descriptor.part)) {
                Ok(view) => view,
                Err(_) if !descriptor.is_used => trace_format::ImageView::whole(image),
                Err(problem) => {
                    let place = format!(
                        "image {}, as `{}` of {}",
                        using.name, descriptor.name, task.dispatch.entry
                    );
                    return Err(FrontendError::input(place, problem));
                }
            };
        let slots =
            task.dispatch.bindings.iter_mut().filter(|it| (it.set, it.binding) == (set, binding));
        slots.for_each(|slot| slot.views[descriptor.element].format = Format::Image(view));
    }
    Ok(())
}

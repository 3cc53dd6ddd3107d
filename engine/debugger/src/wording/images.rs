//! Accesses to images, and the texels of a sample, in words.

use trace_format::{Lane, Role};

use crate::images::Tap;
use crate::{Radix, Step};

impl Step<'_> {
    /// The texel of a lane, such as `picture[3,4]`; for a sample, the image.
    pub(crate) fn texel_name(self, lane: Lane) -> String {
        let Some(access) = self.image_access(lane) else { return "an image".to_owned() };
        let name = self.maps().memories[access.memory].element_name(access.element as u64);
        match access.picture.zip(access.texel()) {
            Some((picture, texel)) if picture.offset(texel).is_some() => {
                name + &picture.image.subscript(texel)
            }
            Some((picture, texel)) => {
                format!("{name}{} (past the edge)", picture.image.subscript(texel))
            }
            None => name,
        }
    }

    /// Where and how a lane samples: ` at (0.5, 0.25), level 1.0, with linear,clamp`.
    pub(crate) fn sampling_words(self, lane: Lane) -> String {
        let mut words = format!(" at {}", self.value_text(Role::Coordinate, lane));
        for (role, noun) in
            [(Role::Level, "level"), (Role::TexelOffset, "offset"), (Role::Reference, "reference")]
        {
            words.extend(
                self.field_columns(role)
                    .map(|_| format!(", {noun} {}", self.value_text(role, lane))),
            );
        }
        let sampler = self.image_access(lane).and_then(|access| access.sampler);
        words
            + &sampler
                .map(|it| format!(", with {}", wavedbg_texels::sampler_words(&it)))
                .unwrap_or_default()
    }

    /// One of the texels of a lane's sample, such as `0.25 x picture[3,4] = 0.5`.
    pub(crate) fn tap_words(self, lane: Lane, index: usize) -> Option<String> {
        let access = self.image_access(lane)?;
        let (picture, Tap { texel, weight }) = (access.picture?, *access.taps()?.get(index)?);
        let share = weight.map_or_else(
            || format!(".{} is ", ["x", "y", "z", "w"][index % 4]),
            |it| format!("{it:?} x "),
        );
        let Some(texel) = texel else { return Some(share + "the border") };
        let (channels, _) = self.wave.recording.read_texels(Some(self), picture, &[texel]).pop()?;
        let channels = channels[..picture.layout.channel_count()].iter();
        let texts: Vec<_> =
            channels.map(|it| it.text(picture.layout.scalar(), Radix::Natural)).collect();
        let value =
            if let [only] = &texts[..] { only.clone() } else { format!("({})", texts.join(", ")) };
        Some(format!(
            "{share}{}{} = {value}",
            self.texel_name(lane),
            picture.image.subscript(texel)
        ))
    }
}

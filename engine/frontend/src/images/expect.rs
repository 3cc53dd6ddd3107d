//! `--expect` for an image, which compares channels as a shader sees them.

use std::sync::Arc;

use trace_format::{BufferId, Expected, ImageView, Judgement, Scalar, TexelLayout};
use wavedbg_texels::{Pieces, read_texel, step, write_texel};

use super::contents::{Seen, Shaped, listed, raw};
use super::spec::{Contents, Spec};
use super::{positions, texels};
use crate::error::{FrontendError, Result};
use crate::inputs::DataFormat;
use crate::judge::{Expectation, Memory, Rule, UNDEFINED, and_more};
use crate::{Tolerance, numbers};

/// What the first texels of a view's first mip should be.
#[derive(Debug)]
pub struct ImageComparison {
    buffer: BufferId,
    view: ImageView,
    layout: &'static TexelLayout,
    expected: Vec<u8>,
    /// See [`Seen::step`].
    step: f64,
    tolerance: Tolerance,
}

impl ImageComparison {
    pub fn new(
        place: &str,
        buffer: BufferId,
        view: ImageView,
        text: &str,
        tolerance: Tolerance,
    ) -> Result<Self> {
        let wrong = |problem| FrontendError::input(place, problem);
        let (spec, layout) = (
            Spec::parse(text, false).map_err(wrong)?,
            super::layout(view.image.format).map_err(wrong)?,
        );
        let own = trace_format::Image {
            size: view.mip_size(0),
            layers: view.layers,
            mips: 1,
            ..view.image
        };
        let count = own.size.into_iter().chain([own.layers, own.samples]).map(u64::from).product();
        let long =
            |sides: &[u32]| sides.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
        if spec.size.as_ref().is_some_and(|size| long(size) != long(&super::extent(&own)))
            || spec.format.is_some_and(|format| format != own.format)
        {
            return Err(wrong(format!("the image is {}", super::describe(&own))));
        }
        let Seen { bytes: expected, step } =
            match (Shaped::open(spec.contents, place)?, spec.contents) {
                (Some(file), _) => file.seen(view).map_err(wrong)?,
                (_, Contents::File(path)) if DataFormat::of(path) == Ok(DataFormat::Raw) => {
                    let (file, mut bytes) = (raw(path, place)?, Vec::new());
                    if file.len() as u64 != own.bytes() {
                        return Err(wrong(format!(
                            "it has {} bytes, but the image has {}",
                            file.len(),
                            own.bytes()
                        )));
                    }
                    for (_, texel) in texels(ImageView::whole(own), &file) {
                        let channels = &texel[..layout.channel_count()];
                        channels
                            .iter()
                            .for_each(|&bits| numbers::push(&mut bytes, bits, layout.scalar()));
                    }
                    Seen { bytes, step: 0.0 }
                }
                (_, contents) => listed(contents, layout, count, place)?,
            };
        let given =
            (expected.len() / layout.channel_count()) as u64 / u64::from(layout.scalar().bytes());
        if given > count {
            return Err(wrong(format!("it has {given} texels, but the image holds {count}")));
        }
        Ok(Self { buffer, view, layout, expected, step, tolerance })
    }

    /// Without a tolerance, a channel may be one step of its format off, since a device may round
    /// either way, and half a step of the file. `held` is what the format makes of `expected`.
    fn allows(&self, channel: usize, [actual, expected, held]: [u64; 3], magnitude: f64) -> bool {
        let scalar = self.layout.scalar();
        let [a, b] = [actual, expected].map(|bits| scalar.number(bits).to_f64());
        let steps = step(self.layout, channel, a.abs().max(b.abs())).max(self.step / 2.0);
        let is_usual = self.tolerance == Tolerance::default() && matches!(scalar, Scalar::Float(_));
        actual == expected
            || Rule::Within(self.tolerance).allows(actual, expected, scalar, || magnitude)
            || ((a - b).abs() <= steps * 1.001 && (is_usual || actual == held))
    }
}

impl Expectation for ImageComparison {
    fn judge(&self, memory: &Memory<'_>, judgement: &mut Judgement) -> Result<()> {
        let (actual, layout) = (memory.bytes(self.buffer), self.layout);
        let (scalar, count) = (layout.scalar(), layout.channel_count());
        let (width, piece) = (scalar.bytes() as usize, Pieces::of(layout).bytes as usize);
        let magnitude =
            crate::View::packed(scalar, 1).usual_magnitude(&self.expected).unwrap_or(0.0);
        let (mut contents, mut wrong, mut first, mut differing) =
            (actual.to_vec(), Vec::new(), None, 0);
        let all = texels(self.view, &actual).zip(positions(self.view));
        for (((offset, texel), position), expected) in all.zip(self.expected.chunks(width * count))
        {
            let expected =
                [0, 1, 2, 3].map(|channel| scalar.read(expected, channel * width).unwrap_or(0));
            let mut held = expected;
            if layout.compression.is_none() {
                write_texel(layout, expected, &mut contents[offset..]);
                held = read_texel(layout, &contents[offset..], [0; 2]);
            }
            for channel in 0..count {
                let pieces = Pieces::holding(layout, channel);
                let is_undefined = !pieces.is_empty()
                    && memory.is_undefined(
                        self.buffer,
                        offset + pieces.start * piece,
                        pieces.len() * piece,
                    );
                let bits = [texel[channel], expected[channel], held[channel]];
                if is_undefined || !self.allows(channel, bits, magnitude) {
                    wrong.push(offset as u32 + layout.channel_byte(channel));
                    differing += 1;
                    first = first.or(Some((position, channel, bits, is_undefined)));
                }
            }
        }
        if let Some((mut position, channel, [is, should, _], is_undefined)) = first {
            (position.mip, position.layer) =
                (self.view.first_mip, self.view.first_layer + position.layer);
            let is =
                if is_undefined { UNDEFINED.to_owned() } else { scalar.number(is).to_string() };
            let path = ImageView::whole(self.view.image).subscript(position)
                + layout.channel_name(channel);
            let (name, should, more) =
                (memory.name(self.buffer), scalar.number(should), and_more(differing));
            judgement.failures.push(format!("{name}{path} is {is}, expected {should}{more}"));
        }
        judgement.expected.push(Expected {
            buffer: self.buffer,
            contents: Arc::new(contents),
            wrong,
        });
        Ok(())
    }
}

//! The texels that a `SPEC` stands for. Numbers are those that the shader sees, apart from the whole
//! numbers of a PNG or a narrow NumPy array, which are the codes of a normalized channel.

use std::path::Path;

use trace_format::{
    Image, ImageKind, ImageView, MAX_BUFFER_BYTES, Numeric, Scalar, TexelFormat, TexelLayout,
    TexelPosition,
};
use wavedbg_texels::{format_name, misfits, parse_format, read_texel, write_texel};

use super::spec::{Contents, Spec};
use super::{Part, Picture, Wanted, extent, layout, positions};
use crate::error::{FrontendError, Result};
use crate::inputs::{self, Data, DataFormat, check_memory, npy};
use crate::text::read_bytes;
use crate::{View, numbers};

type Checked<T> = std::result::Result<T, String>;

/// The channels of some texels, side by side, in the type in which a shader sees them.
pub struct Seen {
    pub bytes: Vec<u8>,
    /// The distance between two values that their file can hold; zero if it holds any.
    pub step: f64,
}

/// A file that knows its own shape.
pub enum Shaped {
    Picture(super::files::Decoded),
    Npy(Vec<u8>),
}

impl Shaped {
    pub fn open(contents: Contents<'_>, place: &str) -> Result<Option<Self>> {
        let Contents::File(path) = contents else { return Ok(None) };
        let wrong = |problem| FrontendError::input(format!("{place}: {}", path.display()), problem);
        if let Some(picture) = Picture::of(path) {
            let file = read_bytes(path, MAX_BUFFER_BYTES)?;
            let [width, height] = picture.size(&file).map_err(wrong)?.map(u64::from);
            check_memory(place, 24 * width * height)?;
            return Ok(Some(Self::Picture(picture.decode(&file).map_err(wrong)?)));
        }
        let is_npy = DataFormat::of(path) == Ok(DataFormat::Npy);
        is_npy.then(|| read_bytes(path, MAX_BUFFER_BYTES).map(Self::Npy)).transpose()
    }

    fn array(&self) -> Checked<npy::Array<'_>> {
        match self {
            Self::Npy(bytes) => npy::Array::parse(bytes),
            Self::Picture(it) => Ok(npy::Array::new(
                it.scalar,
                vec![it.size[1] as usize, it.size[0] as usize, 4],
                &it.bytes,
            )),
        }
    }

    /// Its sides from x on, and its channels. `known` are those of the format, if that is fixed.
    pub fn shape(&self, kind: ImageKind, known: Option<usize>) -> Checked<(Vec<u32>, usize)> {
        let (mut axes, rank) = (self.array()?.axes, kind.axes() + usize::from(kind.has_layers()));
        let last = axes.last().copied().unwrap_or(1);
        let has_channels = matches!(self, Self::Picture(_))
            || (axes.len() > rank && last <= 4)
            || (axes.len() > 1 && last > 1 && known == Some(last));
        let channels = if has_channels { axes.pop().unwrap_or(1) } else { 1 };
        let sides = axes.iter().rev().map(|&side| side.try_into().unwrap_or(u32::MAX));
        Ok((sides.collect(), channels))
    }

    /// The sides and the layers of its image. In a picture, layers and slices lie below each other.
    fn extent(&self, wanted: &Wanted, spec: &Spec<'_>) -> Checked<Vec<u32>> {
        let kind = wanted.ty.kind;
        let known = spec.format.or(wanted.ty.format).and_then(TexelFormat::layout);
        let (sides, _) = self.shape(kind, known.map(TexelLayout::channel_count))?;
        let (&[width, rows], true) =
            (&sides[..], kind.axes() == 3 || kind.axes() == 2 && kind.has_layers())
        else {
            return Ok(sides);
        };
        let layers = spec.layers.unwrap_or(if kind.is_cube() { rows / width.max(1) } else { 1 });
        match rows.checked_rem(layers) {
            Some(0) if !kind.is_cube() || layers.is_multiple_of(6) => {
                Ok(vec![width, rows / layers, layers])
            }
            _ if kind.is_cube() => {
                Err(format!("it is {width}x{rows}, but a cube is six squares below each other"))
            }
            _ => Err(format!("its {rows} rows make no {layers} layers")),
        }
    }

    /// The format that holds it, where neither the shader nor the user names one.
    fn format(&self, wanted: &Wanted) -> Checked<TexelFormat> {
        let own = self.array()?.scalar;
        let channels = match self {
            Self::Picture(_) => wanted.channels,
            Self::Npy(_) => self.shape(wanted.ty.kind, None)?.1.clamp(1, 4) as u8,
        };
        let is_coded = matches!((wanted.ty.scalar, own), (Scalar::Float(_), Scalar::Uint(8 | 16)));
        let letters = &"rgba"[..channels.next_power_of_two().into()];
        let normalized = parse_format(&format!("{letters}{}", own.bits()));
        let normalized =
            normalized.filter(|_| is_coded && wanted.ty.format.is_none() && !wanted.ty.depth);
        Ok(normalized.unwrap_or(wanted.format_with(wanted.ty.scalar, channels)))
    }

    /// Its values for the first mip of a view, whose shape it must have.
    pub fn seen(&self, view: ImageView) -> Checked<Seen> {
        let (array, layout) = (self.array()?, layout(view.image.format)?);
        let (count, scalar) = (layout.channel_count(), layout.scalar());
        let ((sides, channels), [width, height, depth]) =
            (self.shape(view.kind, Some(count))?, view.mip_size(0));
        let texels = [width, height, depth, view.layers, view.image.samples].map(|it| it as usize);
        let (texels, is_flat) =
            (texels.iter().product::<usize>(), sides.len() < 2 && matches!(self, Self::Npy(_)));
        let channels = if is_flat && array.len() == texels * count { count } else { channels };
        if array.len() != texels * channels || !is_flat && sides[0] != width * view.image.samples {
            let own =
                extent(&Image { size: [width, height, depth], layers: view.layers, ..view.image });
            let [own, sides] =
                [own, sides].map(|all| Vec::from_iter(all.iter().map(u32::to_string)).join("x"));
            return Err(format!("the file is {sides}, but the image is {own}"));
        } else if matches!(self, Self::Npy(_)) && channels != count && (channels, count) != (3, 4) {
            let name = format_name(view.image.format);
            return Err(format!(
                "a texel of the file has {channels} channels, but {name} has {count}"
            ));
        }
        let is_normalized =
            matches!(layout.numeric, Numeric::Unorm | Numeric::Snorm | Numeric::Srgb);
        let is_coded =
            is_normalized || matches!((self, scalar), (Self::Picture(_), Scalar::Float(32)));
        let most = match array.scalar {
            Scalar::Uint(bits @ (8 | 16)) if is_coded => Some((1u32 << bits) - 1),
            Scalar::Int(bits @ (8 | 16)) if is_coded => Some((1u32 << (bits - 1)) - 1),
            _ => None,
        };
        let one = numbers::convert(trace_format::Number::Uint(1), scalar).unwrap_or(1);
        let mut bytes = Vec::with_capacity(texels * count * scalar.bytes() as usize);
        for (texel, channel) in (0..texels).flat_map(|texel| (0..count).map(move |it| (texel, it)))
        {
            let bits = match (channel < channels, most) {
                (false, _) => one,
                (true, None) => array.bits_as(texel * channels + channel, scalar)?,
                (true, Some(most)) => {
                    let code = array.number(texel * channels + channel).to_f64();
                    of_code(layout, channel, (code as f32 / most as f32).max(-1.0))
                }
            };
            numbers::push(&mut bytes, bits, scalar);
        }
        Ok(Seen { bytes, step: most.map_or(0.0, |most| 1.0 / f64::from(most)) })
    }
}

/// What a shader sees of a channel whose code is this share of the largest.
fn of_code(layout: &TexelLayout, channel: usize, share: f32) -> u64 {
    match (layout.numeric, TexelFormat(15).layout()) {
        (Numeric::Srgb, Some(r8_srgb)) if channel < 3 => {
            read_texel(r8_srgb, &[(share * 255.0).round() as u8], [0; 2])[0]
        }
        _ => share.to_bits().into(),
    }
}

/// The image that an expectation's file suggests, for one that nothing else names.
pub fn shape_of_file(text: &str, wanted: &Wanted) -> Option<Image> {
    let spec = Spec::parse(text, false).ok()?;
    let of_file = || Shaped::open(spec.contents, "").ok()??.extent(wanted, &spec).ok();
    spec.image(wanted, &spec.size.clone().or_else(of_file)?, spec.format.unwrap_or(wanted.format()))
        .ok()
}

/// `--image`. `usual` is the image that nothing names.
pub fn read(text: &str, wanted: &Wanted, usual: Image, place: &str) -> Result<Data> {
    let wrong = |problem| FrontendError::input(place, problem);
    let spec = Spec::parse(text, true).map_err(wrong)?;
    // What the words alone rule out is refused before a file is decoded.
    if let Some(format) = spec.format {
        wanted.check(format).map_err(wrong)?;
        spec.size
            .as_ref()
            .map(|size| spec.image(wanted, size, format))
            .transpose()
            .map_err(wrong)?;
    }
    let shaped = Shaped::open(spec.contents, place)?;
    let image = || {
        let extent = match (&spec.size, &shaped, spec.contents) {
            (Some(size), ..) => size.clone(),
            (_, Some(file), _) => file.extent(wanted, &spec)?,
            (.., Contents::File(_) | Contents::List(_)) => {
                return Err("these values have no shape; write WxH:FORMAT: before them".to_owned());
            }
            _ => extent(&usual),
        };
        let of_file = shaped.as_ref().map(|file| file.format(wanted)).transpose()?;
        spec.image(wanted, &extent, spec.format.or(of_file).unwrap_or(wanted.format()))
    };
    let image = image().map_err(wrong)?;
    let (size, layout) = (image.bytes(), layout(image.format).map_err(wrong)?);
    check_memory(place, if spec.contents == Contents::Zeros { 0 } else { size })?;
    let mut contents = match (spec.contents, &shaped) {
        (Contents::Zeros, _) => Vec::new(),
        (Contents::File(path), None) if DataFormat::of(path) == Ok(DataFormat::Raw) => {
            raw(path, place)?
        }
        (Contents::Random(seed), _) if layout.compression.is_some() => {
            (0..size).map(|index| inputs::random(seed, index, Scalar::Uint(8)) as u8).collect()
        }
        _ if layout.compression.is_some() => {
            let problem = "a compressed image takes zeros, random, or the raw bytes of its blocks";
            return Err(wrong(problem.to_owned()));
        }
        (_, Some(file)) => {
            encoded(layout, &file.seen(ImageView::whole(image)).map_err(wrong)?.bytes)
                .map_err(wrong)?
        }
        (contents, None) => {
            let seen = listed(contents, layout, size / u64::from(layout.bytes), place)?;
            encoded(layout, &seen.bytes).map_err(wrong)?
        }
    };
    let (given, first) = (contents.len() as u64, image.mip_offset(1));
    if given == first && given < size && layout.compression.is_none() {
        add_mips(image, layout, &mut contents);
    } else if given != size && spec.contents != Contents::Zeros {
        let (unit, noun) = match layout.compression {
            None if given.is_multiple_of(layout.bytes.into()) => (layout.bytes.into(), "texels"),
            _ => (1, "bytes"),
        };
        let shape = super::describe(&image);
        return Err(wrong(format!(
            "it has {} {noun}, but an image of {shape} has {}",
            given / unit,
            size / unit
        )));
    }
    Ok(Data { size, contents, covered: size, image: Some(image) })
}

pub fn raw(path: &Path, place: &str) -> Result<Vec<u8>> {
    let bytes = View::packed(Scalar::Uint(8), 1);
    Ok(inputs::read(&format!("@{}", path.display()), &bytes, place)?.contents)
}

/// `--buffer` for a texel buffer whose format is not plain.
pub fn texel_buffer(text: &str, wanted: &Wanted, place: &str) -> Result<Data> {
    let wrong = |problem| FrontendError::input(place, problem);
    let layout = layout(wanted.format()).map_err(wrong)?;
    let contents = match text.strip_prefix('@').map(Path::new) {
        Some(path) if DataFormat::of(path) == Ok(DataFormat::Raw) => raw(path, place)?,
        _ => {
            let mut data = inputs::read(text, &seen_view(layout), place)?;
            check_memory(place, data.size)?;
            data.contents.resize(data.size as usize, 0);
            if text.starts_with("iota:") {
                data.contents =
                    listed(Contents::Iota, layout, data.size / seen_view(layout).size(1), place)?
                        .bytes;
            }
            encoded(layout, &data.contents).map_err(wrong)?
        }
    };
    let size = contents.len() as u64;
    let image = Image::new(wanted.format(), ImageKind::Buffer, [size as u32 / layout.bytes, 1, 1]);
    Ok(Data { size, contents, covered: size, image: Some(image) })
}

fn seen_view(layout: &TexelLayout) -> View {
    View::packed(layout.scalar(), layout.channel_count() as u32)
}

/// The values of a list or a text file, or those that a generator gives to `texels` texels.
pub fn listed(
    contents: Contents<'_>,
    layout: &TexelLayout,
    texels: u64,
    place: &str,
) -> Result<Seen> {
    let (scalar, count, view) = (layout.scalar(), layout.channel_count(), seen_view(layout));
    let generated = |value: &dyn Fn(u64, usize, u32) -> u64| {
        check_memory(place, view.size(texels))?;
        let mut bytes = Vec::new();
        for index in 0..texels * count as u64 {
            let channel = index as usize % count;
            let bits = layout.channels[channel].map_or(8, |field| field.bits.max(1));
            numbers::push(&mut bytes, value(index, channel, bits), scalar);
        }
        Ok::<_, FrontendError>(bytes)
    };
    // A channel of few bits takes the low bits of a count, as a code.
    let coded = |code: u64, channel, bits: u32| {
        let (most, signed) = (u64::MAX >> (64 - bits), (code << (64 - bits)) as i64 >> (64 - bits));
        match layout.numeric {
            Numeric::Unorm | Numeric::Srgb => {
                of_code(layout, channel, (code & most) as f32 / most as f32)
            }
            Numeric::Snorm => {
                of_code(layout, channel, (signed as f32 / (most >> 1) as f32).max(-1.0))
            }
            Numeric::Uint => code & most,
            Numeric::Sint => signed as u64,
            Numeric::Uscaled => numbers::narrow((code & most) as f64, scalar),
            Numeric::Sscaled => numbers::narrow(signed as f64, scalar),
            Numeric::Ufloat | Numeric::Sfloat => numbers::narrow(code as f64, scalar),
        }
    };
    let bytes = match contents {
        Contents::Zeros => generated(&|_, _, _| 0)?,
        Contents::Iota => generated(&coded)?,
        Contents::Random(seed) => generated(&|index, channel, bits| match layout.numeric {
            Numeric::Ufloat | Numeric::Sfloat => inputs::random(seed, index, scalar),
            _ => coded(inputs::random(seed, index, Scalar::Uint(64)), channel, bits),
        })?,
        Contents::Fill(text) => {
            let values = text.split(',').map(|value| numbers::parse(value.trim(), scalar));
            let values = values
                .collect::<Checked<Vec<_>>>()
                .map_err(|it| FrontendError::input(place, it))?;
            if values.len() != 1 && values.len() != count {
                let problem =
                    format!("fill takes one value, or one for each of the {count} channels");
                return Err(FrontendError::input(place, problem));
            }
            generated(&|_, channel, _| values[channel % values.len()])?
        }
        Contents::List(text) => inputs::read(text, &view, place)?.contents,
        Contents::File(path) => {
            inputs::read(&format!("@{}", path.display()), &view, place)?.contents
        }
    };
    Ok(Seen { bytes, step: 0.0 })
}

/// The texels of a format that is not compressed. A value outside its range is refused.
pub fn encoded(layout: &TexelLayout, seen: &[u8]) -> Checked<Vec<u8>> {
    let (scalar, count) = (layout.scalar(), layout.channel_count());
    let (width, size) = (scalar.bytes() as usize, layout.bytes as usize);
    let mut bytes = vec![0; seen.len() / width / count * size];
    for (index, (given, texel)) in
        seen.chunks(width * count).zip(bytes.chunks_mut(size)).enumerate()
    {
        let channels =
            std::array::from_fn(|channel| scalar.read(given, channel * width).unwrap_or(0));
        for (channel, &bits) in channels.iter().enumerate().take(count) {
            let value = scalar.number(bits);
            let (fits, range) = match layout.numeric {
                Numeric::Unorm | Numeric::Srgb => {
                    ((0.0..=1.0).contains(&value.to_f64()), ", which runs from 0 to 1")
                }
                Numeric::Snorm => {
                    ((-1.0..=1.0).contains(&value.to_f64()), ", which runs from -1 to 1")
                }
                _ => (misfits(layout, channel, wavedbg_texels::Plain(bits as u32)).0 == 0, ""),
            };
            if !fits {
                return Err(format!(
                    "texel {index} has the value {value}, which does not fit its channel{range}"
                ));
            }
        }
        write_texel(layout, channels, texel);
    }
    Ok(bytes)
}

/// Makes each further mip from the one before: a float as the mean of its two texels along each
/// axis, and an integer as the first of them.
fn add_mips(image: Image, layout: &TexelLayout, bytes: &mut Vec<u8>) {
    bytes.resize(image.bytes() as usize, 0);
    for mip in 1..image.mips {
        let [above, own] = [mip - 1, mip].map(|mip| Part { mip: Some(mip), layer: None }.of(image));
        let (Ok(above), Ok(own)) = (above, own) else { return };
        let (sides, corners) = (above.mip_size(0), 1 << image.kind.axes());
        for texel in positions(own) {
            let source = |corner: u32| {
                let at = [0, 1, 2]
                    .map(|axis| (2 * texel.at[axis] + (corner >> axis & 1)).min(sides[axis] - 1));
                let offset = above.texel_offset(TexelPosition { at, ..texel }).unwrap_or(0);
                read_texel(layout, &bytes[offset as usize..], [0; 2])
            };
            let mut channels = source(0);
            if let scalar @ Scalar::Float(_) = layout.scalar() {
                let add = |sums: [f64; 4], it: [u64; 4]| {
                    [0, 1, 2, 3].map(|at| sums[at] + scalar.number(it[at]).to_f64())
                };
                let sums = (0..corners).map(source).fold([0.0; 4], add);
                channels = sums.map(|sum| numbers::narrow(sum / f64::from(corners), scalar));
            }
            write_texel(
                layout,
                channels,
                &mut bytes[own.texel_offset(texel).unwrap_or(0) as usize..],
            );
        }
    }
}

//! PNG and EXR files, as arrays of rows, columns and channels.

use std::io::Cursor;

use image::{DynamicImage, ExtendedColorType, ImageFormat, ImageReader};
use trace_format::{ImageView, MAX_BUFFER_BYTES, MAX_IMAGE_SIDE, Numeric, Scalar};

use super::texels;

/// The kinds of file that hold a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Picture {
    Png,
    Exr,
}

/// A picture with red, green, blue and alpha.
pub struct Decoded {
    pub scalar: Scalar,
    pub size: [u32; 2],
    pub bytes: Vec<u8>,
}

impl Picture {
    pub fn of(path: &std::path::Path) -> Option<Self> {
        match &*wavedbg_files::ending(path) {
            "png" => Some(Self::Png),
            "exr" => Some(Self::Exr),
            _ => None,
        }
    }

    fn format(self) -> ImageFormat {
        if self == Self::Png { ImageFormat::Png } else { ImageFormat::OpenExr }
    }

    fn damaged(self, error: image::ImageError) -> String {
        format!(
            "it is no readable {} file ({error})",
            if self == Self::Png { "PNG" } else { "EXR" }
        )
    }

    /// The width and the height, from the header alone.
    pub fn size(self, file: &[u8]) -> Result<[u32; 2], String> {
        let mut reader = ImageReader::with_format(Cursor::new(file), self.format());
        reader.no_limits();
        let (width, height) = reader.into_dimensions().map_err(|error| self.damaged(error))?;
        // Layers lie below each other, so only the width is a side.
        if width > MAX_IMAGE_SIDE || u64::from(width) * u64::from(height) > MAX_BUFFER_BYTES / 16 {
            return Err(format!(
                "it has {width}x{height} pixels, and the limits are {MAX_IMAGE_SIDE} in a row and {} in all",
                MAX_BUFFER_BYTES / 16
            ));
        }
        Ok([width, height])
    }

    pub fn decode(self, file: &[u8]) -> Result<Decoded, String> {
        let (size, mut limits) = (self.size(file)?, image::Limits::default());
        let mut reader = ImageReader::with_format(Cursor::new(file), self.format());
        limits.max_alloc = Some(MAX_BUFFER_BYTES);
        reader.limits(limits);
        let picture: DynamicImage = reader.decode().map_err(|error| self.damaged(error))?;
        let (scalar, bytes) =
            match picture.color().bytes_per_pixel() / picture.color().channel_count() {
                1 => (Scalar::Uint(8), picture.into_rgba8().into_raw()),
                2 => (
                    Scalar::Uint(16),
                    picture.into_rgba16().iter().flat_map(|it| it.to_le_bytes()).collect(),
                ),
                _ => (
                    Scalar::Float(32),
                    picture.into_rgba32f().iter().flat_map(|it| it.to_le_bytes()).collect(),
                ),
            };
        Ok(Decoded { scalar, size, bytes })
    }
}

/// The first mip of a view as a file, with its layers below each other, and whether a value had to change.
pub fn encode(picture: Picture, view: ImageView, bytes: &[u8]) -> Result<(Vec<u8>, bool), String> {
    let mut view = view;
    let mut layout = super::layout(view.image.format)?;
    let is_coded = picture == Picture::Png && layout.numeric == Numeric::Srgb;
    if is_coded {
        // A PNG holds sRGB values as they are.
        let name = layout.name.replace("SRGB", "UNORM");
        view.image.format =
            trace_format::TexelFormat::from_vulkan_name(&name).unwrap_or(view.image.format);
        layout = super::layout(view.image.format)?;
    }
    let (scalar, count) = (layout.scalar(), layout.channel_count());
    let order: &[usize] = match (count, picture) {
        (1, Picture::Png) => &[0],
        (1, Picture::Exr) => &[0, 0, 0],
        (4, _) => &[0, 1, 2, 3],
        _ => &[0, 1, 2],
    };
    let values = || {
        texels(view, bytes)
            .flat_map(|(_, texel)| order.iter().map(move |&at| scalar.number(texel[at]).to_f64()))
    };
    let is_float = matches!(scalar, Scalar::Float(_));
    let is_deep = match layout.numeric {
        Numeric::Unorm => layout.channels.iter().flatten().any(|field| field.bits > 8),
        _ => !is_float && values().any(|value| value > 255.0),
    };
    let (mut data, mut is_changed) = (Vec::new(), false);
    let most = if is_deep { 65535.0 } else { 255.0 };
    for value in values() {
        if picture == Picture::Exr {
            is_changed |= f64::from(value as f32) != value && !value.is_nan();
            data.extend((value as f32).to_ne_bytes());
            continue;
        }
        let code = (if is_float { value * most } else { value }).round();
        is_changed |= !(0.0..=most).contains(&code);
        match is_deep {
            true => data.extend((code as u16).to_ne_bytes()),
            false => data.push(code as u8),
        }
    }
    let colour = match (picture, is_deep, order.len()) {
        (Picture::Exr, _, 3) => ExtendedColorType::Rgb32F,
        (Picture::Exr, ..) => ExtendedColorType::Rgba32F,
        (_, false, 1) => ExtendedColorType::L8,
        (_, false, 3) => ExtendedColorType::Rgb8,
        (_, false, _) => ExtendedColorType::Rgba8,
        (_, true, 1) => ExtendedColorType::L16,
        (_, true, 3) => ExtendedColorType::Rgb16,
        (_, true, _) => ExtendedColorType::Rgba16,
    };
    let ([width, height, depth], mut file) = (view.mip_size(0), Cursor::new(Vec::new()));
    let (width, height) = (width * view.image.samples, height * depth * view.layers);
    image::write_buffer_with_format(&mut file, &data, width, height, colour, picture.format())
        .map_err(|error| error.to_string())?;
    Ok((file.into_inner(), is_changed))
}

//! `--save`: the final values of a buffer or an image, in the format that the file's ending names.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use trace_format::{BufferId, ImageView, Scalar};
use wavedbg_files::{Kind, WriteError};

use crate::error::{FrontendError, Result};
use crate::images::{self, Part, Picture};
use crate::inputs::{DataFormat, npy};
use crate::judge::UNDEFINED;
use crate::{Assignment, Snapshot, Value, View, numbers};

/// A buffer that is to be written to a file.
#[derive(Clone, Debug)]
pub struct Save {
    pub path: PathBuf,
    pub buffer: BufferId,
    view: View,
    /// The mips and layers, if it is an image.
    part: Option<ImageView>,
    picture: Option<Picture>,
    format: DataFormat,
}

impl Save {
    /// Refuses, before the run, what could not be written after it. `sources` are the shader's files.
    pub(crate) fn new<'a>(
        (buffer, view): (BufferId, View),
        given: &Assignment,
        mut earlier: impl Iterator<Item = &'a Self>,
        sources: &[PathBuf],
    ) -> Result<Self> {
        let wrong = |problem| FrontendError::input(format!("--save {}", given.name), problem);
        let path = PathBuf::from(&given.value);
        let part = Part::split(&given.name).1.view(&view, &format!("--save {}", given.name))?;
        let picture = part.and(Picture::of(&path));
        let format = picture
            .map_or_else(|| DataFormat::of(&path), |_| Ok(DataFormat::Raw))
            .map_err(wrong)?;
        let whole = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let is_device = path.metadata().is_ok_and(|facts| !facts.is_file());
        if sources.iter().any(|source| whole(source) == whole(&path)) {
            return Err(wrong(format!("{} is a shader's source; give another name", given.value)));
        } else if !is_device && earlier.any(|other| whole(&other.path) == whole(&path)) {
            return Err(wrong(format!("another buffer is saved to {} too", given.value)));
        } else if format == DataFormat::Npy && common_type(&view).is_none() {
            let name = view.element_name();
            return Err(wrong(format!(
                "no one type of NumPy holds all of {name}; save it as .csv"
            )));
        }
        wavedbg_files::check(&path, kind(format, picture))
            .map_err(|error| wrong(error.to_string()))?;
        Ok(Self { path, buffer, view, part, picture, format })
    }

    /// Writes the file. Gives a warning if its format cannot say that a value is undefined.
    pub fn write(&self, snapshot: &Snapshot) -> std::result::Result<Option<String>, WriteError> {
        let bytes = snapshot.bytes();
        let write =
            |bytes: &[u8]| wavedbg_files::write(&self.path, kind(self.format, self.picture), bytes);
        match (self.format, self.part.zip(self.picture)) {
            (_, Some((part, picture))) => {
                let (file, is_changed) =
                    images::encode(picture, part, bytes).map_err(|problem| WriteError::System {
                        path: self.path.clone(),
                        cause: std::io::Error::other(problem),
                    })?;
                write(&file)?;
                if is_changed {
                    let (name, path) = (&snapshot.name, self.path.display());
                    return Ok(Some(format!(
                        "`{name}` has values that {path} cannot hold; a .npy file keeps them all"
                    )));
                }
            }
            (DataFormat::Text { separator }, _) => {
                return write(self.text(snapshot, separator).as_bytes()).map(|()| None);
            }
            (DataFormat::Npy, _) => write(&self.array(bytes))?,
            (DataFormat::Raw, _) => write(&bytes[self.range().unwrap_or(0..bytes.len())])?,
        }
        Ok((!snapshot.output.undefined.is_empty()).then(|| {
            let (name, path) = (&snapshot.name, self.path.display());
            format!("`{name}` has undefined values, whose bits in {path} mean nothing")
        }))
    }

    /// The bytes of the first mip of an image's part.
    fn range(&self) -> Option<std::ops::Range<usize>> {
        let part = self.part?;
        let start =
            |layer| part.image.layer_offset(part.first_mip, part.first_layer + layer) as usize;
        Some(start(0)..start(part.layers))
    }

    /// What is saved: all of a buffer, or the first mip of an image's part.
    fn values<'v>(&'v self, bytes: &'v [u8]) -> impl Iterator<Item = Value> {
        let range = self.range().unwrap_or(0..bytes.len());
        self.view.values(bytes).filter(move |value| range.contains(&(value.offset as usize)))
    }

    /// An element or a texel a line. Each number reads back to the same value.
    fn text(&self, snapshot: &Snapshot, separator: char) -> String {
        let layout = self.part.and_then(|part| part.image.format.layout());
        let columns = layout.map_or(self.view.columns(), |layout| layout.channel_count());
        let mut text = String::new();
        for (count, Value { bytes, scalar, bits, .. }) in
            (1usize..).zip(self.values(snapshot.bytes()))
        {
            let end = if count.is_multiple_of(columns) { '\n' } else { separator };
            match Some(bits).filter(|_| !snapshot.output.is_undefined(bytes)) {
                Some(bits) => write!(text, "{}{end}", scalar.number(bits)),
                None => write!(text, "{UNDEFINED}{end}"),
            }
            .expect("a string takes any text");
        }
        text
    }

    /// An element a row, or an image by layers, rows, columns and channels.
    fn array(&self, bytes: &[u8]) -> Vec<u8> {
        let mut common = common_type(&self.view).expect("this was checked before the run");
        let (count, columns) =
            (self.view.scalar_count(bytes.len() as u64), self.view.columns() as u64);
        let is_table = columns > 1 && count.is_multiple_of(columns);
        let mut axes = if is_table { vec![count / columns, columns] } else { vec![count] };
        if let Some((part, layout)) = self.part.and_then(|it| Some((it, it.image.format.layout()?)))
        {
            let sides = part.mip_size(0).into_iter().take(part.kind.axes()).rev();
            let layers =
                (part.kind.has_layers() && part.layers == part.image.layers).then_some(part.layers);
            let inner = [part.image.samples, layout.channel_count() as u32]
                .into_iter()
                .filter(|it| *it > 1);
            axes = layers.into_iter().chain(sides).chain(inner).map(u64::from).collect();
            common = layout.scalar();
        }
        let mut file = npy::header(common, &axes);
        for Value { scalar, bits, .. } in self.values(bytes) {
            let bits = if scalar == common {
                bits
            } else {
                numbers::convert(scalar.number(bits), common).unwrap_or(0)
            };
            numbers::push(&mut file, bits, common);
        }
        file
    }
}

fn kind(format: DataFormat, picture: Option<Picture>) -> Kind {
    match format {
        _ if picture == Some(Picture::Png) => Kind::Png,
        _ if picture == Some(Picture::Exr) => Kind::Exr,
        DataFormat::Text { .. } => Kind::Numbers,
        DataFormat::Npy => Kind::Npy,
        DataFormat::Raw => Kind::Bytes,
    }
}

/// The type of all the scalars, or a double if they are mixed and it holds each exactly.
fn common_type(view: &View) -> Option<Scalar> {
    let first = view.member_types().next()?;
    match view.member_types().all(|scalar| scalar == first) {
        // NumPy has no minifloats, and a float holds each exactly.
        true if matches!(first, Scalar::Minifloat(_)) => Some(Scalar::Float(32)),
        true => Some(if first == Scalar::Bool { Scalar::Uint(32) } else { first }),
        false => view
            .member_types()
            .all(|scalar| {
                !matches!(scalar, Scalar::Int(64) | Scalar::Uint(64) | Scalar::Address(_))
            })
            .then_some(Scalar::Float(64)),
    }
}

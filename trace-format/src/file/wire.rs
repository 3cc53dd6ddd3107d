//! How records are encoded: as CBOR, with a number for each field and each choice.
//!
//! A reader skips the fields that it does not know, and an open choice has a value for the codes that
//! it does not know. So a later release can add either without a new version.

use std::ops::Range;
use std::sync::Arc;

use minicbor::data::Type;
use minicbor::{Decoder, Encoder};

use super::TraceError;
use super::blobs::{BlobCache, BlobRef, BlobStore, Need};
use super::chunk::{COST_OF_STRUCTURE, Reader};
use crate::Table;

/// A value that a record can hold.
pub trait Wire: Sized {
    fn put(&self, out: &mut Out<'_>);
    fn get(input: &mut In<'_, '_>) -> Decoded<Self>;

    /// None where the value is lost, and a trace can do without it.
    fn get_if_whole(input: &mut In<'_, '_>) -> Decoded<Option<Self>> {
        Self::get(input).map(Some)
    }
}

pub enum Fault {
    /// A choice has a code of a later release.
    Unknown(&'static str),
    Trace(TraceError),
}

pub type Decoded<T> = Result<T, Fault>;

impl Fault {
    pub fn malformed(what: impl std::fmt::Display) -> Self {
        Self::Trace(TraceError::Invalid(format!("a record is malformed ({what})")))
    }
}

impl From<minicbor::decode::Error> for Fault {
    fn from(error: minicbor::decode::Error) -> Self {
        Self::malformed(error)
    }
}

impl From<TraceError> for Fault {
    fn from(error: TraceError) -> Self {
        Self::Trace(error)
    }
}

pub struct Out<'a> {
    cbor: Encoder<Vec<u8>>,
    blobs: &'a mut BlobStore,
}

pub fn encode(value: &impl Wire, blobs: &mut BlobStore) -> Vec<u8> {
    let mut out = Out { cbor: Encoder::new(Vec::new()), blobs };
    value.put(&mut out);
    out.cbor.into_writer()
}

impl Out<'_> {
    fn item(&mut self, value: impl minicbor::Encode<()>) {
        self.cbor.encode(value).expect("a vector takes any bytes");
    }

    pub fn array(&mut self, len: usize) {
        self.cbor.array(len as u64).expect("a vector takes any bytes");
    }

    pub fn map(&mut self, len: usize) {
        self.cbor.map(len as u64).expect("a vector takes any bytes");
    }

    /// A blob without which the dispatch cannot be shown.
    pub fn program_blob(&mut self, bytes: Vec<u8>) {
        self.blobs.name(&Arc::new(bytes), Need::Program).put(self);
    }
}

pub struct In<'a, 'f> {
    pub cbor: Decoder<'a>,
    context: &'a mut Context<'f>,
}

/// What the records of one dispatch are read with.
pub struct Context<'f> {
    pub reader: Reader<'f>,
    pub blobs: &'f BlobCache,
    /// The number of buffers whose contents are lost.
    pub lost: usize,
}

impl Context<'_> {
    pub fn decode<T: Wire>(&mut self, bytes: &[u8]) -> Result<T, TraceError> {
        T::get(&mut In { cbor: Decoder::new(bytes), context: self }).map_err(|fault| match fault {
            Fault::Unknown(what) => TraceError::Unknown(what),
            Fault::Trace(error) => error,
        })
    }

    /// The record in a chunk; none if that is lost.
    pub fn record<T: Wire>(&mut self, tag: [u8; 4], number: u32) -> Result<Option<T>, TraceError> {
        let bytes = self.reader.read(tag, [number, 0, 0], COST_OF_STRUCTURE)?;
        bytes.map(|bytes| self.decode(&bytes)).transpose()
    }

    /// A blob without which the dispatch cannot be shown. Each of its bytes costs `weight` more.
    pub fn program_blob(&mut self, blob: BlobRef, weight: u64) -> Result<Arc<Vec<u8>>, TraceError> {
        self.reader.charge(blob.len.saturating_mul(weight))?;
        self.blobs.load(&mut self.reader, blob)?.ok_or_else(|| self.reader.missing("its program"))
    }
}

impl In<'_, '_> {
    pub fn array(&mut self) -> Decoded<u64> {
        self.cbor.array()?.ok_or_else(|| Fault::malformed("an array has no length"))
    }

    pub fn map(&mut self) -> Decoded<u64> {
        self.cbor.map()?.ok_or_else(|| Fault::malformed("a map has no length"))
    }

    /// The next of the `left` items of an array.
    pub fn next<T: Wire>(&mut self, left: &mut u64) -> Decoded<T> {
        *left = left.checked_sub(1).ok_or_else(|| Fault::malformed("an array is too short"))?;
        T::get(self)
    }

    pub fn skip(&mut self, items: u64) -> Decoded<()> {
        Ok((0..items).try_for_each(|_| self.cbor.skip())?)
    }

    /// The code of a choice, and the number of items after it.
    pub fn choice(&mut self) -> Decoded<(u32, u64)> {
        let mut left = if self.cbor.datatype()? == Type::Array { self.array()? } else { 1 };
        Ok((self.next(&mut left)?, left))
    }

    /// The bytes of a blob, which the caller copies.
    pub fn program_blob(&mut self) -> Decoded<Arc<Vec<u8>>> {
        let blob = BlobRef::get(self)?;
        Ok(self.context.program_blob(blob, 1)?)
    }
}

/// Structs, each as a map from the numbers of its fields. A field with a default may be missing.
macro_rules! records {
    ($($name:ident { $($tag:literal: $field:ident $(= $default:expr)?),* $(,)? })*) => {$(
        impl Wire for $name {
            fn put(&self, out: &mut Out<'_>) {
                let Self { $($field),* } = self;
                out.map([$($tag),*].len());
                $(u32::put(&$tag, out); $field.put(out);)*
            }

            fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
                $(let mut $field = None;)*
                for _ in 0..input.map()? {
                    match u32::get(input)? {
                        $($tag => $field = Some(Wire::get(input)?),)*
                        _ => input.skip(1)?,
                    }
                }
                let missing = |field| Fault::malformed(format!("{} has no {field}", stringify!($name)));
                Ok(Self { $($field: $field$(.or_else(|| Some($default)))?.ok_or_else(|| missing(stringify!($field)))?),* })
            }
        }
    )*};
}
pub(super) use records;

/// Enums, each as its code, or as an array of its code and its values. An open one names, after
/// `else`, what stands for a code that is not known.
macro_rules! choices {
    ($($name:ident $(else $other:ident)? {
        $($code:literal: $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)?
    })*) => {$(
        impl Wire for $name {
            fn put(&self, out: &mut Out<'_>) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        $(out.array(1 + [$(stringify!($item)),*].len());)?
                        $(out.array(1 + [$(stringify!($field)),*].len());)?
                        u32::put(&$code, out);
                        $($($item.put(out);)*)?
                        $($($field.put(out);)*)?
                    }
                )*}
            }

            fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
                let known = |input: &mut In<'_, '_>| {
                    let (code, left) = &mut input.choice()?;
                    let value = match code {
                        $($code => Self::$variant
                            $(($({ let $item = input.next(left)?; $item }),*))?
                            $({ $($field: input.next(left)?),* })?,)*
                        _ => return Err(Fault::Unknown(stringify!($name))),
                    };
                    input.skip(*left).map(|()| value)
                };
                let _start = input.cbor.position();
                let value = known(input);
                $(if let Err(Fault::Unknown(_)) = value {
                    input.cbor.set_position(_start);
                    return input.skip(1).map(|()| Self::$other);
                })?
                value
            }
        }
    )*};
}
pub(super) use choices;

macro_rules! items {
    ($($ty:ty),*) => {$(
        impl Wire for $ty {
            fn put(&self, out: &mut Out<'_>) {
                out.item(self);
            }

            fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
                Ok(input.cbor.decode()?)
            }
        }
    )*};
}
items!(bool, u8, u16, u32, u64, String);

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Out<'_>) {
        match self {
            Some(value) => value.put(out),
            None => out.item(None::<u8>),
        }
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        match input.cbor.datatype()? {
            Type::Null => input.skip(1).map(|()| None),
            _ => T::get_if_whole(input),
        }
    }
}

fn put_all<T: Wire>(items: &[T], out: &mut Out<'_>) {
    out.array(items.len());
    items.iter().for_each(|item| item.put(out));
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Out<'_>) {
        put_all(self, out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        (0..input.array()?).map(|_| T::get(input)).collect()
    }
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    fn put(&self, out: &mut Out<'_>) {
        put_all(self, out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Vec::get(input)?.try_into().map_err(|_| Fault::malformed("an array has the wrong length"))
    }
}

impl<I: crate::TableId, T: Wire> Wire for Table<I, T> {
    fn put(&self, out: &mut Out<'_>) {
        put_all(self.values(), out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Ok(Vec::get(input)?.into_iter().collect())
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Out<'_>) {
        out.array(2);
        self.0.put(out);
        self.1.put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        let left = &mut input.array()?;
        let pair = (input.next(left)?, input.next(left)?);
        input.skip(*left).map(|()| pair)
    }
}

impl Wire for Range<u32> {
    fn put(&self, out: &mut Out<'_>) {
        (self.start, self.end).put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Wire::get(input).map(|(start, end)| start..end)
    }
}

impl Wire for BlobRef {
    fn put(&self, out: &mut Out<'_>) {
        (self.len, self.key).put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Wire::get(input).map(|(len, key)| Self { len, key })
    }
}

/// The contents of a buffer.
impl Wire for Arc<Vec<u8>> {
    fn put(&self, out: &mut Out<'_>) {
        out.blobs.name(self, Need::Data).put(out);
    }

    fn get(input: &mut In<'_, '_>) -> Decoded<Self> {
        Self::get_if_whole(input).map(Option::unwrap_or_default)
    }

    fn get_if_whole(input: &mut In<'_, '_>) -> Decoded<Option<Self>> {
        let blob = BlobRef::get(input)?;
        let Context { reader, blobs, lost } = input.context;
        let bytes = blobs.load(reader, blob)?;
        *lost += usize::from(bytes.is_none());
        Ok(bytes)
    }
}

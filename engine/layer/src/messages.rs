//! What the layer and the capturing process say to each other. Both come from one build, so the
//! encoding has no version. A number that has a name in Vulkan is that enum or those flags.

use std::io::{self, Read, Write};

/// A value that can be sent.
pub trait Message: Sized {
    fn put(&self, out: &mut dyn Write) -> io::Result<()>;
    fn get(input: &mut dyn Read) -> io::Result<Self>;
}

macro_rules! messages {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$note])* pub $field: $ty,)* }

        impl Message for $name {
            fn put(&self, out: &mut dyn Write) -> io::Result<()> {
                $(self.$field.put(out)?;)*
                Ok(())
            }

            fn get(input: &mut dyn Read) -> io::Result<Self> {
                Ok(Self { $($field: Message::get(input)?,)* })
            }
        }
    )*};
}

/// The first word of each message of the layer after [`Hello`].
pub mod kind {
    /// A [`super::Program`], which is answered with an optional [`super::Needs`].
    pub const PROGRAM: u32 = 0;
    /// A list of [`super::Dispatch`]es. If any has regions, an [`super::Answer`] to each comes back.
    pub const SUBMITTED: u32 = 1;
    /// A dispatch's id, its workgroups, and the [`super::Bytes`] of each region before it.
    pub const INPUTS: u32 = 2;
    /// A dispatch's id, and the [`super::Bytes`] of each writable region after it.
    pub const OUTPUTS: u32 = 3;
    /// A dispatch's id, and why no more will come of it.
    pub const LOST: u32 = 4;
}

messages! {
    /// The first message for each device.
    struct Hello {
        device: String,
        driver: String,
        wave_size: u32,
        /// Those that the program turned on, of the ones that change what a shader does.
        features: Vec<String>,
        limits: Vec<(String, u64)>,
    }

    /// The answer to it.
    struct Terms {
        /// Each format that can be captured, with the bytes of a block and the texels along its side.
        formats: Vec<(i32, (u32, u32))>,
        /// The most memory that copies may take at a time.
        budget: u64,
    }

    /// A compute pipeline or a shader object. They count from 0, in the order in which they are sent.
    struct Program {
        module: Bytes,
        entry: String,
        specialization: Vec<(u32, u64)>,
        /// The debug name, or empty.
        name: String,
        /// The size that it requires.
        wave_size: Option<u32>,
    }

    /// What is to be copied for a program.
    struct Needs {
        bindings: Vec<Need>,
        /// Whether it goes through device addresses, and if so whether it writes there.
        writes_addresses: Option<bool>,
        /// Whether one dispatch of it is enough.
        only_first: bool,
    }

    struct Need {
        set: u32,
        binding: u32,
        /// The most elements that the shader can reach.
        count: u32,
        writable: bool,
    }

    /// One run of a dispatch.
    struct Dispatch {
        id: u64,
        /// None if the layer has not seen its shader.
        program: Option<u32>,
        /// None for an indirect dispatch, whose inputs have them.
        groups: Option<[u32; 3]>,
        /// None if its data was not wanted, or could not be had.
        data: Option<Data>,
        /// Why its data could not be had.
        obstacle: Option<String>,
    }

    struct Data {
        push_constants: Bytes,
        regions: Vec<Region>,
        descriptors: Vec<Descriptor>,
    }

    /// Bytes of a buffer, or mips and layers of an image, tightly packed.
    struct Region {
        /// The debug name, or empty.
        name: String,
        /// Its buffer or image, and where in that it begins.
        place: (u64, u64),
        len: u64,
        writable: bool,
        address: Option<u64>,
        shape: Option<Shape>,
    }

    struct Shape {
        axes: u32,
        size: [u32; 3],
        mips: u32,
        layers: u32,
    }

    struct Descriptor {
        set: u32,
        binding: u32,
        element: u32,
        view: Option<View>,
        sampler: Option<Sampler>,
    }

    struct View {
        region: u32,
        /// The first byte and the number of bytes, unless it is of an image.
        bytes: (u64, u64),
        /// Zero for a buffer that is no texel buffer.
        format: i32,
        image: Option<ImageView>,
    }

    struct ImageView {
        kind: i32,
        /// The first, and their number.
        mips: (u32, u32),
        layers: (u32, u32),
        swizzle: [i32; 4],
    }

    struct Sampler {
        /// For magnifying, for minifying, and between mips.
        filters: [i32; 3],
        address: [i32; 3],
        /// The bias, the lowest and the highest.
        levels: [f32; 3],
        anisotropy: Option<f32>,
        compare: Option<i32>,
        border: i32,
        custom_border: Option<[u32; 4]>,
        reduction: i32,
        unnormalized: bool,
        seamless_cube: bool,
    }

    struct Answer {
        /// Whether the data of this dispatch is wanted.
        wanted: bool,
        /// Whether that of a later dispatch of its program may be.
        wants_more: bool,
    }
}

/// Bytes, which are sent in one piece.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Message for Bytes {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.0.len() as u64).put(out)?;
        out.write_all(&self.0)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let (len, mut bytes) = (u64::get(input)?, Vec::new());
        bytes.try_reserve_exact(len as usize)?;
        let is_whole = input.take(len).read_to_end(&mut bytes)? as u64 == len;
        if is_whole { Ok(Self(bytes)) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Message for $ty {
            fn put(&self, out: &mut dyn Write) -> io::Result<()> {
                out.write_all(&self.to_le_bytes())
            }

            fn get(input: &mut dyn Read) -> io::Result<Self> {
                let mut bytes = [0; size_of::<Self>()];
                input.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
            }
        }
    )*};
}
numbers!(u32, i32, u64, f32);

impl Message for bool {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        u32::from(*self).put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok(u32::get(input)? != 0)
    }
}

impl Message for String {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        Bytes(self.clone().into_bytes()).put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Self::from_utf8(Bytes::get(input)?.0).map_err(io::Error::other)
    }
}

impl<T: Message> Message for Option<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.is_some().put(out)?;
        self.iter().try_for_each(|value| value.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }
}

impl<T: Message> Message for Vec<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u32).put(out)?;
        self.iter().try_for_each(|item| item.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        (0..u32::get(input)?).map(|_| T::get(input)).collect()
    }
}

impl<T: Message + Copy + Default, const N: usize> Message for [T; N] {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.iter().try_for_each(|item| item.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = T::get(input)?;
        }
        Ok(items)
    }
}

impl<A: Message, B: Message> Message for (A, B) {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.put(out).and_then(|()| self.1.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok((A::get(input)?, B::get(input)?))
    }
}

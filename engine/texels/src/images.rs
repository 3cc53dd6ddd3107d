//! Where a texel lies, in whichever image of a descriptor array a lane picks.

use trace_format::{ImageKind, ImageView, OUT_OF_BOUNDS, Swizzle, TexelLayout, TexelPosition};

use crate::codec::{self, decode};
use crate::word::{Arithmetic, Plain, Word};

/// The images of a binding, as seen by lanes that pick one with this kind, format and swizzle. Only
/// their shapes may differ from lane to lane.
#[derive(Clone, Copy)]
pub struct Descriptors<'a, W> {
    pub views: &'a [ImageView],
    /// The index into `views`.
    pub element: W,
    pub kind: ImageKind,
    pub layout: &'static TexelLayout,
    pub swizzle: [Swizzle; 4],
}

/// One texel of a view.
#[derive(Clone, Copy, Debug)]
pub struct Place<W> {
    pub mip: W,
    pub layer: W,
    pub at: [W; 3],
    pub sample: W,
    /// The bytes before it or its block; [`OUT_OF_BOUNDS`] if the view has no such texel.
    pub offset: W,
}

impl<W: Copy> Place<W> {
    pub fn map<V>(self, mut convert: impl FnMut(W) -> V) -> Place<V> {
        let Self { mip, layer, at, sample, offset } = self;
        let [mip, layer, sample, offset] = [mip, layer, sample, offset].map(&mut convert);
        Place { mip, layer, at: at.map(convert), sample, offset }
    }
}

impl Place<Plain> {
    pub fn position(self) -> TexelPosition {
        let Place { mip, layer, at, sample, .. } = self.map(|word| word.0);
        TexelPosition { mip, layer, at, sample }
    }
}

impl<'a> Descriptors<'a, Plain> {
    /// One image. None if its format is not known.
    pub fn one(view: &'a ImageView) -> Option<Self> {
        let (views, layout) = (std::slice::from_ref(view), view.image.format.layout()?);
        Some(Self { views, element: Plain(0), kind: view.kind, layout, swizzle: view.swizzle })
    }
}

impl<W: Word> Descriptors<'_, W> {
    /// A fact about the lane's view.
    pub fn fact(&self, of: impl Fn(&ImageView) -> u32) -> W {
        self.mip_fact(self.element.constant(0), |view, _| of(view))
    }

    /// A fact about one of its mips.
    fn mip_fact(&self, mip: W, of: impl Fn(&ImageView, u32) -> u32) -> W {
        let most = self.views.iter().map(|view| view.mips).max().unwrap_or(1).clamp(1, 32);
        let (mips, within) = match mip.known() {
            Some(mip) => (mip.min(most - 1)..mip.min(most - 1) + 1, self.element.constant(0)),
            None => (0..most, mip.umin(most - 1)),
        };
        let of = &of;
        let row = |view| mips.clone().map(move |mip| of(view, mip));
        let table: Vec<u32> = self.views.iter().flat_map(row).collect();
        if table.iter().all(|entry| *entry == table[0]) {
            return mip.constant(table.first().copied().unwrap_or(0));
        }
        self.element.mul(mips.len() as u32).add(within).look_up(&table)
    }

    /// The texels of a mip along x, y and z.
    pub fn size(&self, mip: W) -> [W; 3] {
        [0, 1, 2].map(|axis| self.mip_fact(mip, |view, mip| view.mip_size(mip)[axis]))
    }

    /// The texel at whole-number coordinates, which end in the layer if the image has any.
    pub fn locate(&self, coordinates: &[W], mip: W, sample: W) -> Place<W> {
        let (axes, zero) = (self.kind.axes(), mip.constant(0));
        let given = |at: usize, exists| coordinates.get(at).copied().filter(|_| exists);
        let at = [0, 1, 2].map(|axis| given(axis, axis < axes).unwrap_or(zero));
        let layer = given(axes, self.kind.has_layers()).unwrap_or(zero);
        let counts = [self.fact(|it| it.mips), self.fact(|it| it.layers)];
        let samples = self.fact(|view| view.image.samples);
        let indices = at.into_iter().chain([mip, layer, sample]);
        let limits = self.size(mip).into_iter().chain(counts).chain([samples]);
        let tests = indices.zip(limits).map(|(index, limit)| index.below(limit));
        let inside = tests.filter(|test| test.known() != Some(1)).reduce(|all, it| all.and(it));
        let place = self.place(mip, layer, at, sample);
        let offset = inside.map_or(place.offset, |it| it.select(place.offset, OUT_OF_BOUNDS));
        Place { offset, ..place }
    }

    /// A texel that the view is known to have.
    pub(crate) fn place(&self, mip: W, layer: W, at: [W; 3], sample: W) -> Place<W> {
        let pitch = |along: usize| {
            self.mip_fact(mip, |view, mip| view.image.pitches(view.first_mip + mip)[along] as u32)
        };
        let start = self.mip_fact(mip, |view, mip| {
            view.image.layer_offset(view.first_mip + mip, view.first_layer) as u32
        });
        let block = self.layout.block_side().ilog2();
        let steps = [(3, layer), (2, at[2]), (1, at[1].shr(block)), (0, at[0].shr(block))];
        let steps = steps.into_iter().filter(|(_, steps)| steps.known() != Some(0));
        let start = start.add(sample.mul(self.layout.bytes));
        let offset = steps.fold(start, |sum, (along, steps)| sum.add(steps.mul(pitch(along))));
        Place { mip, layer, at, sample, offset }
    }

    /// What a shader reads from the pieces at a place.
    pub fn read(&self, place: &Place<W>, words: &[W]) -> [[W; 2]; 4] {
        self.swizzled(self.decoded(place, words))
    }

    pub(crate) fn decoded(&self, place: &Place<W>, words: &[W]) -> [[W; 2]; 4] {
        let [x, y, _] = place.at;
        let index = self.layout.compression.map_or(x, |_| y.and(3).shl(2).or(x.and(3)));
        decode(self.layout, words, index)
    }

    pub(crate) fn swizzled(&self, texel: [[W; 2]; 4]) -> [[W; 2]; 4] {
        std::array::from_fn(|channel| match (self.source(channel), self.swizzle[channel]) {
            (Some(source), _) => texel[source],
            (None, Swizzle::One) => codec::one(self.layout).map(|it| self.element.constant(it)),
            (None, _) => [self.element.constant(0); 2],
        })
    }

    /// The channel of a texel that the shader gets as this one.
    pub fn source(&self, channel: usize) -> Option<usize> {
        Swizzle::IDENTITY.iter().position(|own| *own == self.swizzle[channel])
    }
}

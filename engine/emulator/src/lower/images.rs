//! Image instructions, as loads, stores and arithmetic over whole rows of lanes.
//!
//! Formats, shapes and samplers are part of the program's key, so all that depends on them is decided
//! here, once. Where the lanes pick among several formats or samplers, each is computed and then chosen.

use std::cell::RefCell;

use spirv::Op;
use trace_format::{
    ImageOp, ImageView, Language, OUT_OF_BOUNDS, Role, Sampler, Scalar, TexelLayout, Type,
};
use wavedbg_spirv::{Id, ImageCall, Instruction};
use wavedbg_texels::{Descriptors, Operands, Pieces, Place, encode, misfits};

use super::derivatives::Derivative;
use super::handles::Bound;
use super::memory::Accessed;
use super::rows::{Building, Row};
use super::value::{Cell, Pointer, Root, narrow};
use super::{Lowered, Lowering, MISMATCH, Refusal};
use crate::alu::Alu;
use crate::ir::{Def, Texel, TexelStore, TexelValue, Undefine, Use, Val};

/// The operands of an access, with the shadow of all but a texel that is written.
struct Given {
    op: ImageOp,
    vals: Vec<(Role, Vec<Val>)>,
    shadow: Val,
}

impl Given {
    fn rows<'r>(&self, this: &'r dyn Building) -> Operands<Row<'r>> {
        let rows = |vals: &[Val]| vals.iter().map(|&val| Row(this, val)).collect();
        Operands {
            op: self.op,
            given: self.vals.iter().map(|(role, it)| (*role, rows(it))).collect(),
        }
    }
}

impl Bound {
    fn descriptors<'r>(
        &'r self,
        this: &'r dyn Building,
        like: ImageView,
    ) -> Descriptors<'r, Row<'r>> {
        let (views, element) = (&self.views, Row(this, self.pointer.element));
        Descriptors { views, element, kind: like.kind, layout: layout(like), swizzle: like.swizzle }
    }
}

fn layout(view: ImageView) -> &'static TexelLayout {
    view.image.format.layout().expect("only known formats are bound")
}

impl Lowering<'_> {
    /// Whether the first operand of an instruction is an image, and no row of plain texels.
    pub(super) fn takes_image(&mut self, inst: &Instruction) -> bool {
        let root = self.pointer(inst.id(0)).map(|pointer| pointer.root);
        matches!(root, Ok(Root::Memory(memory)) if self.is_opaque(memory))
    }

    /// A read, a sample or a gather.
    pub(super) fn image_value(
        &mut self,
        inst: &Instruction,
        call: &ImageCall,
    ) -> Lowered<Vec<Cell>> {
        let bound = self.bound(inst.id(0))?;
        let mut given = self.given(&bound, call.op, &call.operands)?;
        self.check_use(Use::Address, bound.pointer.shadow);
        let ty = match &self.plan.maps.types[self.plan.layouts.of(inst.ty)] {
            Type::Struct { members, .. } => members.get(1).ok_or(MISMATCH)?.ty,
            _ => self.plan.layouts.of(inst.ty),
        };
        let (scalar, count @ 1..=4) = (self.scalar(ty)?, self.count(ty)?) else {
            return Err(MISMATCH);
        };
        let mut choices = Vec::new();
        if call.op == ImageOp::Read {
            self.check_use(Use::Address, given.shadow);
            for &(view, picked) in &bound.variants {
                let texel = self.read_image(&bound, view, picked, &given)?;
                choices.push((
                    picked,
                    texel.map(|it| self.between(it, layout(view).scalar(), scalar)),
                ));
            }
        } else {
            self.add_gradients(&bound, &mut given);
            for (sampler, has_sampler) in self.samplers(bound.pointer)? {
                for &(view, has_view) in &bound.variants {
                    let picked = self.b.alu(Alu::And, [has_sampler, has_view]);
                    let texel = self.sample(&bound, (view, &sampler), picked, &given)?;
                    choices.push((
                        picked,
                        texel.map(|it| self.between(it, layout(view).scalar(), scalar)),
                    ));
                }
            }
        }
        let texel = self.chosen(&choices).map(|cell| self.wholly_undefined(cell, given.shadow));
        self.note_access(&bound);
        // Every texel is resident, which the code 0 stands for.
        let code = call.sparse.then(Cell::default);
        Ok(code.into_iter().chain(texel.into_iter().take(count)).collect())
    }

    pub(super) fn write_image(&mut self, inst: &Instruction, call: &ImageCall) -> Lowered<()> {
        let bound = self.bound(inst.id(0))?;
        let given = self.given(&bound, call.op, &call.operands)?;
        let (cells, scalar) = (self.cells(inst.id(2))?, self.scalar_of(inst.id(2))?);
        let address = self.b.any_shadow([bound.pointer.shadow, given.shadow]);
        self.check_use(Use::Address, address);
        for &(view, picked) in &bound.variants {
            let layout = layout(view);
            if layout.compression.is_some() {
                return Err(Refusal::Invalid("its image has a compressed format"));
            }
            let channels = std::array::from_fn(|channel| {
                let cell = cells.get(channel).copied().unwrap_or_default();
                self.for_format(layout, channel, cell, scalar)
            });
            let place = self.addressed(&bound, view, picked, &given);
            let pieces = self.encoded(layout, channels);
            let texel = texel(&bound, place);
            self.note_store(&bound, texel, picked, place.offset);
            let stored = self.b.any_shadow(pieces.iter().map(|piece| piece.shadow));
            if stored != Val::ZERO {
                let inside = self.b.with(Alu::ULt, place.offset, OUT_OF_BOUNDS);
                let shadow = self.b.track(Alu::Select, [inside, stored, Val::ZERO]);
                let (memory, location) = (bound.memory, self.location);
                self.check(TexelValue { memory, is_stored: true, location, texel, shadow });
            }
            self.store_shared(bound.memory, at(&bound, place.offset), &scalars(layout), pieces)?;
        }
        self.note_access(&bound);
        Ok(())
    }

    /// `OpImageTexelPointer`.
    pub(super) fn image_pointer(
        &mut self,
        inst: &Instruction,
        call: &ImageCall,
    ) -> Lowered<Pointer> {
        let bound = self.bound(inst.id(0))?;
        let (given, mut offset) = (self.given(&bound, call.op, &call.operands)?, None);
        for &(view, picked) in &bound.variants {
            let own = view.image.format.plain().filter(|texel| texel.channels == 1);
            if own.is_none_or(|texel| texel.scalar.bits() != bound.ty.scalar.bits()) {
                continue;
            }
            let place = self.addressed(&bound, view, picked, &given);
            self.note_store(&bound, texel(&bound, place), picked, place.offset);
            offset =
                Some(offset.map_or(place.offset, |it| self.b.alu(Alu::UMin, [it, place.offset])));
        }
        let wrong = Refusal::Invalid("an atomic needs a format with one channel of its own type");
        let shadow = self.b.any_shadow([bound.pointer.shadow, given.shadow]);
        Ok(Pointer { shadow, ..at(&bound, offset.ok_or(wrong)?) })
    }

    /// What an atomic finds past the edge of an image.
    pub(super) fn past_edge(&mut self, pointer: Pointer, name: &str) -> Val {
        let origin = self.harmless_shadow(name);
        let condition = self.b.with(Alu::UGe, pointer.offset, OUT_OF_BOUNDS);
        self.b.emit([Def::Shadow], |[shadow]| Undefine { origin, condition, shadow })[0]
    }

    /// The size of a mip, the number of mips or of samples, or a level of detail.
    pub(super) fn query_image(&mut self, inst: &Instruction) -> Lowered<Vec<Cell>> {
        let bound = self.bound(inst.id(0))?;
        let (view, scalar) = (bound.variants[0].0, self.scalar(self.plan.layouts.of(inst.ty))?);
        if inst.op == Op::ImageQueryLod {
            return self.query_level(&bound, inst.id(1), scalar);
        }
        let mip = if inst.op == Op::ImageQuerySizeLod {
            self.index(inst.id(1))?
        } else {
            Cell::default()
        };
        let this = RefCell::new(&mut *self);
        let images = bound.descriptors(&this, view);
        let mips = images.fact(|view| view.mips).1;
        let vals = match inst.op {
            Op::ImageQueryLevels => vec![mips],
            Op::ImageQuerySamples => vec![images.fact(|view| view.image.samples).1],
            _ => {
                let faces = if view.kind.is_cube() { 6 } else { 1 };
                let layers = view.kind.is_array().then(|| images.fact(|view| view.layers / faces));
                let size = images.size(Row(&this, mip.low)).into_iter().take(view.kind.axes());
                size.chain(layers).map(|row| row.1).collect()
            }
        };
        let (is_past, shadow) = (
            self.b.alu(Alu::ULe, [mips, mip.low]),
            self.b.any_shadow([mip.shadow, bound.pointer.shadow]),
        );
        let cell = |val| {
            let val = self.b.alu(Alu::Select, [is_past, Val::ZERO, val]);
            let cell = Cell::new(self.convert(narrow(val), Scalar::Uint(32), scalar), shadow);
            self.undefined_where(
                cell,
                &[(is_past, "the size of a mip that the image lacks is asked for")],
            )
        };
        Ok(vals.into_iter().map(cell).collect())
    }

    fn query_level(&mut self, bound: &Bound, coordinate: Id, scalar: Scalar) -> Lowered<Vec<Cell>> {
        let op = ImageOp::Sample { projective: false };
        let (mut given, mut choices) =
            (self.given(bound, op, &[(Role::Coordinate, coordinate)])?, Vec::new());
        self.add_gradients(bound, &mut given);
        for (sampler, picked) in self.samplers(bound.pointer)? {
            let this = RefCell::new(&mut *self);
            let images = bound.descriptors(&this, bound.variants[0].0);
            let levels = images.query_level(&sampler, &given.rows(&this)).map(|row| row.1);
            let cell =
                |val| self.between(Cell::new(narrow(val), given.shadow), Scalar::Float(32), scalar);
            choices.push((picked, levels.map(cell)));
        }
        Ok(self.chosen(&choices).to_vec())
    }

    fn given(&mut self, bound: &Bound, op: ImageOp, operands: &[(Role, Id)]) -> Lowered<Given> {
        let mut given = Given { op, vals: Vec::new(), shadow: Val::ZERO };
        for &(role, id) in operands.iter().filter(|(role, _)| *role != Role::Value) {
            if matches!((op, role), (ImageOp::Gather { .. }, Role::Level | Role::Bias)) {
                return Err(Refusal::Needs("a gather from a mip other than the first".to_owned()));
            } else if role == Role::Sample && !bound.ty.multisampled {
                continue;
            }
            let (cells, scalar) = (self.cells(id)?, self.scalar_of(id)?);
            let word = |cell: &Cell| match scalar {
                Scalar::Float(_) => self.convert(cell.bits(), scalar, Scalar::Float(32))[0],
                _ => self.convert(cell.bits(), scalar, Scalar::Int(32))[0],
            };
            given.vals.push((role, cells.iter().map(word).collect()));
            given.shadow =
                self.b.any_shadow(cells.iter().map(|it| it.shadow).chain([given.shadow]));
        }
        Ok(given)
    }

    /// An implicit level of detail comes from the coordinates of the lane's quad.
    fn add_gradients(&mut self, bound: &Bound, given: &mut Given) {
        let this = RefCell::new(&mut *self);
        let operands = given.rows(&this);
        if !operands.is_implicit() {
            return;
        }
        let position = bound.descriptors(&this, bound.variants[0].0).position(&operands);
        let cells: Vec<_> =
            position.iter().map(|row| Cell::new(narrow(row.1), given.shadow)).collect();
        for (role, axis) in [(Role::GradientX, 0), (Role::GradientY, 1)] {
            let how = Derivative { axis, is_fine: false };
            let name = "a sample with an implicit level of detail";
            let changes = self.derivative(name, how, 32, &cells);
            given.shadow =
                self.b.any_shadow(changes.iter().map(|it| it.shadow).chain([given.shadow]));
            given.vals.push((role, changes.iter().map(|cell| cell.low).collect()));
        }
    }

    /// The texel of a read or a write. Lanes that have not picked this view get none.
    fn addressed(
        &mut self,
        bound: &Bound,
        view: ImageView,
        picked: Val,
        given: &Given,
    ) -> Place<Val> {
        let this = RefCell::new(&mut *self);
        let place = bound.descriptors(&this, view).addressed(&given.rows(&this)).map(|row| row.1);
        self.only_where(picked, place)
    }

    fn only_where(&mut self, picked: Val, place: Place<Val>) -> Place<Val> {
        let outside = self.b.constant(OUT_OF_BOUNDS);
        Place { offset: self.b.alu(Alu::Select, [picked, place.offset, outside]), ..place }
    }

    fn load_pieces(
        &mut self,
        bound: &Bound,
        view: ImageView,
        place: Place<Val>,
    ) -> Lowered<Vec<Cell>> {
        let memory = bound.memory;
        let pieces = self.load_scalars(memory, at(bound, place.offset), &scalars(layout(view)))?;
        let shadow = self.b.any_shadow(pieces.iter().map(|piece| piece.shadow));
        let (texel, location) = (texel(bound, place), self.location);
        self.check(TexelValue { memory, is_stored: false, location, texel, shadow });
        Ok(pieces)
    }

    /// The shadow of what the shader gets as a channel.
    fn channel_shadow(&mut self, view: ImageView, channel: usize, pieces: &[Cell]) -> Val {
        let source =
            trace_format::Swizzle::IDENTITY.iter().position(|it| *it == view.swizzle[channel]);
        let held = source.map_or(0..0, |source| Pieces::holding(layout(view), source));
        self.b.any_shadow(pieces[held].iter().map(|piece| piece.shadow))
    }

    fn read_image(
        &mut self,
        bound: &Bound,
        view: ImageView,
        picked: Val,
        given: &Given,
    ) -> Lowered<[Cell; 4]> {
        let place = self.addressed(bound, view, picked, given);
        let pieces = self.load_pieces(bound, view, place)?;
        let this = RefCell::new(&mut *self);
        let words: Vec<_> = pieces.iter().map(|piece| Row(&this, piece.low)).collect();
        let texel = bound.descriptors(&this, view).read(&place.map(|val| Row(&this, val)), &words);
        let texel = texel.map(|halves| halves.map(|half| half.1));
        Ok(std::array::from_fn(|at| Cell::new(texel[at], self.channel_shadow(view, at, &pieces))))
    }

    fn sample(
        &mut self,
        bound: &Bound,
        (view, sampler): (ImageView, &Sampler),
        picked: Val,
        given: &Given,
    ) -> Lowered<[Cell; 4]> {
        if layout(view).scalar().bits() == 64 {
            return Err(Refusal::Needs("a sample of 64-bit channels".to_owned()));
        }
        let compares = given.vals.iter().any(|(role, _)| *role == Role::Reference);
        let this = RefCell::new(&mut *self);
        let footprint = bound.descriptors(&this, view).footprint(sampler, &given.rows(&this));
        let (mut words, mut shadows) = (Vec::new(), Vec::new());
        for tap in &footprint.taps {
            let lowering = &mut **this.borrow_mut();
            let place = lowering.only_where(picked, tap.place.map(|row| row.1));
            let pieces = lowering.load_pieces(bound, view, place)?;
            words.push(pieces.iter().map(|piece| Row(&this, piece.low)).collect());
            shadows.push([0, 1, 2, 3].map(|channel| {
                Row(
                    &this,
                    lowering.channel_shadow(view, if compares { 0 } else { channel }, &pieces),
                )
            }));
        }
        let [bits, shadows] = [footprint.join(&words), footprint.greatest(&shadows)]
            .map(|rows| rows.map(|row| row.1));
        let lacks = self.b.constant((compares && sampler.compare.is_none()).into());
        let fault = [(lacks, "a reference is compared by a sampler that has no comparison")];
        Ok(std::array::from_fn(|at| {
            self.undefined_where(Cell::new(narrow(bits[at]), shadows[at]), &fault)
        }))
    }

    /// For each lane, the choice that it has picked.
    fn chosen<const N: usize>(&mut self, choices: &[(Val, [Cell; N])]) -> [Cell; N] {
        let any =
            choices.iter().fold(Val::ZERO, |any, (picked, _)| self.b.alu(Alu::Or, [any, *picked]));
        let fault = [(self.b.with(Alu::Eq, any, 0), "the descriptor holds no image of this kind")];
        std::array::from_fn(|at| {
            let cell = choices[1..].iter().fold(choices[0].1[at], |other, (picked, cells)| {
                let bits = [0, 1].map(|half| {
                    self.b.alu(Alu::Select, [*picked, cells[at].bits()[half], other.bits()[half]])
                });
                Cell::new(
                    bits,
                    self.b.track(Alu::Select, [*picked, cells[at].shadow, other.shadow]),
                )
            });
            self.undefined_where(cell, &fault)
        })
    }

    /// A channel in another type. Integers of one width keep their bits.
    pub(super) fn between(&mut self, cell: Cell, from: Scalar, to: Scalar) -> Cell {
        let is_float = |scalar| matches!(scalar, Scalar::Float(_));
        let differs = self.b.constant((is_float(from) != is_float(to)).into());
        let bits = if from.bits() == to.bits() {
            cell.bits()
        } else {
            self.convert(cell.bits(), from, to)
        };
        let fault =
            [(differs, "the shader and the format of the image differ in floats and integers")];
        self.undefined_where(Cell::new(bits, cell.shadow), &fault)
    }

    /// WGSL and HLSL clamp an integer that a channel cannot hold, and Vulkan leaves it undefined.
    pub(super) fn for_format(
        &mut self,
        layout: &TexelLayout,
        channel: usize,
        cell: Cell,
        scalar: Scalar,
    ) -> Cell {
        let cell = self.between(cell, scalar, layout.scalar());
        if matches!(self.target.key.language, Language::Wgsl | Language::Hlsl) {
            return cell;
        }
        let this = RefCell::new(&mut *self);
        let misfits = misfits(layout, channel, Row(&this, cell.low)).1;
        self.undefined_where(
            cell,
            &[(misfits, "an integer is too large for the format of its image")],
        )
    }

    pub(super) fn encoded(&mut self, layout: &TexelLayout, channels: [Cell; 4]) -> Vec<Cell> {
        let this = RefCell::new(&mut *self);
        let rows = channels.map(|cell| cell.bits().map(|val| Row(&this, val)));
        let words = encode(layout, rows).map(|row| row.1);
        let piece = |at: usize| {
            let own = (0..4).filter(|&channel| Pieces::holding(layout, channel).contains(&at));
            Cell::new(narrow(words[at]), self.b.any_shadow(own.map(|it| channels[it].shadow)))
        };
        (0..Pieces::of(layout).count).map(piece).collect()
    }

    fn note_store(&mut self, bound: &Bound, texel: Texel, picked: Val, offset: Val) {
        self.check(TexelStore {
            memory: bound.memory,
            location: self.location,
            texel,
            picked,
            offset,
        });
    }

    fn note_access(&mut self, bound: &Bound) {
        let Bound { memory, pointer, .. } = *bound;
        self.last_access = Some(Accessed { memory, pointer, contents: Vec::new() });
    }
}

/// A pointer to some bytes of an image.
fn at(bound: &Bound, offset: Val) -> Pointer {
    Pointer { offset, displacement: Val::ZERO, ..bound.pointer }
}

fn texel(bound: &Bound, Place { mip, layer, at, sample, .. }: Place<Val>) -> Texel {
    Texel { element: bound.pointer.element, mip, layer, at, sample }
}

/// The pieces of a texel, with their offsets.
pub fn scalars(layout: &TexelLayout) -> Vec<(Scalar, u32)> {
    let Pieces { bytes, count } = Pieces::of(layout);
    (0..count as u32).map(|at| (Scalar::Uint(8 * bytes as u8), at * bytes)).collect()
}

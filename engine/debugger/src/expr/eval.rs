//! Evaluates an expression at a step. Variables and memory are read only once the member or element
//! that is wanted is known, so that indexing a large buffer costs no more than a small one.

use trace_format::{
    Lane, LaneMask, Leaf, MemoryId, Number, Scalar, Shape, Type, TypeId, VariableId, View,
};

use super::{Expr, Expression, arithmetic};
use crate::event::MAX_ROWS;
use crate::links::Spot;
use crate::sources::MAX_SCALARS;
use crate::{Cell, Error, ExpressionError, Part, Recording, Row, Step};

/// Where an expression is evaluated. Without a step only memory has values, as the run left it.
#[derive(Clone, Copy)]
pub struct ExpressionScope<'a> {
    pub recording: &'a Recording,
    pub step: Option<Step<'a>>,
    /// How many calls above the step's lies the one whose variables are meant.
    pub(super) frame: usize,
    /// For buffers that this dispatch does not bind, by name, the latest dispatch that does.
    pub(super) earlier: &'a [(&'a str, &'a Recording)],
    /// In the scope of such a dispatch, that of the cursor, whose lanes do the reading.
    pub(super) reader: Option<(&'a Recording, Option<Step<'a>>)>,
}

/// What an expression names in one lane.
pub enum Referent {
    Variable(Part),
    Memory(Vec<Spot>),
}

pub(super) enum Value {
    Rows(Vec<Row>),
    /// Something stored, with its offset in each lane: in scalars for a variable, else in bytes.
    Stored(Home, TypeId, Vec<Cell>),
    /// An array of descriptors.
    Descriptors(MemoryId),
    Image(Box<super::images::Texels>),
    /// What pointers into several buffers point to: a stored value for each, which other lanes lack.
    Apart(Vec<Value>),
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Variable(VariableId),
    /// A view, whose offsets count from the start of its allocation.
    Memory(View),
}

impl<'a> ExpressionScope<'a> {
    pub fn new(recording: &'a Recording, step: Option<Step<'a>>) -> Self {
        Self { recording, step, frame: 0, earlier: &[], reader: None }
    }

    pub fn in_frame(self, frame: usize) -> Self {
        Self { frame, ..self }
    }

    pub(crate) fn with_earlier(self, earlier: &'a [(&'a str, &'a Recording)]) -> Self {
        Self { earlier, ..self }
    }

    /// The scope of the cursor.
    pub(super) fn reader(self) -> Self {
        self.reader.map_or(self, |(recording, step)| Self { recording, step, reader: None, ..self })
    }

    /// The scope that holds what an expression selects from.
    fn owner(self, mut expr: &Expr) -> Self {
        while let Expr::Member(inner, _) | Expr::Index(inner, _) | Expr::Slice(inner, _) = expr {
            expr = inner;
        }
        let own = self.reader();
        let is_meant = |name: &str| matches!(expr, Expr::Name(root) if root == name);
        own.earlier.iter().find(|(name, _)| is_meant(name)).map_or(own, |&(_, recording)| Self {
            recording,
            step: None,
            reader: Some((own.recording, own.step)),
            ..own
        })
    }

    /// A row for each scalar of the value, up to a limit.
    pub fn evaluate(self, expression: &Expression) -> Result<Vec<Row>, Error> {
        self.rows(&expression.tree)
    }

    /// The variable or memory that an expression names, with the number of the dispatch that has it.
    pub(crate) fn target(
        self,
        expression: &Expression,
        lane: Lane,
    ) -> Result<(u32, Referent), Error> {
        let owner = self.owner(&expression.tree);
        Ok((owner.recording.number, owner.own_target(expression, lane)?))
    }

    fn own_target(self, expression: &Expression, lane: Lane) -> Result<Referent, Error> {
        let text = &expression.text;
        let has_lane = |part: &Value| matches!(part, Value::Stored(.., offsets) if offsets.get(lane.index()) != Some(&Cell::Absent));
        let value = match self.value(&expression.tree)? {
            Value::Apart(parts) => {
                parts.into_iter().find(has_lane).unwrap_or(Value::Rows(Vec::new()))
            }
            value => value,
        };
        if let Value::Image(texels) = value {
            let missing = || ExpressionError::NoAddress { lane, text: text.clone() }.into();
            return texels.referent(lane).ok_or_else(missing);
        }
        let Value::Stored(home, ty, offsets) = value else {
            return Err(ExpressionError::Computed(text.clone()).into());
        };
        let offset = offsets.get(lane.index()).and_then(|cell| cell.bits());
        let outside = || Error::from(ExpressionError::NoAddress { lane, text: text.clone() });
        let start = offset.ok_or_else(outside)?;
        Ok(match home {
            Home::Variable(variable) => {
                Referent::Variable(Part { name: text.clone(), ty, variable, start })
            }
            Home::Memory(View { allocation, .. }) => {
                let spot = |index| {
                    let (_, leaf) = self.recording.memory_leaf(ty, index)?;
                    Some(Spot {
                        allocation,
                        leaf: Leaf { offset: (start as u32).saturating_add(leaf.offset), ..leaf },
                    })
                };
                let count = self.recording.program.scalars[ty].clamp(1, MAX_SCALARS.into());
                Referent::Memory((0..count).map(spot).collect::<Option<_>>().ok_or_else(outside)?)
            }
        })
    }

    pub fn present(self) -> LaneMask {
        self.reader().step.map_or(LaneMask(1), |step| step.wave.present())
    }

    pub(super) fn by_lane(self, cell: impl Fn(Lane) -> Cell) -> Vec<Cell> {
        let present = self.present();
        let lanes =
            (0..self.reader().recording.trace.options.wave_size).map(|lane| Lane(lane as u8));
        lanes.map(|lane| if present.contains(lane) { cell(lane) } else { Cell::Absent }).collect()
    }

    pub(super) fn scalar(self, scalar: Scalar, bits: impl Fn(Lane) -> u64) -> Row {
        Row::new(String::new(), scalar, self.by_lane(|lane| Cell::Bits(bits(lane))))
    }

    fn real(self, value: f64, scalar: Scalar) -> Vec<Row> {
        vec![self.scalar(scalar, |_| arithmetic::encode(Number::Double(value), scalar))]
    }

    pub(super) fn rows(self, expr: &Expr) -> Result<Vec<Row>, Error> {
        let owner = self.owner(expr);
        owner.load(owner.value(expr)?)
    }

    pub(super) fn value(self, expr: &Expr) -> Result<Value, Error> {
        Ok(Value::Rows(match expr {
            Expr::Name(name) => return self.name(name),
            Expr::Member(inner, name) => return self.member(self.value(inner)?, name),
            Expr::Index(inner, index) => {
                let index = self.rows(index);
                let target = match (&**inner, &index) {
                    (Expr::Name(name), Ok(index)) if index.len() > 1 => self.target_named(name),
                    _ => None,
                };
                return self.index(target.map_or_else(|| self.value(inner), Ok)?, &index?);
            }
            Expr::Integer(scalar, bits) => vec![self.scalar(*scalar, |_| *bits)],
            Expr::Real(value) => self.real(*value, Scalar::Float(32)),
            Expr::Unary('*', inner) => return self.follow(self.value(inner)?, None),
            Expr::Unary(op, inner) => self
                .rows(inner)?
                .iter()
                .map(|row| arithmetic::unary(*op, row))
                .collect::<Result<_, _>>()?,
            Expr::Binary(op, left, right) => self.binary(op, left, right)?,
            Expr::Select(parts) => {
                let [condition, chosen, other] = &**parts;
                let parts = [self.rows(condition)?, self.rows(chosen)?, self.rows(other)?];
                zip_rows(&parts, |[condition, chosen, other]| Ok(select(condition, chosen, other)))?
            }
            Expr::Slice(inner, ends) => self.slice(inner, ends)?,
            Expr::Call(name, arguments) => self.call(name, arguments)?,
        }))
    }

    pub(super) fn binary(self, op: &str, left: &Expr, right: &Expr) -> Result<Vec<Row>, Error> {
        let first = self.rows(left)?;
        let second = match self.rows(right) {
            // As in C, the left side may guard an index on the right.
            Err(Error::Expression(ExpressionError::OutOfBounds { .. })) if settles(op, &first) => {
                vec![Row::new(String::new(), Scalar::Bool, self.by_lane(|_| Cell::Undefined))]
            }
            second => second?,
        };
        let mut operands = [first, second];
        if let Some(pointer) = self.moved(op, &operands[0], &operands[1]) {
            return Ok(vec![pointer]);
        }
        for (own, expr) in [left, right].into_iter().enumerate() {
            if let (Expr::Real(value), Some(other)) = (expr, operands[1 - own].first())
                && let Scalar::Float(_) = other.scalar
            {
                operands[own] = self.real(*value, other.scalar);
            }
        }
        zip_rows(&operands, |[left, right]| arithmetic::binary(op, left, right))
    }

    /// The elements from the first end up to the second, which is left out.
    fn slice(self, inner: &Expr, ends: &[Expr; 2]) -> Result<Vec<Row>, Error> {
        let end = |expr| match self.rows(expr)?.as_slice() {
            [row] if !row.scalar.is_float() => (arithmetic::convert(row, Scalar::Int(64)))
                .uniform(self.present())
                .and_then(Cell::bits)
                .ok_or(Error::from(ExpressionError::BadSlice)),
            _ => Err(ExpressionError::BadSlice.into()),
        };
        let (range, mut rows) = (end(&ends[0])?..end(&ends[1])?, Vec::new());
        if range.is_empty() {
            return Err(ExpressionError::BadSlice.into());
        }
        for at in range.take(MAX_ROWS as usize) {
            let element =
                self.index(self.value(inner)?, &[self.scalar(Scalar::Int(64), |_| at)])?;
            let placed = |row: Row| Row { path: format!("[{at}]{}", row.path), ..row };
            rows.extend(self.load(element)?.into_iter().map(placed));
            if rows.len() as u64 >= MAX_ROWS {
                break;
            }
        }
        rows.truncate(MAX_ROWS as usize);
        Ok(rows)
    }

    pub(super) fn member(self, value: Value, name: &str) -> Result<Value, Error> {
        let value = match value {
            Value::Apart(parts) => return self.each_part(parts, |part| self.member(part, name)),
            Value::Image(texels) => return self.image_member(texels, name),
            _ if self.is_pointer(&value) => return self.member(self.follow(value, None)?, name),
            value => value,
        };
        let types = &self.recording.maps().types;
        let letter = |c| "xyzw".find(c).or("rgba".find(c));
        let swizzle: Option<Vec<usize>> = name.chars().map(letter).collect();
        if let Value::Stored(home, ty, offsets) = &value {
            match (&types[*ty], swizzle.as_deref()) {
                (Type::Struct { members, .. }, _) => {
                    let Some(position) = members.iter().position(|member| member.name == name)
                    else {
                        let members = members.iter().map(|member| member.name.clone()).collect();
                        return Err(ExpressionError::UnknownMember {
                            ty: types.name(*ty),
                            name: name.to_owned(),
                            members,
                        }
                        .into());
                    };
                    let scalars =
                        members[..position].iter().map(|m| self.recording.program.scalars[m.ty]);
                    let distance = match home {
                        Home::Variable(_) => scalars.fold(0, u64::saturating_add),
                        Home::Memory(..) => members[position].offset.into(),
                    };
                    let moved = |cell: &Cell| {
                        cell.bits().map_or(*cell, |at| Cell::Bits(at.saturating_add(distance)))
                    };
                    return Ok(Value::Stored(
                        *home,
                        members[position].ty,
                        offsets.iter().map(moved).collect(),
                    ));
                }
                (Type::Sequence { shape: Shape::Vector, .. }, Some(&[only])) => {
                    return self.index(value, &[self.scalar(Scalar::Uint(32), |_| only as u64)]);
                }
                (Type::Sequence { shape: Shape::Vector, .. } | Type::Scalar(_), Some(_)) => {}
                _ => {
                    return Err(ExpressionError::NoMembers {
                        ty: types.name(*ty),
                        name: name.to_owned(),
                    }
                    .into());
                }
            }
        }
        let rows = self.load(value)?;
        let pick = |(place, index): (usize, usize)| {
            let path = if name.len() == 1 { String::new() } else { format!("[{place}]") };
            Some(Row { path, ..rows.get(index)?.clone() })
        };
        let picked = swizzle
            .filter(|s| s.len() <= 4)
            .and_then(|s| s.into_iter().enumerate().map(pick).collect());
        let missing = || {
            Error::from(ExpressionError::BadSwizzle { scalars: rows.len(), name: name.to_owned() })
        };
        picked.map(Value::Rows).ok_or_else(missing)
    }

    /// Selects from each part of a value that lies in several buffers. Pointers among the results are
    /// loaded, so that each lane's is followed to its own buffer.
    fn each_part(
        self,
        parts: Vec<Value>,
        select: impl Fn(Value) -> Result<Value, Error>,
    ) -> Result<Value, Error> {
        let parts = parts.into_iter().map(select).collect::<Result<Vec<_>, _>>()?;
        match parts.iter().all(|part| matches!(part, Value::Stored(..)) && !self.is_pointer(part)) {
            true => Ok(Value::Apart(parts)),
            false => self.load_apart(parts).map(Value::Rows),
        }
    }

    pub(super) fn index(self, value: Value, index: &[Row]) -> Result<Value, Error> {
        let value = match value {
            Value::Image(texels) => return self.image_index(texels, index),
            _ if self.is_pointer(&value) => return self.follow(value, Some(index)),
            value => value,
        };
        let index = match index {
            [row] if !row.scalar.is_float() => arithmetic::convert(row, Scalar::Int(64)),
            _ => return Err(ExpressionError::BadIndex.into()),
        };
        let constant = index.uniform(self.present()).and_then(Cell::bits);
        let check = |len: u64| match constant {
            Some(index) if index >= len => {
                Err(ExpressionError::OutOfBounds { index: index as i64, len })
            }
            _ => Ok(()),
        };
        let types = &self.recording.maps().types;
        match value {
            Value::Apart(parts) => {
                self.each_part(parts, |part| self.index(part, std::slice::from_ref(&index)))
            }
            Value::Image(texels) => self.image_index(texels, &[index]),
            Value::Descriptors(id) => {
                let varies = || Error::from(ExpressionError::VaryingDescriptor);
                self.memory(id, constant.ok_or_else(varies)?)
            }
            Value::Rows(rows) if rows.iter().any(Row::is_nested) => {
                Err(ExpressionError::IndexOfComputed.into())
            }
            Value::Rows(rows) => {
                check(rows.len() as u64)?;
                let pick =
                    |lane, at| rows.get(at as usize).map_or(Cell::Undefined, |row| row.cell(lane));
                let cells = self.by_lane(|lane| {
                    index.cell(lane).bits().map_or(index.cell(lane), |at| pick(lane, at))
                });
                let scalar = rows.first().map_or(Scalar::Bool, |row| row.scalar);
                Ok(Value::Rows(vec![Row {
                    meaning: self.recording.meaning(scalar),
                    ..Row::new(String::new(), scalar, cells)
                }]))
            }
            // A block that holds only an array is indexed as that array, which a job's name for it needs.
            Value::Stored(Home::Memory(_), ty, _)
                if let Type::Struct { members, .. } = &types[ty]
                    && let [only] = &members[..] =>
            {
                self.index(self.member(value, &only.name)?, &[index])
            }
            Value::Stored(home, ty, offsets) => {
                let Type::Sequence { element, len, stride, .. } = types[ty] else {
                    return Err(ExpressionError::NotIndexable(types.name(ty)).into());
                };
                let (stride, room) = match home {
                    Home::Variable(_) => (self.recording.program.scalars[element], 0),
                    Home::Memory(view) => (stride.into(), room(view, &offsets)),
                };
                let len = len.map_or(room / stride.max(1), u64::from);
                check(len)?;
                let moved = |lane: Lane| match (offsets[lane.index()], index.cell(lane)) {
                    (Cell::Bits(at), Cell::Bits(index)) if index < len => {
                        Cell::Bits(at.saturating_add(index.saturating_mul(stride)))
                    }
                    (Cell::Bits(_), Cell::Bits(_)) => Cell::Undefined,
                    (Cell::Bits(_), missing) | (missing, _) => missing,
                };
                Ok(Value::Stored(home, element, self.by_lane(moved)))
            }
        }
    }

    pub(super) fn load(self, value: Value) -> Result<Vec<Row>, Error> {
        let (home, ty, offsets) = match value {
            Value::Rows(rows) => return Ok(rows),
            Value::Image(texels) => return Ok(self.load_image(&texels)),
            Value::Apart(parts) => return self.load_apart(parts),
            Value::Stored(home, ty, offsets) => (home, ty, offsets),
            Value::Descriptors(_) => {
                return Err(ExpressionError::UnindexedDescriptors.into());
            }
        };
        let mut starts: Vec<u64> = offsets.iter().filter_map(|cell| cell.bits()).collect();
        starts.sort_unstable();
        starts.dedup();
        let spread = |cell: &dyn Fn(usize, Lane) -> Cell| {
            self.by_lane(|lane| match offsets[lane.index()] {
                Cell::Bits(start) => cell(starts.partition_point(|other| *other < start), lane),
                missing => missing,
            })
        };
        let recording = self.recording;
        Ok(match home {
            Home::Variable(variable) => {
                let step = self.step.ok_or(Error::NothingRecorded)?;
                let read = |start: &u64| {
                    step.read(&Part { name: String::new(), ty, variable, start: *start }, MAX_ROWS)
                };
                let parts: Vec<_> = starts.iter().map(read).collect();
                let row = |index: u64| {
                    let cell = |part: usize, lane| {
                        parts[part]
                            .get(index as usize)
                            .map_or(Cell::Undefined, |row| row.cell(lane))
                    };
                    recording.row(ty, index, |_| spread(&cell))
                };
                (0..recording.program.scalars[ty].min(MAX_ROWS)).map(row).collect()
            }
            Home::Memory(view) => {
                let count = recording.scalars_within(ty, room(view, &offsets)).min(MAX_ROWS);
                let leaves: Vec<_> =
                    (0..count).map_while(|index| recording.memory_leaf(ty, index)).collect();
                let placed = |start: u64| {
                    let start = u32::try_from(start).unwrap_or(u32::MAX);
                    leaves.iter().map(move |(_, leaf)| Leaf {
                        offset: leaf.offset.saturating_add(start),
                        ..*leaf
                    })
                };
                let wanted: Vec<_> = starts.iter().flat_map(|start| placed(*start)).collect();
                let cells = recording.read_memory(self.step, view.allocation, &wanted);
                let cell =
                    |at: usize| if view.holds(wanted[at]) { cells[at].0 } else { Cell::Undefined };
                let row = |(index, (path, leaf)): (usize, &(String, Leaf))| {
                    let cells = spread(&|part, _| cell(part * leaves.len() + index));
                    Row {
                        path: path.clone(),
                        scalar: leaf.scalar,
                        cells,
                        meaning: recording.meaning(leaf.scalar),
                    }
                };
                leaves.iter().enumerate().map(row).collect()
            }
        })
    }
}

/// Whether the left side of an operator leaves no need for the right one in some lane.
fn settles(op: &str, left: &[Row]) -> bool {
    let has =
        |row: &Row, bits| arithmetic::convert(row, Scalar::Bool).cells.contains(&Cell::Bits(bits));
    matches!(op, "&&" | "||") && left.iter().any(|row| has(row, u64::from(op == "||")))
}

/// The bytes of a view from the lowest of these offsets on.
pub(super) fn room(view: View, offsets: &[Cell]) -> u64 {
    let lowest = offsets.iter().filter_map(|cell| cell.bits()).min().unwrap_or(view.offset.into());
    u64::from(view.bytes().end).saturating_sub(lowest)
}

/// Combines values scalar by scalar. One with a single scalar goes with each of the others'.
pub(super) fn zip_rows<const N: usize>(
    values: &[Vec<Row>; N],
    combine: impl Fn([&Row; N]) -> Result<Row, Error>,
) -> Result<Vec<Row>, Error> {
    let len = values.iter().map(Vec::len).max().unwrap_or(0);
    if let Some(odd) = values.iter().find(|rows| rows.len() != len && rows.len() != 1) {
        return Err(ExpressionError::SizesDiffer(odd.len(), len).into());
    }
    (0..len).map(|index| combine(values.each_ref().map(|rows| &rows[index % rows.len()]))).collect()
}

pub(super) fn select(condition: &Row, chosen: &Row, other: &Row) -> Row {
    let same = chosen.scalar == other.scalar;
    let scalar = if same { chosen.scalar } else { arithmetic::common(chosen.scalar, other.scalar) };
    let (mut result, other) =
        (arithmetic::convert(chosen, scalar), arithmetic::convert(other, scalar));
    for (lane, cell) in arithmetic::convert(condition, Scalar::Bool).cells.into_iter().enumerate() {
        match cell {
            Cell::Bits(0) => result.cells[lane] = other.cells[lane],
            Cell::Bits(_) => {}
            missing => result.cells[lane] = missing,
        }
    }
    result
}

//! Evaluates an expression at a step. Variables and memory are read only once the member or element
//! that is wanted is known, so that indexing a large buffer costs no more than a small one.

use trace_format::{
    Lane, LaneMask, Leaf, MemoryId, Number, Scalar, Shape, Space, Type, TypeId, VariableId,
};

use super::{Expr, Expression, arithmetic};
use crate::answer::suggest;
use crate::event::MAX_ROWS;
use crate::memory::{Address, Storage};
use crate::{Cell, Error, Part, Recording, Row, Step};

const SPECIALS: [&str; 5] = ["$lane", "$active", "$wave", "$thread", "$step"];

/// Where an expression is evaluated. Without a step only memory has values, as the run left it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub recording: &'a Recording,
    pub step: Option<Step<'a>>,
}

/// What an expression names in one lane.
pub enum Target {
    Variable(Part),
    Memory(Address, Leaf),
}

enum Value {
    Rows(Vec<Row>),
    /// Something stored, with its offset in each lane: in scalars for a variable, else in bytes.
    Stored(Home, TypeId, Vec<Cell>),
    /// An array of descriptors.
    Descriptors(MemoryId),
}

#[derive(Clone, Copy)]
enum Home {
    Variable(VariableId),
    /// A memory, with its size in bytes.
    Memory(Storage, u64),
}

impl Recording {
    /// Every name that an expression may use somewhere in the shader.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let maps = self.maps();
        let variables = maps.variables.values().iter().map(|variable| variable.name.as_str());
        let memories = maps.memories.values().iter().flat_map(|memory| {
            let members = match &maps.types[memory.ty] {
                Type::Struct { members, .. } => members.as_slice(),
                _ => &[],
            };
            members.iter().map(|member| member.name.as_str()).chain([memory.name.as_str()])
        });
        let constants = maps.constants.iter().map(|constant| constant.name.as_str());
        variables.chain(memories).chain(constants).chain(SPECIALS).filter(|name| !name.is_empty())
    }

    pub(crate) fn unknown_name(&self, name: &str) -> Error {
        Error::NotFound(if self.names().any(|known| known == name) {
            format!("`{name}` is not in scope at this step; `info locals` lists what is")
        } else if name.starts_with('$') {
            format!("there is no `{name}`; there are {}", SPECIALS.join(", "))
        } else {
            let advice = suggest(name, self.names(), "`info locals` lists the variables");
            format!("the shader has nothing named `{name}`; {advice}")
        })
    }
}

impl Scope<'_> {
    /// A row for each scalar of the value, up to [`MAX_ROWS`].
    pub fn evaluate(self, expression: &Expression) -> Result<Vec<Row>, Error> {
        self.rows(&expression.tree)
    }

    /// The variable or memory that an expression names.
    pub fn target(self, expression: &Expression, lane: Lane) -> Result<Target, Error> {
        let text = &expression.text;
        let Value::Stored(home, ty, offsets) = self.value(&expression.tree)? else {
            return Err(Error::Syntax(format!(
                "`{text}` is computed; name a variable or an element of memory"
            )));
        };
        let offset = offsets.get(lane.index()).and_then(|cell| cell.bits());
        let outside = || {
            Error::NotFound(format!("in lane {lane}, `{text}` is out of bounds or has no index"))
        };
        let start = offset.ok_or_else(outside)?;
        Ok(match home {
            Home::Variable(variable) => {
                Target::Variable(Part { name: text.clone(), ty, variable, start })
            }
            Home::Memory(storage, _) => {
                let (_, leaf) = self.recording.memory_leaf(ty, 0).ok_or_else(outside)?;
                let offset = (start as u32).saturating_add(leaf.offset);
                Target::Memory(Address { storage, offset }, Leaf { offset, ..leaf })
            }
        })
    }

    pub fn present(self) -> LaneMask {
        self.step.map_or(LaneMask(1), |step| step.wave.present())
    }

    fn by_lane(self, cell: impl Fn(Lane) -> Cell) -> Vec<Cell> {
        let present = self.present();
        let lanes = (0..self.recording.trace.options.wave_size).map(|lane| Lane(lane as u8));
        lanes.map(|lane| if present.contains(lane) { cell(lane) } else { Cell::Absent }).collect()
    }

    fn scalar(self, scalar: Scalar, bits: impl Fn(Lane) -> u64) -> Row {
        Row { path: String::new(), scalar, cells: self.by_lane(|lane| Cell::Bits(bits(lane))) }
    }

    fn real(self, value: f64, scalar: Scalar) -> Vec<Row> {
        vec![self.scalar(scalar, |_| arithmetic::encode(Number::Double(value), scalar))]
    }

    fn rows(self, expr: &Expr) -> Result<Vec<Row>, Error> {
        self.load(self.value(expr)?)
    }

    fn value(self, expr: &Expr) -> Result<Value, Error> {
        Ok(Value::Rows(match expr {
            Expr::Name(name) => return self.name(name),
            Expr::Member(inner, name) => return self.member(self.value(inner)?, name),
            Expr::Index(inner, index) => return self.index(self.value(inner)?, &self.rows(index)?),
            Expr::Integer(scalar, bits) => vec![self.scalar(*scalar, |_| *bits)],
            Expr::Real(value) => self.real(*value, Scalar::Float(32)),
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
            Expr::Call(name, arguments) => match (name.as_str(), arguments.as_slice()) {
                ("min" | "max", [left, right]) => self.binary(name, left, right)?,
                (_, arguments) => {
                    let rows = if let [only] = arguments { Some(self.rows(only)?) } else { None };
                    let apply = |rows: Vec<Row>| {
                        rows.iter().map(|row| arithmetic::function(name, row)).collect()
                    };
                    rows.and_then(apply).ok_or_else(|| {
                        let known = arithmetic::FUNCTIONS.join(", ");
                        Error::Syntax(format!(
                            "`{name}` cannot be called like that; the functions are {known}"
                        ))
                    })?
                }
            },
        }))
    }

    fn binary(self, op: &str, left: &Expr, right: &Expr) -> Result<Vec<Row>, Error> {
        let mut operands = [self.rows(left)?, self.rows(right)?];
        for (own, expr) in [left, right].into_iter().enumerate() {
            if let (Expr::Real(value), Some(other)) = (expr, operands[1 - own].first())
                && let Scalar::Float(_) = other.scalar
            {
                operands[own] = self.real(*value, other.scalar);
            }
        }
        zip_rows(&operands, |[left, right]| arithmetic::binary(op, left, right))
    }

    fn name(self, name: &str) -> Result<Value, Error> {
        let (maps, uint) = (self.recording.maps(), Scalar::Uint(32));
        if SPECIALS.contains(&name) {
            let step = self.step.ok_or(Error::NothingRecorded)?;
            return Ok(Value::Rows(vec![match name {
                "$lane" => self.scalar(uint, |lane| lane.0.into()),
                "$active" => self.scalar(Scalar::Bool, |lane| step.mask().contains(lane).into()),
                "$wave" => self.scalar(uint, |_| step.wave.number.into()),
                "$thread" => self.scalar(uint, |lane| step.wave.thread(lane).unwrap_or(0).into()),
                _ => self.scalar(uint, |_| step.index as u64),
            }]));
        }
        if let Some(part) = self.step.and_then(|step| step.lookup(name)) {
            return Ok(Value::Stored(
                Home::Variable(part.variable),
                part.ty,
                self.by_lane(|_| Cell::Bits(0)),
            ));
        }
        if let Some((id, memory)) = maps.memories.iter().find(|(_, memory)| memory.name == name) {
            return match memory.space {
                Space::Buffer { arrayed: true, .. } => Ok(Value::Descriptors(id)),
                Space::Buffer { .. } | Space::Push | Space::Shared => self.memory(id, 0),
            };
        }
        if let Some(constant) = maps.constants.iter().find(|constant| constant.name == name) {
            let row = |(index, bits): (u64, &u64)| {
                let (path, scalar) = self.recording.program.leaf(&maps.types, constant.ty, index);
                Row { path, ..self.scalar(scalar, |_| *bits) }
            };
            return Ok(Value::Rows((0..MAX_ROWS).zip(&constant.bits).map(row).collect()));
        }
        // The members of a constant buffer or of a block without a name are globals.
        let mut blocks = maps.memories.iter().filter_map(|(id, _)| self.memory(id, 0).ok());
        let member = blocks.find_map(|block| match block {
            Value::Stored(_, ty, _) if matches!(maps.types[ty], Type::Struct { .. }) => {
                self.member(block, name).ok()
            }
            _ => None,
        });
        member.ok_or_else(|| self.recording.unknown_name(name))
    }

    fn memory(self, id: MemoryId, element: u64) -> Result<Value, Error> {
        let memory = &self.recording.maps().memories[id];
        let unbound =
            || Error::NotFound(format!("no buffer is bound to that part of `{}`", memory.name));
        let storage = self.recording.storage(id, element).ok_or_else(unbound)?;
        let home = Home::Memory(storage, self.recording.storage_size(storage, memory.ty));
        Ok(Value::Stored(home, memory.ty, self.by_lane(|_| Cell::Bits(0))))
    }

    fn member(self, value: Value, name: &str) -> Result<Value, Error> {
        let types = &self.recording.maps().types;
        let letter = |c| "xyzw".find(c).or("rgba".find(c));
        let swizzle: Option<Vec<usize>> = name.chars().map(letter).collect();
        if let Value::Stored(home, ty, offsets) = &value {
            match (&types[*ty], swizzle.as_deref()) {
                (Type::Struct { members, .. }, _) => {
                    let Some(position) = members.iter().position(|member| member.name == name)
                    else {
                        let names: Vec<_> =
                            members.iter().map(|member| member.name.as_str()).collect();
                        let (ty, names) = (types.name(*ty), names.join(", "));
                        return Err(Error::NotFound(format!(
                            "{ty} has no `{name}`; its members are {names}"
                        )));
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
                    return Err(Error::NotFound(format!(
                        "{} has no member `{name}`",
                        types.name(*ty)
                    )));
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
        let missing =
            || Error::NotFound(format!("a value of {} scalars has no `.{name}`", rows.len()));
        picked.map(Value::Rows).ok_or_else(missing)
    }

    fn index(self, value: Value, index: &[Row]) -> Result<Value, Error> {
        let index = match index {
            [row] if !matches!(row.scalar, Scalar::Float(_)) => {
                arithmetic::convert(row, Scalar::Int(64))
            }
            _ => return Err(Error::Syntax("an index must be one integer".to_owned())),
        };
        let constant = index.uniform(self.present()).and_then(Cell::bits);
        let check = |len: u64| match constant {
            Some(index) if index >= len => Err(Error::NotFound(format!(
                "index {} is out of bounds: there are {len} elements",
                index as i64
            ))),
            _ => Ok(()),
        };
        let types = &self.recording.maps().types;
        match value {
            Value::Descriptors(id) => {
                let varies = || {
                    Error::Syntax(
                        "the index of a descriptor must be the same in all lanes".to_owned(),
                    )
                };
                self.memory(id, constant.ok_or_else(varies)?)
            }
            Value::Rows(rows) if rows.iter().any(Row::is_nested) => {
                Err(Error::Syntax("index the matrix or struct before computing with it".to_owned()))
            }
            Value::Rows(rows) => {
                check(rows.len() as u64)?;
                let pick =
                    |lane, at| rows.get(at as usize).map_or(Cell::Undefined, |row| row.cell(lane));
                let cells = self.by_lane(|lane| {
                    index.cell(lane).bits().map_or(index.cell(lane), |at| pick(lane, at))
                });
                let scalar = rows.first().map_or(Scalar::Bool, |row| row.scalar);
                Ok(Value::Rows(vec![Row { path: String::new(), scalar, cells }]))
            }
            Value::Stored(home, ty, offsets) => {
                let Type::Sequence { element, len, stride, .. } = types[ty] else {
                    return Err(Error::Syntax(format!("{} cannot be indexed", types.name(ty))));
                };
                let (stride, room) = match home {
                    Home::Variable(_) => (self.recording.program.scalars[element], 0),
                    Home::Memory(_, size) => (stride.into(), size.saturating_sub(lowest(&offsets))),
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

    fn load(self, value: Value) -> Result<Vec<Row>, Error> {
        let (home, ty, offsets) = match value {
            Value::Rows(rows) => return Ok(rows),
            Value::Stored(home, ty, offsets) => (home, ty, offsets),
            Value::Descriptors(_) => {
                return Err(Error::Syntax("an array of buffers needs an index".to_owned()));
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
                    let (path, scalar) = recording.program.leaf(&recording.maps().types, ty, index);
                    let cell = |part: usize, lane| {
                        parts[part]
                            .get(index as usize)
                            .map_or(Cell::Undefined, |row| row.cell(lane))
                    };
                    Row { path, scalar, cells: spread(&cell) }
                };
                (0..recording.program.scalars[ty].min(MAX_ROWS)).map(row).collect()
            }
            Home::Memory(storage, size) => {
                let count = recording
                    .scalars_within(ty, size.saturating_sub(lowest(&offsets)))
                    .min(MAX_ROWS);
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
                let cells = recording.read_memory(self.step, storage, &wanted);
                let row = |(index, (path, leaf)): (usize, &(String, Leaf))| {
                    let cells = spread(&|part, _| cells[part * leaves.len() + index].0);
                    Row { path: path.clone(), scalar: leaf.scalar, cells }
                };
                leaves.iter().enumerate().map(row).collect()
            }
        })
    }
}

fn lowest(offsets: &[Cell]) -> u64 {
    offsets.iter().filter_map(|cell| cell.bits()).min().unwrap_or(0)
}

/// Combines values scalar by scalar. One with a single scalar goes with each of the others'.
fn zip_rows<const N: usize>(
    values: &[Vec<Row>; N],
    combine: impl Fn([&Row; N]) -> Result<Row, Error>,
) -> Result<Vec<Row>, Error> {
    let len = values.iter().map(Vec::len).max().unwrap_or(0);
    if let Some(odd) = values.iter().find(|rows| rows.len() != len && rows.len() != 1) {
        return Err(Error::Syntax(format!("cannot combine {} scalars with {len}", odd.len())));
    }
    (0..len).map(|index| combine(values.each_ref().map(|rows| &rows[index % rows.len()]))).collect()
}

fn select(condition: &Row, chosen: &Row, other: &Row) -> Row {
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

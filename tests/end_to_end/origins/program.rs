//! Programs from a seed, which move scalars between local variables and add constants to them.

use crate::support::Random;

pub const THREADS: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Scalar,
    Vector,
    /// Three scalars.
    Array,
    /// A scalar `m`, a vector `v` and an array `a`.
    Struct,
    /// Three structs.
    Structs,
}

impl Type {
    /// Each has three parts.
    pub fn part(self, position: usize) -> Self {
        match self {
            Self::Struct => [Self::Scalar, Self::Vector, Self::Array][position],
            Self::Structs => Self::Struct,
            Self::Scalar | Self::Vector | Self::Array => Self::Scalar,
        }
    }

    pub fn scalars(self) -> usize {
        if self == Self::Scalar { 1 } else { (0..3).map(|at| self.part(at).scalars()).sum() }
    }
}

/// A position among three.
#[derive(Clone, Copy)]
pub enum Index {
    Fixed(u32),
    /// The thread's number plus this.
    Thread(u32),
    /// The loop's counter plus this.
    Counter(u32),
}

/// A variable, or a part of it.
#[derive(Clone)]
pub struct Place {
    pub variable: usize,
    pub path: Vec<Index>,
}

pub enum Value {
    /// A constant plus the thread's number.
    Fresh(u32),
    Copy(Place),
    Add(Place, u32),
    /// A vector's `.yzx`.
    Rotated(Place),
    /// The first in even threads, else the second.
    Select(Place, Place),
    /// A function, its `inout` argument and its other one.
    Call(usize, Place, Place),
}

pub enum Statement {
    Assign {
        to: Place,
        value: Value,
        line: usize,
    },
    /// The first block where this index is 0, else the second.
    If(Index, Vec<Self>, Vec<Self>),
    /// Two iterations.
    Loop(Vec<Self>),
}

/// Its variables are an `inout` parameter, another parameter, and what it returns.
pub struct Function {
    pub variables: [Type; 3],
    pub body: Vec<Statement>,
    /// Those of its header and of its `return`.
    pub lines: [usize; 2],
}

pub struct Program {
    pub functions: Vec<Function>,
    pub body: Vec<Statement>,
    /// The scalars that are stored.
    pub outputs: Vec<Place>,
}

/// The variables of the entry point.
pub const VARIABLES: [Type; 7] = [
    Type::Scalar,
    Type::Vector,
    Type::Array,
    Type::Array,
    Type::Struct,
    Type::Struct,
    Type::Structs,
];

impl Program {
    /// `passes_parts` tells whether an `inout` argument may be a part of a variable.
    pub fn generate(seed: u64, passes_parts: bool) -> Self {
        let mut maker = Maker {
            random: Random(seed),
            functions: Vec::new(),
            constant: 0,
            in_loop: false,
            passes_parts,
        };
        for _ in 0..2 {
            let variables = [(); 3].map(|()| maker.random.pick(&VARIABLES[..6]));
            let mut body = maker.fill(&variables, 2);
            body.extend(maker.block(&variables, 4, 1));
            maker.functions.push(Function { variables, body, lines: [0; 2] });
        }
        let mut body: Vec<_> =
            (0..VARIABLES.len()).flat_map(|at| maker.fill(&VARIABLES, at)).collect();
        body.extend(maker.block(&VARIABLES, 14, 2));
        let all = (0..VARIABLES.len()).flat_map(|variable| scalars(variable, VARIABLES[variable]));
        Self { functions: maker.functions, body, outputs: all.step_by(2).collect() }
    }
}

fn scalars(variable: usize, ty: Type) -> Vec<Place> {
    if ty == Type::Scalar {
        return vec![Place { variable, path: Vec::new() }];
    }
    let inside = |at: u32| {
        let mut places = scalars(variable, ty.part(at as usize));
        places.iter_mut().for_each(|place| place.path.insert(0, Index::Fixed(at)));
        places
    };
    (0..3).flat_map(inside).collect()
}

struct Maker {
    random: Random,
    functions: Vec<Function>,
    constant: u32,
    in_loop: bool,
    passes_parts: bool,
}

impl Maker {
    fn constant(&mut self) -> u32 {
        self.constant += 1000;
        self.constant
    }

    fn fill(&mut self, variables: &[Type], variable: usize) -> Vec<Statement> {
        let all = scalars(variable, variables[variable]).into_iter();
        all.map(|to| Statement::Assign { to, value: Value::Fresh(self.constant()), line: 0 })
            .collect()
    }

    fn index(&mut self) -> Index {
        let shift = self.random.below(3);
        match self.random.below(3) {
            0 => Index::Fixed(shift),
            1 if self.in_loop => Index::Counter(shift),
            _ => Index::Thread(shift),
        }
    }

    /// None if it finds none of this type.
    fn place(&mut self, variables: &[Type], wanted: Type) -> Option<Place> {
        (0..30).find_map(|_| {
            let variable = self.random.below(variables.len() as u32) as usize;
            let (mut ty, mut path) = (variables[variable], Vec::new());
            while ty != wanted && ty != Type::Scalar {
                let member = self.random.below(3);
                path.push(if ty == Type::Struct { Index::Fixed(member) } else { self.index() });
                ty = ty.part(member as usize);
            }
            (ty == wanted).then_some(Place { variable, path })
        })
    }

    fn block(&mut self, variables: &[Type], count: usize, depth: u32) -> Vec<Statement> {
        let mut block = Vec::new();
        while block.len() < count {
            block.extend(self.statement(variables, depth));
        }
        block
    }

    fn statement(&mut self, variables: &[Type], depth: u32) -> Option<Statement> {
        let mut ty = self.random.pick(&VARIABLES[..6]);
        let value = match self.random.below(12) {
            0 | 1 if depth > 0 => {
                let [yes, no] = [2, 1].map(|count| self.block(variables, count, depth - 1));
                return Some(Statement::If(self.index(), yes, no));
            }
            2 if depth > 0 && !self.in_loop => {
                self.in_loop = true;
                let body = self.block(variables, 2, depth - 1);
                self.in_loop = false;
                return Some(Statement::Loop(body));
            }
            3 | 4 if !self.functions.is_empty() => {
                let number = self.random.below(self.functions.len() as u32) as usize;
                let [changed, given, result] = self.functions[number].variables;
                let changed = self
                    .place(variables, changed)
                    .filter(|it| self.passes_parts || it.path.is_empty())?;
                ty = result;
                Value::Call(number, changed, self.place(variables, given)?)
            }
            5 => {
                ty = Type::Vector;
                Value::Rotated(self.place(variables, ty)?)
            }
            6 => {
                ty = self.random.pick(&VARIABLES[..2]);
                Value::Select(self.place(variables, ty)?, self.place(variables, ty)?)
            }
            7..=9 => {
                ty = Type::Scalar;
                Value::Add(self.place(variables, ty)?, self.constant())
            }
            _ => Value::Copy(self.place(variables, ty)?),
        };
        Some(Statement::Assign { to: self.place(variables, ty)?, value, line: 0 })
    }
}

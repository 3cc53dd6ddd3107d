//! What lets a pass, the printer and the verifier walk the named operands of any instruction.

use smallvec::SmallVec;

use super::Val;

/// The values of some operands, in the order of their fields.
pub type Vals = SmallVec<[Val; 8]>;
pub type ValsMut<'a> = SmallVec<[&'a mut Val; 8]>;

/// A field of an instruction that holds values.
pub trait Operand {
    fn values(&self, out: &mut Vals);
    fn values_mut<'a>(&'a mut self, out: &mut ValsMut<'a>);
}

impl Operand for Val {
    fn values(&self, out: &mut Vals) {
        out.push(*self);
    }

    fn values_mut<'a>(&'a mut self, out: &mut ValsMut<'a>) {
        out.push(self);
    }
}

macro_rules! collections {
    ($([$($parameters:tt)*] $ty:ty,)*) => {$(
        impl<T: Operand, $($parameters)*> Operand for $ty {
            fn values(&self, out: &mut Vals) {
                self.iter().for_each(|item| item.values(out));
            }

            fn values_mut<'a>(&'a mut self, out: &mut ValsMut<'a>) {
                self.iter_mut().for_each(|item| item.values_mut(out));
            }
        }
    )*};
}

collections! {
    [const N: usize] [T; N],
    [] Option<T>,
    [] Vec<T>,
    [] SmallVec<[T; 4]>,
}

/// Structs of values that belong together, each usable as one operand.
macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $ty:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name { $($(#[$note])* pub $field: $ty),* }

        impl Operand for $name {
            fn values(&self, out: &mut Vals) {
                $(self.$field.values(out);)*
            }

            fn values_mut<'a>(&'a mut self, out: &mut ValsMut<'a>) {
                $(self.$field.values_mut(out);)*
            }
        }
    )*};
}
pub(super) use operands;

/// A struct for each row `Name { constants } (arguments) -> (results)`, and the enum of them all.
macro_rules! instructions {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($constant:ident: $constant_ty:ty),* }
            ($($arg:ident: $arg_ty:ty),*) -> ($($result:ident: $result_ty:ty),*);
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq)]
            pub struct $name {
                $(pub $constant: $constant_ty,)*
                $(pub $arg: $arg_ty,)*
                $(pub $result: $result_ty,)*
            }

            impl From<$name> for Inst {
                fn from(inst: $name) -> Self {
                    Self::$name(inst)
                }
            }
        )*

        #[derive(Clone, Debug, PartialEq)]
        #[repr(u8)]
        pub enum Inst { $($name($name),)* }

        impl Inst {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$name(_) => stringify!($name),)* }
            }

            /// Calls `visit` with the name and the values of each argument, then of each result.
            pub fn fields(&self, mut visit: impl FnMut(Side, &'static str, &dyn Operand)) {
                match self {$(
                    Self::$name(_inst) => {
                        $(visit(Side::Argument, stringify!($arg), &_inst.$arg);)*
                        $(visit(Side::Result, stringify!($result), &_inst.$result);)*
                    }
                )*}
            }

            pub fn args(&self) -> Vals {
                let mut out = Vals::new();
                match self { $(Self::$name(_inst) => { $(_inst.$arg.values(&mut out);)* })* }
                out
            }

            pub fn results(&self) -> Vals {
                let mut out = Vals::new();
                match self { $(Self::$name(_inst) => { $(_inst.$result.values(&mut out);)* })* }
                out
            }

            pub fn args_mut(&mut self) -> ValsMut<'_> {
                let mut out = ValsMut::new();
                match self { $(Self::$name(_inst) => { $(_inst.$arg.values_mut(&mut out);)* })* }
                out
            }

            pub fn results_mut(&mut self) -> ValsMut<'_> {
                let mut out = ValsMut::new();
                match self { $(Self::$name(_inst) => { $(_inst.$result.values_mut(&mut out);)* })* }
                out
            }
        }
    };
}
pub(super) use instructions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Argument,
    Result,
}

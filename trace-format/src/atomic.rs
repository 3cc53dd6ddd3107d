//! The kinds of atomic operation. A file holds each by its name, so a new one needs no new version.

use std::fmt;

macro_rules! kinds {
    ($($kind:ident $name:literal $meaning:literal,)*) => {
        /// What an atomic operation does.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum AtomicKind {
            $(#[doc = $meaning] $kind,)*
            /// An operation of a later release, by its name.
            Unknown(String),
        }

        impl AtomicKind {
            /// Its name in files, in reports and in JSON.
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$kind => $name,)*
                    Self::Unknown(name) => name,
                }
            }

            pub(crate) fn from_name(name: String) -> Self {
                match name.as_str() {
                    $($name => Self::$kind,)*
                    _ => Self::Unknown(name),
                }
            }
        }
    };
}

kinds! {
    Load "load" "Reads the value.",
    Store "store" "Replaces the value, and returns nothing.",
    Exchange "exchange" "Replaces the value.",
    CompareExchange "compare-exchange" "Replaces the value if it is the expected one.",
    Increment "increment" "Adds one.",
    Decrement "decrement" "Subtracts one.",
    Add "add" "Adds the operand.",
    Subtract "subtract" "Subtracts the operand.",
    Min "min" "Keeps the smaller value.",
    Max "max" "Keeps the larger value.",
    And "and" "Bitwise and.",
    Or "or" "Bitwise or.",
    Xor "xor" "Bitwise exclusive or.",
}

impl AtomicKind {
    /// Whether several of them leave the same integer in memory in any order.
    pub fn commutes(&self) -> bool {
        use AtomicKind::*;
        match self {
            Load | Increment | Decrement | Add | Subtract | Min | Max | And | Or | Xor => true,
            Store | Exchange | CompareExchange | Unknown(_) => false,
        }
    }
}

impl fmt::Display for AtomicKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

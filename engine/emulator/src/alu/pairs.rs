//! Two operations as one, `outer(inner(a, b), c)`, which saves a pass over the lanes.

use std::marker::PhantomData;

use super::{Alu, Lanewise, Visitor, types};

struct Pair<Outer, Inner>(PhantomData<(Outer, Inner)>);

impl<Outer: Lanewise, Inner: Lanewise> Lanewise for Pair<Outer, Inner> {
    const ARITY: usize = 3;

    #[inline(always)]
    fn apply([a, b, c, _]: [u32; 4]) -> u32 {
        Outer::apply([Inner::apply([a, b, 0, 0]), c, 0, 0])
    }
}

macro_rules! pairs {
    ($([$($outer:ident)*] around $inners:tt)*) => {
        impl Alu {
            /// None unless the two make a pair.
            pub fn visit_pair<V: Visitor>(self, inner: Self, visitor: V) -> Option<V::Output> {
                match self {
                    $($(Self::$outer => pairs!(@inner $outer, inner, visitor, $inners),)*)*
                    _ => None,
                }
            }
        }
    };
    (@inner $outer:ident, $op:ident, $visitor:ident, [$($inner:ident)*]) => {
        match $op {
            $(Self::$inner => Some($visitor.visit::<Pair<types::$outer, types::$inner>>()),)*
            _ => None,
        }
    };
}

pairs! {
    [Add And Or Xor Mul] around [Add Sub Mul And Or Xor Shl Shr Sar RotateRight]
    [Shl Shr Sar] around [Add Sub Mul And]
    [Eq Ne] around [And]
    [ULt ULe SLt SLe UGt UGe SGt SGe] around [Add Sub]
    [FAdd FMul] around [FAdd FSub FMul]
}

impl Alu {
    pub fn pairs_with(self, inner: Self) -> bool {
        struct Exists;
        impl Visitor for Exists {
            type Output = ();
            fn visit<Op: Lanewise>(self) {}
        }
        self.visit_pair(inner, Exists).is_some()
    }
}

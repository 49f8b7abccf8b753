//! The operators, with their symbols and special methods.

use crate::{Name, name};
use std::cmp::Ordering;

macro_rules! define_operators {
    ($name:ident { $($variant:ident $symbol:literal $method:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($variant,)* }

        impl $name {
            /// All operators, indexed by discriminant.
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// Returns the operator's spelling in error messages.
            pub fn symbol(self) -> &'static str {
                match self { $($name::$variant => $symbol,)* }
            }

            pub fn method(self) -> Name {
                match self { $($name::$variant => name!(concat!("__", $method, "__")),)* }
            }
        }
    };
    (reflectable $name:ident { $($variant:ident $symbol:literal $method:literal,)* }) => {
        define_operators!($name { $($variant $symbol $method,)* });

        impl $name {
            pub fn reflected_method(self) -> Name {
                match self { $($name::$variant => name!(concat!("__r", $method, "__")),)* }
            }

            pub fn in_place_method(self) -> Name {
                match self { $($name::$variant => name!(concat!("__i", $method, "__")),)* }
            }
        }
    };
}

define_operators!(reflectable BinaryOp {
    Add "+" "add",
    Sub "-" "sub",
    Mul "*" "mul",
    MatMul "@" "matmul",
    TrueDiv "/" "truediv",
    FloorDiv "//" "floordiv",
    Mod "%" "mod",
    Pow "**" "pow",
    LShift "<<" "lshift",
    RShift ">>" "rshift",
    And "&" "and",
    Or "|" "or",
    Xor "^" "xor",
    DivMod "divmod()" "divmod",
});
define_operators!(UnaryOp { Neg "unary -" "neg", Pos "unary +" "pos", Invert "unary ~" "invert", Abs "abs()" "abs", });
define_operators!(CompareOp { Lt "<" "lt", Le "<=" "le", Eq "==" "eq", Ne "!=" "ne", Gt ">" "gt", Ge ">=" "ge", });

impl BinaryOp {
    pub fn is_bitwise(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
    }

    pub fn needs_integers(self) -> bool {
        self.is_bitwise() || matches!(self, BinaryOp::LShift | BinaryOp::RShift)
    }
}

impl CompareOp {
    /// Returns the equivalent operator for swapped operands.
    pub fn swap_operands(self) -> Self {
        match self {
            CompareOp::Lt => CompareOp::Gt,
            CompareOp::Le => CompareOp::Ge,
            CompareOp::Gt => CompareOp::Lt,
            CompareOp::Ge => CompareOp::Le,
            equality => equality,
        }
    }

    #[inline(always)]
    pub fn is_equality(self) -> bool {
        matches!(self, CompareOp::Eq | CompareOp::Ne)
    }

    /// Returns a mask whose bits 0, 1 and 2 are the comparison's result for less, equal and greater.
    #[inline(always)]
    pub fn to_ordering_mask(self) -> u8 {
        [0b001, 0b011, 0b010, 0b101, 0b100, 0b110][self as usize]
    }

    #[inline(always)]
    pub fn test_ordering(self, ordering: Ordering) -> bool {
        self.to_ordering_mask() >> (ordering as i8 + 1) & 1 == 1
    }

    /// Like `test_ordering`. An `ordering` of `None` means unordered operands, such as a NaN.
    #[inline(always)]
    pub fn test_partial_ordering(self, ordering: Option<Ordering>) -> bool {
        ordering.map_or(self == CompareOp::Ne, |ordering| self.test_ordering(ordering))
    }
}

//! The node classes of Python's `ast` module.

use std::sync::LazyLock;

/// An ASDL type: either a sum of kinds, or a product, which has one kind with the same name.
pub struct Category {
    pub name: &'static str,
    pub kinds: &'static [Kind],
    pub location: Location,
}

/// Whether a category's nodes have `lineno`, `col_offset`, `end_lineno` and `end_col_offset`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Absent,
    OptionalEnd,
    Required,
}

pub struct FieldDef {
    pub name: &'static str,
    /// A category's name, `identifier`, `string`, `int` or `constant`.
    pub type_name: &'static str,
    /// Whether the value, or in a list each item, may be None.
    pub is_optional: bool,
    pub is_list: bool,
}

macro_rules! define_grammar {
    ($($category:literal $location:ident { $($kind:ident $($fields:literal)?),* $(,)? })*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($($kind,)*)* }

        pub const CATEGORIES: &[Category] =
            &[$(Category { name: $category, kinds: &[$(Kind::$kind),*], location: Location::$location }),*];

        /// Each kind's name, signature and location.
        const KINDS: &[(&str, &str, Location)] =
            &[$($((stringify!($kind), concat!($($fields)?), Location::$location),)*)*];
    };
}

define_grammar! {
    "mod" Absent {
        Module "stmt* body, type_ignore* type_ignores",
        Interactive "stmt* body",
        Expression "expr body",
        FunctionType "expr* argtypes, expr returns",
    }
    "stmt" OptionalEnd {
        FunctionDef "identifier name, arguments args, stmt* body, expr* decorator_list, expr? returns, \
                     string? type_comment, type_param* type_params",
        AsyncFunctionDef "identifier name, arguments args, stmt* body, expr* decorator_list, expr? returns, \
                          string? type_comment, type_param* type_params",
        ClassDef "identifier name, expr* bases, keyword* keywords, stmt* body, expr* decorator_list, \
                  type_param* type_params",
        Return "expr? value",
        Delete "expr* targets",
        Assign "expr* targets, expr value, string? type_comment",
        TypeAlias "expr name, type_param* type_params, expr value",
        AugAssign "expr target, operator op, expr value",
        AnnAssign "expr target, expr annotation, expr? value, int simple",
        For "expr target, expr iter, stmt* body, stmt* orelse, string? type_comment",
        AsyncFor "expr target, expr iter, stmt* body, stmt* orelse, string? type_comment",
        While "expr test, stmt* body, stmt* orelse",
        If "expr test, stmt* body, stmt* orelse",
        With "withitem* items, stmt* body, string? type_comment",
        AsyncWith "withitem* items, stmt* body, string? type_comment",
        Match "expr subject, match_case* cases",
        Raise "expr? exc, expr? cause",
        Try "stmt* body, excepthandler* handlers, stmt* orelse, stmt* finalbody",
        TryStar "stmt* body, excepthandler* handlers, stmt* orelse, stmt* finalbody",
        Assert "expr test, expr? msg",
        Import "alias* names",
        ImportFrom "identifier? module, alias* names, int? level",
        Global "identifier* names",
        Nonlocal "identifier* names",
        Expr "expr value",
        Pass, Break, Continue,
    }
    "expr" OptionalEnd {
        BoolOp "boolop op, expr* values",
        NamedExpr "expr target, expr value",
        BinOp "expr left, operator op, expr right",
        UnaryOp "unaryop op, expr operand",
        Lambda "arguments args, expr body",
        IfExp "expr test, expr body, expr orelse",
        Dict "expr?* keys, expr* values",
        Set "expr* elts",
        ListComp "expr elt, comprehension* generators",
        SetComp "expr elt, comprehension* generators",
        DictComp "expr key, expr value, comprehension* generators",
        GeneratorExp "expr elt, comprehension* generators",
        Await "expr value",
        Yield "expr? value",
        YieldFrom "expr value",
        Compare "expr left, cmpop* ops, expr* comparators",
        Call "expr func, expr* args, keyword* keywords",
        FormattedValue "expr value, int conversion, expr? format_spec",
        Interpolation "expr value, constant str, int conversion, expr? format_spec",
        JoinedStr "expr* values",
        TemplateStr "expr* values",
        Constant "constant value, string? kind",
        Attribute "expr value, identifier attr, expr_context ctx",
        Subscript "expr value, expr slice, expr_context ctx",
        Starred "expr value, expr_context ctx",
        Name "identifier id, expr_context ctx",
        List "expr* elts, expr_context ctx",
        Tuple "expr* elts, expr_context ctx",
        Slice "expr? lower, expr? upper, expr? step",
    }
    "expr_context" Absent { Load, Store, Del }
    "boolop" Absent { And, Or }
    "operator" Absent { Add, Sub, Mult, MatMult, Div, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, FloorDiv }
    "unaryop" Absent { Invert, Not, UAdd, USub }
    "cmpop" Absent { Eq, NotEq, Lt, LtE, Gt, GtE, Is, IsNot, In, NotIn }
    "comprehension" Absent { comprehension "expr target, expr iter, expr* ifs, int is_async" }
    "excepthandler" OptionalEnd { ExceptHandler "expr? type, identifier? name, stmt* body" }
    "arguments" Absent {
        arguments "arg* posonlyargs, arg* args, arg? vararg, arg* kwonlyargs, expr?* kw_defaults, arg? kwarg, \
                   expr* defaults"
    }
    "arg" OptionalEnd { arg "identifier arg, expr? annotation, string? type_comment" }
    "keyword" OptionalEnd { keyword "identifier? arg, expr value" }
    "alias" OptionalEnd { alias "identifier name, identifier? asname" }
    "withitem" Absent { withitem "expr context_expr, expr? optional_vars" }
    "match_case" Absent { match_case "pattern pattern, expr? guard, stmt* body" }
    "pattern" Required {
        MatchValue "expr value",
        MatchSingleton "constant value",
        MatchSequence "pattern* patterns",
        MatchMapping "expr* keys, pattern* patterns, identifier? rest",
        MatchClass "expr cls, pattern* patterns, identifier* kwd_attrs, pattern* kwd_patterns",
        MatchStar "identifier? name",
        MatchAs "pattern? pattern, identifier? name",
        MatchOr "pattern* patterns",
    }
    "type_ignore" Absent { TypeIgnore "int lineno, string tag" }
    "type_param" Required {
        TypeVar "identifier name, expr? bound, expr? default_value",
        ParamSpec "identifier name, expr? default_value",
        TypeVarTuple "identifier name, expr? default_value",
    }
}

impl Category {
    pub fn find_by_name(name: &str) -> Option<&'static Category> {
        CATEGORIES.iter().find(|category| category.name == name)
    }

    pub fn is_sum(&self) -> bool {
        self.kinds[0].name() != self.name
    }

    /// Returns whether none of `kinds` has fields, as with operators, so that each can be a singleton.
    pub fn is_enumeration(&self) -> bool {
        self.kinds.iter().all(|kind| kind.signature().is_empty())
    }
}

impl Kind {
    pub const COUNT: usize = KINDS.len();

    pub fn name(self) -> &'static str {
        KINDS[self as usize].0
    }

    /// Returns the field declarations, in ASDL syntax.
    pub fn signature(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn location(self) -> Location {
        KINDS[self as usize].2
    }

    pub fn fields(self) -> &'static [FieldDef] {
        static FIELDS: LazyLock<Vec<Vec<FieldDef>>> = LazyLock::new(|| {
            KINDS.iter().map(|(_, signature, _)| signature.split(", ").filter_map(FieldDef::parse).collect()).collect()
        });
        &FIELDS[self as usize]
    }
}

impl FieldDef {
    fn parse(text: &'static str) -> Option<FieldDef> {
        let (declared_type, name) = text.split_once(' ')?;
        let type_name = declared_type.trim_end_matches(['?', '*']);
        Some(FieldDef {
            name,
            type_name,
            is_optional: declared_type.contains('?'),
            is_list: declared_type.contains('*'),
        })
    }
}

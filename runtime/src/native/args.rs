//! Call arguments, passed without allocating a tuple or a dict.

use crate::prelude::*;

/// Positional values, then the values of the keywords in `names`, which are distinct interned strings.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    values: &'a [Value],
    names: Option<Gc<Tuple>>,
}

impl<'a> Args<'a> {
    pub const EMPTY: Args<'static> = Args { values: &[], names: None };

    #[inline(always)]
    pub fn new(values: &'a [Value], names: Option<Gc<Tuple>>) -> Self {
        debug_assert!(names.is_none_or(|names| (1..=values.len()).contains(&names.len())));
        Args { values, names }
    }

    /// # Safety
    /// `values` must point at `count` values that outlive the call.
    #[inline(always)]
    pub unsafe fn from_raw(values: *const Value, count: usize, names: Option<Gc<Tuple>>) -> Self {
        // SAFETY: the caller guarantees that `values` points at `count` values that outlive the call.
        Args::new(unsafe { std::slice::from_raw_parts(values, count) }, names)
    }

    #[inline(always)]
    pub fn values(self) -> &'a [Value] {
        self.values
    }

    #[inline(always)]
    pub fn names(self) -> Option<Gc<Tuple>> {
        self.names
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    #[inline(always)]
    pub fn positional(self) -> &'a [Value] {
        &self.values[..self.values.len() - self.names.map_or(0, |tuple| tuple.len())]
    }

    #[inline(always)]
    pub fn keywords(self) -> impl Iterator<Item = (Name, Value)> + use<'a> {
        let names = self.names.map_or(&[][..], |tuple| tuple.as_slice());
        let to_name = |name: &Value| name.downcast().map_or_else(|| name!(""), Name::intern);
        names.iter().zip(&self.values[self.positional().len()..]).map(move |(name, &value)| (to_name(name), value))
    }

    /// Returns the arguments without the first `count` positional values, or without any if there are fewer.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Args { values: &self.values[count.min(self.positional().len())..], names: self.names }
    }

    /// Calls `callback` with `first` prepended to the arguments.
    #[inline]
    pub fn with_first<R>(self, first: Value, callback: impl FnOnce(Args) -> R) -> R {
        match *self.values {
            [] => callback(Args::new(&[first], self.names)),
            [a] => callback(Args::new(&[first, a], self.names)),
            [a, b] => callback(Args::new(&[first, a, b], self.names)),
            [a, b, c] => callback(Args::new(&[first, a, b, c], self.names)),
            _ => callback(Args::new(&ValueVec::with_first(first, self.values), self.names)),
        }
    }
}

impl<'a> From<&'a [Value]> for Args<'a> {
    #[inline(always)]
    fn from(values: &'a [Value]) -> Self {
        Args { values, names: None }
    }
}

/// A parameter type that receives the keyword arguments not bound to another parameter, like `**kwargs`.
#[derive(Clone, Copy)]
pub struct Keywords<'a> {
    pub(super) args: Args<'a>,
    pub(super) bound_names: &'static [&'static str],
}

impl<'a> Keywords<'a> {
    pub fn iter(self) -> impl Iterator<Item = (Name, Value)> + use<'a> {
        self.args.keywords().filter(move |(name, _)| !self.bound_names.iter().any(|bound_name| name.eq_str(bound_name)))
    }

    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    pub fn to_dict(self) -> Gc<Dict> {
        let dict = Dict::new();
        self.iter().for_each(|(name, value)| dict.set_name(name, value));
        dict
    }
}

impl<'a> From<Args<'a>> for Keywords<'a> {
    fn from(args: Args<'a>) -> Self {
        Keywords { args, bound_names: &[] }
    }
}

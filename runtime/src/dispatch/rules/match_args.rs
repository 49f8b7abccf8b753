//! `__match_args__`: the attributes that the positional sub-patterns of a class pattern match.

use crate::ClassFlags;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum MatchArgs {
    /// The only sub-pattern matches the subject itself, as in `int(x)`.
    Subject,
    /// The leading elements of `__match_args__`, one for each sub-pattern.
    Attributes(&'static [Value]),
}

#[derive(Clone, Copy)]
pub enum MatchArgsError {
    NotTuple(Value),
    TooManyPatterns { max_count: usize, count: usize },
    NotString(Value),
    DuplicateAttribute(Name),
}

impl MatchArgs {
    /// Interprets `attribute`, the `__match_args__` of `class`, for `count` positional sub-patterns.
    #[inline]
    pub fn parse(class: Gc<Class>, attribute: Option<Value>, count: usize) -> Result<Self, MatchArgsError> {
        let names = match attribute {
            Some(names) => Some(names.downcast_exact::<Tuple>().ok_or(MatchArgsError::NotTuple(names))?.as_slice()),
            None if class.has_flag(ClassFlags::MATCH_SELF) => None,
            None => Some(&[][..]),
        };
        let max_count = names.map_or(1, <[Value]>::len);
        if count > max_count {
            return Err(MatchArgsError::TooManyPatterns { max_count, count });
        }
        Ok(names.map_or(MatchArgs::Subject, |names| MatchArgs::Attributes(&names[..count])))
    }

    /// Like `parse`, but finds the attribute with `lookup`, which searches the MRO of `class`. Returns `None` if the
    /// attribute is invalid, or if a metaclass could supply another one.
    pub fn resolve(class: Gc<Class>, count: usize, lookup: impl FnOnce(Name) -> Option<Value>) -> Option<Self> {
        let attribute = class.as_value().class().is::<Class>().then(|| lookup(name!("__match_args__")))?;
        Self::parse(class, attribute, count).ok()
    }

    /// Returns the attribute that the sub-pattern at `index` matches, or `None` if it matches the subject.
    #[inline]
    pub fn get_name(self, index: usize) -> Result<Option<Name>, MatchArgsError> {
        let MatchArgs::Attributes(names) = self else { return Ok(None) };
        let name = names[index].downcast_exact::<Str>().ok_or(MatchArgsError::NotString(names[index]))?;
        Ok(Some(Name::intern(name)))
    }

    /// Checks that the attribute names are strings that differ from each other and from the pattern's `keywords`.
    #[inline]
    pub fn check_names(self, keywords: Option<Gc<Tuple>>) -> Result<(), MatchArgsError> {
        let MatchArgs::Attributes(names) = self else { return Ok(()) };
        let keywords = keywords.map_or(&[][..], |tuple| tuple.as_slice());
        for index in 0..names.len() {
            let mut other_names = names[..index].iter().chain(keywords).filter_map(|other| other.downcast::<Str>());
            if let Some(name) = self.get_name(index)?
                && other_names.any(|other| other.equals(name.as_gc()))
            {
                return Err(MatchArgsError::DuplicateAttribute(name));
            }
        }
        Ok(())
    }
}

impl MatchArgsError {
    #[cold]
    pub fn raise(self, vm: &Vm, class: Gc<Class>) -> Raised {
        let class = class.get_display_name();
        vm.type_error(match self {
            Self::NotTuple(names) => format!("{class}.__match_args__ must be a tuple (got {})", names.type_name()),
            Self::TooManyPatterns { max_count, count } => {
                let plural = if max_count == 1 { "" } else { "s" };
                format!("{class}() accepts {max_count} positional sub-pattern{plural} ({count} given)")
            }
            Self::NotString(name) => format!("__match_args__ elements must be strings (got {})", name.type_name()),
            Self::DuplicateAttribute(name) => format!("{class}() got multiple sub-patterns for attribute '{name}'"),
        })
    }
}

//! Matching against a tuple of classes in `isinstance`, `issubclass` and `except`. Shared by the interpreter and JIT.

use crate::prelude::*;

/// The result of examining one member of a tuple.
pub enum MemberTest<Members> {
    /// The member is a tuple itself.
    Nested(Members),
    /// The member is not a tuple. True ends the search.
    Done(bool),
}

impl Vm {
    /// Tests `members` depth first, from left to right, as `isinstance` and `issubclass` do, and returns true at the
    /// first match. Nesting that is too deep raises RecursionError, whose message ends with `context`.
    pub fn search_class_tuple<Members: IntoIterator>(
        &self,
        members: Members,
        context: &str,
        test_member: &mut impl FnMut(Members::Item) -> PyResult<MemberTest<Members>>,
    ) -> PyResult<bool> {
        self.with_recursion_guard(context, || {
            for member in members {
                let is_match = match test_member(member)? {
                    MemberTest::Nested(inner) => self.search_class_tuple(inner, context, test_member)?,
                    MemberTest::Done(is_match) => is_match,
                };
                if is_match {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Applies `search_class_tuple` to values. `test_class` receives each member that is not a tuple.
    #[inline]
    pub fn search_classes(
        &self,
        members: &[Value],
        context: &str,
        mut test_class: impl FnMut(Value) -> PyResult<bool>,
    ) -> PyResult<bool> {
        self.search_class_tuple(members, context, &mut |&member: &Value| match member.downcast::<Tuple>() {
            Some(tuple) => Ok(MemberTest::Nested(tuple.as_slice())),
            None => test_class(member).map(MemberTest::Done),
        })
    }

    /// Returns whether an `except class_info` clause catches `exception`.
    pub fn match_exception(&self, exception: Value, class_info: Value) -> PyResult<bool> {
        (exception.class().is_caught_by(class_info))
            .ok_or_else(|| self.type_error("catching classes that do not inherit from BaseException is not allowed"))
    }
}

/// Returns the members of `class_info` if it is a tuple, and otherwise `class_info` alone.
pub fn get_class_tuple_members(class_info: &Value) -> &[Value] {
    class_info.downcast::<Tuple>().map_or(std::slice::from_ref(class_info), |tuple| tuple.as_slice())
}

impl Class {
    /// Returns whether `except class_info` catches this class, or `None` unless `class_info` is an exception class or a
    /// flat tuple of them. The members after a match are validated too.
    pub fn is_caught_by(&self, class_info: Value) -> Option<bool> {
        get_class_tuple_members(&class_info).iter().try_fold(false, |is_caught, member| {
            let class = member.downcast::<Class>().filter(|class| class.layout().has_payload::<BaseException>())?;
            Some(is_caught || self.is_subclass_of(class))
        })
    }
}

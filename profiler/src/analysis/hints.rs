//! The changes that a report suggests, and the callees that have one. `tests/profile/hints.py` measures each hint.

use crate::model::FindingKind::{self, *};
use crate::model::{Function, Origin};

pub const JIT_OFF: &str = "run the program with --jit";
pub const TRACING: &str = "run the program without the debugger, coverage tool or cProfile";

/// `NotCompiled` and `Deoptimized` usually have a more specific hint, which comes from the JIT's recorded reason.
pub fn get_hint(kind: FindingKind) -> &'static str {
    match kind {
        MegamorphicTypes => "move what varies from classes into data, so that the objects share a class",
        MegamorphicLayouts => "set every attribute in __init__, in one order, so that instances share a layout",
        MegamorphicCallees => "replace the many similar functions with one that takes their differences as data",
        ReflectedOperator => "the first method returns NotImplemented: swap the operands, or handle this type there",
        Invalidation => "keep the changing value in an instance or a container, instead of assigning it to the class",
        InstanceDict => "read the attributes by name: vars() and __dict__ move them to a slower dict permanently",
        DeepCopy => "copy only the parts that will be changed, for example with dict(), list() or copy.replace()",
        PatternLookup => "call re.compile() once, at module level, and use the pattern's methods",
        Logging => "log one summary instead of each item, or lower these messages to a disabled level",
        DateParsing => "parse ISO 8601 text with datetime.fromisoformat()",
        StackInspection => "pass the values that the callee needs, instead of reading them from the call stack",
        ClassCreation => "create the class once, at module level",
        DatabaseQuery => "fetch the rows in one query, with select_related(), prefetch_related() or in_bulk()",
        LinearSearch => "keep the items in a set or a dict, which finds one without a scan",
        ListShift => "use a collections.deque, which adds and removes at the front without moving the other items",
        Sorting => "sort once outside the loop, or use min(), max() or heapq if only the first items are needed",
        Concatenation => "append the pieces to a list, and join them once",
        Formatting => "format the text only when it is used, and build its constant parts outside the loop",
        Exceptions => "test for the common case instead of raising and catching an exception",
        LibraryCall | NativeCall => "call it less often: move it out of the loop, or cache its result",
        NotCompiled | Deoptimized | HotFunction => {
            "do less work: call it less often, or cache its results with functools.cache if its arguments repeat"
        }
        Collector => "keep fewer objects alive: process the data as a stream, or store numbers in arrays",
        Imports => "import a module that few runs need inside the function that uses it",
    }
}

/// Returns whether the hint of `kind` is about a site's own dispatch.
pub fn is_dispatch_kind(kind: FindingKind) -> bool {
    kind <= InstanceDict
}

/// Returns whether the hint of `kind` is about a particular callee.
pub fn is_callee_kind(kind: FindingKind) -> bool {
    (DeepCopy..=Concatenation).contains(&kind)
}

/// Returns the kind of finding for time in `callee`, if it is known to have a faster alternative.
pub fn classify_callee(callee: &Function) -> Option<FindingKind> {
    if callee.origin == Origin::Native {
        return Some(match &*callee.name {
            "list.__contains__" | "list.index" | "list.count" | "list.remove" | "tuple.__contains__" => LinearSearch,
            "list.pop" | "list.insert" => ListShift,
            "sorted" | "list.sort" => Sorting,
            "str.__add__" | "bytes.__add__" => Concatenation,
            "format" | "str.format" | "str.__mod__" => Formatting,
            "sys._getframe" | "locals" => StackInspection,
            "__build_class__" => ClassCreation,
            "datetime.strptime" => DateParsing,
            _ => return None,
        });
    }
    Some(match (&*callee.module, &*callee.name) {
        ("copy", "deepcopy") => DeepCopy,
        ("re", "_compile") => PatternLookup,
        ("logging", "Logger._log") => Logging,
        ("_strptime", _) => DateParsing,
        ("inspect", "stack" | "getouterframes") => StackInspection,
        ("collections", "namedtuple") | ("dataclasses", "_process_class") => ClassCreation,
        ("django.db.models.query", "QuerySet.get" | "QuerySet._fetch_all") => DatabaseQuery,
        _ => return None,
    })
}

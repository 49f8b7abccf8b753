//! `_sre`: regular expressions.
//!
//! `re` compiles a pattern to CPython's pattern code. `parse` converts that to a tree, `program` compiles the tree to
//! instructions annotated with first-byte sets, and `matcher` executes them directly on UTF-8 or bytes.
//! Positions are byte offsets, and are converted to character indices only when Python code reads them.

mod class;
mod match_object;
mod matcher;
mod parse;
mod pattern;
mod prefilter;
mod program;
mod subject;
mod template;

use class::CaseFold;
use gantry_runtime::prelude::*;
use pattern::Pattern;
use template::Template;

/// The version of the pattern code.
const MAGIC: u32 = 20_230_612;
const UNBOUNDED: u32 = u32::MAX;

struct Sre;

#[py_functions]
impl Sre {
    /// Creates a pattern object from the pattern code `code`.
    #[py(signature = (pattern, flags, code, groups, groupindex, indexgroup))]
    fn compile(
        vm: &Vm,
        pattern: Value,
        flags: i32,
        code: Gc<List>,
        groups: isize,
        groupindex: Gc<Dict>,
        indexgroup: Gc<Tuple>,
    ) -> PyResult<Gc<Pattern>> {
        let to_word = |item: Value| match Int::to_i64(item).map(u32::try_from) {
            Some(Ok(word)) => Ok(word),
            _ if Int::is_int(item) => Err(vm.overflow_error("regular expression code size limit exceeded")),
            _ => Err(vm.type_error("an integer is required")),
        };
        Pattern::new(
            vm,
            pattern,
            flags,
            code.iter().map(to_word).collect::<PyResult<_>>()?,
            groups,
            groupindex,
            indexgroup,
        )
    }

    /// Creates a replacement template from `items`, which alternates literals and group indices.
    #[py(signature = (pattern, template, /))]
    fn template(vm: &Vm, _pattern: Value, items: Gc<List>) -> PyResult<Gc<Template>> {
        Template::new(vm, items.to_tuple())
    }

    /// Returns the size in bytes of a word of pattern code.
    fn getcodesize() -> usize {
        size_of::<u32>()
    }

    fn ascii_iscased(character: i32) -> bool {
        CaseFold::Ascii.is_cased(character as u32)
    }

    fn unicode_iscased(character: i32) -> bool {
        CaseFold::Unicode.is_cased(character as u32)
    }

    fn ascii_tolower(character: i32) -> i32 {
        CaseFold::Ascii.to_lower(character as u32) as i32
    }

    fn unicode_tolower(character: i32) -> i32 {
        CaseFold::Unicode.to_lower(character as u32) as i32
    }
}

pub static MODULE: ModuleDef = ModuleDef {
    name: "_sre",
    doc: "The matching engine of the re module.",
    functions: &[Sre::MEMBERS],
    classes: &[],
    init: |_, module| {
        module.add("MAGIC", MAGIC);
        module.add("CODESIZE", Sre::getcodesize());
        module.add("MAXREPEAT", UNBOUNDED);
        module.add("MAXGROUPS", parse::MAX_GROUPS);
        Ok(())
    },
};

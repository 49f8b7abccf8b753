//! The `Helper` operations, which share one handler. Those that dispatch cache the plans of one selector at their site.

use super::{calls, expect_type, matching, names, sequences};
use crate::Function;
use crate::builtins::import;
use crate::feedback::{FeedbackFlags, Site};
use crate::frame::{self, StackEntry};
use crate::objects::traceback::Traceback;
use crate::objects::{awaitable, generator};
use gantry_compiler::{AwaitSource, Conversion, Helper, Instr};
use gantry_runtime::IntoResult;
use gantry_runtime::prelude::*;
use gantry_runtime::types::cell::ClosureCell;
use gantry_runtime::types::template::{Interpolation, Template};
use gantry_runtime::types::typing::{Generic, LazyValue, ParamSpec, TypeAlias, TypeVar, TypeVarTuple};

/// Runs the `Instr::Helper` at a site, on the values of its operands.
pub type HelperFn = fn(&Vm, Site, &[Value]) -> PyResult;

/// Returns the implementation of `helper`. The frequent ones have a copy of `run_helper` that is specialized for them.
pub fn select_helper_fn(helper: Helper) -> HelperFn {
    macro_rules! specialize {
        ($($specialized:expr),*) => {$(
            if helper == $specialized {
                return |vm, site, operands| run_helper(vm, site, $specialized, operands);
            }
        )*};
    }
    specialize!(
        Helper::Concat,
        Helper::Format(Conversion::None),
        Helper::DeleteAttr,
        Helper::DeleteItem,
        Helper::ExceptionMatches,
        Helper::ListExtend,
        Helper::MergeKeywords,
        Helper::YieldFromIterator,
        Helper::AwaitIterator(AwaitSource::Await),
        Helper::AsyncNext
    );
    |vm, site, operands| match site.code_block.unit().instructions[site.pc as usize] {
        Instr::Helper { helper, .. } => run_helper(vm, site, helper, operands),
        _ => unreachable!("expected `Instr::Helper` at `site`"),
    }
}

#[inline(always)]
fn run_helper(vm: &Vm, site: Site, helper: Helper, operands: &[Value]) -> PyResult {
    let code_block = site.code_block;
    let get_name = |index: usize| expect_type::<Str>(vm, operands[index]).map(Name::intern);
    let get_number = |index: usize| {
        let count = operands[index].as_small_int().and_then(|count| u32::try_from(count).ok());
        count.map(|count| count as usize).ok_or_else(|| vm.error::<exc::SystemError>("expected an item count"))
    };
    let get_function = || expect_type::<Function>(vm, operands[0]);
    match helper {
        Helper::DeleteAttr => vm.delete_attr_with_cache(site, operands[0], get_name(1)?).into_result(vm),
        Helper::DeleteItem => vm.delete_item(operands[0], operands[1]).into_result(vm),
        Helper::DeleteGlobal => {
            let name = get_name(0)?;
            vm.initialize_lazy_name(name)?;
            code_block
                .globals
                .remove_name(name)
                .map(|_| Value::NONE)
                .ok_or_else(|| names::raise_undefined_name(vm, name))
        }
        Helper::DeleteName => {
            let name = get_name(1)?;
            vm.initialize_lazy_name(name)?;
            let deleted = vm.catch_exception::<exc::Exception, _>(vm.delete_item(operands[0], operands[1]))?;
            deleted.ok_or_else(|| names::raise_undefined_name(vm, name)).into_result(vm)
        }
        Helper::EmptyCell => {
            expect_type::<ClosureCell>(vm, operands[0])?.set(None);
            Ok(Value::NONE)
        }
        Helper::LoadFromNamespaceOrCell => {
            let (name, cell) = (get_name(1)?, expect_type::<ClosureCell>(vm, operands[2])?);
            vm.get_item_opt(operands[0], operands[1])?.or(cell.get()).ok_or_else(|| names::raise_unbound_free(vm, name))
        }
        Helper::LoadFromNamespaceOrGlobals => vm
            .get_item_opt(operands[0], operands[1])?
            .map_or_else(|| names::lookup_global(vm, code_block, get_name(1)?), Ok),

        Helper::BuildSet => {
            let set = Set::new();
            operands.iter().try_for_each(|&item| set.add(vm, item).map(drop)).map(|()| set.as_value())
        }
        Helper::ListExtend if !vm.is_iterable(operands[1]) => {
            Err(vm.type_error(format!("Value after * must be an iterable, not {}", operands[1].type_name())))
        }
        Helper::ListExtend => {
            expect_type::<List>(vm, operands[0])?.extend_from_iterable(vm, operands[1]).into_result(vm)
        }
        Helper::ListToTuple => vm.to_tuple(operands[0]).into_result(vm),
        Helper::SetUpdate => expect_type::<Set>(vm, operands[0])?.update(vm, operands[1]).into_result(vm),
        Helper::DictUpdate => {
            let merged = vm.catch_exception::<exc::AttributeError, _>(
                expect_type::<Dict>(vm, operands[0])?.merge(vm, operands[1]),
            )?;
            merged
                .ok_or_else(|| vm.type_error(format!("'{}' object is not a mapping", operands[1].type_name())))
                .into_result(vm)
        }
        Helper::MergeKeywords => {
            calls::merge_keywords(vm, expect_type(vm, operands[0])?, operands[1], operands[2]).into_result(vm)
        }
        Helper::UnpackStarred => {
            sequences::unpack_starred(vm, operands[0], get_number(1)?, get_number(2)?).into_result(vm)
        }

        Helper::Format(Conversion::None | Conversion::Str)
            if let &[text] = operands
                && text.downcast_exact::<Str>().is_some() =>
        {
            Ok(text)
        }
        Helper::Format(conversion) => {
            site.set_flags(FeedbackFlags::NOT_STR);
            let value = match conversion {
                Conversion::None => operands[0],
                Conversion::Str => vm.str(operands[0])?.as_value(),
                Conversion::Repr => vm.repr(operands[0])?.as_value(),
                Conversion::Ascii => vm.format_ascii_repr(operands[0])?.as_value(),
            };
            let spec = operands.get(1).map_or(Ok(Str::empty()), |&spec| expect_type(vm, spec))?;
            vm.format_with_cache(site, value, spec).into_result(vm)
        }
        Helper::Concat => concat_strings(operands).ok_or_else(|| vm.memory_error()),
        Helper::BuildInterpolation => {
            Interpolation::new(operands[0], operands[1], operands[2], operands[3]).into_result(vm)
        }
        Helper::BuildTemplate => {
            Template::new(expect_type(vm, operands[0])?, expect_type(vm, operands[1])?).into_result(vm)
        }

        Helper::SetDefaults => {
            get_function()?.set_defaults(operands[1].downcast());
            Ok(Value::NONE)
        }
        Helper::SetKeywordDefaults => {
            get_function()?.set_keyword_defaults(operands[1].downcast());
            Ok(Value::NONE)
        }
        Helper::SetAnnotate => {
            let details = get_function()?.get_or_create_details();
            details.annotate.set(details, Some(operands[1]));
            Ok(Value::NONE)
        }
        Helper::SetTypeParams => {
            let details = get_function()?.get_or_create_details();
            details.type_params.set(details, operands[1].downcast());
            Ok(Value::NONE)
        }
        Helper::LoadBuildClass => vm
            .get_item_opt(code_block.builtins, name!("__build_class__").as_value())?
            .ok_or_else(|| vm.error::<exc::NameError>("__build_class__ not found")),
        Helper::SetUpAnnotations => match vm.get_item_opt(operands[0], name!("__annotations__").as_value())? {
            Some(_) => Ok(Value::NONE),
            None => {
                vm.set_item(operands[0], name!("__annotations__").as_value(), Dict::new().as_value()).into_result(vm)
            }
        },
        Helper::LoadAssertionError => Ok(exc::AssertionError::class().as_value()),
        Helper::LoadNotImplementedError => Ok(exc::NotImplementedError::class().as_value()),
        Helper::Display => {
            let hook = vm.get_attr_opt(vm.import("sys")?, name!("displayhook"))?;
            vm.call(hook.ok_or_else(|| vm.runtime_error("lost sys.displayhook"))?, operands)
        }

        Helper::ImportName => import::import_name(vm, code_block, get_name(0)?, operands[1], operands[2], operands[3]),
        Helper::ImportFrom => import::import_from(vm, operands[0], get_name(1)?),
        Helper::ImportStar => import::import_star(vm, operands[0], operands[1]).into_result(vm),

        Helper::ExceptionMatches => vm.match_exception(operands[0], operands[1]).into_result(vm),
        Helper::ExceptionInfo => {
            let exception = expect_type::<BaseException>(vm, operands[0])?;
            (operands[0].class(), exception, exception.traceback.get()).into_result(vm)
        }
        Helper::SplitExceptionGroup => split_exception_group(vm, operands[0], operands[1]),
        Helper::MergeExceptionGroups => vm.merge_exception_groups(operands[0], expect_type(vm, operands[1])?),

        Helper::YieldFromIterator => generator::get_yield_from_iterator(vm, code_block, operands[0]),
        Helper::AwaitIterator(source) => awaitable::get_awaitable_iterator(vm, site, operands[0], source),
        Helper::AsyncIterator => awaitable::get_async_iterator(vm, site, operands[0]),
        Helper::AsyncNext => awaitable::get_anext_awaitable(vm, site, operands[0]),
        Helper::EndAsyncFor if operands[0].has_class(exc::StopAsyncIteration::class()) => Ok(Value::NONE),
        Helper::EndAsyncFor => Err(vm.reraise(expect_type(vm, operands[0])?)),

        Helper::MatchSequence { starred } => {
            matching::match_sequence(vm, operands[0], get_number(1)?, starred).into_result(vm)
        }
        Helper::MatchItemFromEnd => {
            vm.get_item(operands[0], (vm.len(operands[0])? as isize - get_number(1)? as isize).into_value())
        }
        Helper::MatchMapping => matching::match_mapping(vm, operands[0], expect_type(vm, operands[1])?).into_result(vm),
        Helper::MatchRest => {
            matching::copy_remaining_items(vm, operands[0], expect_type(vm, operands[1])?).into_result(vm)
        }

        Helper::MakeTypeVar { constrained } => {
            let (supplied, absent) = (LazyValue::from_evaluator(operands[1].to_option()), LazyValue::default());
            let (bound, constraints) = if constrained { (absent, supplied) } else { (supplied, absent) };
            TypeVar::from_declaration(TypeVar::class(), expect_type(vm, operands[0])?, bound, constraints)
                .into_result(vm)
        }
        Helper::MakeParamSpec | Helper::MakeTypeVarTuple => {
            let class = if helper == Helper::MakeParamSpec { ParamSpec::class() } else { TypeVarTuple::class() };
            TypeVar::from_declaration(class, expect_type(vm, operands[0])?, LazyValue::default(), LazyValue::default())
                .into_result(vm)
        }
        Helper::SetTypeParamDefault => expect_type::<TypeVar>(vm, operands[0])
            .map(|parameter| parameter.set_default_evaluator(operands[1]))
            .into_result(vm),
        Helper::SubscriptGeneric => Generic::create_alias(vm, expect_type(vm, operands[0])?),
        Helper::MakeTypeAlias => {
            let value = LazyValue::from_evaluator(Some(operands[2]));
            TypeAlias::new(vm, expect_type(vm, operands[0])?, operands[1].downcast(), value).into_result(vm)
        }
    }
}

/// Implements `Helper::Concat`. Returns `None` if out of memory.
#[inline]
pub fn concat_strings(strings: &[Value]) -> Option<Value> {
    let iter_parts = || strings.iter().filter_map(|part| part.downcast::<Str>());
    let write_parts = |buffer: &mut [u8]| {
        gantry_runtime::types::text::raw::copy_parts(buffer, iter_parts().map(|text| text.as_bytes()))
    };
    // SAFETY: the parts are valid WTF-8, and their lengths sum to the length of `buffer`.
    let joined = unsafe {
        Str::try_write(
            iter_parts().map(|text| text.len()).sum(),
            iter_parts().map(|text| text.byte_len()).sum(),
            write_parts,
        )
    };
    joined.map(|text| text.as_value())
}

fn split_exception_group(vm: &Vm, exception: Value, handler_type: Value) -> PyResult {
    let (matching, rest) = vm.split_exception_group(exception, handler_type)?;
    // The traceback of the group that wraps a non-group `exception` starts at the current frame.
    if let Some(wrapper) = matching.downcast().filter(|_| !exception.has_class(exc::BaseExceptionGroup::class()))
        && let Some(StackEntry::Interpreted(frame)) = frame::iter_stack(vm).next()
    {
        Traceback::add_entry(wrapper, frame);
    }
    Ok((matching, rest).into_value())
}

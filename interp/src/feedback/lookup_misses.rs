//! Feedback about lookup misses (a missing key, index, attribute or next item) that are caught in the same function.
//! Compiled code can handle such a miss without raising.
//!
//! Operand types come from the site's feedback, since the registers may be stale if compiled code ran the instruction.

use crate::Generator;
use crate::feedback::{FeedbackFlags, FeedbackKind, Site};
use gantry_compiler::Instr;
use gantry_runtime::Shape;
use gantry_runtime::dispatch::plan::Plan;
use gantry_runtime::native::{Intrinsic, NativeFunction};
use gantry_runtime::prelude::*;
use gantry_runtime::types::dict::iterator::{ItemIterator, KeyIterator, ValueIterator};
use gantry_runtime::types::list::iterator::ListIterator;
use gantry_runtime::types::range::RangeIterator;
use gantry_runtime::types::str::iterator::StrIterator;
use gantry_runtime::types::tuple::TupleIterator;

/// Returns whether exhaustion of an iterator of `class` can be detected without creating its StopIteration, whose value
/// is absent or is a generator's return value.
pub fn stops_without_value(class: Gc<Class>) -> bool {
    class.is::<ListIterator>()
        || class.is::<TupleIterator>()
        || class.is::<RangeIterator>()
        || class.is::<StrIterator>()
        || class.is::<KeyIterator>()
        || class.is::<ValueIterator>()
        || class.is::<ItemIterator>()
        || class.is::<Generator>()
}

fn is_lookup_miss(site: Site, class: Gc<Class>) -> bool {
    let iter_subscripted_classes = || {
        site.iter_targets(FeedbackKind::Plan).filter_map(|(plan, _)| Some(plan.downcast::<Plan>()?.shapes()?.0.class()))
    };
    let calls_intrinsic = |expected| {
        site.iter_targets(FeedbackKind::Callee)
            .any(|(callee, _)| NativeFunction::get_intrinsic(callee) == Some(expected))
    };
    match site.code_block.unit().instructions[site.pc as usize] {
        Instr::LoadAttr { .. } | Instr::LoadMethod { .. } => class.is::<exc::AttributeError>(),
        Instr::LoadItem { .. } if class.is::<exc::KeyError>() => {
            iter_subscripted_classes().any(|class| class.is::<Dict>())
        }
        Instr::LoadItem { .. } if class.is::<exc::IndexError>() => {
            iter_subscripted_classes().any(|class| class.is::<List>() || class.is::<Tuple>() || class.is::<Str>())
        }
        Instr::Call { .. } if class.is::<exc::StopIteration>() && calls_intrinsic(Intrinsic::Next) => {
            let mut iterator_shapes =
                site.iter_targets(FeedbackKind::Argument(0)).filter_map(|(shape, _)| shape.downcast::<Shape>());
            iterator_shapes.any(|shape| stops_without_value(shape.class()))
        }
        Instr::Call { .. } => class.is::<exc::AttributeError>() && calls_intrinsic(Intrinsic::GetAttr),
        _ => false,
    }
}

/// Records that the frame of `site` catches `exception` from it.
pub(crate) fn record_catch(site: Site, exception: Gc<BaseException>) {
    if !site.get_flags().contains(FeedbackFlags::MISS_CAUGHT)
        && exception.traceback.get().is_none()
        && is_lookup_miss(site, exception.as_value().class())
    {
        site.set_flags(FeedbackFlags::MISS_CAUGHT);
    }
}

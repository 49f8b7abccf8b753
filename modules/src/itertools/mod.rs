//! `itertools`.

mod combinatorics;
mod combining;
mod filtering;
mod grouping;
mod infinite;

use gantry_runtime::prelude::*;

pub static MODULE: ModuleDef = ModuleDef {
    name: "itertools",
    doc: "Iterator constructors and combinators.",
    functions: &[grouping::Functions::MEMBERS],
    classes: &[
        combining::Accumulate::class,
        combining::Chain::class,
        combining::StarMap::class,
        combining::ZipLongest::class,
        infinite::Count::class,
        infinite::Cycle::class,
        infinite::Repeat::class,
        grouping::Batched::class,
        grouping::Group::class,
        grouping::GroupBy::class,
        grouping::Pairwise::class,
        grouping::Tee::class,
        filtering::Compress::class,
        filtering::DropWhile::class,
        filtering::FilterFalse::class,
        filtering::Islice::class,
        filtering::TakeWhile::class,
        combinatorics::Combinations::class,
        combinatorics::CombinationsWithReplacement::class,
        combinatorics::Permutations::class,
        combinatorics::Product::class,
    ],
    init: |_, _| Ok(()),
};

/// Advances the iterator in `field`. Clears `field` if the iterator is exhausted or raises.
#[inline]
fn next_or_clear(vm: &Vm, field: &Field<Option<Value>>) -> PyResult<Option<Value>> {
    let item = field.get().map_or(Ok(None), |iterator| vm.next(iterator));
    if !matches!(item, Ok(Some(_))) {
        field.take();
    }
    item
}

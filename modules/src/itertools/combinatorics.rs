//! Products, combinations and permutations. Each advances an array of indices and selects items by those indices.

use gantry_runtime::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum IterationState {
    NotStarted,
    Started,
    Finished,
}

struct Indices {
    index_cells: Box<[Cell<usize>]>,
    state: Cell<IterationState>,
}

impl Indices {
    /// Creates `len` indices with the values `initial_index(position)`. Yields no tuples if `has_results` is false.
    fn new(vm: &Vm, len: usize, has_results: bool, initial_index: fn(usize) -> usize) -> PyResult<Indices> {
        let (mut index_cells, len) = (Vec::new(), if has_results { len } else { 0 });
        index_cells.try_reserve_exact(len).map_err(|_| vm.memory_error())?;
        index_cells.extend((0..len).map(initial_index).map(Cell::new));
        let state = Cell::new(if has_results { IterationState::NotStarted } else { IterationState::Finished });
        Ok(Indices { index_cells: index_cells.into(), state })
    }

    /// Returns the next tuple of `width` items. `advance_indices` must return `None` after the last tuple.
    #[inline(always)]
    fn next_tuple(
        &self,
        vm: &Vm,
        width: usize,
        advance_indices: impl FnOnce(&[Cell<usize>]) -> Option<()>,
        get_pool: impl Fn(usize) -> &'static [Value],
    ) -> PyResult<Option<Value>> {
        let state = self.state.replace(IterationState::Started);
        if state == IterationState::Finished
            || state == IterationState::Started && advance_indices(&self.index_cells).is_none()
        {
            self.state.set(IterationState::Finished);
            return Ok(None);
        }
        let tuple = Tuple::try_from_fn(width, |position| get_pool(position)[self.index_cells[position].get()]);
        tuple.map(|tuple| Some(tuple.as_value())).ok_or_else(|| vm.memory_error())
    }
}

/// Yields the tuples of the Cartesian product of the iterables.
#[py_class(name = "product", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Product {
    header: Header,
    /// For each position of the result, a tuple of the candidate items.
    pools: Gc<Tuple>,
    #[untraced]
    indices: Indices,
}

/// Yields every subsequence of `r` items of `iterable`.
#[py_class(name = "combinations", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Combinations {
    header: Header,
    pool: Gc<Tuple>,
    #[untraced]
    indices: Indices,
}

/// Yields every multiset of `r` items of `iterable`, as a tuple in input order.
#[py_class(name = "combinations_with_replacement", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct CombinationsWithReplacement {
    header: Header,
    pool: Gc<Tuple>,
    #[untraced]
    indices: Indices,
}

/// Yields every permutation of `r` items of `iterable`.
#[py_class(name = "permutations", module = "itertools", members = [MEMBERS, ITERATOR], subclassable)]
pub struct Permutations {
    header: Header,
    pool: Gc<Tuple>,
    width: usize,
    /// One index per item of `pool`. The indices from position `width` on are in ascending order.
    #[untraced]
    indices: Indices,
}

gantry_runtime::impl_iterator_classes!(Product, Combinations, CombinationsWithReplacement, Permutations);

fn check_tuple_width(vm: &Vm, width: isize) -> PyResult<usize> {
    usize::try_from(width).map_err(|_| vm.value_error("r must be non-negative"))
}

impl Product {
    #[inline]
    fn get_pool(&self, position: usize) -> &'static [Value] {
        self.pools.get(position).and_then(Value::downcast::<Tuple>).map_or(&[], |tuple| tuple.as_slice())
    }
}

#[py_methods]
impl Product {
    /// Signature: `(*iterables, repeat=1)`
    #[py(signature = (*, repeat = 1))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterables: &[Value], repeat: isize) -> PyResult<Gc<Self>> {
        let repeat = usize::try_from(repeat).map_err(|_| vm.value_error("repeat argument cannot be negative"))?;
        let width = iterables.len().checked_mul(repeat).filter(|&width| width <= isize::MAX as usize / 8);
        let width = width.ok_or_else(|| vm.overflow_error("repeat argument too large"))?;
        let distinct_pools =
            iterables.iter().take(width).map(|&iterable| vm.to_tuple(iterable).map(|tuple| tuple.as_value()));
        let distinct_pools = distinct_pools.collect::<PyResult<ValueVec>>()?;
        let pools = Tuple::try_from_fn(width, |position| distinct_pools[position % distinct_pools.len()])
            .ok_or_else(|| vm.memory_error())?;
        let indices =
            Indices::new(vm, width, distinct_pools.iter().all(|pool| pool.get_builtin_len() != Some(0)), |_| 0)?;
        Ok(Product { header: Header::new(), pools, indices }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let advance_indices = |index_cells: &[Cell<usize>]| {
            let position = (0..index_cells.len())
                .rfind(|&position| index_cells[position].get() + 1 < self.get_pool(position).len())?;
            index_cells[position].update(|index| index + 1);
            index_cells[position + 1..].iter().for_each(|index| index.set(0));
            Some(())
        };
        self.indices.next_tuple(vm, self.pools.len(), advance_indices, |position| self.get_pool(position))
    }
}

/// Returns the next combination in which each index exceeds the previous one by at least `min_increment`.
#[inline(always)]
fn next_combination(vm: &Vm, pool: Gc<Tuple>, indices: &Indices, min_increment: usize) -> PyResult<Option<Value>> {
    let width = indices.index_cells.len();
    let advance_indices = |index_cells: &[Cell<usize>]| {
        let position = (0..width)
            .rfind(|&position| index_cells[position].get() + (width - 1 - position) * min_increment + 1 < pool.len())?;
        let first_index = index_cells[position].get() + 1;
        index_cells[position..]
            .iter()
            .enumerate()
            .for_each(|(distance, index)| index.set(first_index + distance * min_increment));
        Some(())
    };
    indices.next_tuple(vm, width, advance_indices, |_| pool.as_slice())
}

#[py_methods]
impl Combinations {
    #[py(signature = (iterable, r))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, width: isize) -> PyResult<Gc<Self>> {
        let (pool, width) = (vm.to_tuple(iterable)?, check_tuple_width(vm, width)?);
        let indices = Indices::new(vm, width, width <= pool.len(), |position| position)?;
        Ok(Combinations { header: Header::new(), pool, indices }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        next_combination(vm, self.pool, &self.indices, 1)
    }
}

#[py_methods]
impl CombinationsWithReplacement {
    #[py(signature = (iterable, r))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, width: isize) -> PyResult<Gc<Self>> {
        let (pool, width) = (vm.to_tuple(iterable)?, check_tuple_width(vm, width)?);
        let indices = Indices::new(vm, width, width == 0 || !pool.is_empty(), |_| 0)?;
        Ok(CombinationsWithReplacement { header: Header::new(), pool, indices }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        next_combination(vm, self.pool, &self.indices, 0)
    }
}

fn reverse_indices(index_cells: &[Cell<usize>]) {
    let (low, high) = index_cells.split_at(index_cells.len() / 2);
    low.iter().zip(high.iter().rev()).for_each(|(low, high)| low.set(high.replace(low.get())));
}

#[py_methods]
impl Permutations {
    #[py(signature = (iterable, r))]
    fn __new__(class: Gc<Class>, vm: &Vm, iterable: Value, width: OrNone<Value>) -> PyResult<Gc<Self>> {
        let pool = vm.to_tuple(iterable)?;
        let width = match width.0 {
            Some(width) if Int::is_int(width) => check_tuple_width(vm, vm.to_size::<exc::OverflowError>(width)?)?,
            Some(_) => return Err(vm.type_error("Expected int as r")),
            None => pool.len(),
        };
        let indices = Indices::new(vm, pool.len(), width <= pool.len(), |position| position)?;
        Ok(Permutations { header: Header::new(), pool, width, indices }.alloc_as(class))
    }

    fn __next__(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let advance_indices = |index_cells: &[Cell<usize>]| {
            let (last, unused) = (index_cells.get(self.width.checked_sub(1)?)?, &index_cells[self.width..]);
            if let Some(larger) = unused.get(unused.partition_point(|index| index < last)) {
                last.swap(larger);
                return Some(());
            }
            // With `unused` in descending order, the next permutation of all indices changes the first `width`.
            reverse_indices(unused);
            let position =
                (1..index_cells.len()).rfind(|&position| index_cells[position - 1] < index_cells[position])?;
            index_cells[position - 1]
                .swap(index_cells[position..].iter().rfind(|&index| *index > index_cells[position - 1])?);
            reverse_indices(&index_cells[position..]);
            Some(())
        };
        self.indices.next_tuple(vm, self.width, advance_indices, |_| self.pool.as_slice())
    }
}

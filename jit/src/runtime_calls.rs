//! The runtime helpers that compiled code calls.
//!
//! A helper that takes the `Vm` first and returns a `PyResult` may run Python code. A leaf helper never does: it
//! returns `None` if it cannot complete without running Python code, and compiled code then deoptimizes.

use crate::deopt::shadow_frames::FrameSlot;
use crate::diagnostics::statistics::{self, GenericCallKind};
use gantry_compiler::{Instr, Pc};
use gantry_interp::frame::Register;
use gantry_interp::interpreter::execute::{self, Flow, helpers::HelperFn};
use gantry_interp::interpreter::unwind;
use gantry_interp::objects::generator::{self, SendResult};
use gantry_interp::{CodeBlock, Frame, Function};
use gantry_runtime::dispatch::plan::{self, FastPath, Operation, Plan, Selector, Step};
use gantry_runtime::dispatch::protocol::get_class_tuple_members;
use gantry_runtime::native::GetFn;
use gantry_runtime::object::WatchpointCell;
use gantry_runtime::prelude::*;
use gantry_runtime::types::int::interrupt::is_long_operation;
use gantry_runtime::types::{number, slice::SliceBounds};
use gantry_runtime::{Global, ValueArray, gc};

#[derive(Clone, Copy)]
pub struct RuntimeHelper {
    pub name: &'static str,
    function: *const (),
}

impl RuntimeHelper {
    pub fn address(self) -> usize {
        self.function.expose_provenance()
    }
}

macro_rules! define_helpers {
    ($(
        $(#[$meta:meta])*
        $constant:ident: fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$meta])*
        pub const $constant: RuntimeHelper = {
            extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body
            RuntimeHelper { name: stringify!($name), function: $name as *const () }
        };
    )*};
}

/// Whether the last `DELEGATE` call produced a yielded value rather than a return value.
pub static DELEGATE_YIELDED: Global<Cell<bool>> = Global::new(Cell::new(false));
/// Under `--stress=deopt`, each guard decrements this counter, and the one that reaches zero fails.
pub static STRESS_COUNTDOWN: Global<Cell<i64>> = Global::new(Cell::new(1));
static STRESS_RNG_STATE: Global<Cell<u64>> = Global::new(Cell::new(1));

pub fn seed_stress_rng(seed: u64) {
    STRESS_RNG_STATE.set(seed << 1 | 1);
    reset_stress_countdown();
}

pub fn reset_stress_countdown() {
    STRESS_RNG_STATE.set(STRESS_RNG_STATE.get().wrapping_mul(0xf135_7aea_2e62_a9c5));
    STRESS_COUNTDOWN.set((STRESS_RNG_STATE.get() >> 55) as i64 + 1);
}

pub fn needs_function(code_block: Gc<CodeBlock>, instruction: &Instr) -> bool {
    matches!(instruction, Instr::LoadFree { .. } | Instr::StoreFree { .. } | Instr::LoadFreeCell { .. })
        || code_block.is_shared && matches!(instruction, Instr::LoadGlobal { .. } | Instr::MakeFunction { .. })
}

pub fn create_keywords_dict(names: Gc<Tuple>, values: impl Iterator<Item = Value>) -> Gc<Dict> {
    let dict = Dict::with_capacity(names.len());
    let names = names.iter().filter_map(Value::downcast::<Str>);
    names.zip(values).for_each(|(name, value)| dict.insert_new(name.as_value(), name.hash(), value));
    dict
}

pub fn complete_zip_items(vm: &Vm, adapter: Value, items: &[Value]) -> PyResult {
    gantry_runtime::types::iterator::complete_zip_items(vm, adapter, items)
        .map(|result| result.unwrap_or(Value::EXHAUSTED))
}

/// Returns the `count` values that compiled code stored in its scratch buffer at `start`.
fn get_scratch_slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: only the helpers below call this, and the frontend passes them a `start` that points at `count` values.
    unsafe { std::slice::from_raw_parts(start, count) }
}

/// Clears any exception in `result`. The interpreter raises it again when it restarts the instruction.
fn discard_exception<T>(vm: &Vm, result: PyResult<T>) -> Option<T> {
    result.map_err(|raised| vm.catch(raised)).ok()
}

/// The position at which compiled code last found one constant key in a dict.
#[heap_object]
#[derive(Default)]
pub struct PositionHint {
    header: Header,
    position: Cell<u32>,
}

impl PositionHint {
    pub const POSITION_OFFSET: usize = std::mem::offset_of!(PositionHint, position);

    #[inline(always)]
    fn load_value(&self, dict: Gc<Dict>, position: Option<usize>) -> Option<Value> {
        self.position.set(position? as u32);
        dict.get_value_at(position?)
    }
}

/// Stores `value` under `key` and returns its position, unless that would run Python code or fire a watchpoint.
#[inline(always)]
fn store_simple_item(dict: Gc<Dict>, key: Value, value: Value) -> Option<usize> {
    let (hash, position) = dict.try_find(key).filter(|_| !dict.is_watched())?;
    match position {
        Some(position) => dict.replace_at(position, value),
        None => dict.try_reserve(1).map(|()| dict.insert_new(key, hash, value))?,
    }
    Some(position.unwrap_or(dict.end_position() - 1))
}

fn peek_constant(selector: Selector, operands: &[Value]) -> Option<Value> {
    let plan = plan::lookup(selector, operands);
    plan.target().filter(|_| plan.fast_path() == FastPath::Constant)
}

/// Implements `EXECUTE` and `EXECUTE_RAISE`. A `raise` has no faster form, so it does not count as a generic call.
#[inline(always)]
fn execute_on_scratch_registers(
    vm: &Vm,
    function: Option<Gc<Function>>,
    code_block: Gc<CodeBlock>,
    pc: usize,
    registers: *const Register,
) -> PyResult {
    let registers = get_scratch_slice(registers, code_block.unit().register_count.into());
    execute::execute_instruction(vm, function, code_block.get_site(pc as Pc), registers)
        .map(|flow| Value::bool(flow == Flow::Jump))
}

// Helpers that may run Python code.
define_helpers! {
    EXECUTE: fn execute(
        vm: &Vm, function: Option<Gc<Function>>, code_block: Gc<CodeBlock>, pc: usize, registers: *const Register
    ) -> PyResult {
        statistics::count_generic_call(GenericCallKind::Instruction);
        execute_on_scratch_registers(vm, function, code_block, pc, registers)
    }
    EXECUTE_RAISE: fn execute_raise(
        vm: &Vm, function: Option<Gc<Function>>, code_block: Gc<CodeBlock>, pc: usize, registers: *const Register
    ) -> PyResult {
        execute_on_scratch_registers(vm, function, code_block, pc, registers)
    }
    DISPATCH: fn dispatch(vm: &Vm, selector: Selector, first: Value, second: Value, third: Value) -> PyResult {
        statistics::count_generic_call(GenericCallKind::Dispatch);
        vm.dispatch(selector, &[first, second, third])
    }
    GET_ATTR: fn get_attr(vm: &Vm, selector: Selector, object: Value) -> PyResult {
        statistics::count_generic_call(GenericCallKind::Attribute);
        match plan::probe_primary_cache(selector, Plan::compute_key(object.shape_id(), None)) {
            // SAFETY: `plan` was looked up by the current shape of `object`.
            Some(plan) => unsafe { plan.run_unchecked(vm, &[object]) }?
                .ok_or_else(|| selector.raise_unsupported(vm, &[object])),
            None => plan::lookup(selector, &[object]).run(vm, &[object]),
        }
    }
    GET_ATTR_BY_NAME: fn get_attr_by_name(vm: &Vm, object: Value, name: Gc<Str>, default: Option<Value>) -> PyResult {
        match default {
            Some(default) => Ok(vm.get_attr_opt(object, Name::intern(name))?.unwrap_or(default)),
            None => vm.get_attr(object, Name::intern(name)),
        }
    }
    GET_DICT_ITEM: fn get_dict_item(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult {
        execute::get_dict_item(vm, dict, key)
    }
    /// Returns `Value::EXHAUSTED` if `key` is missing.
    LOOKUP_DICT_ITEM: fn lookup_dict_item(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult {
        Ok(dict.get(vm, key)?.unwrap_or(Value::EXHAUSTED))
    }
    CALL_DICT_MISSING: fn call_dict_missing(vm: &Vm, dict: Gc<Dict>, key: Value) -> PyResult {
        dict.handle_missing_key(vm, key)
    }

    CALL: fn call(vm: &Vm, callee: Value, values: *const Value, count: usize, names: Option<Gc<Tuple>>) -> PyResult {
        statistics::count_generic_call(GenericCallKind::Call);
        vm.call_args(callee, Args::new(get_scratch_slice(values, count), names))
    }
    CALL_STAR: fn call_star(vm: &Vm, callee: Value, positional: Value, keywords: Option<Value>) -> PyResult {
        statistics::count_generic_call(GenericCallKind::Call);
        execute::call_star(vm, callee, positional, keywords)
    }
    IS_INSTANCE: fn is_instance(vm: &Vm, object: Value, class_info: Value) -> PyResult {
        statistics::count_generic_call(GenericCallKind::IsInstance);
        vm.is_instance(object, class_info).map(Value::bool)
    }
    RUN_HELPER: fn run_helper(
        vm: &Vm, helper: HelperFn, code_block: Gc<CodeBlock>, pc: usize, operands: *const Value, count: usize
    ) -> PyResult {
        helper(vm, code_block.get_site(pc as Pc), get_scratch_slice(operands, count))
    }
    CALL_GETTER: fn call_getter(vm: &Vm, getter: GetFn, object: Value) -> PyResult {
        getter(vm, object)
    }
    ADVANCE_ITERATOR: fn advance_iterator(vm: &Vm, iterator: Value) -> PyResult {
        vm.advance_iterator(iterator)
    }
    /// Resumes `generator`. Returns `Value::EXHAUSTED` if it returns None.
    ADVANCE_GENERATOR: fn advance_generator(vm: &Vm, generator: Value) -> PyResult {
        match generator::send_to_iterator(vm, generator, Value::NONE)? {
            SendResult::Returned(result) if result.is_none() => Ok(Value::EXHAUSTED),
            send_result => send_result.into_result(vm),
        }
    }
    DELEGATE: fn delegate(vm: &Vm, iterator: Value, sent_value: Value) -> PyResult {
        let send_result = generator::send_to_iterator(vm, iterator, sent_value)?;
        DELEGATE_YIELDED.set(matches!(send_result, SendResult::Yielded(_)));
        let (SendResult::Yielded(value) | SendResult::Returned(value)) = send_result;
        Ok(value)
    }
    INITIALIZE: fn initialize(vm: &Vm, instance: Value, values: *const Value, count: usize) -> PyResult {
        let values = get_scratch_slice(values, count);
        vm.initialize_instance(values[0], instance, values[1..].into())
    }

    /// `values` holds a strict `zip`, then the items from its source iterators up to the first exhausted one.
    FINISH_STRICT_ZIP: fn finish_strict_zip(vm: &Vm, values: *const Value, count: usize) -> PyResult {
        let values = get_scratch_slice(values, count);
        complete_zip_items(vm, values[0], &values[1..])
    }

    TO_LIST: fn to_list(vm: &Vm, iterable: Value) -> PyResult {
        vm.to_list(iterable).map(|list| list.as_value())
    }

    TO_TUPLE: fn to_tuple(vm: &Vm, iterable: Value) -> PyResult {
        vm.to_tuple(iterable).map(|tuple| tuple.as_value())
    }

    TO_SET: fn to_set(vm: &Vm, iterable: Value) -> PyResult {
        Set::from_iterable(vm, iterable).map(|set| set.as_value())
    }

    TO_STR: fn to_str(vm: &Vm, object: Value) -> PyResult {
        vm.str(object).map(|text| text.as_value())
    }

    ADD_SET_ITEM: fn add_set_item(vm: &Vm, set: Gc<Set>, item: Value) -> PyResult {
        set.add(vm, item).map(|()| Value::NONE)
    }
    SET_DICT_ITEM: fn set_dict_item(vm: &Vm, dict: Gc<Dict>, key: Value, value: Value) -> PyResult {
        execute::set_dict_item(vm, dict, key, value)
    }
}

// Leaf helpers.
define_helpers! {
    RUN_NUMBER_OP: fn run_number_op(vm: &Vm, selector: Selector, left: Value, right: Value) -> Option<Value> {
        // A long operation runs signal handlers, so it is left to the interpreter.
        let is_binary = !matches!(selector.operation(), Operation::Compare | Operation::Unary | Operation::Truth);
        if is_binary && is_long_operation(selector.binary_op(), left, right) {
            return None;
        }
        discard_exception(vm, plan::run_number_op(vm, selector, left, right))
    }
    /// Returns `Value::EXHAUSTED` if `key` is missing.
    FIND_SIMPLE_DICT_ITEM: fn find_simple_dict_item(dict: Gc<Dict>, key: Value) -> Option<Value> {
        Some(dict.try_find(key)?.1.and_then(|position| dict.get_value_at(position)).unwrap_or(Value::EXHAUSTED))
    }
    /// Like `FIND_SIMPLE_DICT_ITEM`, and updates `hint`.
    FIND_HINTED_DICT_ITEM: fn find_hinted_dict_item(dict: Gc<Dict>, key: Value, hint: &PositionHint) -> Option<Value> {
        Some(hint.load_value(dict, dict.try_find(key)?.1).unwrap_or(Value::EXHAUSTED))
    }
    GET_DICT_ENTRY: fn get_dict_entry(dict: Option<Gc<Dict>>, name: Name, hint: &PositionHint) -> Option<Value> {
        hint.load_value(dict?, dict?.find_str(name.as_gc()))
    }
    /// Like `GET_DICT_ENTRY`, for a `name` that is usually absent.
    FIND_NAME: fn find_name(dict: Option<Gc<Dict>>, name: Name) -> Option<Value> {
        dict?.get_name(name)
    }
    SET_SIMPLE_DICT_ITEM: fn set_simple_dict_item(dict: Gc<Dict>, key: Value, value: Value) -> Option<Value> {
        store_simple_item(dict, key, value).map(|_| Value::NONE)
    }
    /// Like `SET_SIMPLE_DICT_ITEM`, and updates `hint`.
    SET_HINTED_DICT_ITEM: fn set_hinted_dict_item(
        dict: Option<Gc<Dict>>, key: Value, hint: &PositionHint, value: Value
    ) -> Option<Value> {
        hint.position.set(store_simple_item(dict?, key, value)? as u32);
        Some(Value::NONE)
    }
    SET_CONTAINS_SIMPLE: fn set_contains_simple(set: Gc<Set>, item: Value) -> Option<Value> {
        set.try_contains(item).map(Value::bool)
    }
    /// Adds `item` if it is an immediate or an exact str. `set` must contain only such keys.
    ADD_SIMPLE_SET_ITEM: fn add_simple_set_item(vm: &Vm, set: Gc<Set>, item: Value) -> Option<Value> {
        let is_simple = !item.is_object() || item.downcast_exact::<Str>().is_some();
        is_simple.then(|| discard_exception(vm, set.add(vm, item)))?.map(|()| Value::NONE)
    }
    /// Returns the position of the first entry at or after `start_position`, or `dict.end_position()` if there is none.
    FIND_NEXT_ENTRY: fn find_next_entry(dict: Gc<Dict>, start_position: usize) -> usize {
        dict.find_next_entry(start_position).map_or(dict.end_position(), |(position, ..)| position)
    }

    STORE_GLOBAL: fn store_global(globals: Gc<Dict>, watchpoint: Gc<WatchpointCell>, value: Value) -> Option<Value> {
        (!watchpoint.has_value_dependents()).then(|| globals.set_watched(watchpoint, value)).map(|()| Value::NONE)
    }
    SLICE_LIST: fn slice_list(vm: &Vm, list: Gc<List>, start: Value, stop: Value, step: Value) -> Option<Gc<List>> {
        discard_exception(vm, list.copy_slice(vm, SliceBounds::from_small_ints(start, stop, step)?))
    }

    SLICE_TUPLE: fn slice_tuple(
        vm: &Vm, tuple: Gc<Tuple>, start: Value, stop: Value, step: Value
    ) -> Option<Gc<Tuple>> {
        discard_exception(vm, tuple.copy_slice(vm, SliceBounds::from_small_ints(start, stop, step)?))
    }

    SLICE_STR: fn slice_str(vm: &Vm, text: Gc<Str>, start: Value, stop: Value, step: Value) -> Option<Value> {
        match SliceBounds::from_small_ints(start, stop, step)?.resolve_for_length(text.len()).as_range() {
            Some(range) => {
                Some(text.substring(text.get_byte_offset(range.start)..text.get_byte_offset(range.end)).as_value())
            }
            None => discard_exception(vm, vm.get_item(text.as_value(), Slice::new(start, stop, step).as_value())),
        }
    }

    SET_SLICE: fn set_slice(
        vm: &Vm, list: Gc<List>, start: Value, stop: Value, step: Value, items: Value
    ) -> Option<Value> {
        let bounds =
            SliceBounds::from_small_ints(start, stop, step).filter(|_| items.downcast_exact::<List>().is_some())?;
        discard_exception(vm, list.assign_slice(vm, bounds, items)).map(|()| Value::NONE)
    }
    /// Like `CONCAT`, but interns and caches the result, for the few strings that recur as attribute names.
    CONCAT_NAME: fn concat_name(left: Gc<Str>, right: Gc<Str>) -> Option<Value> {
        const CACHE_SIZE: usize = 256;
        static CACHE: Root<Gc<ValueArray>> = Root::new();
        let cache = CACHE.get_or_init(|| ValueArray::new(CACHE_SIZE * 3));
        let parts = [left.as_value(), right.as_value()];
        let hash = (parts[0].bits() ^ parts[1].bits() << 7).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let cache_index = (hash >> 56) as usize % CACHE_SIZE * 3;
        if cache.get(cache_index) != Some(parts[0]) || cache.get(cache_index + 1) != Some(parts[1]) {
            cache.copy_values(cache_index, &[parts[0], parts[1], Name::intern(left.concat(right)?).as_value()]);
        }
        cache.get(cache_index + 2)
    }
    /// Returns the Python function that `name` binds to `object`, or `Value::EXHAUSTED` if the attribute is missing.
    PEEK_METHOD_BY_NAME: fn peek_method_by_name(object: Value, name: Gc<Str>) -> Option<Value> {
        let plan = plan::lookup(Selector::with_name(Operation::GetAttr, Name::intern(name)), &[object]);
        match plan.fast_path() {
            FastPath::Method => plan.target().filter(|function| function.is::<Function>()),
            _ => plan.steps().is_empty().then_some(Value::EXHAUSTED),
        }
    }
    /// Like `PEEK_VALUE`, but returns `Value::EXHAUSTED` if the attribute is missing.
    PEEK_OPTIONAL_VALUE: fn peek_optional_value(selector: Selector, object: Value) -> Option<Value> {
        let plan = plan::lookup(selector, &[object]);
        plan.peek_value(Vm::current(), object).or_else(|| plan.steps().iter().all(Step::is_pure_load).then_some(Value::EXHAUSTED))
    }
    CONCAT: fn concat(left: Gc<Str>, right: Gc<Str>) -> Option<Gc<Str>> {
        if left.is_empty() { Some(right) } else if right.is_empty() { Some(left) } else { left.concat(right) }
    }
    CONCAT_STRINGS: fn concat_strings(strings: *const Value, count: usize) -> Option<Value> {
        execute::helpers::concat_strings(get_scratch_slice(strings, count))
    }
    PEEK_VALUE: fn peek_value(selector: Selector, object: Value) -> Option<Value> {
        plan::lookup(selector, &[object]).peek_value(Vm::current(), object)
    }
    PEEK_METHOD: fn peek_method(selector: Selector, object: Value) -> Option<Value> {
        plan::lookup(selector, &[object]).peek_method(object)
    }
    PEEK_TRUTH: fn peek_truth(selector: Selector, object: Value) -> Option<Value> {
        let size = object.get_builtin_len().map(|length| length as i64).or(object.as_small_int());
        size.map(|size| size != 0).or(object.as_bool()).map(Value::bool).or_else(|| peek_constant(selector, &[object]))
    }
    /// A nested tuple has no constant plan, so it is left to `IS_INSTANCE`.
    PEEK_IS_INSTANCE: fn peek_is_instance(selector: Selector, object: Value, class_info: Value) -> Option<Value> {
        let results = get_class_tuple_members(&class_info).iter().map(|&member| peek_constant(selector, &[object, member]));
        results.into_iter().find(|&result| result != Some(Value::FALSE)).unwrap_or(Some(Value::FALSE))
    }
    MATCH_EXCEPTION: fn match_exception(exception: Value, class_info: Value) -> Option<Value> {
        exception.class().is_caught_by(class_info).map(Value::bool)
    }
    CATCH_EXCEPTION: fn catch_exception(vm: &Vm) -> Gc<BaseException> {
        vm.catch(vm.assume_raised())
    }
    RERAISE_EXCEPTION: fn reraise_exception(vm: &Vm, exception: Gc<BaseException>) -> PyResult {
        Err(vm.reraise(exception))
    }
    RECORD_EXCEPTION: fn record_exception(vm: &Vm, frame: &Frame, exception: Gc<BaseException>) {
        unwind::record_exception(vm, frame, exception);
    }
    GET_SHADOW_FRAME: fn get_shadow_frame(
        slot: &FrameSlot, function: Gc<Function>, code_block: Gc<CodeBlock>
    ) -> &'static Frame {
        slot.get_or_create_frame(function, code_block)
    }
    /// For the activation's outermost frame, `vm` is passed instead of `caller`.
    FINISH_SHADOW_FRAME: fn finish_shadow_frame(
        slot: &FrameSlot, locals: *const Register, caller: Option<&'static Frame>, vm: Option<&Vm>, exception: Option<Value>
    ) {
        let local_count = slot.get_frame().map_or(0, |frame| frame.code_block.local_count);
        let caller = caller.or_else(|| gantry_interp::frame::iter_stack(vm?).nth(1)?.as_interpreted());
        slot.finish_frame(get_scratch_slice(locals, local_count.into()), caller, exception)
    }
    CHECK_ITERATOR: fn check_iterator(value: Value) -> Option<Value> {
        Vm::current().is_iterator(value).then_some(value)
    }
    BIND_METHOD: fn bind_method(function: Value, receiver: Value) -> Value {
        plan::bind_method(function, receiver)
    }
    GET_CHARACTER: fn get_character(text: Gc<Str>, index: usize) -> Gc<Str> {
        text.char_at(index)
    }
    STR_DIFFERS: fn str_differs(left: Gc<Str>, right: Gc<Str>) -> i64 {
        (left.as_bytes() != right.as_bytes()).into()
    }
    STR_CONTAINS: fn str_contains(text: Gc<Str>, substring: Gc<Str>) -> i64 {
        gantry_runtime::types::text::find_substring(text.as_bytes(), substring.as_bytes()).is_some().into()
    }

    COMPARE_STRS: fn compare_strs(left: Gc<Str>, right: Gc<Str>) -> i64 {
        left.as_bytes().cmp(right.as_bytes()) as i64
    }
    NEW_KEYWORDS_DICT: fn new_keywords_dict(names: Gc<Tuple>, values: *const Value) -> Gc<Dict> {
        create_keywords_dict(names, get_scratch_slice(values, names.len()).iter().copied())
    }
    REPLACE_ENTRY: fn replace_entry(dict: Gc<Dict>, position: usize, value: Value) {
        dict.replace_at(position, value);
    }
    NEW_LIST: fn new_list() -> Gc<List> {
        List::with_capacity(8)
    }
    NEW_SET: fn new_set() -> Gc<Set> {
        Set::new()
    }
    LIST_TO_TUPLE: fn list_to_tuple(list: Gc<List>) -> Gc<Tuple> {
        list.to_tuple()
    }
    SUSPEND_GENERATOR: fn suspend_generator(vm: &Vm, frame: &Frame) {
        generator::suspend_generator(vm, frame);
    }
    FLOAT_POW: fn float_pow(base: f64, exponent: f64) -> f64 {
        number::float_pow(base, exponent).unwrap_or(f64::NAN)
    }
    FLOAT_MOD: fn float_mod(left: f64, right: f64) -> f64 {
        number::float_mod(left, right).unwrap_or(f64::NAN)
    }
    FLOAT_FLOOR_DIV: fn float_floor_div(left: f64, right: f64) -> f64 {
        number::float_floor_div(left, right).unwrap_or(f64::NAN)
    }
    SIN: fn sin(angle: f64) -> f64 {
        angle.sin()
    }
    EXP: fn exp(exponent: f64) -> f64 {
        Some(exponent.exp()).filter(|power| power.is_finite()).unwrap_or(f64::NAN)
    }

    LOG: fn log(number: f64) -> f64 {
        if number > 0.0 { number.ln() } else { f64::NAN }
    }

    COS: fn cos(angle: f64) -> f64 {
        angle.cos()
    }
}

// Slow-path helpers, called through the trampoline that preserves every register.
define_helpers! {
    ALLOCATE: fn allocate(size: usize) -> *mut u8 {
        gc::allocate(size)
    }
    FLOAT_POW_BITS: fn float_pow_bits(base: u64, exponent: u64) -> u64 {
        number::float_pow(f64::from_bits(base), f64::from_bits(exponent)).unwrap_or(f64::NAN).to_bits()
    }

    BOX_FLOAT: fn box_float(bits: u64) -> Value {
        Value::float(f64::from_bits(bits))
    }
    /// Returns the new backing store of `list`, or `None` if out of memory.
    GROW_LIST: fn grow_list(list: Gc<List>) -> Option<Gc<ValueArray>> {
        list.try_reserve(1).then(|| list.backing_store())
    }
    REMEMBER_OBJECT: fn remember_object(object: &Header) {
        gc::remember_object(object);
    }
    REMEMBER_SLOT: fn remember_slot(array: &Header, slot: usize) {
        gc::remember_slot(array, slot);
    }
}

//! Conversions between Python objects and SQL values, and the registries of adapters and converters.

use super::api::SqlValue;
use gantry_runtime::Global;
use gantry_runtime::prelude::*;
use gantry_runtime::types::codecs;

/// Maps `(type, protocol)` to a callable.
static ADAPTERS: Root<Gc<Dict>> = Root::new();
/// Maps an uppercase type name to a callable.
static CONVERTERS: Root<Gc<Dict>> = Root::new();
/// Whether a type that SQLite supports directly has an adapter.
static HAS_NATIVE_TYPE_ADAPTER: Global<Cell<bool>> = Global::new(Cell::new(false));

/// The protocol that adapts objects to SQLite's types (PEP 246).
#[py_class(module = "sqlite3", system)]
pub struct PrepareProtocol {
    header: Header,
}

#[py_methods]
impl PrepareProtocol {
    fn __new__(_class: Gc<Class>, _arguments: Args) -> Gc<Self> {
        PrepareProtocol { header: Header::new() }.alloc()
    }
}

pub fn get_adapters() -> Gc<Dict> {
    ADAPTERS.get_or_init(Dict::new)
}

pub fn get_converters() -> Gc<Dict> {
    CONVERTERS.get_or_init(Dict::new)
}

fn is_native_type(class: Gc<Class>) -> bool {
    [Value::NONE.class(), Value::TRUE.class(), Int::class(), Float::class(), Str::class(), Bytes::class()]
        .contains(&class)
}

pub fn register_adapter(vm: &Vm, class: Value, adapter: Value) -> PyResult<()> {
    if class.downcast().is_some_and(is_native_type) {
        HAS_NATIVE_TYPE_ADAPTER.set(true);
    }
    get_adapters().set(vm, (class, PrepareProtocol::class()).into_value(), adapter)
}

/// Adapts `object` to `protocol`. Returns `None` if no adapter applies.
pub fn adapt(vm: &Vm, object: Value, protocol: Value) -> PyResult<Option<Value>> {
    if let Some(adapter) = get_adapters().get(vm, (object.class(), protocol).into_value())? {
        return vm.call(adapter, &[object]).map(Some);
    }
    for (owner, name, argument) in [(protocol, name!("__adapt__"), object), (object, name!("__conform__"), protocol)] {
        if let Some(method) = vm.get_attr_opt(owner, name)?
            && let Some(adapted) = vm.catch_exception::<exc::TypeError, _>(vm.call(method, &[argument]))?
            && !adapted.is_none()
        {
            return Ok(Some(adapted));
        }
    }
    Ok(None)
}

/// Returns whether `parameter` can be bound without `adapt` or `normalize`.
#[inline]
pub fn is_directly_bindable(parameter: Value) -> bool {
    let is_native = !parameter.is_object()
        || parameter.is_none()
        || parameter.downcast_exact::<Str>().is_some_and(|text| text.as_str().is_some())
        || is_native_type(parameter.class()) && to_sql(parameter).is_some();
    is_native && !HAS_NATIVE_TYPE_ADAPTER.get()
}

/// Converts a `value` that needs no Python code for that, and is in range.
#[inline]
pub fn to_sql(value: Value) -> Option<SqlValue<'static>> {
    if let Some(number) = value.as_small_int() {
        Some(SqlValue::Integer(number))
    } else if let Some(text) = value.downcast::<Str>() {
        text.as_str().map(|text| SqlValue::Text(text.as_bytes()))
    } else if let Some(number) = value.as_float() {
        Some(SqlValue::Real(number))
    } else if value.is_none() {
        Some(SqlValue::Null)
    } else if let Some(data) = value.downcast::<Bytes>() {
        Some(SqlValue::Blob(data.as_slice()))
    } else {
        Int::to_i64(value).map(SqlValue::Integer)
    }
}

/// Returns an equivalent of `value` that `to_sql` accepts, or `None` if its type is not supported.
pub fn normalize(vm: &Vm, value: Value) -> PyResult<Option<Value>> {
    if to_sql(value).is_some() {
        Ok(Some(value))
    } else if let Some(text) = value.downcast::<Str>() {
        text.to_utf8(vm).and(Ok(Some(value)))
    } else if Int::is_int(value) {
        Err(vm.overflow_error("Python int too large to convert to SQLite INTEGER"))
    } else {
        Buffer::try_new(vm, value)?.map(|buffer| Ok(buffer.to_bytes(vm)?.as_value())).transpose()
    }
}

/// Decodes UTF-8, or raises UnicodeDecodeError.
#[inline]
pub fn decode_text(vm: &Vm, text: &[u8]) -> PyResult {
    Ok(Str::from_utf8(vm, text).unwrap_or_else(|| codecs::decode(vm, text, "utf-8", "strict"))?.as_value())
}

#[inline]
pub fn to_python(vm: &Vm, value: SqlValue) -> PyResult {
    match value {
        SqlValue::Null => Ok(Value::NONE),
        SqlValue::Integer(number) => Ok(Value::int(number)),
        SqlValue::Real(number) => Ok(Value::float(number)),
        SqlValue::Text(text) => decode_text(vm, text),
        SqlValue::Blob(data) => Ok(Bytes::try_new(vm, data)?.as_value()),
    }
}

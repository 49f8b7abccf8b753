//! The builtin types, singletons and exception classes that extensions refer to by symbol.
//!
//! They are zero until the first extension is loaded, so they cost nothing at start-up.

use super::descriptors::{ExtensionGetSet, ExtensionMember, InstanceMethod};
use super::mirror::initialize_builtin_type;
use crate::link::{export_type, table::create_link};
use crate::prelude::*;
use gantry_interp::objects;
use gantry_modules::datetime::{date::Date, date_time::DateTime, time::Time, timedelta::TimeDelta};
use gantry_modules::types::Capsule;
use gantry_runtime::native;
use gantry_runtime::types::*;

/// The C layout of the instances of a builtin class, whose sizes are CPython's.
#[derive(Clone, Copy)]
pub struct BuiltinLayout {
    pub kind: StructKind,
    pub basic_size: isize,
    pub item_size: isize,
}

struct StaticType {
    object: &'static Exported<PyHeapTypeObject>,
    layout: BuiltinLayout,
    get_class: fn(&Vm) -> PyResult<Gc<Class>>,
}

macro_rules! define_static_types {
    ($vm:ident; $($symbol:ident: $kind:ident, $basic_size:literal, $item_size:literal = $class:expr;)*) => {
        $(
            #[unsafe(no_mangle)]
            pub static $symbol: Exported<PyHeapTypeObject> = Exported(PyHeapTypeObject::zeroed());
        )*

        static STATIC_TYPES: &[StaticType] = &[$(StaticType {
            object: &$symbol,
            layout: BuiltinLayout { kind: StructKind::$kind, basic_size: $basic_size, item_size: $item_size },
            get_class: |#[allow(unused_variables)] $vm| $class,
        }),*];
    };
}

define_static_types! {
    vm;
    PyBaseObject_Type: Opaque, 16, 0 = Ok(Object::class());
    PyType_Type: Type, 936, 40 = Ok(Class::class());
    PyLong_Type: Int, 24, 4 = Ok(Int::class());
    PyBool_Type: Int, 24, 4 = Ok(singletons::Bool::class());
    PyFloat_Type: Float, 24, 0 = Ok(Float::class());
    PyComplex_Type: Complex, 32, 0 = Ok(complex::Complex::class());
    PyUnicode_Type: Str, 64, 0 = Ok(Str::class());
    PyBytes_Type: Bytes, 33, 1 = Ok(Bytes::class());
    PyByteArray_Type: ByteArray, 56, 0 = Ok(ByteArray::class());
    PyTuple_Type: Tuple, 32, 8 = Ok(Tuple::class());
    PyList_Type: List, 40, 0 = Ok(List::class());
    PyDict_Type: Dict, 48, 0 = Ok(Dict::class());
    PySet_Type: Set, 200, 0 = Ok(Set::class());
    PyFrozenSet_Type: Set, 200, 0 = Ok(set::FrozenSet::class());
    PySlice_Type: Slice, 40, 0 = Ok(Slice::class());
    PyModule_Type: Module, 56, 0 = Ok(Module::class());
    PyMethod_Type: Method, 48, 0 = Ok(method::Method::class());
    PyInstanceMethod_Type: InstanceMethod, 24, 0 = Ok(InstanceMethod::class());
    PyFunction_Type: Function, 152, 0 = Ok(objects::function::Function::class());
    PyCFunction_Type: CFunction, 64, 0 = Ok(native::NativeFunction::class());
    PyMethodDescr_Type: Descriptor, 56, 0 = Ok(native::MethodDescriptor::class());
    PyClassMethodDescr_Type: Descriptor, 56, 0 = Ok(native::ClassMethodDescriptor::class());
    PyWrapperDescr_Type: Descriptor, 56, 0 = Ok(native::WrapperDescriptor::class());
    PyGetSetDescr_Type: Descriptor, 56, 0 = Ok(ExtensionGetSet::class());
    PyMemberDescr_Type: Descriptor, 56, 0 = Ok(ExtensionMember::class());
    PyCode_Type: Code, 208, 0 = Ok(objects::code::Code::class());
    PyFrame_Type: Frame, 152, 0 = Ok(objects::frame_object::FrameObject::class());
    PyTraceBack_Type: Traceback, 40, 0 = Ok(objects::traceback::Traceback::class());
    PyCell_Type: Cell, 24, 0 = Ok(cell::ClosureCell::class());
    PyMemoryView_Type: MemoryView, 144, 0 = Ok(memoryview::MemoryView::class());
    PyCapsule_Type: Capsule, 64, 0 = Ok(Capsule::class());
    PyGen_Type: Opaque, 16, 0 = Ok(objects::generator::Generator::class());
    PyCoro_Type: Opaque, 16, 0 = Ok(objects::generator::Coroutine::class());
    PyAsyncGen_Type: Opaque, 16, 0 = Ok(objects::generator::AsyncGenerator::class());
    PyRange_Type: Opaque, 48, 0 = Ok(range::Range::class());
    PyProperty_Type: Opaque, 64, 0 = Ok(descriptor::Property::class());
    PyClassMethod_Type: Opaque, 32, 0 = Ok(descriptor::ClassMethod::class());
    PyStaticMethod_Type: Opaque, 32, 0 = Ok(descriptor::StaticMethod::class());
    PySuper_Type: Opaque, 40, 0 = Ok(super_object::Super::class());
    PyDictProxy_Type: Opaque, 24, 0 = Ok(mapping_proxy::MappingProxy::class());
    Py_GenericAliasType: Opaque, 64, 0 = Ok(generic_alias::GenericAlias::class());
    _PyUnion_Type: Opaque, 16, 0 = Ok(union::Union::class());
    PyEllipsis_Type: Opaque, 16, 0 = Ok(singletons::EllipsisType::class());
    _PyNone_Type: Opaque, 16, 0 = Ok(singletons::NoneType::class());
    _PyNotImplemented_Type: Opaque, 16, 0 = Ok(singletons::NotImplementedType::class());
    _PyWeakref_RefType: WeakRef, 64, 0 = Ok(weak::WeakRef::class());
    PyDictKeys_Type: DictView, 24, 0 = get_result_class(vm, Dict::new(), &["keys"]);
    PyDictValues_Type: DictView, 24, 0 = get_result_class(vm, Dict::new(), &["values"]);
    PyDictItems_Type: DictView, 24, 0 = get_result_class(vm, Dict::new(), &["items"]);
    PyListIter_Type: Opaque, 16, 0 = get_result_class(vm, List::new(), &["__iter__"]);
    PyListRevIter_Type: Opaque, 16, 0 = get_result_class(vm, List::new(), &["__reversed__"]);
    PyTupleIter_Type: Opaque, 16, 0 = get_result_class(vm, Tuple::empty(), &["__iter__"]);
    PySetIter_Type: Opaque, 16, 0 = get_result_class(vm, Set::new(), &["__iter__"]);
    PyDictIterKey_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["__iter__"]);
    PyDictIterValue_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["values", "__iter__"]);
    PyDictIterItem_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["items", "__iter__"]);
    PyDictRevIterKey_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["__reversed__"]);
    PyDictRevIterValue_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["values", "__reversed__"]);
    PyDictRevIterItem_Type: Opaque, 16, 0 = get_result_class(vm, Dict::new(), &["items", "__reversed__"]);
    PyUnicodeIter_Type: Opaque, 16, 0 = get_result_class(vm, "é", &["__iter__"]);
    PyRangeIter_Type: Opaque, 16, 0 = get_iterator_class(vm, range::Range::class());
    PyByteArrayIter_Type: Opaque, 16, 0 = get_iterator_class(vm, ByteArray::class());
    PyBytesIter_Type: Opaque, 16, 0 = get_result_class(vm, Bytes::empty(), &["__iter__"]);
    PySeqIter_Type: Opaque, 16, 0 = Ok(iterator::SequenceIterator::class());
    PyCallIter_Type: Opaque, 16, 0 = Ok(iterator::CallableIterator::class());
    _PyWeakref_ProxyType: WeakRef, 64, 0 = get_module_class(vm, "_weakref", "ProxyType");
    _PyWeakref_CallableProxyType: WeakRef, 64, 0 = get_module_class(vm, "_weakref", "CallableProxyType");
    PyEnum_Type: Opaque, 16, 0 = get_module_class(vm, "builtins", "enumerate");
    PyReversed_Type: Opaque, 16, 0 = get_module_class(vm, "builtins", "reversed");
    PyMap_Type: Opaque, 16, 0 = get_module_class(vm, "builtins", "map");
    PyFilter_Type: Opaque, 16, 0 = get_module_class(vm, "builtins", "filter");
    PyZip_Type: Opaque, 16, 0 = get_module_class(vm, "builtins", "zip");
    PyContext_Type: Opaque, 16, 0 = get_module_class(vm, "_contextvars", "Context");
    PyContextVar_Type: Opaque, 16, 0 = get_module_class(vm, "_contextvars", "ContextVar");
    PyContextToken_Type: Opaque, 16, 0 = get_module_class(vm, "_contextvars", "Token");
    PyODict_Type: Dict, 112, 0 = get_module_class(vm, "_collections", "OrderedDict");
}

/// Gantry has one class for all C functions, so no object has this type.
#[unsafe(no_mangle)]
static PyCMethod_Type: Exported<PyHeapTypeObject> = Exported(PyHeapTypeObject::zeroed());

/// Returns the class of the result of calling each of `methods` in turn, starting with `object`.
fn get_result_class(vm: &Vm, object: impl IntoValue, methods: &[&str]) -> PyResult<Gc<Class>> {
    let call_method = |receiver, method: &&str| vm.call_method(receiver, Name::new(method), &[]);
    methods.iter().try_fold(object.into_value(), call_method).map(Value::class)
}

/// Returns the class of an iterator over `class(0)`.
fn get_iterator_class(vm: &Vm, class: Gc<Class>) -> PyResult<Gc<Class>> {
    get_result_class(vm, vm.call(class.as_value(), &[Value::int(0)])?, &["__iter__"])
}

fn get_module_class(vm: &Vm, module: &str, name: &str) -> PyResult<Gc<Class>> {
    let class = vm.get_attr(vm.import(module)?, Name::new(name))?.downcast::<Class>();
    class.ok_or_else(|| vm.type_error(format!("{module}.{name} is not a class")))
}

/// Returns the layout of a builtin class that has no symbol, if it differs from that of its base.
pub fn find_builtin_layout(class: Gc<Class>) -> Option<BuiltinLayout> {
    let layouts = [
        (class.is::<BaseException>(), StructKind::Exception, 72),
        (class.is::<exc::StopIteration>(), StructKind::StopIteration, 80),
        (class.is::<exc::OSError>(), StructKind::Exception, 112),
        (class.is::<Date>(), StructKind::Date, 32),
        (class.is::<DateTime>(), StructKind::DateTime, 48),
        (class.is::<Time>(), StructKind::Time, 40),
        (class.is::<TimeDelta>(), StructKind::TimeDelta, 40),
        (class.is::<gantry_modules::structs::Struct>(), StructKind::Struct, 32),
        (class.is::<crate::greenlet::Greenlet>(), StructKind::Opaque, 40),
        (class.is::<array::Array>(), StructKind::Array, 64),
    ];
    let (_, kind, basic_size) = layouts.into_iter().find(|&(is_match, ..)| is_match)?;
    Some(BuiltinLayout { kind, basic_size, item_size: 0 })
}

/// A singleton's struct, with capacity for the one digit of `True`.
#[repr(C)]
pub struct Singleton {
    header: PyObject,
    lv_tag_and_digit: [Cell<usize>; 2],
}

macro_rules! define_singletons {
    ($($symbol:ident = $value:ident),*) => {
        $(
            // SAFETY: zero is a valid value of every field.
            #[unsafe(no_mangle)]
            static $symbol: Exported<Singleton> = Exported(unsafe { std::mem::zeroed() });
        )*

        #[inline]
        pub fn find_singleton(value: Value) -> Option<Ptr> {
            $(if value == Value::$value {
                return Some(Ptr::from_ref(&$symbol.header));
            })*
            None
        }

        pub const SINGLETON_VALUES: &[Value] = &[$(Value::$value),*];
    };
}

define_singletons!(
    _Py_NoneStruct = NONE,
    _Py_FalseStruct = FALSE,
    _Py_TrueStruct = TRUE,
    _Py_NotImplementedStruct = NOT_IMPLEMENTED,
    _Py_EllipsisObject = ELLIPSIS
);

pub fn get_none() -> Ptr {
    Ptr::from_ref(&_Py_NoneStruct.header)
}

macro_rules! define_exception_symbols {
    ($($symbol:ident),* $(,)?) => {
        $(
            #[unsafe(no_mangle)]
            static $symbol: Exported<Reference> = Exported(Cell::new(None));
        )*

        static EXCEPTION_SYMBOLS: &[(&Exported<Reference>, &str)] = &[$((&$symbol, stringify!($symbol))),*];
    };
}

define_exception_symbols! {
    PyExc_ArithmeticError, PyExc_AssertionError, PyExc_AttributeError, PyExc_BaseException, PyExc_BaseExceptionGroup,
    PyExc_BlockingIOError, PyExc_BrokenPipeError, PyExc_BufferError, PyExc_BytesWarning, PyExc_ChildProcessError,
    PyExc_ConnectionAbortedError, PyExc_ConnectionError, PyExc_ConnectionRefusedError, PyExc_ConnectionResetError,
    PyExc_DeprecationWarning, PyExc_EOFError, PyExc_EncodingWarning, PyExc_EnvironmentError, PyExc_Exception,
    PyExc_FileExistsError, PyExc_FileNotFoundError, PyExc_FloatingPointError, PyExc_FutureWarning,
    PyExc_GeneratorExit, PyExc_IOError, PyExc_ImportError, PyExc_ImportWarning, PyExc_IndentationError,
    PyExc_IndexError, PyExc_InterruptedError,
    PyExc_IsADirectoryError, PyExc_KeyError, PyExc_KeyboardInterrupt, PyExc_LookupError, PyExc_MemoryError,
    PyExc_ModuleNotFoundError, PyExc_NameError, PyExc_NotADirectoryError, PyExc_NotImplementedError, PyExc_OSError,
    PyExc_OverflowError, PyExc_PendingDeprecationWarning, PyExc_PermissionError, PyExc_ProcessLookupError,
    PyExc_PythonFinalizationError, PyExc_RecursionError, PyExc_ReferenceError, PyExc_ResourceWarning,
    PyExc_RuntimeError, PyExc_RuntimeWarning, PyExc_StopAsyncIteration, PyExc_StopIteration, PyExc_SyntaxError,
    PyExc_SyntaxWarning, PyExc_SystemError, PyExc_SystemExit, PyExc_TabError, PyExc_TimeoutError, PyExc_TypeError,
    PyExc_UnboundLocalError, PyExc_UnicodeDecodeError, PyExc_UnicodeEncodeError, PyExc_UnicodeError,
    PyExc_UnicodeTranslateError, PyExc_UnicodeWarning, PyExc_UserWarning, PyExc_ValueError, PyExc_Warning,
    PyExc_ZeroDivisionError,
}

/// Looks up the classes that `initialize` needs, which may run Python code.
pub fn find_classes(vm: &Vm) -> PyResult<ValueVec> {
    let types = STATIC_TYPES.iter().map(|entry| (entry.get_class)(vm));
    let get_exception =
        |&(_, symbol): &(_, &str)| get_module_class(vm, "builtins", symbol.trim_start_matches("PyExc_"));
    types.chain(EXCEPTION_SYMBOLS.iter().map(get_exception)).map(|class| class.map(|class| class.as_value())).collect()
}

/// Fills every struct of this file. `classes` is the result of `find_classes`.
pub fn initialize(classes: &[Value]) {
    let mut classes = classes.iter().filter_map(|class| class.downcast::<Class>());
    let types = || STATIC_TYPES.iter().zip(classes.clone());
    for (entry, class) in types() {
        let object = entry.object.as_type().as_object();
        object.refcount.set(IMMORTAL_REFCOUNT);
        create_link(class.as_value(), object, false);
    }
    // Filling a type's references needs the layouts of `tuple`, `dict` and the others.
    types().for_each(|(entry, class)| initialize_builtin_type(entry.object, class, Some(entry.layout)));
    for &value in SINGLETON_VALUES {
        let Some(object) = find_singleton(value) else { continue };
        object.refcount.set(IMMORTAL_REFCOUNT);
        object.ob_type.set(Some(export_type(value.class())));
        create_link(value, object, false);
        if let Some(number) = object.downcast::<PyLongObject>() {
            number.set_size(false, usize::from(value == Value::TRUE));
            number.digits().iter().for_each(|digit| digit.set(1));
        }
    }
    for ((variable, _), class) in EXCEPTION_SYMBOLS.iter().zip(classes.by_ref().skip(STATIC_TYPES.len())) {
        variable.set(Some(export(class.as_value()).into_immortal()));
    }
}

//! `_types`: the builtin classes that `builtins` does not name.

use gantry_interp::objects::generator::{AsyncGenerator, Coroutine};
use gantry_interp::objects::{frame_object::FrameObject, traceback::Traceback};
use gantry_interp::{Code, Function, Generator};
use gantry_runtime::native::{
    ClassMethodDescriptor, MethodDescriptor, MethodWrapper, NativeFunction, WrapperDescriptor,
};
use gantry_runtime::prelude::*;
use gantry_runtime::types::descriptor::{GetSet, SlotDescriptor};
use gantry_runtime::types::singletons::{EllipsisType, NoneType, NotImplementedType};
use gantry_runtime::types::{cell::ClosureCell, generic_alias::GenericAlias, mapping_proxy::MappingProxy};
use gantry_runtime::types::{method::Method, namespace::SimpleNamespace, union::Union};

pub static MODULE: ModuleDef = ModuleDef {
    name: "_types",
    doc: "Support for the types module.",
    functions: &[],
    classes: &[GenericAlias::class, NoneType::class, NotImplementedType::class, SimpleNamespace::class],
    init: add_renamed_classes,
};

/// The class in which C extensions export pointers. The pointer is in the instance's C struct.
#[py_class(name = "PyCapsule")]
pub struct Capsule;

fn add_renamed_classes(_: &Vm, module: Gc<Module>) -> PyResult<()> {
    let classes = [
        ("AsyncGeneratorType", AsyncGenerator::class()),
        ("BuiltinFunctionType", NativeFunction::class()),
        ("BuiltinMethodType", NativeFunction::class()),
        ("CapsuleType", Capsule::class()),
        ("CellType", ClosureCell::class()),
        ("ClassMethodDescriptorType", ClassMethodDescriptor::class()),
        ("CodeType", Code::class()),
        ("CoroutineType", Coroutine::class()),
        ("EllipsisType", EllipsisType::class()),
        ("FrameType", FrameObject::class()),
        ("FunctionType", Function::class()),
        ("GeneratorType", Generator::class()),
        ("GetSetDescriptorType", GetSet::class()),
        ("LambdaType", Function::class()),
        ("MappingProxyType", MappingProxy::class()),
        ("MemberDescriptorType", SlotDescriptor::class()),
        ("MethodDescriptorType", MethodDescriptor::class()),
        ("MethodType", Method::class()),
        ("MethodWrapperType", MethodWrapper::class()),
        ("ModuleType", Module::class()),
        ("TracebackType", Traceback::class()),
        ("UnionType", Union::class()),
        ("WrapperDescriptorType", WrapperDescriptor::class()),
    ];
    classes.into_iter().for_each(|(name, class)| module.add(name, class));
    Ok(())
}

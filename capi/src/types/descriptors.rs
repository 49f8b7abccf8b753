//! The descriptors of an extension's getsets and members, and `instancemethod`.
//!
//! Each descriptor class derives from the builtin class of the same name, so that `inspect` recognizes its instances.

use super::members::{OBJECT_EX, PyMember_GetOne, PyMember_SetOne};
use crate::link::fields::set_reference;
use crate::memory::pacing;
use crate::prelude::*;
use gantry_runtime::entry_point;
use gantry_runtime::native::{Entry, NativeFunction, raise_wrong_receiver};
use gantry_runtime::types::descriptor::{GetSet, SlotDescriptor};
use gantry_runtime::types::method::Method;

#[py_class(name = "getset_descriptor", base = GetSet, members = [MEMBERS, SHARED])]
pub struct ExtensionGetSet {
    header: Header,
    owner: Gc<Class>,
    name: Name,
    #[untraced(unsafe = "points only to C data")]
    definition: PyGetSetDef,
}

#[py_class(name = "member_descriptor", base = SlotDescriptor, members = [MEMBERS, SHARED])]
pub struct ExtensionMember {
    header: Header,
    pub owner: Gc<Class>,
    name: Name,
    #[untraced(unsafe = "points only to C data")]
    pub definition: PyMemberDef,
}

impl ExtensionGetSet {
    pub fn new(owner: Gc<Class>, name: Name, definition: PyGetSetDef) -> Gc<Self> {
        ExtensionGetSet { header: Header::new(), owner, name, definition }.alloc()
    }

    fn raise_inaccessible(&self, vm: &Vm, adjective: &str) -> Raised {
        let owner = self.owner.get_display_name();
        vm.attribute_error(format!("attribute '{}' of '{owner}' objects is not {adjective}", self.name))
    }

    fn get_value(&self, vm: &Vm, object: Ptr) -> PyResult {
        let get = self.definition.get.ok_or_else(|| self.raise_inaccessible(vm, "readable"))?;
        pacing::collect_if_due(vm);
        call_for_object(vm, || get(object, self.definition.closure)).map(import_owned)
    }

    fn set_value(&self, vm: &Vm, object: Ptr, value: Option<Value>) -> PyResult<()> {
        let set = self.definition.set.ok_or_else(|| self.raise_inaccessible(vm, "writable"))?;
        let value = value.map(export);
        call_for_status(vm, || set(object, value.as_ref().map(Owned::as_ptr), self.definition.closure)).map(drop)
    }
}

impl ExtensionMember {
    pub fn new(owner: Gc<Class>, name: Name, definition: PyMemberDef) -> Gc<Self> {
        ExtensionMember { header: Header::new(), owner, name, definition }.alloc()
    }

    fn get_value(&self, vm: &Vm, object: Ptr) -> PyResult {
        if self.definition.flags.get() & member_flags::AUDIT_READ != 0 {
            vm.audit("object.__getattr__", || [import(object), self.name.as_value()])?;
        }
        PyMember_GetOne(vm, Some(object), &self.definition)
    }

    fn set_value(&self, vm: &Vm, object: Ptr, value: Option<Value>) -> PyResult<()> {
        PyMember_SetOne(vm, Some(object), &self.definition, value)
    }
}

macro_rules! define_descriptor_methods {
    ($($class:ident $description:literal),*) => {$(
        impl $class {
            fn export_instance(&self, vm: &Vm, instance: Value) -> PyResult<Owned> {
                let raise_wrong_type = || raise_wrong_receiver(vm, self.name.as_str().unwrap_or_default(), self.owner, instance);
                instance.has_class(self.owner).then(|| export(instance)).ok_or_else(raise_wrong_type)
            }
        }

        #[py_methods(SHARED)]
        impl $class {
            fn __get__(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult {
                let (Some(instance), _) = vm.parse_get_arguments(instance, owner)? else { return Ok(self.as_value()) };
                self.get_value(vm, self.export_instance(vm, instance)?.as_ptr())
            }

            fn __set__(&self, vm: &Vm, instance: Value, value: Value) -> PyResult<()> {
                self.set_value(vm, self.export_instance(vm, instance)?.as_ptr(), Some(value))
            }

            fn __delete__(&self, vm: &Vm, instance: Value) -> PyResult<()> {
                self.set_value(vm, self.export_instance(vm, instance)?.as_ptr(), None)
            }

            fn __repr__(&self) -> String {
                format!("<{} '{}' of '{}' objects>", $description, self.name, self.owner.get_display_name())
            }

            fn __reduce__(&self, vm: &Vm) -> PyResult {
                vm.reduce_to_attribute(self.owner.as_value(), self.name.as_str().unwrap_or_default())
            }

            #[py(getter)]
            fn __name__(&self) -> Value {
                self.name.as_value()
            }

            #[py(getter)]
            fn __qualname__(&self) -> String {
                format!("{}.{}", self.owner.qualified_name(), self.name)
            }

            #[py(getter)]
            fn __objclass__(&self) -> Gc<Class> {
                self.owner
            }

            #[py(getter)]
            fn __doc__(&self) -> Option<&'static str> {
                read_c_string(self.definition.doc.get())
            }
        }
    )*};
}

define_descriptor_methods!(ExtensionGetSet "attribute", ExtensionMember "member");

pub fn create_slot_descriptor(owner: Gc<Class>, name: Name, offset: u32) -> Value {
    ExtensionMember::new(owner, name, create_slot_definition(name, offset)).as_value()
}

pub fn create_slot_definition(name: Name, offset: u32) -> PyMemberDef {
    // The descriptor keeps `name` alive, and `name` keeps its struct alive.
    let c_name = lend(name.as_value()).downcast::<PyUnicodeObject>().and_then(|name| name.to_utf8(Vm::current()).ok());
    PyMemberDef {
        name: Cell::new(c_name.map_or(c"".as_ptr(), |name| name.as_ptr().cast())),
        type_code: Cell::new(OBJECT_EX),
        offset: Cell::new(offset as isize),
        flags: Cell::new(0),
        doc: Cell::new(std::ptr::null()),
    }
}

pub fn fill_descriptor_struct(target: Ptr<PyDescrObject>, descriptor: Value) {
    let (owner, name, definition) = if let Some(getset) = descriptor.downcast::<ExtensionGetSet>() {
        (getset.owner.as_value(), getset.name, std::ptr::from_ref(&getset.definition).cast())
    } else if let Some(member) = descriptor.downcast::<ExtensionMember>() {
        (member.owner.as_value(), member.name, std::ptr::from_ref(&member.definition).cast())
    } else if let Some(method) = descriptor.downcast::<NativeFunction>() {
        target.vectorcall.set(Some(crate::function::vectorcall_managed));
        (
            method.owner,
            Name::new(method.def.name),
            crate::function::get_method_def(method.def).as_raw().cast_const().cast(),
        )
    } else {
        return;
    };
    set_reference(&target.d_type, owner);
    set_reference(&target.d_name, name.as_value());
    target.definition.set(definition);
}

/// Makes a callable bind to instances, as a Python function does.
#[py_class(name = "instancemethod", callable)]
pub struct InstanceMethod {
    header: Header,
    #[untraced]
    entry: Entry,
    pub function: Value,
}

impl InstanceMethod {
    pub fn new(function: Value) -> Gc<Self> {
        InstanceMethod { header: Header::new(), entry: entry_point!(InstanceMethod::call), function }.alloc()
    }

    fn call(&self, vm: &Vm, args: Args) -> PyResult {
        vm.check_stack().and_then(|()| vm.call_args(self.function, args))
    }
}

#[py_methods]
impl InstanceMethod {
    #[py(signature = (function, /))]
    fn __new__(_class: Gc<Class>, vm: &Vm, function: Value) -> PyResult<Gc<Self>> {
        function
            .is_callable()
            .then(|| Self::new(function))
            .ok_or_else(|| vm.type_error("first argument must be callable"))
    }

    fn __call__(&self, vm: &Vm, args: Args) -> PyResult {
        self.call(vm, args)
    }

    fn __get__(&self, instance: Value, _owner: OrNone<Value>) -> Value {
        instance.to_option().map_or(self.function, |instance| Method::new(self.function, instance).as_value())
    }

    fn __getattr__(&self, vm: &Vm, name: Name) -> PyResult {
        vm.get_attr(self.function, name)
    }

    #[py(operators(Eq, Ne))]
    fn __compare__(&self, vm: &Vm, op: CompareOp, value: Gc<InstanceMethod>) -> PyResult {
        vm.compare(op, self.function, value.function)
    }

    fn __repr__(&self, vm: &Vm) -> PyResult<String> {
        let name = vm.get_attr_opt(self.function, name!("__name__"))?.and_then(Value::downcast::<Str>);
        Ok(format!("<instancemethod {} at {:#x}>", name.unwrap_or_else(|| Str::new("?")), self.as_value().bits()))
    }

    #[py(member)]
    fn __func__(&self) -> Value {
        self.function
    }

    #[py(getter)]
    fn __doc__(&self, vm: &Vm) -> PyResult {
        vm.get_attr(self.function, name!("__doc__"))
    }
}

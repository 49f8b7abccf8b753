//! The Python-visible methods and attributes of native functions and methods.

use super::raise_wrong_receiver;
use super::{ClassMethodDescriptor, FunctionKind, MethodDescriptor, MethodWrapper, NativeFunction, WrapperDescriptor};
use crate::dispatch::protocol::compute_identity_hash;
use crate::prelude::*;

type This = Gc<NativeFunction>;

impl NativeFunction {
    pub(crate) fn get_owner_class(&self) -> Gc<Class> {
        self.owner.downcast().or(self.def.get_owner_class()).unwrap_or(Object::class())
    }

    /// Returns the object or class that the method is bound to, or `None` for an unbound method or a module function.
    fn get_bound_object(&self) -> Option<Value> {
        let is_module_function =
            self.def.kind == FunctionKind::Function && self.receiver.is_some_and(Value::is::<Module>);
        self.receiver.filter(|_| !is_module_function).or((self.def.kind == FunctionKind::New).then_some(self.owner))
    }

    fn get_defining_class(&self) -> Option<Gc<Class>> {
        self.def.get_owner_class().or(self.def.extension.and(self.owner.downcast()))
    }

    fn format_qualified_name(&self) -> String {
        let is_builtin_function = self.as_value().class().is::<NativeFunction>();
        let class =
            match self.get_bound_object().filter(|_| is_builtin_function && self.def.kind != FunctionKind::Function) {
                Some(bound_object) => Some(bound_object.downcast().unwrap_or(bound_object.class())),
                None => self.get_defining_class(),
            };
        class.map_or(self.def.name.into(), |class| format!("{}.{}", class.qualified_name(), self.def.name))
    }

    fn format_text_signature(&self) -> Option<String> {
        self.def.format_text_signature(match self.def.kind {
            FunctionKind::Function => self.owner.is::<Module>().then_some("$module"),
            FunctionKind::Method => Some("$self"),
            FunctionKind::ClassMethod | FunctionKind::New => Some("$type"),
            FunctionKind::StaticMethod => None,
        })
    }

    fn is_same_binding(&self, other: &Self) -> bool {
        std::ptr::eq(self.def, other.def) && self.receiver == other.receiver
    }

    fn format_descriptor_repr(&self, descriptor_kind: &str) -> String {
        format!("<{descriptor_kind} '{}' of '{}' objects>", self.def.name, self.get_owner_class().get_display_name())
    }

    fn bind_instance(&self, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult<This> {
        match vm.parse_get_arguments(instance, owner)? {
            (None, _) => Ok(self.as_gc()),
            (Some(instance), _) if instance.has_class(self.get_owner_class()) => Ok(self.bind(instance)),
            _ => Err(raise_wrong_receiver(vm, self.def.name, self.get_owner_class(), instance)),
        }
    }
}

/// Defines the same method table for each listed class.
macro_rules! define_shared_methods {
    ($table:ident for $($class:ident),* => $methods:tt) => {$(
        #[py_methods($table)]
        impl $class $methods
    )*};
}

define_shared_methods!(COMMON for NativeFunction, MethodWrapper, MethodDescriptor, WrapperDescriptor,
    ClassMethodDescriptor => {
    fn __call__(this: This, vm: &Vm, args: Args) -> PyResult {
        vm.check_stack().and_then(|()| vm.call_args(this.as_value(), args))
    }

    #[py(getter)]
    fn __name__(this: This) -> &'static str {
        this.def.name
    }

    #[py(getter)]
    fn __qualname__(this: This) -> String {
        this.format_qualified_name()
    }

    #[py(getter)]
    fn __doc__(this: This) -> Option<String> {
        this.def.extension.map_or_else(|| this.def.format_docstring(), |function| function.get_documentation().text)
    }

    #[py(getter)]
    fn __text_signature__(this: This) -> Option<String> {
        this.def.extension.map_or_else(|| this.format_text_signature(), |function| function.get_documentation().text_signature)
    }
});

define_shared_methods!(PICKLING for NativeFunction, MethodWrapper, MethodDescriptor, WrapperDescriptor => {
    fn __reduce__(this: This, vm: &Vm) -> PyResult {
        match this.get_bound_object().or(this.get_defining_class().map(|class| class.as_value())) {
            Some(bound_object) => vm.reduce_to_attribute(bound_object, this.def.name),
            None => Ok(this.def.name.into_value()),
        }
    }
});

define_shared_methods!(BOUND for NativeFunction, MethodWrapper => {
    #[py(operators(Eq, Ne))]
    fn __compare__(this: This, op: CompareOp, value: This) -> bool {
        this.is_same_binding(&value) == (op == CompareOp::Eq)
    }

    fn __hash__(this: This) -> i64 {
        this.receiver.map_or(0, compute_identity_hash) ^ (std::ptr::from_ref(this.def).addr() >> 3) as i64
    }

    #[py(getter)]
    fn __self__(this: This) -> Option<Value> {
        this.get_bound_object().or(this.receiver).or(this.owner.is::<Module>().then_some(this.owner))
    }
});

define_shared_methods!(OWNED for MethodWrapper, MethodDescriptor, WrapperDescriptor, ClassMethodDescriptor => {
    #[py(getter)]
    fn __objclass__(this: This) -> Gc<Class> {
        this.get_owner_class()
    }
});

define_shared_methods!(BINDING for MethodDescriptor, WrapperDescriptor => {
    fn __get__(this: This, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult<This> {
        this.bind_instance(vm, instance, owner)
    }
});

#[py_methods]
impl NativeFunction {
    fn __repr__(&self) -> String {
        let name = self.def.name;
        match self.get_bound_object().or(self.get_defining_class().map(|class| class.as_value())) {
            Some(bound_object) => {
                format!("<built-in method {name} of {} object at {:#x}>", bound_object.type_name(), bound_object.bits())
            }
            None => format!("<built-in function {name}>"),
        }
    }

    #[py(getter)]
    fn __module__(&self) -> Option<Value> {
        self.module_name.get().or_else(|| self.owner.downcast::<Module>()?.dict().get_name(name!("__name__")))
    }

    #[py(setter)]
    fn set___module__(&self, _: &Vm, value: Option<Value>) -> PyResult<()> {
        self.module_name.set(self, Some(value.into_value()));
        Ok(())
    }
}

#[py_methods]
impl MethodWrapper {
    fn __repr__(this: This) -> String {
        let receiver = this.receiver.into_value();
        format!("<method-wrapper '{}' of {} object at {:#x}>", this.def.name, receiver.type_name(), receiver.bits())
    }
}

#[py_methods]
impl MethodDescriptor {
    fn __repr__(this: This) -> String {
        this.format_descriptor_repr("method")
    }
}

#[py_methods]
impl WrapperDescriptor {
    fn __repr__(this: This) -> String {
        this.format_descriptor_repr("slot wrapper")
    }
}

#[py_methods]
impl ClassMethodDescriptor {
    fn __repr__(this: This) -> String {
        this.format_descriptor_repr("method")
    }

    fn __get__(this: This, vm: &Vm, instance: Value, owner: OrNone<Value>) -> PyResult<This> {
        let (owner, name, defining_class) =
            (vm.parse_get_arguments(instance, owner)?.1, this.def.name, this.get_owner_class());
        let message = match (owner.downcast::<Class>(), defining_class.get_display_name()) {
            (Some(class), _) if class.is_subclass_of(defining_class) => return Ok(this.bind(owner)),
            (Some(class), defining_class) => {
                format!("requires a subtype of '{defining_class}' but received '{}'", class.get_display_name())
            }
            (None, defining_class) => {
                format!("for type '{defining_class}' needs a type, not a '{}' as arg 2", owner.type_name())
            }
        };
        Err(vm.type_error(format!("descriptor '{name}' {message}")))
    }
}

//! Lazily creates class objects from the static definitions of native classes.

use super::{Layout, Shape, ShapeId, Storage};
use crate::gc::{self, Kind};
use crate::native::{Member, NativeFunction};
use crate::prelude::*;
use crate::types::descriptor::{GetSet, SlotDescriptor};
use crate::types::singletons::{Bool, EllipsisType, NoneType, NotImplementedType};
use crate::{ClassDef, ClassFlags};

/// The flags that a builtin class inherits from its base.
const INHERITED_FLAGS: ClassFlags = ClassFlags::DICT
    .union(ClassFlags::WEAKREFABLE)
    .union(ClassFlags::COLLECTION)
    .union(ClassFlags::MATCH_SELF)
    .union(ClassFlags::FINALIZER);

/// Creates the classes whose instances can be allocated before the class is first requested.
pub(crate) fn bootstrap() {
    Str::payload_def().set_shape(Kind::Str.shape());
    Tuple::payload_def().set_shape(Kind::Tuple.shape());
    Class::payload_def().set_shape(ShapeId(0));
    let classes = [Object::class, Class::class, Str::class, Tuple::class, Int::class, Float::class, Bool::class];
    for class in classes.into_iter().chain([NoneType::class, NotImplementedType::class, EllipsisType::class]) {
        class();
    }
    let small_int = Shape::new_root(Int::class(), Storage::None, 0, Some(ShapeId::SMALL_INT));
    Int::class().root_shapes.update(Int::class(), |roots| roots.push(small_int));
}

impl ClassDef {
    #[inline(always)]
    pub fn get(&'static self) -> Gc<Class> {
        self.class.get().unwrap_or_else(|| self.create())
    }

    fn iter_members(&self) -> impl Iterator<Item = &'static Member> + use<> {
        self.members.iter().copied().flatten()
    }

    #[cold]
    fn create(&'static self) -> Gc<Class> {
        let base = (!std::ptr::eq((self.base)(), self)).then(|| (self.base)().get());
        if let Some(class) = self.class.get() {
            return class;
        }
        let base_layout = base.map(|class| class.layout());
        let payload = self.payload.map(|def| def()).or(base_layout.map(|layout| layout.payload));
        let layout = Layout {
            payload: payload.expect("every class inherits a payload from `object`"),
            slot_count: base_layout.map_or(0, |layout| layout.slot_count) + self.fields.len() as u32,
            native_size: 0,
        };
        let flags = self.flags | base.map_or(ClassFlags::empty(), |base| base.flags() & INHERITED_FLAGS);
        let class = Class::new_unlinked(Str::new(self.name), layout, flags, Some(self)).alloc();
        self.class.set(Some(class));

        let declares_payload = layout.payload.class.is_some_and(|owner| std::ptr::eq(owner(), self));
        let shape_id = layout.payload.fixed_kind.filter(|_| declares_payload).map(Kind::shape);
        let root = Shape::new_root(class, class.get_initial_storage(), 0, shape_id);
        class.root_shapes.update(class, |roots| roots.push(root));
        class.instance_shape.set(class, Some(root));
        class.set_bases(base, Tuple::new(base.map(|class| class.as_value()).as_slice()));
        let ancestors = base.map_or(Tuple::empty(), |class| class.mro_tuple());
        class.set_mro(Tuple::new(&ValueVec::with_first(class.as_value(), ancestors.as_slice())));
        Shape::make_unique(class.as_value(), Class::class());

        for member in self.iter_members() {
            if let (Member::Function(def), true) = (member, declares_payload) {
                def.next.inspect(|&next| gc::set_native_next(layout.payload.register(), next));
            }
        }
        class
    }
}

impl Class {
    #[cold]
    pub(super) fn initialize_native_dict(&self) -> Gc<Dict> {
        let dict = Dict::new();
        let def = self.def.expect("only native classes create their dict lazily");
        for member in def.iter_members() {
            let (name, value) = match *member {
                Member::Function(function) => {
                    (function.name, NativeFunction::new_class_attribute(function, self.as_gc()))
                }
                Member::Getter(name, get, doc) => {
                    let set = def.iter_members().find_map(|other| match *other {
                        Member::Setter(setter, set) if setter == name => Some(set),
                        _ => None,
                    });
                    (name, GetSet::new(self.as_gc(), Name::new(name), get, set, doc).as_value())
                }
                Member::Attribute(name, create_value) => (name, create_value(self.as_gc())),
                Member::Setter(..) => continue,
            };
            dict.set_name(Name::new(name), value);
        }
        let first_field_index = self.layout().slot_count - def.fields.len() as u32;
        let field_names = def.iter_fields().map(|(name, _)| name);
        for (index, name) in (first_field_index..).zip(field_names).filter(|(_, name)| !name.starts_with('.')) {
            let name = Name::new(name);
            dict.set_name(name, SlotDescriptor::new(self.as_gc(), name, index, true).as_value());
        }
        if def.flags.contains(ClassFlags::UNHASHABLE) {
            dict.set_name(name!("__hash__"), Value::NONE);
        }
        if def.flags.contains(ClassFlags::DICT) && dict.get_name(name!("__dict__")).is_none() {
            dict.set_name(name!("__dict__"), GetSet::create_dict_descriptor(self.as_gc()).as_value());
        }
        if !["builtins", "types"].contains(&def.module) && dict.get_name(name!("__module__")).is_none() {
            dict.set_name(name!("__module__"), Name::new(def.module).as_value());
        }
        if dict.get_name(name!("__doc__")).is_none() {
            dict.set_name(name!("__doc__"), (!def.doc.is_empty()).then_some(def.doc).into_value());
        }
        self.dict.set(self, Some(dict));
        dict
    }
}

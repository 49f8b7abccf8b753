//! The AST node classes, generated from the grammar.

use super::node::Ast;
use gantry_compiler::syntax::{CATEGORIES, Category, FieldDef, Kind, Location};
use gantry_runtime::prelude::*;
use gantry_runtime::types::generic_alias::GenericAlias;

pub const LOCATION_ATTRIBUTES: [&str; 4] = ["lineno", "col_offset", "end_lineno", "end_col_offset"];

#[heap_object]
pub struct NodeClasses {
    header: Header,
    /// `kinds`, `singletons` and `field_names` are indexed by `Kind`.
    kinds: Gc<List>,
    /// The shared instance of each operator and context class, and None for other kinds.
    singletons: Gc<List>,
    field_names: Gc<List>,
    /// The class of each category, by name.
    categories: Gc<Dict>,
}

fn intern_names<'a>(strings: impl IntoIterator<Item = &'a str>) -> Value {
    Tuple::new(&strings.into_iter().map(|name| Name::new(name).as_value()).collect::<ValueVec>()).as_value()
}

fn format_signature(kind: Kind) -> String {
    if kind.signature().is_empty() { kind.name().into() } else { format!("{}({})", kind.name(), kind.signature()) }
}

fn format_sum_signature(category: &Category) -> String {
    let separator =
        if category.is_enumeration() { " | ".into() } else { format!("\n{} | ", " ".repeat(category.name.len())) };
    format!(
        "{} = {}",
        category.name,
        category.kinds.iter().copied().map(format_signature).collect::<Vec<_>>().join(&separator)
    )
}

/// Creates a node class. `category` is `Some` only for the base class of that category.
fn make_class(
    vm: &Vm,
    name: &str,
    base: Value,
    doc: String,
    fields: &[FieldDef],
    category: Option<&Category>,
) -> PyResult {
    let namespace = Dict::new();
    let set_attribute = |name: &str, value: Value| namespace.set_name(Name::new(name), value);
    let field_names = intern_names(fields.iter().map(|field| field.name));
    set_attribute("_fields", field_names);
    set_attribute("__match_args__", field_names);
    set_attribute("__module__", name!("ast").as_value());
    set_attribute("__doc__", doc.into_value());
    fields
        .iter()
        .filter(|field| field.is_optional && !field.is_list)
        .for_each(|field| set_attribute(field.name, Value::NONE));
    if let Some(location) = category.map(|category| category.location) {
        set_attribute(
            "_attributes",
            intern_names(LOCATION_ATTRIBUTES.into_iter().filter(|_| location != Location::Absent)),
        );
        LOCATION_ATTRIBUTES[2..]
            .iter()
            .filter(|_| location == Location::OptionalEnd)
            .for_each(|name| set_attribute(name, Value::NONE));
    }
    vm.call(Class::class().as_value(), &[name.into_value(), (base,).into_value(), namespace.as_value()])
}

impl NodeClasses {
    pub fn get(vm: &Vm) -> PyResult<Gc<NodeClasses>> {
        static CLASSES: Root<Gc<NodeClasses>> = Root::new();
        CLASSES.get_or_try_init(|| {
            let (kinds, singletons, field_names) = (List::new(), List::new(), List::new());
            let classes =
                NodeClasses { header: Header::new(), kinds, singletons, field_names, categories: Dict::new() }.alloc();
            CATEGORIES.iter().try_for_each(|category| classes.add_category(vm, category))?;
            CATEGORIES
                .iter()
                .flat_map(|category| category.kinds)
                .try_for_each(|&kind| classes.set_field_types(vm, kind))?;
            Ok(classes)
        })
    }

    fn add_category(&self, vm: &Vm, category: &Category) -> PyResult<()> {
        let root_class = Ast::class().as_value();
        let sum_class = category
            .is_sum()
            .then(|| make_class(vm, category.name, root_class, format_sum_signature(category), &[], Some(category)));
        let sum_class = sum_class.transpose()?;
        for &kind in category.kinds {
            let root_category = sum_class.is_none().then_some(category);
            let class = make_class(
                vm,
                kind.name(),
                sum_class.unwrap_or(root_class),
                format_signature(kind),
                kind.fields(),
                root_category,
            )?;
            self.kinds.push(class);
            self.singletons
                .push(category.is_enumeration().then(|| create_empty_node(self.get_class(kind))).into_value());
            self.field_names.push(intern_names(kind.fields().iter().map(|field| field.name)));
            self.categories.set_name(Name::new(category.name), sum_class.unwrap_or(class));
        }
        Ok(())
    }

    fn set_field_types(&self, vm: &Vm, kind: Kind) -> PyResult<()> {
        let types = Dict::new();
        for field in kind.fields() {
            let item_type = match field.type_name {
                "identifier" | "string" => Str::class().as_value(),
                "int" => Int::class().as_value(),
                name => self.get_category_class(name).unwrap_or(Object::class()).as_value(),
            };
            let field_type = match (field.is_list, field.is_optional) {
                (true, _) => GenericAlias::from_subscript(List::class().as_value(), item_type),
                (_, true) => vm.apply_binary_op(BinaryOp::Or, item_type, Value::NONE)?,
                _ => item_type,
            };
            types.set_name(Name::new(field.name), field_type);
        }
        let class = self.get_class(kind).as_value();
        [name!("_field_types"), name!("__annotations__")]
            .into_iter()
            .try_for_each(|name| vm.set_attr(class, name, types.as_value()))
    }

    pub fn iter_classes(&self) -> impl Iterator<Item = Gc<Class>> {
        self.categories.iter().map(|(_, class)| class).chain(self.kinds.iter()).filter_map(Value::downcast)
    }

    pub fn get_category_class(&self, name: &str) -> Option<Gc<Class>> {
        self.categories.get_name(Name::new(name))?.downcast()
    }

    pub fn get_class(&self, kind: Kind) -> Gc<Class> {
        self.kinds.get(kind as usize).and_then(Value::downcast).expect("every kind has a class")
    }

    pub fn get_singleton(&self, kind: Kind) -> Value {
        self.singletons.get(kind as usize).into_value()
    }

    pub fn iter_field_names(&self, kind: Kind) -> impl Iterator<Item = Name> + use<> {
        let name_tuple = self.field_names.get(kind as usize).and_then(Value::downcast).unwrap_or(Tuple::empty());
        name_tuple.iter().filter_map(Value::downcast).map(Name::intern)
    }
}

/// Creates an instance of `class` with no attributes.
pub fn create_empty_node(class: Gc<Class>) -> Value {
    Object::with_shape(class.instance_shape())
}

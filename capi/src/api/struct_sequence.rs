//! Struct sequences: subtypes of `tuple` whose struct has further, hidden fields after its items.

use super::tuple::{TuplePtr, allocate_tuple};
use crate::function::with_imported_arguments;
use crate::link::import_class;
use crate::prelude::*;
use crate::types::instance::deallocate_builtin;
use crate::types::members::OBJECT;
use crate::types::{ready::PyType_Ready, slots::Slot, spec::PyType_FromSpecWithBases, statics::PyTuple_Type};
use gantry_runtime::types::struct_sequence::FieldLayout;

const ITEMS_OFFSET: usize = size_of::<PyTupleObject>();
const FIELD_SIZE: usize = size_of::<Reference>();

#[unsafe(no_mangle)]
static PyStructSequence_UnnamedField: Exported<*const c_char> = Exported(c"unnamed field".as_ptr());

#[repr(C)]
pub struct FieldDescription {
    name: *const c_char,
    doc: *const c_char,
}

impl TableEntry for FieldDescription {
    fn is_sentinel(&self) -> bool {
        self.name.is_null()
    }
}

#[repr(C)]
pub struct Description {
    name: *const c_char,
    doc: *const c_char,
    fields: Option<Ptr<FieldDescription>>,
    item_count: c_int,
}

impl Description {
    fn count_fields(&self) -> usize {
        FieldDescription::iter_table(self.fields).count()
    }

    fn compute_basic_size(&self, vm: &Vm) -> PyResult<usize> {
        let hidden_count =
            self.count_fields().checked_sub(self.item_count as usize).ok_or_else(|| raise_bad_argument(vm))?;
        Ok(ITEMS_OFFSET + hidden_count * FIELD_SIZE)
    }

    /// Returns a member for each named field, and the sentinel.
    fn create_members(&self) -> Vec<PyMemberDef> {
        let create_member = |index: usize, name, doc| PyMemberDef {
            name: Cell::new(name),
            type_code: Cell::new(OBJECT),
            offset: Cell::new((ITEMS_OFFSET + index * FIELD_SIZE) as isize),
            flags: Cell::new(member_flags::READ_ONLY),
            doc: Cell::new(doc),
        };
        let fields = FieldDescription::iter_table(self.fields).enumerate();
        let named_fields = fields.filter(|(_, field)| field.name != *PyStructSequence_UnnamedField);
        let sentinel = create_member(0, std::ptr::null(), std::ptr::null());
        named_fields.map(|(index, field)| create_member(index, field.name, field.doc)).chain([sentinel]).collect()
    }

    fn list_slots(&self, members: &[PyMemberDef]) -> [(Slot, *const ()); 7] {
        [
            (Slot::DEALLOC, deallocate_instance as _),
            (Slot::TRAVERSE, traverse_fields as _),
            (Slot::REPR, format_repr::entry as _),
            (Slot::NEW, construct_instance::entry as _),
            (Slot::DOC, self.doc.cast()),
            (Slot::METHODS, METHODS.as_ptr().cast()),
            (Slot::MEMBERS, members.as_ptr().cast()),
        ]
    }

    fn add_attributes(&self, class: TypePtr) {
        let (item_count, field_count) = (self.item_count as usize, self.count_fields());
        let item_names: ValueVec = iter_named_fields(class)
            .filter(|&(index, _)| index < item_count)
            .map(|(_, name)| name.as_value())
            .collect();
        for (name, value) in [
            (name!("n_sequence_fields"), item_count.into_value()),
            (name!("n_fields"), field_count.into_value()),
            (name!("n_unnamed_fields"), (field_count - iter_named_fields(class).count()).into_value()),
            (name!("__match_args__"), Tuple::new(&item_names).as_value()),
        ] {
            import_class(class).set_own_attribute(name, Some(value));
        }
    }
}

const fn define_method(name: *const c_char, function: *const c_void, flags: c_int) -> PyMethodDef {
    PyMethodDef { ml_name: name, ml_meth: Cell::new(function), ml_flags: flags, ml_doc: Cell::new(std::ptr::null()) }
}

static METHODS: Exported<[PyMethodDef; 3]> = Exported([
    define_method(c"__reduce__".as_ptr(), reduce_instance::entry as _, method_flags::NO_ARGS),
    define_method(c"__replace__".as_ptr(), replace_fields::entry as _, method_flags::VARARGS | method_flags::KEYWORDS),
    define_method(std::ptr::null(), std::ptr::null(), 0),
]);

/// Returns the struct sequence type that `class` is or derives from.
fn get_defining_type(class: TypePtr) -> TypePtr {
    class.iter_base_chain().find(|base| base.tp_base.get() == Some(PyTuple_Type.as_type())).unwrap_or(class)
}

fn iter_named_fields(class: TypePtr) -> impl Iterator<Item = (usize, Name)> {
    PyMemberDef::iter_table(get_defining_type(class).tp_members.get()).map(|member| {
        let index = (member.offset.get() as usize - ITEMS_OFFSET) / FIELD_SIZE;
        (index, Name::new(read_c_string(member.name.get()).unwrap_or_default()))
    })
}

/// Returns the items and the hidden fields of `sequence`.
fn get_fields(sequence: TuplePtr) -> &'static [Reference] {
    let hidden_count = (get_defining_type(sequence.get_type()).tp_basicsize.get() as usize - ITEMS_OFFSET) / FIELD_SIZE;
    CArray(sequence.get_address_at(ITEMS_OFFSET).cast_const().cast()).as_slice(sequence.items().len() + hidden_count)
}

fn import_fields(sequence: TuplePtr) -> ValueVec {
    get_fields(sequence).iter().map(|field| field.get().map(import).into_value()).collect()
}

fn get_layout(sequence: TuplePtr) -> FieldLayout {
    let (class, mut named_fields) = (sequence.get_type(), iter_named_fields(sequence.get_type()).peekable());
    let find_name = |index| named_fields.next_if(|&(field_index, _)| field_index == index).map(|(_, name)| name);
    FieldLayout::new(import_class(class), sequence.items().len(), (0..get_fields(sequence).len()).map(find_name))
}

fn fill_fields(sequence: TuplePtr, values: &[Value]) {
    get_fields(sequence).iter().zip(values).for_each(|(field, &value)| field.set(Some(export(value).into_ptr())));
}

extern "C" fn deallocate_instance(sequence: TuplePtr) {
    let class = sequence.get_type();
    // For a subclass of a static type, the subclass's destructor releases the type.
    let owns_type = get_defining_type(class).has_flag(type_flags::HEAP_TYPE);
    crate::memory::tracking::untrack(sequence.as_object());
    get_fields(sequence).iter().for_each(|field| drop(replace_reference(field, None)));
    deallocate_builtin(sequence.as_object());
    drop(owns_type.then(|| Owned::adopt(class.as_object())));
}

extern "C" fn traverse_fields(sequence: TuplePtr, visit: VisitFn, argument: *mut c_void) -> c_int {
    let class = sequence.get_type();
    let owned_type = get_defining_type(class).has_flag(type_flags::HEAP_TYPE).then(|| class.as_object());
    crate::types::instance::visit_all(
        get_fields(sequence).iter().filter_map(Cell::get).chain(owned_type),
        visit,
        argument,
    )
}

fn allocate_sequence(vm: &Vm, class: TypePtr) -> PyResult<(Owned, TuplePtr)> {
    let item_count = import_class(class).lookup(name!("n_sequence_fields")).and_then(Value::as_small_int);
    let item_count = item_count.and_then(|count| usize::try_from(count).ok());
    let raise_missing = || vm.type_error(format!("Missed attribute 'n_sequence_fields' of type {}", class.name()));
    allocate_tuple(vm, class, item_count.ok_or_else(raise_missing)?)
}

#[c_api(slot)]
fn construct_instance(vm: &Vm, class: TypePtr, arguments: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    let (object, sequence) = allocate_sequence(vm, class)?;
    let values = with_imported_arguments(vm, arguments, keywords, |args| {
        let keywords = Keywords::from(args).to_dict();
        let get_argument = |index, name| args.positional().get(index).copied().or_else(|| keywords.remove_name(name));
        let (items, extras) = (get_argument(0, name!("sequence")), get_argument(1, name!("dict")));
        if items.is_some() && (args.positional().len() > 2 || !keywords.is_empty()) {
            return Err(vm.type_error("structseq() takes only the arguments 'sequence' and 'dict'"));
        }
        get_layout(sequence).parse_arguments(vm, items, extras)
    })?;
    fill_fields(sequence, &values);
    Ok(object)
}

#[c_api(slot)]
fn format_repr(vm: &Vm, sequence: TuplePtr) -> PyResult {
    get_layout(sequence).format_repr(vm, &import_fields(sequence)).map(IntoValue::into_value)
}

#[c_api(slot)]
fn reduce_instance(sequence: TuplePtr, _unused: Option<Ptr>) -> Value {
    get_layout(sequence).reduce(&import_fields(sequence))
}

#[c_api(slot)]
fn replace_fields(vm: &Vm, source: TuplePtr, arguments: Option<Ptr>, keywords: Option<Ptr>) -> PyResult<Owned> {
    let replace = |args: Args| get_layout(source).replace(vm, &import_fields(source), args);
    let values = with_imported_arguments(vm, arguments, keywords, replace)?;
    let (object, sequence) = allocate_tuple(vm, source.get_type(), source.items().len())?;
    fill_fields(sequence, &values);
    Ok(object)
}

#[c_api]
fn PyStructSequence_NewType(vm: &Vm, description: &Description) -> PyResult<Owned> {
    let members = description.create_members();
    let slots = description.list_slots(&members).into_iter().chain([(Slot(0), std::ptr::null())]);
    let mut slots: Vec<_> =
        slots.map(|(slot, value)| SlotEntry { id: slot.0 as c_int, value: value.cast_mut().cast() }).collect();
    let spec = PyTypeSpec {
        name: description.name,
        basicsize: description.compute_basic_size(vm)? as c_int,
        itemsize: FIELD_SIZE as c_int,
        flags: type_flags::HAVE_GC as u32,
        // SAFETY: `slots` outlives the call, which copies it and the members.
        slots: unsafe { Ptr::from_raw(slots.as_mut_ptr()) },
    };
    let class = PyType_FromSpecWithBases(vm, &spec, Some(PyTuple_Type.as_type().as_object()))?;
    class.as_ptr().downcast().inspect(|&class| description.add_attributes(class));
    Ok(class)
}

#[c_api(alias = "PyStructSequence_InitType")]
fn PyStructSequence_InitType2(vm: &Vm, class: Option<TypePtr>, description: &Description) -> PyResult<()> {
    let class = class.filter(|class| !class.has_flag(type_flags::READY)).ok_or_else(|| raise_bad_argument(vm))?;
    class.tp_name.set(description.name);
    class.tp_basicsize.set(description.compute_basic_size(vm)? as isize);
    class.tp_itemsize.set(FIELD_SIZE as isize);
    class.tp_base.set(Some(PyTuple_Type.as_type()));
    class.tp_flags.set(type_flags::HAVE_GC);
    for (slot, value) in description.list_slots(description.create_members().leak()) {
        slot.locate(class).inspect(|word| word.set(value));
    }
    PyType_Ready(vm, Some(class)).map(|()| description.add_attributes(class))
}

#[c_api]
fn PyStructSequence_New(vm: &Vm, class: TypePtr) -> PyResult<Owned> {
    Ok(allocate_sequence(vm, class)?.0)
}

#[c_api]
fn PyStructSequence_GetItem(vm: &Vm, sequence: TuplePtr, index: usize) -> PyResult<Option<Ptr>> {
    get_fields(sequence).get(index).map(Cell::get).ok_or_else(|| vm.index_error(Tuple::INDEX_ERROR_MESSAGE))
}

/// Like the macro for tuples, this does not release the field's previous value.
#[c_api]
fn PyStructSequence_SetItem(vm: &Vm, sequence: TuplePtr, index: usize, item: Option<Owned>) -> PyResult<()> {
    let field = get_fields(sequence).get(index).ok_or_else(|| vm.index_error(Tuple::INDEX_ERROR_MESSAGE))?;
    field.set(item.map(Owned::into_ptr));
    Ok(())
}

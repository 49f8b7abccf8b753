//! Shapes (hidden classes). A shape determines an object's class and attribute locations, so one check guards both.
//!
//! Invariant: a shape id is reused only after its shape has been freed. Code that compares with an id references the
//! shape: compiled code strongly, and a plan weakly, until the collection that invalidates the plan.

use crate::gc::Kind;
use crate::prelude::*;
use crate::state::RUNTIME;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// An object with more attributes than this stores them in a dict.
const MAX_FIELDS: u32 = 128;
/// An object whose shape already has this many transitions moves its attributes to a dict instead of adding another.
const MAX_TRANSITIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ShapeId(pub(crate) u32);

struct ShapeEntries {
    // UNTRACED: weak. The destructor of a shape clears its entry.
    shapes: Vec<Option<Gc<Shape>>>,
    free_ids: Vec<ShapeId>,
}

pub(crate) struct ShapeTable {
    entries: RefCell<ShapeEntries>,
    /// The data pointer of `ShapeEntries::shapes`, for reads without a `RefCell` borrow.
    base: Cell<*const Gc<Shape>>,
}

impl ShapeTable {
    pub const fn new() -> Self {
        ShapeTable {
            entries: RefCell::new(ShapeEntries { shapes: Vec::new(), free_ids: Vec::new() }),
            base: Cell::new(std::ptr::null()),
        }
    }

    fn contains(&self, id: ShapeId) -> bool {
        self.entries.borrow().shapes.get(id.0 as usize).is_some_and(Option::is_some)
    }
}

impl ShapeId {
    pub const SMALL_INT: ShapeId = ShapeId(1);

    /// Extracts the shape id from the header word `bits`. Returns `None` for a VM-internal object.
    ///
    /// # Safety
    /// `bits` must be a header whose shape, if it has one, stays alive while the result is in use: `get` does not check.
    pub unsafe fn from_header(bits: u64) -> Option<ShapeId> {
        (bits as u32 != 0).then_some(ShapeId(bits as u32))
    }

    #[inline(always)]
    pub const fn as_u32(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn is_dynamic(self) -> bool {
        self.0 >= u32::from(Kind::FIRST_DYNAMIC)
    }

    #[inline(always)]
    pub fn get(self) -> Gc<Shape> {
        debug_assert!(RUNTIME.shapes.contains(self), "no shape has id {}", self.0);
        // SAFETY: ids come from live objects and builtin kinds, whose table entries are `Some`.
        unsafe { *RUNTIME.shapes.base.get().add(self.0 as usize) }
    }

    /// Returns the address of the pointer to the shape table, which compiled code indexes by id.
    pub fn get_table_address() -> usize {
        RUNTIME.shapes.base.as_ptr().expose_provenance()
    }
}

/// How an object stores its own attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    None,
    /// In fields whose locations the shape describes.
    Fields,
    /// In a lazily created dict, referenced by the first word of the attribute area.
    Dict,
    /// In the watched dict of the module that owns the shape.
    Module,
    /// In the class that owns the shape.
    Class,
}

/// The location of a field. Offsets are in bytes from the start of the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldLocation {
    Inline(u32),
    /// At `index` in the `ValueArray` that the word at `array_offset` references.
    Overflow {
        array_offset: u32,
        index: u32,
    },
}

#[heap_object(kind = Shape)]
pub struct Shape {
    header: Header,
    class: Gc<Class>,
    /// The only object that has this shape, for classes, modules and unions.
    owner: Option<Value>,
    header_template: Header,
    instance_size: u32,
    /// The offset of the attribute area: one word for the overflow array or the dict, then `inline_capacity` fields.
    area_offset: u32,
    inline_capacity: u32,
    field_count: u32,
    #[untraced]
    storage: Storage,
    /// The shape without the last field, and that field's name.
    parent_and_name: Option<(Gc<Shape>, Name)>,
    transitions: TracedCell<FxHashMap<Name, Gc<Shape>>>,
}

impl Shape {
    pub const CLASS_OFFSET: usize = std::mem::offset_of!(Shape, class);

    /// Creates the shape of an instance of `class` that has no attributes yet.
    pub(crate) fn new_root(class: Gc<Class>, storage: Storage, inline_capacity: u32, id: Option<ShapeId>) -> Gc<Shape> {
        let layout = class.layout();
        let has_area = matches!(storage, Storage::Fields | Storage::Dict);
        let area_offset = layout.get_slots_end();
        let size = if has_area { (area_offset + 8 + inline_capacity * 8).next_multiple_of(16) } else { area_offset };
        let tail_flag = if size as usize > layout.payload.size { Header::TAIL } else { 0 };
        let user_class_flag = if class.is_builtin() { 0 } else { Header::USER_CLASS };
        // A subclass may override `__call__`, so its instances are called through a plan.
        let payload_flags = layout.payload.flags & if class.is_builtin() { !0 } else { !Header::CALLABLE };
        Shape {
            header: Header::new(),
            class,
            owner: None,
            header_template: Header::from_parts(
                ShapeId(0),
                layout.payload.register(),
                payload_flags | tail_flag | user_class_flag,
            ),
            instance_size: size,
            area_offset,
            inline_capacity: if has_area { (size - area_offset - 8) / 8 } else { 0 },
            field_count: 0,
            storage,
            parent_and_name: None,
            transitions: TracedCell::default(),
        }
        .register(id)
    }

    fn clone_unregistered(&self) -> Shape {
        let template = self.header_template();
        template.clear_shape();
        Shape { header: Header::new(), header_template: template, transitions: TracedCell::default(), ..*self }
    }

    fn register(self, id: Option<ShapeId>) -> Gc<Shape> {
        let shape = self.alloc();
        let mut table = RUNTIME.shapes.entries.borrow_mut();
        let next_id = ShapeId((table.shapes.len() as u32).max(Kind::FIRST_DYNAMIC.into()));
        let id = id.or_else(|| table.free_ids.pop()).unwrap_or(next_id);
        if table.shapes.len() <= id.0 as usize {
            table.shapes.resize(id.0 as usize + 1, None);
            RUNTIME.shapes.base.set(table.shapes.as_ptr().cast());
        }
        table.shapes[id.0 as usize] = Some(shape);
        // SAFETY: the template is the header of the instances of `shape`, which `id` now identifies.
        unsafe { shape.header_template.set_shape(id) };
        shape
    }

    /// Assigns a unique shape to `object`, an instance of `class`. Plans can then treat `object` as a constant.
    pub fn make_unique(object: Value, class: Gc<Class>) {
        let mut shape = class.instance_shape().clone_unregistered();
        shape.owner = Some(object);
        shape.register(None).assign_to(object);
    }

    pub(crate) fn assign_to(&self, object: Value) {
        if let Some(header) = object.header() {
            header.adopt_template(&self.header_template);
            crate::gc::write_barrier(header);
        }
    }

    #[inline(always)]
    pub fn id(&self) -> ShapeId {
        self.header_template.shape_id()
    }

    #[inline(always)]
    pub fn class(&self) -> Gc<Class> {
        self.class
    }

    #[inline]
    pub fn owner(&self) -> Option<Value> {
        self.owner
    }

    #[inline(always)]
    pub fn header_template(&self) -> Header {
        self.header_template.clone()
    }

    #[inline(always)]
    pub fn instance_size(&self) -> usize {
        self.instance_size as usize
    }

    #[inline]
    pub fn storage(&self) -> Storage {
        self.storage
    }

    #[inline]
    pub fn area_offset(&self) -> u32 {
        self.area_offset
    }

    pub(crate) fn inline_capacity(&self) -> u32 {
        self.inline_capacity
    }

    pub fn field_count(&self) -> u32 {
        self.field_count
    }

    /// Returns whether objects of this shape have the payload `T`.
    pub fn has_payload<T: Payload>(&self) -> bool {
        self.header_template.kind() == T::kind()
    }

    /// Returns whether an object of this shape can transition to another shape.
    pub fn can_transition(&self) -> bool {
        !self.class.is_builtin() || !matches!(self.storage, Storage::None)
    }

    /// Iterates over the fields in reverse insertion order.
    pub fn iter_fields(&self) -> impl Iterator<Item = (Name, FieldLocation)> + use<> {
        let chain = std::iter::successors(self.parent_and_name, |(parent, _)| parent.parent_and_name);
        chain.map(|(parent, name)| (name, parent.get_next_location()))
    }

    pub fn find_field(&self, name: Name) -> Option<FieldLocation> {
        self.iter_fields().find(|(field, _)| *field == name).map(|(_, location)| location)
    }

    /// Returns the location of the next field to be added.
    pub fn get_next_location(&self) -> FieldLocation {
        match self.field_count.checked_sub(self.inline_capacity) {
            Some(index) => FieldLocation::Overflow { array_offset: self.area_offset, index },
            None => FieldLocation::Inline(self.area_offset + 8 + self.field_count * 8),
        }
    }

    /// Returns the shape with the field `name` added, or `None` if the object should switch to dict storage.
    pub(crate) fn with_field(&self, name: Name) -> Option<Gc<Shape>> {
        if let Some(&next_shape) = self.transitions.borrow().get(&name) {
            return Some(next_shape);
        }
        if self.field_count >= MAX_FIELDS || self.transitions.borrow().len() >= MAX_TRANSITIONS {
            return None;
        }
        if !self.transitions.borrow().is_empty() && !self.class.try_add_shape_branch() {
            return None;
        }
        let mut next_shape = self.clone_unregistered();
        (next_shape.parent_and_name, next_shape.field_count) = (Some((self.as_gc(), name)), self.field_count + 1);
        let next_shape = next_shape.register(None);
        self.transitions.update(self, |transitions| transitions.insert(name, next_shape));
        Some(next_shape)
    }

    /// Returns the shape with the field `name` removed. The result is cached in `transitions` under `name`, which
    /// cannot collide with an add transition because this shape already has that field.
    pub(crate) fn without_field(&self, name: Name) -> Option<Gc<Shape>> {
        if let Some(&cached) = self.transitions.borrow().get(&name) {
            return Some(cached);
        }
        let (parent, last_name) = self.parent_and_name?;
        let new_shape = if last_name == name { parent } else { parent.without_field(name)?.with_field(last_name)? };
        self.transitions.update(self, |transitions| transitions.insert(name, new_shape));
        Some(new_shape)
    }
}

impl Drop for Shape {
    fn drop(&mut self) {
        if self.id().is_dynamic() {
            let mut table = RUNTIME.shapes.entries.borrow_mut();
            table.shapes[self.id().0 as usize] = None;
            table.free_ids.push(self.id());
        }
    }
}

impl std::fmt::Debug for Shape {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(class) = self.owner.and_then(Value::downcast::<Class>) {
            return write!(formatter, "type[{}]", class.name());
        }
        let mut names: Vec<_> = self.iter_fields().map(|(name, _)| name.to_string()).collect();
        names.reverse();
        match self.storage {
            _ if self.id() == Kind::Int.shape() => write!(formatter, "big int"),
            Storage::Fields if !names.is_empty() => write!(formatter, "{}{{{}}}", self.class.name(), names.join(", ")),
            Storage::Dict => write!(formatter, "{}{{__dict__}}", self.class.name()),
            _ => write!(formatter, "{}", self.class.name()),
        }
    }
}

#[cfg(test)]
mod tests;

/* Functions that access the structs of builtin objects and types directly, as macros and Cython do. */
#include "api.h"
#include <string.h>

#define NONE (&_Py_NoneStruct)
#define FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

typedef struct {
    PyObject header;
    ptrdiff_t size;
    int *items;
    ptrdiff_t allocated;
    void *descriptor;
} Array;

static PyObject *get_weak_target(PyObject *module, PyObject *reference) {
    PyObject *target = FIELD(PyObject *, reference, 16);
    return add_reference(target->refcount > 0 ? target : NONE);
}

/* Returns the size in the struct of a new set after one insertion. */
static PyObject *get_set_size(PyObject *module, PyObject *item) {
    PyObject *set = PySet_New(NULL);
    PyObject *size = PySet_Add(set, item) ? NULL : PyLong_FromLong(FIELD(ptrdiff_t, set, 24));
    release_reference(set);
    return size;
}

/* Appends 0, 1 and 2 to an array of ints, and reallocates it only when it is full. */
static PyObject *extend_array(PyObject *module, Array *array) {
    for (int item = 0; item < 3; item++) {
        if (array->size >= array->allocated) {
            array->allocated = array->size + 8;
            array->items = PyMem_Realloc(array->items, array->allocated * sizeof(int));
        }
        array->items[array->size++] = item;
    }
    return NONE;
}

static PyObject *copy_array(PyObject *module, Array *source) {
    Array *copy = (Array *)PyType_GenericAlloc(source->header.type, 0);
    copy->descriptor = source->descriptor;
    copy->size = copy->allocated = source->size;
    copy->items = memcpy(PyMem_Malloc(source->size * sizeof(int)), source->items, source->size * sizeof(int));
    return &copy->header;
}

/* Builds an instance of a subclass of `str` whose UTF-8 encoding is its data, as multidict does. */
static PyObject *build_string(PyObject *module, PyObject *class) {
    enum { ASCII_STATE = 1 << 2 | 1 << 6 };
    PyObject *string = PyType_GenericAlloc(class, 0);
    FIELD(ptrdiff_t, string, 16) = FIELD(ptrdiff_t, string, 40) = 2;
    FIELD(ptrdiff_t, string, 24) = -1;
    FIELD(int, string, 32) = ASCII_STATE;
    FIELD(char *, string, 48) = FIELD(char *, string, 56) = strcpy(PyMem_Malloc(3), "ab");
    return string;
}

/* Removes the last byte of a bytearray, as msgspec does. Returns whether the data had a terminator. */
static PyObject *truncate_bytearray(PyObject *module, PyObject *array) {
    char *data = FIELD(char *, array, 40);
    int is_terminated = data[FIELD(ptrdiff_t, array, 16)--] == 0;
    return PyBool_FromLong(is_terminated);
}

/* Returns a view of bytes that are filled after the view is created. */
static PyObject *fill_after_view(PyObject *module, PyObject *byte) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, 1), *view = PyMemoryView_FromObject(bytes);
    FIELD(char, bytes, 32) = PyLong_AsLong(byte);
    release_reference(bytes);
    return view;
}

/* Returns the depth at which `Py_EnterRecursiveCall` fails. */
static PyObject *find_max_depth(PyObject *module, PyObject *limit) {
    long depth = 0;
    while (depth < PyLong_AsLong(limit) && Py_EnterRecursiveCall("") == 0) depth++;
    release_reference(PyErr_GetRaisedException());
    for (long index = 0; index < depth; index++) Py_LeaveRecursiveCall();
    return PyLong_FromLong(depth);
}

/* Handles `exception` and reads it from the thread state, as mypyc does. Then restores the previous one. */
static PyObject *handle_exception(PyObject *module, PyObject *exception) {
    PyObject *previous = PyErr_GetHandledException();
    PyErr_SetHandledException(exception);
    PyObject *handled = add_reference(*FIELD(PyObject **, PyThreadState_Get(), 120));
    PyErr_SetHandledException(previous);
    release_reference(previous);
    return handled;
}

/* Allocates a view of the items of `dict`, as mypyc does. */
static PyObject *create_items_view(PyObject *module, PyObject *dict) {
    PyObject *view = PyType_GenericAlloc(&PyDictItems_Type, 0);
    FIELD(PyObject *, view, 16) = add_reference(dict);
    return view;
}

/* Returns a view of all but the first byte, as msgspec does. */
static PyObject *narrow_view(PyObject *module, PyObject *exporter) {
    PyObject *view = PyMemoryView_FromObject(exporter);
    Py_buffer *buffer = &FIELD(Py_buffer, view, 56);
    buffer->data = (char *)buffer->data + 1;
    buffer->length--;
    buffer->shape = &buffer->length;
    return view;
}

/* Reads the first of the `__slots__` of `object` from its struct. */
static PyObject *get_first_slot(PyObject *module, PyObject *object) {
    release_reference(PyObject_GenericGetDict(object, NULL));
    release_reference(PyErr_GetRaisedException());
    return add_reference(FIELD(PyObject *, object, FIELD(PyMemberDef *, object->type, 240)->offset));
}

static PyObject *get_own_attribute(PyObject *module, PyObject *args) {
    PyObject *class, *name;
    return PyArg_ParseTuple(args, "OO", &class, &name) ? PyObject_GenericGetAttr(class, name) : NULL;
}

static int reject_assignment(PyObject *self, PyObject *name, PyObject *value) {
    PyErr_Format(PyExc_ValueError, "frozen");
    return -1;
}

/* The `tp_new` of a metaclass that assigns the `tp_setattro` of its classes. */
static PyObject *create_frozen_class(PyObject *metaclass, PyObject *args, PyObject *kwargs) {
    PyObject *(*create_class)(PyObject *, PyObject *, PyObject *) = PyType_GetSlot(&PyType_Type, Py_tp_new);
    PyObject *class = create_class(metaclass, args, kwargs);
    if (class) FIELD(void *, class, 152) = reject_assignment;
    return class;
}

static PyObject *create_metaclass(PyObject *module, PyObject *base) {
    static Slot slots[] = {{Py_tp_new, create_frozen_class}, {0}};
    static PyType_Spec spec = {"fields.Frozen", 0, 0, 0, slots};
    return PyType_FromModuleAndSpec(module, &spec, base);
}

static PyObject *is_abstract(PyObject *module, PyObject *class) {
    return PyBool_FromLong(FIELD(long, class, 168) >> 20 & 1);
}

/* Returns a view of a buffer that has several bytes but no dimensions, as lxml's has. */
static PyObject *view_dimensionless(PyObject *module, PyObject *unused) {
    Py_buffer buffer = {.data = "abc", .length = 3, .item_size = 1, .read_only = 1};
    return PyMemoryView_FromBuffer(&buffer);
}

/* Builds a heap type by hand, and sets an attribute before it sets `bases`, as mypyc does. */
static PyObject *build_class(PyObject *module, PyObject *bases) {
    enum { HEAP_TYPE = 1 << 9 };
    PyObject *class = PyType_GenericAlloc(&PyType_Type, 0);
    FIELD(const char *, class, 24) = "Built";
    FIELD(long, class, 168) = HEAP_TYPE;
    FIELD(PyObject *, class, 856) = Py_BuildValue("s", "Built");
    FIELD(PyObject *, class, 872) = Py_BuildValue("s", "Built");
    if (PyObject_SetAttrString(class, "original_bases", bases) < 0) return NULL;
    FIELD(PyObject *, class, 336) = add_reference(bases);
    return PyType_Ready(class) < 0 ? NULL : class;
}

static PyObject *has_release_function(PyObject *module, PyObject *class) {
    return PyBool_FromLong(PyType_GetSlot(class, Py_bf_releasebuffer) != NULL);
}

static Py_buffer retained_buffer;

/* Releases the previous buffer, and retains one of `exporter` unless that is None. */
static PyObject *retain_buffer(PyObject *module, PyObject *exporter) {
    PyBuffer_Release(&retained_buffer);
    return exporter == NONE || PyObject_GetBuffer(exporter, &retained_buffer, 0) == 0 ? NONE : NULL;
}

static PyObject *get_item(PyObject *self, PyObject *key) { return add_reference(key); }

/* A static type, which is made weakly referenceable after `PyType_Ready`, as Cython's are. */
static union {
    PyObject header;
    void *words[64];
} static_type = {STATIC_HEADER};

static int ready_static_type(void) {
    static void *mapping_slots[3] = {NULL, get_item};
    static PyMethodDef methods[] = {{"__array__", get_item, METH_O, "__array__($self, key, /)\n--\n\n"}, {NULL}};
    FIELD(const char *, &static_type, 24) = "fields.Mapping";
    FIELD(ptrdiff_t, &static_type, 32) = sizeof(PyObject) + sizeof(void *);
    FIELD(void *, &static_type, 112) = mapping_slots;
    FIELD(void *, &static_type, 232) = methods;
    FIELD(void *, &static_type, 312) = PyType_GenericNew;
    int status = PyType_Ready(&static_type.header);
    FIELD(ptrdiff_t, &static_type, 208) = sizeof(PyObject);
    return status;
}

#define FUNCTION(name) {#name, name, METH_O}

static PyMethodDef functions[] = {
    FUNCTION(get_weak_target),
    FUNCTION(get_set_size),
    FUNCTION(extend_array),
    FUNCTION(copy_array),
    FUNCTION(build_string),
    FUNCTION(truncate_bytearray),
    FUNCTION(fill_after_view),
    FUNCTION(find_max_depth),
    FUNCTION(handle_exception),
    FUNCTION(create_items_view),
    FUNCTION(narrow_view),
    FUNCTION(get_first_slot),
    {"get_own_attribute", get_own_attribute, METH_VARARGS},
    FUNCTION(create_metaclass),
    FUNCTION(is_abstract),
    FUNCTION(view_dimensionless),
    FUNCTION(build_class),
    FUNCTION(has_release_function),
    FUNCTION(retain_buffer),
    {NULL},
};
static PyModuleDef definition = {STATIC_HEADER, .name = "fields", .state_size = -1, .methods = functions};

PyObject *PyInit_fields(void) {
    PyObject *module = ready_static_type() ? NULL : PyModule_Create2(&definition, 1013);
    return module && PyModule_AddObjectRef(module, "Mapping", &static_type.header) == 0 ? module : NULL;
}

/* Types whose destructors depend on the order in which the collector destroys objects. */
#include "api.h"

#define NONE (&_Py_NoneStruct)

typedef struct {
    PyObject header;
    PyObject *referent;
    long number;
} Node;

static long live_count, cleared_count;
/* Each finalizer appends its node's number as a decimal digit. */
static long finalized_digits;

static PyObject *create_node(PyObject *class, PyObject *args, PyObject *kwargs) {
    live_count++;
    return PyType_GenericAlloc(class, 0);
}

static int traverse_node(Node *self, int (*visit)(PyObject *, void *), void *context) {
    int status = visit(self->header.type, context);
    return status || !self->referent ? status : visit(self->referent, context);
}

static int clear_node(Node *self) {
    PyObject *referent = self->referent;
    self->referent = NULL;
    cleared_count++;
    release_reference(referent);
    return 0;
}

static void finalize_node(Node *self) {
    if (self->number) finalized_digits = finalized_digits * 10 + self->number;
}

static void destroy_node(Node *self) {
    PyObject *type = self->header.type;
    if (PyObject_CallFinalizerFromDealloc(&self->header) < 0) return;
    PyObject_GC_UnTrack(self);
    release_reference(self->referent);
    live_count--;
    ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(self);
    release_reference(type);
}

static PyObject *ignore_argument(PyObject *self, PyObject *argument) { return NONE; }

/* Passes a new node to a method of `node`, and returns the number of nodes that this leaves alive. */
static PyObject *pass_temporary(PyObject *node, PyObject *method_name) {
    long old_count = live_count;
    PyObject *arguments[] = {node, create_node(node->type, NULL, NULL)};
    release_reference(PyObject_VectorcallMethod(method_name, arguments, 2, NULL));
    release_reference(arguments[1]);
    return PyLong_FromLong(live_count - old_count);
}

static PyMethodDef methods[] = {
    {"ignore", ignore_argument, METH_O},
    {"pass_temporary", pass_temporary, METH_O},
    {NULL},
};
static PyMemberDef members[] = {
    {"referent", Py_T_OBJECT_EX, offsetof(Node, referent)},
    {"number", Py_T_LONG, offsetof(Node, number)},
    {NULL},
};
static Slot slots[] = {
    {Py_tp_clear, clear_node},     {Py_tp_finalize, finalize_node}, {Py_tp_new, create_node}, {Py_tp_members, members},
    {Py_tp_dealloc, destroy_node}, {Py_tp_traverse, traverse_node}, {Py_tp_methods, methods}, {0},
};
static Slot mixin_slots[] = {{Py_tp_new, PyType_GenericNew}, {0}};
static PyType_Spec specs[] = {
    {"lifetime.Mixin", sizeof(PyObject), 0, Py_TPFLAGS_BASETYPE, mixin_slots},
    {"lifetime.Node", sizeof(Node), 0, Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots},
    /* It has neither `tp_clear` nor `tp_finalize`. */
    {"lifetime.FrozenNode", sizeof(Node), 0, Py_TPFLAGS_HAVE_GC, slots + 2},
};

static PyObject *get_counts(PyObject *module, PyObject *unused) {
    return Py_BuildValue("lll", live_count, cleared_count, finalized_digits);
}

/* Reports a block of `size` bytes to `tracemalloc`, or its release if `size` is zero. */
static PyObject *trace_block(PyObject *module, PyObject *size) {
    long byte_count = PyLong_AsLong(size);
    return PyLong_FromLong(byte_count ? PyTraceMalloc_Track(5, 16, byte_count) : PyTraceMalloc_Untrack(5, 16));
}

static PyObject *print_exception(PyObject *module, PyObject *callback) {
    release_reference(PyObject_CallNoArgs(callback));
    PyErr_Print();
    return NONE;
}

static PyMethodDef functions[] = {
    {"get_counts", get_counts, METH_NOARGS},
    {"trace_block", trace_block, METH_O},
    {"print_exception", print_exception, METH_O},
    {NULL},
};
static PyModuleDef definition = {STATIC_HEADER, .name = "lifetime", .state_size = -1, .methods = functions};

PyObject *PyInit_lifetime(void) {
    PyObject *module = PyModule_Create2(&definition, 1013);
    for (int index = 0; module && index < 3; index++) {
        PyObject *type = PyType_FromModuleAndSpec(module, &specs[index], NULL);
        if (!type || PyModule_AddType(module, type) < 0) return NULL;
    }
    return module;
}

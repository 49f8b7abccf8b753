/* A module with single-phase initialization. */
#include "api.h"
#include <pthread.h>

#define NONE (&_Py_NoneStruct)

typedef struct {
    PyObject header;
    long number;
    PyObject *payload;
    char bytes[4];
} Box;

static PyObject *box_type;
static long destructor_count, export_count;

static int is_box(PyObject *object) { return PyType_IsSubtype(object->type, box_type); }

static int init_box(Box *self, PyObject *args, PyObject *kwargs) {
    return PyArg_ParseTuple(args, "l", &self->number) ? 0 : -1;
}

static int traverse_box(Box *self, int (*visit)(PyObject *, void *), void *context) {
    int status = visit(self->header.type, context);
    return status || !self->payload ? status : visit(self->payload, context);
}

static int clear_box(Box *self) {
    PyObject *payload = self->payload;
    self->payload = NULL;
    release_reference(payload);
    return 0;
}

static void destroy_box(Box *self) {
    PyObject *type = self->header.type;
    PyObject_GC_UnTrack(self);
    clear_box(self);
    destructor_count++;
    ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(self);
    release_reference(type);
}

/* Reads a Box or an exact int. Returns 0 for any other operand. */
static int read_operand(PyObject *operand, long *number) {
    if (is_box(operand)) *number = ((Box *)operand)->number;
    else if (operand->type == &PyLong_Type) *number = PyLong_AsLong(operand);
    else return 0;
    return 1;
}

static PyObject *add_boxes(PyObject *left, PyObject *right) {
    long a, b;
    if (!read_operand(left, &a) || !read_operand(right, &b)) return &_Py_NotImplementedStruct;
    return PyObject_CallFunction(box_type, "l", a + b);
}

static PyObject *subtract_boxes(PyObject *left, PyObject *right) {
    long a, b;
    if (!read_operand(left, &a) || !read_operand(right, &b)) return &_Py_NotImplementedStruct;
    return PyLong_FromLong(a - b);
}

static PyObject *compare_box(Box *self, PyObject *other, int operator) {
    long number;
    if (operator != Py_LT || !read_operand(other, &number)) return &_Py_NotImplementedStruct;
    return PyBool_FromLong(self->number < number);
}

static PyObject *get_box_item(Box *self, PyObject *key) { return Py_BuildValue("lO", self->number, key); }

static int get_box_buffer(Box *self, Py_buffer *view, int flags) {
    export_count++;
    return PyBuffer_FillInfo(view, &self->header, self->bytes, sizeof self->bytes, 0, flags);
}

static void release_box_buffer(Box *self, Py_buffer *view) { export_count--; }

static PyObject *echo_receiver(PyObject *self, PyObject *unused) { return add_reference(self ? self : NONE); }

static PyObject *echo_argument(PyObject *self, PyObject *argument) { return add_reference(argument); }

static PyObject *echo_keywords(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"text", "scale", NULL};
    const char *text;
    double scale = 1.5;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "s|d:echo_keywords", names, &text, &scale)) return NULL;
    return Py_BuildValue("sd", text, scale);
}

static PyObject *echo_vector(PyObject *self, PyObject **args, ptrdiff_t count) {
    return Py_BuildValue("nO", count, count ? args[count - 1] : NONE);
}

static PyObject *echo_vector_keywords(PyObject *self, PyObject **args, ptrdiff_t count, PyObject *names) {
    return Py_BuildValue("nOO", count, names ? names : NONE, names ? args[count] : NONE);
}

static PyObject *get_defining_class(PyObject *self, PyObject *class, PyObject **args, size_t count, PyObject *names) {
    return add_reference(class);
}

static PyObject *call_describe(PyObject *self, PyObject *unused) { return PyObject_CallMethod(self, "describe", NULL); }

static PyMethodDef box_methods[] = {
    {"get_self", echo_receiver, METH_NOARGS},
    {"get_class", echo_receiver, METH_NOARGS | METH_CLASS},
    {"get_none", echo_receiver, METH_NOARGS | METH_STATIC},
    {"get_defining_class", get_defining_class, METH_METHOD | METH_FASTCALL | METH_KEYWORDS},
    {"call_describe", call_describe, METH_NOARGS},
    {NULL},
};
static PyMemberDef box_members[] = {
    {"number", Py_T_LONG, offsetof(Box, number)},
    {"payload", Py_T_OBJECT_EX, offsetof(Box, payload)},
    {NULL},
};
static Slot box_slots[] = {
    {Py_tp_new, PyType_GenericNew},    {Py_tp_init, init_box},
    {Py_tp_traverse, traverse_box},    {Py_tp_clear, clear_box},
    {Py_tp_dealloc, destroy_box},      {Py_tp_call, echo_keywords},
    {Py_tp_methods, box_methods},      {Py_tp_members, box_members},
    {Py_nb_add, add_boxes},            {Py_nb_subtract, subtract_boxes},
    {Py_tp_richcompare, compare_box},  {Py_mp_subscript, get_box_item},
    {Py_bf_getbuffer, get_box_buffer}, {Py_bf_releasebuffer, release_box_buffer},
    {0},
};
static PyType_Spec box_spec = {"sample.Box", sizeof(Box), 0, Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, box_slots};

/* Creates a C type that inherits from `base`. */
static PyObject *derive_type(PyObject *module, PyObject *base) {
    static Slot slots[] = {{Py_tp_methods, box_methods}, {Py_mp_subscript, echo_argument}, {0}};
    static PyType_Spec spec = {"sample.Derived", 0, 0, Py_TPFLAGS_BASETYPE, slots};
    return PyType_FromModuleAndSpec(module, &spec, base);
}

static PyObject *add_objects(PyObject *module, PyObject **args, ptrdiff_t count) {
    return PyNumber_Add(args[0], args[1]);
}

static PyObject *check_instance(PyObject *module, PyObject **args, ptrdiff_t count) {
    int result = PyObject_IsInstance(args[0], args[1]);
    return result < 0 ? NULL : PyBool_FromLong(result);
}

static PyListObject *retained_list;

static PyObject *retain_list(PyObject *module, PyObject *list) {
    release_reference((PyObject *)retained_list);
    retained_list = (PyListObject *)add_reference(list);
    return NONE;
}

/* Stores `item` at index 0 of the retained list, and returns the list's size and last item, all through the struct. */
static PyObject *replace_first_item(PyObject *module, PyObject *item) {
    PyObject *old_item = retained_list->items[0];
    retained_list->items[0] = add_reference(item);
    release_reference(old_item);
    return Py_BuildValue("nO", retained_list->size, retained_list->items[retained_list->size - 1]);
}

/* Like `replace_first_item`, with the result of `callback`, which may mutate the list. */
static PyObject *replace_after_callback(PyObject *module, PyObject *callback) {
    PyObject *item = PyObject_CallNoArgs(callback), *result = item ? replace_first_item(module, item) : NULL;
    release_reference(item);
    return result;
}

typedef struct {
    PyObject *callback;
    long call_count;
} Job;

static void *run_job(void *argument) {
    Job *job = argument;
    for (long index = 0; index < job->call_count; index++) {
        int state = PyGILState_Ensure();
        PyObject *result = PyObject_CallFunction(job->callback, "l", index);
        if (!result) PyErr_WriteUnraisable(job->callback);
        release_reference(result);
        PyGILState_Release(state);
    }
    return NULL;
}

static PyObject *call_from_thread(PyObject *module, PyObject *args) {
    Job job;
    pthread_t thread;
    if (!PyArg_ParseTuple(args, "Ol", &job.callback, &job.call_count)) return NULL;
    void *state = PyEval_SaveThread();
    int status = pthread_create(&thread, NULL, run_job, &job) || pthread_join(thread, NULL);
    PyEval_RestoreThread(state);
    return status ? PyErr_Format(PyExc_ValueError, "cannot run a thread") : NONE;
}

static PyObject *increment_bytes(PyObject *module, PyObject *exporter) {
    Py_buffer view;
    if (PyObject_GetBuffer(exporter, &view, PyBUF_WRITABLE) < 0) return NULL;
    for (ptrdiff_t index = 0; index < view.length; index++) ((char *)view.data)[index]++;
    PyBuffer_Release(&view);
    return NONE;
}

static PyObject *raise_error(PyObject *module, PyObject *value) {
    return PyErr_Format(PyExc_ValueError, "invalid value %R", value);
}

static PyObject *return_null(PyObject *module, PyObject *unused) { return NULL; }

static PyObject *call_function(PyObject *module, PyObject *callback) { return PyObject_CallNoArgs(callback); }

static PyObject *catch_exception(PyObject *module, PyObject *callback) {
    PyObject *result = PyObject_CallNoArgs(callback);
    return result ? result : PyErr_GetRaisedException();
}

static PyObject *get_destructor_count(PyObject *module, PyObject *unused) { return PyLong_FromLong(destructor_count); }

static PyObject *get_export_count(PyObject *module, PyObject *unused) { return PyLong_FromLong(export_count); }

#define FUNCTION(name, flags) {#name, name, flags}

/* Releases a buffer through a struct that has only the exporter, as msgspec does. */
static PyObject *release_rebuilt_buffer(PyObject *module, PyObject *exporter) {
    Py_buffer view, rebuilt_view = {.exporter = exporter, .internal = (void *)8};
    if (PyObject_GetBuffer(exporter, &view, 0) < 0) return NULL;
    PyBuffer_Release(&rebuilt_view);
    return NONE;
}

static int record_event(PyObject *events, PyObject *frame, int event, PyObject *argument) {
    PyObject *record = Py_BuildValue("ii", event, PyFrame_GetLineNumber(frame));
    int status = PyList_Append(events, record);
    release_reference(record);
    return status;
}

/* Appends each trace event's number and line to the list `events`. None stops tracing. */
static PyObject *trace_events(PyObject *module, PyObject *events) {
    PyEval_SetTrace(events == NONE ? NULL : record_event, events == NONE ? NULL : events);
    return NONE;
}

static PyMethodDef functions[] = {
    {"echo_tuple", echo_argument, METH_VARARGS},
    FUNCTION(echo_receiver, METH_NOARGS),
    FUNCTION(echo_argument, METH_O),
    FUNCTION(echo_keywords, METH_VARARGS | METH_KEYWORDS),
    FUNCTION(echo_vector, METH_FASTCALL),
    FUNCTION(echo_vector_keywords, METH_FASTCALL | METH_KEYWORDS),
    FUNCTION(derive_type, METH_O),
    FUNCTION(add_objects, METH_FASTCALL),
    FUNCTION(check_instance, METH_FASTCALL),
    FUNCTION(retain_list, METH_O),
    FUNCTION(replace_first_item, METH_O),
    FUNCTION(replace_after_callback, METH_O),
    FUNCTION(call_from_thread, METH_VARARGS),
    FUNCTION(increment_bytes, METH_O),
    FUNCTION(release_rebuilt_buffer, METH_O),
    FUNCTION(raise_error, METH_O),
    FUNCTION(return_null, METH_NOARGS),
    FUNCTION(call_function, METH_O),
    FUNCTION(catch_exception, METH_O),
    FUNCTION(trace_events, METH_O),
    FUNCTION(get_destructor_count, METH_NOARGS),
    FUNCTION(get_export_count, METH_NOARGS),
    {NULL},
};
static PyModuleDef definition = {STATIC_HEADER, .name = "sample", .state_size = -1, .methods = functions};

PyObject *PyInit_sample(void) {
    PyObject *module = PyModule_Create2(&definition, 1013);
    box_type = module ? PyType_FromModuleAndSpec(module, &box_spec, NULL) : NULL;
    return box_type && PyModule_AddObjectRef(module, "Box", box_type) == 0 ? module : NULL;
}

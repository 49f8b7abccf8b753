/* The part of CPython 3.14's ABI that the test extensions use, so that building them needs no Python headers. */
#include <stddef.h>
#include <stdint.h>

typedef struct PyObject {
    uint32_t refcount, flags;
    struct PyObject *type;
} PyObject;
typedef struct {
    PyObject header;
    ptrdiff_t size;
    PyObject **items;
} PyListObject;
typedef struct {
    const char *name;
    void *function;
    int flags;
    const char *doc;
} PyMethodDef;
typedef struct {
    const char *name;
    int type;
    ptrdiff_t offset;
    int flags;
    const char *doc;
} PyMemberDef;
/* Both a type's and a module's slot. */
typedef struct {
    int id;
    void *value;
} Slot;
typedef struct {
    const char *name;
    int basic_size, item_size;
    unsigned flags;
    Slot *slots;
} PyType_Spec;
typedef struct {
    PyObject header;
    void *reserved[3];
    const char *name, *doc;
    ptrdiff_t state_size;
    PyMethodDef *methods;
    Slot *slots;
    void *traverse, *clear, *free;
} PyModuleDef;
typedef struct {
    void *data;
    PyObject *exporter;
    ptrdiff_t length, item_size;
    int read_only, dimension_count;
    void *format, *shape, *strides, *suboffsets, *internal;
} Py_buffer;

#define STATIC_HEADER {.refcount = 3u << 30}

enum {
    METH_VARARGS = 1, METH_KEYWORDS = 2, METH_NOARGS = 4, METH_O = 8, METH_CLASS = 16, METH_STATIC = 32,
    METH_FASTCALL = 128, METH_METHOD = 512,
};
enum {
    Py_bf_getbuffer = 1, Py_bf_releasebuffer = 2, Py_mp_subscript = 5, Py_nb_add = 7, Py_nb_subtract = 36,
    Py_tp_call = 50, Py_tp_clear = 51, Py_tp_dealloc = 52, Py_tp_init = 60, Py_tp_methods = 64, Py_tp_new = 65,
    Py_tp_richcompare = 67, Py_tp_traverse = 71, Py_tp_members = 72, Py_tp_free = 74, Py_tp_finalize = 80,
};
enum { Py_TPFLAGS_BASETYPE = 1 << 10, Py_TPFLAGS_HAVE_GC = 1 << 14 };
enum { Py_mod_exec = 2, Py_T_LONG = 2, Py_T_OBJECT_EX = 16, Py_LT = 0, PyBUF_WRITABLE = 1 };

extern PyObject _Py_NoneStruct, _Py_NotImplementedStruct, PyDictItems_Type, PyLong_Type, PyType_Type, *PyExc_ValueError;

void _Py_Dealloc(PyObject *);
int PyArg_ParseTuple(PyObject *, const char *, ...);
int PyArg_ParseTupleAndKeywords(PyObject *, PyObject *, const char *, char **, ...);
void PyEval_SetTrace(int (*)(PyObject *, PyObject *, int, PyObject *), PyObject *);
int PyFrame_GetLineNumber(PyObject *);
int PyList_Append(PyObject *, PyObject *);
PyObject *Py_BuildValue(const char *, ...);
PyObject *PyBool_FromLong(long);
int PyBuffer_FillInfo(Py_buffer *, PyObject *, void *, ptrdiff_t, int, int);
void PyBuffer_Release(Py_buffer *);
PyObject *PyBytes_FromStringAndSize(const char *, ptrdiff_t);
int Py_EnterRecursiveCall(const char *);
void Py_LeaveRecursiveCall(void);
PyObject *PyErr_Format(PyObject *, const char *, ...);
PyObject *PyErr_GetHandledException(void);
void PyErr_SetHandledException(PyObject *);
void *PyThreadState_Get(void);
PyObject *PyErr_GetRaisedException(void);
void PyErr_Print(void);
void PyErr_WriteUnraisable(PyObject *);
void PyEval_RestoreThread(void *);
void *PyEval_SaveThread(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
long PyLong_AsLong(PyObject *);
PyObject *PyLong_FromLong(long);
void *PyMem_Malloc(size_t);
void *PyMem_Realloc(void *, size_t);
PyObject *PyMemoryView_FromBuffer(Py_buffer *);
PyObject *PyMemoryView_FromObject(PyObject *);
PyObject *PyModule_Create2(PyModuleDef *, int);
int PyModule_AddObjectRef(PyObject *, const char *, PyObject *);
int PyModule_AddType(PyObject *, PyObject *);
void *PyModule_GetState(PyObject *);
PyObject *PyModuleDef_Init(PyModuleDef *);
PyObject *PyNumber_Add(PyObject *, PyObject *);
int PyObject_CallFinalizerFromDealloc(PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_CallNoArgs(PyObject *);
void PyObject_GC_UnTrack(void *);
PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *);
PyObject *PyObject_GenericGetDict(PyObject *, void *);
int PyObject_GetBuffer(PyObject *, Py_buffer *, int);
int PyObject_IsInstance(PyObject *, PyObject *);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_VectorcallMethod(PyObject *, PyObject **, size_t, PyObject *);
int PySet_Add(PyObject *, PyObject *);
PyObject *PySet_New(PyObject *);
int PyTraceMalloc_Track(unsigned, uintptr_t, size_t);
int PyTraceMalloc_Untrack(unsigned, uintptr_t);
PyObject *PyType_FromModuleAndSpec(PyObject *, PyType_Spec *, PyObject *);
PyObject *PyType_GenericAlloc(PyObject *, ptrdiff_t);
PyObject *PyType_GenericNew(PyObject *, PyObject *, PyObject *);
void *PyType_GetSlot(PyObject *, int);
int PyType_IsSubtype(PyObject *, PyObject *);
int PyType_Ready(PyObject *);

/* Like compiled extensions, these change the count in the struct without a call. A negative count is immortal. */
static inline PyObject *add_reference(PyObject *object) {
    if ((int32_t)object->refcount >= 0) object->refcount++;
    return object;
}

static inline void release_reference(PyObject *object) {
    if (object && (int32_t)object->refcount >= 0 && --object->refcount == 0) _Py_Dealloc(object);
}

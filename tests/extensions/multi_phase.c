/* A module with multi-phase initialization and per-module state. */
#include "api.h"

static PyObject *increment_counter(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(++*(long *)PyModule_GetState(module));
}

static int execute_module(PyObject *module) {
    *(long *)PyModule_GetState(module) = 10;
    return PyModule_AddObjectRef(module, "is_executed", PyBool_FromLong(1));
}

static PyMethodDef functions[] = {{"increment_counter", increment_counter, METH_NOARGS}, {NULL}};
static Slot slots[] = {{Py_mod_exec, execute_module}, {0}};
static PyModuleDef definition = {
    STATIC_HEADER, .name = "multi_phase", .state_size = sizeof(long), .methods = functions, .slots = slots,
};

PyObject *PyInit_multi_phase(void) { return PyModuleDef_Init(&definition); }

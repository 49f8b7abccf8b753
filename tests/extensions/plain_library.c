/* A library that uses the C API without being an extension module. */
#include "api.h"

long convert_number(long number) {
    int state = PyGILState_Ensure();
    PyObject *object = PyObject_CallFunction(&PyLong_Type, "l", number);
    number = PyLong_AsLong(object);
    release_reference(object);
    PyGILState_Release(state);
    return number;
}

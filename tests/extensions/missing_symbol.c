/* A module that calls a function that no interpreter has. */
#include "api.h"

PyObject *PyMissing_Function(void);

PyObject *PyInit_missing_symbol(void) { return PyMissing_Function(); }

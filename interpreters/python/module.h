// The functions of the module `_flatrun` that have files of their own. `_flatrun.pyi` in the SDK says what
// they do.

#include <stdbool.h>

#include "cpython.h"

// A deeper value, and so one that holds itself, is left to the SDK's Python.
enum { DEEPEST_VALUE = 64 };

static inline bool is_a(PyObject *object, PyObject *type) { return PyType_IsSubtype(object->type, type); }

// `NotImplemented` in place of a NULL that is not an error.
PyObject *or_declined(PyObject *result);

PyObject *python_before_first_call(PyObject *module, PyObject *arguments);
PyObject *python_copy_plain(PyObject *module, PyObject *value);
PyObject *python_immortalize(PyObject *module, PyObject *list);
PyObject *python_is_plain(PyObject *module, PyObject *value);
PyObject *python_read_json(PyObject *module, PyObject *text);
PyObject *python_set_fields(PyObject *module, PyObject *const *arguments, ptrdiff_t count);
PyObject *python_write_json(PyObject *module, PyObject *const *arguments, ptrdiff_t count);

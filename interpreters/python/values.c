// What the SDK does to values in every run, and what costs several times as much in Python.

#include "module.h"

PyObject *or_declined(PyObject *result) {
    return result || PyErr_Occurred() ? result : &_Py_NotImplementedStruct;
}

static bool is_scalar(PyObject *value) {
    PyObject *type = value->type;
    return type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type ||
           value == &_Py_NoneStruct;
}

static bool is_plain(PyObject *value, int depth) {
    if (is_scalar(value)) return true;
    if (depth == DEEPEST_VALUE) return false;
    if (value->type == &PyList_Type) {
        for (ptrdiff_t at = 0, length = PyList_Size(value); at < length; at++) {
            if (!is_plain(PyList_GetItem(value, at), depth + 1)) return false;
        }
        return true;
    }
    if (value->type != &PyDict_Type) return false;
    PyObject *key, *inner;
    for (ptrdiff_t at = 0; PyDict_Next(value, &at, &key, &inner);) {
        if (key->type != &PyUnicode_Type || !is_plain(inner, depth + 1)) return false;
    }
    return true;
}

PyObject *python_is_plain(PyObject *module, PyObject *value) {
    (void)module;
    return is_plain(value, 0) ? &_Py_TrueStruct : &_Py_FalseStruct;
}

// `value` is a plain list or dict.
static PyObject *copy(PyObject *value) {
    bool is_list = value->type == &PyList_Type, is_copied = true;
    PyObject *made = is_list ? PyList_GetSlice(value, 0, PTRDIFF_MAX) : PyDict_Copy(value), *key, *inner;
    if (!made) return NULL;
    if (is_list) {
        for (ptrdiff_t at = 0, length = PyList_Size(value); is_copied && at < length; at++) {
            if (is_scalar(inner = PyList_GetItem(value, at))) continue;
            is_copied = (inner = copy(inner)) && PyList_SetItem(made, at, inner) == 0;
        }
    } else {
        for (ptrdiff_t at = 0; is_copied && PyDict_Next(value, &at, &key, &inner);) {
            if (is_scalar(inner)) continue;
            is_copied = (inner = copy(inner)) && PyDict_SetItem(made, key, inner) == 0;
            Py_DecRef(inner);
        }
    }
    if (is_copied) return made;
    Py_DecRef(made);
    return NULL;
}

PyObject *python_copy_plain(PyObject *module, PyObject *value) {
    (void)module;
    if (!is_scalar(value)) return or_declined(is_plain(value, 0) ? copy(value) : NULL);
    Py_IncRef(value);
    return value;
}

PyObject *python_set_fields(PyObject *module, PyObject *const *arguments, ptrdiff_t count) {
    (void)module;
    if (count < 2 || PyTuple_Size(arguments[1]) != count - 2) return PyErr_BadArgument(), NULL;
    for (ptrdiff_t at = 2; at < count; at++) {
        PyObject *name = PyTuple_GetItem(arguments[1], at - 2);
        if (PyObject_GenericSetAttr(arguments[0], name, arguments[at]) < 0) return NULL;
    }
    return &_Py_NoneStruct;
}

// Has a Python function run just before the first call of any method of a built-in class. It changes the
// class's table of methods, so it also holds for methods that are already bound, and costs nothing after that
// call.

#include <stdlib.h>

#include "module.h"

typedef PyObject *(*Method)(PyObject *, PyObject *);
typedef PyObject *(*FastMethod)(PyObject *, PyObject *const *, ptrdiff_t);

enum { MOST_METHODS = 5 };

static PyMethodDef *methods;
static Method originals[MOST_METHODS], substitutes[MOST_METHODS];
static PyObject *prepare;

static void install(Method *functions) {
    for (int at = 0; methods[at].name; at++) methods[at].function = functions[at];
}

static bool restore_and_prepare(void) {
    install(originals);
    PyObject *result = PyObject_CallNoArgs(prepare);
    if (!result) install(substitutes);
    Py_DecRef(result);
    return result != NULL;
}

// A method is not told which one it is, so each place in the table has its own pair.
#define SUBSTITUTES(at)                                                                             \
    static PyObject *plain_##at(PyObject *self, PyObject *argument) {                               \
        return restore_and_prepare() ? originals[at](self, argument) : NULL;                        \
    }                                                                                               \
    static PyObject *fast_##at(PyObject *self, PyObject *const *arguments, ptrdiff_t count) {       \
        FastMethod original = (FastMethod)(void *)originals[at];                                    \
        return restore_and_prepare() ? original(self, arguments, count) : NULL;                     \
    }

SUBSTITUTES(0)
SUBSTITUTES(1)
SUBSTITUTES(2)
SUBSTITUTES(3)
SUBSTITUTES(4)

PyObject *python_before_first_call(PyObject *module, PyObject *arguments) {
    (void)module;
    Method plain[MOST_METHODS] = {plain_0, plain_1, plain_2, plain_3, plain_4};
    FastMethod fast[MOST_METHODS] = {fast_0, fast_1, fast_2, fast_3, fast_4};
    PyObject *type;
    if (methods) abort();
    if (!PyArg_ParseTuple(arguments, "O!O", &PyType_Type, &type, &prepare)) return NULL;
    Py_IncRef(prepare);
    methods = PyType_GetSlot(type, Py_tp_methods);
    for (int at = 0; methods[at].name; at++) {
        int flags = methods[at].flags;
        bool is_known = flags == METH_NOARGS || flags == METH_O || flags == METH_FASTCALL;
        if (at == MOST_METHODS || !is_known) abort();
        originals[at] = methods[at].function;
        substitutes[at] = flags == METH_FASTCALL ? (Method)(void *)fast[at] : plain[at];
    }
    install(substitutes);
    return Py_BuildValue("");
}

// Makes objects of the image immortal. CPython does not count the references to such an object, so a run that
// only uses it does not write to its page.
//
// An immortal object is never freed, and so never lets go of what it holds. The author's instances and
// containers therefore stay mortal, and their `__del__` and weak references work as ever.

#include "module.h"

enum { DEEPEST = 16 };

typedef struct {
    int depth;
    // A dict that a module or a class holds directly is its namespace.
    bool has_namespace;
} Holder;

static int visit(PyObject *object, void *holder);

static int traverse(PyObject *object, visitproc each, int depth) {
    Holder holder = {depth, is_a(object, &PyType_Type) || is_a(object, &PyModule_Type)};
    traverseproc own = PyObject_IS_GC(object) ? PyType_GetSlot(object->type, Py_tp_traverse) : NULL;
    return own ? own(object, each, &holder) : 0;
}

static void immortalize(PyObject *object, int depth) {
    if (!PyUnstable_IsImmortal(object)) _Py_SetImmortalUntracked(object);
    traverse(object, visit, depth);
    if (object->type == &PyCode_Type) {
        PyObject *constants = PyObject_GetAttrString(object, "co_consts");
        immortalize(constants, depth);
    }
}

static bool is_definition(PyObject *object) {
    PyObject *type = object->type;
    return type == &PyFunction_Type || type == &PyCode_Type || type == &PyProperty_Type ||
           type == &PyClassMethod_Type || type == &PyStaticMethod_Type || is_a(object, &PyType_Type);
}

// A string or a number, say: no code can tell whether it has been freed.
static bool is_simple(PyObject *object) {
    PyObject *type = object->type;
    bool is_watchable = PyType_SUPPORTS_WEAKREFS(type) || PyType_GetSlot(type, Py_tp_finalize);
    return !PyObject_IS_GC(object) && !is_watchable;
}

static int stays_mortal(PyObject *object, void *holder) {
    visit(object, holder);
    return !PyUnstable_IsImmortal(object);
}

static int visit(PyObject *object, void *context) {
    Holder *holder = context;
    if (PyUnstable_IsImmortal(object) || holder->depth == DEEPEST) return 0;
    PyObject *type = object->type;
    int depth = holder->depth + 1;
    if (is_definition(object) || is_simple(object) || (type == &PyDict_Type && holder->has_namespace)) {
        immortalize(object, depth);
    } else if (type == &PyTuple_Type && !traverse(object, stays_mortal, depth)) {
        _Py_SetImmortalUntracked(object);
    }
    return 0;
}

static int visit_root(PyObject *object, void *holder) {
    (void)holder;
    immortalize(object, 0);
    return 0;
}

PyObject *python_immortalize(PyObject *module, PyObject *list) {
    (void)module;
    traverse(list, visit_root, 0);
    return Py_BuildValue("");
}

// Starts CPython, and hands each of the host's calls to the SDK.

#include <stdlib.h>
#include <string.h>

#include "glue.h"
#include "module.h"

char **__wasilibc_get_environ(void);
void __wasilibc_deinitialize_environ(void);
void __wasilibc_reset_preopens(void);

__attribute__((import_module("flatrun:script/host@0.1.0"), import_name("ask"))) void host_ask(
    const char *, size_t, const char *, size_t, Answer *);

typedef struct {
    const char *bytes;
    ptrdiff_t length;
} Text;

typedef struct {
    Text *items;
    size_t length;
} Texts;

__attribute__((import_module("wasi:cli/environment@0.2.0"), import_name("get-arguments"))) void get_arguments(
    Texts *);

bool is_loading = true;
static PyObject *handler;

Answer ask(const char *name, const char *argument, size_t length) {
    Answer answer;
    host_ask(name, strlen(name), argument, length, &answer);
    return answer;
}

void release(Answer answer) {
    // An empty list was never allocated.
    if (answer.is_some && answer.length > 0) free(answer.bytes);
}

static PyObject *python_ask(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name;
    Text argument;
    if (!PyArg_ParseTuple(arguments, "ss#", &name, &argument.bytes, &argument.length)) return NULL;
    Answer answer = ask(name, argument.bytes, argument.length);
    PyObject *bytes = answer.is_some ? Py_BuildValue("y#", answer.bytes, answer.length) : Py_BuildValue("");
    release(answer);
    return bytes;
}

// `os.environ` and `sys.argv` are filled as Python starts, which is before any plugin has its grants.
static PyObject *python_environ(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    PyObject *variables = PyList_New(0);
    for (char **each = __wasilibc_get_environ(); each && *each; each++) {
        PyList_Append(variables, Py_BuildValue("y", *each));
    }
    return variables;
}

static PyObject *python_arguments(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    PyObject *list = PyList_New(0);
    Texts arguments;
    get_arguments(&arguments);
    for (size_t at = 0; at < arguments.length; at++) {
        PyList_Append(list, Py_BuildValue("s#", arguments.items[at].bytes, arguments.items[at].length));
    }
    return list;
}

static PyMethodDef methods[] = {
    {"arguments", python_arguments, METH_NOARGS, NULL},
    {"ask", python_ask, METH_VARARGS, NULL},
    {"before_first_call", python_before_first_call, METH_VARARGS, NULL},
    {"copy_plain", python_copy_plain, METH_O, NULL},
    {"environ", python_environ, METH_NOARGS, NULL},
    {"immortalize", python_immortalize, METH_O, NULL},
    {"is_plain", python_is_plain, METH_O, NULL},
    {"read_json", python_read_json, METH_O, NULL},
    {"set_fields", (void *)python_set_fields, METH_FASTCALL, NULL},
    {"write_json", (void *)python_write_json, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

// Gives an error, or "".
static const char *boot(void) {
    char *path[] = {"/runtime/lib", "/runtime/sdk"};
    PyInitConfig *config = PyInitConfig_Create();
    const char *error = "";
    PyInitConfig_SetInt(config, "utf8_mode", 1);
    PyInitConfig_SetInt(config, "site_import", 0);
    PyInitConfig_SetInt(config, "write_bytecode", 0);
    PyInitConfig_SetInt(config, "buffered_stdio", 0);
    PyInitConfig_SetStr(config, "home", "/runtime");
    PyInitConfig_SetStr(config, "stdlib_dir", "/runtime/lib");
    PyInitConfig_SetStrList(config, "module_search_paths", 2, path);
    if (Py_InitializeFromInitConfig(config) < 0) {
        PyInitConfig_GetError(config, &error);
        return error ? error : "Python ended as it started";
    }
    PyModule_AddFunctions(PyImport_AddModule("_flatrun"), methods);
    PyObject *wall = PyImport_ImportModule("flatrun_guest._wall.boot");
    handler = wall ? PyObject_GetAttrString(wall, "call") : NULL;
    return handler ? "" : PyUnicode_AsUTF8AndSize(PyObject_Repr(PyErr_GetRaisedException()), NULL);
}

static bool is(Text text, const char *word) {
    return (size_t)text.length == strlen(word) && memcmp(text.bytes, word, text.length) == 0;
}

EXPORT("call") Text *call(const char *name, ptrdiff_t name_length, const char *argument, ptrdiff_t length) {
    static Text result;
    Text called = {name, name_length};
    if (is(called, "boot")) {
        result.bytes = boot();
        result.length = strlen(result.bytes);
        return &result;
    }
    PyObject *returned = PyObject_CallFunction(handler, "s#s#", name, name_length, argument, length);
    if (!returned || !(result.bytes = PyUnicode_AsUTF8AndSize(returned, &result.length))) {
        is_loading = false;
        PyErr_Print();
        abort();
    }
    if (is(called, "load")) {
        // libc has seen no folders and no variables, and a plugin will have both.
        __wasilibc_reset_preopens();
        __wasilibc_deinitialize_environ();
        is_loading = false;
        use_run_allocator();
    }
    return &result;
}

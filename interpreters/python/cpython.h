// CPython comes with no headers, so what the glue uses is declared here, as version 3.14 has it.

#include <stddef.h>
#include <stdint.h>

typedef struct PyObject {
    ptrdiff_t references;
    struct PyObject *type;
} PyObject;
typedef struct PyInitConfig PyInitConfig;
typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *, PyObject *);
    int flags;
    const char *doc;
} PyMethodDef;
typedef struct {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
} PyMemAllocatorEx;
typedef int (*visitproc)(PyObject *, void *);
typedef int (*traverseproc)(PyObject *, visitproc, void *);

enum { METH_VARARGS = 1, METH_NOARGS = 4, METH_O = 8, METH_FASTCALL = 128 };
enum { PYMEM_DOMAIN_MEM = 1, PYMEM_DOMAIN_OBJ = 2 };
enum { Py_tp_methods = 64, Py_tp_traverse = 71, Py_tp_finalize = 80 };

extern PyObject PyCode_Type, PyDict_Type, PyFunction_Type, PyModule_Type, PyTuple_Type, PyType_Type;
extern PyObject PyClassMethod_Type, PyProperty_Type, PyStaticMethod_Type;
extern PyObject PyBool_Type, PyFloat_Type, PyList_Type, PyLong_Type, PyUnicode_Type;
// These are immortal, so a function may return one with no new reference.
extern PyObject _Py_FalseStruct, _Py_NoneStruct, _Py_NotImplementedStruct, _Py_TrueStruct;

PyInitConfig *PyInitConfig_Create(void);
int PyInitConfig_SetInt(PyInitConfig *, const char *, int64_t);
int PyInitConfig_SetStr(PyInitConfig *, const char *, const char *);
int PyInitConfig_SetStrList(PyInitConfig *, const char *, size_t, char *const *);
int PyInitConfig_GetError(PyInitConfig *, const char **);
int Py_InitializeFromInitConfig(PyInitConfig *);
PyObject *PyImport_AddModule(const char *);
PyObject *PyImport_ImportModule(const char *);
int PyModule_AddFunctions(PyObject *, PyMethodDef *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallNoArgs(PyObject *);
PyObject *PyObject_CallOneArg(PyObject *, PyObject *);
int PyObject_GenericSetAttr(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_Repr(PyObject *);
int PyObject_IS_GC(PyObject *);
PyObject *Py_BuildValue(const char *, ...);
PyObject *PyErr_GetRaisedException(void);
PyObject *PyErr_Occurred(void);
PyObject *PyErr_NoMemory(void);
int PyErr_BadArgument(void);
void PyErr_Clear(void);
void PyErr_Print(void);
int PyArg_ParseTuple(PyObject *, const char *, ...);
const char *PyUnicode_AsUTF8AndSize(PyObject *, ptrdiff_t *);
PyObject *PyUnicode_FromStringAndSize(const char *, ptrdiff_t);
void PyUnicode_InternInPlace(PyObject **);
PyObject *PyLong_FromLongLong(long long);
PyObject *PyLong_FromString(const char *, char **, int);
long long PyLong_AsLongLongAndOverflow(PyObject *, int *);
PyObject *PyFloat_FromDouble(double);
double PyFloat_AsDouble(PyObject *);
double PyOS_string_to_double(const char *, char **, PyObject *);
PyObject *PyList_New(ptrdiff_t);
int PyList_Append(PyObject *, PyObject *);
ptrdiff_t PyList_Size(PyObject *);
PyObject *PyList_GetItem(PyObject *, ptrdiff_t);
int PyList_SetItem(PyObject *, ptrdiff_t, PyObject *);
PyObject *PyList_GetSlice(PyObject *, ptrdiff_t, ptrdiff_t);
ptrdiff_t PyTuple_Size(PyObject *);
PyObject *PyTuple_GetItem(PyObject *, ptrdiff_t);
PyObject *PyDict_New(void);
PyObject *PyDict_Copy(PyObject *);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
int PyDict_Next(PyObject *, ptrdiff_t *, PyObject **, PyObject **);
int PyType_IsSubtype(PyObject *, PyObject *);
void *PyType_GetSlot(PyObject *, int);
int PyType_SUPPORTS_WEAKREFS(PyObject *);
void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
int PyUnstable_IsImmortal(PyObject *);
void _Py_SetImmortalUntracked(PyObject *);
void *PyMem_Malloc(size_t);
void *PyMem_Realloc(void *, size_t);
void PyMem_Free(void *);
void PyMem_SetAllocator(int, PyMemAllocatorEx *);

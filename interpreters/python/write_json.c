// Writes usual values as `json.JSONEncoder` does, at a fraction of the cost. It declines a key that is not a
// string, an unusual subclass of a type of JSON's, and whatever is an error.
//
// A function here gives false with no exception set when it declines.

#include <math.h>
#include <string.h>

#include "module.h"

enum { FIRST_ROOM = 256 };

typedef struct {
    char *bytes;
    size_t length, room;
    // Gives a simpler value for one of any other class.
    PyObject *plain;
    // Says whether a subclass of a string, an integer or a tuple may be written as its base is.
    PyObject *is_usual;
} Writer;

static bool write_value(Writer *writer, PyObject *value, int depth);

static bool grow(Writer *writer, size_t more) {
    size_t room = writer->length + more + writer->room / 2 + FIRST_ROOM;
    char *bytes = PyMem_Realloc(writer->bytes, room);
    if (!bytes) return PyErr_NoMemory();
    writer->bytes = bytes, writer->room = room;
    return true;
}

static bool put(Writer *writer, const char *bytes, size_t length) {
    if (length > writer->room - writer->length && !grow(writer, length)) return false;
    memcpy(writer->bytes + writer->length, bytes, length);
    writer->length += length;
    return true;
}

static bool put_byte(Writer *writer, char byte) {
    if (writer->length == writer->room && !grow(writer, 1)) return false;
    writer->bytes[writer->length++] = byte;
    return true;
}

static bool put_escape(Writer *writer, char byte) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", digits[] = "0123456789abcdef";
    const char *found = memchr(meanings, byte, sizeof meanings - 1);
    if (found) return put_byte(writer, '\\') && put_byte(writer, letters[found - meanings]);
    return put(writer, (char[]){'\\', 'u', '0', '0', digits[byte >> 4], digits[byte & 15]}, 6);
}

static bool write_string(Writer *writer, PyObject *string) {
    ptrdiff_t length;
    const char *start = PyUnicode_AsUTF8AndSize(string, &length);
    if (!start) {
        // It has half of a surrogate pair.
        PyErr_Clear();
        return false;
    }
    if (!put_byte(writer, '"')) return false;
    for (const char *end = start + length;;) {
        // The NUL after the string stops this.
        const char *at = start;
        while ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\') at++;
        if (!put(writer, start, at - start)) return false;
        if (at == end) return put_byte(writer, '"');
        if (!put_escape(writer, *at)) return false;
        start = at + 1;
    }
}

static bool write_repr(Writer *writer, PyObject *number) {
    PyObject *text = PyObject_Repr(number);
    ptrdiff_t length;
    const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, &length) : NULL;
    bool is_written = bytes && put(writer, bytes, length);
    Py_DecRef(text);
    return is_written;
}

static bool write_integer(Writer *writer, PyObject *integer) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow) return integer->type == &PyLong_Type && write_repr(writer, integer);
    char text[sizeof "-9223372036854775808"], *end = text + sizeof text, *at = end;
    unsigned long long size = value < 0 ? -(unsigned long long)value : (unsigned long long)value;
    do *--at = '0' + size % 10;
    while (size /= 10);
    if (value < 0) *--at = '-';
    return put(writer, at, end - at);
}

// `plain` may run code that takes the value out of its holder.
static bool write_held(Writer *writer, PyObject *value, int depth) {
    Py_IncRef(value);
    bool is_written = write_value(writer, value, depth);
    Py_DecRef(value);
    return is_written;
}

static bool write_array(Writer *writer, PyObject *items, int depth) {
    bool is_list = items->type == &PyList_Type;
    if (!put_byte(writer, '[')) return false;
    for (ptrdiff_t at = 0; at < (is_list ? PyList_Size(items) : PyTuple_Size(items)); at++) {
        if (at > 0 && !put_byte(writer, ',')) return false;
        if (!write_held(writer, is_list ? PyList_GetItem(items, at) : PyTuple_GetItem(items, at), depth)) {
            return false;
        }
    }
    return put_byte(writer, ']');
}

static bool write_object(Writer *writer, PyObject *dict, int depth) {
    PyObject *key, *value;
    if (!put_byte(writer, '{')) return false;
    for (ptrdiff_t at = 0, count = 0; PyDict_Next(dict, &at, &key, &value); count++) {
        if (key->type != &PyUnicode_Type || (count > 0 && !put_byte(writer, ','))) return false;
        if (!write_string(writer, key) || !put_byte(writer, ':')) return false;
        if (!write_held(writer, value, depth)) return false;
    }
    return put_byte(writer, '}');
}

static bool is_usual(Writer *writer, PyObject *type) {
    PyObject *answer = PyObject_CallOneArg(writer->is_usual, type);
    bool is_true = answer == &_Py_TrueStruct;
    Py_DecRef(answer);
    return is_true;
}

static bool write_other(Writer *writer, PyObject *value, int depth) {
    if (is_a(value, &PyUnicode_Type)) return is_usual(writer, value->type) && write_string(writer, value);
    if (is_a(value, &PyLong_Type)) return is_usual(writer, value->type) && write_integer(writer, value);
    if (is_a(value, &PyTuple_Type)) return is_usual(writer, value->type) && write_array(writer, value, depth);
    if (is_a(value, &PyFloat_Type) || is_a(value, &PyList_Type) || is_a(value, &PyDict_Type)) return false;
    PyObject *simpler = PyObject_CallOneArg(writer->plain, value);
    bool is_written = simpler && write_value(writer, simpler, depth);
    Py_DecRef(simpler);
    return is_written;
}

static bool write_value(Writer *writer, PyObject *value, int depth) {
    PyObject *type = value->type;
    if (type == &PyUnicode_Type) return write_string(writer, value);
    if (type == &PyLong_Type) return write_integer(writer, value);
    if (type == &PyFloat_Type) return isfinite(PyFloat_AsDouble(value)) && write_repr(writer, value);
    if (value == &_Py_NoneStruct) return put(writer, "null", 4);
    if (value == &_Py_TrueStruct) return put(writer, "true", 4);
    if (value == &_Py_FalseStruct) return put(writer, "false", 5);
    if (depth == DEEPEST_VALUE) return false;
    if (type == &PyDict_Type) return write_object(writer, value, depth + 1);
    if (type == &PyList_Type || type == &PyTuple_Type) return write_array(writer, value, depth + 1);
    return write_other(writer, value, depth + 1);
}

PyObject *python_write_json(PyObject *module, PyObject *const *arguments, ptrdiff_t count) {
    (void)module;
    if (count != 3) return PyErr_BadArgument(), NULL;
    Writer writer = {.plain = arguments[1], .is_usual = arguments[2]};
    bool is_written = write_value(&writer, arguments[0], 0);
    PyObject *text = is_written ? PyUnicode_FromStringAndSize(writer.bytes, writer.length) : NULL;
    PyMem_Free(writer.bytes);
    return or_declined(text);
}

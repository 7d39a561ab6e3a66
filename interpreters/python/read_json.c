// Reads usual JSON at a fraction of the cost of `json.loads`. It declines all else, and so reports no error
// itself.
//
// A function here gives NULL with no exception set when it declines.

#include <ctype.h>
#include <string.h>

#include "glue.h"
#include "module.h"

enum { LONGEST_NUMBER = 64, SURE_DIGITS = 18, LONGEST_KEY = 32, KEYS = 256 };

// The text ends with a NUL, which no rule takes.
typedef const char *Cursor;

// Recent keys, by a hash of their bytes. Most keys repeat, and one from here has its own hash already.
static struct {
    PyObject *object;
    const char *bytes;
    ptrdiff_t length;
} keys[KEYS];

static PyObject *read_value(Cursor *at, int depth);

static void skip_space(Cursor *at) {
    while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t') ++*at;
}

static bool take(Cursor *at, char wanted) {
    if (**at != wanted) skip_space(at);
    if (**at != wanted) return false;
    ++*at;
    return true;
}

static bool is_literal(unsigned char byte) { return byte >= ' ' && byte != '"' && byte != '\\'; }

// Writes what the escape after a backslash stands for, and gives its end. It declines half of a surrogate
// pair.
static char *unescape(Cursor *at, char *into) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    char letter = *(*at)++;
    if (letter != 'u') {
        const char *found = memchr(letters, letter, sizeof letters - 1);
        if (!found) return NULL;
        *into++ = meanings[found - letters];
        return into;
    }
    unsigned point = 0;
    for (int digit = 0; digit < 4; digit++, ++*at) {
        if (!isxdigit(**at)) return NULL;
        point = point * 16 + (isdigit(**at) ? **at - '0' : tolower(**at) - 'a' + 10);
    }
    if (point >= 0xd800 && point <= 0xdfff) return NULL;
    if (point >= 0x800) *into++ = 0xe0 | point >> 12, *into++ = 0x80 | (point >> 6 & 0x3f);
    else if (point >= 0x80) *into++ = 0xc0 | point >> 6;
    *into++ = point >= 0x80 ? 0x80 | (point & 0x3f) : point;
    return into;
}

static PyObject *read_escaped(Cursor *at) {
    Cursor end = *at;
    for (; *end != '"'; end++) {
        if (*end == '\\') end++;
        if ((unsigned char)*end < ' ') return NULL;
    }
    char *bytes = PyMem_Malloc(end - *at), *into = bytes;
    if (!bytes) return PyErr_NoMemory();
    while (into && *at < end) {
        char byte = *(*at)++;
        if (byte == '\\') into = unescape(at, into);
        else *into++ = byte;
    }
    PyObject *string = into ? PyUnicode_FromStringAndSize(bytes, into - bytes) : NULL;
    PyMem_Free(bytes);
    *at = end + 1;
    return string;
}

static PyObject *read_string(Cursor *at) {
    Cursor start = *at, end = start;
    while (is_literal(*end)) end++;
    if (*end != '"') return read_escaped(at);
    *at = end + 1;
    return PyUnicode_FromStringAndSize(start, end - start);
}

static PyObject *read_key(Cursor *at) {
    Cursor start = *at, end = start;
    unsigned hash = 0;
    while (is_literal(*end)) hash = hash * 31 + *end++;
    ptrdiff_t length = end - start;
    if (*end != '"' || length > LONGEST_KEY) return read_string(at);
    *at = end + 1;
    __auto_type known = &keys[hash % KEYS];
    if (!known->object || known->length != length || memcmp(known->bytes, start, length) != 0) {
        PyObject *key = PyUnicode_FromStringAndSize(start, length);
        // In the image it is the very object that the SDK's code looks up.
        if (key && is_loading) PyUnicode_InternInPlace(&key);
        const char *bytes = key ? PyUnicode_AsUTF8AndSize(key, NULL) : NULL;
        if (!bytes) {
            Py_DecRef(key);
            return NULL;
        }
        Py_DecRef(known->object);
        known->object = key, known->bytes = bytes, known->length = length;
    }
    Py_IncRef(known->object);
    return known->object;
}

static bool take_digits(Cursor *at) {
    Cursor start = *at;
    while (isdigit(**at)) ++*at;
    return *at > start;
}

static PyObject *read_number(Cursor *at) {
    Cursor start = *at, digits = start + (*start == '-'), end = digits;
    if (*end == '0') end++;
    else if (!take_digits(&end)) return NULL;
    Cursor whole_end = end;
    if (*end == '.' && (end++, !take_digits(&end))) return NULL;
    if (*end == 'e' || *end == 'E') {
        end += end[1] == '+' || end[1] == '-' ? 2 : 1;
        if (!take_digits(&end)) return NULL;
    }
    *at = end;
    if (end == whole_end && end - digits <= SURE_DIGITS) {
        long long value = 0;
        while (digits < end) value = value * 10 + (*digits++ - '0');
        return PyLong_FromLongLong(*start == '-' ? -value : value);
    }
    if (end - start >= LONGEST_NUMBER) return NULL;
    char text[LONGEST_NUMBER] = {0};
    memcpy(text, start, end - start);
    if (end == whole_end) return PyLong_FromString(text, NULL, 10);
    double value = PyOS_string_to_double(text, NULL, NULL);
    return PyErr_Occurred() ? NULL : PyFloat_FromDouble(value);
}

static PyObject *read_array(Cursor *at, int depth) {
    PyObject *list = PyList_New(0);
    if (!list || take(at, ']')) return list;
    bool is_read;
    do {
        PyObject *item = read_value(at, depth);
        is_read = item && PyList_Append(list, item) == 0;
        Py_DecRef(item);
    } while (is_read && take(at, ','));
    if (is_read && take(at, ']')) return list;
    Py_DecRef(list);
    return NULL;
}

static PyObject *read_object(Cursor *at, int depth) {
    PyObject *dict = PyDict_New();
    if (!dict || take(at, '}')) return dict;
    bool is_read;
    do {
        PyObject *key = take(at, '"') ? read_key(at) : NULL;
        PyObject *value = key && take(at, ':') ? read_value(at, depth) : NULL;
        is_read = value && PyDict_SetItem(dict, key, value) == 0;
        Py_DecRef(key);
        Py_DecRef(value);
    } while (is_read && take(at, ','));
    if (is_read && take(at, '}')) return dict;
    Py_DecRef(dict);
    return NULL;
}

static PyObject *read_word(Cursor *at, const char *word, PyObject *value) {
    while (*word) {
        if (*(*at)++ != *word++) return NULL;
    }
    return value;
}

static PyObject *read_value(Cursor *at, int depth) {
    if (depth == DEEPEST_VALUE) return NULL;
    skip_space(at);
    switch (**at) {
    case '"': return ++*at, read_string(at);
    case '[': return ++*at, read_array(at, depth + 1);
    case '{': return ++*at, read_object(at, depth + 1);
    case 'n': return read_word(at, "null", &_Py_NoneStruct);
    case 't': return read_word(at, "true", &_Py_TrueStruct);
    case 'f': return read_word(at, "false", &_Py_FalseStruct);
    default: return read_number(at);
    }
}

PyObject *python_read_json(PyObject *module, PyObject *text) {
    (void)module;
    ptrdiff_t length;
    Cursor start = PyUnicode_AsUTF8AndSize(text, &length), at = start;
    if (!start) {
        PyErr_Clear();
        return or_declined(NULL);
    }
    PyObject *value = read_value(&at, 0);
    if (!value) return or_declined(NULL);
    skip_space(&at);
    if (at == start + length) return value;
    Py_DecRef(value);
    return or_declined(NULL);
}

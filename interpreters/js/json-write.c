// Writes plain data as JSON, and runs none of the program's code. It gives `undefined` for any other value,
// which the SDK then writes or refuses.

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "dtoa.h"
#include "flatrun.h"

#define MOST_DEPTH 64
#define MOST_SAFE_INTEGER 9007199254740991.0
// No number and no escape is longer.
#define TOKEN_BYTES 32

typedef struct {
    JSContext *ctx;
    char *start, *at, *end;
    // The objects that are being written, outermost first.
    void *holders[MOST_DEPTH];
    int depth;
    // A short text needs no allocation.
    char first[256];
} Writer;

static JSValue object_prototype, array_prototype;
static JSClassID object_class;
static JSAtom to_json;

// Each function that gives a `bool` gives false to give up.
static bool write_value(Writer *writer, JSValueConst value);

static bool grow(Writer *writer, size_t more) {
    size_t used = writer->at - writer->start, size = used + used / 2 + more;
    bool is_first = writer->start == writer->first;
    char *start = size < used ? NULL : realloc(is_first ? NULL : writer->start, size);
    if (!start) return false;
    if (is_first) memcpy(start, writer->first, used);
    writer->start = start, writer->at = start + used, writer->end = start + size;
    return true;
}

static inline bool reserve(Writer *writer, size_t more) {
    return (size_t)(writer->end - writer->at) >= more || grow(writer, more);
}

static inline bool write_byte(Writer *writer, char byte) {
    if (!reserve(writer, 1)) return false;
    *writer->at++ = byte;
    return true;
}

static bool write_word(Writer *writer, const char *word) {
    while (*word) {
        if (!write_byte(writer, *word++)) return false;
    }
    return true;
}

static char *escape(char *to, uint8_t byte) {
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    *to++ = '\\';
    if (letters[byte]) {
        *to++ = letters[byte];
    } else {
        *to++ = 'u', *to++ = '0', *to++ = '0';
        *to++ = '0' + byte / 16, *to++ = "0123456789abcdef"[byte % 16];
    }
    return to;
}

static bool write_quoted(Writer *writer, const uint8_t *text, const uint8_t *end) {
    if (!reserve(writer, end - text + 2)) return false;
    char *to = writer->at;
    *to++ = '"';
    for (; text < end; text++) {
        uint8_t byte = *text;
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            // Half of a surrogate pair.
            if (byte == 0xed && text[1] >= 0xa0) return false;
            *to++ = byte;
        } else {
            writer->at = to;
            if (!reserve(writer, end - text + TOKEN_BYTES)) return false;
            to = escape(writer->at, byte);
        }
    }
    *to++ = '"';
    writer->at = to;
    return true;
}

// It frees `text`, which is null if the engine could not make it.
static bool write_text(Writer *writer, const char *text, size_t length) {
    bool is_written = text && write_quoted(writer, (uint8_t *)text, (uint8_t *)text + length);
    JS_FreeCString(writer->ctx, text);
    return is_written;
}

static bool write_key(Writer *writer, JSAtom key) {
    size_t length;
    const char *text = JS_AtomToCStringLen(writer->ctx, &length, key);
    return write_text(writer, text, length) && write_byte(writer, ':');
}

// A larger number may come back as a bigint, which not every caller allows.
static bool write_number(Writer *writer, double number) {
    if (!(fabs(number) <= MOST_SAFE_INTEGER) || !reserve(writer, TOKEN_BYTES)) return false;
    JSDTOATempMem scratch;
    writer->at += number == trunc(number) ? i64toa(writer->at, number)
                                          : (size_t)js_dtoa(writer->at, number, 10, 0, 0, &scratch);
    return true;
}

// It gives up at an accessor, and at a hole in an array. Otherwise the caller frees `value`.
static bool get_data(JSContext *ctx, JSValueConst holder, JSAtom key, JSValue *value) {
    JSPropertyDescriptor property;
    if (JS_GetOwnProperty(ctx, &property, holder, key) <= 0) return false;
    JS_FreeValue(ctx, property.getter);
    JS_FreeValue(ctx, property.setter);
    *value = property.value;
    return !(property.flags & JS_PROP_GETSET);
}

static bool write_array(Writer *writer, JSValueConst array) {
    JSContext *ctx = writer->ctx;
    int64_t length;
    // An index up to that limit is an atom that need not be freed.
    if (JS_GetLength(ctx, array, &length) || length > INT32_MAX) return false;
    bool is_written = write_byte(writer, '[');
    for (uint32_t index = 0; is_written && index < length; index++) {
        JSValue item;
        if (!get_data(ctx, array, JS_NewAtomUInt32(ctx, index), &item)) return false;
        is_written = (index == 0 || write_byte(writer, ',')) && write_value(writer, item);
        JS_FreeValue(ctx, item);
    }
    return is_written && write_byte(writer, ']');
}

static bool write_object(Writer *writer, JSValueConst object) {
    JSContext *ctx = writer->ctx;
    JSPropertyEnum *keys;
    uint32_t count;
    if (JS_GetOwnPropertyNames(ctx, &keys, &count, object, OBJECT_KEYS)) return false;
    bool is_written = write_byte(writer, '{'), is_first = true;
    for (uint32_t index = 0; is_written && index < count; index++) {
        JSValue value;
        is_written = get_data(ctx, object, keys[index].atom, &value);
        if (!is_written || JS_IsUndefined(value)) continue;
        is_written = (is_first || write_byte(writer, ',')) && write_key(writer, keys[index].atom) &&
                     write_value(writer, value);
        is_first = false;
        JS_FreeValue(ctx, value);
    }
    JS_FreePropertyEnum(ctx, keys, count);
    return is_written && write_byte(writer, '}');
}

static bool is_plain(JSContext *ctx, JSValueConst object, bool is_array) {
    if (!is_array && JS_GetClassID(object) != object_class) return false;
    JSValue prototype = JS_GetPrototype(ctx, object), usual = is_array ? array_prototype : object_prototype;
    bool is_usual = JS_IsNull(prototype) || JS_VALUE_GET_PTR(prototype) == JS_VALUE_GET_PTR(usual);
    JS_FreeValue(ctx, prototype);
    return is_usual && JS_HasProperty(ctx, object, to_json) == 0;
}

static bool write_holder(Writer *writer, JSValueConst holder) {
    bool is_array = JS_IsArray(holder);
    if (writer->depth == MOST_DEPTH || !is_plain(writer->ctx, holder, is_array)) return false;
    for (int above = 0; above < writer->depth; above++) {
        if (writer->holders[above] == JS_VALUE_GET_PTR(holder)) return false;
    }
    writer->holders[writer->depth++] = JS_VALUE_GET_PTR(holder);
    bool is_written = is_array ? write_array(writer, holder) : write_object(writer, holder);
    writer->depth--;
    return is_written;
}

static bool write_value(Writer *writer, JSValueConst value) {
    if (JS_IsString(value)) {
        size_t length;
        const char *text = JS_ToCStringLen(writer->ctx, &length, value);
        return write_text(writer, text, length);
    }
    switch (JS_VALUE_GET_NORM_TAG(value)) {
    case JS_TAG_INT: return write_number(writer, JS_VALUE_GET_INT(value));
    case JS_TAG_FLOAT64: return write_number(writer, JS_VALUE_GET_FLOAT64(value));
    case JS_TAG_BOOL: return write_word(writer, JS_VALUE_GET_BOOL(value) ? "true" : "false");
    case JS_TAG_NULL: return write_word(writer, "null");
    case JS_TAG_OBJECT: return write_holder(writer, value);
    default: return false;
    }
}

NATIVE(write_json) {
    Writer writer;
    writer.ctx = ctx, writer.depth = 0;
    writer.start = writer.at = writer.first, writer.end = writer.first + sizeof writer.first;
    JSValue text = JS_UNDEFINED;
    if (write_value(&writer, JS_IsUndefined(argv[0]) ? JS_NULL : argv[0])) {
        text = JS_NewStringLen(ctx, writer.start, writer.at - writer.start);
    } else if (JS_HasException(ctx)) {
        text = JS_EXCEPTION;
    }
    if (writer.start != writer.first) free(writer.start);
    return text;
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("writeJson", 1, write_json),
};

void flatrun_add_json_write(JSContext *ctx, JSValue natives) {
    JSValue array = JS_NewArray(ctx);
    array_prototype = JS_GetPrototype(ctx, array);
    JS_FreeValue(ctx, array);
    object_prototype = JS_GetPrototype(ctx, natives);
    object_class = JS_GetClassID(natives);
    to_json = JS_NewAtom(ctx, "toJSON");
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

// Reads JSON for a fraction of the fuel of `JSON.parse`. It gives `undefined` for what it leaves to the SDK:
// an integer that a number may not hold, deep nesting, and text that is not JSON.

#include <stdint.h>
#include <string.h>

#include "dtoa.h"
#include "flatrun.h"

#define MOST_DEPTH 64
// Every integer of this many digits is below 2**53.
#define SAFE_DIGITS 15

typedef struct {
    JSContext *ctx;
    // The text ends with a zero, at which every loop stops.
    const char *at;
} Reader;

static JSValue read_value(Reader *reader, int depth);

static bool is_read(JSValueConst value) { return !JS_IsUndefined(value) && !JS_IsException(value); }

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

// The next byte that is not white space.
static char peek(Reader *reader) {
    for (;; reader->at++) {
        char byte = *reader->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) return byte;
    }
}

static bool take(Reader *reader, char byte) {
    if (peek(reader) != byte) return false;
    reader->at++;
    return true;
}

static JSValue read_word(Reader *reader, const char *word, JSValue value) {
    while (*word) {
        if (*reader->at++ != *word++) return JS_UNDEFINED;
    }
    return value;
}

// Null if there is no digit.
static const char *after_digits(const char *at) {
    if (!is_digit(*at)) return NULL;
    while (is_digit(*at)) at++;
    return at;
}

static JSValue read_number(Reader *reader) {
    const char *start = reader->at, *digits = start + (*start == '-'), *at = digits;
    uint64_t whole = 0;
    while (is_digit(*at)) whole = whole * 10 + (*at++ - '0');
    if (at == digits || (*digits == '0' && at > digits + 1)) return JS_UNDEFINED;
    if (*at != '.' && *at != 'e' && *at != 'E') {
        if (at - digits > SAFE_DIGITS) return JS_UNDEFINED;
        reader->at = at;
        return start == digits ? JS_NewInt64(reader->ctx, whole) : JS_NewNumber(reader->ctx, -(double)whole);
    }
    if (*at == '.') at = after_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E')) at = after_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    if (!at) return JS_UNDEFINED;
    reader->at = at;
    JSATODTempMem scratch;
    return JS_NewNumber(reader->ctx, js_atod(start, NULL, 10, 0, &scratch));
}

// The end of the ASCII that stands for itself in a string.
static const char *after_plain(const char *at) {
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\') at++;
    return at;
}

// The engine reads a string that has escapes, from a copy that ends with a zero.
static JSValue read_escaped(JSContext *ctx, const char *quoted, size_t length) {
    char *copy = js_strndup(ctx, quoted, length);
    if (!copy) return JS_EXCEPTION;
    JSValue string = JS_ParseJSON(ctx, copy, length, "<input>");
    js_free(ctx, copy);
    if (!JS_IsException(string)) return string;
    JS_FreeValue(ctx, JS_GetException(ctx));
    return JS_UNDEFINED;
}

// It starts after the opening quote.
static JSValue read_string(Reader *reader) {
    const char *start = reader->at, *at = start;
    bool has_escapes = false;
    for (; *(at = after_plain(at)) != '"'; at++) {
        if (*at == '\\') has_escapes = true, at++;
        if ((uint8_t)*at < ' ') return JS_UNDEFINED;
    }
    reader->at = at + 1;
    if (has_escapes) return read_escaped(reader->ctx, start - 1, at - start + 2);
    return JS_NewStringLen(reader->ctx, start, at - start);
}

static JSAtom read_key(Reader *reader) {
    if (!take(reader, '"')) return JS_ATOM_NULL;
    const char *start = reader->at, *end = after_plain(start);
    // `JS_NewAtomLen` needs no string, but it can mistake UTF-8 for Latin-1.
    if (*end == '"') {
        reader->at = end + 1;
        return JS_NewAtomLen(reader->ctx, start, end - start);
    }
    JSValue string = read_string(reader);
    JSAtom key = is_read(string) ? JS_ValueToAtom(reader->ctx, string) : JS_ATOM_NULL;
    JS_FreeValue(reader->ctx, string);
    return key;
}

// An object or an array, after its opening bracket.
static JSValue read_members(Reader *reader, char closing, int depth) {
    if (depth > MOST_DEPTH) return JS_UNDEFINED;
    JSContext *ctx = reader->ctx;
    JSValue holder = closing == '}' ? JS_NewObject(ctx) : JS_NewArray(ctx);
    if (JS_IsException(holder) || take(reader, closing)) return holder;
    for (uint32_t index = 0;; index++) {
        JSAtom key = closing == '}' ? read_key(reader) : JS_NewAtomUInt32(ctx, index);
        bool has_key = key != JS_ATOM_NULL && (closing == ']' || take(reader, ':'));
        JSValue value = has_key ? read_value(reader, depth) : JS_UNDEFINED;
        bool is_added = is_read(value) && JS_DefinePropertyValue(ctx, holder, key, value, JS_PROP_C_W_E) > 0;
        JS_FreeAtom(ctx, key);
        if (is_added && take(reader, closing)) return holder;
        if (!is_added || !take(reader, ',')) break;
    }
    JS_FreeValue(ctx, holder);
    return JS_HasException(ctx) ? JS_EXCEPTION : JS_UNDEFINED;
}

static JSValue read_value(Reader *reader, int depth) {
    if (take(reader, '"')) return read_string(reader);
    switch (*reader->at) {
    case '{': reader->at++; return read_members(reader, '}', depth + 1);
    case '[': reader->at++; return read_members(reader, ']', depth + 1);
    case 't': return read_word(reader, "true", JS_TRUE);
    case 'f': return read_word(reader, "false", JS_FALSE);
    case 'n': return read_word(reader, "null", JS_NULL);
    default: return read_number(reader);
    }
}

NATIVE(read_json) {
    size_t length;
    const char *text = JS_ToCStringLen(ctx, &length, argv[0]);
    if (!text) return JS_EXCEPTION;
    Reader reader = {ctx, text};
    JSValue value = read_value(&reader, 0);
    if (is_read(value) && (peek(&reader) || reader.at != text + length)) {
        JS_FreeValue(ctx, value);
        value = JS_UNDEFINED;
    }
    JS_FreeCString(ctx, text);
    return value;
}

// A regular expression would take many times the fuel, and would match the digits in strings too.
NATIVE(has_long_number) {
    size_t length, digits = 0;
    const char *json = JS_ToCStringLen(ctx, &length, argv[0]);
    if (!json) return JS_EXCEPTION;
    for (size_t at = 0; at < length && digits <= SAFE_DIGITS; at++) {
        digits = is_digit(json[at]) ? digits + 1 : 0;
        if (json[at] != '"') continue;
        while (++at < length && json[at] != '"') at += json[at] == '\\';
    }
    JS_FreeCString(ctx, json);
    return JS_NewBool(ctx, digits > SAFE_DIGITS);
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("hasLongNumber", 1, has_long_number),
    JS_CFUNC_DEF("readJson", 1, read_json),
};

void flatrun_add_json_read(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

// Natives for the web's globals: URLs from ada, and hashes and text decoders from src/.

#include <string.h>

#include "ada_c.h"
#include "flatrun.h"

#define DECODER_SIZE 64

size_t flatrun_hash(const Bytes *name, const Bytes *data, const Bytes *key, uint8_t out[64]);
bool flatrun_decoder(const Bytes *label, bool keeps_bom, void *decoder, Bytes *name);
size_t flatrun_decoded_length(const void *decoder, size_t length);
bool flatrun_decode(void *decoder, const Bytes *input, bool is_last, bool is_fatal, Bytes *out);

// The bytes are a copy, for `free_text`.
static bool to_text(JSContext *ctx, JSValueConst value, Bytes *text) {
    text->start = (uint8_t *)JS_ToCStringLen(ctx, &text->length, value);
    return text->start;
}

static void free_text(JSContext *ctx, Bytes text) { JS_FreeCString(ctx, (char *)text.start); }

// The bytes are the array's own.
static bool to_bytes(JSContext *ctx, JSValueConst value, Bytes *bytes) {
    bytes->start = JS_GetUint8Array(ctx, &bytes->length, value);
    return bytes->start || !JS_HasException(ctx);
}

NATIVE(hash) {
    Bytes name, data, key;
    bool has_key = !JS_IsUndefined(argv[2]);
    if (!to_text(ctx, argv[0], &name)) return JS_EXCEPTION;
    JSValue result = JS_EXCEPTION;
    if (to_bytes(ctx, argv[1], &data) && (!has_key || to_bytes(ctx, argv[2], &key))) {
        uint8_t digest[64];
        size_t length = flatrun_hash(&name, &data, has_key ? &key : NULL, digest);
        result = length ? JS_NewUint8ArrayCopy(ctx, digest, length) : JS_UNDEFINED;
    }
    free_text(ctx, name);
    return result;
}

NATIVE(encode) {
    Bytes text;
    if (!to_text(ctx, argv[0], &text)) return JS_EXCEPTION;
    JSValue bytes = JS_NewUint8ArrayCopy(ctx, text.start, text.length);
    free_text(ctx, text);
    return bytes;
}

NATIVE(new_decoder) {
    Bytes label, name;
    _Alignas(8) uint8_t state[DECODER_SIZE] = {0};
    if (!to_text(ctx, argv[0], &label)) return JS_EXCEPTION;
    bool is_known = flatrun_decoder(&label, JS_ToBool(ctx, argv[1]), state, &name);
    free_text(ctx, label);
    if (!is_known) return JS_UNDEFINED;
    JSValue pair[] = {JS_NewUint8ArrayCopy(ctx, state, sizeof state),
                      JS_NewStringLen(ctx, (char *)name.start, name.length)};
    return JS_NewArrayFrom(ctx, COUNT(pair), pair);
}

NATIVE(decode) {
    Bytes state, input, out;
    if (!to_bytes(ctx, argv[0], &state) || !to_bytes(ctx, argv[1], &input)) return JS_EXCEPTION;
    if (state.length != DECODER_SIZE) return JS_ThrowTypeError(ctx, "not a decoder");
    out.length = flatrun_decoded_length(state.start, input.length);
    if (!(out.start = js_mallocz(ctx, out.length ? out.length : 1))) return JS_EXCEPTION;
    bool is_last = JS_ToBool(ctx, argv[2]), is_fatal = JS_ToBool(ctx, argv[3]);
    bool is_valid = flatrun_decode(state.start, &input, is_last, is_fatal, &out);
    JSValue text = is_valid ? JS_NewStringLen(ctx, (char *)out.start, out.length) : JS_UNDEFINED;
    js_free(ctx, out.start);
    return text;
}

// Frees the URL. The order is that of `PARTS` in guest-sdk/js/src/web/url.ts.
static JSValue parts_of(JSContext *ctx, ada_url url) {
    static ada_string (*const getters[])(ada_url) = {
        ada_get_href,     ada_get_protocol, ada_get_username, ada_get_password, ada_get_host,
        ada_get_hostname, ada_get_port,     ada_get_pathname, ada_get_search,   ada_get_hash,
    };
    JSValue parts[COUNT(getters) + 1], result = JS_UNDEFINED;
    if (ada_is_valid(url)) {
        for (size_t at = 0; at < COUNT(getters); at++) {
            ada_string part = getters[at](url);
            parts[at] = JS_NewStringLen(ctx, part.length ? part.data : "", part.length);
        }
        ada_owned_string origin = ada_get_origin(url);
        parts[COUNT(getters)] = JS_NewStringLen(ctx, origin.data, origin.length);
        ada_free_owned_string(origin);
        result = JS_NewArrayFrom(ctx, COUNT(parts), parts);
    }
    ada_free(url);
    return result;
}

NATIVE(parse_url) {
    Bytes text, base = {0};
    if (!to_text(ctx, argv[0], &text)) return JS_EXCEPTION;
    JSValue parts = JS_EXCEPTION;
    if (JS_IsUndefined(argv[1])) {
        parts = parts_of(ctx, ada_parse((char *)text.start, text.length));
    } else if (to_text(ctx, argv[1], &base)) {
        ada_url url = ada_parse_with_base((char *)text.start, text.length, (char *)base.start, base.length);
        parts = parts_of(ctx, url);
    }
    free_text(ctx, text);
    free_text(ctx, base);
    return parts;
}

NATIVE(change_url) {
    static bool (*const setters[])(ada_url, const char *, size_t) = {
        ada_set_href, ada_set_protocol, ada_set_username, ada_set_password,
        ada_set_host, ada_set_hostname, ada_set_port,     ada_set_pathname,
    };
    Bytes href, value;
    uint32_t part;
    if (JS_ToUint32(ctx, &part, argv[1]) || !to_text(ctx, argv[0], &href)) return JS_EXCEPTION;
    JSValue parts = JS_EXCEPTION;
    if (to_text(ctx, argv[2], &value)) {
        ada_url url = ada_parse((char *)href.start, href.length);
        bool is_taken = true;
        if (part < COUNT(setters)) is_taken = setters[part](url, (char *)value.start, value.length);
        else if (part == COUNT(setters)) ada_set_search(url, (char *)value.start, value.length);
        else ada_set_hash(url, (char *)value.start, value.length);
        if (!is_taken) ada_free(url);
        parts = is_taken ? parts_of(ctx, url) : JS_UNDEFINED;
    }
    free_text(ctx, href);
    free_text(ctx, value);
    return parts;
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("changeUrl", 3, change_url),
    JS_CFUNC_DEF("decode", 4, decode),
    JS_CFUNC_DEF("encode", 1, encode),
    JS_CFUNC_DEF("hash", 3, hash),
    JS_CFUNC_DEF("newDecoder", 2, new_decoder),
    JS_CFUNC_DEF("parseUrl", 2, parse_url),
};

void flatrun_add_web(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

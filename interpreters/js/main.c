// The module's exports. `boot` evaluates boot.js, and every other call goes to the function that it returns.

#include <stdlib.h>
#include <string.h>

#include "flatrun.h"

#define BOOT "/runtime/boot.js"

static JSContext *ctx;
static JSValue handler;

__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size, size_t align,
                                                                size_t size) {
    // The spare byte lets a text be ended with a zero in place.
    void *block = realloc(old, size + 1);
    if (!block) abort();
    return block;
}

// The keys of the engine's hash tables. Every host must come to the same memory.
static int fixed_bytes(void *opaque, uint8_t *bytes, size_t length) {
    for (size_t at = 0; at < length; at++) bytes[at] = (at + 1) * 0x9e3779b1u >> 24;
    return 0;
}

static JSValue new_natives(void) {
    JSValue natives = JS_NewObject(ctx);
    flatrun_add_engine(ctx, natives);
    flatrun_add_host(ctx, natives);
    flatrun_add_intl(ctx, natives);
    flatrun_add_json_read(ctx, natives);
    flatrun_add_json_write(ctx, natives);
    flatrun_add_modules(ctx, natives);
    flatrun_add_options(ctx, natives);
    flatrun_add_web(ctx, natives);
    return natives;
}

static JSValue boot(void) {
    JSRuntimeOptions options = {.version = JS_RUNTIME_OPTIONS_VERSION, .random_bytes = fixed_bytes};
    ctx = JS_NewContext(JS_NewRuntime3(&options));
    Bytes source;
    if (!flatrun_ask("read", BOOT, strlen(BOOT), &source)) return JS_NewString(ctx, "there is no " BOOT);
    source.start[source.length] = 0;
    JSValue start = JS_Eval(ctx, (char *)source.start, source.length, "flatrun:boot.js", JS_EVAL_TYPE_GLOBAL);
    free(source.start);
    JSValue natives = new_natives();
    handler = JS_IsException(start) ? start : JS_Call(ctx, start, JS_UNDEFINED, 1, &natives);
    if (!JS_IsException(handler)) return JS_NewString(ctx, "");
    JSValue error = JS_GetException(ctx);
    JSValue parts[] = {JS_NewString(ctx, "\n"), JS_GetPropertyStr(ctx, error, "stack")};
    return JS_Invoke(ctx, JS_ToString(ctx, error), JS_NewAtom(ctx, "concat"), COUNT(parts), parts);
}

static JSValue handle(char *name, size_t name_length, char *argument, size_t length) {
    JSValue arguments[] = {JS_NewStringLen(ctx, name, name_length), JS_NewStringLen(ctx, argument, length)};
    free(argument);
    if (JS_IsException(arguments[1])) return JS_EXCEPTION;
    JSValue result = JS_Call(ctx, handler, JS_UNDEFINED, COUNT(arguments), arguments);
    JS_FreeValue(ctx, arguments[0]);
    JS_FreeValue(ctx, arguments[1]);
    return result;
}

__attribute__((export_name("call"))) Bytes *call(char *name, size_t name_length, char *argument,
                                                 size_t length) {
    static Bytes result;
    bool is_boot = name_length == 4 && memcmp(name, "boot", 4) == 0;
    JSValue text = is_boot ? boot() : handle(name, name_length, argument, length);
    // The handler catches all that a program throws, so it fails only when memory has run out.
    if (JS_IsException(text)) abort();
    result.start = (uint8_t *)JS_ToCStringLen(ctx, &result.length, text);
    if (!result.start) abort();
    return &result;
}

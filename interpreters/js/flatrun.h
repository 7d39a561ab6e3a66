// What the interpreter's files share. guest-sdk/js/src/wall/natives.ts describes each native function.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "quickjs.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    uint8_t *start;
    size_t length;
} Bytes;

#define NATIVE(name) static JSValue name(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv)
#define COUNT(array) (sizeof(array) / sizeof *(array))
// The flags with which `JS_GetOwnPropertyNames` gives what `Object.keys` does.
#define OBJECT_KEYS (JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY)

// Asks the host. Returns false if it has no answer. Otherwise the caller frees `answer->start`.
bool flatrun_ask(const char *name, const char *argument, size_t length, Bytes *answer);

// Each adds its functions to the object that boot.js is given.
void flatrun_add_engine(JSContext *ctx, JSValue natives);
void flatrun_add_host(JSContext *ctx, JSValue natives);
void flatrun_add_intl(JSContext *ctx, JSValue natives);
void flatrun_add_json_read(JSContext *ctx, JSValue natives);
void flatrun_add_json_write(JSContext *ctx, JSValue natives);
void flatrun_add_modules(JSContext *ctx, JSValue natives);
void flatrun_add_options(JSContext *ctx, JSValue natives);
void flatrun_add_web(JSContext *ctx, JSValue natives);

#ifdef __cplusplus
}
#endif

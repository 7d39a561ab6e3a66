// The module's one import, and the natives that call it.

#include <stdlib.h>
#include <string.h>

#include "flatrun.h"

typedef struct {
    uint8_t is_some;
    Bytes bytes;
} Answer;

__attribute__((import_module("flatrun:script/host@0.1.0"), import_name("ask"))) void
host_ask(const char *name, size_t name_length, const char *argument, size_t length, Answer *answer);

bool flatrun_ask(const char *name, const char *argument, size_t length, Bytes *answer) {
    Answer given;
    host_ask(name, strlen(name), argument, length, &given);
    *answer = given.bytes;
    return given.is_some;
}

static JSValue ask(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv, int as_text) {
    size_t length;
    const char *name = JS_ToCString(ctx, argv[0]);
    const char *argument = name ? JS_ToCStringLen(ctx, &length, argv[1]) : NULL;
    JSValue result = argument ? JS_UNDEFINED : JS_EXCEPTION;
    Bytes answer;
    if (argument && flatrun_ask(name, argument, length, &answer)) {
        result = as_text ? JS_NewStringLen(ctx, (char *)answer.start, answer.length)
                         : JS_NewUint8ArrayCopy(ctx, answer.start, answer.length);
        free(answer.start);
    }
    JS_FreeCString(ctx, name);
    JS_FreeCString(ctx, argument);
    return result;
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_MAGIC_DEF("askBytes", 2, ask, false),
    JS_CFUNC_MAGIC_DEF("askText", 2, ask, true),
};

void flatrun_add_host(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

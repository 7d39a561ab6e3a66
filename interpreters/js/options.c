// The check of an object's keys, which a run makes for each piece of work.

#include "flatrun.h"

// Removes `name` from the keys, if it is there, and keeps their order.
static void remove_key(JSContext *ctx, JSPropertyEnum *keys, uint32_t *count, JSValueConst name) {
    JSAtom known = JS_ValueToAtom(ctx, name);
    uint32_t at = 0;
    while (at < *count && keys[at].atom != known) at++;
    if (at < *count) {
        JS_FreeAtom(ctx, keys[at].atom);
        for (--*count; at < *count; at++) keys[at] = keys[at + 1];
    }
    JS_FreeAtom(ctx, known);
}

NATIVE(unknown_key) {
    JSPropertyEnum *keys;
    uint32_t count;
    if (JS_GetOwnPropertyNames(ctx, &keys, &count, argv[0], OBJECT_KEYS)) return JS_EXCEPTION;
    for (uint32_t index = 0; count > 0; index++) {
        JSValue name = JS_GetPropertyUint32(ctx, argv[1], index);
        if (!JS_IsString(name)) break;
        remove_key(ctx, keys, &count, name);
        JS_FreeValue(ctx, name);
    }
    JSValue unknown = count > 0 ? JS_AtomToString(ctx, keys[0].atom) : JS_UNDEFINED;
    JS_FreePropertyEnum(ctx, keys, count);
    return unknown;
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("unknownKey", 2, unknown_key),
};

void flatrun_add_options(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

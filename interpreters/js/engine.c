// Natives for what the language hides: promise jobs, the stack, the heap, and an object's class and shape.

#include <stdlib.h>
#include <unistd.h>

#include "flatrun.h"

// A run can allocate this much before its memory has to grow.
#define SPARE_BYTES (128 * 1024)

static JSValue rejection_hook;

static void track(JSContext *ctx, JSValueConst promise, JSValueConst reason, bool is_handled, void *opaque) {
    JSValue arguments[] = {promise, reason, JS_NewBool(ctx, is_handled)};
    JS_FreeValue(ctx, JS_Call(ctx, rejection_hook, JS_UNDEFINED, COUNT(arguments), arguments));
}

NATIVE(on_rejection) {
    rejection_hook = JS_DupValue(ctx, argv[0]);
    JS_SetHostPromiseRejectionTracker(JS_GetRuntime(ctx), track, NULL);
    return JS_UNDEFINED;
}

NATIVE(run_jobs) {
    JSContext *ran_in;
    int status;
    while ((status = JS_ExecutePendingJob(JS_GetRuntime(ctx), &ran_in)) > 0) continue;
    return status < 0 ? JS_EXCEPTION : JS_UNDEFINED;
}

NATIVE(is_fulfilled) {
    JSPromiseStateEnum state = JS_PromiseState(ctx, argv[0]);
    if (state == JS_PROMISE_REJECTED) return JS_Throw(ctx, JS_PromiseResult(ctx, argv[0]));
    return JS_NewBool(ctx, state == JS_PROMISE_FULFILLED);
}

NATIVE(caller_file) {
    int32_t depth;
    if (JS_ToInt32(ctx, &depth, argv[0])) return JS_EXCEPTION;
    JSAtom file = JS_GetScriptOrModuleName(ctx, depth + 1);
    JSValue name = file == JS_ATOM_NULL ? JS_UNDEFINED : JS_AtomToString(ctx, file);
    JS_FreeAtom(ctx, file);
    return name;
}

NATIVE(limit_stack) {
    uint32_t bytes;
    if (JS_ToUint32(ctx, &bytes, argv[0])) return JS_EXCEPTION;
    JS_SetMaxStackSize(JS_GetRuntime(ctx), bytes);
    return JS_UNDEFINED;
}

NATIVE(collect_after) {
    uint32_t bytes;
    if (JS_ToUint32(ctx, &bytes, argv[0])) return JS_EXCEPTION;
    JSMemoryUsage usage;
    JS_RunGC(JS_GetRuntime(ctx));
    JS_ComputeMemoryUsage(JS_GetRuntime(ctx), &usage);
    JS_SetGCThreshold(JS_GetRuntime(ctx), usage.malloc_size + bytes);
    return JS_UNDEFINED;
}

// Takes every gap that the heap has, for good. What is allocated next then lies together, on few pages.
NATIVE(fill_gaps) {
    char *end = sbrk(0);
    for (size_t size = 1 << 16; size >= 8; size /= 2) {
        char *volatile block;
        while ((block = malloc(size)) && block < end) continue;
        free(block);
    }
    // The engine keeps its small blocks in arenas, by size, and frees an arena that becomes empty. So the
    // last block is kept too, or each run would make that arena again.
    for (size_t size = 8; size <= 512; size += 8) {
        char *block;
        while ((block = js_malloc(ctx, size)) && block < end) continue;
    }
    char *volatile spare = malloc(SPARE_BYTES);
    free(spare);
    return JS_UNDEFINED;
}

// An object passes through one shape for each key that it is given. This keeps an object of each.
NATIVE(keep_shapes) {
    JSPropertyEnum *keys;
    uint32_t count;
    if (JS_GetOwnPropertyNames(ctx, &keys, &count, argv[0], JS_GPN_STRING_MASK | JS_GPN_PRIVATE_MASK)) {
        return JS_EXCEPTION;
    }
    JSValue prototype = JS_GetPrototype(ctx, argv[0]);
    for (uint32_t length = 0; length <= count; length++) {
        JSValue kept = JS_NewObjectProto(ctx, prototype);
        for (uint32_t at = 0; at < length; at++) {
            JS_DefinePropertyValue(ctx, kept, keys[at].atom, JS_UNDEFINED, JS_PROP_C_W_E);
        }
    }
    JS_FreeValue(ctx, prototype);
    JS_FreePropertyEnum(ctx, keys, count);
    return JS_UNDEFINED;
}

NATIVE(class_of) {
    if (JS_IsProxy(argv[0])) return JS_NewString(ctx, "Proxy");
    JSAtom atom = JS_GetClassName(JS_GetRuntime(ctx), JS_GetClassID(argv[0]));
    JSValue name = JS_AtomToString(ctx, atom);
    JS_FreeAtom(ctx, atom);
    return name;
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("callerFile", 1, caller_file),
    JS_CFUNC_DEF("classOf", 1, class_of),
    JS_CFUNC_DEF("collectAfter", 1, collect_after),
    JS_CFUNC_DEF("fillGaps", 0, fill_gaps),
    JS_CFUNC_DEF("isFulfilled", 1, is_fulfilled),
    JS_CFUNC_DEF("keepShapes", 1, keep_shapes),
    JS_CFUNC_DEF("limitStack", 1, limit_stack),
    JS_CFUNC_DEF("onRejection", 1, on_rejection),
    JS_CFUNC_DEF("runJobs", 0, run_jobs),
};

void flatrun_add_engine(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

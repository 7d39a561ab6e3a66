// Natives that compile and run code. boot.js decides what each module's name and source are.

#include <string.h>

#include "flatrun.h"

static JSValue resolve_hook, source_hook;

static JSValue evaluate(JSContext *ctx, const char *name, JSValueConst source, int flags) {
    size_t length;
    const char *text = JS_ToCStringLen(ctx, &length, source);
    JSValue result = text ? JS_Eval(ctx, text, length, name, flags) : JS_EXCEPTION;
    JS_FreeCString(ctx, text);
    return result;
}

static JSValue call_hook(JSContext *ctx, JSValueConst hook, const char *first, const char *second) {
    JSValue arguments[] = {JS_NewString(ctx, first), JS_NewString(ctx, second)};
    JSValue result = JS_Call(ctx, hook, JS_UNDEFINED, COUNT(arguments), arguments);
    JS_FreeValue(ctx, arguments[0]);
    JS_FreeValue(ctx, arguments[1]);
    return result;
}

static char *resolve(JSContext *ctx, const char *importer, const char *specifier, void *opaque) {
    JSValue name = call_hook(ctx, resolve_hook, importer, specifier);
    const char *text = JS_IsException(name) ? NULL : JS_ToCString(ctx, name);
    char *copy = text ? js_strdup(ctx, text) : NULL;
    JS_FreeCString(ctx, text);
    JS_FreeValue(ctx, name);
    return copy;
}

static JSModuleDef *load(JSContext *ctx, const char *name, void *opaque) {
    JSValue source = call_hook(ctx, source_hook, name, "");
    if (JS_IsException(source)) return NULL;
    JSValue module = evaluate(ctx, name, source, JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY);
    JS_FreeValue(ctx, source);
    if (JS_IsException(module)) return NULL;
    // The context keeps a reference of its own.
    JS_FreeValue(ctx, module);
    return JS_VALUE_GET_PTR(module);
}

NATIVE(set_module_hooks) {
    resolve_hook = JS_DupValue(ctx, argv[0]);
    source_hook = JS_DupValue(ctx, argv[1]);
    JS_SetModuleLoaderFunc(JS_GetRuntime(ctx), resolve, load, NULL);
    return JS_UNDEFINED;
}

NATIVE(run_script) {
    const char *name = JS_ToCString(ctx, argv[0]);
    JSValue result = name ? evaluate(ctx, name, argv[1], JS_EVAL_TYPE_GLOBAL) : JS_EXCEPTION;
    JS_FreeCString(ctx, name);
    return result;
}

NATIVE(run_module) {
    const char *name = JS_ToCString(ctx, argv[0]);
    int flags = JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY;
    JSValue module = name ? evaluate(ctx, name, argv[1], flags) : JS_EXCEPTION;
    JS_FreeCString(ctx, name);
    if (JS_IsException(module)) return module;
    JSValue promise = JS_EvalFunction(ctx, module);
    if (JS_IsException(promise)) return promise;
    JSValue pair[] = {promise, JS_GetModuleNamespace(ctx, JS_VALUE_GET_PTR(module))};
    return JS_NewArrayFrom(ctx, COUNT(pair), pair);
}

static const JSCFunctionListEntry functions[] = {
    JS_CFUNC_DEF("runModule", 2, run_module),
    JS_CFUNC_DEF("runScript", 2, run_script),
    JS_CFUNC_DEF("setModuleHooks", 2, set_module_hooks),
};

void flatrun_add_modules(JSContext *ctx, JSValue natives) {
    JS_SetPropertyFunctionList(ctx, natives, functions, COUNT(functions));
}

// Moves values between QuickJS and ICU, and gives the natives to JavaScript.

#include "call.h"

#include <algorithm>

#include "unicode/timezone.h"

using namespace icu;

static JSClassID held_class;

double Call::number(int index) {
    double value = 0;
    JS_ToFloat64(ctx, &value, arguments[index]);
    return value;
}

std::string Call::utf8(int index) {
    std::string bytes;
    return text(index).toUTF8String(bytes);
}

UnicodeString Call::text_of(JSValueConst value) {
    size_t length = 0;
    const uint16_t *units = JS_ToCStringLenUTF16(ctx, &length, value);
    UnicodeString text(units, static_cast<int32_t>(length));
    if (!units || text.isBogus()) status = U_MEMORY_ALLOCATION_ERROR;
    if (units) JS_FreeCStringUTF16(ctx, units);
    return text;
}

JSValue Call::give(const UnicodeString &text) {
    if (text.isBogus() && !failed()) status = U_MEMORY_ALLOCATION_ERROR;
    auto *units = reinterpret_cast<const uint16_t *>(text.getBuffer());
    if (std::any_of(units, units + text.length(), [](uint16_t unit) { return unit > 0xff; })) {
        return JS_NewStringUTF16(ctx, units, text.length());
    }
    // QuickJS keeps such a text in one byte a character, but only if it comes as UTF-8.
    std::string bytes;
    text.toUTF8String(bytes);
    return JS_NewStringLen(ctx, bytes.data(), bytes.size());
}

JSValue Call::give(StringEnumeration *names, const char *key) {
    JSValue array = JS_NewArray(ctx);
    while (const char *name = names ? names->next(nullptr, status) : nullptr) {
        push(array, give(key ? uloc_toUnicodeLocaleType(key, name) : name));
    }
    delete names;
    return array;
}

JSValue Call::give(const FormattedValue &formatted, bool fields) {
    JSValue text = give(formatted.toTempString(status));
    if (!fields) return text;
    JSValue array = JS_NewArray(ctx);
    push(array, text);
    for (ConstrainedFieldPosition at; formatted.nextPosition(at, status);) {
        push_field(array, at.getCategory(), at.getField(), at.getStart(), at.getLimit());
    }
    return array;
}

void Call::push(JSValueConst array, JSValue item) {
    int64_t length;
    if (JS_IsException(item) || JS_GetLength(ctx, array, &length) ||
        JS_DefinePropertyValueUint32(ctx, array, length, item, JS_PROP_C_W_E) < 0) {
        status = U_MEMORY_ALLOCATION_ERROR;
    }
}

void Call::push_field(JSValueConst array, int32_t category, int32_t field, int32_t start, int32_t end) {
    for (int32_t number : {category, field, start, end}) push(array, JS_NewInt32(ctx, number));
}

Held *Call::owned_by(int index) {
    void *held = JS_GetOpaque(arguments[index], held_class);
    if (!held) __builtin_trap();
    return static_cast<Held *>(held);
}

JSValue Call::own(Held *held) {
    JSValue owner = JS_NewObjectClass(ctx, held_class);
    if (JS_SetOpaque(owner, held)) delete held;
    return owner;
}

static void release(JSRuntime *, JSValueConst owner) {
    delete static_cast<Held *>(JS_GetOpaque(owner, held_class));
}

template <JSValue (*native)(Call &)>
static JSValue run(JSContext *ctx, JSValueConst, int, JSValueConst *argv) {
    Call call{ctx, argv};
    JSValue result = native(call);
    if (!call.failed()) return result;
    JS_FreeValue(ctx, result);
    return JS_ThrowRangeError(ctx, "Intl cannot do this: %s", u_errorName(call.status));
}

void flatrun_add_intl(JSContext *ctx, JSValue natives) {
    // Neither reads any data. Without them ICU would look for the machine's locale and zone.
    UErrorCode status = U_ZERO_ERROR;
    Locale::setDefault(Locale("en", "US"), status);
    TimeZone::setDefault(*TimeZone::getGMT());

    JSClassDef definition = {};
    definition.class_name = "ICU";
    definition.finalizer = release;
    JS_NewClass(JS_GetRuntime(ctx), JS_NewClassID(JS_GetRuntime(ctx), &held_class), &definition);

    JSValue icu = JS_NewObject(ctx);
#define ADD(name, length)                                                                                    \
    JS_SetPropertyStr(ctx, icu, #name, JS_NewCFunction(ctx, run<native::name>, #name, length));
    INTL_NATIVES(ADD)
    JS_SetPropertyStr(ctx, natives, "icu", icu);
}

// Natives that join, compare and change the case of texts.

#include "call.h"

#include "unicode/coll.h"
#include "unicode/listformatter.h"

using namespace icu;

JSValue native::listFormat(Call &call) {
    auto type = static_cast<UListFormatterType>(call.integer(1));
    auto width = static_cast<UListFormatterWidth>(call.integer(2));
    return call.hold(ListFormatter::createInstance(call.locale(0), type, width, call.status));
}

JSValue native::formatList(Call &call) {
    int64_t count;
    if (JS_GetLength(call.ctx, call.arguments[1], &count)) return JS_EXCEPTION;
    LocalArray<UnicodeString> items(new UnicodeString[count], call.status);
    for (int64_t index = 0; index < count && !call.failed(); index++) {
        JSValue item = JS_GetPropertyInt64(call.ctx, call.arguments[1], index);
        items[index] = call.text_of(item);
        JS_FreeValue(call.ctx, item);
    }
    if (call.failed()) return JS_UNDEFINED;
    auto formatted = call.held<ListFormatter>(0).formatStringsToValue(items.getAlias(), count, call.status);
    return call.give(formatted, call.flag(2));
}

JSValue native::collator(Call &call) {
    return call.hold(Collator::createInstance(call.locale(0), call.status));
}

JSValue native::collatorAttribute(Call &call) {
    Collator &collator = call.held<Collator>(0);
    auto attribute = static_cast<UColAttribute>(call.integer(1));
    if (!JS_IsUndefined(call.arguments[2])) {
        collator.setAttribute(attribute, static_cast<UColAttributeValue>(call.integer(2)), call.status);
    }
    return JS_NewInt32(call.ctx, collator.getAttribute(attribute, call.status));
}

JSValue native::compare(Call &call) {
    return JS_NewInt32(call.ctx, call.held<Collator>(0).compare(call.text(1), call.text(2), call.status));
}

JSValue native::changeCase(Call &call) {
    UnicodeString text = call.text(1);
    return call.give(call.flag(2) ? text.toUpper(call.locale(0)) : text.toLower(call.locale(0)));
}

// What the natives of Intl share. guest-sdk/js/src/web/intl/icu.ts describes each, and is their only caller.
#pragma once

#include <memory>
#include <string>

#include "../flatrun.h"
#include "unicode/formattedvalue.h"
#include "unicode/locid.h"
#include "unicode/strenum.h"

// An object of ICU's that a JavaScript object owns.
struct Held {
    virtual ~Held() = default;
};

template <class T> struct Holder : Held {
    std::unique_ptr<T> object;
};

// One call of a native. If `status` is a failure at its end, the call throws.
struct Call {
    JSContext *ctx;
    JSValueConst *arguments;
    UErrorCode status = U_ZERO_ERROR;

    bool failed() const { return U_FAILURE(status); }

    bool flag(int index) const { return JS_ToBool(ctx, arguments[index]); }
    double number(int index);
    int32_t integer(int index) { return static_cast<int32_t>(number(index)); }
    std::string utf8(int index);
    icu::UnicodeString text(int index) { return text_of(arguments[index]); }
    icu::UnicodeString text_of(JSValueConst value);
    icu::Locale locale(int index) { return icu::Locale::forLanguageTag(utf8(index), status); }
    template <class T> T &held(int index) { return *static_cast<Holder<T> *>(owned_by(index))->object; }

    JSValue give(const char *text) { return JS_NewString(ctx, text ? text : ""); }
    JSValue give(const icu::UnicodeString &text);
    JSValue give(const icu::Locale &locale) {
        return give(locale.toLanguageTag<std::string>(status).c_str());
    }
    // Takes `names`. With a `key`, each is turned into the form that a language tag has for that key.
    JSValue give(icu::StringEnumeration *names, const char *key = nullptr);
    // The text, or with `fields` an array of the text and then each field's four numbers.
    JSValue give(const icu::FormattedValue &formatted, bool fields);

    void push(JSValueConst array, JSValue item);
    void push_field(JSValueConst array, int32_t category, int32_t field, int32_t start, int32_t end);

    template <class T> JSValue hold(T *object) {
        auto *holder = new Holder<T>;
        holder->object.reset(object);
        if (!object && !failed()) status = U_UNSUPPORTED_ERROR;
        return own(holder);
    }

  private:
    Held *owned_by(int index);
    JSValue own(Held *held);
};

// Each native is declared with its name and its number of arguments.
#define INTL_NATIVES(X)                                                                                      \
    X(canonicalLocale, 1) X(likelyLocale, 2) X(hasKey, 4) X(hasOwnData, 2) X(keys, 4) X(calendars, 2)        \
    X(collations, 1) X(numberingSystem, 1) X(isNumberingSystem, 1) X(numberingSystems, 0) X(week, 1)         \
    X(isRightToLeft, 1) X(zone, 1) X(zones, 2) X(hourCycle, 1) X(bestPattern, 2) X(skeletonOf, 1)            \
    X(dateFormatOfPattern, 2) X(dateFormatOfStyles, 3) X(patternOf, 1) X(setZone, 3) X(formatDate, 3)        \
    X(dateRangeFormat, 2) X(formatDateRange, 4) X(currencies, 0) X(currencyDigits, 1) X(numberFormat, 2)     \
    X(formatNumber, 3) X(numberRangeFormat, 2) X(formatNumberRange, 4) X(pluralRules, 2)                     \
    X(pluralCategories, 1) X(selectPlural, 3) X(selectPluralRange, 4) X(relativeFormat, 2)                   \
    X(formatRelative, 5) X(listFormat, 3) X(formatList, 3) X(collator, 1) X(collatorAttribute, 3)            \
    X(compare, 3) X(changeCase, 3)

#define DECLARE(name, length) JSValue name(Call &call);
namespace native {
INTL_NATIVES(DECLARE)
}
#undef DECLARE

// Natives for numbers, plurals and relative times.

#include "call.h"

#include "unicode/decimfmt.h"
#include "unicode/numberformatter.h"
#include "unicode/numberrangeformatter.h"
#include "unicode/plurrule.h"
#include "unicode/reldatefmt.h"
#include "unicode/ucurr.h"

using namespace icu;
using namespace icu::number;

JSValue native::currencies(Call &call) {
    LocalUEnumerationPointer codes(
        ucurr_openISOCurrencies(UCURR_COMMON | UCURR_NON_DEPRECATED, &call.status));
    JSValue array = JS_NewArray(call.ctx);
    while (const char *code = uenum_next(codes.getAlias(), nullptr, &call.status))
        call.push(array, call.give(code));
    return array;
}

JSValue native::currencyDigits(Call &call) {
    UnicodeString code = call.text(0);
    return JS_NewInt32(call.ctx, ucurr_getDefaultFractionDigits(code.getTerminatedBuffer(), &call.status));
}

JSValue native::numberFormat(Call &call) {
    auto settings = NumberFormatter::forSkeleton(call.text(1), call.status);
    return call.hold(new LocalizedNumberFormatter(std::move(settings).locale(call.locale(0))));
}

JSValue native::formatNumber(Call &call) {
    auto &format = call.held<LocalizedNumberFormatter>(0);
    bool is_decimal = JS_IsString(call.arguments[1]);
    FormattedNumber formatted = is_decimal ? format.formatDecimal(call.utf8(1), call.status)
                                           : format.formatDouble(call.number(1), call.status);
    return call.give(formatted, call.flag(2));
}

JSValue native::numberRangeFormat(Call &call) {
    auto settings = NumberFormatter::forSkeleton(call.text(1), call.status);
    auto range = NumberRangeFormatter::withLocale(call.locale(0)).numberFormatterBoth(std::move(settings));
    return call.hold(new LocalizedNumberRangeFormatter(std::move(range)));
}

static Formattable amount(Call &call, int index) {
    if (JS_IsString(call.arguments[index])) return Formattable(call.utf8(index), call.status);
    return Formattable(call.number(index));
}

static FormattedNumberRange range(Call &call) {
    auto &format = call.held<LocalizedNumberRangeFormatter>(0);
    return format.formatFormattableRange(amount(call, 1), amount(call, 2), call.status);
}

JSValue native::formatNumberRange(Call &call) { return call.give(range(call), call.flag(3)); }

JSValue native::pluralRules(Call &call) {
    UPluralType type = call.flag(1) ? UPLURAL_TYPE_ORDINAL : UPLURAL_TYPE_CARDINAL;
    return call.hold(PluralRules::forLocale(call.locale(0), type, call.status));
}

JSValue native::pluralCategories(Call &call) {
    return call.give(call.held<PluralRules>(0).getKeywords(call.status));
}

JSValue native::selectPlural(Call &call) {
    auto formatted = call.held<LocalizedNumberFormatter>(0).formatDouble(call.number(1), call.status);
    return call.give(call.held<PluralRules>(2).select(formatted, call.status));
}

JSValue native::selectPluralRange(Call &call) {
    return call.give(call.held<PluralRules>(3).select(range(call), call.status));
}

JSValue native::relativeFormat(Call &call) {
    Locale locale = call.locale(0);
    NumberFormat *numbers = NumberFormat::createInstance(locale, UNUM_DECIMAL, call.status);
    if (auto *decimals = dynamic_cast<DecimalFormat *>(numbers)) {
        decimals->setMinimumGroupingDigits(UNUM_MINIMUM_GROUPING_DIGITS_AUTO);
    }
    auto style = static_cast<UDateRelativeDateTimeFormatterStyle>(call.integer(1));
    auto capitals = UDISPCTX_CAPITALIZATION_NONE;
    return call.hold(new RelativeDateTimeFormatter(locale, numbers, style, capitals, call.status));
}

JSValue native::formatRelative(Call &call) {
    auto &format = call.held<RelativeDateTimeFormatter>(0);
    auto unit = static_cast<URelativeDateTimeUnit>(call.integer(2));
    auto formatted = call.flag(3) ? format.formatNumericToValue(call.number(1), unit, call.status)
                                  : format.formatToValue(call.number(1), unit, call.status);
    return call.give(formatted, call.flag(4));
}

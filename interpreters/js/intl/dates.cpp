// Natives for time zones and dates.

#include "call.h"
#include "zone-rules.h"

#include "unicode/dtitvfmt.h"
#include "unicode/dtptngen.h"
#include "unicode/gregocal.h"
#include "unicode/smpdtfmt.h"

using namespace icu;

JSValue native::zone(Call &call) {
    UnicodeString canonical;
    UBool is_named = false;
    UErrorCode found = U_ZERO_ERROR;
    TimeZone::getCanonicalID(call.text(0), canonical, is_named, found);
    return U_SUCCESS(found) && is_named ? call.give(canonical) : JS_UNDEFINED;
}

JSValue native::zones(Call &call) {
    auto type = static_cast<USystemTimeZoneType>(call.integer(0));
    std::string region = call.utf8(1);
    const char *only = region.empty() ? nullptr : region.c_str();
    return call.give(TimeZone::createTimeZoneIDEnumeration(type, only, nullptr, call.status));
}

// A generator takes long to make, so the last one is kept.
static DateTimePatternGenerator *generator(Call &call) {
    static DateTimePatternGenerator *kept;
    static Locale *kept_for;
    Locale locale = call.locale(0);
    if (kept && *kept_for == locale) return kept;
    LocalPointer<DateTimePatternGenerator> made(
        DateTimePatternGenerator::createInstance(locale, call.status));
    if (call.failed()) return nullptr;
    delete kept;
    delete kept_for;
    kept_for = locale.clone();
    return kept = made.orphan();
}

JSValue native::hourCycle(Call &call) {
    DateTimePatternGenerator *patterns = generator(call);
    return JS_NewInt32(call.ctx, patterns ? patterns->getDefaultHourCycle(call.status) : 0);
}

JSValue native::bestPattern(Call &call) {
    DateTimePatternGenerator *patterns = generator(call);
    if (!patterns) return JS_UNDEFINED;
    return call.give(patterns->getBestPattern(call.text(1), UDATPG_MATCH_HOUR_FIELD_LENGTH, call.status));
}

JSValue native::skeletonOf(Call &call) {
    return call.give(DateTimePatternGenerator::staticGetSkeleton(call.text(0), call.status));
}

JSValue native::dateFormatOfPattern(Call &call) {
    return call.hold(new SimpleDateFormat(call.text(1), call.locale(0), call.status));
}

JSValue native::dateFormatOfStyles(Call &call) {
    auto date = static_cast<DateFormat::EStyle>(call.integer(1));
    auto time = static_cast<DateFormat::EStyle>(call.integer(2));
    DateFormat *format = DateFormat::createDateTimeInstance(date, time, call.locale(0));
    return call.hold(static_cast<SimpleDateFormat *>(format));
}

JSValue native::patternOf(Call &call) {
    UnicodeString pattern;
    return call.give(call.held<SimpleDateFormat>(0).toPattern(pattern));
}

JSValue native::setZone(Call &call) {
    Calendar *calendar =
        Calendar::createInstance(TimeZone::createTimeZone(call.text(2)), call.locale(1), call.status);
    if (call.failed()) return JS_UNDEFINED;
    std::string_view type = calendar->getType();
    if (type == "gregorian" || type == "iso8601") {
        // JavaScript's dates are Gregorian before 1582 too.
        static_cast<GregorianCalendar *>(calendar)->setGregorianChange(-0x1p53, call.status);
    }
    call.held<SimpleDateFormat>(0).adoptCalendar(calendar);
    return call.give(uloc_toUnicodeLocaleType("ca", type.data()));
}

JSValue native::formatDate(Call &call) {
    UnicodeString text;
    FieldPositionIterator fields;
    bool has_fields = call.flag(2);
    SimpleDateFormat &format = call.held<SimpleDateFormat>(0);
    LocalPointer<Calendar> calendar(calendar_at(*format.getCalendar(), call.number(1), call.status));
    format.format(*calendar, text, has_fields ? &fields : nullptr, call.status);
    if (!has_fields) return call.give(text);
    JSValue array = JS_NewArray(call.ctx);
    call.push(array, call.give(text));
    for (FieldPosition at; fields.next(at);) {
        call.push_field(array, UFIELD_CATEGORY_DATE, at.getField(), at.getBeginIndex(), at.getEndIndex());
    }
    return array;
}

JSValue native::dateRangeFormat(Call &call) {
    return call.hold(DateIntervalFormat::createInstance(call.text(1), call.locale(0), call.status));
}

JSValue native::formatDateRange(Call &call) {
    const Calendar *calendar = call.held<SimpleDateFormat>(1).getCalendar();
    LocalPointer<Calendar> start(calendar_at(*calendar, call.number(2), call.status));
    LocalPointer<Calendar> end(calendar_at(*calendar, call.number(3), call.status));
    if (call.failed()) return JS_UNDEFINED;
    if (start->getTimeZone() != end->getTimeZone()) {
        // ICU takes only two ends in one zone. If their offsets are the same, the unnamed one suits both.
        bool is_start_named = start->getTimeZone() == calendar->getTimeZone();
        const auto offset = [&](Calendar &it) {
            return it.get(UCAL_ZONE_OFFSET, call.status) + it.get(UCAL_DST_OFFSET, call.status);
        };
        if (offset(*start) != offset(*end)) {
            return JS_ThrowRangeError(call.ctx, "this range spans a recent change to its zone: format each end");
        }
        (is_start_named ? start : end)->setTimeZone((is_start_named ? end : start)->getTimeZone());
    }
    return call.give(call.held<DateIntervalFormat>(0).formatToValue(*start, *end, call.status), true);
}

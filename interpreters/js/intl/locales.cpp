// Natives that tell about locales.

#include "call.h"

#include "unicode/calendar.h"
#include "unicode/coll.h"
#include "unicode/numsys.h"
#include "unicode/ures.h"

using namespace icu;

JSValue native::canonicalLocale(Call &call) {
    Locale locale = call.locale(0);
    locale.canonicalize(call.status);
    return call.give(locale);
}

JSValue native::likelyLocale(Call &call) {
    Locale locale = call.locale(0);
    if (call.flag(1)) {
        locale.addLikelySubtags(call.status);
    } else {
        locale.minimizeSubtags(call.status);
    }
    return call.give(locale);
}

// The table that the first three arguments name: a folder, a file and a key in that file.
static LocalUResourceBundlePointer table(Call &call) {
    std::string folder = call.utf8(0), package = "ICUDATA-" + folder;
    const char *path = folder.empty() ? nullptr : package.c_str();
    LocalUResourceBundlePointer file(ures_openDirect(path, call.utf8(1).c_str(), &call.status));
    const std::string key = call.utf8(2);
    return LocalUResourceBundlePointer(ures_getByKey(file.getAlias(), key.c_str(), nullptr, &call.status));
}

JSValue native::hasKey(Call &call) {
    UErrorCode found = U_ZERO_ERROR;
    ures_close(ures_getByKey(table(call).getAlias(), call.utf8(3).c_str(), nullptr, &found));
    return JS_NewBool(call.ctx, U_SUCCESS(found));
}

JSValue native::hasOwnData(Call &call) {
    // A warning says that the locale, or the key, was found only in a parent.
    UErrorCode found = U_ZERO_ERROR;
    LocalUResourceBundlePointer file(ures_open(nullptr, call.utf8(0).c_str(), &found));
    if (found == U_ZERO_ERROR)
        ures_close(ures_getByKey(file.getAlias(), call.utf8(1).c_str(), nullptr, &found));
    return JS_NewBool(call.ctx, found == U_ZERO_ERROR);
}

JSValue native::keys(Call &call) {
    LocalUResourceBundlePointer entries = table(call), entry;
    std::string prefix = call.utf8(3);
    JSValue keys = JS_NewArray(call.ctx);
    while (!call.failed() && ures_hasNext(entries.getAlias())) {
        entry.adoptInstead(ures_getNextResource(entries.getAlias(), entry.orphan(), &call.status));
        const char *key = ures_getKey(entry.getAlias());
        if (key && std::string_view(key).substr(0, prefix.size()) == prefix) call.push(keys, call.give(key));
    }
    return keys;
}

JSValue native::calendars(Call &call) {
    Locale locale = call.locale(0);
    return call.give(Calendar::getKeywordValuesForLocale("calendar", locale, call.flag(1), call.status),
                     "ca");
}

JSValue native::collations(Call &call) {
    if (JS_IsUndefined(call.arguments[0])) {
        return call.give(Collator::getKeywordValues("collation", call.status), "co");
    }
    return call.give(Collator::getKeywordValuesForLocale("collation", call.locale(0), false, call.status),
                     "co");
}

JSValue native::numberingSystem(Call &call) {
    LocalPointer<NumberingSystem> system(NumberingSystem::createInstance(call.locale(0), call.status));
    return call.give(call.failed() || system->isAlgorithmic() ? "latn" : system->getName());
}

JSValue native::isNumberingSystem(Call &call) {
    UErrorCode found = U_ZERO_ERROR;
    LocalPointer<NumberingSystem> system(NumberingSystem::createInstanceByName(call.utf8(0).c_str(), found));
    return JS_NewBool(call.ctx, U_SUCCESS(found) && !system->isAlgorithmic());
}

JSValue native::numberingSystems(Call &call) {
    return call.give(NumberingSystem::getAvailableNames(call.status));
}

JSValue native::week(Call &call) {
    LocalPointer<Calendar> calendar(Calendar::createInstance(call.locale(0), call.status));
    if (call.failed()) return JS_UNDEFINED;
    JSValue numbers = JS_NewArray(call.ctx);
    call.push(numbers, JS_NewInt32(call.ctx, calendar->getMinimalDaysInFirstWeek()));
    call.push(numbers, JS_NewInt32(call.ctx, calendar->getFirstDayOfWeek(call.status)));
    for (int32_t day = UCAL_SUNDAY; day <= UCAL_SATURDAY; day++) {
        auto type = calendar->getDayOfWeekType(static_cast<UCalendarDaysOfWeek>(day), call.status);
        if (type != UCAL_WEEKDAY) call.push(numbers, JS_NewInt32(call.ctx, day));
    }
    return numbers;
}

JSValue native::isRightToLeft(Call &call) { return JS_NewBool(call.ctx, call.locale(0).isRightToLeft()); }

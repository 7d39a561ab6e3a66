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

static const char *const index_tables[] = {"InstalledLocales", "AliasLocales"};

static LocalUResourceBundlePointer index_table(const std::string &package, const char *name, UErrorCode &status) {
    UResourceBundle *index = ures_openDirect(package.empty() ? nullptr : package.c_str(), "res_index", &status);
    return LocalUResourceBundlePointer(ures_getByKey(index, name, index, &status));
}

JSValue native::hasLocaleId(Call &call) {
    for (const char *name : index_tables) {
        auto table = index_table(call.utf8(1), name, call.status);
        UErrorCode found = call.status;
        ures_getByKey(table.getAlias(), call.utf8(0).c_str(), table.getAlias(), &found);
        if (U_SUCCESS(found)) return JS_TRUE;
    }
    return JS_FALSE;
}

JSValue native::localeIds(Call &call) {
    std::string prefix = call.utf8(0);
    JSValue ids = JS_NewArray(call.ctx);
    auto table = index_table("", index_tables[0], call.status);
    LocalUResourceBundlePointer entry;
    while (!call.failed() && ures_hasNext(table.getAlias())) {
        entry.adoptInstead(ures_getNextResource(table.getAlias(), entry.orphan(), &call.status));
        const char *id = ures_getKey(entry.getAlias());
        if (id && std::string_view(id).substr(0, prefix.size()) == prefix) call.push(ids, call.give(id));
    }
    return ids;
}

JSValue native::calendars(Call &call) {
    Locale locale = call.locale(0);
    return call.give(Calendar::getKeywordValuesForLocale("calendar", locale, call.flag(1), call.status), "ca");
}

JSValue native::collations(Call &call) {
    if (JS_IsUndefined(call.arguments[0])) {
        return call.give(Collator::getKeywordValues("collation", call.status), "co");
    }
    return call.give(Collator::getKeywordValuesForLocale("collation", call.locale(0), false, call.status), "co");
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

#include "zone-rules.h"

#include <cstdlib>
#include <map>
#include <string>

#include "../flatrun.h"
#include "unicode/simpletz.h"

using namespace icu;

extern "C" void *flatrun_zone_rules(const Bytes *file);
extern "C" bool flatrun_zone_offset(void *rules, double at, int32_t *offset);

// The start of 2022. Before it the two sets of rules differ only in how they treat the distant past.
static const UDate EARLIEST_CHANGE = 1640995200000.0;

static void *rules_of(const TimeZone &zone) {
    static std::map<std::string, void *> known;
    std::string path = "/runtime/zoneinfo/";
    UnicodeString id;
    zone.getID(id).toUTF8String(path);
    auto [entry, is_new] = known.try_emplace(path);
    Bytes file;
    if (is_new && flatrun_ask("read", path.c_str(), path.size(), &file)) {
        entry->second = flatrun_zone_rules(&file);
        free(file.start);
    }
    return entry->second;
}

Calendar *calendar_at(const Calendar &calendar, UDate time, UErrorCode &status) {
    Calendar *copy = calendar.clone();
    void *rules = time < EARLIEST_CHANGE ? nullptr : rules_of(calendar.getTimeZone());
    int32_t standard = 0, saving = 0, offset = 0;
    if (rules && flatrun_zone_offset(rules, time, &offset)) {
        calendar.getTimeZone().getOffset(time, false, standard, saving, status);
        if (standard + saving != offset) copy->adoptTimeZone(new SimpleTimeZone(offset, u"Etc/Unnamed"));
    }
    copy->setTime(time, status);
    return copy;
}

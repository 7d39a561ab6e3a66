// ICU's data has the zone rules of its own release. The runtime has newer ones, which these follow.
#pragma once

#include "unicode/calendar.h"

// A copy of `calendar` that is set to `time`. Where ICU's offset is out of date, its zone is the true offset, which
// has no name but the likes of "GMT-7".
icu::Calendar *calendar_at(const icu::Calendar &calendar, UDate time, UErrorCode &status);

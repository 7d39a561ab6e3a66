// Included before each of ICU's files and ours. It leaves out what Intl does not use, and stands in for the
// locks that libc++ lacks when there are no threads.
#pragma once

#define UCONFIG_NO_BREAK_ITERATION 1
#define UCONFIG_NO_CONVERSION 1
#define UCONFIG_NO_FILE_IO 1
#define UCONFIG_NO_IDNA 1
#define UCONFIG_NO_MF2 1
#define UCONFIG_NO_REGULAR_EXPRESSIONS 1
#define UCONFIG_NO_SERVICE 1
#define UCONFIG_NO_TRANSLITERATION 1
#define U_CHARSET_IS_UTF8 1
#define U_ENABLE_DYLOAD 0
#define U_HAVE_NL_LANGINFO_CODESET 0
#define U_STATIC_IMPLEMENTATION 1

// There is no machine whose zone ICU could look up.
#define DEBUG_SKIP_LOCALTIME_LINK 1
#define U_HAVE_DIRENT_H 0
#define U_HAVE_TZNAME 0
#define U_TIMEZONE 0
#define U_TZSET()

// ICU includes signal.h, and raises no signal.
#define _WASI_EMULATED_SIGNAL 1

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>

namespace std {
struct mutex {
    void lock() {}
    void unlock() {}
};

template <class Mutex> struct unique_lock {
    explicit unique_lock(Mutex &) {}
};

template <class Mutex> using lock_guard = unique_lock<Mutex>;

struct condition_variable {
    // With one thread, a wait would never end.
    template <class Lock> void wait(Lock &) { __builtin_trap(); }
    void notify_all() {}
};
} // namespace std

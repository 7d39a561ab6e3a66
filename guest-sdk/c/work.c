// Timers, time-outs, retry policies and queues.

#include "flatrun.h"

#include <inttypes.h>
#include <math.h>

enum { TOP_PRIORITY = 100 };

static double checked(double number, const char *name) {
    if (!isfinite(number)) flatrun_trap("`%s` must be a finite number, not %f", name, number);
    return number;
}

// It rounds up, so that nothing happens early.
static uint64_t whole_ms(double ms, const char *name) {
    ms = ceil(checked(ms, name));
    if (ms <= 0) return 0;
    return ms < 0x1p64 ? (uint64_t)ms : UINT64_MAX;
}

static flatrun_json_t with_ms(flatrun_json_t object, const char *name, double ms) {
    return flatrun_with_member(object, name, flatrun_format("%" PRIu64, whole_ms(ms, name)));
}

static flatrun_json_t with_list(flatrun_json_t object, const char *name, flatrun_list_int_t list) {
    flatrun_json_t items = flatrun_text("");
    for (size_t at = 0; at < list.len; at++)
        items = flatrun_format("%.*s%s%d", FLATRUN_ARG(items), at > 0 ? "," : "", list.ptr[at]);
    return flatrun_with_member(object, name, flatrun_format("[%.*s]", FLATRUN_ARG(items)));
}

flatrun_work_t flatrun_timer(double ms) {
    return (flatrun_work_t){.executor = flatrun_text("timer"), .input = with_ms(flatrun_text("{}"), "ms", ms)};
}

flatrun_work_t flatrun_timer_at(double unix_ms) {
    return (flatrun_work_t){.executor = flatrun_text("timer"), .input = with_ms(flatrun_text("{}"), "at", unix_ms)};
}

flatrun_work_t flatrun_timer_cron(program_string_t cron, program_string_t zone) {
    flatrun_json_t input = flatrun_with_member(flatrun_text("{}"), "cron", flatrun_quote(cron));
    if (zone.len > 0) input = flatrun_with_member(input, "zone", flatrun_quote(zone));
    return (flatrun_work_t){.executor = flatrun_text("timer"), .input = input};
}

flatrun_work_t flatrun_with_timeout(flatrun_work_t work, double ms) {
    work.timeout_ms = (program_option_u64_t){true, whole_ms(ms, "timeout_ms")};
    return work;
}

flatrun_work_t flatrun_with_retry(flatrun_work_t work, flatrun_retry_t policy) {
    flatrun_json_t json = flatrun_text("{}");
    if (policy.attempts > 0) json = flatrun_with_member(json, "attempts", flatrun_format("%" PRIu32, policy.attempts));
    if (policy.initial_ms.is_some) json = with_ms(json, "initial_ms", policy.initial_ms.val);
    if (policy.max_ms.is_some) json = with_ms(json, "max_ms", policy.max_ms.val);
    if (policy.factor.is_some)
        json = flatrun_with_member(json, "factor", flatrun_format("%.17g", checked(policy.factor.val, "factor")));
    if (policy.statuses.ptr) json = with_list(json, "statuses", policy.statuses);
    if (policy.exits.ptr) json = with_list(json, "exits", policy.exits);

    flatrun_json_t extra = work.extra.is_some ? work.extra.val : flatrun_text("{}");
    if (flatrun_member(extra, "retry").len > 0) flatrun_trap("the work has a `retry` policy already");
    work.extra.is_some = true;
    work.extra.val = flatrun_with_member(extra, "retry", json);
    return work;
}

flatrun_work_t flatrun_with_queue(flatrun_work_t work, flatrun_queue_t queue) {
    if (queue.name.len == 0) flatrun_trap("a queue needs a `name`");
    if (queue.priority < -TOP_PRIORITY || queue.priority > TOP_PRIORITY)
        flatrun_trap("`priority` must be a whole number from %d to %d, not %d", -TOP_PRIORITY, TOP_PRIORITY,
                     queue.priority);

    flatrun_json_t extra = work.extra.is_some ? work.extra.val : flatrun_text("{}");
    if (flatrun_member(extra, "queue").len > 0) flatrun_trap("the work has a `queue` already");
    extra = flatrun_with_member(extra, "queue", flatrun_quote(queue.name));
    if (queue.key.len > 0) extra = flatrun_with_member(extra, "key", flatrun_quote(queue.key));
    if (queue.priority != 0) extra = flatrun_with_member(extra, "priority", flatrun_format("%d", queue.priority));
    work.extra.is_some = true;
    work.extra.val = extra;
    return work;
}

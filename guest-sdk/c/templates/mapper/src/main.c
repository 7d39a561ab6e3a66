// Keeps a running total for each session.

#include <flatrun.h>
#include <inttypes.h>

flatrun_outcome_t flatrun_run(const flatrun_env_t *env) {
    if (env->call.tag != FLATRUN_CALL_MAPPER) return flatrun_fault("this program is a mapper");
    const flatrun_event_t *event = &env->call.val.mapper;
    if (event->tag != FLATRUN_EVENT_MESSAGE) return flatrun_done();

    int64_t add, total = 0;
    if (!flatrun_integer(flatrun_member(event->val.message.body, "add"), &add))
        return flatrun_fault("the message needs an integer `add`");
    flatrun_integer(flatrun_get(flatrun_text("total")), &total);
    if (__builtin_add_overflow(total, add, &total)) return flatrun_abort("the total would overflow");

    flatrun_json_t json = flatrun_format("%" PRId64, total);
    flatrun_set(flatrun_text("total"), json);
    flatrun_reply(json);
    return flatrun_done();
}

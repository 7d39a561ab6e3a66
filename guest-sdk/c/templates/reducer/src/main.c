// Accepts what the mappers propose, until a session would pass its share of work.

#include <flatrun.h>
#include <inttypes.h>

static int64_t work_in(const flatrun_outcome_t *outcome) {
    int64_t work = 0;
    for (size_t at = 0; outcome->tag == FLATRUN_OUTCOME_DONE && at < outcome->val.done.len; at++) {
        const flatrun_effect_t *effect = &outcome->val.done.ptr[at];
        if (effect->tag == FLATRUN_EFFECT_SPAWN) work += effect->val.spawn.work.len;
    }
    return work;
}

flatrun_outcome_t flatrun_run(const flatrun_env_t *env) {
    if (env->call.tag != FLATRUN_CALL_REDUCER) return flatrun_fault("this program is a reducer");
    flatrun_list_proposal_t proposals = env->call.val.reducer.proposals;

    int64_t max_work, work = 0;
    if (!flatrun_integer(flatrun_member(env->settings, "max_work"), &max_work))
        return flatrun_fault("the settings need an integer `max_work`");
    flatrun_integer(flatrun_get(flatrun_text("work")), &work);
    for (size_t at = 0; at < proposals.len; at++) work += work_in(&proposals.ptr[at].outcome);
    if (work > max_work)
        return flatrun_abort("%" PRId64 " pieces of work would pass max_work = %" PRId64, work, max_work);

    flatrun_set(flatrun_text("work"), flatrun_format("%" PRId64, work));
    for (uint32_t at = 0; at < proposals.len; at++)
        flatrun_effect((flatrun_effect_t){FLATRUN_EFFECT_ACCEPT, {.accept = at}});
    return flatrun_done();
}

// Keeps what the person said, and drops the oldest of it once there is no room.

#include <flatrun.h>
#include <stdio.h>

enum { BYTES_PER_TOKEN = 4, TOKENS_PER_CELL = 4 };

static const program_string_t *kept_text(const flatrun_cell_t *cell) {
    if (cell->tag == FLATRUN_CELL_USER) return &cell->val.user.text;
    return cell->tag == FLATRUN_CELL_CARD ? &cell->val.card : NULL;
}

flatrun_outcome_t flatrun_run(const flatrun_env_t *env) {
    if (env->call.tag != FLATRUN_CALL_COMPACT) return flatrun_fault("this program is a compact strategy");
    const flatrun_fold_t *fold = &env->call.val.compact;

    size_t oldest = fold->cells.len;
    uint64_t tokens = 0;
    for (size_t at = fold->cells.len; at-- > 0;) {
        const program_string_t *text = kept_text(&fold->cells.ptr[at]);
        if (!text) continue;
        tokens += (text->len + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN + TOKENS_PER_CELL;
        if (tokens > fold->target_tokens && oldest < fold->cells.len) break;
        oldest = at;
    }

    char *card;
    size_t length;
    FILE *out = open_memstream(&card, &length);
    for (size_t at = oldest; at < fold->cells.len; at++) {
        const program_string_t *text = kept_text(&fold->cells.ptr[at]);
        if (text) fprintf(out, "%s%.*s", at > oldest ? "\n" : "", FLATRUN_ARG(*text));
    }
    fclose(out);
    flatrun_effect((flatrun_effect_t){FLATRUN_EFFECT_CARD, {.card = {(uint8_t *)card, length}}});
    return flatrun_done();
}

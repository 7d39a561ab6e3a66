// The world's export, and a run's effects and strings.

#define _GNU_SOURCE // for vasprintf

#include "flatrun.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static flatrun_list_effect_t effects;
static size_t capacity;

// The tag of what `flatrun_fault` gives. The world has no such case, so it never leaves this file.
enum { OUTCOME_FAULT = UINT8_MAX };

// `text` after a NUL and `word`. The host takes an Abort that starts with the word `fault:` for a fault.
static program_string_t marked(const char *word, program_string_t text) {
    size_t start = 1 + strlen(word);
    uint8_t *bytes = calloc(start + text.len, 1);
    memcpy(bytes + 1, word, start - 1);
    memcpy(bytes + start, text.ptr, text.len);
    return (program_string_t){bytes, start + text.len};
}

void exports_program_run(program_env_t *env, program_outcome_t *outcome) {
    // Nothing flushes a buffer when a run ends.
    setvbuf(stdout, NULL, _IONBF, 0);
    srand((unsigned)env->seed);
    *outcome = flatrun_run(env);
    program_string_t reason = outcome->val.abort;
    if (outcome->tag == OUTCOME_FAULT)
        *outcome = (flatrun_outcome_t){FLATRUN_OUTCOME_ABORT, {.abort = marked("fault:", reason)}};
    else if (outcome->tag == FLATRUN_OUTCOME_ABORT && reason.len > 0 && reason.ptr[0] == 0)
        outcome->val.abort = marked("abort:", reason);
}

// The bindings' own would free every string of the outcome, literals too.
__attribute__((export_name("cabi_post_run"))) void __wasm_export_exports_program_run_post_return(uint8_t *outcome) {
    (void)outcome;
}

// An allocation never fails: the host ends a run that passes its memory limit.
void flatrun_effect(flatrun_effect_t effect) {
    if (effects.len == capacity) {
        capacity = capacity * 2 + 8;
        effects.ptr = realloc(effects.ptr, capacity * sizeof effect);
    }
    effects.ptr[effects.len++] = effect;
}

void flatrun_set(program_string_t key, flatrun_json_t value) {
    flatrun_effect((flatrun_effect_t){FLATRUN_EFFECT_KV_SET, {.kv_set = {key, value}}});
}

void flatrun_reply(flatrun_json_t value) {
    flatrun_effect((flatrun_effect_t){FLATRUN_EFFECT_REPLY, {.reply = value}});
}

flatrun_outcome_t flatrun_done(void) {
    return (flatrun_outcome_t){FLATRUN_OUTCOME_DONE, {.done = effects}};
}

static program_string_t formatted(const char *format, va_list arguments) {
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0) abort();
    return (program_string_t){(uint8_t *)text, (size_t)length};
}

flatrun_outcome_t flatrun_abort(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    program_string_t reason = formatted(format, arguments);
    va_end(arguments);
    return (flatrun_outcome_t){FLATRUN_OUTCOME_ABORT, {.abort = reason}};
}

flatrun_outcome_t flatrun_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    program_string_t reason = formatted(format, arguments);
    va_end(arguments);
    return (flatrun_outcome_t){OUTCOME_FAULT, {.abort = reason}};
}

void flatrun_trap(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    abort();
}

program_list_u8_t flatrun_bytes(flatrun_attachment_t attachment) {
    program_list_u8_t bytes;
    if (!flatrun_snapshot_blob(&attachment.digest, 0, UINT32_MAX, &bytes))
        flatrun_trap("this session has no attachment with the digest `%.*s`", FLATRUN_ARG(attachment.digest));
    return bytes;
}

flatrun_json_t flatrun_get(program_string_t key) {
    flatrun_json_t value;
    return flatrun_snapshot_get(&key, &value) ? value : flatrun_text("");
}

program_string_t flatrun_text(const char *text) {
    return (program_string_t){(uint8_t *)text, strlen(text)};
}

program_string_t flatrun_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    program_string_t string = formatted(format, arguments);
    va_end(arguments);
    return string;
}

bool flatrun_equals(program_string_t string, const char *text) {
    return string.len == strlen(text) && memcmp(string.ptr, text, string.len) == 0;
}

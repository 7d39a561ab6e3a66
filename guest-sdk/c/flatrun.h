// Write flatrun programs in C. bindings/program.h has every type, and the reads of the session.
//
// Each run has a fresh instance, so nothing needs to be freed. A string is UTF-8 with a length, and has no
// NUL at its end.

#ifndef FLATRUN_H
#define FLATRUN_H

#include "bindings/program.h"

// The program, which you define. `env->call.tag` is the seat that it is run in.
flatrun_outcome_t flatrun_run(const flatrun_env_t *env);

// Adds an effect. What it points to must outlive `flatrun_run`, so it cannot be on the stack.
void flatrun_effect(flatrun_effect_t effect);
void flatrun_set(program_string_t key, flatrun_json_t value);
void flatrun_reply(flatrun_json_t value);

// Done, with the effects that were added.
flatrun_outcome_t flatrun_done(void);
// Abort, with a reason formatted as by `printf`.
__attribute__((format(printf, 1, 2))) flatrun_outcome_t flatrun_abort(const char *format, ...);

// The value under `key` in this program's KV as the run began. It is empty if there is none.
flatrun_json_t flatrun_get(program_string_t key);

// `text` as a string. It is not copied.
program_string_t flatrun_text(const char *text);
// A new string, formatted as by `printf`.
__attribute__((format(printf, 1, 2))) program_string_t flatrun_format(const char *format, ...);
bool flatrun_equals(program_string_t string, const char *text);
// The two arguments that `%.*s` takes. `string` is evaluated twice.
#define FLATRUN_ARG(string) (int)(string).len, (const char *)(string).ptr

// The value of an object's member, whose name is written with no escapes. It is empty if there is none.
flatrun_json_t flatrun_member(flatrun_json_t object, const char *name);
// Reads an integer. It returns false, and leaves `*value` alone, for anything else and for one out of range.
bool flatrun_integer(flatrun_json_t json, int64_t *value);
// `text` as a JSON string.
flatrun_json_t flatrun_quote(program_string_t text);

#endif

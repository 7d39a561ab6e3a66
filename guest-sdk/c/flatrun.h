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
// Abort, with a reason formatted as by `printf`: the program gives up, and its foreground work is cancelled.
__attribute__((format(printf, 1, 2))) flatrun_outcome_t flatrun_abort(const char *format, ...);
// A fault, with such a reason: the program has a bug, or was given a value that it cannot read. The host
// cancels nothing, and keeps a join until the program is fixed.
__attribute__((format(printf, 1, 2))) flatrun_outcome_t flatrun_fault(const char *format, ...);
// Ends the run at once with a fault, which has the reason and a backtrace.
__attribute__((format(printf, 1, 2), noreturn)) void flatrun_trap(const char *format, ...);

// The value under `key` in this program's KV as the run began. It is empty if there is none.
flatrun_json_t flatrun_get(program_string_t key);
// All the bytes of one of the session's attachments. Any other attachment is a fault.
program_list_u8_t flatrun_bytes(flatrun_attachment_t attachment);

// Times and durations are in milliseconds. Fractions round up, and what is negative is already past. NaN or
// an infinity is a fault.

// Work that waits for `ms`, or until `unix_ms`.
flatrun_work_t flatrun_timer(double ms);
flatrun_work_t flatrun_timer_at(double unix_ms);
// Work that waits for the next time that a cron expression names. `zone` is a name such as "Europe/Berlin",
// or empty for UTC.
flatrun_work_t flatrun_timer_cron(program_string_t cron, program_string_t zone);
// `work`, which now fails with the kind `timeout` after `ms`.
flatrun_work_t flatrun_with_timeout(flatrun_work_t work, double ms);

typedef struct {
    bool is_some;
    double val;
} flatrun_option_number_t;

typedef struct {
    const int *ptr;
    size_t len;
} flatrun_list_int_t;

// When the host tries work again. The waits are durable, have jitter, and honour `Retry-After`. A member
// that is left zeroed has the host's default.
typedef struct {
    // The most attempts to make, the first included.
    uint32_t attempts;
    // The wait before the second attempt, and the longest wait.
    flatrun_option_number_t initial_ms, max_ms;
    // Each wait is this many times as long as the one before.
    flatrun_option_number_t factor;
    // The statuses of an `http` response, and the exit codes of a `shell` command, that are tried again.
    flatrun_list_int_t statuses, exits;
} flatrun_retry_t;

// `work`, with the policy added to its `extra`.
flatrun_work_t flatrun_with_retry(flatrun_work_t work, flatrun_retry_t policy);

// A place in one of the config's queues. `key` and `priority` may be left zeroed.
typedef struct {
    // That of a `[queue.NAME]`.
    program_string_t name;
    // Whose work it is, such as a customer's id. The queue's `per_key` bounds count by it.
    program_string_t key;
    // From -100 to 100. Work with a higher one starts first.
    int priority;
} flatrun_queue_t;

// `work`, with the queue added to its `extra`.
flatrun_work_t flatrun_with_queue(flatrun_work_t work, flatrun_queue_t queue);

typedef struct {
    int status;
    // An object, whose names are in lower case.
    flatrun_json_t headers;
    // It is empty if the response is not text.
    program_string_t body;
    bool truncated;
    // The whole response and its length, whenever `body` is not the whole. Otherwise they are empty.
    flatrun_attachment_t attachment;
    uint64_t attachment_bytes;
} flatrun_http_response_t;

// A request has at most one of `body`, `bytes`, `attachment` and `body_of`. Leave the others zeroed.
typedef struct {
    program_string_t method, url;
    // An object, or empty for none.
    flatrun_json_t headers;
    // A JSON string is sent as its text, and any other value as JSON.
    flatrun_json_t body;
    program_list_u8_t bytes;
    // One of the session's own. Its bytes do not pass through the program.
    flatrun_attachment_t attachment;
    // The whole body of a response, text or not, with its type unless a header gives another.
    const flatrun_http_response_t *body_of;
} flatrun_http_request_t;

// Work that sends the request.
flatrun_work_t flatrun_http(flatrun_http_request_t request);
// Reads what `http` work sealed `ok` with. Any other value is a fault.
flatrun_http_response_t flatrun_http_response(flatrun_json_t result);
// The whole body: the bytes of `attachment` if there is one, and otherwise those of `body`.
program_list_u8_t flatrun_http_bytes(const flatrun_http_response_t *response);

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
// The text of a JSON string. It is empty for any other value.
program_string_t flatrun_unquote(flatrun_json_t json);
// `object` with one more member. An empty `object` counts as `{}`, and an empty `value` adds nothing.
flatrun_json_t flatrun_with_member(flatrun_json_t object, const char *name, flatrun_json_t value);
// As `flatrun_member`, in whatever case the name is written, as for a header.
flatrun_json_t flatrun_header(flatrun_json_t headers, const char *name);

#endif

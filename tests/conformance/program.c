// The conformance program in C.

#include <flatrun.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LANGUAGE "c"
#define TEXT "żółć 世界 🦀"

// Everything is written as C strings, which keeps the formats short.
#define S flatrun_text
#define F(...) ((const char *)flatrun_format(__VA_ARGS__).ptr)
#define EFFECT(kind, ...) flatrun_effect((flatrun_effect_t){FLATRUN_EFFECT_##kind, {__VA_ARGS__}})
#define APPEND(kind, ...) EFFECT(APPEND, .append = {FLATRUN_CELL_##kind, {__VA_ARGS__}})
#define REPLY(...) flatrun_reply(flatrun_format(__VA_ARGS__))
#define COUNT(array) (sizeof array / sizeof *array)

static const char *raw(program_string_t string) { return F("%.*s", FLATRUN_ARG(string)); }
static const char *quoted(program_string_t string) { return raw(flatrun_quote(string)); }
static const char *listed(const char *list, const char *item) { return *list ? F("%s,%s", list, item) : item; }

static flatrun_option_continuation_t bare(void) { return (flatrun_option_continuation_t){true, {S("Bare"), S("null")}}; }

static flatrun_option_continuation_t resume(void) {
    const char *captured = F("{\"note\":\"" TEXT "\",\"count\":%" PRIu64 "}", UINT64_MAX);
    return (flatrun_option_continuation_t){true, {S("Resume"), S(captured)}};
}

static flatrun_work_t work(const char *executor, const char *input) {
    return (flatrun_work_t){.executor = S(executor), .input = S(input)};
}

static void spawn(const flatrun_work_t *items, size_t count, flatrun_batch_t batch) {
    batch.work = (flatrun_list_work_t){memcpy(calloc(count, sizeof *items), items, count * sizeof *items), count};
    EFFECT(SPAWN, .spawn = batch);
}

static void spawn_one(flatrun_work_t item, flatrun_option_continuation_t after) {
    spawn(&item, 1, (flatrun_batch_t){.after = after});
}

static void echo(const flatrun_message_t *it) {
    const char *deliveries[] = {"steer", "interrupt_immediate", "queue"}, *files = "";
    for (size_t at = 0; at < it->attachments.len; at++) {
        flatrun_attachment_t file = it->attachments.ptr[at];
        files = listed(files, F("{\"media_type\":%s,\"digest\":%s}", quoted(file.media_type), quoted(file.digest)));
    }
    REPLY("{\"id\":%s,\"sender\":%s,\"topic\":%s,\"body\":%s,\"attachments\":[%s],\"delivery\":\"%s\",\"opens_turn\":%s}",
          quoted(it->id), quoted(it->sender), quoted(it->topic), raw(it->body), files, deliveries[it->delivery],
          it->opens_turn ? "true" : "false");
}

static void tell_env(const flatrun_env_t *env) {
    flatrun_views_t it = env->views;
    const char *views = F("{\"turn\":%llu,\"last_terminal\":%s,\"open_work\":%u,\"cells\":%llu,\"context_tokens\":%llu,"
                          "\"context_window\":%s,\"input_tokens\":%llu,\"output_tokens\":%llu}",
                          it.turn, it.last_terminal.is_some ? quoted(it.last_terminal.val) : "null", it.open_work,
                          it.cells, it.context_tokens,
                          it.context_window.is_some ? F("%llu", it.context_window.val) : "null", it.input_tokens,
                          it.output_tokens);
    REPLY("{\"session\":%s,\"name\":%s,\"now_ms\":%llu,\"seed\":%llu,\"settings\":%s,\"views\":%s}",
          quoted(env->session), raw(flatrun_member(env->extra, "program")), env->now_ms, env->seed,
          raw(env->settings), views);
}

static void effects(const flatrun_message_t *message) {
    flatrun_json_t body = message->body;
    static flatrun_tool_call_t call;
    call = (flatrun_tool_call_t){S("c1"), S("look"), body};
    flatrun_set(S(TEXT), body);
    EFFECT(KV_DELETE, .kv_delete = S("gone"));
    EFFECT(POST, .post = {S("other"), S("echo"), body});
    EFFECT(EMIT, .emit = {S("ping"), body});
    APPEND(USER, .user = {S(TEXT), message->attachments});
    APPEND(ASSISTANT, .assistant = {S("calling"), {&call, 1}, {true, S("{\"signed\":true}")}});
    APPEND(TOOL_RESULT, .tool_result = {S("c1"), {.text = S(TEXT)}, true});
    APPEND(NOTICE, .notice = S(TEXT));
    EFFECT(NEED_CONTEXT, .need_context = {{true, 2}, {true, S(TEXT)}});
    flatrun_work_t items[] = {
        {.executor = S("echo"), .input = body, .timeout_ms = {true, (1ULL << 53) + 1}, .retries = 2},
        work("timer", "{\"at\":5}"),
        work("inbox", "{\"topic\":\"never\"}"),
        work("session", "{\"body\":1,\"topic\":\"t\"}"),
        work("session", "{\"body\":2,\"program\":{\"source\":\"export {};\",\"allow\":[\"http\"]}}"),
        work("ask", "{\"question\":\"Why?\",\"schema\":true}"),
        work("shell", "{\"command\":\"true\",\"cwd\":\"sub\"}"),
        work("http", "{\"method\":\"PUT\",\"url\":\"http://flatrun.invalid/\",\"headers\":{\"a\":\"b\"},\"body\":[1]}"),
        work("model", "{\"system\":\"s\",\"tools\":[{\"name\":\"t\",\"description\":\"d\",\"parameters\":{}}],"
                      "\"cells\":[{\"user\":{\"text\":\"" TEXT "\"}}],\"model\":\"m\",\"options\":{\"o\":1},"
                      "\"output_schema\":{\"type\":\"null\"},\"allow\":[]}"),
    };
    spawn(items, COUNT(items),
          (flatrun_batch_t){.join.tag = FLATRUN_JOIN_EACH, .after = bare(), .limit = {true, 2}, .background = true});
    EFFECT(CANCEL, .cancel = S("Bare"));
    flatrun_reply(body);
}

static program_string_t text_of(const flatrun_cell_t *cell) {
    switch (cell->tag) {
    case FLATRUN_CELL_USER: return cell->val.user.text;
    case FLATRUN_CELL_ASSISTANT: return cell->val.assistant.text;
    case FLATRUN_CELL_TOOL_RESULT: return cell->val.tool_result.content.text;
    case FLATRUN_CELL_CARD: return cell->val.card;
    default: return cell->val.notice;
    }
}

static void read_all(const flatrun_message_t *message) {
    program_string_t prefix = S("k/"), after = S("k/009"), unknown = S(F("%064d", 0));
    flatrun_snapshot_list_entry_t entries;
    flatrun_snapshot_scan(&prefix, &after, 1000, &entries);
    int64_t sum = 0, value;
    for (size_t at = 0; at < entries.len; at++) sum += flatrun_integer(entries.ptr[at].value, &value) ? value : 0;
    flatrun_snapshot_list_cell_t cells;
    flatrun_snapshot_cells(1, 1000, &cells);
    const char *texts = "", *bytes = "";
    for (size_t at = 0; at < cells.len; at++) texts = listed(texts, quoted(text_of(&cells.ptr[at])));
    program_list_u8_t part = {0};
    flatrun_snapshot_blob(&message->attachments.ptr[0].digest, 1, 3, &part);
    for (size_t at = 0; at < part.len; at++) bytes = listed(bytes, F("%d", part.ptr[at]));
    REPLY("{\"got\":%s,\"missing\":%s,\"sum\":%lld,\"texts\":[%s],\"blob\":[%s],\"no_blob\":%s}",
          raw(flatrun_get(S("k/007"))), flatrun_get(S("missing")).len ? "true" : "null", sum, texts, bytes,
          flatrun_snapshot_blob(&unknown, 0, 1, &part) ? "false" : "true");
}

static void times(const flatrun_env_t *env) {
    flatrun_work_t echo = work("echo", "0"), timed = flatrun_with_timeout(echo, 5001 / 2.0);
    timed.retries = 2;
    flatrun_retry_t policy = {3, {true, 249.5}, {true, 864e5}, {true, 1.5}, {(int[]){418, 503}, 2}, {(int[]){75}, 1}};
    flatrun_work_t items[] = {
        flatrun_timer(1.5 * 1000),
        flatrun_timer(0.2),
        flatrun_timer(-5),
        flatrun_timer_at(env->now_ms + 3600e3),
        flatrun_timer_at(-1000),
        timed,
        flatrun_with_retry(echo, policy),
        flatrun_with_retry(echo, (flatrun_retry_t){0}),
    };
    spawn(items, COUNT(items), (flatrun_batch_t){.after = bare(), .limit = {true, 2}});
    EFFECT(CANCEL, .cancel = S("Bare"));
}

static void queues(void) {
    flatrun_work_t echo = work("echo", "0"), retried = flatrun_with_retry(echo, (flatrun_retry_t){.attempts = 3});
    flatrun_work_t items[] = {
        flatrun_with_queue(echo, (flatrun_queue_t){.name = S("api")}),
        flatrun_with_queue(retried, (flatrun_queue_t){S("api"), S(TEXT), -100}),
        flatrun_with_queue(echo, (flatrun_queue_t){S("api"), S("0"), 100}),
        flatrun_timer_cron(S("* * * * * *"), S("")),
        flatrun_timer_cron(S("*/2 * * * * *"), S("Europe/Berlin")),
    };
    spawn(items, COUNT(items), (flatrun_batch_t){.after = bare()});
}

static flatrun_work_t not_finite(program_string_t field) {
#define FIELD(name) flatrun_equals(field, #name)
    if (FIELD(ms)) return flatrun_timer(NAN);
    if (FIELD(at)) return flatrun_timer_at(NAN);
    if (FIELD(timeout_ms)) return flatrun_with_timeout(work("echo", "0"), NAN);
    flatrun_retry_t policy = {
        .initial_ms = {FIELD(initial_ms), NAN}, .max_ms = {FIELD(max_ms), NAN}, .factor = {FIELD(factor), NAN}};
    return flatrun_with_retry(work("echo", "0"), policy);
}

static const char *hex(const uint8_t *bytes, size_t count) {
    return count > 0 ? F("%02x%s", *bytes, hex(bytes + 1, count - 1)) : "";
}

static void tokens(const flatrun_env_t *env) {
    uint8_t drawn[19], derived[16];
    if (getentropy(drawn, sizeof drawn) != 0) abort();
    arc4random_buf(derived, sizeof derived);
    int first = rand();
    srand((unsigned)env->seed);
    REPLY("{\"seed\":%llu,\"follows\":%s,\"bytes\":[\"%s\"],\"derived\":\"%s\"}", env->seed,
          first == rand() ? "true" : "false", hex(drawn, sizeof drawn), hex(derived, sizeof derived));
}

static void relay(program_string_t url, flatrun_http_response_t response) {
    flatrun_work_t requests[] = {
        flatrun_http((flatrun_http_request_t){.method = S("PUT"), .url = url, .body_of = &response}),
        flatrun_http((flatrun_http_request_t){.method = S("PUT"), .url = url, .bytes = flatrun_http_bytes(&response)}),
    };
    const char *stored = F("[%s,%llu]", quoted(response.attachment.media_type), response.attachment_bytes);
    flatrun_set(S("stored"), S(response.attachment.digest.len > 0 ? stored : "null"));
    spawn(requests, COUNT(requests), (flatrun_batch_t){.after = bare(), .limit = {true, 1}});
}

static flatrun_outcome_t act(const flatrun_env_t *env, const flatrun_message_t *message) {
#define TOPIC(name) flatrun_equals(message->topic, name)
    flatrun_json_t body = message->body;
    int64_t number = 0;
    if (TOPIC("echo")) echo(message);
    if (TOPIC("env")) tell_env(env);
    if (TOPIC("next")) {
        flatrun_json_t n = flatrun_member(body, "n");
        if (flatrun_integer(n, &number) && number < INT64_MAX) REPLY("%lld", number + 1);
        else REPLY("%llu", strtoull(raw(n), NULL, 10) + 1);
    }
    if (TOPIC("effects")) effects(message);
    if (TOPIC("joins")) {
        flatrun_work_t race[] = {work("timer", "{\"ms\":3600000}"), work("echo", raw(body))};
        spawn(race, 2, (flatrun_batch_t){.join = {FLATRUN_JOIN_FIRST, {1}}, .after = resume()});
        flatrun_work_t each[] = {work("echo", raw(body)), work("unknown", "null")};
        spawn(each, 2, (flatrun_batch_t){.join.tag = FLATRUN_JOIN_EACH, .after = bare()});
    }
    if (TOPIC("shell")) spawn_one(work("shell", F("{\"command\":%s}", raw(body))), bare());
    if (TOPIC("wait")) spawn_one(work("inbox", "{\"topic\":\"go\"}"), resume());
    if (TOPIC("raise") && flatrun_integer(flatrun_member(body, "condition"), &number)) {
        flatrun_control_t control = {(flatrun_condition_t)number, flatrun_member(body, "meta"), resume()};
        return (flatrun_outcome_t){FLATRUN_OUTCOME_CONTROL, {.control = control}};
    }
    for (int at = 0; TOPIC("fill") && at < 300; at++) flatrun_set(S(F("k/%03d", at)), S(F("%d", at)));
    if (TOPIC("read")) read_all(message);
    if (TOPIC("abort")) {
        flatrun_set(S("dropped"), S("true"));
        return flatrun_abort("%s", TEXT);
    }
    if (TOPIC("abort-with")) return (flatrun_outcome_t){FLATRUN_OUTCOME_ABORT, {.abort = flatrun_unquote(body)}};
    if (TOPIC("value"))
        spawn_one(work(raw(flatrun_unquote(body)), "\"" TEXT "\""),
                  (flatrun_option_continuation_t){true, {S("Value"), S("null")}});
    if (TOPIC("times")) times(env);
    if (TOPIC("not-finite")) spawn_one(not_finite(flatrun_unquote(body)), bare());
    if (TOPIC("queues")) queues();
    if (TOPIC("priority")) {
        flatrun_queue_t queue = {.name = S("api"), .priority = atoi(raw(body))};
        spawn_one(flatrun_with_queue(work("echo", "0"), queue), bare());
    }
    if (TOPIC("relay")) {
        flatrun_work_t get = flatrun_http((flatrun_http_request_t){.method = S("GET"), .url = flatrun_unquote(body)});
        spawn_one(flatrun_with_retry(get, (flatrun_retry_t){.statuses = {(int[]){418}, 1}}),
                  (flatrun_option_continuation_t){true, {S("Fetched"), flatrun_with_member(S(""), "url", body)}});
    }
    if (TOPIC("tokens")) tokens(env);
    if (TOPIC("throw")) {
        fputs(TEXT, stderr);
        abort();
    }
    if (TOPIC("print")) {
        puts("out " TEXT);
        fputs("err " TEXT "\n", stderr);
        printf("last");
    }
    if (TOPIC("chance")) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        REPLY("{\"now\":%lld,\"random\":[%d,%u]}", now.tv_sec * 1000 + now.tv_nsec / 1000000, rand(), arc4random());
    }
    if (TOPIC("sleep")) sleep(1);
    return flatrun_done();
}

static const char *next_json(flatrun_continuation_t it) { return F("{%s:%s}", quoted(it.label), raw(it.captured)); }

static const char *seal_json(const flatrun_seal_t *it) {
    switch (it->tag) {
    case FLATRUN_SEAL_OK: return F("{\"ok\":%s}", raw(it->val.ok));
    case FLATRUN_SEAL_FAILED:
        return F("{\"failed\":{\"kind\":%s,\"message\":%s}}", quoted(it->val.failed.kind), quoted(it->val.failed.message));
    case FLATRUN_SEAL_CANCELLED: return F("{\"cancelled\":%s}", quoted(it->val.cancelled));
    default: return "\"abandoned\"";
    }
}

static flatrun_outcome_t map(const flatrun_env_t *env, const flatrun_event_t *event) {
    if (event->tag == FLATRUN_EVENT_MESSAGE) return act(env, &event->val.message);
    if (event->tag == FLATRUN_EVENT_JOINED) {
        flatrun_joined_t it = event->val.joined;
        if (flatrun_member(env->settings, "broken").len > 0) flatrun_trap("%s", TEXT);
        if (flatrun_equals(it.after.label, "Value")) {
            flatrun_seal_t seal = it.seals.ptr[0].seal;
            if (seal.tag == FLATRUN_SEAL_OK) return flatrun_fault("cannot read the work's result");
            return flatrun_abort("the work failed (%s)", raw(seal.val.failed.kind));
        }
        if (flatrun_equals(it.after.label, "Fetched")) {
            relay(flatrun_unquote(flatrun_member(it.after.captured, "url")),
                  flatrun_http_response(it.seals.ptr[0].seal.val.ok));
            return flatrun_done();
        }
        const char *seals = "";
        for (flatrun_sealed_t *sealed = it.seals.ptr; sealed < it.seals.ptr + it.seals.len; sealed++)
            seals = listed(seals, F("{\"index\":%u,\"seal\":%s}", sealed->index, seal_json(&sealed->seal)));
        REPLY("{\"language\":\"" LANGUAGE "\",\"after\":%s,\"seals\":[%s],\"remaining\":%u}", next_json(it.after),
              seals, it.remaining);
    } else if (event->tag == FLATRUN_EVENT_SETTLED) {
        const char *conditions[] = {"compact", "credential", "attach", "elicit", "interrupt-settle"};
        flatrun_settlement_t it = event->val.settled;
        REPLY("{\"condition\":\"need-%s\",\"meta\":%s,\"after\":%s,\"restart\":%s,\"payload\":%s}",
              conditions[it.control.condition], raw(it.control.meta), next_json(it.control.after.val),
              quoted(it.restart), raw(it.payload));
    } else {
        flatrun_signal_t it = event->val.signal;
        REPLY("{\"source\":%s,\"name\":%s,\"payload\":%s}", quoted(it.source), quoted(it.name), raw(it.payload));
    }
    return flatrun_done();
}

static flatrun_outcome_t reduce(const flatrun_env_t *env, flatrun_list_proposal_t proposals) {
    const char *kinds[] = {"done", "control", "abort"}, *saw = "";
    bool rewrite = flatrun_equals(flatrun_member(env->settings, "rewrite"), "true");
    for (uint32_t at = 0; at < proposals.len; at++) {
        flatrun_proposal_t it = proposals.ptr[at];
        saw = listed(saw, F("[%s,\"%s\"]", quoted(it.program), kinds[it.outcome.tag]));
        if (rewrite) EFFECT(ON_BEHALF_OF, .on_behalf_of = it.program);
        else EFFECT(ACCEPT, .accept = at);
        size_t count = rewrite && it.outcome.tag == FLATRUN_OUTCOME_DONE ? it.outcome.val.done.len : 0;
        for (size_t each = 0; each < count; each++) flatrun_effect(it.outcome.val.done.ptr[each]);
    }
    if (rewrite) EFFECT(ON_BEHALF_OF, .on_behalf_of = S("reducer"));
    flatrun_set(S("saw"), S(F("[%s]", saw)));
    return flatrun_done();
}

static flatrun_outcome_t compact(const flatrun_fold_t *fold) {
    const char *reasons[] = {"overflow", "need", "user"};
    if (fold->joined.is_some) {
        flatrun_joined_t it = fold->joined.val;
        flatrun_json_t text = flatrun_member(it.seals.ptr[0].seal.val.ok, "text");
        const char *count = raw(flatrun_member(it.after.captured, "count"));
        EFFECT(CARD, .card = flatrun_format(LANGUAGE " %s %.*s", count, (int)text.len - 2, text.ptr + 1));
    } else if (fold->focus.is_some && flatrun_equals(fold->focus.val, "model")) {
        const char *first = quoted(text_of(&fold->cells.ptr[0]));
        spawn_one(work("model", F("{\"cells\":[{\"user\":{\"text\":%s}}]}", first)), resume());
    } else {
        // C has no estimator of its own that could differ from the host's.
        EFFECT(CARD, .card = flatrun_format(LANGUAGE " %s %zu/%zu 0 %llu %s", reasons[fold->reason], fold->cells.len,
                                            fold->full.len, fold->target_tokens, raw(fold->focus.val)));
    }
    return flatrun_done();
}

flatrun_outcome_t flatrun_run(const flatrun_env_t *env) {
    switch (env->call.tag) {
    case FLATRUN_CALL_MAPPER: return map(env, &env->call.val.mapper);
    case FLATRUN_CALL_REDUCER: return reduce(env, env->call.val.reducer.proposals);
    default: return compact(&env->call.val.compact);
    }
}

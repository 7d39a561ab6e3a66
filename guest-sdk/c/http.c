// The requests and responses of the `http` executor.

#include "flatrun.h"

#include <stdlib.h>

static flatrun_json_t quoted_base64(program_list_u8_t bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    flatrun_json_t json = {malloc((bytes.len + 2) / 3 * 4 + 2), 0};
    json.ptr[json.len++] = '"';
    for (size_t start = 0; start < bytes.len; start += 3) {
        size_t left = bytes.len - start;
        uint32_t bits = 0;
        for (size_t at = 0; at < 3; at++) bits = bits << 8 | (at < left ? bytes.ptr[start + at] : 0);
        for (size_t at = 0; at < 4; at++) json.ptr[json.len++] = at > left ? '=' : digits[bits >> (18 - 6 * at) & 63];
    }
    json.ptr[json.len++] = '"';
    return json;
}

static flatrun_json_t with_text(flatrun_json_t object, const char *name, program_string_t text) {
    return flatrun_with_member(object, name, flatrun_quote(text));
}

static flatrun_json_t with_type_of(const flatrun_http_response_t *response, flatrun_json_t headers) {
    program_string_t type = flatrun_unquote(flatrun_header(response->headers, "content-type"));
    if (type.len == 0 || flatrun_header(headers, "content-type").len > 0) return headers;
    int length = 0;
    while ((size_t)length < type.len && type.ptr[length] != ';' && type.ptr[length] != ' ') length++;
    // Whatever its charset was, the text is now UTF-8.
    return with_text(headers, "content-type", flatrun_format("%.*s; charset=utf-8", length, (const char *)type.ptr));
}

flatrun_work_t flatrun_http(flatrun_http_request_t request) {
    if ((request.body.len > 0) + (request.bytes.len > 0) + (request.attachment.digest.len > 0) + !!request.body_of > 1)
        flatrun_trap("a request takes at most one of `body`, `bytes`, `attachment` and `body_of`");
    if (request.body_of && request.body_of->attachment.digest.len > 0) {
        request.attachment = request.body_of->attachment;
    } else if (request.body_of) {
        request.headers = with_type_of(request.body_of, request.headers);
        request.body = flatrun_quote(request.body_of->body);
    }

    flatrun_json_t input = with_text(with_text(flatrun_text("{}"), "method", request.method), "url", request.url);
    input = flatrun_with_member(flatrun_with_member(input, "headers", request.headers), "body", request.body);
    if (request.bytes.len > 0) input = flatrun_with_member(input, "body_base64", quoted_base64(request.bytes));
    if (request.attachment.digest.len > 0) {
        flatrun_json_t stored = with_text(flatrun_text("{}"), "media_type", request.attachment.media_type);
        input = flatrun_with_member(input, "attachment", with_text(stored, "digest", request.attachment.digest));
    }
    return (flatrun_work_t){.executor = flatrun_text("http"), .input = input};
}

flatrun_http_response_t flatrun_http_response(flatrun_json_t result) {
    int64_t status, length = 0;
    if (!flatrun_integer(flatrun_member(result, "status"), &status))
        flatrun_trap("cannot read the work's result: it has no integer `status`");
    flatrun_json_t stored = flatrun_member(result, "attachment");
    flatrun_integer(flatrun_member(stored, "bytes"), &length);
    return (flatrun_http_response_t){
        .status = (int)status,
        .headers = flatrun_member(result, "headers"),
        .body = flatrun_unquote(flatrun_member(result, "body")),
        .truncated = flatrun_equals(flatrun_member(result, "truncated"), "true"),
        .attachment.media_type = flatrun_unquote(flatrun_member(stored, "media_type")),
        .attachment.digest = flatrun_unquote(flatrun_member(stored, "digest")),
        .attachment_bytes = (uint64_t)length,
    };
}

program_list_u8_t flatrun_http_bytes(const flatrun_http_response_t *response) {
    if (response->attachment.digest.len > 0) return flatrun_bytes(response->attachment);
    return (program_list_u8_t){response->body.ptr, response->body.len};
}

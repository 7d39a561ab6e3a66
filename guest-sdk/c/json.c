// Enough JSON for small programs. The host passes only valid JSON, so nothing here checks the grammar.

#include "flatrun.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

// Takes the text up to the next `,` or `:` that is not inside a value, or up to the end, and trims it.
static flatrun_json_t take(flatrun_json_t *rest) {
    size_t end = 0;
    bool quoted = false;
    for (int depth = 0; end < rest->len; end++) {
        uint8_t byte = rest->ptr[end];
        if (byte == '"') quoted = !quoted;
        else if (quoted) end += byte == '\\' && end + 1 < rest->len;
        else if (byte == '{' || byte == '[') depth++;
        else if (depth > 0) depth -= byte == '}' || byte == ']';
        else if (byte == ',' || byte == ':' || byte == '}') break;
    }
    flatrun_json_t part = {rest->ptr, end};
    end += end < rest->len;
    *rest = (flatrun_json_t){rest->ptr + end, rest->len - end};
    while (part.len > 0 && isspace(part.ptr[0])) part.ptr++, part.len--;
    while (part.len > 0 && isspace(part.ptr[part.len - 1])) part.len--;
    return part;
}

flatrun_json_t flatrun_member(flatrun_json_t object, const char *name) {
    object = take(&object);
    if (object.len == 0 || object.ptr[0] != '{') return flatrun_text("");
    for (flatrun_json_t rest = {object.ptr + 1, object.len - 1}; rest.len > 0;) {
        flatrun_json_t key = take(&rest);
        flatrun_json_t value = take(&rest);
        if (key.len >= 2 && flatrun_equals((program_string_t){key.ptr + 1, key.len - 2}, name)) return value;
    }
    return flatrun_text("");
}

bool flatrun_integer(flatrun_json_t json, int64_t *value) {
    json = take(&json);
    bool negative = json.len > 0 && json.ptr[0] == '-';
    if (json.len == (size_t)negative) return false;
    int64_t read = 0;
    for (size_t at = negative; at < json.len; at++) {
        int digit = json.ptr[at] - '0';
        if (!isdigit(json.ptr[at]) || __builtin_mul_overflow(read, 10, &read) ||
            __builtin_add_overflow(read, negative ? -digit : digit, &read))
            return false;
    }
    *value = read;
    return true;
}

flatrun_json_t flatrun_quote(program_string_t text) {
    char *json;
    size_t length;
    FILE *out = open_memstream(&json, &length);
    putc('"', out);
    for (size_t at = 0; at < text.len; at++) {
        uint8_t byte = text.ptr[at];
        if (byte == '"' || byte == '\\') putc('\\', out);
        if (byte < ' ') fprintf(out, "\\u%04x", byte);
        else putc(byte, out);
    }
    putc('"', out);
    fclose(out);
    return (flatrun_json_t){(uint8_t *)json, length};
}

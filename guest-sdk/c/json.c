// Enough JSON for small programs. The host passes only valid JSON, so nothing here checks the grammar.

#include "flatrun.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

static flatrun_json_t find(flatrun_json_t object, const char *name, int compare(const char *, const char *, size_t)) {
    object = take(&object);
    if (object.len == 0 || object.ptr[0] != '{') return flatrun_text("");
    for (flatrun_json_t rest = {object.ptr + 1, object.len - 1}; rest.len > 0;) {
        flatrun_json_t key = take(&rest);
        flatrun_json_t value = take(&rest);
        if (key.len == strlen(name) + 2 && compare((const char *)key.ptr + 1, name, key.len - 2) == 0) return value;
    }
    return flatrun_text("");
}

flatrun_json_t flatrun_member(flatrun_json_t object, const char *name) { return find(object, name, strncmp); }

flatrun_json_t flatrun_header(flatrun_json_t headers, const char *name) { return find(headers, name, strncasecmp); }

flatrun_json_t flatrun_with_member(flatrun_json_t object, const char *name, flatrun_json_t value) {
    object = object.len > 0 ? take(&object) : flatrun_text("{}");
    if (object.len < 2 || object.ptr[0] != '{') flatrun_trap("`%s` can only be added to an object", name);
    if (value.len == 0) return object;
    flatrun_json_t members = {object.ptr + 1, object.len - 2}, rest = members;
    flatrun_json_t key = flatrun_quote(flatrun_text(name));
    const char *comma = take(&rest).len > 0 ? "," : "";
    return flatrun_format("{%.*s%s%.*s:%.*s}", FLATRUN_ARG(members), comma, FLATRUN_ARG(key), FLATRUN_ARG(value));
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

// The four hex digits of a `\u` escape.
static uint32_t code_unit(const uint8_t *digits) {
    char text[5] = {0};
    return (uint32_t)strtoul(memcpy(text, digits, 4), NULL, 16);
}

static size_t put_utf8(uint8_t *out, uint32_t code) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out[0] = leads[more] | code >> 6 * more;
    for (size_t at = 1; at <= more; at++) out[at] = 0x80 | (code >> 6 * (more - at) & 0x3f);
    return 1 + more;
}

program_string_t flatrun_unquote(flatrun_json_t json) {
    json = take(&json);
    if (json.len < 2 || json.ptr[0] != '"') return flatrun_text("");
    // No escape is shorter than what it stands for.
    program_string_t text = {malloc(json.len), 0};
    for (const uint8_t *at = json.ptr + 1, *end = json.ptr + json.len - 1; at < end; at++) {
        if (*at != '\\') {
            text.ptr[text.len++] = *at;
        } else if (*++at != 'u') {
            const char *letters = "bfnrt", *letter = strchr(letters, *at);
            text.ptr[text.len++] = letter ? (uint8_t)"\b\f\n\r\t"[letter - letters] : *at;
        } else {
            uint32_t code = code_unit(at + 1);
            at += 4;
            uint32_t next = end - at > 6 && at[1] == '\\' && at[2] == 'u' ? code_unit(at + 3) : 0;
            if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
                at += 6;
            }
            bool is_half_a_pair = code >= 0xd800 && code < 0xe000;
            text.len += put_utf8(text.ptr + text.len, is_half_a_pair ? 0xfffd : code);
        }
    }
    return text;
}

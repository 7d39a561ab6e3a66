// Adds glibc's conversions to `wcsftime`. libc gives an empty string for a whole format that has one of them.

#include <time.h>
#include <wchar.h>
#include <wctype.h>

#include "glue.h"

enum { LONGEST_FIELD = 128 };

// Writes one conversion, which `format` starts just after the % of. Returns where the format goes on.
static const wchar_t *convert(const wchar_t *format, const struct tm *time, wchar_t *field) {
    const wchar_t *start = format - 1;
    wchar_t padding = 0;
    bool is_upper = false;
    for (; *format && wcschr(L"-_0^#", *format); format++) {
        if (*format == '^' || *format == '#') is_upper = true;
        else padding = *format;
    }
    size_t width = 0;
    for (; iswdigit(*format); format++) width = (width * 10 + (*format - '0')) % LONGEST_FIELD;
    if (*format == 'E' || *format == 'O') format++;
    wchar_t letter = *format ? *format++ : 0;
    bool is_lower = letter == 'P' || (wmemchr(start, '#', format - start) && wcschr(L"pZ", letter));
    if (!padding && (letter == 'k' || letter == 'l')) padding = '_';

    // The dot tells an empty field from one that libc does not know.
    wchar_t known = letter == 'k' ? 'H' : letter == 'l' ? 'I' : letter == 'P' ? 'p' : letter;
    wchar_t plain[] = {'.', '%', padding ? padding : known, padding ? known : 0, 0}, text[LONGEST_FIELD];
    size_t length = letter ? wcsftime(text, LONGEST_FIELD, plain, time) : 0;
    if (length == 0) {
        swprintf(field, LONGEST_FIELD, L"%.*ls", (int)(format - start), start);
        return format;
    }
    wchar_t filler = padding == '0' || (padding != '_' && iswdigit(text[1])) ? '0' : ' ';
    for (; width >= length; width--) *field++ = filler;
    for (size_t at = 1; at <= length; at++) {
        *field++ = is_lower ? towlower(text[at]) : is_upper ? towupper(text[at]) : text[at];
    }
    return format;
}

EXPORT("__wrap_wcsftime")
size_t wrap_wcsftime(wchar_t *into, size_t room, const wchar_t *format, const struct tm *time) {
    size_t length = 0;
    while (*format) {
        wchar_t field[LONGEST_FIELD] = {*format++};
        if (field[0] == '%') format = convert(format, time, field);
        if (length + wcslen(field) >= room) return 0;
        wcscpy(into + length, field);
        length += wcslen(field);
    }
    return length;
}

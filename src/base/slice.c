#include "base/slice.h"

#include <strings.h>

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

bool slice_is_any_case(struct slice text, struct slice word)
{
    return text.size == word.size &&
           (text.size == 0 || strncasecmp(text.bytes, word.bytes, text.size) == 0);
}

size_t slice_find(struct slice text, const char *word)
{
    const char *found = text.size ? memmem(text.bytes, text.size, word, strlen(word)) : NULL;

    return found ? (size_t)(found - text.bytes) : SLICE_NOT_FOUND;
}

size_t slice_find_last(struct slice text, char c)
{
    while (text.size > 0 && text.bytes[text.size - 1] != c)
        text.size--;
    return text.size - 1;
}

bool slice_contains(struct slice text, const char *word)
{
    return slice_find(text, word) != SLICE_NOT_FOUND;
}

struct slice slice_after(struct slice text, const char *word)
{
    return slice_from(slice_from(text, slice_find(text, word)), strlen(word));
}

struct slice slice_trim(struct slice text)
{
    while (text.size > 0 && is_space(text.bytes[0]))
        text = slice_from(text, 1);
    while (text.size > 0 && is_space(text.bytes[text.size - 1]))
        text.size--;
    return text;
}

struct slice slice_leading_digits(struct slice text)
{
    size_t size = 0;

    while (size < text.size && is_digit(text.bytes[size]))
        size++;
    return slice_before(text, size);
}

bool slice_is_digits(struct slice text)
{
    return text.size > 0 && slice_leading_digits(text).size == text.size;
}

size_t slice_line_size(struct slice text)
{
    /* Searching in steps avoids quadratic time on a text that has CRs but no LF. */
    enum { STEP_BYTES = 256 };

    for (size_t offset = 0; offset < text.size; offset += STEP_BYTES) {
        struct slice step = slice_before(slice_from(text, offset), STEP_BYTES), rest = step;

        rest = slice_take_until(&rest, '\n');

        size_t size = slice_take_until(&rest, '\r').size;

        if (size < step.size)
            return offset + size;
    }
    return text.size;
}

size_t slice_line_break_size(struct slice text)
{
    return slice_starts_with(text, "\r\r\n") ? 3
           : slice_starts_with(text, "\r\n") ? 2
                                             : text.size > 0;
}

struct slice slice_take_line(struct slice *rest)
{
    struct slice line = slice_before(*rest, slice_line_size(*rest));

    *rest = slice_from(*rest, line.size + slice_line_break_size(slice_from(*rest, line.size)));
    return line;
}

struct slice slice_take_until(struct slice *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->bytes, separator, rest->size) : NULL;
    struct slice piece = found ? slice_between(rest->bytes, found) : *rest;

    *rest = slice_from(*rest, piece.size + 1);
    return piece;
}

struct slice slice_take_word(struct slice *rest)
{
    struct slice text = slice_trim(*rest);
    size_t size = 0;

    while (size < text.size && !is_space(text.bytes[size]))
        size++;
    *rest = slice_from(text, size);
    return slice_before(text, size);
}

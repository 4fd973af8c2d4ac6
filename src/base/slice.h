/* Text that lies in someone else's memory, and need not end in a NUL. A zeroed slice is empty. */
#ifndef KYMOPROF_BASE_SLICE_H
#define KYMOPROF_BASE_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct slice {
    const char *bytes;
    size_t size;
};

/* For printf's "%.*s". A message quotes only the start of a long text. */
#define SLICE_SHOWN(slice)                                                                         \
    (int)((slice).size < 60 ? (slice).size : 60), (slice).size ? (slice).bytes : ""

#define SLICE_NOT_FOUND ((size_t)-1)

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* NULL gives an empty slice. */
static inline struct slice slice_of(const char *text)
{
    return text ? (struct slice){text, strlen(text)} : (struct slice){"", 0};
}

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

/* These two accept any offset, including SLICE_NOT_FOUND. */
static inline struct slice slice_before(struct slice text, size_t offset)
{
    return offset < text.size ? (struct slice){text.bytes, offset} : text;
}

static inline struct slice slice_from(struct slice text, size_t offset)
{
    return offset < text.size ? (struct slice){text.bytes + offset, text.size - offset}
                              : (struct slice){"", 0};
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static inline bool slice_is(struct slice text, const char *word)
{
    return slice_equals(text, slice_of(word));
}

static inline bool slice_starts_with(struct slice text, const char *prefix)
{
    size_t size = strlen(prefix);

    return size == 0 || (text.size >= size && memcmp(text.bytes, prefix, size) == 0);
}

static inline bool slice_starts_with_any(struct slice text, const char *const *prefixes,
                                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_starts_with(text, prefixes[i]))
            return true;
    }
    return false;
}

/* `prefixes` must be an array, not a pointer. */
#define SLICE_STARTS_WITH_ANY(text, prefixes)                                                      \
    slice_starts_with_any(text, prefixes, sizeof(prefixes) / sizeof *(prefixes))

static inline bool slice_ends_with(struct slice text, const char *suffix)
{
    return slice_is(slice_from(text, text.size - strlen(suffix)), suffix);
}

bool slice_is_any_case(struct slice text, struct slice word);
size_t slice_find(struct slice text, const char *word);
size_t slice_find_last(struct slice text, char c);
bool slice_contains(struct slice text, const char *word);
/* Returns the text after the first `word`, or an empty slice if `word` is absent. */
struct slice slice_after(struct slice text, const char *word);
struct slice slice_trim(struct slice text);
struct slice slice_leading_digits(struct slice text);
bool slice_is_digits(struct slice text);

/* A line break is CR, LF, CR LF, or the CR CR LF of a file converted to CR LF twice. */
enum { MAX_LINE_BREAK_BYTES = 3 };
/* The size of the first line, without its break. */
size_t slice_line_size(struct slice text);
/* The size of the break that `text` begins with, or 0 if `text` is empty. */
size_t slice_line_break_size(struct slice text);

/* These take a piece from the front of `rest`, and drop the separator after it. */
struct slice slice_take_line(struct slice *rest);
struct slice slice_take_until(struct slice *rest, char separator);
struct slice slice_take_word(struct slice *rest);

/* Moves past `prefix` if it is there. */
static inline bool slice_skip(struct slice *rest, const char *prefix)
{
    bool found = slice_starts_with(*rest, prefix);

    if (found)
        *rest = slice_from(*rest, strlen(prefix));
    return found;
}

#endif

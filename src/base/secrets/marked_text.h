/* Text in which the secret bytes are being marked. */
#ifndef KYMOPROF_BASE_SECRETS_MARKED_TEXT_H
#define KYMOPROF_BASE_SECRETS_MARKED_TEXT_H

#include "base/slice.h"

#define WHITESPACE " \t\r\n"

struct marked_text {
    struct slice text;
    bool *is_secret; /* for each byte */
    bool is_prose;   /* set for a message, where "name: x" seldom means that x is a value */
};

/* Marks `part` as secret. `part` must lie within the text, or be empty. */
static inline void mark_secret(const struct marked_text *marked, struct slice part)
{
    if (part.size > 0)
        memset(marked->is_secret + (part.bytes - marked->text.bytes), true, part.size);
}

/* Unlike the functions of ctype.h, these take a plain char and ignore the locale. */
static inline bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool is_letter(char c)
{
    return is_upper(c) || is_lower(c);
}

static inline bool is_alphanumeric(char c)
{
    return is_letter(c) || is_digit(c);
}

/* Whether `c` can be in the name of an option, a variable or a token. */
static inline bool is_name_character(char c)
{
    return is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
}

static inline bool is_one_of(char c, const char *set)
{
    /* The sets are short, so this is faster than a call of strchr. */
    while (*set && *set != c)
        set++;
    return *set != 0;
}

/* Returns 0 for an offset outside the text. */
static inline char byte_at(struct slice text, size_t offset)
{
    if (offset >= text.size)
        return 0;
    return text.bytes[offset];
}

static inline struct slice leading_run(struct slice text, bool (*belongs)(char))
{
    size_t size = 0;

    while (size < text.size && belongs(text.bytes[size]))
        size++;
    return slice_before(text, size);
}

static inline struct slice before_any(struct slice text, const char *stops)
{
    size_t size = 0;

    while (size < text.size && !is_one_of(text.bytes[size], stops))
        size++;
    return slice_before(text, size);
}

static inline struct slice after_all(struct slice text, const char *skipped)
{
    while (is_one_of(byte_at(text, 0), skipped))
        text = slice_between(text.bytes + 1, text.bytes + text.size);
    return text;
}

#endif

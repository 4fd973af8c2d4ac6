/*
 * Reads JSON in place. Values are slices of the text, so numbers keep all their digits, and unused
 * values are only skipped. The text must be followed by INPUT_PADDING_BYTES of NULs. The parser
 * also accepts what profilers really write: NaN and inf, control characters and unknown escapes in
 * strings, and a comma before a closing bracket. JSON libraries refuse those.
 */
#ifndef KYMOPROF_IMPORT_READ_JSON_H
#define KYMOPROF_IMPORT_READ_JSON_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/slice.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { JSON_MAX_DEPTH = 512 };

enum json_type {
    JSON_ABSENT,
    JSON_WORD, /* true, false, null, NaN or an infinity */
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json_value {
    struct slice text; /* for a string, the text between its quotes */
    enum json_type type;
    bool has_escapes;
};

/* After a problem, `next` points at the fault, and every function returns false. */
struct json {
    const char *next;
    const char *problem;
    bool just_opened;
};

static inline bool json_fail(struct json *json, const char *problem)
{
    if (!json->problem)
        json->problem = problem;
    return false;
}

#ifdef __SSE2__
static inline __m128i json_load(const char *next)
{
    return _mm_loadu_si128((const __m128i *)next);
}

/* Compares 16 bytes. Bit i of the result is set if one[i] equals other[i]. */
static inline uint32_t json_equal_bytes(const char *one, const char *other)
{
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(json_load(one), json_load(other)));
}

/* Skips the leading bytes that are set in `matches`, the result of a 16-byte comparison. */
static inline const char *json_skip_matches(const char *next, __m128i matches)
{
    return next + __builtin_ctz(~(unsigned)_mm_movemask_epi8(matches));
}
#endif

/* Skips at most 16 spaces. A loop over bytes would mispredict at the end of every run. */
static inline const char *json_skip_spaces(const char *next)
{
#ifdef __SSE2__
    next = json_skip_matches(next, _mm_cmpeq_epi8(json_load(next), _mm_set1_epi8(' ')));
#endif
    return next;
}

static ALWAYS_INLINE const char *json_skip_digits(const char *next)
{
#ifdef __SSE2__
    __m128i digits = _mm_sub_epi8(json_load(next), _mm_set1_epi8('0'));

    next = json_skip_matches(next, _mm_cmpeq_epi8(_mm_min_epu8(digits, _mm_set1_epi8(9)), digits));
#endif
    while (is_digit(*next))
        next++;
    return next;
}

/* Skips white space, and returns the next character without taking it. */
static ALWAYS_INLINE char json_peek(struct json *json)
{
    if ((uint8_t)*json->next > ' ')
        return *json->next;

    const char *next = json->next + (*json->next == ' ');

    while ((uint8_t)*next <= ' ' &&
           (*next == ' ' || *next == '\n' || *next == '\r' || *next == '\t'))
        next = json_skip_spaces(next + 1);
    json->next = next;
    return *next;
}

/* Finds the first quote, backslash or NUL. */
static ALWAYS_INLINE const char *json_find_special(const char *next)
{
#ifdef __SSE2__
    for (;; next += sizeof(__m128i)) {
        __m128i bytes = json_load(next);
        int found =
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                        _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))),
                                           _mm_cmpeq_epi8(bytes, _mm_setzero_si128())));

        if (found)
            return next + __builtin_ctz((unsigned)found);
    }
#else
    return next + strcspn(next, "\"\\");
#endif
}

/* Reads a string. `json->next` must be at the opening quote. */
static ALWAYS_INLINE bool json_string(struct json *json, struct json_value *value)
{
    const char *start = json->next + 1, *end = json_find_special(start);

    value->has_escapes = *end == '\\';
    while (*end == '\\')
        end = json_find_special(end + (end[1] ? 2 : 1));
    json->next = end + (*end == '"');
    value->type = JSON_STRING;
    value->text = slice_between(start, end);
    return *end == '"' || json_fail(json, "a string does not end");
}

/* The slow path of json_value. `json` is passed by value so that it can stay in registers. */
struct json json_rare_value(struct json json, struct json_value *value);

static ALWAYS_INLINE bool json_value(struct json *json, struct json_value *value)
{
    if (json_peek(json) == '"')
        return json_string(json, value);
    if (is_digit(*json->next)) {
        const char *end = json_skip_digits(json->next);

        if (*end == '.' && is_digit(end[1]))
            end = json_skip_digits(end + 1);
        if (*end != '.' && (*end | 0x20) != 'e') {
            *value = (struct json_value){slice_between(json->next, end), JSON_NUMBER};
            json->next = end;
            return true;
        }
    }
    *json = json_rare_value(*json, value);
    return !json->problem;
}

/* Enters an object or an array. `bracket` is '{' or '['. */
static inline bool json_open(struct json *json, char bracket)
{
    if (json->problem || json_peek(json) != bracket)
        return json_fail(json, bracket == '{' ? "expected an object" : "expected an array");
    json->next++;
    json->just_opened = true;
    return true;
}

/* Moves to the next value of an open array or object. False after its closing bracket. */
static ALWAYS_INLINE bool json_next(struct json *json, char closing)
{
    if (json->problem)
        return false;

    char c = json_peek(json);

    if (c == ',' && !json->just_opened) {
        json->next++;
        c = json_peek(json);
    } else if (c != closing && !json->just_opened) {
        return json_fail(json, closing == '}' ? "expected , or }" : "expected , or ]");
    }
    json->just_opened = false;
    json->next += c == closing;
    return c != closing;
}

/* Moves to an open object's next member, and reads its key. The caller then reads the value. */
static ALWAYS_INLINE bool json_next_key(struct json *json, struct slice *key)
{
    struct json_value name;

    if (!json_next(json, '}'))
        return false;
    if (*json->next != '"')
        return json_fail(json, "expected a name in double quotes");
    if (!json_string(json, &name))
        return false;
    if (json_peek(json) != ':')
        return json_fail(json, "expected :");
    json->next++;
    *key = name.text;
    return true;
}

/* These walk an array or object that json_value has read. Call json_enter, then loop on either. */
struct json json_enter(struct json_value container);
bool json_element(struct json *walk, struct json_value *element);
bool json_member(struct json *walk, struct slice *key, struct json_value *value);
/* Returns the value for `key`, or JSON_ABSENT if `object` is no object or lacks the key. */
struct json_value json_get(struct json_value object, const char *key);

/* Returns a scalar's text. If a string has escapes, the unescaped text is built in `scratch`. */
struct slice json_text(struct json_value value, struct buffer *scratch);
/* Like json_text, for a key. */
static inline struct slice json_key_text(struct slice key, struct buffer *scratch)
{
    return memchr(key.bytes, '\\', key.size)
               ? json_text((struct json_value){key, JSON_STRING, true}, scratch)
               : key;
}

/* Quickly reads a number of up to eight digits, or returns false. May read into the NUL padding. */
static ALWAYS_INLINE bool json_short_integer(struct json_value value, int64_t *integer)
{
    uint64_t digits;

    if (value.type != JSON_NUMBER || value.text.size > sizeof digits)
        return false;
    memcpy(&digits, value.text.bytes, sizeof digits);
    digits = (digits ^ 0x3030303030303030) << 8 * (sizeof digits - value.text.size);
    if (digits & 0xf0f0f0f0f0f0f0f0)
        return false;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    *integer = (uint32_t)(digits * 10000 + (digits >> 32));
    return true;
}

/* Returns a number rounded to an integer, the integer in a string like "12", or else `fallback`. */
int64_t json_integer(struct json_value value, int64_t fallback);

#endif

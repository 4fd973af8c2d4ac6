#include "base/decimal.h"

#include <float.h>
#include <math.h>

#include "base/array.h"

enum {
    MAX_EXPONENT = 400,
    MAX_REAL_BYTES = 400,
    /* Any number of this many digits fits in 63 bits. */
    SAFE_DIGITS = 18,
};

struct number {
    bool negative;
    struct slice whole, fraction;
    int exponent;
};

static const char *skip_digits(const char *next, const char *end)
{
    while (next < end && is_digit(*next))
        next++;
    return next;
}

static const char *skip_sign(const char *next, const char *end, bool *negative)
{
    *negative = next < end && *next == '-';
    return next + (next < end && (*next == '-' || *next == '+'));
}

static inline bool split(struct slice text, struct number *number)
{
    if (text.size == 0)
        return false;

    const char *end = text.bytes + text.size, *next = skip_sign(text.bytes, end, &number->negative);

    number->whole = slice_between(next, skip_digits(next, end));
    next += number->whole.size;
    next += next < end && *next == '.';
    number->fraction = slice_between(next, skip_digits(next, end));
    next += number->fraction.size;
    number->exponent = 0;
    if (next < end && (*next == 'e' || *next == 'E')) {
        bool negative;

        next = skip_sign(next + 1, end, &negative);
        if (next == end)
            return false;
        for (; next < end && is_digit(*next); next++)
            number->exponent = MIN(number->exponent * 10 + (*next - '0'), MAX_EXPONENT);
        number->exponent *= negative ? -1 : 1;
    }
    return next == end && number->whole.size + number->fraction.size > 0;
}

static unsigned digit_at(const struct number *number, size_t place)
{
    if (place < number->whole.size)
        return (unsigned)(number->whole.bytes[place] - '0');
    place -= number->whole.size;
    return place < number->fraction.size ? (unsigned)(number->fraction.bytes[place] - '0') : 0;
}

/*
 * Appends up to `most` digits from `text` to `*value`, and returns their count. Parsing times and
 * ids is much of an import's work, so this takes four digits at a time where possible.
 */
static ALWAYS_INLINE size_t take_digits(const char *text, size_t most, uint64_t *value)
{
    size_t count = 0;

    for (; count + 4 <= most; count += 4) {
        const uint8_t *bytes = (const uint8_t *)text + count;
        uint32_t four =
            ((uint32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16) | (uint32_t)bytes[3] << 24) ^
            0x30303030;

        if (((four + 0x76767676) | four) & 0x80808080)
            break;
        four = (four * 10 + (four >> 8)) & 0x00ff00ff;
        *value = *value * 10000 + ((four * 100 + (four >> 16)) & 0xffff);
    }
    for (; count < most && is_digit(text[count]); count++)
        *value = *value * 10 + (uint64_t)(text[count] - '0');
    return count;
}

/* The fast path for the usual timestamp: plain digits, with at most `scale` decimals. */
static bool scale_plain(struct slice text, int scale, int64_t *value)
{
    uint64_t magnitude = 0;
    size_t whole = take_digits(text.bytes, text.size, &magnitude);
    size_t i = whole + (whole < text.size && text.bytes[whole] == '.');

    for (; i < text.size && is_digit(text.bytes[i]) && scale > 0; i++, scale--)
        magnitude = magnitude * 10 + (uint64_t)(text.bytes[i] - '0');
    /* Allow 19 digits, which can't overflow a uint64_t. INT64_MAX is checked below. */
    if (whole == 0 || i < text.size || scale < 0 ||
        i - (i > whole) + (size_t)scale > SAFE_DIGITS + 1)
        return false;
    while (scale-- > 0)
        magnitude *= 10;
    if (magnitude <= INT64_MAX)
        *value = (int64_t)magnitude;
    return magnitude <= INT64_MAX;
}

bool decimal_scaled(struct slice text, int scale, int64_t *value)
{
    struct number number;
    uint64_t magnitude = 0;

    if (scale_plain(text, scale, value))
        return true;
    if (!split(text, &number))
        return false;

    int64_t kept = (int64_t)number.whole.size + number.exponent + scale;

    for (int64_t place = 0; place < kept; place++) {
        if (place >= SAFE_DIGITS && magnitude > INT64_MAX / 10)
            return false;
        magnitude = magnitude * 10 + digit_at(&number, (size_t)place);
    }
    magnitude += kept >= 0 && digit_at(&number, (size_t)kept) >= 5;
    if (magnitude > INT64_MAX)
        return false;
    *value = number.negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool decimal_integer(struct slice text, int64_t *value)
{
    bool negative = text.size > 0 && text.bytes[0] == '-';
    uint64_t magnitude = 0;

    if (text.size == (size_t)negative)
        return false;

    size_t safe_count =
        take_digits(text.bytes + negative, MIN(text.size - negative, SAFE_DIGITS), &magnitude);

    for (size_t i = negative + safe_count; i < text.size; i++) {
        unsigned digit = (unsigned)(text.bytes[i] - '0');

        if (digit > 9 || magnitude > (UINT64_MAX - digit) / 10)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool decimal_real(struct slice text, double *value)
{
    char copy[MAX_REAL_BYTES];
    struct number number;

    if (text.size >= sizeof copy || !split(text, &number))
        return false;
    /* A fast path. Both operands are exact, so the quotient is rounded as strtod would round. */
    if (number.exponent == 0 && number.whole.size + number.fraction.size <= DBL_DIG) {
        uint64_t digits = 0, divisor = 1;

        for (size_t i = 0; i < number.whole.size + number.fraction.size; i++) {
            digits = digits * 10 + digit_at(&number, i);
            divisor *= i < number.whole.size ? 1 : 10;
        }
        *value = (number.negative ? -(double)digits : (double)digits) / (double)divisor;
        return true;
    }
    memcpy(copy, text.bytes, text.size);
    copy[text.size] = '\0';
    *value = strtod(copy, NULL);
    return isfinite(*value);
}

bool hexadecimal_integer(struct slice text, uint64_t *value)
{
    slice_skip(&text, "0x");
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.bytes[i], lower = (char)(c | 0x20);

        if (!is_digit(c) && (lower < 'a' || lower > 'f'))
            return false;
        *value = *value << 4 | (uint64_t)(is_digit(c) ? c - '0' : lower - 'a' + 10);
    }
    return text.size > 0 && text.size <= 2 * sizeof *value;
}

void decimal_add(struct buffer *out, int64_t value, int scale)
{
    char digits[24], *end = digits + sizeof digits, *start = end;
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;

    for (; scale > 0; scale--, magnitude /= 10) {
        if (start < end || magnitude % 10)
            *--start = (char)('0' + magnitude % 10);
    }
    if (start < end)
        *--start = '.';
    do {
        *--start = (char)('0' + magnitude % 10);
    } while (magnitude /= 10);
    if (value < 0)
        *--start = '-';
    buffer_add(out, start, (size_t)(end - start));
}

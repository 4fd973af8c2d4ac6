#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/array.h"
#include "base/slice.h"
#include "base/utf8.h"

struct short_text text_count(int64_t count)
{
    struct short_text result = {{0}};
    char digits[24];
    size_t size = (size_t)snprintf(digits, sizeof digits, "%" PRId64, count), used = 0;

    for (size_t i = 0; i < size; i++) {
        if (i > 0 && digits[i - 1] != '-' && (size - i) % 3 == 0)
            result.text[used++] = ',';
        result.text[used++] = digits[i];
    }
    return result;
}

/* Formats `value` to at least three significant digits, in the largest of `units` that fits. */
static struct short_text scaled(double value, const char *const *units, size_t unit_count)
{
    struct short_text result;
    size_t unit = 0;

    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
        value /= 1000;

    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

struct short_text text_bytes(double size_bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};

    return scaled(size_bytes, units, COUNT_OF(units));
}

struct short_text text_magnitude(double value)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E"};

    return scaled(value, units, COUNT_OF(units));
}

struct short_text text_duration(int64_t span_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};

    return span_ns ? scaled((double)span_ns, units, COUNT_OF(units)) : (struct short_text){"0"};
}

struct short_text text_utc(int64_t since_1970_ns)
{
    struct short_text result = {{0}};
    time_t seconds = (time_t)(since_1970_ns / NS_PER_SECOND);
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

struct short_text text_quantity(int64_t count, const char *one, const char *several)
{
    struct short_text result = text_count(count);
    size_t used = strlen(result.text);

    snprintf(result.text + used, sizeof result.text - used, " %s", count == 1 ? one : several);
    return result;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    return slice_ends_with(slice_of(text), suffix);
}

const char *text_base_name(const char *path)
{
    const char *name = path + strlen(path);

    while (name > path && !strchr(PATH_SEPARATORS, name[-1]))
        name--;
    return name;
}

bool text_to_integer(const char *text, int64_t *value)
{
    char *end;

    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0';
}

bool text_to_utc(const char *text, int64_t *since_1970_ns)
{
    struct tm date = {0};
    int fields = sscanf(text, "%4d-%2d-%2dT%2d:%2d:%2d", &date.tm_year, &date.tm_mon, &date.tm_mday,
                        &date.tm_hour, &date.tm_min, &date.tm_sec);

    date.tm_year -= 1900;
    date.tm_mon -= 1;

    int64_t seconds = fields == 6 ? timegm(&date) : -1;

    if (seconds < 0 || seconds > INT64_MAX / NS_PER_SECOND ||
        strcmp(text, text_utc(seconds * NS_PER_SECOND).text) != 0)
        return false;
    *since_1970_ns = seconds * NS_PER_SECOND;
    return true;
}

bool text_to_bytes(const char *text, int64_t *size_bytes)
{
    static const char prefixes[] = "kmgt";
    char *suffix;
    double value = strtod(text, &suffix);
    const char *unit = suffix + (*suffix == ' ');
    const char *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    bool is_binary = prefix && unit[1] == 'i';

    if (prefix)
        value *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
    unit += (prefix != NULL) + is_binary;
    unit += *unit == 'B' || *unit == 'b';
    if (suffix == text || *unit || !(value >= 0 && value < 1e18))
        return false;
    *size_bytes = llround(value);
    return true;
}

bool text_to_duration(const char *text, int64_t *span_ns)
{
    static const struct {
        const char *suffix;
        double scale;
    } units[] = {{"", 1e9},   {"s", 1e9},  {"ms", 1e6},  {"us", 1e3},
                 {"ns", 1.0}, {"m", 60e9}, {"h", 3600e9}};
    char *suffix;
    double number = strtod(text, &suffix);

    for (size_t i = 0; i < COUNT_OF(units) && suffix != text; i++) {
        double value = number * units[i].scale;

        /* The limit leaves room to add the span to a clock reading without overflow. */
        if (strcmp(suffix, units[i].suffix) == 0 && value >= 0 && value < 1e18) {
            *span_ns = llround(value);
            return true;
        }
    }
    return false;
}

/* True for C0 and C1 controls, Unicode's line breaks, and marks that change text direction. */
static inline bool is_control(uint32_t code_point)
{
    if (code_point < 0xa0)
        return code_point < ' ' || code_point >= 0x7f;
    return code_point == 0x61c || code_point == 0x200e || code_point == 0x200f ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void text_add_printable(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t code_point;
        size_t size = utf8_decode(text, &code_point);

        if (size > 0 && !is_control(code_point))
            buffer_add(out, text, size);
        else if (code_point == '\n' || code_point == '\t')
            buffer_add_text(out, code_point == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(out, code_point > 0xff ? "\\u%04x" : "\\x%02x", code_point);
        text += MAX(size, 1);
    }
}

/* Copies whole runs of plain characters, for speed: an export passes every name through here. */
static void add_valid(struct buffer *out, const char *text, bool as_json)
{
    const char *plain = text;

    while (*text) {
        uint32_t code_point = (unsigned char)*text;

        /* The fast path: printable ASCII that needs no escape. */
        if (code_point > '"' && code_point < 0x7f && code_point != '\\') {
            text++;
            continue;
        }

        size_t size = code_point < 0x80 ? 1 : utf8_decode(text, &code_point);

        if (size > 0 &&
            !(as_json && (is_control(code_point) || code_point == '"' || code_point == '\\'))) {
            text += size;
            continue;
        }
        buffer_add(out, plain, (size_t)(text - plain));
        if (size == 0)
            buffer_add_text(out, as_json ? "\\ufffd" : "\xef\xbf\xbd");
        else if (is_control(code_point))
            buffer_printf(out, "\\u%04x", code_point);
        else
            buffer_printf(out, "\\%c", *text);
        plain = text += MAX(size, 1);
    }
    buffer_add(out, plain, (size_t)(text - plain));
}

void text_add_valid(struct buffer *out, const char *text)
{
    add_valid(out, text, false);
}

void text_add_json_string(struct buffer *out, const char *text)
{
    buffer_add(out, "\"", 1);
    add_valid(out, text, true);
    buffer_add(out, "\"", 1);
}

/* Avoids printf, with which formatting a timeline took longer than computing it. */
char *text_put_integer(char *out, int64_t value)
{
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;

    if (value < 0)
        *out++ = '-';
    for (uint64_t power = 10; power <= rest; power *= 10)
        out++;

    char *end = ++out;

    do
        *--out = (char)('0' + rest % 10);
    while (rest /= 10);
    return end;
}

void text_add_real(struct buffer *out, double value)
{
    char digits[32];

    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    buffer_add_text(out, digits);
}

static bool needs_quotes(const char *word)
{
    for (const char *c = word; *c; c++) {
        if ((unsigned char)*c <= ' ' || strchr("!\"#$&'()*;<>?[\\]^`{|}~\x7f", *c))
            return true;
    }
    return *word == '\0';
}

void text_add_shell_word(struct buffer *out, const char *word)
{
    if (out->size > 0)
        buffer_add_text(out, " ");
    if (!needs_quotes(word)) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_text(out, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, word, 1);
    }
    buffer_add_text(out, "'");
}

enum { LONGEST_SUGGESTED_WORD = 40 };

/* Counts the insertions, deletions, replacements and adjacent swaps that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[LONGEST_SUGGESTED_WORD + 1][LONGEST_SUGGESTED_WORD + 1];

    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = MAX(i, j);

            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_size = strlen(suggestion->typed), size = strlen(candidate);

    if (MAX(typed_size, size) > LONGEST_SUGGESTED_WORD)
        return;

    size_t distance = edit_distance(suggestion->typed, typed_size, candidate, size);

    if (typed_size >= 3 && text_starts_with(candidate, suggestion->typed))
        distance = MIN(distance, 1);
    if (distance <= (size + 2) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* Windows reads backslashes literally, except before a quote, so only those are doubled. */
void text_add_windows_word(struct buffer *out, const char *word)
{
    const char *quote = !*word || strpbrk(word, " \t\n\v\"&|<>^") ? "\"" : "";

    buffer_printf(out, "%s%s", out->size > 0 ? " " : "", quote);
    while (*word) {
        size_t run = strspn(word, "\\");

        buffer_add(out, word, run);
        if (*quote && (word[run] == '"' || !word[run]))
            buffer_add(out, word, run);
        word += run;
        buffer_add_text(out, *word == '"' ? "\\" : "");
        if (*word)
            buffer_add(out, word++, 1);
    }
    buffer_add_text(out, quote);
}

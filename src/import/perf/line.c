#include "import/perf/line.h"

#include "base/decimal.h"
#include "report/format/schema.h"

enum {
    MAX_LINUX_PID = 1 << 22,
    MIN_ADDRESS_DIGITS = 4,
};

static struct slice take_last_word(struct slice *rest)
{
    struct slice text = slice_trim(*rest);
    size_t start = slice_find_last(text, ' ') + 1;

    *rest = slice_before(text, start);
    return slice_from(text, start);
}

static bool is_time(struct slice word)
{
    size_t whole = slice_leading_digits(word).size;

    return whole > 0 && word.size > whole + 2 && word.bytes[whole] == '.' &&
           slice_is(
               slice_from(word, whole + 1 + slice_leading_digits(slice_from(word, whole + 1)).size),
               ":");
}

/* Finds the bracket that opens the module. Brackets may nest, as in "(/lib/a.so (deleted))". */
static size_t find_module(struct slice text)
{
    size_t depth = 0;

    for (size_t i = slice_ends_with(text, ")") ? text.size : 0; i > 0; i--) {
        depth += text.bytes[i - 1] == ')';
        if (text.bytes[i - 1] == '(' && --depth == 0)
            return i == 1 || text.bytes[i - 2] == ' ' ? i - 1 : SLICE_NOT_FOUND;
    }
    return SLICE_NOT_FOUND;
}

bool perf_parse_frame(struct slice line, struct perf_frame *frame)
{
    if (!hexadecimal_integer(slice_take_word(&line), &frame->address))
        return false;
    line = slice_trim(line);

    size_t start = find_module(line);

    frame->module = slice_from(slice_before(slice_from(line, start), line.size - start - 1), 1);
    frame->symbol = slice_trim(slice_before(line, start));
    start = slice_find_last(frame->symbol, '+');
    if (slice_starts_with(slice_from(frame->symbol, start), "+0x"))
        frame->symbol.size = start;
    return true;
}

static bool looks_like_address(struct slice word)
{
    uint64_t address;
    bool has_digit = false;

    for (size_t i = 0; i < word.size; i++)
        has_digit |= is_digit(word.bytes[i]);
    return has_digit && word.size >= MIN_ADDRESS_DIGITS && hexadecimal_integer(word, &address);
}

/* Takes a frame from the end of `text`. Returns what precedes it, such as a tracepoint's fields. */
static struct slice take_frame(struct slice text, bool may_be_first, struct perf_heading *heading)
{
    size_t module = find_module(slice_trim(text));
    struct slice rest = slice_before(slice_trim(text), module),
                 found = may_be_first ? slice_trim(text) : slice_of("");

    while (module != SLICE_NOT_FOUND && rest.size > 0) {
        struct slice word = slice_take_word(&rest);

        if (looks_like_address(word) && slice_trim(rest).size > 0)
            found = slice_between(word.bytes, text.bytes + text.size);
    }
    heading->has_frame = perf_parse_frame(found, &heading->frame);
    return heading->has_frame ? slice_between(text.bytes, found.bytes) : text;
}

static bool is_cpu(struct slice word)
{
    return slice_starts_with(word, "[") && slice_ends_with(word, "]") && is_digit(word.bytes[1]);
}

static bool is_task(struct slice word)
{
    int64_t number;

    return decimal_integer(slice_take_until(&word, '/'), &number) &&
           (word.size == 0 || decimal_integer(word, &number));
}

/* Whether `word` is perf's letter for the processor mode, such as U for user or K for kernel. */
static bool is_mode(struct slice word, struct slice before)
{
    struct slice earlier = take_last_word(&before);

    return word.size == 1 && strchr("KUHGg", word.bytes[0]) &&
           (is_task(earlier) || is_cpu(earlier));
}

static void parse_task(struct slice text, struct perf_heading *heading)
{
    struct slice rest = text, word = take_last_word(&rest);

    if (is_mode(word, rest)) {
        text = rest;
        word = take_last_word(&rest);
    }
    if (is_cpu(word)) {
        heading->has_cpu = true;
        text = rest;
        word = take_last_word(&rest);
    }
    if (is_task(word)) {
        struct slice first = slice_take_until(&word, '/');

        decimal_integer(first, word.size ? &heading->pid : &heading->tid);
        decimal_integer(word, &heading->tid);
        text = rest;
    }
    heading->command = slice_trim(text);
}

static bool is_event(struct slice word)
{
    return word.size > 1 && slice_ends_with(word, ":");
}

/* Parses a line with no time. A last number is the period if it follows a tid or is too large. */
static void parse_untimed_task(struct slice text, struct perf_heading *heading)
{
    struct slice before = text, last = take_last_word(&before), unused = before,
                 earlier = take_last_word(&unused);
    int64_t number;

    if (decimal_integer(last, &number) &&
        (is_task(earlier) || is_cpu(earlier) || number > MAX_LINUX_PID)) {
        heading->period = number;
        text = before;
    }
    parse_task(text, heading);
}

static void parse_after_time(struct slice text, struct perf_heading *heading)
{
    struct slice rest = text, word = slice_take_word(&rest), after = rest,
                 next = slice_take_word(&after);
    /* The digits are a period unless a symbol follows them, which makes them an address. */
    if (slice_is_digits(word) && (is_event(next) || next.size == 0 || looks_like_address(next))) {
        decimal_integer(word, &heading->period);
        text = rest;
        word = next;
        rest = after;
    }
    if (is_event(word)) {
        heading->event = slice_before(word, word.size - 1);
        text = rest;
    }
    heading->has_fields = slice_trim(take_frame(text, true, heading)).size > 0;
}

static struct slice find_word(struct slice *rest, bool (*is_wanted)(struct slice))
{
    while (rest->size > 0) {
        struct slice word = slice_take_word(rest);

        if (is_wanted(word))
            return word;
    }
    return slice_of("");
}

struct perf_heading perf_parse_heading(struct slice line)
{
    struct perf_heading heading = {
        .pid = VALUE_NULL, .tid = VALUE_NULL, .time_ns = VALUE_NULL, .period = VALUE_NULL};
    struct slice rest = line, word = find_word(&rest, is_time);

    if (word.size > 0 && decimal_scaled(slice_before(word, word.size - 1), 9, &heading.time_ns)) {
        parse_task(slice_between(line.bytes, word.bytes), &heading);
        parse_after_time(rest, &heading);
        return heading;
    }
    rest = line;
    word = find_word(&rest, is_event);
    if (word.size > 0) {
        parse_untimed_task(slice_between(line.bytes, word.bytes), &heading);
        heading.event = slice_before(word, word.size - 1);
        heading.has_fields = slice_trim(take_frame(rest, true, &heading)).size > 0;
    } else {
        parse_untimed_task(take_frame(line, false, &heading), &heading);
    }
    return heading;
}

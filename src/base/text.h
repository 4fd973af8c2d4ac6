#ifndef KYMOPROF_BASE_TEXT_H
#define KYMOPROF_BASE_TEXT_H

#include <stdint.h>

#include "base/buffer.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* The system's usual separator comes first. */
#ifdef _WIN32
#define PATH_SEPARATORS "\\/"
#else
#define PATH_SEPARATORS "/"
#endif

enum { MAX_INTEGER_BYTES = 20 };

/* Returned by value, so that `text_count(n).text` can be an argument of printf. */
struct short_text {
    char text[40];
};

struct short_text text_count(int64_t count);       /* 1,234,567 */
struct short_text text_bytes(double size_bytes);   /* 1.23 MB */
struct short_text text_magnitude(double value);    /* 1.23 T */
struct short_text text_duration(int64_t span_ns);  /* 12.3 ms */
struct short_text text_utc(int64_t since_1970_ns); /* 2026-01-31T09:30:00Z */
/* Gives "1 process" or "2 processes". */
struct short_text text_quantity(int64_t count, const char *one, const char *several);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *text_base_name(const char *path);
bool text_to_integer(const char *text, int64_t *value);
/* Reads what text_utc writes. */
bool text_to_utc(const char *text, int64_t *since_1970_ns);
/* Parses seconds, or a number followed by ns, us, ms, s, m or h. Refuses negative numbers. */
bool text_to_duration(const char *text, int64_t *span_ns);
/* Parses sizes such as 500, 64k, 1.5GB or 2MiB. With "i", the factor is 1,024 and not 1,000. */
bool text_to_bytes(const char *text, int64_t *size_bytes);

/* Writes control characters and invalid UTF-8 as escapes, so that a terminal only shows them. */
void text_add_printable(struct buffer *out, const char *text);
/* These two replace invalid UTF-8 with U+FFFD. */
void text_add_valid(struct buffer *out, const char *text);
void text_add_json_string(struct buffer *out, const char *text);
/* Writes at most MAX_INTEGER_BYTES and no NUL. Returns a pointer just past the last digit. */
char *text_put_integer(char *out, int64_t value);
/* Uses the fewest digits that read back as the same number. */
void text_add_real(struct buffer *out, double value);
/* Adds one word of a command line, quoted where a POSIX shell would need it. */
void text_add_shell_word(struct buffer *out, const char *word);
/* Like text_add_shell_word, but quotes by the rules of Windows command lines. */
void text_add_windows_word(struct buffer *out, const char *word);

/* Finds what a mistyped word most likely meant. Zero it, set `typed`, then offer candidates. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL where nothing is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

#endif
